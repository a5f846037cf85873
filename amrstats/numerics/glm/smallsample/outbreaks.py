"""The larger rhos that a few rows cannot rule out, and the coefficients under each.

Where rare resistance comes in outbreaks, most short series miss the large ones, so the mean and rho
are too low together. A t interval allows for a larger error, but not for a larger mean. So the
coefficients are refitted along a path of rising rho, and a point loses

    loss = 2 (l_max - l) * 1.96^2 / ((df + p) log(1 + t^2 / df))

where the factor makes the usual cutoff that of a t test in a linear model of p coefficients (Bates
and Watts, 1988). A row that is fitted as empty shows no scatter, and adds nothing to df (Lun and
Smyth, 2017). Limits at the normal score z take in each point's own Wald limits at sqrt(z^2 - loss).
That is a profile interval, with the likelihood taken as quadratic in the coefficients. If the rows'
errors are near normal, it lies inside the t interval, and changes nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from amrstats.numerics.glm.basis import orthonormal_basis
from amrstats.numerics.glm.betabinomial import row_terms
from amrstats.numerics.glm.family import Counts
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.regression import Estimate, Problem, moved, temper

# Past this many rows, rho is known well enough for the t interval.
_MANY_ROWS = 100
# Rows without any resistance rule out no rho. Past this one, every beta distribution is U-shaped:
# a row would have no resistant isolates, or no others.
_MOST_RHO = 0.5
# The path's points lie closest where it starts.
_PLACES = np.linspace(0, 1, 20) ** 1.5
_MOST_STEPS, _LONGEST_STEP, _TOLERANCE = 60, 2.0, 1e-3


class Outbreaks(NamedTuple):
    """Points along the path, one to a row."""

    rise: np.ndarray  # the part of the way to 1 that each row's rho has gone
    loss: np.ndarray
    coef: np.ndarray
    root: np.ndarray  # of the coefficients' covariance
    means: np.ndarray  # marks the coefficients that are a mean, like the intercept, and no contrast

    def within(self, level: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the coefficients that this level allows, and a root of the reach that is left."""
        room = self._room(level)
        for k in np.flatnonzero(room > 0):
            yield self.coef[k], self.root[k] * np.sqrt(room[k])

    def _room(self, level: float) -> np.ndarray:
        return special.chdtri(1, 1 - level) - self.loss

    def widest(self, level: float) -> tuple[int, float]:
        """Return the point at which a new row's own scatter reaches furthest, and its score."""
        room = self._room(level)
        k = int(np.argmax((self.rise + self.rise[1]) * room))
        return k, float(np.sqrt(room[k]))

    def limits(self, design: np.ndarray, level: float) -> np.ndarray:
        """Return the lower and upper limits of `design @ coef`."""
        limits = np.full((2, len(design)), np.nan)
        for coef, root in self.within(level):
            half = np.linalg.norm(design @ root, axis=1)
            limits = hull(limits, design @ coef + np.outer([-1, 1], half))
        return limits

    def p_values(self) -> np.ndarray:
        """Return the p-values that go with the coefficients' limits."""
        wald = self.coef**2 / ((self.root**2).sum(axis=2) + 1e-100)
        return special.chdtrc(1, (self.loss[:, None] + wald).min(axis=0))


def hull(limits: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the lower and upper limits that take in both intervals."""
    return np.array([np.fmin(limits[0], others[0]), np.fmax(limits[1], others[1])])


def unseen_outbreaks(problem: Problem, estimate: Estimate) -> Outbreaks | None:
    """Refit at every rho at once, by Newton's method from finite coefficients."""
    weights, rank = problem.weights, (~estimate.aliased).sum()
    if not isinstance(problem.family, Counts) or estimate.effects:
        return None
    scattered = problem.dispersion.size and (problem.trials > 1).any()
    if not scattered or not 0 < rank < weights.sum() <= _MANY_ROWS or len(weights) > _MANY_ROWS:
        return None
    rho = np.nan_to_num(estimate.rho_at(problem.dispersion))
    least = rho.min() + 1 / problem.trials.max()
    rise = least * ((1 + _MOST_RHO / least) ** _PLACES - 1)
    tau = special.logit(np.clip(rho + np.outer(rise, 1 - rho), 1e-15, 1 - 1e-9)).ravel()
    events, trials = (np.tile(counts, len(rise)) for counts in (problem.events, problem.trials))
    basis, added = orthonormal_basis(problem.design, problem.ridge), _added(problem, estimate)
    ridge = (basis.back.T * (0 if problem.ridge is None else problem.ridge)) @ basis.back
    start = basis.forward @ temper(problem, estimate)[0]
    x, point = basis.columns, np.tile(start, (len(rise), 1))
    # Separated rows inform only the diverging directions, and leave the rest as it would be.
    live, apart = (
        ~moved(problem.design, estimate.diverging),
        np.linalg.qr(basis.forward @ estimate.diverging)[0],
    )
    own = np.where(live[:, None], x, x @ apart @ apart.T)
    for _ in range(_MOST_STEPS):
        tails = LINKS[problem.link].tails((point @ x.T + problem.offset).ravel())
        shape = -1, len(rise), len(x)
        value, score, bend = np.reshape(row_terms(events, trials, tails, tau)[:3], shape) * weights
        both = np.reshape(tails[2:], shape) * added
        information = (own.T * np.abs(bend + both[2] + both[3])[:, None]) @ own + ridge
        size, axes = np.linalg.eigh(information)
        root = axes / np.sqrt(size.clip(1e-12))[:, None]
        pull = np.einsum("ka,kab->kb", (score + both[0] + both[1]) @ own - point @ ridge, root)
        if np.abs(pull).max() < _TOLERANCE:
            break
        step = np.einsum("kab,kb->ka", root, pull)
        point += step / np.maximum(np.abs(step @ x.T).max(axis=1) / _LONGEST_STEP, 1)[:, None]
    # At its own maximum, a separated row is as likely under one rho as under another.
    loss = ((point @ ridge) * point).sum(axis=1) - 2 * value[:, live].sum(axis=1)
    loss = (loss - loss.min()) * _calibration(problem, estimate, rank)
    constant = np.linalg.lstsq(x, np.ones(len(x)), rcond=None)[0]
    means = np.abs(basis.back @ constant - 1) < 1e-6
    return Outbreaks(rise, loss, point @ basis.back.T, basis.back @ root, means)


def _calibration(problem: Problem, estimate: Estimate, rank: int) -> float:
    """Return the factor on the loss. A full row expects at least one isolate of each kind."""
    mu = LINKS[problem.link].inverse(problem.design @ estimate.coef + problem.offset)
    rows = problem.weights @ np.minimum(problem.trials * np.minimum(mu, 1 - mu), 1)
    p = rank - estimate.diverging.shape[1]
    df = max(rows - p, 1)
    cutoff = (df + max(p, 1)) * np.log1p(special.stdtrit(df, 0.975) ** 2 / df)
    return special.chdtri(1, 0.05) / cutoff


def _added(problem: Problem, estimate: Estimate) -> np.ndarray:
    """Share half an isolate of each kind per diverging direction among the separated rows."""
    if not estimate.diverging.size:
        return np.zeros(len(problem.design))
    weights = problem.weights * moved(problem.design, estimate.diverging)
    axes = linalg.orth(problem.design @ estimate.diverging * np.sqrt(weights)[:, None])
    return (axes**2).sum(axis=1) / 2
