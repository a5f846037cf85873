"""The one table reader: text, workbooks and typed formats, plain or in gzip and zip."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError, warn
from amrstats.parallel import in_threads
from amrstats.readers.column_names import find_column, header_key, match_columns, numbered
from amrstats.readers.files import InputFile, reading, sources, split_path
from amrstats.readers.header import (
    Body,
    Cells,
    HeaderTest,
    Row,
    data_rows,
    likely_header,
    matching_header,
)
from amrstats.readers.io.cells import used
from amrstats.readers.io.text import DelimitedText
from amrstats.readers.io.typed import Typed, typed_column, typed_tables
from amrstats.readers.io.workbooks import Worksheet, sheets
from amrstats.readers.numbers import (
    as_labels,
    as_text,
    decimal_mark,
    parse_numbers,
    stray_words,
    typed,
)
from amrstats.storage import PathLike
from amrstats.tables.labels import recoded
from amrstats.tables.notes import notes_of

__all__ = [
    "find_column",
    "header_key",
    "match_columns",
    "parse_numbers",
    "read_data",
    "read_table",
    "read_tables",
]

_Page = DelimitedText | Worksheet | Typed


def read_table(
    path: PathLike,
    *,
    header: HeaderTest | None = None,
    only: Collection[str] | None = None,
    keep_types: bool = False,
) -> pd.DataFrame:
    """Read the table in a file, as Categorical columns of text with blanks as missing.

    Parameters
    ----------
    path : str or Path
        The file. `book.xlsx::Sheet2` picks a sheet or a database's table, `files.zip::a.csv` a
        member, and `a.csv::cp1251` an encoding.
    header : callable, optional
        Given a row's cells through `header_key`, says whether it is the header, which picks
        the block, sheet or member too. Where no row is, the first that is not a title is
        taken.
    only : collection of str, optional
        The columns to keep, in any case and spacing. `attrs["header"]` then lists them all.
    keep_types : bool
        Spend no time on making categories of numbers: a Parquet file's numbers and dates stay
        as they are, and a text file's measurements are Arrow text.

    Returns
    -------
    pandas.DataFrame
        Indexed by each row's number in the file, as a spreadsheet shows it. `attrs["source"]`
        names the file and `attrs["notes"]` says what was left out. If there are such,
        `attrs["above"]` has the cell over each column's title, `attrs["in_percent"]` the columns
        with % in a row of units, and `attrs["cut_off"]` the number of a last row that breaks off.
    """
    tables = read_tables(path, header=header, only=only, keep_types=keep_types)
    if len(tables) > 1:
        names = [table.attrs["source"] for table in tables]
        raise InputError(
            f"There are several tables to choose from: {listed(names)}.",
            "Give one of these as the file's name, or save the table in a file of its own.",
            code="member",
        )
    return tables[0]


def read_tables(
    path: PathLike,
    *,
    header: HeaderTest | None = None,
    only: Collection[str] | None = None,
    keep_types: bool = False,
) -> list[pd.DataFrame]:
    """Read as `read_table` does, but return a table for each sheet or member that has one."""
    file, part = split_path(path)
    with reading(file.name):
        pages = _pages(sources(file), part)
        chosen = _choose(pages, header)
        tables = [_frame(page, at, header, keep_types, only) for page, at in chosen]
    if not tables:
        raise InputError(f"{file.name} is empty: it holds no table.")
    tables = [table for table in tables if len(table)] or tables[:1]
    passed_over = [p.name for p in pages if p.head and not any(p is page for page, _ in chosen)]
    if passed_over:
        tables[0].attrs["notes"].append(f"Not read, having no such table: {listed(passed_over)}.")
    return tables


def read_data(
    path: PathLike,
    *,
    only: Collection[str] | None = None,
    text: Collection[str] = (),
    categorical: bool = False,
) -> pd.DataFrame:
    """Read any table, with numbers as numbers and true or false as such.

    `only` names the columns to keep, and those in `text` stay as they are written. Names that the
    table does not have are ignored. With `categorical`, columns of text are Categorical.
    """
    table = read_table(path, only=only, keep_types=True)
    texts = set(map(header_key, text))

    def convert(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
        if cells.dtype.kind not in "OU":
            return cells, cells[:0]
        as_written = header_key(cells.name) in texts
        values = as_labels(cells) if as_written else typed(cells)
        if values.dtype.kind != "O":
            return values, cells[:0]
        stray = cells[:0] if as_written else stray_words(cells)
        return values if categorical else as_text(values), stray

    columns = {}
    for values, stray in in_threads(convert, [cells for _, cells in table.items()], len(table)):
        columns[values.name] = values
        if len(stray):
            # Not a note: those reach reports, and the column may be of patients' numbers.
            warn(
                f"Column {values.name!r} was read as labels, not numbers, because of "
                f"{first_rows(stray)}. If it holds numbers, correct or empty these cells."
            )
    data = pd.DataFrame(columns, table.index, copy=False)
    data.attrs = table.attrs
    warn(*data.attrs["notes"])
    return data


def read_cells(
    source: PathLike | pd.DataFrame, marks: Iterable[str], columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Return an open table, or a file's whose header has one of `marks` or the user's `columns`."""
    if isinstance(source, pd.DataFrame):
        return as_cells(source)
    named = columns.values() if isinstance(columns, Mapping) else ()
    known = set(map(header_key, [*marks, *named]))
    return read_table(source, header=lambda keys: not known.isdisjoint(keys))


