"""The panels, without a browser."""

import re

import pandas as pd
import pytest

import amrstats as amr

app = pytest.importorskip("amrstats.dashboard.app", exc_type=ImportError)


@pytest.fixture(autouse=True)
def _as_when_served():
    """The server shows notes on the page, and keeps them from the terminal."""
    with app.quietly():
        yield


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
    for panel in "explore", "mapped", "tested", "call", "calls", "predict", "report":
        assert "has a fault" not in visit.answer(panel, asked)["html"]
        assert visit.files[panel]
        for name, write in visit.files[panel].items():
            if not name.endswith(".pdf") or name.startswith("trend"):
                write(path := tmp_path / name)
                assert path.stat().st_size > 50
                assert path.read_bytes().startswith(starts.get(path.suffix, b""))


def test_a_drug_never_tested_in_such_a_specimen_carries_a_caution(visit, tmp_path):
    for specimen, cautioned in ("Blood", ["Nitrofurantoin"]), ("Urine", []):
        visit.answer("predict", {"specimen": specimen})
        visit.files["predict"]["ranking-simulated.csv"](tmp_path / "ranking.csv")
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


def test_how_i_counts_follows_the_guideline_until_it_is_chosen(tmp_path):
    visit = opened(tmp_path, pd.DataFrame({"organism": "eco", "CRO_NM": ["2"] * 40}))
    asked = visit.answer("explore", {})["values"]
    for guideline, share in ("EUCAST 2019", 1), ("EUCAST 2018", 0):
        visit.answer("explore", asked | {"guideline": guideline})
        visit.files["explore"]["antibiogram.csv"](tmp_path / "shares.csv")
        assert pd.read_csv(tmp_path / "shares.csv")["estimate"].tolist() == [share]


def test_missing_patients_and_calls_are_pointed_out(tmp_path):
    table = pd.DataFrame({"organism": "eco", "ward": ["a", "b"] * 20, "AMP": "R"})
    whole = opened(tmp_path, table.assign(patient=range(1, 41)))
    lacking = opened(tmp_path, table.assign(ERY_NM="0.25"))
    for panel in "explore", "predict":
        for words in "100% of these results name no patient", "50% of these results have no call":
            assert words in lacking.answer(panel, {})["html"]
        assert 'class="warning"' not in whole.answer(panel, {})["html"]


def test_a_drug_tested_in_few_isolates_carries_a_caution(tmp_path):
    table = pd.DataFrame({"organism": "eco", "ward": ["a", "b"] * 50, "CIP": "S"})
    visit = opened(tmp_path, table.assign(MEM=["R"] * 40 + [None] * 60))
    visit.answer("predict", {})
    visit.files["predict"]["ranking.csv"](tmp_path / "ranking.csv")
    cautions = pd.read_csv(tmp_path / "ranking.csv", keep_default_na=False)["caution"]
    assert cautions.tolist() == ["", "tested in only 40% of isolates"]


def test_years_in_which_few_countries_report_are_named(tmp_path):
    counts = {"country": ["Kenya", "Peru", "Spain", "Peru"], "year": [2020, 2020, 2020, 2021]}
    table = pd.DataFrame(counts).assign(pathogen="eco", antibiotic="CIP", tested=50, resistant=9)
    visit = opened(tmp_path, table)
    assert "half as many in 2021." in visit.answer("explore", {})["html"]
    assert "half as many" not in visit.answer("explore", {"country": "Peru"})["html"]


def test_the_example_stays_simulated_when_it_is_downloaded_and_uploaded(visit, tmp_path):
    example = app.Visit(app.Data().with_example())
    example.answer("calls", {})
    example.files["calls"]["interpreted-simulated.csv"](tmp_path / "again.csv")
    assert visit.data.with_files([tmp_path / "again.csv"]).simulated


def test_faulty_counts_are_not_taken_for_a_laboratorys_zones(tmp_path):
    counts = {"Country": "Kenya", "Year": "last", "Organism": "E. coli", "Antimicrobial": "CIP"}
    table = pd.DataFrame(counts | {"IsolatesTested": [100, 90], "value": [23, 27]})
    with pytest.raises(amr.InputError, match="last"):
        opened(tmp_path, table)


