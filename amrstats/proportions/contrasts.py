"""Every comparison of one outcome between groups, each by the test that its counts allow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from amrstats.numerics import contingency, effects
from amrstats.numerics.contingency import Outcome
from amrstats.numerics.intervals import normal_quantile
from amrstats.numerics.shares import FEW, Shares

if TYPE_CHECKING:
    from amrstats.numerics.clustered import ClusteredGroups

Row = dict[str, Any]
_UNTESTED = Outcome("none")
_UNKNOWN = np.nan, np.nan, np.nan


@dataclass(frozen=True)
class Settings:
    test: str
    yates: bool
    level: float
    n_resamples: int
    seed: int


@dataclass
class Contrasts:
    """One outcome's counts. A group takes part if it has results, from two clusters or more."""

    rows: Shares
    stratum: np.ndarray
    settings: Settings
    met_sparse: bool = False

    def __post_init__(self) -> None:
        rows = self.rows
        shape = self.stratum.max() + 1, rows.n_groups
        cell = self.stratum * rows.n_groups + rows.group
        self.k, self.n = (
            np.bincount(cell, x, np.prod(shape)).reshape(shape) for x in (rows.events, rows.trials)
        )
        self.usable = rows.n > 0 if rows.cluster is None else rows.n_units > 1

    def overall(self) -> Outcome:
        groups = np.flatnonzero(self.usable)
        if len(groups) == 2:
            return self._pair(groups)[0]
        found = self._independent(groups)
        if self.rows.cluster is None or found is _UNTESTED:
            return found
        return _weaker(self._clustered(groups).overall(), found)

    def trend(self, x: np.ndarray) -> Outcome:
        groups = np.flatnonzero(self.usable)
        k, n = self._table(groups)
        if not len(k):
            return _UNTESTED
        settings, x = self.settings, x[groups]
        # A trend pools the years, so one thin year does no harm: only the halves must be ample.
        late = x > np.average(x, weights=n.sum(0))
        halves = [np.c_[c[:, late].sum(1), c[:, ~late].sum(1)] for c in (k, n)]
        count = settings.n_resamples if self._wants_exact(*halves) else None
        found = contingency.trend(k, n, x, count, settings.seed)
        if self.rows.cluster is None:
            return found
        return _weaker(self._clustered(groups).contrast(x, settings.level)[0], found)

    def pairs(self) -> Iterator[tuple[int, int, Outcome]]:
        for first, second in combinations(range(self.rows.n_groups), 2):
            yield first, second, self._pair(np.array([first, second]))[0]

    def against(self, group: int, reference: int) -> dict[str, Row]:
        """Return the three effects of one group against the reference, by column name."""
        groups = np.array([group, reference])
        k, n = self._table(groups)
        found = dict.fromkeys(("odds_ratio", "risk_ratio", "risk_difference"), (_UNKNOWN, "none"))
        if len(k):
            widening = 1.0 if self.rows.cluster is None else self._pair(groups)[1]
            z = normal_quantile(self.settings.level) * widening
            rates = partial(effects.adjusted_rates, k, n, self.settings.level, widening)
            ratio = effects.risk_ratio(*rates(for_ratio=True))
            difference = effects.risk_difference(*rates(for_ratio=False))
            kind = "sample" if len(k) == 1 else "Mantel-Haenszel"
            found = {
                "odds_ratio": self._odds_ratio(k, n, z, kind),
                "risk_ratio": (ratio, f"{kind}, Donner-Zou interval"),
                "risk_difference": (difference, f"{kind}, Newcombe interval"),
            }
        suffix = " by cluster" if self.rows.cluster is not None and len(k) else ""
        return {
            name: {name: estimate, "lower": lower, "upper": upper, "method": method + suffix}
            for name, ((estimate, lower, upper), method) in found.items()
        }

    def _odds_ratio(
        self, k: np.ndarray, n: np.ndarray, z: float, kind: str
    ) -> tuple[effects.Effect, str]:
        sparse = bool(min(*k.sum(0), *(n - k).sum(0)) < FEW)
        found = effects.odds_ratio(k, n, z, sparse=sparse)
        if len(k) == 1 and self.rows.cluster is None and (sparse or self.settings.test == "exact"):
            exact = effects.conditional_odds_ratio(k[0], n[0], self.settings.level)
            if self.settings.test == "exact":
                return exact, "conditional, exact interval"
            return (found[0], *exact[1:]), "sample, exact interval"
        usual = "Woolf" if len(k) == 1 else "Robins-Breslow-Greenland"
        return found, f"{kind}, {'Sato' if sparse else usual} interval"

    def _table(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the strata in which at least two of these groups can be compared."""
        k, n = self.k[:, groups], self.n[:, groups]
        kept = np.count_nonzero(n * self.usable[groups], axis=1) > 1
        return k[kept], n[kept]

    def _wants_exact(self, k: np.ndarray, n: np.ndarray) -> bool:
        if self.settings.test == "exact":
            return True
        sparse = contingency.is_sparse(k, n)
        self.met_sparse |= sparse
        return sparse and self.settings.test == "auto"

    def _independent(self, groups: np.ndarray) -> Outcome:
        k, n = self._table(groups)
        if not len(k):
            return _UNTESTED
        k, n = k[:, n.any(0)], n[:, n.any(0)]
        if self._wants_exact(k, n):
            return contingency.exact(k, n, self.settings.n_resamples, self.settings.seed)
        return contingency.chi_squared(k, n, yates=self.settings.yates)

    def _pair(self, groups: np.ndarray) -> tuple[Outcome, float]:
        found = self._independent(groups)
        if self.rows.cluster is None or found is _UNTESTED:
            return found, 1.0
        robust, widening = self._clustered(groups).contrast(np.r_[1.0, 0], self.settings.level)
        return _weaker(robust, found), widening

    @cached_property
    def _cells(self) -> list[np.ndarray]:
        """Each group's counts by cluster and stratum: rows of cluster, stratum, events, trials."""
        rows, n_strata = self.rows, len(self.k)
        assert rows.cluster is not None
        n_clusters = rows.cluster.max() + 1
        keys = (rows.group * n_clusters + rows.cluster) * n_strata + self.stratum
        keys, cell = np.unique(keys, return_inverse=True)
        group, cluster, stratum = np.unravel_index(keys, (rows.n_groups, n_clusters, n_strata))
        counts = [np.bincount(cell, x).astype(np.intp) for x in (rows.events, rows.trials)]
        cells, tested = np.array([cluster, stratum, *counts]), counts[1] > 0
        ends = np.searchsorted(group[tested], range(1, rows.n_groups))
        return np.split(cells[:, tested], ends, axis=1)

    def _clustered(self, groups: np.ndarray) -> "ClusteredGroups":
        from amrstats.numerics.clustered import ClusteredGroups  # scipy.sparse is slow to import

        cells = [self._cells[g] for g in groups]
        group = np.repeat(np.arange(len(groups)), [part.shape[1] for part in cells])
        cluster, stratum, events, trials = np.hstack(cells)
        return ClusteredGroups(Shares(events, trials, group, len(groups), cluster), stratum)


def _weaker(robust: Outcome, independent: Outcome) -> Outcome:
    """Clusters never add evidence, though few of them may agree closely by chance."""
    if robust.p_value >= independent.p_value:
        return robust
    return independent._replace(test=f"{independent.test} (clusters add no variance)")
