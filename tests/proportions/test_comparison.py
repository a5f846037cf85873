import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.proportion import confint_proportions_2indep

import amrstats as amr
from amrstats.numerics.shares import contingency, ratios

sparse_counts = pytest.mark.filterwarnings("ignore:Some expected counts are under 5")
FOLDER = Path(__file__).parents[1] / "cases/statistics"
CASES = json.loads((FOLDER / "expected.json").read_text())
GROUPS = pd.read_csv(FOLDER / "groups.csv")


def compare(data, **options):
    return amr.compare_groups(data, "resistant", by="group", trials="tested", **options)


def counts(k, n, **columns):
    return pd.DataFrame({"group": range(len(k)), "resistant": k, "tested": n} | columns)


def effect(table):
    return table.iloc[0, 2:5].to_numpy(float)


@pytest.mark.parametrize(
    ("case", "rows", "options"),
    [
        ("chisq_4x2", slice(4), {}),
        ("chisq_2x2_yates", slice(2), {}),
        ("chisq_2x2_plain", slice(2), {"yates": False}),
        ("fisher_2x2", slice(2, 4), {"test": "exact"}),
        ("fisher_4x2", slice(4), {"test": "exact"}),
    ],
)
@sparse_counts
def test_overall_tests_match_r(case, rows, options):
    expected, found = CASES[case]["expected"], compare(GROUPS[rows], **options).overall.iloc[0]
    assert found["p_value"] == pytest.approx(expected["p"], rel=CASES[case]["rtol"])
    if "df" in expected:
        assert found["statistic"] == pytest.approx(expected["statistic"], rel=1e-8)
        assert found["df"] == expected["df"]


def test_conditional_odds_ratio_matches_r():
    expected = CASES["fisher_2x2"]["expected"]
    found = compare(GROUPS[2:], test="exact", reference="west").odds_ratios
    np.testing.assert_allclose(effect(found), [expected["odds_ratio"], *expected["ci"]], rtol=0.002)


@pytest.mark.parametrize("correction", ["none", "bonferroni", "holm"])
@sparse_counts
def test_pairs_match_r(correction):
    pairs = compare(GROUPS, correction=correction).pairwise.itertuples()
    found = {frozenset((row.group1, row.group2)): row.p_adjusted for row in pairs}
    rows = CASES[f"pairwise_{correction}"]["expected"]
    assert found == pytest.approx({frozenset((r["a"], r["b"])): r["p"] for r in rows}, rel=1e-8)


def test_farquhars_table_of_regions():
    published = pd.DataFrame(
        [
            ("Asia", 14157, 44.1, 43.3, 44.9, 3.90, 3.67, 4.15),
            ("South America", 1625, 31.6, 29.2, 33.7, 2.28, 2.03, 2.56),
            ("Europe", 9817, 26.7, 25.8, 27.6, 1.80, 1.68, 1.93),
            ("Africa", 2701, 23.5, 22.0, 25.2, 1.52, 1.37, 1.68),
            ("Oceania", 1220, 23.4, 21.1, 25.8, 1.51, 1.31, 1.75),
            ("North America", 10339, 16.8, 16.1, 17.5, np.nan, np.nan, np.nan),
        ],
        columns=["group", "tested", "percent", "low", "high", "odds", "odds_low", "odds_high"],
    ).sort_values("group")
    published["resistant"] = (published["tested"] * published["percent"] / 100).round()
    for method in ("auto", "bootstrap"):
        table = amr.prevalence(published, "resistant", trials="tested", by="group", method=method)
        limits = 100 * table[["lower", "upper"]]
        np.testing.assert_allclose(limits, published[["low", "high"]], atol=0.3)
    found = compare(published, reference="North America")
    ratios = published.filter(like="odds").dropna()
    np.testing.assert_allclose(found.odds_ratios.iloc[:, 2:5], ratios, atol=0.02)
    assert (found.pairwise["significant"].sum(), len(found.pairwise)) == (13, 15)


