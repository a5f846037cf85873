"""Columns of outcomes, groups and clusters, as arrays."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from amrstats.checks import as_resistant_of_tested, check_choice, listed
from amrstats.errors import InputError
from amrstats.reference.sir import INTERMEDIATE, as_resistant
from amrstats.tables.labels import find_labels, spelling


def as_names(argument: str, names: str | Iterable[str] | None) -> list[str]:
    """Return one name, several or none as a list."""
    if names is None:
        return []
    if isinstance(names, pd.Series | pd.DataFrame):
        raise InputError(f"Give {argument} as the name of a column, not as its values.")
    found = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if any(name in found[:i] for i, name in enumerate(found)):
        raise InputError(f"{argument} repeats a column: {listed(found)}. Name each once.")
    return found


def counts_of(
    data: pd.DataFrame, outcome: str, trials: str | None, intermediate: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's numbers resistant and tested, and whether its result is missing."""
    check_choice("intermediate", intermediate, INTERMEDIATE)
    if trials is None:
        events, tested = as_resistant(data[outcome], intermediate), np.ones(len(data))
    else:
        events, tested = as_resistant_of_tested(data[outcome], data[trials])
    if (absent := np.isnan(events) | np.isnan(tested)).any():
        events, tested = np.where(absent, 0, events), np.where(absent, 0, tested)
    return events, tested, absent


def season_starts(labels: pd.Index) -> np.ndarray | None:
    """Return the first years of financial years or seasons, as in 2015/16, if all are such."""
    spans = labels.astype(str).str.extract(r"^\s*(\d{4})\s*[-/–]\s*(\d\d|\d{4})\s*$").astype(float)
    return spans[0].to_numpy() if ((spans[1] - spans[0]) % 100 == 1).all() else None


def shares_of(argument: str, given: object, labels: pd.Index) -> np.ndarray:
    """Return a user's amount for each label, as shares that sum to 1."""
    if not isinstance(given, dict | pd.Series):
        raise InputError(f"{argument}= must be a dict or Series with a number for each label.")
    amounts = pd.to_numeric(pd.Series(given), errors="coerce").astype(float)
    if not (np.isfinite(amounts) & (amounts >= 0)).all() or not amounts.sum() > 0:
        raise InputError(f"{argument}= must hold numbers, 0 or more and not all 0.")
    if not amounts.index.map(spelling).is_unique:
        raise InputError(f"{argument}= repeats a label. Give each once.")
    place = find_labels(pd.Series(labels), amounts.index)
    if lacking := list(labels[place < 0]):
        raise InputError(
            f"{argument}= has no number for {listed(lacking)}. Add them, or leave those rows out."
        )
    return amounts.to_numpy()[place] / amounts.sum()
