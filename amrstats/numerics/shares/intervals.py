"""Confidence limits for a share, k of n.

Counts broadcast and need not be whole, so an effective sample size will do. Where n is 0
the limits are NaN.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

Limits = tuple[np.ndarray, np.ndarray]


def share(k: ArrayLike, n: ArrayLike) -> np.ndarray:
    """Return k / n, and NaN where n is 0."""
    return np.asarray(k) / np.where(np.asarray(n) == 0, np.nan, n)


def normal_quantile(level: float) -> float:
    """Return the z that leaves `level` between -z and z."""
    return float(-special.ndtri((1 - level) / 2))


def t_quantile(level: float, df: np.ndarray | float) -> np.ndarray:
    """Return Student's two-sided quantile; it is infinite without degrees of freedom."""
    # Many rows each have their own df, and the quantile is slow but smooth in 1 / df.
    if np.size(df) > 2000 and 0.1 < np.min(df) < np.inf:
        from scipy.interpolate import CubicSpline

        grid = np.linspace(1e-300, 1 / np.min(df), 200)
        return np.exp(CubicSpline(grid, np.log(t_quantile(level, 1 / grid)))(1 / df))
    student = np.where(np.greater(df, 0), special.stdtrit(df, (1 + level) / 2), np.inf)
    return np.where(np.isposinf(df), normal_quantile(level), student)


def exact_interval(k: ArrayLike, n: ArrayLike, level: float = 0.95) -> Limits:
    """Return Clopper and Pearson's limits, which never cover less than `level`.

    >>> np.round(exact_interval(0, 30), 4)
    array([0.    , 0.1157])
    """
    k, n, tail = np.asarray(k, float), np.asarray(n, float), (1 - level) / 2
    lower = special.betaincinv(k, n - k + 1, tail)
    upper = special.betainccinv(k + 1, n - k, tail)
    return _closed(k, n, lower, upper)


def wilson_interval(k: ArrayLike, n: ArrayLike, level: float = 0.95) -> Limits:
    """Return Wilson's score limits, without a continuity correction."""
    k, n, z = np.asarray(k, float), np.asarray(n, float), normal_quantile(level)
    centre = k + z**2 / 2
    half = z * np.sqrt(share(k * (n - k), n) + z**2 / 4)
    return _closed(k, n, (centre - half) / (n + z**2), (centre + half) / (n + z**2))


def jeffreys_interval(k: ArrayLike, n: ArrayLike, level: float = 0.95) -> Limits:
    """Return the equal-tailed limits of the posterior under a Beta(1/2, 1/2) prior."""
    k, n, tail = np.asarray(k, float), np.asarray(n, float), (1 - level) / 2
    a, b = k + 0.5, n - k + 0.5
    return _closed(k, n, special.betaincinv(a, b, tail), special.betainccinv(a, b, tail))


def _closed(k: np.ndarray, n: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Limits:
    # With none or all resistant the limit is exactly 0 or 1, where formulas give NaN or 1 ± ε.
    lower = np.where(k <= 0, 0.0, np.clip(lower, 0, 1))
    upper = np.where(k >= n, 1.0, np.clip(upper, 0, 1))
    return np.where(n > 0, lower, np.nan), np.where(n > 0, upper, np.nan)
