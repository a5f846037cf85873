"""The cells of a laboratory's file that hold results: calls, MICs and zones."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.isolates.account import Account
from amrstats.readers.table import header_key
from amrstats.reference.mic import (
    MISSING,
    SIGNS,
    SUMMED_DRUG,
    SUMS,
    Mics,
    plain,
    read_mic,
    read_zone,
)
from amrstats.reference.sir import CALLS, between_of, call_of
from amrstats.reference.vocabulary import with_counts
from amrstats.tables.labels import combinations, relabelled, tally

# These words are compared without their accents, spaces and punctuation.
_NO_RESULT = re.compile(
    r"|n[adt]|nan|none|null|unk|unknown|undefined|pending|missing|untested|noresult|nodata"
    r"|not(tested|done|defined|performed|determined|available|applicable|reported|set)"
    r"|no(realizado|probado|testado|ensayado)|nao(testado|realizado)|non(teste|testato|fait)"
    r"|nichtgetestet|nietgetest"
)
_OTHER_CALLS = {
    word: call
    for call, words in {
        "S": "syns sensibile gevoelig empfindlich duyarli "
        "wrazliwy citlivy kanslig folsom sensitiv sensitif suscetivel чувствительныи 敏感 感性",
        "I": "intermedia intermediair intermediario ms "
        "moderatelysusceptible moderatelysensitive intermediatesusceptible "
        "intermediaria ortaduyarli posredni 中介 中间 sensibleaforteposologie "
        "sensiblecuandoseincrementalaexposicion sensivelaumentandoexposicao",
        "R": "synr resistance resisten direncli oporny rezistentni "
        "hlr резистентныи устоичивыи 耐药 耐性",
        "NI": "inconclusive indeterminate nointerpretation",
    }.items()
    for word in words.split()
}
_NUMBER_FIRST = re.compile(r"(?P<number>[^a-z(][^(]*?)[ ;:,(/-]*(?P<word>[a-z][^0-9]*)")
_WORD_FIRST = re.compile(r"(?P<word>[a-z][^0-9<>=≤≥]*?)[ ;:,(/-]*(?P<number>[0-9<>=≤≥.][^()]*)\)?")
_UNIT_FIRST = re.compile(r"(?P<number>[^a-z(].*?(?:mm|g/m?l))[ ;:,(]+(?P<word>[a-z][^0-9]*)")
# Whole numbers that are a zone or a dilution (of a gradient strip too) alike.
_EITHER = {0, 6, 8, 12, 16, 24, 32, 48}
_STRAYS, _FEWEST_LOST = 0.05, 3
_NO_CALL = "not a call"


class Cell(NamedTuple):
    """What one distinct cell says. `problem` is why some of it was not understood.

    `call` may be a choice of two, such as "I or R", or "" where a system withholds it.
    """

    call: str | None = None
    mic: str | None = None
    zone: float = math.nan
    problem: str = ""


def _call_in(text: str) -> str | None:
    """Return the call in words such as "resistente", "R*" or "Sensitive (S)"."""
    if re.search(r"[0-9?<>=]", text):
        return None
    whole = text.strip(" *!.()")
    key = header_key(whole)
    if call := between_of(whole) or call_of(whole) or call_of(key) or _OTHER_CALLS.get(key):
        return call
    parts = [part for part in re.split(r" *[():-] *", whole) if part]
    calls = set(map(_call_in, parts)) if len(parts) > 1 else set()
    return calls.pop() if len(calls) == 1 else None


@lru_cache(maxsize=8192)
def split_cell(text: str) -> tuple[str | None, str]:
    """Part a cell into its call and the rest.

    >>> split_cell("<=0.5 (S)"), split_cell("Resistant (R)"), split_cell("8")
    (('S', '<=0.5'), ('R', ''), (None, '8'))
    """
    text = plain(text).strip().rstrip("*.")
    if len(text) > 60:
        return None, text
    if text in MISSING or (_NO_RESULT.fullmatch(header_key(text)) and not text.startswith("+")):
        return None, ""
    if call := _call_in(text):
        return call, ""
    for pattern in (_UNIT_FIRST, _NUMBER_FIRST, _WORD_FIRST):
        if (both := pattern.fullmatch(text)) and (call := _call_in(both["word"])):
            return call, both["number"]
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


def evidence(
    texts: list[str], counts: np.ndarray, drug: str = "", own: Mapping[str, str] | None = None
) -> Counter[str]:
    """Count a column's cells as "call", "mic", "zone", "" (either of those two) or "?"."""
    found: Counter[str] = Counter()
    for text, count in zip(texts, counts.tolist(), strict=True):
        call, rest = (own[text.lower()], "") if own and text.lower() in own else split_cell(text)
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