@pytest.mark.parametrize(
    ("options", "name", "p"),
    [
        ({"yates": False}, "Pearson chi-squared", 0.0449),
        ({}, "Yates chi-squared", 0.0856),
        ({"test": "exact"}, "Fisher exact", 0.0840),
    ],
)
def test_each_test_is_named(options, name, p):
    found = compare(counts([12, 5], [30, 30]), **options)
    for table in (found.overall, found.pairwise):
        assert (table["test"][0], round(table["p_value"][0], 4)) == (name, p)


def test_tiny_expected_counts_warn_and_go_exact():
    with pytest.warns(amr.DataWarning, match="expected counts"):
        found = compare(counts([1, 0], [900, 5])).overall
    assert (found["test"][0], found["p_value"][0]) == ("Fisher exact", 1)


@sparse_counts
def test_the_kind_of_odds_ratio_is_named():
    data = counts([1, 6], [6, 8])
    sample, exact = compare(data).odds_ratios, compare(data, test="exact").odds_ratios
    assert (sample["odds_ratio"][0], sample["method"][0]) == (15, "sample, exact interval")
    assert exact["odds_ratio"][0] == pytest.approx(11.71, abs=0.005)
    assert exact["method"][0].startswith("conditional")


def test_an_untested_group_is_outside_the_family():
    with pytest.warns(amr.DataWarning, match="cannot be compared"):
        found = compare(counts([0, 12, 5, 20], [0, 30, 30, 30]))
    pairs = found.pairwise
    assert pairs["significant"].isna().tolist() == [True] * 3 + [False] * 3
    assert set(pairs["family_size"]) == {3}
    np.testing.assert_allclose(pairs["p_adjusted"], np.minimum(3 * pairs["p_value"], 1))
    assert (found.reference, found.overall["df"][0]) == (1, 2)


@given(st.lists(st.integers(0, 12), min_size=4, max_size=4), st.sampled_from([1, 40]))
def test_two_groups_match_scipy_and_statsmodels_with_any_empty_cell(cells, scale):
    a, b, c, d = np.array(cells) * [1, scale, 1, 1]
    if not (a + b and c + d):
        return
    found = compare(counts([c, a], [c + d, a + b]), test="exact")
    assert found.overall["p_value"][0] == pytest.approx(stats.fisher_exact([[a, b], [c, d]])[1])
    odds = stats.contingency.odds_ratio([[a, b], [c, d]])
    expected = [odds.statistic, *odds.confidence_interval()]
    np.testing.assert_allclose(effect(found.odds_ratios), expected, rtol=1e-6)
    newcombe = confint_proportions_2indep(a, a + b, c, c + d, method="newcomb")
    np.testing.assert_allclose(effect(found.risk_differences)[1:], newcombe, atol=1e-9)
    ratio, lower, upper = effect(found.risk_ratios)
    assert (lower == 0, upper == np.inf) == (a == 0, c == 0)
    assert lower <= ratio <= upper or a == c == 0


@pytest.mark.parametrize(("p1", "p0"), [(0.05, 0.2), (0.5, 0.3), (0.95, 0.8)])
def test_risk_ratio_intervals_cover_in_small_samples(p1, p0):
    n, coverage = np.array([[20.0, 25.0]]), 0
    for k in np.ndindex(21, 26):
        rates = ratios.adjusted_rates(np.array([k]), n, 0.95, np.ones(()), for_ratio=True)
        _, lower, upper = ratios.risk_ratio(*rates)
        coverage += (lower <= p1 / p0 <= upper) * stats.binom.pmf(k, n, [p1, p0]).prod()
    assert 0.93 < coverage < 0.99


def test_monte_carlo_agrees_with_listing_every_table(monkeypatch):
    monkeypatch.setattr(contingency, "MOST_TABLES", 1)
    found = compare(GROUPS, test="exact").overall.iloc[0]
    assert found["test"] == "Fisher, Monte Carlo"
    assert found["p_value"] == pytest.approx(CASES["fisher_4x2"]["expected"]["p"], abs=0.002)


