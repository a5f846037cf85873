"""The measures by which settings are tuned and models compared, for two classes or three."""

from typing import NamedTuple

import numpy as np

from amrstats.evaluation.metrics import class_scores, confusion_of
from amrstats.numerics.shares.resampling import Statistic, mean_of
from amrstats.numerics.shares.roc import Ranking

NAMES = {
    "auc": "AUC",
    "auprc": "AUPRC",
    "log_loss": "log loss",
    "brier": "Brier score",
    "accuracy": "accuracy",
    "f1_weighted": "weighted F1",
}
LOSSES = ("log_loss", "brier")  # lower is better
OF_CALLS = ("accuracy", "f1_weighted")


class Forecast(NamedTuple):
    """Each row's chance of each class, from S to R, and the number of the class called."""

    chances: np.ndarray
    call: np.ndarray

    @classmethod
    def of(
        cls, risk: np.ndarray, threshold: float, middle: np.ndarray | None = None, cut: float = 0.5
    ) -> "Forecast":
        """`middle` is the chance of I among those that are not R, and `cut` its threshold.

        At the usual threshold the call is the likeliest class. At another, R is settled first.
        """
        if middle is None:
            return cls(np.c_[1 - risk, risk], (risk >= threshold).astype(np.intp))
        chances = np.c_[(1 - risk) * (1 - middle), (1 - risk) * middle, risk]
        if threshold == 0.5:
            return cls(chances, 2 - chances[:, ::-1].argmax(axis=1))
        return cls(chances, np.where(risk >= threshold, 2, middle >= cut))

    @property
    def risk(self) -> np.ndarray:
        return self.chances[:, -1]

    def statistic(self, metric: str, truth: np.ndarray, unit: np.ndarray) -> Statistic:
        """Return the measure as a function of the units' weights. The areas are of R."""
        size = self.chances.shape[1]
        if metric in ("auc", "auprc"):
            ranking = Ranking(truth == size - 1, self.risk, unit)
            return lambda weights: ranking.areas(weights)[:, int(metric == "auprc")]
        if metric == "f1_weighted":
            tables = confusion_of(truth, self.call, size, unit)
            return lambda weights: class_scores(tables(weights))[:, -1, -1]
        if metric == "log_loss":
            values = -np.log(self.chances[np.arange(len(truth)), truth].clip(np.finfo(float).eps))
        elif metric == "brier":
            errors = (self.chances - np.eye(size)[truth]) ** 2
            values = errors[:, 1] if size == 2 else errors.sum(axis=1)
        else:
            values = self.call == truth
        return mean_of(values, unit)

    def score(self, metric: str, truth: np.ndarray) -> float:
        return float(self.statistic(metric, truth, np.zeros_like(truth))(np.ones((1, 1)))[0])
