"""A normal random intercept, integrated out numerically where Laplace's approximation fails.

If groups hold only a few isolates, that approximation can put the intercept and the SD many
standard errors from the truth.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from amrstats.numerics.basis import Basis
from amrstats.numerics.betabinomial import RowTerms
from amrstats.numerics.laplace import LaplaceLikelihood
from amrstats.numerics.likelihood import Problem
from amrstats.numerics.newton import Local

# The trapezoid rule about each mode, stretched outwards: a group with no event has one long tail.
_STEPS = np.linspace(-2.4, 2.4, 41)
_NODES = 2.5 * np.sinh(_STEPS)
_LOG_WIDTHS = np.log(2.5 * np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0]) / np.sqrt(2 * np.pi))


class QuadratureLikelihood(LaplaceLikelihood):
    """The marginal log-likelihood by adaptive quadrature, with Louis's (1982) derivatives."""

    def __init__(self, problem: Problem, mean: Basis | None = None) -> None:
        super().__init__(problem, mean)
        self.noise += 1e-8 * self.total.shape[0]

    def __call__(self, point: np.ndarray) -> Local:
        nodes, log_masses = self._masses(point)
        values = special.logsumexp(log_masses, axis=0)
        x, z, total = self.mean.columns, self.spread.columns, self.total
        means, hessian = np.zeros((len(values), len(point))), np.zeros((len(point),) * 2)
        shares = np.exp(log_masses - values)
        for v, share, at in zip(nodes, shares, self._terms_along(point, nodes), strict=True):
            moves, w = np.column_stack([x, np.zeros_like(z), v[self.groups]]), share[self.groups]
            scores = total @ (moves * at.eta[:, None])
            scores[:, self.gamma] = total @ (z * at.tau[:, None])
            means += scores * share[:, None]
            hessian += (moves.T * (w * at.eta_eta)) @ moves + (scores.T * share) @ scores
            cross = (z.T * (w * at.eta_tau)) @ moves
            hessian[self.gamma] += cross
            hessian[:, self.gamma] += cross.T
            hessian[self.gamma, self.gamma] += (z.T * (w * at.tau_tau)) @ z
        local = Local(values.sum(), means.sum(axis=0), means.T @ means - hessian)
        return self.penalised(point, local)

    def log_likelihood(self, point: np.ndarray) -> float:
        """Return it whole, with the binomial coefficients and no penalty."""
        return special.logsumexp(self._masses(point)[1], axis=0).sum() + self.problem.constant

    def _masses(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return standardised effects and the log of their masses, a column per group."""
        sd = point[-1]
        mode, at = self._modes(*self.predictors(point), sd)
        spread = np.maximum(1 - sd * sd * (self.total @ at.eta_eta), 1) ** -0.5
        nodes = mode + np.outer(_NODES, spread)
        values = np.array([self.total @ at.value for at in self._terms_along(point, nodes)])
        return nodes, values - nodes**2 / 2 + np.log(spread) + _LOG_WIDTHS[:, None]

    def _terms_along(self, point: np.ndarray, nodes: np.ndarray) -> Iterator[RowTerms]:
        eta, tau = self.predictors(point)
        return (self.terms(eta + point[-1] * v[self.groups], tau) for v in nodes)
