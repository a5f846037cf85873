import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics as sk

import amrstats as amr
from amrstats.cli import main
from amrstats.numerics.shares.roc import Ranking

FOLDER = Path(__file__).parents[1] / "cases/statistics"
pytestmark = pytest.mark.filterwarnings("error::amrstats.errors.DataWarning")


def simulated(rng, clusters, size=1, centre=-1.0, spread=1.5, shared=0.0):
    cluster = np.repeat(np.arange(clusters), size)
    seen, unseen = rng.normal(0, shared, (2, clusters))[:, cluster]
    x = rng.normal(centre, spread, len(cluster)) + seen
    return rng.random(len(x)) < expit(x + unseen), expit(x), cluster


def test_every_estimate_matches_scikit_learn_or_statsmodels():
    y, score, _ = simulated(np.random.default_rng(0), 500)
    score = score.round(2).clip(0.01, 0.99)
    call, x = score >= 0.3, logit(score)
    binomial = sm.families.Binomial()
    expected = {
        "auc": sk.roc_auc_score(y, score),
        "auprc": sk.average_precision_score(y, score),
        "brier": sk.brier_score_loss(y, score),
        "log_loss": sk.log_loss(y, score),
        "calibration_slope": sm.GLM(y, sm.add_constant(x), binomial).fit().params[1],
        "calibration_intercept": sm.GLM(y, np.ones(500), binomial, offset=x).fit().params[0],
        "sensitivity": sk.recall_score(y, call),
        "specificity": sk.recall_score(~y, ~call),
        "ppv": sk.precision_score(y, call),
        "npv": sk.precision_score(~y, ~call),
        "f1": sk.f1_score(y, call),
        "accuracy": sk.accuracy_score(y, call),
        "majority_accuracy": 1 - y.mean(),
        "very_major_error": np.mean(~call[y]),
        "major_error": np.mean(call[~y]),
        "balanced_accuracy": sk.balanced_accuracy_score(y, call),
        "mcc": sk.matthews_corrcoef(y, call),
    }
    found = amr.evaluate(y, score, threshold=0.3)
    assert found.metrics["estimate"].to_dict() == pytest.approx(expected, rel=1e-6)
    np.testing.assert_array_equal(found.confusion, sk.confusion_matrix(y, call))
    alarms, hits, _ = sk.roc_curve(y, score, drop_intermediate=False)
    np.testing.assert_allclose(found.roc[["sensitivity", "specificity"]], np.c_[hits, 1 - alarms])
    precision = sk.precision_recall_curve(y, score)[0][-2::-1]
    np.testing.assert_allclose(found.precision_recall["precision"], precision)
    assert found.calibration[["tested", "resistant"]].sum().tolist() == [500, y.sum()]


def test_reweighting_equals_resampling():
    rng = np.random.default_rng(0)
    y, score, cluster = simulated(rng, 30, 4)
    weights = rng.multinomial(30, np.full(30, 1 / 30), 5)
    areas = Ranking(y, score.round(1), cluster).areas(weights.astype(float))
    for found, weight in zip(areas, weights[:, cluster], strict=True):
        drawn = np.repeat(y, weight), np.repeat(score.round(1), weight)
        assert found == pytest.approx(
            [sk.roc_auc_score(*drawn), sk.average_precision_score(*drawn)]
        )


@pytest.mark.parametrize(
    ("design", "most"),
    [
        ({"clusters": 50, "centre": 0}, 1),
        ({"clusters": 200, "centre": -3.5}, 1),
        ({"clusters": 30, "size": 12, "shared": 0.8}, 0.99),
    ],
    ids=["small", "rare", "clustered"],
)
def test_every_interval_covers(design, most):
    rng, inside = np.random.default_rng(0), []
    population = simulated(rng, **design | {"clusters": 100_000, "size": 1})
    truth = amr.evaluate(*population[:2], n_resamples=100).metrics["estimate"].to_numpy()
    for _ in range(250):
        y, score, cluster = simulated(rng, **design)
        found = amr.evaluate(
            y, score, cluster=cluster if "size" in design else None, n_resamples=100
        )
        estimate, lower, upper = found.metrics.to_numpy().T
        inside.append(np.where(np.isnan(estimate), np.nan, (lower <= truth) & (truth <= upper)))
    coverage = np.nanmean(inside, axis=0)
    # With 250 runs, one measure's coverage has a standard error of 1.4 points.
    assert coverage.min() >= 0.91
    assert coverage.max() <= most


