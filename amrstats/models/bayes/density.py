"""The posterior's log-density and gradient, in coordinates where it is nearly a standard normal.

Given the scales (the random intercept's SD, the horseshoe's), a second-order expansion of the
log-likelihood and the priors make a normal distribution, and the sampler's point is a draw from
it in standard units. So there is no funnel, whether the data say much of a group or little. The
expansion sets only the coordinates: the density is exact.

A point holds the coefficients' coordinates, the groups', the log SD if there are groups, and
the horseshoe's global and local log scales if there is one.

The gradient is written out, in loops, because one such function serves every model and compiles
in a fraction of the time that PyTensor takes over each model's graph.
"""

import math

import numpy as np
from numba import njit

from amrstats.models.bayes.target import LINK_CODES, Target

_LOGIT, _PROBIT = LINK_CODES["logit"], LINK_CODES["probit"]
# Below this rho, differences of log-gamma functions would lose their digits.
_LEAST_RHO = 1e-8
_TINY = 1e-250

_compiled = njit(cache=True, error_model="numpy", nogil=True)
# Sums in any order can use the processor's vector instructions.
_summing = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_summing
def _dot(a: np.ndarray, b: np.ndarray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@njit("f8[::1](f8[::1], i8)", cache=True)
def _vector(packed: np.ndarray, i: int) -> np.ndarray:
    return packed[int(packed[4 * i]) : int(packed[4 * i + 1])]


@njit("f8[:, ::1](f8[::1], i8)", cache=True)
def _matrix(packed: np.ndarray, i: int) -> np.ndarray:
    return _vector(packed, i).reshape((int(packed[4 * i + 2]), int(packed[4 * i + 3])))


@_compiled
def _unpack(packed: np.ndarray) -> Target:
    """Undo `Target.packed`, without copying."""
    m, v, p = _matrix, _vector, packed
    return Target(
        m(p, 0), m(p, 1), m(p, 2), m(p, 3), m(p, 4), m(p, 5),
        v(p, 6), v(p, 7), v(p, 8), v(p, 9), v(p, 10),
        v(p, 11), v(p, 12), v(p, 13), v(p, 14),
        v(p, 15), v(p, 16), v(p, 17), v(p, 18),
    )  # fmt: skip


@_compiled
def _add(total: np.ndarray, factor: float, values: np.ndarray, count: int) -> None:
    for i in range(count):
        total[i] += factor * values[i]


@_summing
def _solve(root: np.ndarray, values: np.ndarray, result: np.ndarray, count: int) -> None:
    for i in range(count):
        known = 0.0
        for j in range(i):
            known += root[i, j] * result[j]
        result[i] = (values[i] - known) / root[i, i]


@_compiled
def _solve_transposed(root: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(root) - 1, -1, -1):
        values[i] /= root[i, i]
        _add(values, -values[i], root[i], i)


@_compiled
def _log_gamma(x: float) -> tuple[float, float, float]:
    """Return log(gamma(x) * f) less x and a constant, digamma(x), and the factor f."""
    factor, digamma, steps = 1.0, 0.0, 0.0
    if x < 6:  # six steps of the recurrence, in pairs: (x + k)(x + 5 - k) = t + k(5 - k)
        t, steps = x * (x + 5), 6.0
        factor = t * (t + 4) * (t + 6)
        digamma = -(2 * x + 5) * (t * (3 * t + 20) + 24) / factor
    z = x + steps
    log_z, v = math.log(z), 1 / z
    w = v * v
    value = (z - 0.5) * log_z - steps + v * (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680)))
    digamma += log_z - 0.5 * v - w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w / 240)))
    return value, digamma, factor


@_compiled
def _log_rising(a: float, count: float) -> tuple[float, float, float]:
    """Return `_log_gamma` at a + count over that at a."""
    if count == 0:
        return 0.0, 0.0, 1.0
    high, low = _log_gamma(a + count), _log_gamma(a)
    return high[0] - low[0], high[1] - low[1], low[2] / high[2]


@_compiled
def _inverse_link(link: float, eta: float) -> tuple[float, float, float]:
    """Return mu, 1 - mu, and the slope of mu."""
    if link == _LOGIT:
        odds = math.exp(min(eta, 500.0))
        nu = 1 / (1 + odds)
        return odds * nu, nu, odds * nu * nu
    if link == _PROBIT:
        x = eta / math.sqrt(2.0)
        return math.erfc(-x) / 2, math.erfc(x) / 2, math.exp(-x * x) / math.sqrt(2 * math.pi)
    hazard = math.exp(min(eta, 500.0))
    return -math.expm1(-hazard), math.exp(-hazard), hazard * math.exp(-hazard)


