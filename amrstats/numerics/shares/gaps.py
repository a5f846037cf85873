"""The largest gap among several groups' rates, allowing for its being the largest."""

from functools import partial

import numpy as np
from scipy import special

from amrstats.numerics.shares.contingency import monte_carlo
from amrstats.numerics.shares.intervals import Limits, wilson_interval
from amrstats.numerics.shares.ratios import difference_interval


def gap_p_values(
    k: np.ndarray, n: np.ndarray, tolerance: float, n_resamples: int, seed: int
) -> tuple[float, float, int]:
    """Test equal rates by the most unequal pair, against tables with the same margins.

    Each pair is judged by its own precision, so noise in a small group neither raises a false
    alarm nor hides a gap between large ones. Effective counts are rounded. The second p-value
    is that of the most unequal pair among those probably more than `tolerance` apart, and with
    it comes the lower group of that pair.
    """
    size, rates = np.maximum(np.rint(n), 1), k / n
    events = np.rint(rates * size)
    angles, variance = _anscombe(events, size)
    z = np.abs(angles[:, None] - angles) / np.sqrt(variance[:, None] + variance)
    # A gap of exactly the tolerance, such as 0.8 - 0.7, must not exceed it by rounding.
    by_lower = np.where(_discounted_gaps(k, n) > tolerance + 1e-12, z, 0).max(axis=0)
    beyond = by_lower.max()
    test = partial(monte_carlo, partial(_widest, size), events[None], size[None], n_resamples, seed)
    p_value = test(z.max())
    p_beyond = 1.0 if beyond == 0 else p_value if beyond == z.max() else test(beyond)
    return p_value, p_beyond, int(by_lower.argmax())


def _discounted_gaps(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return each pair's difference, less what chance typically adds to the largest of them.

    Chance adds most when half of the groups share the highest rate and half the lowest: each half
    then contributes the median of its largest error. Two groups need no discount.
    """
    halves = np.array([len(n) // 2, len(n) - len(n) // 2])
    z = special.ndtri(0.5 ** (1 / halves)).sum() / np.sqrt(2)
    return _pair_limits(k, n, 2 * special.ndtr(z) - 1)[0]


def _anscombe(k: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rates on a scale where their variance depends on n alone, and that variance."""
    return np.arcsin(np.sqrt((k + 3 / 8) / (n + 3 / 4))), 1 / (4 * n + 2)


def _widest(n: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Return each table's most unequal pair, without trying every pair.

    A group can be that pair's higher one only if no more precise group is higher still, and
    likewise for the lower. Few groups set such records.
    """
    order = np.argsort(-n, kind="stable")
    angles, variance = _anscombe(tables[:, order], n[order])
    (high, of_high), (low, of_low) = _records(angles), _records(-angles)
    widest = np.zeros(len(tables))
    for angle, group in zip(high.T, of_high.T, strict=True):
        gaps = (angle[:, None] + low) / np.sqrt(variance[group, None] + variance[of_low])
        np.maximum(widest, gaps.max(axis=1), out=widest)
    return widest


def _records(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's running maxima and their columns, padded with the row's first."""
    is_record = np.diff(np.maximum.accumulate(values, axis=1), prepend=-np.inf) > 0
    row, column = np.nonzero(is_record)
    place = np.arange(len(row)) - np.flatnonzero(column == 0)[row]
    columns = np.zeros((len(values), place.max() + 1), np.intp)
    columns[row, place] = column
    return np.take_along_axis(values, columns, axis=1), columns


def joint_level(level: float, n_groups: int) -> float:
    """Return Šidák's level for each pair, so that all pairs hold together at `level`."""
    return level ** (2 / max(n_groups * (n_groups - 1), 2))


def gap_limit(k: np.ndarray, n: np.ndarray, level: float, side: int) -> float:
    """Return the greatest lower (`side` 0) or upper (1) limit of any pair's difference.

    A lower limit needs the `joint_level`, as any pair might raise it. An upper one does not:
    it is enough that the truly widest pair is covered.
    """
    limits = _pair_limits(k, n, level)[side]
    np.fill_diagonal(limits, 0)
    return float(limits.max())


def _pair_limits(k: np.ndarray, n: np.ndarray, level: float) -> Limits:
    rates = np.array([k / n, *wilson_interval(k, n, level)])
    (p1, low1, high1), (p0, low0, high0) = rates[:, :, None], rates[:, None, :]
    return difference_interval((p1, low1, high1), (p0, low0, high0))
