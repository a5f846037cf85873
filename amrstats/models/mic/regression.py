"""`mic_model`."""

import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError, warn
from amrstats.models.mic.results import MicRegression, with_year
from amrstats.models.regression import estimate_model
from amrstats.models.specification import Sample, Specification, specify
from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.tables.labels import label_codes

# A wild type spans three to five dilutions, which is an SD of about 1.
_WIDE = 3.0


def mic_model(
    formula: str,
    data: pd.DataFrame,
    *,
    dispersion: str = "~ 1",
    weights: str | None = None,
    offset: str | None = None,
    cluster: str | None = None,
    inference: str = "auto",
) -> MicRegression:
    """Fit a regression to MICs, which can show creep that never crosses a breakpoint.

    Each MIC is an interval on the log2 scale: 4 lies above 2 and at or below 4, and <=0.25 or >32
    is open at one end. The true log2 MIC is taken to be normal, as by R's survreg.

    Parameters
    ----------
    formula : str
        As for `bbglm`. The response holds MICs in mg/L, as numbers or as text such as "<=0.5".
    data : pandas.DataFrame
        One row per MIC. If it has a `date` but no `year`, the formula may still use `year`.
        Several antibiotics are accepted only if the model tells them apart.
    dispersion : str, default "~ 1"
        A formula for log(sigma).
    weights : str, optional
        A column of counts, for a table with one row per dilution.
    offset, cluster, inference : optional
        As for `bbglm`.

    Returns
    -------
    MicRegression
        Coefficients are in doubling dilutions.

    Examples
    --------
    >>> counts = pd.DataFrame({"year": [2015] * 4 + [2020] * 4, "mic": ["<=0.5", 1, 2, ">2"] * 2})
    >>> counts["isolates"] = [60, 30, 9, 1, 30, 40, 25, 5]
    >>> fit = amr.mic_model("mic ~ year", counts, weights="isolates")
    >>> round(float(fit.params["year"]), 2)
    0.14
    """
    spec, sample = specify(
        formula,
        with_year(data, formula),
        dispersion=dispersion,
        weights=weights,
        offset=offset,
        cluster=cluster,
        family="mic",
    )
    if not spec.dispersion.terms:
        raise InputError('MICs need a spread: leave dispersion= at "~ 1", or add to it.')
    mics = sample.problem.family
    assert isinstance(mics, Dilutions)
    if mics.lower.max() <= mics.upper.min():
        raise InputError(
            "These MICs fall in only one or two neighbouring dilutions, which cannot show their "
            "spread. Model the share in the higher one with logistic."
        )
    fit = estimate_model(spec, _unmixed(spec, sample), inference=inference)
    assert isinstance(fit, MicRegression)
    if (widest := fit.predict_sigma().max()) > _WIDE:
        fit.notes.append(
            f"These MICs spread by {widest:.1f} dilutions, which is more than one population does. "
            "They are probably a wild type and a resistant group, and the coefficients then show "
            "a change in their mix, not creep. See plot(), and model that share with logistic."
        )
        warn(fit.notes[-1])
    return fit


def _unmixed(spec: Specification, sample: Sample) -> Sample:
    """Refuse to pool drugs, and warn of pooled species: a change in the mix would seem creep."""
    mixed = {}
    for column in ("antibiotic", "organism", "pathogen"):
        if column in sample.data and column not in spec.required:
            mixed[column] = label_codes(sample.data[column][sample.used])[1].tolist()
    if len(drugs := mixed.pop("antibiotic", [])) > 1:
        raise InputError(
            f"These MICs are of {len(drugs)} antibiotics ({listed(drugs)}), which are not on one "
            "scale. Keep the rows of one, or add antibiotic to the formula."
        )
    notes = [
        f"These MICs are of {len(labels)} organisms ({listed(labels)}), so a change in their mix "
        f"would look like a change in MIC. Keep the rows of one, or add {column} to the formula."
        for column, labels in mixed.items()
        if len(labels) > 1
    ]
    return sample._replace(notes=(*sample.notes, *notes))
