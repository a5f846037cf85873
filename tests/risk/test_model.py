import subprocess
import sys
import warnings
from copy import deepcopy
from itertools import product

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import amrstats as amr
from amrstats.risk.data.columns import kind_of
from amrstats.risk.data.predictors import Raw
from amrstats.risk.fit.encoding import Encoder
from amrstats.risk.fit.training import _platt, balanced_threshold
from amrstats.risk.report.card import write_card
from amrstats.tables.labels import spelling


def auc(model):
    return model.validation.metrics.loc["auc", "estimate"]


class Spy(ClassifierMixin, BaseEstimator):
    """Records each fit's training flags beside those that it is asked to score."""

    seen = []  # noqa: RUF012

    def __init__(self, knob=0):
        self.knob = knob

    def fit(self, x, y):
        self.trained_ = set(np.flatnonzero(np.ptp(x, axis=0) > 0))
        return self

    def decision_function(self, x):
        # A flag that training never saw has no column, so a held-out patient raises none.
        Spy.seen.append(bool((x > 0.5).any()))
        return np.zeros(len(x))


def test_validation_is_held_out_and_beside_the_baselines(model, cohort):
    data, held = cohort(), model.validation.predictions
    assert held.index.equals(data.index)
    assert auc(model) == pytest.approx(roc_auc_score(data["resistant"], held["risk"]))
    assert not np.allclose(held["risk"], model.predict(data))
    baselines = model.validation.baselines
    assert baselines.loc["majority", "accuracy"] == pytest.approx(1 - data["resistant"].mean())
    assert baselines.loc["majority", "auc"] == 0.5
    assert baselines.loc["logistic", "auc"] == pytest.approx(auc(model), abs=0.02)


def test_default_calls_do_not_lose_to_the_majority_guess(quick, cohort):
    weak = quick(cohort(2000, base=-2), "resistant ~ ward", oversample=True)
    found = weak.validation.metrics["estimate"]
    assert found["accuracy"] >= found["majority_accuracy"]


def test_each_call_uses_its_own_folds_threshold(quick, cohort):
    model = quick(cohort(), threshold="balanced")
    held, folds = model.validation.predictions, model.validation.folds
    assert folds["threshold"].nunique() == 2
    assert (held["call"] == (held["risk"] >= folds["threshold"].to_numpy()[held["fold"]])).all()
    sensitivity = held.query("resistant == 1")["call"].mean()
    assert model.validation.metrics.loc["sensitivity", "estimate"] == pytest.approx(sensitivity)
    assert balanced_threshold(
        np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.4, 0.9])
    ) == pytest.approx(0.3)


@pytest.mark.filterwarnings("ignore:The held-out risks")
def test_a_row_has_no_say_in_its_folds_model(quick, cohort):
    data = cohort().assign(year=np.arange(500) // 50)
    options = {"time": "year", "oversample": True, "tune": "grid", "budget": 2}
    options["threshold"] = "balanced"
    before = quick(data, **options).validation.predictions
    changed = data.copy()
    changed.loc[490:, ["age", "noise", "ward"]] = [1e4, 50.0, "Other"]
    changed.loc[490:, "resistant"] = 1 - changed.loc[490:, "resistant"]
    after = quick(changed, **options).validation.predictions
    pd.testing.assert_frame_equal(before.loc[:489], after.loc[:489])
    assert before.index.min() == 150


@pytest.mark.parametrize("time", [None, "day"])
@pytest.mark.filterwarnings(
    "ignore:Rows that share", "ignore:A model of", "ignore:The AUC's interval"
)
def test_patients_stay_on_one_side_of_inner_splits_too(quick, time):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(60), 4)
    data = pd.get_dummies(who, prefix="flag").assign(
        subject_id=who, day=who + rng.integers(0, 9, 240), resistant=rng.integers(0, 2, 240)
    )
    Spy.seen.clear()
    quick(data, "resistant ~ . - subject_id - day", learner=Spy(), grid={"knob": [1, 2]}, time=time)
    assert len(Spy.seen) > 12
    assert not any(Spy.seen)
    Spy.seen.clear()
    quick(data.drop(columns=["subject_id", "day"]), learner=Spy())
    assert any(Spy.seen)


