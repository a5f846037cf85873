"""Columns of organisms and drugs in our names, with a note on what matched nothing."""

from collections.abc import Callable

import pandas as pd

from amrstats.errors import InputError, Message
from amrstats.reference.antibiotics import antibiotic_name, similar_antibiotic
from amrstats.reference.organisms import is_listed, organism_name, similar_organism
from amrstats.reference.vocabulary import Codes, match_column, with_counts
from amrstats.tables.labels import tally

Match = Callable[[str], str | None]


NAME_THEM = "Name them with codes={'yours': 'full name'}."


def matcher(match: Match, codes: Codes | None, usual: Match | None = None) -> Match:
    """Put a user's codes first, then those `usual` in their kind of file, then ours.

    Each of the user's must stand for an organism or a drug.
    """
    own = {}
    for code, meaning in (codes or {}).items():
        if not (organism_name(str(meaning)) or antibiotic_name(str(meaning))):
            close = similar_antibiotic(str(meaning)) or similar_organism(str(meaning))
            raise InputError(
                f"The code {code!r} stands for {meaning!r}, which is no known organism or drug."
                + (f" Did you mean {close!r}?" if close else "")
            )
        if name := match(str(meaning)):
            own[str(code).strip().casefold()] = name

    def named(text: str) -> str | None:
        name = own.get(text.strip().casefold()) or (usual(text) if usual else None)
        return match(text) if name is None else name

    return named


def as_organisms(values: pd.Series, codes: Codes | None = None) -> tuple[pd.Categorical, list[str]]:
    """Return a column of organisms in our names, and notes on those that are unknown."""
    names, unknown = match_column(values, matcher(organism_name, codes))
    notes = _unknown("organisms", unknown, similar_organism)
    unlisted = [name for name in names.categories if name not in unknown and not is_listed(name)]
    if unlisted:
        counts = pd.Series(tally(names.codes, len(names.categories)), names.categories)
        notes.append(
            "These species are not in our table, and take only their genus's rules: "
            f"{with_counts(counts[unlisted].to_dict())}."
        )
    return names, notes


def as_antibiotics(
    values: pd.Series, codes: Codes | None = None
) -> tuple[pd.Categorical, list[str]]:
    """Return a column of drugs in our names, and notes on those that are unknown."""
    names, unknown = match_column(values, matcher(antibiotic_name, codes))
    return names, _unknown("drugs", unknown, similar_antibiotic)


def _unknown(what: str, found: dict[str, int], similar: Callable[[str], str]) -> list[str]:
    if not found:
        return []
    cause = f"Unknown {what}, kept as written: {with_counts(found, similar)}."
    return [Message(cause, NAME_THEM, code="codes")]
