import math
import runpy
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import amrstats as amr
from amrstats.reference.mic import DATE, read_mic, read_zone

INF = math.inf


@pytest.mark.parametrize(
    ("cell", "low", "high"),
    [
        *[(cell, 3, 3) for cell in (8, 8.0, "8.0", " =       8", "==8", "8/4", "8 mg/L", 6)],
        *[(cell, -3, -3) for cell in (0.12, 0.125, "0,125", ".12", 0.094, "1.25E-01")],
        *[(cell, -4, -4) for cell in (0.06, 0.064, 0.0625)],
        *[(cell, -INF, -1) for cell in ("<=0.5/9.5", "≤0,5", "=<0.5", "<= .5", "< 0.5")],
        *[(cell, 6, INF) for cell in (">32", "=>64", "≥ 64", ">=64/>=512", "³64", ">48")],
        (0.75, 0, 0),
        ("1,024", 10, 10),
        (">500", 10, INF),
        ("4-8", 2, 3),
    ],
)
def test_an_mic_is_an_interval_of_steps(cell, low, high):
    assert read_mic(cell)[1:] == (low, high, "")


@pytest.mark.parametrize(
    "cell", ["4-Aug", "Aug-04", "04.Aug", 45508, "2024-08-04", "8/4/2024", datetime(2024, 8, 4)]
)
def test_dates_are_named_as_such(cell):
    assert read_mic(cell).problem == DATE


@pytest.mark.parametrize("cell", [0, -2, "1 2", "22 mm", "R", "inf", "1e99", True, "8-4", "9" * 99])
def test_other_cells_are_not_mics(cell):
    assert read_mic(cell).problem
    assert read_mic(cell).text is None


def test_no_zone_is_the_disk_itself():
    assert {read_zone(cell).low for cell in ("06", 0, "<=6", "6 mm", 6.0)} == {6}


@given(st.text("0123456789.,/-<>=≤eE mgL²", max_size=9))
def test_any_text_is_read_or_refused_and_reads_back_the_same(text):
    reading = read_mic(text)
    if reading.text:
        assert reading.low <= reading.high
        assert read_mic(reading.text)[:3] == reading[:3]


@pytest.mark.filterwarnings("ignore:Left out:amrstats.errors.DataWarning")
def test_every_difference_from_amr_breakpoints_is_explained(shared):
    script = runpy.run_path(Path(__file__).parents[2] / "data-raw/eucast_differences.py")
    theirs = amr.read_breakpoints(shared / "data/isolates/breakpoints/clinical_breakpoints.csv.gz")
    table, compared = script["differences"](theirs, "MIC")
    assert compared > 8000
    assert script["explained"](table, "MIC")["why"].notna().all()


@pytest.mark.parametrize("mark", [" ", "\u00a0", "\u202f", "'", ",", "."])
def test_dilutions_with_a_thousands_mark(mark):
    assert read_mic(f"1{mark}024").text == "1024"
    assert read_mic(f"> 2{mark}048 mg/L").text == ">2048"
    assert read_mic(f"512-1{mark}024").text == "512-1024"
