"""Warnings about the columns that were not read, but look like results."""

import re

import pandas as pd

from amrstats.checks import listed
from amrstats.errors import Message
from amrstats.readers.isolates.account import Account, sample
from amrstats.readers.isolates.drug_headers import drug_column
from amrstats.readers.isolates.results import evidence, split_cell
from amrstats.readers.table import header_key
from amrstats.reference.antibiotics import similar_antibiotic
from amrstats.reference.mic import exact_step, read_mic
from amrstats.reference.names import NAME_THEM

# Numbers under these headers fall among MICs and zones by chance.
_MEASURES = re.compile(
    r"(?i)age|day|month|week|year|hour|time|weight|height|bmi|temp|stay|code|num|count|score|level"
    r"|group|type|seq|visit|index|idx|row|ward|bed|room|id\b|\b(no|n|los|arm|st)\b"
)
_CODE = re.compile(r"[A-Za-z/]{1,5}[0-9]{0,3}")
_MOST_NAMED = 30


def warn_of_unread(account: Account) -> None:
    """Name every column that was passed over although it may hold results."""
    unknown, derived, named, others = (list[str]() for _ in range(4))
    for name in account.unread():
        if re.fullmatch(account.layout.not_drugs, header_key(name)):
            continue
        column, cells = drug_column(name, account.drug), account.table[name]
        if column.known and len(cells.cat.categories):
            (derived if column.kind == "derived" else named).append(name)
        elif _looks_like_results(cells, bool(column.kind) or _has_a_drug(name, account)):
            (others if "antibiotic" in account.roles or not column.drug else unknown).append(name)
    account.names |= {drug_column(name, account.drug).written: None for name in unknown}
    if unknown:
        shown = ", ".join(map(_with_hint, unknown[:_MOST_NAMED]))
        more = f" and {len(unknown) - _MOST_NAMED} more" * (len(unknown) > _MOST_NAMED)
        cause = f"Not read, though they look like results, as no drug has the name: {shown}{more}."
        account.notes.add(Message(cause, NAME_THEM, code="codes"))
    for names, why in (
        (others, "Not read, though they look like results"),
        (named, "Not read, though named like drugs"),
        (derived, "Not read, being predictions or logarithms"),
    ):
        if names:
            account.notes.add(f"{why}: {listed(names, _MOST_NAMED)}.")


def _has_a_drug(name: str, account: Account) -> bool:
    """Tell whether a header may be a drug's code, or has a drug among its words."""
    words = re.findall(r"[^\W_]{3,}", name)
    return bool(_CODE.fullmatch(name)) or any(map(account.drug, words))


def _with_hint(name: str) -> str:
    close = similar_antibiotic(drug_column(name, lambda _: None).drug)
    return f"{name!r} (did you mean {close!r}?)" if close else repr(name)


def _looks_like_results(cells: pd.Series, code_like: bool) -> bool:
    texts, counts = sample(cells)
    texts, counts = texts[:200], counts[:200]
    found = evidence(texts, counts)
    filled = found.total()
    if found["?"] >= filled / 2:
        return False
    if any(split_cell(text)[0] in ("S", "R") for text in texts):
        return True
    if code_like and any(split_cell(text)[0] for text in texts):
        return True
    numbers = {rest for _, rest in map(split_cell, texts) if re.search(r"\d", rest)}
    if _MEASURES.search(str(cells.name).replace("_", " ")) or numbers <= {"0", "1"}:
        return False
    if code_like or similar_antibiotic(str(cells.name)):
        return True
    mics = [read_mic(number).text or "" for number in numbers]
    dilutions = [m for m in mics if m and (m[0] in "<>" or "-" in m or _is_dilution(m))]
    zones = found["zone"] + found[""] > 0.9 * filled and len(numbers) > 3
    return zones or (len(dilutions) > max(0.8 * len(numbers), 1) and bool(numbers - {"1", "2"}))


def _is_dilution(number: str) -> bool:
    return float(exact_step(float(number))).is_integer()
