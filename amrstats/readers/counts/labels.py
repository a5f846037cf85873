"""Pathogens, antibiotics and specimens as people spell them."""

import re
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import organism_name
from amrstats.tables.labels import distinct, relabelled, spelling, usual_spellings

UNSPECIFIED = "Unspecified"


def parse_labels(cells: pd.Series, part: str) -> tuple[pd.Categorical, list[str]]:
    """Give all spellings of one pathogen, antibiotic or specimen the commonest, and say so."""
    codes, found = distinct(cells)
    labels = [" ".join(str(label).split()) for label in found] + [""] * (-1 in codes)
    if part != "specimen" and "" in labels:
        blank = cells[np.array(labels)[codes] == ""]
        raise InputError(
            f"Column {cells.name!r} is blank in {first_rows(blank)}. Fill in every row."
        )
    written = pd.Index([label or UNSPECIFIED for label in labels], dtype=object)
    codes = codes.astype(int) % len(labels)
    # A remark on a drug, as in "Oxacillin (MRSA)", need not hold for another pathogen's rows.
    remarked = np.array([part == "antibiotic" and "(" in label for label in labels])
    # Of two that are used equally, the first is taken.
    handicap = len(codes) * remarked + np.arange(len(labels)) / len(labels)
    usual = written[usual_spellings(written.tolist(), codes, partial(meaning, part=part), handicap)]
    notes = [
        f"read {listed(written[(usual == label) & (written != label)].unique())} as {label!r}."
        for label in usual[usual != written].unique()
    ]
    notes += _kept_apart(usual.unique()) if part == "pathogen" else []
    return relabelled(codes, usual.tolist()), notes


def meaning(label: str, part: str) -> str:
    """Return what all spellings of one pathogen, antibiotic or specimen share."""
    if part == "antibiotic":
        label = antibiotic_name(label) or label
    # organism_name drops strains and phenotypes, and MRSA must not be pooled with S. aureus.
    elif part == "pathogen" and (name := organism_name(label)):
        given, full = _words(label), _words(name)
        shortened = given and given[1:] == full[1:] and full[0].startswith(given[0])
        if shortened or _is_species_code(label, name):
            label = name
    return spelling(label).replace(" ", "")


def _is_species_code(label: str, name: str) -> bool:
    """Tell a code of the name's own letters, such as "efm" or "ESCCOL", from a phenotype's."""
    genus, *species = _words(name)
    if not (species and label.isalpha()):
        return False
    code = label.casefold()
    # In capitals, three letters may be a phenotype: CPE is not C. perfringens.
    short = len(code) == 3 and not label.isupper() and re.match(".*".join(code[1:]), species[0])
    return code == genus[:3] + species[0][:3] or bool(short and code[0] == genus[0])


def _words(organism: str) -> list[str]:
    return [w for w in re.findall(r"[^\s._]+", organism.casefold()) if w not in ("sp", "spp")]


def _kept_apart(pathogens: pd.Index) -> list[str]:
    labels = defaultdict(list)
    for label in pathogens:
        labels[organism_name(label)].append(label)
    return [
        f"kept {listed(sorted(alike))} apart, though each is {name}. To pool them, name them alike."
        for name, alike in labels.items()
        if name and len(alike) > 1
    ]
