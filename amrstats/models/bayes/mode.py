"""A normal approximation of the likelihood, at the posterior's mode.

Its variables w are the standardised coefficients (the mean's, then the dispersion's) and the random
effects. The likelihood alone may have no maximum, as where every isolate is resistant, so the climb
includes the priors.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from amrstats.models.bayes.priors import Block, Priors
from amrstats.numerics.glm.betabinomial import RowTerms
from amrstats.numerics.glm.likelihood import Problem

# Where the climb holds the horseshoe's scales, and starts the random effects' SDs.
_FIRST_SCALE = 0.5
_MOST_STEPS, _TOLERANCE = 60, 3e-3
_PROBES = 64

Solver = Callable[[np.ndarray], np.ndarray]


class Expansion(NamedTuple):
    """log p(data, w) is near `pull @ w - w @ (information + diag(precision)) @ w / 2`.

    `information` includes the priors whose scales are fixed. `precision` is that of the others, at
    the mode of their scales.
    """

    information: sparse.csr_array
    pull: np.ndarray
    precision: np.ndarray
    mode: np.ndarray


def expand(problem: Problem, priors: Priors, sd: np.ndarray) -> Expansion:
    """Climb by damped Newton steps, with EM for the SDs. `sd` says which each effect has.

    Correlations are taken to be 0.
    """
    effects = (
        problem.random.matrix if problem.random else sparse.csr_array((len(problem.design), 0))
    )
    x, z = problem.design @ priors.mean.back, problem.dispersion @ priors.dispersion.back
    prior = joined(priors.mean, priors.dispersion)
    p, k, counts = x.shape[1], len(prior.df), np.bincount(sd)
    scale = np.where(prior.shrunk, _FIRST_SCALE, prior.scale)
    w, sds = np.zeros(k + len(sd)), np.minimum(priors.sd_scales, _FIRST_SCALE)

    def predictors(w: np.ndarray) -> np.ndarray:
        return np.array([x @ w[:p] + effects @ w[k:], z @ w[p:k]])

    def height(w: np.ndarray) -> tuple[float, RowTerms, np.ndarray]:
        eta, tau = predictors(w)
        each = problem.family.terms(eta + problem.offset, tau if z.size else None)
        terms = RowTerms(*(problem.weights * np.array(each)))
        squares = ((prior.loadings @ w[:k] - prior.centre) / scale) ** 2
        cost = (prior.df + 1) @ np.log1p(squares / prior.df) + np.sum((w[k:] / sds[sd]) ** 2)
        # A t prior pulls as a normal would whose precision falls with the distance.
        return terms.value.sum() - cost / 2, terms, (prior.df + 1) / (prior.df + squares) / scale**2

    for _ in range(_MOST_STEPS):
        (value, terms, precisions), (eta, tau) = height(w), predictors(w)
        # An outlying row bends the other way; leaving it out keeps every precision positive.
        bend, spread_bend = np.maximum(-terms.eta_eta, 0), np.maximum(-terms.tau_tau, 0)
        response, weighted = terms.eta + bend * eta, prior.loadings.T * precisions * ~prior.shrunk
        fixed = linalg.block_diag((x.T * bend) @ x, (z.T * spread_bend) @ z)
        bent = effects.T.multiply(bend).tocsr()
        coupling = np.pad(bent @ x, ((0, 0), (0, k - p)))
        information = sparse.block_array(
            [[fixed + weighted @ prior.loadings, coupling.T], [coupling, bent @ effects]]
        ).tocsr()
        pull = np.r_[response @ x, (terms.tau + spread_bend * tau) @ z, response @ effects]
        pull[:k] += weighted @ prior.centre
        precision = np.r_[precisions * prior.shrunk, sds[sd] ** -2.0]
        solve = factorised(information + sparse.diags_array(precision))
        step, before = solve(pull) - w, sds
        reach = np.abs(predictors(step)).max()
        for length in 0.5 ** np.arange(20) / max(reach / 2, 1):
            if height(w + length * step)[0] >= value:
                w = w + length * step
                break
        squares = np.bincount(sd, w[k:] ** 2 + _variances(solve, k, len(sd)))
        # The mode of log(SD) under its half-normal prior solves a quadratic in SD squared.
        radical = np.hypot(counts - 1, 2 * np.sqrt(np.abs(squares)) / priors.sd_scales)
        sds = np.sqrt(2 * np.abs(squares) / (counts - 1 + radical))
        if max(reach, np.abs(sds / before - 1).max(initial=0)) < _TOLERANCE:
            break
    return Expansion(information, pull, precision, w)


def factorised(matrix: sparse.csr_array) -> Solver:
    """Factorise a positive definite matrix, its sparsest rows first so that it stays sparse."""
    order = np.argsort(np.diff(matrix.indptr), kind="stable")
    factors = splu(matrix[order][:, order].tocsc(), "NATURAL", diag_pivot_thresh=0)
    return lambda values: factors.solve(values[order])[np.argsort(order)]


def _variances(solve: Solver, fixed: int, effects: int) -> np.ndarray:
    """Return the effects' posterior variances; of many, Hutchinson's (1989) estimates."""
    if effects <= _PROBES:
        probes = np.eye(effects)
    else:
        probes = np.random.default_rng(0).choice([-1, 1], (effects, _PROBES)) / np.sqrt(_PROBES)
    return np.sum(probes * solve(np.pad(probes, ((fixed, 0), (0, 0))))[fixed:], axis=1)


def joined(*blocks: Block) -> Block:
    def join(parts: tuple[np.ndarray, ...]) -> np.ndarray:
        return linalg.block_diag(*parts) if parts[0].ndim == 2 else np.concatenate(parts)

    return Block(*map(join, zip(*blocks, strict=True)))
