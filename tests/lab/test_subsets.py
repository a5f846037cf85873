import datetime

import pandas as pd
import pytest

import amrstats as amr

DATES = ["2023-06-30", "2023-07-01", "2023-12-31", "2024-01-01", "2024-06-30", "2024-07-01"]


@pytest.mark.parametrize(
    ("period", "tested", "named"),
    [
        (2024, 3, "2024"),
        ("2023-07", 1, "July 2023"),
        ("2024Q2", 1, "April 2024 to June 2024"),
        ("2023-07/2024-06", 4, "July 2023 to June 2024"),
        ((2023, 2024), 6, "2023 to 2024"),
        ((datetime.date(2023, 7, 1), pd.Timestamp("2024-01-01")), 3, "2023-07-01 to 2024-01-01"),
        (None, 6, "June 2023 to July 2024"),
    ],
)
def test_a_period_includes_both_its_ends(panel, period, tested, named):
    table = panel("eco", 6, {"date": DATES, "laboratory": "St Anne"}, CIP="S")
    found = amr.antibiogram(table, period=period, suppress=0)
    assert (found.table["tested"][0], found.title) == (tested, f"Antibiogram: St Anne, {named}")


def test_first_isolates_are_chosen_within_the_period(panel):
    table = panel("eco", 6, {"date": DATES}, CIP="SRSSSS").assign(patient="a")
    assert amr.antibiogram(table, period=("2023-07", "2024-06")).table[["tested", "R"]].iloc[
        0
    ].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "01/02/2024"}, "not understood"),
        ({"period": "2024-13"}, "not understood"),
        ({"period": (2024, 2023)}, "ends before"),
        ({"period": 2020}, "They are from June 2023"),
        ({"organisms": "E. colli"}, "no known organism"),
        ({"antibiotics": ["ciprofloxacn"]}, "Did you mean 'Ciprofloxacin'"),
        ({"antibiotics": []}, "at least one"),
    ],
)
def test_bad_choices(panel, options, message):
    with pytest.raises(amr.InputError, match=message):
        amr.antibiogram(panel("eco", 6, {"date": DATES}, CIP="S"), **options)


def test_a_group_is_one_row_that_counts_expected_resistance(panel):
    table = pd.concat(
        [panel("eco", 60, AMP="SR", CIP="S"), panel("kpn", 40, CIP="R"), panel("sau", 9, CIP="S")]
    )
    found = amr.antibiogram(table, organisms=["Enterobacterales", "K. pneumoniae"])
    assert found.wide().droplevel("isolates").to_dict("index") == {
        "Enterobacterales": {"Ampicillin": "30 (100)", "Ciprofloxacin": "60 (100)"},
        "Klebsiella pneumoniae": {"Ampicillin": "R", "Ciprofloxacin": "0 (40)"},
    }


def test_a_species_within_a_group_does_not_give_the_rest_away(panel):
    table = pd.concat([panel("eco", 60, CIP="S"), panel("Salmonella Typhi", 1, CIP="R")])
    found = amr.antibiogram(table, organisms=["Enterobacterales", "eco"])
    assert found.shared()["organism"].tolist() == ["Enterobacterales"]


def test_rules_see_the_drugs_that_are_not_shown(panel):
    table = panel("sau", 30, FOX="SSR", CIP="S", LVX="S", VAN="S")
    found = amr.antibiogram(table, antibiotics=["cefazolin", "fluoroquinolones"]).table
    assert dict(zip(found["antibiotic"], found["susceptible"], strict=True)) == {
        "Cefazolin": 20,
        "Ciprofloxacin": 30,
        "Levofloxacin": 30,
    }


def test_specimens_are_in_words_and_the_title_stays_text(panel, tmp_path):
    table = panel("eco", 30, {"specimen": ["bl", "ur", "cv"] * 10}, CIP="S")
    found = amr.antibiogram(table, by="specimen", laboratory="<i>A</i>")
    assert found.table[["specimen", "tested"]].to_numpy().tolist() == [["Blood", 10], ["Urine", 20]]
    found.write(tmp_path / "a.html")
    assert "<i>A" not in (tmp_path / "a.html").read_text() + found._repr_html_()
