"""Columns of organisms and drugs in our names, with a note on what matched nothing."""

from collections.abc import Callable

import pandas as pd

from amrstats.errors import InputError, Message
from amrstats.reference.antibiotics import antibiotic_label, antibiotic_name, similar_antibiotic
from amrstats.reference.organisms import is_listed, organism_name, similar_organism
from amrstats.reference.sir import call_of
from amrstats.reference.vocabulary import Codes, with_counts
from amrstats.tables.labels import distinct, relabelled

Match = Callable[[str], str | None]


NAME_THEM = "Name them with codes={'yours': 'full name'}."


def call_meant(meaning: object) -> str | None:
    """Return the call that a user's code stands for; "" for "not tested", and otherwise None."""
    return "" if str(meaning).casefold() == "not tested" else call_of(meaning)


def matcher(match: Match, codes: Codes | None, usual: Match | None = None) -> Match:
    """Put a user's codes first, then those `usual` in their kind of file, then ours.

    Each of the user's must stand for an organism, a drug or a call.
    """
    own = {}
    for code, meaning in (codes or {}).items():
        if call_meant(meaning) is not None:
            continue
        if not (organism_name(str(meaning)) or antibiotic_name(str(meaning))):
            close = similar_antibiotic(str(meaning)) or similar_organism(str(meaning))
            raise InputError(
                f"The code {code!r} stands for {meaning!r}, which is no known organism or drug."
                + (f" Did you mean {close!r}?" if close else "")
            )
        if name := match(str(meaning)):
            own[str(code).strip().casefold()] = name

    def named(text: str) -> str | None:
        meant = own.get(text.strip().casefold()) or (usual(text) if usual else None)
        name = match(meant or text)
        return meant if name is None else name

    return named


def as_organisms(
    values: pd.Series, codes: Codes | None = None, usual: Match | None = None
) -> tuple[pd.Categorical, list[str]]:
    """Return a column of organisms in our names, and notes on those that are unknown."""
    names = _named(values, matcher(organism_name, codes, usual))
    notes = _unknown("organisms", names, organism_name, similar_organism)
    if unlisted := [n for n in names.categories if organism_name(n) and not is_listed(n)]:
        notes.append(
            "These species are not in our table, and take only their genus's rules: "
            f"{with_counts(names.value_counts()[unlisted].to_dict())}."
        )
    return names, notes


def as_antibiotics(
    values: pd.Series, codes: Codes | None = None, usual: Match | None = None
) -> tuple[pd.Categorical, list[str]]:
    """Return a column of drugs in our names, and notes on those that are unknown."""
    names = _named(values, matcher(antibiotic_label, codes, usual))
    return names, _unknown("drugs", names, antibiotic_label, similar_antibiotic)


def _named(values: pd.Series, match: Match) -> pd.Categorical:
    """Apply `match` once to each distinct text. What it does not know stays as written."""
    codes, found = distinct(values)
    texts = (" ".join(str(value).split()) for value in found)
    return relabelled(codes, [(t if (name := match(t)) is None else name) or None for t in texts])


def _unknown(
    what: str, names: pd.Categorical, match: Match, similar: Callable[[str], str]
) -> list[str]:
    if not (unknown := [name for name in names.categories if not match(name)]):
        return []
    found = with_counts(names.value_counts()[unknown].to_dict(), similar)
    return [Message(f"Unknown {what}, kept as written: {found}.", NAME_THEM, code="codes")]
