"""The one CSV writer."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from amrstats.parallel import in_threads
from amrstats.reports.cells import flat, heading, is_number
from amrstats.storage import PathLike, atomic_path

_BATCH_ROWS = 32_768
_FORMULA = r"^\s*[=+\-@]"
# A signed number, an MIC such as =4, or a lone dash does nothing in a spreadsheet.
_HARMLESS = r"^\s*(-+|\+|[=+\-](\d+[.,]?\d*|[.,]\d+)([eE][+\-]?\d+)?%?)\s*$"


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table as UTF-8, with numbers in full and missing cells empty.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. The index is
    written only if it has a name. An earlier file stays whole until the new one is complete.
    """
    frame = flat(frame)
    columns = in_threads(_column, [values for _, values in frame.items()], len(frame))
    names = _as_text(pa.array([heading(name) for name in frame.columns], pa.string()))
    # Arrow quotes all text or none. An empty cell alone in its row would be a blank line.
    cells = (c.dictionary if pa.types.is_dictionary(c.type) else c for c in columns)
    texts = [names, *(column for column in cells if pa.types.is_large_string(column.type))]
    quoted = any(pc.any(pc.match_substring_regex(text, '[,;\t"\r\n]')).as_py() for text in texts)
    if len(columns) == 1:
        columns, quoted = [columns[0].cast(pa.large_string()).fill_null("")], True
    with atomic_path(path) as draft, draft.open("wb") as file:
        header = pd.DataFrame(columns=names.to_pylist()).to_csv(index=False, lineterminator="\n")
        file.write(header.encode())
        file.writelines(_lines(pa.table(columns, names=names.to_pylist()), quoted))


def _lines(table: pa.Table, quoted: bool) -> Iterator[pa.Buffer]:
    """Spell the rows out on all cores, with only a few batches in memory at a time."""
    options = csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")

    def spelt(batch: pa.RecordBatch) -> pa.Buffer:
        csv.write_csv(batch, sink := pa.BufferOutputStream(), options)
        return sink.getvalue()

    batches, ahead = table.to_batches(_BATCH_ROWS), 4 * pa.cpu_count()
    for start in range(0, len(batches), ahead):
        yield from in_threads(spelt, batches[start : start + ahead], len(table))


def _column(values: pd.Series) -> pa.Array:
    if is_number(values):
        return pa.array(values, from_pandas=True)
    if values.dtype == object:
        # Factorising first would take True for 1, and refuse lists.
        return _column(values.astype("string[pyarrow]"))
    # Each label is checked once, and spelt out only a batch at a time.
    codes, distinct = pd.factorize(values)
    labels = pa.chunked_array([pa.array(distinct.astype(str))]).cast(pa.large_string())
    positions = pa.array(codes, mask=codes < 0).cast(pa.int32())
    return pa.DictionaryArray.from_arrays(positions, _as_text(labels.combine_chunks()))


def _as_text(text: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
