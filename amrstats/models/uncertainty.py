"""The error of whatever is predicted from a maximum-likelihood fit: a row, a mean, a contrast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from amrstats.models.specification import Rows
from amrstats.numerics.glm.averages import average_on_link
from amrstats.numerics.glm.basis import undetermined
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.predictive import count_interval, mean_interval, prevalence_interval
from amrstats.numerics.glm.random_effects import RandomTerm
from amrstats.numerics.glm.regression import Estimate, moved
from amrstats.numerics.glm.smallsample import (
    Combination,
    Components,
    Correction,
    NewRows,
    allow_for_rho,
    widen,
    with_scatter,
)
from amrstats.numerics.glm.smallsample.outbreaks import Outbreaks, hull
from amrstats.numerics.shares.intervals import normal_quantile, t_quantile


def linear_predictor(estimate: Estimate, rows: Rows) -> np.ndarray:
    """Return it, or NaN where the data do not determine it."""
    eta = rows.design @ estimate.coef + rows.offset
    if estimate.effects is not None:
        eta += rows.random.matrix @ estimate.effects.mode
    return np.where(undetermined(rows.design, estimate.null), np.nan, eta)


class Means(NamedTuple):
    """Weighted means of predictions, one for each row of `slopes`."""

    estimate: np.ndarray
    middle: np.ndarray  # of its interval, on the link's scale
    slopes: sparse.csr_array  # of that, in each row's predictor
    by_theta: np.ndarray  # and in the random terms' parameters
    reach: np.ndarray  # how far new levels' effects may take it down and up


@dataclass(frozen=True)
class Uncertainty:
    estimate: Estimate
    tempered: tuple[np.ndarray, np.ndarray]
    correction: Correction | None
    link: str
    outbreaks: Outbreaks | None = None

    def linear(self, rows: Rows) -> np.ndarray:
        """Return the predictors. A separated MIC's is infinite, as no link will hide its size."""
        eta = linear_predictor(self.estimate, rows)
        if self.link != "identity" or not self.estimate.diverging.size:
            return eta
        shift = eta - self.centre(rows)
        return np.where(np.abs(shift) > 1, np.copysign(np.inf, shift), eta)

    def centre(self, rows: Rows) -> np.ndarray:
        """Return the predictors about which intervals lie: finite, even in a separated row."""
        eta, estimate = linear_predictor(self.estimate, rows), self.estimate
        if not estimate.diverging.size:
            return eta
        shift = rows.design @ (self.tempered[0] - estimate.coef)
        return eta + moved(rows.design, estimate.diverging) * shift

    def combination(self, rows: Rows, slopes: sparse.csr_array | None = None) -> Combination:
        """Return each row's predictor, or these weighted sums of them."""
        fixed = rows.design if slopes is None else slopes @ rows.design
        if not rows.random:
            return Combination(fixed)
        known = rows.random.matrix if slopes is None else slopes @ rows.random.matrix
        return Combination(fixed, known, [_unseen(term, slopes) for term in rows.random.terms])

    def variances(
        self, rows: Rows, of: Combination, by_theta: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the asymptotic variance of what was estimated, and that of new levels' effects."""
        estimate, effects = self.estimate, self.estimate.effects
        loadings = of.fixed @ estimate.coef_root
        variance, unseen = ((of.fixed @ self.tempered[1]) ** 2).sum(axis=1), np.zeros(len(loadings))
        if effects is not None and of.known is not None:
            loadings += of.known @ effects.slope
            if by_theta is not None:
                loadings += by_theta @ estimate.root[-len(estimate.theta) :]
            variance += effects.variance_of(of.known)
            unseen = _spread(of.unseen, _factors(rows, estimate.theta))
        return variance + np.einsum("ij,ij->i", loadings, loadings), unseen

    def limits(
        self,
        rows: Rows,
        level: float,
        scatter: tuple[np.ndarray, np.ndarray] | None = None,
        trials: np.ndarray | None = None,
    ) -> np.ndarray:
        """Bound each row's mean; with rho and its design, its prevalence; with trials, a count."""
        centre, each = self.centre(rows), self.combination(rows)
        variance = np.add(*self.variances(rows, each))
        se, df = widen(self.correction, each, variance)
        z, rho = t_quantile(level, df), None if scatter is None else scatter[0]
        if scatter is not None and isinstance(self.correction, Components):
            new = NewRows(centre, *scatter, trials, self.link)
            rho, z = allow_for_rho(self.correction, each, variance, new, level)
        limits = self._row_limits(centre, se, rho, trials, z)
        if (path := self.outbreaks) is not None:
            wider = LINKS[self.link].inverse(path.limits(rows.design, level) + rows.offset)
            if scatter is not None:
                k, score = path.widest(level)
                eta, rho = rows.design @ path.coef[k] + rows.offset, scatter[0]
                se, z = np.linalg.norm(rows.design @ path.root[k], axis=1), np.full(len(se), score)
                own = self._row_limits(eta, se, rho + (1 - rho) * path.rise[k], trials, z)
                wider = hull(wider, own) if trials is None else own
            limits = np.where(np.isnan(limits), np.nan, hull(limits, wider))
        return self._opened(rows, centre, limits)

    def _row_limits(self, *given: np.ndarray | None) -> np.ndarray:
        """Take the predictor and its error, rho and trials if they count, and the normal score."""
        arrays = np.array([array for array in given if array is not None])
        known, limits = np.isfinite(arrays).all(axis=0), np.full((2, arrays.shape[1]), np.nan)
        bound = (mean_interval, prevalence_interval, count_interval)[len(arrays) - 3]
        limits[:, known] = bound(*arrays[:-1, known], self.link, arrays[-1, known])  # type: ignore[call-arg]
        return limits

    def isolate_limits(
        self, rows: Rows, level: float, scatter: tuple[np.ndarray, np.ndarray]
    ) -> np.ndarray:
        """Bound one isolate's log2 MIC, given sigma squared and its design."""
        centre, each = self.centre(rows), self.combination(rows)
        se, df = with_scatter(self.correction, each, np.add(*self.variances(rows, each)), scatter)
        return self._opened(rows, centre, centre + np.outer([-1, 1], t_quantile(level, df) * se))

    def _opened(self, rows: Rows, centre: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Run a separated row's interval to the end of the scale."""
        shift = linear_predictor(self.estimate, rows) - centre
        ends = LINKS[self.link].inverse(np.array([[-np.inf], [np.inf]])).round()
        return np.where([shift < -1, shift > 1] & ~np.isnan(limits), ends, limits)

    def means(self, rows: Rows, shares: sparse.csr_array, level: float) -> Means:
        """Average the rows by each row of `shares`, which adds up to 1."""
        link, theta = LINKS[self.link], self.estimate.theta
        eta, centre = self.linear(rows), self.centre(rows)
        estimate, middle = shares @ link.inverse(eta), link.inside(shares @ link.inverse(centre))
        slopes = shares.copy()
        slopes.data *= link.slope(centre)[shares.indices]
        slopes.data /= np.repeat(link.slope(middle), np.diff(shares.indptr))
        by_theta, reach = np.zeros((len(middle), len(theta))), np.zeros((len(middle), 2))
        if not any((term.codes < 0).any() for term in rows.random.terms):
            return Means(estimate, middle, slopes, by_theta, reach)
        factors = _factors(rows, theta)
        sd = np.sqrt(_spread([_unseen(term) for term in rows.random.terms], factors))
        if self.link == "identity":  # a mean of normal effects is normal
            spread = _spread([_unseen(term, slopes) for term in rows.random.terms], factors)
            reach += normal_quantile(level) * np.sqrt(spread)[:, None]
            return Means(estimate, middle, slopes, by_theta, reach)
        for i in np.flatnonzero(shares @ (sd > 0)):
            run = slice(*shares.indptr[i : i + 2])
            mine, weights = shares.indices[run], shares.data[run]
            part = rows.take(mine)
            given = weights, _new_groups(part), sd[mine], link, normal_quantile(level)
            middle[i], reach[i], slopes.data[run], by_scale = average_on_link(centre[mine], *given)
            exact = np.array_equal(eta[mine], centre[mine])
            median = middle[i] if exact else average_on_link(eta[mine], *given).median
            estimate[i] = link.inverse(np.array(median))
            by_theta[i] = by_scale * _log_sd_slopes(part, weights, theta)
            # The draws gave each group one effect. Slopes and further terms change their spread.
            own = sparse.csr_array(slopes.data[run][None])
            drawn = np.bincount(given[1], slopes.data[run] * sd[mine])
            whole = _spread([_unseen(term, own) for term in part.random.terms], factors)
            reach[i] *= np.sqrt(whole[0] / max(drawn @ drawn, 1e-300))
        return Means(estimate, middle, slopes, by_theta, reach)

    def averages(self, rows: Rows, shares: sparse.csr_array, level: float) -> np.ndarray:
        """Return each mean and its limits: by the delta method, on the link's scale."""
        means = self.means(rows, shares, level)
        found, link = (
            self._bounded(rows, means, self.combination(rows, means.slopes), level),
            LINKS[self.link],
        )
        known = ~np.isnan(found).any(axis=1)
        for coef, root in () if self.outbreaks is None else self.outbreaks.within(level):
            eta = rows.design @ coef + rows.offset
            middle = link.inside(shares @ link.inverse(eta))
            slopes = shares.multiply(link.slope(eta)) @ rows.design
            half = np.linalg.norm(slopes @ root, axis=1) / link.slope(middle)
            wider = link.inverse(middle + np.outer([-1, 1], half))
            found[known, 1:] = hull(found.T[1:], wider).T[known]
        return found

    def shifted(
        self, rows: Rows, shares: sparse.csr_array, each: Rows, level: float
    ) -> np.ndarray | None:
        """Return `averages` with all the rows moved as their first is in `each`, row by row.

        The mean and its slopes are smooth in the shift, so they are interpolated between
        Chebyshev's nodes. Return None for a fit of few rows, or if a row is separated, unknown or
        of a new level.
        """
        if self.outbreaks is not None:
            return None
        eta, shift = self.centre(rows), self.centre(each)
        new = any((term.codes < 0).any() for term in (*rows.random.terms, *each.random.terms))
        if new or self.estimate.diverging.size or np.isnan(eta.sum() + shift.sum()):
            return None
        shift = shift - shift[0]
        centre, half = (shift.max() + shift.min()) / 2, np.ptp(shift) / 2 + 1e-6
        nodes = chebyshev.chebpts1(12 + min(int(8 * half), 200))
        basis = (chebyshev.chebvander(x, len(nodes) - 1) for x in ((shift - centre) / half, nodes))
        between = next(basis) @ np.linalg.inv(next(basis))
        moves = centre + half * nodes
        at = [self.means(rows._replace(offset=rows.offset + move), shares, level) for move in moves]
        slopes = sparse.csr_array(sparse.vstack([means.slopes for means in at]))
        middle, pull = between @ [means.middle[0] for means in at], between @ slopes.sum(axis=1)
        of, own = self.combination(rows, slopes), self.combination(each)
        of = own._replace(
            fixed=between @ of.fixed + pull[:, None] * (own.fixed - own.fixed[0]),
            known=None
            if own.known is None
            else sparse.csr_array(between) @ of.known
            + sparse.diags_array(pull) @ (own.known - own.known[np.zeros(len(pull), int)]),
        )
        by_theta, reach = (np.zeros((len(pull), k)) for k in (len(self.estimate.theta), 2))
        means = Means(LINKS[self.link].inverse(middle), middle, slopes, by_theta, reach)
        return self._bounded(rows, means, of, level)

    def _bounded(self, rows: Rows, means: Means, of: Combination, level: float) -> np.ndarray:
        variance, unseen = self.variances(rows, of, means.by_theta)
        se, df = widen(self.correction, of, variance + unseen)
        z = normal_quantile(level)
        factor = t_quantile(level, df) * se / (z * np.sqrt(variance + unseen + 1e-300))
        half = factor * np.hypot(z * np.sqrt(variance), means.reach.T)
        lower, upper = LINKS[self.link].inverse(means.middle + half * [[-1], [1]])
        estimate = means.estimate
        return np.column_stack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)])