def as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Return an open table as `read_table` returns a file's: Categorical text."""
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise InputError(f"Several columns are named {listed(names[names.duplicated()])}.")

    def text(cell: object) -> str | None:
        shown = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        return str(shown).strip() or None

    table = pd.DataFrame({str(n): recoded(cells, text) for n, cells in frame.items()}, frame.index)
    table.attrs = {"source": "The table", "notes": notes_of(frame)}
    return table


def _pages(found: list[InputFile], part: str | None) -> list[_Page]:
    if part is not None and (len(found) != 1 or "::" in found[0].name):
        member, _, sheet = part.partition("::")
        names = [source.name.partition("::")[2] for source in found]
        if member not in names:
            raise InputError(f"The archive has no file {member!r}: {listed(names)}.")
        found, part = [found[names.index(member)]], sheet or None
    pages: list[_Page] = []
    for source in found:
        kind = source.kind()
        if kind == "workbook":
            pages += sheets(source, part)
        elif kind == "text":
            pages.append(DelimitedText(source, part))
        else:
            pages += typed_tables(source, kind, part)
    return pages


def _choose(pages: list[_Page], header: HeaderTest | None) -> list[tuple[_Page, int]]:
    """Pair the pages that hold the table with their header's position."""
    if header is not None:
        matches = [(page, matching_header(page.head, header)) for page in pages]
        if known := [(page, at) for page, at in matches if at is not None]:
            return known
    likely = [(page, at) for page in pages if (at := likely_header(page.head)) is not None]
    # A cover sheet or a README is one column of text.
    return [(page, at) for page, at in likely if sum(map(bool, page.head[at])) > 1] or likely


