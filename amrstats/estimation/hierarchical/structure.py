"""The parts that a hierarchical model is written in. `terms.py` has the model itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

COMMON = "common"
"""The kernel of a coefficient that is the same in every country."""


@dataclass(frozen=True)
class Cells:
    """Where the model is evaluated: at rows of counts, or on a grid. The arrays broadcast."""

    pair: np.ndarray
    country: np.ndarray
    time: np.ndarray
    dataset: np.ndarray
    covariates: tuple[np.ndarray, ...] = ()

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [self.pair, self.country, self.time, self.dataset, *self.covariates]

    def _map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Cells":
        pair, country, time, dataset, *covariates = map(change, self._arrays)
        return Cells(pair, country, time, dataset, tuple(covariates))

    def __getitem__(self, index: Any) -> "Cells":
        return self._map(lambda values: values[index])

    def of_countries(self, countries: np.ndarray) -> "Cells":
        """Some rows of a grid, whose first axis runs over all countries."""
        return self._map(lambda values: values[countries] if len(values) > 1 else values)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(values.shape for values in self._arrays))


@dataclass(frozen=True)
class Term:
    """A basis times a coefficient, which is the sum of a Gaussian effect from each tier."""

    name: str
    basis: Callable[[Cells], np.ndarray | float]
    medians: Mapping[str, Sequence[float]]
    """For `COMMON`, or for each kernel between countries: the prior's median variance by tier."""
    log_sd: float = 1.5
    """The prior's standard deviation of each log variance."""
    scale: str | None = None
    mean: float = 0
    """Of the coefficient, under the prior."""

    @property
    def by_country(self) -> bool:
        return COMMON not in self.medians


@dataclass(frozen=True)
class Departure:
    """A Gaussian process within each series. `kernel` is its covariance at unit variance."""

    name: str
    kernel: Callable[[Cells, Cells], np.ndarray]
    median: float
    log_sd: float = 1.5
    scale: str | None = "departures"
    lasting: bool = True
    """Whether it belongs to the country's course, and not only to one year's count."""

    def between(self, first: Cells, second: Cells) -> np.ndarray:
        """The kernel for every two cells along the last axes."""
        return self.kernel(first[..., :, None], second[..., None, :])


@dataclass(frozen=True)
class Scale:
    """A log-normal factor on the variances that name it, with a value for each group of `by`."""

    name: str
    by: str
    """A tier or, for departures, also "country" or "series"."""
    log_sd: float
    tiers: Sequence[str] = ()
    """Of the effects that it applies to: that of `by`, or tiers within it."""


@dataclass(frozen=True)
class Structure:
    """A whole model, apart from its counts."""

    terms: Sequence[Term]
    departures: Sequence[Departure]
    scales: Sequence[Scale]
    tiers: Mapping[str, np.ndarray]
    """Each pair's group in each tier, from the widest to the pair itself. Codes start from 0."""
    kernels: Mapping[str, np.ndarray]
    """Between all countries, measured or not."""

    @property
    def n_countries(self) -> int:
        return len(next(iter(self.kernels.values())))

    @property
    def starts(self) -> np.ndarray:
        """Where each term begins in a pair's vector of coefficients, and where the last ends."""
        sizes = [self.n_countries if term.by_country else 1 for term in self.terms]
        return np.cumsum([0, *sizes])

    @property
    def means(self) -> np.ndarray:
        """That vector's mean under the prior."""
        return np.repeat([float(term.mean) for term in self.terms], np.diff(self.starts))

    def span(self, name: str) -> slice:
        """Where the term of this name lies in that vector."""
        k = [term.name for term in self.terms].index(name)
        return slice(*self.starts[k : k + 2])

    def positions(self, country: np.ndarray) -> np.ndarray:
        """For each of these countries, where its coefficient of each term lies in that vector."""
        return self.starts[:-1] + np.outer(country, [term.by_country for term in self.terms])

    def basis(self, cells: Cells) -> np.ndarray:
        """The terms' bases, along a new last axis."""
        each = [np.broadcast_to(term.basis(cells), cells.shape) for term in self.terms]
        return np.stack(each, axis=-1, dtype=float)