PYTHON = re.compile(r"[a-z]=|\w\(\)|--[a-z]|::|\b[a-z]+_[a-z]+\b|/tmp")
COUNTS = {"country": ["Kenya"] * 2, "year": [2020, 2021], "pathogen": "eco", "antibiotic": "CIP"}
LONG = {"organism": ["eco"] * 2, "antibiotic": "CIP"}


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ({"bug": ["eco"], "CIP": "R"}, "Mark the column of organism"),
        ({"organism": ["eco"], "x": "note"}, "Mark the column of antibiotic"),
        (LONG | {"x": "?"}, "Mark the column of sir"),
        (LONG | {"sir": "R", "date": ["01/02/2024", "03/04/2024"]}, "Choose the order"),
        (COUNTS | {"percent resistant": [20, 30]}, "Mark the column of isolates tested"),
        (COUNTS | {"tested": 50, "percent resistant": [0.2, 0.3]}, "with a % sign"),
    ],
)
def test_a_refused_upload_says_what_a_visitor_can_do(tmp_path, table, advice):
    with pytest.raises(amr.InputError) as refusal:
        opened(tmp_path, pd.DataFrame(table))
    said = app.for_visitors(refusal.value.message)
    assert advice in said
    assert not PYTHON.search(said)


def test_advice_on_paths_is_left_out(tmp_path):
    (path := tmp_path / "mixed.csv").write_bytes(b"organism,CIP\n\xc3\xa9,R\n\xe9,S\n")
    with pytest.raises(amr.InputError, match="::") as refusal:
        app.Data().with_files([path])
    assert app.for_visitors(refusal.value.message).endswith("Save it as CSV in UTF-8.")


def test_notes_and_warnings_hold_no_python(tmp_path):
    table = {"organism": ["pae"] * 40 + ["zzq"], "patient": range(41), "CIP": "I", "QQZ": "R"}
    visit = opened(tmp_path, pd.DataFrame(table).assign(ward="a", country="Atlantis"))
    said = " ".join(visit.answer(panel, {"mic": "1"})["html"] for panel in app.PANELS)
    said = re.sub(r"<[^>]*>", "", said)
    assert "Give their full names" in said
    assert not PYTHON.findall(said)


def test_a_column_named_in_the_command_is_asked_only_of_files_that_have_it(tmp_path):
    pd.DataFrame(COUNTS | {"Getestet": 50, "R": 5}).to_csv(own := tmp_path / "a.csv", index=False)
    usual = pd.DataFrame(COUNTS | {"country": "Peru", "tested": 9, "resistant": 1})
    usual.to_csv(tmp_path / "b.csv", index=False)
    pd.DataFrame(LONG | {"sir": "R", "Fall": ["x7", "y8"]}).to_csv(tmp_path / "c.csv", index=False)
    start = app.Data(columns={"tested": "Getestet", "patient": "Fall"})
    data = start.with_files([own, tmp_path / "b.csv", tmp_path / "c.csv"])
    assert data.counts.table["tested"].tolist() == [50, 50, 9, 9]
    assert data.isolates.table["patient"].tolist() == ["x7", "y8"]


def test_datasets_are_never_pooled_and_are_compared(tmp_path):
    rows = [
        COUNTS | {"dataset": name, "tested": n, "resistant": 5}
        for name, n in (("A", 50), ("B", 20))
    ]
    visit = opened(tmp_path, pd.concat(map(pd.DataFrame, rows)))
    assert "Where the datasets agree" in visit.answer("explore", {"dataset": "B"})["html"]
    visit.files["explore"]["trend.csv"](tmp_path / "trend.csv")
    table = pd.read_csv(tmp_path / "trend.csv")
    assert table[["dataset", "antibiotic", "tested"]].to_numpy().tolist() == [["B", "CIP", 20]] * 2


def test_a_download_names_the_filters_behind_it(visit, tmp_path):
    visit.answer("explore", {"country": "India", "specimen": "Urine", "first": "2021"})
    for name, write in visit.files["explore"].items():
        if name.endswith((".csv", ".xlsx", ".html", ".svg")):
            write(path := tmp_path / name)
            text = pd.read_excel(path).to_csv() if name.endswith(".xlsx") else path.read_text()
            assert all(word in text for word in ("India", "Urine", "2021")), name


def test_spellings_of_a_filters_label_are_one_choice(tmp_path):
    table = pd.DataFrame(
        {"organism": "eco", "ward": ["ICU", "icu ", "ICU.", "Day"] * 10, "CIP": "S"}
    )
    assert opened(tmp_path, table).answer("predict", {})["controls"].lower().count(">icu") == 1


