"""The files that `amrstats trends` reads and writes."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import DataWarning
from amrstats.proportions.yearly import YearlyTrends
from amrstats.readers.counts.layouts import SPELLINGS, is_header, recognise
from amrstats.readers.counts.read import read_counts
from amrstats.readers.table import find_column, header_key, read_tables
from amrstats.reports.csv import write_csv
from amrstats.reports.page import Report
from amrstats.tables.labels import crossed_codes
from amrstats.tables.notes import Notes, inherit, is_simulated, notes_of

_LABELS = ("country", "iso3", "specimen", "pathogen", "antibiotic")
# `read_counts` needs a country, and a national file often names none. This one stands in for it.
_ANYWHERE = "NRU"
_PANELS, _MOST_FIGURES = 24, 5
_RATIOS = ("odds_ratio", "lower", "upper", "odds_ratio_without_step")
_FORMATS = dict.fromkeys(_RATIOS, ".3f")
_FORMATS |= dict.fromkeys(("year", "first_year", "last_year", "step_year"), ".0f")


def read_series(
    files: list[str], by: list[str], columns: dict[str, str], *, pool: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return the counts, and the columns that tell their series apart.

    `by` may name a column that `read_counts` would sum over, such as the hospital.
    """
    ours = {header_key(word): name for name in _LABELS for word in SPELLINGS[name]}
    ours |= {header_key(word): name for name, word in columns.items() if name in _LABELS}
    by = list(dict.fromkeys(ours.get(header_key(name), name) for name in by))
    own = [name for name in by if name not in _LABELS]
    header = partial(is_header, columns=columns)
    tables = [table for file in files for table in read_tables(file, header=header)]
    mapping = {name: theirs for name, theirs in columns.items() if name != "stratum"}
    placed = [bool({"country", "iso3"} & set(recognise(t, mapping).columns)) for t in tables]
    if all(placed) and not own:
        counts = read_counts(files, columns=columns)
    else:
        if not any(placed):
            tables = [table.assign(iso3=_ANYWHERE) for table in tables]
        counts = _read_apart(tables, own, columns)
        counts = counts if any(placed) else counts.drop(columns=["iso3", "country"])
    check_columns(counts, *by, what="The counts")
    kept = ["specimen", "pathogen", "antibiotic"] if by else [n for n in _LABELS if n != "iso3"]
    apart = [] if pool and by else [name for name in kept if name in counts and name not in by]
    if not by and "dataset" in counts:
        apart.insert(0, "dataset")
    return counts, by + apart


def _read_apart(
    tables: list[pd.DataFrame], own: list[str], columns: dict[str, str]
) -> pd.DataFrame:
    """Read each group of the user's `own` columns by itself."""
    named = []
    for table in tables:
        named.append(table.rename(columns={find_column(table, name): name for name in own}))
        check_columns(named[-1], *own, what=f"For --by, {table.attrs['source']}")
    notes, parts = Notes(), []
    codes, keys = crossed_codes(pd.concat([t[own] for t in named], ignore_index=True), own, notes)
    for code, labels in keys.iterrows():
        rest, rows = codes == code, []
        for table in named:
            chosen, rest = rest[: len(table)], rest[len(table) :]
            rows += [table[chosen].drop(columns=own)] * bool(chosen.any())
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            parts.append(read_counts(rows, columns=columns).assign(**labels))
        for note in notes_of(parts[-1]):
            if " was read as " not in note:
                notes.add(note.replace(f" in {_ANYWHERE!r}", ""))
    counts = pd.concat(parts, ignore_index=True)
    counts.attrs = {}
    return inherit(counts, *tables, notes=notes)


def write_trends(folder: Path, found: YearlyTrends, subtitle: str) -> None:
    """Write `trends.csv` and `report.html`, with the yearly shares and figures in `trends/`."""
    table, details = found.table, folder / "trends"
    write_csv(table, folder / "trends.csv")
    write_csv(found.yearly, details / "yearly.csv")
    report = Report("Trends in resistance", subtitle, simulated=is_simulated(table))
    section = report.section("Findings")
    kinds = ("rising", "falling", "unclear", "not tested")
    section.headlines({kind.capitalize(): int((table["trend"] == kind).sum()) for kind in kinds})
    section.paragraph(
        "An odds ratio of 1.10 means that the odds of resistance rise by 10% a year. A series is "
        "rising or falling only if its trend stands out from the scatter of its years, allowing "
        "for the number of series. Unclear does not mean stable: see how wide the "
        f"{100 * found.level:g}% interval is."
    )
    if len(found.steps):
        write_csv(found.steps, details / "steps.csv")
        for note in found.notes[-len(found.steps) :]:
            section.warning(note)
    first = [*found.by, "trend"]
    shown = table[[*first, *table.columns.drop(first)]].sort_values("p_value", kind="stable")
    section.table(shown.dropna(axis=1, how="all"), "Clearest trends first", formats=_FORMATS)

    section = report.section("Figures")
    drawn = shown.index[: _PANELS * _MOST_FIGURES]
    if len(drawn) < len(table):
        section.paragraph(f"These are the {len(drawn)} clearest trends, of {len(table):,}.")
    drawn = drawn.sort_values()
    for page, start in enumerate(range(0, len(drawn), _PANELS), 1):
        figure = replace(found, table=table.loc[drawn[start : start + _PANELS]]).plot(_PANELS)
        caption = "The share resistant in each year, with its interval, and the fitted trend."
        section.figure(figure, caption, details / f"series-{page}.png")
    report.notes(notes_of(table)).write(folder / "report.html")
