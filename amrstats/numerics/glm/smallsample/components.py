"""Inference that allows for variances which were estimated from few rows or groups.

The working model's covariance V is linear in its components theta: each rho, and each random
term's variances and covariances. With C the covariance of the errors in (beta, u), and Phi its
block for beta:

1. Maximum likelihood puts theta too low. The adjusted profile (Cox and Reid, 1987), which is
   REML here, adds log det(Phi) / 2 to the log-likelihood. One step of Fisher scoring on it, from
   the maximum, reaches REML's estimate in a balanced design (Rao, 1971).
2. The estimates keep the maximum's weights. Their errors' covariance is then linear in theta, so
   it gains the step times the slope of C.
3. Its variance v is itself uncertain, so its reference is t on 2 v^2 / Var(v) degrees of freedom
   (Satterthwaite, 1946; Giesbrecht and Burns, 1985). Var(v) comes from REML's information.
   With one rho and few rows, the generalised interval of `numerics.pivot` takes its place.

Rare and erratic shares are skewed, and their likelihood tells more than their variance does. So
without random terms, the slope of C is rescaled as C would be to equal the fit's own covariance.

No variance goes below 0, so no error is smaller than the binomial one. Where the data would take
it lower, Var(v) is that of the lower estimate, and the degrees of freedom rise accordingly.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from amrstats.numerics.glm.matrices import positive_root, product
from amrstats.numerics.glm.smallsample.reml import Local, Restricted
from amrstats.numerics.glm.smallsample.working import Combination, Working
from amrstats.numerics.pivot import chi_squares, matched_error

# A variance is taken as known past this many levels, or this many rows and rows per coefficient.
# Intervals would widen by under 2%.
MANY_LEVELS, MANY_ROWS, ROWS_PER_COEFFICIENT = 100, 500, 50
# Past this many cells in the slopes of C, the levels of a dispersion formula share one correction.
_MOST_CELLS = 20_000_000
# Past this many coefficients, all axes of C are rescaled alike.
_MOST_AXES = 200
# Past this many rows, the pivot and Satterthwaite agree.
_PIVOT_ROWS = 100
# A component with fewer degrees of freedom than this is not estimable.
_NO_DF = 0.05
# With these, an interval is 165 standard errors wide on each side: no claim at all.
_NO_CLAIM = 0.5


@dataclass(frozen=True)
class Components:
    """The correction. Its matrices are in working coordinates, and theta has each rho first."""

    columns: np.ndarray  # those of the random terms' design that take part
    turn: np.ndarray  # from the coefficients and these columns to working coordinates
    gain: np.ndarray  # a root of the covariance that is added
    slopes: np.ndarray  # of C in each component
    patterns: np.ndarray  # the slopes in each component of the terms' G, as one block diagonal
    cells: np.ndarray  # the rows of the dispersion's design that have a rho each
    step: np.ndarray  # from the maximum's theta to the adjusted one
    shortfall: np.ndarray  # from there to where it would be without bounds
    error: np.ndarray  # a root of theta's covariance
    df: np.ndarray  # of each component
    # At each of the pivot's quantiles: rho's step from the adjusted one, a factor on the variance,
    # and the residual df. It is empty unless there is one rho, and few rows.
    pivot: np.ndarray = field(default_factory=lambda: np.zeros((3, 0)))

    @property
    def least_df(self) -> float:
        return float(max(self.df[self.df > _NO_DF].min(initial=np.inf), _NO_CLAIM))

    @property
    def added_root(self) -> np.ndarray:
        """A root of what the coefficients' covariance gains."""
        return self.turn[: len(self.turn) - len(self.columns)] @ self.gain

    def keeping(self, effects: np.ndarray) -> "Components":
        """Forget all that describes the levels whose effects are not marked."""
        kept, fixed = effects[self.columns], np.array(self.turn.shape) - len(self.columns)
        rows, axes = (np.append(np.ones(count, bool), kept) for count in fixed)
        return replace(
            self,
            columns=self.columns[kept],
            turn=self.turn[np.ix_(rows, axes)],
            gain=self.gain if kept.all() else positive_root(self.gain[axes] @ self.gain[axes].T),
            slopes=self.slopes[:, axes][:, :, axes],
        )

    def by_component(self, dispersion: np.ndarray, rho: np.ndarray) -> np.ndarray:
        """Return the slope of each row's rho in each of its components."""
        count = int((~self.patterns.any(axis=(1, 2))).sum())
        return _by_cell(dispersion, rho, self.cells)[:, :count]

    def widen(self, of: Combination, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the variance and degrees of freedom, given the asymptotic variance."""
        c = product(of.fixed, self.turn[: of.fixed.shape[1]])
        if of.known is not None:
            c += of.known[:, self.columns] @ self.turn[of.fixed.shape[1] :]
        direct, start = np.zeros((len(c), len(self.step))), 0
        if of.scatter is not None:
            direct[:, : of.scatter.shape[1]] = of.scatter
        for moments in of.unseen:
            block = slice(start, start := start + moments.shape[1])
            direct += np.einsum("iab,kab->ik", moments, self.patterns[:, block, block])
        variance = variance + (product(c, self.gain) ** 2).sum(axis=1) + direct @ self.step
        slopes = direct + np.array([(product(c, part) * c).sum(axis=1) for part in self.slopes]).T
        if self.pivot.size and of.scatter is None:
            return self._by_pivot(variance, slopes[:, 0])
        # As if the variance were a known part plus `estimated`, a mean square on `least` df.
        least = self.least_df
        if least == np.inf:
            return variance, np.full(len(c), np.inf)
        estimated = np.linalg.norm(slopes @ self.error, axis=1) * np.sqrt(least / 2)
        estimated = np.clip(estimated + slopes @ self.shortfall, 0, estimated)
        share = estimated / np.maximum(variance, 1e-300)
        if of.known is None and of.scatter is None:
            return variance, 1 / np.clip(share**2 / least, 1e-300, 1)
        # A predicted effect's variance is a difference of mean squares. Near 0, Satterthwaite's
        # df vanish, so Howe's (1974) limits take over.
        excess = 1 - (special.ndtri(0.975) / special.stdtrit(least, 0.975)) ** 2
        variance = variance * (1 + np.maximum(share - 1, 0) * excess)
        return variance, least / np.clip(share**2, 1e-300, 1)

    def _by_pivot(self, variance: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Raise the variance to the pivot's, or if that is the lower, raise the df to match it."""
        steps, factors, (df, *_) = self.pivot
        error = matched_error((variance + np.outer(steps, slope)) * factors[:, None], df)
        reach = special.stdtrit(df, 0.975) * error / np.sqrt(variance + 1e-300)
        grid = np.linspace(1e-12, 1 / df, 100)
        inverse = np.interp(reach, special.stdtrit(1 / grid, 0.975), grid)
        return np.maximum(variance, error**2), 1 / inverse


def adjust_components(working: Working, dispersion: np.ndarray) -> Components | None:
    """Return the correction, or None if every variance is as good as known."""
    p = working.design.shape[1]
    few = [term.levels <= MANY_LEVELS * (1 + 2 * term.smooth) for term in working.terms]
    cells = _cells(working, dispersion)
    by_cell = _by_cell(dispersion, working.scatter, cells)
    rows = working.repeats @ ((by_cell > 0) & (working.by_scatter > 0)[:, None])
    if not all(few) or not rows.any() or rows.min() > MANY_ROWS + ROWS_PER_COEFFICIENT * p:
        by_cell = by_cell[:, :0]
    grouped = any(taken and not t.smooth for t, taken in zip(working.terms, few, strict=True))
    if not p or not (by_cell.size or grouped):
        return None
    model = Restricted(working, by_cell, few)
    theta, before = model.theta, model.at(model.theta)
    # The likelihood's own score is 0 at its maximum, unless that lies on a bound.
    precision = np.linalg.inv(before.covariance[:p, :p]) if working.terms else np.eye(p)
    adjustment = np.einsum("ab,kab->k", precision, before.slopes[:, :p, :p])
    on_bound = np.minimum(model.squares() - before.expected, adjustment)
    score = np.where(model.at_zero, on_bound, adjustment) / 2
    step, unbounded = _scoring_step(before, score, np.where(model.is_variance, -theta, -np.inf))
    adjusted = model.feasible(theta + step)
    plenty = (before.df[model.is_variance & ~model.held] > 2 * MANY_LEVELS).all()
    after = before if plenty else model.at(adjusted)
    slopes, gain = after.slopes, positive_root(np.tensordot(adjusted - theta, before.slopes, 1))
    if not working.terms:
        slopes, gain = _rescaled(slopes, gain, working.forward)
    estimable = after.df > _NO_DF
    df = np.where(estimable, after.df, 0)
    if not estimable.any() and (working.repeats == 0).sum() > 1:
        df[:] = _NO_CLAIM  # empty rows before a full one may be a trend, or a single outbreak
    one_rho = len(cells) == 1 and not working.terms and estimable.all()
    unequal = np.ptp(working.by_scatter) > 0  # or else Satterthwaite's t is exact
    pivoted = one_rho and unequal and p < working.repeats.sum() <= _PIVOT_ROWS
    return Components(
        model.columns,
        model.turn,
        gain,
        slopes,
        model.patterns,
        cells,
        adjusted - theta,
        theta + unbounded - adjusted,
        _inverse_root(after.information, estimable),
        np.where(model.is_variance, df, np.inf),
        _pivot(working, adjusted[0]) if pivoted else np.zeros((3, 0)),
    )


def _pivot(working: Working, adjusted: float) -> np.ndarray:
    """Find the rho at which Pearson's statistic Q takes each quantile. 1 / Q is nearly linear."""
    x, df = working.design, working.repeats.sum() - working.design.shape[1]
    binomial = working.variance - working.by_scatter * working.scatter
    rhos = np.append(0, np.geomspace(1e-7, 1e5, 49))
    roots = np.sqrt(working.repeats / (binomial + np.outer(rhos, working.by_scatter)))
    axes, scaled = np.linalg.qr(roots[:, :, None] * x)[0], roots * working.score * working.variance
    left = scaled - np.einsum("kia,ka->ki", axes, np.einsum("kia,ki->ka", axes, scaled))
    statistic, targets = (left**2).sum(axis=1) + 1e-200, chi_squares(df)
    # Rows of one isolate bound no rho. But it is at most 1, times the allowance that t makes.
    steps = np.minimum(np.interp(1 / targets, 1 / statistic, rhos), np.maximum(df / targets, 1))
    steps -= adjusted
    return np.array([steps, np.minimum(statistic[0] / targets, 1), np.full(len(steps), df)])


def _rescaled(
    slopes: np.ndarray, gain: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Stretch the working coordinates until C, which is I there, has this root."""
    if len(root) > _MOST_AXES:
        ratio = (root**2).sum() / len(root)
        return slopes * ratio, gain * np.sqrt(ratio)
    axes, size, _ = np.linalg.svd(root, full_matrices=False)
    stretch = (axes * size) @ axes.T
    return stretch @ slopes @ stretch, stretch @ gain


def _cells(working: Working, dispersion: np.ndarray) -> np.ndarray:
    """Return the dispersion's distinct rows if each has a rho of its own, or else none."""
    if not dispersion.size or (dispersion == dispersion[0]).all():
        return dispersion[: int(dispersion.size > 0)]
    cells = np.unique(dispersion, axis=0)
    own = len(cells) <= dispersion.shape[1]
    return cells if own and len(cells) * working.design.shape[1] ** 2 < _MOST_CELLS else cells[:0]


def _by_cell(dispersion: np.ndarray, rho: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Without cells, the one component is a factor on every row's rho."""
    if not len(cells):
        return rho[:, None]
    return np.array([(dispersion == cell).all(axis=1) for cell in cells], float).T


def _scoring_step(
    here: Local, score: np.ndarray, lowest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the step that keeps each variance at 0 or more, and the step that need not."""
    free, held, steps = here.df > _NO_DF, np.zeros(len(score)), []
    while True:
        root = _inverse_root(here.information, free)
        steps.append(held + root @ (root.T @ (score - here.information @ held)))
        if not (below := free & (steps[-1] < lowest)).any():
            return steps[-1], steps[0]
        free, held = free & ~below, np.where(below, lowest, held)


def _inverse_root(information: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Leave out the directions in which components cannot be told apart."""
    scale = information.diagonal()[free] ** -0.5
    size, axes = np.linalg.eigh(information[np.ix_(free, free)] * np.outer(scale, scale))
    root = np.zeros((len(free), (size > 1e-6).sum()))
    root[free] = scale[:, None] * axes[:, size > 1e-6] / np.sqrt(size[size > 1e-6])
    return root
