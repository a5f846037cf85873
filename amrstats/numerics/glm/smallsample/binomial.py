"""The error of a binomial fit to a few rows of counts, which may scatter more than it allows.

Let b be its estimate, and b* that of the beta-binomial model of the same rows, with the corrected
covariance V*. Since b* is efficient, it is uncorrelated with d = b - b* (Hausman, 1978). So b has
the error

    V = V* + d d'

on the degrees of freedom of V*. Rows that scatter no more than binomial counts give d = 0.
"""

from dataclasses import replace

import numpy as np

from amrstats.numerics.glm.matrices import positive_root
from amrstats.numerics.glm.regression import Estimate, Problem, fit
from amrstats.numerics.glm.smallsample.components import MANY_ROWS, Components, adjust_components
from amrstats.numerics.glm.smallsample.outbreaks import Outbreaks
from amrstats.numerics.glm.smallsample.working import linearise


def beta_binomial_twin(problem: Problem, estimate: Estimate) -> tuple[Problem, Estimate] | None:
    """Fit the same rows with a rho, if they are few and can show one."""
    rows, rank = problem.weights.sum(), (~estimate.aliased).sum()
    if not rank < rows <= MANY_ROWS or not (problem.trials > 1).any():
        return None
    wider = replace(problem, dispersion=np.ones((len(problem.design), 1)), firth=False)
    return (wider, other) if (other := fit(wider)).converged else None


def allow_for_scatter(
    estimate: Estimate, wider: Problem, other: Estimate, path: Outbreaks | None
) -> tuple[Components | None, Outbreaks | None]:
    """Return the binomial fit's correction and path of rhos, given its twin and that one's path."""
    working, rho = linearise(wider, other), np.nan_to_num(other.rho)
    if path is not None:
        path = path._replace(rise=rho + (1 - rho) * path.rise)
    if not (found := adjust_components(working, wider.dispersion)):
        return None, path
    # Into working coordinates, which leave out what separated rows alone inform.
    into = (working.design.T * working.weights) @ wider.design
    into += 0 if wider.ridge is None else working.back.T * wider.ridge
    into = np.pad(into, ((0, len(found.columns)), (0, 0)))
    apart, own = into @ (estimate.coef - other.coef), into @ estimate.coef_root
    whole = np.column_stack([into @ other.coef_root, apart])
    gain = np.hstack([found.gain, positive_root(whole @ whole.T - own @ own.T)])
    slopes, step = found.slopes.copy(), found.step.copy()
    if rho and not found.patterns[0].any():
        step[0] += rho
        slopes[0] += np.outer(apart, apart) / step[0]  # d d' is no surer than rho
    return replace(found, gain=gain, slopes=slopes, step=step), path
