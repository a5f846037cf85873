"""The PyMC model and its whitening, against the model written out with SciPy.

Graphs run in Python here, since compiling each would take far longer.
"""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import amrstats as amr
from amrstats.models.bayes import whitening
from amrstats.models.bayes.pointwise import log_likelihoods
from amrstats.models.bayes.posterior import Draws
from amrstats.numerics.glm.betabinomial import log_probability
from amrstats.numerics.glm.likelihood import Problem

INVERSES = {"logit": special.expit, "probit": special.ndtr, "cloglog": stats.gumbel_l.cdf}


@pytest.fixture(autouse=True)
def in_python():
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        yield


def posed(counts, link="logit", dispersion="~ antibiotic", grouped=True, shrunk=True):
    rng = np.random.default_rng(0)
    data = counts[counts["country"] < "c06"].copy()
    data[["x1", "x2"]], data["base"] = rng.normal(size=(len(data), 2)), rng.normal(size=len(data))
    data["w"] = rng.integers(1, 4, len(data))
    formula = "resistant ~ pc1 + x1 + x2" + " + (1 | country)" * grouped
    options = {"dispersion": dispersion, "weights": "w", "offset": "base", "link": link}
    chosen = {"Intercept": amr.Normal(-1, 2), "pc1": amr.StudentT(3, 0.1, 0.4)}
    chosen["x*"] = amr.Horseshoe(1, slab=0.7) if shrunk else amr.Normal(0, 0.3)
    chosen |= {"1|country": amr.HalfNormal(0.8)} if grouped else {}
    spread = {("Intercept", "antibiotic"): amr.Normal(-1, 1.5)} if dispersion else None
    options |= {"priors": chosen, "dispersion_priors": spread, "prior_only": True, "chains": 1}
    return amr.bayes_bbglm(formula, data, "tested", **options)


def in_new_coordinates(fit):
    """Return a function of the point: its log-density, and the parameters."""
    plan = whitening.plan(fit.sample().problem, fit.prior_arrays)
    point, *graphs = whitening.whitened(fit.model, *plan)
    return pytensor.function([point], graphs)


def slopes(function, point, step=1e-5):
    steps = step * np.eye(len(point))
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in steps])


@pytest.mark.parametrize(
    ("link", "dispersion", "grouped", "shrunk", "dense"),
    [
        ("logit", "~ antibiotic", True, True, 600),
        ("probit", "~ antibiotic", True, False, 0),
        ("cloglog", "~ antibiotic", False, True, 600),
        ("logit", None, False, False, 600),
        ("probit", None, True, True, 0),
    ],
)
def test_the_density_is_the_models(counts, link, dispersion, grouped, shrunk, dense, monkeypatch):
    monkeypatch.setattr(whitening, "_MOST_DENSE", dense)
    fit = posed(counts, link, dispersion, grouped, shrunk)
    problem, evaluate = fit.sample().problem, in_new_coordinates(fit)
    k, groups = 4 + fit.spec.dispersion.width, problem.random.size
    sds = np.sqrt(np.cov(problem.design[:, 2:].T, ddof=0, fweights=problem.weights).diagonal())

    def parameters(point):
        return np.r_[evaluate(point)[1], np.exp(point[grouped : grouped + 3 * shrunk])]

    def by_hand(point):
        values = parameters(point)
        beta, gamma, sd, effects, scales = np.split(values, np.cumsum([4, k - 4, grouped, groups]))
        eta = (
            problem.design @ beta
            + problem.offset
            + (effects[problem.random.terms[0].codes] if grouped else 0)
        )
        mu, y, n = INVERSES[link](eta), problem.events, problem.trials
        each = stats.binom.logpmf(y, n, mu)
        if dispersion:
            phi = np.exp(-problem.dispersion @ gamma)
            each = stats.betabinom.logpmf(y, n, mu * phi, (1 - mu) * phi)
        width = 0.3
        if shrunk:
            product = 2 / np.sqrt(problem.weights.sum()) * scales[0] * scales[1:]
            width = 0.7 * product / np.sqrt(0.7**2 + product**2) / sds
        terms = [
            problem.weights * each,
            stats.norm.logpdf(beta[0], -1, 2),
            stats.t.logpdf(beta[1], 3, 0.1, 0.4),
            stats.norm.logpdf(beta[2:], 0, width),
            stats.norm.logpdf(gamma, -1, 1.5),
            stats.norm.logpdf(effects, 0, sd),
            stats.halfnorm.logpdf(sd, scale=0.8),
            stats.halfcauchy.logpdf(scales),
            np.linalg.slogdet(slopes(parameters, point))[1],
        ]
        return sum(np.sum(term) for term in terms)

    points = np.random.default_rng(1).normal(0, 0.7, (3, k + grouped + groups + 3 * shrunk))
    assert np.ptp([evaluate(point)[0] - by_hand(point) for point in points]) < 1e-4


