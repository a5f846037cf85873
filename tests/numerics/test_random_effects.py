"""The block solver and Laplace's derivatives, against plain dense versions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.random_effects import RandomEffects, RandomTerm
from amrstats.numerics.glm.search import likelihood_of

RNG, ROWS = np.random.default_rng(0), 90
X = np.column_stack([np.ones(ROWS), RNG.normal(size=(ROWS, 3))])
WARD, DRUG = np.arange(ROWS) % 18, RNG.integers(4, size=ROWS)
ZERO, LOW = np.zeros(ROWS, int), (DRUG < 2)[:, None]
DESIGNS = {
    "slopes": [RandomTerm(WARD, X[:, :3], 18)],
    "one grouping twice": [RandomTerm(WARD, X[:, :1], 18), RandomTerm(WARD, X[:, 1:3], 18)],
    "nested and crossed": [
        RandomTerm(WARD % 6, X[:, :2], 6),
        RandomTerm(WARD, X[:, :2], 18, "diagonal"),
        RandomTerm(DRUG, X[:, :1], 4),
    ],
    "smooths": [
        RandomTerm(DRUG, X[:, :1], 4),
        RandomTerm(ZERO, X[:, 1:] * LOW, 1, "scalar"),
        RandomTerm(ZERO, X[:, 1:] * ~LOW, 1, "scalar", apart=True),
    ],
}


@pytest.fixture(params=DESIGNS)
def given(request, monkeypatch):
    monkeypatch.setattr("amrstats.numerics.glm.curvature._PANEL_LEVELS", 5)
    rng, random = np.random.default_rng(1), RandomEffects(tuple(DESIGNS[request.param]))
    n = rng.integers(1, 40, ROWS)
    problem = Problem.of(X[:, :2], rng.binomial(n, rng.beta(3, 5, ROWS)), n, weights=1 + WARD % 2)
    likelihood = likelihood_of(replace(problem, dispersion=X[:, [0, 3]], random=random))
    tau = -3 * likelihood.spread.columns.sum(axis=0)
    return likelihood, np.r_[rng.normal(size=2), tau, rng.uniform(-0.7, 0.7, random.n_theta)]


def test_the_value_and_the_effects_errors_are_the_dense_ones(given):
    likelihood, point = given
    terms, factors = likelihood.random.terms, likelihood.random.factors(point[likelihood.theta])
    z = np.hstack([linalg.khatri_rao(np.eye(t.levels)[t.codes].T, t.columns.T).T for t in terms])
    pairs = zip(terms, factors, strict=True)
    scale = linalg.block_diag(*(np.kron(np.eye(t.levels), factor) for t, factor in pairs))
    (eta, tau), m, u = likelihood.predictors(point), z @ scale, np.zeros(len(scale))
    for _ in range(30):
        at = likelihood.terms(eta + m @ u, tau)
        curvature = np.eye(len(u)) - (m.T * at.eta_eta) @ m
        u += np.linalg.solve(curvature, at.eta @ m - u)
    value = at.value.sum() - (u @ u + np.linalg.slogdet(curvature)[1]) / 2
    assert likelihood(point).value == pytest.approx(value, abs=1e-8)
    effects = likelihood.effects(point)
    assert_allclose(effects.mode, scale @ u, atol=1e-8)
    variance = np.diag(m @ np.linalg.solve(curvature, m.T))
    assert_allclose(effects.variance_of(likelihood.random.matrix), variance, rtol=1e-7)


def test_derivatives_match_finite_differences(given):
    likelihood, point = given
    here, slope, h = likelihood(point), likelihood.effects(point).slope.copy(), 1e-4
    for j, step in enumerate(h * np.eye(len(point))):
        up, down = likelihood(point + step), likelihood(point - step)
        assert here.gradient[j] == pytest.approx((up.value - down.value) / (2 * h), 1e-5, 1e-5)
        assert_allclose(here.information[j], (down.gradient - up.gradient) / (2 * h), 1e-4, 1e-4)
    change = likelihood.effects(point + step).mode - likelihood.effects(point - step).mode
    assert_allclose(slope[:, -1], change / (2 * h), atol=1e-5)
