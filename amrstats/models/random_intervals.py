"""Intervals for the random terms of a likelihood fit: their SDs, correlations and effects.

With m equal groups, the estimate of a variance s² is T - v, where v is what sampling alone gives a
group's effect and m T / (s² + v) is chi-squared on m - 1 degrees of freedom (Searle, Casella and
McCulloch, 1992). T is found from the variance's standard error, T sqrt(2 / m), which extends this
to any design. Unlike Wald's interval for log(s), it can reach 0, and stays finite there.
"""

import numpy as np
import pandas as pd
from scipy import special

from amrstats.models.random_terms import effect_index, spreads
from amrstats.models.specification import Specification
from amrstats.numerics.glm.regression import Estimate
from amrstats.numerics.shares.intervals import t_quantile

_NUDGE = 1e-6


def spread_table(
    spec: Specification, estimate: Estimate, level: float, asymptotic: bool
) -> pd.DataFrame:
    """Return `group`, `term`, `estimate`, `lower` and `upper` for each SD and correlation."""
    table, value = spreads(spec, estimate.theta)
    if estimate.effects is None:
        return table.assign(estimate=value, lower=value, upper=value)
    moves = _NUDGE * estimate.root[-len(estimate.theta) :].T
    up, down = (spreads(spec, estimate.theta + sign * moves)[1] for sign in (1, -1))
    se = np.linalg.norm(up - down, axis=0) / (2 * _NUDGE)
    groups, floor, start = [], [], 0
    for term in spec.random:
        own = estimate.effects.scatter[start : (start := start + len(term.back))]
        count = int(term.entries.max()) + 1
        groups += [term.size if term.smooth else len(term.levels)] * count
        floor += [*[own.mean()] * term.smooth, *(term.back**2 @ own), *np.zeros(count)][:count]
    m, is_sd = np.array(groups), table["term"].str.startswith("sd").to_numpy(bool)
    z = t_quantile(level, np.inf if asymptotic else np.maximum(m - 2, 1)) * [[-1], [1]]
    tails = [[(1 - level) / 2], [(1 + level) / 2]]
    total = np.maximum(np.maximum(2 * value * se * np.sqrt(m / 2), floor), value**2)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        excess = total * (m / special.chdtri(np.maximum(m - 1, 1), tails) - 1)
        sd = np.sqrt(np.maximum(value**2 + excess, 0))
        if asymptotic:
            sd = np.where(value > 0, value * np.exp(z * se / value), sd)
        fisher = np.tanh(np.arctanh(value) + z * se / (1 - value**2))
    lower, upper = np.where(is_sd, sd, np.where(np.abs(value) < 1 - 1e-9, fisher, [[-1], [1]]))
    return table.assign(estimate=value, lower=np.fmin(lower, value), upper=upper)


def effect_table(
    spec: Specification, estimate: Estimate, level: float, asymptotic: bool, centred: bool
) -> pd.DataFrame:
    """Return `group`, `level`, `term`, `estimate`, `lower` and `upper` for each effect."""
    table, matrix = effect_index(spec, centred)
    value = half = np.zeros(0)
    if (effects := estimate.effects) is not None and len(table):
        variance = effects.variance_of(matrix) + ((matrix @ effects.slope) ** 2).sum(axis=1)
        df = table.groupby("group")["level"].transform("nunique").to_numpy() - 1.0
        value = matrix @ effects.mode
        half = t_quantile(level, np.inf if asymptotic else df) * np.sqrt(variance)
    return table.assign(estimate=value, lower=value - half, upper=value + half)
