"""Predictive checks: the observed rows beside sets that the model simulates."""

import numpy as np
import pandas as pd

from amrstats.numerics.glm.likelihood import Problem


def shares(problem: Problem, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the observed shares, the simulated ones (a column per set), and the weights."""
    return problem.events / problem.trials, counts / problem.trials[:, None], problem.weights


def compare(problem: Problem, counts: np.ndarray) -> pd.DataFrame:
    observed, simulated, weights = shares(problem, counts)
    share, weights = np.column_stack([observed, simulated]), weights / weights.sum()
    statistics = {"mean share": weights @ share}
    if problem.trials.max() > 1:
        statistics |= {
            "SD of shares": np.sqrt(weights @ (share - weights @ share) ** 2),
            "rows with none resistant": weights @ (share == 0),
            "rows with all resistant": weights @ (share == 1),
        }
    values = np.array(list(statistics.values())).round(12)
    seen, made = values[:, :1], values[:, 1:]
    middle, lower, upper = np.quantile(made, [0.5, 0.025, 0.975], axis=1)
    # Ties count half, so that a statistic which is always 0 does not look missed.
    above = ((made > seen) + (made == seen) / 2).mean(axis=1)
    return pd.DataFrame(
        {
            "observed": seen[:, 0],
            "estimate": middle,
            "lower": lower,
            "upper": upper,
            "above": above,
        },
        pd.Index(statistics, name="statistic"),
    )
