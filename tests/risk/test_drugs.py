import numpy as np
import pandas as pd
import pytest

import amrstats as amr

QUICK = {"learner": "logistic", "folds": 2, "settings": {"penalty": 2e-3}}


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
@pytest.mark.filterwarnings("ignore:Expert rules changed")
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
@pytest.mark.filterwarnings("ignore:Expert rules changed")
def test_one_organism_needs_no_column(wide):
    models = amr.risk_models("~ age", wide[wide["organism"] != "E. coli"], **QUICK)
    assert models.predict({"age": 50})["Ampicillin"].item() == 1


@pytest.mark.filterwarnings("ignore:Expert rules changed")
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
    assert all(found.plot(kind).axes for kind in ("flow", "correlations", "place_network"))
    flow = found.flow.groupby(["place", "Ciprofloxacin"])["isolates"].sum()
    assert flow.to_dict() == wide.groupby(["ward", "CIP"]).size().to_dict()
    pairs = found.correlations.set_index(["column", "other"])["spearman"]
    assert pairs["age", "noise"] == pytest.approx(wide["age"].corr(wide["noise"], "spearman"))
    linked = amr.describe_isolates(wide.assign(LVX=wide["CIP"])).plot("network")
    assert len(linked.axes[0].lines) == 1
    with pytest.raises(amr.InputError, match="no MICs"):
        amr.describe_isolates(wide).plot("mic")


@pytest.mark.filterwarnings("ignore:Meropenem has no model")
@pytest.mark.filterwarnings("ignore:Expert rules changed")
def test_notes_name_a_column_without_the_quoting_of_formulas(wide):
    data = wide.assign(GEN=np.where(np.arange(500) % 20, "S", "R"))
    notes = "\n".join(amr.risk_models("~ year", data, **QUICK).notes)
    assert "Q(" not in notes
    assert "are resistant in Gentamicin result, so" in notes


def isolates_of(organism, size, **resistant):
    """Make isolates of which the first `resistant[drug]` are R."""
    rows = {drug: np.where(np.arange(size) < n, "R", "S") for drug, n in resistant.items()}
    return pd.DataFrame(rows).assign(organism=organism, age=np.arange(size) * 37 % 71 + 18)


def stacked(wide, drugs):
    rows = wide.reset_index(drop=True).rename_axis("isolate").reset_index()
    rows = rows.melt(rows.columns.drop(drugs), var_name="antibiotic", value_name="sir")
    return rows.dropna(subset="sir")


@pytest.mark.filterwarnings(
    "ignore:.* repeat a drug", "ignore:Rows that", "ignore:The AUC's interval"
)
def test_a_drug_tested_twice_counts_once():
    wide = isolates_of("eco", 400, MEM_ND10=80, CIP=120)
    wide["MEM_NE"] = wide["MEM_ND10"].where(wide["MEM_ND10"] == "R")
    long = stacked(wide, ["MEM_ND10", "MEM_NE", "CIP"])
    long["antibiotic"] = long["antibiotic"].str[:3]
    for data in (wide, long):
        models = amr.risk_models("~ age", data, **QUICK)
        assert models.table.loc["Meropenem", ["tested", "resistant"]].tolist() == [400, 80]
        assert models.rank({"age": 50})["antibiotic"].tolist() == ["Meropenem", "Ciprofloxacin"]
        shares = amr.describe_isolates(data.assign(ward="A")).by_place.set_index("antibiotic")
        assert shares.loc["Meropenem", "estimate"] == 0.2
    one = amr.risk_model("sir ~ age", long[long["antibiotic"] == "MEM"], **QUICK)
    assert (one.n, one.trained.prevalence) == (400, 0.2)


@pytest.mark.filterwarnings("ignore:.* has no model", "ignore:The AUC's interval", "ignore:Only 20")
@pytest.mark.parametrize(
    ("guideline", "cover"), [("CLSI 2024", 0), ("EUCAST 2024", 0.9), ("ours", 0.9), (None, 0.9)]
)
def test_the_guideline_decides_how_i_counts(guideline, cover):
    wide = isolates_of("pae", 200, CAZ=20).replace("S", "I").assign(guideline=guideline)
    for data in (wide, stacked(wide, ["CAZ"])):
        ranked = amr.risk_models("~ age", data, **QUICK).rank({"age": 50})
        assert ranked["estimate"].item() == pytest.approx(cover, abs=0.02)
    wide.loc[100:, "CAZ"] = "S"
    assert amr.risk_model("CAZ ~ age", wide, **QUICK).trained.prevalence == (0.1 if cover else 0.5)


