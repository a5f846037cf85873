"""A laboratory's report: everything that its files can support, and nothing of one patient."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, check_whole
from amrstats.errors import DataWarning, InputError, warn
from amrstats.lab.antibiogram import display
from amrstats.lab.antibiogram.cumulative import Antibiogram
from amrstats.lab.calls.interpretation import with_calls
from amrstats.lab.coded import AS_READ, Coded
from amrstats.lab.hospital.admissions import link_admissions
from amrstats.lab.privacy import unquoted
from amrstats.lab.report.layout import PARTS
from amrstats.lab.report.parts import Year
from amrstats.lab.selection.subsets import period_covered
from amrstats.readers.stays import read_stays
from amrstats.reports.names import suffix_of
from amrstats.storage import PathLike
from amrstats.tables.notes import is_simulated, notes_of, titled

if TYPE_CHECKING:
    from amrstats.reports.page import Report, Section

_SHARES = ("estimate", "lower", "upper")
_LABELS = {"estimate": "Share", "lower": "95% from", "upper": "to", "not_MDR": "Not MDR"}
_LABELS |= {"mic50": "MIC50", "mic90": "MIC90", "rate": "Per 100,000"}
_MOST_LABORATORIES = 3


@dataclass(frozen=True, repr=False)
class LaboratoryReport:
    """A report that may be shared: it has no row, and no note, about fewer than a few patients.

    Attributes
    ----------
    title, period : str
    totals : dict
        The numbers of patients, isolates and results.
    tables : dict
        DataFrames and antibiograms by name, such as "Blood", "Incidence" and "Deaths".
    left_out : dict
        For each table that is missing, the reason.
    notes : list of str
    mic_counts : pandas.DataFrame
        The distributions that are drawn, with the limits of `guideline`.

    Examples
    --------
    >>> report = amr.laboratory_report(amr.datasets.example_isolates().head(500))
    >>> report.left_out["Deaths"]
    'No admissions were given.'
    """

    title: str
    period: str
    totals: dict[str, int]
    tables: dict[str, pd.DataFrame | Antibiogram]
    left_out: dict[str, str]
    notes: list[str]
    mic_counts: pd.DataFrame
    guideline: str | None
    suppress: int = 5
    simulated: bool = False

    def html(self) -> str:
        """Return the page, which needs no network."""
        return _page(self).html()

    def write(self, path: PathLike) -> None:
        """Write the page (.html) or the workbook (.xlsx), by the suffix."""
        if suffix_of(path, (".html", ".xlsx")) == ".html":
            _page(self).write(path)
        else:
            _write_workbook(self, path)

    def __repr__(self) -> str:
        totals = ", ".join(f"{count:,} {name.lower()}" for name, count in self.totals.items())
        heading = ", ".join(filter(None, [self.title, self.period]))
        lines = [f"{titled(heading, self.simulated)}: {totals}."]
        lines += [f"Tables: {', '.join(self.tables) or 'none'}."]
        return "\n".join(lines + [f"Left out: {reason}" for reason in _reasons(self)])


def laboratory_report(
    isolates: pd.DataFrame,
    stays: PathLike | pd.DataFrame | None = None,
    *,
    year: int | None = None,
    title: str | None = None,
    suppress: int = 5,
    minimum: int = 30,
) -> LaboratoryReport:
    """Join antibiograms, phenotypes, incidence, deaths, MICs and alerts into one report.

    What the data cannot support is left out, with the reason.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`, best with ``negatives=True``.
    stays : str, Path or DataFrame, optional
        The admissions, as in `link_admissions`.
    year : int, optional
        Report only this calendar year. By default, all of the data.
    title : str, optional
        By default the report is named after its laboratories.
    suppress : int, default 5
        Groups of fewer patients are not shown.
    minimum : int, default 30
        Shares of fewer isolates are flagged in the antibiograms, and not drawn.

    Returns
    -------
    LaboratoryReport

    Examples
    --------
    >>> report = amr.laboratory_report(amr.datasets.example_isolates(), year=2023)
    >>> report.period, report.tables["Organisms"]["organism"][0]
    ('January 2023 to December 2023', 'Escherichia coli')
    """
    check_columns(isolates, "organism", "antibiotic", what=AS_READ)
    check_whole("suppress", suppress, 0)
    check_whole("minimum", minimum)
    if year is not None:
        isolates = _of_year(isolates, year)
    stays = None if stays is None else read_stays(stays)
    # Many tables meet the same trouble, which is told once.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        cultures = with_calls(isolates if stays is None else link_admissions(isolates, stays))
        data = Year(cultures, stays, suppress, minimum, notes_of(cultures))
        tables, left_out = dict[str, pd.DataFrame | Antibiogram](), dict[str, str]()
        for part in PARTS:
            try:
                table = part.make(data)
                if isinstance(table, Antibiogram) or len(table):
                    tables[part.name] = table
            except InputError as error:
                left_out[part.name] = unquoted(error.cause)
        mics = data.mic_counts() if "MICs" in tables else pd.DataFrame()
    said = {str(one.message): one.message.args[0] for one in caught}  # type: ignore[union-attr]
    for text, message in said.items():
        if text in data.notes and text not in notes_of(isolates, stays):
            warn(message)
    diagnostic = data.each["diagnostic"].to_numpy()
    each = data.each[diagnostic]
    totals = {
        "Patients": each["person"].nunique() if (data.coded.patient >= 0).any() else None,
        "Isolates": each["organism"].count(),
        "Results": cultures["antibiotic"][diagnostic[data.coded.isolate]].count(),
    }
    return LaboratoryReport(
        title or _title(data),
        period_covered(data.coded, np.ones(data.coded.size, bool)),
        {name: int(count) for name, count in totals.items() if count is not None},
        tables,
        {
            name: _discreet(why, data) or "The data cannot give it."
            for name, why in left_out.items()
        },
        list(dict.fromkeys(filter(None, (_discreet(note, data) for note in data.notes)))),
        mics,
        data.guideline(),
        suppress,
        is_simulated(isolates, stays),
    )


def _of_year(isolates: pd.DataFrame, year: int) -> pd.DataFrame:
    check_whole("year", year)
    coded = Coded(isolates)
    if not (coded.year == year).any():
        years = ", ".join(f"{own:.0f}" for own in np.unique(coded.year[coded.year > 0]))
        raise InputError(f"No culture is from {year}. The years are: {years or 'none'}.")
    return isolates[(coded.year == year)[coded.isolate]]


def _discreet(note: str, data: Year) -> str:
    """Return a note without the cells that it quotes; "" if it is about a rare organism."""
    text = unquoted(getattr(note, "cause", note))
    telling = "joined a group" in text or any(name in text for name in data.rare)
    return "" if telling else text


def _title(data: Year) -> str:
    column = data.coded.column("laboratory")
    if column is None:
        return "Laboratory report"
    patients = data.each["person"].groupby(data.coded.each(column).array, observed=True).nunique()
    names = [str(name) for name in patients.index[patients >= data.least]]
    if len(names) > _MOST_LABORATORIES:
        return f"Report of {len(names):,} laboratories"
    return ": ".join(filter(None, ["Laboratory report", ", ".join(names)]))


def _reasons(report: LaboratoryReport) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, reason in report.left_out.items():
        names.setdefault(reason, []).append(name)
    return [f"{', '.join(own)}. {reason}" for reason, own in names.items()]


def _formats(table: pd.DataFrame) -> tuple[list[str], dict[str, str]]:
    if "rate" in table:
        spec = ",.0f" if table["rate"].max() >= 200 else ",.1f"
        return [], dict.fromkeys(("rate", "lower", "upper"), spec)
    return [name for name in _SHARES if name in table], {}


def _page(report: LaboratoryReport) -> "Report":
    from amrstats.reports.page import Report

    page = Report(report.title, report.period, simulated=report.simulated)
    summary = page.section("Summary").headlines(report.totals)
    summary.paragraph(
        f"Groups of fewer than {report.suppress} patients are not shown anywhere in this report."
        if report.suppress > 1
        else "Small groups are shown, so patients may be told from this report. Do not share it."
    )
    if report.left_out:
        summary.heading("What is left out, and why").bullets(_reasons(report))
    sections: dict[str, Section] = {}
    for part in PARTS:
        if (table := report.tables.get(part.name)) is None:
            continue
        section = sections[part.section] = sections.get(part.section) or page.section(part.section)
        if part.name != part.section:
            section.heading(part.name)
        section.paragraph(part.text.format(least=report.suppress))
        if isinstance(table, Antibiogram):
            display.add_grids(section, table)
            continue
        _add_figure(section, report, part.name, table)
        percent, formats = _formats(table)
        labels = {name: name.replace("_", " ").capitalize() for name in table if name.islower()}
        labels |= _LABELS
        section.table(table, percent=percent, formats=formats, labels=labels)
    page.section("Notes").bullets(report.notes)
    return page


def _add_figure(
    section: "Section", report: LaboratoryReport, name: str, table: pd.DataFrame
) -> None:
    from amrstats.lab.resistance.mics import draw_counts
    from amrstats.plots.laboratory import organism_bars, phenotype_shares
    from amrstats.plots.theme import marked

    if name == "Organisms":
        figure = organism_bars(table.set_index("organism"))
        section.figure(marked(figure, report.simulated), "Patients with the commonest organisms.")
    elif name == "Phenotypes":
        caption = "The share resistant, with its 95% interval, for the pairs tested most."
        section.figure(marked(phenotype_shares(table), report.simulated), caption)
    elif name == "MICs" and len(report.mic_counts):
        figure = draw_counts(report.mic_counts, report.guideline, simulated=report.simulated)
        section.figure(figure, "The MICs of the pairs tested most.")


def _write_workbook(report: LaboratoryReport, path: PathLike) -> None:
    from amrstats.reports.excel import Sheet, write_excel

    simulated = ["Simulated data."] * report.simulated
    lines = [report.title, report.period, *simulated, *(f"Left out: {r}" for r in _reasons(report))]
    totals = pd.DataFrame(report.totals.items(), columns=["counted", "number"])
    sheets = {"Summary": Sheet(totals, notes=[*filter(None, lines), *report.notes])}
    for part in PARTS:
        table, text = report.tables.get(part.name), [part.text.format(least=report.suppress)]
        if isinstance(table, Antibiogram):
            own = display.sheets(table)
            grid, counts = own["Antibiogram"], own["Counts"]
            heading = [display.title(table), *text, *simulated]
            rule = f"Expected resistance is 0%. Pairs with fewer than {table.minimum} are blank."
            sheets[part.name] = replace(grid, notes=[*heading, rule])
            sheets[f"{part.name}, counts"] = replace(counts, notes=simulated)
        elif table is not None:
            percent, formats = _formats(table)
            sheets[part.name] = Sheet(table, percent, formats, notes=text + simulated)
    write_excel(sheets, path)
