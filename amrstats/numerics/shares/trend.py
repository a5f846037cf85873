"""Trends in shares, allowing for the years' scatter about the line, for many series at once.

In year x, k of n isolates are resistant, and

    logit(mu) = a + b x,        Var(k) = n mu (1 - mu) (1 + (n - 1) rho).

This is Williams's (1982) quasi-binomial model: rho makes Pearson's statistic equal its degrees of
freedom, the years less 2, and b over its standard error is referred to Student's t. With equal n
that is the usual quasi-binomial test; with unequal n it keeps a large year from counting for more
than a year can, and the error also allows for the rhos that small years cannot rule out (see
`numerics.pivot`). Firth's (1993) adjustment keeps b finite when all the events fall in one year.

Counts are (series, years) arrays, with n = 0 where a series lacks a year.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.pivot import chi_squares, matched_error
from amrstats.numerics.shares.intervals import share

_MOST_STEPS, _TOLERANCE = 100, 1e-7
# When outbreaks make rare resistance erratic, a steep curve can pass through two of them by chance,
# and the test above rejects up to 20% of the time. A line through the empirical logits is not so
# misled, so t may be at most 1.1 + 0.3 / CV² times that line's, where CV is the years' SD over
# their mean. Steady series are thus left alone.
_LEEWAY = 1.1, 0.3


class Trends(NamedTuple):
    """Each series' log odds ratio for one unit of x; NaN with one year, or only one outcome."""

    slope: np.ndarray
    error: np.ndarray  # the standard error; NaN with two years, which cannot show their scatter
    least_error: np.ndarray  # what it would be if the isolates were independent
    df: np.ndarray
    rho: np.ndarray
    fitted: np.ndarray  # mu, by series and year

    @property
    def t(self) -> np.ndarray:
        return self.slope / self.error


class _Line(NamedTuple):
    """A weighted least-squares line through each row. Single values keep an axis of length 1."""

    slope: np.ndarray
    fitted: np.ndarray
    information: np.ndarray
    leverage: np.ndarray


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(-1, keepdims=True)


