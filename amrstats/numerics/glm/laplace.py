"""Random effects integrated out by Laplace's approximation, as in glmmTMB, with exact derivatives.

With the predictor eta = X beta + M u, where M = Z L(theta) and u is standard normal, and with f_k
the k-th derivative in eta of each row's log-likelihood, the marginal log-likelihood is

    sum(f_0) - u'u / 2 - log det(H) / 2,    where H = I - M' diag(f_2) M,

at the mode u = M' f_1. Derivatives follow the mode as the parameters move it. Its own second
derivatives are never formed: one more solve with H stands in for them all (the adjoint method).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from amrstats.numerics.glm.basis import Basis
from amrstats.numerics.glm.betabinomial import RowTerms
from amrstats.numerics.glm.curvature import Factors, Pattern
from amrstats.numerics.glm.likelihood import Likelihood, Problem
from amrstats.numerics.glm.newton import Local

# Third and fourth derivatives are differences of exact second ones, this far apart.
_NUDGE = 2e-3
# The search for the mode moves no effect further than the first at once, and ends at the second.
_LONGEST_STEP, _LAST_STEP = 2.0, 1e-10
_BLOCK_CELLS = 4_000_000
_LEVELS_TRIED = 300


class Effects(NamedTuple):
    """The predicted effects, and their errors.

    Given the parameters, the errors are `root @ e`, where e is standard normal except that
    `corner` multiplies its last entries.
    """

    mode: np.ndarray
    slope: np.ndarray  # in the parameters
    root: sparse.csr_array
    corner: np.ndarray
    # If an entry of theta is 0: for each term's columns, the variance of a level's own estimate.
    scatter: np.ndarray

    def variance_of(self, rows: sparse.csr_array) -> np.ndarray:
        """Return the variance of each row's sum of effects, given the parameters."""
        first, variance = len(self.mode) - len(self.corner), np.zeros(rows.shape[0])
        size = _BLOCK_CELLS // max(len(self.corner), 10)
        for run in (slice(start, start + size) for start in range(0, len(variance), size)):
            errors = rows[run] @ self.root
            shared = errors[:, first:] @ self.corner
            variance[run] = errors[:, :first].power(2).sum(axis=1) + (shared**2).sum(axis=1)
        return variance

    def keeping(self, kept: np.ndarray) -> "Effects":
        """Wipe out all that is known of the other effects."""
        root = sparse.csr_array(sparse.diags_array(kept * 1.0) @ self.root)
        mode, slope = np.where(kept, self.mode, 0), np.where(kept[:, None], self.slope, 0)
        return self._replace(mode=mode, slope=slope, root=root)


class Mode(NamedTuple):
    """The most likely standardised effects at one point, and what was worked out there."""

    u: np.ndarray
    eta: np.ndarray
    tau: np.ndarray
    terms: RowTerms
    loadings: np.ndarray
    design: sparse.csr_array  # M
    gram: sparse.csc_array
    factors: Factors | None  # None if this is no peak


