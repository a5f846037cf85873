"""Excel and OpenDocument sheets as text cells."""

import datetime
import io

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.columns import Coded, Column, coded, tidy_row
from amrstats.readers.files import Source, check_shape
from amrstats.readers.header import HEAD_ROWS, Body
from amrstats.readers.sparse_sheets import Places, closed_up


class Sheet:
    """One sheet, with its first rows as text so that the header can be found."""

    separator = None

    def __init__(self, name: str, numbers: np.ndarray, cells: np.ndarray) -> None:
        self.name, self._numbers, self._cells = name, numbers, cells
        self._height = int(numbers.max(initial=-1)) + 1
        check_shape(name, self._height, cells.shape[1])
        self.head = [[""] * cells.shape[1]] * min(self._height, HEAD_ROWS)
        for number, row in zip(numbers[numbers < HEAD_ROWS], cells, strict=False):
            self.head[number] = tidy_row([c if type(c) is str else _text(c) for c in row])

    def body(self, start: int) -> Body:
        """Read every row from position `start` on."""
        first = np.searchsorted(self._numbers, start)
        columns: list[Column] = []
        for cells in self._cells[first:].T:
            filled = _coded(cells)
            codes = np.full(self._height - start, -1, filled.codes.dtype)
            codes[self._numbers[first:] - start] = filled.codes
            columns.append(Coded(codes, filled.values))
        return Body(columns, self._height - start)


def sheets(source: Source, only: str | None) -> list[Sheet]:
    """Read the visible sheets, or the one that is named."""
    content = source.content()
    is_excel = b"opendocument" not in content[:100]
    content, places = closed_up(source.name, content)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if only is not None:
        names = [name for name in book.sheet_names if name.casefold() == only.casefold()]
        if not names:
            raise InputError(f"{source.name} has no sheet {only!r}: {listed(book.sheet_names)}.")
    return [
        Sheet(
            f"{source.name}::{name}" if len(book.sheet_names) > 1 else source.name,
            *_filled_rows(
                book.get_sheet_by_name(name, load_merged_cells=is_excel), places, is_excel
            ),
        )
        for name in names
    ]


def _filled_rows(
    sheet: CalamineSheet, places: Places | None, merges: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of the rows that are not blank, from 0, and their cells."""
    rows = sheet.to_python(skip_empty_area=False)
    width = len(rows[0]) if rows else 0
    filled = [number for number, row in enumerate(rows) if row.count("") < width]
    cells = np.array([rows[number] for number in filled], object).reshape(len(filled), width)
    numbers, columns = np.array(filled, int), np.arange(width)
    if places is not None:
        numbers, columns = places.rows[numbers], places.columns[columns]
    # A cell merged down a column, such as a country over its years, belongs to each row.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else []:
        first, last = np.searchsorted(numbers, [top, bottom + 1])
        at = np.searchsorted(columns, left)
        if left == right and left in columns[at : at + 1] and top in numbers[first : first + 1]:
            cells[first:last, at] = cells[first, at]
    return numbers, cells


def _coded(cells: np.ndarray) -> Coded:
    # True equals 1, and the two would share a code.
    if bool in set(map(type, cells)):
        cells = np.array([_text(cell) for cell in cells], object)
    codes, found = pd.factorize(cells, use_na_sentinel=False)
    texts = pa.array([cell if type(cell) is str else _text(cell) for cell in found], pa.string())
    distinct = coded(pa.chunked_array([texts]))
    return distinct.take(codes)


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # Excel itself shows 15 digits, and the rest is noise from its formulas.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
