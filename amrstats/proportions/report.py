"""The tables, figures and page of `amrstats prevalence`."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from amrstats.checks import check_choice
from amrstats.plots.forest import MOST_LINES, forest_plot
from amrstats.proportions.comparison import compare_groups
from amrstats.proportions.estimates import FEWEST_TO_REPORT
from amrstats.reference.countries import match_countries
from amrstats.reports.csv import write_csv
from amrstats.reports.names import file_names
from amrstats.reports.page import Report, Section
from amrstats.tables.labels import MISSING, crossed_codes, find_labels, label_codes
from amrstats.tables.notes import Notes, is_simulated

MOST_PANELS = 20
MOST_COMPARED = 60  # groups; beyond this the pairs run to thousands
_LIMITS = ("estimate", "lower", "upper", "crude")
_COMPARISONS = {
    "overall": "Do the groups differ?",
    "trend": "Is there a trend? A positive statistic is a rise.",
    "odds_ratios": "Odds ratios",
    "risk_ratios": "Risk ratios",
    "risk_differences": "Differences",
    "pairwise": "Each pair",
}


def comparisons(
    data: pd.DataFrame,
    outcome: str,
    by: list[str],
    reference: str | None,
    notes: Notes,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """Compare the groups of the last `by` column, within each combination of the others."""
    every = label_codes(data[by[-1]])[1]
    if reference is not None and not _has(every, reference):
        check_choice("reference", reference, [str(label) for label in every])
    if len(every) > MOST_COMPARED:
        notes.add(f"More than {MOST_COMPARED} groups are not compared; see amr.compare_groups.")
    codes, panels = crossed_codes(data, by[:-1])
    found = defaultdict(list)
    for code, rows in data.groupby(codes):
        labels = label_codes(rows[by[-1]])[1]
        if not 2 <= len(labels) <= MOST_COMPARED:
            continue
        # One drug may lack the reference group; its table names the reference that it used.
        base = reference if _has(labels, reference) else None
        result = compare_groups(rows, outcome, by[-1], reference=base, **options)
        panel = "".join(f"{key}: " for key in panels.iloc[code].tolist())
        notes += [panel + note for note in result.notes]
        for name in _COMPARISONS:
            if (table := getattr(result, name)) is not None:
                keys = panels.iloc[[code] * len(table)].reset_index(drop=True)
                found[name].append(keys.join(table, lsuffix=" (data)"))
    return {name: pd.concat(tables, ignore_index=True) for name, tables in found.items()}


def _has(labels: pd.Index, reference: str | None) -> bool:
    return find_labels(pd.Series([reference]), labels)[0] >= 0


def write_prevalence(
    folder: Path,
    table: pd.DataFrame,
    compared: dict[str, pd.DataFrame],
    *,
    subtitle: str,
    notes: list[str],
) -> None:
    """Write `prevalence.csv` and `report.html`, with figures and comparisons in `prevalence/`."""
    details = folder / "prevalence"
    write_csv(table, folder / "prevalence.csv")
    report = Report("Prevalence of resistance", subtitle, simulated=is_simulated(table))
    section = report.section("Prevalence")
    section.headlines({"Results": table["tested"].sum(), "Groups": len(table)})
    section.paragraph(
        f"Intervals are {100 * table.attrs['level']:g}% ({'; '.join(table['method'].unique())}). "
        f"Groups with fewer than {FEWEST_TO_REPORT} tested are marked few. "
        f"Intermediate results, if any: {table.attrs['intermediate']}."
    )
    shown = table.drop(columns=["method", "effective_size"], errors="ignore")
    section.table(shown, percent=_LIMITS)
    _add_figures(report.section("Figures"), table, details)
    if compared:
        section = report.section("Comparisons")
        section.paragraph("Pairs are corrected for their number within each comparison.")
        for name, found in compared.items():
            write_csv(found, details / f"{name}.csv")
            effect = name.removesuffix("s"), "lower", "upper"
            percent = effect if name == "risk_differences" else ()
            formats = {column: ".2f" for column in effect if not percent}
            shown = found.dropna(axis=1, how="all")
            section.table(shown, _COMPARISONS[name], percent=percent, formats=formats)
    report.notes(notes).write(folder / "report.html")


def _add_figures(section: Section, table: pd.DataFrame, folder: Path) -> None:
    by = list(table.columns[: table.columns.get_loc("tested")])
    codes, keys = crossed_codes(table, by[:-1])
    titles = [", ".join(map(str, row)) or "Resistance" for row in keys.to_numpy(object)]
    stems, largest = file_names(titles), table.groupby(codes)["tested"].sum().nlargest(MOST_PANELS)
    if len(keys) > MOST_PANELS:
        section.paragraph(f"These are the {MOST_PANELS} with most results, of {len(keys):,}.")
    for code in sorted(largest.index):
        rows, title = table[codes == code].drop(columns=by[:-1]), titles[code]
        drawn = rows.nlargest(MOST_LINES, "tested").sort_index()
        cut = f" The {len(drawn)} largest groups are drawn." if len(drawn) < len(rows) else ""
        caption = f"{title}: the share resistant, with its interval.{cut}"
        section.figure(
            forest_plot(drawn, title=title), caption, folder / f"forest-{stems[code]}.png"
        )
        if by and (mapped := _countries(rows, by[-1])) is not None:
            from amrstats.plots.maps import choropleth

            few = f"Countries with fewer than {FEWEST_TO_REPORT} tested: {mapped['few'].sum()}."
            caution = few if mapped["few"].any() else ""
            world = choropleth(
                mapped,
                "estimate",
                title=title,
                label="Resistant",
                caution=caution,
                simulated=is_simulated(table),
            )
            caption = f"{title}: the share resistant, by country."
            section.figure(world, caption, folder / f"map-{stems[code]}.png")
            if len(mapped) < len(rows):
                left = rows[by[-1]].drop(mapped.index).astype(str)
                section.paragraph(f"Not mapped, as unknown or repeated: {', '.join(left)}.")


def _countries(rows: pd.DataFrame, column: str) -> pd.DataFrame | None:
    """Return the rows to map, if the groups are countries."""
    labels = rows.loc[rows[column].astype(str) != MISSING, column]
    if labels.dtype.kind != "O" or labels.empty:
        return None
    iso3 = match_countries(labels.astype(str))
    # Wards, drugs and states have codes like countries', so codes count only under such a header.
    named = any(word in column.casefold() for word in ("countr", "iso", "nation"))
    sure = iso3.notna() & (named | (labels.astype(str).str.len() > 3))
    if sure.mean() < 0.8:
        return None
    iso3 = iso3.dropna().drop_duplicates(keep=False)
    return rows.loc[iso3.index, ["estimate", "few"]].assign(iso3=iso3) if len(iso3) else None
