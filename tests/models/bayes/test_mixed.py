import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import amrstats as amr

FORMULA = "resistant ~ s(year, k=5) + (1 + year | country) + (1 | country:hospital)"


@pytest.fixture(scope="module")
def data():
    rng, (country, hospital, year) = np.random.default_rng(0), np.indices((12, 3, 7)).reshape(3, -1)
    level, slope = rng.multivariate_normal([0, 0], [[0.5, 0.04], [0.04, 0.01]], 12)[country].T
    eta = level + slope * (year - 3) - 0.08 * (year - 3) ** 2
    mu = special.expit(eta + rng.normal(0, 0.3, (12, 3))[country, hospital])
    rows = pd.DataFrame({"country": country, "hospital": hospital, "year": 2015 + year})
    return rows.assign(tested=150, resistant=rng.binomial(150, mu))


@pytest.fixture(scope="module")
def fit(data):
    return amr.bayes_logistic(FORMULA, data, trials="tested")


def test_slopes_nesting_and_a_smooth_converge_and_agree_with_likelihood(fit, data):
    likeliest = amr.logistic(FORMULA, data, trials="tested")
    assert fit.converged
    assert (fit.predict() - likeliest.predict()).abs().max() < 0.015
    ours, theirs = (each.tidy(component="random") for each in (fit, likeliest))
    assert_frame_equal(ours[["group", "term"]], theirs[["group", "term"]])
    assert theirs["estimate"].between(ours["lower"], ours["upper"]).all()
    slopes = [each.random_effects["country"]["year"] for each in (fit, likeliest)]
    assert_allclose(*slopes, atol=0.015)


def test_each_tier_of_new_levels_widens_the_interval(fit):
    new = pd.DataFrame({"country": [0, 0, 99], "hospital": [0, 9, 0], "year": 2018})
    table = special.logit(fit.predict(new, "confidence"))
    assert (np.diff(np.log(table["upper"] - table["lower"])) > 0.4).all()


def test_a_new_country_has_one_line_drawn_from_the_covariance(fit):
    new = pd.DataFrame({"country": "x", "hospital": [0, 0, 1], "year": [2016, 2021, 2021]})
    eta = special.logit(fit.predict_draws(new, "confidence").to_numpy())
    rows = fit.spec.rows(new)
    own = eta - rows.design @ fit.draws.coef.T - rows.random.matrix @ fit.draws.effects.T
    sd = fit.idata.posterior["random"].stack(all=["chain", "draw"])
    slope = (own[1] - own[0]) / 5 / sd.sel(spread="country: sd(year)")
    gap = (own[2] - own[1]) / np.sqrt(2) / sd.sel(spread="country:hospital: sd(Intercept)")
    assert min(stats.kstest(x, "norm").pvalue for x in (slope, gap)) > 0.001


def test_every_verb_works_and_a_saved_fit_predicts_the_same(fit, data, tmp_path):
    fit.save(tmp_path / "fit.amr")
    loaded, new = amr.load(tmp_path / "fit.amr"), data[::50].assign(hospital=[0, 7] * 3)
    assert_frame_equal(loaded.predict(new, "count"), fit.predict(new, "count"))
    assert loaded.summary() == fit.summary()
    assert "cor(Intercept, year)" in fit.summary()
    assert amr.marginal_means(fit, by="year")["estimate"].idxmax() == 3
    assert amr.contrast(fit, {"year": (2015, 2018)})["lower"].item() > 0.1
    assert fit.check()["above"][:2].between(0.01, 0.99).all()
    assert len(fit.tidy(component="effects")) == len(fit.tidy(component="group")) == 60
    assert len(fit.augment()) == len(data)
    assert (
        amr.cross_validate(fit, groups="country", folds=2, repeats=1)
        .predictions.notna()
        .all(axis=None)
    )
    for kind in ("groups", "trace", "forest"):
        assert fit.plot(kind).axes


def test_priors_name_random_terms_as_the_formula_may(data):
    priors = {"(year | country)": amr.HalfNormal(0.2), "s(year, k=5)": amr.HalfNormal(0.4)}
    fit = amr.bayes_logistic(FORMULA, data, trials="tested", priors=priors, prior_only=True)
    assert_allclose(fit.prior_arrays.sd_scales, [0.2, 0.2, 1.5, 0.4])
    sd, across, down = fit.draws.theta[:, :3].T
    assert stats.kstest(sd / 0.2, "halfnorm").pvalue > 0.001
    assert stats.kstest(across / np.hypot(across, down), "beta", (2, 2, -1, 2)).pvalue > 0.001
    options = {"priors": {"1 | country/hospital": amr.HalfNormal(0.3)}, "prior_only": True}
    nested = amr.bayes_bbglm("resistant ~ (1 | country/hospital)", data, "tested", **options)
    assert_allclose(nested.prior_arrays.sd_scales, [0.3, 0.3])
