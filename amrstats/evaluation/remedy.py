"""A threshold for each group that evens out sensitivity, and what it costs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, listed
from amrstats.errors import InputError, warn
from amrstats.evaluation.inputs import Values, are_calls, side_by_side
from amrstats.evaluation.rates import GroupedSample
from amrstats.numerics.folds import make_folds
from amrstats.tables.labels import find_labels, group_codes
from amrstats.tables.notes import Notes
from amrstats.tables.printing import as_text

FEWEST_TO_SET = 10  # resistant isolates; a threshold from fewer is mostly noise


@dataclass(frozen=True, repr=False)
class GroupThresholds:
    """Thresholds set on half of the data, and their effect on the other half.

    Attributes
    ----------
    thresholds : each group's threshold
    by_group : `rule` ("common" or "by group"), then as `FairnessAudit.by_group`
    gaps : `rule`, then the gap, its limits and test, and overall sensitivity and specificity
    specificity_cost : overall specificity under the common threshold, less that by group
    """

    thresholds: pd.Series
    common: float
    target: float
    by_group: pd.DataFrame
    gaps: pd.DataFrame
    specificity_cost: float
    notes: list[str]

    def predict(self, score: Values, groups: Values) -> pd.Series:
        """Call each score resistant (True) or not. A new group gets the common threshold."""
        given = side_by_side(score=score, groups=groups)
        numbers, (group, labels) = as_numbers(given["score"]), group_codes(given["groups"])
        places = find_labels(labels.to_series(), self.thresholds.index)
        if len(new := labels[places < 0]):
            warn(f"{listed(new)} had no part in the audit; the common threshold is used.")
        cuts = np.append(self.thresholds, self.common)[places][group]
        calls = pd.arrays.BooleanArray(numbers >= cuts, np.isnan(numbers))
        return pd.Series(calls, given["score"].index, name="resistant")

    def __repr__(self) -> str:
        shown = ["rule", "gap", "lower", "upper", "missed", "sensitivity", "specificity"]
        return as_text(
            {
                f"Thresholds for a sensitivity of {self.target:.1%}": self.thresholds.to_frame(),
                "On the held-out half": self.gaps[shown],
            },
            f"Cost in specificity: {100 * self.specificity_cost:.1f} points.",
            *self.notes,
        )


def equalise(rows: GroupedSample, common: float) -> GroupThresholds:
    """Set thresholds on one half, and judge them on the other.

    Cross-validation would flatter them: a quantile's held-out ranks are even by construction,
    which hides the error that the final thresholds carry.
    """
    sample, notes = rows.sample, Notes()
    if are_calls(sample.score):
        raise InputError("Calls have no threshold to move. Audit the model's scores instead.")
    balance = 2 * rows.group + sample.truth
    fold = make_folds(len(balance), groups=sample.cluster, balance=balance, folds=2, seed=rows.seed)
    judged = fold[0] == 1
    setting = ~judged & (sample.truth == 1)
    scores, group = sample.score[setting], rows.group[setting]
    target = float(np.mean(scores >= common)) if len(scores) else 0.0
    if not 0 < target < 1:
        raise InputError(
            f"At {common:g} the model finds all resistant isolates or none, so there is nothing "
            "to equalise. Choose a threshold among their scores."
        )
    enough = np.bincount(group, minlength=len(rows.labels)) >= FEWEST_TO_SET
    if not enough.all():
        notes.add(
            f"{listed(rows.labels[~enough])} had fewer than {FEWEST_TO_SET} resistant isolates to "
            "set a threshold from; the common one is kept."
        )
    cuts = np.array(
        [threshold_for(scores[group == g], target) if ok else common for g, ok in enumerate(enough)]
    )

    tables, found = [], []
    for rule, own in (("common", np.full(len(cuts), common)), ("by group", cuts)):
        call = sample.score >= own[rows.group]
        tables.append(pd.DataFrame({"rule": rule, "threshold": own}).join(rows.rates(call, judged)))
        found.append({"rule": rule} | rows.gap(call, judged))
    gaps = pd.DataFrame(found)
    before, after = gaps["specificity"]
    return GroupThresholds(
        pd.Series(cuts, rows.labels.rename("group"), name="threshold"),
        common,
        target,
        pd.concat(tables, ignore_index=True),
        gaps,
        before - after,
        list(notes),
    )


def threshold_for(scores: np.ndarray, target: float) -> float:
    """Return the threshold that finds this share of resistant isolates, given their scores."""
    # A new resistant isolate reaches the j-th highest of n scores with chance j / (n + 1).
    values, counts = np.unique(scores, return_counts=True)
    reached = counts[::-1].cumsum()[::-1] / (len(scores) + 1)
    return float(values[np.abs(reached - target).argmin()])
