import numpy as np
import pandas as pd
import pytest
from scipy import special

import amrstats as amr


@pytest.fixture(scope="session")
def world():
    """Simulate every economy, with its true prevalence, by a law that neither method assumes."""
    scores = amr.worldbank_components().scores.query("year == 2018").set_index("iso3")
    poverty = scores["pc1"] / scores["pc1"].std() * np.sign(scores["pc1"]["TCD"])

    def simulate(seed=0, signal=0.8, years=range(2016, 2020), tested=200):
        rng = np.random.default_rng(seed)
        of_country = signal * poverty + rng.normal(0, 0.4, len(poverty))
        parts = []
        for pathogen, antibiotic, level in ("A", "x", -1), ("A", "y", -2), ("B", "x", 0):
            of_series = of_country + level + rng.normal(0, 0.3, len(poverty))
            for year in years:
                logit = of_series + 0.05 * (year - 2018) + rng.normal(0, 0.15, len(poverty))
                labels = {"year": year, "pathogen": pathogen, "antibiotic": antibiotic}
                parts.append(pd.DataFrame(labels | {"truth": special.expit(logit)}))
        rows = pd.concat(parts).reset_index().assign(tested=tested)
        rows["resistant"] = rng.binomial(rows["tested"], rows["truth"])
        rows["seen"] = rows["iso3"].isin(rng.choice(poverty.index, 50, replace=False))
        return rows

    return simulate


@pytest.fixture(scope="session")
def counts(world):
    return world().query("seen").drop(columns=["truth", "seen"]).reset_index(drop=True)


@pytest.fixture(scope="session")
def fitted(counts):
    return amr.estimate_prevalence(counts)


@pytest.fixture(scope="session", params=["hierarchical", "stepwise"])
def estimates(request, counts, fitted):
    stepwise = request.param == "stepwise"
    return amr.estimate_prevalence(counts, method="stepwise") if stepwise else fitted
