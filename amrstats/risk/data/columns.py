"""One column of a user's table as numbers, days or labels."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, first_rows, listed, suggestion
from amrstats.errors import InputError, warn
from amrstats.readers.dates import parse_dates
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import organism_name

_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?![\d.])|\d\d?[-/. ]?[a-z]{3,9}[-/. ]?\d\d")
# A colon joins the levels of an interaction, and so ends a label.
_CLOSING = re.compile(r"(?<=[^\s.])\s*(\.(?=[\s:,;]|$)|[,;](?=:|$))|(?<=\.)[,;](?=:|$)")
_INITIALS = re.compile(r"(?<![\w.])[^\W\d_](?=\.\w\.)(\.[^\W\d_])+(?!\w|\.[\w.])")
_JOINT = re.compile(r"(?<=[^\W_])_(?=[^\W_])")
_FEW_ROWS = 16
ORGANISM_COLUMNS = ("organism", "pathogen", "species")
_VOCABULARIES = dict.fromkeys(ORGANISM_COLUMNS, organism_name) | {"antibiotic": antibiotic_name}


def label_of(value: object) -> str:
    """Spell a value so that `ICU` and ` icu`, or 3 and 3.0, agree. Missing is ""."""
    if isinstance(value, str):
        return " ".join(value.casefold().split())
    if pd.isna(value):
        return ""
    if isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer():
        return str(int(value))  # type: ignore[call-overload]
    return str(value).casefold()


def level_of(label: str) -> str:
    """Drop the punctuation of prose. That of codes stays, since its place tells levels apart.

    >>> [level_of(label) for label in ("i.c.u.", "st. mary_2,", "n39.0", "a-", "..l", "r__")]
    ['icu', 'st mary 2', 'n39.0', 'a-', '..l', 'r__']
    """
    label = _INITIALS.sub(lambda found: found[0].replace(".", ""), label)
    return " ".join(_JOINT.sub(" ", _CLOSING.sub("", label)).split())


def place_in(places: Mapping[str, int], label: str) -> int:
    """Return the place of a label's level, or -1. A saved level may have its punctuation."""
    return places[label] if label in places else places.get(level_of(label), -1)


def warn_of_unknown(name: str, places: Mapping[str, int], labels: Iterable[str]) -> None:
    if unknown := [label for label in labels if label and place_in(places, label) < 0]:
        warn(
            f"In {name!r}, the model has learnt nothing about {listed(unknown)}; such rows count "
            f"as none of the known levels.{suggestion(unknown[0], places)}"
        )


def as_labels(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's code, and the labels that the codes stand for.

    In a column named for organisms or antibiotics, all spellings of one are one label.
    """
    if len(values) <= _FEW_ROWS:  # one patient should not wait for a hash table
        codes, found = np.arange(len(values)), values.tolist()
    else:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        found = distinct.tolist()
    labels = list(map(label_of, found))
    if spell := _VOCABULARIES.get(str(values.name).casefold()):
        labels = [label_of(text and (spell(text) or text)) for text in labels]
    if len(set(labels)) == len(labels):
        return codes, labels
    seen: dict[str, int] = {}
    merged = np.array([seen.setdefault(label, len(seen)) for label in labels], np.intp)
    return merged[codes], list(seen)


def as_days(values: pd.Series) -> np.ndarray:
    """Return whole days since 1970 by the local clock, with NaN where missing."""
    if values.dtype.kind == "M":
        moments = (values.dt.tz_localize(None) if values.dt.tz else values).to_numpy()
    else:
        try:
            dates = parse_dates(values)
        except InputError as error:
            cause, advice, _ = str(error).partition(" Give dayfirst=")
            raise InputError(cause + " Write them as 2024-01-31." * bool(advice)) from None
        if (bad := dates.unread | (np.isnat(dates.day) & ~np.isnan(dates.year))).any():
            raise InputError(
                f"Column {values.name!r} must hold dates; found {first_rows(values[bad])}. "
                "Write them as 2024-01-31."
            )
        moments = dates.day
    return np.where(np.isnat(moments), np.nan, moments.astype("M8[D]").astype(np.int64))


def as_floats(values: pd.Series) -> np.ndarray:
    """Return numbers, also from text, in which a blank is missing."""
    if values.dtype.kind == "m":
        return (values / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    if values.dtype.kind == "M":
        raise InputError(f"Column {values.name!r} must hold numbers, as in training, not dates.")
    if values.dtype.kind == "O":
        values = values.astype(object)
        values = values.mask(values.astype(str).str.strip() == "")
    return as_numbers(values)


def _are_dates(texts: list[str]) -> bool:
    """Lineages such as 4.1.2 have a date's shape, but are none in either order."""
    return all(any(not np.isnat(_day(text, first)) for first in (True, False)) for text in texts)


def _day(text: str, dayfirst: bool) -> np.datetime64:
    try:
        return parse_dates(pd.Series([text]), dayfirst).day[0]
    except InputError:
        return np.datetime64("NaT")


def kind_of(values: pd.Series) -> str:
    """Tell whether a column holds a "number", a "date" or a "label"."""
    if values.dtype.kind in "biufmM":
        return "date" if values.dtype.kind == "M" else "number"
    labels = [label for label in as_labels(values)[1] if label]
    if labels and all(map(_DATE.match, labels)) and _are_dates(labels[:10]):
        return "date"
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind != "O":
        return "label"
    if pd.api.types.infer_dtype(values) == "boolean":
        return "number"
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    coded = any(re.match(r"0\d", label) for label in labels)  # 007 is a code
    return "number" if np.isfinite(numbers.to_numpy(float)).all() and not coded else "label"
