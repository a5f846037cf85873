"""`contrast`: average differences and ratios between two values of a predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.checks import as_list, check_choice, check_level
from amrstats.errors import InputError
from amrstats.models.fits import Fit, check_fit, headed
from amrstats.models.grids import LIMITS, Grid
from amrstats.models.results import Regression
from amrstats.models.specification import Rows
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.smallsample import two_sided, widen
from amrstats.numerics.shares.intervals import t_quantile


def contrast(
    fit: Fit,
    values: Mapping[str, Sequence[Any]],
    by: str | Sequence[str] | None = None,
    scale: str = "difference",
    *,
    weights: str | None = None,
    level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Compare the mean prediction under two values of a predictor: the second against the first.

    Every row is given each value in turn, and keeps its other predictors and its own groups'
    random effects. This gives an adjusted risk difference or risk ratio.

    Parameters
    ----------
    fit : Fit
        A likelihood or Bayesian fit.
    values : mapping
        A column and its two values, as in {"ward": ("general", "icu")}. Several columns change
        together.
    by : str or list of str, optional
        Give a contrast within each group of these columns, over its own rows.
    scale : {"difference", "ratio"}, default "difference"
        For `mic_model`, a difference is in doubling dilutions, and a ratio is the fold change.
    weights, level, data : optional
        As for `marginal_means`.

    Returns
    -------
    pandas.DataFrame
        The columns of `by`, then `estimate`, `lower`, `upper` and `p_value`. A Bayesian fit gives
        the posterior's median and quantiles, and twice the smaller tail beyond no effect.

    Examples
    --------
    >>> counts = pd.DataFrame({"ward": ["general", "icu"], "resistant": [40, 30]})
    >>> fit = amr.logistic("resistant ~ ward", counts.assign(tested=[400, 100]), trials="tested")
    >>> amr.contrast(fit, {"ward": ("general", "icu")}, scale="ratio").round(2)
       estimate  lower  upper  p_value
    0       3.0   1.97   4.56      0.0
    """
    check_fit(fit)
    check_level(level)
    check_choice("scale", scale, ("difference", "ratio"))
    pairs = _pairs(values)
    if both := [name for name in as_list(by) if name in pairs]:
        raise InputError(f"{both[0]!r} is what is compared, so it cannot also define the groups.")
    grid = Grid.of(fit.spec, fit.table(data), by, pairs, standardise=False, weights=weights)
    rows, shares = grid.stacked(fit.spec, list(zip(*pairs.values(), strict=True)))
    if isinstance(fit, Regression):
        found = _by_delta_method(fit, rows, shares, scale == "ratio", level)
    else:
        found = _by_draws(fit, rows, shares, scale == "ratio", level)
    return headed(grid.labelled(grid.groups, found, [*LIMITS, "p_value"]), fit)


def _pairs(values: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    listed = values.values() if isinstance(values, Mapping) else ()
    if not listed or any(not pd.api.types.is_list_like(v, False) or len(v) != 2 for v in listed):
        raise InputError('Give a column and two of its values, as in {"ward": ("general", "icu")}.')
    return {name: list(pair) for name, pair in values.items()}


def _by_delta_method(
    fit: Regression, rows: Rows, shares: sparse.csr_array, ratio: bool, level: float
) -> np.ndarray:
    """A ratio of shares is taken on the log scale."""
    uncertainty, link, of_mics = fit.uncertainty, LINKS[fit.spec.link], fit.spec.family == "mic"
    means, count = uncertainty.means(rows, shares, level), shares.shape[0] // 2
    estimate, middle, slope = means.estimate, link.inverse(means.middle), link.slope(means.middle)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if ratio and not of_mics:
            # What is left of a separated share is rounding, and no ratio should be made of it.
            estimate = np.log(np.where(estimate < 1e-4 * middle, 0, estimate))
            middle, slope = np.log(middle), slope / middle
        second_less_first = sparse.csr_array(sparse.kron([[-1.0, 1.0]], sparse.eye_array(count)))
        chain = sparse.csr_array(second_less_first @ sparse.diags_array(slope))
        of = uncertainty.combination(rows, chain @ means.slopes)
        variance = np.add(*uncertainty.variances(rows, of, chain @ means.by_theta))
        se, df = widen(fit.correction, of, variance)
        estimate, middle = second_less_first @ estimate, second_less_first @ middle
        half = t_quantile(level, df) * se
        found = np.array(
            [estimate, np.minimum(middle - half, estimate), np.maximum(middle + half, estimate)]
        )
        if ratio:
            found = fit.base**found
        elif not of_mics:
            found = found.clip(-1, 1)
        p_value = two_sided(np.where(middle == 0, 0, middle / se), df)
    return np.column_stack([*found, np.where(np.isnan(estimate), np.nan, p_value)])


def _by_draws(
    fit: Any, rows: Rows, shares: sparse.csr_array, ratio: bool, level: float
) -> np.ndarray:
    def draws(i: int) -> np.ndarray:
        run = slice(*shares.indptr[i : i + 2])
        return fit.average_draws(rows.take(shares.indices[run]), shares.data[run])

    count = shares.shape[0] // 2
    found = np.full((count, 4), np.nan)
    for i in np.flatnonzero(np.diff(shares.indptr)[:count]).tolist():
        first, second = draws(i), draws(count + i)
        change = second / first if ratio else second - first
        tail = min(np.mean(second >= first), np.mean(second <= first))
        found[i] = *np.quantile(change, [0.5, (1 - level) / 2, (1 + level) / 2]), min(2 * tail, 1)
    return found
