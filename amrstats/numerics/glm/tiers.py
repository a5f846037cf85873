"""Small groups among other random terms, such as patients in hospitals.

Laplace's approximation fails for groups of a few isolates, so their intercept is integrated by
quadrature. That leaves a log-likelihood Q of the other terms' effects b = L u. These each rest on
many rows, and Laplace's approximation serves for them: at the mode, with G = -Q'', the value is

    Q(L u) - u'u / 2 - log det(I + L'GL) / 2.

The gradient follows G as it changes, exactly if the other terms are one grouping. The Hessian
holds G fixed, which leaves out a part that is small when those groups are large.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from amrstats.numerics.glm.basis import Basis
from amrstats.numerics.glm.laplace import Effects, LaplaceLikelihood
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.newton import Local, maximise
from amrstats.numerics.glm.quadrature import QuadratureLikelihood
from amrstats.numerics.glm.random_effects import RandomEffects

_NUDGE = 1e-3  # in SDs of the effects' errors
_MISMATCH = 0.01  # between the value and its gradient, under crossed terms


def finest_intercept(random: RandomEffects) -> int | None:
    """Return which term has the most levels, if it is an intercept and no other has as many."""
    levels = [0 if term.smooth else term.levels for term in random.terms]
    finest = int(np.argmax(levels))
    alone = levels.count(levels[finest]) == 1
    return finest if alone and RandomEffects((random.terms[finest],)).is_one_intercept else None


class _Upper:
    """Q(L u) - u'u / 2 as a function of u, at one point."""

    def __init__(self, tiers: "TieredLikelihood", point: np.ndarray) -> None:
        self.tiers, self.shared = tiers, point[tiers.shared]
        self.scale = np.tensordot(point[tiers.others], tiers.units, 1)
        self.noise = tiers.inner.noise

    def whole(self, effects: np.ndarray) -> Local:
        """Return Q, with derivatives in the shared parameters and then in the effects."""
        design = self.tiers.upper.matrix
        self.tiers.inner.shift = design @ effects
        return self.tiers.inner.with_columns(self.shared, design)

    def __call__(self, point: np.ndarray) -> Local:
        self.u = u = point
        self.last = self.whole(self.scale @ u)
        value, gradient, information = self.last
        own, scale = slice(len(self.shared), None), self.scale
        curvature = scale.T @ information[own, own] @ scale + np.eye(len(u))
        return Local(value - u @ u / 2, gradient[own] @ scale - u, curvature)

    def reach(self, point: np.ndarray, step: np.ndarray) -> float:
        return np.abs(self.scale @ step).max() / 2


class _Expansion(NamedTuple):
    local: Local
    upper: _Upper
    corner: np.ndarray  # a root of the covariance of u, given the parameters
    slope: np.ndarray  # of the upper effects


