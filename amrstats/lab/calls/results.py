"""What a result means. Antibiograms, rankings, counts and risk models all take it from here.

An isolate has one result for each drug: the most resistant, if it was tested twice. A result
is held as one byte, its *state*: what is known of the call, and some marks.

I counts as its guideline says. Since 2019, EUCAST's I is susceptible at increased exposure.
CLSI's I and SDD, and EUCAST's older I, are not susceptible. A result that lies between two calls
counts wherever both would give the same answer.
"""

from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, first_rows, listed, suggestion
from amrstats.errors import InputError, Message
from amrstats.lab.calls.guidelines import is_increased_exposure
from amrstats.lab.coded import AS_READ, Coded
from amrstats.reference.antibiotics import antibiotic_class
from amrstats.reference.breakpoints import NOT_ALONE as NOT_ALONE_CAVEAT
from amrstats.reference.breakpoints import caveated_drugs, newest_caveat
from amrstats.reference.expected import expected_matrix
from amrstats.reference.names import as_antibiotics
from amrstats.reference.sir import BETWEEN, INTERMEDIATE, between_of, call_of
from amrstats.reference.sites import specimen_site, unsuitable
from amrstats.tables.labels import by_label, combinations, relabelled

# A state's top three bits, from the least resistant: so the greater of two states prevails.
NONE, NI, S_OR_I, S, I_OR_R, SDD, MIDDLE, R = range(0, 256, 32)
CALL = 224
NAMES = {NI: "NI", S_OR_I: BETWEEN[0], S: "S", I_OR_R: BETWEEN[1], SDD: "SDD", MIDDLE: "I", R: "R"}
# Its marks.
STATED = 1  # the guideline is known
EXPOSURE = 2  # and its I is susceptible
CAVEAT = 4  # the limit tells only whether resistance was acquired
NOT_ALONE = 8  # and the drug needs another beside it
INFERRED = 16  # a rule added the call
STATES = np.arange(256)
CALLS = STATES & CALL

MOST_CELLS = 1_000_000_000
# Results that do not settle a question are seldom like the others. With more than these shares
# of them, there is no estimate: of those known to lie at one end, and of all.
MOST_LEANING, MOST_UNSETTLED = 0.1, 0.25
# So much I, of unknown meaning, earns a caution.
_MOST_MIDDLE, _FEWEST_MIDDLE = 0.1, 5
_STATE_OF = {name: state for state, name in NAMES.items()}


def susceptibility(intermediate: str | None, unstated: str = "resistant") -> np.ndarray:
    """Return for each state 1 (susceptible), 0 (not) or -1 (it does not settle that).

    `intermediate` overrules the guideline. `unstated` is how I counts where there is neither.

    >>> susceptibility(None)[[MIDDLE, MIDDLE | EXPOSURE, I_OR_R, S_OR_I, S_OR_I | EXPOSURE]]
    array([ 0,  1,  0, -1,  1], dtype=int8)
    """
    check_choice("intermediate", intermediate, [*INTERMEDIATE, None])
    answer = dict(zip(INTERMEDIATE, (1, 0, -1), strict=True))
    if intermediate is not None:
        middle = np.full(len(STATES), answer[intermediate])
    else:
        # Only CLSI speaks of "nonsusceptible", so that word states its own guideline.
        stated = (STATES & (STATED | EXPOSURE) > 0) | (CALLS == I_OR_R)
        middle = np.where(stated, STATES & EXPOSURE > 0, answer[unstated])
    yes = (CALLS == S) | (np.isin(CALLS, (S_OR_I, SDD, MIDDLE)) & (middle == 1))
    no = (CALLS == R) | (np.isin(CALLS, (I_OR_R, SDD, MIDDLE)) & (middle == 0))
    return np.select([yes, no], [1, 0], -1).astype(np.int8)


