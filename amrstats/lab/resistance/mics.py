"""Distributions of MICs: their quantiles, the share of wild type, and their picture.

An MIC is an interval of dilutions. The k-th smallest of n such MICs lies between the k-th
smallest lower end and the k-th smallest upper end, whatever the true values are. MIC50 and MIC90
are that interval for k = ceil(0.5 n) and ceil(0.9 n), so a sign is never dropped.
"""

import math
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, first_rows, listed, suggestion
from amrstats.errors import InputError
from amrstats.lab.calls.results import highest, too_many_open
from amrstats.lab.calls.rules import drug_names
from amrstats.lab.coded import AS_READ, By, Coded
from amrstats.lab.selection.first import select
from amrstats.numerics.shares.intervals import share
from amrstats.readers.breakpoints.read import read_breakpoints
from amrstats.reference.breakpoints import (
    DEFAULT_GUIDELINE,
    Rulebook,
    Ruling,
    dilution,
    guideline_table,
)
from amrstats.reference.mic import SUMMED_DRUG, MicReading, exact_step, read_mic
from amrstats.reference.names import as_antibiotics
from amrstats.reference.organisms import lineage, organism_name
from amrstats.reference.sites import SITES
from amrstats.storage import PathLike
from amrstats.tables.labels import as_written, combinations
from amrstats.tables.notes import inherit, is_simulated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ("organism", "antibiotic", "tested", "mic50", "mic90", "wild_type", "ecoff", "range")
MOST_PANELS = 24
Ecoffs: TypeAlias = pd.DataFrame | PathLike | None


def mic_summary(
    isolates: pd.DataFrame, by: By = None, *, ecoffs: Ecoffs = None, rule: str | None = None
) -> pd.DataFrame:
    """Give MIC50 and MIC90 with their signs, and the share of isolates that are wild type.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`. An isolate tested twice counts with its higher MIC.
    by : str or list of str, optional
    ecoffs : DataFrame or path, optional
        Epidemiological cut-offs: columns organism, antibiotic and ecoff, or a table from
        `read_breakpoints` that has them. None are packaged.
    rule : str, optional
        As in `first_isolates`. By default every isolate counts.

    Returns
    -------
    pandas.DataFrame
        by.., organism, antibiotic, tested, mic50 and mic90 (text such as "<=0.25", ">32" or, where
        panels differ, "1-2"), wild_type (the share at or below the cut-off; missing without one,
        or if too many MICs span it), ecoff and range. Small groups are not hidden.

    Examples
    --------
    >>> rows = pd.DataFrame({"organism": "eco", "antibiotic": "CIP",
    ...                      "mic": ["<=0.06"] * 6 + ["0.5"] * 2 + [">4"] * 2})
    >>> cut_offs = pd.DataFrame({"organism": ["eco"], "antibiotic": "CIP", "ecoff": 0.06})
    >>> amr.mic_summary(rows, ecoffs=cut_offs).iloc[:, 2:6]
       tested   mic50 mic90  wild_type
    0      10  <=0.06    >4        0.6
    """
    coded = _coded(isolates)
    group, labels = coded.groups(by, COLUMNS)
    counts, book = mic_counts(coded, select(coded, rule, group), group), _ecoff_book(ecoffs)
    if counts.empty:
        raise InputError(" ".join(["No MICs are left to count.", *coded.notes]))
    keys = ["group", "organism", "antibiotic"]
    cell = counts.groupby(keys).ngroup()
    table = counts.groupby(keys, as_index=False).agg(tested=("isolates", "sum"))
    least, most = (_quantile(counts, cell, part) for part in (0, 1))
    pairs = zip(table["organism"], table["antibiotic"], strict=True)
    ecoff = np.array([book.ecoff(*pair) if book else math.nan for pair in pairs])
    table = table.assign(
        mic50=_quantile(counts, cell, 0.5),
        mic90=_quantile(counts, cell, 0.9),
        wild_type=_wild_type(counts, cell, ecoff),
        ecoff=ecoff,
        range=[a if a == b else f"{a} to {b}" for a, b in zip(least, most, strict=True)],
    )
    if book and np.isnan(ecoff).all():
        coded.notes.add("None of the cut-offs is for these organisms and drugs.")
    table = labels.iloc[table["group"]].reset_index(drop=True).join(table[list(COLUMNS)])
    return inherit(table, isolates, notes=coded.notes)


