"""How well scores rank. They are sorted once; a resample only changes the weights."""

import numpy as np

from amrstats.numerics.shares.intervals import share


class Ranking:
    """Positives and negatives in falling order of score. `unit` is each row's cluster."""

    def __init__(self, truth: np.ndarray, score: np.ndarray, unit: np.ndarray) -> None:
        order = np.argsort(-score)
        positives, negatives = order[truth[order] == 1], order[truth[order] != 1]
        self.positive_units, self.negative_units = unit[positives], unit[negatives]
        self.positives, self.negatives = -score[positives], -score[negatives]
        # For each positive: the negatives above it, those no lower, and the positives no lower.
        self._above = np.searchsorted(self.negatives, self.positives, "left")
        self._reached = np.searchsorted(self.negatives, self.positives, "right")
        self._found = np.searchsorted(self.positives, self.positives, "right")

    def areas(self, weights: np.ndarray) -> np.ndarray:
        """Return the AUC and the average precision for each row of the units' weights."""
        weight = weights.take(self.positive_units, axis=1)
        hits, alarms = _running(weight), _running(weights.take(self.negative_units, axis=1))
        positives, negatives = hits[:, -1], alarms[:, -1]
        reached, found = alarms.take(self._reached, axis=1), hits.take(self._found, axis=1)
        lost = np.vecdot(weight, reached + alarms.take(self._above, axis=1)) / 2
        # Weights are whole, so a sum under 1 is 0, and then this positive's weight is 0 too.
        precision = np.vecdot(weight, found / np.maximum(found + reached, 1))
        return np.c_[1 - share(lost, positives * negatives), share(precision, positives)]

    def delong(self, n_units: int) -> np.ndarray:
        """Return each unit's term of the AUC's error; their squares sum to DeLong's variance.

        For clusters this is Obuchowski's (1997) variance.
        """
        above = np.searchsorted(self.positives, self.negatives, "left")
        above += np.searchsorted(self.positives, self.negatives, "right")
        beaten = 1 - (self._above + self._reached) / (2 * len(self.negatives))
        terms = np.zeros(n_units)
        for placements, unit in (
            (beaten, self.positive_units),
            (above / (2 * len(self.positives)), self.negative_units),
        ):
            count = np.count_nonzero(np.bincount(unit))
            scale = np.sqrt(share(count, count - 1)) / len(unit)
            terms += scale * np.bincount(unit, placements - placements.mean(), n_units)
        return terms

    def called(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the true and false positives among scores at or above each threshold."""
        return (
            np.searchsorted(self.positives, -thresholds, "right"),
            np.searchsorted(self.negatives, -thresholds, "right"),
        )


def areas(truth: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Return the AUC and the average precision; NaN if an outcome is absent."""
    return Ranking(truth, score, np.arange(len(truth))).areas(np.ones((1, len(truth))))[0]


def _running(weights: np.ndarray) -> np.ndarray:
    totals = np.zeros((len(weights), weights.shape[1] + 1))
    np.cumsum(weights, axis=1, out=totals[:, 1:])
    return totals