def _unseen(term: RandomTerm, slopes: sparse.csr_array | None = None) -> np.ndarray:
    """Add up z z' over new levels, where z is a row's columns or a weighted sum of a level's."""
    width = 1 if term.smooth else term.width
    if (term.codes >= 0).all():
        return np.zeros((len(term.codes) if slopes is None else slopes.shape[0], width, width))
    z = term.columns * (term.codes < 0)[:, None]
    if slopes is None:
        return z[:, :, None] * z[:, None, :]
    place = np.arange(len(z)), _new_levels(term)
    sums = [slopes @ sparse.csr_array((column, place)) for column in z.T]
    return np.array([[(a * b).sum(axis=1) for a in sums] for b in sums]).T


def _factors(rows: Rows, theta: np.ndarray) -> list[np.ndarray]:
    """A smooth has no new levels, so its one SD will do."""
    pairs = zip(rows.random.terms, rows.random.factors(theta), strict=True)
    return [factor[:1, :1] if term.smooth else factor for term, factor in pairs]


def _new_levels(term: RandomTerm) -> np.ndarray:
    """Number the new levels from 1; known levels are 0."""
    keys = np.zeros(len(term.codes)) if term.keys is None else term.keys
    return (np.unique(keys, return_inverse=True)[1] + 1) * (term.codes < 0)


def _new_groups(rows: Rows) -> np.ndarray:
    """Number the groups of the term that has the most new levels."""
    levels = (np.unique(_new_levels(t), return_inverse=True)[1] for t in rows.random.terms)
    return max(levels, key=np.max)


def _spread(moments: Sequence[np.ndarray], factors: list[np.ndarray]) -> np.ndarray:
    pairs = zip(moments, factors, strict=True)
    return np.sum([np.einsum("iab,ab->i", z, root @ root.T) for z, root in pairs], axis=0).clip(0)


def _log_sd_slopes(rows: Rows, weights: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return the slope in theta of the log of new effects' root mean square."""
    moments = [np.tensordot(weights, _unseen(term), 1)[None] for term in rows.random.terms]
    # The mean square is quadratic in theta, so these differences are exact.
    here, *others = (
        _spread(moments, _factors(rows, point))[0]
        for point in (theta, *(theta + np.eye(len(theta))), *(theta - np.eye(len(theta))))
    )
    return np.subtract(*np.reshape(others, (2, -1))) / (4 * here)
