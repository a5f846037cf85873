"""A table of results as integer codes, which every count in this package works on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, first_rows
from amrstats.errors import InputError, warn
from amrstats.numerics.codes import cells, combined, has_repeats, tabulate
from amrstats.proportions.inputs import positions
from amrstats.readers.dates import parse_dates
from amrstats.reference.expected import expected_resistance
from amrstats.reference.names import as_antibiotics, as_organisms
from amrstats.reference.sir import CALLS, as_calls
from amrstats.tables.labels import occurrence

S, SDD, INTERMEDIATE, R, NI = range(len(CALLS))
# Where an isolate has several results for a drug, the most resistant counts. NI says least.
_SEVERITY = np.array([1, 2, 3, 4, 0], np.int8)
_BY_SEVERITY = np.argsort(_SEVERITY).astype(np.int8)
_IDENTITY = ("isolate", "patient", "organism", "date", "specimen")
_AS_READ = "Pass a laboratory's own table through read_isolates() first: isolates"

By = str | list[str] | None
Counts = dict[str, np.ndarray]  # columns


@dataclass(frozen=True)
class Calls:
    """One call for each isolate and drug. `drug` holds positions in `drugs`."""

    isolate: np.ndarray
    drug: np.ndarray
    call: np.ndarray
    drugs: list[str]

    def where(self, rows: np.ndarray) -> "Calls":
        return Calls(self.isolate[rows], self.drug[rows], self.call[rows], self.drugs)

    def pooled(self, labels: list[str | None]) -> "Calls":
        """Give each drug a label, such as its class, and each isolate one call for each label."""
        places, names = pd.factorize(pd.Series(labels, dtype=object))
        calls = self
        if (places != np.arange(len(places))).any():
            drug = places.astype(self.drug.dtype).take(self.drug)
            calls = Calls(self.isolate, drug, self.call, self.drugs).where(drug >= 0)
        isolate, drug, call = calls.isolate, calls.drug, calls.call
        if has_repeats([isolate, drug]):
            pair, first = cells([isolate, drug])
            worst = np.zeros(len(first), np.int8)
            np.maximum.at(worst, pair, _SEVERITY.take(call))
            isolate, drug, call = isolate[first], drug[first], _BY_SEVERITY.take(worst)
        return Calls(isolate, drug, call, names.tolist())


class Coded:
    """Numbers a table's isolates in order of appearance, and gathers notes on what it met."""

    def __init__(self, table: pd.DataFrame) -> None:
        check_columns(table, "organism", what=_AS_READ)
        check_columns(table, *(name for name in _IDENTITY if name in table), what="isolates")
        self.table = table
        self.notes: list[str] = []
        self.isolate, self._first = _number_isolates(table)
        self.size = len(self._first)
        self.organism, notes = as_organisms(self.each("organism"))
        self._note_names(notes)

    def each(self, column: str) -> pd.Series:
        """Return a column with one value for each isolate."""
        check_columns(self.table, column, what="isolates")
        return self.table[column].iloc[self._first]

    def note(self, text: str, *, loud: bool = False) -> None:
        self.notes.append(text)
        if loud:
            warn(text)

    def _note_names(self, notes: list[str]) -> None:
        # The reader has already warned of the names in a table that it made.
        if "source" not in self.table.attrs:
            for note in notes:
                self.note(note, loud=True)

    def days(self, column: str = "date") -> np.ndarray:
        """Return each isolate's day, or NaT."""
        if column not in self.table:
            return np.full(self.size, "NaT", "M8[D]")
        values = self.each(column)
        if pd.api.types.is_datetime64_any_dtype(values):
            return values.dt.tz_localize(None).to_numpy().astype("M8[D]")
        dates = parse_dates(values)
        if dates.unread.any():
            raise InputError(
                f"Column {column!r} must hold dates; found {first_rows(values[dates.unread])}."
            )
        return dates.day.astype("M8[D]")

    @cached_property
    def day(self) -> np.ndarray:
        return self.days()

    @cached_property
    def year(self) -> np.ndarray:
        """Each isolate's year, from a column `year` or else its date; NaN if it has neither."""
        day, days = positions(pd.Series(self.day.view(np.int64)))
        days = days.to_numpy().view("M8[D]")
        dated = np.where(np.isnat(days), np.nan, days.astype("M8[Y]").astype(int) + 1970).take(day)
        if "year" not in self.table:
            return dated
        stated = parse_dates(self.each("year").astype(object).map(_year_text)).year
        return np.where(np.isnan(stated), dated, stated)

    @cached_property
    def calls(self) -> Calls:
        check_columns(self.table, "antibiotic", "sir", what=_AS_READ)
        drugs, notes = as_antibiotics(self.table["antibiotic"])
        self._note_names(notes)
        sir = self.table["sir"]
        call = as_calls(sir).array.codes
        absent = call < 0
        if absent.any():
            odd = sir[absent].dropna()
            odd = odd[~odd.isin([word for word in odd.unique() if not str(word).strip()])]
            if len(odd):
                raise InputError(f"Column 'sir' must hold S, I, R, SDD or NI: {first_rows(odd)}.")
        absent |= drugs.codes < 0
        if absent.all():
            measured = has_measurements(self.table)
            raise InputError(
                "isolates has no S, I or R."
                + (" Interpret its MICs or zones first, with interpret_isolates()." * measured)
            )
        rows = np.flatnonzero(~absent) if absent.any() else slice(None)
        if absent.any():
            self.note(f"Left out {absent.sum():,} results with no call.", loud=True)
        names = drugs.categories.tolist()
        every = Calls(self.isolate[rows], drugs.codes[rows], call[rows], names)
        calls = every.pooled(names)
        if repeats := len(every.call) - len(calls.call):
            self.note(
                f"{repeats:,} results repeat a drug for the same isolate. Each isolate counts "
                "once, with its most resistant call."
            )
        return calls

    def expected(self, drugs: list[str]) -> np.ndarray:
        """Return a matrix of organisms by drugs: True where resistance is expected."""
        resisted = [expected_resistance(name) for name in self.organism.categories.tolist()]
        marks = [[drug in own for drug in drugs] for own in resisted]
        return np.array(marks, bool).reshape(len(resisted), len(drugs))

    def groups(self, by: By, reserved: tuple[str, ...]) -> tuple[np.ndarray, pd.DataFrame]:
        """Return each isolate's group, and the groups' labels, sorted. Missing is a label too."""
        names = list(dict.fromkeys([by] if isinstance(by, str) else by or []))
        if clash := [name for name in names if name in reserved]:
            raise InputError(f"by= cannot be {clash[0]!r}, which is a column of the result.")
        if not names:
            return np.zeros(self.size, np.intp), pd.DataFrame(index=pd.RangeIndex(1))
        columns = pd.DataFrame({name: self._label(name) for name in names})
        group, first = cells([positions(columns[name])[0] for name in names])
        labels = columns.iloc[first].reset_index(drop=True)
        labels = labels.apply(_plain).sort_values(names, key=_sortable)
        return np.argsort(labels.index)[group], labels.reset_index(drop=True)

    def _label(self, name: str) -> object:
        if name == "year" and ("year" in self.table or "date" in self.table):
            return pd.array(self.year, "Int64")
        return self.each(name).array

    def count(self, kept: np.ndarray, group: np.ndarray, calls: Calls) -> Counts:
        """Count the calls of the isolates kept, by group, organism and drug."""
        # Isolates that are not kept are counted too, as units of their own, which spares a copy.
        unit, first = cells([np.where(kept, group, -1), self.organism.codes])
        narrow = unit.astype(np.min_scalar_type(-len(first) - 1))
        kinds, copies = tabulate([narrow.take(calls.isolate), calls.drug, calls.call])
        wanted = kept[first][kinds[0]]
        units, drug, call = (codes[wanted] for codes in kinds)
        pair, opens = cells([units, drug])
        counts = np.zeros((len(opens), len(CALLS)), np.int64)
        counts[pair, call] = copies[wanted]
        units, drug = units[opens], drug[opens]
        example = first[units]
        organism = self.organism.codes[example]
        return dict(zip(CALLS, counts.T, strict=True)) | {
            "group": group[example],
            "organism": self.organism.categories.to_numpy(object)[organism],
            "antibiotic": np.array(calls.drugs, object)[drug],
            "isolates": np.bincount(unit)[units],
            "expected": self.expected(calls.drugs)[organism, drug],
        }


