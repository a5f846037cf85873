"""Results with a column for each drug, as in WHONET, VITEK 2, MicroScan, NARMS and ATLAS."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.isolates.account import Account, share
from amrstats.readers.isolates.drug_headers import DrugColumn, drug_column
from amrstats.readers.isolates.results import (
    Found,
    ResultCells,
    assumed_kind,
    evidence,
    holds_signs,
    measured_kind,
    read_cell,
    split_cell,
    undecided,
    with_signs,
)
from amrstats.readers.table import header_key
from amrstats.reference.antibiotics import antibiotic_label, similar_antibiotic
from amrstats.reference.names import as_antibiotics
from amrstats.tables.labels import distinct, relabelled, tally

# A column of results has few distinct cells; one of names or notes is not worth reading.
_MOST_DISTINCT = 2_000
_NO_DRUG = re.compile(
    r"(?i)type|status|side|area|class|group|categ|code|flag|mdr|pheno|resist|suscept|ward|unit"
    r"|region|overall|summary|marital|setting|esbl|mrsa"
)
_LIKE_A_DRUG = re.compile(
    r"[A-Z][A-Z/]{1,5}[0-9]{0,3}|(?i:ce(f|ph).*|.*(cin|illin|penem|azol)[ae]?)"
)
_CODED_NAME = re.compile(r"(?!HL[CR]?-|MIC-)([A-Z0-9]{1,5})-(.{7,})")
_FEWEST_CODED = 3
_MEANINGS = {"mic": "MIC", "zone": "zone", "call": "call"}


class _Test(NamedTuple):
    column: DrugColumn
    codes: np.ndarray
    texts: list[str]
    found: Counter[str]

    @property
    def has_numbers(self) -> bool:
        return self.found["mic"] + self.found["zone"] + self.found[""] > 0


@dataclass
class _DrugLine:
    """One test of one drug: its measurement, if any, and its calls by rank."""

    column: DrugColumn
    method: str
    measurements: list[np.ndarray] = field(default_factory=list)
    calls: dict[int, np.ndarray] = field(default_factory=dict)
    guideline: str | None = None

    def sources(self) -> list[np.ndarray]:
        return [self.calls[rank] for rank in sorted(self.calls, reverse=True)] + self.measurements


def wide_results(account: Account) -> Found:
    """Turn each drug's columns into rows. A column of calls joins that drug's measurements."""
    table = account.table
    headers = _headers(account)
    signed = _signed_columns(account, headers)
    tests = [
        test
        for column in headers
        if column.header not in account.read_as
        and (test := _as_test(account, signed.get(column.header, table[column.header]), column))
    ]
    results = ResultCells(account)
    lines = _lines(account, tests, results)
    if not lines:
        if flags := [c.header for c in headers if c.known and c.header not in account.read_as]:
            raise InputError(
                f"{account.source} has no susceptibility results: {listed(flags)} are named like "
                "drugs, but hold no S, I, R, MICs or zones. If they hold codes such as 0 and 1, "
                "replace these with S and R."
            )
        raise InputError(
            account.lacks(
                "has no susceptibility results: no column is named after a drug and holds S/I/R, "
                "MICs or zones, and none lists the drugs.",
                "antibiotic",
                "If one does, give columns={'antibiotic': ...}. If they are headed by your own "
                "codes, give codes={'yours': 'full name'}.",
            )
        )
    blank, stacks = np.full(len(table), -1, np.int8), [line.sources() for line in lines]
    sources = [
        np.stack([own[i] if i < len(own) else blank for own in stacks]).T.ravel()
        for i in range(max(map(len, stacks)))
    ]
    filled = np.flatnonzero(results.given(sources))
    line = np.tile(np.arange(len(lines), dtype=np.int16), len(table))[filled]
    drugs, notes = as_antibiotics(pd.Series(relabelled(line, [own.column.drug for own in lines])))
    account.notes += notes
    columns = results.columns([source[filled] for source in sources], drugs)
    doses = np.array([own.column.dose for own in lines], np.float32)
    if "zone" in columns and not np.isnan(doses).all():
        columns["dose"] = doses[line]
    if any(bodies := [own.guideline for own in lines]):
        # A header's guideline says how calls were made. A bare measurement follows none yet.
        guideline = relabelled(np.where(columns["sir"].codes >= 0, line, -1), bodies)
        columns |= {"guideline": guideline} if guideline.notna().any() else {}
    return Found(filled // len(lines), columns, {})


def _headers(account: Account) -> list[DrugColumn]:
    """Take the free headers apart. One that names no drug is for the drug before it."""
    table, own = account.table, account.layout.not_drugs
    names = [name for name in account.unread() if not re.fullmatch(own, header_key(name))]
    # VITEK writes FEP-Cefepime, and then only FEP. Its codes need not be ours.
    pairs = filter(None, map(_CODED_NAME.fullmatch, names))
    local = {
        pair[1]: drug for pair in pairs if (drug := account.drug(pair[0]) or account.drug(pair[2]))
    }
    if len(local) < _FEWEST_CODED:
        local = {
            code: drug for code, drug in local.items() if any(_by_code(code, n) for n in names)
        }

    def match(text: str) -> str | None:
        pair = _CODED_NAME.fullmatch(text)
        if pair and pair[1] in local:
            return account.drug(text) or account.drug(pair[2])
        return local.get(text) or account.drug(text)

    def as_written(name: str) -> str:
        first = re.sub(r" \(\d+\)$|\.\d{1,2}$|\.\.\.\d+$", "", name)
        untitled = re.fullmatch(r"column \d+|Unnamed: \d+", name)
        return "" if untitled else first if first in table else name

    headers = {name: drug_column(name, match, as_written(name)) for name in names}
    bare = [name for name in names if not headers[name].drug and _has_results(table[name])]
    if len(bare) == 1 and sum(column.known for column in headers.values()) > 1:
        return list(headers.values())  # one call for several drugs is none's own
    for name in bare:
        position = table.columns.get_loc(name)
        before = headers.get(table.columns[position - 1]) if position else None
        column = headers[name]
        if before and before.drug and (before.known or _has_results(table[before.header])):
            if column.kind or _has_calls(table[name]) != _has_calls(table[before.header]):
                headers[name] = column._replace(drug=before.drug, known=before.known)
        elif column.kind == "call":
            raise InputError(
                f"Column {name!r} holds calls, but follows no known drug. Name each such column "
                "after its drug, as in 'Amikacin interpretation'."
            )
    return list(headers.values())


def _by_code(code: str, name: str) -> bool:
    return name.startswith(f"{code}-") and drug_column(name, lambda _: None).drug == code


def _has_calls(cells: pd.Series) -> bool:
    return share(cells, lambda text: split_cell(text)[0], 20) > 0.5


def _has_results(cells: pd.Series) -> bool:
    texts = cells.cat.categories[:20].tolist()
    found = evidence(texts, np.ones(len(texts), int))
    return found["?"] < found.total() / 2 or found["call"] > 0


def _signed_columns(account: Account, headers: list[DrugColumn]) -> dict[str, pd.Series]:
    """Join each column of signs to its drug's measurements, or else to the next column."""
    table, joined = account.table, {}
    signs = [column for column in headers if holds_signs(table[column.header])]
    measured = [
        column
        for column in headers
        if column.kind in ("", "mic", "zone")
        and any(text[0].isdigit() for text in table[column.header].cat.categories[:50])
    ]
    for sign in signs:
        words = re.split(r"[ _.]+", sign.header)
        parts = (" ".join(part) for part in (words[:-1], words[1:]) if part)
        drugs = {sign.drug, *(drug_column(part, account.drug).drug for part in parts)} - {""}
        after = table.columns[table.columns.get_loc(sign.header) + 1 :][:1]
        own = [column for column in measured if column.drug in drugs]
        if not own and not sign.known:
            own = [column for column in measured if column.drug and column.header in after]
        if own:
            column = min(own, key=lambda c: (c.kind == "zone") != (sign.method == "zone"))
            joined[column.header] = with_signs(table[column.header], table[sign.header])
        elif not sign.known:
            raise InputError(
                f"Column {sign.header!r} holds signs, but it is not clear whose. Name it after its "
                "drug, as in 'Amikacin sign', or remove it."
            )
        account.read(sign.header, f"{column.drug if own else sign.drug} sign", spent=True)
    return joined


