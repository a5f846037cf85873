"""Newton's method, safeguarded for likelihoods that are not concave or have no finite maximum."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

MAX_ITERATIONS = 200
MAX_CUTS = 100  # steps shortened, in all


class Local(NamedTuple):
    """A function's value, gradient and negative Hessian at one point."""

    value: float
    gradient: np.ndarray
    information: np.ndarray


class Objective(Protocol):
    noise: float  # the rounding error of the value

    def __call__(self, point: np.ndarray) -> Local: ...

    def reach(self, point: np.ndarray, step: np.ndarray) -> float:
        """Return the step's length, where 1 is the longest to be trusted."""


class Summit(NamedTuple):
    point: np.ndarray
    value: float
    information: np.ndarray
    converged: bool


def tolerance(information: np.ndarray) -> float:
    """Return the gain in log-likelihood that counts as none."""
    return max(1e-10, 1e-14 * np.abs(information.diagonal()).max(initial=0))


def maximise(
    objective: Objective, point: np.ndarray, abandon: Callable[[np.ndarray], bool] | None = None
) -> Summit:
    """Climb until Newton's step promises no gain; a supremum at infinity is approached too."""
    here = objective(point)
    if not point.size:
        return Summit(point, here.value, here.information, True)
    cuts = 0
    for _ in range(MAX_ITERATIONS):
        if not np.isfinite(here.information).all() or (abandon and abandon(point)):
            break
        small = tolerance(here.information)
        step, concave = _direction(here, small)
        promise = here.gradient @ step
        if promise < small:
            # The last step is too short to need checking, and doubles the digits.
            last = point + step if objective.reach(point, step) <= 1 else point
            return Summit(last, here.value, here.information, concave)
        step /= max(objective.reach(point, step), 1)
        while not (there := objective(point + step)).value >= here.value - objective.noise:
            step, cuts = step / 3, cuts + 1
            if cuts > MAX_CUTS:
                return Summit(point, here.value, here.information, False)
        # A Hessian that is only approximate can swing from one side of the peak to the other.
        ahead, behind = here.gradient @ step, -there.gradient @ step
        if behind > ahead / 2 and there.value < here.value + objective.noise:
            shorter = step * ahead / (ahead + behind)
            if (between := objective(point + shorter)).value >= there.value - objective.noise:
                step, there = shorter, between
        # Towards a maximum at infinity, each step leaves 1 / e of the slope. Take many at once.
        elif abs(behind + ahead / np.e) < 0.02 * ahead and promise > 100 * small:
            longer = step * np.log(promise / small)
            longer /= max(objective.reach(point, longer), 1)
            if (beyond := objective(point + longer)).value > there.value:
                step, there = longer, beyond
        point, here = point + step, there
    return Summit(point, here.value, here.information, False)


def _direction(here: Local, small: float) -> tuple[np.ndarray, bool]:
    floor = max(1e-15 * here.information.diagonal().max(), 1e-30)
    damped = here.information + floor * np.eye(len(here.gradient))
    _, step, failed = lapack.dposv(damped, here.gradient)
    if not failed:
        return step, True
    # Where the surface curves upwards, the same step reversed still climbs.
    curvature, axes = np.linalg.eigh(here.information)
    step = axes @ (here.gradient @ axes / np.maximum(np.abs(curvature), floor))
    return step, bool(curvature[0] > -1e3 * small)
