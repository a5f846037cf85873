import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import amrstats as amr
from amrstats.numerics.shares.gaps import _anscombe, _widest

pytestmark = pytest.mark.filterwarnings("error::amrstats.errors.DataWarning")


def audit_of(found, positives, **options):
    """Audit resistant isolates, of which each group's first `found` are called so."""
    score = np.concatenate([np.arange(n) < k for k, n in zip(found, positives, strict=True)])
    groups = np.repeat(range(len(found)), positives)
    return amr.fairness_audit(np.ones(len(score)), score, groups, **options)


def biased(rng, size):
    groups, x = rng.choice(list("abc"), size), rng.normal(-0.5, 1.5, size)
    return rng.random(size) < expit(x), expit(x - 1.2 * (groups == "c")), groups


def simulate(rates, positives, runs):
    rng = np.random.default_rng(0)
    counts = rng.binomial(positives, rates, (runs, len(positives)))
    return pd.concat([audit_of(k, positives, n_resamples=400).gaps for k in counts])


def test_a_fair_model_is_seldom_called_unfair():
    gaps = simulate(0.8, [1000, 500, 200, 83, 30, 10], 400)
    assert (gaps["gap"] > 0.1).mean() > 0.5  # the raw range alone would condemn it
    assert (gaps["verdict"] == "unfair").mean() <= 0.06
    assert (gaps["lower"] > 0).mean() <= 0.06


def test_a_gap_of_20_points_is_found():
    gaps = simulate([0.8, 0.7, 0.7, 0.7, 0.7, 0.6], [200] * 6, 150)
    assert (gaps["verdict"] == "unfair").mean() >= 0.8
    assert ((gaps["lower"] <= 0.2) & (gaps["upper"] >= 0.2)).mean() >= 0.94


def test_the_largest_of_many_gaps_is_discounted_before_the_rule_is_applied():
    assert audit_of([1600, 1390], [2000] * 2).verdict == "unfair"
    assert audit_of([1600, 1590, 1580, 1410, 1400, 1390], [2000] * 6).verdict != "unfair"
    gaps = simulate([0.8] * 3 + [0.75] * 3, [200] * 6, 200)
    assert (gaps["verdict"] == "unfair").mean() < 0.12 < 0.35 < (gaps["gap"] > 0.1).mean()


def test_an_unfair_verdict_names_the_group_that_it_rests_on():
    audit = audit_of([0, 2, 480, 300], [0, 5, 500, 500])
    assert audit.gaps.loc[0, ["worst", "underserved"]].tolist() == [1, 3]
    assert "clearest for '3'" in repr(audit)
    assert audit_of([2, 480], [3, 500]).gaps["underserved"].isna().all()


def test_a_model_that_finds_nothing_is_not_fair():
    assert audit_of([0, 0], [500, 500]).verdict != "fair"


def test_percentages_are_not_thresholds_for_risks():
    y, score, groups = biased(np.random.default_rng(0), 50)
    with pytest.raises(amr.InputError, match="as a proportion"):
        amr.fairness_audit(y, score, groups, thresholds=[30, 50])
    with pytest.raises(amr.InputError, match="as a proportion"):
        amr.evaluate(y, score, threshold=30)


def test_trying_many_thresholds_and_clusters_raises_no_false_alarm():
    rng, verdicts = np.random.default_rng(0), {"ignored": [], "allowed for": []}
    cluster = np.repeat(np.arange(48), 15)
    for _ in range(60):
        given = np.ones(720), rng.normal(size=720) + rng.normal(size=48)[cluster], cluster % 4
        options = {"thresholds": [-1, 0, 1], "n_resamples": 200}
        verdicts["ignored"].append(amr.fairness_audit(*given, **options).verdict)
        verdicts["allowed for"].append(
            amr.fairness_audit(*given, cluster=cluster, **options).verdict
        )
    assert verdicts["ignored"].count("unfair") > 20
    assert verdicts["allowed for"].count("unfair") <= 4


def test_the_three_verdicts():
    assert audit_of([1600, 1620], [2000, 2000]).verdict == "fair"
    assert audit_of([1600, 1500], [2000, 2000]).verdict == "fair"  # real, but tolerated
    assert audit_of([1600, 1200], [2000, 2000]).verdict == "unfair"
    audit = audit_of([4, 300], [5, 500])
    assert audit.verdict == "too few cases to tell"
    assert audit.by_group["positives"].tolist() == [5, 500]
    np.testing.assert_allclose(audit.by_group["lower"], [0.2836, 0.5556], atol=1e-4)
    gap = audit.gaps.iloc[0]
    assert (gap["best_positives"], gap["worst_positives"], gap["lower"]) == (5, 500, 0)
    assert gap["gap"] == pytest.approx(0.2)


def test_a_small_real_gap_and_a_wide_noisy_one_do_not_add_up_to_unfair():
    gap = audit_of([4000, 3800, 3], [5000, 5000, 6]).gaps.iloc[0]
    assert gap["p_value"] < 0.01 < 0.1 < gap["gap"]
    assert gap["verdict"] == "too few cases to tell"


def test_a_group_without_resistance_is_never_a_pass():
    truth, groups = [1] * 4000 + [0] * 40, ["a", "b"] * 2000 + ["c"] * 40
    with pytest.warns(amr.DataWarning, match="no resistant isolate in 'c'"):
        audit = amr.fairness_audit(truth, truth, groups)
    last = audit.by_group.iloc[-1]
    assert (last["n"], last["positives"], np.isnan(last["sensitivity"])) == (40, 0, True)
    assert not audit.gaps["complete"][0]
    assert audit.verdict == "too few cases to tell"


