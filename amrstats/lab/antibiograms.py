"""The cumulative antibiogram."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_level, check_whole, listed
from amrstats.errors import InputError
from amrstats.lab import display
from amrstats.lab.coded import By, Coded, Counts, R, susceptible_of_tested
from amrstats.lab.first import select
from amrstats.numerics.shares.intervals import exact_interval, share
from amrstats.reference.antibiotics import antibiotic_order
from amrstats.reference.sir import INTERMEDIATE
from amrstats.storage import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = (
    *("organism", "antibiotic", "tested", "S", "I", "SDD", "R", "estimate", "lower", "upper"),
    *("share_resistant", "NI", "isolates", "few", "expected", "selective"),
)
# A drug reported for fewer of a species' isolates than this was probably chosen by result.
ROUTINE = 0.9
MRSA = "Staphylococcus aureus (MRSA)"
_METHICILLIN = ("Oxacillin", "Cefoxitin", "Meticillin", "Flucloxacillin", "Cloxacillin")


@dataclass(frozen=True, repr=False)
class Antibiogram:
    """Shares susceptible, by organism and drug.

    Attributes
    ----------
    table : pandas.DataFrame
        by.., organism, antibiotic, tested, the counts S, I, SDD and R, and estimate, lower and
        upper (the share susceptible). Then share_resistant; NI (results with no definite call,
        which are not in tested); isolates (of the organism); and the flags few, expected
        (resistant by nature) and selective (reported for under 90% of isolates).
    notes : list of str
        What was counted, and what was left out.
    """

    table: pd.DataFrame
    by: list[str] = field(default_factory=list)
    intermediate: str = "resistant"
    minimum: int = 30
    level: float = 0.95
    notes: list[str] = field(default_factory=list)
    simulated: bool = False

    def wide(self) -> pd.DataFrame:
        """Return the printed form: organisms in rows, drugs in columns, cells like `87 (412)`."""
        return display.as_text(self)

    def plot(self) -> "Figure":
        """Draw a heat map of the rows that have `minimum` isolates, or of all if none has."""
        return display.draw(self)

    def write(self, path: PathLike) -> None:
        """Write an HTML page, an Excel workbook, the table as CSV, or the heat map, by suffix."""
        suffix = Path(path).suffix.lower()
        check_choice("The file's suffix", suffix, display.WRITERS)
        display.WRITERS[suffix](self, path)

    def __repr__(self) -> str:
        return display.summary(self)

    def _repr_html_(self) -> str:
        return display.fragment(self)


def antibiogram(
    isolates: pd.DataFrame,
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str = "resistant",
    minimum: int = 30,
    mrsa: bool = False,
    level: float = 0.95,
) -> Antibiogram:
    """Count first isolates, and give the share susceptible with its exact interval.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`.
    by : str or list of str, optional
        Such as "ward", "specimen" or "year". First isolates are chosen within each group.
    rule : str or None, default "m39"
        As in `first_isolates`. None counts every isolate.
    intermediate : {"resistant", "susceptible", "drop"}
        How I and SDD count in `estimate`. The default gives the share S, as CLSI M39 asks.
        Under EUCAST since 2019, I means susceptible at increased exposure: use "susceptible".
    minimum : int, default 30
        Pairs with fewer results are flagged.
    mrsa : bool, default False
        Add rows for MRSA, whose isolates stay in those for S. aureus too.
    level : float, default 0.95

    Returns
    -------
    Antibiogram

    Examples
    --------
    >>> rows = pd.DataFrame({"patient": range(40), "organism": "eco", "antibiotic": "CIP",
    ...                      "sir": ["S"] * 20 + ["I"] * 10 + ["R"] * 10})
    >>> amr.antibiogram(rows).table.iloc[:, 2:10].round(2)
       tested   S   I  SDD   R  estimate  lower  upper
    0      40  20  10    0  10       0.5   0.34   0.66
    """
    check_choice("intermediate", intermediate, INTERMEDIATE)
    check_whole("minimum", minimum)
    check_level(level)
    coded = Coded(isolates)
    calls = coded.calls
    group, labels = coded.groups(by, COLUMNS)
    kept = select(coded, rule, group)
    counts = coded.count(kept, group, calls)
    if not len(counts["group"]):
        raise InputError(" ".join(["No results are left to count.", *coded.notes]))
    if mrsa:
        methicillin = np.isin(calls.drugs, _METHICILLIN)[calls.drug] & (calls.call == R)
        resistant = np.isin(np.arange(coded.size), calls.isolate[methicillin])
        strains = kept & resistant & np.asarray(coded.organism == "Staphylococcus aureus")
        if strains.any():
            more = coded.count(strains, group, calls)
            more["organism"][:] = MRSA
            counts = {name: np.r_[values, more[name]] for name, values in counts.items()}

    columns = _in_order(counts | _shares(counts, intermediate, minimum, level))
    _note_cautions(coded, columns, intermediate)
    keys = labels.iloc[columns["group"]].reset_index(drop=True)
    table = pd.DataFrame(dict(keys.items()) | {name: columns[name] for name in COLUMNS}, copy=False)
    notes = [*map(_unquoted, isolates.attrs.get("notes", [])), *coded.notes]
    simulated = bool(isolates.attrs.get("simulated"))
    return Antibiogram(table, list(labels), intermediate, minimum, level, notes, simulated)


def _shares(counts: Counts, intermediate: str, minimum: int, level: float) -> Counts:
    susceptible, denominator = susceptible_of_tested(counts, intermediate)
    lower, upper = exact_interval(susceptible, denominator, level)
    tested = counts["S"] + counts["SDD"] + counts["I"] + counts["R"]
    return {
        "tested": tested,
        "estimate": share(susceptible, denominator),
        "lower": lower,
        "upper": upper,
        "share_resistant": share(counts["R"], tested),
        "few": denominator < minimum,
        "selective": (tested < ROUTINE * counts["isolates"]) & ~counts["expected"],
    }


def _in_order(counts: Counts) -> Counts:
    """Put each group's commonest organisms first, and drugs by class, with unknown ones last."""
    known = {drug: place for place, drug in enumerate(antibiotic_order())}
    drugs, organisms = (pd.factorize(counts[x], sort=True)[0] for x in ("antibiotic", "organism"))
    places = np.array([known.get(drug, len(known)) for drug in counts["antibiotic"]])
    order = np.lexsort((drugs, places, organisms, -counts["isolates"], counts["group"]))
    return {name: values[order] for name, values in counts.items()}


def _unquoted(note: str) -> str:
    """Cut off the cells that a reader quotes: a shifted row may put a patient's name in any."""
    return re.sub(r": (row \S+: )?['\"].*", ".", note, flags=re.DOTALL)


def _note_cautions(coded: Coded, table: Counts, intermediate: str) -> None:
    shown = ~table["few"] & ~table["expected"]
    cautions = {
        f"Possible selective reporting: these drugs have a call for under {ROUTINE:.0%} of the "
        "organism's isolates, and their shares are biased if testing depended on other results": (
            table["selective"] & ~table["few"]
        ),
        "Over 5% of these results have no definite call (NI) and are left out, which may bias "
        "their shares": table["NI"] > 0.05 * (table["tested"] + table["NI"]),
        "Reported as susceptible, though resistance is expected, and shown as R": (
            table["expected"] & (table["S"] > 0)
        ),
        "Most of these results are I, which is not counted as susceptible. Under EUCAST since "
        "2019 it is: use intermediate='susceptible'": (
            shown & (table["I"] > table["tested"] / 2) & (intermediate == "resistant")
        ),
    }
    for caution, rows in cautions.items():
        if rows.any():
            pairs = dict.fromkeys(table["organism"][rows] + ", " + table["antibiotic"][rows])
            coded.note(f"{caution}: {listed(pairs, 5)}.", loud=True)
