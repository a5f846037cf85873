"""`marginal_means`: average predictions, on the scale of proportions."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import pandas as pd

from amrstats.checks import check_level
from amrstats.models.fits import Fit, check_fit, headed
from amrstats.models.grids import Grid
from amrstats.models.results import Regression

# Past this many, it pays not to predict every row under every setting.
_MANY_SETTINGS = 60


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
    """Average the predicted proportions (or log2 MICs), for each value of some columns.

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
    grid = Grid.of(
        fit.spec, fit.table(data), by, at or {}, standardise=standardise, weights=weights
    )
    settings = list(product(*grid.values.values()))
    many = len(settings) > _MANY_SETTINGS and len(grid.groups) == 1 and grid.shares.nnz
    if many and isinstance(fit, Regression) and grid.only_shifts(fit.spec):
        each = grid.stacked(fit.spec, settings, 1)[0]
        found = fit.uncertainty.shifted(*grid.stacked(fit.spec, settings[:1]), each, level)
        if found is not None:
            return headed(grid.tabled(found), fit)
    return headed(fit.means(grid, level), fit)
