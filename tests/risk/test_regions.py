import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import amrstats as amr

QUICK = {"learner": "logistic", "folds": 2, "settings": {"penalty": 2e-3}}


def simulate(rows, seed):
    """In the east, resistance comes from another gene than elsewhere."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    data["region"] = rng.choice(["north", "south", "east"], rows, p=[0.4, 0.35, 0.25])
    cause = data["a"].where(data["region"] != "east", data["b"])
    return data.assign(resistant=(rng.random(rows) < expit(2.5 * cause - 0.5)).astype(int))


@pytest.fixture(scope="module")
def found():
    return amr.compare_regions("resistant ~ .", simulate(2400, 0), "region", **QUICK)


def test_each_remedy_does_what_it_can(found):
    table = found.table.set_index("strategy")
    east = found.by_region.query("region == 'east'").set_index("strategy")
    assert "region" not in found.model.columns
    assert table.loc["global model", "verdict"] == "unfair"
    for strategy in ("regional thresholds", "regional models"):
        assert east.loc[strategy, "lower"] < 0.8 < east.loc[strategy, "upper"]
    assert (
        east.loc["regional models", "specificity"]
        > east.loc["regional thresholds", "specificity"] + 0.2
    )
    assert table.loc["regional models", "difference_lower"] > 0
    assert east.loc["region left out", "auc"] == pytest.approx(0.5, abs=0.07)
    assert len(found.plot().axes) == 3


def test_the_tables_are_of_the_same_held_out_rows(found):
    for row in found.by_region.itertuples():
        held = found.predictions.query("strategy == @row.strategy and region == @row.region")
        assert row.auc == pytest.approx(roc_auc_score(held["resistant"], held["risk"]))
        assert row.sensitivity == pytest.approx(held.query("resistant == 1")["call"].mean())
    own, whole = found.models["east"].validation.predictions, found.model.validation.predictions
    assert own["fold"].equals(whole.loc[own.index, "fold"])


def test_new_rows_get_their_regions_model(found):
    new = simulate(6000, 1).replace("east", " East")
    for strategy in ("regional models", "regional thresholds"):
        called = found.predict(new, strategy)["call"][new["resistant"] == 1] == "R"
        assert called.groupby(new["region"]).mean().to_numpy() == pytest.approx(0.8, abs=0.06)
    with pytest.warns(amr.DataWarning, match="'west'"):
        risk = found.predict(new.assign(region="west"))["risk"]
    assert np.allclose(risk, found.model.predict(new))


def test_a_small_region_keeps_the_global_model():
    data = simulate(400, 2)
    data.loc[:14, "region"] = "island"
    with pytest.warns(amr.DataWarning, match="'island' had too few"):
        found = amr.compare_regions("resistant ~ .", data, "region", **QUICK)
    risks = found.predictions.query("region == 'island'").pivot(columns="strategy", values="risk")
    assert risks["regional models"].equals(risks["global model"])


@pytest.mark.filterwarnings("ignore:Rows that share", "ignore:The AUC's interval")
def test_one_site_at_a_time_is_left_out_with_its_patients(quick):
    data = simulate(600, 3).assign(patient=np.arange(600))
    north, south = (data.index[data["region"] == name][0] for name in ("north", "south"))
    data.loc[south, "patient"] = north
    folds = quick(data, groups="region", folds="each").validation.folds.set_index("left_out")
    sizes = data["region"].value_counts()
    assert folds["tested"].to_dict() == sizes.to_dict()
    assert (600 - sizes - folds["trained"]).to_dict() == {"east": 0, "north": 1, "south": 1}
    assert folds["auc"].idxmin() == "east"
    with pytest.raises(amr.InputError, match="column of sites"):
        quick(data, groups="patient", folds="each")