def _as_test(account: Account, cells: pd.Series, column: DrugColumn) -> _Test | None:
    """Return a column as results, unless its header and its cells say otherwise."""
    if not column.drug or column.kind == "derived":
        return None
    if len(cells.cat.categories) > _MOST_DISTINCT and not column.known:
        return None
    codes, texts = distinct(cells)
    found = evidence(texts, tally(codes, len(texts)), column.drug, account.calls)
    filled = found.total()
    if "0" in texts and {text for text in texts if split_cell(text)[1]} <= {"0", "1"}:
        return None  # flags, not MICs
    if column.known:
        # One or two letters, such as E or AM, name many things that are not drugs.
        brief = len(column.header) <= 2 and filled and found["?"] + found[""] == filled
        fits = not brief and (found["?"] <= filled / 2 or len(column.header) > 4)
        fits = fits and (found["?"] < filled or column.kind != "" or not filled)
    elif _NO_DRUG.search(column.drug):
        fits = False
    elif column.kind in _MEANINGS:
        fits = found["?"] < filled / 2 and (column.kind != "call" or found["call"] > filled / 2)
    else:
        calls = Counter(split_cell(text)[0] for text in texts)
        likely = _LIKE_A_DRUG.fullmatch(column.drug) or similar_antibiotic(column.drug)
        ends = bool(calls["S"]) + bool(calls["R"])
        fits = found["call"] > 0.9 * filled and ends >= (1 if likely else 2)
    return _Test(column, codes, texts, found) if fits else None


