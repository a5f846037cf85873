"""The one recalibration: logit(mu) = intercept + slope * logit(predicted)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.glm.regression import Estimate, Problem, fit

# A prediction of exactly 0 or 1 has no logit.
_EDGE = 1e-9


class Coefficient(NamedTuple):
    estimate: float
    se: float

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        half = float(special.ndtri((1 + level) / 2)) * self.se
        return self.estimate - half, self.estimate + half


class Calibration(NamedTuple):
    """A slope under 1 means overfitting, and a negative bias overestimation."""

    intercept: Coefficient
    slope: Coefficient
    bias: Coefficient  # the intercept when the slope is fixed at 1


def recalibrate(
    predicted: np.ndarray,
    events: np.ndarray,
    trials: np.ndarray | None = None,
    *,
    weights: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
) -> Calibration:
    """Regress outcomes on held-out predictions; beta-binomial if any row has several trials.

    A coefficient that the data cannot determine (constant predictions, separation) is NaN.

    >>> result = recalibrate(np.array([0.2, 0.5, 0.8]), np.array([20, 50, 80]), np.full(3, 100))
    >>> round(result.slope.estimate, 6)
    1.0
    """
    logit = special.logit(np.clip(predicted, _EDGE, 1 - _EDGE))
    overdispersed = trials is not None and bool(np.max(trials) > 1)
    ones = np.ones((len(logit), 1))
    problem = Problem.of(
        ones, events, trials, overdispersed=overdispersed, weights=weights, offset=logit
    )
    return recalibrate_offset(problem, cluster)


def recalibrate_offset(problem: Problem, cluster: np.ndarray | None) -> Calibration:
    """Do the same in any family, given an intercept's model with the predictor as its offset."""
    lone = cluster is not None and len(np.unique(cluster)) < 2
    design = np.column_stack([problem.design, problem.offset])
    free = replace(problem, design=design, offset=0 * problem.offset)
    line, level = (fit(one, cluster=None if lone else cluster) for one in (free, problem))

    def coefficient(estimate: Estimate, j: int) -> Coefficient:
        if not estimate.converged or estimate.aliased.any() or estimate.separated[j]:
            return Coefficient(np.nan, np.nan)
        se = np.nan if lone else float(np.linalg.norm(estimate.root[j]))
        return Coefficient(float(estimate.coef[j]), se)

    return Calibration(coefficient(line, 0), coefficient(line, 1), coefficient(level, 0))