def test_auc_is_never_flipped():
    assert amr.evaluate([0, 0, 1, 1], [0.9, 0.8, 0.2, 0.1]).metrics.loc["auc", "estimate"] == 0


def test_one_class_gives_nan_and_says_so():
    with pytest.warns(amr.DataWarning, match="No isolate is R"):
        found = amr.evaluate([0] * 40, np.linspace(0.1, 0.6, 40)).metrics
    assert found.loc[["auc", "auprc", "sensitivity", "mcc"]].isna().all(axis=None)
    assert found.loc[["specificity", "brier"]].notna().all(axis=None)


def test_a_perfect_score_on_few_cases_is_not_certain():
    found = amr.evaluate([0] * 30 + [1] * 10, [0.1, 0.2] * 15 + [0.8] * 10).metrics
    perfect = found.loc[["auc", "auprc", "sensitivity", "f1", "mcc"]]
    np.testing.assert_allclose(perfect[["estimate", "upper"]], 1)
    assert (perfect["lower"] < 0.85).all()


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.9, 1]), st.integers(0, 4)),
        min_size=1,
        max_size=12,
    ),
    st.booleans(),
)
def test_any_tiny_sample_gives_ordered_limits(rows, clustered):
    y, score, cluster = zip(*rows, strict=True)
    cluster = cluster if clustered and len(set(cluster)) > 1 else None
    with warnings.catch_warnings(record=True, action="always", category=amr.DataWarning) as said:
        found = amr.evaluate(y, score, cluster=cluster, n_resamples=100).metrics.dropna(how="all")
    assert any("No isolate is" in str(note.message) for note in said) == (len(set(y)) == 1)
    assert (found["estimate"].between(found["lower"], found["upper"])).all()


def test_net_benefit():
    y = [1] * 15 + [0] * 20 + [1] * 5 + [0] * 60
    curve = amr.evaluate(y, [0.2] * 35 + [0.1] * 65).decision.set_index("threshold")
    assert curve.loc[0.2].tolist() == pytest.approx([0.10, 0, 0])


def test_scores_that_are_not_risks_are_ranked_but_not_calibrated():
    y, score, _ = simulated(np.random.default_rng(0), 100)
    with pytest.warns(amr.DataWarning, match="not risks from 0 to 1"):
        found = amr.evaluate(y, logit(score))
    assert found.metrics.loc["auc"].equals(amr.evaluate(y, score).metrics.loc["auc"])
    assert found.metrics.loc["brier"].isna().all()
    assert found.confusion is None


def test_three_classes():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1, 0.5, 1], 400)
    names = np.array(["I", "R", "S"])
    y, call = names[rng.multinomial(1, chances).argmax(1)], names[chances.argmax(1)]
    found = amr.evaluate(y, pd.DataFrame(chances, columns=names))
    expected = {
        "auc": sk.roc_auc_score(y, chances, multi_class="ovr"),
        "auc_R": sk.roc_auc_score(y == "R", chances[:, 1]),
        "log_loss": sk.log_loss(y, chances),
        "mcc": sk.matthews_corrcoef(y, call),
        "f1_I": sk.f1_score(y == "I", call == "I"),
        "very_major_error": np.mean(call[y == "R"] == "S"),
        "major_error": np.mean(call[y == "S"] == "R"),
        "minor_error": np.mean((y == "I") != (call == "I")),
    }
    assert found.metrics["estimate"][list(expected)].to_dict() == pytest.approx(expected)
    np.testing.assert_array_equal(found.confusion, sk.confusion_matrix(y, call, labels=list("SIR")))
    pd.testing.assert_frame_equal(amr.evaluate(y, call).confusion, found.confusion)
    assert amr.evaluate(y, call, intermediate="resistant").positives == np.sum(y != "S")


