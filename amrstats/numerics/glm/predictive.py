"""The distribution of a new row: its own prevalence, and its count out of some trials."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from amrstats.numerics.glm.betabinomial import log_probability, row_terms
from amrstats.numerics.glm.links import LINKS

Limits = tuple[np.ndarray, np.ndarray]

# Past this many events and non-events, a beta distribution stands in for the sum over counts.
_MOST_TERMS = 2000
_TINY = 1e-14


def mean_interval(eta: np.ndarray, se: np.ndarray, link: str, z: np.ndarray | float) -> Limits:
    """Here and below, each row's limits lie at the normal scores -z and z."""
    half = z * se
    return LINKS[link].inverse(eta - half), LINKS[link].inverse(eta + half)


def prevalence_interval(
    eta: np.ndarray, se: np.ndarray, rho: np.ndarray, link: str, z: np.ndarray
) -> Limits:
    """Bound a beta-distributed prevalence whose predictor is itself normal.

    A limit is the most extreme prevalence at distance z from the centre, in the plane of the two
    errors as normal scores (the first-order reliability method). It is exact if either is 0.
    """
    lower, upper = mean_interval(eta, se, link, z)
    spread = rho > _TINY
    eta, se, size = eta[spread], se[spread], 1 / np.minimum(rho[spread], 1 - _TINY) - 1
    z = z[spread]
    for angle in np.linspace(0, np.pi / 2, 9)[1:]:
        for sign, limit, extreme in ((-1, lower, np.fmin), (1, upper, np.fmax)):
            mu = LINKS[link].inverse(eta + sign * z * np.cos(angle) * se)
            mu = np.clip(mu, _TINY, 1 - _TINY)
            tail = special.ndtr(-np.minimum(z * np.sin(angle), 12))
            inverse = special.betaincinv if sign < 0 else special.betainccinv
            quantile = inverse(mu * size, (1 - mu) * size, tail)
            limit[spread] = extreme(limit[spread], quantile)
    return lower, upper


def count_interval(
    eta: np.ndarray, se: np.ndarray, rho: np.ndarray, trials: np.ndarray, link: str, z: np.ndarray
) -> Limits:
    """Bound the share of events among new trials, by quantiles of the predictive distribution.

    >>> count_interval(*np.array([[np.log(3 / 7)], [0], [0.1], [100]]), "logit", np.array([1.96]))
    (array([0.06]), array([0.63]))
    """
    overall = rho + (1 - rho) / trials
    lower, upper = (trials * p for p in prevalence_interval(eta, se, overall, link, z))
    mu = LINKS[link].inverse(eta)
    # Counts are summed from the nearer end.
    mirrored = mu > 0.5
    terms = np.minimum(np.ceil(1.3 * np.where(mirrored, trials - lower, upper)) + 10, trials)
    lower, upper = np.floor(lower + 0.5), np.ceil(upper - 0.5)
    # How far the mean's error outweighs the row's own decides how finely to integrate over it.
    low, high = mean_interval(eta, se, link, 1.0)
    ratio = (high - low) / 2 / np.sqrt(np.maximum(mu * (1 - mu) * overall, 1e-300))
    narrow = (ratio < 0.5) & (se < 0.5)
    grid = np.linspace(-4.5, 4.5, 37)
    rules = (
        (narrow, np.polynomial.hermite_e.hermegauss(4)),
        (~narrow & ((ratio < 6) | (terms < 100)), (grid, np.exp(-(grid**2) / 2))),
    )
    for chosen, (nodes, weights) in rules:
        summed = chosen & (terms <= _MOST_TERMS) & (z < grid[-1])
        for rows, last in _batches(terms, summed, len(nodes)):
            n, flip = trials[rows], mirrored[rows]
            p = LINKS[link].inverse(eta[rows] + np.outer(nodes, se[rows]))
            each = np.broadcast_arrays(n, np.where(flip, 1 - p, p), rho[rows])
            mass = _masses(last, *map(np.ravel, each)).reshape(*p.shape, -1)
            below = np.cumsum(np.tensordot(weights / weights.sum(), mass, 1), axis=1)
            near, far = ((below < special.ndtr(s * z[rows, None])).sum(axis=1) for s in (-1, 1))
            far = np.minimum(far, n)
            lower[rows], upper[rows] = np.where(flip, n - far, near), np.where(flip, n - near, far)
    return lower / trials, upper / trials


