"""`read_counts`: surveillance files to one row per country, year, pathogen and antibiotic."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import pandas as pd

from amrstats.checks import check_columns
from amrstats.readers.counts.layouts import is_header
from amrstats.readers.counts.parts import LABELS, Part, read_part
from amrstats.readers.counts.pooling import pooled
from amrstats.readers.files import naming, with_columns
from amrstats.readers.numbers import as_text
from amrstats.readers.table import read_tables
from amrstats.reference.countries import OUTSIDE_ISO, country_table
from amrstats.storage import PathLike
from amrstats.tables.notes import SIMULATED, Notes, inherit, is_simulated, notes_of

_COLUMNS = ["iso3", "country", "year", "pathogen", "antibiotic", "tested", "resistant"]

Columns = Mapping[str, str | Sequence[str]]
Files: TypeAlias = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]


def read_counts(
    path: Files | Mapping[str, Files],
    *,
    columns: Columns | Sequence[Columns] | None = None,
) -> pd.DataFrame:
    """Read counts of tested and resistant isolates by country and year.

    Takes, as downloaded: a tidy table with country names or codes, ResistanceMap, WHO GLASS (the
    compiled file, the dashboard's exports and RIS files) and the ECDC Atlas.

    Rows are summed only where they are known to be different isolates, as when they are split by
    age, sex or laboratory; a total row is used in place of its parts. Files that may hold the same
    isolates are never summed: different sources stay apart as datasets, and where two exports of
    one source overlap, the row with the most isolates is kept.

    Parameters
    ----------
    path : str, Path, pandas.DataFrame, or a list or dict of these
        Any kind of file that holds a table. A dict names each dataset, as in
        `{"GLASS": "glass.csv", "ECDC": ["2021.csv", "2022.csv"]}`.
    columns : dict, optional
        Maps our names to the file's where the reader cannot tell, as in `{"tested": "N"}`. Ours
        are those returned; `susceptible`, `intermediate`, `dose_dependent` and `nonsusceptible`;
        `percent` or `proportion` (resistant), `percent_susceptible` and `percent_intermediate`;
        and `stratum`, for one column or a list whose labels part different isolates. A list of
        dicts gives each file its own.

    Returns
    -------
    pandas.DataFrame
        `iso3, country, year, pathogen, antibiotic, tested, resistant`, then `specimen` if a
        file has one and `dataset` if there are several sources.
        `attrs["notes"]` says what was read, summed and left out.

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
    notes, parts, tables = Notes(), [], list[pd.DataFrame]()
    for dataset, item, own in with_columns(path, columns):
        if isinstance(item, pd.DataFrame):
            found = {dataset or f"Table {len(tables) + 1}": item}
            notes += notes_of(item)
        else:
            sheets = read_tables(item, header=partial(is_header, columns=own))
            found = {table.attrs["source"]: table for table in sheets}
            notes.add(*notes_of(*sheets))
        for source, table in found.items():
            with naming(source):
                parts.append(read_part(source, table, own, dataset))
            notes.append(parts[-1].summary())
            tables.append(table)
    counts, changes = pooled(parts)
    notes.add(*changes)
    return _finished(counts, notes, parts, tables)


def tidy_counts(counts: pd.DataFrame) -> pd.DataFrame:
    """Return what `read_counts` would for a frame, adding to its notes only what was changed."""
    check_columns(counts, what="The counts")
    parts = [read_part("The counts", counts, None)]
    tidy, changes = pooled(parts)
    notes = Notes(notes_of(counts))
    for change in changes:
        if not any(note.endswith(change.removeprefix("The counts")) for note in notes):
            notes.add(change)
    return _finished(tidy, notes, parts, [counts])


def _finished(
    counts: pd.DataFrame, notes: Notes, parts: list[Part], tables: list[pd.DataFrame]
) -> pd.DataFrame:
    labels = [part for part in (*LABELS, "dataset") if part in counts]
    counts = counts.sort_values(["iso3", "year", *labels], ignore_index=True)
    names = country_table()["country"]
    places = counts["iso3"].unique()
    counts["country"] = counts["iso3"].cat.rename_categories(names.get)
    counts = counts[list(dict.fromkeys(_COLUMNS + labels))].assign(
        **{part: as_text(counts[part]) for part in ["iso3", "country", *labels]}
    )
    notes += [
        f"{names[code]} has the World Bank's code {code}, which is outside ISO 3166-1."
        for code in OUTSIDE_ISO
        if code in places
    ]
    if is_simulated(*tables):
        counts[SIMULATED] = True
    unread = [name for table in tables for name in table.attrs.get("unread", ())]
    counts.attrs = {"unread": list(dict.fromkeys(unread + [n for p in parts for n in p.unread]))}
    return inherit(counts, counts, notes=notes)
