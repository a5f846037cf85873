"""The one Excel writer."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from numbers import Real
from typing import Any

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from amrstats.errors import InputError
from amrstats.reports.cells import flat, heading, is_number, number_format
from amrstats.reports.names import distinct
from amrstats.storage import PathLike, atomic_path

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_WIDEST = 60  # characters; longer text wraps, or its neighbour would cut it off
# Orange, cream and blue: unlike red and green, they differ for colour-blind readers.
_BAD, _MIDDLE, _GOOD = "#F0975A", "#FFF8E1", "#7DB9E0"


@dataclass(frozen=True)
class Sheet:
    """A table, and how to show it.

    Attributes
    ----------
    frame : pandas.DataFrame
        Its index is written only if it has a name.
    percent : collection of str
        Columns of proportions, shown as percentages.
    formats : dict
        A format for other columns of numbers, such as ".2f", ",.0f" or ".0%".
    coloured : collection of str
        Columns of proportions, shaded on one scale from 0 to 1.
    high_is_good : bool
        True for shares susceptible (high is blue), False for shares resistant (high is orange).
    notes : sequence of str
        Lines written under the table.
    """

    frame: pd.DataFrame
    percent: Collection[object] = ()
    formats: Mapping[str, str] = field(default_factory=dict)
    coloured: Collection[object] = ()
    high_is_good: bool = True
    notes: Sequence[str] = ()


def write_excel(sheets: Mapping[str, Sheet | pd.DataFrame], path: PathLike) -> None:
    """Write a workbook with a sheet for each entry. No text becomes a formula or a link.

    An earlier file stays whole until the new one is complete.
    """
    names = [re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", str(name)).strip("' -") for name in sheets]
    names = distinct([name or "Sheet" for name in names], length=31)
    with atomic_path(path) as draft:
        book = Workbook(draft, {"remove_timezone": True, "tmpdir": draft.parent})
        # A fixed date, so that equal results give equal files.
        book.set_properties({"created": datetime(2000, 1, 1)})
        for name, sheet in zip(names, sheets.values(), strict=True):
            _add_sheet(book, name, sheet if isinstance(sheet, Sheet) else Sheet(sheet))
        try:
            book.close()
        except FileCreateError as error:  # a full disk, which callers know as an OSError
            raise error.args[0] from None


def _add_sheet(book: Workbook, name: str, sheet: Sheet) -> None:
    frame = flat(sheet.frame)
    rows, columns = frame.shape
    if rows + len(sheet.notes) + 2 > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"Sheet {name!r} has {rows:,} rows and {columns:,} columns; Excel holds "
            f"{MAX_ROWS:,} and {MAX_COLUMNS:,}. Use fewer groups, or write a CSV file."
        )
    page = book.add_worksheet(name)
    header = {"bold": True, "bg_color": "#EEF2F5", "bottom": 1, "text_wrap": True, "valign": "top"}
    low, high = (_BAD, _GOOD) if sheet.high_is_good else (_GOOD, _BAD)
    scale: dict[str, Any] = {"type": "3_color_scale"}
    for end, value, colour in [("min", 0, low), ("mid", 0.5, _MIDDLE), ("max", 1, high)]:
        scale |= {f"{end}_type": "num", f"{end}_value": value, f"{end}_color": colour}

    for column, (label, values) in enumerate(frame.items()):
        page.write_string(0, column, heading(label), book.add_format(header))
        spec = number_format(values, sheet.percent, sheet.formats) if is_number(values) else ""
        _write_cells(book, page, column, values, _excel_format(spec))
        longest = 8 if spec else max((len(str(v)) for v in values.head(1000)), default=0)
        width = max(longest, min(len(heading(label)), 22)) + 4
        wrapped = book.add_format({"text_wrap": True}) if width > _WIDEST else None
        page.set_column(column, column, min(width, _WIDEST), wrapped)
        if label in sheet.coloured and rows:
            page.conditional_format(1, column, rows, column, scale)
    for row, note in enumerate(sheet.notes, start=rows + 2):
        page.write_string(row, 0, note, book.add_format({"italic": True}))
    if columns:
        page.autofilter(0, 0, rows, columns - 1)
    page.freeze_panes(1, 1)
    page.repeat_rows(0)
    page.set_landscape()
    page.fit_to_pages(1, 0)


def _write_cells(book: Workbook, page: Any, column: int, values: pd.Series, shown: str) -> None:
    number = book.add_format({"num_format": shown})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    for row, (value, missing) in enumerate(zip(values.tolist(), values.isna(), strict=True), 1):
        if missing:
            continue
        if isinstance(value, bool):
            page.write_boolean(row, column, value)
        elif isinstance(value, Real) and math.isfinite(value):
            page.write_number(row, column, value, number)
        elif isinstance(value, date):
            page.write_datetime(row, column, value, day)
        elif len(text := str(value)) <= MAX_CHARACTERS:
            page.write_string(row, column, text)
        else:
            raise InputError(
                f"A cell of column {values.name!r} has {len(text):,} characters; Excel holds "
                f"{MAX_CHARACTERS:,}. Shorten it, or write a CSV file."
            )


def _excel_format(spec: str) -> str:
    match = re.fullmatch(r"(,?)\.(\d+)([f%])", spec)
    if not match:
        return "General"
    thousands, decimals, kind = match.groups()
    fraction = f".{'0' * int(decimals)}".rstrip(".")
    return ("#,##0" if thousands else "0") + fraction + kind.strip("f")
