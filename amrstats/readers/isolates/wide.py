"""Results with a column for each drug, as in WHONET and ATLAS."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.isolates.columns import BARE_CALL, DrugColumn, drug_column
from amrstats.readers.isolates.results import (
    Layout,
    Results,
    assumed_kind,
    evidence,
    holds_signs,
    measured_kind,
    read_cell,
    split_cell,
    undecided,
    with_signs,
)
from amrstats.reference.antibiotics import antibiotic_name, similar_antibiotic
from amrstats.reference.names import Match, as_antibiotics, matcher
from amrstats.reference.vocabulary import Codes
from amrstats.tables.labels import distinct, relabelled, tally

# A column of results has few distinct cells; one of names or notes is not worth reading.
_MOST_DISTINCT = 2_000
_SAMPLE = 20


class _Test(NamedTuple):
    column: DrugColumn
    codes: np.ndarray
    texts: list[str]
    found: Counter[str]


def _as_test(cells: pd.Series, column: DrugColumn) -> _Test | None:
    """Return a column as results, unless its header and its cells say otherwise."""
    if not column.drug or (len(cells.cat.categories) > _MOST_DISTINCT and not column.known):
        return None
    codes, texts = distinct(cells)
    found = evidence(texts, tally(codes, len(texts)), column.drug)
    filled = found.total()
    if "0" in texts and set(texts) - {"NA"} <= {"0", "1"}:
        return None  # flags, not MICs
    if column.known:
        # One or two letters, such as E or AM, name many things that are not drugs.
        brief = len(column.header) <= 2 and found["call"] + found["mic"] + found["zone"] == 0
        fits = not brief and (found["?"] <= filled / 2 or len(column.header) > 4)
        fits = fits and (found["?"] < filled or column.kind != "" or not filled)
    elif column.kind in ("mic", "zone"):
        fits = found["?"] < filled / 2
    else:
        signed = sum(text[0] in "<>≤≥" for text in texts) > 1 and found["mic"] > 0.5 * filled
        summary = re.search(r"(?i)resist|suscept|phenotype|mdr", column.drug)
        calls = found["call"] > 0.9 * filled and set(texts) != {"I"} and not summary
        fits = calls or (signed and not re.search(r"(?i)\bage|age_", column.header))
    return _Test(column, codes, texts, found) if fits else None


def _kinds(tests: list[_Test]) -> list[str]:
    """Tell each column's numbers as MICs or zones: by header, by values, or by the others."""
    kinds = [
        measured_kind(test.found, test.column.header, test.column.kind)
        if _has_numbers(test)
        else test.column.kind or "call"
        for test in tests
    ]
    others = {kind for kind, test in zip(kinds, tests, strict=True) if not test.column.kind}
    others = others - {"call", ""} or set(kinds) - {"call", ""}
    if "" in kinds and len(others) == 2:
        raise undecided(tests[kinds.index("")].column.header, "could hold MICs or disk zones")
    return [
        kind or min(others, default="") or assumed_kind(test.texts, test.column.header)
        for kind, test in zip(kinds, tests, strict=True)
    ]


def _headers(table: pd.DataFrame, names: list[str], match: Match) -> list[DrugColumn]:
    """Take the headers apart. Each that says only "Interpretation" is for the drug before it."""
    headers = {name: drug_column(name, match) for name in names}
    bare = [
        name
        for name in names
        if BARE_CALL.fullmatch(name)
        and any(split_cell(text)[0] for text in table[name].cat.categories[:_SAMPLE])
    ]
    if len(bare) == 1 and sum(column.known for column in headers.values()) > 1:
        return list(headers.values())  # one call for several drugs is none's own
    before = dict(zip(names[1:], headers.values(), strict=False))
    for name in bare:
        if name not in before or not before[name].known:
            raise InputError(
                f"Column {name!r} holds calls, but follows no known drug. Name each such column "
                "after its drug, as in 'Amikacin interpretation'."
            )
        headers[name] = DrugColumn(name, before[name].drug, True, "call")
    return list(headers.values())


def _near_misses(table: pd.DataFrame, unused: list[DrugColumn]) -> list[str]:
    """Note the columns of measurements whose header is nearly a drug's name."""
    missed = []
    for column in unused:
        texts = table[column.header].cat.categories[:_SAMPLE].tolist()
        found = evidence(texts, np.ones(len(texts), int))
        measured = not column.known and found["?"] < found.total() / 2
        if measured and (close := similar_antibiotic(column.drug)):
            missed.append(f"{column.header!r} (did you mean {close!r}?)")
    advice = "Name them with codes={'yours': 'full name'}, or --code on the command line."
    return [f"Not read, as no drug has the name: {', '.join(missed)}. {advice}"] if missed else []


