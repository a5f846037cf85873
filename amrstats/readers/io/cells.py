"""Cells of text, tidied so that what looks alike is alike, and held as Categoricals."""

import datetime
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from amrstats.reference.mic import FULL_WIDTH

_SPACE = " \t\r\n\x00\x1a\u00a0\u202f\u200b\ufeff"
_FULL_WIDTH_LETTERS = {wide: code for wide, code in FULL_WIDTH.items() if chr(code).isalnum()}


def tidy_row(cells: Sequence[str]) -> list[str]:
    return [(cell if cell.isascii() else _composed(cell)).strip(_SPACE) for cell in cells]


def categorical(cells: pa.ChunkedArray) -> pd.Categorical:
    """Tidy each distinct text once. A blank is missing."""
    encoded = cells.dictionary_encode().combine_chunks()
    codes, labels = encoded.indices, encoded.dictionary
    text = _one_form(labels)
    if not pc.utf8_trim(text, _SPACE).equals(labels) or pc.min(text).as_py() == "":
        # A quote after a space, as in `a, "b"`, is not read as one by Arrow.
        text = pc.utf8_trim(pc.replace_substring_regex(text, '^ +"(.*)" *$', r"\1"), _SPACE)
        merged = pc.if_else(pc.equal(text, ""), None, text).dictionary_encode()
        codes, labels = merged.indices.take(codes), merged.dictionary
    # A copy, since Arrow's memory cannot be written to, and users correct cells.
    small = codes.fill_null(-1).to_numpy().astype(np.min_scalar_type(-len(labels) - 1))
    return pd.Categorical.from_codes(small, pd.Index(labels.to_pandas()), validate=False)


def used(cells: pd.Categorical) -> pd.Categorical:
    """Drop the labels that no cell has. pandas' own method sorts every row to find them."""
    seen = np.zeros(len(cells.categories) + 1, bool)
    seen[cells.codes] = True
    return cells if seen[:-1].all() else cells.set_categories(cells.categories[seen[:-1]])


def spelled(cells: np.ndarray) -> pa.ChunkedArray:
    """Write a column of Python's objects as text."""
    # True equals 1, and the two would share a code.
    if bool in set(map(type, cells)):
        cells = np.array([as_shown(cell) for cell in cells], object)
    codes, found = pd.factorize(cells)
    texts = pa.array([cell if type(cell) is str else as_shown(cell) for cell in found], pa.string())
    return pa.chunked_array([texts.take(pa.array(codes, mask=codes < 0))])


def as_shown(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # Excel itself shows 15 digits, and the rest is noise from its formulas.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return "" if cell is None else str(cell)


def _composed(cell: str) -> str:
    """Spell alike what looks alike: separate accents, no-break spaces and full-width letters."""
    cell = unicodedata.normalize("NFC", cell).replace("\u00a0", " ")
    # Among Chinese or Japanese words, full-width punctuation is the usual kind.
    narrow = cell.translate(FULL_WIDTH)
    return narrow if narrow.isascii() else cell.translate(_FULL_WIDTH_LETTERS)


def _one_form(cells: pa.Array) -> pa.Array:
    other = pc.invert(pc.string_is_ascii(cells))
    if not pc.any(other).as_py():
        return cells
    composed = [_composed(cell) for cell in cells.filter(other).to_pylist()]
    # A curly apostrophe gives way only where the column has the same label with a straight one.
    if curly := {cell: cell.replace("’", "'") for cell in composed if "’" in cell}:
        straight = cells.filter(pc.match_substring(cells, "'")).to_pylist()
        twins = {_composed(cell) for cell in straight}
        composed = [curly[cell] if curly.get(cell) in twins else cell for cell in composed]
    return pc.replace_with_mask(cells, other, pa.array(composed, cells.type))
