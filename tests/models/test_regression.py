import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import amrstats as amr
from amrstats.numerics.glm import newton


def simulate(seed, rows=60, rho=0.05, sd=0.0, groups=10):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "drug": np.resize(list("abc"), rows)})
    data["site"], data["w"] = np.arange(rows) % groups, rng.integers(1, 4, rows)
    data["n"] = rng.integers(20, 300, rows)
    data["mu"] = special.expit(-1 + 0.5 * data["x"] + sd * rng.normal(size=groups)[data["site"]])
    data["p"] = rng.beta(data["mu"] * (1 / rho - 1), (1 - data["mu"]) * (1 / rho - 1))
    return data.assign(y=rng.binomial(data["n"], data["p"]))


OPTIONS = [{}, {"link": "probit"}, {"dispersion": "~ drug"}, {"penalty": 3}, {"cluster": "site"}]
MODELS = st.sampled_from([*(("y ~ x + drug", o) for o in OPTIONS), ("y ~ x + (1 | site)", {})])
SAMPLES = st.builds(
    simulate,
    st.integers(0, 999),
    rho=st.sampled_from([1e-9, 0.05, 0.8]),
    sd=st.sampled_from([0, 0.5]),
)


def assert_same(one, other, rows, other_rows=None):
    assert one.converged
    assert (one.llf, one.bic) == pytest.approx((other.llf, other.bic), abs=1e-5)
    expected = other.predict(rows if other_rows is None else other_rows, "prevalence")
    assert_allclose(one.predict(rows, "prevalence"), expected, atol=1e-5)


@given(MODELS, SAMPLES)
def test_row_order_changes_nothing(model, data):
    fits = [
        amr.bbglm(model[0], d, "n", **model[1]) for d in (data, data.sample(frac=1, random_state=0))
    ]
    assert_same(*fits, data)


@given(MODELS, SAMPLES, st.sampled_from([1e-9, -3, 1e9]), st.sampled_from([0, 1e5]))
def test_a_predictors_units_change_only_its_coefficient(model, data, scale, shift):
    moved = data.assign(x=(data["x"] + shift) * scale)
    fit, other = (amr.bbglm(model[0], d, "n", **model[1]) for d in (data, moved))
    assert_same(fit, other, data, moved)
    assert other.params["x"] * scale == pytest.approx(fit.params["x"], abs=1e-6)


@given(MODELS, SAMPLES)
def test_a_weight_is_that_many_copies(model, data):
    copies = amr.bbglm(model[0], data.loc[data.index.repeat(data["w"])], "n", **model[1])
    assert_same(amr.bbglm(model[0], data, "n", weights="w", **model[1]), copies, data)


@settings(max_examples=10)
@given(SAMPLES)
def test_firths_fit_is_the_same_for_counts_and_for_isolates(data):
    data = data.assign(n=3, y=data["y"] % 4)
    isolates = pd.concat([data.assign(y=data["y"] > k) for k in range(3)])
    counts = amr.logistic("y ~ x + drug", data, trials="n", firth=True)
    assert_allclose(
        counts.params, amr.logistic("y ~ x + drug", isolates, firth=True).params, atol=1e-7
    )


@pytest.mark.parametrize("random", [False, True])
def test_intervals_cover(random):
    slope, covered = [], []
    for seed in range(80 if random else 200):
        data = simulate(seed, 330, sd=0.5 * random, groups=60)
        fit = amr.bbglm("y ~ x + (1 | site)" if random else "y ~ x", data[:300], "n")
        slope.append(abs(fit.params["x"] - 0.5) < 1.96 * fit.bse["x"])
        new = data[300:]
        truths = {"confidence": new["mu"], "prevalence": new["p"], "count": new["y"] / new["n"]}
        limits = {kind: fit.predict(new, kind) for kind in truths}
        covered.append(
            [t.between(limits[k]["lower"], limits[k]["upper"]).mean() for k, t in truths.items()]
        )
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.02)
    assert stats.binomtest(int(sum(slope)), len(slope), 0.95).pvalue > 0.01


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("drug", ["a", "c"])
@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.parametrize("random", ["", " + (1 | site)"])
def test_a_separated_drug_leaves_the_rest_as_if_it_were_absent(link, drug, share, random):
    data = simulate(1, sd=0.5).assign(year=lambda d: 2000 + d.index % 17)
    pure = data["drug"] == drug
    data.loc[pure, "y"] = share * data["n"]
    formula = f"y ~ x + year + I(year**2) + drug{random}"
    with pytest.warns(amr.DataWarning, match=f"is resistant where drug is '{drug}'"):
        fit = amr.bbglm(formula, data, "n", link=link)
    rest = amr.bbglm(formula, data[~pure], "n", link=link)

    assert fit.converged
    assert fit.separated == (
        ["drug[T.c]"] if drug == "c" else ["Intercept", "drug[T.b]", "drug[T.c]"]
    )
    assert fit.params["drug[T.c]"] == (np.inf if share == (drug == "c") else -np.inf)
    assert (fit.llf, fit.rho) == pytest.approx((rest.llf, rest.rho), abs=1e-6)
    assert_allclose(fit.bse[-3:], rest.bse[-3:], rtol=1e-4)
    others = data[~pure]
    assert_allclose(
        fit.predict(others, "confidence"), rest.predict(others, "confidence"), atol=1e-5
    )
    distance = (fit.predict(data[pure], "confidence") - share).abs()
    assert distance["estimate"].max() < 1e-6
    assert (distance[["lower", "upper"]].min(axis=1) == 0).all()
    assert 0.001 < distance.max(axis=1).median() < 0.1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.filterwarnings("ignore:Separation")
