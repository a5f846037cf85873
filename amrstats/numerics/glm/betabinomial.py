"""The beta-binomial log-likelihood of each row, exact from rho = 0 to rho near 1.

With nu = 1 - mu and theta = rho / (1 - rho), y events in n trials have the log-likelihood

    log C(n, y) + y log(mu) + (n - y) log(nu) + F(y, theta/mu) + F(n - y, theta/nu) - F(n, theta)

where F(m, x) is the sum of log(1 + k x) over k < m. The binomial is the case F = 0. The mean's
predictor is called eta, and the dispersion's, log(theta) = logit(rho), is called tau.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.glm.links import Tails

# Below this x, differences of gamma functions cancel, and a series in x takes over.
_LOG_SMALL = np.log(2e-3)
# Past these, rho is 1 or mu is 0 to every digit, and the gamma functions would overflow.
_TAU_HUGE, _LOG_HUGE = 100.0, 320.0
_TABLE_COST = 1000  # in rows


class RowTerms(NamedTuple):
    """Each row's log-likelihood, without log C(n, y), and its derivatives."""

    value: np.ndarray
    eta: np.ndarray
    eta_eta: np.ndarray
    tau: np.ndarray
    eta_tau: np.ndarray
    tau_tau: np.ndarray


def row_terms(
    events: np.ndarray, trials: np.ndarray, tails: Tails, tau: np.ndarray | None
) -> RowTerms:
    """Evaluate the beta-binomial, or the binomial if `tau` is None."""
    log_mu, log_nu, slope_mu, slope_nu, bend_mu, bend_nu = tails
    others = trials - events
    value = events * log_mu + others * log_nu
    if tau is None:
        zero = np.zeros(len(value))
        score = events * slope_mu + others * slope_nu
        return RowTerms(value, score, events * bend_mu + others * bend_nu, zero, zero, zero)
    tau = np.minimum(tau, _TAU_HUGE)
    counts, logs = [events, others, trials], [tau - log_mu, tau - log_nu, tau]
    table = _tabled_products(trials, tau)
    parts = 3 if table is None else 2
    total, first, second = products = _log_products(
        np.array(counts[:parts]), np.array(logs[:parts])
    )
    whole = products[:, 2] if table is None else table
    events, others = events - first[0], others - first[1]
    cross_mu, cross_nu = second[0] * slope_mu, second[1] * slope_nu
    return RowTerms(
        value + (total[0] + total[1] - whole[0]),
        events * slope_mu + others * slope_nu,
        events * bend_mu + others * bend_nu + cross_mu * slope_mu + cross_nu * slope_nu,
        first[0] + first[1] - whole[1],
        -cross_mu - cross_nu,
        second[0] + second[1] - whole[2],
    )


def log_choose(n: np.ndarray | float, k: np.ndarray | float) -> np.ndarray:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def log_probability(
    events: np.ndarray, trials: np.ndarray, mu: np.ndarray, rho: np.ndarray
) -> np.ndarray:
    """Return the log-probability of each count, for any mu and rho from 0 to 1.

    >>> log_probability(*np.array([[5], [20], [0.25], [1e-15]])).round(5)
    array([-1.59785])
    """
    mu, rho = np.clip(mu, 1e-90, 1 - 2e-16), np.clip(rho, 1e-200, 1 - 2e-16)
    zero = np.zeros(len(events))
    tails = Tails(np.log(mu), np.log1p(-mu), zero, zero, zero, zero)
    return row_terms(events, trials, tails, special.logit(rho)).value + log_choose(trials, events)


def _tabled_products(trials: np.ndarray, tau: np.ndarray) -> np.ndarray | None:
    """Return F(n, theta) and its derivatives from a table of n, if that saves work."""
    most = trials.max(initial=0)
    if not most < len(trials) - _TABLE_COST or np.ptp(tau) > 1e-13 or (trials % 1).any():
        return None
    counts = np.arange(most + 1)
    return _log_products(counts, np.full(len(counts), tau[0])).take(trials.astype(np.intp), axis=1)


def _log_products(m: np.ndarray, log_x: np.ndarray) -> np.ndarray:
    """Return F(m, x) and its first two derivatives in log(x)."""
    small = log_x < _LOG_SMALL
    if small.all():
        return _by_series(m, np.exp(log_x))
    result = _by_gamma(m, np.minimum(np.maximum(log_x, _LOG_SMALL), _LOG_HUGE))
    if small.any():
        result[:, small] = _by_series(m[small], np.exp(log_x[small]))
    return result


def _by_gamma(m: np.ndarray, log_x: np.ndarray) -> np.ndarray:
    a = np.exp(-log_x)
    log_gamma, digamma, trigamma = _gamma_family(np.array([a, a + m]))
    once = a * (digamma[1] - digamma[0])
    twice = a * a * (trigamma[0] - trigamma[1])
    return np.array([log_gamma[1] - log_gamma[0] + m * log_x, m - once, once - twice])


def _gamma_family(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return log gamma (less a constant), digamma and trigamma, to about 1e-13.

    They share eight steps of the recurrence and Stirling's series, which makes this several
    times as fast as SciPy's three functions. The steps pair up: (x + k)(x + 7 - k) = t + k(7 - k).
    """
    t = x * (x + 7)
    p, q, r, s = 1 / t, 1 / (t + 6), 1 / (t + 10), 1 / (t + 12)
    pairs, width = p + q + r + s, 2 * x + 7
    z = x + 8
    log_z, v = np.log(z), 1 / z
    w = v * v
    log_gamma = (z - 0.5) * log_z - z + np.log(p * q * r * s)
    log_gamma += v * (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188))))
    digamma = log_z - 0.5 * v - width * pairs
    digamma -= w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w / 132))))
    trigamma = width * width * (p * p + q * q + r * r + s * s) - 2 * pairs
    trigamma += v + w * (0.5 + v * (1 / 6 - w * (1 / 30 - w * (1 / 42 - w * (1 / 30 - w / 13.2)))))
    return log_gamma, digamma, trigamma


def _by_series(m: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Euler-Maclaurin's sum, written in u = m x so that nothing cancels as x nears 0."""
    u = m * x
    log, r = np.log1p(u), 1 / (1 + u)
    near = np.minimum(u, 0.01)
    series = 1 / 5 - near * (1 / 6 - near * (1 / 7 - near / 8))
    series = near * (1 / 2 - near * (1 / 3 - near * (1 / 4 - near * series)))
    gap = np.where(u < 0.01, series, 1 - log / np.maximum(u, 0.01))  # 1 - log(1 + u) / u
    ur, r2, cube = u * r, r * r, x * x * x
    once, twice = x * ur * (1 + r) / 12, cube * (1 - r2 * r2) / 120
    total = m * (log - gap) - 0.5 * log - x * ur / 12 + cube * (1 - r2 * r) / 360
    first = m * gap - 0.5 * ur - once + twice
    second = m * (ur - gap) - 0.5 * ur * r - once - x * ur * r2 / 6
    return np.array([total, first, second + 3 * twice + cube * ur * r2 * r2 / 30])
