"""One pair's estimates and intervals in every place and year, whatever the method."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from amrstats.estimation.surface import Scenario, Surface
from amrstats.estimation.survey import Method, Pair, Survey
from amrstats.numerics import probit
from amrstats.numerics.shares.intervals import normal_quantile

# The model may move an estimate this far from its own count, over the root of the isolates
# tested: 2.8 points at 1,000. It limits the harm if a country is truly unlike the rest.
_LARGEST_PULL = 0.9


@dataclass(frozen=True)
class PairGrid:
    surface: Surface
    estimate: np.ndarray
    variance: np.ndarray
    resistant: np.ndarray
    tested: np.ndarray
    dataset: np.ndarray
    """The number of the dataset that the count is from."""

    @classmethod
    def of(
        cls,
        survey: Survey,
        method: Method,
        pair: Pair,
        years: np.ndarray,
        scenario: Scenario | None = None,
    ) -> "PairGrid":
        scenario = scenario or Scenario()
        surface = method.surface(pair, years, scenario)
        variance, estimate = surface.variance(), surface.estimate
        if estimate is None:
            estimate = probit.expected_share(surface.mean, variance)
        resistant, tested, dataset = survey.cells(pair, years, scenario.dataset)
        anchored = (dataset == scenario.dataset) & method.is_anchored(scenario)
        if scenario.values is not None:
            anchored &= np.isnan(scenario.values).all(axis=2)
        share, pull = (
            np.where(anchored, resistant / tested, np.nan),
            _LARGEST_PULL / np.sqrt(tested),
        )
        estimate = np.fmin(np.fmax(estimate, share - pull), share + pull)
        return cls(surface, estimate, variance, resistant, tested, dataset)

    def limits(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        half = normal_quantile(level) * np.sqrt(self.variance)
        lower, upper = special.ndtr([self.surface.mean - half, self.surface.mean + half])
        return np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)