def mic_plot(
    isolates: pd.DataFrame,
    organism: str | None = None,
    antibiotics: str | list[str] | None = None,
    *,
    guideline: str | pd.DataFrame | None = DEFAULT_GUIDELINE,
    site: str | None = None,
    ecoffs: Ecoffs = None,
    rule: str | None = None,
) -> "Figure":
    """Draw the MICs of each organism and drug, with their signs, breakpoints and cut-offs.

    Parameters
    ----------
    isolates : pandas.DataFrame
    organism : str, optional
        A species, or a group whose species are each drawn.
    antibiotics : str or list of str, optional
        Of all the pairs chosen, the 24 with most MICs are drawn.
    guideline, site
        Whose breakpoints to draw, as in `interpret_mic`. None draws none.
    ecoffs, rule
        As in `mic_summary`.

    Examples
    --------
    >>> figure = amr.mic_plot(amr.datasets.example_isolates(), "E. coli", ["CIP", "CRO"])
    >>> len(figure.axes)
    2
    """
    coded = _coded(isolates)
    counts = mic_counts(coded, select(coded, rule), np.zeros(coded.size, int))
    if organism is not None:
        wanted, held = organism_name(organism) or organism, counts["organism"].unique()
        counts = counts[counts["organism"].isin([x for x in held if wanted in (x, *lineage(x))])]
        if counts.empty:
            raise InputError(f"There are no MICs of {organism!r}.{suggestion(wanted, held)}")
    if antibiotics is not None:
        drugs, held = drug_names(antibiotics), counts["antibiotic"].unique()
        if lacking := [drug for drug in drugs if drug not in held]:
            raise InputError(
                f"There are no MICs for {listed(lacking)}.{suggestion(lacking[0], held)}"
            )
        counts = counts[counts["antibiotic"].isin(drugs)]
    return draw_counts(counts, guideline, site, ecoffs, is_simulated(isolates))


def draw_counts(
    counts: pd.DataFrame,
    guideline: str | pd.DataFrame | None = DEFAULT_GUIDELINE,
    site: str | None = None,
    ecoffs: Ecoffs = None,
    simulated: bool = False,
) -> "Figure":
    """Draw a table of organism, antibiotic, mic and the isolates that have it."""
    from amrstats.plots.mics import MicPanel, mic_panels
    from amrstats.plots.theme import marked

    if counts.empty:
        raise InputError("There are no MICs to draw.")
    if site is not None:
        check_choice("site", site, SITES)
    table = None if guideline is None else guideline_table(guideline)
    book, cut_offs = None if table is None else Rulebook(table, "MIC"), _ecoff_book(ecoffs)
    pairs = counts.groupby(["organism", "antibiotic"], observed=True)
    panels = []
    for organism, drug in pairs["isolates"].sum().nlargest(MOST_PANELS).sort_index().index:
        own = pairs.get_group((organism, drug)).groupby("mic", observed=True)["isolates"].sum()
        ruling = book.ruling(organism, drug, site) if book else Ruling(None)
        ecoff = cut_offs.ecoff(organism, drug) if cut_offs else math.nan
        panels.append(MicPanel(f"{organism}\n{drug}".strip(), own.to_dict(), ruling, ecoff))
    caption = "" if table is None else f"Breakpoints: {table['guideline'].iloc[0]}."
    if pairs.ngroups > MOST_PANELS:
        caption += f" The {MOST_PANELS} largest of {pairs.ngroups:,} pairs are drawn."
    return marked(mic_panels(panels, caption), simulated)


