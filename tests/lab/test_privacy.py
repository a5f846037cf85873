import openpyxl
import pandas as pd
import pytest

import amrstats as amr


def written(result, folder):
    for name in ("a.html", "a.csv", "a.svg", "a.xlsx"):
        result.write(folder / name)
    book = openpyxl.load_workbook(folder / "a.xlsx")
    texts = [(folder / name).read_text() for name in ("a.html", "a.csv", "a.svg")]
    texts += [str(list(sheet.values)) for sheet in book]
    return " ".join([*texts, repr(result), result._repr_html_(), result.wide().to_csv()])


def test_no_output_shows_a_small_group_unless_asked(panel, tmp_path):
    table = pd.concat(
        [
            panel("eco", 40, {"ward": "Medical", "age": 70}, CIP="SR"),
            panel("ngo", 1, {"ward": "Maternity", "age": 15}, CIP="R", VAN="S"),
        ]
    )
    with pytest.warns(amr.DataWarning, match="Expert rules"):
        hidden, asked = (amr.antibiogram(table, ["ward", "age"], suppress=n) for n in (5, 0))
    text = written(hidden, tmp_path)
    assert "Medical" in text
    assert "Maternity" not in text
    assert "gonorrhoeae" not in text
    assert hidden.table["hidden"].tolist() == [True, True, False]
    assert "Maternity" in asked.wide().to_csv()


def test_one_patient_with_many_isolates_is_a_small_group(panel, tmp_path):
    found = amr.antibiogram(panel("ngo", 9, CIP="R").assign(patient="a"), rule=None)
    assert "gonorrhoeae" not in written(found, tmp_path)


def test_a_hidden_group_cannot_be_had_by_subtraction(panel):
    sizes = {"A": 100, "B": 12, "C": 2}
    table = pd.concat(panel("eco", n, {"ward": ward}, CIP="SR") for ward, n in sizes.items())
    assert amr.antibiogram(table, by="ward").shared()["ward"].tolist() == ["A"]
    with pytest.warns(amr.DataWarning, match="by subtracting"):
        assert len(amr.antibiogram(table.query("ward != 'B'"), by="ward").shared()) == 1
    staphylococci = pd.concat(
        [panel("sau", 40, FOX="R", CLI="S"), panel("sau", 1, FOX="S", CLI="R")]
    )
    shown = amr.antibiogram(staphylococci, mrsa=True).shared()
    assert set(shown["organism"]) == {"Staphylococcus aureus"}


@pytest.mark.filterwarnings("ignore:Expert rules", "ignore:In 'ward'", "ignore:A group of fewer")
def test_notes_tell_neither_one_patients_organism_nor_a_rare_label(panel):
    drugs = dict.fromkeys(["GEN", "AMK", "TOB", "CZO", "CXM", "FOX"], "S")
    table = pd.concat(
        [
            panel("eco", 40, {"ward": "ICU"}, **drugs),
            panel("Salmonella Typhi", 1, {"ward": "ICU"}, **drugs),
            panel("eco", 2, {"ward": ["Prison", "prison."]}, **drugs),
        ]
    )
    notes = " ".join(amr.antibiogram(table, "ward").notes)
    assert "changed 6 calls" in notes
    assert "some labels joined a group" in notes
    assert "Salmonella" not in notes
    assert "rison" not in notes
