"""The formats of statistical programs and databases give the table that its CSV gives."""

import gzip
import lzma
import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import amrstats as amr
from amrstats.readers.dates import parse_dates
from amrstats.readers.table import read_table

TABLE = pd.DataFrame(
    {
        "patient": ["007", "010", "011"],
        "date": pd.to_datetime(["2024-01-31", None, "2020-02-29"]),
        "mic": [0.125, None, 0.0],
        "n": [1.0, 20.0, 300.0],
    }
)


def by_readstat(writer, **options):
    def write(table, path):
        getattr(pyreadstat, writer)(table, path, **options)

    return write


def to_sqlite(table, path):
    with closing(sqlite3.connect(path)) as database:
        table.assign(date=table["date"].dt.date.astype("string")).to_sql(
            "Isolates", database, index=False
        )


WRITERS = {
    "dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "old dta": lambda table, path: table.to_stata(path, write_index=False),
    "feather": pd.DataFrame.to_feather,
    "sav": by_readstat("write_sav"),
    "xpt": by_readstat("write_xport"),
    "sqlite": to_sqlite,
}


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_gives_the_cells_of_the_csv(tmp_path, form):
    WRITERS[form](TABLE, tmp_path / "table")
    assert read_table(tmp_path / "table").to_csv(index=False).split() == [
        "patient,date,mic,n",
        "007,2024-01-31,0.125,1",
        "010,,,20",
        "011,2020-02-29,0,300",
    ]


def test_coded_values_are_read_as_their_labels(tmp_path):
    table, labels = pd.DataFrame({"cip": [1, 2, 9], "n": 1}), {"cip": {1: "S", 2: "R"}}
    table.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    by_readstat("write_sav", variable_value_labels=labels)(table, tmp_path / "a.sav")
    for name in ("a.dta", "a.sav"):
        assert read_table(tmp_path / name)["cip"].tolist() == ["S", "R", "9"]


def test_a_database_has_tables_as_a_workbook_has_sheets(tmp_path):
    to_sqlite(TABLE, path := tmp_path / "lab #1.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.executescript('CREATE TABLE "a""b" (x, y); INSERT INTO "a""b" VALUES (1, 2)')
    assert len(read_table(path, header=lambda keys: "mic" in keys)) == 3
    assert read_table(f'{path}::a"b').to_dict("records") == [{"x": "1", "y": "2"}]
    with pytest.raises(amr.InputError, match="no table 'x'"):
        read_table(f"{path}::x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\4\1"), "format of R.*readRDS"),
        (b"RDX3\nX\n\0\0\0\3", "format of R"),
        (b"\0\1\0\0Standard ACE DB\0", "Access"),
        (b"\3\x7c\1\x1f\2\0\0\0\x61\0\x15\0\0\0\0", "dBase"),
        (lzma.compress(b"a,b\n1,2\n"), "Unpack"),
    ],
    ids=range(5),
)
def test_other_formats_are_named_with_a_way_to_convert(tmp_path, content, message):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(amr.InputError, match=message):
        read_table(tmp_path / "table")


def test_the_frame_of_another_library_stands_in_for_a_file():
    counts = amr.datasets.example_counts().head(5)
    assert amr.read_counts(pa.table(counts)).equals(amr.read_counts(counts))


@pytest.mark.parametrize(
    ("end", "row"), [("7,8", 4), ("7,8\n", None), ("7,8,9", None), ("Source: us", None)]
)
def test_a_last_row_that_breaks_off_is_marked(tmp_path, end, row):
    (tmp_path / "a.csv").write_text(f"a,b,c\n1,2,3\n4,5,6\n{end}")
    assert read_table(tmp_path / "a.csv").attrs.get("cut_off") == row


def test_the_cells_above_a_header_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text(",,Amikacin,\n,id,MIC,SIR\n,1,2,S\n")
    table = read_table(tmp_path / "a.csv", header=lambda keys: "id" in keys)
    assert table.attrs["above"] == {"MIC": "Amikacin"}


def test_months_in_other_languages_and_marked_years():
    dates = parse_dates(pd.Series(["3 juin 2021", "3 juil. 2021", "3 ottobre 2021", "2022*"]))
    assert pd.DatetimeIndex(dates.day[:3]).month.tolist() == [6, 7, 10]
    assert dates.year.tolist() == [2021, 2021, 2021, 2022]
