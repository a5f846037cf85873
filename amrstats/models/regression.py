"""`bbglm` and `logistic`."""

from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import check_choice
from amrstats.errors import InputError, warn
from amrstats.models.fits import Totals
from amrstats.models.formula.random_checks import check_estimable, saturated
from amrstats.models.mic.results import MicRegression, check_spread
from amrstats.models.notes import remarks_about, warnings_about
from amrstats.models.results import INFERENCE, Regression
from amrstats.models.specification import Rows, Sample, Specification, specify
from amrstats.models.uncertainty import linear_predictor
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.predictive import pearson_residuals
from amrstats.numerics.glm.regression import Estimate, Start, better_by_quadrature, fit, temper
from amrstats.numerics.glm.smallsample import Clusters, Components, Correction, correct
from amrstats.numerics.glm.smallsample.components import MANY_ROWS
from amrstats.parallel import one_thread

_FEW_CLUSTERS = 30


def bbglm(
    formula: str,
    data: pd.DataFrame,
    trials: str | None = None,
    *,
    dispersion: str | None = "~ 1",
    weights: str | None = None,
    offset: str | None = None,
    link: str = "logit",
    penalty: float | None = None,
    cluster: str | None = None,
    inference: str = "auto",
) -> Regression:
    """Fit a beta-binomial regression to counts of resistant isolates.

    Parameters
    ----------
    formula : str
        As in R, such as "resistant ~ year + antibiotic + (1 + year | country)", with
        random terms as in lme4 and smooths such as s(year). The response may also be
        cbind(resistant, tested - resistant).
    data : pandas.DataFrame
        Rows with a missing value in a column that the model uses are left out, and counted.
    trials : str, optional
        The column of isolates tested.
    dispersion : str or None, default "~ 1"
        A formula for logit(rho). None fixes rho at 0, which is the binomial model.
    weights : str, optional
        A column of frequency weights: a weight of 3 is the row three times.
    offset : str, optional
        A column added to the linear predictor, also in prediction.
    link : {"logit", "probit", "cloglog"}, default "logit"
    penalty : float, optional
        A ridge: penalty / 2 times the squares of the coefficients, each per standard deviation
        of its column, is taken from the log-likelihood. The intercept is free.
    cluster : str, optional
        A column of clusters, for sandwich standard errors.
    inference : {"auto", "asymptotic"}, default "auto"
        "auto" allows for few rows, groups or clusters in every standard error, test and
        interval. "asymptotic" gives R's Wald figures, which hold only if there are many.

    Returns
    -------
    Regression

    Examples
    --------
    >>> counts = pd.DataFrame(
    ...     {"year": range(2015, 2021), "resistant": [4, 19, 9, 31, 18, 40], "tested": 80}
    ... )
    >>> fit = amr.bbglm("resistant ~ year", counts, trials="tested")
    >>> fit.predict(pd.DataFrame({"year": [2021]}), interval="prevalence").round(2)
       estimate  lower  upper
    0      0.55    0.1   0.95
    """
    spec, sample = specify(
        formula,
        data,
        trials=trials,
        dispersion=dispersion,
        weights=weights,
        offset=offset,
        cluster=cluster,
        link=link,
        penalty=_checked(penalty),
    )
    return estimate_model(spec, sample, inference=inference)


def logistic(
    formula: str,
    data: pd.DataFrame,
    *,
    firth: bool = False,
    weights: str | None = None,
    cluster: str | None = None,
    trials: str | None = None,
    offset: str | None = None,
    link: str = "logit",
    penalty: float | None = None,
    intermediate: str = "susceptible",
    inference: str = "auto",
) -> Regression:
    """Fit a logistic regression.

    Parameters
    ----------
    formula : str
        The response is 0/1, True/False or S/I/R, with 1, True and R as the event; or counts,
        with `trials` or cbind(...). Errors allow for the scatter of up to 500 rows of counts;
        for more, use `bbglm`.
    data : pandas.DataFrame
    firth : bool, default False
        Apply Firth's correction, which keeps estimates finite under separation. Intervals and
        p-values then come from the profile of the penalised likelihood.
    weights, cluster, trials, offset, link, penalty, inference : optional
        As for `bbglm`.
    intermediate : {"susceptible", "resistant", "drop"}, default "susceptible"
        How I and SDD count.

    Returns
    -------
    Regression

    Examples
    --------
    >>> isolates = pd.DataFrame({"exposed": [1] * 10 + [0] * 10, "sir": ["S"] * 16 + ["R"] * 4})
    >>> fit = amr.logistic("sir ~ exposed", isolates, firth=True)
    >>> fit.tidy(exponentiate=True)[["term", "estimate", "lower", "upper"]].round(4)
            term  estimate   lower   upper
    0  Intercept    0.6923  0.1917  2.2836
    1    exposed    0.0688  0.0005  0.8124
    """
    spec, sample = specify(
        formula,
        data,
        trials=trials,
        weights=weights,
        offset=offset,
        cluster=cluster,
        link=link,
        penalty=_checked(penalty),
        firth=bool(firth),
        intermediate=intermediate,
    )
    if firth and (link != "logit" or penalty or spec.random):
        raise InputError("firth=True needs the logit link, no penalty= and no random effects.")
    spec = replace(
        spec, scatter=spec.trials is not None and not saturated(spec.random, sample.problem)
    )
    return estimate_model(spec, sample, inference=inference)


