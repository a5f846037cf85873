"""Standard errors and degrees of freedom that allow for few rows, groups or clusters."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.profile import profile_table
from amrstats.numerics.glm.regression import Estimate, Problem
from amrstats.numerics.glm.smallsample.binomial import allow_for_scatter, beta_binomial_twin
from amrstats.numerics.glm.smallsample.clusters import Clusters, adjust_clusters
from amrstats.numerics.glm.smallsample.components import Components, adjust_components
from amrstats.numerics.glm.smallsample.outbreaks import Outbreaks, unseen_outbreaks
from amrstats.numerics.glm.smallsample.working import Combination, compact, linearise, scores
from amrstats.numerics.shares.intervals import t_quantile

Correction = Components | Clusters


def correct(
    problem: Problem, estimate: Estimate, cluster: np.ndarray | None, *, scatter: bool = False
) -> tuple[Estimate, Correction | None, Outbreaks | None]:
    """Correct a fit that was made without clusters. With them, its covariance is replaced.

    `scatter` says that a binomial fit's rows may vary more than it allows.
    """
    if cluster is None or not _has_errors(estimate):
        return estimate, *_without_clusters(problem, estimate, scatter)
    robust, clusters = _with_clusters(problem, estimate, np.unique(cluster, return_inverse=True)[1])
    if not clusters.alone.size or (problem.weights % 1).any():
        return robust, clusters, None
    # What rests on one cluster is known no better than it would be without clusters.
    plain, path = _without_clusters(problem, estimate, scatter)
    return robust, replace(clusters, without=plain), path


def _has_errors(estimate: Estimate) -> bool:
    return bool(np.isfinite(estimate.root).all() and estimate.coef_root.any())


def _without_clusters(
    problem: Problem, estimate: Estimate, scatter: bool
) -> tuple[Components | None, Outbreaks | None]:
    if not estimate.converged:
        return None, None
    if scatter and (twin := beta_binomial_twin(problem, estimate)):
        return allow_for_scatter(estimate, *twin, unseen_outbreaks(*twin))
    if not problem.dispersion.size and not estimate.effects:
        return None, None
    path = unseen_outbreaks(problem, estimate)
    if not _has_errors(estimate):
        return None, path
    return adjust_components(linearise(problem, estimate), problem.dispersion), path


def _with_clusters(
    problem: Problem, estimate: Estimate, cluster: np.ndarray
) -> tuple[Estimate, Clusters]:
    working, root, p = linearise(problem, estimate), estimate.root, len(estimate.coef)
    by_eta, by_tau = scores(problem, estimate)
    weights, plain = problem.weights, estimate.coef_root
    isolates = weights * problem.trials
    # Sampling weights have no scale, and say nothing of how many isolates there were.
    if (scale := weights.mean() if (weights % 1).any() else 1) != 1:
        isolates, plain = problem.trials, plain * np.sqrt(scale)
        working = working._replace(
            design=working.design * np.sqrt(scale),
            back=working.back * np.sqrt(scale),
            repeats=working.repeats / scale,
        )
    correction, scaled, missed = adjust_clusters(working, by_eta / scale, cluster, isolates, plain)
    sums = np.sqrt(scale) * scaled @ working.forward
    by_cluster = sparse.csr_array((by_tau, (cluster, np.arange(len(cluster)))))
    sums += by_cluster @ problem.dispersion @ root[p:]
    missed = np.vstack([working.back @ missed, np.zeros((len(root) - p, missed.shape[1]))])
    root = np.hstack([root @ compact(sums.T), missed])
    return replace(estimate, root=root), correction


def widen(
    correction: Correction | None, of: Combination, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard errors and degrees of freedom, given the variances from the fit's root."""
    if correction is None:
        return np.sqrt(variance), np.full(len(variance), np.inf)
    variance, df = correction.widen(of, variance)
    return np.sqrt(variance), np.where(df > 1e6, np.inf, df)


