"""A fit as the linear mixed model that approximates it at its maximum (Breslow and Clayton, 1993).

    z = X beta + sum_t Z_t u_t + e,    u_t ~ Normal(0, I x G_t),    e_i ~ Normal(0, r_i)

For a share of n isolates, r = mu (1 - mu) (1 + (n - 1) rho) / (n mu'^2), which is linear in rho.
For an MIC, sigma^2 takes the place of rho, and a row beyond the panel counts as part of a row.
Small-sample corrections are worked out on this model, and applied to the fit's own covariance.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from amrstats.numerics.glm.dilutions import ROUNDING, Dilutions
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.matrices import inverse_root, product, thinned
from amrstats.numerics.glm.random_effects import RandomEffects
from amrstats.numerics.glm.regression import Estimate, Problem, moved
from amrstats.numerics.glm.search import likelihood_of, point_of


class Term(NamedTuple):
    """A random term, whose design has each level's columns side by side."""

    design: sparse.csr_array
    covariance: np.ndarray
    columns: np.ndarray  # where its effects stand among all
    smooth: bool  # then its variance is taken as known, as by mgcv

    @property
    def levels(self) -> int:
        return self.design.shape[1] // len(self.covariance)


class Working(NamedTuple):
    design: np.ndarray  # X, with X'WX + ridge = I
    back: np.ndarray  # from its coordinates to the user's coefficients
    forward: np.ndarray  # the covariance's root is back @ forward
    ridge: np.ndarray
    repeats: np.ndarray  # frequency weights; 0 in a separated row
    variance: np.ndarray  # r
    by_scatter: np.ndarray  # its slope in the row's rho
    scatter: np.ndarray  # rho
    score: np.ndarray  # e / r
    terms: list[Term]

    @property
    def weights(self) -> np.ndarray:
        return self.repeats / self.variance


class Combination(NamedTuple):
    """Linear combinations of a model's unknowns, one to a row."""

    fixed: np.ndarray
    known: sparse.csr_array | None = None  # of the fitted levels' effects, term after term
    unseen: Sequence[
        np.ndarray
    ] = ()  # for each term, the sum of z z' over new levels; 1 by 1 for a smooth
    scatter: np.ndarray | None = None  # the variance that it gains per unit of each rho


def linearise(problem: Problem, estimate: Estimate) -> Working:
    eta, random = problem.design @ estimate.coef + problem.offset, problem.random
    if estimate.effects is not None:
        eta += random.matrix @ estimate.effects.mode
    terms = list(_terms(random, estimate.theta))
    repeats = problem.weights * ~moved(problem.design, estimate.diverging)
    if isinstance(problem.family, Dilutions):
        tau = problem.dispersion @ estimate.dispersion_coef
        at, scatter = problem.family.terms(eta, tau), np.exp(2 * tau)
        variance, by_scatter = scatter + ROUNDING, np.ones(len(eta))
        worth = np.maximum(-at.eta_eta * variance, 1e-12)
        repeats, score = repeats * worth, at.eta / worth
    else:
        tails, y, n = LINKS[problem.link].tails(eta), problem.events, problem.trials
        binomial = 1 / np.maximum(-n * tails.slope_mu * tails.slope_nu, 1e-100)
        scatter = np.nan_to_num(estimate.rho_at(problem.dispersion))
        by_scatter = binomial * (n - 1)
        variance = binomial + by_scatter * scatter
        score = (y * tails.slope_mu + (n - y) * tails.slope_nu) * binomial / variance
    basis = _whiten(problem, estimate, repeats / variance)
    return Working(*basis, repeats, variance, by_scatter, scatter, score, terms)


def _terms(random: RandomEffects, theta: np.ndarray) -> Iterator[Term]:
    """Uncorrelated columns become a term each, and all of a smooth's become levels of one."""
    for term, part, factor in zip(random.terms, random.slices, random.factors(theta), strict=True):
        columns, covariance = np.arange(part.start, part.stop), factor @ factor.T
        pieces = [(columns, covariance[:1, :1] if term.smooth else covariance)]
        if term.covariance == "diagonal":
            pieces = [
                (columns[a :: term.width], covariance[a, a, None, None]) for a in range(term.width)
            ]
        for own, block in pieces:
            yield Term(random.matrix[:, own], block, own, term.smooth)


def scores(problem: Problem, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's own scores in its two predictors, times its weight."""
    likelihood = likelihood_of(problem)
    terms = likelihood.terms_at(point_of(likelihood, estimate.start))
    return terms.eta, terms.tau


def compact(root: np.ndarray) -> np.ndarray:
    """Return a root of the same covariance, with no more columns than rows."""
    return np.asarray(np.linalg.qr(root.T, mode="r")).T


def _whiten(
    problem: Problem, estimate: Estimate, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The covariance's root is well scaled, and its first columns span just what is estimable."""
    root, rank = estimate.coef_root, (~estimate.aliased).sum() - estimate.diverging.shape[1]
    columns = thinned(problem.design) @ thinned(root)
    ridge = np.zeros(len(root)) if problem.ridge is None else problem.ridge
    gram = product(columns.T * weights, columns) + product(root.T * ridge, root)
    turn = inverse_root(gram[:rank, :rank])
    back, forward = product(root[:, :rank], turn), product(turn.T, gram[:rank])
    return product(columns[:, :rank], turn), back, forward, product(back.T * ridge, back)
