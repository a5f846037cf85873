"""`compare_groups`: does resistance differ between groups, and by how much?"""

from collections import defaultdict
from dataclasses import dataclass
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import (
    check_choice,
    check_columns,
    check_level,
    check_whole,
    listed,
    suggestion,
)
from amrstats.errors import InputError
from amrstats.numerics.shares.grouped import Shares
from amrstats.numerics.shares.multiplicity import CORRECTIONS, adjust
from amrstats.parallel import progress
from amrstats.proportions.contrasts import AT_ONCE, EFFECTS, Choices, Columns, Contrasts, joined
from amrstats.proportions.inputs import as_names, counts_of, season_starts
from amrstats.tables.labels import cluster_codes, crossed_codes, find_labels, label_codes
from amrstats.tables.notes import Notes, inherit
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PAIRS = 500_000
MOST_CELLS = 10_000_000
MOST_ISOLATES = 10**9 - 1  # NumPy's hypergeometric sampler takes no more


@dataclass(frozen=True, repr=False)
class GroupComparison:
    """What `compare_groups` found. With several outcomes, each table starts with `outcome`.

    Attributes
    ----------
    groups : group, tested, resistant, estimate, lower, upper
    overall : test, statistic, df, df2, p_value (and p_adjusted, across several outcomes)
    pairwise : group1, group2, test, p_value, p_adjusted, significant, family_size
    odds_ratios, risk_ratios, risk_differences : group, reference, the effect, lower, upper, method
    trend : as `overall`, or None unless the groups are numbers, dates or ordered categories

    Examples
    --------
    >>> counts = pd.DataFrame({"ward": ["a", "b"], "resistant": [5, 12], "tested": 30})
    >>> found = amr.compare_groups(counts, "resistant", by="ward", trials="tested")
    >>> isinstance(found, amr.GroupComparison), found.reference
    (True, 'a')
    """

    groups: pd.DataFrame
    overall: pd.DataFrame
    pairwise: pd.DataFrame
    odds_ratios: pd.DataFrame
    risk_ratios: pd.DataFrame
    risk_differences: pd.DataFrame
    trend: pd.DataFrame | None
    reference: object
    correction: str
    intermediate: str
    notes: list[str]

    def plot(self, effect: str = "odds_ratio") -> "Figure":
        """Draw a forest plot of "odds_ratio", "risk_ratio" or "risk_difference"."""
        from amrstats.plots.forest import forest_plot

        check_choice("effect", effect, EFFECTS)
        table = getattr(self, f"{effect}s").drop(columns="reference")
        title = f"{effect.replace('_', ' ').capitalize()} against {self.reference}"
        return forest_plot(table, effect, title=title)

    def __repr__(self) -> str:
        found = self.pairwise["significant"]
        return as_text(
            {
                "Groups": self.groups,
                "Overall": self.overall,
                "Trend": self.trend,
                f"Odds ratios against {self.reference}": self.odds_ratios.drop(columns="reference"),
            },
            f"{found.sum():,} of {found.count():,} pairs differ (correction: {self.correction}).",
            *self.notes,
        )


