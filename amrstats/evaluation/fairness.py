"""`fairness_audit`: does a model miss more resistance in one group than in another?"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import check_level, check_whole, listed
from amrstats.errors import InputError
from amrstats.evaluation.inputs import (
    ScoredSample,
    Values,
    are_calls,
    as_scores,
    check_not_percent,
    check_threshold,
    side_by_side,
)
from amrstats.evaluation.rates import GroupedSample
from amrstats.evaluation.remedy import GroupThresholds, equalise
from amrstats.numerics.shares.clustered import ClusteredGroups
from amrstats.numerics.shares.contingency import Outcome
from amrstats.numerics.shares.grouped import Shares
from amrstats.numerics.shares.intervals import share
from amrstats.numerics.shares.multiplicity import adjust
from amrstats.parallel import progress
from amrstats.proportions.inputs import shares_of
from amrstats.reference.sir import as_resistant
from amrstats.tables.labels import group_codes
from amrstats.tables.notes import Notes, is_simulated
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAIR, UNFAIR, UNSURE = "fair", "unfair", "too few cases to tell"
MOST_GROUPS = 300
MOST_THRESHOLDS = 200
_SENSITIVITIES = np.array([0.95, 0.9, 0.8, 0.7, 0.6, 0.5])


@dataclass(frozen=True, repr=False)
class FairnessAudit:
    """What `fairness_audit` found.

    Attributes
    ----------
    by_group : threshold, group, n, positives, missed, sensitivity, lower, upper, negatives,
        false_alarms, specificity (with its limits), ppv
    gaps : threshold, gap, lower, upper, p_value (of equal sensitivity), p_beyond (from pairs
        beyond the tolerance only), p_adjusted (that, over all thresholds), verdict, the best and
        worst group with their positives, underserved (the group that an unfair verdict rests on),
        complete, and overall missed, sensitivity, specificity
    anova : tests of equal mean scores among all, resistant and susceptible isolates
    representation : group, n, positives, prevalence, mean_score, share_of_data, share_of_burden
    """

    by_group: pd.DataFrame
    gaps: pd.DataFrame
    anova: pd.DataFrame
    representation: pd.DataFrame
    tolerance: float
    intermediate: str
    notes: list[str]
    _rows: GroupedSample
    simulated: bool = False

    @property
    def verdict(self) -> str:
        """Unfair if so at any threshold, fair if so at all, and else too few cases to tell."""
        verdicts = set(self.gaps["verdict"])
        return UNFAIR if UNFAIR in verdicts else FAIR if verdicts == {FAIR} else UNSURE

    @property
    def middle_threshold(self) -> float:
        return float(self.gaps["threshold"].iloc[(len(self.gaps) - 1) // 2])

    def equalise(self, threshold: float | None = None) -> GroupThresholds:
        """Give each group the threshold that matches the overall sensitivity at `threshold`.

        Half of the data set the thresholds, and the other half judge them. By default
        `threshold` is the middle one of the audit.
        """
        if threshold is None:
            threshold = self.middle_threshold
        check_threshold("threshold", threshold)
        return equalise(self._rows, float(threshold))

    def plot(self) -> "Figure":
        """Draw each group's sensitivity, and the largest gap beside the tolerance."""
        from amrstats.plots.fairness import fairness_plot
        from amrstats.plots.theme import marked

        return marked(fairness_plot(self.by_group, self.gaps, self.tolerance), self.simulated)

    def __repr__(self) -> str:
        shown = ["threshold", "sensitivity", "gap", "lower", "upper", "p_value", "worst"]
        underserved = self.gaps["underserved"].dropna().unique()
        clearest = (
            f" The evidence is clearest for {listed(underserved)}." if len(underserved) else ""
        )
        return as_text(
            {"Largest gap in sensitivity": self.gaps[[*shown, "worst_positives", "verdict"]]},
            f"Verdict, with {100 * self.tolerance:g} points tolerated: {self.verdict}.{clearest}",
            *self.notes,
        )