def test_rows_are_never_paired_by_guess():
    y, score = pd.Series([0, 0, 1, 1], [3, 2, 1, 0]), pd.Series([0.9, 0.8, 0.2, 0.1])
    with pytest.raises(amr.InputError, match="different indexes"):
        amr.evaluate(y, score)
    assert amr.evaluate(y.set_axis([7, 9, 4, 12]), score).metrics["estimate"]["auc"] == 0


def test_missing_rows_leave_with_their_cluster():
    y, score, cluster = simulated(np.random.default_rng(0), 20, 3)
    with pytest.warns(amr.DataWarning, match="1 row"):
        found = amr.evaluate([True, *y], [np.nan, *score], cluster=[99, *cluster])
    pd.testing.assert_frame_equal(found.metrics, amr.evaluate(y, score, cluster=cluster).metrics)


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        ([0.1], {}, "score has 1"),
        ("risk", {}, "one value per isolate"),
        (np.eye(2), {}, "the one for resistance"),
        ([0.1, "high"], {}, "row 1: 'high'"),
        ([0.1, np.inf], {}, "finite"),
        ([None, None], {}, "No row"),
        ([0.1, 0.2], {"threshold": "0.5"}, "must be a number"),
        ([0.1, 0.2], {"cluster": [1, 1]}, "one label"),
        (pd.DataFrame({"S": [0.9] * 2, "I": 0.9, "R": 0.1}), {}, "sum to 1"),
    ],
)
def test_bad_input_is_named(score, options, message):
    with pytest.raises(amr.InputError, match=message):
        amr.evaluate(["S", "R"], score, **options)


def test_delong_matches_proc():
    data = pd.read_csv(FOLDER / "roc.csv")
    r = json.loads((FOLDER / "expected.json").read_text())["delong"]["expected"]
    columns = data["outcome"], data["score_a"], data["score_b"]
    found = amr.compare_auc(*columns).iloc[0]
    variances = [r["var_a"], r["var_b"], r["var_a"] + r["var_b"] - 2 * r["cov"]]
    expected = [r["auc_a"], r["auc_b"], *r["ci_difference"], *np.sqrt(variances), r["z"], r["p"]]
    np.testing.assert_allclose(found.drop(["difference", "test"]).tolist(), expected, rtol=1e-8)
    resampled = amr.compare_auc(*columns, method="bootstrap")
    assert resampled["se"][0] == pytest.approx(found["se"], rel=0.06)
    assert amr.compare_auc(*columns[:2], columns[1])["p_value"][0] == 1


@pytest.mark.parametrize("method", ["delong", "bootstrap"])
def test_clustered_comparison_holds_its_size(method):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(300):
        y, score, cluster = simulated(rng, 25, 12, shared=0.8)
        a, b = logit(score) + rng.normal(0, 1, (2, 25))[:, cluster]
        found = amr.compare_auc(y, a, b, cluster=cluster, method=method, n_resamples=100)
        p_values.append(found["p_value"][0])
    assert 0.015 <= np.mean(np.array(p_values) < 0.05) <= 0.08


@pytest.mark.parametrize("dtype", ["int64", "category", "string"])
def test_a_seed_draws_the_same_clusters_whatever_their_type(dtype):
    rng = np.random.default_rng(0)
    score, patient = rng.random(600), pd.Series(rng.integers(200, size=600))
    truth = rng.random(600) < score
    expected = amr.evaluate(truth, score, cluster=patient.astype(float)).metrics
    found = amr.evaluate(truth, score, cluster=patient.astype(dtype)).metrics
    pd.testing.assert_frame_equal(found, expected)


def test_the_audit_of_a_simulated_file_says_so(tmp_path):
    patients = amr.datasets.example_patients().head(400)
    patients.assign(score=patients["age"] / 200).to_csv(file := tmp_path / "rows.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["audit", str(file), "--truth=resistant", "--by=sex", f"--out={tmp_path}"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "simulated" in page.lower().split("<img")[0]
