"""`cooks_distance`: how far each group moves the coefficients."""

from functools import partial

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError, warn
from amrstats.models.fits import check_fit
from amrstats.models.results import Regression
from amrstats.numerics.glm import regression
from amrstats.numerics.glm.influence import leave_groups_out
from amrstats.parallel import one_thread, parallel_map


def cooks_distance(
    fit: Regression,
    groups: str | None = None,
    *,
    data: pd.DataFrame | None = None,
    n_jobs: int | None = None,
) -> pd.Series:
    """Refit without each group, and measure the change in the mean's coefficients.

    The distance is (b - b_g)' V^-1 (b - b_g) / p, where V is the full fit's model-based
    covariance and p counts its finite coefficients. rho is estimated afresh in every refit.

    Parameters
    ----------
    fit : Regression
    groups : str, optional
        A column, which need not be in the model. By default each row is a group.
    data : pandas.DataFrame, optional
        The fitted rows, for a loaded fit.
    n_jobs : int, optional

    Returns
    -------
    pandas.Series
        Indexed by group.

    Examples
    --------
    >>> counts = pd.DataFrame({"site": list("aabbccdd"), "tested": 50})
    >>> counts["resistant"] = [9, 12, 11, 8, 10, 13, 30, 35]
    >>> amr.cooks_distance(amr.bbglm("resistant ~ 1", counts, trials="tested"), "site").idxmax()
    'd'
    """
    check_fit(fit, Regression)
    sample = fit.sample(data)
    if groups is None:
        codes, index = np.arange(sample.used.sum()), sample.index
    else:
        codes, levels = sample.labels(groups)
        index = pd.Index(levels, name=groups)
    if len(index) < 2 or not fit.converged or not np.isfinite(fit.params).any():
        raise InputError(
            "Cook's distance needs a converged fit with a finite coefficient, and two groups."
        )
    with one_thread():
        influence = leave_groups_out(
            sample.problem,
            regression.fit(sample.problem, fit.estimate.start),  # without any sandwich
            codes,
            apply=partial(parallel_map, n_jobs=n_jobs, label="Leaving out each group"),
        )
    if influence.essential.any():
        warn(
            f"Without {listed(index[influence.essential])}, some coefficient is aliased or "
            "separated. Those distances cover only the coefficients that remain."
        )
    if (failed := np.isnan(influence.distance)).any():
        warn(f"The refit without {listed(index[failed])} did not converge; its distance is NaN.")
    return pd.Series(influence.distance, index, name="cooks_distance")
