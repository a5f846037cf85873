"""Expected (intrinsic) resistance, after EUCAST's expected resistant phenotypes."""

from functools import cache, lru_cache

from amrstats.reference.antibiotics import antibiotic_name, class_members
from amrstats.reference.organisms import lineage
from amrstats.reference.vocabulary import items, packaged_rows


@cache
def _rules() -> list[tuple[set[str], set[str], set[str]]]:
    return [
        (
            set(items(row["organism"])),
            set(items(row["excluding"])),
            {
                drug
                for entry in items(row["antibiotics"])
                for drug in class_members(entry) or [antibiotic_name(entry) or entry]
            },
        )
        for row in packaged_rows("expected_resistance.csv")
    ]


@lru_cache(maxsize=4096)
def expected_resistance(organism: str) -> frozenset[str]:
    """Return the drugs that an organism resists by nature; none if it is unknown.

    >>> "Ampicillin" in expected_resistance("Klebsiella pneumoniae")
    True
    """
    groups = set(lineage(organism))
    return frozenset(
        drug
        for within, excluded, drugs in _rules()
        if groups & within and not groups & excluded
        for drug in drugs
    )


def is_expected_resistant(organism: str, antibiotic: str) -> bool:
    """Tell whether an organism resists a drug by nature. Both may be names or codes."""
    return antibiotic_name(antibiotic) in expected_resistance(organism)
