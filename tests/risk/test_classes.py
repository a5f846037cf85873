"""S, I and R as three classes, and the metric that was asked for."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import amrstats as amr
from amrstats.risk.report.card import write_card

QUICK = {"learner": "logistic", "folds": 2, "settings": {"penalty": 2e-3}}


@pytest.fixture(scope="module")
def graded(cohort):
    data = cohort(700)
    middle = data["noise"] + np.random.default_rng(0).normal(0, 0.5, 700) > 0.9
    return data.assign(resistant=np.select([data["resistant"] == 1, middle], ["R", "I"], "S"))


def assert_as_sklearn(table, truth, calls, prefix=""):
    options = {"labels": list("SIR"), "zero_division": 0}
    scores = table[[prefix + name for name in ("precision", "recall", "f1")]].to_numpy()
    each = metrics.precision_recall_fscore_support(truth, calls, **options)
    assert scores[:3] == pytest.approx(np.transpose(each[:3]))
    weighted = metrics.precision_recall_fscore_support(truth, calls, average="weighted", **options)
    assert scores[3] == pytest.approx(weighted[:3])


@pytest.mark.parametrize("threshold", [0.5, "balanced"])
def test_scores_equal_scikit_learns(quick, graded, threshold, tmp_path):
    model = quick(graded, intermediate="separate", threshold=threshold)
    found, held = model.validation, model.validation.predictions
    truth, calls = held["result"], held["called"]
    assert (truth == graded["resistant"]).all()
    assert (found.confusion == metrics.confusion_matrix(truth, calls, labels=list("SIR"))).all(
        axis=None
    )
    assert_as_sklearn(found.by_class, truth, calls)
    assert_as_sklearn(found.by_class, truth, ["S"] * len(truth), "majority_")
    f1, lower, upper = found.three_classes.metrics.loc["f1_weighted"]
    assert lower < f1 == pytest.approx(metrics.f1_score(truth, calls, average="weighted"))
    assert upper - lower < 0.1
    likeliest = model.classify(graded) == model.predict(graded).idxmax(axis=1)
    assert likeliest.all() == (threshold == 0.5)
    model.save(tmp_path / "model.amr")
    pd.testing.assert_frame_equal(
        amr.load(tmp_path / "model.amr").validation.by_class, found.by_class
    )


def test_the_card_shows_the_classes(quick, graded, tmp_path):
    model = quick(graded, intermediate="separate")
    write_card(tmp_path / "card.html", model, model.validation, graded, by=[], source="x")
    assert "Majority F1" in (tmp_path / "card.html").read_text(encoding="utf-8")


def test_weighted_f1_is_tuned_over_all_three_classes(quick, graded):
    # Nothing predicts R, so only the calls of I can tell that the light penalty is better.
    shuffled = np.random.default_rng(7).random(700) < 0.1
    data = graded.assign(resistant=np.select([shuffled, graded["noise"] > 0.3], ["R", "I"], "S"))
    options = {"intermediate": "separate", "grid": {"penalty": [10.0, 1e-4], "lasso": [True]}}
    with pytest.warns(amr.DataWarning, match="not shown to beat guessing"):
        model = quick(data, metric="f1_weighted", **options)
    assert model.settings["penalty"] == 1e-4
    assert model.validation.by_class.loc["I", "recall"] > 0.9


@pytest.mark.parametrize(
    ("metric", "plain"),
    [
        ("auprc", metrics.average_precision_score),
        ("brier", metrics.brier_score_loss),
        ("log_loss", metrics.log_loss),
        ("f1_weighted", lambda y, risk: metrics.f1_score(y, risk >= 0.5, average="weighted")),
    ],
)
def test_the_metric_asked_for_is_tested(cohort, metric, plain):
    found = amr.ablate("resistant ~ .", cohort(), ["exposed", "noise"], metric=metric, **QUICK)
    table, held = found.table.set_index("dropped"), found.predictions
    scores = pd.Series({name: plain(held["resistant"], held[name]) for name in table.index})
    assert table[metric].to_numpy() == pytest.approx(scores)
    assert table["difference"].to_numpy() == pytest.approx(scores - scores["nothing"])
    assert (table["lower"] < scores).all() and (scores < table["upper"]).all()
    assert table.loc["exposed", "p_value"] < 0.02
    if metric == "brier":  # a mean, whose paired standard error is known
        errors = held.sub(held["resistant"], axis=0) ** 2
        half = table.loc["exposed", "difference_upper"] - table.loc["exposed", "difference"]
        assert half == pytest.approx(1.96 * (errors["exposed"] - errors["nothing"]).sem(), rel=0.1)


def test_learners_are_ranked_on_three_classes(graded):
    options = {"learners": ["logistic"], "intermediate": "separate", "folds": 2}
    for metric in ("f1_weighted", "log_loss"):
        board = amr.compare_learners("resistant ~ .", graded, metric=metric, **options)
        assert board.table["learner"].iloc[-1] == "majority"
        assert board.table["p_adjusted"].iloc[-1] < 1e-6
    assert "log loss" in board.plot().axes[0].get_title("left")


@pytest.mark.parametrize(
    ("guideline", "cover"), [("CLSI 2024", ["S"]), ("EUCAST 2024", ["S", "I"])]
)
def test_each_drug_has_three_classes(graded, guideline, cover, tmp_path):
    rare = graded["resistant"].mask((graded["resistant"] == "I") & (graded.index > 20), "S")
    data = graded.rename(columns={"resistant": "CIP"}).assign(GEN=rare, guideline=guideline)
    models = amr.risk_models("~ .", data, intermediate="separate", **QUICK)
    models.save(tmp_path / "models.amr")
    ranked = amr.load(tmp_path / "models.amr").rank(data)
    assert np.allclose(ranked[list("SIR")].sum(axis=1), 1)
    assert np.allclose(ranked["estimate"], ranked[cover].sum(axis=1))
    for drug, column in (("Ciprofloxacin", "CIP"), ("Gentamicin", "GEN")):
        shares = data[column].value_counts(normalize=True)[list("SIR")].to_numpy()
        own = ranked.loc[ranked["antibiotic"] == drug, list("SIR")]
        assert own.mean().to_numpy() == pytest.approx(shares, abs=0.015)
    scores = models.table.loc["Ciprofloxacin"]
    assert scores["f1_weighted"] > scores["majority_f1"] + 0.2
    policy = amr.treatment_policy(models, prefer="GEN", reserve="CIP", folds=2)
    assert policy.baselines["mismatch"][1] == pytest.approx(1 - data["CIP"].isin(cover).mean())
