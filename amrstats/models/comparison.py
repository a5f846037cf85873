"""`anova`: likelihood-ratio tests, with the right null distribution on a boundary."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from amrstats.errors import InputError
from amrstats.models.fits import check_fit, headed
from amrstats.models.formula import Formula
from amrstats.models.regression import estimate_model
from amrstats.models.results import Regression
from amrstats.models.selection import droppable
from amrstats.numerics.glm.basis import orthonormal_basis
from amrstats.numerics.glm.random_effects import RandomEffects, RandomTerm
from amrstats.numerics.glm.regression import Estimate, Problem, fit
from amrstats.numerics.glm.smallsample.joint import joint_test
from amrstats.parallel import one_thread
from amrstats.tables.notes import inherit

# Past these degrees of freedom, the likelihood ratio's chi-squared is as good as F.
_MANY_DF = 200


def anova(*fits: Regression, data: pd.DataFrame | None = None) -> pd.DataFrame:
    """Test nested fits against each other, or each term of one fit, by the likelihood ratio.

    rho and a random effect's SD cannot be negative. When the smaller model sets one to 0,
    the statistic follows a mixture of chi-squared distributions (Self and Liang, 1987), which
    for one such parameter halves the usual p-value.

    Where rho or an SD is estimated from few rows or groups, or there are clusters, terms of the
    mean are tested by F, from the larger fit's own covariance and degrees of freedom. A single
    coefficient then has the p-value of the summary. Fits with inference="asymptotic" use none.

    Parameters
    ----------
    *fits : Regression
        Fits to the same rows, in any order. Given one, each term that no other contains is
        dropped in turn, as by R's drop1; then rho, then each random term, and each smooth:
        its curve alone, and as a whole.
    data : pandas.DataFrame, optional
        The fitted rows, for loaded fits.

    Returns
    -------
    pandas.DataFrame
        `model` (smallest first) or `dropped`, then `n_params`, `llf`, `aic`, `statistic`, `df`,
        `p_value`, `null` (the distribution used) and, where that is F, `f_value`.

    Examples
    --------
    >>> counts = pd.DataFrame({"resistant": [2, 9, 4, 15, 7, 11], "tested": 20})
    >>> binomial = amr.bbglm("resistant ~ 1", counts, trials="tested", dispersion=None)
    >>> table = amr.anova(binomial, amr.bbglm("resistant ~ 1", counts, trials="tested"))
    >>> table["null"].iloc[1]
    '0.5 chi2(0) + 0.5 chi2(1)'
    """
    for one in fits or (None,):
        _check_testable(one)
    with one_thread():
        if len(fits) == 1:
            table = _drop_each(fits[0], fits[0].sample(data).problem)
        else:
            table = _in_turn(sorted(fits, key=lambda one: one.n_params), data)
    return headed(inherit(table, fits[0].table(data)), fits[0])


def _in_turn(ordered: list[Regression], data: pd.DataFrame | None) -> pd.DataFrame:
    if any(one.spec.quadrature for one in ordered):
        # Only one intercept can be integrated, so beside other terms all use Laplace's method.
        randoms = [one.sample(data).problem.random for one in ordered]
        exact = all(not random or random.is_one_intercept for random in randoms)
        ordered = [_integrated(one, data, exact) for one in ordered]
    rows = [{"model": _label(ordered[0]), **_describe(ordered[0].estimate)}]
    for small, large in pairwise(ordered):
        if not small.totals.match(large.totals):
            raise InputError(
                f"The fits use different rows or counts ({small.nobs:,} and {large.nobs:,} rows). "
                "Leave out rows with missing values first, and fit both to the same table."
            )
        problems = small.sample(data).problem, large.sample(data).problem
        if not _nested(*problems):
            raise InputError(
                f"{_label(small)} is not a special case of {_label(large)} on the same rows in "
                "the same order, so the test does not apply. Compare their AIC."
            )
        test = _test(small.estimate, large, *problems)
        rows.append({"model": _label(large), **_describe(large.estimate), **test})
    return pd.DataFrame(rows)


def _integrated(one: Regression, data: pd.DataFrame | None, quadrature: bool) -> Regression:
    """Refit if need be, so that the approximation's error is not taken for evidence."""
    if not one.spec.random or one.spec.quadrature == quadrature:
        return one
    sample = one.sample(data)
    sample = sample._replace(problem=replace(sample.problem, quadrature=quadrature))
    if quadrature:
        return estimate_model(replace(one.spec, quadrature=True), sample, inference=one.inference)
    spec, estimate = replace(one.spec, quadrature=False), fit(sample.problem)
    return type(one)(spec, estimate, one.totals, tempered=one.tempered, notes=[], _sample=sample)


def _check_testable(one: Regression | None) -> None:
    check_fit(one, Regression)
    assert one is not None
    if not one.converged:
        raise InputError(f"{one.formula} did not converge, so it cannot be tested.")
    if (
        (one.spec.cluster is not None and one.correction is None)
        or one.spec.firth
        or one.spec.penalty
    ):
        raise InputError(
            "A likelihood-ratio test does not hold with cluster=, firth= or penalty=. "
            "Use the fit's pvalues, or refit without it."
        )


def _label(one: Regression) -> str:
    spread = one.spec.dispersion
    if spread.factors:
        return f"{one.formula}; dispersion {Formula((), tuple(spread.terms))}"
    return one.formula if spread.terms else f"{one.formula}; binomial"


def _describe(estimate: Estimate) -> dict[str, float]:
    return {"n_params": round(estimate.n_params), "llf": estimate.llf, "aic": estimate.aic}


