"""Results with a row each, as from Phoenix, NCBI, EBI, BV-BRC and hospital systems."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.isolates.account import Account
from amrstats.readers.isolates.columns import LONG
from amrstats.readers.isolates.drug_headers import drug_column
from amrstats.readers.isolates.layouts import INTERPRETED
from amrstats.readers.isolates.mechanisms import mechanism_named, outcomes
from amrstats.readers.isolates.results import (
    Found,
    ResultCells,
    assumed_kind,
    cell_texts,
    evidence,
    holds_signs,
    measured_kind,
    read_cell,
    with_signs,
)
from amrstats.readers.table import header_key
from amrstats.reference.antibiotics import antibiotic_label
from amrstats.reference.mic import MISSING, SUMMED_DRUG
from amrstats.reference.names import as_antibiotics
from amrstats.tables.labels import by_label, combinations, distinct, recoded, tally

_ZONE_WORDS = re.compile(r"(?i)^mm$|dis[ckq]|kirby|^kb$|zone|diffus")
_MIC_WORDS = re.compile(r"(?i)g/m?l|\b(mic|cmi|cim)\b|dilu[tc]i|e-?test|gradient|strip")
_KINDS = ("", "mic", "zone")


def long_results(account: Account, *, own_calls: bool) -> Found:
    """Read the columns of calls and measurements, with their signs, units and methods.

    With `own_calls`, the user has named the column of calls, and no other counts.
    """
    table, roles = account.table, account.roles
    given = [("sir", name) for name in _call_columns(account, own_calls)]
    given += [(role, roles[role]) for role in ("mic", "zone", "measurement") if role in roles]
    if not given:
        raise InputError(
            account.lacks(
                f"names drugs in {roles['antibiotic']!r}, but no column of results was found.",
                "sir",
                "Give columns={'sir': ...}, {'mic': ...} or {'zone': ...}.",
            )
        )
    tests = _tests(account, [name for _, name in given])
    of_drugs = np.all([found < 0 for found in tests.values()], axis=0) if tests else None
    drugs = _drugs(account, of_drugs)
    stated = _stated_kinds(account)
    summed = np.asarray(drugs == SUMMED_DRUG).view(np.int8)
    signs = _signs(account)
    alone = given[-1][0] == "sir"
    results, sources = ResultCells(account), []
    for role, header in given:
        column = table[header] if of_drugs is None else table[header].where(of_drugs)
        if role in signs:
            column = with_signs(column, table[signs[role]])
        case, texts, names, kinds = _cases(
            column, stated, summed, role in ("mic", "measurement") or alone
        )
        if role == "zone":
            usual = "zone"
        elif role == "sir" and (not alone or set(texts) <= {"0", "1", "2", "3", ""}):
            usual, kinds = "call", [""] * len(kinds)
        else:
            found = _unstated(tally(case, len(texts)), texts, names, kinds)
            usual = measured_kind(found, header, "mic" if role == "mic" else "")
            bare = [text for text, kind in zip(texts, kinds, strict=True) if not kind]
            usual = usual or assumed_kind(bare, header)
        words = account.calls
        cells = [
            read_cell(text, kind or usual, name, words, declared=bool(kind) or role == "mic")
            for text, name, kind in zip(texts, names, kinds, strict=True)
        ]
        sources.append(results.add(header, role, case, texts, cells))
    _mark_repeats(account, [header for _, header in given])
    # Our own file's rows may have nothing left but the laboratory's cell and the reason.
    keep = drugs.codes >= 0 if account.layout is INTERPRETED else results.given(sources)
    keep &= account.notes.leave_out(keep & (drugs.codes < 0), "results that name no drug")
    rows = np.flatnonzero(keep)
    if not keep.all():
        drugs, sources = drugs[rows].remove_unused_categories(), [own[rows] for own in sources]
    columns = results.columns(sources, drugs)
    if "dose" in roles:
        columns["dose"] = by_label(account.cells("dose"), disk_dose, np.nan, np.float32)[rows]
        account.spent.add(roles["dose"])
    return Found(rows, columns, tests)


def _mark_repeats(account: Account, headers: list[str]) -> None:
    """Account for other columns of results that only say again what one of these does."""
    spellings = {name for role in ("sir", "mic", "zone", "measurement") for name in LONG[role]}
    for name in account.unread():
        if header_key(name) not in spellings:
            continue
        own = account.table[name].array.codes
        for header in headers:
            read = account.table[header].array.codes
            follows = len(combinations([read, own])[1]) == len(combinations([read])[1])
            if follows and len(account.table[name].cat.categories) > 1:
                account.read(name, f"repeats {header}")


def _cases(
    column: pd.Series, stated: np.ndarray, summed: np.ndarray, measured: bool
) -> tuple[np.ndarray, list[str], list[str], list[str]]:
    """Number a column's distinct readings, and give each one's text, drug and stated kind."""
    if not measured or not (stated.any() or summed.any()):
        case, texts = distinct(column)
        return case, texts, [""] * len(texts), [""] * len(texts)
    case, first = combinations([column.array.codes, stated, summed], sort=False)
    drugs = [SUMMED_DRUG if flag else "" for flag in summed[first]]
    return case, cell_texts(column.array[first]), drugs, [_KINDS[k] for k in stated[first]]


def _call_columns(account: Account, own_calls: bool) -> list[str]:
    """Return the columns of calls. An instrument's final call comes before its first."""
    if "sir" not in account.roles or own_calls:
        return [account.roles["sir"]] if own_calls else []
    chosen = drug_column(account.roles["sir"], account.drug)
    others = (drug_column(name, account.drug) for name in account.unread())
    calls = [chosen, *(c for c in others if c.kind == "call" and not c.drug)]
    ranked = {column.rank: column.header for column in reversed(calls)}
    return [ranked[rank] for rank in sorted(ranked, reverse=True)]


