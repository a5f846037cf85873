import runpy
from pathlib import Path

import pandas as pd
import pytest

import amrstats as amr
from amrstats.cli import main


@pytest.mark.parametrize(
    ("organism", "drug", "dose", "zones", "calls"),
    [
        ("eco", "CTX", 5, [20, 19, 17, 16], "SIIR"),
        ("eco", "CTX", 30, [30, 6], "--"),
        ("eco", "AMC", 30, [19, 18], "SR"),
        ("eco", "SXT", 25, [15, 14], "SR"),
        ("eco", "SXT", 1.2, [15, 14], "SR"),
        ("pae", "CIP", 5, [55, 26, 25], "IIR"),
        ("Salmonella Typhi", "CIP", 5, [30], "-"),
        ("sau", "FOX", 30, [22, 21], "SR"),
        ("sep", "FOX", 30, [27, 26], "SR"),
        ("S. hominis", "FOX", 30, [22, 21], "SR"),
        ("CoNS", "FOX", 30, [25, 24], "SR"),
        ("sau", "VAN", 30, [20], "-"),
        ("spn", "OXA", 1, [20, 19], "SR"),
        ("efa", "AMP", 2, [10, 9], "SR"),
        ("efa", "AMP", 10, [20], "-"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*only excludes acquired")
def test_the_workbooks_limits(organism, drug, dose, zones, calls):
    found = amr.interpret_zone(zones, organism, drug, dose=dose)
    assert "".join(found.astype(object).fillna("-")) == calls


def test_each_year_has_its_own_zones():
    years = [amr.interpret_zone(20, "sau", "SXT", guideline=f"EUCAST {y}")[0] for y in (2025, 2026)]
    assert years == ["S", "R"]


def test_the_area_of_technical_uncertainty_is_marked_and_keeps_its_call():
    rows = pd.DataFrame(
        {"organism": "eco", "antibiotic": "CIP", "zone": [25, 24, 22, 21, None, None]}
    )
    with pytest.warns(amr.DataWarning, match="3 results lie in EUCAST's area"):
        found = amr.interpret_isolates(rows.assign(mic=[None] * 4 + ["0.5", ">0.5"]))
    assert found["sir"].tolist() == list("SIIRIR")
    assert found["uncertain"].tolist() == [False, True, True, False, True, False]


@pytest.mark.filterwarnings("ignore:.*(no call|does not settle|no limit|not EUCAST)")
def test_a_disk_of_unstated_content_is_never_silently_eucasts(panel):
    rows = panel("eco", 30, CTX="S", CIP="S").assign(sir=None, zone=26)
    with pytest.warns(amr.DataWarning, match="disks of Cefotaxime have no stated content"):
        assert len(amr.antibiogram(rows).table) == 2
    with pytest.warns(amr.DataWarning, match=r"follows CLSI.*Breakpoints\.txt"):
        found = amr.antibiogram(rows.assign(guideline="CLSI"))
    assert found.table["antibiotic"].tolist() == ["Ciprofloxacin"]
    assert found.uncalled.iloc[0].tolist() == [
        *(
            "Escherichia coli",
            "Cefotaxime",
            "disk 30 µg",
            "no breakpoint for this disk's content",
            30,
        )
    ]


def test_whonets_sample_needs_no_option(shared, tmp_path, capsys):
    file = shared / "data/isolates/lab/whonet_sample_input.txt"
    with pytest.raises(SystemExit, match="0"):
        main(["antibiogram", str(file), "--out", str(tmp_path)])
    assert "Cefalotin 30 µg" in capsys.readouterr().err
    assert "Results with no call" in (tmp_path / "report.html").read_text()
    table = pd.read_csv(tmp_path / "antibiogram.csv").set_index(["organism", "antibiotic"])
    raw = pd.read_csv(file, sep="|").query("ORGANISM == 'eco'").dropna(subset="AMP_ND10")
    raw["day"] = pd.to_datetime(raw["SPEC_DATE"].str.split().str[0], dayfirst=True)
    zones = raw.sort_values("day", kind="stable").drop_duplicates("PATIENT_ID")["AMP_ND10"]
    ours = table.loc[("Escherichia coli", "Ampicillin"), ["tested", "S"]]
    assert ours.tolist() == [len(zones), (zones >= 14).sum()]


@pytest.mark.filterwarnings("ignore:(Left out|Unknown|These species)")
def test_every_difference_from_amrs_zones_has_a_reason(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "data-raw/eucast_differences.py"))
    file = shared / "data/isolates/breakpoints/clinical_breakpoints.csv.gz"
    table, compared = script["differences"](
        amr.read_breakpoints(file, guideline="EUCAST 2025"), "disk"
    )
    assert script["explained"](table, "disk")["why"].notna().all()
    assert (table["difference"] == "limits").sum() < 0.03 * compared


def test_a_change_of_guideline_matches_two_interpretations():
    isolates = amr.datasets.example_isolates().head(6000)
    found = amr.compare_guidelines(isolates, "EUCAST 2018", "EUCAST 2025").set_index(
        ["organism", "antibiotic"]
    )
    with pytest.warns(amr.DataWarning):
        old, new = (
            amr.interpret_isolates(isolates.drop(columns="sir"), f"EUCAST {year}")
            for year in (2018, 2025)
        )
    pair = "Pseudomonas aeruginosa", "Ceftazidime"
    own = (isolates["organism"] == pair[0]) & (isolates["antibiotic"] == pair[1])
    old, new = old["sir"][own], new["sir"][own]
    expected = [own.sum(), (old != new).sum(), (old == "S").mean(), (new != "R").mean()]
    assert found.loc[pair].iloc[:4].tolist() == pytest.approx(expected)
    assert found.loc[pair, "changes"] == f"S to I: {(old == 'S').sum()}"
