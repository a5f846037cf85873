import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.lab.treatment.outcomes import outcomes
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import is_listed
from amrstats.reference.rules import expert_rules
from amrstats.reference.vocabulary import packaged_rows

RULED = pytest.mark.filterwarnings("ignore:Expert rules")


def test_every_rule_has_a_source_and_names_known_organisms():
    assert all(row["source"] and row["reason"] for row in packaged_rows("expert_rules.csv"))
    for rule in expert_rules():
        assert all(map(is_listed, rule.scope.within | rule.scope.excluded))
        assert rule.antibiotics


@pytest.mark.parametrize(
    ("organism", "about", "calls", "drug"),
    [
        ("sau", {}, {"FOX": "R"}, "CZO"),
        ("sep", {}, {"OXA": "R", "FOX": "S"}, "MEM"),
        ("sau", {}, {"OXA": "I"}, "CZO"),
        ("sau", {"MECA_PCR": "+"}, {}, "OXA"),
        ("sau", {}, {"PEN": "R"}, "AMP"),
        ("sau", {"INDUC_CLI": "+"}, {}, "CLI"),
        ("spy", {"inducible_clindamycin": True}, {}, "CLI"),
        ("hin", {"beta_lactamase": "Positive"}, {}, "AMP"),
        ("Salmonella Typhi", {}, {}, "GEN"),
        ("Shigella sonnei", {}, {}, "CXM"),
        ("Salmonella Typhi", {}, {"PEF": "R"}, "CIP"),
        ("Salmonella Typhi", {}, {"NAL": "R"}, "CIP"),
        ("kpn", {}, {}, "AMP"),
    ],
)
def test_a_misleading_s_becomes_r_and_says_why(panel, organism, about, calls, drug):
    table = panel(organism, 30, about, **calls, **{drug: "S"})
    with pytest.warns(amr.DataWarning, match="Expert rules changed"):
        ruled, found = amr.apply_rules(table), amr.antibiogram(table).table
    own = ruled[ruled["antibiotic"] == drug]
    assert (set(own["sir"]), set(own["reported"])) == ({"R"}, {"S"})
    assert (ruled["reason"].notna() == (ruled["sir"] != ruled["reported"])).all()
    assert found.set_index("antibiotic")["estimate"][antibiotic_name(drug)] == 0
    pd.testing.assert_frame_equal(
        amr.apply_rules(ruled), ruled, check_categorical=False, check_dtype=False
    )


@pytest.mark.parametrize(
    ("organism", "about", "calls"),
    [
        ("sau", {}, {"FOX": "R", "CPT": "S", "RIF": "S", "VAN": "S"}),
        ("sau", {"INDUC_CLI": "-"}, {"ERY": "R", "CLI": "S"}),
        ("eco", {"esbl": True}, {"FOX": "R", "CZO": "S", "GEN": "S", "CRO": "S", "MEM": "R"}),
    ],
)
def test_other_calls_stand(panel, organism, about, calls):
    table = panel(organism, 3, about, **calls)
    assert amr.apply_rules(table)["sir"].tolist() == table["sir"].tolist()


@pytest.mark.parametrize(("cefoxitin", "cover"), [("S", 1), ("R", 0.5), ("SR", 0.75)])
def test_cefoxitin_speaks_for_ceftriaxone(panel, cefoxitin, cover):
    table = pd.concat([panel("eco", 100, CRO="S"), panel("sau", 100, FOX=cefoxitin)])
    assert amr.wisca(table, ["CRO"])["estimate"][0] == pytest.approx(cover, abs=0.01)
    added = amr.apply_rules(table).iloc[200:]
    assert added["sir"].tolist() == list(cefoxitin * 100)[:100]
    assert added["reason"].notna().all()
    assert added["reported"].isna().all()
    assert added["patient"].tolist() == table["patient"].tolist()[100:]


@RULED
def test_a_cascade_is_filled_in_where_a_drug_is_judged_and_marked_where_it_is_counted(panel):
    table = pd.concat([panel("eco", 900, CRO="S"), panel("eco", 100, CRO="R", MEM="RRRSSSSSSS")])
    cover = amr.wisca(table, ["CRO", "MEM", "CRO + MEM"])["estimate"]
    assert cover.tolist() == pytest.approx([0.9, 0.97, 0.97], abs=0.003)
    best = amr.rank_antibiotics(table, "eco").iloc[0]
    assert best[["antibiotic", "estimate", "inferred"]].tolist() == ["Meropenem", 0.97, 900]
    with pytest.warns(amr.DataWarning, match="marked as selective"):
        counts = amr.to_counts(table)
    assert counts[["tested", "resistant", "selective"]].to_numpy().tolist() == [
        [1000, 100, False],
        [100, 30, True],
    ]