def _has_numbers(test: _Test) -> bool:
    return test.found["mic"] + test.found["zone"] + test.found[""] > 0


def _signed_column(table: pd.DataFrame, sign: str, headers: list[DrugColumn], match: Match) -> str:
    """Return the column that a column of signs belongs to: its drug's, or else the next."""
    words = re.split(r"[ _.]+", sign)
    drugs = {drug_column(" ".join(p), match).drug for p in (words, words[:-1], words[1:]) if p}
    measured = [
        column
        for column in headers
        if column.kind != "call"
        and any(c[0].isdigit() for c in table[column.header].cat.categories)
    ]
    after = table.columns[table.columns.get_loc(sign) + 1 :][:1]
    own = [column for column in measured if column.drug in drugs]
    own = own or [column for column in measured if column.known and column.header in after]
    if not own:
        raise InputError(
            f"Column {sign!r} holds signs, but it is not clear whose. Name it after its drug, as "
            "in 'Amikacin sign', or remove it."
        )
    return min(own, key=lambda column: column.kind == "zone").header


def wide_layout(table: pd.DataFrame, taken: set[str], codes: Codes | None) -> Layout:
    """Turn each drug's columns into rows. A column of calls joins that drug's measurements."""
    match = matcher(antibiotic_name, codes)
    free = [name for name in table.columns if name not in taken]
    signs = [name for name in free if holds_signs(table[name])]
    headers = _headers(table, [name for name in free if name not in signs], match)
    for sign in signs:
        name = _signed_column(table, sign, headers, match)
        table = table.assign(**{name: with_signs(table[name], table[sign])})
    tests = [test for column in headers if (test := _as_test(table[column.header], column))]
    used = [*signs, *(test.column.header for test in tests)]
    unused = [column for column in headers if column.header not in used]
    if not any(test.found.total() for test in tests):
        raise InputError(
            f"{table.attrs['source']} has no susceptibility results: no column is named after a "
            "drug and holds S/I/R, MICs or zones, and none is named 'antibiotic'. If one lists "
            f"the drugs, give columns={{'antibiotic': ...}}. The columns are "
            f"{listed(table.columns, 20)}."
        )
    results = Results()
    lines: list[tuple[DrugColumn, list[np.ndarray]]] = []
    awaiting_call: dict[str, list[list[np.ndarray]]] = {}
    # Measurements go first, and MICs before zones, so that calls find them.
    ordered = sorted(
        zip(tests, _kinds(tests), strict=True),
        key=lambda pair: (not _has_numbers(pair[0]), pair[1] != "mic"),
    )
    for test, kind in ordered:
        column = test.column
        cells = [read_cell(t, kind, column.drug, declared=bool(column.kind)) for t in test.texts]
        numbers = results.add(table[column.header], test.codes, test.texts, cells)
        waiting = awaiting_call.setdefault(column.drug, [])
        if not _has_numbers(test) and kind == "call" and waiting:
            waiting.pop(0).insert(0, numbers)
        elif test.found.total():
            lines.append((column, [numbers]))
            if _has_numbers(test):
                waiting.append(lines[-1][1])
    lines.sort(key=lambda line: table.columns.get_loc(line[0].header))
    blank = np.full(len(table), -1, np.int8)
    sources = [
        np.stack([own[i] if i < len(own) else blank for _, own in lines]).T.ravel()
        for i in range(max(len(own) for _, own in lines))
    ]
    filled = np.flatnonzero(np.any([source >= 0 for source in sources], axis=0))
    rows = filled // len(lines)
    line = np.tile(np.arange(len(lines), dtype=np.int16), len(table))[filled]
    named = pd.Series(relabelled(line, [column.drug for column, _ in lines]))
    drugs, notes = as_antibiotics(named)
    columns = {"antibiotic": drugs} | results.columns([source[filled] for source in sources])
    doses = np.array([column.dose for column, _ in lines], np.float32)
    if "zone" in columns and not np.isnan(doses).all():
        columns["dose"] = doses[line]
    if passed := [column.header for column in unused if column.known]:
        notes.append(f"Named like drugs, but holding no calls, MICs or zones: {listed(passed)}.")
    return Layout(rows, columns, used, notes + _near_misses(table, unused) + results.notes())