def has_measurements(isolates: pd.DataFrame) -> bool:
    """Tell whether a table holds any MIC or zone."""
    return any(isolates[name].notna().any() for name in ("mic", "zone") if name in isolates)


def susceptible_of_tested(counts: Counts, intermediate: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the numerator and denominator of the share susceptible. NI is in neither."""
    middle = counts["I"] + counts["SDD"]
    return (
        counts["S"] + middle * (intermediate == "susceptible"),
        counts["S"] + counts["R"] + middle * (intermediate != "drop"),
    )


def _year_text(value: object) -> object:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else value


def _plain(values: pd.Series) -> pd.Series:
    unordered = isinstance(values.dtype, pd.CategoricalDtype) and not values.cat.ordered
    return values.astype(object).infer_objects() if unordered else values


def _sortable(values: pd.Series) -> pd.Series:
    return values.map(str, na_action="ignore") if values.dtype == object else values


def _differs(values: pd.Series) -> np.ndarray:
    """Mark the rows, after the first, that may differ from the row above."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        items = values.array.codes
    elif isinstance(values.dtype, np.dtype):
        items = values.to_numpy()
        items = items.view(np.int64) if items.dtype.kind == "M" else items
    else:
        items = values.array
    try:
        unequal = items[1:] != items[:-1]
    except TypeError:  # NumPy compares objects five times as fast as pandas, but not pd.NA
        unequal = values.array[1:] != values.array[:-1]
    return unequal if isinstance(unequal, np.ndarray) else unequal.to_numpy(bool, na_value=True)


def _number_isolates(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's isolate, and each isolate's first row.

    Files joined end to end reuse names, so an isolate is its name with its patient, organism,
    date and specimen. Its rows are mostly adjacent: only the first of each run is looked up.
    """
    if "antibiotic" not in table or not len(table):
        return np.arange(len(table)), np.arange(len(table))
    keys, opens = [table[name] for name in _IDENTITY if name in table], np.zeros(len(table), bool)
    opens[0] = True
    for key in keys:
        opens[1:] |= _differs(key)
    starts = np.flatnonzero(opens)
    codes = [positions(keys[0].iloc[starts])[0]]
    number = first = np.arange(len(starts))
    if has_repeats(codes):
        number, first = combined(codes + [positions(key.iloc[starts])[0] for key in keys[1:]])
    isolate = np.repeat(number, np.diff(starts, append=len(table)))
    if "isolate" in table and codes[0].min() >= 0:
        return isolate, starts[first]
    # With no name for it, a drug that comes again begins another isolate.
    again = occurrence(cells([isolate, positions(table["antibiotic"])[0]])[0])
    if "isolate" in table:
        again[table["isolate"].notna().to_numpy()] = 0
    return combined([isolate, again])
