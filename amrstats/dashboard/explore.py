"""The Explore page: measured trends, and the antibiogram."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import amrstats as amr
from amrstats.dashboard.data import Data, OpenTable
from amrstats.dashboard.remedies import for_visitors
from amrstats.dashboard.view import SHARES, View
from amrstats.errors import InputError, Message
from amrstats.lab.antibiogram import display
from amrstats.plots.yearly import yearly_plot
from amrstats.reports.csv import write_csv
from amrstats.reports.names import alphabetical

_LABELS = {
    "year": "Year",
    "country": "Country",
    "clusters": "Countries",
    "tested": "Tested",
    "resistant": "Resistant",
    "estimate": "Share",
    "lower": "Lower limit",
    "upper": "Upper limit",
    "few": "Under 30 tested",
}
_SERIES = {
    "dataset": "Dataset",
    "pathogen": "Organism",
    "antibiotic": "Drug",
    "specimen": "Specimen",
}
_NEGLIGIBLE = 0.05
_NOTHING = "No result matches these choices. Widen them."
_COUNTED = {"resistant": "Not susceptible", "susceptible": "Susceptible", "drop": "Left out"}
_READINGS = {
    "resistant": "R and I count as resistant.",
    "susceptible": "R, not I, counts as resistant.",
    "drop": "I is left out.",
    "guideline": "I counts as resistant under CLSI, and not under EUCAST since 2019.",
}


def explore(view: View, data: Data) -> None:
    kinds = {"isolates": "Laboratory results"} if data.isolates else {}
    kinds |= {"counts": "Surveillance counts"} if data.counts else {}
    kind = view.select("kind", "Data", kinds) if len(kinds) > 1 else next(iter(kinds))
    if data.counts and kind == "counts":
        _counts(view, data.counts)
    else:
        _isolates(view, data)


def levels(values: pd.Series) -> list[str]:
    return sorted(map(str, values.dropna().unique()), key=alphabetical)


def choose(view: View, name: str, label: str, values: pd.Series) -> str:
    """Offer a column's values, and start from the commonest."""
    if values.isna().all():
        raise InputError(f"No result has a known {label.lower()}. Check the file's notes above.")
    return view.select(name, label, levels(values), default=values.value_counts().idxmax())


def warn_of_gaps(view: View, isolates: pd.DataFrame, repeats: str) -> None:
    """Say what the file lacks that changes its figures. `repeats` is the cost of no patient."""
    nameless = isolates["patient"].isna().mean() if "patient" in isolates else 1
    if nameless > _NEGLIGIBLE:
        view.warning(f"{nameless:.0%} of these results name no patient. {repeats}")
    if (uncalled := isolates["sir"].isna().mean()) > _NEGLIGIBLE:
        view.warning(
            f"{uncalled:.0%} of these results have no call, and are left out. The Interpret page "
            "gives a file with the guideline's calls, or the reason for none."
        )


def _counts(view: View, source: OpenTable) -> None:
    rows = counts = source.table
    # Neither datasets nor specimens are pooled: two of them may count the same isolates.
    for name, label in _SERIES.items():
        if name in rows:
            view.about[name] = choose(view, label.lower(), label, rows[name])
            rows = rows[rows[name] == view.about[name]]
    kept = _filter(view, counts, counts["year"], ["country"])
    basis = "Resistant as the file counts it: some sources, such as ResistanceMap, include I. "
    _trend(view, rows[kept[rows.index]], basis)
    if "dataset" in counts and counts["dataset"].nunique() > 1:
        view.about.clear()
        _agreement(view, source.keep("agreement", lambda: amr.compare_datasets(counts)))


def _agreement(view: View, found: amr.Agreement) -> None:
    view.heading("Where the datasets agree")
    if found.rows.empty:
        view.paragraph(found.notes[-1])
        return
    view.show_figure("agreement", found.plot, "Each point is one country, year and pair.")
    ratios = dict.fromkeys(["odds_ratio", "lower", "upper"], ".2f")
    caption = "Each dataset against its reference, without the isolates that both hold"
    view.show_table("agreement", found.table, caption, percent=["difference"], formats=ratios)


def _isolates(view: View, data: Data) -> None:
    isolates = data.called().table
    called = isolates["sir"].notna()
    organism = choose(view, "organism", "Organism", isolates["organism"][called])
    own = isolates["organism"] == organism
    drug = choose(view, "drug", "Drug", isolates["antibiotic"][called & own])
    kept = _filter(view, isolates, years_of(isolates), ["laboratory", "country", "specimen"])
    counted = view.select("intermediate", "I counts as", _COUNTED, blank="Its guideline says")
    if not (kept & called).any():
        raise InputError(_NOTHING)

    warn_of_gaps(view, isolates[kept], "All are counted, so repeats may inflate resistance.")
    filters, view.about = view.about, {"organism": organism, "antibiotic": drug} | view.about
    counts, basis = pd.DataFrame(), ""
    if (kept & own & called & (isolates["antibiotic"] == drug)).any():
        # Under another name, so that a country that is not known keeps its isolates.
        rows = isolates[kept & own].drop(columns=["iso3", "place"], errors="ignore")
        rows = rows.rename(columns={"country": "place"})
        by = "place" if "place" in rows else None
        counts = amr.to_counts(rows, by, intermediate=counted or None)
        basis = f"{_READINGS[counts.attrs['intermediate']]} {_first_isolates(view, rows)}"
        counts = counts[counts["antibiotic"] == drug].rename(columns={"place": "country"})
    _trend(view, counts, basis)
    view.about = filters
    _antibiogram(view, isolates[kept], counted or None)