@_compiled
def _row(
    events: float, trials: float, link: float, eta: float, tau: float, overdispersed: bool
) -> tuple[float, float, float]:
    """Return a row's log-likelihood without log C(n, y), and its slopes in both predictors."""
    mu, nu, slope = _inverse_link(link, eta)
    mu, nu, others = mu + _TINY, nu + _TINY, trials - events
    if not overdispersed:
        value = events * math.log(mu) + others * math.log(nu)
        return value, slope * (events / mu - others / nu), 0.0
    theta = math.exp(min(tau, 60.0))
    phi = 1 / (theta + _LEAST_RHO)
    a, b, c = _log_rising(mu * phi, events), _log_rising(nu * phi, others), _log_rising(phi, trials)
    value = a[0] + b[0] - c[0] + math.log(a[2] / c[2] * b[2])
    return value, slope * phi * (a[1] - b[1]), (c[1] - mu * a[1] - nu * b[1]) * phi * phi * theta


@_compiled
def row_values(
    events: np.ndarray, trials: np.ndarray, link: float, eta: np.ndarray, tau: np.ndarray
) -> np.ndarray:
    """Return `_row`'s value for a column per draw. The binomial's `tau` has no columns."""
    values, overdispersed = np.zeros_like(eta), tau.shape[1] > 0
    for i in range(eta.shape[0]):
        for j in range(eta.shape[1]):
            spread = tau[i, j] if overdispersed else 0.0
            values[i, j] = _row(events[i], trials[i], link, eta[i, j], spread, overdispersed)[0]
    return values


@_compiled
def _log_likelihood(
    at: Target, coef: np.ndarray, effects: np.ndarray, by_coef: np.ndarray, by_effect: np.ndarray
) -> float:
    """Return the log-likelihood less a constant, and add its gradient to `by_*`."""
    p, q, link, total = at.design.shape[1], at.dispersion.shape[1], at.constants[0], 0.0
    spread, by_spread = coef[p:], by_coef[p:]
    for i in range(len(at.events)):
        eta = at.offset[i] + _dot(at.design[i], coef, p)
        if len(effects):
            eta += effects[int(at.groups[i])]
        tau, weight = _dot(at.dispersion[i], spread, q), at.weights[i]
        value, slope, by_tau = _row(at.events[i], at.trials[i], link, eta, tau, q > 0)
        total, slope = total + weight * value, weight * slope
        _add(by_spread, weight * by_tau, at.dispersion[i], q)
        _add(by_coef, slope, at.design[i], p)
        if len(effects):
            by_effect[int(at.groups[i])] += slope
    return total


@_compiled
def _normal_given_scales(
    at: Target, precisions: np.ndarray, sd: float
) -> tuple[np.ndarray, np.ndarray]:
    """Integrate the groups out: return L and y, for a precision L L' and a mean y / L'."""
    k, root, pull = len(at.pull), at.root, at.pull.copy()
    if len(precisions) or len(at.coupling):
        root = at.information.copy()
        for i in range(len(precisions)):
            root[int(at.shrunk[i]), int(at.shrunk[i])] += precisions[i]
        for g in range(len(at.coupling)):
            row, own = at.coupling[g], at.group_information[g] + 1 / (sd * sd)
            _add(pull, -at.group_pull[g] / own, row, k)
            for j in range(k):
                factor = row[j] / own
                for i in range(j + 1):
                    root[j, i] -= factor * row[i]
        for j in range(k):  # Cholesky, in place
            _solve(root, root[j], root[j], j)
            root[j, j] = math.sqrt(root[j, j] - _dot(root[j], root[j], j))
    _solve(root, pull, pull, k)
    return root, pull


@_compiled
def _sensitivity(
    root: np.ndarray, y: np.ndarray, point: np.ndarray, v: np.ndarray, t: np.ndarray
) -> tuple[float, float]:
    """Return how the density changes as a vector t joins the pull, and t t' the precision.

    `v` is the coefficients' gradient over L. `t` is overwritten.
    """
    _solve(root, t, t, len(t))
    by_pull, by_precision = 0.0, 0.0
    for i in range(len(t)):
        by_precision -= t[i] * (t[i] / 2 + point[i] * (by_pull + t[i] * v[i] / 2))
        by_pull += t[i] * v[i]
    return by_pull, by_precision - by_pull * _dot(t, y, len(t))


