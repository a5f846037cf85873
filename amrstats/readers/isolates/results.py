"""The cells of a laboratory's file that hold results: calls, MICs and zones."""

import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.numerics.codes import combined
from amrstats.reference.mic import MISSING, SIGNS, SUMMED_DRUG, SUMS, plain, read_mic, read_zone
from amrstats.reference.sir import CALLS, call_of
from amrstats.reference.vocabulary import with_counts
from amrstats.tables.labels import relabelled, tally

_NO_CALL = MISSING | {"?", "not defined", "undefined", "unknown", "not done", "pending"}
# Calls that only laboratories' exports use. Nonsusceptible may be I or R.
_OTHER_CALLS = {
    **dict.fromkeys(("ns", "nonsusceptible", "non-susceptible", "non susceptible"), "NI"),
    **dict.fromkeys(("syn-s", "sensible", "sensibel", "sensibile", "gevoelig"), "S"),
    **dict.fromkeys(("intermedio", "intermédiaire", "intermediär", "intermediair"), "I"),
    **dict.fromkeys(("syn-r", "résistant", "resistente", "resistent"), "R"),
}
_BOTH = re.compile(
    r"(?P<first>[a-z]+)[ ;:,(]+(?P<after>[^a-z()][^()]*)\)?"
    r"|(?P<before>[^a-z(][^(]*?)[ ;:,(]*(?P<last>[a-z]+)\)?"
)
# Whole numbers that are a zone or a dilution (of a gradient strip too) alike.
_EITHER = {0, 6, 8, 12, 16, 24, 32, 48}
_STRAYS = 0.05


class Cell(NamedTuple):
    """What one distinct cell says. `problem` is why some of it was not understood."""

    call: str | None = None
    mic: str | None = None
    zone: float = math.nan
    problem: str = ""


def split_cell(text: str) -> tuple[str | None, str]:
    """Part a cell into its call and the rest.

    >>> split_cell("<=0.5 (S)"), split_cell("Resistant"), split_cell("8")
    (('S', '<=0.5'), ('R', ''), (None, '8'))
    """
    text = plain(text).strip().rstrip("*.")
    if text in _NO_CALL:
        return None, ""
    if call := call_of(text) or _OTHER_CALLS.get(text):
        return call, ""
    both = _BOTH.fullmatch(text) if len(text) <= 60 else None
    if both and (call := call_of(both["first"] or both["last"])):
        return call, both["after"] or both["before"]
    return None, text


def _clue(rest: str, drug: str) -> str:
    """Return "mic" or "zone" if a measurement can only be that, "" if either, "?" if neither."""
    mic, zone = read_mic(rest), read_zone(rest)
    if zone.problem:
        return "?" if mic.problem else "mic"
    if mic.problem:
        return "" if rest == "0" else "zone"
    number = float(re.sub(r"[^0-9.]", "", mic.text or ""))
    if number == 64 or (drug == SUMMED_DRUG and number in SUMS and rest[0] in "<>=≤≥"):
        return "mic"
    if number in _EITHER or (drug == SUMMED_DRUG and number in SUMS):
        return "mic" if number != 6 and (mic.text or "")[0] in "<>" else ""
    return "zone"


def evidence(texts: list[str], counts: np.ndarray, drug: str = "") -> Counter[str]:
    """Count a column's cells as "call", "mic", "zone", "" (either of those two) or "?"."""
    found: Counter[str] = Counter()
    for text, count in zip(texts, counts.tolist(), strict=True):
        call, rest = split_cell(text)
        if rest or call:
            found[_clue(rest, drug) if rest else "call"] += count
    return found


def measured_kind(found: Counter[str], column: str, declared: str) -> str:
    """Tell MICs from zones by a column's header or its values; "" if they could be either."""
    if declared == "mic" and found["zone"] > max(found["mic"], 1):
        raise InputError(
            f"Column {column!r} is named for MICs, but its values look like disk zones. If they "
            "are, put 'zone' in its header. If not, add the unit, as in '25 mg/L'."
        )
    if declared:
        return declared
    fewer, more = sorted(("zone", "mic"), key=found.__getitem__)
    if found[fewer] > _STRAYS * (found[fewer] + found[more]):
        raise undecided(column, "holds both MICs and disk zones")
    return more if found[more] else ""


def assumed_kind(texts: list[str], column: str) -> str:
    """Take numbers of no stated kind as MICs, unless only a zone or a strip gives some of them."""
    if {split_cell(text)[1].lstrip("0") for text in texts} & {"6", "12", "24", "48"}:
        raise undecided(column, "could hold MICs or disk zones")
    return "mic"


