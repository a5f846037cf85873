"""The cumulative antibiogram."""

from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_level, check_whole, listed
from amrstats.errors import InputError
from amrstats.lab.antibiogram import display
from amrstats.lab.antibiogram.shares import AntibiogramData
from amrstats.lab.calls.cases import uncalled
from amrstats.lab.calls.results import (
    CALLS,
    CAVEAT,
    I_OR_R,
    INFERRED,
    MIDDLE,
    NONE,
    NOT_ALONE,
    S_OR_I,
    SDD,
    STATES,
    R,
    Results,
    S,
    Tally,
    susceptibility,
    unsettled,
)
from amrstats.lab.calls.rules import is_methicillin_resistant, judged
from amrstats.lab.coded import By
from amrstats.lab.privacy import gives_away, hidden_cells, patients_of, unquoted, with_complements
from amrstats.lab.selection.first import select
from amrstats.lab.selection.subsets import (
    Names,
    Period,
    chosen_drugs,
    laboratories,
    organism_sets,
    period_covered,
)
from amrstats.numerics.shares.intervals import exact_interval, share
from amrstats.reference import breakpoints
from amrstats.reference.antibiotics import antibiotic_name, antibiotic_order
from amrstats.reports.names import suffix_of
from amrstats.storage import PathLike
from amrstats.tables.labels import relabelled
from amrstats.tables.notes import Notes, is_simulated, notes_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = (
    *("organism", "antibiotic", "tested", "S", "I", "SDD", "R", "estimate", "lower", "upper"),
    *("share_resistant", "NI", "isolates", "few", "expected", "selective"),
    *("susceptible", "between", "inferred", "caveat", "hidden"),
)
# A drug reported for fewer of a species' isolates than this was probably chosen by result.
ROUTINE = 0.9
_MOST_OPEN = 0.05
_COUNTED = {"S": S, "I": MIDDLE, "SDD": SDD, "R": R}
AUREUS = "Staphylococcus aureus"
MRSA = f"{AUREUS} (MRSA)"


class Antibiogram(AntibiogramData):
    """Shares susceptible, by organism and drug.

    Attributes
    ----------
    table : pandas.DataFrame
        by.., organism, antibiotic, tested, the counts S, I, SDD and R, and estimate, lower and
        upper (the share susceptible). Then share_resistant; NI (results that do not settle
        the question, and are not in tested); isolates (of the organism); and the flags few,
        expected (resistant by nature) and selective (tested in under 90% of isolates). Then, of
        those tested: susceptible, between (known only as "S or I" or "I or R") and inferred
        (added by a rule). `caveat` marks limits such as EUCAST's in brackets. The table is whole:
        `hidden` marks the rows that every other output leaves out.
    title : str
        Names the laboratory and the period.
    uncalled : pandas.DataFrame
        The MICs and zones that no limit settled: organism, antibiotic, test, reason and results.
    notes : list of str
        What was counted, and what was left out.

    Examples
    --------
    >>> isinstance(amr.antibiogram(amr.datasets.example_isolates()), amr.Antibiogram)
    True
    """

    def wide(self) -> pd.DataFrame:
        """Return the printed form: organisms in rows, drugs in columns, cells like `87 (412)`."""
        return display.as_text(self)

    def plot(self) -> "Figure":
        """Draw a heat map of the rows that have `minimum` isolates, or of all if none has."""
        return display.draw(self)

    def write(self, path: PathLike) -> None:
        """Write an HTML page, an Excel workbook, the table as CSV, or the heat map, by suffix."""
        display.WRITERS[suffix_of(path, display.WRITERS)](self, path)

    def __repr__(self) -> str:
        return display.summary(self)

    def _repr_html_(self) -> str:
        return display.fragment(self)


