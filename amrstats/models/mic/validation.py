"""Scores for held-out predictions of log2 MICs."""

from dataclasses import replace

import numpy as np

from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.regression import fit


def as_read(predicted: np.ndarray, mics: Dilutions) -> np.ndarray:
    """Keep predictions within the panel, since `mics.middle` cannot lie beyond its open ends."""
    least = mics.middle.min() if np.isinf(mics.lower).any() else -np.inf
    most = mics.middle.max() if np.isinf(mics.upper).any() else np.inf
    return predicted.clip(least, most)


def recalibration(
    predicted: np.ndarray, mics: Dilutions, weights: np.ndarray, cluster: np.ndarray | None
) -> dict[str, float]:
    """Regress the MICs on their predictions, and then with a slope of 1."""
    ones = np.ones((len(predicted), 1))
    line = Problem(np.column_stack([ones, predicted]), mics, weights, 0 * predicted, ones)
    scores = {}
    for names, problem in (
        (("intercept", "slope"), line),
        (("bias",), replace(line, design=ones, offset=predicted)),
    ):
        estimate = fit(problem, cluster=cluster)
        unknown = estimate.aliased | estimate.separated | (not estimate.converged)
        both = np.where(
            unknown, np.nan, [estimate.coef, np.linalg.norm(estimate.coef_root, axis=1)]
        )
        for name, (value, se) in zip(names, both.T.tolist(), strict=True):
            scores[name], scores[f"{name}_se"] = value, se
    return scores
