import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import amrstats as amr


def prior(terms, data, **options):
    return amr.bayes_bbglm(f"resistant ~ {terms}", data, "tested", prior_only=True, **options)


@pytest.mark.parametrize(
    "terms",
    [
        "year + pc1",
        "year + I(year**2) + I(year**3)",
        "antibiotic * (year + I(year**2))",
        "0 + antibiotic + year",
        "year * pc1",
        "antibiotic + antibiotic:year",
    ],
)
def test_default_priors_predict_the_same_in_any_units(counts, terms):
    data = counts.assign(year=1995 + np.arange(len(counts)) % 23)
    other = data.assign(year=(data["year"] - 2007) / 10, pc1=data["pc1"] * 1e6 + 3e7)
    draws = [
        prior(terms, table, draws=200).predict_draws(kind="confidence") for table in (data, other)
    ]
    assert_allclose(*draws, atol=1e-5)


@pytest.mark.parametrize("terms", ["year + I(year**2)", "year + square"])
def test_a_raw_year_may_bend(terms):
    data = pd.DataFrame({"year": range(2000, 2021), "tested": 500})
    mu = special.expit(0.5 - 0.03 * (data["year"] - 2010) ** 2)
    data = data.assign(square=data["year"] ** 2, resistant=np.rint(500 * mu))
    fit = amr.bayes_bbglm(f"resistant ~ {terms}", data, "tested")
    assert fit.converged
    assert_allclose(fit.predict(), mu, atol=0.005)


def test_drugs_may_differ_widely_in_rho():
    rng, size = np.random.default_rng(0), np.repeat([200, 2], 30)
    data = pd.DataFrame({"drug": np.repeat(["a", "b"], 30), "tested": 300})
    data["resistant"] = rng.binomial(300, rng.beta(0.3 * size, 0.7 * size))
    ours, free = (
        fit("resistant ~ drug", data, "tested", dispersion="~ drug")
        .tidy(component="dispersion")
        .iloc[1]
        for fit in (amr.bayes_bbglm, amr.bbglm)
    )
    assert abs(ours["estimate"] - free["estimate"]) < free["std_error"]


def test_slopes_without_their_main_effects_are_not_held_at_zero(counts):
    fit = prior("antibiotic:year", counts)
    assert (fit.bse.iloc[1:] > 1 / counts["year"].std()).all()


def test_a_rare_indicator_has_no_wider_a_prior(counts):
    data = counts.assign(rare=np.arange(len(counts)) == 0)
    for terms in ("rare", "I(rare * 1)"):
        assert prior(terms, data).bse.iloc[1] == pytest.approx(2.5, rel=0.05)


def test_a_users_prior_is_on_the_scale_she_wrote(counts):
    priors = {
        "Intercept": amr.Normal(-40, 3),
        "I(year^2)": amr.Normal(1e-5, 2e-6),
        "antibiotic": amr.Normal(1, 0.2),
        "antibiotic[T.gentamicin]": amr.StudentT(30, -2, 0.1),
        "(1 | country)": amr.HalfNormal(0.3),
    }
    with pytest.warns(amr.DataWarning, match="all but fixes"):
        fit = prior("antibiotic + year + I(year**2) + (1 | country)", counts, priors=priors)
    names = ["Intercept", "I(year ** 2)", "antibiotic[T.gentamicin]"]
    assert_allclose(fit.params[names], [-40, 1e-5, -2], rtol=0.02)
    assert_allclose(fit.bse[names], [3, 2e-6, 0.1035], rtol=0.05)
    assert fit.re_sd == pytest.approx(0.3 * special.ndtri(0.75), rel=0.06)
    assert "- I(year ** 2) ~ Normal(1e-05, 2e-06) as written" in fit.summary()
    assert "- year ~ Normal(0, 2.5) per SD (default)" in fit.summary()
    assert fit.summary().startswith("PRIOR ONLY")


def test_priors_on_every_raw_coefficient_sample_cleanly(counts):
    priors = dict.fromkeys(["Intercept", "year", "I(year**2)"], amr.Normal(0, 5))
    with pytest.warns(amr.DataWarning, match="all but fixes"):
        fit = amr.bayes_bbglm("resistant ~ year + I(year**2)", counts, "tested", priors=priors)
    assert fit.converged
    assert fit.bse["Intercept"] == pytest.approx(5, rel=0.08)


