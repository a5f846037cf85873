"""`read_counts`: surveillance files to one row per country, year, pathogen and antibiotic."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from amrstats.checks import as_resistant_of_tested, check_columns, first_rows, listed
from amrstats.errors import InputError
from amrstats.numerics.codes import combined
from amrstats.readers.counts.labels import UNSPECIFIED, parse_labels
from amrstats.readers.counts.layouts import Layout, is_header, recognise
from amrstats.readers.counts.strata import combine_strata
from amrstats.readers.files import each, naming, warned
from amrstats.readers.keys import parse_countries, parse_years
from amrstats.readers.numbers import as_text
from amrstats.readers.table import parse_numbers, read_tables
from amrstats.reference.countries import OUTSIDE_ISO, country_table
from amrstats.storage import PathLike
from amrstats.tables.labels import distinct, relabelled

_LABELS = ["specimen", "pathogen", "antibiotic"]
_COLUMNS = ["iso3", "country", "year", "pathogen", "antibiotic", "tested", "resistant"]
_MOST_ISOLATES = 10**12


def read_counts(
    path: PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame],
    *,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read counts of tested and resistant isolates by country and year.

    Takes, as downloaded: a tidy table with country names or codes, ResistanceMap, WHO GLASS (the
    compiled file and the dashboard's exports) and the ECDC Atlas.

    Within a table, rows split by a further column (age, sex, source) are summed, unless a total
    row is there: then that is used. Nothing is summed across files or sheets, which may hold the
    same isolates: where they overlap, the row with the most isolates is kept, and of equal rows
    the first.

    Parameters
    ----------
    path : str, Path, pandas.DataFrame, or a list of these
        CSV or other text, Excel or Parquet, plain or in gzip or zip.
    columns : dict, optional
        Maps our names to the file's where the reader cannot tell, as in `{"tested": "N"}`. Ours
        are those returned, and `percent`, `proportion`, `susceptible` and `intermediate`.

    Returns
    -------
    pandas.DataFrame
        `iso3, country, year, pathogen, antibiotic, tested, resistant`, and `specimen` if a file
        has one. `attrs["notes"]` says what was read, summed and left out.

    Examples
    --------
    >>> by_sex = pd.DataFrame(
    ...     {"Country": "Viet Nam", "Year": 2020, "Organism": "E. coli", "Drug": "Ciprofloxacin",
    ...      "Sex": ["F", "M"], "N": [120, 80], "Resistant": [70, 50]}
    ... )
    >>> amr.read_counts(by_sex)
      iso3  country  year pathogen     antibiotic  tested  resistant
    0  VNM  Vietnam  2020  E. coli  Ciprofloxacin     200        120
    """
    tables: list[tuple[str, pd.DataFrame]] = []
    notes: list[str] = []
    for item in each(path):
        if isinstance(item, pd.DataFrame):
            tables.append((f"Table {len(tables) + 1}", item))
            notes += item.attrs.get("notes", [])
        else:
            found = read_tables(item, header=partial(is_header, columns=columns))
            tables += [(table.attrs["source"], table) for table in found]
            notes += warned([note for table in found for note in table.attrs["notes"]])

    parts = []
    for source, table in tables:
        with naming(source):
            layout = recognise(table, columns)
            counts, changes = _one_row_per_key(layout)
        parts.append(counts)
        notes.append(_summary(source, layout, counts))
        notes += warned([f"{source}: {change}" for change in layout.changes + changes])
    counts, overlaps = _join(parts, [source for source, _ in tables])
    return _finished(counts, notes + warned(overlaps))


def tidy_counts(counts: pd.DataFrame) -> pd.DataFrame:
    """Return what `read_counts` would for a frame, adding to its notes only what was changed."""
    check_columns(counts, what="The counts")
    layout = recognise(counts, None)
    tidy, changes = _one_row_per_key(layout)
    notes = counts.attrs.get("notes", [])
    new = [c for c in layout.changes + changes if not any(note.endswith(c) for note in notes)]
    return _finished(tidy, [*notes, *warned([f"The counts: {change}" for change in new])])