def compare_groups(
    data: pd.DataFrame,
    outcome: str | list[str],
    by: str,
    *,
    trials: str | None = None,
    reference: object = None,
    correction: str = "bonferroni",
    yates: bool = True,
    test: str = "auto",
    strata: str | list[str] | None = None,
    cluster: str | None = None,
    inference: str = "auto",
    level: float = 0.95,
    intermediate: str = "susceptible",
    n_resamples: int = 20_000,
    seed: int = 0,
) -> GroupComparison:
    """Test whether resistance differs between groups, and measure by how much.

    Parameters
    ----------
    data : pandas.DataFrame
        One row per isolate, or counts with `trials`.
    outcome : str or list of str
        Columns of 0/1, True/False or S/I/R; with `trials`, numbers resistant.
    by : str
        Column of the groups. Numbers, dates and ordered categories are also tested for trend.
    trials : str, optional
        Column of the number tested.
    reference : optional
        The group that the others are measured against. By default the first, in sorted order.
    correction : {"bonferroni", "holm", "benjamini-hochberg", "none"}
        For the family of all pairs of all outcomes.
    yates : bool, default True
        Use Yates' continuity correction for two groups, as R does.
    test : {"auto", "chi-squared", "exact"}
        "auto" is exact where an expected count is under 5. "exact" also gives conditional odds
        ratios, as R's fisher.test does.
    strata : str or list of str, optional
        Columns to adjust for, by Mantel and Haenszel's methods.
    cluster : str, optional
        Column of the patient, hospital or study whose isolates are alike.
    inference : {"auto", "asymptotic"}
        "auto" tests a trend against the groups' scatter about it, since years differ by more than
        chance. "asymptotic" gives the plain Cochran-Armitage test, as R's prop.trend.test does.
    level : float, default 0.95
        Confidence level. A pair is significant if its adjusted p is under 1 - level.
    intermediate : {"susceptible", "resistant", "drop"}
        How I and SDD count.
    n_resamples, seed : int
        For Monte Carlo tests.

    Returns
    -------
    GroupComparison

    Examples
    --------
    >>> counts = pd.DataFrame({"ward": ["a", "b"], "resistant": [5, 12], "tested": [30, 30]})
    >>> found = amr.compare_groups(counts, "resistant", by="ward", trials="tested")
    >>> found.overall[["test", "p_value"]].round(4)
                    test  p_value
    0  Yates chi-squared   0.0856
    >>> found.odds_ratios[["group", "odds_ratio", "lower", "upper"]].round(2)
      group  odds_ratio  lower  upper
    0     b        3.33    1.0  11.14
    """
    if len(names := as_names("by=", by)) != 1:
        raise InputError("by= must be one column. Join several into one, or adjust with strata=.")
    by = names[0]
    outcomes, strata = as_names("outcome", outcome), as_names("strata=", strata)
    check_columns(data, *outcomes, by, *strata, *(c for c in (trials, cluster) if c is not None))
    check_choice("correction", correction, CORRECTIONS)
    check_choice("test", test, ("auto", "chi-squared", "exact"))
    check_choice("inference", inference, ("auto", "asymptotic"))
    check_level(level)
    check_whole("n_resamples", n_resamples, 100)
    check_whole("seed", seed, 0)
    if not outcomes:
        raise InputError("Name at least one outcome column.")

    notes = Notes()
    group, labels = label_codes(data[by], notes)
    if not (labelled := group >= 0).all():
        notes.add(f"{np.sum(~labelled):,} row(s) without a {by!r} were left out.")
        data, group = data[labelled], group[labelled]
    stratum = crossed_codes(data, strata, notes)[0]
    _check_size(by, labels, len(outcomes), stratum)
    base = _position(reference, labels, by)
    clusters = None if cluster is None else cluster_codes(data[cluster], notes)
    settings = Choices(test, yates, level, n_resamples, seed, scatter=inference == "auto")
    scores = _trend_scores(labels)

    found: dict[str, list[Columns]] = defaultdict(list)
    absent, sparse, lone = 0, False, np.zeros(len(labels), bool)
    step = max(1, AT_ONCE // max(len(data), (stratum.max() + 1) * len(labels)))
    batches = [outcomes[start : start + step] for start in range(0, len(outcomes), step)]
    with progress("Comparing groups", len(batches)) as advance:
        for batch in batches:
            counts = []
            for name in batch:
                events, tested, lacking = counts_of(data, name, trials, intermediate)
                if tested.sum() > MOST_ISOLATES:
                    raise InputError(
                        f"Column {trials!r} sums to a billion or more. Check its unit."
                    )
                counts.append(Shares(events, tested, group, len(labels), clusters))
                absent += int(lacking.sum())
            some = Contrasts(counts, stratum, settings)
            if base is None:
                base = int(some.usable[0].argmax())
            for table, columns in _columns(some, base, scores).items():
                found[table].append(columns)
            sparse |= some.met_sparse
            lone |= ~some.usable.all(0)
            advance()

    if absent:
        notes.add(f"{absent:,} missing result(s) were left out.")
    if lone.any():
        cause = "no results" if cluster is None else f"results from fewer than two {cluster!r}"
        notes.add(f"{listed(labels[lone])} cannot be compared, having {cause}.")
    if sparse:
        remedy = "exact tests were used there" if test == "auto" else "prefer test='exact'"
        notes.add(f"Some expected counts are under 5, too few for the chi-squared test: {remedy}.")
    several = outcomes if outcomes != [outcome] else None
    plain = pd.Index(labels.tolist(), tupleize_cols=False)
    tables = {
        name: _table(name, joined(parts), plain, several, correction, level)
        for name, parts in found.items()
    }
    if strata and not lone.any() and (apart := tables["pairwise"]["p_value"].isna().sum()):
        notes.add(f"{apart:,} pair(s) share no stratum of {listed(strata)}, and are not compared.")
    marks = inherit(pd.DataFrame(), data, notes=notes)
    for frame in tables.values():
        inherit(frame, marks)
    return GroupComparison(
        groups=tables["groups"],
        overall=tables["overall"],
        pairwise=tables["pairwise"],
        odds_ratios=tables["odds_ratio"],
        risk_ratios=tables["risk_ratio"],
        risk_differences=tables["risk_difference"],
        trend=tables.get("trend"),
        reference=labels.tolist()[base or 0],
        correction=correction,
        intermediate=intermediate,
        notes=list(notes),
    )


def _check_size(by: str, labels: pd.Index, n_outcomes: int, stratum: np.ndarray) -> None:
    if len(labels) < 2:
        raise InputError(f"Column {by!r} must have two groups or more; it has {len(labels)}.")
    if (pairs := comb(len(labels), 2) * n_outcomes) > MOST_PAIRS:
        raise InputError(
            f"The {len(labels):,} groups of {by!r} make {pairs:,} pairs to test; the limit is "
            f"{MOST_PAIRS:,}. Use wider groups or fewer outcomes, or fit amr.logistic."
        )
    if (stratum.max() + 1) * len(labels) > MOST_CELLS:
        raise InputError(f"Strata times groups exceed {MOST_CELLS:,}. Use wider strata.")


def _position(reference: object, labels: pd.Index, by: str) -> int | None:
    if reference is None:
        return None
    if (position := int(find_labels(pd.Series([reference]), labels)[0])) >= 0:
        return position
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex) and str(reference) in labels.astype(
        str
    ):
        return labels.astype(str).get_loc(str(reference))
    raise InputError(
        f"reference={reference!r} is not in column {by!r}.{suggestion(reference, labels)} "
        f"The groups are {listed(labels)}."
    )


