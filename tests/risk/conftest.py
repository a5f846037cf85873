import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import amrstats as amr


def simulate(rows=500, seed=0, base=-1.2):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "age": rng.normal(60, 15, rows).round(1),
            "ward": rng.choice(["ICU", "Medical", "Surgical"], rows),
            "exposed": rng.integers(0, 2, rows),
            "noise": rng.normal(size=rows),
        }
    )
    effects = (data["age"] - 60) / 20 + (data["ward"] == "ICU") + 2 * (data["exposed"] - 0.5)
    data["resistant"] = (rng.random(rows) < expit(base + effects)).astype(int)
    data.loc[rng.random(rows) < 0.05, "age"] = np.nan
    return data


@pytest.fixture(scope="session")
def cohort():
    """Make simulated patients whose log-odds are linear in age, ward and exposure."""
    return simulate


@pytest.fixture(scope="session")
def quick():
    """Train a logistic model in two folds, with one penalty unless the test is of choosing."""

    def train(data, formula="resistant ~ .", **options):
        if not {"learner", "settings", "tune", "grid"} & set(options):
            options["settings"] = {"penalty": 2e-3}
        return amr.risk_model(formula, data, **{"learner": "logistic", "folds": 2} | options)

    return train


@pytest.fixture(scope="session")
def model(quick):
    return quick(simulate())
