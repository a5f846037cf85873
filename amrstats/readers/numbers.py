"""From text cells to numbers and other types, refusing what can be read in two ways."""

import re
from collections.abc import Iterable
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from amrstats.checks import as_counts, as_numbers, first_rows
from amrstats.errors import InputError
from amrstats.readers.io.cells import categorical
from amrstats.tables.labels import as_written, tally

_NOT_AVAILABLE = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"]
# As a spreadsheet writes its error cells into a text file.
_NOT_AVAILABLE += ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
_WORLD_REGIONS = "^(EU|ASIA|APAC|EMEA|LATAM|MENA)$"
_NO_NUMBER = pa.array(
    [
        *_NOT_AVAILABLE,
        "",
        "na",
        "NAN",
        "n.a.",
        "N.A.",
        "None",
        "-",
        "–",
        "—",
        ".",
        "..",
        "...",
        "…",
        "?",
    ]
)
_AMBIGUOUS = (
    "has a mark that could stand for thousands or for decimals",
    "Save the numbers without thousands marks, with decimal points and commas between the cells.",
)
_GAP = "[ \u00a0\u202f\u2009'’]"


def _spelling(decimal: str, thousands: str) -> str:
    in_threes = rf"[1-9]\d{{0,2}}(({thousands}|{_GAP})\d{{3}})+"
    in_lakhs = rf"[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    return rf"^[-+−]?((\d+|{in_threes}|{in_lakhs})({decimal}\d*)?|{decimal}\d+)([eE][-+]?\d+)?$"


_WITH_POINT, _WITH_COMMA = _spelling(r"\.", ","), _spelling(",", r"\.")
_NUMBER = f"{_WITH_POINT}|{_WITH_COMMA}"
_PROBE = 100


class _Cells:
    """A column's `text`, once for each category if it has them, and null where it is no number.

    `plain` holds the numbers if all are written as a program would, and is otherwise None.
    """

    def __init__(self, values: pd.Series) -> None:
        self.values, self._codes = values, None
        if _is_arrow_text(values):
            self.text = pa.array(values.array)
        else:
            self._codes, found = as_written(values)
            text = pa.array(found.astype(str).array, pa.large_string())
            self.text = pc.if_else(tally(self._codes, len(found)) > 0, text, None)
        self.plain = _cast(self.text)
        if self.plain is None:
            text = pc.utf8_trim_whitespace(self.text)
            self.text = pc.if_else(pc.is_in(text, _NO_NUMBER), None, text)
            self.plain = _cast(self.text)

    def matches(self, pattern: str) -> np.ndarray:
        return _matches(self.text, pattern)

    def given(self) -> np.ndarray:
        return np.asarray(self.text.is_valid())

    def spread(self, each: np.ndarray, blank: float) -> np.ndarray:
        """Turn a value for each text into one for each row."""
        return each if self._codes is None else np.append(each, blank)[self._codes]

    def rows(self, marked: np.ndarray) -> pd.Series:
        return self.values[self.spread(marked, False)]

    def series(self, each: np.ndarray) -> pd.Series:
        like = self.values
        return pd.Series(self.spread(each, np.nan), like.index, name=like.name, copy=False)


def parse_numbers(values: pd.Series, *, whole: bool = False) -> pd.Series:
    """Read a column as floats, with NaN for blanks and for marks such as NA, - and `..`.

    The column, or else the rest of its file, shows whether the decimal mark is a point or a
    comma. Where neither does, "1,234" is refused, unless `whole` says that these are counts.
    """
    if not pd.api.types.is_numeric_dtype(values):
        cells = _Cells(values)
        values = cells.series(numbers := _read(cells, whole))
        # The checks below look at every row, to name the bad ones.
        odd = (numbers < 0) | (np.floor(numbers) < numbers) if whole else False
        if not (np.isinf(numbers) | odd).any():
            return values
    numbers = as_counts(values) if whole else as_numbers(values)
    return pd.Series(numbers, values.index, name=values.name, copy=False)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that these cells use for decimals, if they show one and only one."""
    text = pa.array(set(cells), pa.string())
    point, comma = _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA)
    by_point, by_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if by_point == by_comma else "." if by_point else ","


def typed(values: pd.Series) -> pd.Series:
    """Give a column of text its type: whole numbers, numbers, true and false, or labels."""
    cells = _Cells(values)
    if _are_numbers(cells) and not _is_identifier(cells):
        numbers = _read(cells, whole=False)
        column = cells.series(numbers)
        if np.isinf(numbers).any():
            as_numbers(column)
        exact = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)
        whole = (exact | np.isnan(numbers)).all() and not column.hasnans
        return column.astype("int64") if whole else column
    given = cells.text.drop_null()
    if _all_match(given, "(?i)^(true|false)$"):
        flags = cells.series(np.where(cells.given(), cells.matches("(?i)^true$"), np.nan))
        return flags if flags.hasnans else flags.astype(bool)
    labels = as_labels(values)
    markers = labels.cat.categories[labels.cat.categories.isin(_NOT_AVAILABLE)]
    # Among the codes of countries or regions, NA is Namibia or North America.
    if "NA" in markers and (_all_match(given, "^[A-Z]{2}$") or cells.matches(_WORLD_REGIONS).any()):
        markers = markers.drop("NA")
    return labels.cat.remove_categories(markers) if len(markers) else labels


def stray_words(values: pd.Series) -> pd.Series:
    """Return the few cells, such as ">90", that keep a column of numbers from being one."""
    cells = _Cells(as_labels(values))
    numbers = cells.matches(_NUMBER)
    words = cells.given() & ~numbers
    return cells.rows(words) if 0 < 10 * words.sum() <= numbers.sum() else values[:0]


def holds_no_numbers(values: pd.Series) -> bool:
    """Tell a column of words from one of numbers, which may be empty or have a few bad cells."""
    if pd.api.types.is_numeric_dtype(values):
        return False
    cells = _Cells(values)
    return not _are_numbers(cells) and not cells.matches(_NUMBER).any()


def as_labels(values: pd.Series) -> pd.Series:
    """Turn text into a Categorical."""
    if not _is_arrow_text(values):
        return values.astype("category")
    labels = categorical(pa.chunked_array(pa.array(values.array)))
    return pd.Series(labels, values.index, name=values.name)


def as_text(values: pd.Series) -> pd.Series:
    """Turn a Categorical into pandas' usual text."""
    text = values.cat.categories.array.take(values.array.codes, allow_fill=True)
    return pd.Series(text, values.index, name=values.name, copy=False)


