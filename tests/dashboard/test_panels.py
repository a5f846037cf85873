"""The panels, without a browser."""

import pandas as pd
import pytest

import amrstats as amr

app = pytest.importorskip("amrstats.dashboard.app", exc_type=ImportError)
pytestmark = pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")


def opened(tmp_path, table):
    table.to_csv(path := tmp_path / "laboratory.csv", index=False)
    return app.Visit(app.Data().with_files([path]))


@pytest.fixture
def visit(tmp_path):
    isolates = amr.datasets.example_isolates().query("organism == 'Escherichia coli'")
    return opened(tmp_path, isolates.query("antibiotic in ['Ciprofloxacin', 'Nitrofurantoin']"))


def test_every_download_on_offer_is_written(visit, tmp_path):
    asked = {"mic": "1", "layer": "Escherichia coli, Ciprofloxacin", "year": 2022, "place": "KEN"}
    starts = {".png": b"\x89PNG", ".svg": b"<?xml", ".pdf": b"%PDF", ".xlsx": b"PK"}
    for panel in "explore", "mapped", "call", "calls", "predict":
        visit.answer(panel, asked)
        assert visit.files[panel]
        for name, write in visit.files[panel].items():
            if not name.endswith(".pdf") or name == "trend.pdf":
                write(path := tmp_path / name)
                assert path.stat().st_size > 50
                assert path.read_bytes().startswith(starts.get(path.suffix, b""))


def test_a_drug_never_tested_in_such_a_specimen_carries_a_caution(visit, tmp_path):
    for specimen, cautioned in ("Blood", ["Nitrofurantoin"]), ("Urine", []):
        visit.answer("predict", {"specimen": specimen})
        visit.files["predict"]["ranking.csv"](tmp_path / "ranking.csv")
        table = pd.read_csv(tmp_path / "ranking.csv", keep_default_na=False)
        assert table["antibiotic"][table["caution"].str.contains("never")].tolist() == cautioned


def test_a_choice_that_is_not_on_offer_gives_way_to_the_default(visit):
    answer = visit.answer("explore", {"organism": "~ .", "first": [1], "guideline": "../x"})
    assert (answer["values"]["organism"], answer["values"]["first"]) == ("Escherichia coli", "")


def test_mostly_intermediate_results_are_pointed_out(tmp_path):
    visit = opened(tmp_path, pd.DataFrame({"organism": "pae", "CIP": ["I"] * 40}))
    assert "choose above" in visit.answer("explore", {})["html"]
    assert "choose above" not in visit.answer("explore", {"intermediate": "susceptible"})["html"]
    assert "country and date" in visit.answer("atlas", {})["html"]


def test_one_visitors_breakpoints_do_not_change_anothers_calls(tmp_path):
    start = opened(tmp_path, pd.DataFrame({"organism": ["eco"], "CIP_NM": "0.25"})).data
    limits = {"organism": ["E. coli"], "antibiotic": "CIP", "S <=": 0.03, "R >": 0.06}
    pd.DataFrame(limits).assign(guideline="EUCAST 2025").to_csv(tmp_path / "own.csv", index=False)
    own = start.with_breakpoints(tmp_path / "own.csv")
    assert [data.called().table["sir"].iloc[0] for data in (start, own, start)] == ["S", "R", "S"]


def test_faulty_counts_are_not_taken_for_a_laboratorys_zones(tmp_path):
    counts = {"Country": "Kenya", "Year": "last", "Organism": "E. coli", "Antimicrobial": "CIP"}
    table = pd.DataFrame(counts | {"IsolatesTested": [100, 90], "value": [23, 27]})
    assert amr.read_isolates(table)["zone"].notna().all()
    with pytest.raises(amr.InputError, match="last"):
        opened(tmp_path, table)
