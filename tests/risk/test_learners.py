import itertools
import math
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import amrstats as amr
from amrstats.risk.learners import OWN, learner_of
from amrstats.risk.report.explanation import _sampled
from amrstats.storage import Saved

SMALL = {
    "random_forest": {"n_estimators": 20},
    "xgboost": {"n_estimators": 30},
    "catboost": {"iterations": 30},
    "mlp": {"epochs": 12},
    "tabnet": {"epochs": 4, "steps": 1},
    "tabnet_pretrained": {"epochs": 12, "steps": 1},
}


@pytest.mark.parametrize("name", OWN)
@pytest.mark.filterwarnings("ignore:Rows that share")
def test_each_learner_trains_predicts_explains_saves_and_loads(name, quick, cohort, tmp_path):
    if extra := learner_of(name).extra:
        pytest.importorskip(extra[0])
    data = cohort(300).assign(patient=[f"secret{i // 2}" for i in range(300)])
    model, new = quick(data, learner=name, settings=SMALL.get(name)), cohort(400, seed=1)
    assert model.learner == name
    risk = model.predict(new)
    assert amr.evaluate(new["resistant"], risk).metrics.loc["auc", "estimate"] > 0.68

    model.save(tmp_path / "model.amr")
    loaded = amr.load(tmp_path / "model.amr")
    pd.testing.assert_series_equal(loaded.predict(new), risk, atol=1e-6)
    assert loaded.predict(new.iloc[[7]]).item() == pytest.approx(risk[7], abs=1e-6)
    pd.testing.assert_frame_equal(loaded.validation.metrics, model.validation.metrics)
    with zipfile.ZipFile(tmp_path / "model.amr") as archive:
        assert not any(b"secret" in archive.read(member) for member in archive.namelist())
    saved = Saved.read(tmp_path / "model.amr")
    assert not any(
        len(x) == 300 for x in [*saved.tables.values(), *saved.arrays.values()] if x.ndim
    )

    why = amr.explain(loaded, new.head(30))
    assert why.scale == "log-odds"
    assert set(why.values) == {"age", "ward", "exposed", "noise"}
    assert np.allclose(why.base + why.values.sum(axis=1), logit(risk.head(30)), atol=1e-5)
    assert why.importance["exposed"] > why.importance["noise"]
    alone = amr.explain(loaded, new.iloc[[7]])
    assert np.allclose(alone.values.loc[7], why.values.loc[7], atol=1e-4)


@pytest.mark.parametrize("classifier", [SVC(), LogisticRegression(class_weight="balanced")])
def test_any_classifier_is_calibrated_and_explained(classifier, quick, cohort, tmp_path):
    data = cohort(base=-2.2)
    with pytest.warns(amr.DataWarning, match="cannot be saved"):
        model = quick(data, learner=classifier)
    assert model.predict(data).mean() == pytest.approx(data["resistant"].mean(), abs=0.03)
    why = amr.explain(model, data.head(5))
    assert np.allclose(why.base + why.values.sum(axis=1), logit(model.predict(data.head(5))))
    assert not hasattr(classifier, "classes_")
    with pytest.raises(amr.InputError, match="pickle"):
        model.save(tmp_path / "model.amr")


def test_sampled_values_are_shapleys():
    class Pairs:
        def score(self, x):
            return x[:, 0] * x[:, 2] + x[:, 1] * x[:, 3] ** 2 + x[:, 0]

    rng, owner = np.random.default_rng(0), np.array([0, 1, 1, 2])
    x, reference = rng.integers(0, 3, (6, 4)).astype(float), rng.integers(0, 3, (5, 4)) * 1.0

    def worth(row, known):
        return Pairs().score(np.where(np.isin(owner, known), row, reference)).mean()

    exact = np.zeros((6, 3))
    for (i, row), order in itertools.product(enumerate(x), itertools.permutations(range(3))):
        for k, j in enumerate(order):
            exact[i, j] += (worth(row, order[: k + 1]) - worth(row, order[:k])) / math.factorial(3)
    assert np.allclose(_sampled(Pairs(), x, reference, owner, 0)[0], exact)