def undecided(column: str, problem: str) -> InputError:
    return InputError(
        f"Column {column!r} {problem}, and nothing says which is which. Put 'MIC' or 'zone' in "
        "the header of each such column, or add a column of units (mg/L or mm)."
    )


def read_cell(text: str, kind: str, drug: str = "", *, declared: bool = True) -> Cell:
    """Read a cell whose number, if it has one, is of this kind: "mic", "zone" or "call"."""
    call, rest = split_cell(text)
    if not rest:
        return Cell(call)
    if kind == "zone" or rest.endswith("mm"):
        zone = read_zone(rest)
        exact = zone.low == zone.high
        return Cell(call, zone=zone.low) if exact else Cell(call, problem="not an exact zone")
    if kind != "mic":
        return Cell(call, problem="not a call")
    if not declared and _clue(rest, drug) == "zone":
        return Cell(call, problem="a zone among MICs")
    mic = read_mic(rest, summed=drug == SUMMED_DRUG)
    return Cell(call, mic.text, problem=mic.problem)


class Results:
    """Every distinct cell of a file. Rows point at cells by number, and -1 is a blank."""

    def __init__(self) -> None:
        self._cells: list[Cell] = []
        self._problems: dict[str, tuple[Counter[str], str]] = {}

    def add(
        self, column: pd.Series, codes: np.ndarray, texts: list[str], cells: list[Cell]
    ) -> np.ndarray:
        """Take in one column's distinct cells, and return each row's number for its own."""
        counts = tally(codes, len(cells))
        for position, cell in enumerate(cells):
            if cell.problem and counts[position]:
                if cell.problem not in self._problems:
                    row = column.index[np.argmax(codes == position)]
                    self._problems[cell.problem] = Counter(), f"row {row}, column {column.name!r}"
                self._problems[cell.problem][0][texts[position]] += int(counts[position])
        blank = [cell == Cell() for cell in cells]
        numbers = np.where(blank, -1, len(self._cells) + np.arange(len(cells)))
        self._cells += cells
        return np.append(numbers, -1).astype(np.min_scalar_type(-len(self._cells) - 1))[codes]

    def columns(self, sources: list[np.ndarray]) -> dict[str, object]:
        """Return `mic`, `sir` and any `zone`, each from the first source that gives one."""
        cells = [*self._cells, Cell()]

        def first(present: list[bool]) -> np.ndarray:
            chosen, has = sources[-1], np.array(present)
            for source in sources[-2::-1]:
                chosen = np.where(has[source], source, chosen)
            return chosen

        calls = np.array([CALLS.index(cell.call) if cell.call else -1 for cell in cells], np.int8)
        zones = np.array([cell.zone for cell in cells], np.float32)
        mics = [cell.mic for cell in cells]
        columns: dict[str, object] = {
            "mic": relabelled(first([bool(mic) for mic in mics]), mics),
            "sir": pd.Categorical.from_codes(calls[first((calls >= 0).tolist())], CALLS),
        }
        if not np.isnan(zones).all():
            columns["zone"] = zones[first((zones > 0).tolist())]
        return columns

    def notes(self) -> list[str]:
        return [
            f"Not understood ({problem}), and left blank: {with_counts(found)}. See {place}."
            for problem, (found, place) in self._problems.items()
        ]


class Layout(NamedTuple):
    """Each result's row in the table, its columns, and the table's columns that were used up."""

    rows: np.ndarray
    results: dict[str, object]
    used: list[str]
    notes: list[str]


def holds_signs(cells: pd.Series) -> bool:
    found = cells.cat.categories
    signs = set(map(plain, found)) - {"na"} if len(found) <= len(SIGNS) else set()
    return bool(signs) and signs <= set(SIGNS)


def with_signs(cells: pd.Series, signs: pd.Series) -> pd.Series:
    """Put each row's sign before its number, unless that has one already."""
    case, first = combined([cells.array.codes, signs.array.codes])
    texts = [
        sign + text if re.match(r"[\d.,]", text) and sign.lower() not in MISSING else text
        for sign, text in zip(
            cell_texts(signs.array[first]), cell_texts(cells.array[first]), strict=True
        )
    ]
    return pd.Series(
        relabelled(case, [text or None for text in texts]), cells.index, name=cells.name
    )


def cell_texts(cells: pd.Categorical) -> list[str]:
    return [cell if isinstance(cell, str) else "" for cell in cells]
