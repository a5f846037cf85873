"""Excel and OpenDocument sheets, by calamine."""

import io
import re
import struct
import zipfile

import numpy as np
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.files import InputFile, check_shape, check_size
from amrstats.readers.header import HEAD_ROWS, Body
from amrstats.readers.io.cells import as_shown, categorical, spelled, tidy_row

MAX_SHEET_CELLS = 50_000_000


class Worksheet:
    """One sheet, with its first rows as text so that the header can be found."""

    separator = None

    def __init__(self, name: str, sheet: CalamineSheet, merges: bool) -> None:
        check_shape(name, sheet.height, sheet.width)
        cells = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
        # A cell merged down a column, such as a country over its years, belongs to each row.
        for (first, left), (last, end) in sheet.merged_cell_ranges if merges else []:
            if left == end < cells.shape[1] and first < len(cells):
                rows = cells[first : last + 1]
                rows[(rows != "").any(axis=1), left] = rows[0, left]
        self.name, self._cells = name, cells
        self.head = [tidy_row(list(map(as_shown, row))) for row in cells[:HEAD_ROWS]]

    def body(self, start: int, plain: bool) -> Body:
        """Read every row from position `start` on."""
        rows = self._cells[start:]
        return Body([categorical(spelled(cells)) for cells in rows.T], len(rows))


def sheets(source: InputFile, only: str | None) -> list[Worksheet]:
    """Read the visible sheets, or the one that is named."""
    content = source.content()
    if content.startswith(b"PK"):  # an .xls has at most 65,536 rows of 256 cells
        _check_extents(source.name, zipfile.ZipFile(io.BytesIO(content)))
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
    merges = b"opendocument" not in content[:100]
    return [
        Worksheet(
            f"{source.name}::{name}" if len(book.sheet_names) > 1 else source.name,
            book.get_sheet_by_name(name, load_merged_cells=merges),
            merges,
        )
        for name in names
    ]


def _check_extents(name: str, archive: zipfile.ZipFile) -> None:
    """Measure the sheets before calamine gives memory to every cell up to their far corners."""
    check_size(name, sum(member.file_size for member in archive.infolist()))
    for member in archive.namelist():
        if member == "content.xml":
            for sheet in re.split(rb"<table:table[ >]", archive.read(member)):
                _check_corner(name, *_ods_corner(sheet))
        elif re.fullmatch(r"xl/worksheets/[^/]+\.bin", member):
            if stated := re.search(rb"(?s)\x94\x01\x10(.{16})", archive.open(member).read(4096)):
                _check_corner(name, *struct.unpack("<4I", stated[1])[1::2])
        elif re.fullmatch(r"xl/worksheets/[^/]+", member):
            # By the cells that hold something, since the stated size may be absent or false.
            xml = archive.read(member)
            if last := re.match(rb'(?s).* r="[A-Z]+(\d+)"[^<>/]*>(?!</)', xml):
                letters = set(re.findall(rb' r="([A-Z]{1,3})\d+"[^<>/]*>(?!</)', xml))
                right = max(letters, key=lambda column: (len(column), column))
                _check_corner(name, *xl_cell_to_rowcol((right + last[1]).decode()))


def _ods_corner(sheet: bytes) -> tuple[int, int]:
    row = column = bottom = right = -1
    for kind, about in re.findall(rb"<table:(?:covered-)?table-(row|cell)\b(?!-)([^<>]*)", sheet):
        times = int(found[1]) if (found := re.search(rb'-repeated="(\d+)', about)) else 1
        row, column = (row + times, -1) if kind == b"row" else (row, column + times)
        if b"value-type=" in about:
            bottom, right = row, max(right, column)
    return bottom, right


def _check_corner(name: str, bottom: int, right: int) -> None:
    if (bottom + 1) * (right + 1) > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet of {name} spans A1:{xl_rowcol_to_cell(bottom, right)}; the limit is "
            f"{MAX_SHEET_CELLS:,} cells. If a stray cell lies there, far from the table, delete "
            "its row and column. Otherwise save the sheet as CSV."
        )
