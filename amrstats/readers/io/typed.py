"""Formats whose columns have names and types of their own."""

import io
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather
from pyarrow.parquet import ParquetFile

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.files import InputFile, check_shape, check_size
from amrstats.readers.io.cells import categorical, spelled, tidy_row, used

# pandas' own reader of SAS files leaves dates as numbers.
_READSTAT = {"SPSS": "read_sav", "SAS transport": "read_xport", "SAS": "read_sas7bdat"}
_CONVERSIONS = {
    "R": 'Convert it in R: write.csv(readRDS("x.rds"), "x.csv", row.names = FALSE), or use load() '
    "for an .RData file.",
    "Access": "Export its table as CSV or Excel.",
    "dBase": "Open it in Excel and save it as .xlsx, or export it from WHONET as text.",
    "7-Zip, RAR, bzip2 or xz": "Unpack it first. (An .rds file must be converted in R.)",
}


class Typed:
    """A table whose header is its schema. `read` gives the columns at some positions."""

    separator = None

    def __init__(self, name: str, titles: list[str], read: Callable[[list[int]], pa.Table]) -> None:
        self.name, self.read = name, read
        self.head = [tidy_row([x for x in titles if not x.startswith("__index_level_")])]


def typed_tables(source: InputFile, kind: str, part: str | None) -> list[Typed]:
    """Open a file of one of these formats, or say how to convert it."""
    if kind == "SQLite":
        return _sqlite(source, part)
    if part is not None:
        raise InputError(f"{source.name} has no sheets. Leave out '::{part}'.")
    if kind == "Parquet":
        return [_parquet(source)]
    if kind == "Feather":
        table = feather.read_table(pa.BufferReader(source.content()))
    elif kind == "Stata":
        table = _from_frame(pd.read_stata(io.BytesIO(source.content())))
    elif kind in _READSTAT:
        import pyreadstat

        frame, about = getattr(pyreadstat, _READSTAT[kind])(io.BytesIO(source.content()))
        table = _from_frame(pyreadstat.set_value_labels(frame, about, formats_as_category=False))
    else:
        raise InputError(f"{source.name} is in the format of {kind}.", _CONVERSIONS[kind])
    check_shape(source.name, *table.shape)
    return [Typed(source.name, table.column_names, table.select)]


def _from_frame(frame: pd.DataFrame) -> pa.Table:
    # A column may mix labels with the numbers that have none.
    return pa.table(
        {
            name: spelled(cells.to_numpy(object)) if cells.dtype.kind == "O" else cells
            for name, cells in frame.items()
        }
    )


def _sqlite(source: InputFile, only: str | None) -> list[Typed]:
    if source.path is None:
        raise InputError(f"{source.name} is a packed SQLite database. Unpack it first.")
    address = f"{source.path.resolve().as_uri()}?mode=ro"

    def ask(query: str, *values: str) -> list[tuple]:
        with closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(query, values).fetchall()

    def read(name: str, titles: list[str], positions: list[int]) -> pa.Table:
        rows = ask('SELECT * FROM "{}"'.format(name.replace('"', '""')))
        cells = np.array(rows, object).reshape(-1, len(titles))
        return pa.table({titles[position]: spelled(cells[:, position]) for position in positions})

    found = ask("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    names, tables = [name for (name,) in found], []
    for name in names:
        if only is None or name.casefold() == only.casefold():
            titles = [title for (title,) in ask("SELECT name FROM pragma_table_info(?)", name)]
            shown = f"{source.name}::{name}" if len(names) > 1 else source.name
            tables.append(Typed(shown, titles, partial(read, name, titles)))
    if only is not None and not tables:
        raise InputError(f"{source.name} has no table {only!r}: {listed(names)}.")
    return tables


def _parquet(source: InputFile) -> Typed:
    file = ParquetFile(content := pa.py_buffer(source.content()))
    about, titles = file.metadata, file.schema_arrow.names
    check_shape(source.name, about.num_rows, about.num_columns)
    groups = map(about.row_group, range(about.num_row_groups))
    check_size(source.name, sum(group.total_byte_size for group in groups))
    file = ParquetFile(content, read_dictionary=titles)

    def read(positions: list[int]) -> pa.Table:
        if len(set(titles)) < len(titles):
            return file.read().select(positions)
        return file.read([titles[position] for position in positions])

    return Typed(source.name, titles, read)


def typed_column(cells: pa.ChunkedArray, keep_types: bool) -> object:
    """Return a column as a Categorical of text, or numbers and dates as they are."""
    if pa.types.is_dictionary(cells.type) and pa.types.is_primitive(cells.type.value_type):
        cells = cells.cast(cells.type.value_type)
    if keep_types and pa.types.is_primitive(cells.type):
        return cells.to_pandas(date_as_object=False).array
    if pa.types.is_nested(cells.type):
        cells = pa.chunked_array([[str(cell) for cell in cells.to_pylist()]], pa.string())
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # pandas turns identifiers into floats where one is missing, and Arrow would write 1.2e+11.
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    encoded = cells.dictionary_encode().combine_chunks()
    text = encoded.dictionary.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        text = pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    labels = pa.DictionaryArray.from_arrays(encoded.indices.cast("int32"), text.fill_null(""))
    # The file's dictionary may hold labels that no row has.
    return used(categorical(pa.chunked_array([labels])))
