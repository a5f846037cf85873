"""One pair's estimates and intervals in every place and year, whatever the method."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from amrstats.estimation.surface import Surface
from amrstats.estimation.survey import Method, Pair, Survey
from amrstats.numerics import probit
from amrstats.numerics.shares.intervals import normal_quantile

# The model may move an estimate this far from its own count, over the root of the isolates
# tested: 2.8 points at 1,000. It limits the harm if a country is truly unlike the rest.
_LARGEST_PULL = 0.9


@dataclass(frozen=True)
class Grid:
    surface: Surface
    estimate: np.ndarray
    variance: np.ndarray
    resistant: np.ndarray
    tested: np.ndarray

    @classmethod
    def of(cls, survey: Survey, method: Method, pair: Pair, years: np.ndarray) -> "Grid":
        surface = method.surface(pair, years)
        variance, estimate = surface.variance(), surface.estimate
        if estimate is None:
            estimate = probit.expected_share(surface.mean, variance)
        resistant, tested = survey.cells(pair, years)
        share, pull = resistant / tested, _LARGEST_PULL / np.sqrt(tested)
        estimate = np.fmin(np.fmax(estimate, share - pull), share + pull)
        return cls(surface, estimate, variance, resistant, tested)

    def limits(self, level: float, of_mean: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Bound the year's own prevalence or, `of_mean`, the country's course."""
        spread = np.maximum(self.variance - of_mean * self.surface.noise, 0)
        half = normal_quantile(level) * np.sqrt(spread)
        lower, upper = special.ndtr([self.surface.mean - half, self.surface.mean + half])
        return np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Prevalences by draw, place and year, joint over both."""
        return special.ndtr(self.surface.draws(count, rng))

    def count_limits(
        self, cells: tuple[np.ndarray, np.ndarray], tested: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bound the share that `tested` new isolates would show in each of these cells."""
        mean, variance = self.surface.mean[cells], self.variance[cells]
        lower, upper = probit.count_limits(mean, variance, tested, level)
        return lower / tested, upper / tested