def test_rows_without_a_group_are_a_group():
    y, score, groups = biased(np.random.default_rng(0), 50)
    with pytest.warns(amr.DataWarning, match="no resistant isolate in 'missing'"):
        audit = amr.fairness_audit(y, score, [None] * 3 + list(groups[3:]), thresholds=0.3)
    sizes = audit.by_group.set_index("group")["n"]
    assert (sizes["missing"], sizes.sum()) == (3, 50)


def test_tables_match_pandas_and_scipy():
    y, score, groups = biased(np.random.default_rng(0), 900)
    score = score.round(1)
    burden = {"a": 1, "b": 1, "c": 8}
    audit = amr.fairness_audit(y, score, groups, thresholds=[0.5, 0.2], burden=burden)
    for row in audit.by_group.itertuples():
        call, own = score >= row.threshold, groups == row.group
        assert row.missed == np.sum(own & y & ~call)
        assert row.sensitivity == pytest.approx(call[own & y].mean())
        assert row.specificity == pytest.approx(1 - call[own & ~y].mean())
        assert row.ppv == pytest.approx(y[own & call].mean())
    for row, kept in zip(audit.anova.itertuples(), (y | ~y, y, ~y), strict=True):
        expected = stats.f_oneway(*(score[kept & (groups == g)] for g in "abc"))
        assert (row.statistic, row.p_value) == pytest.approx(tuple(expected))
    assert audit.representation["share_of_burden"].tolist() == [0.1, 0.1, 0.8]
    assert audit.representation["share_of_data"][2] == np.mean(groups == "c")


@pytest.mark.parametrize("scale", [1, 0.001, 1000])
def test_default_thresholds_lie_among_the_scores(scale):
    y, score, groups = biased(np.random.default_rng(0), 2000)
    found = amr.fairness_audit(y, score * scale, groups, n_resamples=100).gaps["sensitivity"]
    np.testing.assert_allclose(found, [0.95, 0.9, 0.8, 0.7, 0.6, 0.5], atol=0.05)


def test_the_remedy_works_on_new_data_and_its_calls_are_stable():
    rng = np.random.default_rng(0)
    remedy = amr.fairness_audit(*biased(rng, 12_000), thresholds=0.3).equalise()
    before, after = remedy.gaps["gap"]
    assert before > 0.25 > 0.06 > after
    assert remedy.by_group.groupby("rule")["n"].sum().tolist() == [6000, 6000]
    y, score, groups = biased(rng, 60_000)
    calls = remedy.predict(score, groups)
    assert calls.equals(remedy.predict(score, groups))
    np.testing.assert_allclose(
        calls[y].groupby(groups[y]).mean().tolist(), remedy.target, atol=0.04
    )
    cost = calls[~y].mean() - np.mean(score[~y] >= 0.3)
    assert remedy.specificity_cost == pytest.approx(cost, abs=0.02)
    with pytest.warns(amr.DataWarning, match="'z'"):
        assert remedy.predict([0.3, 0.29, None], ["z"] * 3).tolist() == [True, False, pd.NA]


def test_the_remedy_is_not_flattered_by_the_data_that_set_it():
    rng = np.random.default_rng(0)
    audits = [amr.fairness_audit(*biased(rng, 300), thresholds=0.3) for _ in range(15)]
    # On the setting half, with 20 resistant isolates in a group, no gap would pass 5 points.
    assert np.mean([audit.equalise().gaps["gap"][1] for audit in audits]) > 0.12


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.9]), *[st.integers(0, 3)] * 2),
        min_size=2,
        max_size=16,
    ),
    st.booleans(),
)
def test_no_tiny_sample_is_called_fair(rows, clustered):
    y, score, groups, cluster = zip(*rows, strict=True)
    if min(len(set(groups)), len(set(cluster))) < 2:
        return
    with warnings.catch_warnings(record=True, action="always", category=amr.DataWarning) as said:
        audit = amr.fairness_audit(y, score, groups, cluster=cluster if clustered else None)
    empty = not pd.Series(y).groupby(np.array(groups)).any().all()
    assert any("no resistant isolate in" in str(note.message) for note in said) == empty
    gaps = audit.gaps.dropna(subset="gap")
    assert gaps["gap"].between(gaps["lower"], gaps["upper"]).all()
    assert audit.verdict != "fair"


def test_bad_input_is_named():
    with pytest.raises(amr.InputError, match=r"10 points is 0\.10"):
        audit_of([1, 1], [2, 2], tolerance=10)
    with pytest.raises(amr.InputError, match="2 to 300 groups"):
        audit_of([1] * 400, [2] * 400)
    with pytest.raises(amr.InputError, match="no threshold to move"):
        audit_of([1, 1], [2, 2]).equalise()


@pytest.mark.parametrize("groups", [2, 7, 80])
def test_the_most_unequal_pair_is_found_without_trying_all(groups):
    rng = np.random.default_rng(groups)
    n = rng.choice([1, 3, 3, 20, 500], groups)
    tables = rng.binomial(n, rng.random((200, 1)))
    angles, variance = _anscombe(tables, n)
    every = np.abs(angles[:, None] - angles[..., None]) / np.sqrt(variance + variance[:, None])
    assert _widest(n, tables) == pytest.approx(every.max(axis=(1, 2)))


def test_long_names_leave_the_legend_on_the_page():
    rng = np.random.default_rng(0)
    names = rng.choice([f"{i} LATIN AMERICA AND THE CARIBBEAN" for i in range(8)], 800)
    figure = amr.fairness_audit(rng.random(800) < 0.5, rng.random(800), names).plot()
    figure.draw_without_rendering()
    assert 0 <= figure.get_tightbbox().x0 < figure.get_tightbbox().x1 <= figure.get_figwidth()
