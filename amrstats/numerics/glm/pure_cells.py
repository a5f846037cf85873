"""Profiles for many separated coefficients at once, without a refit for any.

Rare resistance leaves many cells, such as hospitals, with no resistant isolate. A coefficient that
is infinite because of one such cell is bounded by that cell's rows. Their likelihood is kept whole.
The other rows matter only through the error u, of variance v, with which they fix the cell's
predictor. To third order they lose

    2 (exp(k u) - 1 - k u) / (k^2 v)

where k is their skewness. That is exact for a comparison with one other cell of rare events.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, special

from amrstats.numerics.glm.betabinomial import row_terms
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.regression import Estimate, Problem, moved


def cell_profiles(problem: Problem, estimate: Estimate, cutoff: np.ndarray) -> np.ndarray:
    """Return each coefficient's limits, where it loses `cutoff`, and its loss at 0; or NaN."""
    table = np.full((len(estimate.coef), 3), np.nan)
    separated = moved(problem.design, estimate.diverging)
    pure, live = problem.rows(separated), problem.rows(~separated)
    side = np.where(pure.events > 0, 1.0, -1.0)
    eta = pure.design @ estimate.coef + pure.offset
    if (found := _cells(pure.design @ estimate.diverging * side[:, None], eta)) is None:
        return table
    member, to_directions = found
    pull = estimate.diverging @ to_directions  # each coefficient's slope in each cell's predictor
    pull[np.abs(pull) < 1e-6 * np.abs(pull).max(axis=1, keepdims=True)] = 0
    table[estimate.separated & (pull > 0).any(axis=1) & (pull < 0).any(axis=1)] = -np.inf, np.inf, 0
    chosen = np.flatnonzero(estimate.separated & (np.count_nonzero(pull, axis=1) == 1))
    if not len(chosen):
        return table
    cell = np.abs(pull[chosen]).argmax(axis=1)
    pull, (owner, rows) = pull[chosen, cell], np.nonzero(member.T[cell])

    # Rows count towards their cell's predictor by the events that they would have.
    counts = member.T * pure.weights * pure.trials * np.exp(-np.minimum(np.abs(eta), 600))
    centres = (counts * side) @ pure.design / counts.sum(axis=1, keepdims=True)
    errors = centres[cell] @ estimate.coef_root - estimate.coef_root[chosen] / pull[:, None]
    variance = (errors**2).sum(axis=1)
    skew = _skewness(live, estimate, errors / np.maximum(variance, 1e-300)[:, None])
    # A rho that only these rows could tell of is free, and they lose least where it is 1.
    rho = np.nan_to_num(estimate.rho_at(pure.dispersion[rows]), nan=1)
    tau = special.logit(rho.clip(1e-30, 1 - 1e-12)) if pure.dispersion.size else None

    def at(retreat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bring each cell back from infinity; give the loss and how far its coefficient came."""
        tails = LINKS[problem.link].tails(eta[rows] - side[rows] * retreat[owner])
        terms = row_terms(pure.events[rows], pure.trials[rows], tails, tau)
        value, slope = (
            np.bincount(owner, pure.weights[rows] * part)
            for part in (terms.value, terms.eta * side[rows])
        )
        growth = np.maximum(skew * variance * slope, -1 + 1e-15)
        u = np.log1p(growth) / skew
        others = (growth - skew * u) / (skew**2 * np.maximum(variance, 1e-300))
        return 2 * (others - value), retreat + u

    far = np.full(len(chosen), np.abs(eta).max() + 20)
    limit = at(_bisect(lambda retreat: at(retreat)[0] > cutoff[chosen], far))[1]
    limit, zero = estimate.coef[chosen] - pull * limit, estimate.coef[chosen] / pull
    loss = at(_bisect(lambda retreat: at(retreat)[1] > zero, far))[0]
    table[chosen] = np.column_stack(
        [np.where(pull > 0, limit, -np.inf), np.where(pull > 0, np.inf, limit), loss.clip(0)]
    )
    return table


def _cells(patterns: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Find a cell for each diverging direction, such that every row is in one or in several.

    A row in several lies farther out than the others, and so says nothing more.
    """
    nearness = (np.abs(eta).min() / np.abs(eta)) ** 8
    order = linalg.qr(patterns.T * nearness, mode="r", pivoting=True)[1]
    to_directions = np.linalg.pinv(patterns[order[: patterns.shape[1]]])
    shares = patterns @ to_directions
    member = shares > 0.5
    if np.abs(shares - member).max() > 1e-5:
        return None
    return member & (member.sum(axis=1, keepdims=True) == 1), to_directions


def _skewness(live: Problem, estimate: Estimate, errors: np.ndarray) -> np.ndarray:
    mu = LINKS[live.link].inverse(live.design @ estimate.coef + live.offset)
    rho = np.nan_to_num(estimate.rho_at(live.dispersion))
    weights = live.weights * live.trials * mu * (1 - mu) / (1 + (live.trials - 1) * rho)
    moves = live.design @ (estimate.coef_root @ errors.T)
    squares = moves * moves
    skew = (weights * (1 - 2 * mu)) @ (squares * moves) / np.maximum(weights @ squares, 1e-300)
    return np.where(np.abs(skew) < 1e-4, 1e-4, skew)


def _bisect(passed: Callable[[np.ndarray], np.ndarray], far: np.ndarray) -> np.ndarray:
    near = np.zeros(len(far))
    for _ in range(32):
        beyond = passed(middle := (near + far) / 2)
        near, far = np.where(beyond, near, middle), np.where(beyond, middle, far)
    return near
