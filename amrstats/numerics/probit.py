"""A prevalence whose probit is Gaussian, and binomial counts of it."""

import numpy as np
from scipy import special

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
# A site must keep a finite variance, even for a count that tells nothing new.
_LEAST_PRECISION = 1e-3


def expected_share(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return special.ndtr(mean / np.sqrt(1 + variance))


def empirical_probit(
    events: np.ndarray, trials: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probit of each observed share, kept finite, and its sampling variance."""
    return _probit_of((events + 0.375) / (trials + 0.75), trials + 0.75)


def _probit_of(share: np.ndarray, size: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    probit = special.ndtri(share)
    return probit, share * (1 - share) * 2 * np.pi * np.exp(probit**2) / size


def per_logit(probit: np.ndarray) -> np.ndarray:
    """How far the probit moves, near this value, for each unit that the logit does."""
    return special.ndtr(-probit) / _mills(probit)


def site(
    mean: np.ndarray, variance: np.ndarray, events: np.ndarray, trials: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gaussian factor (precision, shift) that acts on each prior as its count does.

    This is a step of expectation propagation. It is what frees small counts from the bias of an
    empirical probit.
    """
    others = trials - events
    mode, sampling = empirical_probit(events, trials)
    mode = (mode * variance + mean * sampling) / (variance + sampling)
    for _ in range(8):
        up, down = _mills(mode), _mills(-mode)
        curvature = events * up * (up + mode) + others * down * (down - mode) + 1 / variance
        mode += (events * up - others * down - (mode - mean) / variance) / curvature
    points = mode + _NODES[:, None] / np.sqrt(curvature)
    log_density = events * special.log_ndtr(points) + others * special.log_ndtr(-points)
    log_density += (_NODES[:, None] ** 2 - (points - mean) ** 2 / variance) / 2
    weights = _WEIGHTS[:, None] * np.exp(log_density - log_density.max(axis=0))
    centre = np.average(points, axis=0, weights=weights)
    spread = np.average((points - centre) ** 2, axis=0, weights=weights)
    precision = np.maximum(1 / spread - 1 / variance, _LEAST_PRECISION)
    return precision, centre * precision + (centre - mean) / variance


def _mills(probit: np.ndarray) -> np.ndarray:
    return np.exp(-(probit**2) / 2 - _LOG_ROOT_TWO_PI - special.log_ndtr(probit))


def count_limits(
    mean: np.ndarray, variance: np.ndarray, trials: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return mid-p prediction limits for the number of events in `trials`."""

    def at_most(count: np.ndarray) -> np.ndarray:
        # No more than k events occur if the (k + 1)th smallest of n standard normals exceeds the
        # probit, and that order statistic is close to normal (Blom, 1958).
        rank = np.clip(count, 0, trials - 1) + 1
        centre, spread = _probit_of((rank - 0.375) / (trials + 0.25), trials + 0.5)
        inside = special.ndtr((centre - mean) / np.sqrt(variance + spread))
        return np.where(count >= trials, 1.0, inside * (count >= 0))

    # Bisect for the first count whose mid-p passes each tail.
    tails = np.array([[1 - level], [1 + level]]) / 2
    low, high = np.zeros((2, len(trials))), trials + 1
    while (undecided := low < high).any():
        middle = (low + high) // 2
        above = at_most(np.stack([middle - 1, middle])).mean(axis=0) > tails
        low, high = np.where(undecided & ~above, middle + 1, low), np.where(above, middle, high)
    lower = np.minimum(low[0], trials)
    return lower, np.maximum(low[1] - 1, lower)