def test_a_file_with_no_dates_says_how_patients_are_counted(tmp_path):
    table = pd.DataFrame(
        {"patient": [*range(1, 31)] * 2, "id": range(60), "organism": "eco", "CIP": "S"}
    )
    said = opened(tmp_path, table).answer("explore", {})["html"]
    assert "each patient counts once" in said and "isolate of a year" not in said


def test_the_report_is_the_commands(visit, tmp_path):
    visit.answer("report", {"year": "2022"})
    visit.files["report"]["report-simulated.html"](tmp_path / "page.html")
    isolates = amr.read_isolates(tmp_path / "laboratory.csv", negatives=True)
    assert (tmp_path / "page.html").read_text() == amr.laboratory_report(isolates, year=2022).html()


def test_the_map_follows_its_reference_and_view_and_offers_a_brief(tmp_path):
    counts = amr.datasets.example_counts().query("antibiotic == 'Fluoroquinolones' and year > 2020")
    half = counts.assign(
        dataset="B", resistant=counts["resistant"] // 2, tested=counts["tested"] + 99
    )
    both = pd.concat([counts.assign(dataset="A"), half]).query("pathogen == 'Escherichia coli'")
    visit = opened(tmp_path, both)
    assert "On the scale of" in visit.answer("atlas", {})["controls"]
    asked = {"layer": "Escherichia coli, Fluoroquinolones", "year": 2022, "place": "KEN"}
    drawn = set()
    for view in "World", "Africa":
        visit.answer("mapped", asked | {"reference": "B", "view": view})
        visit.files["mapped"]["map-simulated.png"](tmp_path / "map.png")
        drawn.add((tmp_path / "map.png").read_bytes())
    assert len(drawn) == 2
    for name in "estimates-simulated.csv", "KEN-brief-simulated.html":
        visit.files["mapped"][name](tmp_path / name)
    table = pd.read_csv(tmp_path / "estimates-simulated.csv")
    expected = amr.estimate_prevalence(both, reference="B").table
    assert table["estimate"].tolist() == pytest.approx(expected["estimate"].tolist())
    assert table["trust"].tolist() == expected["trust"].tolist()
    assert "Kenya" in (tmp_path / "KEN-brief-simulated.html").read_text()


def test_several_columns_can_be_marked_as_groups_to_be_summed(tmp_path):
    table = pd.DataFrame(COUNTS).assign(year=2020, tested=50, resistant=[9, 4])
    table = pd.concat([table.assign(arm=["a", "b"], study_group=name) for name in "xy"])
    table.to_csv(path := tmp_path / "counts.csv", index=False)
    visit = app.Visit(app.Data())
    with pytest.raises(amr.InputError, match="differ in 'arm'"):
        visit._open(visit.data.recognised([app.File.at(path)]))
    marks = {"column:arm": "stratum", "column:study_group": "stratum"}
    visit.mend({"file": "0", "kind": "counts"} | marks)
    assert visit.data.counts.table[["tested", "resistant"]].to_numpy().tolist() == [[200, 26]]
    assert visit.answer("reading", {})["html"].count('"stratum" selected') == 2


def test_each_file_keeps_its_own_order_of_dates_codes_and_organism(tmp_path):
    table = pd.DataFrame({"patient": ["a"], "date": "01/02/2024", "XQ": "R", "CIP": "S"})
    for name in "north", "south":
        table.assign(patient=name).to_csv(tmp_path / f"{name}.csv", index=False)
    visit = app.Visit(app.Data())
    north = {"file": "0", "dates": "day", "organism": "eco", "code:XQ": "cefuroxime"}
    south = {"file": "1", "dates": "month", "organism": "sau", "code:XQ": "cefoxitin"}
    with pytest.raises(amr.InputError):
        visit._open(visit.data.recognised([app.File.at(p) for p in sorted(tmp_path.iterdir())]))
    with pytest.raises(amr.InputError, match="south"):
        visit.mend(north | {"kind": "isolates"})
    visit.mend(south | {"kind": "isolates"})
    rows = visit.data.isolates.table.query("sir == 'R'")
    assert rows["date"].dt.month.tolist() == [2, 1]
    assert rows["antibiotic"].tolist() == ["Cefuroxime", "Cefoxitin"]
    assert rows["organism"].tolist() == ["Escherichia coli", "Staphylococcus aureus"]
