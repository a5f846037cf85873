"""A Bayesian fit in the saved format: its specification, priors and draws, and none of its rows."""

from typing import Any

import numpy as np

from amrstats.models.bayes.posterior import Draws, Settings
from amrstats.models.bayes.predictions import PosteriorFit
from amrstats.models.bayes.priors import Block, Priors
from amrstats.models.fits import Totals
from amrstats.models.specification import Specification
from amrstats.storage import Saved

_BLOCKS, _PARAMETERS = Priors._fields[:2], ("coef", "dispersion", "sd", "effects")  # "sd" is theta


def to_saved(fit: PosteriorFit, log_likelihood: tuple[float, float], groups: bool) -> Saved:
    arrays = dict(zip(_PARAMETERS, fit.draws[:4], strict=True))
    spec, kept = fit.spec.for_saving(groups)
    arrays["effects"] = np.where(kept, fit.draws.effects, 0)
    arrays |= {f"sampler_{name}": values for name, values in fit.draws.statistics.items()}
    for part in _BLOCKS:
        block = getattr(fit.prior_arrays, part)
        arrays |= {f"prior_{part}_{name}": values for name, values in block._asdict().items()}
    settings = {
        "model": spec.settings,
        "totals": fit.totals._asdict(),
        "notes": fit.notes,
        "sampling": fit.settings._asdict(),
        "diagnostics": fit.diagnostics,
        "scales": [fit.prior_arrays.sd_scales.tolist(), *fit.prior_arrays[3:]],
        "log_likelihood": log_likelihood,
    }
    return Saved("bayesian regression", settings, arrays, {"priors": fit.priors})


def parts_of(saved: Saved) -> dict[str, Any]:
    """Return the arguments that rebuild the fit."""
    settings, arrays = saved.settings, saved.arrays
    spec, sampling = Specification.restore(settings["model"]), Settings(**settings["sampling"])
    _check_shapes(spec, sampling, arrays)
    mean, spread = (
        Block(*(arrays[f"prior_{p}_{name}"] for name in Block._fields)) for p in _BLOCKS
    )
    coef, dispersion, sd, effects = (arrays[name] for name in _PARAMETERS)
    statistics = {k.removeprefix("sampler_"): v for k, v in arrays.items() if "sampler_" in k}
    sd_scales, global_scale, slab = settings["scales"]
    # Format 1 holds one number, even for a model without groups.
    sd_scales = np.full(sum(len(term.names) for term in spec.random), sd_scales, float)
    return {
        "spec": spec,
        "totals": Totals(**{name: float(total) for name, total in settings["totals"].items()}),
        "draws": Draws(coef, dispersion, sd, effects, statistics),
        "settings": sampling,
        "prior_arrays": Priors(mean, spread, sd_scales, float(global_scale), float(slab)),
        "priors": saved.tables["priors"],
        "diagnostics": dict(settings["diagnostics"]),
        "notes": [str(note) for note in settings["notes"]],
    }


def _check_shapes(spec: Specification, sampling: Settings, arrays: dict[str, np.ndarray]) -> None:
    theta = sum(int(term.entries.max()) + 1 for term in spec.random)
    widths = spec.mean.width, spec.dispersion.width, theta, sum(term.size for term in spec.random)
    count = sampling.chains * sampling.draws
    shapes: dict[str, tuple[int, ...]] = {
        name: (count, width) for name, width in zip(_PARAMETERS, widths, strict=True)
    }
    shapes |= {name: (sampling.chains, sampling.draws) for name in arrays if "sampler_" in name}
    for part, width in zip(_BLOCKS, widths, strict=False):
        for i, name in enumerate(Block._fields):
            shapes[f"prior_{part}_{name}"] = (width, width) if i < 2 else (width,)
    for name, shape in shapes.items():
        kinds = "b" if name.endswith("shrunk") else "buif"
        if arrays[name].shape != shape or arrays[name].dtype.kind not in kinds:
            raise ValueError(f"{name} does not fit the formula")
