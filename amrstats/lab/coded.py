"""A table's isolates as integer codes, which every count in this package works on."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from amrstats.checks import as_list, check_columns
from amrstats.errors import InputError
from amrstats.readers.column_names import header_key
from amrstats.readers.dates import as_days, parse_dates
from amrstats.readers.identifiers import without_placeholders
from amrstats.readers.isolates.mechanisms import outcomes
from amrstats.reference.names import as_organisms
from amrstats.reference.sites import specimen_name, specimen_names
from amrstats.tables.labels import (
    as_written,
    by_label,
    combinations,
    constant,
    distinct,
    label_codes,
    occurrence,
    one_spelling,
    recoded,
    relabelled,
)
from amrstats.tables.notes import Notes

AS_READ = "Pass a laboratory's own table through read_isolates() first: isolates"
_IDENTITY = ("isolate", "patient", "organism", "date", "specimen")
_ABOUT = (
    *("patient", "date", "year", "specimen", "ward", "laboratory", "country", "age", "sex"),
    *("origin", "simulated"),
)
# Other headers for our columns, in a table that did not come through the reader.
_HEADERS = {
    "laboratory": ("lab", "hospital", "institut", "institution", "facility"),
    "guideline": ("guidelines", "testingstandard", "aststandard"),
    "purpose": ("specreas",),
    "inducible_clindamycin": ("induccli", "mlsdtest", "dtest"),
    "beta_lactamase": ("betalact",),
    "mrsa_screen": ("mrsascrn", "mecapcr", "pbp2aaggl", "oxascreen"),
}

By = str | list[str] | None


class Coded:
    """Numbers a table's isolates in order of appearance, and gathers notes on what it met.

    `isolate` is each row's number, and `first` each isolate's first row.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        check_columns(table, "organism", what=AS_READ)
        check_columns(table, *(name for name in _IDENTITY if name in table), what="isolates")
        self.table = table
        self.notes = Notes()
        self.is_named = "isolate" in table or "patient" in table
        keys = [name for name in (*_IDENTITY, self.column("laboratory") or "") if name in table]
        self.isolate, self.first = _number_isolates(table, keys)
        self.size = len(self.first)
        self.organism, notes = as_organisms(self.each("organism"))
        self.note_names(notes)

    def column(self, name: str) -> str | None:
        """Return the table's header for one of our columns, if it has one."""
        headers = {header_key(header): header for header in self.table}
        keys = (header_key(name), *_HEADERS.get(name, ()))
        return name if name in self.table else next(filter(None, map(headers.get, keys)), None)

    def each(self, column: str) -> pd.Series:
        """Return a column with one value for each isolate."""
        check_columns(self.table, column, what="isolates")
        return self.table[column].iloc[self.first]

    def stated(self, column: str) -> pd.Series:
        """Return a column as `each` does, or all blank if the table has none."""
        return self.each(column) if column in self.table else self._blank

    @cached_property
    def _blank(self) -> pd.Series:
        return pd.Series(constant(None, self.size))

    def labels(self, column: str) -> tuple[np.ndarray, list]:
        """Return each isolate's code and the values as written."""
        return distinct(self.stated(column))

    def where(self, column: str, holds: Callable[[str], object]) -> np.ndarray:
        """Mark the isolates whose text in a column passes a test."""
        return by_label(self.stated(column), lambda label: holds(str(label).strip()))

    def members(self, holds: Callable[[str], bool]) -> np.ndarray:
        """Return the isolates whose organism passes a test."""
        within = [*map(holds, self.organism.categories), False]
        return np.flatnonzero(np.take(within, self.organism.codes))

    @cached_property
    def grew(self) -> np.ndarray:
        """False for the rows that stand for a negative culture, and so for no isolate."""
        return ~self.where("negative", lambda text: text == "True") | (self.organism.codes >= 0)

    def described(
        self, columns: dict[str, object], chosen: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Return some isolates, or all: each one's name, organism, `columns`, patient and date."""
        chosen = np.flatnonzero(self.grew) if chosen is None else chosen
        about = self.table.filter(["isolate", *_ABOUT]).iloc[self.first[chosen]]
        about = about.reset_index(drop=True)
        names = about.pop("isolate") if "isolate" in about else chosen + 1
        own = {"isolate": names, "organism": self.organism[chosen]}
        return pd.DataFrame(own | columns).join(about)

    def mechanism(self, name: str) -> np.ndarray:
        """Return each isolate's result in a test such as "esbl": 1, 0 or (untested) -1."""
        return outcomes(self.stated(self.column(name) or name))

    def note_names(self, notes: list[str]) -> None:
        # The reader has already warned of the names in a table that it made.
        if "source" not in self.table.attrs:
            self.notes.add(*notes)

    @cached_property
    def patient(self) -> np.ndarray:
        """Each isolate's patient, or -1. Two laboratories or countries may give out one number."""
        if "patient" not in self.table:
            return np.full(self.size, -1)
        names = self.each("patient")
        if "source" not in self.table.attrs:
            names = without_placeholders(names, self.notes)
        codes = as_written(names)[0]
        places = filter(None, map(self.column, ("laboratory", "country")))
        keys = [codes, *(label_codes(self.each(name))[0] for name in places)]
        return np.where(codes < 0, -1, combinations(keys, sort=False)[0] if keys[1:] else codes)

    @cached_property
    def person(self) -> np.ndarray:
        """Each isolate's patient. One with no patient is a person of its own, numbered below 0."""
        return np.where(self.patient < 0, -1 - np.arange(self.size), self.patient)

    def specimen_words(self) -> tuple[np.ndarray, pd.Index]:
        """Return each isolate's code and the specimens, with WHONET's codes in words."""
        words = recoded(self.stated("specimen"), lambda text: specimen_name(str(text)))
        return label_codes(pd.Series(words))

    def days(self, column: str = "date") -> np.ndarray:
        """Return each isolate's day, or NaT."""
        return as_days(self.stated(column))

    @cached_property
    def day(self) -> np.ndarray:
        return self.days()

    @cached_property
    def year(self) -> np.ndarray:
        """Each isolate's year, from a column `year` or else its date; NaN if it has neither."""
        dated = pd.DatetimeIndex(self.day).year.to_numpy(float)
        if "year" not in self.table:
            return dated
        stated = parse_dates(self.each("year").convert_dtypes()).year
        return np.where(np.isnan(stated), dated, stated)

    def groups(self, by: By, reserved: tuple[str, ...]) -> tuple[np.ndarray, pd.DataFrame]:
        """Return each isolate's group, and the groups' labels, sorted. Missing is a label too."""
        names = list(dict.fromkeys(as_list(by)))
        if clash := [name for name in names if name in reserved]:
            raise InputError(f"by= cannot be {clash[0]!r}, which is a column of the result.")
        if not names:
            return np.zeros(self.size, np.intp), pd.DataFrame(index=pd.RangeIndex(1))
        found = [label_codes(self._label(name), self.notes) for name in names]
        group, first = combinations([np.where(c < 0, len(labels), c) for c, labels in found])
        columns = [_plain(labels).reindex(codes[first]).array for codes, labels in found]
        return group, pd.DataFrame(dict(zip(names, columns, strict=True)))

    def _label(self, name: str) -> pd.Series:
        if name == "year" and ("year" in self.table or "date" in self.table):
            return pd.Series(self.year, name=name).astype("Int64")
        if name == "specimen" and name in self.table:
            codes, texts = self.labels(name)
            if (words := specimen_names(texts)) != texts:
                return pd.Series(relabelled(codes, words), name=name)
        values = self.each(name)
        return one_spelling(values, self.notes) if values.dtype == "category" else values


def has_measurements(isolates: pd.DataFrame) -> bool:
    """Tell whether a table holds any MIC or zone."""
    return any(isolates[name].notna().any() for name in ("mic", "zone") if name in isolates)


def _plain(labels: pd.Index) -> pd.Series:
    """Return labels as plain values, unless they have an order of their own."""
    values = pd.Series(labels)
    unordered = isinstance(values.dtype, pd.CategoricalDtype) and not values.cat.ordered
    return values.astype(object).infer_objects() if unordered else values


def _differs(values: pd.Series) -> np.ndarray:
    """Mark the rows, after the first, that may differ from the row above."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.diff(values.array.codes) != 0
    return pd.Series(values.array[1:] != values.array[:-1]).to_numpy(bool, na_value=True)


def _number_isolates(table: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's isolate, and each isolate's first row.

    Files joined end to end reuse names, so an isolate is its name with its patient, organism,
    date, specimen and laboratory. Its rows are mostly adjacent: only each run's first is looked up.
    """
    if "antibiotic" not in table or not len(table):
        return np.arange(len(table)), np.arange(len(table))
    keys, opens = [table[name] for name in columns], np.zeros(len(table), bool)
    opens[0] = True
    for key in keys:
        opens[1:] |= _differs(key)
    starts = np.flatnonzero(opens)
    codes = [as_written(keys[0].iloc[starts])[0]]
    number = first = np.arange(len(starts))
    if np.bincount(codes[0].astype(np.intp) + 1).max() > 1:
        codes += [as_written(key.iloc[starts])[0] for key in keys[1:]]
        number, first = combinations(codes, sort=False)
    isolate = np.repeat(number, np.diff(starts, append=len(table)))
    if "isolate" in table and codes[0].min() >= 0:
        return isolate, starts[first]
    # With no name for it, a drug that comes again begins another isolate.
    again = occurrence(combinations([isolate, as_written(table["antibiotic"])[0]], sort=False)[0])
    if "isolate" in table:
        again[table["isolate"].notna().to_numpy()] = 0
    return combinations([isolate, again], sort=False)
