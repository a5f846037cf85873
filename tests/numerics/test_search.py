import numpy as np
import pytest
from scipy import special

from amrstats.numerics.glm.newton import maximise
from amrstats.numerics.glm.regression import Problem, fit
from amrstats.numerics.glm.search import likelihood_of, point_of


@pytest.mark.parametrize("seed", [59, 99, 166])
def test_a_few_outliers_do_not_hold_the_fit_on_a_lower_peak(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([100, 300])
    x = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    n = np.rint(rng.choice([1e5, 5e6]) ** rng.random(rows)).astype(int)
    mu, size = special.expit(x @ [rng.choice([-1, -4]), 0.5]), rng.choice([1e5, 1e6, 1e12])
    y, k = rng.binomial(n, rng.beta(mu * size, (1 - mu) * size)), rng.integers(1, 4)
    n[:k] = rng.choice([300, 1000, 5000])
    expected = n[:k] * mu[:k]
    y[:k] = np.minimum(expected + rng.uniform(8, 30, k) * np.sqrt(expected), n[:k])
    problem = Problem.of(x, y, n)
    estimate, likelihood = fit(problem), likelihood_of(problem)
    starts = [estimate.start._replace(dispersion_coef=np.array([tau])) for tau in (-16, -11, -4)]
    peaks = [maximise(likelihood, point_of(likelihood, start)).value for start in starts]
    assert np.ptp(peaks) > 1
    assert estimate.llf == pytest.approx(max(peaks) + problem.constant, abs=1e-4)
