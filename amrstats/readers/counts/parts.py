"""One file or sheet of counts, as checked rows that are not yet summed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amrstats.checks import as_list, check_columns, listed
from amrstats.errors import InputError
from amrstats.readers.counts.indicators import SPECIMENS, specimen_key
from amrstats.readers.counts.labels import parse_labels
from amrstats.readers.counts.layouts import CountsLayout, recognise
from amrstats.readers.counts.outcomes import by_outcome
from amrstats.readers.counts.resistance import check_units, missing_column, tested_and_resistant
from amrstats.readers.counts.strata import is_derived, repeats, strata_of
from amrstats.readers.counts.years import check_years
from amrstats.readers.keys import parse_countries, parse_years
from amrstats.readers.table import find_column
from amrstats.tables.labels import constant, distinct, equal_rows, relabelled

LABELS = ["specimen", "pathogen", "antibiotic"]
_SOURCES = ("source", "data source", "network", "programme", "program", "study", "database")


@dataclass
class Part:
    """`counts` has keys and numbers; `strata` has, for the same rows, the labels that part them."""

    source: str
    layout: CountsLayout
    counts: pd.DataFrame
    strata: pd.DataFrame
    #: The strata that the user named, which are summed without question.
    named: list[str]
    unread: list[str]

    def summary(self) -> str:
        counts, layout = self.counts, self.layout
        first, last = counts["year"].min(), counts["year"].max()
        pairs = len(equal_rows([counts["pathogen"], counts["antibiotic"]])[1])
        places = counts["iso3"].nunique()
        denominator = layout.columns.get("tested", "tested")
        taken = [] if denominator.endswith("tested") else [f"The number tested is {denominator!r}."]
        unread = [f"Columns not read: {listed(self.unread)}."] if self.unread else []
        return " ".join(
            [
                f"{self.source} was read as {layout.name}: {len(counts):,} count(s) for {pairs:,} "
                f"pathogen-drug pair(s) in {places} {'country' if places == 1 else 'countries'}, "
                f"{first if first == last else f'{first} to {last}'}.",
                *taken,
                *layout.remarks,
                *unread,
            ]
        )


def keys_of(counts: pd.DataFrame) -> list[str]:
    return ["iso3", "year", *(part for part in (*LABELS, "dataset") if part in counts)]


def read_part(
    source: str,
    table: pd.DataFrame,
    columns: Mapping[str, str | Sequence[str]] | None,
    dataset: str | None = None,
) -> Part:
    if row := table.attrs.get("cut_off"):
        raise InputError(f"Row {row} is cut off in the middle. Download or copy the file again.")
    given, named = _named_strata(table, columns)
    layout = recognise(table, given)
    found = set(layout.columns) | ({"country"} if "iso3" in layout.columns else set())
    if missing := [part for part in ("country", "year", *LABELS[1:]) if part not in found]:
        raise missing_column(layout, missing)
    check_units(layout)
    layout = by_outcome(layout)
    counts, table = _usable_rows(layout)

    respelt = []
    for part in LABELS:
        if part in layout.columns:
            counts[part], merged = parse_labels(table[layout.columns[part]], part)
            respelt += merged
    if name := layout.columns.get("dataset") or _column_of_sources(layout, table, counts):
        layout.columns["dataset"] = name
        counts["dataset"], merged = parse_labels(table[name], "dataset")
        respelt += merged
    if dataset is not None and ("dataset" not in counts or counts["dataset"].nunique() == 1):
        counts["dataset"] = constant(dataset, len(counts))
    further = table.drop(columns=list(layout.columns.values()))
    strata = strata_of(further, counts["iso3"], named)
    try:
        repeated = repeats(counts, keys_of(counts), strata, further.drop(columns=strata.columns))
    except InputError as error:
        # Rows may clash only because their labels were merged.
        cause = " We ".join([error.cause, *respelt])
        raise InputError(cause, error.remedy, code=error.code, **error.message.details) from None
    layout.changes += respelt
    if repeated.any():
        layout.changes.append(f"left out {repeated.sum():,} exact repeat(s) of a row.")
        counts, strata = counts[~repeated], strata[~repeated]
    unread = [name for name in further if name not in strata and not is_derived(name)]
    return Part(source, layout, counts, strata, named, [] if layout.publisher else unread)


def _column_of_sources(
    layout: CountsLayout, table: pd.DataFrame, counts: pd.DataFrame
) -> str | None:
    """Find a column that names who measured, if it gives some series more than one source."""
    free = table.drop(columns=list(layout.columns.values()))
    name = None if layout.publisher else find_column(free, *_SOURCES)
    if name is None or table[name].isna().any():
        return None
    codes, labels = distinct(table[name])
    if any(specimen_key(str(label)) in SPECIMENS for label in labels):
        return None
    series = [counts[key].array for key in keys_of(counts) if key != "year"]
    return name if pd.Series(codes).groupby(series, observed=True).nunique().max() > 1 else None


def _named_strata(table: pd.DataFrame, columns: object) -> tuple[Mapping | None, list[str]]:
    """Part the user's `columns` into those with one role each, and the strata."""
    if not isinstance(columns, Mapping) or "stratum" not in columns:
        return columns, []  # type: ignore[return-value]
    given = dict(columns)
    asked = given.pop("stratum")
    names = [find_column(table, n) or n for n in as_list(asked)]
    check_columns(table, *names, what="The table")
    return given, names


def _usable_rows(layout: CountsLayout) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the country, year and numbers of the rows that have them, and those rows whole."""
    table, found, notes = layout.table, layout.columns, []
    tested, resistant = tested_and_resistant(layout)
    blank = table[list(found.values())].isna().all(axis=1).to_numpy()
    none_tested = ~blank & ~(tested > 0)
    no_result = (tested > 0) & np.isnan(resistant)
    for rows, what in [
        (blank, "that are blank"),
        (none_tested, "with none tested"),
        (no_result, "with no number of resistant isolates"),
    ]:
        if rows.any():
            first = table.index[rows.argmax()]
            notes.append(f"left out {rows.sum():,} row(s) {what} (the first is row {first}).")

    usable = ~(blank | none_tested | no_result)
    places = [table[found[part]][usable] for part in ["iso3", "country"] if part in found]
    iso3, is_group = parse_countries(*places)
    if is_group.any():
        groups = listed(places[-1][is_group].dropna().unique())
        notes.append(f"left out {is_group.sum():,} row(s) for groups of countries: {groups}.")
    usable[usable] = ~is_group
    if not usable.any():
        raise InputError(" ".join(["No row has a country and tested isolates.", *notes]))
    layout.changes += notes

    table = table if usable.all() else table[usable]
    counts = pd.DataFrame({"iso3": relabelled(*distinct(iso3[~is_group]))}, table.index)
    counts["year"] = parse_years(table[found["year"]])
    check_years(counts["year"], found["year"])
    counts["tested"] = tested[usable].astype("int64")
    counts["resistant"] = resistant[usable].astype("int64")
    return counts, table