def test_a_year_separated_through_its_raw_cube(seed):
    data = simulate(seed, 20).assign(year=lambda d: 2016 + d.index % 4)
    data.loc[data["year"] == 2017, "y"] = 0
    fit = amr.bbglm("y ~ x + year + I(year**2) + I(year**3)", data, "n")
    assert fit.converged
    assert "x" not in fit.separated
    assert fit.llf == pytest.approx(amr.bbglm("y ~ x + factor(year)", data, "n").llf, abs=1e-7)


@pytest.mark.filterwarnings("ignore:Separation")
def test_a_separated_reference_level_beside_a_raw_cube():
    data = simulate(0).assign(year=lambda d: 2015 + d.index % 5)
    data.loc[data["drug"] == "a", "y"] = 0
    fit = amr.bbglm("y ~ drug + year + I(year**2) + I(year**3) + x", data, "n")
    assert fit.separated == ["Intercept", "drug[T.b]", "drug[T.c]"]


@pytest.mark.filterwarnings("ignore:Separation")
def test_complete_separation_by_a_number():
    data = pd.DataFrame({"x": np.linspace(-1, 2, 200) ** 3}).assign(y=lambda d: d["x"] > 0)
    fit = amr.logistic("y ~ x", data)
    assert fit.params["x"] == np.inf
    assert_allclose(fit.predict(data), data["y"], atol=1e-8)
    assert 0 < fit.conf_int().loc["x", "lower"] < np.inf


def test_an_extreme_row_is_not_separation(patients):
    patients.loc[0, ["usage", "resistant"]] = 1e4, 1
    fit = amr.logistic("resistant ~ usage", patients)
    assert not fit.separated
    assert_allclose(fit.bse, amr.logistic("resistant ~ usage", patients[1:]).bse, rtol=1e-5)


@pytest.mark.parametrize("level", ["a", "b"])
def test_rho_can_be_zero_in_one_level(level):
    data = simulate(2)
    even = data["drug"] == level
    data.loc[even, "y"] = np.rint(0.3 * data["n"])
    fit = amr.bbglm("y ~ x * drug", data, "n", dispersion="~ drug", inference="asymptotic")
    alone = [
        amr.bbglm("y ~ x", rows, "n", inference="asymptotic") for _, rows in data.groupby("drug")
    ]

    assert fit.converged
    assert f"boundary, 0 for drug is '{level}'" in fit.summary()
    assert (fit.rho[even] == 0).all()
    assert fit.llf == pytest.approx(sum(part.llf for part in alone), abs=1e-7)
    expected = pd.concat([part.predict(interval="prevalence") for part in alone]).sort_index()
    assert_allclose(fit.predict(data, "prevalence"), expected, rtol=1e-4)


def test_rho_can_be_one():
    fit = amr.bbglm(
        "y ~ 1", pd.DataFrame({"y": [0, 0, 0, 30], "n": 30}), "n", inference="asymptotic"
    )
    assert (fit.converged, fit.rho, fit.boundary) == (True, 1, True)
    assert fit.llf == pytest.approx(np.log(0.75**3 * 0.25))
    assert fit.bse.iloc[0] == pytest.approx(0.75**-0.5)


