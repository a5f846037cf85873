"""Each form of model takes seconds to compile, so these tests keep to a few forms."""

from pathlib import Path

import pandas as pd
import pytest

import amrstats as amr


@pytest.fixture(scope="session")
def counts():
    """Invented counts by country, year and antibiotic."""
    return pd.read_csv(Path(__file__).parents[2] / "cases" / "models" / "random_intercept.csv")


@pytest.fixture(scope="session")
def plain(counts):
    return amr.bayes_bbglm("resistant ~ pc1 + antibiotic", counts, "tested")


@pytest.fixture(scope="session")
def mixed(counts):
    return amr.bayes_bbglm("resistant ~ pc1 + antibiotic + (1 | country)", counts, "tested")
