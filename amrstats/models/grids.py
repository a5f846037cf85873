"""The rows over which predictions are averaged, and the values that they are given in turn."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.checks import as_list, as_numbers, check_columns
from amrstats.errors import InputError, warn
from amrstats.models.formula import columns_of, complete_rows
from amrstats.models.formula.design import levels_of, positions
from amrstats.models.specification import Rows, Sample, Specification
from amrstats.tables.labels import combinations, distinct
from amrstats.tables.notes import Notes, inherit

MAX_COMBINATIONS = 10_000
LIMITS = ["estimate", "lower", "upper"]
_MOST_VALUES = 50
_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class Grid:
    table: pd.DataFrame
    values: dict[str, list[Any]]  # for each column that is set
    groups: pd.DataFrame  # the labels of the groups into which other columns split the rows
    shares: sparse.csr_array  # of each row in each group; a group without weight has none
    names: list[str]  # both kinds of column, in the user's order

    @classmethod
    def of(
        cls,
        spec: Specification,
        data: pd.DataFrame,
        by: str | Sequence[str] | None,
        at: Mapping[str, Any],
        *,
        standardise: bool = True,
        weights: str | None = None,
    ) -> "Grid":
        names = list(dict.fromkeys([*as_list(by), *at]))
        check_columns(data, *(name for name in names if name not in at))
        grouping = [name for term in spec.random for name in term.by]
        settable = [*spec.predictors, *grouping]
        if unused := [name for name in at if name not in settable]:
            raise InputError(f"{unused[0]!r} is not in the model, so it cannot be set to a value.")
        varied = [name for name in names if name in at or (standardise and name in settable)]
        split = [name for name in names if name not in varied]
        if weights is None and spec.weights in data:
            weights = spec.weights
        needed = [*(name for name in spec.predictors if name not in at), *split]
        needed += [] if weights is None else [weights]
        complete, notes = complete_rows(data, needed)[0], Notes()
        if not complete.any():
            raise InputError("No row has every value that the average needs.")
        if not complete.all():
            notes.add(f"Left out {(~complete).sum():,} of {len(data):,} rows with missing values.")
        table = data.loc[complete, [c for c in dict.fromkeys([*needed, *settable]) if c in data]]
        size = np.ones(len(table)) if weights is None else as_numbers(table[weights])
        if (size < 0).any():
            raise InputError(f"Column {weights!r} must not be negative.")
        warn_if_ungrouped(spec, [*table, *at])
        labelled = [*grouping, *columns_of(*spec.mean.categorical)]
        values = {
            name: _given(name, at[name]) if name in at else _values(table[name], name in labelled)
            for name in varied
        }
        group, groups = _groups(table, split, notes)
        if prod(map(len, values.values())) * len(groups) > MAX_COMBINATIONS:
            raise InputError(f"That makes over {MAX_COMBINATIONS:,} means. Use fewer columns.")
        # Once some columns are set, many rows are alike, and one can stand for them all.
        others = [
            distinct(table[name])[0] for name in table if name in settable and name not in varied
        ]
        kind, first = combinations([group, *others], sort=False)
        size, group = np.bincount(kind, size), group[first]
        share = size / np.maximum(np.bincount(group, size), 1e-300)[group]
        shares = sparse.csr_array((share, (group, np.arange(len(first)))))
        shares.eliminate_zeros()
        return cls(inherit(table.iloc[first], data, notes=notes), values, groups, shares, names)

    def stacked(
        self, spec: Specification, settings: list[tuple[Any, ...]], count: int | None = None
    ) -> tuple[Rows, sparse.csr_array]:
        """Encode the rows, or the first `count`, under each setting in turn; and their shares."""
        table, shares = self.table.iloc[:count], self.shares[:, :count]
        table = table.iloc[np.tile(np.arange(len(table)), len(settings))].reset_index(drop=True)
        for name, values in zip(self.values, zip(*settings, strict=True), strict=True):
            table[name] = pd.Series(values).array.repeat(shares.shape[1])
        each = sparse.kron(sparse.eye_array(len(settings)), shares, "csr")
        return spec.rows(table), sparse.csr_array(each)

    def means(
        self, spec: Specification, averages: Callable[[Rows, sparse.csr_array], np.ndarray]
    ) -> pd.DataFrame:
        settings = list(product(*self.values.values()))
        size = max(_BATCH_CELLS // (len(self.table) * (spec.mean.width + 10)), 1)
        batches = (settings[start : start + size] for start in range(0, len(settings), size))
        return self.tabled(np.vstack([averages(*self.stacked(spec, batch)) for batch in batches]))

    def tabled(self, means: np.ndarray) -> pd.DataFrame:
        settings = pd.DataFrame(list(product(*self.values.values())), columns=list(self.values))
        return self.labelled(settings.merge(self.groups, "cross")[self.names], means, LIMITS)

    def only_shifts(self, spec: Specification) -> bool:
        """Tell whether each setting moves all rows' predictors alike, having no interaction."""
        uses = [columns_of(*term) for term in spec.mean.terms] + [columns_of(*spec.offsets)]
        uses += [[*term.by, *term.design.columns] for term in spec.random]
        return all(len({name in self.values for name in names}) < 2 for names in uses)

    def labelled(self, labels: pd.DataFrame, found: np.ndarray, names: list[str]) -> pd.DataFrame:
        """Set the results beside their labels, with the rows' notes."""
        found[np.resize(np.diff(self.shares.indptr) == 0, len(found))] = np.nan
        if unknown := np.isnan(found[:, 0]).sum():
            warn(
                f"{unknown:,} mean(s) are NaN: they have no weight, or depend on an aliased "
                "coefficient. standardise=False uses only combinations that were seen."
            )
        return inherit(pd.concat([labels, pd.DataFrame(found, columns=names)], axis=1), self.table)


