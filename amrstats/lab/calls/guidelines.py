"""What follows from the guideline that a laboratory's file was interpreted by."""

import re

import pandas as pd

from amrstats.errors import InputError
from amrstats.reference.breakpoints import CLSI_TABLES, OWN_TABLE

_FIRST_YEAR_OF_NEW_I, _FIRST_VERSION_OF_NEW_I = 2019, 9
# National committees that publish EUCAST's tables under their own names.
_EUCAST = re.compile(r"(?i)EUCAST|BrCAST|NordicAST|SFM")
_OTHERS = re.compile(r"(?i)CLSI|NCCLS|M100|NARMS|FDA|BSAC")


def is_increased_exposure(guideline: str, recent: bool = True) -> bool | None:
    """Tell whether a guideline's I is susceptible; None if the name is of no known guideline.

    `recent` answers for EUCAST with no year or version.

    >>> [is_increased_exposure(name) for name in ("EUCAST v8.1", "eucast 2019", "CLSI", "ours")]
    [False, True, False, None]
    """
    if not _EUCAST.search(guideline):
        return False if _OTHERS.search(guideline) else None
    if _OTHERS.search(guideline):  # as in "CLSI/EUCAST"
        return None
    if year := re.search(r"20\d\d", guideline):
        return int(year[0]) >= _FIRST_YEAR_OF_NEW_I
    version = re.search(r"\d+", guideline)
    return int(version[0]) >= _FIRST_VERSION_OF_NEW_I if version else recent


def check_zone_limits(interpreted: pd.DataFrame, limits: pd.DataFrame) -> None:
    """Refuse to count a file whose results are mostly zones that `limits` could not call."""
    if "zone" not in interpreted or (limits["method"] == "disk").any():
        return
    if (interpreted["zone"].notna() & interpreted["sir"].isna()).mean() > 0.5:
        raise InputError(
            f"Most results are disk zones, for which {limits['guideline'].iloc[0]} has no "
            f"limits here. Zones are packaged for EUCAST since 2025. {CLSI_TABLES}",
            OWN_TABLE,
            code="breakpoints",
        )


def calls_by_breakpoint(interpreted: pd.DataFrame) -> pd.DataFrame:
    """Count the results from `interpret_isolates` by pair, breakpoint and call."""
    keys = ["organism", "antibiotic", "breakpoint", "reason", "reported", "sir"]
    keys = [name for name in keys if name in interpreted]
    return interpreted.groupby(keys, observed=True, dropna=False).size().reset_index(name="results")