def _is_arrow_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind == "U"


def _are_numbers(cells: _Cells) -> bool:
    return cells.plain is not None or _all_match(cells.text.drop_null(), _NUMBER)


def _is_identifier(cells: _Cells) -> bool:
    """Tell whether numbers would lose something: 007, 20 digits, or the genome 1280.30010."""
    named = re.search(r"(\b|_)id\b", str(cells.values.name), re.IGNORECASE)
    if named and cells.matches(r"[.,]\d*[1-9]").any():
        return True
    text = cells.text
    if cells.plain is not None:
        text = text.filter(pa.array(cells.plain == np.rint(cells.plain)))
    return bool(_matches(text, r"^(0\d+|\d{16,})$").any())


def _cast(text: pa.Array) -> np.ndarray | None:
    try:
        # Arrow goes on past a cell that fails, and each failure is slow.
        text[:_PROBE].cast(pa.float64())
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    # Arrow takes the words nan and inf too.
    return (
        numbers if np.count_nonzero(np.isfinite(numbers)) == len(text) - text.null_count else None
    )


def _read(cells: _Cells, whole: bool) -> np.ndarray:
    def refuse(bad: np.ndarray, problem: str, remedy: str) -> NoReturn:
        rows = first_rows(cells.rows(bad))
        raise InputError(f"Column {values.name!r} {problem}: {rows}. {remedy}")

    values, text = cells.values, cells.text
    elsewhere = values.attrs.get("decimal")
    separator = values.attrs.get("separator")
    if whole and separator != ";" and elsewhere != ",":
        doubtful = _matches(text, r"^[1-9]\d{0,2}\.\d{3}$")
        # Among bare counts, 2.000 is as likely two thousand as two, and both are whole.
        if not _matches(text, r"^\d+$").any():
            doubtful &= ~_matches(text, "000$")
        # 4.100 is settled where another cell, such as 1.204.100 or 12,5, shows the marks.
        if (
            doubtful.any()
            and not (_matches(text, _WITH_COMMA) & ~_matches(text, _WITH_POINT)).any()
        ):
            refuse(doubtful, *_AMBIGUOUS)
    # Semicolons part the cells in the lands where a point marks thousands.
    if cells.plain is not None and (elsewhere == "." or not (elsewhere or separator == ";")):
        return cells.plain
    given = cells.given()
    point, comma = _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA)
    if (given & ~point & ~comma).any():
        refuse(given & ~point & ~comma, "must hold numbers", "Correct these cells, or empty them.")
    if (point & ~comma).any() and (comma & ~point).any():
        rarer = min(point & ~comma, comma & ~point, key=np.sum)
        refuse(rarer, "mixes decimal points and decimal commas", "Use one of them throughout.")
    if (point != comma).any():
        return _floats(text, "," if (point & ~comma).any() else ".")

    commas, points = _matches(text, ","), _matches(text, r"\.")
    marked = commas | points
    if not marked.any():
        return _floats(text, ",")
    if elsewhere:
        return _floats(text, "," if elsewhere == "." else ".")
    # Counts that were written with three decimals all end in 000.
    all_round = (_matches(text, "[.,]000$") == given).all() and separator != ","
    if not whole or all_round or (commas.any() and points.any()):
        refuse(marked, *_AMBIGUOUS)
    return _floats(text, "," if commas.any() else ".")


def _floats(text: pa.Array, thousands: str) -> np.ndarray:
    text = pc.replace_substring_regex(text, rf"[{thousands}]|{_GAP}|^\+", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _all_match(text: pa.Array, pattern: str) -> bool:
    return bool(_matches(text[:_PROBE], pattern).all() and _matches(text, pattern).all())
