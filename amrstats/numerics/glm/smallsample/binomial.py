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
from amrstats.numerics.glm.smallsample.components import Components, adjust_components
from amrstats.numerics.glm.smallsample.outbreaks import Outbreaks, unseen_outbreaks
from amrstats.numerics.glm.smallsample.working import linearise

# More rows are a table of isolates, or a job for the beta-binomial model itself.
MOST_ROWS = 100


def beta_binomial_twin(problem: Problem, estimate: Estimate) -> tuple[Problem, Estimate] | None:
    """Fit the same rows with a rho, if they are few and can show one."""
    rows, rank = problem.weights.sum(), (~estimate.aliased).sum()
    if problem.random or not rank < rows <= MOST_ROWS or not (problem.trials > 1).any():
        return None
    wider = replace(problem, dispersion=np.ones((len(problem.design), 1)), firth=False)
    return (wider, other) if (other := fit(wider)).converged else None


def allow_for_scatter(
    problem: Problem, estimate: Estimate
) -> tuple[Components | None, Outbreaks | None]:
    """Return the correction, and the rhos that the rows cannot rule out."""
    if (twin := beta_binomial_twin(problem, estimate)) is None:
        return None, None
    wider, other = twin
    path = unseen_outbreaks(wider, other)
    working, rho = linearise(wider, other), np.nan_to_num(other.rho)
    if path is not None:
        path = path._replace(rise=rho + (1 - rho) * path.rise)
    if not working.design.size or not (found := adjust_components(working, wider.dispersion)):
        return None, path
    # Into working coordinates, which leave out what separated rows alone inform.
    into = (working.design.T * working.weights) @ problem.design
    into += 0 if problem.ridge is None else working.back.T * problem.ridge
    apart, own = into @ (estimate.coef - other.coef), into @ estimate.coef_root
    whole, step = np.column_stack([working.forward, found.gain, apart]), found.step + rho
    # d d' is no surer than rho, so it must not raise the degrees of freedom.
    slopes = found.slopes + (np.outer(apart, apart) / step if rho else 0)
    gain = positive_root(whole @ whole.T - own @ own.T)
    return replace(found, gain=gain, slopes=slopes, step=step), path
