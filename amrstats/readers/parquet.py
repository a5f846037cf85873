"""Parquet files as text cells, or with their own types."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from amrstats.parallel import in_threads
from amrstats.readers.columns import coded, tidy_row
from amrstats.readers.files import Source, check_shape, check_size


class Parquet:
    """A Parquet file, whose header is its schema."""

    separator = None

    def __init__(self, source: Source) -> None:
        self.name, self._content = source.name, pa.py_buffer(source.content())
        file = ParquetFile(self._content)
        about, self._schema = file.metadata, file.schema_arrow
        check_shape(self.name, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_size(self.name, sum(group.total_byte_size for group in groups))
        self._stored = [x for x in self._schema.names if not x.startswith("__index_level_")]
        self.head = [tidy_row(self._stored)]

    def frame(
        self, keep_types: bool, names: list[str], wanted: Callable[[str], bool]
    ) -> pd.DataFrame:
        """Read the wanted columns. `names` has one of its own for each column of the header."""
        texts = [field.name for field in self._schema if _is_text(field.type)]
        file = ParquetFile(self._content, read_dictionary=texts)
        rows = file.metadata.num_rows

        def convert(cells: pa.ChunkedArray) -> object:
            if pa.types.is_dictionary(cells.type) and not _is_text(cells.type.value_type):
                cells = cells.cast(cells.type.value_type)
            if keep_types and pa.types.is_primitive(cells.type):
                return cells.to_pandas(date_as_object=False).array
            # The file's dictionary may hold labels that no row has.
            return coded(_as_strings(cells)).used().to_pandas(np.ones(rows, bool))

        # Arrow finds columns by their stored name, and returns in order all that share it.
        chosen = {title for title, name in zip(self._stored, names, strict=True) if wanted(name)}
        table = file.read(list(chosen))
        found = {title: iter(sorted(table.schema.get_all_field_indices(title))) for title in chosen}
        stored = {
            name: table.column(next(found[title]))
            for title, name in zip(self._stored, names, strict=True)
            if title in chosen
        }
        kept = list(filter(wanted, stored))
        arrays = in_threads(lambda name: convert(stored[name]), kept, rows)
        return pd.DataFrame(
            dict(zip(kept, arrays, strict=True)), pd.RangeIndex(1, rows + 1), copy=False
        )


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _as_strings(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell each distinct value once."""
    if pa.types.is_nested(cells.type):
        return pa.chunked_array([[str(cell) for cell in cells.to_pylist()]], pa.string())
    if pa.types.is_null(cells.type):
        return cells.cast(pa.string())
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # pandas turns identifiers into floats where one is missing, and Arrow would write 1.2e+11.
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    encoded = cells.dictionary_encode().combine_chunks()
    text = encoded.dictionary.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        text = pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(encoded.indices.cast("int32"), text)])
