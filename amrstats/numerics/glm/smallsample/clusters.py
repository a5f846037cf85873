"""The bias-reduced sandwich (CR2), and its degrees of freedom.

In coordinates where the information is I, a cluster holds the part H of it, and its residuals are
too small by the factor (I - H)^(1/2). Its score is scaled up by as much (Bell and McCaffrey, 2002).
A combination's degrees of freedom match the first two moments of its estimated variance, if the
clusters had a random intercept of the size that their residuals show (Imbens and Kolesar, 2016).
With such intercepts, large clusters hide more of their error, and that bias is taken out too.

Along an axis that one cluster alone informs, such as its own coefficient, H is 1 and every score
is 0. The sandwich would claim that there is no error, so the model's variance stands in there.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from amrstats.numerics.glm.basis import blocks
from amrstats.numerics.glm.smallsample.components import Components
from amrstats.numerics.glm.smallsample.working import Combination, Working, compact

# Below this leverage in all, a cluster's scaling is taken to first order. Above _ALONE, it is 1.
_LIGHT, _ALONE = 0.05, 1 - 1e-7
# So many of the heaviest clusters enter the degrees of freedom one by one, and the rest as one
# pool. A cluster of very few isolates is always pooled, since a saved fit must not describe it.
_MOST_APART, _FEWEST_ISOLATES = 30, 5


@dataclass(frozen=True)
class Clusters:
    """The correction. Its matrices are in working coordinates, scaled as `turn` says."""

    turn: np.ndarray  # from the coefficients to working coordinates
    plain: np.ndarray  # a root of the coefficients' covariance without clusters
    alone: np.ndarray  # the axes that one cluster alone informs
    borrowed: np.ndarray  # a root of the variance along them that other clusters' scatter implies
    axes: np.ndarray  # each H's other axes, side by side
    leverage: np.ndarray  # along each of these
    owner: np.ndarray  # its cluster
    shifts: np.ndarray  # how one SD of each cluster's intercept moves the estimates
    all_shifts: np.ndarray  # a root of the sum of their squares, pooled clusters included
    pool: np.ndarray  # the covariance that the pooled clusters bring
    counts: np.ndarray  # the degrees of freedom of the pool, and of the intercepts' SD
    without: Components | None = None  # the correction of `plain`

    @property
    def least_df(self) -> float:
        return float(self.counts[1])

    def widen(self, of: Combination, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the variance and degrees of freedom, given the sandwich's variance."""
        c = of.fixed @ self.turn
        runs = blocks(len(c), c.shape[1] * len(self.shifts))
        mean, df = np.hstack([np.zeros((2, 0)), *(self._moments(c[run]) for run in runs)])
        if not self.alone.size:
            true = (c**2).sum(axis=1) + ((c @ self.all_shifts) ** 2).sum(axis=1)
            return variance * np.maximum(true / np.maximum(mean, 1e-300), 1), df
        own, borrowed = (((c @ part) ** 2).sum(axis=1) for part in (self.alone, self.borrowed))
        degenerate = own > 1e-8 * (c**2).sum(axis=1)
        least = ((of.fixed @ self.plain) ** 2).sum(axis=1)
        least, most_df = self.without.widen(of, least) if self.without else (least, np.inf)
        variance = np.where(degenerate, np.maximum(variance, least), variance)
        error = np.maximum(variance - own - borrowed, 0) / np.sqrt(df)
        error += (borrowed + own * self.borrowed.any()) / np.sqrt(self.least_df)
        mixed = (variance / np.maximum(error, 1e-100 * variance + 1e-300)) ** 2
        return variance, np.where(degenerate, np.minimum(np.maximum(mixed, 1), most_df), df)

    def _moments(self, c: np.ndarray) -> np.ndarray:
        """Return the sandwich's mean tr(S) and df tr(S)^2 / tr(S^2), for scores of covariance S."""
        count, along = len(self.shifts), c @ self.axes
        scaled = along / np.sqrt(1 - self.leverage)
        pulls, own = np.zeros((len(c), count, c.shape[1])), np.zeros((len(c), count))
        shifted = np.zeros_like(own)
        for g, shift in enumerate(self.shifts):
            mine = self.owner == g
            weighted = scaled[:, mine] * self.leverage[mine]
            pulls[:, g] = weighted @ self.axes[:, mine].T
            own[:, g] = (weighted * scaled[:, mine]).sum(axis=1)
            shifted[:, g] = scaled[:, mine] @ (shift @ self.axes[:, mine])
        spread, cross = pulls @ self.all_shifts, (pulls @ self.shifts.T) * shifted[:, None]
        s = spread @ spread.swapaxes(1, 2) - pulls @ pulls.swapaxes(1, 2)
        s -= cross + cross.swapaxes(1, 2)
        s[:, range(count), range(count)] += own + shifted**2
        pooled = ((c @ self.pool) * c).sum(axis=1)
        squares = (s**2).sum(axis=(1, 2)) + pooled**2 / self.counts[0]
        mean = np.trace(s, axis1=1, axis2=2) + pooled
        return np.array([mean, np.maximum(mean**2 / np.maximum(squares, 1e-300), 1)])


