"""An antibiogram as text, a heat map, a page and a workbook."""

import math
from collections.abc import Callable
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.lab.antibiogram.shares import AntibiogramData
from amrstats.reference.antibiotics import antibiotic_order
from amrstats.reference.expected import expected_matrix
from amrstats.storage import PathLike, atomic_path
from amrstats.tables.notes import titled, with_mark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from amrstats.reports.excel import Sheet
    from amrstats.reports.page import Section

MOST_DRAWN = 80
# No more drugs than this fit across a printed page.
MOST_ACROSS = 16
MOST_CELLS = 1_000_000
_MEASURES = {
    "resistant": "Susceptible (S)",
    "susceptible": "Susceptible (S, SDD or I)",
    "guideline": "Susceptible (S, and I under EUCAST since 2019)",
    "drop": "Susceptible (S among S and R)",
}
_ON_PAGE = ["organism", "antibiotic", "tested", "S", "I", "R", "estimate", "lower", "upper", "NI"]
_SHARES = ["estimate", "lower", "upper", "share_resistant"]


class ShareGrid:
    """The table with a row for each group and organism, and a column for each drug."""

    def __init__(self, result: AntibiogramData, table: pd.DataFrame | None = None) -> None:
        table = result.shared() if table is None else table
        keys = table[[*result.by, "organism", "isolates"]]
        opens = ~keys.duplicated().to_numpy()
        self.rows = keys[opens].reset_index(drop=True)
        known, found = antibiotic_order(), set(table["antibiotic"])
        self.drugs = [drug for drug in known if drug in found] + sorted(found - set(known))
        if len(self.rows) * len(self.drugs) > MOST_CELLS:
            raise InputError(
                f"An antibiogram of {len(self.rows):,} rows and {len(self.drugs):,} drugs is too "
                f"large to lay out (at most {MOST_CELLS:,} cells). Use fewer groups, or .table."
            )
        at = np.cumsum(opens) - 1, pd.Index(self.drugs).get_indexer(table["antibiotic"])

        def spread(column: str, blank: Any) -> np.ndarray:
            cells = np.full((len(self.rows), len(self.drugs)), blank)
            cells[at] = table[column]
            return cells

        self.expected = expected_matrix(self.rows["organism"], self.drugs)
        self.expected[at] = table["expected"]
        self.estimate, self.lower, self.upper = (
            np.where(self.expected, np.nan, spread(name, np.nan)) for name in _SHARES[:3]
        )
        self.tested, self.few = spread("tested", 0), spread("few", False)
        inferred = 2 * spread("inferred", 0) > self.tested
        marks = np.where(self.few, "*", np.where(spread("selective", False) & ~inferred, "†", ""))
        marks = np.char.add(marks, np.where(inferred, "°", ""))
        marks = np.char.add(marks, np.where(spread("caveat", None).astype(bool), "‡", ""))
        self.text = np.where(self.expected, "R", "").astype(object)
        shown = ~np.isnan(self.estimate)
        self.text[shown] = [_percent(share) for share in self.estimate[shown]]
        # Where too many results are open, only the least share is known.
        self.open = spread("NI", 0) * (~shown & ~self.expected)
        least = spread("susceptible", 0) / np.maximum(self.tested + self.open, 1)
        self.text[self.open > 0] = [f"≥{int(100 * share)}" for share in least[self.open > 0]]
        self.tested, self.counted = self.tested + self.open, shown | (self.open > 0)
        self.text[self.counted] += marks[self.counted].astype(object)

    def labels(self) -> list[str]:
        """Name each row: `ICU: Escherichia coli (412)`."""
        return [
            f"{', '.join(map(_label, groups))}{': ' * bool(groups)}{organism} ({isolates:,})"
            for *groups, organism, isolates in self.rows.itertuples(index=False)
        ]


def _label(value: object) -> str:
    return "missing" if pd.isna(value) else str(value)


def _percent(share: float) -> str:
    """Round, but never to 0 or 100 from a share that is neither."""
    return str(int(np.clip(np.floor(100 * share + 0.5), share > 0, 100 - (share < 1))))


def title(result: AntibiogramData) -> str:
    return f"{_MEASURES[result.intermediate]}, % of isolates tested"


def key(result: AntibiogramData) -> str:
    """Explain the marks that the table has."""
    table = result.shared().query("not expected")
    marks = {
        "R: expected resistance.": True,
        f"*: fewer than {result.minimum} tested.": table["few"].any(),
        "†: tested in under 90% of isolates.": table["selective"].any(),
        "°: mostly inferred from other drugs.": (2 * table["inferred"] > table["tested"]).any(),
        "‡: no acquired resistance, which is not proof that the drug works alone.": (
            (table["caveat"] != "").any()
        ),
        "≥: many results may be either.": table["estimate"].isna().any(),
    }
    return "  ".join(text for text, used in marks.items() if used)


def nothing_shown(result: AntibiogramData) -> str:
    return f"No group has {result.suppress} patients, so none is shown."


def common_rows(result: AntibiogramData) -> pd.DataFrame:
    """Return the rows of organisms that have enough isolates, or all if none has."""
    table = result.shared()
    enough = table["isolates"] >= result.minimum
    return table[enough] if enough.any() else table


def as_text(result: AntibiogramData, table: pd.DataFrame | None = None) -> pd.DataFrame:
    grid = ShareGrid(result, table)
    cells = grid.text.copy()
    cells[grid.counted] += np.array([f" ({n:,})" for n in grid.tested[grid.counted]], object)
    return pd.DataFrame(cells, pd.MultiIndex.from_frame(grid.rows), grid.drugs)


