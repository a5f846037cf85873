"""The largest gap among several groups' rates, allowing for its being the largest."""

from functools import partial

import numpy as np

from amrstats.numerics.contingency import monte_carlo
from amrstats.numerics.effects import difference_interval
from amrstats.numerics.intervals import wilson_interval


def gap_p_values(
    k: np.ndarray, n: np.ndarray, tolerance: float, n_resamples: int, seed: int
) -> tuple[float, float]:
    """Test equal rates by the most unequal pair, against tables with the same margins.

    Each pair is judged by its own precision, so noise in a small group neither raises a false
    alarm nor hides a gap between large ones. Effective counts are rounded. The second p-value
    is that of the most unequal pair among those more than `tolerance` apart.
    """
    size, rates = np.maximum(np.rint(n), 1), k / n
    events = np.rint(rates * size)
    angles, variance = _anscombe(events, size)
    z = np.abs(angles[:, None] - angles) / np.sqrt(variance[:, None] + variance)
    # A gap of exactly the tolerance, such as 0.8 - 0.7, must not exceed it by rounding.
    beyond = z[rates[:, None] - rates > tolerance + 1e-12].max(initial=0)
    test = partial(monte_carlo, partial(_widest, size), events[None], size[None], n_resamples, seed)
    p_value = test(z.max())
    return p_value, 1.0 if beyond == 0 else p_value if beyond == z.max() else test(beyond)


def _anscombe(k: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rates on a scale where their variance depends on n alone, and that variance."""
    return np.arcsin(np.sqrt((k + 3 / 8) / (n + 3 / 4))), 1 / (4 * n + 2)


def _widest(n: np.ndarray, tables: np.ndarray) -> np.ndarray:
    angles, variance = _anscombe(tables, n)
    angles, widest = angles.T.copy(), np.zeros(len(tables))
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