def test_ten_countries_five_times(quick, cohort):
    data = cohort(300).assign(country=np.arange(300) % 10)
    first, again = (quick(data, groups="country", folds=5, repeats=2) for _ in range(2))
    held = first.validation.predictions.join(data["country"])
    folds = held.groupby(["repeat", "country"])["fold"]
    assert (folds.nunique() == 1).all()
    assert not folds.first()[0].equals(folds.first()[1])
    pd.testing.assert_frame_equal(first.validation.metrics, again.validation.metrics)


@pytest.mark.filterwarnings("ignore:Rows that share")
def test_a_patient_in_two_hospitals_joins_them(quick, cohort):
    data = cohort(400).assign(hospital=np.arange(400) // 20, patient=np.arange(400))
    data.loc[20, "patient"] = 0
    fold = quick(data, groups="hospital", folds=19).validation.predictions["fold"]
    assert fold[:40].nunique() == 1


@pytest.mark.filterwarnings("ignore:1 of 4 folds")
def test_a_fold_without_resistance_is_nan_and_counted(quick, cohort):
    data = cohort().assign(country=np.arange(500) % 4)
    data.loc[data["country"] == 3, "resistant"] = 0
    found = quick(data, groups="country", folds=4).validation
    assert found.folds["auc"].isna().sum() == 1
    assert any("1 of 4 folds" in note for note in found.notes)


@pytest.mark.filterwarnings("ignore:A model of")
def test_risks_are_calibrated_after_oversampling(quick, cohort):
    data, new = cohort(3000, base=-3.9), cohort(20000, seed=1, base=-3.9)
    assert data["resistant"].mean() == pytest.approx(0.05, abs=0.015)
    for learner in ("logistic", "lda"):
        risk = quick(data, learner=learner, oversample=True).predict(new)
        assert risk.mean() == pytest.approx(data["resistant"].mean(), abs=0.007)


@pytest.mark.filterwarnings("ignore:The AUC's interval")
def test_screening_thousands_of_noise_columns_finds_nothing(quick):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((1200, 2000)) < 0.1).add_prefix("u").astype("Sparse[int8]")
    data["resistant"] = rng.integers(0, 2, 1200)
    model = quick(data, max_features=40)
    assert auc(model) == pytest.approx(0.5, abs=0.04)
    assert model.predict(data).std() < 0.05
    assert any("guessing" in note for note in model.validation.notes)


@pytest.mark.filterwarnings("ignore:The model is all but")
def test_auto_prefers_the_simpler_unless_it_is_worse(quick, cohort):
    data = cohort()
    assert quick(data, learner="auto").learner == "logistic"
    data["resistant"] = (data["noise"] > 0) ^ (data["exposed"] == 1)
    assert quick(data, learner="auto").learner == "xgboost"


@pytest.mark.parametrize("tune", ["grid", "bayes"])
@pytest.mark.filterwarnings("ignore:A model of", "ignore:The AUC's interval")
def test_tuning_keeps_its_budget_and_finds_the_better_setting(quick, cohort, tune):
    Spy.seen.clear()
    quick(cohort(200), learner=Spy(), tune=tune, grid={"knob": list(range(50))}, budget=3)
    assert len(Spy.seen) == 3 * 3 * 3 + 2  # fits x trials x inner folds, and the outer folds
    grid = {"penalty": [1e-3, 10.0], "lasso": [True]}
    assert quick(cohort(300), tune=tune, grid=grid, budget=6).settings["penalty"] < 0.2


def test_too_few_resistant_gets_a_message(quick, cohort):
    with pytest.raises(amr.InputError, match="Only 5 of 500 isolates are resistant"):
        quick(cohort().assign(resistant=np.arange(500) < 5))


