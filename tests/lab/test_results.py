"""One meaning of a result, in every function that counts."""

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.lab.treatment.outcomes import outcomes


def shares(table, organism, drug, **options):
    """The share susceptible by antibiogram, ranking, counts, outcomes and WISCA."""
    counts = amr.to_counts(table, **options).iloc[0]
    return [
        amr.antibiogram(table, **options).table["estimate"][0],
        amr.rank_antibiotics(table, organism, **options)["estimate"][0],
        1 - counts["resistant"] / counts["tested"],
        1 - outcomes(table, **options).resistant.iloc[:, 0].mean(),
        amr.wisca(table, [drug], **options)["estimate"][0],
    ]


@pytest.mark.parametrize(
    ("guideline", "year", "share"),
    [
        ("CLSI 2024", 2024, 0),
        ("clsi", 2024, 0),
        ("EUCAST 2018", 2024, 0),
        ("EUCAST v8.1", 2024, 0),
        ("EUCAST", 2015, 0),
        ("EUCAST", 2024, 0.9),
        ("EUCAST 2019", 2015, 0.9),
        ("BrCAST 13.0", 2024, 0.9),
    ],
)
def test_the_guideline_decides_how_i_counts(panel, guideline, year, share):
    table = panel(
        "Salmonella Typhi", 100, {"guideline": guideline, "year": year}, CIP="I" * 9 + "R"
    )
    assert shares(table, "Salmonella Typhi", "CIP") == pytest.approx([share] * 5, abs=0.01)
    asked = shares(table, "Salmonella Typhi", "CIP", intermediate="susceptible")
    assert asked == pytest.approx([0.9] * 5, abs=0.01)


def test_each_result_keeps_its_own_guideline_through_a_file(panel, tmp_path):
    mics = panel("pae", 100, CAZ="S").drop(columns="sir").assign(mic=["2"] * 90 + ["32"] * 10)
    amr.interpret_isolates(mics).to_csv(tmp_path / "a.csv", index=False)
    eucast = pd.read_csv(tmp_path / "a.csv")
    assert shares(eucast, "pae", "CAZ") == pytest.approx([0.9] * 5, abs=0.01)
    both = amr.antibiogram(pd.concat([eucast, panel("pae", 100, {"guideline": "CLSI"}, CAZ="I")]))
    assert (both.table["estimate"][0], both.intermediate) == (0.45, "guideline")


def test_with_no_guideline_i_is_neither_cover_nor_resistance(panel):
    table = panel("eco", 40, CIP="I")
    with pytest.warns(amr.DataWarning, match="No guideline is stated"):
        found = shares(table, "eco", "CIP")
    assert found == pytest.approx([0, 0, 1, 1, 0], abs=0.02)


def test_a_result_counts_wherever_it_settles_the_question(panel):
    rows = panel("eco", 200, CIP="S").drop(columns="sir")
    with pytest.warns(amr.DataWarning, match="does not settle"):
        spanning = amr.interpret_isolates(rows.assign(mic=["<=0.5"] * 160 + [">2"] * 40))
    assert shares(spanning, "eco", "CIP") == pytest.approx([0.8] * 5, abs=0.01)
    assert amr.to_counts(spanning)[["tested", "resistant"]].iloc[0].tolist() == [200, 40]
    worded = rows.assign(sir=["susceptible"] * 160 + ["nonsusceptible"] * 40)
    assert shares(worded, "eco", "CIP") == pytest.approx([0.8] * 5, abs=0.01)
    assert np.isnan(amr.antibiogram(worded).table["share_resistant"][0])


def test_results_that_leave_the_question_open_never_give_a_false_share(panel):
    table = pd.concat(
        [panel("eco", 160, {"between": "S or I"}, CIP="NI"), panel("eco", 40, CIP="R")]
    )
    table["guideline"] = "CLSI 2024"
    with pytest.warns(amr.DataWarning, match="only the least share"):
        found = amr.antibiogram(table)
    row = found.table.iloc[0]
    assert np.isnan(row["estimate"])
    assert (row["lower"], row["share_resistant"], found.wide().iloc[0, 0]) == (0, 0.2, "≥0 (200)")
    assert 0.8 < row["upper"] < 0.86
    with pytest.warns(amr.DataWarning, match="Left out"):
        assert amr.to_counts(table).empty
    with pytest.warns(amr.DataWarning, match="would mislead"):
        assert outcomes(table).resistant.isna().all(axis=None)
    cover = amr.wisca(table, ["CIP"]).iloc[0]
    assert cover["lower"] < 0.05 < 0.75 < cover["upper"]


