"""Default inference with few rows, groups or clusters."""

import importlib.util
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats

import amrstats as amr
from amrstats.numerics.glm import profile
from amrstats.numerics.glm.smallsample import components

ASYMPTOTIC = {"inference": "asymptotic"}
# With few unequal clusters the sandwich has half of the rival's power, and misses the 85% aimed at.
SANDWICH_POWER = "power cluster", "adjusted cluster"
YEARS = pd.DataFrame({"year": range(2015, 2020), "y": [380, 450, 370, 470, 440], "n": 4000})


@pytest.fixture(scope="module")
def grid():
    path = Path(__file__).parents[2] / "benchmarks" / "small_samples.py"
    spec = importlib.util.spec_from_file_location("small_samples", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def hospitals(sizes, sd=0.7, seed=0):
    rng = np.random.default_rng(seed)
    hospital = np.repeat(np.arange(len(sizes)), sizes)
    data = pd.DataFrame({"h": hospital, "x": hospital % 2, "age": rng.normal(size=len(hospital))})
    eta = -0.5 + 0.3 * data["age"] + rng.normal(0, sd, len(sizes))[hospital]
    return data.assign(y=rng.binomial(1, special.expit(eta)))


@pytest.mark.parametrize(
    ("kind", "design"),
    [
        ("series", (5, 4000, 0.1, 0.0016)),
        ("binomial", (5, 4000, 0.1, 0.0016)),
        ("clusters", (6, 0.5, 0.7)),
    ],
)
def test_a_quick_part_of_the_grid(kind, design, grid):
    result = grid.simulate(kind, design, 100, 0)
    misses = grid.misses(result, 100)
    assert [name for name in misses if name not in SANDWICH_POWER] == []
    if kind == "clusters":
        assert result["power cluster"] > 0.4


def test_a_short_series_gets_the_quasi_binomial_t_test(grid):
    fit = amr.bbglm("y ~ year", YEARS, "n")
    quasi = grid.quasi_binomial(YEARS["year"] - 2017, YEARS[["y"]].T.to_numpy(), 4000)[0]
    assert fit.pvalues["year"] == pytest.approx(quasi, rel=0.01)
    assert fit.df["year"] == pytest.approx(3, abs=0.05)
    as_r = amr.bbglm("y ~ year", YEARS, "n", **ASYMPTOTIC)
    assert (fit.llf, fit.aic, fit.rho, *fit.params) == (as_r.llf, as_r.aic, as_r.rho, *as_r.params)


@pytest.mark.parametrize("seed", range(4))
def test_an_erratic_rare_series_keeps_its_degrees_of_freedom(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"year": range(11), "n": 50_000})
    data["y"] = rng.binomial(data["n"], rng.beta(0.2, 9, 11))
    fit, as_r = (amr.bbglm("y ~ year", data, "n", **more) for more in ({}, ASYMPTOTIC))
    assert fit.df["year"] > 8.9
    assert fit.bse["year"] / as_r.bse["year"] > 0.99 * np.sqrt(11 / 9)


@pytest.mark.parametrize("tested", [[50_000, 281, 50, 8891], [158, 50, 4999, 499, 50_000, 15_811]])
def test_two_large_years_among_small_ones_make_no_false_trend(tested, grid):
    """Satterthwaite's degrees of freedom gave 22% for the first, and 15% for the second."""
    table = pd.DataFrame({"year": range(len(tested)), "n": tested})
    events = grid.draw_series(0.3, table["n"], 0.002, 150, np.random.default_rng(0))[1]
    fitted = [amr.bbglm("y ~ year", table.assign(y=y), "n").pvalues["year"] for y in events]
    assert (np.less([fitted, grid.trend_p_values(table, events)], 0.05).mean(axis=1) < 0.09).all()


@pytest.mark.parametrize("model", [amr.bbglm, amr.logistic])
def test_rows_of_mostly_one_isolate_keep_about_their_binomial_error(model):
    data = pd.DataFrame({"x": [0] * 10 + [1] * 10, "y": [1] * 2 + [0] * 8 + [1] * 7 + [0] * 3})
    data["n"] = [1] * 9 + [2] + [1] * 10
    fits = [model("y ~ x", data, trials="n", **more) for more in ({}, ASYMPTOTIC)]
    assert 1 <= round(fits[0].bse["x"] / fits[1].bse["x"], 6) < 1.25


