"""Expert and surrogate rules: what one result of an isolate says about other drugs.

The rules are the rows of `data/expert_rules.csv`, and are applied from the top down:

organism
    Organisms or groups, joined by `|`. "not X" takes some away.
when
    Tests joined by "or" or "and"; empty for always. `OXA|FOX=R` holds if any of them is R, and
    `OXA|FOX=S` if all that were tested are S. `esbl=+` asks a column of the isolate.
antibiotics, call
    The drugs or classes concerned, and their call. "same" copies that of the drug in `when`.
tested
    "replace" overrules the laboratory's call, and "keep" does not.
untested
    "fill" adds the call. "cascade" speaks for one side only, such as the susceptible isolates,
    so it adds the call only where the other side was tested. "likely" does so too, but only
    where drugs are compared, and not in an antibiogram.
"""

from functools import cache
from typing import NamedTuple

from amrstats.reference.antibiotics import antibiotic_class, antibiotic_name, antibiotic_order
from amrstats.reference.organisms import lineage
from amrstats.reference.vocabulary import items, packaged_rows

_ANTIFUNGAL = ("Polyenes", "Azoles", "Echinocandins", "Pyrimidines")


class Scope(NamedTuple):
    """Some organisms or groups, less others."""

    within: frozenset[str]
    excluded: frozenset[str]

    @classmethod
    def of(cls, cell: str) -> "Scope":
        return cls(*map(frozenset, _parted(cell)))

    def holds(self, organism: str) -> bool:
        groups = lineage(organism)
        return not self.within.isdisjoint(groups) and self.excluded.isdisjoint(groups)


class Condition(NamedTuple):
    """A condition on drugs' calls ("S", "NS", "R", or "" for any), or on a column ("+", "-")."""

    names: tuple[str, ...]
    result: str


class Rule(NamedTuple):
    """A row of the table of rules. `every` says that all its tests must hold, and not just one."""

    scope: Scope
    tests: tuple[Condition, ...]
    every: bool
    antibiotics: frozenset[str]
    call: str
    tested: str
    untested: str
    reason: str


def _parted(cell: str) -> tuple[list[str], list[str]]:
    entries = items(cell)
    return (
        [entry for entry in entries if not entry.startswith("not ")],
        [entry.removeprefix("not ") for entry in entries if entry.startswith("not ")],
    )


def _members(entry: str) -> list[str]:
    classes = {drug: antibiotic_class(drug) or "" for drug in antibiotic_order()}
    if entry == "Cephalosporins":
        return [
            d for d, name in classes.items() if name.endswith(("cephalosporins", "Cephamycins"))
        ]
    if entry in ("Antibacterials", "Antifungals"):
        return [d for d, name in classes.items() if (name in _ANTIFUNGAL) == ("fung" in entry)]
    if found := [drug for drug, name in classes.items() if name == entry]:
        return found
    if name := antibiotic_name(entry):
        return [name]
    raise LookupError(f"{entry!r} is no drug or class.")


@cache
def drugs_of(cell: str) -> frozenset[str]:
    """Return the drugs that a cell of our tables lists, by name, code or class.

    >>> sorted(drugs_of("Aminopenicillins|CIP|not AMX"))
    ['Ampicillin', 'Ciprofloxacin']
    """
    named, left_out = ({d for entry in part for d in _members(entry)} for part in _parted(cell))
    return frozenset(named - left_out)


def read_tests(cell: str) -> tuple[tuple[Condition, ...], bool]:
    """Return the tests of a cell `when`, and whether all must hold."""
    tests = []
    for part in filter(None, cell.replace(" and ", " or ").split(" or ")):
        names, _, result = part.partition("=")
        tests.append(
            Condition((names,) if result in ("+", "-") else (*sorted(drugs_of(names)),), result)
        )
    return tuple(tests), " and " in cell


@cache
def expert_rules() -> tuple[Rule, ...]:
    """Return the packaged rules, in the order in which they apply."""
    return tuple(
        Rule(
            Scope.of(row["organism"]),
            *read_tests(row["when"]),
            drugs_of(row["antibiotics"]),
            *(row[name] for name in ("call", "tested", "untested", "reason")),
        )
        for row in packaged_rows("expert_rules.csv")
    )
