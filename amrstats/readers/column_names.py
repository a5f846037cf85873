"""Finding a table's columns by name, whatever their case and spacing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import pandas as pd

from amrstats.checks import check_choice, listed, suggestion
from amrstats.errors import InputError


def header_key(name: object) -> str:
    """Reduce a header to lower-case letters and digits, so that "N Tested" equals "n_tested"."""
    return _key(str(name))


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name.casefold().replace("%", "percent"))
    return re.sub(r"[\W_]+", "", plain)


def numbered(titles: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return a name of its own for each column, and the titles that several share.

    >>> numbered(["CIP", "ward", "CIP"])
    (['CIP', 'ward', 'CIP (2)'], ['CIP'])
    """
    names: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for title in titles:
        name = title
        seen[title] += 1
        while name in names:
            name = f"{title} ({seen[title]})" if name == title else f"{name}'"
        names[name] = None
    return list(names), [title for title, count in seen.items() if count > 1]


def find_column(table: pd.DataFrame, *spellings: str) -> str | None:
    """Return the column for the first spelling that has one, whatever its case and spacing."""
    return _find(table, list(table.columns), spellings)


def _find(table: pd.DataFrame, among: list[str], spellings: Sequence[str]) -> str | None:
    keys = [header_key(name) for name in among]
    for spelling in spellings:
        wanted = header_key(spelling)
        found = [name for name, key in zip(among, keys, strict=True) if key == wanted]
        if len(found) > 1 and found.count(spelling) == 1:
            found = [spelling]
        twins = table.attrs.get("repeated_columns", ())
        if len(found) > 1 or (found and found[0] in twins):
            raise InputError(
                f"{table.attrs.get('source', 'The table')} has several columns named "
                f"{spelling!r}. Rename or remove all but one."
            )
        if found:
            return found[0]
    return None


def match_columns(
    table: pd.DataFrame,
    spellings: Mapping[str, Sequence[str]],
    columns: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Map our names to the table's columns: by the user's `columns`, then by `spellings`."""
    if columns is not None and not isinstance(columns, Mapping):
        raise InputError("columns= must map our names to the file's, as in {'year': 'Jahr'}.")
    found = {}
    for ours, theirs in (columns or {}).items():
        check_choice("columns", ours, spellings)
        column = find_column(table, theirs)
        if column is None:
            raise InputError(
                f"{table.attrs.get('source', 'The table')} has no column {theirs!r}."
                f"{suggestion(theirs, table.columns)} Its columns are {listed(table.columns, 20)}."
            )
        found[ours] = column
    for ours, names in spellings.items():
        free = [column for column in table.columns if column not in found.values()]
        if ours not in found and (column := _find(table, free, names)) is not None:
            found[ours] = column
    return found