def test_a_profile_allows_for_two_large_rows_as_the_default_interval_does():
    data = pd.DataFrame(
        {"x": range(5), "y": [2000, 3, 4, 5, 4000], "n": [20000, 20, 20, 20, 20000]}
    )
    fit = amr.bbglm("y ~ x", data, "n")
    widths = [fit.conf_int(method=m).eval("upper - lower")["x"] for m in ("profile", "wald")]
    assert 0.5 < widths[0] / widths[1] < 2


def test_a_perfect_line_is_no_surer_than_its_counts():
    line = YEARS.assign(y=[400, 402, 404, 406, 408])
    fit = amr.bbglm("y ~ year", line, "n")
    assert_allclose(
        fit.bse, amr.logistic("y ~ year", line, trials="n", **ASYMPTOTIC).bse, rtol=1e-6
    )
    assert fit.pvalues["year"] > 0.7


@pytest.mark.parametrize(
    "fit",
    [
        lambda: amr.bbglm("y ~ x", YEARS.assign(x=[0, 1, 0, 1, 1]), "n"),
        lambda: amr.logistic("y ~ x", YEARS.assign(x=[0, 1, 0, 1, 1]), trials="n"),
        lambda: amr.logistic("y ~ x", hospitals([20, 40, 60, 90, 200]), cluster="h"),
        lambda: amr.logistic("y ~ x + (1 | h)", hospitals([20, 40, 60, 90, 200])),
    ],
)
def test_every_test_and_interval_agrees(fit):
    fit = fit()
    p_value = fit.pvalues["x"]
    assert p_value == pytest.approx(2 * stats.t.sf(abs(fit.tvalues["x"]), fit.df["x"]))
    assert amr.anova(fit)["p_value"][1] == pytest.approx(p_value)
    half = stats.t.ppf(0.95, fit.df) * fit.bse
    assert_allclose(fit.conf_int(0.9).T, [fit.params - half, fit.params + half])
    assert f"{p_value:.3g}" in fit.summary()
    if fit.re_sd is None:
        expected = special.expit(fit.conf_int().loc["Intercept"])
        at_zero = fit.predict(pd.DataFrame({"x": [0]}), "confidence"), amr.marginal_means(fit, "x")
        for table in at_zero:
            assert_allclose(table.loc[0, ["lower", "upper"]], expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_sandwich_and_its_df_match_their_definitions(seed):
    data = hospitals([8, 15, 20, 30, 40, 60], sd=1, seed=seed)
    fit = amr.logistic("y ~ x + age", data, cluster="h")
    mu = fit.fittedvalues.to_numpy()
    root, same = np.sqrt(mu * (1 - mu)), np.equal.outer(*[data["h"].to_numpy()] * 2)
    x = np.column_stack([np.ones(len(data)), data[["x", "age"]]]) * root[:, None]
    bread = np.linalg.inv(x.T @ x)
    rest, residuals = np.eye(len(data)) - x @ bread @ x.T, (data["y"].to_numpy() - mu) / root
    scaling = linalg.fractional_matrix_power(rest * same, -0.5).real
    member = pd.get_dummies(data["h"]).to_numpy()
    intercepts = member * root[:, None]
    sums, sizes = residuals @ intercepts, (intercepts**2).sum(axis=0)
    gram = intercepts.T @ rest @ intercepts
    between = ((sums**2 - gram.diagonal()) / sizes).sum() / ((gram**2).sum(axis=1) / sizes).sum()
    working = np.eye(len(data)) + max(between, 0) * intercepts @ intercepts.T
    for j, loadings in enumerate(bread @ x.T @ scaling):
        each = member * loadings[:, None]
        s = each.T @ rest @ working @ rest @ each
        bias = np.trace(s) / (bread @ x.T @ working @ x @ bread)[j, j]
        assert fit.bse.iloc[j] ** 2 == pytest.approx(((residuals @ each) ** 2).sum() / min(bias, 1))
        assert fit.df.iloc[j] == pytest.approx(np.trace(s) ** 2 / (s**2).sum())


def test_a_balanced_random_intercept_is_a_t_test_of_the_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"h": range(6), "x": [0, 1] * 3, "n": 10**5})
    data["y"] = rng.binomial(data["n"], special.expit(rng.normal(0, 0.5, 6)))
    fit, logits = amr.logistic("y ~ x + (1 | h)", data, trials="n"), special.logit(data.y / data.n)
    expected = stats.ttest_ind(logits[1::2], logits[::2])
    found = fit.tvalues["x"], fit.df["x"], fit.pvalues["x"]
    assert found == pytest.approx((expected.statistic, 4, expected.pvalue), rel=2e-3)


