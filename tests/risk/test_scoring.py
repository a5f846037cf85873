"""Ways to get a flattering validation from predictors that know nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import amrstats as amr
from amrstats.risk.fit.scoring import Scorer


@pytest.mark.filterwarnings("ignore:The AUC's interval", "ignore:The AUC compares")
def test_a_trend_over_time_is_no_skill(quick):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=3000), "year": rng.integers(2005, 2023, 3000)})
    data["resistant"] = rng.random(3000) < expit((data["year"] - 2016) / 3)
    found = quick(data, time="year", folds=5).validation
    held = found.predictions
    assert amr.evaluate(held["resistant"], held["risk"]).metrics.loc["auc", "estimate"] > 0.7
    assert found.metrics.loc["auc", "estimate"] == pytest.approx(0.5, abs=0.04)
    assert found.baselines.loc["majority", "p_value"] > 0.05
    assert found.baselines["auprc"].max() < found.baselines.loc["majority", "auprc"] + 0.05
    board = amr.compare_learners("resistant ~ x", data, learners="lda", time="year").table
    assert board["auc"].to_numpy() == pytest.approx(0.5, abs=0.04)


def test_risks_that_are_off_on_the_whole_are_remarked(model, cohort):
    assert not any("risks are too" in note for note in model.validation.notes)
    for base, word in ((0, "low"), (-2.5, "high")):
        with pytest.warns(amr.DataWarning, match=f"risks are too {word}"):
            model.validate(cohort(seed=1, base=base))


def test_the_auc_in_time_counts_pairs_of_one_period():
    rng = np.random.default_rng(0)
    y, period = rng.integers(0, 2, 400), rng.integers(0, 4, 400)
    y[period == 3] = 0
    a, b = y + rng.integers(0, 4, 400), y + rng.normal(0, 2, 400)
    pairs = np.outer(y, 1 - y) * np.equal.outer(period, period)
    right = (np.sign(np.subtract.outer(a, a)) + 1) / 2
    assert Scorer(y, period=period).auc(a) == pytest.approx(np.average(right, weights=pairs))
    for cluster in (None, np.arange(400) // 4):
        one = Scorer(y, cluster, np.zeros(400)).paired(a, b)
        assert one == pytest.approx(Scorer(y, cluster).paired(a, b), abs=0.002)


def test_the_limits_in_time_cover_with_repeated_patients():
    rng, covered = np.random.default_rng(0), 0
    patient = np.repeat(np.arange(150), 3)
    for _ in range(400):
        y = (rng.random(150) < np.linspace(0.1, 0.6, 150)) * 1
        risk = y + rng.normal(size=150) + np.arange(150) // 30
        lower, upper = Scorer(y[patient], patient, patient // 30).limits(risk[patient])
        covered += lower < 0.7602 < upper  # the normal distribution at 1 / sqrt(2)
    assert covered / 400 == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("name", ["ID", "Identification number", "strain", None])
@pytest.mark.filterwarnings("ignore:The AUC's interval", "ignore:.* stay on one side")
def test_repeats_are_not_learnt_by_heart(quick, name):
    rng = np.random.default_rng(0)
    who = rng.integers(0, 100, 400)
    data = pd.DataFrame(rng.normal(size=(100, 30))[who]).add_prefix("x")
    formula = f"resistant ~ {' + '.join(data)}"
    if name:
        data = (data + rng.normal(0, 0.01, data.shape)).assign(**{name: who})
    data["resistant"] = rng.integers(0, 2, 100)[who]
    found = quick(data, formula).validation
    assert (found.predictions.groupby(who)["fold"].nunique() == 1).all()
