"""From text cells to numbers and other types, refusing what can be read in two ways."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from amrstats.checks import as_counts, as_numbers, first_rows
from amrstats.errors import InputError

_NOT_AVAILABLE = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"]
# As a spreadsheet writes its error cells into a text file.
_NOT_AVAILABLE += ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
_WORLD_REGIONS = "^(EU|ASIA|APAC|EMEA|LATAM|MENA)$"
_NO_NUMBER = pa.array(
    [*_NOT_AVAILABLE, "", "na", "n.a.", "N.A.", "None", "-", "–", "—", ".", "..", "...", "…", "?"]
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


def parse_numbers(values: pd.Series, *, whole: bool = False) -> pd.Series:
    """Read a column as floats, with NaN for blanks and for marks such as NA, - and `..`.

    The column, or else the rest of its file, shows whether the decimal mark is a point or a
    comma. Where neither does, "1,234" is refused, unless `whole` says that these are counts.
    """
    if not pd.api.types.is_numeric_dtype(values):
        codes, distinct = _distinct(values)
        values = _spread(_read(values, codes, distinct, whole), codes, values)
    numbers = as_counts(values) if whole else as_numbers(values)
    return pd.Series(numbers, values.index, name=values.name)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that these cells use for decimals, if they show one and only one."""
    text = pa.array(set(cells), pa.string())
    point, comma = _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA)
    marks = [mark for mark, only in [(".", point & ~comma), (",", comma & ~point)] if only.any()]
    return marks[0] if len(marks) == 1 else None


def typed(values: pd.Series) -> pd.Series:
    """Give a column of text its type: whole numbers, numbers, true and false, or text."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype("category")
    codes, distinct = _distinct(values)
    given = distinct.drop_null()
    spelled = _matches(given, _WITH_POINT) | _matches(given, _WITH_COMMA)
    if spelled.all() and not _is_identifier(str(values.name), given):
        numbers = parse_numbers(values)
        array = numbers.to_numpy()
        exact = ((array == np.rint(array)) & (np.abs(array) < 2**53)).all()
        return numbers.astype("int64") if exact else numbers
    if len(given) and _matches(given, "(?i)^(true|false)$").all():
        truth = np.where(_matches(distinct, "(?i)^true$"), 1.0, 0.0)
        flags = _spread(np.where(distinct.is_null(), np.nan, truth), codes, values)
        return flags if flags.hasnans else flags.astype(bool)
    # Among the codes of countries or regions, NA is Namibia or North America.
    places = _matches(given, "^[A-Z]{2}$").all() or _matches(given, _WORLD_REGIONS).any()
    markers = _NOT_AVAILABLE[1:] if places else _NOT_AVAILABLE
    return as_text(values.cat.remove_categories(values.cat.categories.intersection(markers)))


def stray_words(values: pd.Series) -> pd.Series:
    """Return the few cells, such as ">90", that keep a column of numbers from being one."""
    codes, distinct = _distinct(values)
    numbers = _matches(distinct, f"{_WITH_POINT}|{_WITH_COMMA}")
    words = distinct.is_valid().to_numpy(zero_copy_only=False) & ~numbers
    return values[np.append(words & (10 * words.sum() <= numbers.sum()), False)[codes]]


def holds_no_numbers(values: pd.Series) -> bool:
    """Tell a column of words from one of numbers, which may be empty or have a few bad cells."""
    if pd.api.types.is_numeric_dtype(values):
        return False
    given = _distinct(values)[1].drop_null()
    return len(given) > 0 and not _matches(given, f"{_WITH_POINT}|{_WITH_COMMA}").any()


def as_text(values: pd.Series) -> pd.Series:
    """Turn a Categorical of text into plain text."""
    text = values.cat.categories.array.take(values.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(text, values.index, name=values.name)


def _is_identifier(name: str, given: pa.Array) -> bool:
    """Tell whether numbers would lose something: 007, 20 digits, or the genome 1280.30010."""
    if re.search(r"(\b|_)id\b", name, re.IGNORECASE) and _matches(given, r"[.,]\d*[1-9]").any():
        return True
    return bool(_matches(given, r"^(0\d+|\d{16,})$").any())


def _distinct(values: pd.Series) -> tuple[np.ndarray, pa.Array]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, distinct = values.cat.codes.to_numpy(), values.cat.categories
        used = np.zeros(len(distinct) + 1, dtype=bool)
        used[codes] = True
    else:
        codes, distinct = pd.factorize(values)
        used = np.ones(len(distinct) + 1, dtype=bool)
    text = (
        pa.chunked_array([pa.array(distinct.astype(str))]).cast(pa.large_string()).combine_chunks()
    )
    text = pc.utf8_trim_whitespace(text)
    absent = pc.or_(pc.is_in(text, _NO_NUMBER), pa.array(~used[:-1]))
    return codes, pc.if_else(absent, None, text)


def _read(values: pd.Series, codes: np.ndarray, text: pa.Array, whole: bool) -> np.ndarray:
    def refuse(bad: np.ndarray, problem: str, remedy: str) -> NoReturn:
        rows = first_rows(values[np.append(bad, False)[codes]])
        raise InputError(f"Column {values.name!r} {problem}: {rows}. {remedy}")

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
    if elsewhere == "." or not (elsewhere or separator == ";"):
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    given = text.is_valid().to_numpy(zero_copy_only=False)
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


def _spread(numbers: np.ndarray, codes: np.ndarray, like: pd.Series) -> pd.Series:
    return pd.Series(np.append(numbers, np.nan)[codes], like.index, name=like.name)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)