@pytest.mark.parametrize("dense", [0, 600])
def test_given_the_scales_the_new_coordinates_are_nearly_standard_normal(
    counts, dense, monkeypatch
):
    monkeypatch.setattr(whitening, "_MOST_DENSE", dense)
    fit = posed(counts, dispersion=None, shrunk=False)
    evaluate, size = in_new_coordinates(fit), 4 + sum(term.size for term in fit.spec.random)
    points = np.random.default_rng(2).normal(size=(20, size))
    assert np.std([evaluate(np.r_[0, point])[0] + point @ point / 2 for point in points]) < 0.5


def test_the_model_is_an_ordinary_one_whose_prior_is_the_fits(counts):
    fit = amr.bayes_bbglm(
        "resistant ~ year + pc1 + antibiotic + (1 | country)",
        counts,
        "tested",
        priors={"antibiotic": amr.Horseshoe(1)},
        prior_only=True,
    )
    model = fit.model
    assert not model.potentials
    assert [rv.name for rv in model.observed_RVs] == ["resistant"]
    drawn = pm.sample_prior_predictive(200, model, random_seed=0)
    assert list(drawn.prior["term"]) == list(fit.params.index)
    assert (drawn.prior_predictive["resistant"] <= counts["tested"].to_numpy()).all()
    names = "coef", "dispersion_coef", "sd", "effect"
    theirs = np.hstack([drawn.prior[name].to_numpy().reshape(200, -1) for name in names])
    assert stats.ks_2samp(theirs, np.hstack(fit.draws[:4])).pvalue.min() > 1e-4


ALL_KINDS = "(1 + year + pc1 | country) + (1 + pc1 || antibiotic) + s(pc1, k=4, by=antibiotic)"


@pytest.mark.parametrize("dense", [10, 600])
def test_any_random_terms_have_the_density_of_their_covariances(counts, dense, monkeypatch):
    monkeypatch.setattr(whitening, "_MOST_DENSE", dense)
    data = counts[counts["country"] < "c04"]
    fit = amr.bayes_logistic(f"resistant ~ {ALL_KINDS}", data, trials="tested", prior_only=True)
    problem, evaluate = fit.sample().problem, in_new_coordinates(fit)
    random, width = problem.random, problem.design.shape[1]

    def by_hand(point):
        coef, theta, effects = np.split(evaluate(point)[1], [width, width + random.n_theta])
        mu = special.expit(problem.design @ coef + random.matrix @ effects)
        total = stats.binom.logpmf(problem.events, problem.trials, mu).sum()
        total += stats.norm.logpdf(np.linalg.solve(fit.prior_arrays.mean.back, coef), 0, 2.5).sum()
        spreads = []
        for (term, own), part in zip(random.split(theta), random.slices, strict=True):
            covariance = term.factor(own) @ term.factor(own).T
            sd = np.sqrt(covariance.diagonal())
            correlation, sd = covariance / np.outer(sd, sd), sd[: 1 if term.smooth else None]
            levels = effects[part].reshape(term.levels, -1)
            total += np.sum(stats.multivariate_normal(cov=covariance).logpdf(levels))
            total += stats.halfnorm.logpdf(sd, scale=1.5).sum() + np.linalg.slogdet(correlation)[1]
            spreads += [
                *sd,
                *correlation[np.triu_indices(term.width * (term.covariance == "full"), 1)],
            ]
        return np.r_[total, coef, spreads, effects]

    gaps = []
    for point in np.random.default_rng(0).normal(0, 0.5, (2, width + random.n_theta + random.size)):
        jacobian = np.linalg.slogdet(slopes(by_hand, point)[:, 1:])[1]
        gaps.append(evaluate(point)[0] - by_hand(point)[0] - jacobian)
    assert np.ptp(gaps) < 1e-4


def test_a_user_can_extend_the_model(counts, tmp_path):
    fit = amr.bayes_bbglm("resistant ~ pc1", counts, "tested", prior_only=True)
    point = fit.model.initial_point()
    before = fit.model.compile_logp()(point)
    with fit.model:
        pm.Normal("earlier_study", fit.model["coef"][1], 0.5, observed=0.3)
    assert fit.model.compile_logp()(point) - before == pytest.approx(stats.norm.logpdf(0.3, 0, 0.5))
    fit.save(tmp_path / "fit.amr")
    assert amr.load(tmp_path / "fit.amr").build_model(counts).compile_logp()(point) == before


def test_rows_keep_their_digits_at_the_extremes():
    rng = np.random.default_rng(2)
    trials = np.rint(10 ** rng.uniform(0, 6, 2000))
    events = np.rint(trials * rng.choice([0, 0.01, 0.5, 1], 2000))
    eta, tau = rng.uniform(-15, 15, 2000), rng.uniform(-60, 15, 2000)
    problem = replace(Problem.of(eta[:, None], events, trials), dispersion=tau[:, None])
    one, none = np.ones((1, 1)), np.ones((1, 0))
    ((_, found),) = log_likelihoods(Draws(one, one, none, none, {}), problem)
    rho = special.expit(np.logaddexp(tau, np.log(1e-8)))
    exact = log_probability(events, trials, special.expit(eta), rho)
    assert_allclose(found[:, 0], exact, rtol=1e-8, atol=2e-6)
