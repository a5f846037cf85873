"""Columns of outcomes, groups and clusters, as arrays."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from amrstats.checks import as_resistant_of_tested, check_choice, listed
from amrstats.errors import InputError, warn
from amrstats.reference.sir import INTERMEDIATE, as_resistant

MISSING = "missing"


class Notes(list[str]):
    """What a result left out or changed. Each note is also a warning."""

    def add(self, note: str) -> None:
        self.append(note)
        warn(note)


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


def outcome_counts(
    data: pd.DataFrame, outcome: str, trials: str | None, intermediate: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's resistant and tested, and whether it lacks a result and so has 0 of 0."""
    check_choice("intermediate", intermediate, INTERMEDIATE)
    if trials is None:
        events, tested = as_resistant(data[outcome], intermediate), np.ones(len(data))
    else:
        events, tested = as_resistant_of_tested(data[outcome], data[trials])
    absent = np.isnan(events + tested)
    if absent.any():
        events, tested = np.where(absent, 0, events), np.where(absent, 0, tested)
    return events, tested, absent


def label_codes(values: pd.Series, *, sort: bool = True) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among the labels, or -1 where its label is missing or blank."""
    try:
        codes, labels = pd.factorize(values, sort=sort)
    except TypeError as error:
        raise InputError(
            f"Column {values.name!r} must hold labels of one kind, such as text ({error})."
        ) from error
    if labels.dtype.kind == "O":
        kept = np.array([not isinstance(v, str) or bool(v.strip()) for v in labels.tolist()], bool)
        if not kept.all():
            codes, labels = np.r_[np.where(kept, kept.cumsum() - 1, -1), -1][codes], labels[kept]
    elif labels.dtype.kind == "f" and ((abs(labels) < 2**53) & (labels == labels.round())).all():
        labels = labels.astype(np.int64)  # one missing year turns 2019 into 2019.0
    return codes, labels


def group_codes(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return codes and sorted labels. Rows without a label form the group "missing"."""
    codes, labels = label_codes(values)
    if (codes < 0).any():
        names = labels.tolist()
        names += [] if MISSING in names else [MISSING]
        codes, labels = np.where(codes < 0, names.index(MISSING), codes), pd.Index(names, dtype="O")
    return codes, labels


def crossed_codes(data: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's group, and a frame of the groups: the combinations that occur, sorted."""
    if not columns:
        return np.zeros(len(data), np.intp), pd.DataFrame(index=range(1))
    codes, labels = group_codes(data[columns[0]])
    groups = pd.DataFrame({columns[0]: labels})
    for column in columns[1:]:
        inner, labels = group_codes(data[column])
        codes, keys = pd.factorize(codes * len(labels) + inner, sort=True)
        groups = groups.iloc[keys // len(labels)].reset_index(drop=True)
        groups[column] = labels[keys % len(labels)]
    return codes, groups


def cluster_codes(values: pd.Series, notes: Notes) -> np.ndarray:
    """Return codes from 0. Rows without a label are never merged: each is its own cluster."""
    codes, labels = label_codes(values, sort=False)
    if lacking := np.count_nonzero(codes < 0):
        notes.add(f"{lacking:,} row(s) have no {values.name!r}; each counts as its own cluster.")
        codes[codes < 0] = len(labels) + np.arange(lacking)
    return codes


def shares_of(argument: str, given: object, labels: pd.Index) -> np.ndarray:
    """Return a user's amount for each label, as shares that sum to 1."""
    if not isinstance(given, dict | pd.Series):
        raise InputError(f"{argument}= must be a dict or Series with a number for each label.")
    amounts = pd.to_numeric(pd.Series(given), errors="coerce").astype(float)
    if not (np.isfinite(amounts) & (amounts >= 0)).all() or not amounts.sum() > 0:
        raise InputError(f"{argument}= must hold numbers, 0 or more and not all 0.")
    if not amounts.index.is_unique:
        raise InputError(f"{argument}= repeats a label. Give each once.")
    if lacking := [label for label in labels if label not in amounts.index]:
        raise InputError(
            f"{argument}= has no number for {listed(lacking)}. Add them, or leave those rows out."
        )
    return np.array([amounts.loc[label] for label in labels]) / amounts.sum()