def _first_isolates(view: View, isolates: pd.DataFrame) -> str:
    """Say which isolates were counted."""
    if not isolates.filter(["patient"]).notna().any(axis=None):
        return ""
    if years_of(isolates).notna().any():
        return "Each patient's first isolate of a year is counted. "
    if isolates.groupby("patient", observed=True)["isolate"].nunique().max() > 1:
        view.warning(
            "No column was read as the date, so each patient counts once, however many years the "
            "file covers. If it has dates, mark their column in its form at the top of the page."
        )
    return "Each patient's first isolate in the file is counted. "


def years_of(isolates: pd.DataFrame) -> pd.Series:
    dated = isolates["date"].dt.year if "date" in isolates else pd.Series(np.nan, isolates.index)
    return isolates["year"].astype(float).fillna(dated) if "year" in isolates else dated


def _filter(view: View, table: pd.DataFrame, years: pd.Series, columns: Iterable[str]) -> pd.Series:
    """Mark the rows chosen, and record the choices."""
    kept = pd.Series(True, table.index)
    for name in columns:
        if name in table and (
            value := view.select(name, name.title(), levels(table[name]), blank="All")
        ):
            kept &= table[name] == value
            view.about[name] = value
    if span := sorted(map(int, years.dropna().unique())):
        first = view.select("first", "From", span, blank="First")
        last = view.select("last", "To", span, blank="Last")
        if first or last:
            ends = int(first or span[0]), int(last or span[-1])
            kept &= years.between(*ends)
            view.about["years"] = " to ".join(map(str, dict.fromkeys(ends)))
    return kept


def _trend(view: View, counts: pd.DataFrame, basis: str) -> None:
    view.heading(title := ", ".join(map(str, view.about.values())))
    if counts.empty:
        view.warning(_NOTHING)
        return
    pooled = "country" in counts and counts["country"].nunique() > 1
    by = ["year"] if "year" in counts else []
    trend = amr.prevalence(
        counts, "resistant", trials="tested", by=by, cluster="country" if pooled else None
    )
    caption = f"{basis}Bars are 95% intervals" + (
        ", which allow for differences between countries. Isolates are pooled, so large reporters "
        "weigh most, and the countries that report may change from year to year."
        if pooled
        else "."
    )
    if pooled and by:
        _warn_of_thin_years(view, trend)
    plot = yearly_plot if by else amr.forest_plot
    view.show_figure("trend", lambda: plot(trend, title=view.titled(title)), caption)
    tables = {"trend": (trend, "By year" if by else "All isolates")}
    if pooled:
        countries = amr.prevalence(counts, "resistant", trials="tested", by="country")
        tables["countries"] = countries, "By country, over these years"
    for stem, (table, heading) in tables.items():
        view.show_table(stem, table.filter(list(_LABELS)), heading, percent=SHARES, labels=_LABELS)
    view.notes("Notes on the trend", [*counts.attrs.get("notes", []), *trend.attrs["notes"]])


def _warn_of_thin_years(view: View, trend: pd.DataFrame) -> None:
    most = trend["clusters"].max()
    if len(thin := trend["year"][trend["clusters"] < most / 2]):
        view.warning(
            f"Up to {most} countries report in a year, but under half as many in "
            f"{', '.join(map(str, thin))}. A rise or fall there may only be a change in who "
            "reports. Choose one country, or see the Map page's trend."
        )


def _antibiogram(view: View, isolates: pd.DataFrame, intermediate: str | None) -> None:
    result = amr.antibiogram(isolates, intermediate=intermediate)
    # Its title names the laboratory and the period already.
    chosen = [str(view.about[name]) for name in ("country", "specimen") if name in view.about]
    result = replace(result, laboratory=", ".join(filter(None, [result.laboratory, *chosen])))
    view.heading(result.title)
    for note in result.notes:
        if Message.of(note).code == "intermediate":
            view.warning(for_visitors(note))
    display.add_grids(view, result)
    view.paragraph(f"{result.counted:,} of {result.read:,} isolates are counted.")
    table = view.described(result.shared(), view.about)

    def write(path: Path) -> None:
        if path.suffix == ".csv":
            write_csv(table, path)
        else:
            result.write(path)

    view.offer("The antibiogram", "antibiogram", ["csv", "xlsx", "html", "png", "pdf"], write)
    view.notes("Notes on the antibiogram", result.notes)
