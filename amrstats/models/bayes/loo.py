"""`compare_loo`: Bayesian fits ranked by how well they predict a row that is left out."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from amrstats.errors import InputError, warn
from amrstats.models.bayes.pointwise import log_likelihoods
from amrstats.models.bayes.results import BayesianRegression
from amrstats.numerics.glm.likelihood import Problem
from amrstats.parallel import progress

_BLOCK_CELLS = 2_000_000  # rows times draws, for each call of ArviZ


def compare_loo(
    fits: Mapping[str, BayesianRegression], *, data: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Compare Bayesian fits of the same rows by Pareto-smoothed leave-one-out validation.

    This asks how well a model predicts one more row of a country that it knows. For countries
    with no data, use `cross_validate(fit, groups="iso3")`.

    Parameters
    ----------
    fits : mapping
        Fits from `bayes_bbglm` or `bayes_logistic`, by name.
    data : pandas.DataFrame, optional
        The fitted rows, for loaded fits.

    Returns
    -------
    pandas.DataFrame
        Indexed by name, best first: `elpd_loo` and its `se`; `elpd_diff` from the best and its
        `se_diff`; `p_loo`, the effective number of parameters; `max_pareto_k`; and `unreliable`,
        the number of rows whose Pareto k is too high for their share of `elpd_loo` to be trusted.

    Examples
    --------
    >>> counts = pd.DataFrame({"year": range(12), "tested": 90})
    >>> counts["resistant"] = [8, 11, 12, 17, 18, 25, 27, 33, 41, 42, 50, 58]
    >>> formulas = {"flat": "resistant ~ 1", "rising": "resistant ~ year"}
    >>> fits = {name: amr.bayes_bbglm(f, counts, "tested") for name, f in formulas.items()}
    >>> amr.compare_loo(fits).index.tolist()
    ['rising', 'flat']
    """
    problems = _same_rows(fits, data)
    weights, rows, pointwise = problems[0].weights, [], []
    for (name, fit), problem in zip(fits.items(), problems, strict=True):
        with progress(f"Leaving out rows of {name}"):
            elpd, fitted, k = leave_one_out(fit, problem)
        limit = min(0.7, 1 - 1 / np.log10(len(fit.draws.coef)))
        if unreliable := int((~(k <= limit)).sum()):
            warn(
                f"In {name!r}, {unreliable:,} of {len(k):,} rows have a Pareto k over {limit:.2g}: "
                "each sways the fit too much to be left out by weighting, so elpd_loo is "
                "optimistic. Use cross_validate, which refits."
            )
        if not fit.converged:
            warn(f"{name!r} was sampled poorly, so its place is in doubt. See its summary.")
        pointwise.append(elpd)
        rows.append([weights @ (fitted - elpd), k.max(), unreliable])
    table = pd.DataFrame(rows, list(fits), ["p_loo", "max_pareto_k", "unreliable"])
    each = np.array(pointwise)
    gaps = each - each[np.argmax(each @ weights)]
    for place, (total, se, values) in enumerate(
        [("elpd_loo", "se", each), ("elpd_diff", "se_diff", gaps)]
    ):
        centred = values - (values @ weights / weights.sum())[:, None]
        table.insert(2 * place, total, values @ weights)
        table.insert(2 * place + 1, se, np.sqrt(centred**2 @ weights))
    return table.rename_axis("model").sort_values("elpd_loo", ascending=False, kind="stable")


def _same_rows(fits: object, data: pd.DataFrame | None) -> list[Problem]:
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('Give fits by name, as in compare_loo({"small": a, "large": b}).')
    problems: list[Problem] = []
    for name, fit in fits.items():
        if not isinstance(fit, BayesianRegression) or fit.settings.prior_only:
            raise InputError(
                f"{name!r} is not a posterior from bayes_bbglm or bayes_logistic. "
                "Compare other fits by their aic, or with anova."
            )
        fit.check_effects()
        problems.append(this := fit.sample(data).problem)
        first, counts = [(p.events, p.trials, p.weights) for p in (problems[0], this)]
        if not np.array_equal(first, counts):
            raise InputError(
                f"{name!r} and {next(iter(fits))!r} were not fitted to the same rows in the same "
                f"order ({len(this.events):,} and {len(problems[0].events):,} rows). Leave out "
                "the rows with missing values first, and fit both again."
            )
    return problems


def leave_one_out(fit: BayesianRegression, problem: Problem) -> np.ndarray:
    """Return each row's log predictive density without it and with it, and its Pareto k."""
    import arviz as az

    from amrstats.models.bayes.inference_data import as_tree, by_chain

    result = np.zeros((3, len(problem.events)))
    for run, each in log_likelihoods(fit.draws, problem, _BLOCK_CELLS):
        result[:2, run] = special.logsumexp(each, axis=1) - np.log(each.shape[1])
        # A row that every draw predicts alike needs no weights, and has no tail to fit.
        if len(varied := np.flatnonzero(np.ptp(each, axis=1) > 1e-6)):
            rows = by_chain(1, resistant=(each[varied].T, ["row"]))
            with warnings.catch_warnings(action="ignore"):  # the caller counts the high k
                found = az.loo(as_tree(posterior=rows, log_likelihood=rows), True, reff=1)
            elpd = found.loo_i if hasattr(found, "loo_i") else found.elpd_i
            result[::2, run.start + varied] = elpd, found.pareto_k
    return result
