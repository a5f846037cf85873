"""One column of a user's table as numbers, days or labels."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, first_rows, listed, suggestion
from amrstats.errors import InputError, warn
from amrstats.readers.dates import parse_dates
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import organism_name
from amrstats.tables.labels import distinct, find_labels, spelling

_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?![\d.])|\d\d?[-/. ]?[a-z]{3,9}[-/. ]?\d\d")
ORGANISM_COLUMNS = ("organism", "pathogen", "species")
_VOCABULARIES = dict.fromkeys(ORGANISM_COLUMNS, organism_name) | {"antibiotic": antibiotic_name}

Labels = tuple[np.ndarray, list[str]]  # each row's code, -1 where missing, and what codes stand for
Spell = Callable[[Any], str | None]


def as_labels(values: pd.Series, spell: Spell = spelling) -> Labels:
    """Code a column. In one named for organisms or antibiotics, all names of one are one label."""
    codes, found = distinct(values)
    if name_of := _VOCABULARIES.get(str(values.name).casefold()):
        found = [name_of(spelling(label)) or label for label in found]
    return respelled((codes, found), spell)


def has_vocabulary(name: object) -> bool:
    return str(name).casefold() in _VOCABULARIES


def respelled(labels: Labels, spell: Spell) -> Labels:
    """Merge the labels that `spell` makes alike. Those for which it gives nothing are missing."""
    codes, names = pd.factorize(np.array([spell(label) or None for label in labels[1]], object))
    return np.append(codes, -1)[labels[0]], names.tolist()


def punctuated(label: object) -> str:
    """Keep the marks that `spelling` drops: dates need them, and so do models of format 1."""
    return label.strip().casefold() if isinstance(label, str) else spelling(label)


def levels_of(labels: Labels, levels: Collection[str]) -> np.ndarray:
    """Return each row's position among a model's levels, or -1. Missing is the level ""."""
    return find_labels(pd.Series([*labels[1], ""], dtype=object), levels)[labels[0]]


def warn_of_unknown(name: str, labels: Labels, levels: Collection[str]) -> None:
    codes = np.unique(labels[0][levels_of(labels, levels) < 0])
    if unknown := [labels[1][code] for code in codes[codes >= 0]]:
        warn(
            f"In {name!r}, the model has learnt nothing about {listed(unknown)}; such rows count "
            f"as none of the known levels.{suggestion(unknown[0], levels)}"
        )


def day_numbers(values: pd.Series) -> np.ndarray:
    """Return whole days since 1970 by the local clock, with NaN where missing."""
    if values.dtype.kind == "M":
        moments = (values.dt.tz_localize(None) if values.dt.tz else values).to_numpy()
    else:
        try:
            dates = parse_dates(values)
        except InputError as error:
            remedy = "Write them as 2024-01-31." if error.code == "date_order" else error.remedy
            raise InputError(error.cause, remedy) from None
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


def _is_date(text: str) -> bool:
    """Lineages such as 4.1.2 have a date's shape, but are none in either order."""
    for dayfirst in (True, False):
        with suppress(InputError):
            if not np.isnat(parse_dates(pd.Series([text]), dayfirst).day[0]):
                return True
    return False


def kind_of(values: pd.Series) -> str:
    """Tell whether a column holds a "number", a "date" or a "label"."""
    if values.dtype.kind in "biufmM":
        return "date" if values.dtype.kind == "M" else "number"
    labels = as_labels(values, punctuated)[1]
    if labels and all(map(_DATE.match, labels)) and all(map(_is_date, labels[:10])):
        return "date"
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind != "O":
        return "label"
    if pd.api.types.infer_dtype(values) == "boolean":
        return "number"
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    coded = any(re.match(r"0\d", label) for label in labels)  # 007 is a code
    return "number" if np.isfinite(numbers.to_numpy(float)).all() and not coded else "label"
