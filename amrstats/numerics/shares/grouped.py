"""Shares by group, with intervals that allow for clusters and weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from amrstats.numerics.shares.intervals import (
    Limits,
    exact_interval,
    normal_quantile,
    share,
    t_quantile,
    wilson_interval,
)
from amrstats.numerics.shares.resampling import bca_interval, bootstrap, percentile_interval

FEW = 5  # a count below this is too small for a normal approximation
FEWEST_TO_RESAMPLE = 20  # clusters with each outcome; fewer give too short a tail
# A sample understates its own tails. Giving up these degrees of freedom restores the coverage
# of rare, strongly clustered resistance in simulations, and hardly moves any other case.
_UNSEEN = 1.5
# An outbreak is taken to make this share of a cluster's isolates resistant.
_OUTBREAK = 2 / 3
# Between these numbers of clusters the allowance for unseen outbreaks fades out. Any that 100
# clusters can miss are too rare to move the mean by more than a point or two.
_FADING = 50, 100


def satterthwaite_df(leverage: np.ndarray, total: Callable[[np.ndarray], Any]) -> np.ndarray:
    """Return the degrees of freedom of a mean's clustered variance, from each cluster's share."""
    ratio = share(leverage**2, 1 - leverage)
    return np.nan_to_num(share(1.0, total(leverage**2) + total(ratio) ** 2 - total(ratio**2)))


def pair_codes(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the pairs of codes that occur, and return those numbers and each pair's second."""
    size = int(second.max(initial=0)) + 1
    keys, pair = np.unique(first.astype(np.int64) * size + second, return_inverse=True)
    return pair, keys % size


class Units(NamedTuple):
    """What is sampled independently: clusters, or else isolates. Equal ones are `copies`.

    `events` and `size` are weighted, and `tested` is not.
    """

    group: np.ndarray
    events: np.ndarray
    size: np.ndarray
    tested: np.ndarray
    copies: np.ndarray


