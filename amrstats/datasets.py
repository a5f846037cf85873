"""The embedded examples. All are simulated, except the table of countries."""

from pathlib import Path

import pandas as pd

from amrstats.reference.countries import country_table
from amrstats.tables.notes import SIMULATED, mark

_DATA = Path(__file__).parent / "data"


def _simulated(name: str) -> pd.DataFrame:
    # Arrow's own buffers cannot be edited.
    frame = pd.read_parquet(_DATA / f"{name}.parquet").copy()
    frame[SIMULATED] = True
    return mark(frame, True)


def example_counts() -> pd.DataFrame:
    """Simulated surveillance counts for 8 pathogen-drug pairs in 60 countries, 2014 to 2023.

    The countries are real; the numbers say nothing of them.

    Examples
    --------
    >>> amr.datasets.example_counts().columns.tolist()
    ['iso3', 'country', 'year', 'pathogen', 'antibiotic', 'tested', 'resistant', 'simulated']
    """
    return _simulated("example_counts")


def example_isolates() -> pd.DataFrame:
    """Simulated laboratory results, a row for each isolate and drug, as from `read_isolates`.

    Examples
    --------
    >>> {"organism", "antibiotic", "mic", "sir"} <= set(amr.datasets.example_isolates())
    True
    """
    isolates = _simulated("example_isolates")
    isolates.attrs["guideline"] = "EUCAST 2025"
    return isolates


def example_patients() -> pd.DataFrame:
    """Simulated urine specimens, with each patient's history and whether it was `resistant`.

    Examples
    --------
    >>> {"patient", "date", "resistant"} <= set(amr.datasets.example_patients())
    True
    """
    return _simulated("example_patients")


def countries() -> pd.DataFrame:
    """Every country and area that amrstats knows, with its World Bank region and income class.

    Examples
    --------
    >>> amr.datasets.countries().set_index("iso3").loc["NAM", "region"]
    'Sub-Saharan Africa'
    """
    return country_table().rename_axis("iso3").reset_index()
