"""`marginal_means`: average predictions, on the scale of proportions."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, check_columns, check_level
from amrstats.errors import InputError, warn
from amrstats.models.fits import Fit, check_fit, warn_if_ungrouped
from amrstats.models.formula import columns_of, complete_rows
from amrstats.models.formula.design import levels_of, positions
from amrstats.tables.notes import Notes, inherit

MAX_COMBINATIONS = 10_000
_MOST_VALUES = 50


def marginal_means(
    fit: Fit,
    by: str | Sequence[str] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    standardise: bool = True,
    weights: str | None = None,
    level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Average the predicted proportions, for each value of some columns.

    For a column of the model, every row is given each value in turn, so the means differ by
    that column alone and not by which countries or drugs happened to be measured. Any other
    column splits the rows into groups.

    Parameters
    ----------
    fit : Fit
    by : str or list of str, optional
        A numeric predictor with over 50 values is taken at 25 even steps.
    at : mapping, optional
        The values to use for predictors, as in {"year": [2010, 2020]}.
    standardise : bool, default True
        False averages each group of `by` over its own rows only.
    weights : str, optional
        A column such as population. By default rows count by the fit's frequency weights.
    level : float, default 0.95
    data : pandas.DataFrame, optional
        The rows to average over; by default those that were fitted.

    Returns
    -------
    pandas.DataFrame
        The columns of `by` and `at`, then `estimate`, `lower` and `upper`.

    Examples
    --------
    >>> counts = pd.DataFrame({"drug": ["a", "b"], "resistant": [2, 50], "tested": 100})
    >>> fit = amr.logistic("resistant ~ drug", counts, trials="tested")
    >>> amr.marginal_means(fit).round(2)
       estimate  lower  upper
    0      0.26   0.21   0.31
    """
    check_fit(fit)
    check_level(level)
    spec, at = fit.spec, dict(at or {})
    names = list(dict.fromkeys([*([by] if isinstance(by, str) else by or []), *at]))
    if data is None:
        sample = fit.sample()
        data = sample.data[sample.used]
    check_columns(data, *(name for name in names if name not in at))
    predictors = [*spec.mean.columns, *columns_of(*spec.offsets)]
    settable = [*predictors, *([] if spec.group is None else [spec.group])]
    if unused := [name for name in at if name not in settable]:
        raise InputError(f"at= names {unused[0]!r}, which is not in the model.")
    varied = [name for name in names if name in at or (standardise and name in settable)]
    split = [name for name in names if name not in varied]
    if weights is None and spec.weights in data:
        weights = spec.weights
    needed = [*(name for name in predictors if name not in at), *split]
    needed += [] if weights is None else [weights]
    complete = complete_rows(data, needed)[0]
    if not complete.any():
        raise InputError("No row has every value that the average needs.")
    if not complete.all():
        warn(f"Left out {(~complete).sum():,} of {len(data):,} rows with missing values.")
    table = data.loc[complete, [c for c in dict.fromkeys([*needed, *settable]) if c in data]]
    size = np.ones(len(table)) if weights is None else as_numbers(table[weights])
    if (size < 0).any():
        raise InputError(f"Column {weights!r} must not be negative.")
    warn_if_ungrouped(spec, [*table, *at])
    notes = Notes()
    grid = [_values(fit, table, name, at) for name in varied]
    groups = list(_groups(table, split, notes))
    if prod(map(len, grid)) * len(groups) > MAX_COMBINATIONS:
        raise InputError(f"That makes over {MAX_COMBINATIONS:,} means. Use fewer columns in by=.")
    result = []
    for values in product(*grid):
        changed = table.copy(deep=False)
        for name, value in zip(varied, values, strict=True):
            changed[name] = value
        rows = spec.rows(changed)
        for labels, members in groups:
            part = rows.take(members)
            means = fit.average(part, size[members], level) if size[members].any() else [np.nan] * 3
            result.append([*values, *labels, *means])
    if unknown := sum(np.isnan(row[-3]) for row in result):
        warn(
            f"{unknown:,} mean(s) are NaN: they have no weight, or depend on an aliased "
            "coefficient. standardise=False uses only combinations that were seen."
        )
    columns = ["estimate", "lower", "upper"]
    means = pd.DataFrame(result, columns=[*varied, *split, *columns])[[*names, *columns]]
    return inherit(means, data, notes=notes)


def _values(fit: Fit, table: pd.DataFrame, name: str, at: Mapping[str, Any]) -> list[Any]:
    if name in at:
        values = list(at[name]) if pd.api.types.is_list_like(at[name]) else [at[name]]
        if not values or pd.isna(values).any():
            raise InputError(f"at= needs values for {name!r}, with none missing.")
        return values
    column = table[name].dropna()
    labelled = name == fit.spec.group or name in columns_of(*fit.spec.mean.categorical)
    if not labelled and column.nunique() > _MOST_VALUES:
        numbers = as_numbers(column)
        return np.linspace(numbers.min(), numbers.max(), 25).tolist()
    return levels_of(column)


def _groups(table: pd.DataFrame, names: list[str], notes: Notes) -> Iterator[tuple[list[Any], Any]]:
    if not names:
        yield [], slice(None)
        return
    levels = [levels_of(table[name], notes) for name in names]
    codes = [positions(table[name], known) for name, known in zip(names, levels, strict=True)]
    for members in table.groupby(codes).indices.values():
        yield [known[code[members[0]]] for known, code in zip(levels, codes, strict=True)], members
