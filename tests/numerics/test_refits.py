"""The shortcuts in selection and influence give what refitting everything gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from amrstats.numerics.glm import search
from amrstats.numerics.glm.calibration import recalibrate
from amrstats.numerics.glm.influence import leave_groups_out
from amrstats.numerics.glm.regression import Problem, fit
from amrstats.numerics.glm.stepwise import backward


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 9999)))
    rows, most = draw(st.sampled_from([20, 60, 200])), draw(st.sampled_from([1, 300, 5e6]))
    x = rng.standard_t(4, (rows, 6)) + rng.normal(size=(rows, 1))
    n = np.rint(most ** rng.random(rows)).astype(int)
    mu = special.expit(x @ (rng.normal(size=6) * rng.choice([0, 0.05, 0.4], 6)) - 1)
    size = draw(st.sampled_from([2, 30, 1e12]))
    y = rng.binomial(n, rng.beta(mu * size, (1 - mu) * size))
    return Problem.of(np.column_stack([np.ones(rows), x]), y, n, overdispersed=most > 1)


@settings(max_examples=25)
@given(problems())
def test_screening_leaves_the_path_alone(problem):
    terms = [[1], [2], [3], [4], [5, 6]]
    quick, slow = backward(problem, terms), backward(problem, terms, screen=False)
    assert [step.dropped for step in quick.path] == [step.dropped for step in slow.path]
    assert quick.estimate.llf == pytest.approx(fit(problem.columns(quick.columns)).llf, abs=1e-6)


@settings(max_examples=25)
@given(problems())
def test_the_largest_distance_is_never_passed_over(problem):
    arguments = problem, fit(problem), np.arange(len(problem.events)) % 10
    quick, slow = leave_groups_out(*arguments, only_largest=True), leave_groups_out(*arguments)
    assert np.nanmax(quick.distance) == pytest.approx(slow.distance.max())


def test_recalibration_recovers_a_known_distortion():
    logit = np.linspace(-3, 3, 9)
    events = np.rint(1e8 * special.expit(-0.3 + 0.6 * logit))
    result = recalibrate(special.expit(logit), events, np.full(9, 1e8))
    assert (result.intercept.estimate, result.slope.estimate) == pytest.approx((-0.3, 0.6), 1e-6)


def test_constant_predictions_have_a_bias_but_no_slope():
    result = recalibrate(np.full(10, 0.5), np.arange(10) < 2)
    assert np.isnan(result.slope.estimate)
    assert result.bias == pytest.approx((np.log(0.25), 1.6**-0.5))


@pytest.mark.parametrize("share", [0, 0.0005, 0.003])
def test_rare_resistance_needs_few_refits_and_selects_the_same(share, monkeypatch):
    rng = np.random.default_rng(3)
    x = np.column_stack([np.ones(200), rng.normal(size=(200, 8))])
    y = rng.binomial(100, share * np.exp(x[:, 1] - 0.5))
    problem, terms = Problem.of(x, y, np.full(200, 100)), [[j] for j in range(1, 9)]
    thorough, refits = backward(problem, terms, screen=False), []
    monkeypatch.setattr(
        "amrstats.numerics.glm.stepwise.fit", lambda *given: refits.append(0) or fit(*given)
    )
    assert backward(problem, terms).terms == thorough.terms
    assert len(refits) <= 20  # of 36


@pytest.mark.parametrize("seed", range(4))
def test_a_vague_rho_is_not_searched_for_in_every_refit(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(200), rng.normal(size=(200, 8))])
    mu = 0.002 * np.exp(0.4 * x[:, 1])
    y = rng.binomial(100, rng.beta(50 * mu, 50 * (1 - mu)))
    problem, terms = Problem.of(x, y, np.full(200, 100)), [[j] for j in range(1, 9)]
    thorough, full, searches = backward(problem, terms, screen=False), fit(problem), []
    afresh = search._search_rho
    monkeypatch.setattr(search, "_search_rho", lambda *given: searches.append(0) or afresh(*given))
    found = backward(problem, terms, full=full)
    assert [step.dropped for step in found.path] == [step.dropped for step in thorough.path]
    assert found.estimate.llf == pytest.approx(thorough.estimate.llf, abs=1e-6)
    assert not searches
