"""The one CSV writer. It is Arrow's, since `to_csv` takes several times as long."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from amrstats.reports.cells import flat, heading, is_number
from amrstats.storage import PathLike, atomic_path

_FORMULA = r"^\s*[=+\-@]"
# A signed number, an MIC such as =4, or a lone dash does nothing in a spreadsheet.
_HARMLESS = r"^\s*(-+|\+|[=+\-](\d+[.,]?\d*|[.,]\d+)([eE][+\-]?\d+)?%?)\s*$"


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table as UTF-8, with numbers in full and missing cells empty.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. The index is
    written only if it has a name. An earlier file stays whole until the new one is complete.
    """
    frame = flat(frame)
    columns = [_column(values) for _, values in frame.items()]
    names = _as_text(pa.array([heading(name) for name in frame.columns], pa.string()))
    # Arrow quotes all text or none. An empty cell alone in its row would be a blank line.
    cells = (c.dictionary if pa.types.is_dictionary(c.type) else c for c in columns)
    texts = [names, *(column for column in cells if pa.types.is_large_string(column.type))]
    quoted = any(pc.any(pc.match_substring_regex(text, '[,;\t"\r\n]')).as_py() for text in texts)
    if len(columns) == 1:
        columns, quoted = [columns[0].cast(pa.large_string()).fill_null("")], True
    options = csv.WriteOptions(
        include_header=False, batch_size=32_768, quoting_style="needed" if quoted else "none"
    )
    with atomic_path(path) as draft, draft.open("wb") as file:
        pd.DataFrame(columns=names.to_pylist()).to_csv(file, index=False, lineterminator="\n")
        csv.write_csv(pa.table(columns, names=names.to_pylist()), file, options)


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