def antibiogram(
    isolates: pd.DataFrame,
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str | None = None,
    rules: bool = True,
    suppress: int = 5,
    period: Any = None,
    organisms: Names = None,
    antibiotics: Names = None,
    laboratory: str | None = None,
    minimum: int = 30,
    mrsa: bool = False,
    level: float = 0.95,
) -> Antibiogram:
    """Count first isolates, and give the share susceptible with its exact interval.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`. MICs and zones that have no call are interpreted first.
    by : str or list of str, optional
        Such as "ward", "specimen" or "year". First isolates are chosen within each group.
    rule : str or None, default "m39"
        As in `first_isolates`. None counts every isolate.
    intermediate : {"resistant", "susceptible", "drop"}, optional
        How I and SDD count in `estimate`. By default the column `guideline` decides: I is
        susceptible under EUCAST since 2019, and not under CLSI or where none is stated.
    rules : bool, default True
        Apply `apply_rules` first, so that MRSA is never susceptible to cefazolin.
    suppress : int, default 5
        What is printed, drawn or written leaves out groups of fewer patients. 0 shows all.
    period : int, str or pair, optional
        Such as 2024, "2024-03", "2024Q1" or ("2023-07", "2024-06"). Both ends are included.
    organisms : str or list of str, optional
        Species, or groups such as "Enterobacterales", each of which becomes one row.
    antibiotics : str or list of str, optional
        Drugs, or classes such as "Carbapenems". Rules still see the other drugs.
    laboratory : str, optional
        For the title. By default it is taken from the column `laboratory`.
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
    named, classed = chosen_drugs(antibiotics)
    results = judged(isolates, rules=rules, more_drugs=named)
    if antibiotics is not None:
        results.require(drug for drug in named if not antibiotic_name(drug))
        if absent := [drug for drug in named if not results.of(drug).any()]:
            results.coded.notes.add(f"There are no results for {listed(absent)}.")
        results.grid[~np.isin(results.drugs, [*named, *classed])] = NONE
    found = count_shares(
        results,
        by,
        rule=rule,
        intermediate=intermediate,
        suppress=suppress,
        period=None if period is None else Period.of(period),
        organisms=organisms,
        minimum=minimum,
        mrsa=mrsa,
        level=level,
    )
    return found if laboratory is None else replace(found, laboratory=str(laboratory))


def count_shares(
    results: Results,
    by: By,
    *,
    rule: str | None,
    intermediate: str | None,
    minimum: int,
    level: float,
    suppress: int = 0,
    period: Period | None = None,
    organisms: Names = None,
    mrsa: bool = False,
) -> Antibiogram:
    """Make the antibiogram of results that are already judged."""
    answers = susceptibility(intermediate)
    check_whole("minimum", minimum)
    check_whole("suppress", suppress, 0)
    check_level(level)
    coded = results.coded
    group, labels = coded.groups(by, COLUMNS)
    kept = select(coded, rule, group, tested=results.has_results, period=period)
    # Each set of isolates is one row, and that without a name is a row for each species.
    sets: dict[str | None, np.ndarray] = dict(organism_sets(coded, organisms).items()) or {
        None: kept
    }
    kept = kept & np.any(list(sets.values()), axis=0)
    aureus = kept & np.asarray(coded.organism == AUREUS)
    if mrsa:
        sets[MRSA] = aureus & is_methicillin_resistant(results)
    tallies, tables = [], {}
    for name, marked in sets.items():
        own = results if name is None else results.with_expected(kept & marked)
        counts = own.tally(kept & marked, group, name)
        table = tables[name] = _shares(results, counts, answers, minimum, level)
        keys = [group, *[coded.organism.codes] * (name is None)]
        table["hidden"] = hidden_cells(table, patients_of(coded, kept & marked, keys), suppress)
        tallies.append(counts)
    for part, whole in permutations(sets, 2):
        if part is not None and not (kept & sets[part] & ~sets[whole]).any():
            above = tables[whole] if whole else tables[whole][tables[whole]["organism"] == AUREUS]
            tables[part]["hidden"] |= gives_away(tables[part], above, suppress)
    table, counts = pd.concat(tables.values(), ignore_index=True), Tally.joined(tallies)
    if table.empty:
        raise InputError(" ".join(["No results are left to count.", *coded.notes]))
    table["hidden"] = with_complements(table, labels, suppress, minimum)
    notes = list(map(unquoted, [*notes_of(coded.table), *coded.notes]))
    notes += _cautions(counts, table, intermediate)
    if table["hidden"].any():
        notes.append(
            f"Groups of fewer than {suppress} patients or results are not shown, nor some "
            "others from which they could be worked out."
        )
    table = _in_order(table)
    rows = coded.table.filter(["reason", "mic", "zone", "dose"])
    if "reason" in rows:
        lacking = kept[coded.isolate] & (results.row_state < S_OR_I)
        rows = rows[lacking].assign(
            organism=coded.organism[coded.isolate[lacking]],
            antibiotic=relabelled(results.row_drug[lacking], results.drugs),
        )
    return Antibiogram(
        labels.iloc[table["group"]].reset_index(drop=True).join(table[list(COLUMNS)]),
        by=list(labels),
        intermediate=counts.reading(intermediate),
        minimum=minimum,
        level=level,
        notes=notes,
        simulated=is_simulated(coded.table),
        suppress=suppress,
        counted=int(kept.sum()),
        read=int(coded.grew.sum()),
        laboratory=laboratories(coded, kept, suppress),
        period=str(period) if period else period_covered(coded, kept),
        uncalled=uncalled(rows),
    )


def _shares(
    results: Results, counts: Tally, answers: np.ndarray, minimum: int, level: float
) -> pd.DataFrame:
    open_states = unsettled(answers)[0]
    susceptible, settled, open_ = map(counts.of, (answers == 1, answers >= 0, open_states))
    tested, doubtful = counts.of(~open_states), counts.doubtful(answers)
    # With many open results, the interval runs from all of them resistant to all susceptible.
    most = settled + open_ * doubtful
    is_not_r = susceptibility("susceptible")
    caveats = [counts.of(~open_states & (STATES & mark > 0)) > 0 for mark in (NOT_ALONE, CAVEAT)]
    inferred = counts.of(~open_states & (STATES & INFERRED > 0))
    filled = np.zeros(len(tested), bool)
    for change in results.changes:
        if change.untested in ("cascade", "likely"):
            species = results.coded.organism.codes
            own = np.isin(species[counts.cells["example"]], species[change.isolates])
            filled |= own & (counts.cells["antibiotic"] == change.drug).to_numpy()
    return counts.cells.assign(
        tested=tested,
        **{name: counts.of(np.equal(CALLS, call)) for name, call in _COUNTED.items()},
        estimate=np.where(doubtful, np.nan, share(susceptible, settled)),
        lower=exact_interval(susceptible, most, level)[0],
        upper=exact_interval(susceptible + open_ * doubtful, most, level)[1],
        share_resistant=np.where(
            counts.doubtful(is_not_r),
            np.nan,
            share(counts.of(CALLS == R), counts.of(is_not_r >= 0)),
        ),
        NI=open_,
        few=most < minimum,
        selective=(tested + open_ - inferred * filled < ROUTINE * counts.cells["with_results"])
        & ~counts.cells["expected"],
        susceptible=susceptible,
        between=counts.of(~open_states & np.isin(CALLS, (S_OR_I, I_OR_R))),
        inferred=inferred,
        caveat=np.select(caveats, [breakpoints.NOT_ALONE, breakpoints.ACQUIRED_ONLY], ""),
    )


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Put each group's commonest organisms first, and drugs by class, with unknown ones last."""
    places = {drug: place for place, drug in enumerate(antibiotic_order())}
    table = table.assign(place=table["antibiotic"].map(places), size=-table["isolates"])
    return table.sort_values(
        ["group", "size", "organism", "place", "antibiotic"], ignore_index=True
    )


