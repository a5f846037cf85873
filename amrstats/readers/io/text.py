"""Text tables, by Arrow's CSV reader."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from amrstats.errors import InputError
from amrstats.parallel import in_threads
from amrstats.readers.files import InputFile, check_shape, encoding_error
from amrstats.readers.header import HEAD_ROWS, Body, Cells, Row, is_numeric
from amrstats.readers.io.cells import categorical, tidy_row

_HEAD_CHARACTERS = 1 << 20
_BLOCK_BYTES = 8 << 20
_LABELS = pa.dictionary(pa.int32(), pa.string())
# A few accented letters are too little to choose among all code pages.
_UNICODE, _WESTERN = ["utf_8", "utf_16", "utf_32"], ["cp1252", "mac_roman"]
_NOT_WESTERN = re.compile(
    rb"[^\0-\x7f\x85\x96\x97\xa0\xb7]{4}"  # another script, as a string of accents
    rb"|[A-Za-z][\x82\x84\xb3\xb9][a-z]|\xa3[a-z\xe0-\xff]"  # a symbol for a letter
    rb"|[\xc2\xc3][\x80-\xbf]"  # UTF-8
)


class DelimitedText:
    """A text file, with its first rows parsed so that the header can be found."""

    def __init__(self, source: InputFile, encoding: str | None) -> None:
        self.name, self._source, self.notes = source.name, source, list[str]()
        sample, line_count, chunk, self._has_quotes = b"", 0, b"", False
        for chunk in source.chunks():
            line_count += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            sample = sample or (b"" if chunk.isascii() else chunk)
            self._has_quotes |= b'"' in chunk
        self._is_ascii = not sample
        self.ends_in_mid_line = not chunk.rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
        self._encoding = self._named(encoding) if encoding else self._detected(sample)
        with io.TextIOWrapper(source.open(), self._encoding, newline="") as text:
            start = text.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
        lines = list(islice(io.StringIO(start, newline=""), HEAD_ROWS))
        if len(start) >= _HEAD_CHARACTERS - 1 and len(lines) > 1:
            lines.pop()
        _check_is_table(self.name, start)
        self.separator = _separator(lines, spaces=".csv" not in self.name.lower())
        self.head, self._ends = _parse(lines, self.separator)
        self._head_is_all = len(lines) < HEAD_ROWS and len(start) < _HEAD_CHARACTERS - 1
        check_shape(self.name, line_count, max(map(len, self.head), default=0))

    def _named(self, encoding: str) -> str:
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"{self.name} is text, with no sheets, and {encoding!r} is no encoding such as "
                f"cp1251. Leave out '::{encoding}'."
            ) from None
        return encoding

    def _detected(self, sample: bytes) -> str:
        if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            sample = sample[:8]
        else:  # plain cells would drown the few that tell
            cells = dict.fromkeys(re.split(rb"[\t\r\n,;]", sample))
            sample = b"\n".join(cell for cell in cells if not cell.isascii())
        choices = _UNICODE if _NOT_WESTERN.search(sample) else _UNICODE + _WESTERN
        found = from_bytes(sample, cp_isolation=choices, threshold=10, preemptive_behaviour=False)
        if not found:
            raise encoding_error(f"{self.name} is not UTF-8, nor Western European.", self.name)
        match = min(found, key=lambda m: (m.encoding in _WESTERN, m.chaos, m.encoding))
        if match.encoding in _WESTERN:
            # Letters and not words, since notes reach reports and a word may be a patient's name.
            letters = "".join(sorted(c for c in set(str(match)) if not c.isascii())[:20])
            self.notes.append(
                f"{self.name} is not UTF-8. It was read as {match.encoding}, with the letters "
                f"{letters}. If they are wrong, save it as CSV in UTF-8."
            )
        return match.encoding

    def body(self, start: int, plain: bool) -> Body:
        """Read every row from position `start` on. With `plain`, measurements are not coded."""
        if start == len(self.head) and self._head_is_all:
            return Body([], 0)
        rows = [row for row in self.head[start:] if any(row)] or [self.head[start - 1]]
        usual = Counter(map(len, rows)).most_common(1)[0][0]
        columns = zip(*(row for row in rows if len(row) == usual), strict=True)
        types = [pa.string() if plain and _are_measurements(c) else _LABELS for c in columns]
        skipped = self._ends[start - 1]
        try:
            table = self._read(self._source.for_arrow(), types, self._encoding, skipped)
            lengths = np.full(len(table), usual, np.int16)
        except pa.ArrowInvalid:
            table, lengths = self._read_uneven(types, skipped, start + 1)
        body = Body(in_threads(_column, table.columns, len(table)), len(table), lengths)
        self._check_quotes(body, start + 1, usual)
        return body

    def _read(
        self,
        stream: IO[bytes],
        types: list[pa.DataType],
        encoding: str = "utf-8",
        skipped: int = 0,
        set_aside: Callable[[arrow_csv.InvalidRow], str] | None = None,
    ) -> pa.Table:
        columns = {str(position): kind for position, kind in enumerate(types)}
        with stream:
            return arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=set_aside is None,  # threads cannot number the rows
                    block_size=_BLOCK_BYTES,
                    skip_rows=skipped,
                    column_names=list(columns),
                    encoding=encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=self._has_quotes,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    column_types=columns,
                    null_values=[""],
                    strings_can_be_null=pa.string() in types,
                    check_utf8=not self._is_ascii,
                ),
            )

    def _read_uneven(
        self, types: list[pa.DataType], skipped: int, first_row: int
    ) -> tuple[pa.Table, np.ndarray]:
        """Arrow takes rows of one length only, so the others are padded and put back in place."""
        uneven: list[arrow_csv.InvalidRow] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            uneven.append(row)
            return "skip"

        even = self._read(self._source.for_arrow(), types, self._encoding, skipped, set_aside)
        lengths = np.full(len(even) + len(uneven), len(types))
        if not uneven:
            return even, lengths
        places = [row.number - skipped - 1 for row in uneven]
        lengths[places] = [row.actual_columns for row in uneven]
        check_shape(self.name, len(lengths), width := int(lengths.max()))
        padded = "\n".join(r.text + self.separator * (width - r.actual_columns) for r in uneven)
        types = types + [_LABELS] * (width - len(types))
        try:
            others = self._read(pa.BufferReader(padded.encode()), types)
        except pa.ArrowInvalid:  # the padding fell within quotation marks
            raise self._unclosed(first_row + places[-1]) from None
        order = np.argsort(lengths != even.num_columns, kind="stable").argsort(kind="stable")
        return pa.concat_tables([even, others], promote_options="default").take(order), lengths

    def _check_quotes(self, body: Body, first_row: int, width: int) -> None:
        """Refuse a cell that has swallowed rows because its quotation mark was not closed."""
        for column in body.columns:
            if isinstance(column, pd.Categorical) and self.separator != " ":
                for cell in column.categories[column.categories.str.contains("\n", regex=False)]:
                    lines = filter(None, cell.splitlines()[1:])
                    like_rows = [line.count(self.separator) >= width - 1 for line in lines]
                    if 2 * sum(like_rows) >= len(like_rows):
                        raise self._unclosed(first_row + int((column == cell).argmax()))

    def _unclosed(self, row: int) -> InputError:
        return InputError(
            f'{self.name} has a quotation mark (") in row {row} that is not closed: the rows after '
            "it run together, or the file is cut short. Remove or close it."
        )


def _are_measurements(cells: tuple[str, ...]) -> bool:
    given = list(filter(None, cells))
    return 2 * len(set(given)) >= len(given) and is_numeric(given[:5])


def _column(cells: pa.ChunkedArray) -> Cells:
    """Leave measurements as they are, unless they have spaces or letters outside ASCII."""
    if pa.types.is_string(cells.type):
        # As signed bytes, whatever is outside ASCII lies below a space too.
        texts = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in cells.chunks)
        if all(text.min(initial=127) > ord(" ") for text in texts):
            return pd.arrays.ArrowExtensionArray(cells)
    return categorical(cells)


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