def _batches(
    terms: np.ndarray, chosen: np.ndarray, nodes: int = 1
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield rows that need about as many terms as each other, and the most that they need."""
    rows = np.flatnonzero(chosen)
    size = np.ceil(2 * np.log2(terms[rows] + 1))
    for band in np.unique(size):
        alike = rows[size == band]
        last = int(terms[alike].max())
        for batch in np.array_split(
            alike, min(1 + len(alike) * nodes * last // 30_000, len(alike))
        ):
            yield batch, last


def _masses(last: int, trials: np.ndarray, mu: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """Return the probabilities of 0 to `last` events, a row of them per row."""
    mu, rho = np.clip(mu, 1e-80, 1 - _TINY), np.minimum(rho, 1 - _TINY)
    k, theta = np.arange(last), (rho / (1 - rho))[:, None]
    left = np.maximum(trials[:, None] - k, 0)
    ratios = left / (k + 1) * (mu[:, None] + k * theta)
    ratios /= 1 - mu[:, None] + np.maximum(left - 1, 0) * theta
    none = log_probability(np.zeros(len(mu)), trials, mu, rho)
    return np.exp(np.cumsum(np.column_stack([none, np.log(ratios + 1e-300)]), axis=1))


def quantile_residuals(
    events: np.ndarray,
    trials: np.ndarray,
    mu: np.ndarray,
    rho: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return Dunn and Smyth's randomised residuals, standard normal if the model is right."""
    mirrored = events > trials / 2
    count, p = np.where(mirrored, trials - events, events), np.where(mirrored, 1 - mu, mu)
    p, jitter = np.clip(p, _TINY, 1 - _TINY), rng.random(len(count))
    size = 1 / np.minimum(rho + (1 - rho) / trials, 1 - _TINY) - 1
    below, large = np.empty(len(count)), count > _MOST_TERMS
    share = (count + jitter - 0.5) / trials
    below[large] = special.betainc((p * size)[large], ((1 - p) * size)[large], share[large])
    for rows, last in _batches(count, ~large):
        mass = _masses(last, trials[rows], p[rows], rho[rows])
        counted = np.clip((count + jitter)[rows, None] - np.arange(last + 1), 0, 1)
        below[rows] = (mass * counted).sum(axis=1)
    return np.where(mirrored, -1, 1) * special.ndtri(np.clip(below, 1e-12, 1 - 1e-12))


def pearson_residuals(
    events: np.ndarray, trials: np.ndarray, mu: np.ndarray, rho: np.ndarray
) -> np.ndarray:
    variance = trials * mu * (1 - mu) * (1 + (trials - 1) * rho)
    return (events - trials * mu) / np.sqrt(np.maximum(variance, 1e-300))


def deviance_residuals(
    events: np.ndarray, trials: np.ndarray, mu: np.ndarray, rho: np.ndarray
) -> np.ndarray:
    """Compare each row with its own best mean at the same rho, which is not quite its share."""
    best = events / trials
    mixed = (events > 0) & (events < trials) & (rho > 0)
    y, n, tau = events[mixed], trials[mixed], special.logit(np.minimum(rho[mixed], 1 - _TINY))
    # The best mean lies between the share and one half.
    outer, inner = special.logit(y / n), np.zeros(len(y))
    for _ in range(30 * bool(len(y))):
        middle = (outer + inner) / 2
        outward = row_terms(y, n, LINKS["logit"].tails(middle), tau).eta * outer > 0
        outer, inner = np.where(outward, outer, middle), np.where(outward, middle, inner)
    best[mixed] = special.expit(inner)
    gap = log_probability(events, trials, best, rho) - log_probability(events, trials, mu, rho)
    return np.sign(best - mu) * np.sqrt(2 * np.maximum(gap, 0))


def draw_prevalence(mu: np.ndarray, rho: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    size = 1 / np.clip(rho, _TINY, 1 - 1e-9) - 1
    p = np.clip(mu, _TINY, 1 - _TINY)
    return np.where(rho > _TINY, rng.beta(p * size, (1 - p) * size), mu)


def draw_counts(
    trials: np.ndarray, mu: np.ndarray, rho: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return rng.binomial(trials.astype(np.int64), draw_prevalence(mu, rho, rng))