class TieredLikelihood(LaplaceLikelihood):
    def __init__(self, problem: Problem, mean: Basis | None = None) -> None:
        super().__init__(problem, mean)
        terms, finest = self.random.terms, finest_intercept(self.random)
        assert finest is not None
        lower = replace(problem, random=RandomEffects((terms[finest],)), ridge=None)
        self.inner, self.lower = QuadratureLikelihood(lower, self.mean), self.random.slices[finest]
        self.upper = upper = RandomEffects(terms[:finest] + terms[finest + 1 :])
        sd = self.theta.start + self.random.theta_slices[finest].start
        self.shared = np.append(np.arange(self.theta.start), sd)
        self.others = np.setdiff1d(np.arange(self.theta.stop), self.shared)
        self.units = np.array([upper.scale(unit).toarray() for unit in np.eye(upper.n_theta)])
        self.noise = self.inner.noise + _MISMATCH
        self._start, self._d_u = np.zeros(upper.size), np.zeros((upper.size, self.theta.stop))
        self._from = np.zeros(self.theta.stop)

    def __call__(self, point: np.ndarray) -> Local:
        if (found := self._integrate(point)) is None:
            return Local(-np.inf, np.zeros(len(point)), np.full((len(point),) * 2, np.nan))
        return self.penalised(point, found.local)

    def _integrate(self, point: np.ndarray) -> _Expansion | None:
        upper, size, own = _Upper(self, point), len(point), slice(len(self.shared), None)
        summit = maximise(upper, self._start + np.clip(self._d_u @ (point - self._from), -1, 1))
        if not summit.converged:
            return None
        u, scale, (_, gradient, information) = upper.u, upper.scale, upper.last
        corner = np.linalg.inv(np.linalg.cholesky(summit.information)).T
        # How the shared parameters and b move with the point, and with u.
        by_point, by_u = np.zeros((len(gradient), size)), np.zeros((len(gradient), len(u)))
        by_point[np.arange(len(self.shared)), self.shared] = 1
        by_point[own, self.others], by_u[own] = (self.units @ u).T, scale
        push = -by_u.T @ information @ by_point
        push[:, self.others] += (gradient[own] @ self.units).T
        d_u = corner @ (corner.T @ push)
        moves = by_point + by_u @ d_u
        curvature = by_point.T @ information @ by_point - push.T @ d_u
        slope = gradient @ by_point + self._by_weights(upper, scale @ corner) @ moves

        turned = self.units @ corner
        halves = turned.mT @ (information[own, own] @ scale @ corner)
        slope[self.others] -= np.trace(halves, axis1=1, axis2=2)
        bend = np.tensordot(turned, information[own, own] @ turned, ([1, 2], [1, 2]))
        bend -= np.tensordot(halves, halves + halves.mT, ([1, 2], [1, 2]))
        curvature[np.ix_(self.others, self.others)] += bend
        self._start, self._from, self._d_u = u, point.copy(), d_u
        value = summit.value + np.log(corner.diagonal()).sum()
        return _Expansion(Local(value, slope, curvature), upper, corner, moves[own])

    def _by_weights(self, upper: _Upper, errors: np.ndarray) -> np.ndarray:
        """Return the slope of -log det / 2 through G, by differences along the effects' errors.

        The levels of one grouping share no row, so they can all be moved at once. Alternating
        signs cancel most of what other terms add. A smooth's errors are too small to count.
        """
        own, slope = slice(len(self.shared), None), np.zeros(len(upper.last.gradient))
        for term, part in zip(self.upper.terms, self.upper.slices, strict=True):
            for column in range(0 if term.smooth else term.width):
                probe = errors[:, part][:, column :: term.width] @ (-1.0) ** np.arange(term.levels)
                moved = upper.whole(upper.scale @ upper.u + _NUDGE * probe).information
                slope -= (moved - upper.last.information)[:, own] @ probe / (2 * _NUDGE)
        return slope

    def effects(self, point: np.ndarray) -> Effects:
        if (found := self._integrate(point)) is None:
            return super().effects(point)
        inner, scale, design = self.inner, found.upper.scale, self.upper.matrix
        above = scale @ found.upper.u
        inner.shift = design @ above
        below, weights = (
            inner.effects(point[self.shared]),
            -inner.terms_at(point[self.shared]).eta_eta,
        )
        coupling = -(below.root @ below.root @ (inner.total * weights) @ design)
        slope = coupling @ found.slope
        slope[:, self.shared] += below.slope
        upper = sparse.csr_array(scale)
        root = sparse.block_array([[below.root, coupling @ upper], [None, upper]], format="csr")
        count = len(below.mode)
        order = np.insert(count + np.arange(len(above)), self.lower.start, np.arange(count))
        mode, slope = np.append(below.mode, above), np.vstack([slope, found.slope])
        effects = Effects(mode[order], slope[order], root[order], found.corner, np.zeros(0))
        return effects._replace(scatter=self._scatter(effects, weights))
