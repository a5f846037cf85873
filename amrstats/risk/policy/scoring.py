"""How often a choice of drugs fails, on held-out specimens.

Each fold's threshold is a quantile of the gains of its training rows, and is scored on the others.

A chosen drug may not have been tested, and those tested are often the more resistant. So with r the
held-out risk, y the result and p the share tested, each specimen counts as

    r + (y - r) / p  if tested, and r if not:

augmented inverse-probability weighting (Robins, Rotnitzky and Zhao, 1994). With p = 1 it is y.
"""

import numpy as np
import pandas as pd
from scipy import special

from amrstats.numerics.shares.grouped import t_quantile
from amrstats.numerics.shares.intervals import normal_quantile, wilson_interval
from amrstats.risk.data.results import Panel
from amrstats.risk.policy.held_out import Fold
from amrstats.risk.policy.rule import Options, least_gain


class Score:
    """Scores choices of drug, given as positions, on the held-out `rows`."""

    def __init__(
        self,
        panel: Panel,
        folds: list[Fold],
        options: list[Options],
        drugs: list[str],
        reserve: list[str],
        has_result: np.ndarray,
        groups: np.ndarray | None,
        level: float,
    ) -> None:
        trains, tests = (
            [rows[has_result[rows]] for rows in side]
            for side in zip(*(f.split for f in folds), strict=True)
        )
        self.order = np.argsort(np.concatenate(tests))
        self.rows, self.tests, self.options = np.concatenate(tests)[self.order], tests, options
        self.gains = [np.sort(each.gain[rows]) for each, rows in zip(options, trains, strict=True)]
        self.risks, given = (
            self._held_out([getattr(f, part) for f in folds]) for part in ("before", "given")
        )
        self.unit = self.rows if groups is None else groups[self.rows]
        self.is_reserve, self.level = np.isin(drugs, reserve), level
        y = panel.resistant[drugs].iloc[self.rows].reset_index(drop=True)
        by_nature = panel.expected[drugs].to_numpy()[self.rows]
        self.untested = y.isna().to_numpy() & ~by_nature
        y = y.mask(by_nature)
        risk = pd.DataFrame(given, columns=drugs).fillna(y.mean()).fillna(0.5)
        tested = y.count() / np.maximum((~by_nature).sum(axis=0), 1)
        self.mismatch = np.where(by_nature, 1.0, risk + ((y - risk) / tested).fillna(0))

    def _held_out(self, by_fold: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([each[rows] for each, rows in zip(by_fold, self.tests, strict=True)])[
            self.order
        ]

    def policy(self, share: float) -> np.ndarray:
        pairs = zip(self.options, self.gains, strict=True)
        return self._held_out([each.chosen(least_gain(gains, share)) for each, gains in pairs])

    def of(self, chosen: np.ndarray) -> dict[str, float]:
        rows = np.flatnonzero(chosen >= 0)
        mean, error, df = self._mean(self.mismatch[rows, chosen[rows]], rows)
        mean = min(max(mean, 0.0), 1.0)
        # Korn and Graubard's effective size, which is the number of patients if nobody differs.
        error *= t_quantile(self.level, df) / normal_quantile(self.level)
        size = (
            min(mean * (1 - mean) / error**2, len(rows))
            if error > 1e-12 and 0 < mean < 1
            else df + 1
        )
        lower, upper = wilson_interval(mean * size, size, self.level) if size > 0 else (0, 1)
        return {
            "reserve_share": self.is_reserve[chosen[rows]].mean(),
            "mismatch": mean,
            "lower": float(lower),
            "upper": float(upper),
            "untested": self.untested[rows, chosen[rows]].mean(),
        }

    def against(self, chosen: np.ndarray) -> dict[str, float]:
        """Score a baseline, and the policy's difference from it on the same specimens."""
        own, rows = self.of(chosen), np.flatnonzero(chosen >= 0)
        ours = self.policy(own["reserve_share"])[rows]
        gap, error, df = self._mean(
            self.mismatch[rows, ours] - self.mismatch[rows, chosen[rows]], rows
        )
        half = t_quantile(self.level, df) * error if error > 0 else 0.0
        p_value = 2 * special.stdtr(df, -abs(gap / error)) if error > 1e-12 else np.nan
        limits = {"difference_lower": gap - half, "difference_upper": gap + half}
        return own | {"specimens": len(rows), "difference": gap} | limits | {"p_value": p_value}

    def _mean(self, values: np.ndarray, rows: np.ndarray) -> tuple[float, float, int]:
        """Return a mean, its standard error with each patient as one unit, and their freedom."""
        terms = np.bincount(pd.factorize(self.unit[rows])[0], values - values.mean()) / len(rows)
        df = len(terms) - 1
        return (
            float(values.mean()),
            float(np.linalg.norm(terms) * np.sqrt((df + 1) / max(df, 1))),
            df,
        )
