"""Excel and OpenDocument sheets as text cells."""

import datetime
import re
import zipfile
from typing import IO

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.files import Source, check_shape, check_size
from amrstats.readers.grid import HEAD_ROWS, Body, Column, tidy_row

MAX_SHEET_CELLS = 50_000_000


class Sheet:
    """One sheet, with its first rows as text so that the header can be found."""

    separator = None

    def __init__(self, name: str, rows: list[list]) -> None:
        self.name, self._rows = name, rows
        self.head = [tidy_row([_text(cell) for cell in row]) for row in rows[:HEAD_ROWS]]

    def body(self, start: int) -> Body:
        """Read every row from position `start` on."""
        columns = list(zip(*self._rows[start:], strict=True)) or [()] * len(self._rows[0])
        texts = ([c if type(c) is str else _text(c) for c in cells] for cells in columns)
        return Body([Column.from_arrow(pa.chunked_array([t], pa.string())) for t in texts])


def sheets(source: Source, only: str | None) -> list[Sheet]:
    """Read the visible sheets, or the one that is named."""
    content = source.seekable()
    start = content.read(100)
    is_excel = b"opendocument" not in start
    if start.startswith(b"PK"):
        _check_extent(source.name, content)
    content.seek(0)
    book = CalamineWorkbook.from_filelike(content)
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if only is not None:
        names = [name for name in book.sheet_names if name.casefold() == only.casefold()]
        if not names:
            raise InputError(f"{source.name} has no sheet {only!r}: {listed(book.sheet_names)}.")
    found = []
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=is_excel)
        bottom, right = sheet.end or (0, 0)
        check_shape(source.name, bottom + 1, right + 1)
        _check_cells(source.name, bottom + 1, right + 1)
        label = f"{source.name}::{name}" if len(book.sheet_names) > 1 else source.name
        rows = sheet.to_python(skip_empty_area=False)
        # A cell merged down a column, such as a country over its years, belongs to each row.
        for (top, left), (bottom, right) in sheet.merged_cell_ranges if is_excel else []:
            for row in rows[top + 1 : bottom + 1]:
                if left == right < len(row):
                    row[left] = rows[top][left]
        found.append(Sheet(label, rows))
    return found


def _check_extent(name: str, content: IO[bytes]) -> None:
    """Refuse a huge sheet before calamine gives memory to every cell up to its last."""
    with zipfile.ZipFile(content) as archive:
        check_size(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if not member.startswith("xl/worksheets/"):
                continue
            with archive.open(member) as stream:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if corner is None:
                continue
            width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
            _check_cells(name, int(corner[2]), width)


def _check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet of {name} reaches to row {rows:,} and column {columns:,}; the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Delete the rows and columns outside the table, or save "
            "it as CSV."
        )


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # Excel itself shows 15 digits, and the rest is noise from its formulas.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