def read_cell(text: str, kind: str, drug: str, own: Mapping[str, str], *, declared: bool) -> Cell:
    """Read a cell whose number, if it has one, is of this kind: "mic", "zone" or "call".

    `own` holds the layout's own words for calls.
    """
    if text.lower() in own:
        return Cell(own[text.lower()])
    call, rest = split_cell(text)
    if not rest:
        return Cell(call)
    if kind == "zone" or rest.endswith("mm"):
        zone = read_zone(rest)
        exact = zone.low == zone.high
        return Cell(call, zone=zone.low) if exact else Cell(call, problem="not an exact zone")
    if kind != "mic":
        return Cell(call, problem=_NO_CALL)
    if not declared and _clue(rest, drug) == "zone":
        return Cell(call, problem="a zone among MICs")
    mic = read_mic(rest, summed=drug == SUMMED_DRUG)
    return Cell(call, mic.text, problem=mic.problem)


class ResultCells:
    """Every distinct cell of a file. Rows point at cells by number, and -1 is a blank."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._cells: list[Cell] = []
        self._texts: list[str] = []
        self._problems: dict[str, tuple[Counter[str], str]] = {}

    def add(
        self, header: str, meaning: str, codes: np.ndarray, texts: list[str], cells: list[Cell]
    ) -> np.ndarray:
        """Take in one column's distinct cells, and return each row's number for its own."""
        odd = [position for position, cell in enumerate(cells) if cell.problem]
        counts = tally(codes, len(cells)) if odd else np.zeros(0, int)
        for position in filter(counts.__getitem__, odd):
            problem = cells[position].problem
            if texts[position][0].isalpha() and not cells[position].call:
                self._account.names[texts[position]] = None
            if problem not in self._problems:
                row = self._account.table.index[np.argmax(codes == position)]
                self._problems[problem] = Counter(), f"row {row}, column {header!r}"
            self._problems[problem][0][texts[position]] += int(counts[position])
        self._account.read(header, meaning, missed=counts[odd].sum(), spent=True)
        blank = [cell == Cell() for cell in cells]
        numbers = np.where(blank, -1, len(self._cells) + np.arange(len(cells)))
        self._cells += cells
        self._texts += texts
        return np.append(numbers, -1).astype(np.min_scalar_type(-len(self._cells) - 1))[codes]

    def given(self, sources: list[np.ndarray]) -> np.ndarray:
        """Mark where any source has a result, or a cell that may be one."""
        real = np.array([cell != Cell("") for cell in self._cells] + [False])
        return np.any([s >= 0 if real[:-1].all() else real[s] for s in sources], axis=0)

    def columns(self, sources: list[np.ndarray], drugs: pd.Categorical) -> dict[str, Any]:
        """Return the drugs, and `mic`, `sir` and any `zone` from the first source with one."""
        cells = [*self._cells, Cell()]

        def first(present: list[bool]) -> np.ndarray:
            chosen, has = sources[-1], np.array(present)
            for source in sources[-2::-1]:
                chosen = np.where(has[source], source, chosen)
            return chosen

        # A final call that is withheld or unreadable is not replaced by the one it overruled.
        called = first([cell.call is not None or cell.problem == _NO_CALL for cell in cells])
        between = [cell.call if cell.call and cell.call not in CALLS else None for cell in cells]
        calls = ["NI" if pair else cell.call for cell, pair in zip(cells, between, strict=True)]
        places = np.array([CALLS.index(call) if call else -1 for call in calls], np.int8)
        mics = relabelled(first([bool(cell.mic) for cell in cells]), [cell.mic for cell in cells])
        columns: dict[str, Any] = {
            "antibiotic": drugs,
            "mic": Mics.of(mics),
            "sir": pd.Categorical.from_codes(places[called], CALLS),
        }
        zones = np.array([cell.zone for cell in cells], np.float32)
        if not np.isnan(zones).all():
            columns["zone"] = zones[first((zones > 0).tolist())]
        if any(between):
            columns["between"] = relabelled(called, between)
        if self._problems:
            odd = [t if c.problem else None for t, c in zip([*self._texts, ""], cells, strict=True)]
            columns["unread"] = relabelled(first([bool(text) for text in odd]), odd)
            self._guard_shares(columns)
        for problem, (found, place) in self._problems.items():
            self._account.notes.add(
                f"Not understood ({problem}), and kept only in the column 'unread': "
                f"{with_counts(found)}. See {place}."
            )
        return columns

    def _guard_shares(self, columns: dict[str, Any]) -> None:
        """Cells that are not understood are seldom a fair sample: they may be every R."""
        sir, drugs = columns["sir"], columns["antibiotic"]
        lost = columns["unread"].notna() & sir.isna() & columns["mic"].isna()
        lost &= np.isnan(columns.get("zone", np.nan))
        words = {w: n for w, n in columns["unread"][lost].value_counts().items() if w[0].isalpha()}
        absent = [call for call in "SR" if not (sir == call).any()]
        if len(absent) == 1 and max(words.values(), default=0) >= _FEWEST_LOST:
            raise InputError(
                f"{self._account.source} has no call that we know as {absent[0]}, but has words "
                f"that we do not know: {with_counts(words)}.",
                f"Say what each means, as in codes={{'word': '{absent[0]}'}}, or 'not tested'.",
                code="calls",
            )
        counts, rows = (
            tally(own, len(drugs.categories)) for own in (drugs.codes[lost], drugs.codes)
        )
        many = (counts >= _FEWEST_LOST) & (counts > _STRAYS * rows)
        if many.any():
            sir[lost & many[drugs.codes]] = "NI"
            self._account.notes.add(
                "So many cells of these drugs are not understood that the rest may mislead, and "
                f"they count as NI: {listed(drugs.categories[many])}."
            )


class Found(NamedTuple):
    """Each result's row in the table, the results' columns, and the tests of each row."""

    rows: np.ndarray
    results: dict[str, Any]
    tests: dict[str, np.ndarray]


def holds_signs(cells: pd.Series) -> bool:
    found = cells.cat.categories
    signs = set(map(plain, found)) - {"na"} if len(found) <= len(SIGNS) else set()
    return bool(signs) and signs <= set(SIGNS)


def with_signs(cells: pd.Series, signs: pd.Series) -> pd.Series:
    """Put each row's sign before its number, unless that has one already."""

    def signed(text: str, sign: str) -> str:
        return sign + text if re.match(r"[\d.,]", text) and sign.lower() not in MISSING else text

    return combined(signed, cells, signs)


def combined(join: Callable[..., str], *columns: pd.Series) -> pd.Series:
    """Make one column of several, by joining each distinct row of their texts. "" is blank."""
    case, first = combinations([column.array.codes for column in columns])
    texts = map(join, *(cell_texts(column.array[first]) for column in columns))
    labels = relabelled(case, [text or None for text in texts])
    return pd.Series(labels, columns[0].index, name=columns[0].name)


def cell_texts(cells: pd.Categorical) -> list[str]:
    return [cell if isinstance(cell, str) else "" for cell in cells]
