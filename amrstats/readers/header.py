"""A sheet of text cells, and where the table lies in it among titles, blanks and notes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from statistics import median_high
from typing import TypeAlias

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.readers.column_names import header_key

Row = list[str]
#: A column: labels, or measurements, which seldom repeat. A blank is missing.
Cells: TypeAlias = pd.Categorical | pd.arrays.ArrowExtensionArray
HeaderTest = Callable[[list[str]], bool]

#: The header must lie within this many rows of the top.
HEAD_ROWS = 1000
_MOST_NOTES = 100
_MOST_GAPS = 200
_NUMBER = re.compile(r"[-+<>=≤≥ ]*[.,]?\d[\d.,:/ eE+%-]*")
_PROSE = re.compile(r"[#*†©]|(?i:notes?|sources?)\b|[^:]*[^\W\d]:( |$)|(\S+ +){3}\S")
_TOTAL = re.compile(r"(grand |overall )?totals?:?|sum|gesamt|summe", re.IGNORECASE)
_UNDERLINE = re.compile(r":?-+:?|={2,}|\([^\d)]+\)|\[[^\d\]]+\]|[%$€£]|mg/[lL]|[uµμ]g/m[lL]|mm|kg")


@dataclass(frozen=True)
class Body:
    """Everything below the header. `lengths` holds each row's cells, where a row can be short."""

    columns: list[Cells]
    rows: int
    lengths: np.ndarray | None = None

    def row(self, position: int) -> Row:
        return [cell if isinstance(cell := c[position], str) else "" for c in self.columns]


def matching_header(head: list[Row], test: HeaderTest) -> int | None:
    """Return the first row that the reader knows as its header."""
    for position, row in enumerate(head):
        if _filled(row) > 1 and test([header_key(cell) for cell in row]):
            return position
    return None


def likely_header(head: list[Row]) -> int | None:
    """Return the first row that is about as wide as the data, and so is not a title."""
    rows = [(position, row) for position, row in enumerate(head) if any(row)]
    wide = [(position, row) for position, row in rows if _filled(row) > 1]
    if not wide or (len(wide) == 1 and wide[0] is not rows[0] and len(rows) > 3):
        return rows[0][0] if rows else None
    usual = median_high(_filled(row) for _, row in wide)
    for at, (position, row) in enumerate(wide):
        if _starts_table(head[position : position + 3]):
            return position
        below = next((other for _, other in wide[at + 1 :] if _filled(other) >= usual), None)
        if 2 * _filled(row) >= usual and (below is None or not _is_heading(row, below, usual)):
            return position
    return wide[0][0]


def _starts_table(rows: list[Row]) -> bool:
    """Tell words over numbers, however narrow, from a title's pairs of name and value."""
    header, *data = rows
    even = len(data) == 2 and all(_filled(row) == _filled(header) for row in data)
    if not (even and _is_wordy(header)) or any(map(_is_wordy, data)):
        return False
    return _filled(header) > 2 or all(map(is_numeric, data))


def _is_heading(row: Row, below: Row, usual: int) -> bool:
    """Tell whether a row is a remark or a group heading above the header `below`."""
    if _first(row).endswith(":") or (row[0].startswith("#") and len(row) != len(below)):
        return _is_wordy(below) and not all(cell.endswith(":") for cell in row if cell)
    # pandas and R leave the column of row names without a header.
    row_names = _filled(row) == usual - 1 and (not row[0] or len(below) > len(row) > 2)
    return _filled(row) < usual and _is_wordy(below) and not row_names


def is_numeric(row: Row) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in row if cell)


