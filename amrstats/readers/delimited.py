"""Text tables: the separator, and the cells by Arrow's CSV reader."""

import csv
import io
from collections import Counter
from contextlib import suppress
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from amrstats.errors import InputError
from amrstats.parallel import in_threads
from amrstats.readers.columns import Coded, as_column, tidy_row
from amrstats.readers.encodings import find_encoding, named_encoding
from amrstats.readers.files import Source, check_shape
from amrstats.readers.header import HEAD_ROWS, Body, Row, is_numeric

_HEAD_CHARACTERS = 1 << 20
_BLOCK_BYTES = 8 << 20
_BYTES_PER_COLUMN = 1 << 17
_UNEVEN_BATCH = 20_000
_CELLS = pa.dictionary(pa.int32(), pa.string())


class DelimitedText:
    """A text file, with its first rows parsed so that the header can be found."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.name, self._source = source.name, source
        sample, self._line_count = _survey(source)
        self._is_ascii = not sample
        if encoding is None:
            self._encoding, self.notes = find_encoding(self.name, sample)
        else:
            self._encoding, self.notes = named_encoding(self.name, encoding), []
        with io.TextIOWrapper(source.open(), self._encoding, newline="") as text:
            start = text.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
        lines = list(islice(io.StringIO(start, newline=""), HEAD_ROWS))
        if len(start) >= _HEAD_CHARACTERS - 1 and len(lines) > 1:
            lines.pop()
        _check_is_table(self.name, start)
        self.separator = _separator(lines, spaces=".csv" not in self.name.lower())
        self.head, self._ends = _parse(lines, self.separator)
        check_shape(self.name, self._line_count, max(map(len, self.head), default=0))

    def body(self, start: int, plain: bool) -> Body:
        """Read every row from position `start` on. With `plain`, measurements are not coded."""
        rows = [row for row in self.head[start:] if any(row)]
        lengths = Counter(map(len, rows))
        usual = lengths.most_common(1)[0][0] if lengths else len(self.head[start - 1])
        if start == len(self.head) and self._line_count <= HEAD_ROWS:
            return Body([Coded(np.empty(0, np.int8), pa.array([], pa.string()))] * usual, 0)
        types = [_CELLS] * usual
        if plain and rows:
            columns = zip(*(row for row in rows if len(row) == usual), strict=True)
            types = [pa.string() if _are_measurements(cells) else _CELLS for cells in columns]
        uneven = _UnevenRows(self.name, self.separator, types)
        skipped = self._ends[start - 1]
        table = None
        # Arrow's threads cut the file at any line end, and cannot say which row is uneven. So
        # what they read stands only if each line made one even row.
        if len(lengths) == 1 and self._ends[-1] == len(self.head):
            with suppress(pa.ArrowInvalid):
                table = self._read(skipped, types, None)
        if table is None or skipped + table.num_rows != self._line_count:
            del table
            table = self._read(skipped, types, uneven)
        body = uneven.merged(table, skipped + 1)
        self._check_quotes(body, start + 1, usual)
        return body

    def _read(
        self, skipped: int, types: list[pa.DataType], uneven: "_UnevenRows | None"
    ) -> pa.Table:
        names = [str(position) for position in range(len(types))]
        # Small blocks stay in the cache and share out evenly, but no row may be longer than one.
        block = _BLOCK_BYTES if uneven else min(len(types) * _BYTES_PER_COLUMN, _BLOCK_BYTES)
        with self._source.for_arrow() as stream:
            return arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=uneven is None,
                    block_size=block,
                    skip_rows=skipped,
                    column_names=names,
                    encoding=self._encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=uneven is not None,
                    ignore_empty_lines=False,
                    invalid_row_handler=uneven,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=[""],
                    strings_can_be_null=pa.string() in types,
                    check_utf8=not self._is_ascii,
                ),
            )

    def _check_quotes(self, body: Body, first_row: int, width: int) -> None:
        """Refuse a cell that has swallowed rows because its quotation mark was not closed."""
        for column in body.columns:
            if not isinstance(column, Coded):
                continue
            broken = pc.match_substring(column.values, "\n").to_numpy(zero_copy_only=False)
            for code in np.flatnonzero(broken):
                lines = column.values[code].as_py().splitlines()[1:]
                like_rows = [line.count(self.separator) >= width - 1 for line in lines if line]
                if self.separator != " " and 2 * sum(like_rows) >= len(like_rows):
                    row = first_row + int((column.codes == code).argmax())
                    raise InputError(
                        f'{self.name} has a quotation mark (") in row {row} that is not closed, '
                        "so the rows after it run together. Remove or close it."
                    )


class _UnevenRows:
    """Collects the rows that Arrow rejects for their length, to put them back in their places."""

    def __init__(self, name: str, separator: str, types: list[pa.DataType]) -> None:
        self._name, self._separator, self._types = name, separator, dict(enumerate(types))
        self._numbers: list[int] = []
        self._lengths: list[int] = []
        self._waiting: list[str] = []
        self._tables: list[pa.Table] = []

    def __call__(self, row: arrow_csv.InvalidRow) -> str:
        self._numbers.append(row.number)
        self._waiting.append(row.text)
        if len(self._waiting) == _UNEVEN_BATCH:
            self._pack()
        return "skip"

    def _pack(self) -> None:
        rows = [_parse([text], self._separator)[0][0] or [""] for text in self._waiting]
        self._waiting = []
        self._lengths += map(len, rows)
        check_shape(self._name, len(rows), max(map(len, rows)))
        columns = {
            str(i): pa.array([cell or None for cell in cells], self._types.get(i, _CELLS))
            for i, cells in enumerate(zip_longest(*rows))
        }
        self._tables.append(pa.table(columns))

    def merged(self, even: pa.Table, first_number: int) -> Body:
        if self._waiting:
            self._pack()
        width = max(even.num_columns, max(self._lengths, default=0))
        rows = even.num_rows + len(self._numbers)
        check_shape(self._name, rows, width)
        lengths = np.full(rows, even.num_columns, dtype=np.int16)
        if not self._numbers:
            return Body(in_threads(as_column, even.columns, rows), rows, lengths)
        is_uneven = np.zeros(rows, dtype=bool)
        is_uneven[np.array(self._numbers) - first_number] = True
        order = np.where(is_uneven, even.num_rows + is_uneven.cumsum(), (~is_uneven).cumsum()) - 1
        lengths[is_uneven] = self._lengths
        table = pa.concat_tables([even, *self._tables], promote_options="default")
        columns = in_threads(lambda cells: as_column(cells).take(order), table.columns, rows)
        return Body(columns, rows, lengths)


def _are_measurements(cells: tuple[str, ...]) -> bool:
    given = list(filter(None, cells))
    return 2 * len(set(given)) >= len(given) and is_numeric(given[:5])


def _survey(source: Source) -> tuple[bytes, int]:
    """Return the part where the text first leaves ASCII, and the number of lines."""
    sample, lines, chunk = b"", 0, b"\n"
    for chunk in source.chunks():
        lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        # A sample must not end in the middle of a character.
        if sample[-1:] >= b"\x80":
            sample += chunk
        elif not sample and not chunk.isascii():
            sample = chunk
    return sample, lines + (not chunk.endswith(b"\n"))


def _check_is_table(name: str, start: str) -> None:
    opening = start.lstrip()[:20].lower()
    if "\0" in start.rstrip("\0"):
        found = "not plain text"
    elif opening.startswith(("<!doctype", "<html", "<?xml", "<table")):
        found = "a web page or XML"
    elif opening.startswith(("%pdf", '{"', "[{", "{\n", "[\n")):
        found = "a PDF or JSON file"
    else:
        return
    raise InputError(f"{name} is {found}. Save the table as CSV in UTF-8, Excel or Parquet.")


def _parse(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Return the rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    for row in reader:
        rows.append(tidy_row(row))
        ends.append(reader.line_num)
    return rows, ends


def _separator(lines: list[str], spaces: bool) -> str:
    """Choose the mark that cuts most rows, a header among them, into equally many cells."""

    def evenness(separator: str) -> tuple[int, int]:
        try:
            rows = [row for row in _parse(lines[:200], separator)[0] if any(row)]
        except csv.Error:
            return 0, 0
        cut = [row for row in rows if len(row) > 1]
        if not cut or (is_numeric(cut[0]) and len(rows[0]) == 1):
            return 0, 0
        width, count = Counter(map(len, cut)).most_common(1)[0]
        if len(cut[0]) == 2 and len(rows[0]) == 1 and 2 * len(cut) < len(rows):
            return 0, 0
        return count + len(cut), width

    scores = {separator: evenness(separator) for separator in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    if spaces and evenness(" ")[0] > 2 * scores[best][0]:
        return " "
    # One column: cut by a mark that does not occur, so that decimal commas stay whole.
    return best if scores[best][0] else "\x1f"