@pytest.mark.parametrize(("small", "interior"), [([3, 17], False), ([2, 18, 1, 19, 3, 16], True)])
def test_the_higher_of_two_peaks_is_found(small, interior):
    data = pd.DataFrame({"y": [500_000] * 3 + small, "n": [10**6] * 3 + [20] * len(small)})
    fit = amr.bbglm("y ~ 1", data, "n")
    sizes, mu = np.geomspace(0.1, 1e8, 200)[:, None], fit.predict()[0]
    grid = stats.betabinom.logpmf(data["y"], data["n"], sizes * mu, sizes * (1 - mu)).sum(axis=1)
    assert (np.diff(np.sign(np.diff(grid))) > 0).any()
    assert fit.llf > grid.max() - 1e-5
    assert (fit.rho > 0) == interior


def test_a_random_intercept_can_vanish():
    data = pd.concat([simulate(3, 12).assign(site=site) for site in range(5)], ignore_index=True)
    fit, plain = amr.bbglm("y ~ x + (1 | site)", data, "n"), amr.bbglm("y ~ x", data, "n")
    assert (fit.re_sd, fit.boundary, fit.converged, fit.n_params) == (0, True, True, 4)
    assert fit.llf == pytest.approx(plain.llf)
    assert_allclose(fit.estimate.covariance, plain.estimate.covariance, rtol=1e-5, atol=1e-10)
    assert_allclose(fit.bse, plain.bse, rtol=1e-3)  # without groups, the pivot corrects it


def test_a_new_group_has_no_effect_and_a_wider_interval(panel):
    fit = amr.bbglm("resistant ~ 1 + (1 | country)", panel, "tested", inference="asymptotic")
    eta = special.logit(fit.predict(pd.DataFrame({"country": ["c11", "new"]}), "confidence"))
    assert_allclose(eta["estimate"], fit.params.iloc[0] + np.array([fit.random_effects["c11"], 0]))
    se = (eta["upper"] - eta["estimate"]) / 1.959964
    assert se[0] < se[1] == pytest.approx(np.hypot(fit.re_sd, fit.bse.iloc[0]))


@pytest.mark.filterwarnings("ignore:Aliased")
def test_what_depends_on_an_aliased_column_is_not_predicted():
    data = simulate(4).assign(double=lambda d: 2 * d["x"] + 0.1)
    fit = amr.bbglm("y ~ x + double", data, "n")
    assert fit.aliased == ["double"]
    with pytest.warns(amr.DataWarning, match="1 row.* NaN"):
        predicted = fit.predict(pd.DataFrame({"x": [7, 7], "double": [14.1, 3]}), "prevalence")
    assert predicted.isna().mean(axis=1).tolist() == [0, 1]


def test_a_ridge_maximises_the_stated_objective(patients):
    x = np.column_stack([np.ones(len(patients)), patients[["usage", "icu", "icu"]]])

    def loss(coef):
        fitted = stats.bernoulli.logpmf(patients["resistant"], special.expit(x @ coef)).sum()
        return 20 / 2 * np.sum((coef * x.std(axis=0)) ** 2) - fitted

    best = optimize.minimize(loss, np.zeros(4))
    fit = amr.logistic("resistant ~ usage + icu + I(icu)", patients, penalty=20)
    assert_allclose(fit.params, best.x, atol=1e-5)
    assert fit.llf_penalized == pytest.approx(-best.fun)
    assert 1 < fit.n_params < 3


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    with pytest.warns(amr.DataWarning, match="did not converge"):
        fit = amr.bbglm("y ~ x", simulate(5), "n")
    assert not fit.converged
    assert fit.summary().startswith("NOT CONVERGED")
    with pytest.raises(amr.InputError, match="did not converge"):
        amr.step(fit)