@dataclass(frozen=True)
class Shares:
    """Rows of `events` out of `trials`, with each row's group and cluster as codes from 0."""

    events: np.ndarray
    trials: np.ndarray
    group: np.ndarray
    n_groups: int
    cluster: np.ndarray | None = None
    weight: np.ndarray | None = None

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values, self.n_groups)

    def by_stratum(self, stratum: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the totals as a (strata, groups) array."""
        if not (last := stratum.max(initial=0)):
            return self.total(values)[None]
        cell, size = stratum * self.n_groups + self.group, (last + 1) * self.n_groups
        return np.bincount(cell, values, size).reshape(-1, self.n_groups)

    @cached_property
    def k(self) -> np.ndarray:
        return self.total(self.events)

    @cached_property
    def n(self) -> np.ndarray:
        return self.total(self.trials)

    @cached_property
    def estimate(self) -> np.ndarray:
        if self.weight is None:
            return share(self.k, self.n)
        return share(self.total(self.events * self.weight), self.total(self.trials * self.weight))

    @cached_property
    def units(self) -> Units:
        if self.cluster is None:
            group, weight, k, n = self.group, self.weight, self.events, self.trials
            if weight is None:
                group, weight, k, n = (
                    np.arange(self.n_groups),
                    np.ones(self.n_groups),
                    self.k,
                    self.n,
                )
            units = Units(
                np.tile(group, 2),
                np.r_[weight, 0 * weight],
                np.tile(weight, 2),
                np.ones(2 * len(weight)),
                np.r_[k, n - k],
            )
        else:
            units = self._clusters(self.cluster)
        kept = units.size * units.copies > 0
        return Units(*(column[kept] for column in units))

    def _clusters(self, cluster: np.ndarray) -> Units:
        unit, group = cluster, np.zeros(cluster.max(initial=-1) + 1, np.intp)
        group[cluster] = self.group
        if (group.take(cluster) != self.group).any():  # a cluster is a unit in each of its groups
            unit, group = pair_codes(cluster, self.group)
        total, once = partial(np.bincount, unit), np.ones(len(group))
        if (weight := self.weight) is not None:
            counts = self.events * weight, self.trials * weight, self.trials * (weight > 0)
            return Units(group, total(counts[0]), total(counts[1]), total(counts[2]), once)
        events, size = total(self.events), total(self.trials)
        whole, span = events.astype(np.int64), int(size.max(initial=0)) + 1
        of_scores = (whole != events).any() or ((whole < 0) | (whole >= span)).any()
        if of_scores or span > len(size):
            return Units(group, events, size, size, once)
        # A million patients are a few kinds, such as one resistant isolate of two.
        kinds, copies = np.unique(
            (group * span + whole) * span + size.astype(int), return_counts=True
        )
        events, size = np.array(np.divmod(kinds % span**2, span), float)
        return Units(kinds // span**2, events, size, size, copies.astype(float))

    @cached_property
    def _leverage(self) -> np.ndarray:
        return self.units.size / self._unit_total(self.units.size)[self.units.group]

    def _unit_total(self, values: np.ndarray | float) -> np.ndarray:
        return np.bincount(self.units.group, self.units.copies * values, self.n_groups)

    @cached_property
    def n_units(self) -> np.ndarray:
        return self._unit_total(1.0)

    @cached_property
    def df(self) -> np.ndarray:
        """Bell and McCaffrey's degrees of freedom, from each cluster's share of its group.

        G equal clusters give G - 1; a few large ones among many small give far fewer.
        """
        if self.cluster is None:
            return np.full(self.n_groups, np.inf)
        return satterthwaite_df(self._leverage, self._unit_total)

    @property
    def least_size(self) -> np.ndarray:
        """The sample size if every isolate in a cluster were a copy of the first."""
        return np.nan_to_num(share(1.0, self._unit_total(self._leverage**2)))

    def effective_size(self, level: float) -> np.ndarray:
        """Return the number of independent isolates that would give the same precision.

        This is Korn and Graubard's (1998) size, from the jackknife variance and shrunk by
        (z / t)² for the uncertainty of that variance. It never exceeds the isolates there are.
        """
        if self.cluster is None and self.weight is None:
            return self.n
        most = self.n
        if self.weight is not None:
            weighted = self.trials * self.weight
            most = share(self.total(weighted) ** 2, self.total(weighted * self.weight))
        p, units, z = self.estimate, self.units, normal_quantile(level)
        residual = self._leverage * (units.events / units.size - p[units.group])
        squares = share(residual, 1 - self._leverage) ** 2
        count, spread = self.n_units, self._unit_total(squares)
        # When a few units hold the variance, as outbreaks do, it is less sure than df says.
        scatter = self._unit_total(squares**2) - share(spread**2, count)
        heavy_df = np.fmin(self.df, share(2 * spread**2, np.maximum(scatter, 0)) - _UNSEEN)
        shrink, heavy_shrink = ((z / t_quantile(level, df)) ** 2 for df in (self.df, heavy_df))
        size = share(p * (1 - p), spread * share(count - 1, count))
        # No clustering is worse than copies, but weights that follow the outcome can be.
        floor = self.least_size if self.weight is None else np.fmin(size, self.least_size) * shrink
        # An outbreak in a small cluster hardly moves the jackknife, but could strike a large one.
        shuffled = share(p * (1 - p), self._shuffled_variance())
        size = np.maximum(np.fmin(size * heavy_shrink, shuffled), floor)
        # With one cluster, or no events, or only events, nothing shows how alike isolates are.
        unknown = (p == 0) | (p == 1) | (count < 2)
        return np.where(unknown, self.least_size, np.fmin(size, most))

    def _shuffled_variance(self) -> np.ndarray:
        """The variance if any cluster could have had any one's rate; NaN if none has two tests."""
        p, units, total = self.estimate, self.units, self._unit_total
        rate, several = units.events / units.size, units.tested > 1
        excess = (rate - p[units.group]) ** 2 - rate * (1 - rate) / np.maximum(units.tested - 1, 1)
        between = np.clip(share(total(excess * several), total(1.0 * several)), 0, p * (1 - p))
        squares = self._leverage**2
        return between * total(squares) + (p * (1 - p) - between) * total(squares / units.tested)

    def effective_counts(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        if self.cluster is None and self.weight is None:
            return self.k, self.n
        size = self.effective_size(level)
        return self.estimate * size, size

    @property
    def needs_exact(self) -> np.ndarray:
        """Where `interval` is Clopper and Pearson's. Elsewhere it is Wilson's.

        Exact limits on an effective size cover too often unless events are few.
        """
        if self.cluster is None:
            return np.ones(self.n_groups, bool)
        return (np.minimum(self.k, self.n - self.k) < FEW) | (self.n_units == self.n)

    def interval(self, level: float) -> Limits:
        """Return the limits that hold their coverage, for each group."""
        counts = self.effective_counts(level)
        limits = exact_interval(*counts, level), wilson_interval(*counts, level)
        lower, upper = np.where(self.needs_exact, *limits)
        return lower, upper

    def with_unseen_outbreaks(self, limits: Limits, level: float) -> Limits:
        """Widen the limits for a kind of cluster that the sample may have missed altogether.

        Ten quiet hospitals look the same whether outbreaks strike none or one in ten, so no
        variance can show this. G clusters miss a kind of frequency f with chance (1 - f)^G. The
        limits reach the mean for the f at which that chance is 2 (1 - level), 10% by default.
        The same holds, mirrored, for rare clusters with little resistance among many with much.
        """
        if self.cluster is None:
            return limits
        frequency = 1 - min(2 * (1 - level), 1) ** share(1, self.n_units)
        frequency *= np.interp(self.n_units, _FADING, (1, 0))
        low, high = (
            self.estimate + frequency * (q - self.estimate) for q in (1 - _OUTBREAK, _OUTBREAK)
        )
        return np.minimum(limits[0], low), np.maximum(limits[1], high)

    def bootstrap_interval(
        self, level: float, *, bca: bool, n_resamples: int, seed: int, n_jobs: int | None
    ) -> Limits:
        """Resample each group's units. The limits are NaN where resamples would mislead."""
        limits = np.full((self.n_groups, 2), np.nan)
        order = np.argsort(self.units.group, kind="stable")
        ends = np.searchsorted(self.units.group[order], np.arange(1, self.n_groups))
        for g, rows in enumerate(np.split(order, ends)):
            # Units with equal counts are one kind: a million isolates are just two kinds.
            pairs = self.units.events[rows] + 1j * self.units.size[rows]
            kinds, kind = np.unique(pairs, return_inverse=True)
            events, size = kinds.real.copy(), kinds.imag.copy()
            influence = events - self.estimate[g] * size
            if np.all(np.abs(influence) <= 1e-12 * size):
                continue
            copies = np.bincount(kind, self.units.copies[rows])
            fewest = min(copies[events > 0].sum(), copies[events < size].sum())
            if self.cluster is not None and fewest < FEWEST_TO_RESAMPLE:
                continue
            draws = bootstrap(partial(_ratio, events, size), copies, n_resamples, [seed, g], n_jobs)
            z = normal_quantile(level)
            if self.cluster is not None:
                # Hesterberg's (2015) expansion: resamples of few clusters vary too little.
                z = float(t_quantile(level, self.df[g])) * np.sqrt(
                    copies.sum() / (copies.sum() - 1)
                )
            limits[g] = (
                bca_interval(draws, z, self.estimate[g], influence, copies)
                if bca
                else percentile_interval(draws, z)
            )
        limits[limits[:, 0] == limits[:, 1]] = np.nan
        return limits[:, 0], limits[:, 1]


def _ratio(events: np.ndarray, size: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.minimum((weights @ events) / (weights @ size), 1)