@sparse_counts
def test_trend_is_the_correlation_test_on_the_years_themselves():
    years, k, n = [2015, 2016, 2020, 2021], [10, 14, 22, 30], [80, 90, 85, 100]
    x = np.repeat(years, n)
    y = np.concatenate([np.arange(size) < events for events, size in zip(k, n, strict=True)])
    z = np.corrcoef(x, y)[0, 1] * np.sqrt(len(x))
    seasons = [f"{year}/{year - 1999}" for year in years]
    for labels in (years, seasons, list(map(str, years)), pd.to_datetime(years, unit="D")):
        found = compare(counts(k, n, group=labels), inference="asymptotic").trend
        assert found["statistic"][0] == pytest.approx(z)
        assert found["p_value"][0] == pytest.approx(2 * stats.norm.sf(z))
    assert compare(GROUPS).trend is None
    sparse = compare(counts([0, 0, 2], [5, 5, 5]), inference="asymptotic").trend
    assert sparse["p_value"][0] == pytest.approx(2 * 10 / 105, abs=0.01)


def test_a_trend_is_tested_against_the_scatter_of_the_years():
    k, n = np.array([400, 455, 410, 500, 470, 560]), np.full(6, 4000)
    design = sm.add_constant(np.arange(6))
    theirs = sm.GLM(k / n, design, sm.families.Binomial(), var_weights=n).fit(
        scale="X2", use_t=True
    )
    found = compare(counts(k, n)).trend.iloc[0]
    assert (found["test"], found["df"]) == ("quasi-binomial t", 4)
    assert found["p_value"] == pytest.approx(theirs.pvalues[1], rel=0.01)


def test_years_that_line_up_by_chance_add_no_evidence():
    data = counts([10, 11, 12, 13], 100)
    found, plain = (compare(data, inference=how).trend for how in ("auto", "asymptotic"))
    assert found["p_value"][0] == plain["p_value"][0] > 0.4


@pytest.mark.parametrize("options", [{}, {"strata": "site"}, {"cluster": "site"}])
def test_a_shock_to_each_year_is_no_trend(options):
    rng, runs = np.random.default_rng(0), 250
    year, site = np.divmod(np.arange(30), 6)
    # The sites with most resistance grow, which only strata can undo.
    n = 700 + 300 * year * site * ("strata" in options)
    p = (0.5 + site[:, None] / 5) * rng.beta(62, 560, (5, runs))[year]
    data = pd.DataFrame(rng.binomial(n[:, None], p)).assign(year=year, site=site, n=n)
    ours, plain = (
        amr.compare_groups(data, list(range(runs)), "year", trials="n", inference=how, **options)
        for how in ("auto", "asymptotic")
    )
    assert 0.015 < (ours.trend["p_value"] < 0.05).mean() < 0.08
    assert (plain.trend["p_value"] < 0.05).mean() > 0.3


def test_spellings_of_a_label_are_one_group_and_one_reference():
    data = counts([5, 10, 15, 40], 100, group=["ICU", "icu ", "ICU.", "ward"])
    with pytest.warns(amr.DataWarning, match="spelled almost the same"):
        found = compare(data, reference="Ward")
    assert found.groups[["group", "resistant"]].to_numpy().tolist() == [["ICU", 30], ["ward", 40]]
    assert found.reference == "ward"


