import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import amrstats as amr


def bb(terms, data, inference="asymptotic", **options):
    return amr.bbglm(f"resistant ~ {terms}", data, "tested", inference=inference, **options)


@pytest.mark.parametrize(
    ("terms", "order"),
    [
        ("year + I(year**2) + I(year**3)", ["I(year ** 3)", "I(year ** 2)", "year"]),
        ("I((year - 2015)**2) + scale(year)", ["I((year - 2015) ** 2)", "scale(year)"]),
        ("0 + antibiotic + factor(year)", ["factor(year)", "antibiotic"]),
    ],
)
def test_step_respects_the_hierarchy(terms, order, panel):
    assert amr.step(bb(terms, panel), k=1e5).path["dropped"][1:].tolist() == order


@pytest.mark.filterwarnings("ignore:Aliased")
def test_step_keeps_what_it_is_told_to_and_the_fits_options(panel):
    options = {"cluster": "country", "link": "probit", "dispersion": "~ antibiotic"}
    chosen = amr.step(
        bb("pc1 * antibiotic + year + I(2 * year)", panel, **options), keep="year", k=1e5
    )
    assert chosen.formula == "resistant ~ year"
    assert_allclose(chosen.bse, bb("year", panel, **options).bse, rtol=1e-5)


def test_a_loaded_fit_takes_its_rows_again(panel, tmp_path):
    fit = bb("pc1 + year + antibiotic", panel)
    fit.save(tmp_path / "fit")
    loaded = amr.load(tmp_path / "fit")
    assert amr.step(loaded, data=panel).aic == pytest.approx(amr.step(fit).aic)
    with pytest.raises(amr.InputError, match="rows that were fitted"):
        amr.step(loaded, data=panel[1:])


