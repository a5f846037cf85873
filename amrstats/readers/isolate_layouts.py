"""The two layouts of results: a column for each drug, and a row for each result."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.isolate_columns import DrugColumn, drug_column
from amrstats.readers.isolate_results import (
    Results,
    evidence,
    measured_kind,
    read_cell,
    undecided,
)
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.mic import MISSING, SUMMED_DRUG
from amrstats.reference.names import as_antibiotics, matcher
from amrstats.reference.vocabulary import Codes, combined, distinct, relabelled, tally

_ZONE_WORDS = re.compile(r"(?i)^mm$|dis[ck]|kirby|^kb$|zone")
_MIC_WORDS = re.compile(r"(?i)g/m?l|\bmic\b|dilution|e-?test|gradient|strip")
# A column of results has few distinct cells; one of names or notes is not worth reading.
_MOST_DISTINCT = 2_000


class Layout(NamedTuple):
    """Each result's row in the table, its columns, and the table's columns that were used up."""

    rows: np.ndarray
    results: dict[str, object]
    used: list[str]
    notes: list[str]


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
        calls = found["call"] > 0.9 * filled and set(texts) != {"I"}
        fits = calls or (signed and not re.search(r"(?i)\bage|age_", column.header))
    return _Test(column, codes, texts, found) if fits else None


def _kinds(tests: list[_Test]) -> list[str]:
    """Tell each column's numbers as MICs or zones: by header, by values, or by the others."""
    kinds = [
        test.column.kind
        or (measured_kind(test.found, test.column.header) if _has_numbers(test) else "call")
        for test in tests
    ]
    others = {kind for kind, test in zip(kinds, tests, strict=True) if not test.column.kind}
    others = others - {"call", ""} or set(kinds) - {"call", ""}
    if "" in kinds and len(others) == 2:
        raise undecided(tests[kinds.index("")].column.header, "could hold MICs or disk zones")
    return [kind or min(others, default="mic") for kind in kinds]


def _has_numbers(test: _Test) -> bool:
    return test.found["mic"] + test.found["zone"] + test.found[""] > 0


def wide_layout(table: pd.DataFrame, taken: set[str], codes: Codes | None) -> Layout:
    """Turn each drug's columns into rows. A column of calls joins that drug's measurements."""
    match = matcher(antibiotic_name, codes)
    headers = [drug_column(name, match) for name in table.columns if name not in taken]
    tests = [test for column in headers if (test := _as_test(table[column.header], column))]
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
    blank = np.full(len(table), -1, np.int32)
    sources = [
        np.column_stack([own[i] if i < len(own) else blank for _, own in lines]) for i in (0, 1)
    ]
    filled = (sources[0] >= 0) | (sources[1] >= 0)
    rows, line = np.nonzero(filled)
    named = pd.Series(relabelled(line, [column.drug for column, _ in lines]))
    drugs, notes = as_antibiotics(named)
    columns = {"antibiotic": drugs} | results.columns([source[filled] for source in sources])
    doses = np.array([column.dose for column, _ in lines], np.float32)
    if "zone" in columns and not np.isnan(doses).all():
        columns["dose"] = doses[line]
    used = [test.column.header for test in tests]
    if passed := [c.header for c in headers if c.known and c.header not in used]:
        notes.append(f"Named like drugs, but holding no calls, MICs or zones: {listed(passed)}.")
    return Layout(rows, columns, used, notes + results.notes())