def summary(result: AntibiogramData) -> str:
    rows = as_text(result, common_rows(result))
    text = rows.to_string(max_rows=40, max_cols=8) if len(rows) else nothing_shown(result)
    return (
        f"{titled(result.title, result.simulated)}\n"
        f"{title(result)}; the number tested in brackets\n{text}\n"
        f"{fill(key(result), 100)}\nCounted {result.counted:,} of {result.read:,} isolates."
    )


def fragment(result: AntibiogramData) -> str:
    table = as_text(result, common_rows(result)).to_html(max_rows=MOST_DRAWN)
    heading = titled(f"<b>{escape(result.title)}</b>", result.simulated)
    return f"<p>{heading}<br>{title(result)}</p>{table}<p>{key(result)}</p>"


def draw(result: AntibiogramData) -> "Figure":
    from amrstats.plots.heatmaps import share_heatmap

    grid = ShareGrid(result, common_rows(result))
    labels = grid.labels()
    rows = np.sort(np.argsort(-grid.rows["isolates"].to_numpy(), kind="stable")[:MOST_DRAWN])
    drugs = np.sort(np.argsort(-grid.tested[rows].sum(axis=0), kind="stable")[:MOST_DRAWN])
    caption = key(result) if labels else nothing_shown(result)
    if len(rows) < len(labels) or len(drugs) < len(grid.drugs):
        caption += f"  Only the {len(rows)} largest rows and {len(drugs)} drugs are drawn."

    def frame(cells: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(cells, labels, grid.drugs).iloc[rows, drugs]

    heading = titled(f"{result.title}\n{title(result)}", result.simulated)
    shares = np.where(grid.few, np.nan, grid.estimate)
    return share_heatmap(frame(shares), frame(grid.text), title=heading, caption=caption)


def write_figure(result: AntibiogramData, path: PathLike) -> None:
    figure = draw(result)
    with atomic_path(path) as draft:
        figure.savefig(draft)


def write_table(result: AntibiogramData, path: PathLike) -> None:
    from amrstats.reports.csv import write_csv

    write_csv(with_mark(result.shared(), result.simulated), path)


def shared_uncalled(result: AntibiogramData) -> pd.DataFrame:
    """Return the measurements with no call, without the pairs that are too rare to show."""
    table = result.uncalled
    return table[table["results"] >= result.suppress] if len(table) else table


def add_grids(section: "Section", result: AntibiogramData) -> None:
    """Add the shaded table of each group to a section of a page, in parts that fit on paper."""
    from amrstats.plots.heatmaps import share_colours

    common = common_rows(result)
    if common.empty:
        section.warning(nothing_shown(result))
        return
    section.paragraph(
        f"{title(result)}, and under it the number tested. Point at a cell for its "
        f"{100 * result.level:g}% exact interval. {key(result)}"
    )
    groups = common.groupby(result.by, dropna=False, sort=False) if result.by else [((), common)]
    for labels, rows in groups:
        if result.by:
            named = zip(result.by, labels, strict=True)
            section.heading(", ".join(f"{name}: {_label(value)}" for name, value in named))
        drugs = ShareGrid(result, rows).drugs
        for part in np.array_split(drugs, math.ceil(len(drugs) / MOST_ACROSS)):
            grid = ShareGrid(result, rows[rows["antibiotic"].isin(part)])
            colours = share_colours(np.where(grid.few, np.nan, grid.estimate))
            section.template(
                "amrstats.lab.antibiogram", "antibiogram.html", grid=grid, colours=colours
            )


def write_page(result: AntibiogramData, path: PathLike) -> None:
    from amrstats.reports.page import Report

    counted = f"{result.counted:,} of {result.read:,} isolates are counted."
    report = Report(result.title, counted, simulated=result.simulated)
    add_grids(section := report.section("Shares susceptible"), result)
    table = result.shared()
    if len(common_rows(result)) < len(table):
        section.paragraph(f"Organisms with fewer than {result.minimum} isolates are listed below.")
    report.section("Notes").bullets(result.notes)
    if len(lacking := shared_uncalled(result)):
        report.section("Results with no call").table(lacking)
    marked = table["caveat"].mask(table["expected"], "expected resistance")
    table = table[[*result.by, *_ON_PAGE]].assign(caveat=marked)
    report.section("Counts").table(table, percent=_SHARES[:3])
    report.write(path)


def write_workbook(result: AntibiogramData, path: PathLike) -> None:
    from amrstats.reports.excel import write_excel

    write_excel(sheets(result), path)


def sheets(result: AntibiogramData) -> dict[str, "Sheet"]:
    """Return the sheets of the workbook, by name."""
    from amrstats.reports.excel import Sheet

    grid = ShareGrid(result)
    cells = np.where(grid.expected, 0.0, np.where(grid.few, np.nan, grid.estimate))
    shares = pd.concat([grid.rows, pd.DataFrame(cells, columns=grid.drugs)], axis=1)
    heading = [result.title, title(result), *(["Simulated data."] if result.simulated else [])]
    rule = f"Expected resistance is 0%. Pairs with fewer than {result.minimum} tested are blank."
    rule += " The next sheet marks the shares that need care."
    found = {
        "Antibiogram": Sheet(
            shares,
            formats=dict.fromkeys(grid.drugs, ".0%"),
            coloured=grid.drugs,
            notes=[*heading, rule, *result.notes],
        ),
        "With numbers tested": Sheet(as_text(result), notes=[*heading, key(result)]),
        "Counts": Sheet(result.shared(), percent=_SHARES),
    }
    lacking = shared_uncalled(result)
    return found | ({"No call": Sheet(lacking)} if len(lacking) else {})


WRITERS: dict[str, Callable[[AntibiogramData, PathLike], None]] = {
    ".html": write_page,
    ".xlsx": write_workbook,
    ".csv": write_table,
    **dict.fromkeys((".png", ".svg", ".pdf"), write_figure),
}
