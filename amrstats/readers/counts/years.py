"""Years that cannot be right: mistyped, or copied from the year before."""

from datetime import date

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError
from amrstats.readers.keys import YEARS
from amrstats.tables.labels import equal_rows

_LONGEST_GAP = 30  # years between a stray row and all the others, as from 1919 for 2019
_UNLIKE_ROWS = 3  # different denominators that must all recur before chance is ruled out


def check_years(years: pd.Series, name: str) -> None:
    """Refuse years still to come, and a few rows from long before the rest."""
    if (future := years > date.today().year).any():
        raise InputError(
            f"Column {name!r} has years that are still to come: {first_rows(years[future])}. "
            "Correct or remove these rows."
        )
    found = np.unique(years)
    for last in found[:-1][np.diff(found) > _LONGEST_GAP]:
        if 5 * (early := years <= last).sum() <= len(years):
            raise InputError(
                f"Column {name!r} has years over {_LONGEST_GAP} before all the others: "
                f"{first_rows(years[early])}. Correct or remove these rows."
            )


def without_copied_years(counts: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Leave out a year that was carried forward: the whole table's, or a country's last.

    Within a country's series, two equal years are more often one figure for both, and neither is
    the original. They are kept and noted.
    """
    series = equal_rows(counts[key] for key in keys if key != "year")[0]
    moment = series * YEARS.stop + counts["year"].to_numpy()
    before = pd.Index(moment).get_indexer(moment - 1)
    tested, resistant = counts["tested"].to_numpy(), counts["resistant"].to_numpy()
    same = (before >= 0) & (tested == tested[before]) & (resistant == resistant[before])
    if same.sum() < _UNLIKE_ROWS:
        return counts, []

    dataset = [counts["dataset"].array] if "dataset" in counts else []

    def copied(*by: str) -> np.ndarray:
        groups = counts.assign(same=same).groupby([*by, *dataset], observed=True)
        unlike = groups["tested"].transform("nunique") >= _UNLIKE_ROWS
        return (groups["same"].transform("all") & unlike).to_numpy()

    of_country = copied("iso3", "year")
    own_years = (
        counts["year"].where(~of_country).groupby([counts["iso3"].array, *dataset], observed=True)
    )
    carried = copied("year") | (counts["year"] > own_years.transform("max")).to_numpy()
    notes = []
    if carried.any():
        notes.append(
            f"left out {carried.sum():,} count(s) that repeat the year before exactly, and so are "
            f"a copy of it: {_named(counts[carried])}."
        )
    if (twice := of_country & ~carried).any():
        notes.append(
            f"all counts of {_named(counts[twice])} equal those of the year before. They may be "
            "one figure for both years."
        )
    return counts[~carried], notes


def _named(rows: pd.DataFrame) -> str:
    places = rows.groupby("year")["iso3"].unique()
    return "; ".join(f"{year} in {listed(codes, 4)}" for year, codes in places.items())
