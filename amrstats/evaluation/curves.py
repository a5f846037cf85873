"""ROC, precision-recall, calibration and decision curves, as tables."""

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.evaluation.inputs import Sample, are_probabilities
from amrstats.numerics.shares.intervals import share


def _risks(sample: Sample) -> np.ndarray:
    if not are_probabilities(sample.score):
        raise InputError("This curve needs risks from 0 to 1. Calibrate the scores first.")
    return sample.score


def roc(sample: Sample) -> pd.DataFrame:
    thresholds = np.r_[np.inf, np.unique(sample.score)[::-1]]
    hits, alarms = sample.ranking.called(thresholds)
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "sensitivity": share(hits, hits[-1]),
            "specificity": 1 - share(alarms, alarms[-1]),
        }
    )


def precision_recall(sample: Sample) -> pd.DataFrame:
    thresholds = np.unique(sample.score)[::-1]
    hits, alarms = sample.ranking.called(thresholds)
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "recall": share(hits, hits[-1]),
            "precision": hits / (hits + alarms),
        }
    )


def calibration(sample: Sample, level: float) -> pd.DataFrame:
    """Return the share resistant in up to ten bins of equal count. Equal risks share a bin."""
    risk = _risks(sample)
    bins = int(np.clip(len(risk) // 20, 2, 10))
    edges = np.unique(risk)
    if len(edges) > bins:
        edges = np.unique(np.quantile(risk, np.arange(1, bins + 1) / bins, method="inverted_cdf"))
    found = sample.shares(sample.truth == 1, True, np.searchsorted(edges, risk))
    lower, upper = found.interval(level)
    return pd.DataFrame(
        {
            "predicted": found.total(risk) / found.n,
            "tested": found.n.astype(int),
            "resistant": found.k.astype(int),
            "observed": found.estimate,
            "lower": lower,
            "upper": upper,
        }
    )


def decision(sample: Sample) -> pd.DataFrame:
    """Return Vickers and Elkin's net benefit of acting on risks at or above each threshold."""
    thresholds, size = np.arange(1, 100) / 100, len(_risks(sample))
    hits, alarms = sample.ranking.called(thresholds)
    odds, resistant = thresholds / (1 - thresholds), sample.truth.mean()
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "net_benefit": (hits - alarms * odds) / size,
            "act_on_all": resistant - (1 - resistant) * odds,
            "act_on_none": 0.0,
        }
    )