def unsettled(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the states that leave a question open, and those of them that lean one way."""
    open_ = (answers < 0) & np.isin(CALLS, (NI, S_OR_I, I_OR_R))
    return open_, open_ & (CALLS != NI)


def too_many_open(settled: np.ndarray, open_: np.ndarray, leaning: np.ndarray) -> np.ndarray:
    """Mark the counts from which the settled results alone would give a misleading share."""
    total = settled + open_
    return (leaning > MOST_LEANING * total) | (open_ > MOST_UNSETTLED * total)


@dataclass(frozen=True)
class Tally:
    """Results counted by cell, which is a group, an organism and a drug, and by state.

    `cells` has the columns group, organism, antibiotic, expected, isolates and with_results (of
    that group and organism) and example (one of those isolates).
    """

    cells: pd.DataFrame
    cell: np.ndarray
    state: np.ndarray
    copies: np.ndarray

    @classmethod
    def joined(cls, parts: list["Tally"]) -> "Tally":
        starts = np.cumsum([0, *(len(part.cells) for part in parts)])
        return cls(
            pd.concat([part.cells for part in parts], ignore_index=True),
            np.concatenate([part.cell + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.state for part in parts]),
            np.concatenate([part.copies for part in parts]),
        )

    def of(self, states: np.ndarray) -> np.ndarray:
        """Count, in each cell, the results whose states are marked."""
        return np.bincount(self.cell, self.copies * states[self.state], len(self.cells)).astype(int)

    def doubtful(self, answers: np.ndarray) -> np.ndarray:
        return too_many_open(self.of(answers >= 0), *map(self.of, unsettled(answers)))

    def reading(self, intermediate: str | None, unstated: str = "resistant") -> str:
        """Say how I counted: as one of INTERMEDIATE, or as "guideline" if these differed."""
        if intermediate is not None:
            return intermediate
        middle = self.state[np.isin(self.state & CALL, (SDD, MIDDLE))]
        states = middle if len(middle) else self.state
        found = set(susceptibility(None, unstated)[states & 31 | MIDDLE].tolist())
        return "guideline" if len(found) > 1 else "susceptible" if 1 in found else "resistant"

    def pairs(self, marked: np.ndarray) -> str:
        """Name the first few organisms and drugs of some cells, for a note."""
        cells = self.cells[marked].sort_values("isolates", ascending=False, kind="stable")
        return listed(dict.fromkeys(cells["organism"] + ", " + cells["antibiotic"]), 5)

    def unstated_caution(self, drugs: Collection[str], shown: np.ndarray | bool = True) -> str:
        """Warn where many results are I, and no guideline says what that means; or return ""."""
        middle = self.of((CALLS == MIDDLE) & (STATES & STATED == 0))
        marked = (middle > _MOST_MIDDLE * self.of(STATES >= 0)) & (middle >= _FEWEST_MIDDLE) & shown
        marked &= (self.cells["antibiotic"].isin(drugs) & ~self.cells["expected"]).to_numpy()
        if not marked.any():
            return ""
        return Message(
            "No guideline is stated, so I is not counted as susceptible. Under EUCAST since 2019 "
            f"it is, and many of these results are I: {self.pairs(marked)}.",
            "Add a column 'guideline', or give intermediate='susceptible'.",
            code="intermediate",
        )


class Change(NamedTuple):
    """The isolates whose call for a drug a rule replaced, or added."""

    reason: str
    drug: str
    isolates: np.ndarray
    untested: str = ""


class Results:
    """The state of each drug (a row of `grid`) for each isolate (a column). NONE is untested."""

    def __init__(self, coded: Coded, more_drugs: tuple[str, ...] = (), quiet: bool = False) -> None:
        check_columns(coded.table, "antibiotic", "sir", what=AS_READ)
        names, notes = as_antibiotics(coded.table["antibiotic"])
        coded.note_names(notes)
        self.coded, self.row_drug = coded, names.codes
        self.drugs: list[str] = list(dict.fromkeys([*names.categories, *more_drugs]))
        self.row_state = row_states(coded) * (names.codes >= 0)
        self.grid = highest(coded, self.row_drug, len(self.drugs), self.row_state)
        called = np.count_nonzero(self.row_state)
        self.has_results = np.asarray(self.grid.any(axis=0))
        self.expected = self._expected()
        self.asked = more_drugs
        self.changes: list[Change] = []
        # For each drug, the isolates of which a one-sided rule spoke, whether tested or not.
        self.screened: dict[str, np.ndarray] = {}
        if not quiet:
            coded.notes.leave_out(
                (names.codes >= 0) & (self.row_state == NONE), "results with no call"
            )
        if repeats := called - np.count_nonzero(self.grid):
            coded.notes.append(
                f"{repeats:,} results repeat a drug for the same isolate. Each isolate counts "
                "once, with its most resistant call."
            )

    def _expected(self) -> np.ndarray:
        """Return a matrix of organisms by drugs: True where resistance is expected.

        Its last row, which -1 finds, is for no organism.
        """
        return expected_matrix([*self.coded.organism.categories, None], self.drugs)

    def of(self, drug: str) -> np.ndarray:
        """Return a drug's row, to read or to change; all NONE if it has none."""
        known = drug in self.drugs
        return self.grid[self.drugs.index(drug)] if known else np.zeros(self.coded.size, np.uint8)

    def require(self, drugs: Iterable[str]) -> None:
        """Refuse a drug that has no result, tested or inferred."""
        for drug in drugs:
            if not self.of(drug).any():
                held = [name for name, row in zip(self.drugs, self.grid, strict=True) if row.any()]
                raise InputError(
                    f"There are no results for {drug!r}.{suggestion(drug, held)} The drugs are "
                    f"{listed(held, 30)}."
                )

    def unsuitable(self, drug: str) -> pd.Categorical:
        """Return for each isolate why a drug cannot reach its site; missing if it can."""
        organisms = self.coded.organism
        place, specimens = self.coded.labels("specimen")
        case, first = combinations([organisms.codes, place], sort=False)
        texts = [*map(str, specimens), ""]
        why = [unsuitable(str(organisms[i]), drug, texts[place[i]]) or None for i in first]
        return relabelled(case, why)

    def mark_caveats(self) -> None:
        """Mark the calls, a laboratory's own too, that rest on a limit with a caveat."""
        organisms = self.coded.organism
        place, specimens = self.coded.labels("specimen")
        site, sites = pd.factorize(
            np.array([*(specimen_site(str(x)) or "" for x in specimens), ""])
        )
        case = organisms.codes.astype(np.intp) * len(sites) + site[place]
        for drug in caveated_drugs().intersection(self.drugs):
            row = self.of(drug)
            # A screen for synergy, and folate antagonists in enterococci, mean the same to CLSI.
            everywhere = antibiotic_class(drug) == "High-level aminoglycosides"
            everywhere |= drug == "Trimethoprim/sulfamethoxazole"
            concerned = row > NONE if everywhere else row & EXPOSURE > 0
            if concerned.any():
                keys = product([*organisms.categories, ""], sites.tolist())
                marks = [_marks(newest_caveat(name, drug, site or None)) for name, site in keys]
                row |= np.array(marks, np.uint8).take(case) * concerned

    def pool(self, labels: list[str]) -> None:
        """Give each drug a label, such as its class, and each isolate one result for each label.

        Drugs that the organism resists by nature are left out: otherwise ertapenem would make
        every P. aeruginosa resistant to carbapenems.
        """
        places, names = pd.factorize(pd.Series(labels, dtype=object))
        grid = np.zeros((len(names), self.coded.size), np.uint8)
        for place, row, expected in zip(places, self.grid, self.expected.T, strict=True):
            np.maximum(grid[place], row * ~expected[self.coded.organism.codes], out=grid[place])
        self.grid, self.drugs = grid, names.tolist()
        self.expected = self._expected()

    def with_expected(self, members: np.ndarray) -> "Results":
        """Return a copy in which untested members that resist a drug by nature are R.

        A row for several species needs this, as a laboratory seldom tests what is sure to fail.
        It holds only for drugs against which most of the other members were tested.
        """
        other = copy(self)
        other.grid = self.grid.copy()
        for row, natural in zip(other.grid, self.expected.T, strict=True):
            sure = members & natural[self.coded.organism.codes]
            rest = row[members & ~sure]
            if 2 * np.count_nonzero(rest) > len(rest):
                row[sure & (row == NONE)] = R | INFERRED
        return other

    def tally(self, kept: np.ndarray, group: np.ndarray, pooled: str | None = None) -> Tally:
        """Count the results of the isolates kept: by species, or all under the name `pooled`."""
        members = np.flatnonzero(kept)
        organisms = self.coded.organism
        species = organisms.codes[members]
        unit, first = combinations([group[members], *[species] * (pooled is None)])
        expected = self.expected[species[first]]
        if pooled is not None:
            expected = np.ones_like(expected)
            kinds = combinations([unit, species])[1]
            np.logical_and.at(expected, unit[kinds], self.expected[species[kinds]])
        # Isolates that are not kept are counted too, as a last unit, which spares a copy.
        span = 256 * len(first)
        base = np.full(self.coded.size, span)
        base[members] = 256 * unit
        keys, copies = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for drug, row in enumerate(self.grid):
            if span < len(row):
                counts = np.bincount(base + row)
                counts = counts[found := np.flatnonzero(counts)]
            else:
                found, counts = np.unique((base + row)[row > NONE], return_counts=True)
            wanted = (found < span) & (found % 256 > NONE)
            keys.append(found[wanted] + drug * span)
            copies.append(counts[wanted])
        pair, state = np.divmod(np.concatenate(keys), 256)
        pairs, cell = np.unique(pair, return_inverse=True)
        drugs, units = np.divmod(pairs, max(len(first), 1))
        example = members[first[units]]
        names = np.array([*organisms.categories, "unknown"], object)
        cells = {
            "group": group[example],
            "organism": pooled or names[organisms.codes[example]],
            "antibiotic": np.array(self.drugs, object)[drugs],
            "expected": expected[units, drugs],
            "isolates": np.bincount(unit)[units],
            "with_results": np.bincount(unit, self.has_results[members]).astype(int)[units],
            "example": example,
        }
        return Tally(pd.DataFrame(cells), cell, state, np.concatenate(copies))


def highest(coded: Coded, drug: np.ndarray, drugs: int, values: np.ndarray) -> np.ndarray:
    """Return a matrix of drugs by isolates with the highest of their rows' values; 0 for none."""
    if drugs * coded.size > MOST_CELLS:
        raise InputError(
            f"{coded.size:,} isolates and {drugs:,} drugs are too many to count at once (at most "
            f"{MOST_CELLS:,} pairs). Keep the drugs or years that you need."
        )
    # A last row takes in the rows that name no drug.
    grid = np.zeros((drugs + 1, coded.size), values.dtype)
    place = np.multiply(drug, coded.size, dtype=np.int64)
    place += coded.isolate
    np.maximum.at(grid.reshape(-1), place, values)
    return grid[:-1]


def _marks(caveat: object) -> int:
    if not str(caveat).strip():
        return 0
    return CAVEAT | NOT_ALONE if caveat == NOT_ALONE_CAVEAT else CAVEAT


def _state(word: object) -> int:
    return _STATE_OF.get(call_of(word) or between_of(word) or "", NONE)


def row_states(coded: Coded) -> np.ndarray:
    """Return each row's state, from its columns sir, between, guideline and caveat."""
    table = coded.table
    states = by_label(table["sir"], _state, NONE, np.uint8)
    if (odd := by_label(table["sir"], lambda word: str(word).strip() and not _state(word))).any():
        shown = first_rows(table["sir"][odd])
        raise InputError(f"Column 'sir' must hold S, I, R, SDD or NI: {shown}.")
    if "unread" in table:
        # A word that was not understood may stand for every R, so the rest must not pass for all.
        states[(states == NONE) & table["unread"].notna().to_numpy()] = NI
    if "between" in table:
        known = by_label(table["between"], lambda word: _state(between_of(word)), NONE, np.uint8)
        states = np.where((states == NI) & (known > NONE), known, states)
    marks = _guideline_marks(coded)
    if "caveat" in table:
        marks = marks | by_label(table["caveat"], _marks, 0, np.uint8)
    return states | marks * (states > NONE) if marks.any() else states


def _guideline_marks(coded: Coded) -> np.ndarray:
    column = coded.column("guideline")
    names = coded.table[column] if column else pd.Series([coded.table.attrs.get("guideline")])
    meanings = {None: 0, False: STATED, True: STATED | EXPOSURE}

    def marks(recent: bool) -> np.ndarray:
        return by_label(
            names, lambda name: meanings[is_increased_exposure(str(name), recent)], 0, np.uint8
        )

    now, before = marks(recent=True), marks(recent=False)
    if np.array_equal(now, before):
        return now
    # A guideline with no year is taken to be that of the isolate's year.
    recent = [is_increased_exposure(f"EUCAST {year:.0f}") for year in np.unique(coded.year)]
    old = np.isin(coded.year, np.unique(coded.year)[~np.array(recent, bool)])
    return np.where(old[coded.isolate], before, now)
