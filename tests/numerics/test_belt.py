import numpy as np
import pytest
from scipy import optimize, special

from amrstats.numerics.glm.belt import calibration_belt, critical_value


def test_critical_values_agree_with_quadrature():
    found = [[critical_value(m, level) for m in (1, 2, 3, 4)] for level in (0.8, 0.95)]
    expected = [[3.22, 9.45, 15.52, 21.51], [5.99, 12.79, 19.31, 25.68]]
    np.testing.assert_allclose(found, expected, atol=0.015)


def simulate(rng, truth, rho):
    size = (1 - rho) / rho
    return rng.binomial(100, rng.beta(size * truth, size * (1 - truth))).astype(float)


def test_holds_its_level_on_calibrated_overdispersed_counts():
    rng, trials = np.random.default_rng(0), np.full(60, 100.0)
    predicted = rng.uniform(0.05, 0.7, (500, 60))
    p_values = [calibration_belt(p, simulate(rng, p, 0.05), trials).p_value for p in predicted]
    assert 0.03 <= np.mean(np.less(p_values, 0.05)) <= 0.08


def test_rows_that_err_together_need_their_clusters():
    rng, cluster = np.random.default_rng(1), np.repeat(np.arange(40), 6)
    rejected = np.zeros(2)
    for _ in range(100):
        predicted = rng.uniform(0.1, 0.7, 40)
        truth = rng.beta(15 * predicted, 15 * (1 - predicted))[cluster]
        counts = predicted[cluster], rng.binomial(100, truth).astype(float), np.full(240, 100.0)
        rejected += [calibration_belt(*counts, given).p_value < 0.05 for given in (None, cluster)]
    assert rejected[0] > 30
    assert rejected[1] <= 13


def test_finds_overestimation():
    rng = np.random.default_rng(2)
    predicted = rng.uniform(0.2, 0.8, 200)
    belt = calibration_belt(predicted, simulate(rng, 0.7 * predicted, 0.05), np.full(200, 100.0))
    assert belt.p_value < 1e-6
    assert (belt.columns["upper"] < belt.columns["estimate"]).all()


def test_limits_are_the_extremes_of_the_likelihood_region():
    rng = np.random.default_rng(3)
    predicted = rng.uniform(0.1, 0.9, 80)
    events = 1.0 * (rng.random(80) < predicted)
    belt, logit = calibration_belt(predicted, events, np.ones(80)), special.logit(predicted)
    assert belt.degree == 1

    def deviance(a):
        return -2 * (events * (a[0] + a[1] * logit) - np.logaddexp(0, a[0] + a[1] * logit)).sum()

    best = optimize.minimize(deviance, [0, 1])
    region = {"type": "ineq", "fun": lambda a: best.fun + 5.991 - deviance(a)}
    lowest = optimize.minimize(lambda a: a[0] + a[1] * logit.min(), best.x, constraints=region)
    assert belt.columns["lower"][0] == pytest.approx(special.expit(lowest.fun), rel=2e-3)
