"""`load`, which opens anything that `.save()` wrote."""

from pkgutil import resolve_name
from typing import Any

from amrstats.errors import InputError
from amrstats.storage import PathLike, Saved

# A file names only its kind; which code rebuilds it is decided here.
_RESTORERS = {
    "bayesian regression": "amrstats.models.bayes.results:restore",
    "components": "amrstats.estimation.profiles.components:restore",
    "mic regression": "amrstats.models.mic.results:restore",
    "estimates": "amrstats.estimation.results:restore",
    "regression": "amrstats.models.results:restore",
    "risk": "amrstats.risk.model:restore",
    "risk_models": "amrstats.risk.ranking:restore_drugs",
}


def load(path: PathLike) -> Any:
    """Open a saved fit, model or set of components. No code in the file is run.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> fit = amr.bbglm("resistant ~ year", amr.datasets.example_counts(), trials="tested")
    >>> with TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/trend.amr")
    ...     amr.load(f"{folder}/trend.amr").formula
    'resistant ~ year'
    """
    saved = Saved.read(path)
    if saved.kind not in _RESTORERS:
        raise InputError(f"{path} holds a {saved.kind!r}, which is unknown here. Upgrade amrstats.")
    restore = resolve_name(_RESTORERS[saved.kind])
    try:
        result = restore(saved)
        repr(result)  # damage should show now, while the file can still be named
        return result
    except InputError:
        raise
    except Exception as error:  # a member may hold anything, and fail in any way
        raise InputError(f"{path} is damaged ({error!r}). Save it again.") from error
