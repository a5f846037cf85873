"""The GiViTI calibration belt and its test, for overdispersed and clustered counts."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from amrstats.numerics.glm.regression import Estimate, Problem, fit

_GAIN_FOR_A_DEGREE = 3.841
_MOST_DEGREES = 4
_STEP = 0.005
_POINTS = 40


@dataclass(frozen=True)
class Belt:
    degree: int
    p_value: float
    grid: np.ndarray  # of the predictions' logits
    curve: "_Curve | None" = None

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """`estimate`, and the true mean's `lower`, `upper` (95%), `lower80` and `upper80`."""
        columns = {"estimate": special.expit(self.grid)}
        at = np.vander(self.grid, self.degree + 1, increasing=True)
        for suffix, level in ("", 0.95), ("80", 0.8):
            for name, sign in ("lower", -1), ("upper", 1):
                reach = np.full(_POINTS, np.nan)
                if self.curve is not None:
                    reach = self.curve.furthest(sign * at, critical_value(self.degree, level))
                columns[name + suffix] = special.expit(sign * reach)
        return columns


@cache
def _null_survival(degree: int) -> tuple[np.ndarray, np.ndarray]:
    """The statistic is χ²₂ plus, for each added degree, a χ²₁ known to have passed the test."""
    grid = np.arange(0, 80, _STEP)
    edges = np.maximum(np.append(grid, 80) - _STEP / 2, _GAIN_FOR_A_DEGREE)
    passed = -np.diff(special.chdtrc(1, edges)) / special.chdtrc(1, _GAIN_FOR_A_DEGREE)
    below = special.chdtr(2, grid)
    for _ in range(degree - 1):
        size = 2 * len(grid)
        below = np.fft.irfft(np.fft.rfft(below, size) * np.fft.rfft(passed, size))[: len(grid)]
    return grid, np.clip(1 - below, 0, 1)


def critical_value(degree: int, level: float) -> float:
    grid, survival = _null_survival(degree)
    return float(grid[np.argmax(survival <= 1 - level)])


def calibration_belt(
    predicted: np.ndarray, events: np.ndarray, trials: np.ndarray, cluster: np.ndarray | None = None
) -> Belt:
    """Test held-out predictions against counts, and bound the true mean at each prediction."""
    logit = special.logit(np.clip(predicted, 1e-6, 1 - 1e-6))
    grid = np.linspace(logit.min(), logit.max(), _POINTS)
    line = Problem.of(
        np.vander(logit, 2, increasing=True), events, trials, overdispersed=trials.max() > 1
    )
    # The test takes isolates as independent, so each row is scaled to what it is worth.
    weights = 1 / (1 + (trials - 1) * np.nan_to_num(fit(line).rho))

    def problem(degree: int) -> Problem:
        design = np.vander(logit, degree + 1, increasing=True)
        return Problem.of(design, events, trials, overdispersed=False, weights=weights)

    def usable(estimate: Estimate) -> bool:
        return estimate.converged and not (estimate.aliased.any() or estimate.separated.any())

    degree, best = 1, fit(problem(1))
    if not usable(best):
        return Belt(1, np.nan, grid)
    if cluster is not None and len(np.unique(cluster)) > 2:
        # A country's rows err together: Rao and Scott's mean design effect allows for it.
        robust = fit(problem(1), cluster=cluster).covariance
        weights = weights / max(np.trace(np.linalg.solve(best.covariance, robust)) / 2, 1)
        best = fit(problem(1))
    while degree < _MOST_DEGREES:
        larger = fit(problem(degree + 1))
        if not usable(larger) or 2 * (larger.llf - best.llf) <= _GAIN_FOR_A_DEGREE:
            break
        degree, best = degree + 1, larger

    curve = _Curve(problem(degree).design, weights * events, weights * trials, best.coef)
    statistic = curve.deviance(logit[None])[0]
    return Belt(degree, float(np.interp(statistic, *_null_survival(degree))), grid, curve)


@dataclass(frozen=True)
class _Curve:
    design: np.ndarray
    events: np.ndarray
    trials: np.ndarray
    best: np.ndarray

    def deviance(self, logits: np.ndarray) -> np.ndarray:
        logits = np.vstack([self.design @ self.best, logits])
        loglik = logits @ self.events - np.logaddexp(0, logits) @ self.trials
        return 2 * (loglik[0] - loglik[1:])

    def furthest(self, directions: np.ndarray, deviance: float) -> np.ndarray:
        """The largest of each direction's predictor within `deviance` of the best curve."""
        coef = np.tile(self.best, (len(directions), 1))
        width = len(self.best)
        squares = (self.design[:, :, None] * self.design[:, None, :]).reshape(-1, width**2)
        for _ in range(8):
            # Go to the edge of the region that the local quadratic approximation allows.
            logits = coef @ self.design.T
            share = special.expit(logits)
            score = (self.events - self.trials * share) @ self.design
            information = (self.trials * share * (1 - share) @ squares).reshape(-1, width, width)
            inverse = np.linalg.pinv(information, hermitian=True)
            centre, along = (np.einsum("gij,gj->gi", inverse, v) for v in (score, directions))
            slack = np.maximum(deviance - self.deviance(logits) + (score * centre).sum(axis=1), 0)
            length = np.maximum((directions * along).sum(axis=1), 1e-300)
            coef += centre + along * np.sqrt(slack / length)[:, None]
        return (coef * directions).sum(axis=1)