def coefficient_errors(
    estimate: Estimate, correction: Correction | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each coefficient's standard error and degrees of freedom."""
    if correction is None:
        return np.linalg.norm(estimate.coef_root, axis=1), np.full(len(estimate.coef), np.inf)
    each = Combination(np.eye(len(estimate.coef)))
    se, df = widen(correction, each, (estimate.coef_root**2).sum(axis=1))
    return se, np.where(estimate.separated, correction.least_df, df)


def two_sided(statistic: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    return 2 * special.stdtr(df, -np.abs(statistic))


class NewRows(NamedTuple):
    eta: np.ndarray
    rho: np.ndarray
    dispersion: np.ndarray
    trials: np.ndarray | None  # None for a row's own prevalence
    link: str


def allow_for_rho(
    correction: Components, of: Combination, variance: np.ndarray, new: NewRows, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return new rows' adjusted rho, and the normal score at which their limits then lie."""
    tails = LINKS[new.link].tails(new.eta)
    isolate = 1 / np.maximum(-tails.slope_mu * tails.slope_nu, 1e-100)  # its variance in eta
    sampling = 0.0 if new.trials is None else isolate / new.trials
    by_rho, slopes = isolate - sampling, correction.by_component(new.dispersion, new.rho)
    rho = np.clip(new.rho + slopes @ correction.step[: slopes.shape[1]], 0, 1)
    se, df = widen(correction, of, variance)
    whole, whole_df = widen(
        correction,
        of._replace(scatter=slopes * by_rho[:, None]),
        variance + sampling + by_rho * new.rho,
    )
    z = t_quantile(level, whole_df) * whole / np.sqrt(se**2 + sampling + by_rho * rho + 1e-300)
    return rho, np.maximum(z, t_quantile(level, df))  # a row is never known better than its mean


def with_scatter(
    correction: Correction | None,
    of: Combination,
    variance: np.ndarray,
    scatter: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the error and df for a new MIC, given its sigma^2 and that one's design."""
    if isinstance(correction, Components):
        of = of._replace(scatter=correction.by_component(scatter[1], scatter[0]))
        return widen(correction, of, variance + scatter[0])
    se, df = widen(correction, of, variance)
    whole = se**2 + scatter[0]
    return np.sqrt(whole), df * (whole / np.maximum(se**2, 1e-100)) ** 2


def profiles(
    problem: Problem,
    estimate: Estimate,
    correction: Correction | None,
    chosen: np.ndarray,
    level: float,
) -> np.ndarray:
    """Return the chosen coefficients' profile limits and p-values.

    Losses are read as in a linear model of n rows, where the loss is n log(1 + t^2 / df) and
    n / df is the factor by which the variance was raised.
    """
    se, df = wald_se, wald_df = coefficient_errors(estimate, correction)
    if isinstance(correction, Components):
        se, df = coefficient_errors(estimate, replace(correction, pivot=correction.pivot[:, :0]))
    df, asymptotic = np.minimum(df, 1e12), (estimate.coef_root**2).sum(axis=1)
    raised = np.maximum(se**2 / np.maximum(asymptotic, 1e-300), 1)
    rows = np.where(estimate.separated, df + 2, df * raised)
    cutoff = rows * np.log1p(t_quantile(level, df) ** 2 / df)
    table = profile_table(problem, estimate, chosen, cutoff)
    table[:, 2] = two_sided(np.sqrt(df * np.expm1(np.minimum(table[:, 2] / rows, 500))), df)
    # Where the pivot matters, the likelihood has a long shelf in rho that a profile can miss.
    shelved = chosen & ~estimate.separated & (wald_se > 1.5 * se)
    coef, se, df = estimate.coef[shelved], wald_se[shelved], wald_df[shelved]
    half = t_quantile(level, df) * se
    table[shelved] = np.column_stack([coef - half, coef + half, two_sided(coef / se, df)])
    return table


def profiles_with_scatter(
    problem: Problem,
    estimate: Estimate,
    twin: tuple[Problem, Estimate],
    chosen: np.ndarray,
    level: float,
) -> np.ndarray:
    """Widen a binomial fit's profiles to take in those of its beta-binomial twin."""
    own = profiles(problem, estimate, None, chosen, level)
    wider = profiles(*twin, correct(*twin, None)[1], chosen, level)
    # Firth's limit stays finite on the side to which a separated coefficient runs.
    wider[:, :2] = np.where(twin[1].heading[:, None] == [-1, 1], own[:, :2], wider[:, :2])
    return np.column_stack([np.minimum(own, wider)[:, 0], np.maximum(own, wider)[:, 1:]])
