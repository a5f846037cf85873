"""Which rows are one isolate, and what each isolate is called."""

import re
from typing import Any

import numpy as np
import pandas as pd

from amrstats.readers.identifiers import without_placeholders
from amrstats.readers.isolates.account import Account
from amrstats.readers.isolates.columns import IDENTIFIERS
from amrstats.reference.organisms import organism_name
from amrstats.tables.labels import combinations, occurrence, recoded

_IDENTITY = ("organism", "laboratory", "country", "patient", "date", "specimen", "ward")


def name_isolates(
    account: Account, about: dict[str, Any], written: pd.Series, drugs: np.ndarray | None
) -> tuple[pd.Categorical, str | None]:
    """Name each row's isolate, and return the column that did, or None if they were numbered.

    `drugs` holds each row's drug, or -1, in a table with a row for each result.
    """
    identifiers = {role: account.cells(role).array for role in IDENTIFIERS if role in account.roles}
    numbers = np.arange(len(account.table))
    if drugs is not None:
        is_spare = "row_id" in identifiers and ("patient" in about or len(identifiers) > 1)
        if is_spare and pd.Series(identifiers["row_id"].codes).is_unique:
            del identifiers["row_id"]  # it numbers results, not isolates
        for role in identifiers.keys() & {"isolate", "specimen_id"}:
            identifiers[role] = without_placeholders(account.cells(role)).array
        numbers = _gather(identifiers, about, drugs, _strains(written))
    count = int(numbers.max(initial=-1)) + 1
    for role, names in identifiers.items():
        complete = role != "isolate_number" and names.codes.min(initial=0) >= 0
        if complete and np.count_nonzero(np.bincount(names.codes)) == count:
            return names, account.roles[role]
    return pd.Categorical.from_codes(numbers, pd.Index(np.arange(1, count + 1)).astype(str)), None


def _strains(organisms: pd.Series) -> pd.Categorical:
    """Tell a specimen's "E. coli #2" from its "E. coli", but not from its "Escherichia coli"."""

    def strain(text: str) -> str:
        genus, _, species = (organism_name(text) or text).casefold().partition(" ")
        written = re.sub(r"[\s.]", "", text.casefold())
        return genus + species if species and written == genus[0] + species else written

    return recoded(organisms, strain)


def _gather(
    identifiers: dict[str, pd.Categorical],
    about: dict[str, Any],
    drugs: np.ndarray,
    strains: pd.Categorical,
) -> np.ndarray:
    """Number the isolates of a long table, in which each has several rows."""
    keys = [
        part.codes if isinstance(part, pd.Categorical) else np.asarray(part).view(np.int64)
        for part in [*identifiers.values(), strains, *(about[r] for r in _IDENTITY if r in about)]
    ]
    codes = [pd.factorize(key)[0] if key.dtype == np.int64 else key for key in keys]
    numbers = combinations(codes, sort=False)[0]
    # With no number for the specimen, a drug that comes again begins another isolate.
    own = [part.codes < 0 for role, part in identifiers.items() if role != "isolate_number"]
    unnumbered = np.all([*own, np.ones(len(drugs), bool)], axis=0)
    if "patient" in about and "date" in about:
        unnumbered &= (drugs >= 0) | (about["patient"].codes < 0)
    if unnumbered.any():
        again = occurrence(combinations([numbers, drugs], sort=False)[0])
        numbers = combinations([numbers, np.where(unnumbered, again, 0)], sort=False)[0]
    return numbers
