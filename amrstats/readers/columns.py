"""A column of text cells, tidied: as codes where they repeat, and as they are where they do not."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from amrstats.reference.mic import FULL_WIDTH

_SPACE = " \t\r\n\x00\x1a\u00a0\u202f\u200b\ufeff"
_FULL_WIDTH_LETTERS = {wide: code for wide, code in FULL_WIDTH.items() if chr(code).isalnum()}


def tidy_row(cells: Sequence[str]) -> list[str]:
    line = "".join(cells)
    if line.isascii() and line.isprintable():
        return list(map(str.strip, cells))
    return [(cell if cell.isascii() else _composed(cell)).strip(_SPACE) for cell in cells]


@dataclass(frozen=True)
class Coded:
    """Cells as positions in their distinct values, with -1 for a blank."""

    codes: np.ndarray
    values: pa.Array

    def given(self) -> np.ndarray:
        return self.codes >= 0

    def cell(self, row: int) -> str:
        return "" if self.codes[row] < 0 else self.values[int(self.codes[row])].as_py()

    def where(self, test: Callable[..., pa.Array], text: str) -> np.ndarray:
        """Mark the cells that pass one of Arrow's tests, such as `starts_with`."""
        passed = test(self.values, text).to_numpy(zero_copy_only=False)
        if not passed.any():
            return np.zeros(len(self.codes), bool)
        return np.append(passed, False)[self.codes]

    def take(self, rows: np.ndarray) -> "Coded":
        return Coded(self.codes[rows], self.values)

    def used(self) -> "Coded":
        """Drop the values that no cell has."""
        used = np.zeros(len(self.values) + 1, dtype=bool)
        used[self.codes] = True
        if used[:-1].all():
            return self
        codes = np.append(np.cumsum(used[:-1]) - 1, -1).astype(self.codes.dtype)[self.codes]
        return Coded(codes, self.values.filter(pa.array(used[:-1])))

    def to_pandas(self, rows: np.ndarray) -> pd.Categorical:
        kept = self if rows.all() else self.take(rows).used()
        labels = pd.Index(kept.values.to_pandas())
        # Codes that are still Arrow's own cannot be written to, and users correct cells.
        codes = np.require(kept.codes, requirements="W")
        return pd.Categorical.from_codes(codes, labels, validate=False)


@dataclass(frozen=True)
class Plain:
    """Cells such as measurements, which seldom repeat and need no tidying. A blank is null."""

    cells: pa.ChunkedArray

    def given(self) -> np.ndarray:
        return self.cells.is_valid().combine_chunks().to_numpy(zero_copy_only=False)

    def cell(self, row: int) -> str:
        return self.cells[int(row)].as_py() or ""

    def where(self, test: Callable[..., pa.ChunkedArray], text: str) -> np.ndarray:
        return test(self.cells, text).fill_null(False).to_numpy()

    def take(self, rows: np.ndarray) -> "Plain":
        return Plain(self.cells.take(rows))

    def to_pandas(self, rows: np.ndarray) -> pd.arrays.ArrowExtensionArray:
        return pd.arrays.ArrowExtensionArray(
            self.cells if rows.all() else self.cells.filter(pa.array(rows))
        )


Column = Coded | Plain


def as_column(cells: pa.ChunkedArray) -> Column:
    """Keep plain text as it is, unless it has spaces or letters outside ASCII."""
    if pa.types.is_string(cells.type) and all(map(_is_bare, cells.chunks)):
        return Plain(cells)
    return coded(cells)


def coded(cells: pa.ChunkedArray) -> Coded:
    if not pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_encode()
    encoded = cells.combine_chunks()
    codes = (encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices).to_numpy()
    text = _one_form(encoded.dictionary)
    values = pc.utf8_trim(text, _SPACE)
    recode = np.arange(len(values))
    if untidy := not values.equals(encoded.dictionary):
        # A quote after a space, as in `a, "b"`, is not read as one by Arrow.
        unquoted = pc.replace_substring_regex(text, '^ +"(.*)" *$', r"\1")
        merged = pc.utf8_trim(unquoted, _SPACE).dictionary_encode()
        values, recode = merged.dictionary, merged.indices.to_numpy()
    given = pc.binary_length(values).to_numpy() > 0
    small = np.min_scalar_type(-len(values) - 1)
    if given.all() and not untidy:
        return Coded(codes.astype(small, copy=False), values)
    recode = np.append(np.where(given, given.cumsum() - 1, -1)[recode], -1)
    return Coded(recode.astype(small)[codes], values.filter(pa.array(given)))


def _is_bare(cells: pa.Array) -> bool:
    # As signed bytes, whatever is outside ASCII lies below a space too.
    return bool(np.frombuffer(cells.buffers()[2] or b"", np.int8).min(initial=127) > ord(" "))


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