@pytest.mark.parametrize("options", [{}, {"cluster": "h"}, {"random": " + (1 | h)"}])
def test_large_data_barely_change(options):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"h": np.arange(1000) % 100, "x": rng.normal(size=1000)})
    data["z"], data["n"] = data["h"] % 2, rng.integers(30, 500, 1000)
    mu = special.expit(-1 + 0.3 * data["x"] + rng.normal(0, 0.4, 100)[data["h"]])
    data["y"] = rng.binomial(data["n"], rng.beta(20 * mu, 20 * (1 - mu)))
    options = dict(options)
    formula = "y ~ x + z" + options.pop("random", "")
    fits = [amr.bbglm(formula, data, "n", **options, **more) for more in ({}, ASYMPTOTIC)]
    for limits in (
        lambda fit: fit.conf_int(),
        lambda fit: fit.predict(data[:50], "prevalence"),
        lambda fit: amr.marginal_means(fit, "z"),
    ):
        assert_allclose(*(limits(fit).eval("upper - lower") for fit in fits), rtol=0.05)


@pytest.mark.parametrize("terms", ["C(h) + age", "C(h) * age", "0 + C(h)"])
def test_a_clusters_own_coefficient_is_never_surer_than_without_clusters(terms):
    data = hospitals([30, 50, 80, 200, 528])
    clustered = amr.logistic(f"y ~ {terms}", data, cluster="h")
    assert "rest on a single 'h'" in clustered.notes[0]
    means = [amr.marginal_means(f, "h") for f in (clustered, amr.logistic(f"y ~ {terms}", data))]
    ratio = np.divide(*(table.eval("upper - lower") for table in means))
    assert ratio.between(1 - 1e-9, 1.3).all()


def test_one_exposed_hospital_is_judged_by_the_others_scatter():
    fits = [
        amr.logistic("y ~ I(h == 0)", hospitals([100] * 6, seed=seed), cluster="h")
        for seed in range(100)
    ]
    assert np.mean([fit.pvalues.iloc[1] < 0.05 for fit in fits]) < 0.11


@pytest.mark.parametrize("model", [amr.bbglm, amr.logistic])
@pytest.mark.parametrize("seed", range(4))
def test_the_same_holds_for_a_few_rows_of_counts(model, seed, tmp_path):
    rng, (h, year) = np.random.default_rng(seed), np.divmod(np.arange(12), 3)
    data = pd.DataFrame({"h": h, "year": year, "n": rng.integers(50, 900, 12)})
    data["y"] = rng.binomial(data["n"], rng.beta(8, 24, 12))
    fits = [model("y ~ C(h) + year", data, trials="n", cluster=by) for by in ("h", None)]
    clustered, plain = (amr.marginal_means(fit, "h").eval("upper - lower") for fit in fits)
    assert (clustered >= plain - 1e-9).all()
    fits[0].save(tmp_path / "fit.amr")
    assert_allclose(amr.load(tmp_path / "fit.amr").conf_int(), fits[0].conf_int())


@pytest.mark.parametrize("model", [amr.bbglm, amr.logistic])
def test_one_outbreak_is_no_trend(model):
    with pytest.warns(amr.DataWarning, match="Separation"):
        fit = model("y ~ year", YEARS.assign(y=[0, 0, 0, 0, 300]), trials="n")
    assert fit.pvalues["year"] > 0.05


