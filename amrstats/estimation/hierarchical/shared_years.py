"""A country's high and low years, carried over to the drugs that it does not report.

The model takes the departures of different series as independent. In truth the drugs of one year
are tested on the same isolates, and rise and fall together. Fitting that exactly would need a
coefficient for every country and year, so it is estimated afterwards: each row's residual is
regressed on the mean residual of the other rows of its country and year, tier by tier.
"""

import numpy as np
import pandas as pd

from amrstats.estimation.hierarchical.model import Model
from amrstats.estimation.hierarchical.series import Sites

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
        own = pd.DataFrame({"total": weight * residual, "weight": weight})

        self._tiers = list(model.structure.tiers.values())[:-1]
        grouped = [own.groupby([g[cells.pair], cells.country, cells.time]) for g in self._tiers]
        others = np.column_stack([_mean(groups.transform("sum") - own) for groups in grouped])
        weighted = others.T * weight
        slopes = np.linalg.solve(
            weighted @ others + _RIDGE * np.eye(len(grouped)), weighted @ residual
        )
        self._shifts = [
            (slope * _mean(groups.sum())).reset_index().to_numpy()
            for slope, groups in zip(slopes, grouped, strict=True)
        ]
        self._model = model

    def shift(self, pair: int, time: np.ndarray) -> np.ndarray:
        """By country and time, what to add to this pair's probits."""
        model = self._model
        total = np.zeros((model.structure.n_countries, len(time)))
        for groups, shifts in zip(self._tiers, self._shifts, strict=True):
            _, country, moment, shift = shifts[shifts[:, 0] == groups[pair]].T
            row, column = np.nonzero(moment[:, None] == time)
            total[country[row].astype(int), column] += shift[row]
        total[model.country[model.pair == pair]] = 0
        return total


def _mean(sums: pd.DataFrame) -> pd.Series:
    return sums["total"] / (sums["weight"] + _PRIOR_WEIGHT)