def fairness_audit(
    truth: Values,
    score: Values,
    groups: Values,
    *,
    thresholds: float | list[float] | None = None,
    tolerance: float = 0.10,
    cluster: Values = None,
    burden: Mapping[Any, float] | pd.Series | None = None,
    level: float = 0.95,
    intermediate: str = "susceptible",
    n_resamples: int = 4000,
    seed: int = 0,
) -> FairnessAudit:
    """Compare a model's sensitivity between groups, such as regions.

    A model is "unfair" if two groups differ by more than chance, given every pair and every
    threshold, and by more than `tolerance`, given that the largest of many gaps is overstated. It
    is "fair" if that gap's upper limit is within `tolerance`. Otherwise there are "too few cases
    to tell".

    Parameters
    ----------
    truth : Series, array or list
        0/1, True/False or S/I/R.
    score : Series, array or list
        Held-out scores that rise with resistance, or calls.
    groups : Series, array or list
        Each row's group. Rows without one form the group "missing".
    thresholds : float or list of float, optional
        Scores at or above a threshold are called resistant. By default, round values at which
        the model finds about 50% to 95% of all resistant isolates.
    tolerance : float, default 0.10
        The widest acceptable gap. Ten points is Farquhar's rule.
    cluster : Series, array or list, optional
        Each row's patient, hospital or study.
    burden : dict or pandas.Series, optional
        Each group's burden, such as deaths. By default, its resistant isolates here.
    level : float, default 0.95
        Confidence level.
    intermediate : {"susceptible", "resistant", "drop"}
        How I and SDD count.
    n_resamples, seed : int
        For the Monte Carlo test.

    Returns
    -------
    FairnessAudit

    Examples
    --------
    >>> score = [0.9] * 45 + [0.1] * 5 + [0.9] * 25 + [0.1] * 25
    >>> audit = amr.fairness_audit([1] * 100, score, ["a"] * 50 + ["b"] * 50, thresholds=0.5)
    >>> audit.gaps[["gap", "lower", "upper", "worst", "verdict"]].round(2)
       gap  lower  upper worst verdict
    0  0.4   0.22   0.55     b  unfair
    """
    check_level(level)
    check_whole("n_resamples", n_resamples, 100)
    check_whole("seed", seed, 0)
    if not isinstance(tolerance, Real) or not 0 <= tolerance < 1:
        raise InputError(f"tolerance={tolerance!r} must be a proportion: 10 points is 0.10.")
    given, notes = side_by_side(truth=truth, score=score, groups=groups, cluster=cluster), Notes()
    resistant, scores = as_resistant(given["truth"], intermediate), given["score"]
    sample = ScoredSample.of(
        resistant, [as_scores(scores, intermediate)], given.get("cluster"), notes
    )
    group, labels = group_codes(given["groups"], notes)
    if not 2 <= len(labels) <= MOST_GROUPS:
        raise InputError(
            f"An audit compares 2 to {MOST_GROUPS} groups; {given['groups'].name!r} has "
            f"{len(labels):,}. Give labels such as regions or age bands."
        )
    rows = GroupedSample(sample, group[sample.kept], labels, tolerance, level, n_resamples, seed)
    cuts = _thresholds(thresholds, sample)

    tables, found = [], []
    with progress("Auditing", len(cuts)) as advance:
        for cut in cuts:
            tables.append(rows.rates(sample.score >= cut))
            found.append({"threshold": cut} | rows.gap(sample.score >= cut, tests=len(cuts)))
            advance()
    by_group, gaps = pd.concat(tables, ignore_index=True), pd.DataFrame(found)
    by_group.insert(0, "threshold", np.repeat(cuts, len(labels)))
    gaps.insert(6, "p_adjusted", adjust(gaps["p_beyond"].to_numpy(), "holm"))
    unfair = gaps["p_adjusted"] < 1 - level
    # A model that finds nothing at any threshold has shown no group to be well served.
    fair = gaps["complete"] & (gaps["upper"] <= tolerance) & (gaps["sensitivity"].max() > 0)
    gaps.insert(7, "verdict", np.select([unfair, fair], [UNFAIR, FAIR], UNSURE))
    gaps["underserved"] = pd.Series([row["underserved"] for row in found], dtype="O").where(unfair)
    if len(empty := labels[tables[0]["positives"] == 0]):
        notes.add(f"There is no resistant isolate in {listed(empty)}, so each gap is incomplete.")
    if len(idle := cuts[gaps["sensitivity"].isin([0, 1]) & ~are_calls(sample.score)]):
        notes.add(
            f"At threshold {listed(idle)} the model finds all resistant isolates or none, which "
            "leaves no room for a gap."
        )
    anova, representation = _anova(rows), _representation(rows, tables[0], burden)
    return FairnessAudit(
        by_group,
        gaps,
        anova,
        representation,
        float(tolerance),
        intermediate,
        list(notes),
        rows,
        is_simulated(truth, score, groups),
    )