@pytest.mark.filterwarnings("ignore:7 row")
def test_calls_as_outcome(quick, cohort):
    data = cohort()
    calls = np.where(data["resistant"] == 1, "R", np.where(data["noise"] > 0.8, "I", "s"))
    data["resistant"] = pd.Series(calls).mask(data.index < 7)
    shares = data["resistant"].value_counts(normalize=True)
    assert quick(data).trained.prevalence == pytest.approx(shares["R"])
    assert quick(data, intermediate="resistant").trained.prevalence == pytest.approx(
        1 - shares["s"]
    )
    model = quick(data, intermediate="separate")
    chances = model.predict(data)
    assert np.allclose(chances.sum(axis=1), 1)
    assert chances.mean().to_numpy() == pytest.approx(shares[["s", "I", "R"]].to_numpy(), abs=0.02)
    assert model.validation.three_classes.confusion.to_numpy().sum() == 493
    assert any("7 row(s) without a result" in note for note in model.validation.notes)


def test_one_patient_in_any_form(model, cohort):
    data = cohort().set_axis([f"r{i}" for i in range(500)])
    copy, risk = data.copy(), model.predict(data)
    row = data.dropna().query("ward == 'ICU'").iloc[0]
    typed = {"ward": " icu", "age": str(row["age"]), "exposed": bool(row["exposed"])}
    for new in (row, row.to_dict(), row.to_frame().T, row.to_dict() | typed):
        assert model.predict(new).item() == pytest.approx(risk[row.name])
    for new in (data.convert_dtypes(), data.astype({"ward": "category"}).iloc[:, ::-1]):
        pd.testing.assert_series_equal(model.predict(new), risk)
    assert model.predict(dict.fromkeys(model.columns)).between(0, 1).all()
    assert model.predict(data.head(0)).empty
    pd.testing.assert_frame_equal(data, copy)
    with pytest.warns(amr.DataWarning, match="'renal'"):
        model.predict(row.to_dict() | {"ward": "Renal"})
    with pytest.raises(amr.InputError, match="column 'age'"):
        model.predict(data.drop(columns="age"))
    for bad in ("old", np.inf):
        with pytest.raises(amr.InputError, match="finite numbers"):
            model.predict(row.to_dict() | {"age": bad})


def test_transforms_interactions_and_dates(quick, cohort, tmp_path):
    data = cohort().assign(date=pd.date_range("2020-01-01", periods=500).strftime("%d/%m/%Y"))
    model = quick(data, "resistant ~ bs(age, df=4) + ward * exposed + C(exposed):ward + date")
    model.save(tmp_path / "model.amr")
    loaded, new = amr.load(tmp_path / "model.amr"), data.assign(date=pd.Timestamp("2020-06-20"))
    gap = new["age"].isna().idxmax()
    for rows in ([3], [gap], [3, gap]):
        expected = model.predict(data.assign(date="2020-06-20"))[rows]
        assert loaded.predict(new.loc[rows]).to_numpy() == pytest.approx(expected.to_numpy())
    assert auc(model) > 0.72
    assert "ward:exposed" in amr.explain(model, data).values


def test_winsorising_spares_rare_counts():
    x = np.zeros((1000, 2), np.float32)
    x[:, 0], x[-1, 0], x[:3, 1] = np.arange(1000), 1e9, [1, 2, 3]
    encoder = Encoder.learn(Raw(x, {}), np.arange(1000) % 2, 0.01, 500)
    assert encoder.limits[2].tolist() == [989, 3]


