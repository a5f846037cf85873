"""What is known of one pathogen-drug pair in every country and year."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Surface:
    """Jointly Gaussian probits of prevalence. Arrays run over countries, then years.

    A probit's error is a weighted sum of the errors of a few shared coefficients, plus an error
    that no other country shares.
    """

    mean: np.ndarray
    own: np.ndarray
    """The variance that no other country shares."""
    noise: np.ndarray
    """The part of `own` that is a single year's departure from the country's course."""
    weights: np.ndarray
    positions: np.ndarray
    """For each country, which coefficients its weights apply to."""
    covariance: np.ndarray
    """Of the coefficients."""
    estimate: np.ndarray | None = None
    """The point estimate, where it is not the expected prevalence."""

    def variance(self) -> np.ndarray:
        blocks = self.covariance[self.positions[:, :, None], self.positions[:, None, :]]
        return np.maximum(((self.weights @ blocks) * self.weights).sum(axis=2), 0) + self.own

    def between_countries(self, year: int) -> np.ndarray:
        """The covariance of all countries' probits, in the year at this position."""
        loadings = self._loadings(year)
        return loadings @ self.covariance @ loadings.T + np.diag(self.own[:, year])

    def draws(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """For each year, probits by country and draw, joint over the countries."""
        spectrum, axes = np.linalg.eigh(self.covariance)
        errors = axes * np.sqrt(np.maximum(spectrum, 0)) @ rng.standard_normal((len(axes), count))
        own = rng.standard_normal((len(self.mean), count))
        for year in range(self.mean.shape[1]):
            shared = self._loadings(year) @ errors
            yield self.mean[:, year, None] + shared + np.sqrt(self.own[:, year, None]) * own

    def _loadings(self, year: int) -> sparse.csr_array:
        countries, width = self.positions.shape
        cells = (
            self.weights[:, year].ravel(),
            self.positions.ravel(),
            width * np.arange(countries + 1),
        )
        return sparse.csr_array(cells, (countries, len(self.covariance)))