def _drop_each(whole: Regression, problem: Problem) -> pd.DataFrame:
    terms, columns, held_by = droppable(whole.spec)
    everything = np.arange(whole.spec.mean.width)
    smaller: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        (":".join(term), np.delete(everything, columns[i]), {})
        for i, term in enumerate(terms)
        if not held_by[i]
    ]
    if problem.dispersion.size and whole.spec.family == "counts":
        smaller.append(("rho", everything, {"dispersion": problem.dispersion[:, :0]}))
    random = problem.random.terms
    for i, term in enumerate(whole.spec.random):
        others = RandomEffects(random[:i] + random[i + 1 :])
        smaller.append((term.label + ", its curve" * term.smooth, everything, {"random": others}))
    lines = [frozenset(term.bar.line) if term.smooth else None for term in whole.spec.random]
    for i, line in enumerate(terms):
        if frozenset(line) in lines and held_by[i] == [i]:  # does the predictor matter at all?
            rest = (term for term, own in zip(random, lines, strict=True) if own != frozenset(line))
            kept, others = np.delete(everything, columns[i]), RandomEffects(tuple(rest))
            smaller.append((":".join(line), kept, {"random": others}))
    rows = [{"dropped": "<none>", **_describe(whole.estimate)}]
    for name, kept, changes in smaller:
        reduced = replace(problem.columns(kept), **changes)
        estimate = fit(reduced)
        test = _test(estimate, whole, reduced, problem) if estimate.converged else {}
        rows.append({"dropped": name, **_describe(estimate), **test})
    return pd.DataFrame(rows)


def _nested(small: Problem, large: Problem) -> bool:
    def within(part: np.ndarray, whole: np.ndarray) -> bool:
        inner, outer = orthonormal_basis(part).columns, orthonormal_basis(whole).columns
        return bool((np.linalg.norm(inner - outer @ (outer.T @ inner), axis=0) < 1e-4).all())

    def holds(part: RandomTerm, whole: RandomTerm) -> bool:
        groups = np.array_equal(pd.factorize(part.codes)[0], pd.factorize(whole.codes)[0])
        freer = whole.covariance in ("full", part.covariance) or part.width == 1
        return groups and freer and within(part.columns, whole.columns)

    return (
        small.link == large.link
        and all(map(np.array_equal, vars(small.family).values(), vars(large.family).values()))
        and all(any(holds(a, b) for b in large.random.terms) for a in small.random.terms)
        and within(np.column_stack([small.design, small.offset - large.offset]), large.design)
        and within(small.dispersion, large.dispersion)
    )


def _bounded(inner: RandomEffects, outer: RandomEffects) -> int:
    """Count the variances that the smaller model sets to 0 (Stram and Lee, 1994).

    New correlated effects of one grouping count once, which errs on the safe side.
    """

    def counts(random: RandomEffects) -> Counter[tuple[bytes, bool]]:
        found: Counter[tuple[bytes, bool]] = Counter()
        for term in random.terms:
            key = pd.factorize(term.codes)[0].tobytes(), term.smooth
            found[key] += 1 if term.smooth else term.width
        return found

    full = {
        (pd.factorize(t.codes)[0].tobytes(), False) for t in outer.terms if t.covariance == "full"
    }
    added = counts(outer) - counts(inner)
    return sum(1 if key in full else count for key, count in added.items())


def _test(small: Estimate, whole: Regression, inner: Problem, outer: Problem) -> dict[str, object]:
    large, correction = whole.estimate, whole.correction
    df = round(large.n_params - small.n_params)
    statistic = max(2 * (large.llf - small.llf), 0.0)
    clustered = whole.spec.cluster is not None
    rank = (~large.aliased).sum() - (~small.aliased).sum()
    if correction is not None and rank == df > 0:
        loss = statistic
        if large.separated.any() and (twin := whole.twin(outer)):
            loss = max(
                2 * (twin[1].llf - fit(replace(inner, dispersion=twin[0].dispersion)).llf), 0
            )
        f_value, residual = joint_test(inner, outer, large, correction, loss)
        if clustered or residual < _MANY_DF:
            return {
                "statistic": statistic,
                "df": df,
                "p_value": special.fdtrc(df, residual, f_value),
                "null": f"F({df}, {residual:.3g})",
                "f_value": f_value,
            }
    if clustered:  # the likelihood ratio would take the rows to be independent
        return {"statistic": statistic, "df": df, "p_value": np.nan}
    # As in a linear model, the ratio is too large by the rows over the residual df (Bartlett).
    residual = np.inf if correction is None else correction.least_df
    mixed = 0 < rank < df or 0 < inner.dispersion.shape[1] < outer.dispersion.shape[1]
    scaled = statistic / (1 + (1 + rank + df / 2) / residual) if mixed else statistic
    bounded = min(_bounded(inner.random, outer.random), df)
    if outer.dispersion.size and not inner.dispersion.size:
        # With a rho for each cell, each has its own boundary; otherwise one is the safe count.
        rank = outer.dispersion.shape[1] - large.dispersion_null.shape[1]
        bounded += rank if len(np.unique(outer.dispersion, axis=0)) == rank else 1
    mixture = {df - bounded + j: comb(bounded, j) / 2**bounded for j in range(bounded + 1)}
    p_value = sum(share * special.chdtrc(d, scaled) for d, share in mixture.items() if d)
    null = " + ".join(f"{share:.3g} chi2({d})" for d, share in mixture.items())
    return {
        "statistic": statistic,
        "df": df,
        "p_value": np.nan if df == 0 else 1.0 if statistic < 1e-8 else p_value,
        "null": null if bounded else f"chi2({df})",
    }
