"""Named kinds of resistance: MRSA and its like, WHO's priority list, and the categories of MDR."""

from functools import cache
from typing import NamedTuple

from amrstats.reference.antibiotics import antibiotic_class, antibiotic_name
from amrstats.reference.rules import Scope, drugs_of
from amrstats.reference.vocabulary import packaged_rows


class Definition(NamedTuple):
    """Organisms that have a phenotype if they resist any of some drugs, or pass a test."""

    scope: Scope
    antibiotics: frozenset[str]
    test: str


def _definitions(file: str, *keys: str) -> dict[tuple[str, ...], list[Definition]]:
    found: dict[tuple[str, ...], list[Definition]] = {}
    for row in packaged_rows(file):
        own = Definition(Scope.of(row["organism"]), drugs_of(row["antibiotics"]), row["test"])
        found.setdefault(tuple(row[key] for key in keys), []).append(own)
    return found


@cache
def named_phenotypes() -> dict[str, list[Definition]]:
    """Return the definitions of mrsa, vre, third_generation and carbapenem."""
    return {key[0]: own for key, own in _definitions("phenotypes.csv", "phenotype").items()}


@cache
def priority_list() -> dict[tuple[str, ...], list[Definition]]:
    """Return WHO's list of 2024 by priority, pathogen and resistance, the most urgent first."""
    return _definitions("priority_pathogens.csv", "priority", "pathogen", "resistance")


def who_priority(organism: str, antibiotic: str | None = None) -> str:
    """Return "critical", "high" or "medium" for a pair on WHO's list of 2024, or else "".

    The drug may be a class. With none, the organism's highest priority is given.

    >>> who_priority("kpn", "meropenem"), who_priority("S. aureus"), who_priority("eco", "CIP")
    ('critical', 'high', '')
    """
    drug = antibiotic and (antibiotic_name(antibiotic) or antibiotic)
    for (priority, *_), definitions in priority_list().items():
        for scope, drugs, _ in definitions:
            listed = drug is None or drug in drugs or drug in map(antibiotic_class, drugs)
            if listed and scope.holds(organism):
                return priority
    return ""


@cache
def mdr_categories() -> list[tuple[Scope, list[frozenset[str]]]]:
    """Return the categories of Magiorakos (2012). An agent is one drug, or several equal ones."""
    rows = packaged_rows("mdr_categories.csv")
    return [(Scope.of(r["organism"]), list(map(drugs_of, r["agents"].split()))) for r in rows]
