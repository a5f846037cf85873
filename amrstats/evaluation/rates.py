"""Each group's error rates under one set of calls, and the largest gap in sensitivity."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from amrstats.evaluation.inputs import ScoredSample
from amrstats.numerics.shares.gaps import gap_limit, gap_p_values, joint_level
from amrstats.numerics.shares.intervals import share


@dataclass(frozen=True)
class GroupedSample:
    """A sample with each row's group, and how it is to be judged."""

    sample: ScoredSample
    group: np.ndarray
    labels: pd.Index
    tolerance: float
    level: float
    n_resamples: int
    seed: int

    def rates(self, call: np.ndarray, judged: np.ndarray | bool = True) -> pd.DataFrame:
        """Return counts and rates by group, among the `judged` rows."""
        resistant = self.sample.truth == 1
        found = self.sample.shares(call, resistant & judged, self.group)
        cleared = self.sample.shares(~call, ~resistant & judged, self.group)
        lower, upper = found.interval(self.level)
        specificity_lower, specificity_upper = cleared.interval(self.level)
        alarms = cleared.n - cleared.k
        return pd.DataFrame(
            {
                "group": self.labels,
                "n": (found.n + cleared.n).astype(int),
                "positives": found.n.astype(int),
                "missed": (found.n - found.k).astype(int),
                "sensitivity": found.estimate,
                "lower": lower,
                "upper": upper,
                "negatives": cleared.n.astype(int),
                "false_alarms": alarms.astype(int),
                "specificity": cleared.estimate,
                "specificity_lower": specificity_lower,
                "specificity_upper": specificity_upper,
                "ppv": share(found.k, found.k + alarms),
            }
        )

    def gap(
        self, call: np.ndarray, judged: np.ndarray | bool = True, tests: int = 1
    ) -> dict[str, Any]:
        """Return the largest gap among groups with resistant isolates, as one of `tests` gaps."""
        resistant = self.sample.truth == 1
        found = self.sample.shares(call, resistant & judged, self.group)
        seen = np.flatnonzero(found.n)
        row: dict[str, Any] = dict.fromkeys(
            ("gap", "lower", "upper", "p_value", "p_beyond"), np.nan
        )
        row |= {"best": None, "best_positives": 0, "worst": None, "worst_positives": 0}
        row["underserved"] = None
        if len(seen) > 1:
            order = seen[np.argsort(found.estimate[seen], kind="stable")]
            best, worst = order[-1], order[0]
            joint = joint_level(self.level, len(seen))
            usual, strict = (
                [counts[seen] for counts in found.effective_counts(level)]
                for level in (self.level, joint)
            )
            # Enough tables for the smallest p-value to survive a correction for all the tests.
            count = max(self.n_resamples, round(4 * tests / max(1 - self.level, 0.001)))
            p_value, p_beyond, lagging = gap_p_values(
                strict[0], strict[1], self.tolerance, count, self.seed
            )
            real = p_value < 1 - self.level
            row = {
                "gap": found.estimate[best] - found.estimate[worst],
                "lower": gap_limit(strict[0], strict[1], joint, 0) if real else 0.0,
                "upper": gap_limit(usual[0], usual[1], self.level, 1),
                "p_value": p_value,
                "p_beyond": p_beyond,
                "best": self.labels[best],
                "best_positives": int(found.n[best]),
                "worst": self.labels[worst],
                "worst_positives": int(found.n[worst]),
                "underserved": self.labels[seen[lagging]] if p_beyond < 1 - self.level else None,
            }
        negatives = ~resistant & judged
        return row | {
            "complete": len(seen) == found.n_groups,
            "missed": int(found.n.sum() - found.k.sum()),
            "sensitivity": float(share(found.k.sum(), found.n.sum())),
            "specificity": float(share(np.sum(negatives & ~call), negatives.sum())),
        }
