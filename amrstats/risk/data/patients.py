"""Which rows are one patient: by laboratory, and never by a placeholder."""

from typing import Any

import numpy as np
import pandas as pd

from amrstats.readers.identifiers import without_placeholders
from amrstats.readers.table import find_column
from amrstats.risk.data.names import is_unit
from amrstats.tables.labels import cluster_codes, combinations, crossed_codes, tally
from amrstats.tables.notes import Notes

LABORATORIES = ["laboratory", "lab", "hospital", "institution", "facility"]
# If more of the numbers than this are in several places, they are each place's own numbers.
_TRANSFERS = 0.05


def values_of(data: pd.DataFrame, name: Any, notes: Notes | None = None) -> pd.Series:
    """Return a column or a level of the index. Stand-ins for an identifier are missing."""
    values = data[name] if name in data else data.index.get_level_values(name).to_series()
    return without_placeholders(values, notes) if is_unit(name) else values


def by_laboratory(number: np.ndarray, laboratory: np.ndarray) -> tuple[np.ndarray, int]:
    """Return patients' codes, and how many numbers stand for a patient in several laboratories.

    >>> by_laboratory(np.array([0, 0, 1, 1, -1]), np.array([0, 1, 0, -1, 0]))
    (array([ 0,  1,  2,  2, -1]), 1)
    """
    first = combinations([number, laboratory], sort=False)[1]
    several = tally(number[first[laboratory[first] >= 0]], number.max(initial=0) + 1) > 1
    if not several.any():
        return number, 0
    patient = combinations([number, np.where(several[number], laboratory, -1)], sort=False)[0]
    return np.where(number < 0, -1, patient), int(several.sum())


def linked(
    data: pd.DataFrame, names: list[Any], notes: Notes, site: Any = None
) -> np.ndarray | None:
    """Number the groups so that rows sharing a label in any of these columns are together."""
    if not names:
        return None
    from scipy.sparse import coo_array, csgraph

    # Joining namesakes is harmless, unless it would tie together places that are to be held out.
    found = [*(find_column(data, name) for name in (*LABORATORIES, "site", "country")), site]
    places = (
        list(dict.fromkeys(filter(None, found))) if site or not all(map(is_unit, names)) else []
    )
    ends = []
    for name in names:
        codes = cluster_codes(values_of(data, name, notes), notes)
        if places and is_unit(name):
            apart, several = by_laboratory(codes, crossed_codes(data, places)[0])
            if several > _TRANSFERS * (codes.max() + 1):
                codes = apart
                notes.add(f"Each {places[0]!r} is taken to have its own numbers in {name!r}.")
        _, first, place = np.unique(codes, return_index=True, return_inverse=True)
        ends.append(first[place])
    links = np.tile(np.arange(len(data)), len(ends)), np.concatenate(ends)
    graph = coo_array((np.ones(len(links[0])), links), (len(data), len(data)))
    return csgraph.connected_components(graph, directed=False)[1]
