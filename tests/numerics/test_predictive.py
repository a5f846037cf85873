import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from amrstats.numerics.glm import predictive


@pytest.mark.parametrize("eta", [-6.0, -1.0, 2.5])
@pytest.mark.parametrize("se", [0, 0.2, 1.0])
@pytest.mark.parametrize("rho", [0, 0.002, 0.2])
def test_limits_leave_the_right_tails_in_simulation(eta, se, rho):
    rng, draws = np.random.default_rng(0), 60_000
    p = special.expit(eta + se * rng.normal(size=draws))
    p = rng.beta(p * (1 / rho - 1), (1 - p) * (1 / rho - 1)) if rho else p
    row = np.array([[eta], [se], [rho]], float)
    cases = [(p, predictive.prevalence_interval(*row, "logit", np.array([1.959964])))]
    for n in (10, 400, 10**6):
        limits = predictive.count_interval(
            *row, np.array([float(n)]), "logit", np.array([1.959964])
        )
        cases.append((rng.binomial(n, p) / n, limits))
    for shares, (lower, upper) in cases:
        # Draws from a beta piled up at 0 underflow.
        shares, lower, upper = (np.maximum(x, 1e-200) for x in (shares, lower, upper))
        for beyond, as_far in (
            (shares < lower, shares <= lower),
            (shares > upper, shares >= upper),
        ):
            assert beyond.mean() < 0.033
            assert as_far.mean() > 0.015


@pytest.mark.parametrize(("n", "rho"), [(1, 0), (8, 0.3), (300, 0.05), (10**6, 0), (10**6, 0.1)])
def test_quantile_residuals_are_normal_under_the_model(n, rho):
    rng = np.random.default_rng(1)
    trials, mu, rho = np.full(3000, float(n)), rng.uniform(0.02, 0.98, 3000), np.full(3000, rho)
    events = predictive.draw_counts(trials, mu, rho, rng).astype(float)
    residuals = predictive.quantile_residuals(events, trials, mu, rho, rng)
    assert stats.kstest(residuals, "norm").pvalue > 0.01


@pytest.mark.parametrize("rho", [1e-7, 0.1, 0.7])
def test_deviance_residuals_compare_with_each_rows_best_mean(rho):
    y, size = np.array([0.0, 1, 6, 10, 19, 20]), 1 / rho - 1

    def log_mass(mu):
        return stats.betabinom.logpmf(y, 20, mu * size, (1 - mu) * size)

    best = log_mass(special.expit(np.linspace(-16, 16, 20_001))[:, None]).max(axis=0)
    found = predictive.deviance_residuals(y, *np.outer([20, 0.25, rho], np.ones(6)))
    assert_allclose(found**2, 2 * (best - log_mass(0.25)), atol=1e-4)
    assert found[0] < 0 < found[-1]