def test_rows_that_leave_no_scatter_to_measure_are_described_as_binomial():
    with pytest.warns(amr.DataWarning, match="these rows only"):
        fit = amr.bbglm("y ~ C(year)", YEARS, "n")
    assert_allclose(fit.conf_int(), amr.logistic("y ~ C(year)", YEARS, trials="n").conf_int())


def test_spellings_are_one_cluster_and_one_group_of_means():
    data = hospitals([40] * 4)
    data["ward"] = np.array(["ICU", "renal", "burns", "day"])[data["h"]]
    clean = amr.logistic("y ~ age", data, cluster="ward")
    data.loc[:5, "ward"] = ["icu ", "ICU."] * 3
    with pytest.warns(amr.DataWarning, match="spelled"):
        fit = amr.logistic("y ~ age", data, cluster="ward")
    with pytest.warns(amr.DataWarning, match="spelled"):
        means = amr.marginal_means(fit, "ward")
    pd.testing.assert_frame_equal(means, amr.marginal_means(clean, "ward"))


@pytest.mark.parametrize("seed", [1, 5])
@pytest.mark.parametrize("flip", [False, True])
def test_many_separated_hospitals_are_profiled_as_by_refits(seed, flip, monkeypatch):
    data = pd.DataFrame({"h": np.arange(32) // 4, "x": [-1.5, -0.5, 0.5, 1.5] * 8, "n": 100})
    data["y"] = np.random.default_rng(seed).binomial(100, 0.003, 32)
    data["y"] = 100 - data["y"] if flip else data["y"]
    tables = []
    for few in (0, 99):
        monkeypatch.setattr(profile, "_FEW_COLUMNS", few)
        with pytest.warns(amr.DataWarning, match="Separation"):
            fit = amr.logistic("y ~ C(h) + x", data, trials="n")
        tables.append(fit.tidy().set_index("term").loc[fit.separated, "p_value":])
    assert_allclose(*tables, atol=0.02)


@pytest.mark.parametrize("firth", [False, True])
def test_logistic_allows_for_the_scatter_of_a_few_rows_of_counts(firth, grid, tmp_path):
    fit = amr.logistic("y ~ year", YEARS, trials="n", firth=firth)
    as_r = amr.logistic("y ~ year", YEARS, trials="n", firth=firth, **ASYMPTOTIC)
    quasi = grid.quasi_binomial(YEARS["year"] - 2017, YEARS[["y"]].T.to_numpy(), 4000)[0]
    assert as_r.pvalues["year"] < 0.05
    assert fit.pvalues["year"] == pytest.approx(quasi, rel=0.1)
    assert (fit.llf, fit.aic, *fit.params) == (as_r.llf, as_r.aic, *as_r.params)
    fit.save(tmp_path / "fit.amr")
    twin = amr.bbglm("y ~ year", YEARS, "n")
    for kind in ("confidence", "count"):
        loaded = amr.load(tmp_path / "fit.amr").predict(YEARS, kind)
        assert_allclose(loaded, twin.predict(YEARS, kind), atol=0.003)


def test_hospitals_that_share_their_years_scatter_allow_for_it():
    rng, (h, year) = np.random.default_rng(0), np.divmod(np.arange(20), 5)
    data = pd.DataFrame({"h": h, "year": year, "n": 4000})
    data["y"] = rng.binomial(4000, rng.beta(60 + 15 * h, 540))
    mixed, fixed = (amr.logistic(f"y ~ year + {h}", data, trials="n") for h in ("(1 | h)", "C(h)"))
    assert mixed.bse["year"] == pytest.approx(fixed.bse["year"], rel=0.05)
    assert mixed.df["year"] == pytest.approx(15, rel=0.1)
    assert "allow for that" in mixed.notes[0]


def test_profiles_and_tests_of_a_binomial_fit_agree_with_its_twins():
    data = YEARS.assign(y=[340, 420, 370, 480, 470])
    fit, twin = amr.logistic("y ~ year", data, trials="n"), amr.bbglm("y ~ year", data, "n")
    assert_allclose(fit.conf_int(method="profile"), twin.conf_int(method="profile"))
    data = pd.DataFrame({"h": list("AAAABBBB"), "y": [0] * 6 + [40, 0], "n": 500})
    with pytest.warns(amr.DataWarning, match="Separation"):
        fit = amr.logistic("y ~ h", data, trials="n")
    assert amr.anova(fit)["p_value"][1] == pytest.approx(fit.pvalues.iloc[1], rel=0.01)
    firth = amr.logistic("y ~ h", data, trials="n", firth=True)
    assert firth.pvalues.iloc[1] == pytest.approx(fit.pvalues.iloc[1])
    assert np.isfinite(firth.conf_int().iloc[1, 1])


def test_selection_drops_a_trend_that_is_only_scatter():
    data = YEARS.assign(y=[300, 500, 320, 520, 400])
    fits = [amr.logistic("y ~ year", data, trials="n", **more) for more in ({}, ASYMPTOTIC)]
    assert [amr.step(fit).formula for fit in fits] == ["y ~ 1", "y ~ year"]


def test_selection_keeps_the_allowance_for_scatter():
    larger = amr.logistic("y ~ year + x", YEARS.assign(x=[1, 0, 0, 1, 0]), trials="n")
    assert_allclose(
        amr.step(larger, keep="year", k=99).bse, amr.logistic("y ~ year", YEARS, trials="n").bse
    )


def test_a_binomial_fit_says_when_its_rows_vary_too_much():
    chosen = amr.bbglm("y ~ year", YEARS, "n", dispersion=None)
    assert "use bbglm" in chosen.notes[0]
    assert_allclose(chosen.bse, amr.logistic("y ~ year", YEARS, trials="n", **ASYMPTOTIC).bse)
    with pytest.warns(amr.DataWarning, match="use bbglm"):
        amr.logistic("y ~ year", pd.concat([YEARS] * 101), trials="n")
    steady = pd.concat([YEARS.assign(y=[400, 420, 390, 410, 430])] * 101)
    assert not amr.logistic("y ~ year", steady, trials="n").notes


@pytest.mark.parametrize("kind", ["slopes", "sandwich", "mic"])
def test_files_of_format_2_keep_their_correction(kind, panel):
    mics = pd.read_csv(Path(__file__).parent / "r" / "mics.csv")
    loaded, rows = amr.load(Path(__file__).parent / "saved" / f"{kind}_2.amr"), panel
    if kind == "mic":
        rows, fit = mics, amr.mic_model(loaded.formula, mics)
    else:
        fit = amr.bbglm(loaded.formula, panel, "tested", cluster=loaded.spec.cluster)
    assert loaded.correction is not None
    assert_allclose(loaded.predict(rows, "confidence"), fit.predict(rows, "confidence"), atol=1e-4)


def test_an_unknown_kind_of_inference_is_refused():
    with pytest.raises(amr.InputError, match="asymptotic"):
        amr.bbglm("y ~ year", YEARS, "n", inference="wald")


def test_balanced_random_slopes_are_a_t_test_of_the_groups_slopes():
    rng, (h, x) = np.random.default_rng(0), np.divmod(np.arange(40), 5)
    level, slope = rng.normal(0, [[0.3], [0.1]], (2, 8))
    data = pd.DataFrame({"h": h, "year": 2015 + x, "n": 10**6})
    data["y"] = rng.binomial(data["n"], special.expit(level[h] + slope[h] * (x - 2)))
    fit = amr.logistic("y ~ year + (1 + year | h)", data, trials="n")
    own = np.polyfit(range(5), special.logit(data.y / data.n).to_numpy().reshape(8, 5).T, 1)[0]
    found = fit.tvalues["year"], fit.df["year"]
    assert found == pytest.approx((stats.ttest_1samp(own, 0).statistic, 7), rel=5e-3)


def test_a_term_of_many_groups_is_integrated_out_exactly(monkeypatch):
    data = hospitals([12] * 60, sd=1).assign(country=lambda d: d["h"] // 10)
    data["y"] |= (data["country"] == 0) & (data["age"] > 0)
    fits = []
    for most in (100, 10):
        monkeypatch.setattr(components, "MANY_LEVELS", most)
        fits.append(amr.logistic("y ~ age + (1 | country/h)", data))
    assert [len(fit.correction.step) for fit in fits] == [2, 1]
    assert_allclose(fits[0].conf_int(), fits[1].conf_int(), atol=0.03)


def test_a_smooths_interval_is_hardly_widened(panel):
    fits = [amr.bbglm("resistant ~ s(pc1)", panel, "tested", **more) for more in ({}, ASYMPTOTIC)]
    widths = [fit.predict(panel, "confidence").eval("upper - lower") for fit in fits]
    assert (widths[0] / widths[1]).between(1, 1.05).all()
    tests = amr.anova(fits[0]).set_index("dropped")["llf"]
    for name, terms in (("s(pc1)", "1"), ("s(pc1), its curve", "pc1")):
        assert tests[name] == pytest.approx(amr.bbglm(f"resistant ~ {terms}", panel, "tested").llf)


def test_anova_of_random_terms_uses_the_boundarys_null(panel):
    small, large, other = (
        amr.bbglm(f"resistant ~ pc1 + {terms}", panel, "tested")
        for terms in ("(1 | country)", "(1 + pc1 | country)", "(1 | antibiotic)")
    )
    assert amr.anova(small, large)["null"][1] == "0.5 chi2(1) + 0.5 chi2(2)"
    with pytest.raises(amr.InputError, match="not a special case"):
        amr.anova(other, large)


RARE = pd.DataFrame({"year": np.arange(6) - 2.5, "y": [0, 14, 0, 1, 3, 0], "n": 1000})


def test_the_path_of_rhos_is_the_beta_binomials_profile():
    fit = amr.bbglm("y ~ year", RARE, "n")
    path, deviances = fit.outbreaks, []

    def deviance(coef, rho):
        mu, size = special.expit(coef[0] + coef[1] * RARE["year"].to_numpy()), 1 / rho - 1
        return -2 * stats.betabinom.logpmf(RARE["y"], 1000, mu * size, (1 - mu) * size).sum()

    for k in (0, 8, 19):
        rho = fit.rho + (1 - fit.rho) * path.rise[k]
        best = optimize.minimize(deviance, [-5, 0], (rho,))
        assert_allclose(path.coef[k], best.x, atol=2e-3)
        deviances.append(best.fun + 2 * fit.llf)
    factor = stats.chi2.ppf(0.95, 1) / (6 * np.log1p(stats.t.ppf(0.975, 4) ** 2 / 4))
    assert_allclose(path.loss[[0, 8, 19]], factor * np.array(deviances), atol=1e-4)


@pytest.mark.parametrize("counts", [RARE["y"], [0] * 6, [0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 8]])
def test_a_quiet_short_series_does_not_rule_out_outbreaks(counts, tmp_path):
    """Each is a usual sight at 1% resistant and rho = 0.1."""
    data = RARE.assign(y=counts)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Separation", amr.DataWarning)
        fit, mirror = (amr.bbglm("y ~ year", d, "n") for d in (data, data.eval("y = n - y")))
    mean = amr.marginal_means(fit).iloc[0]
    assert 0.01 < mean["upper"] < 0.5
    assert 1 - amr.marginal_means(mirror)["lower"][0] == pytest.approx(mean["upper"], rel=0.01)
    fit.save(tmp_path / "fit.amr")
    for kind in ("confidence", "prevalence", "count"):
        limits = fit.predict(data, kind)
        assert (limits["upper"] >= 0.005).all()
        assert_allclose(amr.load(tmp_path / "fit.amr").predict(data, kind), limits)


def test_a_rare_mean_has_one_interval_however_it_is_asked_for():
    fit, middle = amr.bbglm("y ~ year", RARE, "n"), pd.DataFrame({"year": [0.0]})
    expected = special.expit(fit.conf_int().loc["Intercept"])
    assert expected["upper"] > 2 * special.expit(fit.conf_int(method="wald").iloc[0, 1])
    for table in (fit.predict(middle, "confidence"), amr.marginal_means(fit, at={"year": [0]})):
        assert_allclose(table.loc[0, ["lower", "upper"]].astype(float), expected)
    reach = fit.conf_int(1 - fit.pvalues["Intercept"]).loc["Intercept", "upper"]
    assert reach == pytest.approx(0, abs=1e-6)
    assert_allclose(fit.conf_int().loc["year"], fit.conf_int(method="wald").loc["year"])
