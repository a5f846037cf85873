from pathlib import Path

import pandas as pd
import pytest

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture
def panel():
    """Invented counts by country, year and antibiotic."""
    return pd.read_csv(CASES / "models" / "random_intercept.csv")


@pytest.fixture
def patients():
    """Invented isolates, clustered in hospitals."""
    return pd.read_csv(CASES / "statistics" / "clustered.csv")
