"""Every comparison of some outcomes between groups, each by the test that its counts allow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from amrstats.numerics.shares import contingency, ratios
from amrstats.numerics.shares.clustered import ClusteredGroups
from amrstats.numerics.shares.contingency import Outcome, n_strata
from amrstats.numerics.shares.grouped import FEW, Shares
from amrstats.numerics.shares.intervals import normal_quantile, share
from amrstats.tables.labels import combinations

Columns = dict[str, np.ndarray]
EFFECTS = ("odds_ratio", "risk_ratio", "risk_difference")
AT_ONCE = 2**19  # counts held at a time

_UNTESTED = Outcome("none")
_LIMITS = ("lower", "upper", "method")


@dataclass(frozen=True)
class Choices:
    test: str
    yates: bool
    level: float
    n_resamples: int
    seed: int
    scatter: bool


@dataclass
class Contrasts:
    """Some outcomes' counts. A group takes part if it has results, from two clusters or more.

    Results are columns, with a row for each outcome and comparison. The tables are tested as one
    stack, and only exact and clustered tests take them one by one.
    """

    outcomes: list[Shares]
    stratum: np.ndarray
    settings: Choices
    met_sparse: bool = False
    _slopes: dict[tuple[int, ...], tuple[Outcome, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.clustered = self.outcomes[0].cluster is not None
        self.k = np.array([rows.by_stratum(self.stratum, rows.events) for rows in self.outcomes])
        self.n = np.array([rows.by_stratum(self.stratum, rows.trials) for rows in self.outcomes])
        self.usable = np.array(
            [rows.n_units > 1 for rows in self.outcomes] if self.clustered else self.n.any(1)
        )

    def shares(self) -> Columns:
        k, n, level = self.k.sum(1).ravel(), self.n.sum(1).ravel(), self.settings.level
        parts = self.outcomes if self.clustered else [Shares(k, n, np.arange(len(k)), len(k))]
        limits = [rows.with_unseen_outbreaks(rows.interval(level), level) for rows in parts]
        lower, upper = np.hstack(limits)
        counts = {"tested": n.astype(np.int64), "resistant": k.astype(np.int64)}
        return counts | {"estimate": share(k, n), "lower": lower, "upper": upper}

    def overall(self) -> Columns:
        found = self.tests(np.arange(self.usable.shape[1])[None])
        whole = not self.clustered and np.isfinite(found["df"]).all()
        return found | {"df": found["df"].astype(np.int64)} if whole else found

    def tests(self, sets: np.ndarray) -> Columns:
        """Test the groups in each row of `sets` for one rate."""
        return self._in_blocks(self._tests, sets)

    def against(self, pairs: np.ndarray) -> dict[str, Columns]:
        """Return each effect of the first group of each pair against the second."""
        found = self._in_blocks(self._effects, pairs)
        return {
            name: {name: found[name]} | {part: found[f"{name} {part}"] for part in _LIMITS}
            for name in EFFECTS
        }

    def trends(self, x: np.ndarray) -> Columns:
        found = [self._trend(outcome, x) for outcome in range(len(self.outcomes))]
        return dict(zip(Outcome._fields, map(np.array, zip(*found, strict=True)), strict=True))

    def _trend(self, outcome: int, x: np.ndarray) -> Outcome:
        groups, settings = np.flatnonzero(self.usable[outcome]), self.settings
        k, n = (table[0] for table in self._tables(np.array([outcome]), groups[None]))
        k, n, x = k[n.any(1)], n[n.any(1)], x[groups]
        if not len(k):
            return _UNTESTED
        # A trend pools the years, so one thin year does no harm: only the halves must be ample.
        late = x > np.average(x, weights=n.sum(0))
        halves = [np.c_[c[:, late].sum(1), c[:, ~late].sum(1)] for c in (k, n)]
        count = settings.n_resamples if self._wants_exact(*halves) else None
        found = contingency.trend(k, n, x, count, settings.seed)
        scatter = settings.scatter and len(groups) > 2  # a line passes through any two
        if self.clustered:
            clusters = self._by_cluster(outcome, groups)
            found = _weaker(clusters.contrast(x, settings.level)[0], found)
            # Clusters that each lie in one group show the scatter themselves. Those followed over
            # the years do not show what strikes them all in one year.
            scatter &= clusters.span_groups
        if scatter and np.isfinite((robust := contingency.scattered_trend(k, n, x)).p_value):
            return max(robust, found, key=lambda test: test.p_value)
        return found

    def _in_blocks(
        self, compare: Callable[[np.ndarray, np.ndarray], Columns], sets: np.ndarray
    ) -> Columns:
        outcome, which = np.divmod(np.arange(len(self.outcomes) * len(sets)), len(sets))
        step = max(1, AT_ONCE // (sets.shape[1] * (self.n.shape[1] + sets.shape[1])))
        blocks = [slice(start, start + step) for start in range(0, len(which), step)]
        return joined([compare(outcome[block], sets[which[block]]) for block in blocks])

    def _tables(self, outcome: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a stack of tables, emptied of the strata that compare no two of their groups."""
        k, n = (counts[outcome[:, None], :, groups].mT for counts in (self.k, self.n))
        kept = (n > 0) & self.usable[outcome[:, None], groups][:, None]
        kept &= kept.sum(-1, keepdims=True) > 1
        return k * kept, n * kept

    def _wants_exact(self, k: np.ndarray, n: np.ndarray) -> np.ndarray:
        if self.settings.test == "exact":
            return n_strata(n) > 0
        sparse = contingency.is_sparse(k, n)
        self.met_sparse |= bool(sparse.any())
        return sparse & (self.settings.test == "auto")

    def _tests(self, outcome: np.ndarray, groups: np.ndarray) -> Columns:
        (k, n), settings = self._tables(outcome, groups), self.settings
        name, *numbers = contingency.chi_squared(k, n, yates=settings.yates)
        columns = [name, *np.array(np.broadcast_arrays(*numbers))]

        def put(rows: np.ndarray | np.integer, found: Outcome) -> None:
            for column, value in zip(columns, found, strict=True):
                column[rows] = value

        tested = n_strata(n) > 0
        put(~tested, _UNTESTED)
        for i in np.flatnonzero(self._wants_exact(k, n)):
            held = np.ix_(n[i].any(1), n[i].any(0))
            put(i, contingency.exact(k[i][held], n[i][held], settings.n_resamples, settings.seed))
        for i in np.flatnonzero(tested & self.clustered):
            usable = groups[i][self.usable[outcome[i], groups[i]]]
            if len(usable) == 2:
                robust = self._slope(outcome[i], usable)[0]
            else:
                robust = self._by_cluster(outcome[i], usable).overall()
            put(i, _weaker(robust, Outcome(*(column[i] for column in columns))))
        return dict(zip(Outcome._fields, columns, strict=True))

    def _effects(self, outcome: np.ndarray, pairs: np.ndarray) -> Columns:
        (k, n), level = self._tables(outcome, pairs), self.settings.level
        strata, widening = n_strata(n), np.ones(len(pairs))
        for i in np.flatnonzero((strata > 0) & self.clustered):
            widening[i] = self._slope(outcome[i], np.sort(pairs[i]))[1]
        sparse = np.minimum(k.sum(1), (n - k).sum(1)).min(1) < FEW
        odds = np.array(ratios.odds_ratio(k, n, normal_quantile(level) * widening, sparse=sparse))
        kind = np.where(strata > 1, "Mantel-Haenszel", "sample").astype(object)
        usual = np.where(strata > 1, ", Robins-Breslow-Greenland interval", ", Woolf interval")
        method = kind + np.where(sparse, ", Sato interval", usual).astype(object)
        conditional = self.settings.test == "exact"
        for i in np.flatnonzero((strata == 1) & (sparse | conditional) & (not self.clustered)):
            exact = ratios.conditional_odds_ratio(k[i].sum(0), n[i].sum(0), level)
            odds[:, i] = exact if conditional else (odds[0, i], *exact[1:])
            method[i] = f"{'conditional' if conditional else 'sample'}, exact interval"
        rates = partial(ratios.adjusted_rates, k, n, level, widening)
        found: list[tuple[ArrayLike, np.ndarray]] = [
            (odds, method),
            (ratios.risk_ratio(*rates(for_ratio=True)), kind + ", Donner-Zou interval"),
            (ratios.risk_difference(*rates(for_ratio=False)), kind + ", Newcombe interval"),
        ]
        columns: Columns = {}
        for name, (effect, method) in zip(EFFECTS, found, strict=True):
            named = np.where(strata > 0, method + " by cluster" * self.clustered, "none")
            values = *np.where(strata > 0, effect, np.nan), named
            columns |= zip([name, *(f"{name} {part}" for part in _LIMITS)], values, strict=True)
        return columns

    def _slope(self, outcome: int, pair: np.ndarray) -> tuple[Outcome, float]:
        """Return a pair's clustered test and widening, which its p-value and its effects share."""
        if (key := (outcome, *pair)) not in self._slopes:
            groups = self._by_cluster(outcome, pair)
            self._slopes[key] = groups.contrast(np.r_[1.0, 0], self.settings.level)
        return self._slopes[key]

    @cached_property
    def _cells(self) -> list[list[np.ndarray]]:
        """By outcome and group, the counts as rows of cluster, stratum, events and trials."""
        rows = self.outcomes[0]
        assert rows.cluster is not None
        cell, first = combinations([rows.group, rows.cluster, self.stratum])
        keys, found = [rows.cluster[first], self.stratum[first]], []
        for rows in self.outcomes:
            counts = [np.bincount(cell, x).astype(np.intp) for x in (rows.events, rows.trials)]
            tested = counts[1] > 0
            ends = np.searchsorted(rows.group[first][tested], range(1, rows.n_groups))
            found.append(np.split(np.array([*keys, *counts])[:, tested], ends, axis=1))
        return found

    def _by_cluster(self, outcome: int, groups: np.ndarray) -> ClusteredGroups:
        parts = [self._cells[outcome][g] for g in groups]
        group = np.repeat(np.arange(len(groups)), [part.shape[1] for part in parts])
        cluster, stratum, events, trials = np.hstack(parts)
        rows = Shares(events, trials, group, len(groups), cluster)
        return ClusteredGroups(rows, stratum, self.outcomes[outcome].df[groups])


def joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _weaker(robust: Outcome, independent: Outcome) -> Outcome:
    """Clusters never add evidence, though few of them may agree closely by chance."""
    if robust.p_value >= independent.p_value:
        return robust
    return independent._replace(test=f"{independent.test} (clusters add no variance)")
