import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import amrstats as amr
from amrstats.numerics.shares.grouped import Shares
from amrstats.proportions.estimates import METHODS

not_resampled = pytest.mark.filterwarnings("ignore:.*interval would be too narrow")
CASES = json.loads((Path(__file__).parents[1] / "cases/statistics/expected.json").read_text())


def of_counts(k, n, **options):
    data = pd.DataFrame({"k": np.ravel(k), "n": np.ravel(n)}).reset_index(names="row")
    return amr.prevalence(data, "k", trials="n", by="row", **options)


def covered(table, truth):
    return ((table["lower"] <= truth) & (truth <= table["upper"])).mean()


@pytest.mark.parametrize("method", ["exact", "wilson"])
def test_intervals_match_r(method):
    expected = pd.DataFrame(CASES[f"interval_{method}"]["expected"])
    for level, rows in expected.groupby("level"):
        found = of_counts(rows["resistant"], rows["tested"], method=method, level=level)
        np.testing.assert_allclose(found[["lower", "upper"]], rows[["low", "high"]], 1e-8, 1e-12)


def test_jeffreys_is_the_posterior_interval():
    found = of_counts(7, 43, method="jeffreys")
    np.testing.assert_allclose(found[["lower", "upper"]], [stats.beta.interval(0.95, 7.5, 36.5)])


@pytest.mark.parametrize(("method", "theirs"), [("bootstrap", "percentile"), ("bca", "BCa")])
def test_bootstraps_match_scipy(method, theirs):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.random(80) < 0.15, "w": rng.lognormal(0, 1, 80)})
    found = amr.prevalence(data, "y", weights="w", method=method, n_resamples=40_000)
    expected = stats.bootstrap(
        (data["y"], data["w"]),
        lambda y, w, axis: (y * w).sum(axis) / w.sum(axis),
        paired=True,
        method=theirs,
        n_resamples=40_000,
        rng=rng,
    ).confidence_interval
    np.testing.assert_allclose(found[["lower", "upper"]], [expected], rtol=0.04)


@pytest.mark.parametrize("method", ["bootstrap", "bca"])
def test_a_bootstrap_of_none_or_all_falls_back_and_says_so(method):
    with pytest.warns(amr.DataWarning, match="too narrow"):
        found = of_counts([0, 30, 10], [30, 30, 30], method=method)
    assert found["method"].tolist() == ["exact", "exact", method]
    np.testing.assert_allclose(found[["lower", "upper"]][:2], [[0, 0.1157], [0.8843, 1]], atol=5e-5)


@not_resampled
@pytest.mark.filterwarnings("ignore:.*rest on one")
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 38), st.sampled_from([0, 0.1, 0.5, 1]), st.integers(0, 3)),
        min_size=1,
        max_size=8,
    ),
    method=st.sampled_from(METHODS),
    cluster=st.sampled_from([None, "site"]),
    weights=st.sampled_from([None, "w"]),
)
def test_every_interval_has_width_and_lies_in_0_to_1(rows, method, cluster, weights):
    data = pd.DataFrame(rows, columns=["n", "share", "site"])
    data = data.assign(k=(data["n"] * data["share"]).round(), w=1 + data["site"] ** 2)
    options = {"method": method, "cluster": cluster, "weights": weights, "n_resamples": 200}
    row = amr.prevalence(data, "k", trials="n", **options).iloc[0]
    if row["tested"]:
        assert 0 <= row["lower"] <= row["estimate"] <= row["upper"] <= 1
        assert row["lower"] < row["upper"]
    else:
        assert row[["estimate", "lower", "upper"]].isna().all()


@pytest.mark.parametrize("n", [1, 5, 29, 200])
def test_auto_never_covers_less_than_its_level(n):
    table = of_counts(np.arange(n + 1), np.full(n + 1, n))
    p = np.linspace(0.0005, 0.9995, 1000)[:, None]
    inside = (table["lower"].to_numpy() <= p) & (p <= table["upper"].to_numpy())
    assert (stats.binom.pmf(np.arange(n + 1), n, p) * inside).sum(1).min() >= 0.95
    assert table["few"].all() == (n < 30)


