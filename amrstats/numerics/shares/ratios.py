"""Odds ratios, risk ratios and differences. Counts are (strata, 2) arrays, the reference last.

An effect is an estimate and its limits, and stays right when a cell is empty. A stratum has
both groups or neither. All but the conditional ratio also take a stack of tables.
"""

from functools import partial

import numpy as np

from amrstats.numerics.glm.betabinomial import log_choose
from amrstats.numerics.shares.contingency import n_strata
from amrstats.numerics.shares.intervals import Limits, share, wilson_interval

Effect = tuple[np.ndarray, np.ndarray, np.ndarray]  # estimate, lower, upper

# An empty cell makes a ratio 0, infinite or unknown, which is what division gives.
_dividing = partial(np.errstate, divide="ignore", invalid="ignore")


@_dividing()
def odds_ratio(k: np.ndarray, n: np.ndarray, z: np.ndarray, *, sparse: np.ndarray) -> Effect:
    """Return Mantel and Haenszel's ratio of two columns, which for one stratum is ad / bc.

    The limits are Robins, Breslow and Greenland's (Woolf's for one stratum), or for sparse
    counts Sato's (1990), which need no logarithm of the estimate.
    """
    (a, c), (b, d) = np.moveaxis(k, -1, 0), np.moveaxis(n - k, -1, 0)
    total, dot = np.maximum(n.sum(-1), 1), np.vecdot
    r, s, p, q = a * d / total, b * c / total, (a + d) / total, (b + c) / total
    top, bottom = r.sum(-1), s.sum(-1)
    estimate = top / bottom
    spread = z**2 * (dot(q + 1 / total, r) + dot(p + 1 / total, s))
    root = 2 * top * bottom + spread + np.sqrt((4 * top * bottom + spread) * spread)
    variance = dot(p, r) / top**2 + (dot(p, s) + dot(q, r)) / (top * bottom) + dot(q, s) / bottom**2
    factor = np.exp(np.minimum(z * np.sqrt(variance / 2), 700))
    cases = [top + bottom == 0, sparse | (top * bottom == 0)]
    return (
        estimate,
        np.select(cases, [0.0, 2 * top**2 / root], estimate / factor),
        np.select(cases, [np.inf, root / (2 * bottom**2)], estimate * factor),
    )


def conditional_odds_ratio(k: np.ndarray, n: np.ndarray, level: float) -> tuple[float, ...]:
    """Return the conditional maximum-likelihood ratio of two groups, and its exact limits.

    SciPy's `odds_ratio` agrees, but sums the whole support: 200,000 isolates take it half a minute.
    """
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
    k: np.ndarray, n: np.ndarray, level: float, widening: np.ndarray, *, for_ratio: bool
) -> tuple[Effect, Effect]:
    """Return two groups' rates under Mantel and Haenszel's weights, with Wilson's limits.

    Their ratio and difference are the Mantel-Haenszel ones, and the limits suit one or the other.
    Clusters make an interval `widening` times as wide.
    """
    stratified, average = n_strata(n) > 1, partial(np.vecdot, axis=-2)
    weight, n = n.prod(-1, keepdims=True), np.maximum(n, 1)
    events, total = k.sum(-1, keepdims=True), n.sum(-1, keepdims=True)
    weight = share(weight / total, (weight / total).sum(-2, keepdims=True))
    rates, size = np.clip(average(weight, k / n), 0, 1), 1 / average(weight**2, 1 / n)
    # Each cell's own variance, with one isolate's worth of its stratum's for cells of one.
    pooled = events * (total - events) / (total * (total - 1))
    variance = average(weight**2, (k * (n - k) / n + pooled) / n**2)
    # Across strata, scale the sizes until binomial rates would give the effect this variance.
    slope = rates[..., ::-1] ** 2 if for_ratio else np.ones(2)
    scale = share(np.vecdot(slope, rates * (1 - rates) / size), np.vecdot(slope, variance))
    size = size * (np.where(stratified & (scale > 1e-9), scale, 1) / widening**2)[..., None]
    lower, upper = wilson_interval(rates * size, size, level)
    first, second = ((rates[..., g], lower[..., g], upper[..., g]) for g in range(2))
    return first, second


def difference_interval(first: Effect, second: Effect) -> Limits:
    """Return Newcombe's limits for a difference, from the limits of its two rates."""
    (p1, low1, high1), (p0, low0, high0) = first, second
    return p1 - p0 - np.hypot(p1 - low1, high0 - p0), p1 - p0 + np.hypot(high1 - p1, p0 - low0)


def risk_difference(first: Effect, second: Effect) -> Effect:
    return first[0] - second[0], *difference_interval(first, second)


@_dividing()
def risk_ratio(first: Effect, second: Effect) -> Effect:
    """Return a ratio with Donner and Zou's (2012) limits, from the limits of its two rates."""

    def lower(top: Effect, bottom: Effect) -> np.ndarray:
        (p1, low, _), (p0, _, high) = top, bottom
        near, far = low * (2 * p1 - low), high * (2 * p0 - high)
        root = np.sqrt(np.maximum((p1 * p0) ** 2 - near * far, 0))
        return np.where(low == 0, 0.0, near / (p1 * p0 + root))

    return first[0] / second[0], lower(first, second), 1 / lower(second, first)
