"""Tests that groups have one rate. Counts are (strata, groups) arrays: `k` events of `n`.

A stratum holds two isolates or more, or none. All but the exact tests and the trend also take a
stack of such tables.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.glm.betabinomial import log_choose
from amrstats.numerics.shares.grouped import FEW
from amrstats.numerics.shares.intervals import share
from amrstats.numerics.shares.trend import fit_trends

MOST_TABLES = 300_000  # enumerated by the exact test; beyond this they are sampled
_ENOUGH = 1000  # extreme tables: a p-value is then known to 3% of itself
_TIE = 1e-7  # tables that differ by no more than rounding are equally extreme
_CHI_SQUARED = np.array(
    [
        *("Pearson chi-squared", "Yates chi-squared"),
        *("Cochran-Mantel-Haenszel", "Cochran-Mantel-Haenszel, Yates"),
    ],
    object,
)


class Outcome(NamedTuple):
    """What a test found, or arrays of that. `df2` is the denominator's, for an F test."""

    test: Any
    statistic: Any = np.nan
    df: Any = np.nan
    df2: Any = np.nan
    p_value: Any = np.nan


def n_strata(n: np.ndarray) -> np.ndarray:
    return np.count_nonzero(n.sum(-1), axis=-1)


def expected(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return each group's events if every stratum had one rate."""
    return np.sum((k.sum(-1) / np.maximum(n.sum(-1), 1))[..., None] * n, axis=-2)


def is_sparse(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Apply Cochran's rule, or with strata Mantel and Fleiss's, which extends it."""
    events, total = k.sum(-1, keepdims=True), n.sum(-1, keepdims=True)
    centre = expected(k, n)
    least, most = np.maximum(0, events - (total - n)).sum(-2), np.minimum(n, events).sum(-2)
    return np.any((np.minimum(centre - least, most - centre) < FEW) & n.any(-2), axis=-1)


def _covariance(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    # Pearson's and Armitage's tests divide by N; across strata N - 1 keeps small ones unbiased.
    events, total = k.sum(-1, keepdims=True), n.sum(-1, keepdims=True)
    divisor = total**2 * (total - (n_strata(n) > 1)[..., None, None])
    scaled = n * events * (total - events) / np.maximum(divisor, 1)
    covariance, diagonal = -scaled.mT @ n, np.arange(n.shape[-1])
    covariance[..., diagonal, diagonal] = np.sum(scaled * (total - n), axis=-2)
    return covariance


def chi_squared(k: np.ndarray, n: np.ndarray, *, yates: bool) -> Outcome:
    """Pearson's test, or with strata Cochran, Mantel and Haenszel's."""
    corrected = yates & (np.count_nonzero(n.sum(-2), axis=-1) == 2)
    excess = k.sum(-2) - expected(k, n)
    excess = np.sign(excess) * np.maximum(np.abs(excess) - corrected[..., None] / 2, 0)
    whitener = _whitener(_covariance(k, n))
    statistic = np.sum((excess[..., None, :] @ whitener) ** 2, axis=(-2, -1))
    df = whitener.any(-2).sum(-1)
    name = _CHI_SQUARED[2 * (n_strata(n) > 1) + corrected]
    return Outcome(name, statistic, df, p_value=np.where(df, special.chdtrc(df, statistic), 1.0))


def _whitener(covariance: np.ndarray) -> np.ndarray:
    """Return a root of the inverse, with a column of zeros for each direction that cannot vary."""
    # On the correlation scale, so that a tiny group beside a huge one keeps its dimension.
    spread = np.sqrt(covariance.diagonal(0, -2, -1))[..., None]
    scale = 1 / np.where(spread > 0, spread, np.inf)
    values, vectors = np.linalg.eigh(covariance * scale * scale.mT)
    return scale * vectors / np.sqrt(np.where(values > 1e-6, values, np.inf))[..., None, :]


def exact(k: np.ndarray, n: np.ndarray, n_resamples: int, seed: int) -> Outcome:
    """Condition on the margins: Fisher's test where its tables can be listed, else sampled."""
    if len(k) > 1:
        centre, whitener = expected(k, n), _whitener(_covariance(k, n))
        p_value = monte_carlo(
            lambda t: np.sum(((t - centre) @ whitener) ** 2, axis=1), k, n, n_resamples, seed
        )
        return Outcome("Cochran-Mantel-Haenszel, Monte Carlo", p_value=p_value)
    if (listed := _fisher(k[0], n[0])) is not None:
        return Outcome("Fisher exact", p_value=listed)
    mode = log_choose(n[0], expected(k, n)).sum()
    p_value = monte_carlo(lambda t: mode - log_choose(n[0], t).sum(1), k, n, n_resamples, seed)
    return Outcome("Fisher, Monte Carlo", p_value=p_value)


def _fisher(k: np.ndarray, n: np.ndarray) -> float | None:
    if 2 * k.sum() > n.sum():
        k = n - k
    sizes, left, log_ways = np.sort(n), np.array([k.sum()]), np.zeros(1)
    for g, size in enumerate(sizes[:-1]):
        most = min(size, k.sum())
        if len(left) * (most + 1) > MOST_TABLES:
            return None
        taken = np.arange(most + 1)
        left = (left[:, None] - taken).ravel()
        log_ways = (log_ways[:, None] + log_choose(size, taken)).ravel()
        possible = (left >= 0) & (left <= sizes[g + 1 :].sum())
        left, log_ways = left[possible], log_ways[possible]
    log_ways += log_choose(sizes[-1], left)
    ways = np.exp(log_ways - log_ways.max())
    return float(ways[log_ways <= log_choose(n, k).sum() + _TIE].sum() / ways.sum())


def trend(
    k: np.ndarray, n: np.ndarray, x: np.ndarray, n_resamples: int | None, seed: int
) -> Outcome:
    """Cochran and Armitage's test for a trend in `x`, or with strata Mantel's.

    The statistic is z, positive for a rise. With `n_resamples` the p-value is sampled.
    """
    name = "Cochran-Armitage" if len(k) == 1 else "Mantel extension"
    x, centre = (x - x.mean()) / np.ptp(x), expected(k, n)
    variance = x @ _covariance(k, n) @ x
    if variance <= 1e-12:
        return Outcome(name, 0.0, p_value=1.0)
    z = (k.sum(0) - centre) @ x / np.sqrt(variance)
    if n_resamples is None:
        return Outcome(name, z, p_value=2 * special.ndtr(-abs(z)))
    p_value = monte_carlo(lambda t: np.abs((t - centre) @ x), k, n, n_resamples, seed)
    return Outcome(f"{name}, Monte Carlo", z, p_value=p_value)


def scattered_trend(k: np.ndarray, n: np.ndarray, x: np.ndarray) -> Outcome:
    """Test for a trend against the groups' own scatter about it. The statistic is t.

    With strata, each group's odds are first divided by those that its mix of strata implies.
    """
    events, trials, centre = k.sum(0), n.sum(0), expected(k, n)
    top = events * (trials - centre) * events.sum()
    bottom = top + (trials - events) * centre * (trials - events).sum()
    adjusted = np.nan_to_num(trials * share(top, bottom))
    found = fit_trends(adjusted[None], (trials * (bottom > 0))[None], (x - x.mean()) / np.ptp(x))
    t, df = found.t[0], found.df[0]
    return Outcome("quasi-binomial t", t, df, p_value=2 * special.stdtr(df, -abs(t)))


def monte_carlo(
    extremity: Callable[[np.ndarray], np.ndarray],
    k: np.ndarray,
    n: np.ndarray,
    n_resamples: int,
    seed: int,
    observed: float | None = None,
) -> float:
    """Return the share of tables with these margins that are as extreme, counting this one.

    `extremity` takes a (tables, groups) array of events summed over strata. Sampling stops
    early once the p-value is clearly large (Besag and Clifford, 1991).
    """
    if observed is None:
        observed = extremity(k.sum(0, keepdims=True))[0]
    as_extreme = drawn = 1
    for tables in _shuffled(k.astype(np.int64), n.astype(np.int64), n_resamples, seed):
        as_extreme += int(np.sum(extremity(tables) >= observed - _TIE))
        drawn += len(tables)
        if as_extreme > _ENOUGH:
            break
    return as_extreme / drawn


def _shuffled(k: np.ndarray, n: np.ndarray, count: int, seed: int) -> Iterator[np.ndarray]:
    rng, step = np.random.default_rng(seed), min(2 * _ENOUGH, 2**20 // n.shape[1])
    events = k.sum(1)
    free = (events > 0) & (events < n.sum(1)) & (np.count_nonzero(n, axis=1) > 1)
    for done in range(0, count, step):
        tables = np.tile(k[~free].sum(0), (min(step, count - done), 1))
        for sizes, total in zip(n[free], events[free], strict=True):
            tables += rng.multivariate_hypergeometric(sizes, total, len(tables))
        yield tables