class _Turn(NamedTuple):
    """The derivative of M in one entry of theta, which M is linear in."""

    slots: np.ndarray  # the few of each row's places where it is not 0
    values: np.ndarray
    matrix: sparse.csr_array
    transposed: sparse.csc_array

    def dot(self, by_place: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", self.values, by_place[:, self.slots])


class LaplaceLikelihood(Likelihood):
    """The marginal log-likelihood. A point ends with theta."""

    def __init__(self, problem: Problem, mean: Basis | None = None) -> None:
        super().__init__(problem, mean)
        self.random = random = problem.random
        self.pattern = Pattern(random)
        self.noise += 1e-9
        self.turns = []
        for unit in np.eye(random.n_theta):
            loadings = random.loadings(unit)
            slots = np.flatnonzero(loadings.any(axis=0))
            values = loadings[:, slots]
            matrix = random.placed(values, slots)
            self.turns.append(_Turn(slots, values, matrix, matrix.T))
        # Each search for the mode starts from where the last expansion predicts it.
        self._u, self._effects = np.zeros(random.size), np.zeros(random.size)
        self._point, self._slope = np.zeros(self.theta.stop), np.zeros((1, self.theta.stop))

    def __call__(self, point: np.ndarray) -> Local:
        return self.penalised(point, self._expand(point, self.mode(point)))

    def terms_at(self, point: np.ndarray) -> RowTerms:
        return self.mode(point).terms

    def fitted(self, point: np.ndarray) -> np.ndarray:
        return self.mode(point).eta

    def reach(self, point: np.ndarray, step: np.ndarray) -> float:
        allowed = np.maximum(0.3, np.abs(point[self.theta]) / 2)
        return max(super().reach(point, step), np.abs(step[self.theta] / allowed).max())

    def effects(self, point: np.ndarray) -> Effects:
        mode = self.mode(point)
        self._expand(point, mode)
        size, scatter = self.random.size, np.zeros(sum(term.width for term in self.random.terms))
        if mode.factors is None:
            unknown = sparse.diags_array(np.full(size, np.nan), format="csr")
            return Effects(
                self._effects, np.zeros((size, len(point))), unknown, np.zeros((0, 0)), scatter
            )
        root = self.random.scale(point[self.theta]) @ mode.factors.sparse_root()
        effects = Effects(self._effects, self._slope, root, mode.factors.corner, scatter)
        if point[self.theta].all():
            return effects
        return effects._replace(scatter=self._scatter(effects, -mode.terms.eta_eta))

    def _scatter(self, effects: Effects, weights: np.ndarray) -> np.ndarray:
        """At an SD of 0 the likelihood's curvature cannot say how large it might be; this can."""
        z, scatter = self.random.matrix, []
        gram = sparse.csr_array(z.T @ (sparse.diags_array(weights) @ z))
        for term, part in zip(self.random.terms, self.random.slices, strict=True):
            by_level = np.arange(part.start, part.stop).reshape(-1, term.width)
            some = by_level[:: 1 + term.levels // _LEVELS_TRIED].ravel()
            information = gram.diagonal()[some] - effects.variance_of(gram[some])
            scatter.append(
                (np.mean(information.reshape(-1, term.width) ** 2, axis=0) + 1e-30) ** -0.5
            )
        return np.concatenate(scatter)

    def mode(self, point: np.ndarray) -> Mode:
        """Climb by Newton's method, halving the steps that overshoot."""
        random, pattern, (fixed, tau) = self.random, self.pattern, self.predictors(point)
        scales, loadings = random.factors(point[self.theta]), random.loadings(point[self.theta])
        design, gram = random.placed(loadings), pattern.gram(loadings)
        transposed, of_effect = design.T, pattern.part_of_effect

        def total(by_row: np.ndarray) -> np.ndarray:
            return np.bincount(pattern.part_of_row, by_row, pattern.parts)

        slack = 1e-9 + 1e-13 * total(self.problem.weights * self.problem.family.size)
        u, step = self._predicted(point, scales), np.zeros(random.size)
        best = np.array(-np.inf)
        for _ in range(100):
            eta = fixed + design @ (u + step)
            terms = self.terms(eta, tau)
            value = total(terms.value) - np.bincount(of_effect, (u + step) ** 2) / 2
            rose = value >= best - slack
            u, best = np.where(rose[of_effect], u + step, u), np.where(rose, value, best)
            factors = self._factors(gram @ -terms.eta_eta)
            # Where the density curves upwards, a step that leaves that part out still climbs.
            safe = factors or self._factors(gram @ np.maximum(-terms.eta_eta, 0))
            if safe is None:
                break
            newton, longest = safe.solve(transposed @ terms.eta - u), np.ones(len(value))
            np.maximum.at(longest, of_effect, np.abs(random.times(scales, newton)) / _LONGEST_STEP)
            step = np.where(rose[of_effect], newton / longest[of_effect], step / 2)
            if rose.all() and np.abs(step).max() < _LAST_STEP:
                break
        if factors is not None:
            self._point, self._u, self._effects = point.copy(), u, random.times(scales, u)
        return Mode(u, eta, tau, terms, loadings, design, gram, factors)

    def _predicted(self, point: np.ndarray, scales: list[np.ndarray]) -> np.ndarray:
        """Follow the effects themselves, which data hold in place as L changes; unless L is 0."""
        change = np.clip(self._slope @ (point - self._point), -_LONGEST_STEP, _LONGEST_STEP)
        gap = self._effects + change - self.random.times(scales, self._u)
        undo = [np.linalg.solve(s.mT @ s + 1e-4 * np.eye(s.shape[-1]), s.mT) for s in scales]
        return self._u + self.random.times(undo, gap)

    def _factors(self, entries: np.ndarray) -> Factors | None:
        try:
            return Factors(self.pattern, entries) if np.isfinite(entries).all() else None
        except np.linalg.LinAlgError:
            return None

    def higher_derivatives(self, mode: Mode) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate each row's eta_eta, eta_tau and tau_tau in eta, once and twice."""
        near = (self.terms(mode.eta + h, mode.tau) for h in (_NUDGE, -_NUDGE))
        at, up, down = (np.array([t.eta_eta, t.eta_tau, t.tau_tau]) for t in (mode.terms, *near))
        return (up - down) / (2 * _NUDGE), (up - 2 * at + down) / _NUDGE**2

    def _expand(self, point: np.ndarray, mode: Mode) -> Local:
        """Differentiate twice. A name d_x is x's whole derivative, with a column per parameter."""
        u, eta, _, at, loadings, design, gram, factors = mode
        if factors is None:
            return Local(-np.inf, np.zeros(len(point)), np.full((len(point),) * 2, np.nan))
        random, pattern, gamma, z = self.random, self.pattern, self.gamma, self.spread.columns
        turns = dict(enumerate(self.turns, self.theta.start))
        (f3, f2_tau, f1_tau_tau), (f4, f3_tau, f2_tau_tau) = self.higher_derivatives(mode)

        def chain(by_eta: np.ndarray, by_tau: np.ndarray) -> np.ndarray:
            result = d_eta * by_eta[:, None]
            result[:, gamma] += z * by_tau[:, None]
            return result

        d_eta = np.zeros((len(eta), len(point)))  # with u held still, at first
        d_eta[:, self.beta] = self.mean.columns
        for j, turn in turns.items():
            d_eta[:, j] = turn.matrix @ u
        gradient = at.eta @ d_eta
        gradient[gamma] += at.tau @ z
        transposed = design.T
        push = transposed @ chain(at.eta_eta, at.eta_tau)
        for j, turn in turns.items():
            push[:, j] += turn.transposed @ at.eta
        d_u = factors.solve(push)
        d_eta += design @ d_u
        d_f2 = chain(f3, f2_tau)
        d_curvature = -(gram @ d_f2).T

        inverse = factors.inverse()
        spread = pattern.times(inverse, np.arange(loadings.shape[1]), loadings)
        half_variance = np.einsum("ij,ij->i", loadings, spread) / 2  # of each row's eta
        adjoint = factors.solve(transposed @ (half_variance * f3))
        pull = design @ adjoint
        gradient += half_variance @ d_f2

        # The Hessian is `half` plus its transpose.
        half = (d_eta.T * (at.eta_eta + pull * f3 + half_variance * f4)) @ d_eta / 2
        half -= d_u.T @ d_u / 2
        half[gamma] += (z.T * (at.eta_tau + pull * f2_tau + half_variance * f3_tau)) @ d_eta
        by_tau = at.tau_tau + pull * f1_tau_tau + half_variance * f2_tau_tau
        half[gamma, gamma] += (z.T * by_tau) @ z / 2
        score = at.eta + pull * at.eta_eta + half_variance * f3
        for j, turn in turns.items():
            weighted, covariance = turn.values * at.eta_eta[:, None], turn.dot(spread)
            d_curvature[j] -= pattern.cross(turn.slots, weighted, loadings)
            gradient[j] += at.eta_eta @ covariance
            turned = turn.matrix @ adjoint
            half[j] += (
                (turn.transposed @ score) @ d_u + covariance @ d_f2 + (turned * at.eta_eta) @ d_eta
            )
            half[j, gamma] += (turned * at.eta_tau) @ z
            own = pattern.times(inverse, turn.slots, weighted)
            half[j, self.theta] += [other.dot(own).sum() / 2 for other in self.turns]

        self._slope = random.times(random.factors(point[self.theta]), d_u)
        for j, unit in enumerate(np.eye(len(turns)), self.theta.start):
            self._slope[:, j] += random.times(random.factors(unit), u)
        value = at.value.sum() - (u @ u + factors.log_determinant) / 2
        return Local(value, gradient, -half - half.T - factors.traces(d_curvature) / 2)