@pytest.mark.filterwarnings(
    "ignore:Rows that share", "ignore:The AUC's interval", "ignore:The held-out risks"
)
def test_an_outside_cohort(quick, cohort):
    model = quick(cohort().assign(patient=np.arange(500) // 2))
    other = cohort(800, seed=5)
    found = model.validate(other).metrics["estimate"]
    assert found["auc"] == pytest.approx(roc_auc_score(other["resistant"], model.predict(other)))
    calls = model.classify(other) == "R"
    assert found["sensitivity"] == pytest.approx(calls[other["resistant"] == 1].mean())
    flipped = other.assign(resistant=1 - other["resistant"], patient=np.arange(800) + 240)
    with pytest.warns(amr.DataWarning, match="10 value.* also in the training data"):
        assert model.validate(flipped).metrics.loc["auc", "estimate"] < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "xgbost"}, "Did you mean 'xgboost'"),
        ({"learner": 3}, "neither a name"),
        ({"settings": {"penalti": 1}}, "Did you mean 'penalty'"),
        ({"settings": {"penalty": -1}}, "could not be trained"),
        ({"learner": "xgboost", "settings": {"n_estimators": 0}}, "1 or more"),
        ({"groups": "wart"}, "Did you mean 'ward'"),
        ({"time": "age"}, "is missing in row"),
        ({"time": "ward"}, "must hold dates"),
        ({"time": "noise", "groups": "ward"}, "cannot be split"),
        ({"threshold": 20}, "between 0 and 1"),
        ({"formula": "resistant ~ age + (1 | ward)"}, "use groups="),
        ({"formula": "age ~ ward"}, "0/1"),
    ],
)
def test_bad_arguments(quick, cohort, options, message):
    with pytest.raises(amr.InputError, match=message):
        quick(cohort(), **options)


def test_no_learner_library_loads_before_it_is_needed(model, tmp_path):
    model.save(tmp_path / "model.amr")
    code = (
        "import sys, amrstats.cli, amrstats as amr; amr.risk_model; amr.load(sys.argv[1]);"
        "print({'sklearn', 'xgboost', 'catboost', 'torch', 'optuna'} & set(sys.modules))"
    )
    found = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.amr"], text=True)
    assert found.strip() == "set()"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["62.35", "19.50", ""], "number"),
        (["4.1.2", "2.2.1"], "label"),
        (["007", "12"], "label"),
        (["03mar2016", None], "date"),
        (["14.01.2024", "2024-02-01 10:30"], "date"),
        ([True, None], "number"),
    ],
)
def test_what_a_column_of_text_holds(values, kind):
    assert kind_of(pd.Series(values, dtype=object)) == kind


def test_workers_change_no_number(quick, cohort, model):
    with joblib.parallel_config("threading"):
        other = quick(cohort(), n_jobs=2)
    pd.testing.assert_frame_equal(other.validation.predictions, model.validation.predictions)


@pytest.mark.parametrize("formula", ["resistant ~ age + ward", "resistant ~ age:ward + ward:sex"])
@pytest.mark.filterwarnings("ignore:.* joined a group")
def test_stray_punctuation_makes_no_other_level(quick, cohort, formula):
    data = cohort().assign(sex=["F", "M"] * 250)
    typed = data.assign(ward=data["ward"] + np.resize(["", ".", " ."], 500))
    clean = quick(data, formula)
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_series_equal(clean.predict(typed), clean.predict(data))
    pd.testing.assert_series_equal(quick(typed, formula).predict(data), clean.predict(data))


@pytest.mark.parametrize("formula", ["resistant ~ age + ward", "resistant ~ age:ward"])
@pytest.mark.filterwarnings("ignore:The held-out risks")
def test_an_unknown_level_is_named_with_the_nearest(quick, cohort, formula):
    model, new = quick(cohort(), formula), cohort().replace("Surgical", "Surgicl")
    for use in model.predict, model.validate:
        with pytest.warns(amr.DataWarning, match="'surgicl'.*Did you mean 'surgical'"):
            use(new)


@pytest.mark.parametrize("gap", "._")
def test_codes_that_differ_stay_different_levels(gap):
    for width in range(1, 6):
        codes = ["".join(letters) for letters in product(f"al1{gap}", repeat=width)]
        assert len(set(map(spelling, codes))) == len(codes)
    for first, second in ("1.1", "11"), ("a_b", "ab"), ("1.a", "1a"), ("b.a.1", "ba.1"):
        assert spelling(first) != spelling(second)