@pytest.mark.parametrize(
    ("clusters", "size", "p", "icc", "method"),
    [
        (8, 40, 0.3, 0.1, "auto"),
        (20, 30, 0.1, 0.1, "auto"),
        (40, 20, 0.8, 0.3, "auto"),
        (150, 2, 0.2, 0.6, "auto"),
        (30, 30, 0.3, 0.1, "bootstrap"),
        (30, 30, 0.3, 0.1, "bca"),
        (4, 30, 0.3, 0.1, "bootstrap"),
        (30, 20, 0.05, 0.3, "bca"),
    ],
)
@not_resampled
def test_clustered_intervals_cover(clusters, size, p, icc, method, monkeypatch):
    rng, runs = np.random.default_rng(0), 2000 if method == "auto" else 800
    n = np.ceil(size * rng.lognormal(0, 0.6, runs * clusters)).astype(int)
    k = rng.binomial(n, rng.beta(p * (1 / icc - 1), (1 - p) * (1 / icc - 1), len(n)))
    run, site = np.divmod(np.arange(len(n)), clusters)
    data = pd.DataFrame({"k": k, "n": n, "run": run, "site": site})
    options = {"trials": "n", "by": "run", "n_resamples": 500}
    found = amr.prevalence(data, "k", cluster="site", method=method, **options)
    assert covered(found, p) >= 0.92
    # The allowance for unseen outbreaks covers more than this. The rest must be no wider than due.
    monkeypatch.setattr(Shares, "with_unseen_outbreaks", lambda _, limits, level: limits)
    plain = amr.prevalence(data, "k", cluster="site", method=method, **options)
    assert 0.92 <= covered(plain, p) <= 0.97
    widths = [(table["upper"] - table["lower"]).median() for table in (found, plain)]
    assert widths[0] < 1.15 * widths[1]
    assert covered(amr.prevalence(data, "k", **options), p) < 0.9


def test_an_outbreak_in_a_small_cluster_widens_the_interval():
    rng, runs, sites = np.random.default_rng(0), 4000, 25
    n, struck = rng.integers(5, 100, (runs, sites)), rng.random((runs, sites)) < 0.1
    k = rng.binomial(n, np.where(struck, 0.6, 0.05))
    run, site = np.divmod(np.arange(n.size), sites)
    data = pd.DataFrame({"k": k.ravel(), "n": n.ravel(), "run": run, "site": site})
    found = amr.prevalence(data, "k", trials="n", by="run", cluster="site")
    # Samples with no outbreak cannot show one. The jackknife alone covers 93% of the others.
    assert covered(found[struck.any(1)], 0.105) > 0.955


@pytest.mark.parametrize(
    ("sites", "chance", "usual", "outbreak"),
    [
        (10, 0.1, 0.05, 0.6),
        (6, 0.2, 0.02, 0.5),
        (15, 0.05, 0.01, 0.9),
        (25, 0.05, 0.1, 0.7),
        (10, 0.1, 0.95, 0.4),
    ],
)
def test_few_clusters_allow_for_an_outbreak_that_they_missed(sites, chance, usual, outbreak):
    rng, runs = np.random.default_rng(1), 1000
    run, site = np.divmod(np.arange(runs * sites), sites)
    n = rng.integers(5, 200, len(run))
    k = rng.binomial(n, np.where(rng.random(len(n)) < chance, outbreak, usual))
    data = pd.DataFrame({"k": k, "n": n, "run": run, "site": site})
    found = amr.prevalence(data, "k", trials="n", by="run", cluster="site")
    assert covered(found, usual + chance * (outbreak - usual)) > 0.92
    assert "missed a rare kind" in found.attrs["notes"][0]


def test_a_hundred_quiet_clusters_need_no_such_allowance():
    data = pd.DataFrame({"k": 5, "n": 100, "site": range(100)})
    found = amr.prevalence(data, "k", trials="n", cluster="site")
    assert found["upper"][0] == pytest.approx(of_counts(500, 10_000)["upper"][0], rel=0.01)


def test_spellings_are_one_group_cluster_and_stratum():
    tidy = pd.DataFrame({"ward": ["icu"] * 3 + ["eye"] * 3, "site": list("aabbcc"), "k": range(6)})
    tidy = tidy.assign(n=20, age=["old", "young", "old"] * 2)
    typed = tidy.assign(ward=["ICU.", "icu", "icu", "eye", "Eye ", "eye"], site=list("aAbBcC"))
    typed.loc[0, "age"] = "OLD"
    options = {"trials": "n", "by": "ward", "cluster": "site", "standardise": "age"}
    options["standard"] = {"Old": 1, "Young": 3}
    with pytest.warns(amr.DataWarning, match="spelled almost the same"):
        found = amr.prevalence(typed, "k", **options)
    pd.testing.assert_frame_equal(found, amr.prevalence(tidy, "k", **options))
    assert sum("spelled" in note for note in found.attrs["notes"]) == 3


def test_a_bad_result_is_named_by_its_own_row():
    data = pd.DataFrame({"sir": ["S"] * 6 + ["?", "R", "?"]}, range(10, 19))
    with pytest.raises(amr.InputError, match=r"row 16: '\?', row 18"):
        amr.prevalence(data, "sir")


def test_unused_categories_are_neither_groups_nor_bad_results():
    data = pd.DataFrame({"sir": list("SR?"), "ward": list("bbc")}, dtype="category").head(2)
    assert amr.prevalence(data, "sir", by="ward")[["ward", "tested"]].values.tolist() == [["b", 2]]