@pytest.mark.filterwarnings("ignore:The AUC's interval", "ignore:Only ")
@pytest.mark.parametrize(("year", "resistant"), [(2015, 0.5), (2024, 0.1)])
def test_a_guideline_with_no_year_is_that_of_the_isolate(year, resistant):
    wide = isolates_of("pae", 200, CAZ=20).assign(date=f"{year}-03-01", guideline="EUCAST")
    wide.loc[20:99, "CAZ"] = "I"
    assert amr.risk_model("CAZ ~ age", wide, **QUICK).trained.prevalence == resistant
    assert amr.risk_models("~ age", wide, **QUICK)["CAZ"].trained.prevalence == resistant
    results = stacked(wide, ["CAZ"]).assign(patient=range(1, 201))
    later = pd.DataFrame({"patient": [1], "date": f"{year}-04-01"})
    assert (
        amr.history_features(later, results=results).filter(like="pressure").iat[0, 0] == resistant
    )


@pytest.mark.filterwarnings("ignore:The AUC's interval", "ignore:Only ")
def test_a_result_between_two_calls_counts_where_it_settles_the_question():
    long = stacked(isolates_of("eco", 200, CIP=40), ["CIP"])
    worded = long.replace({"sir": {"R": "nonsusceptible"}})
    assert amr.risk_models("~ age", worded, **QUICK)["CIP"].trained.prevalence == 0.2
    long.loc[40:159, ["sir", "between"]] = ["NI", "S or I"]
    model = amr.risk_model("sir ~ age", long.assign(guideline="EUCAST 2024"), **QUICK)
    assert (model.n, model.trained.prevalence) == (200, 0.2)


@pytest.mark.filterwarnings("ignore:The AUC's interval", "ignore:Only ")
def test_no_drugs_column_is_passed_over_for_its_odd_cells():
    wide = isolates_of("eco", 200, CIP=40, GEN=60).replace({"CIP": {"R": "nonsusceptible"}})
    models = amr.risk_models("~ age", wide, **QUICK)
    assert [models[drug].trained.prevalence for drug in ("CIP", "GEN")] == [0.2, 0.3]
    wide.loc[0, "GEN"] = "pending"
    with pytest.raises(amr.InputError, match=r"'GEN'.*pending"):
        amr.risk_models("~ age", wide, **QUICK)


@pytest.mark.filterwarnings("ignore:The AUC's interval", "ignore:Only ")
def test_a_drugs_result_for_one_use_has_its_own_model():
    use = "Ceftriaxone (meningitis)"
    wide = isolates_of("spn", 200, CRO=40, GEN=100).rename(columns={"GEN": use})
    for table in (wide, stacked(wide, ["CRO", use])):
        models = amr.risk_models("~ age", table, **QUICK)
        assert [models[drug].trained.prevalence for drug in ("CRO", use)] == [0.2, 0.5]


def test_each_result_of_an_isolate_keeps_its_own_guideline():
    long = stacked(isolates_of("pae", 40, CIP=0, CAZ=0), ["CIP", "CAZ"]).assign(sir="I", year=2024)
    long["guideline"] = long["antibiotic"].map({"CAZ": "CLSI 2024"})
    found = amr.describe_isolates(long).over_time.set_index("antibiotic")["resistant"]
    assert found.to_dict() == {"Ceftazidime": 40, "Ciprofloxacin": 0}


def test_i_with_no_guideline_is_susceptible_beside_rows_that_have_one():
    data = pd.DataFrame({"organism": "pae", "CAZ": list("IIIS") * 10, "year": 2024})
    data["guideline"] = ["CLSI 2024"] * 20 + [None] * 20
    assert amr.describe_isolates(data).over_time["resistant"].item() == 15


@pytest.mark.filterwarnings("ignore:Expert rules")
def test_mrsa_is_not_covered_by_cefazolin():
    wide = isolates_of("sau", 200, FOX=100, CZO=0)
    models = amr.risk_models("~ age", wide, drugs="CZO", **QUICK)
    assert models.predict({"age": 50})["Cefazolin"].item() == pytest.approx(0.5, abs=0.05)