def _checked(penalty: object) -> float | None:
    if penalty is None:
        return None
    if isinstance(penalty, bool) or not isinstance(penalty, Real) or not 0 <= float(penalty) < 1e30:
        raise InputError(f"penalty={penalty!r} must be a number, 0 or more, as in penalty=1.")
    return float(penalty) or None


def estimate_model(
    spec: Specification, sample: Sample, start: Start | None = None, *, inference: str = "auto"
) -> Regression:
    """Fit a specified model, and warn of whatever should be known."""
    check_choice("inference", inference, INFERENCE)
    problem = sample.problem
    if spec.random and spec.cluster is not None:
        raise InputError(
            f"{spec.random[0].label} cannot be combined with cluster=. Make the clusters a random "
            f"term too, as in (1 | {spec.cluster})."
        )
    check_estimable(spec.random, problem)
    with one_thread():
        estimate = fit(problem, start, None if inference == "auto" else sample.cluster)
        if spec.family == "mic":
            check_spread(problem, estimate)
        if better := better_by_quadrature(problem, estimate):
            spec, problem = replace(spec, quadrature=True), replace(problem, quadrature=True)
            sample, estimate = sample._replace(problem=problem), better
        correction = outbreaks = None
        if inference == "auto":
            estimate, correction, outbreaks = correct(
                problem, estimate, sample.cluster, scatter=spec.scatter
            )
        tempered = temper(problem, estimate)
    notes = warnings_about(spec, sample, estimate) + _unmeasured(correction)
    remarks = remarks_about(spec, sample, estimate) + _on_clusters(spec, sample, correction)
    if ratio := _excess_scatter(spec, sample, estimate):
        cause = f"The rows vary {ratio:.1f} times as much as binomial counts do"
        wanted = spec.scatter and inference == "auto"
        if wanted and problem.weights.sum() <= MANY_ROWS:
            remarks.append(f"{cause}. The errors allow for that; bbglm would be more precise.")
        else:  # who asks for the binomial model, or for R's figures, needs no alarm
            remedy = (
                "so the errors are too small. To allow for that, use bbglm's default dispersion"
            )
            (notes if wanted else remarks).append(f"{cause}, {remedy}.")
    for note in notes:
        warn(note)
    notes += remarks
    totals = Totals.of(problem)
    return (MicRegression if spec.family == "mic" else Regression)(
        spec,
        estimate,
        totals,
        tempered=tempered,
        notes=notes,
        inference=inference,
        correction=correction,
        outbreaks=outbreaks,
        _sample=sample,
    )


def _on_clusters(spec: Specification, sample: Sample, correction: Correction | None) -> list[str]:
    """Say what a sandwich cannot show."""
    if isinstance(correction, Clusters) and correction.alone.size and not correction.borrowed.any():
        return [
            f"Some coefficients rest on a single {spec.cluster!r}, so clusters cannot show their "
            "error. Their standard errors are at least those without clusters, and describe "
            "these clusters only."
        ]
    if correction or sample.cluster is None or (count := sample.cluster.max() + 1) >= _FEW_CLUSTERS:
        return []
    return [f"With only {count} clusters, asymptotic errors are too small."]


def _excess_scatter(spec: Specification, sample: Sample, estimate: Estimate) -> float | None:
    """Return Pearson's statistic over its df, if a binomial model's rows clearly vary too much."""
    problem, df = sample.problem, sample.problem.weights.sum() - estimate.n_params
    if spec.dispersion.terms or spec.cluster or spec.trials is None or df < 1:
        return None
    mu = LINKS[spec.link].inverse(linear_predictor(estimate, Rows.of(problem)))
    pearson = problem.weights @ pearson_residuals(problem.events, problem.trials, mu, 0 * mu) ** 2
    return pearson / df if pearson >= 1.5 * df and special.chdtrc(df, pearson) <= 0.01 else None


def _unmeasured(correction: Correction | None) -> list[str]:
    """Say so if the coefficients leave nothing from which to measure a variation."""
    if isinstance(correction, Components) and correction.least_df == np.inf:
        return [
            "The coefficients leave no rows or groups from which to measure variation beyond "
            "sampling. Intervals and tests describe these rows only, not others like them."
        ]
    return []