def _frame(
    page: _Page, at: int, test: HeaderTest | None, keep_types: bool, only: Collection[str] | None
) -> pd.DataFrame:
    """Name a page's columns, and convert those that are wanted."""
    keys = set(map(header_key, only or ()))

    def wanted(name: str) -> bool:
        return only is None or header_key(name) in keys

    if isinstance(page, Typed):
        names, repeated = numbered(page.head[0])
        stored = page.read([position for position, name in enumerate(names) if wanted(name)])
        arrays = in_threads(lambda x: typed_column(x, keep_types), stored.columns, len(stored))
        index, notes, found = pd.RangeIndex(1, len(stored) + 1), list[str](), dict[str, object]()
    else:
        body = page.body(at + 1, keep_types)
        titles, columns, keep, notes = _columns(page, at, body, test)
        names, repeated = numbered(titles.values())
        arrays = [cells for name, cells in zip(names, columns, strict=True) if wanted(name)]
        upper = dict(enumerate(page.head[at - 1] if at and test else []))
        above = {name: upper[i] for name, i in zip(names, titles, strict=True) if upper.get(i)}
        found = {"above": above} if above else {}
        units = dict(enumerate(body.row(0) if body.rows and not keep[0] else []))
        if shares := [n for n, i in zip(names, titles, strict=True) if "%" in units.get(i, "")]:
            found["in_percent"] = shares
        if isinstance(page, DelimitedText) and page.ends_in_mid_line and _breaks_off(body, keep):
            found["cut_off"] = at + 1 + body.rows
        index = pd.RangeIndex(at + 2, at + 2 + len(keep))
        if not keep.all():
            index, arrays = index[keep], [_kept(cells, keep) for cells in arrays]
    table = pd.DataFrame(dict(zip(filter(wanted, names), arrays, strict=True)), index, copy=False)
    table.attrs = {"source": page.name, "notes": notes, "separator": page.separator, **found}
    if only is not None:  # pandas copies attrs at every step, and a header may be long
        table.attrs["header"] = names
    if isinstance(page, DelimitedText):
        notes += page.notes
        table.attrs["decimal"] = decimal_mark(chain.from_iterable(page.head[at + 1 :]))
    if repeated:
        table.attrs["repeated_columns"] = repeated
        notes.append(f"{page.name}: columns that share a name were numbered: {listed(repeated)}.")
    return table


def _kept(cells: Cells, keep: np.ndarray) -> Cells:
    return used(cells[keep]) if isinstance(cells, pd.Categorical) else cells[keep]


def _breaks_off(body: Body, keep: np.ndarray) -> bool:
    """Tell whether the last row is shorter than every other row of data."""
    if body.lengths is None or keep.sum() < 2 or not keep[-1]:
        return False
    return bool(body.lengths[-1] < body.lengths[keep][:-1].min())


def _columns(
    page: DelimitedText | Worksheet, at: int, body: Body, test: HeaderTest | None
) -> tuple[dict[int, str], list[Cells], np.ndarray, list[str]]:
    """Return the titles by position, their columns, which rows are data, and notes on the rest."""
    first_row = at + 2
    header = page.head[at]
    keep, notes = data_rows(page.name, header, body, first_row, test)
    if test is None and (above := sum(map(any, page.head[:at]))):
        notes.insert(0, f"{page.name}: left out {above} row(s) above the header in row {at + 1}.")
    if body.lengths is not None:
        header = _fit_header(page, header, body, body.lengths, keep, first_row)
        short = np.flatnonzero(keep & (body.lengths < np.flatnonzero(header)[-1] + 1))
        if len(short):
            notes.append(
                f"{page.name}: {len(short):,} row(s) have fewer cells than the header, the first "
                f"being row {first_row + short[0]}. Their last columns were taken as blank."
            )
    blank = pd.Categorical.from_codes(np.full(len(keep), -1, np.int8), pd.Index([], dtype=str))
    titles, columns = {}, []
    for position in range(max(len(header), len(body.columns))):
        title = header[position] if position < len(header) else ""
        column = body.columns[position] if position < len(body.columns) else blank
        if title or (keep & ~column.isna()).any():
            titles[position] = title or f"column {position + 1}"
            columns.append(column)
    return titles, columns, keep, notes


def _fit_header(
    page: _Page, header: Row, body: Body, lengths: np.ndarray, keep: np.ndarray, first_row: int
) -> Row:
    """Refuse rows with more cells than the header, since their values have shifted."""
    beyond = np.zeros(len(keep), dtype=bool)
    for column in body.columns[len(header) :]:
        beyond |= keep & ~column.isna()
    if not beyond.any():
        return header
    # R's write.table gives the row names no header.
    one_more = page.separator != "," and (lengths[keep] == len(header) + 1).all()
    if one_more and pd.Series(body.columns[0][keep]).is_unique:
        return ["", *header]
    position = int(beyond.argmax())
    raise InputError(
        f"Row {first_row + position} of {page.name} has {lengths[position]} cells, and the header "
        f"in row {first_row - 1} has {len(header)}. Put quotation marks around any cell that "
        f"holds {page.separator!r}, or give every column a header."
    )