@pytest.mark.parametrize(
    ("intermediate", "share"), [("susceptible", 0.25), ("resistant", 0.5), ("drop", 1 / 3)]
)
@pytest.mark.filterwarnings("ignore:Left out . of 5 rows")
def test_intermediate_results(intermediate, share):
    data = pd.DataFrame({"sir": ["S", "S", "I", "R", "NI"]})
    fit = amr.logistic("sir ~ 1", data, intermediate=intermediate)
    assert (fit.predict()[0], fit.intermediate) == (pytest.approx(share), intermediate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": "N"}, "Did you mean 'n'"),
        ({"weights": "mu"}, "frequency weights"),
        ({"link": "log"}, "not one of"),
        ({"penalty": -1}, "0 or more"),
        ({"dispersion": "y ~ x"}, "only terms"),
        ({"offset": "drug"}, "finite numbers"),
        ({"cluster": "one"}, "only one group"),
        ({"weights": "none"}, "No row can be used"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(amr.InputError, match=message):
        amr.bbglm("y ~ x", simulate(0).assign(one=1, none=0), **{"trials": "n"} | options)


def test_klebsiellas_intrinsic_resistance(shared):
    counts = pd.read_csv(shared / "data/country/resistancemap/counts.csv")
    rows = counts[counts["pathogen"] == "Klebsiella pneumoniae"]
    with pytest.warns(amr.DataWarning, match="every isolate is resistant.*Aminopenicillins"):
        fit = amr.bbglm("resistant ~ year + I(year**2) + antibiotic", rows, "tested")
    assert fit.converged
    assert np.isfinite(fit.bse).sum() == len(fit.bse) - 1
    limits = fit.predict(rows, "count")
    assert (
        0.93
        < (rows["resistant"] / rows["tested"]).between(limits["lower"], limits["upper"]).mean()
        < 0.98
    )


@pytest.mark.parametrize("terms", ["pc1", "pc1 + I(2 * pc1)", "year + I(year**2) + I(year**3)"])
@pytest.mark.filterwarnings("ignore:Aliased")
def test_a_design_too_large_to_copy_gives_the_same_fit(panel, terms, monkeypatch):
    kept = amr.bbglm(f"resistant ~ {terms}", panel, trials="tested")
    monkeypatch.setattr("amrstats.numerics.glm.basis._KEPT_CELLS", 0)
    afresh = amr.bbglm(f"resistant ~ {terms}", panel, trials="tested")
    assert_allclose(afresh.predict(panel, "confidence"), kept.predict(panel, "confidence"), 1e-6)


@pytest.mark.filterwarnings("ignore:Separation")
def test_a_factor_of_many_levels_is_fitted_alike_as_a_sparse_design(monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": np.arange(500) % 100, "year": rng.integers(2010, 2020, 500)})
    data = data.assign(n=30, y=rng.binomial(30, rng.beta(2, 9, 500)) * (data["site"] != 7))
    thin = amr.bbglm("y ~ factor(site) + year", data, "n", inference="asymptotic")
    monkeypatch.setattr("amrstats.numerics.glm.matrices._WIDE", 1000)
    dense = amr.bbglm("y ~ factor(site) + year", data, "n", inference="asymptotic")
    assert thin.separated == dense.separated == ["factor(site)[T.7]"]
    assert_allclose([thin.params, thin.bse], [dense.params, dense.bse], atol=1e-7)


@pytest.mark.filterwarnings("ignore:(Aliased|Separation):amrstats.DataWarning")
@pytest.mark.parametrize(
    ("terms", "share", "options"),
    [
        ("site + year", 0.3, {}),
        ("site + year", 0.01, {}),
        ("site + year + region", 0.3, {}),
        ("site * year", 0.3, {"dispersion": None}),
        ("site + year", 0.3, {"penalty": 1}),
        ("site + (1 | year)", 0.3, {"dispersion": "~ region"}),
    ],
)
def test_a_sparse_design_gets_the_same_small_sample_inference(terms, share, options, monkeypatch):
    rng, site = np.random.default_rng(0), np.repeat(np.arange(90), 6)
    data = pd.DataFrame({"site": site, "region": site % 2, "year": np.arange(540) % 6 + 2015})
    data = data.astype({"site": "category", "region": "category"}).sample(frac=1, random_state=0)
    data = data.assign(tested=40, y=rng.binomial(40, rng.beta(30 * share, 30 * (1 - share), 540)))
    monkeypatch.setattr("amrstats.numerics.glm.matrices._CELLS", 0)
    quick = amr.bbglm(f"y ~ {terms}", data, "tested", **options).tidy()
    monkeypatch.setattr("amrstats.numerics.glm.matrices._WIDE", 1000)
    plain = amr.bbglm(f"y ~ {terms}", data, "tested", **options).tidy()
    # Between two levels with no resistance, an infinite estimate has either sign.
    finite = np.isfinite(plain["estimate"])
    assert_allclose(quick["estimate"][finite], plain["estimate"][finite], atol=1e-7)
    quick, plain = (table.drop(columns="estimate") for table in (quick, plain))
    pd.testing.assert_frame_equal(quick, plain, rtol=1e-5, atol=1e-7)


def test_a_separated_level_with_a_rho_of_its_own_is_profiled_as_by_refits(monkeypatch):
    data = simulate(0)
    data.loc[data["drug"] == "c", "y"] = 0
    tables = []
    for few in (0, 99):
        monkeypatch.setattr("amrstats.numerics.glm.profile._FEW_COLUMNS", few)
        with pytest.warns(amr.DataWarning, match="Separation"):
            fit = amr.bbglm("y ~ x + drug", data, "n", dispersion="~ drug")
        tables.append(fit.tidy().set_index("term").loc[fit.separated, "p_value":])
    assert_allclose(*tables, rtol=0.05)
