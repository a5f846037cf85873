"""Random slopes, nested and crossed groups, and smooths."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import logit

import amrstats as amr
from amrstats.models.formula import parse
from amrstats.numerics.glm.links import LINKS

R = Path(__file__).parent / "r"  # mixed.R simulates the rows, and writes R's answers
DATA, ANSWERS, CURVES = (pd.read_csv(R / f"mixed_{x}.csv") for x in ("data", "answers", "curves"))
TOGETHER = "(1 + t | country) + (1 | country:hospital) + (1 | drug)"


def rows(design):
    return DATA[DATA["design"] == design].drop(columns="design")


@cache
def fitted(terms, design=7, **options):
    return amr.bbglm(f"y ~ {terms}", rows(design), "n", **options)


@pytest.mark.parametrize("r", list(ANSWERS.itertuples()), ids=ANSWERS["name"])
def test_fits_are_glmmtmbs(r):
    dispersion = None if r.family == "binomial" else r.dispersion
    fit = fitted(r.terms, r.design, link=r.link, dispersion=dispersion, inference="asymptotic")
    assert fit.converged
    assert -1e-6 < fit.llf - r.llf < 0.01
    names = ["year" if "year" in r.terms else "t", "x" if " x " in r.terms else fit.params.index[2]]
    assert_allclose(fit.params[names], [r.trend, r.last], atol=2e-3)
    if not r.sound:  # on a boundary, glmmTMB's Hessian can fail, and its errors with it
        return
    assert_allclose(fit.bse[names], [r.trend_se, r.last_se], rtol=0.005)
    eta, _, upper = LINKS[r.link].forward(fit.predict(rows(r.design)[:1], "confidence").iloc[0])
    assert eta == pytest.approx(r.first_row, abs=3e-3)
    assert (upper - eta) / 1.959964 == pytest.approx(r.first_row_se, rel=0.01)
    if "year" not in r.terms and "/" not in r.terms:  # R centres the one, and reverses the other
        assert fit.tidy(component="random")["estimate"][0] == pytest.approx(r.first_sd, abs=0.01)


@pytest.mark.parametrize("design", CURVES["design"].unique())
def test_smooths_are_mgcvs(design):
    r, data = CURVES[CURVES["design"] == design], rows(design)
    fit = amr.logistic(f"y ~ {r['terms'].iloc[0]}", data, trials="n", inference="asymptotic")
    eta, _, upper = logit(fit.predict(data, "confidence").to_numpy().T)
    assert_allclose(eta, r["eta"], atol=0.005)
    assert_allclose((upper - eta) / 1.96, r["se"], rtol=0.06)


def test_a_smooth_goes_on_straight_and_belongs_to_no_group():
    fit = fitted("s(year) + (1 | country)", 104)
    new = pd.DataFrame({"year": [2016, 2019, 2022, 2026, 2028, 2030], "country": "new"})
    eta = logit(fit.predict(new))
    assert abs(np.diff(eta[:3], 2)) > 0.1
    assert np.diff(eta[3:], 2) == pytest.approx(0, abs=1e-8)
    assert_allclose(fit.predict(new.assign(country=1), population=True), fit.predict(new))
    assert "s(year)" in amr.step(fit, k=1000).formula


def test_a_factor_of_many_levels_shares_one_smoothness():
    data = rows(102).assign(place=lambda d: (d["country"] + 12 * (d.index % 2)).astype(str) + "p")
    fit = amr.logistic("y ~ s(year, k=5, by=place)", data, trials="n", inference="asymptotic")
    assert fit.converged
    assert len(fit.tidy(component="random")) == 1
    assert_allclose(fit.predict(data[:9]), fit.fittedvalues[:9])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("(t | country)", "1 + (1 + t | country)"),
        ("t + (t - 1 || country)", "t + (0 + t || country)"),
        ("(1 | country/factor(hospital))", "1 + (1 | country) + (1 | country:hospital)"),
        ("(t*x | drug)", "1 + (1 + t + x + t:x | drug)"),
        ("(1|drug) + s(t,by=country,k=5)", "country + s(t, k=5, by=country) + (1 | drug)"),
    ],
)
def test_formulas_are_read_as_in_r(written, meant):
    assert str(parse(f"y ~ {written}", DATA.columns)) == f"y ~ {meant}"
    assert str(parse(f"y ~ {meant}", DATA.columns)) == f"y ~ {meant}"


def test_raw_years_change_nothing_but_the_intercepts():
    raw, centred = fitted("year + (1 + year | country)"), fitted("t + (1 + t | country)")
    assert_allclose(raw.predict(interval="confidence"), centred.predict(None, "confidence"), 1e-5)
    assert raw.bse["year"] == pytest.approx(centred.bse["t"], rel=1e-5)
    assert any("center(year)" in note for note in raw.notes)
    for terms in ("(year || country)", "(1 | country) + (0 + year | country)"):
        with pytest.warns(amr.DataWarning, match="measured from its mean, 2015.5"):
            fit = fitted(f"year + {terms}")
        assert fit.llf == pytest.approx(fitted("t + (t || country)").llf)


def test_the_ecdc_trend_allows_for_the_countries_own(shared):
    with pytest.warns(amr.DataWarning, match="none tested"):
        counts = amr.read_counts(shared / "data/country/ecdc/atlas_ecoli_fluoroquinolones.csv")
    fit = amr.bbglm("resistant ~ year + (1 + year | iso3)", counts.query("year >= 2013"), "tested")
    assert fit.bse["year"] == pytest.approx(0.0062, abs=2e-4)


def test_boundaries_are_results_with_a_note_and_an_interval():
    none, one = fitted(f"t + x + {TOGETHER}", 17), fitted("t + x + (1 + t | country)", 15)
    table = none.tidy(component="random").drop(2)
    assert (table[["estimate", "lower"]] == 0).all(axis=None)
    assert table["upper"].between(0.02, 0.3).all()
    assert abs(one.tidy(component="random")["estimate"][2]) == pytest.approx(1)
    assert none.boundary and one.boundary and none.converged and one.converged
    assert "boundary, 0" in none.summary() and "correlation of 1" in one.notes[-1]


def test_an_sds_interval_is_the_exact_one_for_equal_groups():
    # With so many isolates, each place's log odds is all but known.
    effects = np.random.default_rng(0).normal(0, 0.5, 8)
    data = pd.DataFrame({"place": range(8), "n": 10**6, "y": (1e6 / (1 + np.exp(effects))) // 1})
    table = amr.logistic("y ~ (1 | place)", data, trials="n").tidy(component="random")
    expected = np.sqrt(8 * effects.var() / np.array([16.0128, 1.68987]))
    assert_allclose(table[["lower", "upper"]].iloc[0], expected, rtol=2e-3)


def test_each_tier_may_be_new():
    fit = fitted(f"t + {TOGETHER}", inference="asymptotic")
    new = pd.DataFrame({"country": [1, 1, 99, 99], "hospital": [2, 9, 2, 2], "drug": [3, 3, 3, 0]})
    eta, _, upper = logit(fit.predict(new.assign(t=2), "confidence").to_numpy().T)
    effects, fixed = fit.random_effects, fit.params @ [1, 2]
    own = effects["country:hospital"].at["1:2", "Intercept"]
    country, drug = effects["country"].loc[1] @ [1, 2], effects["drug"].at[3, "Intercept"]
    assert_allclose(eta - fixed, [own + country + drug, country + drug, drug, 0], atol=1e-12)
    level, slope, correlation, hospital, drugs = fit.tidy(component="random")["estimate"]
    variance = level**2 + 4 * slope * (slope + correlation * level) + hospital**2 + drugs**2
    variance += [1, 2] @ fit.cov_params() @ [1, 2]
    assert (np.diff(upper - eta) > 0).all()
    assert (upper - eta)[3] == pytest.approx(1.959964 * np.sqrt(variance))


def test_simulations_draw_every_term_afresh():
    fit, data = fitted(f"t + {TOGETHER}"), rows(7).assign(n=10**6, y=0)
    draws = logit((fit.simulate(2000, data=data[:7]) + 0.5) / (10**6 + 1))
    level, slope, correlation, hospital, drug = fit.tidy(component="random")["estimate"]
    shared = level**2 + 2.5 * slope * (2.5 * slope - 2 * correlation * level)
    shared += drug**2 * (data["drug"].iloc[0] == data["drug"].iloc[6])
    # The first and seventh rows are of one country and year, in two hospitals.
    assert np.cov(draws)[0, 6] == pytest.approx(shared, rel=0.15)
    assert np.cov(draws)[0, 0] > shared + hospital**2


@pytest.mark.filterwarnings("ignore:Without .* some coefficient is aliased")
@pytest.mark.parametrize("terms", [f"t + x + {TOGETHER}", "x + s(t, k=4, by=factor(hospital))"])
def test_every_verb_works_and_a_loaded_fit_is_the_same(terms, tmp_path):
    fit, data = fitted(terms), rows(7)
    fit.save(tmp_path / "fit.amr")
    loaded = amr.load(tmp_path / "fit.amr")
    new = data[::9].assign(country=lambda d: d["country"] + 3)
    assert loaded.summary() == fit.summary()
    assert_frame_equal(loaded.predict(new, "count"), fit.predict(new, "count"))
    assert_frame_equal(loaded.augment(data), fit.augment())
    assert np.isfinite(amr.marginal_means(loaded, "t", data=new)).all(axis=None)
    assert amr.anova(fit)["p_value"][1:].between(0, 1).all()
    assert "x" in amr.step(fit).params
    assert (amr.cooks_distance(fit, "hospital") > 0).all()
    assert amr.cross_validate(fit, folds=2, repeats=1).predictions["estimate"].notna().all()


def test_the_plot_shows_each_groups_effects_at_the_mean_year():
    level, slope = fitted("year + (1 + year | country)").plot("groups").axes
    effects = fitted("t + (1 + t | country)").random_effects["country"]
    for axes, name in ((level, "Intercept"), (slope, "t")):
        ranked = effects[name].sort_values()
        assert_allclose(axes.collections[1].get_offsets()[:, 0], ranked, atol=1e-5)
        assert [label.get_text() for label in axes.get_yticklabels()] == [*map(str, ranked.index)]


@pytest.mark.parametrize("terms", ["(1 + t | country)", "(1 | country/t)"])
def test_effects_that_leave_no_row_over_take_the_variation(terms):
    data = rows(4).query("hospital == 1 and abs(t) == 2.5")
    with pytest.warns(amr.DataWarning, match="rho is fixed at 0"):
        assert amr.bbglm(f"y ~ t + {terms}", data, "n").converged


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(1 | country) + (t | country)", "cannot be told apart"),
        ("(1 | country/I(t > 0))", "cannot be fitted"),
        ("(0 | country)", "cannot be fitted"),
        ("(1 + t + year | country)", "'year' is constant or a combination"),
        ("(1 + I(country > 6) | country)", "does not vary within any group"),
        ("x:(1 | country)", "brackets of its own"),
        ("s(t):x", "by=antibiotic"),
        ("s(t, by=x)", r"by=factor\(x\)"),
        ("s(country, bs='re')", r"\(1 \| column\)"),
        ("s(I(t > 0))", "three or more"),
        ("(factor(country) | drug)", "78 SDs and correlations"),
        ("(factor(x) | drug)", "1 to 30"),
        (" + ".join(f"(0 + I(x**{i}) | drug)" for i in range(13)), "at most 12"),
    ],
)
def test_what_cannot_be_fitted_is_refused(terms, message):
    with pytest.raises(amr.InputError, match=message):
        fitted(terms)


def test_two_large_crossed_groupings_are_refused():
    data = pd.DataFrame({"a": np.arange(9000) // 3, "b": np.arange(9000) % 2500, "y": 1, "n": 2})
    with pytest.raises(amr.InputError, match="2,500 effects, over the limit"):
        amr.bbglm("y ~ (1 | a) + (1 | b)", data, "n")


@pytest.mark.parametrize("rho", [0, 0.02])
def test_a_pilot_fit_leads_to_the_same_maximum(rho, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(9, size=1500), "b": rng.integers(6, size=1500), "n": 50})
    share = rng.beta(9, 20, 9)[data["a"]] * rng.uniform(0.6, 1, 6)[data["b"]]
    share = rng.beta(share / rho, (1 - share) / rho) if rho else share
    data["y"] = rng.binomial(50, share)
    plain = amr.bbglm("y ~ (1 | a) + (1 | b)", data, "n")
    monkeypatch.setattr("amrstats.numerics.glm.search._PILOT_ROWS", 1000)
    assert amr.bbglm("y ~ (1 | a) + (1 | b)", data, "n").llf == pytest.approx(plain.llf, abs=1e-6)


def test_a_stored_file_of_format_2_predicts_as_a_new_fit_does():
    loaded, new = amr.load(R.parent / "saved" / "mixed.amr"), rows(7)[::7]
    fit = fitted(f"s(t, k=4) + {TOGETHER}", inference="asymptotic")
    assert_frame_equal(loaded.predict(new, "confidence"), fit.predict(new, "confidence"))