def test_strata_match_statsmodels():
    k, n = np.array([[8, 30], [40, 12], [15, 21]]), np.array([[90, 200], [100, 25], [60, 55]])
    data = counts(k.ravel(), n.ravel(), group=[0, 1] * 3, site=np.repeat(list("abc"), 2))
    theirs = StratifiedTable([np.c_[a, b - a][::-1] for a, b in zip(k, n, strict=True)])
    for yates in (True, False):
        found = compare(data, strata="site", yates=yates)
        assert found.overall["p_value"][0] == pytest.approx(theirs.test_null_odds(yates).pvalue)
    expected = [theirs.oddsratio_pooled, *theirs.oddsratio_pooled_confint()]
    np.testing.assert_allclose(effect(found.odds_ratios), expected)
    assert found.risk_ratios["risk_ratio"][0] == pytest.approx(theirs.riskratio_pooled)


@pytest.mark.parametrize(
    ("sizes", "rates", "ratio"),
    [
        ([[200, 20], [40, 40], [10, 300]], [0.04, 0.2, 0.45], 2),
        ([[10, 300], [40, 40], [300, 10]], [0.05, 0.5, 0.9], 0.2),
    ],
)
def test_stratified_effects_cover_when_groups_have_opposite_case_mixes(sizes, rates, ratio):
    n, p, runs = np.array(sizes), np.outer(rates, [1, ratio]), 600
    k = np.random.default_rng(0).binomial(n.ravel(), p.ravel(), (runs, 6))
    data = pd.DataFrame(k.T).assign(n=n.ravel(), group=[0, 1] * 3, age=np.repeat(range(3), 2))
    found = amr.compare_groups(data, list(range(runs)), "group", trials="n", strata="age")
    difference = np.average(p[:, 1] - p[:, 0], weights=n.prod(1) / n.sum(1))
    for table, truth in ((found.risk_ratios, ratio), (found.risk_differences, difference)):
        assert 0.92 <= ((table["lower"] <= truth) & (truth <= table["upper"])).mean() <= 0.97


@sparse_counts
def test_tables_tested_in_small_blocks_give_the_same_results(monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((300, 3)) < [0.02, 0.3, 0.5])
    data = data.assign(group=rng.integers(5, size=300), age=rng.integers(2, size=300))
    whole = amr.compare_groups(data, [0, 1, 2], "group", strata="age", n_resamples=200)
    for module in ("comparison", "contrasts"):
        monkeypatch.setattr(f"amrstats.proportions.{module}.AT_ONCE", 25)
    parts = amr.compare_groups(data, [0, 1, 2], "group", strata="age", n_resamples=200)
    for name in ("groups", "overall", "pairwise", "trend", "odds_ratios", "risk_ratios"):
        pd.testing.assert_frame_equal(getattr(parts, name), getattr(whole, name))


def test_groups_that_share_no_stratum_are_not_compared():
    data = counts([5, 20], 50, group=[0, 1], site=["a", "b"])
    with pytest.warns(amr.DataWarning, match="share no stratum"):
        found = amr.compare_groups(data, "resistant", ["group"], trials="tested", strata="site")
    assert found.overall["p_value"].isna().all()


def test_two_clusters_that_agree_by_chance_prove_no_difference_from_thirty():
    k = np.random.default_rng(0).binomial(80, np.random.default_rng(1).beta(2, 4, (32, 400)))
    data = pd.DataFrame(k).assign(n=80, group=[0] * 2 + [1] * 30, site=range(32))
    found = amr.compare_groups(data, list(range(400)), "group", trials="n", cluster="site")
    assert (found.overall["p_value"] < 0.05).mean() <= 0.06


