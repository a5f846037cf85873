"""Results with a row each, as from NCBI, EBI, BV-BRC and hospital systems."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.numerics.codes import combined
from amrstats.readers.isolates.results import (
    Layout,
    Results,
    assumed_kind,
    cell_texts,
    evidence,
    holds_signs,
    measured_kind,
    read_cell,
    with_signs,
)
from amrstats.reference.mic import SUMMED_DRUG
from amrstats.reference.names import as_antibiotics
from amrstats.reference.vocabulary import Codes
from amrstats.tables.labels import distinct, tally

_ZONE_WORDS = re.compile(r"(?i)^mm$|dis[ck]|kirby|^kb$|zone")
_MIC_WORDS = re.compile(r"(?i)g/m?l|\bmic\b|dilution|e-?test|gradient|strip")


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
    signs = _signs(table, roles)
    results = Results()
    sources = []
    for role in given:
        column = table[roles[role]]
        if role in signs:
            column = with_signs(column, table[signs[role]])
        case, first = combined([column.array.codes, stated, summed])
        texts = cell_texts(column.array[first])
        names = [SUMMED_DRUG if flag else "" for flag in summed[first]]
        kinds = [("", "mic", "zone")[k] for k in stated[first]]
        if role == "zone":
            usual, kinds = "zone", [""] * len(kinds)
        elif role == "sir" and (len(given) > 1 or set(texts) <= {"0", "1", "2", "3", ""}):
            usual, kinds = "call", [""] * len(kinds)
        else:
            found = _unstated(tally(case, len(texts)), texts, names, kinds)
            usual = measured_kind(found, roles[role], "mic" if role == "mic" else "")
            bare = [text for text, kind in zip(texts, kinds, strict=True) if not kind]
            usual = usual or assumed_kind(bare, roles[role])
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
    used = [roles[role] for role in (*given, "antibiotic", "dose") if role in roles]
    return Layout(rows, columns, [*used, *signs.values()], notes + results.notes())


def _signs(table: pd.DataFrame, roles: dict[str, str]) -> dict[str, str]:
    """Return the column of signs for each role that has one. A zone's is never an MIC's."""
    found = [name for name in table.columns if holds_signs(table[name])]
    of_zones = [name for name in found if _ZONE_WORDS.search(name)]
    others = [roles["sign"]] if "sign" in roles else [n for n in found if n not in of_zones]
    if len(others) > 1:
        raise InputError(
            f"Columns {listed(others)} all hold signs. Name the MICs' with columns={{'sign': ...}}."
        )
    signs = dict.fromkeys(("mic", "measurement"), others[0]) if others else {}
    return signs | ({"zone": of_zones[0]} if of_zones else {})


def disk_dose(text: str) -> float:
    """Return the first number of a disk's content, such as `20/10 µg`; NaN if there is none."""
    number = re.search(r"[0-9]{1,6}(?:[.,][0-9]+)?", text)
    return float(number[0].replace(",", ".")) if number else np.nan


def _stated_kinds(table: pd.DataFrame, roles: dict[str, str]) -> np.ndarray:
    """Return 1 where a row's unit, or else its method, says MIC, and 2 where it says zone."""
    stated = np.zeros(len(table), np.int8)
    for role in ("unit", "method"):
        if role in roles:
            codes, texts = distinct(table[roles[role]])
            kinds = [2 if _ZONE_WORDS.search(t) else bool(_MIC_WORDS.search(t)) for t in texts]
            stated = np.where(stated, stated, np.array([*kinds, 0], np.int8)[codes])
    return stated


def _unstated(
    counts: np.ndarray, texts: list[str], drugs: list[str], kinds: list[str]
) -> Counter[str]:
    """Return the evidence of the cells that have no unit or method."""
    found: Counter[str] = Counter()
    for text, drug, kind, count in zip(texts, drugs, kinds, counts, strict=True):
        if not kind:
            found += evidence([text], np.array([count]), drug)
    return found