def test_fine_tuning_moves_a_copy_to_the_new_data(quick, cohort, model):
    pytest.importorskip("pytorch_tabnet")
    old = quick(cohort(300), learner="tabnet", settings=SMALL["tabnet"])
    new = cohort(300, seed=2).assign(exposed=lambda data: 1 - data["exposed"])
    before = old.predict(new)
    tuned = old.fine_tune(new, epochs=4, learning_rate=0.03, folds=2)
    gain = tuned.validation.metrics - old.validate(new).metrics
    assert gain.loc["auc", "estimate"] > 0.1
    pd.testing.assert_series_equal(old.predict(new), before)
    barely = old.fine_tune(cohort(300), epochs=1, learning_rate=1e-9, folds=2)
    assert barely.predict(new).corr(before) > 0.9
    with pytest.raises(amr.InputError, match="fine-tuned"):
        model.fine_tune(new)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.settings["main"].update(learner="svm"),
        lambda saved: saved.settings["terms"][0].update(factors=["open('x')"]),
        lambda saved: saved.arrays.update({"main/numbers": np.array([99, 100, 101])}),
        lambda saved: saved.arrays.pop("main/learner/coef"),
    ],
)
def test_a_damaged_file_is_refused(model, tmp_path, damage):
    model.save(path := tmp_path / "model.amr")
    damage(saved := Saved.read(path))
    saved.write(path)
    with pytest.raises(amr.InputError):
        amr.load(path)


def test_leaderboard(cohort):
    data = cohort(300)
    board = amr.compare_learners("resistant ~ .", data, learners=["logistic", SVC()], folds=2)
    table = board.table.set_index("learner")
    assert table["auc"].is_monotonic_decreasing
    assert set(table.index) == {"logistic", "SVC", "plain logistic", "majority"}
    held = board.predictions
    test = amr.compare_auc(held["resistant"], held["SVC"], held[board.reference])
    assert table.loc["SVC", "p_value"] == pytest.approx(test["p_value"].item())
    assert table.loc["majority", "p_adjusted"] < 1e-6
    assert len(board.plot().axes) == 2


def test_ablation(cohort):
    groups = {"exposure": "expo*", "noise": ["noise"], "all": "*"}
    formula = "resistant ~ . + exposed:ward"
    found = amr.ablate(formula, cohort(), groups, learner="logistic", folds=2)
    table = found.table.set_index("dropped")
    assert table.loc["exposure", "difference_upper"] < 0
    assert abs(table.loc["noise", "difference"]) < 0.02
    assert table.loc["all", "auc"] == pytest.approx(0.5, abs=0.01)
    with pytest.raises(amr.InputError, match="Did you mean 'age'"):
        amr.ablate(formula, cohort(), ["agee"])


def test_explanations_are_drawn(model, cohort):
    why = amr.explain(model, cohort())
    assert why.plot().axes[0].get_yticklabels()[0].get_text() == why.importance.index[0]
    assert why.plot(3).axes[0].get_title("left").endswith(f"{why.risk[3]:.1%}")
    assert why.patient(3).loc["ward", "value"] == cohort().loc[3, "ward"]


def test_xgboost_without_openmp_says_what_to_install(quick, cohort, monkeypatch):
    def fail(_):
        raise ValueError("XGBoost Library (libxgboost.dylib) could not be loaded.")

    monkeypatch.setattr("amrstats.risk.learners.trees.import_module", fail)
    monkeypatch.setattr("amrstats.risk.learners.trees.sys", SimpleNamespace(platform="darwin"))
    with pytest.raises(amr.InputError, match="brew install libomp"):
        quick(cohort(), learner="auto")
    assert quick(cohort()).learner == "logistic"


def test_long_names_leave_the_titles_on_the_page(quick, cohort):
    data = cohort().rename(columns={"age": "W" * 60})
    figure = amr.explain(quick(data), data.head(20)).plot()
    figure.draw_without_rendering()
    assert figure.get_tightbbox().x1 <= figure.get_figwidth()