def _one_row_per_key(layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    table, found = layout.table, layout.columns
    _check_parts(layout)
    (tested, resistant), notes = _numbers(layout), []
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

    table = table if usable.all() else table[usable]
    counts = pd.DataFrame({"iso3": relabelled(*distinct(iso3[~is_group]))}, table.index)
    counts["year"] = parse_years(table[found["year"]])
    respelt = []
    for part in _LABELS:
        if part in found:
            counts[part], merged = parse_labels(table[found[part]], part)
            respelt += merged
    keys = list(counts.columns)
    counts["tested"] = tested[usable].astype("int64")
    counts["resistant"] = resistant[usable].astype("int64")
    try:
        counts, summed = combine_strata(counts, keys, table.drop(columns=list(found.values())))
    except InputError as error:
        # Rows may clash only because their labels were merged.
        raise InputError(" We ".join([str(error), *respelt])) from None
    return counts, notes + respelt + summed


def _check_parts(layout: Layout) -> None:
    has = set(layout.columns)
    if has >= {"susceptible", "resistant"}:
        has.add("tested")
    if has & {"percent", "proportion"} and "tested" not in has:
        share = layout.columns.get("percent") or layout.columns["proportion"]
        raise InputError(
            f"Column {share!r} gives percentages with no denominator, so 1 of 2 cannot be told "
            "from 500 of 1,000. Add the number of isolates as a column 'tested', or name it with "
            f"columns={{'tested': ...}}. The columns are {listed(layout.table.columns, 20)}."
        )
    if "iso3" in has:
        has.add("country")
    if has & {"percent", "proportion"}:
        has.add("resistant")
    if missing := [part for part in _COLUMNS[1:] if part not in has]:
        raise InputError(
            f"There is no column for {listed(missing)}. The columns are "
            f"{listed(layout.table.columns, 20)}. Rename the right one, or name it with "
            f"columns={{{missing[0]!r}: ...}}."
        )


def _numbers(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Return tested and resistant, with NaN where a row does not give them."""
    table, found = layout.table, layout.columns

    def count(part: str) -> pd.Series:
        numbers = parse_numbers(table[found[part]], whole=True)
        if (huge := numbers > _MOST_ISOLATES).any():
            raise InputError(f"Column {numbers.name!r} is too large: {first_rows(numbers[huge])}.")
        return numbers

    if "tested" in found:
        tested = count("tested")
    else:
        tested = (count("susceptible") + count("resistant")).rename("tested")
        tested += count("intermediate").fillna(0) if "intermediate" in found else 0
    if "intermediate" in found:
        layout.remarks.append("Intermediate isolates count as tested, and not as resistant.")

    if "resistant" in found:
        given = resistant = count("resistant")
    else:
        given = _percentages(layout)
        resistant = (given * tested / 100).round().rename(given.name)
        layout.remarks.append(
            f"Resistant isolates were worked out from {given.name!r} and rounded, so they are "
            "only as exact as it is."
        )
    if (orphan := tested.isna() & (given > 0)).any():
        raise InputError(
            f"Column {given.name!r} has values with no denominator in {tested.name!r}: "
            f"{first_rows(given[orphan])}. Fill in the number tested, or remove these rows."
        )
    events, trials = as_resistant_of_tested(resistant, tested)
    return trials, events


def _percentages(layout: Layout) -> pd.Series:
    part = "percent" if "percent" in layout.columns else "proportion"
    cells, signed = layout.table[layout.columns[part]], False
    if not pd.api.types.is_numeric_dtype(cells):
        text = cells.astype("string")
        signed, cells = bool(text.str.endswith("%").any()), text.str.removesuffix("%")
    numbers = parse_numbers(cells)
    most = 100 if part == "percent" or signed else 1
    if (bad := (numbers < 0) | (numbers > most)).any():
        raise InputError(
            f"Column {numbers.name!r} must lie between 0 and {most}; found "
            f"{first_rows(numbers[bad])}. Correct these rows."
        )
    # Excel stores a cell that shows 32% as 0.32.
    if most == 100 and not (signed or layout.sure_of_percent) and 0 < numbers.max() <= 1:
        raise InputError(
            f"Column {numbers.name!r} never exceeds 1, so it may hold proportions or percentages. "
            "For proportions, name it 'proportion'. For percentages, write them with a % sign or "
            f"pass columns={{'percent': {numbers.name!r}}}."
        )
    return numbers * (100 / most)


def _summary(source: str, layout: Layout, counts: pd.DataFrame) -> str:
    first, last = counts["year"].min(), counts["year"].max()
    pairs = len(combined([counts[part].array.codes for part in ("pathogen", "antibiotic")])[1])
    places = counts["iso3"].nunique()
    denominator = layout.columns.get("tested", "tested")
    taken = [] if denominator == "tested" else [f"The number tested is {denominator!r}."]
    return " ".join(
        [
            f"{source} was read as {layout.name}: {len(counts):,} count(s) for {pairs:,} "
            f"pathogen-drug pair(s) in {places} {'country' if places == 1 else 'countries'}, "
            f"{first if first == last else f'{first} to {last}'}.",
            *taken,
            *layout.remarks,
        ]
    )


def _join(parts: list[pd.DataFrame], sources: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Stack the tables. Where they overlap, keep the row with the most isolates."""
    if len(parts) == 1:
        return parts[0], []
    counts = pd.concat([part.assign(file=i) for i, part in enumerate(parts)], ignore_index=True)
    labels, notes = [part for part in _LABELS if part in counts], []
    counts["iso3"] = relabelled(*distinct(counts["iso3"]))
    for part in labels:
        counts[part], merged = parse_labels(counts[part], part)
        notes += [f"Across files: {note}" for note in merged]
    keys = ["iso3", "year", *labels]
    counts = counts.sort_values("tested", ascending=False, kind="stable")
    best = counts.groupby(keys, sort=False, observed=True)[
        ["file", "tested", "resistant"]
    ].transform("first")
    lost = counts.duplicated(keys)
    differs = (counts[["tested", "resistant"]] != best[["tested", "resistant"]]).any(axis=1)
    for (loser, winner), rows in differs[lost].groupby([counts["file"], best["file"]]):
        notes.append(
            f"{sources[loser]} overlaps {sources[winner]} in {len(rows):,} count(s), of which "
            f"{rows.sum():,} differ. Nothing was summed: these were taken from {sources[winner]}, "
            "which has at least as many isolates for each."
        )
    counts = counts[~lost]
    if "specimen" in counts and (unspecified := counts["specimen"] == UNSPECIFIED).any():
        also = counts[unspecified].merge(counts[~unspecified], on=[*keys[:2], *labels[1:]])
        notes.append(
            f"{unspecified.sum():,} count(s) name no specimen, and are kept apart as "
            f"{UNSPECIFIED!r}. {len(also):,} count(s) with a specimen are for the same country, "
            "year and pair as one of them, and may hold the same isolates."
        )
    return counts, notes


def _finished(counts: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    labels = [part for part in _LABELS if part in counts]
    counts = counts.sort_values(["iso3", "year", *labels], ignore_index=True)
    names = country_table()["country"]
    places = counts["iso3"].unique()
    counts["country"] = counts["iso3"].cat.rename_categories(names.get)
    counts = counts[_COLUMNS + labels[:-2]].assign(
        **{part: as_text(counts[part]) for part in ["iso3", "country", *labels]}
    )
    notes += [
        f"{names[code]} has the World Bank's code {code}, which is outside ISO 3166-1."
        for code in OUTSIDE_ISO
        if code in places
    ]
    counts.attrs = {"notes": list(dict.fromkeys(notes))}
    return counts
