"""What travels with a table: its notes, and the mark of simulated data.

Notes stand in `attrs["notes"]`. pandas drops `attrs` in a merge and a file has none, so simulated
rows also have a column `simulated`; either mark counts.
"""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
import pandas as pd

from amrstats.errors import warn

SIMULATED = "simulated"

Table = TypeVar("Table", pd.DataFrame, pd.Series)


class Notes(list[str]):
    """What a result left out or changed. `add` also warns; `append` only records."""

    def add(self, *notes: str) -> None:
        for note in notes:
            if note not in self:
                self.append(note)
                warn(note)

    def leave_out(self, marked: np.ndarray | pd.Series, what: str) -> np.ndarray:
        """Note how many are marked, if any, as "Left out 3 {what}.", and mark the others."""
        if count := np.count_nonzero(marked):
            self.add(f"Left out {count:,} {what}.")
        return ~np.asarray(marked)


def notes_of(*given: object) -> list[str]:
    """Return the notes of those that are frames or Series, each note once."""
    tables = [x for x in given if isinstance(x, pd.DataFrame | pd.Series)]
    return list(dict.fromkeys(note for table in tables for note in table.attrs.get("notes", ())))


def is_simulated(*given: object) -> bool:
    """Tell whether any of these is a frame or Series with simulated rows."""
    return any(map(_is_marked, given))


def _is_marked(table: object) -> bool:
    if not isinstance(table, pd.DataFrame | pd.Series):
        return False
    if table.attrs.get(SIMULATED):
        return True
    if isinstance(table, pd.Series) or list(table.columns).count(SIMULATED) != 1:
        return False
    return any(str(cell).strip().lower() in ("true", "yes") for cell in table[SIMULATED].unique())


def inherit(result: Table, *sources: object, notes: Iterable[str] = ()) -> Table:
    """Give a new table its sources' notes and mark, and then its own notes.

    >>> source = amr.datasets.example_counts()
    >>> inherit(pd.DataFrame(), source, notes=["Left out 3 rows."]).attrs
    {'notes': ['Left out 3 rows.'], 'simulated': True}
    """
    result.attrs["notes"] = list(dict.fromkeys([*notes_of(*sources), *notes]))
    return mark(result, is_simulated(*sources))


def mark(table: Table, simulated: bool) -> Table:
    """Mark a table as simulated, if it is."""
    if simulated:
        table.attrs[SIMULATED] = True
    return table


def with_mark(table: pd.DataFrame, simulated: bool) -> pd.DataFrame:
    """Add the column `simulated`, if the table is, as a file needs."""
    return table.assign(**{SIMULATED: True}) if simulated else table


def titled(title: str, simulated: bool) -> str:
    """Say in a title that its data are simulated, if they are."""
    return f"{title} (simulated data)" if simulated else title
