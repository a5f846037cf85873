from dataclasses import replace
from itertools import product

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from amrstats.numerics.glm.betabinomial import log_choose, row_terms
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.links import LINKS, SHARE_LINKS
from amrstats.numerics.glm.random_effects import RandomEffects, RandomTerm
from amrstats.numerics.glm.search import likelihood_of


@pytest.mark.parametrize(("y", "n"), [(0, 1), (1, 2), (5, 20), (900, 900), (3, 5e6), (2e6, 5e6)])
def test_rows_agree_with_80_digit_arithmetic(y, n):
    def exact(eta, tau):
        size, g = mpmath.exp(-tau), mpmath.loggamma
        a, b = size / (1 + mpmath.exp(-eta)), size / (1 + mpmath.exp(eta))
        choose = g(n + 1) - g(y + 1) - g(n - y + 1)
        return choose + g(y + a) - g(a) + g(n - y + b) - g(b) - g(n + size) + g(size)

    orders = [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (0, 2)]
    events, trials = np.array([[y], [n]], float)
    for eta, tau in product([-14.0, -0.4, 9.0], [-45.0, -20.0, -11.0, -6.3, -6.1, -1.0, 8.0]):
        terms = np.ravel(
            row_terms(events, trials, LINKS["logit"].tails(np.array([eta])), np.array([tau]))
        )
        terms[0] += log_choose(trials, events)[0]
        with mpmath.workdps(80):
            expected = [float(mpmath.diff(exact, (eta, tau), order)) for order in orders]
        assert_allclose(terms, expected, rtol=1e-9, atol=1e-11 + 2e-14 * n, err_msg=f"{eta} {tau}")


@given(
    st.integers(0, 999),
    st.sampled_from(list(SHARE_LINKS)),
    st.sampled_from(["binomial", "dispersion", "ridge", "random", "quadrature", "firth"]),
)
def test_gradients_and_hessians_match_finite_differences(seed, link, kind):
    rng = np.random.default_rng(seed)
    x, n = np.column_stack([np.ones(30), rng.normal(size=(30, 2))]), rng.integers(1, 60, 30)
    problem = Problem.of(
        x,
        rng.binomial(n, rng.beta(3, 5, 30)),
        n,
        overdispersed=False,
        weights=rng.integers(1, 4, 30),
        offset=rng.normal(size=30) / 4,
        link=link,
    )
    intercept = RandomEffects((RandomTerm(np.arange(30) % 6, np.ones((30, 1)), 6),))
    changes = {
        "binomial": {},
        "dispersion": {"dispersion": x[:, :2]},
        "ridge": {"dispersion": x[:, :1], "ridge": np.array([0, 2.0, 5.0])},
        "random": {"dispersion": x[:, :2], "random": intercept},
        "quadrature": {"dispersion": x[:, :2], "random": intercept, "quadrature": True},
        "firth": {"firth": True, "family": replace(problem.family, link="logit")},
    }
    likelihood = likelihood_of(replace(problem, **changes[kind]))
    tau = rng.uniform(-9, -1) * likelihood.spread.columns.sum(axis=0)
    point = np.r_[rng.normal(size=3), tau, [rng.uniform(-1, 1)] * ("random" in changes[kind])]
    here, h = likelihood(point), 1e-4
    for j, step in enumerate(h * np.eye(len(point))):
        up, down = likelihood(point + step), likelihood(point - step)
        assert here.gradient[j] == pytest.approx((up.value - down.value) / (2 * h), 1e-5, 1e-5)
        assert_allclose(here.information[j], (down.gradient - up.gradient) / (2 * h), 1e-4, 1e-4)
