"""Scores and paired tests for models that were judged on the same held-out rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from amrstats.errors import InputError, quietly
from amrstats.evaluation.auc import compare_auc, paired_test
from amrstats.evaluation.scores import evaluate
from amrstats.numerics.shares.intervals import normal_quantile, share, t_quantile, wilson_interval
from amrstats.numerics.shares.roc import areas

PAIRED = ["difference", "lower", "upper", "p_value"]


@dataclass(frozen=True)
class Scorer:
    """The held-out outcomes, what to resample, and each row's period if the splits run in time.

    Each period has its own model, which has learnt how common resistance had become. Pooled, their
    risks would rank isolates by date with no predictor at all. So the AUC compares only isolates
    of one period.
    """

    y: np.ndarray
    cluster: np.ndarray | None = None
    period: np.ndarray | None = None

    def order(self, name: str, risk: np.ndarray) -> np.ndarray:
        """One guess for everyone ranks nobody, whatever it was in each fold."""
        return np.zeros(len(risk)) if name == "majority" and self.period is None else risk

    def auc(self, risk: np.ndarray) -> float:
        return areas(self.y, risk)[0] if self.period is None else self._within(risk)[0]

    def scores(self, name: str, risk: np.ndarray) -> dict[str, float]:
        order = self.order(name, risk)
        return {
            "auc": self.auc(order),
            "auprc": areas(self.y, order)[1],
            "brier": np.mean((risk - self.y) ** 2),
            "accuracy": np.mean((risk >= 0.5) == self.y),
        }

    def by_group(self, risk: np.ndarray, groups: pd.Series) -> pd.DataFrame:
        """Return each group's AUC, and its mean risk beside its prevalence."""
        scores = {}
        for name, rows in groups.groupby(groups.to_numpy()).indices.items():
            own = Scorer(self.y[rows], period=None if self.period is None else self.period[rows])
            scores[name] = own.auc(risk[rows]), risk[rows].mean(), own.y.mean()
        return pd.DataFrame.from_dict(scores, "index", columns=["auc", "mean_risk", "prevalence"])

    def limits(self, risk: np.ndarray) -> tuple[float, float]:
        """Return the AUC's 95% limits."""
        if self.period is None:
            with quietly():
                metrics = evaluate(self.y, risk, cluster=self.cluster, n_resamples=100).metrics
            return metrics.loc["auc", "lower"], metrics.loc["auc", "upper"]
        auc, terms = self._within(risk)
        error = np.linalg.norm(terms) * t_quantile(0.95, len(terms) - 1) / normal_quantile(0.95)
        if auc == 0.5 and not terms.any():  # all are tied
            return auc, auc
        rarer = min(self.y.sum(), (1 - self.y).sum(), len(terms))
        size = auc * (1 - auc) / error**2 if error > 1e-12 else rarer
        lower, upper = wilson_interval(auc * size, size)
        return float(lower), float(upper)

    def paired(self, risk: np.ndarray, other: np.ndarray) -> dict[str, float]:
        """Return the difference in AUC with its limits and p-value; NaN if it cannot be tested."""
        if self.period is None:
            try:
                with quietly():
                    found = compare_auc(self.y, risk, other, cluster=self.cluster)
            except InputError:
                return dict.fromkeys(PAIRED, np.nan)
            return found.iloc[0][PAIRED].to_dict()
        (ours, a), (theirs, b) = self._within(risk), self._within(other)
        test = paired_test(ours - theirs, float(np.linalg.norm(a - b)), len(a) - 1)
        return {name: float(test[name]) for name in PAIRED}

    def _within(self, risk: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the AUC over pairs of one period, and each unit's term of its error (DeLong's)."""
        resistant, risks = self.y == 1, pd.Series(risk)
        period, alike = risks.groupby(self.period), risks.groupby([self.period, resistant])
        rivals = (period.transform("size") - alike.transform("size")).to_numpy()
        below = (period.rank() - alike.rank()).to_numpy()
        right, pairs = np.where(resistant, below, rivals - below), rivals[resistant].sum()
        auc = float(share(right[resistant].sum(), pairs))
        unit = np.arange(len(risk)) if self.cluster is None else pd.factorize(self.cluster)[0]
        terms = np.bincount(unit, (right - auc * rivals) / max(pairs, 1))
        return auc, terms * np.sqrt(share(len(terms), len(terms) - 1))