@sparse_counts
def test_sparse_matched_pairs_give_the_sign_test():
    results = [0, 1] * 7 + [1, 0] + [0, 0] * 20
    data = counts(results, 1, group=[0, 1] * 28, pair=np.arange(56) // 2)
    found = compare(data, strata="pair")
    assert found.overall["p_value"][0] == pytest.approx(stats.binomtest(1, 8).pvalue, abs=0.006)
    assert found.odds_ratios["odds_ratio"][0] == 7


def test_two_groups_of_equal_clusters_give_welchs_test():
    k = np.array([3, 9, 14, 5, 20, 18, 25, 12, 30, 22, 27])
    found = compare(counts(k, 40, group=[0] * 5 + [1] * 6, site=range(11)), cluster="site")
    welch = stats.ttest_ind(k[:5], k[5:], equal_var=False)
    assert found.overall["p_value"][0] == pytest.approx(welch.pvalue)
    assert found.overall["df"][0] == pytest.approx(welch.df)


def test_clusters_that_are_all_one_way_count_once():
    data = counts([0, 0, 50, 50], 50, group=[0, 0, 1, 1], site=range(4))
    found = compare(data, cluster="site")
    assert found.overall["p_value"][0] > 0.2
    assert found.risk_differences["lower"][0] < 0


@pytest.mark.parametrize(("sizes", "strata"), [([5, 10, 20], None), ([12, 12, 12], "ward")])
def test_clustered_tests_hold_their_size(sizes, strata):
    rng, runs = np.random.default_rng(0), 300
    group = np.repeat(range(3), sizes)
    n, ward = np.ceil(rng.lognormal(3.5, 0.6, len(group))).astype(int), np.arange(len(group)) % 2
    shift = 0.3 * ward[:, None] * (strata is not None)
    k = rng.binomial(n[:, None], shift + 0.7 * rng.beta(3, 5, (len(group), runs)))
    data = pd.DataFrame(k).assign(group=group, n=n, site=range(len(group)), ward=ward)
    options = {"trials": "n", "cluster": "site", "strata": strata}
    found = amr.compare_groups(data, list(range(runs)), "group", **options)
    for table in (found.overall, found.trend, found.pairwise):
        assert 0.015 <= (table["p_value"] < 0.05).mean() <= 0.08
    for table in (found.odds_ratios, found.risk_ratios):
        assert 0.92 <= ((table["lower"] <= 1) & (table["upper"] >= 1)).mean() <= 0.975


def test_many_outcomes_are_one_family():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"region": np.repeat(list("abc"), 100)})
    data["qnr"] = rng.random(300) < np.repeat([0.1, 0.1, 0.5], 100)
    data["gyrA"] = rng.random(300) < 0.3
    found = amr.compare_groups(data, ["qnr", "gyrA"], by="region")
    assert found.overall["significant"].tolist() == [True, False]
    assert set(found.pairwise["family_size"]) == {6}
    alone = amr.compare_groups(data, "gyrA", by="region")
    assert found.overall["p_value"][1] == alone.overall["p_value"][0]
    assert "2 of 6 pairs differ" in repr(found)


@sparse_counts
@pytest.mark.filterwarnings("ignore:.*(cannot be compared|share no stratum)")
@given(
    st.lists(st.tuples(*[st.integers(0, 3)] * 5), min_size=2, max_size=14),
    st.sampled_from([None, "ward"]),
    st.sampled_from([None, "site"]),
)
def test_any_small_table_gives_ordered_limits(rows, strata, cluster):
    data = pd.DataFrame(rows, columns=["group", "ward", "site", "resistant", "other"])
    if data["group"].nunique() < 2:
        return
    data["tested"] = data["resistant"] + data["other"]
    found = compare(data, strata=strata, cluster=cluster, n_resamples=100)
    for table in (found.overall, found.pairwise, found.trend):
        assert (table["p_value"].between(0, 1) | (table["test"] == "none")).all()
    for table in (found.odds_ratios, found.risk_ratios, found.risk_differences):
        estimate, lower, upper = table.iloc[:, 2:5].to_numpy().T
        assert not ((estimate < lower - 1e-9) | (estimate > upper + 1e-9)).any()
        assert ((lower < upper) | (table["method"] == "none")).all()


def test_bad_input_is_named():
    with pytest.raises(amr.InputError, match="Did you mean 'north'"):
        compare(GROUPS, reference="Norht")
    with pytest.raises(amr.InputError, match="two groups"):
        compare(GROUPS[:1])
    with pytest.raises(amr.InputError, match="the limit is"):
        compare(counts([1] * 2000, 5))