def adjust_clusters(
    working: Working,
    score: np.ndarray,
    cluster: np.ndarray,
    isolates: np.ndarray,
    plain: np.ndarray,
) -> tuple[Clusters, np.ndarray, np.ndarray]:
    """Return the correction, the scaled scores, and a root of the variance that they miss."""
    x, w, rows = working.design, working.weights, np.arange(len(cluster))
    total = sparse.csr_array((np.ones(len(rows)), (cluster, rows)))
    sums, shifts = total @ (x * score[:, None]), total @ (x * w[:, None])
    leverages = total @ (w * (x**2).sum(axis=1))
    scaled = sums + total @ (x * (w * (x * sums[cluster]).sum(axis=1))[:, None]) / 2
    ranked = np.argsort(-leverages, kind="stable")
    apart = ranked[(total @ isolates)[ranked] >= _FEWEST_ISOLATES][:_MOST_APART]
    alone, parts = [np.zeros((x.shape[1], 0))], {}
    for g in np.union1d(apart, np.flatnonzero(leverages > _LIGHT)):
        members = total.indices[total.indptr[g] : total.indptr[g + 1]]
        leverage, axes = _principal(x[members] * np.sqrt(w[members])[:, None])
        shared = leverage < _ALONE
        alone.append(axes[:, ~shared])
        parts[g] = leverage, axes = leverage[shared], axes[:, shared]
        scaled[g] = axes @ (sums[g] @ axes / np.sqrt(1 - leverage))
    own = np.hstack(alone)
    variance, df = _between(total @ score, total @ w, shifts)
    shifts = shifts * np.sqrt(variance)
    all_shifts = compact(shifts.T)
    pooled = ~np.isin(np.arange(len(sums)), apart)
    pool = (x.T * (w * pooled[cluster])) @ x + shifts[pooled].T @ shifts[pooled]
    outside = np.eye(len(pool)) - own @ own.T
    mass = leverages[pooled].sum()
    pool_df = mass**2 / max(leverages[pooled] @ leverages[pooled], 1e-300) - mass
    borrowed = own @ (own.T @ all_shifts)
    own = own * np.sqrt(_pearson_scale(working, isolates))
    correction = Clusters(
        working.back,
        plain,
        own,
        borrowed,
        np.hstack([own[:, :0], *(parts[g][1] for g in apart)]),
        np.concatenate([np.zeros(0), *(parts[g][0] for g in apart)]),
        np.repeat(np.arange(len(apart)), [len(parts[g][0]) for g in apart]),
        shifts[apart],
        all_shifts,
        outside @ pool @ outside,
        np.array([max(pool_df, 1), df]),
    )
    return correction, scaled, np.hstack([own, borrowed]) if own.size else own


def _principal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues of rows'rows that are not 0, and their axes."""
    if len(rows) < rows.shape[1]:
        _, size, axes = np.linalg.svd(rows, full_matrices=False)
        size, axes = size**2, axes.T
    else:
        size, axes = np.linalg.eigh(rows.T @ rows)
    return size[size > 1e-12], axes[:, size > 1e-12]


def _between(sums: np.ndarray, weights: np.ndarray, shifts: np.ndarray) -> tuple[float, float]:
    """Estimate the variance of the clusters' intercepts by moments; and give its df."""
    weights = np.maximum(weights, 1e-100)
    taken = (shifts**2).sum(axis=1)
    left = (weights - taken) / weights
    if (df := left[weights > 1e-100].sum()) < 0.5:
        return 0.0, max(len(sums) - 1, 1)
    by_variance = weights - 2 * taken + ((shifts @ (shifts.T @ shifts)) * shifts).sum(1) / weights
    return max(((sums**2 / weights).sum() - df) / by_variance.sum(), 0.0), max(df, 1)


def _pearson_scale(working: Working, isolates: np.ndarray) -> float:
    """Rows of counts may scatter more than the model says, and single isolates cannot."""
    df = working.repeats.sum() - working.design.shape[1]
    if df < 1 or (isolates <= working.repeats).all():
        return 1.0
    return max(working.repeats @ (working.score**2 * working.variance) / df, 1.0)