def _trend_scores(labels: pd.Index) -> np.ndarray | None:
    """Return where the groups lie on a line, if they do."""
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        return (labels.asi8 - labels.asi8[0]).astype(float)
    if (numbers := season_starts(labels)) is None:
        numbers = pd.to_numeric(labels.astype(object), errors="coerce").to_numpy(float)
    if np.isfinite(numbers).all() and np.ptp(numbers) > 0:
        return numbers
    if isinstance(labels, pd.CategoricalIndex) and labels.ordered:
        return labels.codes.astype(float)
    return None


def _columns(some: Contrasts, base: int, scores: np.ndarray | None) -> dict[str, Columns]:
    """Return each table's columns, with groups as positions."""
    groups, times = np.arange(some.usable.shape[1]), len(some.outcomes)
    pairs, others = np.transpose(np.triu_indices(len(groups), 1)), np.delete(groups, base)
    against = np.c_[others, np.full_like(others, base)]

    def keys(sets: np.ndarray, *names: str) -> Columns:
        return dict(zip(names, np.tile(sets.T, times), strict=True))

    tests = some.tests(pairs)
    tables = {
        "groups": keys(groups[:, None], "group") | some.shares(),
        "overall": some.overall(),
        "pairwise": keys(pairs, "group1", "group2") | {x: tests[x] for x in ("test", "p_value")},
    }
    for name, columns in some.against(against).items():
        tables[name] = keys(against, "group", "reference") | columns
    return tables if scores is None else tables | {"trend": some.trends(scores)}


def _table(
    name: str,
    found: Columns,
    labels: pd.Index,
    outcomes: list[str] | None,
    correction: str,
    level: float,
) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    if outcomes:
        rows = len(next(iter(found.values())))
        columns["outcome"] = pd.Index(outcomes).repeat(rows // len(outcomes))
    for key, values in found.items():
        columns[key] = labels[values] if key.startswith(("group", "reference")) else values
    if name == "pairwise" or (outcomes and "p_value" in found):
        columns["p_adjusted"] = adjusted = adjust(found["p_value"], correction)
        # An untested pair is not known to be the same.
        columns["significant"] = pd.arrays.BooleanArray(adjusted < 1 - level, np.isnan(adjusted))
        columns["family_size"] = np.count_nonzero(~np.isnan(adjusted))
    return pd.DataFrame(columns, copy=False)