@pytest.mark.filterwarnings("ignore:.* has no model")
@pytest.mark.parametrize("formula", ["~ specimen", "~ organism + specimen", "~ ."])
def test_without_an_organism_the_risk_is_over_all_of_them(formula, tmp_path):
    wide = pd.concat(
        [
            isolates_of("eco", 320, CIP=80, AMP=160).assign(specimen="urine"),
            isolates_of("Enterococcus faecalis", 80, VAN=8, AMP=0).assign(specimen="urine"),
            isolates_of("kpn", 100, CIP=25, AMP=100).assign(specimen="blood"),
            isolates_of("Enterococcus faecalis", 100, VAN=10, AMP=0).assign(specimen="blood"),
        ]
    )
    amr.risk_models(formula, wide, **QUICK).save(tmp_path / "models.amr")
    models = amr.load(tmp_path / "models.amr")
    new = pd.DataFrame({"specimen": ["urine", "blood"], "age": 50})
    cover = 1 - models.predict(new)
    assert cover["Vancomycin"].tolist() == pytest.approx([0.18, 0.45], abs=0.03)
    assert cover["Ampicillin"].tolist() == pytest.approx([0.6, 0.5], abs=0.04)
    named = models.predict(new.assign(organism=["Enterococcus faecalis", None]))["Vancomycin"]
    assert named.tolist() == pytest.approx([0.1, 0.55], abs=0.03)


@pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")  # a real file has many notes
def test_vancomycin_covers_few_real_urine_cultures(shared):
    isolates = amr.read_isolates(shared / "data/isolates/ehr/microbiologyevents.csv.gz")
    models = amr.risk_models("~ specimen", isolates, drugs=["VAN", "CIP"], **QUICK)
    cover = models.rank({"specimen": "URINE"}).set_index("antibiotic")["estimate"]
    assert cover["Vancomycin"] == pytest.approx(0.2, abs=0.06)
    assert cover.index[0] == "Ciprofloxacin"


@pytest.mark.filterwarnings("ignore:.* has no model")
def test_a_drug_that_is_not_for_use_alone_never_comes_first():
    wide = isolates_of("eco", 100, COL=0, CIP=30).assign(guideline="EUCAST 2025")
    ranked = amr.risk_models("~ age", wide, **QUICK).rank({"age": 50})
    assert ranked["antibiotic"].tolist() == ["Ciprofloxacin", "Colistin"]
    assert ranked["caveat"].astype(bool).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore:.* has no model")
def test_caveats_go_by_the_rows_specimen():
    wide = isolates_of("eco", 200, NIT=0, GEN=2, CIP=60).assign(guideline="EUCAST 2025")
    models = amr.risk_models("~ age", wide.assign(specimen="urine"), **QUICK)
    ranked = models.rank(pd.DataFrame({"age": 50, "specimen": ["Urine", "Blood"]}))
    assert ranked.loc[0, "antibiotic"].tolist() == ["Nitrofurantoin", "Gentamicin", "Ciprofloxacin"]
    assert ranked.loc[1, "antibiotic"].tolist() == ["Ciprofloxacin", "Nitrofurantoin", "Gentamicin"]


@pytest.mark.filterwarnings("ignore:Expert rules", "ignore:.* has no model")
def test_a_wide_table_keeps_its_tests_and_untested_bacteria():
    wide = isolates_of("sau", 200, CLI=0).assign(INDUC_CLI=["+", "-"] * 100)
    risk = amr.risk_models("~ .", wide, **QUICK).predict({"age": 50})["Clindamycin"]
    assert risk.item() == pytest.approx(0.5, abs=0.05)
    wide = pd.concat(
        [isolates_of("sau", 100, VAN=0), isolates_of("eco", 300, VAN=0).drop(columns="VAN")]
    )
    risk = amr.risk_models("~ age", wide, **QUICK).predict({"age": 50})["Vancomycin"]
    assert risk.item() == pytest.approx(0.75, abs=0.03)


@pytest.mark.filterwarnings("ignore:The AUC's interval")
def test_only_priority_pathogens_are_kept():
    species = ["Escherichia coli", "Pseudomonas aeruginosa", "Staphylococcus epidermidis"]
    wide = pd.concat([isolates_of(name, 100, CIP=30) for name in species])
    for priority, kept in ((True, species[:2]), ("critical", species[:1])):
        models = amr.risk_models("~ age", wide, priority=priority, **QUICK)
        assert models.counts["organism"].tolist() == kept
        assert f"Kept the {100 * len(kept)} of 300 rows" in models.notes[0]