def test_a_join_that_matched_nothing_is_named(quick, cohort):
    data = cohort().join(pd.Series(1, ["0", "1"], name="unitig"), how="inner")
    with pytest.raises(amr.InputError, match="If they come from a join"):
        quick(data)


def test_platts_line_is_that_of_softened_outcomes():
    rng = np.random.default_rng(0)
    score = rng.normal(0, 10, 200)
    y = (rng.random(200) < 1 / (1 + np.exp(-score / 5))).astype(float)
    soft = np.where(y == 1, (y.sum() + 1) / (y.sum() + 2), 1 / (202 - y.sum()))
    plain = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    plain.fit(np.tile(score, 2)[:, None], np.repeat([1, 0], 200), np.r_[soft, 1 - soft])
    assert _platt(score, y) == pytest.approx((plain.intercept_[0], plain.coef_[0, 0]))


def test_a_mistyped_option_is_named(cohort):
    with pytest.raises(amr.InputError, match="Did you mean 'groups'"):
        amr.compare_learners("resistant ~ .", cohort(), group="ward")


def test_the_mark_of_simulated_rows_is_no_predictor(quick, cohort):
    data = cohort().assign(simulated=np.arange(500) < 250)
    assert "simulated" not in quick(data).columns
    with pytest.raises(amr.InputError, match="marks invented rows"):
        quick(data, "resistant ~ age + simulated")


def test_making_a_card_changes_nothing(model, cohort, tmp_path):
    data, before = cohort(), deepcopy(model.validation)
    write_card(tmp_path / "card.html", model, model.validation, data, by=["ward"], source="x")
    assert repr(model.validation) == repr(before)
    for name in ("metrics", "baselines", "folds", "predictions"):
        pd.testing.assert_frame_equal(getattr(model.validation, name), getattr(before, name))
    pd.testing.assert_frame_equal(data, cohort())


@pytest.mark.parametrize("nobody", ["-", "999999", "1.23457E+11"])
def test_a_placeholder_joins_no_rows(quick, cohort, nobody):
    data = cohort().assign(patient=[nobody] * 300 + [f"P{i // 2}" for i in range(200)])
    with pytest.warns(amr.DataWarning, match="'patient'"):
        fold = quick(data).validation.predictions["fold"]
    assert fold[:300].mean() == pytest.approx(0.5, abs=0.1)
    assert (fold[300:].groupby(data["patient"]).nunique() == 1).all()


def test_hospitals_that_each_number_from_one_can_be_held_out(quick, cohort):
    data = cohort().assign(hospital=np.arange(500) // 125, patient=np.arange(500) % 125 + 1)
    with pytest.warns(amr.DataWarning, match="'patient'"):
        fold = quick(data, groups="hospital", folds=4).validation.predictions["fold"]
    assert fold.groupby(data["hospital"]).nunique().tolist() == [1] * 4
    assert fold.nunique() == 4


@pytest.mark.parametrize("formula", ["resistant ~ .", "resistant ~ bs(age, df=3) + exposed"])
def test_ages_in_months_are_numbers(quick, cohort, formula, tmp_path):
    data = cohort()
    data.loc[:5, "age"] = [0.5, 0.5, 0.25, 2, 1.5, 40]
    typed = data.astype({"age": object})
    typed.loc[:5, "age"] = ["6m", "6 months", "3m", "2y", "18m", "40"]
    quick(typed, formula).save(tmp_path / "model.amr")
    model, clean = amr.load(tmp_path / "model.amr"), quick(data, formula)
    for fit, new in product([model, clean], [typed, data]):
        pd.testing.assert_series_equal(fit.predict(new), clean.predict(data))


def test_spellings_of_a_ward_are_one_level_and_noted(quick, cohort):
    typed = cohort().replace("ICU", "icu.")[:100].combine_first(cohort())
    with pytest.warns(amr.DataWarning, match="'icu.' joined a group"):
        model = quick(typed)
    pd.testing.assert_series_equal(model.predict(typed), quick(cohort()).predict(cohort()))
