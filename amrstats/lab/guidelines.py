"""What follows from the guideline that a laboratory's file was interpreted by."""

import re

import pandas as pd

from amrstats.errors import InputError
from amrstats.proportions.inputs import condensed

_FIRST_YEAR_OF_NEW_I = 2019


def usual_intermediate(guideline: str | None) -> str:
    """Return how I counts in an antibiogram: as susceptible only under EUCAST since 2019.

    Examples
    --------
    >>> usual_intermediate("EUCAST 2019"), usual_intermediate("CLSI 2024")
    ('susceptible', 'resistant')
    """
    year = re.search(r"(?i)EUCAST\D*(20\d\d)", guideline or "")
    return "susceptible" if year and int(year[1]) >= _FIRST_YEAR_OF_NEW_I else "resistant"


def check_zone_limits(interpreted: pd.DataFrame, limits: pd.DataFrame, remedy: str) -> None:
    """Refuse to count a file whose results are mostly zones that `limits` could not call."""
    if "zone" not in interpreted or (limits["method"] == "disk").any():
        return
    if (interpreted["zone"].notna() & interpreted["sir"].isna()).mean() > 0.5:
        raise InputError(
            f"Most results are disk zones, for which {interpreted.attrs['guideline']} has no "
            f"limits here. {remedy}"
        )


def calls_by_breakpoint(interpreted: pd.DataFrame) -> pd.DataFrame:
    """Count the results from `interpret_isolates` by pair, breakpoint and call."""
    keys = ["organism", "antibiotic", "breakpoint", "reason", "reported", "sir"]
    kinds, copies = condensed(interpreted, keys)
    counts = kinds.assign(results=copies).groupby(keys, observed=True, dropna=False)["results"]
    return counts.sum().reset_index()
