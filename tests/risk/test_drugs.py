import numpy as np
import pandas as pd
import pytest

import amrstats as amr

QUICK = {"learner": "logistic", "folds": 2}


@pytest.fixture(scope="module")
def wide(cohort):
    data, rng = cohort(), np.random.default_rng(1)
    return data.assign(
        organism=rng.choice(["E. coli", "Klebsiella pneumoniae"], 500),
        CIP=np.where(data.pop("resistant"), "R", "S"),
        AMP=np.where(rng.random(500) < 0.5, "R", "S"),
        MEM=np.where(np.arange(500) < 2, "R", "S"),
        year=rng.integers(2020, 2023, 500),
    ).drop(columns="resistant", errors="ignore")


@pytest.fixture(scope="module")
def long(wide):
    rows = wide.rename_axis("isolate").reset_index()
    rows = rows.melt(
        rows.columns.drop(["CIP", "AMP", "MEM"]), var_name="antibiotic", value_name="sir"
    )
    return rows.assign(mic=np.where(rows["sir"] == "R", ">4", "0.25"))


@pytest.mark.filterwarnings("ignore:Meropenem has no model")
def test_ranking_respects_expected_resistance(wide, long, tmp_path):
    models = amr.risk_models("~ .", long, **QUICK)
    assert set(models) == {"Ciprofloxacin", "Ampicillin"}
    assert set(models["CIP"].columns) == {"age", "ward", "exposed", "noise", "organism", "year"}
    new = wide.head(3).assign(organism=["kpn", "Escherichia coli", "Serratia marcescens"])
    ranked = models.rank(new)
    assert ranked.loc[0, "antibiotic"].tolist() == ["Meropenem", "Ciprofloxacin", "Ampicillin"]
    assert ranked.loc[0, "basis"].tolist() == ["prevalence", "model", "expected resistance"]
    assert ranked.loc[0, "estimate"].iloc[-1] == 0
    assert ranked.loc[1, "estimate"].is_monotonic_decreasing
    assert ranked.loc[2, "basis"].tolist() == ["too few tested"] * 2 + ["expected resistance"]

    spelt = models.predict(new.assign(organism=["Klebsiella pneumoniae", "eco", "sma"]))
    pd.testing.assert_frame_equal(spelt, models.predict(new))

    models.save(tmp_path / "models.amr")
    pd.testing.assert_frame_equal(amr.load(tmp_path / "models.amr").rank(new), ranked)
    same = amr.risk_models("~ .", wide, **QUICK).predict(new)
    pd.testing.assert_frame_equal(same, models.predict(new), check_like=True)
    assert models.table.loc["Meropenem", "learner"] == "prevalence"


@pytest.mark.filterwarnings("ignore:.* has no model")
def test_one_organism_needs_no_column(wide):
    models = amr.risk_models("~ age", wide[wide["organism"] != "E. coli"], **QUICK)
    assert models.predict({"age": 50})["Ampicillin"].item() == 1


def test_a_named_mic_is_refused(long):
    with pytest.raises(amr.InputError, match="'mic' is this drug's own"):
        amr.risk_models("~ age + mic", long, **QUICK)


def test_exploring_agrees_with_plain_counts(wide, long):
    cip, amp = wide["CIP"] == "R", wide["AMP"] == "R"
    for data in (wide, long):
        found = amr.describe_isolates(data)
        pair = found.co_resistance.set_index(["antibiotic", "other"]).loc[
            "Ciprofloxacin", "Ampicillin"
        ]
        assert pair["estimate"] == pytest.approx(amp[cip].mean())
        assert pair["phi"] == pytest.approx(np.corrcoef(cip, amp)[0, 1])
        assert found.missingness.iloc[0]["share"] == pytest.approx(wide["age"].isna().mean())
        for table, key in ((found.over_time, "year"), (found.by_place, "ward")):
            shares = table.query("antibiotic == 'Ciprofloxacin'")["estimate"]
            assert shares.to_numpy() == pytest.approx(cip.groupby(wide[key]).mean().to_numpy())
    assert found.mic.query("antibiotic == 'Meropenem' and mic == '>4'")["isolates"].sum() == 2
    assert len(found.plot("mic").axes) == 6
    assert len(found.plot("over_time").axes) == 3
    assert all(found.plot(kind).axes for kind in ("missingness", "co_resistance", "by_place"))
    with pytest.raises(amr.InputError, match="no MICs"):
        amr.describe_isolates(wide).plot("mic")


@pytest.mark.filterwarnings("ignore:Meropenem has no model")
def test_notes_name_a_column_without_the_quoting_of_formulas(wide):
    data = wide.assign(GEN=np.where(np.arange(500) % 20, "S", "R"))
    notes = "\n".join(amr.risk_models("~ year", data, **QUICK).notes)
    assert "Q(" not in notes
    assert "are resistant in Gentamicin result, so" in notes
