"""A user's names for unitigs and other markers."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.table import find_column, read_data

_NAMES = ("annotation", "name", "label", "gene", "genes", "product", "description")
_DETAILS = ("mutation", "variant", "allele", "change")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def names_for(columns: Iterable[Any], annotations: Any) -> dict[Any, str]:
    """Return the names of those columns that have one, from a dict, a Series, a table or a file.

    A unitig also matches its reverse complement, and a pattern such as `ACG,TTA` any of its own.

    >>> names_for(["AACG", "age"], {"CGTT": "gyrA S91F"})
    {'AACG': 'gyrA S91F'}
    """
    if isinstance(annotations, str | PathLike):
        annotations = read_data(annotations)
    spelt = {key: column for column in columns for key in _spellings(column)}
    if isinstance(annotations, pd.DataFrame):
        annotations = _as_series(annotations, spelt)
    if not isinstance(annotations, Mapping | pd.Series):
        raise InputError("Give annotations= as a table of unitigs and names, its file, or a dict.")
    names: dict[Any, str] = {}
    for key, name in annotations.items():
        if (key := str(key).strip().upper()) in spelt and pd.notna(name) and str(name).strip():
            names.setdefault(spelt[key], str(name).strip())
    return names


def _spellings(column: Any) -> list[str]:
    whole = str(column).upper()
    unitigs = [part for part in whole.split(",") if part and set(part) <= set("ACGTN")]
    return [whole, *unitigs, *(part.translate(_COMPLEMENT)[::-1] for part in unitigs)]


def _as_series(table: pd.DataFrame, spelt: Mapping[str, Any]) -> pd.Series:
    """The unitigs are in the column, or the index, that holds most of the model's."""
    table = table if isinstance(table.index, pd.RangeIndex) else table.reset_index()
    matches = {
        c: table[c].astype(str).str.strip().str.upper().isin(list(spelt)).sum() for c in table
    }
    if len(matches) < 2:
        raise InputError(f"Annotations need a column of unitigs and one of names: {listed(table)}.")
    table = table.set_index(max(matches, key=matches.__getitem__))
    named = find_column(table, *_NAMES) or table.columns[0]
    names = table[named].astype("string")
    if (detail := find_column(table, *_DETAILS)) not in (None, named):
        names += " " + table[detail].astype("string").fillna("")
    return names