def data_rows(
    name: str, header: Row, body: Body, first_row: int, test: HeaderTest | None
) -> tuple[np.ndarray, list[str]]:
    """Mark the rows of data, and say what else was there. `first_row` numbers the body's first."""
    filled = np.zeros(body.rows, dtype=np.int16)
    for column in body.columns:
        filled += ~column.isna()
    keep, notes = filled > 0, []

    if _filled(header) > 1 and len(keep) and filled[0] > 1 and _is_underline(body.row(0)):
        keep[0] = False
        notes.append(f"{name}: left out row {first_row}, which holds units or dashes.")

    repeats = _repeated_headers(header, body)
    for position in repeats:
        keep[position] = False
        above = position - 1
        while above >= 0 and filled[above] <= 1 < _filled(header) - 1:
            keep[above], above = False, above - 1
    if len(repeats):
        notes.append(f"{name}: left out {len(repeats):,} repeat(s) of the header.")

    end = _next_table(body, filled, keep)
    if end is not None:
        if test is None or test([header_key(cell) for cell in body.row(end)]):
            raise InputError(
                f"{name} holds a second table, with another header, from row {first_row + end}. "
                "Put each table in a file or sheet of its own."
            )
        # Its title goes with it.
        keep[np.flatnonzero(filled[:end] > 1)[-1] + 1 :] = False
        notes.append(f"{name}: left out another table, from row {first_row + end}.")

    footer = _footer(header, body, filled, keep)
    if footer:
        keep[footer] = False
        notes.append(
            f"{name}: left out {len(footer)} row(s) of notes or totals below the table, from row "
            f"{first_row + footer[0]} ({_first(body.row(footer[0]))[:60]!r})."
        )
    if _filled(header) > 2:
        comments = _comments(body, filled, keep)
        keep[comments] = False
        if len(comments):
            notes.append(f"{name}: left out {len(comments):,} comment row(s) that start with #.")
    last = len(keep) - int(keep[::-1].argmax()) if keep.any() else 0
    if blank := int((filled[:last] == 0).sum()):
        notes.append(f"{name}: left out {blank:,} blank row(s).")
    return keep, notes


def _repeated_headers(header: Row, body: Body) -> np.ndarray:
    same = np.full(body.rows, _filled(header) > 1)
    for title, column in zip(header, body.columns, strict=False):
        if title and same.any():
            same &= (pd.Series(column, copy=False) == title).to_numpy(bool, na_value=False)
    return np.flatnonzero(same)


def _next_table(body: Body, filled: np.ndarray, keep: np.ndarray) -> int | None:
    """Find a row of words, after a gap, that stands in columns of numbers."""
    is_wide = keep & (filled > 1)
    if is_wide.all():
        return None
    wide = np.flatnonzero(is_wide)
    for at in np.flatnonzero(np.diff(wide) > 1)[:_MOST_GAPS] + 1:
        row = body.row(wide[at])
        gap = filled[wide[at - 1] + 1 : wide[at]]
        if gap.all() or at == len(wide) - 1 or not _is_wordy(row) or _PROSE.match(_first(row)):
            continue
        above = list(zip(*map(body.row, wide[max(at - 20, 0) : at]), strict=True))
        below = body.row(wide[at + 1])
        if any(
            word and word in (*cells, under)
            for cells, word, under in zip(above, row, below, strict=True)
        ):
            continue
        for cells, word, under in zip(above, row, below, strict=True):
            numbers = (any(cells) and is_numeric(list(cells))) or (not any(cells) and under)
            if numbers and _is_title(word) and not _is_wordy(below):
                return int(wide[at])
    return None


def _footer(header: Row, body: Body, filled: np.ndarray, keep: np.ndarray) -> list[int]:
    """Find the rows at the end that are remarks, or a total."""
    width = _filled(header)
    rows = np.flatnonzero(keep)[-_MOST_NOTES:].tolist()
    if width < 2:
        return []
    start = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        position = rows[at]
        cells = [cell for cell in body.row(position) if cell]
        after_gap = filled[position - 1] == 0 and filled[rows[at - 1] - 1] > 0
        uneven = body.lengths is not None and body.lengths[position] != body.lengths[rows[0]]
        sparse = len(cells) == 1 or (len(cells) == 2 and width > 3 and body.row(position)[0])
        prose = _PROSE.match(cells[0])
        remark = prose and (sparse or (uneven and (after_gap or _is_wordy(cells))))
        total = at > 1 and _TOTAL.fullmatch(cells[0]) and is_numeric(cells[1:])
        # A stray cell may lie anywhere on a sheet.
        stray = filled[position - 1] == 0 and not any(compress(header, body.row(position)))
        if (
            remark
            or total
            or (len(cells) == 1 and (stray or (width > 2 and (after_gap or uneven))))
        ):
            start = at
        elif not sparse:
            break
    return rows[start:]


def _comments(body: Body, filled: np.ndarray, keep: np.ndarray) -> np.ndarray:
    lone = np.flatnonzero(keep & (filled == 1))
    first = body.columns[0][lone] if len(lone) else []
    return lone[np.array([str(cell).startswith("#") for cell in first], bool)]


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _first(row: Row) -> str:
    return next((cell for cell in row if cell), "")


def _is_wordy(row: Row) -> bool:
    return not any(_NUMBER.fullmatch(cell) for cell in row)


def _is_underline(row: Row) -> bool:
    return all(_UNDERLINE.fullmatch(cell) for cell in row if cell)


def _is_title(cell: str) -> bool:
    return bool(header_key(cell)) and header_key(cell) not in {"na", "nan", "null", "unknown"}
