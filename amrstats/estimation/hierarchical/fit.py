"""Fitting: the variances go to their posterior mode, and the counts enter as Gaussian sites.

A binomial count is not Gaussian, so expectation propagation (Minka, 2001) gives each row the site
that moves its cavity, the prediction from all other rows, as the count itself would. Given the
sites the marginal likelihood is exact. It is climbed by L-BFGS (Nocedal and Wright, 2006, section
7.2), started from a curvature that each variance's effective degrees of freedom suggest.

The fit has converged when the next step would gain under `_LEAST_GAIN` in the log posterior, and
the last update of the sites moved the probits by under `_LEAST_MOVE` of their standard deviations.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from amrstats.estimation.hierarchical.model import Evidence, Model
from amrstats.estimation.hierarchical.series import Sites
from amrstats.numerics import probit

_LEAST_GAIN, _LEAST_MOVE, _MOST_STEPS = 0.1, 0.03, 150
_ROUGH_GAIN = 10.0  # near enough to the mode to find suspects
# Near enough for the variance that a lone suspect had raised in its series to fall back.
_FAIR_GAIN = 1.0
_MEMORY = 20
_LONGEST_STEP = 2.0  # in any log variance
# A variance shares its degrees of freedom with those that could take its place.
_INFORMATION_PER_FREEDOM = 0.15

# A row is an outlier if it lies this many standard deviations, and probits, from its cavity.
_OUTLIER_Z, _OUTLIER_PROBITS, _MOST_SCREENS = 5.0, 0.5, 4


@dataclass(frozen=True)
class Mode:
    """Where the fit ended."""

    parameters: np.ndarray
    sites: Sites
    outlier: np.ndarray
    converged: bool


def fit(
    model: Model,
    events: np.ndarray,
    trials: np.ndarray,
    repeated: np.ndarray,
    start: Mode | None = None,
) -> Mode:
    """Rows marked as `repeated`, and outliers, get a site but no weight."""
    ascent = _Ascent(model, events, trials, start)
    outlier = np.zeros(len(events), bool) if start is None else start.outlier
    cleared = np.zeros(len(events), bool)
    ascent.run(repeated | outlier, _ROUGH_GAIN)
    for _ in range(_MOST_SCREENS if start is None else 0):
        # Its own series' variance would grow to hide an outlier, so typical ones are used.
        typical = model.prior.typical(ascent.parameters)
        cavity = model.evidence(typical, ascent.sites.silencing(repeated | outlier)).cavity
        suspect = _suspects(model, ascent.sites, cavity, ~(repeated | outlier | cleared))
        if not suspect.any():
            break
        ascent.run(repeated | outlier | suspect, _FAIR_GAIN)
        # A series that is erratic even without its suspect does not contradict it.
        far = _surprise(ascent.sites, ascent.found.cavity) > _OUTLIER_Z
        outlier, cleared = outlier | (suspect & far), cleared | (suspect & ~far)
    converged = ascent.run(repeated | outlier, _LEAST_GAIN)
    return Mode(ascent.parameters, ascent.sites, outlier, converged)


def _surprise(sites: Sites, cavity: Sites) -> np.ndarray:
    return abs(sites.mean - cavity.mean) / np.sqrt(sites.variance + cavity.variance)


def _suspects(model: Model, sites: Sites, cavity: Sites, open_: np.ndarray) -> np.ndarray:
    """Mark each series' most surprising row, unless a year beside it bears it out."""
    error, surprise = sites.mean - cavity.mean, _surprise(sites, cavity)
    odd = open_ & (surprise > _OUTLIER_Z) & (abs(error) > _OUTLIER_PROBITS)
    series, dataset = model.series_of_row, model.cells.dataset
    order = np.lexsort((model.cells.time, dataset, series))
    for row, beside in (order[1:], order[:-1]), (order[:-1], order[1:]):
        # A lasting step is a change, and no mistake.
        agrees = (sites.mean[row] - sites.mean[beside]) * error[row] < error[row] ** 2 / 2
        odd[row] &= ~(agrees & (series[row] == series[beside]) & (dataset[row] == dataset[beside]))
    worst = np.zeros(series[-1] + 1)
    np.maximum.at(worst, series[odd], surprise[odd])
    return odd & (surprise == worst[series])


class _Ascent:
    """The climb, which keeps what it has learnt of the curvature from one run to the next."""

    found: Evidence

    def __init__(
        self, model: Model, events: np.ndarray, trials: np.ndarray, start: Mode | None
    ) -> None:
        self._model, self._counts = model, (events, trials)
        self.parameters = start.parameters if start else np.zeros(model.prior.size)
        self.sites = start.sites if start else Sites(*probit.empirical_probit(events, trials))
        self._silent = np.empty(0, bool)
        self._moved = 0.0 if start else np.inf
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)

    def run(self, silent: np.ndarray, least_gain: float) -> bool:
        """Climb until a step would gain less than this, and say whether that was reached."""
        if not np.array_equal(silent, self._silent):
            self._silent = silent
            self.found, self._height, self._gradient = self._evaluate(self.parameters)
        self._restart()
        due = None
        for _ in range(_MOST_STEPS):
            direction = self._direction()
            gain = self._gradient @ direction / 2
            settled = self._moved < _LEAST_MOVE * max(1, least_gain)
            if gain < least_gain and settled:
                return True
            # The sites depend little on the variances, and are updated once for each tenfold gain.
            due = gain / 10 if due is None else due
            if gain < max(due, least_gain) and self._moved > _LEAST_MOVE:
                self._propagate()
                due = gain / 10
            elif not self._step(direction):
                return False
        return False

    def _evaluate(self, parameters: np.ndarray) -> tuple[Evidence, float, np.ndarray]:
        found = self._model.evidence(parameters, self.sites.silencing(self._silent))
        return found, found.log_evidence - parameters @ parameters / 2, found.gradient - parameters

    def _restart(self) -> None:
        # Far below its mode, a log variance's curvature is as large as its slope.
        information = _INFORMATION_PER_FREEDOM * self.found.freedom + self.found.slopes.clip(0)
        self._solve = self._model.prior.solver(information.clip(0))

    def _propagate(self) -> None:
        cavity, before = self.found.cavity, self.sites
        precision, shift = probit.site(cavity.mean, cavity.variance, *self._counts)
        self.sites = Sites(shift / precision, 1 / precision)
        old, new = cavity.times(before), cavity.times(self.sites)
        self._moved = np.sqrt(np.mean(((new.mean - old.mean) ** 2 / new.variance)[~self._silent]))
        self.found, self._height, self._gradient = self._evaluate(self.parameters)
        self._restart()

    def _direction(self) -> np.ndarray:
        rest, weights = self._gradient.copy(), []
        for step, fall in reversed(self._history):
            weights.append(step @ rest / (step @ fall))
            rest -= weights[-1] * fall
        direction = self._solve(rest)
        for (step, fall), weight in zip(self._history, reversed(weights), strict=True):
            direction += step * (weight - fall @ direction / (step @ fall))
        return direction

    def _step(self, direction: np.ndarray) -> bool:
        step = direction * min(1, _LONGEST_STEP / self._model.prior.largest_change(direction))
        for _ in range(10):
            found, height, gradient = self._evaluate(self.parameters + step)
            if height > self._height:
                if step @ (self._gradient - gradient) > 0:
                    self._history.append((step, self._gradient - gradient))
                self.parameters = self.parameters + step
                self.found, self._height, self._gradient = found, height, gradient
                return True
            step = step / 3
        return False