@pytest.mark.parametrize(
    ("small", "large", "mixture"),
    [
        ({}, {"terms": "pc1 + factor(year > 2016)"}, {1: 1}),
        ({"dispersion": None}, {}, {1: 0.5}),
        ({}, {"terms": "pc1 + (1 | country)"}, {1: 0.5}),
        ({}, {"terms": "pc1 + year + (1 | country)"}, {1: 0.5, 2: 0.5}),
        ({}, {"dispersion": "~ antibiotic"}, {2: 1}),
        ({"dispersion": None}, {"dispersion": "~ antibiotic"}, {1: 3 / 8, 2: 3 / 8, 3: 1 / 8}),
    ],
)
def test_anova_uses_the_right_null(small, large, mixture, panel):
    panel = panel.assign(tested=panel["tested"] // 15 + 1, resistant=panel["resistant"] // 15)
    small, large = (bb(data=panel, **{"terms": "pc1"} | options) for options in (small, large))
    statistic = 2 * (large.llf - small.llf)
    expected = sum(share * stats.chi2.sf(statistic, df) for df, share in mixture.items())
    assert amr.anova(large, small)["p_value"][1] == pytest.approx(expected, rel=1e-9, abs=0)


def test_the_test_of_rho_holds_its_size():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(200):
        data = pd.DataFrame({"resistant": rng.binomial(50, 0.3, 400), "tested": 50})
        p_values.append(amr.anova(bb("1", data))["p_value"].iloc[-1])
    assert np.mean(np.less(p_values, 0.2)) == pytest.approx(0.2, abs=0.06)


def test_anova_refuses_what_it_cannot_test(panel):
    for other, message in [
        (bb("antibiotic", panel), "not a special case"),
        (bb("pc1 + year", panel, link="probit"), "not a special case"),
        (bb("pc1 + year", panel[1:]), "different rows"),
        (bb("pc1 + year", panel, cluster="country"), "does not hold"),
    ]:
        with pytest.raises(amr.InputError, match=message):
            amr.anova(bb("pc1", panel), other)


@pytest.mark.parametrize("random", ["", " + (1 | country)"])
def test_cooks_distance_is_its_definition_even_with_raw_years(random, panel):
    centred = f"antibiotic + I(year - 2016) + I((year - 2016)**2){random}"
    fit = bb(centred, panel)
    change = fit.params - bb(centred, panel[panel["country"] != "c11"]).params
    distance = amr.cooks_distance(bb(f"antibiotic + year + I(year**2){random}", panel), "country")
    assert distance["c11"] == pytest.approx(
        change @ np.linalg.solve(fit.cov_params(), change) / 5, rel=1e-4
    )


@pytest.mark.filterwarnings("ignore:Separation")
def test_cooks_distance_with_a_separated_drug_and_one_from_a_single_country(panel):
    expected = amr.cooks_distance(bb("pc1 + antibiotic", panel), "country")
    intrinsic = panel[:30].assign(antibiotic="aa", resistant=panel["tested"])
    found = amr.cooks_distance(bb("pc1 + antibiotic", pd.concat([panel, intrinsic])), "country")
    assert_allclose(found, expected, rtol=1e-4)
    lone = panel[panel["country"] == "c11"].assign(antibiotic="colistin")
    with pytest.warns(amr.DataWarning, match="Without 'c11'"):
        found = amr.cooks_distance(bb("pc1 + antibiotic", pd.concat([panel, lone])), "country")
    assert found.between(0, 5).all()


def test_marginal_means_standardise_unless_told_not_to(panel):
    fit = bb("pc1 + antibiotic", panel)
    means = amr.marginal_means(fit, "antibiotic", weights="tested")
    for drug, estimate in zip(means["antibiotic"], means["estimate"], strict=True):
        predicted = fit.predict(panel.assign(antibiotic=drug))
        assert estimate == pytest.approx(np.average(predicted, weights=panel["tested"]))
    own = amr.marginal_means(fit, ["antibiotic", "year"], standardise=False)
    assert_allclose(
        own["estimate"], fit.fittedvalues.groupby([panel.antibiotic, panel.year]).mean()
    )


def test_marginal_limits_agree_with_draws_of_the_coefficients(panel):
    fit = bb("pc1", panel)
    draws = np.random.default_rng(0).multivariate_normal(fit.params, fit.cov_params(), 20_000)
    means = special.expit(draws[:, :1] + draws[:, 1:] * panel["pc1"].to_numpy()).mean(axis=1)
    limits = amr.marginal_means(fit).loc[0, ["lower", "upper"]]
    assert_allclose(limits, np.quantile(means, [0.025, 0.975]), atol=1e-3)


@pytest.mark.parametrize("inference", ["auto", "asymptotic"])
@pytest.mark.parametrize("country", ["c11", "new"])
def test_the_mean_of_like_rows_is_their_prediction(country, inference, panel):
    fit, at = bb("pc1 + (1 | country)", panel, inference), {"pc1": [0.5], "country": [country]}
    found = amr.marginal_means(fit, at=at)[["estimate", "lower", "upper"]]
    assert_allclose(found, fit.predict(pd.DataFrame(at), "confidence"))


@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("countries", [1, 3, 60])
def test_each_unseen_country_has_an_effect_of_its_own(countries, link, panel):
    fit, rng = bb("pc1 + (1 | country)", panel, link=link), np.random.default_rng(1)
    place = np.arange(120) % countries
    new = pd.DataFrame({"country": [f"n{i}" for i in place], "pc1": rng.normal(-6, 1, 120)})
    coef = rng.multivariate_normal(fit.params, fit.cov_params(), 20_000)
    # As in `predict`, the SD's own error does not widen the interval of one country.
    sd = rng.normal(fit.re_sd, np.linalg.norm(fit.estimate.root[-1]) * (countries > 3), (20_000, 1))
    effects = sd * rng.standard_normal((20_000, countries))[:, place]
    eta = coef[:, :1] + coef[:, 1:] * new["pc1"].to_numpy() + effects
    mu = special.expit(eta) if link == "logit" else -np.expm1(-np.exp(eta))
    expected = np.quantile(mu.mean(axis=1), [0.5, 0.025, 0.975])
    assert_allclose(amr.marginal_means(fit, data=new).iloc[0], expected, rtol=0.03)
    assert_frame_equal(amr.marginal_means(fit, data=new[::-1]), amr.marginal_means(fit, data=new))


def test_rows_without_their_group_are_one_new_group(panel):
    fit = bb("pc1 + (1 | country)", panel)
    with pytest.warns(amr.DataWarning, match="one new group"):
        found = amr.marginal_means(fit, data=panel[["pc1"]])
    assert_frame_equal(found, amr.marginal_means(fit, data=panel.assign(country="new")))


@pytest.mark.parametrize("select", [False, True])
@pytest.mark.parametrize("random", ["", " + (1 | country)"])
def test_held_out_predictions_are_those_of_plain_refits(select, random, panel):
    terms = f"pc1 + year + antibiotic{random}"
    result = amr.cross_validate(
        bb(terms, panel), "country", balance="antibiotic", repeats=2, select=select
    )
    assert (result.predictions.groupby(["repeat", "country"])["fold"].nunique() == 1).all()
    rows = result.predictions.query("repeat == 2")
    for _, test in rows.groupby("fold"):
        refit = bb(terms, panel.drop(test.index))
        refit = amr.step(refit) if select else refit
        assert_allclose(test["estimate"], refit.predict(panel.loc[test.index]), rtol=1e-5)
    observed, scores = rows["observed"], result.by_repeat.loc[2]
    q2 = 1 - np.mean((observed - rows["estimate"]) ** 2) / observed.var(ddof=0)
    assert scores[["q2", "r2"]].tolist() == pytest.approx(
        [q2, observed.corr(rows["estimate"]) ** 2]
    )
    line = bb("logit(estimate)", rows, cluster="country")
    assert_allclose(scores[["intercept", "slope", "slope_se"]], [*line.params, line.bse.iloc[1]])
    level = bb("offset(logit(estimate))", rows)
    assert scores["bias"] == pytest.approx(level.params.iloc[0])


def test_cross_validation_is_seeded_and_the_same_in_parallel(panel):
    fit = bb("pc1", panel, cluster="country")
    first = amr.cross_validate(fit, repeats=2).predictions
    assert_frame_equal(first, amr.cross_validate(fit, "country", repeats=2, n_jobs=2).predictions)
    assert not first.equals(amr.cross_validate(fit, repeats=2, seed=1).predictions)


def test_a_level_missing_from_training_is_never_guessed(panel):
    panel.loc[panel["country"] == "c11", "antibiotic"] = "aa"
    with pytest.warns(amr.DataWarning, match="left out of the scores"):
        rows = amr.cross_validate(bb("antibiotic", panel), "country", repeats=1).predictions
    assert rows["estimate"].isna().equals(rows["country"] == "c11")
    with pytest.raises(amr.InputError, match="random intercept"):
        amr.cross_validate(bb("country", panel), "country")


@pytest.mark.parametrize(("others", "k"), [(100, 2), (12, np.log(6000))])
def test_step_drops_a_rare_level_whose_wald_statistic_overstates_it(others, k):
    row = np.arange(6000)
    data = pd.DataFrame({"rare": row < 10, "y": (row >= 9) & (row < 10 + others)})
    fit = amr.logistic("y ~ rare", data)
    assert 2 * (fit.llf - amr.logistic("y ~ 1", data).llf) < k < fit.tvalues.iloc[1] ** 2
    assert amr.step(fit, k=k).formula == "y ~ 1"


def test_means_that_rest_on_an_aliased_coefficient_are_explained(panel):
    with pytest.warns(amr.DataWarning, match="Aliased"):
        fit = amr.bbglm("resistant ~ year + t", panel.assign(t=panel["year"]), trials="tested")
    with pytest.warns(amr.DataWarning, match="are NaN"):
        assert amr.marginal_means(fit, "year")["estimate"].isna().any()


def test_step_keeps_few_idle_terms_of_clustered_rows():
    rng = np.random.default_rng(0)
    hospital, kept = np.repeat(np.arange(40), 5), 0
    for _ in range(8):
        data = pd.DataFrame(rng.normal(size=(40, 5))[hospital], columns=list("abcde"))
        share = 1 / (1 + np.exp(1 - 0.6 * data["a"] - 0.6 * rng.normal(size=40)[hospital]))
        data = data.assign(hospital=hospital, n=50, y=rng.binomial(50, share))
        chosen = amr.step(amr.logistic("y ~ .", data, trials="n", cluster="hospital"))
        assert "a" in chosen.params
        kept += len(chosen.params) - 2
    assert kept <= 10  # AIC keeps a sixth of the 32; ignoring the clusters would keep three in four