@RULED
@pytest.mark.filterwarnings("ignore:Possible selective")
@pytest.mark.parametrize(("of_susceptible", "of_resistant"), [(0.5, 0.5), (0, 0.8), (0.3, 1)])
def test_a_one_sided_rule_does_not_bias_the_share(panel, of_susceptible, of_resistant):
    rng = np.random.default_rng(0)
    table = pd.concat([panel("kpn", 2000, CRO="S", MEM="S"), panel("kpn", 2000, CRO="R", MEM="SR")])
    chance = np.r_[
        np.ones(2000), np.full(2000, of_susceptible), np.ones(2000), np.full(2000, of_resistant)
    ]
    table = table[rng.random(8000) < chance]
    assert amr.wisca(table, ["MEM"])["estimate"][0] == pytest.approx(0.75, abs=0.015)
    assert amr.antibiogram(table).table["estimate"][1] == pytest.approx(0.75, abs=0.035)


def test_a_second_drug_tested_only_after_the_first_failed(panel):
    table = pd.concat([panel("eco", 600, CIP="S"), panel("eco", 400, CIP="R", FOS="SSSR")])
    assert amr.wisca(table, ["FOS + CIP"])["estimate"][0] == pytest.approx(0.9, abs=0.003)


def test_no_rule_joins_results_that_nothing_says_are_one_isolates(panel):
    table = panel("sau", 5, FOX="R", CZO="S").drop(columns=["isolate", "patient"])
    assert amr.apply_rules(table)["sir"].tolist() == table["sir"].tolist()


@RULED
def test_a_likely_rule_serves_the_choice_of_a_drug_but_not_the_antibiogram(panel):
    table = pd.concat([panel("eco", 700, CZO="S"), panel("eco", 300, CZO="R", CRO="RSS")])
    assert amr.rank_antibiotics(table, "eco")["estimate"].tolist() == [0.9, 0.7]
    assert outcomes(table).resistant["Ceftriaxone"].mean() == 0.1
    assert amr.wisca(table, ["CRO"])["estimate"][0] == pytest.approx(0.9, abs=0.003)


def test_an_inferred_share_does_not_look_like_a_tested_one(panel):
    table = pd.concat([panel("eco", 40, CRO="S"), panel("sau", 30, FOX="S")])
    assert amr.antibiogram(table).wide()["Ceftriaxone"].tolist() == ["100 (40)", "100° (30)"]


@pytest.mark.parametrize(
    ("organism", "specimen", "drug"),
    [("eco", "bl", "NIT"), ("sau", "Sputum", "DAP"), ("spn", "CSF", "ERY"), ("sau", "pus", "FOX")],
)
def test_a_drug_that_cannot_treat_the_site_gets_no_rank(panel, organism, specimen, drug):
    table = panel(organism, 40, {"specimen": specimen}, CHL="SR", **{drug: "S"})
    ranks = amr.rank_antibiotics(table, organism)
    assert ranks["rank"].fillna(0).tolist() == [1, 0]
    assert ranks["antibiotic"][0] == "Chloramphenicol"
    assert ranks["caveat"][1]


def test_a_urinary_drug_covers_urine_only(panel):
    table = panel("eco", 200, {"specimen": ["urine", "blood"] * 100}, NIT="S")
    with pytest.warns(amr.DataWarning, match="cannot treat"):
        cover = [amr.wisca(table, ["NIT"], by)["estimate"] for by in (None, "specimen")]
    assert pd.concat(cover).tolist() == pytest.approx([0.5, 0, 1], abs=0.01)
    assert amr.rank_antibiotics(table, "eco", "specimen")["rank"].fillna(0).tolist() == [0, 1]


def test_an_antibiogram_adds_no_cascade_to_a_species_never_tested(panel):
    table = pd.concat([panel("ecl", 40, CRO="S"), panel("eco", 30, MEM="S")])
    assert len(amr.antibiogram(table).table) == 2


@RULED
def test_cover_that_is_known_without_a_test_is_not_left_to_the_prior(panel):
    enteric = pd.concat([panel("Salmonella Typhi", 100, CRO="S"), panel("eco", 100, GEN="S")])
    assert amr.wisca(enteric, "gentamicin")["estimate"][0] == pytest.approx(0.5, abs=0.01)
    cocci = pd.concat([panel("spy", 100, PEN="S"), panel("sau", 100, VAN="S")])
    assert amr.wisca(cocci, "vancomycin")["estimate"][0] > 0.98
    assert len(amr.antibiogram(cocci).table.query("antibiotic == 'Vancomycin'")) == 1


def test_drugs_that_cannot_treat_a_urinary_infection_alone_get_no_rank(panel):
    def ranked(organism, **calls):
        found = amr.rank_antibiotics(panel(organism, 30, {"specimen": "urine"}, **calls), organism)
        return found.dropna(subset="rank")["antibiotic"].tolist()

    assert ranked("sau", ERY="S", CLI="S", RIF="S", NIT="SR") == ["Nitrofurantoin"]
    assert ranked("ngo", AZM="S") == ["Azithromycin"]
