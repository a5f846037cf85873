"""Many yearly series side by side: a constant mix of places, and steps that they share."""

from typing import NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.shares.grouped import pair_codes
from amrstats.numerics.shares.intervals import share
from amrstats.numerics.shares.trend import Trends, weighted_line

_MOST_SWEEPS, _TOLERANCE = 500, 1e-4
# A step is judged within this many years on each side. Over more, a curve would pass for one.
_WINDOW = 4
# A series is hit by a step of this many standard errors.
_HIT = 2.0
# A step is shared if this many series are hit, of which this share moves the same way.
_FEWEST_HIT, _SHARE_HIT, _SHARE_ALIKE = 3, 0.4, 2 / 3


def constant_mix(
    k: np.ndarray, n: np.ndarray, series: np.ndarray, year: np.ndarray, stratum: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows' counts as they would be if each year had its series' whole mix of strata.

    This is direct standardisation, with logit(mu) = stratum + year to fill the gaps. A stratum that
    is seen in one year says nothing of change, and gets n = 0.
    """
    place, owner = pair_codes(stratum, series)
    seen = np.bincount(pair_codes(year, place)[1])
    n = np.where(seen[place] > 1, n, 0)
    k, width = np.minimum(k, n), year.max() + 1
    cell, size = series * width + year, np.bincount(place, n)
    level, shift = np.zeros(len(owner)), np.zeros((series.max() + 1) * width)
    for _ in range(_MOST_SWEEPS):
        reach = 0.0
        for effects, codes in ((level, place), (shift, cell)):
            mu = special.expit(level[place] + shift[cell])
            pull, bend = (
                np.bincount(codes, x, len(effects)) for x in (k - n * mu, n * mu * (1 - mu))
            )
            effects += np.clip(pull / (bend + 1e-9), -1, 1)
            reach = max(reach, np.max(np.abs(pull) / np.sqrt(bend + 1)))
        if reach < _TOLERANCE:
            break
    years = shift.reshape(-1, width)
    events = np.transpose(
        [np.bincount(owner, size * special.expit(level + y[owner])) for y in years.T]
    )
    shares = share(events, np.bincount(owner, size)[:, None])
    # Where a whole year had one outcome its effect is infinite, which the sweeps only approach.
    total, tested = (np.bincount(cell, x, len(shift)).reshape(years.shape) for x in (k, n))
    shares = np.select([total == 0, total == tested], [0.0, 1.0], shares)
    return n * shares[series, year], n


class Steps(NamedTuple):
    """For each series and year, a line with a step into that year; NaN where none can be fitted."""

    size: np.ndarray  # in log odds
    t: np.ndarray
    chance: np.ndarray  # of a hit in one direction, if there is no step
    slope: np.ndarray  # of the line, apart from the step


def fit_steps(k: np.ndarray, n: np.ndarray, x: np.ndarray, trends: Trends) -> Steps:
    """Regress each series' empirical logits on x and on a step, for each year in turn."""
    y, precision = np.log((k + 0.5) / (n - k + 0.5)), (k + 0.5) * (n - k + 0.5) / (n + 1) * (n > 0)
    weight = precision / (1 + np.maximum(n - 1, 0) * trends.rho[:, None])
    found = np.full((4, *n.shape), np.nan)
    for t in range(1, len(x)):
        near, after = slice(max(t - _WINDOW, 0), t + _WINDOW), 1.0 * (x >= x[t])
        df = np.count_nonzero(n[:, near], axis=1) - 3
        rows = (df > 0) & np.isfinite(trends.slope) & (n[:, t - 1 : t + 1] > 0).all(1)
        w = weight[rows, near]
        size, _, apart, residual = _step(x[near], after[near], y[rows, near], w)
        information = np.sum(w * apart**2, 1)
        scattered = np.sum(w * residual**2, 1) / df[rows] / information
        binomial = np.nansum(share((w * apart) ** 2, precision[rows, near]), 1) / information**2
        t_value, slope = (
            size / np.sqrt(np.maximum(scattered, binomial)),
            _step(x, after, y[rows], weight[rows])[1],
        )
        found[:, rows, t] = size, t_value, special.stdtr(df[rows], -_HIT), slope
    return Steps(*found)


def _step(x: np.ndarray, after: np.ndarray, y: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    """Return the step, the slope, the part of `after` that no line explains, and the residuals."""
    line, ramp = weighted_line(x, y, weight), weighted_line(x, after, weight)
    apart = after - ramp.fitted
    size = np.sum(weight * apart * y, 1) / np.sum(weight * apart**2, 1)
    slope = line.slope[:, 0] - size * ramp.slope[:, 0]
    return [size, slope, apart, y - line.fitted - size[:, None] * apart]


def shared_step(steps: Steps, among: np.ndarray, limit: float) -> tuple[int, np.ndarray] | None:
    """Return the year whose step hits most of these series one way, and the series that it hits.

    The chance of so many hits among independent series must be under `limit`.
    """
    t, best = steps.t[among], None
    count = np.isfinite(t).sum(0)
    chance = np.nansum(np.where(np.isnan(t), 0, steps.chance[among]), 0) / np.maximum(count, 1)
    for sign in (1, -1):
        hit = sign * t > _HIT
        hits = hit.sum(0)
        most = (hits >= np.maximum(_SHARE_HIT * count, _FEWEST_HIT)) & (2 * count > len(t))
        most &= (sign * t > 0).sum(0) >= _SHARE_ALIKE * count
        for year in np.flatnonzero(most & (special.bdtrc(hits - 1, count, chance) < limit)):
            strength = np.nanmedian(sign * t[:, year])
            if best is None or strength > best[0]:
                best = strength, int(year), among[hit[:, year]]
    return None if best is None else best[1:]
