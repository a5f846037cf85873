"""A normal random intercept, integrated out by Laplace's approximation as in glmmTMB.

A group's effect is sd * v with v standard normal. The likelihood is then smooth and even in sd,
so that sd = 0 is an ordinary point. With f_k the k-th derivative in eta of a group's
log-likelihood, the mode solves v = sd f_1, and the group adds f_0 - v²/2 - log(1 - sd² f_2)/2.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from amrstats.numerics.glm.basis import Basis
from amrstats.numerics.glm.betabinomial import RowTerms
from amrstats.numerics.glm.likelihood import Likelihood, Problem
from amrstats.numerics.glm.newton import Local

# Third and fourth derivatives are differences of exact second ones, this far apart.
_NUDGE = 2e-3


class Effects(NamedTuple):
    """Each group's predicted effect, its variance given the parameters, and its slope in them."""

    mode: np.ndarray
    variance: np.ndarray
    slope: np.ndarray


class LaplaceLikelihood(Likelihood):
    """The marginal log-likelihood. A point ends with the effects' standard deviation."""

    def __init__(self, problem: Problem, mean: Basis | None = None) -> None:
        super().__init__(problem, mean)
        assert problem.groups is not None
        self.groups = problem.groups
        rows = len(self.groups)
        self.total = sparse.csr_array((np.ones(rows), (self.groups, np.arange(rows))))
        self.noise += 1e-9
        self.last_effects = np.zeros(self.total.shape[0])

    def __call__(self, point: np.ndarray) -> Local:
        return self.penalised(point, self.expand(point)[0])

    def terms_at(self, point: np.ndarray) -> RowTerms:
        return self._modes(*self.predictors(point), point[-1])[1]

    def reach(self, point: np.ndarray, step: np.ndarray) -> float:
        return max(super().reach(point, step), abs(step[-1]) / max(0.3, abs(point[-1]) / 2))

    def _modes(self, eta: np.ndarray, tau: np.ndarray, sd: float) -> tuple[np.ndarray, RowTerms]:
        """Climb in all groups at once from the last modes, halving the steps that overshoot."""
        v = self.last_effects * sd / (sd * sd + 1e-4)
        best, step = np.full(len(v), -np.inf), np.zeros(len(v))
        slack = 1e-9 + 1e-13 * (self.total @ (self.problem.weights * self.problem.trials))
        for _ in range(100):
            terms = self.terms(eta + sd * (v + step)[self.groups], tau)
            value = self.total @ terms.value - (v + step) ** 2 / 2
            rose = value >= best - slack
            v, best = np.where(rose, v + step, v), np.where(rose, value, best)
            bend = np.maximum(np.abs(1 - sd * sd * (self.total @ terms.eta_eta)), 1e-3)
            newton = (sd * (self.total @ terms.eta) - v) / bend
            step = np.where(rose, newton / np.maximum(np.abs(sd * newton) / 2, 1), step / 2)
            if rose.all() and np.abs(step).max() < 1e-10:
                break
        self.last_effects = sd * v
        return v, terms

    def expand(self, point: np.ndarray) -> tuple[Local, Effects]:
        """Differentiate twice, following each mode as the parameters move it."""
        sd, groups, total = point[-1], self.groups, self.total
        eta, tau = self.predictors(point)
        v, at = self._modes(eta, tau, sd)
        up, down = (self.terms(eta + sd * v[groups] + h, tau) for h in (_NUDGE, -_NUDGE))
        third = RowTerms(*((np.array(up) - down) / (2 * _NUDGE)))
        fourth = RowTerms(*((np.array(up) + down - 2 * np.array(at)) / _NUDGE**2))
        f1, f2, f3 = total @ at.eta, total @ at.eta_eta, total @ third.eta_eta
        bend = 1 - sd * sd * f2
        if not (bend > 0).all():
            failed = Local(-np.inf, np.zeros(len(point)), np.full((len(point),) * 2, np.nan))
            return failed, Effects(sd * v, bend, np.zeros((len(v), len(point))))

        z = self.spread.columns
        moves = np.column_stack([self.mean.columns, np.zeros_like(z), v[groups]])

        def slopes(by_eta: np.ndarray, by_tau: np.ndarray) -> np.ndarray:
            result = total @ (moves * by_eta[:, None])
            result[:, self.gamma] += total @ (z * by_tau[:, None])
            return result

        gradient = slopes(at.eta, at.tau).sum(axis=0)
        d_v = sd * slopes(at.eta_eta, at.eta_tau)
        d_v[:, -1] += f1
        d_v /= bend[:, None]
        moves += sd * d_v[groups]  # from here on, eta's whole derivative
        d_f1, d_f2 = slopes(at.eta_eta, at.eta_tau), slopes(third.eta_eta, third.eta_tau)
        d_log_bend = -sd * sd * d_f2
        d_log_bend[:, -1] -= 2 * sd * f2
        d_log_bend /= bend[:, None]

        variance = sd * sd / bend
        pull = variance * f3 / 2
        mixed = RowTerms(
            *(at + (pull * variance)[groups] * np.array(third) + variance[groups] / 2 * fourth)
        )
        hessian = (moves.T * mixed.eta_eta) @ moves - d_v.T @ d_v + d_log_bend.T @ d_log_bend / 2
        edges = np.zeros_like(hessian)
        edges[self.gamma] = (z.T * mixed.eta_tau) @ moves
        edges[-1] = f1 @ d_v + (sd / bend) @ d_f2 + (pull / bend) @ (d_v + sd * d_f1)
        hessian += edges + edges.T
        hessian[self.gamma, self.gamma] += (z.T * mixed.tau_tau) @ z
        hessian[-1, -1] += (f2 / bend).sum()

        value = at.value.sum() - (v @ v + np.log(bend).sum()) / 2
        d_effect = sd * d_v
        d_effect[:, -1] += v
        local = Local(value, gradient - d_log_bend.sum(axis=0) / 2, -hessian)
        return local, Effects(sd * v, variance, d_effect)