def _thresholds(given: Any, sample: ScoredSample) -> np.ndarray:
    if given is not None:
        values = np.ravel(np.array(given, object))
        for value in values:
            check_threshold("Each of thresholds=", value)
        if not 0 < len(values) <= MOST_THRESHOLDS:
            raise InputError(f"Give 1 to {MOST_THRESHOLDS} thresholds, not {len(values):,}.")
        check_not_percent(min(values), sample.score)
        return np.unique(values.astype(float))
    if are_calls(sample.score):
        return np.array([0.5])
    scores = sample.score[sample.truth == 1] if sample.truth.any() else sample.score
    cuts = np.quantile(scores, 1 - _SENSITIVITIES, method="inverted_cdf")
    # The fewest decimals that keep the cuts apart, and the lowest one off the floor.
    distinct = np.unique(np.r_[sample.score.min(), cuts])
    if len(distinct) > 1:
        scale = 10.0 ** np.clip(np.ceil(-np.log10(np.diff(distinct).min())), 2, 300)
        cuts = np.floor(cuts * scale + 1e-9) / scale
    # Calling everything resistant is equal treatment, but no use.
    useful = cuts[cuts > sample.score.min()]
    above = scores[scores > sample.score.min()]
    return np.unique(useful if len(useful) else above.min() if len(above) else cuts)


def _anova(rows: GroupedSample) -> pd.DataFrame:
    """Scores rightly differ with prevalence, so they are also compared within each outcome."""
    truth = rows.sample.truth
    subsets = {"all": truth >= 0, "resistant": truth == 1, "susceptible": truth == 0}
    return pd.DataFrame(
        [{"isolates": name} | _equal_means(rows, kept)._asdict() for name, kept in subsets.items()]
    )


def _equal_means(rows: GroupedSample, kept: np.ndarray) -> Outcome:
    def subset(kept: np.ndarray) -> Shares:
        cluster = None if rows.sample.cluster is None else rows.sample.cluster[kept]
        group, present = pd.factorize(rows.group[kept])
        return Shares(rows.sample.score[kept], np.ones(len(group)), group, len(present), cluster)

    scores = subset(kept)
    if scores.cluster is not None:
        kept = kept.copy()
        kept[kept] = scores.n_units[scores.group] > 1
        scores = subset(kept)
    df, df2 = scores.n_groups - 1, len(scores.group) - scores.n_groups
    if min(df, df2) < 1 or np.ptp(scores.events) == 0:
        return Outcome("none")
    if scores.cluster is not None:
        return ClusteredGroups(scores, np.zeros_like(scores.group), scores.df).overall()
    between = scores.n @ (scores.estimate - scores.events.mean()) ** 2 / df
    within = np.sum((scores.events - scores.estimate[scores.group]) ** 2) / df2
    statistic = between / within if within else np.inf
    return Outcome("one-way ANOVA", statistic, df, df2, special.fdtrc(df, df2, statistic))


def _representation(rows: GroupedSample, counts: pd.DataFrame, burden: object) -> pd.DataFrame:
    n, positives = counts["n"].to_numpy(), counts["positives"].to_numpy()
    return counts[["group", "n", "positives"]].assign(
        prevalence=share(positives, n),
        mean_score=share(np.bincount(rows.group, rows.sample.score, len(n)), n),
        share_of_data=n / n.sum(),
        share_of_burden=share(positives, positives.sum())
        if burden is None
        else shares_of("burden", burden, rows.labels),
    )