def observed(sample: Sample, values: np.ndarray, grid: Grid) -> pd.DataFrame:
    """Return the rows' mean `observed` value, and their `isolates`, at each of a grid's points.

    Rows count as they do in the predicted means. A number goes to the grid's nearest step.
    """
    problem, rows = sample.problem, sample.data[sample.used]
    codes, levels = {}, {}
    for name in grid.names:
        levels[name] = grid.values.get(name) or grid.groups[name].unique().tolist()
        codes[name] = positions(rows[name], levels[name])
        if (codes[name] < 0).any() and name in grid.values and rows[name].dtype.kind in "iuf":
            edges = np.convolve(levels[name], [0.5, 0.5], "valid")
            codes[name] = np.searchsorted(edges, rows[name].to_numpy(float))
    w = problem.weights
    sums = pd.DataFrame({"observed": w * values, "rows": w, "isolates": w * problem.trials})
    known = np.min(list(codes.values()), axis=0) >= 0
    sums = sums[known].groupby([code[known] for code in codes.values()]).sum()
    places = sums.index.to_frame().to_numpy().T
    labels = {n: [levels[n][i] for i in at] for n, at in zip(grid.names, places, strict=True)}
    sums["observed"] /= sums.pop("rows")
    return pd.concat([pd.DataFrame(labels), sums.reset_index(drop=True)], axis=1)


def warn_if_ungrouped(spec: Specification, columns: Container[Any]) -> None:
    for name in dict.fromkeys(name for term in spec.random for name in term.by):
        if name not in columns:
            warn(f"There is no column {name!r}, so all rows are taken to be of one new group.")


def _given(name: str, given: Any) -> list[Any]:
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if not values or pd.isna(values).any():
        raise InputError(f"{name!r} needs values to be set to, with none missing.")
    return values


def _values(column: pd.Series, labelled: bool) -> list[Any]:
    column = column.dropna()
    if not labelled and column.nunique() > _MOST_VALUES:
        numbers = as_numbers(column)
        return np.linspace(numbers.min(), numbers.max(), 25).tolist()
    return levels_of(column)


def _groups(table: pd.DataFrame, names: list[str], notes: Notes) -> tuple[np.ndarray, pd.DataFrame]:
    if not names:
        return np.zeros(len(table), int), pd.DataFrame(index=range(1))
    levels = {name: levels_of(table[name], notes) for name in names}
    codes = {name: positions(table[name], levels[name]) for name in names}
    group, first = combinations(list(codes.values()))
    return group, pd.DataFrame({n: [levels[n][i] for i in codes[n][first]] for n in names})
