"""How often a choice of drugs fails, on held-out specimens.

Each fold's threshold is a quantile of the gains of its training rows, and is scored on the others.

A chosen drug may not have been tested, and those tested are often the more resistant. So with r the
held-out risk, y the result and p the share tested, each specimen counts as

    r + (y - r) / p  if tested, and r if not:

augmented inverse-probability weighting (Robins, Rotnitzky and Zhao, 1994). With p = 1 it is y.

That fails where a drug is tested because others were resistant (cascade testing), which the
predictors cannot know. The interval then reaches down to the case that none untested is resistant.

One drug is given for a specimen, so it fails if any of the specimen's isolates resists it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from amrstats.numerics.shares.intervals import normal_quantile, t_quantile, wilson_interval
from amrstats.risk.data.results import Panel
from amrstats.risk.policy.held_out import FoldRisks
from amrstats.risk.policy.rule import Options, least_gain

# Standard errors. It is high because every pair of drugs is looked at.
_CASCADE = 4.0


class Isolates(NamedTuple):
    """For each isolate: whether it is scored, its specimen and patient, and the unfit drugs."""

    has_result: np.ndarray
    specimen: np.ndarray
    groups: np.ndarray | None
    unfit: np.ndarray

    def leading(self, rows: np.ndarray) -> np.ndarray:
        """Return the positions in `rows` of each specimen's first isolate."""
        return np.flatnonzero(~pd.Series(self.specimen[rows]).duplicated())


def _in_cascade(errors: pd.DataFrame, untested: np.ndarray) -> np.ndarray:
    """Mark the drugs that were tested more where another was more resistant than predicted."""
    found = np.zeros(errors.shape[1], bool)
    for drug in np.flatnonzero(untested.any(axis=0)):
        tested, others = errors[errors.iloc[:, drug].notna()], errors[untested[:, drug]]
        variance = errors.var() * (1 / tested.count() + 1 / others.count())
        found[drug] = (tested.mean() - others.mean() > _CASCADE * np.sqrt(variance)).any()
    return found


class Score:
    """Scores choices of drug, given as positions, on the held-out `rows`: one for each specimen."""

    def __init__(
        self,
        panel: Panel,
        folds: list[FoldRisks],
        options: list[Options],
        drugs: list[str],
        reserve: list[str],
        cases: Isolates,
        level: float,
    ) -> None:
        trains, tests = (
            [rows[cases.has_result[rows]] for rows in side]
            for side in zip(*(f.split for f in folds), strict=True)
        )
        self.order = np.argsort(np.concatenate(tests))
        isolates, self.tests, self.options = np.concatenate(tests)[self.order], tests, options
        self.gains = [
            np.sort(each.gain[rows[cases.leading(rows)]])
            for each, rows in zip(options, trains, strict=True)
        ]
        y = panel.resistant[drugs].iloc[isolates].reset_index(drop=True)
        fails = (panel.expected[drugs].to_numpy() | cases.unfit)[isolates]
        untested, y = y.isna().to_numpy() & ~fails, y.mask(fails)
        given = self._held_out([fold.given for fold in folds])
        risk = pd.DataFrame(given, columns=drugs).fillna(y.mean()).fillna(0.5)
        tested = y.count() / np.maximum((~fails).sum(axis=0), 1)
        mismatch = np.where(fails, 1.0, risk + ((y - risk) / tested).fillna(0))
        self.cascade = _in_cascade(y - risk, untested)
        least = np.where(self.cascade & ~fails, y.fillna(0), mismatch)

        def in_any(values: np.ndarray) -> np.ndarray:
            spared = pd.DataFrame(1.0 - values).groupby(cases.specimen[isolates], sort=False)
            return 1 - spared.prod().to_numpy()

        self.mismatch, self.least, self.untested = map(in_any, (mismatch, least, untested))
        first = cases.leading(isolates)
        self.isolates, self.rows, self.order = len(isolates), isolates[first], self.order[first]
        self.risks = self._held_out([fold.before for fold in folds])
        self.unit = self.rows if cases.groups is None else cases.groups[self.rows]
        self.is_reserve, self.level = np.isin(drugs, reserve), level

    def _held_out(self, by_fold: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([each[rows] for each, rows in zip(by_fold, self.tests, strict=True)])[
            self.order
        ]

    def policy(self, share: float) -> np.ndarray:
        pairs = zip(self.options, self.gains, strict=True)
        return self._held_out([each.chosen(least_gain(gains, share)) for each, gains in pairs])

    def of(self, chosen: np.ndarray) -> dict[str, float]:
        rows = np.flatnonzero(chosen >= 0)
        mean, lower, upper = self._share(self.mismatch[rows, chosen[rows]], rows)
        if self.cascade.any():
            lower = min(lower, self._share(self.least[rows, chosen[rows]], rows)[1])
        return {
            "reserve_share": self.is_reserve[chosen[rows]].mean(),
            "mismatch": mean,
            "lower": lower,
            "upper": upper,
            "untested": self.untested[rows, chosen[rows]].mean(),
        }

    def _share(self, values: np.ndarray, rows: np.ndarray) -> tuple[float, float, float]:
        mean, error, df = self._mean(values, rows)
        mean = min(max(mean, 0.0), 1.0)
        # Korn and Graubard's effective size, which is the number of patients if nobody differs.
        error *= t_quantile(self.level, df) / normal_quantile(self.level)
        size = (
            min(mean * (1 - mean) / error**2, len(rows))
            if error > 1e-12 and 0 < mean < 1
            else df + 1
        )
        lower, upper = wilson_interval(mean * size, size, self.level) if size > 0 else (0, 1)
        return mean, float(lower), float(upper)

    def against(self, chosen: np.ndarray) -> dict[str, float]:
        """Score a baseline, and the policy's difference from it on the same specimens."""
        own, rows = self.of(chosen), np.flatnonzero(chosen >= 0)
        ours = self.policy(own["reserve_share"])[rows]
        (gap, *_), (other, *_) = both = [
            self._gap(table[rows, ours] - table[rows, chosen[rows]], rows)
            for table in (self.mismatch, self.least)
        ]
        _, lower, upper, p_value = np.array(both).T
        return own | {
            "specimens": len(rows),
            "difference": gap,
            "difference_lower": lower.min(),
            "difference_upper": upper.max(),
            "p_value": p_value.max() if gap * other >= 0 else 1.0,
        }

    def _gap(self, values: np.ndarray, rows: np.ndarray) -> list[float]:
        gap, error, df = self._mean(values, rows)
        half = t_quantile(self.level, df) * error if error > 0 else 0.0
        p_value = 2 * special.stdtr(df, -abs(gap / error)) if error > 1e-12 else np.nan
        return [gap, gap - half, gap + half, p_value]

    def _mean(self, values: np.ndarray, rows: np.ndarray) -> tuple[float, float, int]:
        """Return a mean, its standard error with each patient as one unit, and their freedom."""
        terms = np.bincount(pd.factorize(self.unit[rows])[0], values - values.mean()) / len(rows)
        df = len(terms) - 1
        return (
            float(values.mean()),
            float(np.linalg.norm(terms) * np.sqrt((df + 1) / max(df, 1))),
            df,
        )
