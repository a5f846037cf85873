"""What is known of one pathogen-drug pair in every country and year."""

from dataclasses import dataclass

import numpy as np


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
        loadings = np.zeros((len(self.mean), len(self.covariance)))
        np.put_along_axis(loadings, self.positions, self.weights[:, year], axis=1)
        return loadings @ self.covariance @ loadings.T + np.diag(self.own[:, year])

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Probits by country, year and draw, joint over the countries of each year."""
        spectrum, axes = np.linalg.eigh(self.covariance)
        errors = axes * np.sqrt(np.maximum(spectrum, 0)) @ rng.standard_normal((len(axes), count))
        own = np.sqrt(self.own)[..., None] * rng.standard_normal((len(self.mean), 1, count))
        return self.mean[..., None] + self.weights @ errors[self.positions] + own
