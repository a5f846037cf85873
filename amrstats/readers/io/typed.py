"""Formats whose columns have names and types of their own."""

from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from amrstats.readers.files import Source, check_shape, check_size
from amrstats.readers.io.cells import categorical, tidy_row, used


class Typed:
    """A table whose header is its schema. `read` gives the columns at some positions."""

    separator = None

    def __init__(self, name: str, titles: list[str], read: Callable[[list[int]], pa.Table]) -> None:
        self.name, self.read = name, read
        self.head = [tidy_row([x for x in titles if not x.startswith("__index_level_")])]


def parquet(source: Source) -> Typed:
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
