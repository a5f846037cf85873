"""Backward selection by AIC, on the columns of one design."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from amrstats.numerics.glm.regression import Estimate, Problem, Start, fit, moved
from amrstats.numerics.glm.search import has_one_peak
from amrstats.numerics.glm.smallsample import correct

# A loss of log-likelihood that is only rounding, or the last of the way to an infinite maximum.
_NO_LOSS = 1e-6
# With this many rows' worth of evidence for a rho near 0, it has no second peak to jump to.
_MANY_ROWS = 50


class Step(NamedTuple):
    dropped: int | None  # None for the full model
    n_params: float
    llf: float
    aic: float


class Selection(NamedTuple):
    terms: list[int]
    columns: np.ndarray
    estimate: Estimate  # of problem.columns(columns)
    path: list[Step]
    unconverged: int  # refits that failed, and so could not be chosen


def backward(
    problem: Problem,
    terms: Sequence[Sequence[int]],
    *,
    held_by: Mapping[int, Collection[int]] | None = None,
    k: float = 2.0,
    full: Estimate | None = None,
    screen: bool = True,
    cluster: np.ndarray | None = None,
) -> Selection:
    """Drop the term that lowers -2 llf + k n_params most, until none does.

    `terms` lists the columns of each term that may go; other columns stay. Term i also stays
    while any term in `held_by[i]` does. `full` is the whole problem's fit, if it is at hand.
    With `screen`, a term is not refitted when its Wald statistic shows that it cannot win.
    With `cluster`, a term costs k times the sum of its design effects (Lumley and Scott, 2015).
    """
    full = full or fit(problem)
    select = partial(_backward, problem, terms, held_by or {}, k, full, screen, cluster)
    # A vague rho may have a second peak, and looking for it is most of a refit. If neither the
    # largest model nor the smallest has one, those between them are spared the search.
    if screen and has_one_peak(problem, full.start):
        found = select(one_peak=True)
        if has_one_peak(problem.columns(found.columns), found.estimate.start):
            return found
    return select(one_peak=False)


def _backward(
    problem: Problem,
    terms: Sequence[Sequence[int]],
    held_by: Mapping[int, Collection[int]],
    k: float,
    current: Estimate,
    screen: bool,
    cluster: np.ndarray | None,
    one_peak: bool,
) -> Selection:
    kept, columns = list(range(len(terms))), np.arange(problem.design.shape[1])
    remaining, unconverged = problem, 0

    def record(dropped: int | None, estimate: Estimate) -> Step:
        aic = k * estimate.n_params - 2 * estimate.llf
        return Step(dropped, estimate.n_params, estimate.llf, aic)

    path = [record(None, current)]
    while True:
        place = {column: i for i, column in enumerate(columns.tolist())}
        free = [i for i in kept if not any(j in kept for j in held_by.get(i, ()))]
        places = {i: [place[column] for column in terms[i]] for i in reversed(free)}
        guide = _Guide(remaining, current, one_peak)
        extra = _design_effects(remaining, current, cluster, places)
        least = {i: guide.least_loss(j) - k * (len(j) + extra[i]) for i, j in places.items()}
        best, gain = None, 0.0
        for term in sorted(places, key=least.__getitem__):
            if screen and least[term] >= -gain - _NO_LOSS:
                break
            rest = np.delete(columns, places[term])
            trial = fit(problem.columns(rest), guide.start_without(places[term]))
            step = record(term, trial)
            unconverged += not trial.converged
            # A wholly aliased term goes first, as in R: the model is the same without it.
            idle = trial.n_params == current.n_params
            change = np.inf if idle else path[-1].aic - step.aic + k * extra[term]
            if trial.converged and change > gain + _NO_LOSS:
                best, gain = (term, step, trial, rest), change
        if best is None:
            return Selection(kept, columns, current, path, unconverged)
        term, step, current, columns = best
        remaining = problem.columns(columns)
        kept.remove(term)
        path.append(step)


def _design_effects(
    problem: Problem, estimate: Estimate, cluster: np.ndarray | None, terms: dict[int, list[int]]
) -> dict[int, float]:
    """Return how many parameters each term counts for beyond its own, given the clusters."""
    if cluster is None:
        return dict.fromkeys(terms, 0.0)
    robust, extra = correct(problem, estimate, cluster)[0].coef_root, {}
    for term, columns in terms.items():
        ratio, _, rank, _ = np.linalg.lstsq(estimate.coef_root[columns], robust[columns])
        extra[term] = max(np.sum(ratio**2) - rank, 0.0)
    return extra


def _variance_near_binomial(problem: Problem, estimate: Estimate) -> float:
    """Return the variance of log(1 + (n - 1) rho) in the largest row, for one rho near 0.

    logit(rho) is then barely determined, but the rows' variances are, and only they matter.
    """
    n, live = problem.trials, ~moved(problem.design, estimate.diverging)
    rows = (problem.weights * n * (n - 1)) @ live / n.max() ** 2
    near = len(estimate.dispersion_coef) == 1 and n.max() * estimate.rho < 1
    return 2 / rows if near and rows >= _MANY_ROWS else np.inf


class _Guide:
    """What the quadratic approximation at a fit says about dropping some of its columns."""

    def __init__(self, problem: Problem, estimate: Estimate, one_peak: bool) -> None:
        self.estimate, self.design, self.one_peak = estimate, problem.design, one_peak
        self.entangled = (np.abs(estimate.null) > 1e-14).any(axis=1) | (not estimate.converged)
        self.unsure = estimate.separated | self.entangled
        self.penalised = problem.ridge is not None or problem.firth
        # A larger rho or sd can absorb a dropped term, as a normal model's variance does. The
        # loss is then m log(1 + Wald / m), where m = 2 / var(log variance) counts the rows.
        spread = estimate.root[len(estimate.coef) :]
        variances = [1 / len(problem.design)]
        if estimate.dispersion_coef.size:
            tau = problem.dispersion @ spread[: len(estimate.dispersion_coef)]
            variance = np.inf if estimate.flat.size else (tau**2).sum(axis=1).max()
            variances.append(min(variance, _variance_near_binomial(problem, estimate)))
        if estimate.effects is not None:
            pivots = np.unique(problem.random.pivots)
            errors = (spread[len(estimate.dispersion_coef) + pivots] ** 2).sum(axis=1)
            relative = 4 * errors / np.maximum(estimate.theta[pivots] ** 2, 1e-300)
            variances.append(relative.max() if relative.all() else np.inf)
        self.rows = max(0.5 / max(variances), 1.0)
        # A barely determined rho or sd can jump to another peak, so then every term is refitted.
        self.plain = one_peak or self.rows > 1
        # A safety factor, wider for few rows, where the approximation is at its worst.
        self.safety = 0.7 / (1 + 2 / np.sqrt(self.rows))

    def _move(self, columns: list[int]) -> np.ndarray:
        """Return the shortest whitened move that sets these coefficients to 0."""
        root, coef = self.estimate.root[columns], self.estimate.coef[columns]
        if len(columns) == 1:
            return root[0] * (coef[0] / (root[0] @ root[0]))
        sizes = np.linalg.norm(root, axis=1)
        return np.linalg.lstsq(root / sizes[:, None], coef / sizes)[0]

    def least_loss(self, columns: list[int]) -> float:
        """Return a cautious floor for the likelihood-ratio statistic."""
        if self.penalised or not columns or self.entangled[columns].any():
            return -np.inf
        if not self.plain or self.unsure[columns].any():
            return 0.0  # so the first term that costs nothing, as under separation, is the best
        move = self._move(columns)
        # A row's curvature falls by up to e for each unit that its logit moves (Bach, 2010), so
        # Wald's statistic overstates the loss for a rare level or a far outlier.
        shift = np.abs(self.design @ (self.estimate.coef_root @ move)).max() + 1e-6
        wald = move @ move * 2 * (np.expm1(-shift) + shift) / shift**2
        return self.safety * self.rows * np.log1p(wald / self.rows)

    def start_without(self, columns: list[int]) -> Start | None:
        if not columns or self.unsure[columns].any():
            return None
        estimate, move = self.estimate, self._move(columns)
        if move @ move > 100:
            return None
        coef = np.delete(estimate.coef - estimate.coef_root @ move, columns)
        return Start(coef, estimate.dispersion_coef, estimate.theta, self.one_peak)