def _tests(account: Account, headers: list[str]) -> dict[str, np.ndarray]:
    """Read the rows that give a test, such as ESBL, in place of a drug."""
    named = recoded(account.cells("antibiotic"), mechanism_named)
    if named.categories.empty:
        return {}
    found = np.max([outcomes(account.table[name]) for name in headers], axis=0)
    return {test: np.where(named == test, found, -1) for test in named.categories}


def _drugs(account: Account, rows: np.ndarray | None) -> pd.Categorical:
    cells = account.cells("antibiotic")
    blanks = [text for text in cells.cat.categories if text.lower() in MISSING]
    cells = cells.cat.remove_categories(blanks) if blanks else cells
    drugs, notes = as_antibiotics(cells if rows is None else cells.where(rows), None, account.drug)
    account.notes += notes
    account.names |= {t: account.drug(t) for t in cells.cat.categories if not mechanism_named(t)}
    missed = drugs.isin([name for name in drugs.categories if not antibiotic_label(name)]).sum()
    account.read(str(cells.name), "antibiotic", missed=missed, spent=True)
    return drugs


def _signs(account: Account) -> dict[str, str]:
    """Return the column of signs for each role that has one. A zone's is never an MIC's."""
    roles = account.roles
    found = [name for name in account.unread() if holds_signs(account.table[name])]
    of_zones = [name for name in found if _ZONE_WORDS.search(name)]
    others = [roles["sign"]] if "sign" in roles else [n for n in found if n not in of_zones]
    if len(others) > 1:
        raise InputError(
            f"Columns {listed(others)} all hold signs.",
            "Name the MICs' with columns={'sign': ...}.",
            code="column",
            role="sign",
        )
    signs = dict.fromkeys(("mic", "measurement"), others[0]) if others else {}
    signs |= {"zone": of_zones[0]} if of_zones else {}
    for name in signs.values():
        account.read(name, "sign", spent=True)
    return signs


def disk_dose(text: str) -> float:
    """Return the first number of a disk's content, such as `20/10 µg`; NaN if there is none."""
    number = re.search(r"[0-9]{1,6}(?:[.,][0-9]+)?", text)
    return float(number[0].replace(",", ".")) if number else np.nan


def _stated_kinds(account: Account) -> np.ndarray:
    """Return 1 where a row's unit, or else its method, says MIC, and 2 where it says zone."""
    stated = np.zeros(len(account.table), np.int8)
    for role in ("unit", "method"):
        if role in account.roles:
            stated = np.where(stated, stated, by_label(account.cells(role), _kind, 0, np.int8))
    return stated


def _kind(text: str) -> int:
    is_zone = _ZONE_WORDS.search(text) and "gradient" not in text.lower()
    return _KINDS.index("zone" if is_zone else "mic" if _MIC_WORDS.search(text) else "")


def _unstated(
    counts: np.ndarray, texts: list[str], drugs: list[str], kinds: list[str]
) -> Counter[str]:
    """Return the evidence of the cells that have no unit or method."""
    found: Counter[str] = Counter()
    for text, drug, kind, count in zip(texts, drugs, kinds, counts, strict=True):
        if not kind:
            found += evidence([text], np.array([count]), drug)
    return found
