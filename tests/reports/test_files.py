import csv
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amrstats import InputError
from amrstats.reports.csv import write_csv
from amrstats.reports.excel import Sheet, write_excel
from amrstats.reports.names import file_names

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "=4/76", "-1\n=A1"]
HARMLESS = ["<=0.5", ">32", "=4", "-3.5", "-", "NA", "Côte d'Ivoire", 'a,"b"\nc']


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_csv_disarms_formulas_and_nothing_else(tmp_path, dtype):
    frame = pd.DataFrame({"=name": pd.Series([*FORMULAS, *HARMLESS, None], dtype=dtype), "n": -2})
    write_csv(frame, tmp_path / "t.csv")
    texts = ["'=name", *(f"'{text}" for text in FORMULAS), *HARMLESS, ""]
    assert [row[0] for row in read_rows(tmp_path / "t.csv")] == texts
    assert {row[1] for row in read_rows(tmp_path / "t.csv")[1:]} == {"-2"}


def test_csv_reads_back_exactly(tmp_path):
    frame = pd.DataFrame(
        {
            "share": [1 / 3, np.nan, -1e-300],
            "count": pd.array([2**53 + 1, None, 0], dtype="Int64"),
            "flag": [True, False, True],
            "day": pd.to_datetime(["2020-01-31", None, "2021-02-01"]),
        },
        index=pd.Index(["a", "b", "c"], name="ward"),
    )
    write_csv(frame, tmp_path / "t.csv")
    assert read_rows(tmp_path / "t.csv") == [
        ["ward", "share", "count", "flag", "day"],
        ["a", repr(1 / 3), str(2**53 + 1), "True", "2020-01-31"],
        ["b", "", "", "False", ""],
        ["c", "-1e-300", "0", "True", "2021-02-01"],
    ]
    write_csv(frame[:0], tmp_path / "t.csv")
    assert len(read_rows(tmp_path / "t.csv")) == 1


def test_a_long_csv_keeps_its_rows_in_order(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"row": range(400_000), "ward": rng.choice(["a,b", "ICU"], 400_000)})
    write_csv(frame, tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").equals(frame)


def test_csv_of_one_column_keeps_its_missing_rows(tmp_path):
    write_csv(pd.DataFrame({"x": [1.5, np.nan]}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["x"].isna().tolist() == [False, True]


def test_excel_holds_text_as_text(tmp_path):
    texts = [*FORMULAS, *HARMLESS, "{=A1}", "https://example.org"]
    write_excel({"a": pd.DataFrame({"=name": texts, "n": -2})}, tmp_path / "t.xlsx")
    page = openpyxl.load_workbook(tmp_path / "t.xlsx")["a"]
    assert [cell.value for cell in page["A"]] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in page["A"]} == {("s", None)}
    assert page["B2"].value == -2


def test_excel_formats_and_sheet_names(tmp_path):
    frame = pd.DataFrame({"year": [2020, 2021], "tested": [1200, 5], "share": [0.1234, np.nan]})
    sheet = Sheet(frame, percent=["share"], coloured=["share"], notes=["=A note"])
    sheets = {"ICU/ward": sheet, "icu:WARD": frame, "x" * 40: frame, "x" * 41: frame, "'": frame}
    write_excel(sheets, tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert book.sheetnames == ["ICU ward", "icu WARD-2", "x" * 31, "x" * 29 + "-2", "Sheet"]
    page = book["ICU ward"]
    shown = [(cell.value, cell.number_format) for cell in page[2]]
    assert shown == [(2020, "0"), (1200, "#,##0"), (0.1234, "0.0%")]
    assert (page["C3"].value, page["A5"].value, page["A5"].data_type) == (None, "=A note", "s")
    assert [str(rule.sqref) for rule in page.conditional_formatting] == ["C2:C3"]


def test_excel_wraps_only_text_that_is_too_long_for_its_column(tmp_path):
    write_excel({"a": pd.DataFrame({"long": ["word " * 20], "short": "R"})}, tmp_path / "t.xlsx")
    row = openpyxl.load_workbook(tmp_path / "t.xlsx")["a"][2]
    assert [bool(cell.alignment.wrap_text) for cell in row] == [True, False]


@pytest.mark.parametrize("cells", [["x" * 40_000], np.zeros(1_048_576)])
def test_what_excel_cannot_hold_is_refused_and_the_old_file_stays(tmp_path, cells):
    (tmp_path / "t.xlsx").write_text("earlier")
    with pytest.raises(InputError, match="Excel holds"):
        write_excel({"a": pd.DataFrame({"x": cells})}, tmp_path / "t.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@given(st.lists(st.text() | st.sampled_from(["../a", "A", "a", "a-2", "NUL", "𠀀" * 300])))
def test_file_names_are_safe_and_distinct(labels):
    names = file_names(labels)
    assert len({name.casefold() for name in names}) == len(labels)
    for name in names:
        assert re.fullmatch(r"\w[\w-]*", name)
        assert name != "nul"
        assert len(name.encode()) <= 240