def long_layout(table: pd.DataFrame, roles: dict[str, str], codes: Codes | None) -> Layout:
    """Read the columns of calls and measurements, with their signs, units and methods."""
    given = [role for role in ("sir", "mic", "zone", "measurement") if role in roles]
    if not given:
        raise InputError(
            f"{table.attrs['source']} names drugs in {roles['antibiotic']!r}, but no column of "
            "results was found. Give columns={'sir': ...}, {'mic': ...} or {'zone': ...}. The "
            f"columns are {listed(table.columns, 20)}."
        )
    drugs, notes = as_antibiotics(table[roles["antibiotic"]], codes)
    stated = _stated_kinds(table, roles)
    summed = np.asarray(drugs == SUMMED_DRUG).view(np.int8)
    signs = table[roles["sign"]].array if "sign" in roles else None
    results = Results()
    sources = []
    for role in given:
        column = table[roles[role]]
        keys = [column.array.codes, stated, summed, *([] if signs is None else [signs.codes])]
        case, first = combined(keys)
        texts = _texts(column.array[first])
        if signs is not None and role in ("mic", "measurement"):
            texts = list(map(_signed, _texts(signs[first]), texts))
        names = [SUMMED_DRUG if flag else "" for flag in summed[first]]
        kinds = [("", "mic", "zone")[k] for k in stated[first]]
        if role in ("mic", "zone"):
            usual = role
        elif role == "sir" and (len(given) > 1 or set(texts) <= {"0", "1", "2", "3", ""}):
            usual, kinds = "call", [""] * len(kinds)
        else:
            usual = _usual(column, case, texts, names, kinds)
        if role == "zone":
            kinds = [role] * len(kinds)
        cells = [
            read_cell(text, kind or usual, name, declared=bool(kind) or role == "mic")
            for text, name, kind in zip(texts, names, kinds, strict=True)
        ]
        sources.append(results.add(column, case, texts, cells))
    keep = np.any([source >= 0 for source in sources], axis=0) & (drugs.codes >= 0)
    if "Evidence" in table:  # BV-BRC mixes predictions from genomes with measurements
        predicted = keep & (table["Evidence"] == "Computational Method").to_numpy()
        keep &= ~predicted
        if predicted.any():
            notes.append(f"{predicted.sum():,} results were predicted, not measured.")
    rows = np.flatnonzero(keep)
    columns = {"antibiotic": drugs[rows].remove_unused_categories() if not keep.all() else drugs}
    columns |= results.columns([source[rows] for source in sources])
    if "dose" in roles:
        doses, texts = distinct(table[roles["dose"]])
        columns["dose"] = np.array([*map(disk_dose, texts), np.nan], np.float32)[doses[rows]]
    used = [roles[role] for role in (*given, "antibiotic", "sign", "dose") if role in roles]
    return Layout(rows, columns, used, notes + results.notes())


def disk_dose(text: str) -> float:
    """Return the first number of a disk's content, such as `20/10 µg`; NaN if there is none."""
    number = re.search(r"[0-9]{1,6}(?:[.,][0-9]+)?", text)
    return float(number[0].replace(",", ".")) if number else np.nan


def _texts(cells: pd.Categorical) -> list[str]:
    return [cell if isinstance(cell, str) else "" for cell in cells]


def _signed(sign: str, text: str) -> str:
    bare = text[:1].isdigit() or text[:1] in (".", ",")
    return sign + text if bare and sign.lower() not in MISSING else text


def _stated_kinds(table: pd.DataFrame, roles: dict[str, str]) -> np.ndarray:
    """Return 1 where a row's unit, or else its method, says MIC, and 2 where it says zone."""
    stated = np.zeros(len(table), np.int8)
    for role in ("unit", "method"):
        if role in roles:
            codes, texts = distinct(table[roles[role]])
            kinds = [2 if _ZONE_WORDS.search(t) else bool(_MIC_WORDS.search(t)) for t in texts]
            stated = np.where(stated, stated, np.array([*kinds, 0], np.int8)[codes])
    return stated


def _usual(
    column: pd.Series, case: np.ndarray, texts: list[str], drugs: list[str], kinds: list[str]
) -> str:
    """Tell by their values what the numbers with no unit or method are."""
    found: Counter[str] = Counter()
    for text, drug, kind, count in zip(texts, drugs, kinds, tally(case, len(texts)), strict=True):
        if not kind:
            found += evidence([text], np.array([count]), drug)
    return measured_kind(found, str(column.name)) or "mic"
