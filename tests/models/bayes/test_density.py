"""The compiled density, against the model written out with SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import amrstats as amr
from amrstats.models.bayes.density import evaluate, row_values
from amrstats.models.bayes.expansion import expand
from amrstats.models.bayes.priors import assign_priors
from amrstats.models.bayes.sampling import build_model
from amrstats.models.specification import specify
from amrstats.numerics.glm.betabinomial import log_choose, log_probability

INVERSES = {"logit": special.expit, "probit": special.ndtr, "cloglog": stats.gumbel_l.cdf}


def posed(counts, link="logit", dispersion="~ antibiotic", grouped=True, shrunk=True):
    rng = np.random.default_rng(0)
    data = counts[counts["country"] < "c06"].copy()
    data[["x1", "x2"]], data["base"] = rng.normal(size=(len(data), 2)), rng.normal(size=len(data))
    data["w"] = rng.integers(1, 4, len(data))
    formula = "resistant ~ pc1 + x1 + x2" + " + (1 | country)" * grouped
    options = {"dispersion": dispersion, "weights": "w", "offset": "base", "link": link}
    spec, sample = specify(formula, data.iloc[[0, *range(len(data))]], trials="tested", **options)
    chosen = {"Intercept": amr.Normal(-1, 2), "pc1": amr.StudentT(3, 0.1, 0.4)}
    chosen["x*"] = amr.Horseshoe(1, slab=0.7) if shrunk else amr.Normal(0, 0.3)
    chosen |= {"1|country": amr.HalfNormal(0.8)} if grouped else {}
    spread = {("Intercept", "antibiotic"): amr.Normal(-1, 1.5)} if dispersion else None
    priors = assign_priors(spec, sample.problem, chosen, spread)[0]
    return sample.problem, priors, expand(sample.problem, priors, len(spec.group_levels))


def slopes(function, point, step=1e-5):
    steps = step * np.eye(len(point))
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in steps])


@pytest.mark.parametrize(
    ("link", "dispersion", "grouped", "shrunk"),
    [
        ("logit", "~ antibiotic", True, True),
        ("probit", "~ antibiotic", True, False),
        ("cloglog", "~ antibiotic", False, True),
        ("logit", None, False, False),
        ("probit", None, True, True),
    ],
)
def test_the_density_is_the_models_and_so_is_its_gradient(
    counts, link, dispersion, grouped, shrunk
):
    problem, priors, target = posed(counts, link, dispersion, grouped, shrunk)
    packed, k, groups = target.packed(), len(target.pull), len(target.coupling)
    sds = np.sqrt(np.cov(problem.design[:, 2:].T, ddof=0, fweights=problem.weights).diagonal())

    def parameters(point):
        _, _, coef, sd, effects = evaluate(point, packed, False)
        coef = np.r_[priors.mean.back @ coef[:4], priors.dispersion.back @ coef[4:]]
        return np.r_[coef, effects, [sd] * grouped, np.exp(point[k + groups + grouped :])]

    def by_hand(point):
        values = parameters(point)
        beta, gamma, effects, sd, scales = np.split(
            values, [4, k, k + groups, k + groups + grouped]
        )
        eta = problem.design @ beta + problem.offset + (effects[problem.groups] if grouped else 0)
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

    points = np.random.default_rng(1).normal(0, 0.7, (4, target.size))
    assert np.ptp([evaluate(point, packed, True)[0] - by_hand(point) for point in points]) < 1e-4
    numeric = slopes(lambda point: evaluate(point, packed, True)[0], points[0], 1e-4)
    assert_allclose(evaluate(points[0], packed, True)[1], numeric, atol=1e-5)


def test_pymc_sees_the_same_density(counts):
    target = posed(counts)[2]
    model, point = build_model(target.packed(), target.size), np.linspace(-1, 1, target.size)
    value, gradient = evaluate(point, target.packed(), True)[:2]
    assert_allclose(model.compile_logp(mode="FAST_COMPILE")({"point": point}), value)
    assert_allclose(model.compile_dlogp(mode="FAST_COMPILE")({"point": point}), gradient)


def test_rows_keep_their_digits_at_the_extremes():
    rng = np.random.default_rng(2)
    trials = np.rint(10 ** rng.uniform(0, 6, 2000))
    events = np.rint(trials * rng.choice([0, 0.01, 0.5, 1], 2000))
    eta, tau = rng.uniform(-15, 15, (2000, 1)), rng.uniform(-60, 15, (2000, 1))
    rho = special.expit(np.logaddexp(tau[:, 0], np.log(1e-8)))
    found = row_values(events, trials, 0.0, eta, tau)[:, 0] + log_choose(events, trials)
    exact = log_probability(events, trials, special.expit(eta[:, 0]), rho)
    assert_allclose(found, exact, rtol=1e-8, atol=2e-6)