def mic_counts(coded: Coded, kept: np.ndarray, group: np.ndarray) -> pd.DataFrame:
    """Count the isolates kept by group, organism, antibiotic and mic, which has its two ends."""
    table = coded.table
    drugs, notes = as_antibiotics(table["antibiotic"])
    coded.note_names(notes)
    cell, values = as_written(table["mic"])
    readings = [read_mic(value, summed=summed) for summed in (False, True) for value in values]
    known = pd.DataFrame(readings, columns=list(MicReading._fields)).rename(columns={"text": "mic"})
    faulty = np.flatnonzero(known["problem"][: len(values)] != "")
    if len(faulty) and (unread := np.isin(cell, faulty)).any():
        shown = first_rows(table["mic"][unread])
        coded.notes.add(f"Left out {unread.sum():,} cells that are no MIC: {shown}.")
    # A reading is now its place among those sorted, from 1: the greater is the higher MIC.
    known = known.dropna(subset="mic").sort_values(["low", "high"]).drop(columns="problem")
    places = np.zeros(len(readings), np.min_scalar_type(len(known)))
    places[known.index] = np.arange(1, len(known) + 1)
    plain, summed = (np.append(half, half.dtype.type(0)) for half in np.split(places, 2))
    place = plain.take(cell)
    if (rows := np.asarray(drugs == SUMMED_DRUG)).any():
        place[rows] = summed.take(cell[rows])
    grid = highest(coded, drugs.codes, len(drugs.categories), place)
    unit, first = combinations([group, coded.organism.codes, kept])
    base, parts = unit * (len(known) + 1), []
    for drug, row in zip(drugs.categories, grid, strict=True):
        keys, counts = np.unique((base + row)[kept & (row > 0)], return_counts=True)
        units, place = np.divmod(keys, len(known) + 1)
        parts.append(
            known.iloc[place - 1].assign(
                group=group[first[units]],
                organism=np.asarray(coded.organism[first[units]], object),
                antibiotic=drug,
                isolates=counts,
            )
        )
    return pd.concat(parts, ignore_index=True)


def _coded(isolates: pd.DataFrame) -> Coded:
    check_columns(isolates, "organism", "antibiotic", "mic", what=AS_READ)
    if isolates["mic"].isna().all() or isolates["antibiotic"].isna().all():
        raise InputError("The table has no MICs.")
    return Coded(isolates)


def _ecoff_book(ecoffs: Ecoffs) -> Rulebook | None:
    if ecoffs is None:
        return None
    ready = isinstance(ecoffs, pd.DataFrame) and {"kind", "r_inclusive"} <= set(ecoffs)
    table = pd.DataFrame(ecoffs) if ready else read_breakpoints(ecoffs)
    table = table[(table["kind"] == "ecoff") & (table["method"] == "MIC")]
    if table.empty:
        raise InputError("The cut-offs must have the columns organism, antibiotic and ecoff.")
    return Rulebook(guideline_table(table), "MIC")


def _quantile(counts: pd.DataFrame, cell: pd.Series, part: float) -> list[str | None]:
    """Return each cell's quantile as text: the interval between those of the two ends."""
    wanted = np.ceil(part * counts["isolates"].groupby(cell).transform("sum") - 1e-9)
    ends = []
    for end in ("low", "high"):
        rows = counts.sort_values(end, kind="stable")
        reached = rows["isolates"].groupby(cell).cumsum() >= wanted[rows.index]
        ends.append(rows[reached].groupby(cell).first())
    lows, highs = ends
    return list(map(_text, lows["low"], highs["high"], lows["mic"], highs["mic"]))


def _text(low: float, high: float, at_low: str, at_high: str) -> str | None:
    """Write an interval of steps, in the laboratory's spelling where it has one."""

    def spelled(step: float, text: str) -> str:
        number = text.lstrip("<>=")
        own = "-" not in number.replace("e-", "") and exact_step(float(number)) == step
        return number if own else dilution(step)

    if math.isinf(low):
        return None if math.isinf(high) else f"<={spelled(high, at_high)}"
    if math.isinf(high):
        return at_low if at_low.startswith(">") else f">={spelled(low, at_low)}"
    return (
        spelled(low, at_low) if low == high else f"{spelled(low, at_low)}-{spelled(high, at_high)}"
    )


def _wild_type(counts: pd.DataFrame, cell: pd.Series, ecoff: np.ndarray) -> np.ndarray:
    step = np.array([exact_step(value) if value > 0 else math.nan for value in ecoff])[cell]
    below, above, every = (
        np.bincount(cell, counts["isolates"] * marked)
        for marked in (counts["high"] <= step, counts["low"] > step, True)
    )
    # An MIC that spans the cut-off is at the end of its range, and so leans one way.
    open_ = every - below - above
    return np.where(too_many_open(below + above, open_, open_), np.nan, share(below, below + above))
