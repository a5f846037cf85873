"""Columns of outcomes, groups and clusters, as arrays."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from amrstats.checks import as_resistant_of_tested, check_choice, listed
from amrstats.errors import InputError
from amrstats.numerics.codes import tabulate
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
    if not amounts.index.map(spelling).is_unique:
        raise InputError(f"{argument}= repeats a label. Give each once.")
    place = find_labels(pd.Series(labels), amounts.index)
    if lacking := list(labels[place < 0]):
        raise InputError(
            f"{argument}= has no number for {listed(lacking)}. Add them, or leave those rows out."
        )
    return amounts.to_numpy()[place] / amounts.sum()
