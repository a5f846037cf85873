"""Odds ratios, risk ratios and differences. Counts are (strata, 2) arrays, the reference last.

An effect is an estimate and its limits, and stays right when a cell is empty.
"""

import numpy as np

from amrstats.numerics.contingency import log_choose
from amrstats.numerics.intervals import Limits, share, wilson_interval

Effect = tuple[float, float, float]
Rate = tuple[np.ndarray, np.ndarray, np.ndarray]  # estimate, lower, upper


def _quotient(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else np.inf if top > 0 else np.nan


def odds_ratio(k: np.ndarray, n: np.ndarray, z: float, *, sparse: bool) -> Effect:
    """Return Mantel and Haenszel's ratio of two columns, which for one stratum is ad / bc.

    The limits are Robins, Breslow and Greenland's (Woolf's for one stratum), or for sparse
    counts Sato's (1990), which need no logarithm of the estimate.
    """
    (a, c), (b, d), total = k.T, (n - k).T, n.sum(1)
    r, s, p, q = a * d / total, b * c / total, (a + d) / total, (b + c) / total
    top, bottom = r.sum(), s.sum()
    estimate = _quotient(top, bottom)
    if top + bottom == 0:
        return estimate, 0.0, np.inf
    if sparse or top * bottom == 0:
        spread = z**2 * ((q + 1 / total) @ r + (p + 1 / total) @ s)
        root = 2 * top * bottom + spread + np.sqrt((4 * top * bottom + spread) * spread)
        return estimate, 2 * top**2 / root, _quotient(root, 2 * bottom**2)
    variance = (p @ r / top**2 + (p @ s + q @ r) / (top * bottom) + q @ s / bottom**2) / 2
    factor = np.exp(z * np.sqrt(variance))
    return estimate, estimate / factor, estimate * factor


def conditional_odds_ratio(k: np.ndarray, n: np.ndarray, level: float) -> Effect:
    """Return the conditional maximum-likelihood ratio of two groups, and its exact limits."""
    from scipy.optimize import brentq

    a, events = k[0], k.sum()
    least, most = max(0, events - n[1]), min(n[0], events)
    if least == most:
        return np.nan, 0.0, np.inf
    # Tables further than this from the observed one have no weight at any of the three roots.
    reach = 60 + np.ceil(25 * np.sqrt(min(*k, *(n - k))))
    support = np.arange(max(least, a - reach), min(most, a + reach) + 1)
    log_ways = log_choose(n[0], support) + log_choose(n[1], events - support)
    offset = support - a

    def solve(values: np.ndarray, target: float) -> float:
        def miss(log_ratio: float) -> float:
            log_mass = log_ways + log_ratio * offset
            mass = np.exp(log_mass - log_mass.max())
            return mass @ values / mass.sum() - target

        return float(np.exp(brentq(miss, -80, 80)))

    tail = (1 - level) / 2
    return (
        0.0 if a == least else np.inf if a == most else solve(offset, 0),
        0.0 if a == least else solve(offset >= 0, tail),
        np.inf if a == most else solve(offset <= 0, tail),
    )


def adjusted_rates(
    k: np.ndarray, n: np.ndarray, level: float, widening: float, *, for_ratio: bool
) -> tuple[Rate, Rate]:
    """Return two groups' rates under Mantel and Haenszel's weights, with Wilson's limits.

    Their ratio and difference are the Mantel-Haenszel ones, and the limits suit one or the other.
    Both groups are in every stratum. Clusters make an interval `widening` times as wide.
    """
    total = n.sum(1)
    weight = n.prod(1) / total
    weight /= weight.sum()
    rates = np.clip(weight @ (k / n), 0, 1)
    size = 1 / (weight**2 @ (1 / n))
    if len(k) > 1:
        # Each cell's own variance, with one isolate's worth of its stratum's for cells of one.
        events = k.sum(1)
        pooled = events * (total - events) / (total * (total - 1))
        variance = weight**2 @ ((k * (n - k) / n + pooled[:, None]) / n**2)
        # Scale the sizes until binomial rates would give the effect this variance.
        slope = rates[::-1] ** 2 if for_ratio else np.ones(2)
        scale = share(slope @ (rates * (1 - rates) / size), slope @ variance)
        size *= scale if scale > 1e-9 else 1
    size /= widening**2
    lower, upper = wilson_interval(rates * size, size, level)
    return (rates[0], lower[0], upper[0]), (rates[1], lower[1], upper[1])


def difference_interval(first: Rate, second: Rate) -> Limits:
    """Return Newcombe's limits for a difference, from the limits of its two rates."""
    (p1, low1, high1), (p0, low0, high0) = first, second
    return p1 - p0 - np.hypot(p1 - low1, high0 - p0), p1 - p0 + np.hypot(high1 - p1, p0 - low0)


def risk_difference(first: Rate, second: Rate) -> Effect:
    lower, upper = difference_interval(first, second)
    return float(first[0] - second[0]), float(lower), float(upper)


def risk_ratio(first: Rate, second: Rate) -> Effect:
    """Return a ratio with Donner and Zou's (2012) limits, from the limits of its two rates."""

    def lower(top: Rate, bottom: Rate) -> float:
        (p1, low, _), (p0, _, high) = top, bottom
        near, far = low * (2 * p1 - low), high * (2 * p0 - high)
        root = np.sqrt(max((p1 * p0) ** 2 - near * far, 0))
        return float(near / (p1 * p0 + root)) if low > 0 else 0.0

    estimate = _quotient(float(first[0]), float(second[0]))
    return estimate, lower(first, second), _quotient(1, lower(second, first))
