"""Text tables: the encoding, the separator, and the cells by Arrow's CSV reader."""

import csv
import io
from collections import Counter
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.files import Source, check_shape
from amrstats.readers.grid import HEAD_ROWS, Body, Column, Row, is_numeric, tidy_row

# In order of preference. A few accented letters are too little to choose among all code pages.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_HEAD_CHARACTERS = 1 << 20
_BLOCK_BYTES = 8 << 20
_UNEVEN_BATCH = 20_000
_CELLS = pa.dictionary(pa.int32(), pa.string())


class DelimitedText:
    """A text file, with its first rows parsed so that the header can be found."""

    def __init__(self, source: Source) -> None:
        self.name, self._source = source.name, source
        self._encoding, self._line_count = _survey(source)
        with io.TextIOWrapper(source.open(), self._encoding, newline="") as text:
            start = text.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
        lines = list(islice(io.StringIO(start, newline=""), HEAD_ROWS))
        if len(start) >= _HEAD_CHARACTERS - 1 and len(lines) > 1:
            lines.pop()
        _check_is_table(self.name, start)
        self.notes = []
        if self._encoding == "cp1252":
            # Letters and not words, since notes reach reports and a word may be a patient's name.
            letters = sorted(letter for letter in set(start) if not letter.isascii())
            found = f", with the characters {listed(letters)}" if letters else ""
            self.notes.append(
                f"{self.name} is not UTF-8, and was read as Windows-1252{found}. If its letters "
                "are wrong, save it as CSV in UTF-8."
            )
        self.separator = _separator(lines, spaces=".csv" not in self.name.lower())
        self.head, self._ends = _parse(lines, self.separator)
        check_shape(self.name, self._line_count, max(map(len, self.head), default=0))

    def body(self, start: int) -> Body:
        """Read every row from position `start` on."""
        lengths = Counter(len(row) for row in self.head[start:] if any(row))
        usual = lengths.most_common(1)[0][0] if lengths else len(self.head[start - 1])
        uneven = _UnevenRows(self.name, self.separator)
        names = [str(position) for position in range(usual)]
        skipped = self._ends[start - 1] if start else 0
        if start == len(self.head) and self._line_count <= HEAD_ROWS:
            return Body([Column(np.empty(0, np.int8), pa.array([], pa.string()))] * usual)
        with self._source.open() as stream:
            table = arrow_csv.read_csv(
                stream,
                # Only on one thread does Arrow say which row is uneven.
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                    skip_rows=skipped,
                    column_names=names,
                    encoding=self._encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=uneven,
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, _CELLS)),
            )
        body = uneven.merged(table, skipped + 1)
        self._check_quotes(body, start + 1, usual)
        return body

    def _check_quotes(self, body: Body, first_row: int, width: int) -> None:
        """Refuse a cell that has swallowed rows because its quotation mark was not closed."""
        for column in body.columns:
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

    def __init__(self, name: str, separator: str) -> None:
        self._name, self._separator = name, separator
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
        columns = enumerate(zip_longest(*rows))
        self._tables.append(pa.table({str(i): pa.array(cells, _CELLS) for i, cells in columns}))

    def merged(self, even: pa.Table, first_number: int) -> Body:
        if self._waiting:
            self._pack()
        width = max(even.num_columns, max(self._lengths, default=0))
        check_shape(self._name, even.num_rows + len(self._numbers), width)
        table = pa.concat_tables([even, *self._tables], promote_options="default")
        columns = [Column.from_arrow(cells) for cells in table.columns]
        lengths = np.full(table.num_rows, even.num_columns, dtype=np.int16)
        if not self._numbers:
            return Body(columns, lengths)
        is_uneven = np.zeros(table.num_rows, dtype=bool)
        is_uneven[np.array(self._numbers) - first_number] = True
        order = np.where(is_uneven, even.num_rows + is_uneven.cumsum(), (~is_uneven).cumsum()) - 1
        lengths[is_uneven] = self._lengths
        return Body([Column(column.codes[order], column.values) for column in columns], lengths)


def _survey(source: Source) -> tuple[str, int]:
    """Return the encoding, judged where the text first leaves ASCII, and the number of lines."""
    sample, lines = b"", 0
    for chunk in source.chunks():
        lines += chunk.count(b"\n")
        # A sample must not end in the middle of a character.
        if sample[-1:] >= b"\x80":
            sample += chunk
        elif not sample and not chunk.isascii():
            sample = chunk
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise InputError(
            f"{source.name} is not UTF-8, UTF-16 or Windows-1252 text. Save it as CSV in UTF-8."
        )
    return min((match.encoding for match in matches), key=_ENCODINGS.index), lines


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