def _kinds(tests: list[_Test]) -> list[str]:
    """Tell each column's numbers as MICs or zones: by header, by values, or by the others."""
    silent = [test for test in tests if test.has_numbers and not test.column.kind]
    numbers = {split_cell(text)[1] for test in silent for text in test.texts} - {""}
    if numbers & {"0", "3"} and numbers <= {"0", "1", "2", "3", "9"}:
        raise InputError(
            f"Column {silent[0].column.header!r} and those like it hold only {sorted(numbers)}, "
            "which look like codes for S, I and R. Replace them with those letters. If they are "
            "MICs, put 'MIC' in their headers."
        )
    kinds = [
        measured_kind(test.found, test.column.header, test.column.kind)
        if test.has_numbers
        else test.column.kind or "call"
        for test in tests
    ]
    others = {kind for kind, test in zip(kinds, tests, strict=True) if not test.column.kind}
    others = others - {"call", "sign", ""} or set(kinds) - {"call", "sign", ""}
    if "" in kinds and len(others) == 2:
        raise undecided(tests[kinds.index("")].column.header, "could hold MICs or disk zones")
    return [
        kind or min(others, default="") or assumed_kind(test.texts, test.column.header)
        for kind, test in zip(kinds, tests, strict=True)
    ]


def _lines(account: Account, tests: list[_Test], results: ResultCells) -> list[_DrugLine]:
    """Read the columns, and put those of one test together."""
    lines: list[_DrugLine] = []
    # Measurements go first, and MICs before zones, so that calls find them.
    ordered = sorted(
        zip(tests, _kinds(tests), strict=True),
        key=lambda pair: (not pair[0].has_numbers, pair[1] != "mic"),
    )
    for test, kind in ordered:
        column, words = test.column, account.calls
        cells = [
            read_cell(text, kind, column.drug, words, declared=bool(column.kind))
            for text in test.texts
        ]
        is_call = not test.has_numbers and (kind == "call" or test.found["call"] > 0)
        meaning = f"{column.drug} {_MEANINGS.get('call' if is_call else kind, kind)}"
        numbers = results.add(column.header, meaning, test.codes, test.texts, cells)
        if column.written:
            account.names[column.written] = column.drug if column.known else None
        if not test.found.total():
            continue
        free = [
            line
            for line in lines
            if is_call
            and (line.column.drug, column.rank in line.calls) == (column.drug, False)
            and column.method in ("", line.method)
        ]
        line = free[0] if free else _DrugLine(column, column.method if is_call else kind)
        lines += [] if free else [line]
        line.guideline = column.guideline or line.guideline
        if is_call:
            line.calls[column.rank] = numbers
        else:
            line.measurements.append(numbers)
    for line in lines:
        code = line.column.header[:3]
        usual = antibiotic_label(code)
        if line.column.known and usual and not antibiotic_label(line.column.drug):
            account.notes.add(
                f"In {account.layout.name}, {code} is {line.column.drug}, and was read so. Other "
                f"systems use it for {usual}."
            )
    return sorted(lines, key=lambda line: account.table.columns.get_loc(line.column.header))
