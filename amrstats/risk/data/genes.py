"""Cells that list genes or mutations, such as `GyrA-83I;ParC-80I`, as sets in no order."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from amrstats.risk.data.names import is_genetic, is_marker
from amrstats.tables.labels import distinct, relabelled, spelling

NONE = "-"
_NOTHING = {"", NONE, "none", "absent", "not detected", "wt", "wild type", "wildtype"}
# A comma inside brackets is part of a name, as in aph(3,5), and so is the plus of `mecA+`.
_SEPARATOR = re.compile(r"(?:[;|,]|(?<=\S)\+(?=[^\W\d]))(?![^()]*\))|\s[+/]\s")
# These part a list only if every piece is a gene: `gyrA S83L` is one mutation, and `N/A` no list.
_DOUBTFUL = re.compile(r"\s*[+/&]\s*|\s+and\s+"), re.compile(r"\s+")
_QUOTES = re.compile(r"""^[\[{]\s*['"]?|['"]?\s*[\]}]$|['"](?=\s*,\s*['"])|(?<=,)\s*['"]""")
# Kleborate marks inexact matches with ^, * and ?, and numbers the sequences of one protein.
_MATCH_MARKS = re.compile(r"(\.v\d+)?[\^*?]*$")
_MOST_COUNTED, _MOST_LOOKED_AT = 6, 2000


def _parts(cell: object) -> list[str]:
    text = _QUOTES.sub("", str(cell).strip())
    parts = [part.strip() for part in _SEPARATOR.split(text)]
    for joint in _DOUBTFUL:
        parts = [piece for part in parts for piece in _genes_in(part, joint)]
    return parts


def _genes_in(text: str, joint: re.Pattern[str]) -> list[str]:
    pieces = joint.split(text)
    genes = (re.search(r"[A-Za-z]{3}", p) and (is_genetic(p) or is_marker(p)) for p in pieces)
    return pieces if pieces[1:] and all(genes) else [text]


def holds_lists(values: pd.Series) -> bool:
    """Is this a column of lists? Commas count only among genes, since `Korea, South` is no list."""
    if values.dtype.kind != "O":
        return False
    cells = _cells(values)[1][:_MOST_LOOKED_AT]
    lists = [
        (str(cell), parts) for cell in cells if len(list(filter(None, parts := _parts(cell)))) > 1
    ]
    if any(";" in cell or "|" in cell for cell, _ in lists):
        return True
    members = {part for _, parts in lists for part in parts}
    genes = sum(is_genetic(member) or is_marker(member) for member in members)
    reordered = len({frozenset(parts) for _, parts in lists}) < len(
        {tuple(parts) for _, parts in lists}
    )
    return bool(lists) and (is_genetic(values.name) or 2 * genes >= len(members) or reordered)


def in_order(values: pd.Series) -> pd.Series:
    """Write each list one way: its members spelt alike, sorted, and joined by semicolons."""
    codes, cells = _cells(values)
    sets = [{spelling(_MATCH_MARKS.sub("", part)) for part in _parts(cell)} for cell in cells]
    texts = [";".join(sorted(members - _NOTHING)) or NONE for members in sets]
    return pd.Series(relabelled(codes, texts), values.index, name=values.name)


def _cells(values: pd.Series) -> tuple[np.ndarray, list]:
    """Return the distinct cells, with Python's lists and sets as text."""
    mixed = values.dtype == object and pd.api.types.infer_dtype(values) == "mixed"
    return distinct(values.map(_as_text) if mixed else values)


def _as_text(cell: object) -> object:
    return ";".join(map(str, cell)) if isinstance(cell, list | tuple | set | frozenset) else cell


def as_written(values: pd.Series) -> dict[str, str]:
    """Map each member's spelling to the table's own."""
    parts = (_MATCH_MARKS.sub("", part) for cell in _cells(values)[1] for part in _parts(cell))
    return {spelling(part): part for part in parts if part}


def members(ordered: str) -> list[str]:
    return [] if ordered == NONE else ordered.split(";")


@lru_cache(maxsize=65_536)
def features(ordered: str) -> frozenset[str]:
    """Return a list's members, their families and its size, so that a rare allele still counts.

    >>> sorted(features("gyra-83i;qnrb4"))
    ['1 or more', '2 or more', 'any gyra', 'any qnrb', 'gyra-83i', 'qnrb4']
    """
    own = members(ordered)
    # A family is the name without its allele or mutation.
    families = (re.sub(r"([-_ ][a-z]?)?\d+[a-z]?$", "", member, count=1) for member in own)
    sizes = (f"{size} or more" for size in range(1, min(len(own), _MOST_COUNTED) + 1))
    return frozenset(
        [*own, *(f"any {name}" for name in families if name and name not in own), *sizes]
    )
