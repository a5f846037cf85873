"""A country's high and low years, carried over to the drugs that it does not report.

The model takes the departures of different series as independent. In truth the drugs of one year
are tested on the same isolates, and rise and fall together. Fitting that exactly would need a
coefficient for every country and year, so it is estimated afterwards: each row's residual is
regressed on the mean residual of the other rows of its country and year, tier by tier.
"""

import numpy as np

from amrstats.estimation.hierarchical.model import Model
from amrstats.estimation.hierarchical.series import Sites
from amrstats.tables.labels import combinations

_NOISE = 0.02  # about a year's variance, so that large counts weigh alike
_PRIOR_WEIGHT = 10.0  # draws the mean of a few small counts towards 0
_RIDGE = 1.0


class SharedYears:
    def __init__(self, model: Model, sites: Sites, course: np.ndarray) -> None:
        """`course` is each row's probit by the terms alone."""
        cells, series = model.cells, model.series_of_row
        weight = 1 / (sites.variance + _NOISE)
        residual = sites.mean - course
        # What lasts through a series is its own.
        residual -= (np.bincount(series, weight * residual) / np.bincount(series, weight))[series]
        weight *= np.bincount(series)[series] > 1
        own = np.array([weight * residual, weight])

        self._tiers = list(model.structure.tiers.values())[:-1]
        moment = np.unique(cells.time, return_inverse=True)[1]
        means, others = [], []
        for groups in self._tiers:
            cell, first = combinations([groups[cells.pair], cells.country, moment])
            sums = np.array([np.bincount(cell, values) for values in own])
            means.append((cells[first], _mean(sums)))
            others.append(_mean(sums[:, cell] - own))
        weighted = np.array(others) * weight
        slopes = np.linalg.solve(
            weighted @ np.transpose(others) + _RIDGE * np.eye(len(others)), weighted @ residual
        )
        self._shifts = [(at, slope * mean) for slope, (at, mean) in zip(slopes, means, strict=True)]
        self._model = model

    def shift(self, pair: int, time: np.ndarray) -> np.ndarray:
        """By country and time, what to add to this pair's probits."""
        model = self._model
        total = np.zeros((model.structure.n_countries, len(time)))
        for groups, (at, shift) in zip(self._tiers, self._shifts, strict=True):
            ours = np.flatnonzero(groups[at.pair] == groups[pair])
            row, column = np.nonzero(at.time[ours, None] == time)
            total[at.country[ours[row]], column] += shift[ours[row]]
        total[model.country[model.pair == pair]] = 0
        return total


def _mean(sums: np.ndarray) -> np.ndarray:
    total, weight = sums
    return total / (weight + _PRIOR_WEIGHT)