def _cautions(counts: Tally, table: pd.DataFrame, intermediate: str | None) -> Notes:
    """Warn of the shares that may mislead. Notes are shared, so they name no hidden pair."""
    shown = ~table["hidden"] & ~table["expected"]
    results = table["tested"] + table["NI"]
    withheld = table["estimate"].isna() & (table["NI"] > 0)
    cautions = {
        f"Possible selective reporting: these drugs have a call for under {ROUTINE:.0%} of the "
        "organism's isolates, and their shares are biased if testing depended on other results": (
            shown & ~table["few"] & (results < ROUTINE * table["with_results"])
        ),
        "So many of these results may or may not be susceptible (NI) that only the least share "
        "can be given": shown & withheld,
        f"Over {_MOST_OPEN:.0%} of these results may or may not be susceptible (NI) and are left "
        "out, which may bias their shares": shown
        & ~withheld
        & (table["NI"] > _MOST_OPEN * results),
        "Reported as susceptible, though resistance is expected, and shown as R": (
            ~table["hidden"] & table["expected"] & (table["S"] > 0)
        ),
    }
    notes = Notes()
    for caution, rows in cautions.items():
        if rows.any():
            notes.add(f"{caution}: {counts.pairs(rows.to_numpy())}.")
    unstated = counts.unstated_caution(set(table["antibiotic"]), shown.to_numpy())
    if unstated and intermediate is None:
        notes.add(unstated)
    return notes