@_compiled
def evaluate(
    point: np.ndarray, packed: np.ndarray, with_data: bool
) -> tuple[float, np.ndarray, np.ndarray, float, np.ndarray]:
    """Return the log-density, its gradient, the standardised coefficients, the SD and effects.

    Without `with_data` the rows are passed over, for a caller who wants only the last three.
    """
    at = _unpack(packed)
    k, groups, shrunk = len(at.pull), len(at.coupling), len(at.shrunk)
    group_scale, log_global, slab = at.constants[2], at.constants[3], at.constants[4]
    at_sd = k + groups
    at_global = at_sd + min(groups, 1)
    value, gradient = 0.0, np.zeros(len(point))
    for i in range(at_global, len(point)):  # half-Cauchy, on the log scale
        value -= abs(point[i]) + math.log(1 + math.exp(-2 * abs(point[i])))
        gradient[i] = -math.tanh(point[i])

    sd = at.constants[1] * math.exp(point[at_sd]) if groups else 1.0
    precisions, scale = np.zeros(shrunk), at.scale.copy()
    for i in range(shrunk):
        log_scale = log_global + point[at_global] + point[at_global + 1 + i]
        precisions[i] = math.exp(-2 * log_scale) + 1 / (slab * slab)
        scale[int(at.shrunk[i])] = 1 / math.sqrt(precisions[i])
    root, y = _normal_given_scales(at, precisions, sd)
    coef, effects = y.copy(), np.zeros(groups)
    _add(coef, 1.0, point, k)
    _solve_transposed(root, coef)

    by_coef, by_effect, by_log_sd = np.zeros(k), np.zeros(groups), 0.0
    for j in range(k):
        z, df = (_dot(at.loadings[j], coef, k) - at.centre[j]) / scale[j], at.df[j]
        value -= (df + 1) / 2 * math.log1p(z * z / df) + math.log(scale[j] * root[j, j])
        _add(by_coef, -(df + 1) * z / (df + z * z) / scale[j], at.loadings[j], k)
    for g in range(groups):
        own = at.group_information[g] + 1 / (sd * sd)
        centre = (at.group_pull[g] - _dot(at.coupling[g], coef, k)) / own
        effects[g] = centre + point[k + g] / math.sqrt(own)
        z = effects[g] / sd
        value -= (z * z + math.log(own * sd * sd)) / 2
        by_effect[g] = -z / sd
        by_log_sd += z * z - 1
    if not with_data:
        return value, gradient, coef, sd, effects
    value += _log_likelihood(at, coef, effects, by_coef, by_effect)

    # The chain rule, back from the effects to the coefficients and on to the scales.
    for g in range(groups):
        own = at.group_information[g] + 1 / (sd * sd)
        _add(by_coef, -by_effect[g] / own, at.coupling[g], k)
    _solve(root, by_coef, gradient, k)
    for g in range(groups):
        own = at.group_information[g] + 1 / (sd * sd)
        gradient[k + g] = by_effect[g] / math.sqrt(own)
        by_pull, by_precision = _sensitivity(root, y, point, gradient, at.coupling[g].copy())
        by_own = (by_precision + by_pull * at.group_pull[g]) / own - 0.5
        by_own -= by_effect[g] * (effects[g] - point[k + g] / math.sqrt(own) / 2)
        by_log_sd -= 2 * by_own / (own * sd * sd)
    if groups:
        z = sd / group_scale
        value += point[at_sd] - z * z / 2
        gradient[at_sd] = by_log_sd + 1 - z * z
    for i in range(shrunk):
        j, axis = int(at.shrunk[i]), np.zeros(k)
        axis[j] = 1
        by_precision = _sensitivity(root, y, point, gradient, axis)[1]
        by_precision += (1 / precisions[i] - coef[j] * coef[j]) / 2
        by_log_scale = -2 * by_precision * (precisions[i] - 1 / (slab * slab))
        gradient[at_global] += by_log_scale
        gradient[at_global + 1 + i] += by_log_scale
    return value, gradient, coef, sd, effects