def weighted_line(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> _Line:
    part = weight / _total(weight)
    centred = x - _total(part * x)
    information = _total(weight * centred**2)
    slope = _total(weight * centred * y) / information
    leverage = part + weight * centred**2 / information
    return _Line(slope, _total(part * y) + slope * centred, information, leverage)


def _pearson(squares: np.ndarray, n: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """Return each year's part of Pearson's statistic, given its part if rho were 0."""
    return squares / (1 + np.maximum(n - 1, 0) * rho)


def _next_rho(squares: np.ndarray, n: np.ndarray, rho: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Take a Newton step on 1 / Pearson's statistic, which is nearly linear in rho."""
    parts = _pearson(squares, n, rho)
    statistic, fall = _total(parts), _total(_pearson(parts * (n - 1), n, rho))
    return np.clip(rho + np.nan_to_num(share((statistic - df) * statistic / df, fall)), 0, 1)


def _error(line: _Line, pearson: np.ndarray, df: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(_total(pearson), 1e-12) / df / line.information)


def _williams(k: np.ndarray, n: np.ndarray, x: np.ndarray, df: np.ndarray) -> Trends:
    """Fit by reweighted least squares. Single values keep an axis of length 1."""
    size = np.maximum(n, 1)
    eta = np.broadcast_to(special.logit(_total(k) / _total(n)), n.shape)
    rho, leverage = np.zeros(df.shape), np.zeros(n.shape)
    for step in range(_MOST_STEPS):
        mu = special.expit(np.clip(eta, -30, 30))
        variance = size * mu * (1 - mu)
        squares = (k - n * mu) ** 2 / variance
        # Whole steps in rho and in the line can chase one another round a cycle.
        rho += (_next_rho(squares, n, rho, df) - rho) / (1 + step // 10)
        working = eta + (k - n * mu + leverage * (0.5 - mu)) / variance
        line = weighted_line(x, working, _pearson(variance * (n > 0), n, rho))
        reach = np.abs((line.fitted - eta) * (n > 0)).max(-1, keepdims=True)
        eta = eta + (line.fitted - eta) / np.maximum(reach / 2, 1 + step // 20)
        leverage = line.leverage
        if reach.max(initial=0) < _TOLERANCE and step:
            break
    slope = weighted_line(x, eta, 1.0 * (n > 0)).slope
    error, least = _error(line, _pearson(squares, n, rho), df), _binomial_error(k, n, x, slope)
    pivoted = _pivoted_error((k - n * mu) / variance, variance * (n > 0), n, x, rho, df)
    return Trends(slope, np.maximum(error, pivoted), least, df, rho, mu)


def _binomial_error(k: np.ndarray, n: np.ndarray, x: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Return the standard error that goes with Cochran and Armitage's test."""
    mean = _total(k) / _total(n)
    line = weighted_line(x, k / np.maximum(n, 1) / (mean * (1 - mean)), n * mean * (1 - mean))
    error, z = line.information**-0.5, np.abs(line.slope) * np.sqrt(line.information)
    return np.where(z > 1, np.abs(slope) / np.maximum(z, 1), np.maximum(error, np.abs(slope)))


def _pivoted_error(
    residual: np.ndarray,
    precision: np.ndarray,
    n: np.ndarray,
    x: np.ndarray,
    rho: np.ndarray,
    df: np.ndarray,
) -> np.ndarray:
    """Return the slope's error, given each year's residual and binomial precision in log odds."""
    weight = _pearson(precision, n, rho)
    centred = x - _total(weight * x) / _total(weight)
    parts = _pearson(weight * centred**2, n, rho) / _total(weight * centred**2) ** 2
    binomial, by_rho, other, variances = _total(parts), _total(parts * (n - 1)), 0 * rho, []
    for target in chi_squares(df):
        for _ in range(2):
            line = weighted_line(x, residual, _pearson(precision, n, other))
            squares = precision * (residual - line.fitted) ** 2
            other = _next_rho(squares, n, other, target)
        # Years that scatter too little for any rho scale the binomial variance down.
        variances.append((binomial + by_rho * other) * np.minimum(_total(squares) / target, 1))
    return matched_error(np.array(variances), df)


def _empirical_logit_t(k: np.ndarray, n: np.ndarray, x: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Return Knapp and Hartung's (2003) t for a line through the years' own log odds."""
    # One correction for all years: with 0.5 each, zeros among growing numbers would seem a fall.
    size, mean = np.maximum(n, 1), _total(k) / _total(n)
    half = 0.5 * _total((n > 0) / size) / _total(n > 0)
    y = np.log((k / size + half) / (1 - k / size + half))
    steepness = 1 / (mean + half) + 1 / (1 - mean + half)
    weight, rho = n / (mean * (1 - mean) * steepness**2), np.zeros(df.shape)
    for _ in range(10):
        line = weighted_line(x, y, _pearson(weight, n, rho))
        squares = weight * (y - line.fitted) ** 2
        error, rho = _error(line, _pearson(squares, n, rho), df), _next_rho(squares, n, rho, df)
    return line.slope / error


def _squared_variation(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return the squared coefficient of variation of the years' shares, for the rarer outcome."""
    shares = share(k, n)
    mean = np.nanmean(shares, -1, keepdims=True)
    return np.nanvar(shares, -1, keepdims=True) / np.minimum(mean, 1 - mean) ** 2


def fit_trends(k: np.ndarray, n: np.ndarray, x: np.ndarray) -> Trends:
    """Fit every series. `x` holds the years, and `k` need not be whole.

    >>> found = fit_trends(np.array([[40, 52, 49, 70, 81]]), np.full((1, 5), 400), np.arange(5))
    >>> np.exp(found.slope).round(2), found.t.round(1)
    (array([1.22]), array([5.7]))
    """
    df = np.count_nonzero(n, axis=-1) - 2
    known = (df >= 0) & (k.sum(-1) > 0) & (k.sum(-1) < n.sum(-1))
    arrays = k[known], n[known], x - x.mean(), np.maximum(df[known, None], 1)
    fit = _williams(*arrays)
    leeway = _LEEWAY[0] + _LEEWAY[1] / np.maximum(_squared_variation(*arrays[:2]), 1e-6)
    most_t = np.maximum(leeway * np.sign(fit.slope) * _empirical_logit_t(*arrays), 1)
    error = np.maximum(fit.error, np.abs(fit.slope) / most_t)
    fit = fit._replace(error=np.where(df[known, None] > 0, error, np.nan))
    singles, fitted = np.full((5, len(k)), np.nan), np.full(k.shape, np.nan)
    singles[:, known], fitted[known] = np.hstack(fit[:5]).T, fit.fitted
    slope, error, least_error, freedom, rho = singles
    return Trends(slope, error, least_error, freedom, rho, fitted)
