"""Parquet files as text cells, or with their own types."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from amrstats.readers.files import Source, check_shape, check_size
from amrstats.readers.grid import Column


class Parquet:
    """A Parquet file, whose header is its schema."""

    separator = None

    def __init__(self, source: Source, keep_types: bool) -> None:
        self.name, self._keep_types = source.name, keep_types
        self._file = ParquetFile(source.seekable())
        about = self._file.metadata
        check_shape(self.name, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_size(self.name, sum(group.total_byte_size for group in groups))
        names = self._file.schema_arrow.names
        self.head = [[name for name in names if not name.startswith("__index_level_")]]

    def frame(self, categorical: bool) -> pd.DataFrame:
        columns = {}
        for name in self.head[0]:
            cells = self._file.read([name]).column(0)
            if pa.types.is_dictionary(cells.type):
                cells = cells.cast(cells.type.value_type)
            if self._keep_types and pa.types.is_primitive(cells.type):
                columns[name.strip()] = cells.to_pandas(date_as_object=False).array
            else:
                column = Column.from_arrow(_as_strings(cells))
                columns[name.strip()] = column.to_pandas(np.ones(len(cells), bool), categorical)
        table = pd.DataFrame(columns, pd.RangeIndex(1, self._file.metadata.num_rows + 1))
        table.attrs = {"source": self.name, "notes": []}
        return table


def _as_strings(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # pandas turns identifiers into floats where one is missing, and Arrow would write 1.2e+11.
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    if pa.types.is_nested(cells.type):
        return pa.chunked_array([[str(cell) for cell in cells.to_pylist()]], pa.string())
    if pa.types.is_timestamp(cells.type):
        encoded = cells.dictionary_encode().combine_chunks()
        text = pc.replace_substring_regex(
            encoded.dictionary.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "", max_replacements=1
        )
        return pa.chunked_array([pa.DictionaryArray.from_arrays(encoded.indices, text)])
    return cells.cast(pa.string())