@pytest.mark.parametrize(("sites", "used"), [(19, "wilson"), (20, "bootstrap")])
@not_resampled
def test_few_clusters_are_not_resampled(sites, used):
    data = pd.DataFrame({"k": np.arange(sites) % 7 + 1, "n": 10, "site": range(sites)})
    found = amr.prevalence(data, "k", trials="n", cluster="site", method="bootstrap")
    assert found["method"][0] == f"{used}, by cluster"
    assert bool(found.attrs["notes"]) == (used == "wilson")


def test_copies_of_an_isolate_add_nothing_and_lone_isolates_lose_nothing():
    once = pd.DataFrame({"y": [1, 0, 0] * 4, "patient": range(12)})
    expected = amr.prevalence(once, "y")[["lower", "upper"]]
    alone = amr.prevalence(once, "y", cluster="patient")
    np.testing.assert_allclose(alone[["lower", "upper"]], expected)
    copied = amr.prevalence(pd.concat([once] * 9), "y", cluster="patient")
    assert copied["effective_size"][0] == pytest.approx(12)


def test_weighted_intervals_cover_when_resistance_is_oversampled():
    rng = np.random.default_rng(0)
    k = rng.binomial([150, 50], [0.6, 0.1], (2000, 2))
    data = pd.DataFrame({"k": k.ravel(), "n": [150, 50] * 2000, "w": [1, 27] * 2000})
    found = amr.prevalence(data.assign(run=data.index // 2), "k", trials="n", by="run", weights="w")
    assert found["estimate"].mean() == pytest.approx(0.15, abs=0.003)
    assert covered(found, 0.15) >= 0.95


def test_standardising_removes_a_difference_in_case_mix():
    data = pd.DataFrame(
        {"site": list("aabbc"), "age": ["young", "old"] * 2 + ["old"]}
        | {"k": [9, 5, 1, 45, 5], "n": [90, 10, 10, 90, 10]}
    )
    options = {"trials": "n", "by": "site", "standardise": "age"}
    with pytest.warns(amr.DataWarning, match="1 group"):
        found = amr.prevalence(data, "k", standard={"young": 3000, "old": 1000}, **options)
    np.testing.assert_allclose(found["estimate"], [0.2, 0.2, np.nan])
    np.testing.assert_allclose(found["crude"], [0.14, 0.46, 0.5])
    np.testing.assert_allclose(amr.prevalence(data[:4], "k", **options)["estimate"], 0.3)
    with pytest.raises(amr.InputError, match="no number for 'old'"):
        amr.prevalence(data, "k", standard={"young": 1}, **options)
    with pytest.raises(amr.InputError, match="nothing was tested"):
        amr.prevalence(data, "k", standard={"young": 1, "old": 1, "infant": 1}, **options)


def test_missing_results_and_labels_are_counted():
    data = pd.DataFrame({"ward": ["a", "a", "b", None, " "], "y": ["R", "I", None, "S", "R"]})
    before = data.copy()
    with pytest.warns(amr.DataWarning, match="1 row"):
        found = amr.prevalence(data, "y", by="ward")
    assert found["ward"].tolist() == ["a", "b", "missing"]
    assert found["tested"].tolist() == [2, 0, 2]
    assert found["missing"].tolist() == [0, 1, 0]
    np.testing.assert_array_equal(found["estimate"], [0.5, np.nan, 0.5])
    with pytest.warns(amr.DataWarning, match="2 row"):
        dropped = amr.prevalence(data, "y", by="ward", intermediate="drop")
    assert (dropped["estimate"][0], dropped.attrs["intermediate"]) == (1, "drop")
    pd.testing.assert_frame_equal(data, before)


def test_crossed_groups_match_pandas():
    rng = np.random.default_rng(0)
    wards = pd.Categorical(rng.choice(["z", "a"], 200), ["z", "unused", "a"])
    data = pd.DataFrame({"ward": wards, "year": rng.integers(2015, 2020, 200)}, [7] * 200)
    data["y"] = pd.array(rng.random(200) < 0.3, "boolean")
    found = amr.prevalence(data, "y", by=["ward", "year"]).set_index(["ward", "year"])
    expected = data.groupby(["ward", "year"], observed=True)["y"].mean()
    assert found["estimate"].to_dict() == pytest.approx(expected.to_dict())
    assert list(found.index) == list(expected.index)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "k"}, "trials="),
        ({"outcome": "n", "trials": "k"}, "exceeds"),
        ({"outcome": "y", "by": "wards"}, "Did you mean 'ward'"),
        ({"outcome": "y", "by": ["ward", "ward"]}, "repeats"),
        ({"outcome": "y", "by": "method"}, "Rename"),
        ({"outcome": "y", "weights": "w"}, "row 1: -1"),
        ({"outcome": "y", "level": 95}, "between 0 and 1"),
        ({"outcome": "y", "standard": {"a": 1}}, "standardise="),
    ],
)
def test_bad_input_is_named(options, message):
    data = pd.DataFrame({"y": [0, 1], "k": [3, 7], "n": 20, "w": [1, -1], "ward": "a", "method": 1})
    with pytest.raises(amr.InputError, match=message):
        amr.prevalence(data, **options)
