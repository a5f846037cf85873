"""What is known of one pathogen-drug pair in every country and year."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from amrstats.numerics import probit


@dataclass(frozen=True)
class Scenario:
    """What to estimate, where it is not what the table has."""

    dataset: int = 0
    """On whose scale; the reference is 0."""
    course: bool | None = None
    """Whether to leave out the single year's noise."""
    values: np.ndarray | None = None
    """Of the covariates, by place and year; NaN for those that the place has."""


@dataclass(frozen=True)
class Surface:
    """Jointly Gaussian probits of prevalence. Arrays run over countries, then years.

    A probit's error is a weighted sum of the errors of a few shared coefficients, plus an error
    that no other country shares.
    """

    mean: np.ndarray
    own: np.ndarray
    """For each country, the covariance between years of the error that is its own."""
    noise: np.ndarray
    """The variance of a new year's departure from the country's course."""
    weights: np.ndarray
    positions: np.ndarray
    """For each country, which coefficients its weights apply to."""
    covariance: np.ndarray
    """Of the coefficients."""
    estimate: np.ndarray | None = None
    """The point estimate, where it is not the expected prevalence."""

    def plus(self, covariance: np.ndarray) -> "Surface":
        """Add an error for each country, the same in all years, with this covariance."""
        some = covariance.diagonal() > 0
        weights = np.broadcast_to(some[:, None, None], (*self.mean.shape, 1))
        positions = len(self.covariance) + np.maximum(some.cumsum() - 1, 0)
        return replace(
            self,
            weights=np.concatenate([self.weights, weights], axis=2),
            positions=np.column_stack([self.positions, positions]),
            covariance=linalg.block_diag(self.covariance, covariance[np.ix_(some, some)]),
        )

    def variance(self) -> np.ndarray:
        blocks = self.covariance[self.positions[:, :, None], self.positions[:, None, :]]
        shared = ((self.weights @ blocks) * self.weights).sum(axis=2)
        return np.maximum(shared + np.diagonal(self.own, axis1=1, axis2=2), 0)

    def between_countries(self, year: int) -> np.ndarray:
        """The covariance of all countries' probits, in the year at this position."""
        loadings = self._loadings(year)
        return loadings @ self.covariance @ loadings.T + np.diag(self.own[:, year, year])

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Probits by draw, country and year, joint over both."""
        errors = _root(self.covariance) @ rng.standard_normal((len(self.covariance), count))
        drawn = _root(self.own) @ rng.standard_normal((*self.mean.shape, count))
        for year in range(self.mean.shape[1]):
            drawn[:, year] += self.mean[:, year, None] + self._loadings(year) @ errors
        return np.moveaxis(drawn, 2, 0)

    def _loadings(self, year: int) -> sparse.csr_array:
        countries, width = self.positions.shape
        cells = (
            self.weights[:, year].ravel(),
            self.positions.ravel(),
            width * np.arange(countries + 1),
        )
        return sparse.csr_array(cells, (countries, len(self.covariance)))


def predicted_counts(
    mean: np.ndarray, variance: np.ndarray, tested: np.ndarray, level: float
) -> np.ndarray:
    """For each Gaussian probit, a row: the expected share, and its limits in `tested` isolates."""
    lower, upper = probit.count_limits(mean, variance, tested, level)
    return np.column_stack([probit.expected_share(mean, variance), lower / tested, upper / tested])


def _root(covariance: np.ndarray) -> np.ndarray:
    # Cholesky's would fail: kernels of low rank make these singular.
    spectrum, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(spectrum, 0))[..., None, :]
