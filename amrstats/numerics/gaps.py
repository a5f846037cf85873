"""The largest gap among several groups' rates, allowing for its being the largest."""

from functools import partial

import numpy as np

from amrstats.numerics.contingency import monte_carlo
from amrstats.numerics.effects import difference_interval
from amrstats.numerics.intervals import wilson_interval


def gap_p_value(k: np.ndarray, n: np.ndarray, n_resamples: int, seed: int) -> float:
    """Test equal rates by the most unequal pair, against tables with the same margins.

    Each pair is judged by its own precision, so noise in a small group neither raises a false
    alarm nor hides a gap between large ones. Effective counts are rounded.
    """
    size = np.maximum(np.rint(n), 1)
    events = np.rint(k / n * size)
    return monte_carlo(partial(_widest, size), events[None], size[None], n_resamples, seed)


def _widest(n: np.ndarray, tables: np.ndarray) -> np.ndarray:
    # On Anscombe's scale a rate's variance depends on n alone, also near 0 and 1.
    angles = np.arcsin(np.sqrt((tables + 3 / 8) / (n + 3 / 4))).T.copy()
    variance, widest = 1 / (4 * n + 2), np.zeros(len(tables))
    for g in range(1, len(n)):
        gaps = np.abs(angles[:g] - angles[g])
        gaps /= np.sqrt(variance[:g] + variance[g])[:, None]
        np.maximum(widest, gaps.max(axis=0), out=widest)
    return widest


def joint_level(level: float, n_groups: int) -> float:
    """Return Šidák's level for each pair, so that all pairs hold together at `level`."""
    return level ** (2 / max(n_groups * (n_groups - 1), 2))


def gap_limit(k: np.ndarray, n: np.ndarray, level: float, side: int) -> float:
    """Return the greatest lower (`side` 0) or upper (1) limit of any pair's difference.

    A lower limit needs the `joint_level`, as any pair might raise it. An upper one does not:
    it is enough that the truly widest pair is covered.
    """
    rates = np.array([k / n, *wilson_interval(k, n, level)])
    (p1, low1, high1), (p0, low0, high0) = rates[:, :, None], rates[:, None, :]
    limits = difference_interval((p1, low1, high1), (p0, low0, high0))[side]
    np.fill_diagonal(limits, 0)
    return float(limits.max())
