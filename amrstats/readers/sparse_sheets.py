"""Workbooks with a stray cell far from their table.

calamine gives memory to every cell from a sheet's first to its last, so it is handed a copy in
which the empty rows and columns are closed up.
"""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from amrstats.errors import InputError
from amrstats.readers.files import check_size

MAX_SHEET_CELLS = 50_000_000
_SMALL = 1_000_000
# A sheet's XML spends several times this on each cell that it holds.
_BYTES_PER_CELL = 4

_XLSX_COLUMN = re.compile(rb' r="([A-Z]{1,3})')
_XLSX_PLACE = re.compile(
    rb'(<(?:\w+:)?(?:c|row)\s(?:[^<>]*?\s)?r=")([A-Z]*)(\d+)(?="[^<>]*(?<!/)>)'
)
_XLSB_EXTENT = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)")
_ODS_REPEAT = re.compile(rb'(?<=-repeated=")\d+')


class Places(NamedTuple):
    """Where each row and column of the copy lies in the workbook, from 0."""

    rows: np.ndarray
    columns: np.ndarray


def closed_up(name: str, content: bytes) -> tuple[bytes, Places | None]:
    """Return the workbook as it is, or its copy. Refuse one with too many cells even so."""
    if not content.startswith(b"PK"):
        return content, None  # an .xls has at most 65,536 rows of 256 cells
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(name, sum(member.file_size for member in archive.infolist()))
        sheets = [m for m in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+", m)]
        if "content.xml" in archive.namelist():
            return _closed_ods(name, archive) or (content, None)
        if "xl/workbook.bin" not in archive.namelist():
            return _closed_xlsx(name, archive, sheets) or (content, None)
        for member in sheets:
            with archive.open(member) as stream:
                if extent := _XLSB_EXTENT.search(stream.read(4096)):
                    _, bottom, _, right = struct.unpack("<4I", extent[1])
                    _check_cells(name, bottom + 1, right + 1)
    return content, None


def _check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet of {name} spans {rows:,} rows and {columns:,} columns; the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Delete the rows and columns outside the table, or save "
            "it as CSV."
        )


def _is_sparse(name: str, rows: int, columns: int, size: int) -> bool:
    if rows * columns > max(_SMALL, size // _BYTES_PER_CELL):
        return True
    _check_cells(name, rows, columns)
    return False


def _copy(archive: zipfile.ZipFile, changed: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for member in dict.fromkeys(archive.namelist()):
            target.writestr(member, changed.get(member) or archive.read(member))
    return copy.getvalue()


def _closed_xlsx(
    name: str, archive: zipfile.ZipFile, sheets: list[str]
) -> tuple[bytes, Places] | None:
    extents = [(*_xlsx_extent(archive, m), archive.getinfo(m).file_size) for m in sheets]
    if not sum(_is_sparse(name, *extent) for extent in extents):
        return None
    xml = {member: archive.read(member) for member in sheets}
    used = []
    for text in xml.values():
        rows, columns = {0}, {0}
        for place in _XLSX_PLACE.finditer(text):
            rows.add(int(place[3]) - 1)
            columns.add(max(_column_number(place[2]), 0))
        used.append((rows, columns))
    places = Places(*(np.array(sorted(set().union(*sets))) for sets in zip(*used, strict=True)))
    row_of, column_of = ({old: new for new, old in enumerate(p.tolist())} for p in places)
    for rows, columns in used:
        _check_cells(name, row_of[max(rows)] + 1, column_of[max(columns)] + 1)

    def moved(place: re.Match[bytes]) -> bytes:
        letters = place[2] and _column_letters(column_of[_column_number(place[2])])
        return b"%s%s%d" % (place[1], letters, row_of[int(place[3]) - 1] + 1)

    return _copy(archive, {m: _XLSX_PLACE.sub(moved, text) for m, text in xml.items()}), places


def _xlsx_extent(archive: zipfile.ZipFile, member: str) -> tuple[int, int]:
    """Measure a sheet by its cells, since the size that it states may be absent or false."""
    rows, letters, rest = 0, {b"A"}, b""
    with archive.open(member) as stream:
        while chunk := stream.read(1 << 20):
            text, rest = rest + chunk, chunk[-20:]
            letters.update(_XLSX_COLUMN.findall(text))
            # Rows are stored in order.
            if last := re.match(rb'(?s).* r="[A-Z]*(\d+)"', text):
                rows = max(rows, int(last[1]))
    return rows, max(map(_column_number, letters)) + 1


@lru_cache(maxsize=1024)
def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(letters[::-1])) - 1


def _column_letters(number: int) -> bytes:
    before = _column_letters(number // 26 - 1) if number >= 26 else b""
    return before + bytes([65 + number % 26])


class _Run(NamedTuple):
    """A row or cell of an .ods, which stands for all from `start` up to `stop`."""

    tag: re.Match[bytes]
    axis: int
    start: int
    stop: int


def _ods_runs(xml: bytes) -> Iterator[_Run]:
    ends = [0, 0]
    for tag in _ODS_TAG.finditer(xml):
        if tag[1] == b"table":
            ends = [0, 0]
            continue
        axis = int(tag[1] != b"table-row")
        repeat = _ODS_REPEAT.search(tag[2])
        stop = ends[axis] + (int(repeat[0]) if repeat else 1)
        yield _Run(tag, axis, ends[axis], stop)
        ends = [ends[0], stop] if axis else [stop, 0]


def _closed_ods(name: str, archive: zipfile.ZipFile) -> tuple[bytes, Places] | None:
    xml = archive.read("content.xml")
    # A blank run keeps its first place, and a filled one all of them.
    spans: tuple[set, set] = ({(0, 1)}, {(0, 1)})
    corners, row = [[0, 0]], (0, 1)
    for tag, axis, start, stop in _ods_runs(xml):
        spans[axis].add((start, start + 1))
        if axis == 0:
            row = start, stop
            corners += [[0, 0]] if start == 0 else []
        elif b"value-type=" in tag[2] or b"formula=" in tag[2]:
            spans[0].add(row)
            spans[1].add((start, stop))
            corners[-1] = [row[1], max(corners[-1][1], stop)]
    if not sum(_is_sparse(name, rows, columns, len(xml)) for rows, columns in corners):
        return None
    places = Places(*(_covered(name, runs) for runs in spans))
    for rows, columns in corners:
        _check_cells(name, int((places.rows < rows).sum()), int((places.columns < columns).sum()))
    parts, done = [], 0
    for tag, axis, start, stop in _ods_runs(xml):
        if stop - start > 1:
            first, last = np.searchsorted(places[axis], [start, stop])
            parts += [xml[done : tag.start()], _ODS_REPEAT.sub(b"%d" % (last - first), tag[0])]
            done = tag.end()
    return _copy(archive, {"content.xml": b"".join([*parts, xml[done:]])}), places


def _covered(name: str, spans: set[tuple[int, int]]) -> np.ndarray:
    """Return the places that lie in any of these spans."""
    end = max(stop for _, stop in spans)
    _check_cells(name, end, 1)
    covered = np.zeros(end, bool)
    for start, stop in spans:
        covered[start:stop] = True
    return np.flatnonzero(covered)
