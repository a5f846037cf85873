"""Profile-likelihood limits and tests for one coefficient at a time."""

import numpy as np
from scipy.linalg import lapack

from amrstats.numerics.glm.likelihood import Likelihood
from amrstats.numerics.glm.newton import Local, maximise
from amrstats.numerics.glm.pure_cells import cell_profiles
from amrstats.numerics.glm.regression import Estimate, Problem
from amrstats.numerics.glm.search import likelihood_of, point_of

# Separated coefficients are profiled by refits only in a design as small as this.
_FEW_COLUMNS, _FEW_ROWS = 6, 2000
# If only an SD this large keeps a coefficient plausible, nothing bounds it; and refits are slow.
_ANY_SD = 10.0


def profile_table(
    problem: Problem, estimate: Estimate, chosen: np.ndarray, cutoff: np.ndarray
) -> np.ndarray:
    """Return the limits at which chosen coefficients lose `cutoff`, and what they lose at 0.

    A loss is twice the fall in the log-likelihood. The other coefficients' rows are NaN.
    """
    table, (rows, columns) = np.full((len(chosen), 3), np.nan), problem.design.shape
    large = rows > _FEW_ROWS or columns > _FEW_COLUMNS
    plain = estimate.effects is None and problem.ridge is None and problem.link != "identity"
    if large and plain and (chosen & estimate.separated).any():
        table[chosen] = cell_profiles(problem, estimate, cutoff)[chosen]
    if (left := chosen & np.isnan(table[:, 2])).any():
        profiler = _Profiler(problem, estimate)
        for j in np.flatnonzero(left).tolist():
            table[j] = *profiler.limits(j, np.sqrt(cutoff[j])), profiler.loss_at_zero(j)
    return table


class _Slice:
    """The likelihood on a plane. It keeps the whole model's penalty, as Firth's test must."""

    def __init__(self, likelihood: Likelihood, origin: np.ndarray, axes: np.ndarray) -> None:
        self.likelihood, self.origin, self.axes = likelihood, origin, axes
        self.noise = likelihood.noise

    def __call__(self, point: np.ndarray) -> Local:
        value, gradient, information = self.likelihood(self.origin + self.axes @ point)
        return Local(value, gradient @ self.axes, self.axes.T @ information @ self.axes)

    def reach(self, point: np.ndarray, step: np.ndarray) -> float:
        return self.likelihood.reach(self.origin + self.axes @ point, self.axes @ step)


class _Profiler:
    def __init__(self, problem: Problem, estimate: Estimate) -> None:
        self.likelihood, self.estimate = likelihood_of(problem), estimate
        self.summit = point_of(self.likelihood, estimate.start)
        self.widest = max(_ANY_SD, 3 * np.abs(estimate.theta).max(initial=0))
        self.peak = self.likelihood(self.summit)

    def loss_at_zero(self, j: int) -> float:
        point, stages = self.summit, 3 if self.estimate.separated[j] else 1
        for value in np.linspace(self.estimate.coef[j], 0, stages + 1)[1:]:
            loss, point = self._loss(j, value, point)
        return loss

    def limits(self, j: int, z: float) -> tuple[float, float]:
        """Return both limits; a separated coefficient's is infinite on the side it runs to."""
        return self._limit(j, -1, z), self._limit(j, 1, z)

    def _limit(self, j: int, side: int, z: float) -> float:
        direct = np.nan if self.estimate.separated[j] else self._solve(j, side, z)
        return self._bracket(j, side, z) if np.isnan(direct) else direct

    def _solve(self, j: int, side: int, z: float) -> float:
        """Step to the limit of each quadratic approximation in turn (Venzon and Moolgavkar)."""
        point, here, normal = self.summit, self.peak, self._normal(j)
        for _ in range(10):
            sides = np.column_stack([here.gradient, normal])
            _, solved, failed = lapack.dposv(here.information, sides)
            climb, along = solved.T
            room = 2 * (here.value - self.peak.value) + here.gradient @ climb + z * z
            if failed or not room > 0:
                break
            step = climb + side * np.sqrt(room / (normal @ along)) * along
            if self.likelihood.reach(point, step) > 1:
                break
            point = point + step
            if step @ here.information @ step < 1e-8:
                return normal @ point
            here = self.likelihood(point)
        return np.nan

    def _normal(self, j: int) -> np.ndarray:
        """Return the vector whose product with a point is coefficient j."""
        normal = np.zeros(len(self.summit))
        normal[self.likelihood.beta] = self.likelihood.mean.back[j]
        return normal

    def _bracket(self, j: int, side: int, z: float) -> float:
        """Walk outwards until the limit is passed, then close in: slower, but sure."""
        from scipy.optimize import brentq

        estimate = self.estimate
        inner, point = estimate.coef[j], self.summit
        stride = z * np.linalg.norm(estimate.root[j])
        if estimate.separated[j]:
            if side == estimate.heading[j]:
                return side * np.inf
            stride = max(abs(inner) / 4, np.linalg.norm(self.likelihood.mean.back[j]))
        for attempt in range(30):
            outer = inner + side * stride * 1.5 ** max(attempt - 4, 0)
            loss, beyond = self._loss(j, outer, point)
            if not loss > z * z and self._is_boundless(beyond):
                return side * np.inf
            if np.isnan(loss):
                return np.nan
            if loss > z * z:
                try:
                    return brentq(
                        lambda value, start: np.sqrt(self._loss(j, value, start)[0]) - z,
                        inner,
                        outer,
                        (point,),
                        xtol=1e-7 * stride,
                    )
                except ValueError:  # a refit on the way did not converge
                    return np.nan
            inner, point = outer, beyond
        return side * np.inf

    def _is_boundless(self, point: np.ndarray) -> bool:
        return bool(np.abs(point[self.likelihood.theta]).max(initial=0) > self.widest)

    def _loss(self, j: int, value: float, start: np.ndarray) -> tuple[float, np.ndarray]:
        """Return twice the log-likelihood lost by holding coefficient j at this value."""
        likelihood, estimate = self.likelihood, self.estimate
        normal, along = self._normal(j), np.zeros(len(start))
        # The other coefficients start where their correlation with this one puts them.
        root = estimate.diverging if estimate.separated[j] else estimate.coef_root
        along[likelihood.beta] = likelihood.mean.forward @ (root @ root[j]) / (root[j] @ root[j])
        origin = start + along * (value - normal @ start)
        if estimate.flat.size:
            origin[likelihood.gamma] = -4 * likelihood.spread.columns.sum(axis=0)
        if len(origin) > likelihood.gamma.stop and abs(origin[-1]) < 0.05:
            origin[-1] = 0.05
        axes = np.linalg.qr(normal[:, None], mode="complete")[0][:, 1:]
        summit = maximise(_Slice(likelihood, origin, axes), np.zeros(axes.shape[1]))
        loss = max(2 * (self.peak.value - summit.value), 0.0) if summit.converged else np.nan
        return loss, origin + axes @ summit.point
