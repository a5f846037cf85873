"""Columns of outcomes, groups and clusters, as arrays."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from amrstats.checks import as_resistant_of_tested, check_choice, listed
from amrstats.errors import InputError
from amrstats.numerics.codes import tabulate
from amrstats.reference.sir import INTERMEDIATE, as_resistant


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


class Rows:
    """A table's rows. Equal ones in the columns `merged` become one row, with its `copies`."""

    def __init__(self, data: pd.DataFrame, merged: list[str] | None) -> None:
        self._given = data
        self.copies: np.ndarray | None
        self.data, self.copies = (data, None) if merged is None else condensed(data, merged)

    def keep(self, kept: np.ndarray) -> int:
        """Drop the other rows, and return how many they were."""
        self.data = self.data[kept]
        if self.copies is None:
            return int(np.sum(~kept))
        dropped, self.copies = self.copies[~kept].sum(), self.copies[kept]
        return int(dropped)

    def counts(self, outcome: str, trials: str | None, intermediate: str) -> list[np.ndarray]:
        """Return each row's resistant, tested and missing results."""
        check_choice("intermediate", intermediate, INTERMEDIATE)
        if trials is None:
            events, tested = self._resistant(outcome, intermediate), np.ones(len(self.data))
            absent = np.isnan(events)
        else:
            events, tested = as_resistant_of_tested(self.data[outcome], self.data[trials])
            absent = np.isnan(events + tested)
        if absent.any():
            events, tested = np.where(absent, 0, events), np.where(absent, 0, tested)
        return [x if self.copies is None else x * self.copies for x in (events, tested, absent)]

    def _resistant(self, outcome: str, intermediate: str) -> np.ndarray:
        try:
            return as_resistant(self.data[outcome], intermediate)
        except InputError:
            if self.copies is None:
                raise
        return as_resistant(self._given[outcome], intermediate)  # fails too, naming the user's rows


def positions(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among some labels, or -1 where it is missing.

    The labels may include unused ones: Categoricals and small integers are codes already.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        every = np.arange(len(values.dtype.categories))
        labels = pd.Categorical.from_codes(every, dtype=values.dtype, validate=False)
        return values.array.codes, pd.Index(labels)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "ib" and len(values):
        numbers = values.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < len(values):
            labels = pd.Index(np.arange(low, high + 1, dtype=np.int64).astype(values.dtype))
            if low or values.dtype.kind == "b":
                numbers = np.subtract(numbers, low, dtype=np.int64)
            return numbers, labels
    if isinstance(values.dtype, pd.StringDtype) and values.dtype.storage != "python":
        # pandas would widen Arrow's codes, which takes a third as long again.
        coded = pa.table({"text": values.array})[0].dictionary_encode().combine_chunks()
        codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return codes.to_numpy(), pd.Index(pd.array(coded.dictionary, values.dtype))
    try:
        return pd.factorize(values)
    except TypeError as error:
        raise _not_labels(values, error) from error


def _not_labels(values: pd.Series, error: TypeError) -> InputError:
    return InputError(
        f"Column {values.name!r} must hold labels of one kind, such as text ({error})."
    )


def are_blank(labels: pd.Index) -> np.ndarray:
    """Mark the labels that are empty text, or only spaces."""
    if isinstance(labels, pd.CategoricalIndex):
        return are_blank(labels.categories)[labels.codes]
    if isinstance(labels.dtype, pd.StringDtype):
        return np.asarray((labels.str.isspace() | (labels == "")), bool)
    if labels.dtype != object:
        return np.zeros(len(labels), bool)
    return np.array([isinstance(v, str) and not v.strip() for v in labels.tolist()], bool)


def condensed(data: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the distinct rows of these columns, and how often each occurs."""
    coded = {name: positions(data[name]) for name in columns}
    kinds, copies = tabulate([codes for codes, _ in coded.values()])
    rows = {
        name: pd.Series(labels.array.take(codes, allow_fill=True), dtype=data[name].dtype)
        for (name, (_, labels)), codes in zip(coded.items(), kinds, strict=True)
    }
    return pd.DataFrame(rows, copy=False), copies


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