def test_cells_that_were_not_understood_are_open_results(panel):
    rows = panel("eco", 100, CIP="S").assign(sir=["Sensible"] * 60 + ["Résistant"] * 40)
    assert amr.antibiogram(rows).table["estimate"][0] == 0.6
    rows = rows.assign(sir=["S"] * 60 + [None] * 40, unread=[None] * 60 + ["Oporny"] * 40)
    with pytest.warns(amr.DataWarning, match="only the least share"):
        assert amr.antibiogram(rows).wide().iloc[0, 0] == "≥60 (100)"


def test_a_disk_and_a_strip_are_one_result(panel):
    table = panel("eco", 400, MEM="RSSSS")
    twice = pd.concat([table, table.query("sir == 'R'")])
    assert shares(twice, "eco", "MEM") == pytest.approx([0.8] * 5, abs=0.01)


def test_measurements_beside_a_few_typed_calls_are_interpreted(panel):
    table = panel("eco", 100, CIP="S").assign(mic=["4"] * 30 + ["0.06"] * 67 + [None] * 3)
    table["sir"] = [None] * 96 + ["R"] * 4
    with pytest.warns(amr.DataWarning, match="96 MICs or zones had no call"):
        assert shares(table, "eco", "CIP") == pytest.approx([0.66] * 5, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*technical uncertainty")
def test_interpreting_again_keeps_the_laboratorys_own_calls(panel):
    table = panel("eco", 2, TZP="SR").assign(mic="16")
    once = amr.interpret_isolates(table, "EUCAST 2025")
    twice = amr.interpret_isolates(once, "EUCAST 2020")
    assert twice["reported"].tolist() == ["S", "R"]
    assert twice[["sir", "guideline"]].drop_duplicates().to_numpy().tolist() == [
        ["I", "EUCAST 2020"]
    ]


def test_an_earlier_guidelines_call_does_not_pass_for_the_laboratorys():
    rows = pd.DataFrame({"organism": ["eco"], "antibiotic": "FDC", "mic": "1", "sir": None})
    with pytest.warns(amr.DataWarning, match="no breakpoint"):
        older = amr.interpret_isolates(amr.interpret_isolates(rows), "EUCAST 2015")
    assert older["sir"].isna().all()


@pytest.mark.filterwarnings("ignore:.*only excludes acquired resistance")
def test_limits_in_brackets_are_marked_and_never_cover_alone(panel):
    rows = panel("eco", 40, {"specimen": "blood"}, GEN="S", COL="S", CRO="S").drop(columns="sir")
    rows["mic"] = ["0.5"] * 80 + ["0.5", "8"] * 20
    interpreted = amr.interpret_isolates(rows)
    assert interpreted["caveat"].notna().tolist() == [True] * 80 + [False] * 40
    own_calls = interpreted[["isolate", "organism", "antibiotic", "sir", "specimen", "guideline"]]
    for table in (interpreted, own_calls.assign(patient=own_calls["isolate"])):
        assert amr.antibiogram(table).wide().iloc[0].tolist() == ["50 (40)", *["100‡ (40)"] * 2]
        ranks = amr.rank_antibiotics(table, "eco").dropna(subset="rank")
        assert ranks["antibiotic"].tolist() == ["Ceftriaxone"]
        with pytest.warns(amr.DataWarning, match="not for a drug used alone"):
            cover = amr.wisca(table, ["GEN", "CRO + GEN"])
        assert cover["estimate"].tolist() == pytest.approx([0, 1], abs=0.02)
        assert cover["bracketed"].tolist() == [40, 20]
    urine = amr.interpret_isolates(rows.assign(specimen="urine"))
    assert amr.rank_antibiotics(urine, "eco")["antibiotic"][0] == "Gentamicin"


def test_untested_isolates_weigh_in_cover_and_displace_no_result(panel):
    table = pd.concat([panel("eco", 100, GEN="S"), panel("B. pseudomallei", 100)])
    assert amr.wisca(table, ["GEN"]).loc[0, ["isolates", "estimate"]].tolist() == pytest.approx(
        [200, 0.5], abs=0.01
    )
    later = panel("eco", 1, {"date": "2024-02-01"}, GEN="R")
    earlier = later.assign(isolate="x", date="2024-01-01", antibiotic=None, sir=None)
    assert amr.antibiogram(pd.concat([earlier, later])).table["R"].tolist() == [1]


@pytest.mark.parametrize(
    "about",
    [
        {"specimen": "qc"},
        {"specimen": "Quality control"},
        {"specimen": "mr"},
        {"SPEC_REAS": "s"},
        {"purpose": "Routine screening"},
    ],
)
def test_controls_and_screening_are_left_out(panel, about):
    usual = panel("sau", 10, {"specimen": "bl", "SPEC_REAS": "d"}, FOX="S")
    with pytest.warns(amr.DataWarning, match="Left out 7 isolates from"):
        found = amr.antibiogram(pd.concat([usual, panel("sau", 7, about, FOX="R")]))
    assert (found.table["tested"][0], found.counted, found.read) == (10, 10, 17)


@pytest.mark.parametrize("stand_in", ["999999", "-", "1.23457E+11", "unknown", 999999, 0])
def test_a_stand_in_is_no_patient(panel, stand_in):
    with pytest.warns(amr.DataWarning, match="no identifier|have no patient"):
        found = amr.antibiogram(panel("eco", 50, CIP="S").assign(patient=stand_in))
    assert found.table["tested"][0] == 50


@pytest.mark.parametrize("column", ["laboratory", "LABORATORY", "hospital"])
def test_two_laboratories_may_give_out_the_same_numbers(column):
    rows = {"isolate": range(40), "patient": range(40), "organism": "eco", "antibiotic": "CIP"}
    table = pd.concat(pd.DataFrame(rows | {column: lab, "sir": call}) for lab, call in ("AS", "BR"))
    assert amr.antibiogram(table).table.loc[0, ["tested", "R"]].tolist() == [80, 40]


def test_spellings_of_a_group_are_one_group(panel):
    table = panel("eco", 9, {"ward": ["ICU", "icu ", "ICU."] * 3}, CIP="S")
    with pytest.warns(amr.DataWarning, match="spelled almost the same"):
        assert amr.antibiogram(table, by="ward").table[["ward", "tested"]].iloc[0].tolist() == [
            "ICU",
            9,
        ]


@pytest.mark.filterwarnings("ignore:Possible selective")
def test_counts_match_a_slow_version():
    rng = np.random.default_rng(1)
    words = ["S", "S or I", "SDD", "I", "I or R", "R", "NI"]
    table = pd.DataFrame(
        {
            "isolate": (isolate := rng.integers(0, 400, 3000)),
            "organism": np.array(["eco", "kpn", "sau"])[isolate % 3],
            "guideline": np.array(["CLSI", "EUCAST 2024"])[isolate % 2],
            "antibiotic": rng.choice(["CIP", "SXT", "TGC", "MFX"], 3000),
            "sir": rng.choice(words, 3000, p=[0.6, 0.03, 0.03, 0.1, 0.03, 0.18, 0.03]),
        }
    )
    order = ["NI", "S or I", "S", "I or R", "SDD", "I", "R"]
    worst = table.iloc[table["sir"].map(order.index).argsort()]
    worst = worst.drop_duplicates(["isolate", "antibiotic"], keep="last")
    eucast = worst["guideline"] != "CLSI"
    yes = (worst["sir"] == "S") | (eucast & worst["sir"].isin(["S or I", "SDD", "I"]))
    no = (worst["sir"] == "R") | (~eucast & worst["sir"].isin(["I or R", "SDD", "I"]))
    with pytest.warns(amr.DataWarning, match="may or may not"):
        found = amr.antibiogram(table, rule=None, rules=False).table
    assert found[["susceptible", "tested"]].sum().tolist() == [yes.sum(), (yes | no).sum()]
    slow = yes[yes | no].groupby([worst["organism"], worst["antibiotic"]]).mean()
    np.testing.assert_allclose(np.sort(found["estimate"]), np.sort(slow))
