"""A normal random intercept, integrated out numerically where Laplace's approximation fails.

If groups hold only a few isolates, that approximation can put the intercept and the SD many
standard errors from the truth.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse, special

from amrstats.numerics.glm.basis import Basis
from amrstats.numerics.glm.betabinomial import RowTerms
from amrstats.numerics.glm.laplace import LaplaceLikelihood
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.newton import Local
from amrstats.numerics.glm.random_effects import ENDLESS_SD

_BLOCK_CELLS = 4000


class QuadratureLikelihood(LaplaceLikelihood):
    """The marginal log-likelihood by adaptive quadrature, with Louis's (1982) derivatives."""

    def __init__(self, problem: Problem, mean: Basis | None = None) -> None:
        super().__init__(problem, mean)
        self.groups, self.total = self.random.terms[0].codes, self.random.matrix.T.tocsr()
        self.noise += 1e-8 * self.total.shape[0]
        self.shift: np.ndarray | float = 0.0  # what other random terms add to eta

    def __call__(self, point: np.ndarray) -> Local:
        return self.penalised(point, self.with_columns(point, None))

    def predictors(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        eta, tau = super().predictors(point)
        return eta + self.shift, tau

    def with_columns(self, point: np.ndarray, extra: sparse.csr_array | None) -> Local:
        """Differentiate in the point, then in the coefficients of any `extra` columns of eta."""
        nodes, log_masses = self._masses(point)
        values = special.logsumexp(log_masses, axis=0)
        shares = np.exp(log_masses - values)
        x, z, size = self.mean.columns, self.spread.columns, len(point)
        means, hessian = np.zeros((len(values), size)), np.zeros((size, size))
        bends = np.zeros((6, len(x)))  # each row's second derivatives, averaged over the nodes
        further = 0 if extra is None else extra.shape[1]
        by_eta, side = np.zeros(len(x)), np.zeros((further, size + further))
        for run, at in self._terms_along(point, nodes):
            v, share = nodes[run], shares[run]
            by_sd = v * (self.total @ at.eta.T).T
            scores = np.hstack([self._sums(at.eta, x), self._sums(at.tau, z), by_sd.reshape(-1, 1)])
            weighted = scores * share.reshape(-1, 1)
            means += weighted.reshape(len(v), -1, size).sum(axis=0)
            hessian += weighted.T @ scores
            if extra is not None:
                own = self._sums(at.eta, extra)
                side += np.hstack(
                    [own.T @ weighted, (own.T @ (own * share.reshape(-1, 1))).toarray()]
                )
                by_eta += (at.eta * share[:, self.groups]).sum(axis=0)
            u, bend = v[:, self.groups], at.eta_eta
            each = bend, bend * u, bend * u * u, at.eta_tau, at.eta_tau * u, at.tau_tau
            bends += np.einsum("kij,ij->kj", np.array(each), share[:, self.groups])
        eta_eta, eta_sd, sd_sd, eta_tau, sd_tau, tau_tau = bends
        half = np.zeros((size, size))
        half[self.beta, self.beta] = (x.T * eta_eta) @ x / 2
        half[self.gamma, self.beta] = (z.T * eta_tau) @ x
        half[self.gamma, self.gamma] = (z.T * tau_tau) @ z / 2
        half[-1] = np.r_[eta_sd @ x, sd_tau @ z, sd_sd.sum() / 2]
        information = means.T @ means - hessian - half - half.T
        if extra is None:
            return Local(values.sum(), means.sum(axis=0), information)
        own, bent = (self.total * by_eta) @ extra, extra.T * eta_eta
        side[:, :size] += np.column_stack([bent @ x, (extra.T * eta_tau) @ z, eta_sd @ extra])
        side -= np.hstack([own.T @ means, (own.T @ own - bent @ extra).toarray()])
        information = np.block([[information, -side[:, :size].T], [-side]])
        return Local(values.sum(), np.append(means.sum(axis=0), by_eta @ extra), information)

    def log_likelihood(self, point: np.ndarray) -> float:
        """Return it whole, with the binomial coefficients and no penalty."""
        return special.logsumexp(self._masses(point)[1], axis=0).sum() + self.problem.constant

    def next_terms(self, point: np.ndarray) -> np.ndarray:
        """Return, for each group, the two terms of the expansion that follow Laplace's."""
        mode, sd = self.mode(point), point[-1]
        f3, f4 = (self.total @ derivatives[0] for derivatives in self.higher_derivatives(mode))
        variance = sd * sd / (1 - sd * sd * (self.total @ mode.terms.eta_eta))
        return np.array([f4 * variance**2 / 8, 5 * f3**2 * variance**3 / 24])

    def _masses(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return standardised effects and the log of their masses, a column per group.

        This is the trapezoid rule about each mode, stretched outwards: a group with no event has
        one long tail. On its other side is a cliff, which a large SD steepens, so steps shorten.
        """
        sd = point[-1]
        mode = self.mode(point)
        spread = np.maximum(1 - sd * sd * (self.total @ mode.terms.eta_eta), 1) ** -0.5
        steepness = 1 if self.problem.link == "logit" else 1.7
        finer = np.clip(steepness * abs(sd) * spread.max() / 1.5, 1, ENDLESS_SD)
        width, end = 0.12 / finer, 2.4 + np.log(max(abs(sd) / 3, 1)) / 2
        steps = width * np.arange(-(count := round(end / width)), count + 1)[:, None]
        nodes = mode.u + 2.5 * np.sinh(steps) * spread
        values = np.vstack(
            [(self.total @ at.value.T).T for _, at in self._terms_along(point, nodes)]
        )
        widths = 2.5 * np.cosh(steps) * width * spread / np.sqrt(2 * np.pi)
        return nodes, values - nodes**2 / 2 + np.log(widths)

    def _terms_along(
        self, point: np.ndarray, nodes: np.ndarray
    ) -> Iterator[tuple[slice, RowTerms]]:
        """Yield runs of nodes, and the terms with a row per node and a column per row."""
        problem, (eta, tau) = self.problem, self.predictors(point)
        size = max(_BLOCK_CELLS // len(eta), 1)
        for run in (slice(start, start + size) for start in range(0, len(nodes), size)):
            moved = eta + point[-1] * nodes[run][:, self.groups]
            tiled = np.tile(np.arange(len(eta)), len(moved))
            family = problem.family.rows(tiled)
            terms = np.array(family.terms(moved.ravel(), tau[tiled] if self.q else None))
            yield run, RowTerms(*(terms.reshape(-1, *moved.shape) * problem.weights))

    def _sums(self, values: np.ndarray, columns: Any) -> Any:
        """Add up values times columns within each group, with a row per node and group."""
        (nodes, rows), groups = values.shape, self.total.shape[0]
        places = self.groups[:, None] + groups * np.arange(nodes)
        parts = values.T.ravel(), places.ravel(), nodes * np.arange(rows + 1)
        return sparse.csc_array(parts, (nodes * groups, rows)) @ columns