@pytest.mark.parametrize(
    ("terms", "key", "held"),
    [
        ("{}", "Intercept", "'year'"),
        ("{0} + I({0}**2)", "{}", "'I(year ** 2)'"),
        ("antibiotic * {}", "antibiotic", "'antibiotic[T.gentamicin]:year'"),
    ],
)
def test_a_prior_in_year_0_is_said_to_fix_the_trend(counts, terms, key, held):
    def fit(year):
        return prior(terms.format(year), counts, priors={key.format(year): amr.Normal(0, 1)})

    with pytest.warns(amr.DataWarning, match="all but fixes"):
        assert any(f"fixes {held} too" in note for note in fit("year").notes)
    assert not fit("I(year - 2020)").notes


def test_a_prior_in_year_0_is_said_to_fix_the_dispersions_trend(counts):
    with pytest.warns(amr.DataWarning, match=r"of logit\(rho\) all but fixes 'year'"):
        prior("1", counts, dispersion="~ year", dispersion_priors={"Intercept": amr.Normal(-4, 1)})


def test_the_most_specific_key_wins_in_any_order(counts):
    keys = {"year:pc1": 1, "antibiotic[T.g*": 2, "pc*": 3, "*": 4}
    expected = {"pc1:year": 1, "antibiotic[T.gentamicin]": 2, "pc1": 3, "year": 4}
    for order in (keys, reversed(keys)):
        priors = {key: amr.Normal(keys[key], 1e4) for key in order}
        stated = prior("antibiotic + pc1 * year", counts, priors=priors).priors.set_index("term")
        for term, mean in expected.items():
            assert stated.loc[term, "prior"] == repr(amr.Normal(mean, 1e4))


def test_the_horseshoe_keeps_signals_and_shrinks_noise():
    rng = np.random.default_rng(0)
    names = [f"pc{i}" for i in range(1, 31)]
    data = pd.DataFrame(rng.normal(size=(50, 30)), columns=names).assign(tested=100)
    mu = special.expit(data["pc1"] - 0.8 * data["pc2"])
    data["resistant"] = rng.binomial(100, rng.beta(20 * mu, 20 * (1 - mu)))
    shrunk = amr.bayes_bbglm("resistant ~ .", data, "tested", priors={"pc*": amr.Horseshoe(3)})
    free = amr.bbglm("resistant ~ .", data, "tested")
    assert shrunk.converged
    assert_allclose(shrunk.params[names[:2]], [1, -0.8], atol=0.2)
    assert np.linalg.norm(shrunk.params[names[2:]]) < np.linalg.norm(free.params[names[2:]]) / 2


def test_a_prior_predictive_check_shows_a_foolish_prior(counts):
    sensible, foolish = (
        prior("1", counts, priors=priors).check().loc["mean share", "above"]
        for priors in (None, {"Intercept": amr.Normal(4, 0.5)})
    )
    assert 0.1 < sensible < 0.9
    assert foolish == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"yaer": amr.Normal(0, 1)}}, "Did you mean 'year'"),
        ({"priors": {"rho": amr.Normal(0, 1)}}, "dispersion_priors="),
        ({"priors": {"year": (0, 1)}}, "amr.Normal"),
        ({"priors": amr.Horseshoe()}, "maps terms to priors"),
        ({"priors": {"year": amr.HalfNormal(1)}}, "HalfNormal is for"),
        ({"priors": {"1|country": amr.Normal(0, 1)}}, "amr.HalfNormal"),
        ({"priors": {"pc*": amr.Horseshoe()}}, "none to shrink"),
        ({"priors": {"pc1": amr.Horseshoe(0.5), "year": amr.Horseshoe(1)}}, "one Horseshoe"),
        ({"draws": 0}, "draws=0"),
        ({"seed": None}, "seed=None"),
        ({"draws": 10**9}, "over the limit"),
    ],
)
def test_bad_options_are_named(counts, options, message):
    with pytest.raises(amr.InputError, match=message):
        prior("pc1 + year + (1 | country)", counts, **options)


@pytest.mark.parametrize("values", [(0, 0), (0, -1), (np.nan, 1), ("0", 1), (0, np.inf)])
def test_a_prior_needs_proper_numbers(values):
    with pytest.raises(amr.InputError, match="In Normal"):
        amr.Normal(*values)
