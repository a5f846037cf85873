"""Pathogens, antibiotics and specimens as people spell them."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import organism_name
from amrstats.tables.labels import distinct, relabelled, spelling

UNSPECIFIED = "Unspecified"


def parse_labels(cells: pd.Series, part: str) -> tuple[pd.Categorical, list[str]]:
    """Give all spellings of one pathogen, antibiotic or specimen the commonest, and say so."""
    blank_is = UNSPECIFIED if part == "specimen" else None
    codes, found = distinct(cells)
    spellings = [" ".join(str(label).split()) or blank_is for label in found] + [blank_is]
    codes = np.where(codes < 0, len(found), codes.astype(int))
    if (blank := np.array([label is None for label in spellings])[codes]).any():
        raise InputError(
            f"Column {cells.name!r} is blank in {first_rows(cells[blank])}. Fill in every row."
        )
    uses = np.bincount(codes, minlength=len(spellings))
    commonest: dict[str, str] = {}
    chosen, merged = list(spellings), defaultdict[str, dict[str, None]](dict)
    # A remark on a drug, as in "Oxacillin (MRSA)", need not hold for another pathogen's rows.
    remarked = np.array([part == "antibiotic" and "(" in str(label) for label in spellings])
    for position in np.lexsort([-uses, remarked, uses == 0])[: np.count_nonzero(uses)]:
        label = str(spellings[position])
        chosen[position] = usual = commonest.setdefault(meaning(label, part), label)
        if usual != label:
            merged[usual][label] = None
    notes = [f"read {listed(others)} as {usual!r}." for usual, others in merged.items()]
    if part == "pathogen":
        notes += _kept_apart(list(commonest.values()))
    return relabelled(codes, chosen), notes


def meaning(label: str, part: str) -> str:
    """Return what all spellings of one pathogen, antibiotic or specimen share."""
    if part == "antibiotic":
        label = antibiotic_name(label) or label
    # organism_name drops strains and phenotypes, and MRSA must not be pooled with S. aureus.
    elif part == "pathogen" and (name := organism_name(label)):
        given, full = _words(label), _words(name)
        if given and given[1:] == full[1:] and full[0].startswith(given[0]):
            label = name
    return spelling(label).replace(" ", "")


def _words(organism: str) -> list[str]:
    return [w for w in re.findall(r"[^\s._]+", organism.casefold()) if w not in ("sp", "spp")]


def _kept_apart(pathogens: list[str]) -> list[str]:
    labels = defaultdict(list)
    for label in pathogens:
        labels[organism_name(label)].append(label)
    return [
        f"kept {listed(sorted(alike))} apart, though each is {name}. To pool them, name them alike."
        for name, alike in labels.items()
        if name and len(alike) > 1
    ]
