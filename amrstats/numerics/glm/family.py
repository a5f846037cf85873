"""A response and its distribution, as the fitting engine sees them.

A row's log-likelihood depends on two predictors: eta for its mean, and tau for its dispersion.
To add a distribution, subclass `Family`; designs, random effects and Newton's method are shared.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from amrstats.numerics.glm.betabinomial import RowTerms, log_choose, row_terms
from amrstats.numerics.glm.links import LINKS


@dataclass(frozen=True)
class Family(ABC):
    """Each array that a subclass holds has one value for each row."""

    @property
    @abstractmethod
    def size(self) -> np.ndarray:
        """The number of isolates in each row; 0 if the row cannot be used."""

    @property
    @abstractmethod
    def constant(self) -> np.ndarray:
        """The part of each row's log-likelihood that `terms` leaves out."""

    @property
    @abstractmethod
    def one_sided(self) -> np.ndarray:
        """Mark the rows whose likelihood keeps rising as eta runs to one infinity."""

    @abstractmethod
    def terms(self, eta: np.ndarray, tau: np.ndarray | None) -> RowTerms:
        """Return each row's log-likelihood and derivatives. `tau` is None if it has no design."""

    @abstractmethod
    def first_predictor(self, dispersed: bool) -> np.ndarray:
        """Return a rough eta for each row, from which least squares finds a start."""

    @abstractmethod
    def first_dispersion(self, eta: np.ndarray) -> float:
        """Return a rough tau, from the scatter about these predictors."""

    def rows(self, keep: np.ndarray | slice) -> Self:
        arrays = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: values[keep] for name, values in arrays.items()})


@dataclass(frozen=True)
class Counts(Family):
    """Events out of trials: beta-binomial with tau = logit(rho), or binomial without tau."""

    events: np.ndarray
    trials: np.ndarray
    link: str = "logit"

    @property
    def size(self) -> np.ndarray:
        return self.trials

    @property
    def constant(self) -> np.ndarray:
        return 0 * self.trials if self.one_sided.all() else log_choose(self.trials, self.events)

    @property
    def one_sided(self) -> np.ndarray:
        return (self.events == 0) | (self.events == self.trials)

    def terms(self, eta: np.ndarray, tau: np.ndarray | None) -> RowTerms:
        return row_terms(self.events, self.trials, LINKS[self.link].tails(eta), tau)

    def first_predictor(self, dispersed: bool) -> np.ndarray:
        forward, y, n = LINKS[self.link].forward, self.events, self.trials
        if dispersed or n.max() > 1:
            return forward((y + 0.5) / (n + 1))
        # Single isolates say little each, so spread them about their overall share.
        share = (y.sum() + 0.5) / (len(y) + 1)
        middle, low, high = forward(np.array([share, 0.25, 0.75]))
        return middle + (y - share) * 2 * (high - low)

    def first_dispersion(self, eta: np.ndarray) -> float:
        y, n = self.events, self.trials
        mu = np.clip(LINKS[self.link].inverse(eta), 1e-9, 1 - 1e-9)
        excess = ((y / n - mu) ** 2 - mu * (1 - mu) / n).sum() / (mu * (1 - mu)).sum()
        rho = np.clip(excess, 0.03, 0.7)
        return np.log(rho / (1 - rho))
