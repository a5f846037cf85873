import contextlib
import csv
import datetime
import gzip
import io
import zipfile
from string import ascii_lowercase

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amrstats as amr
from amrstats import parallel
from amrstats.errors import DataWarning
from amrstats.readers import files
from amrstats.readers.io import text as delimited
from amrstats.readers.table import find_column, match_columns, read_data, read_table

ROWS = [
    ["patient", "country", "ward", "age"],
    ["007", "NA", "Réa, 2", "61"],
    ["010", "CI", "São João", ""],
    ["011", "TR", "ICU", "7"],
]


def text(rows=ROWS, separator=",", end="\n"):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=end).writerows(rows)
    return buffer.getvalue()


def cells(table):
    return [list(table.columns), *table.astype(object).where(table.notna(), "").to_numpy().tolist()]


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        if isinstance(content, dict):
            book = openpyxl.Workbook()
            book.remove(book.active)
            for title, rows in content.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.txt", content)
    return buffer.getvalue()


SAVED_AS = {
    "plain": text(),
    **{f"separator {s!r}": text(separator=s) for s in ";\t| "},
    **{f"line end {e!r}": text(end=e) for e in ["\r\n", "\r"]},
    **{e: text().encode(e) for e in ["utf-8-sig", "utf-16", "cp1252"]},
    "gzip": gzip.compress(text().encode()),
    "zip with a readme": zipped(readme="Read me first\n", data=text()),
    "titles": "Ward report\nExported:,2024-01-31\nBy:,lab\n\n" + text(),
    "sep line": "sep=;\n" + text(separator=";"),
    "group heading": "Who,,Where,\n" + text(),
    "notes": text() + "\nSource: the laboratory, 2024\n* provisional\n",
    "total": text() + "Total,,,68\n",
    "padded notes": text() + ",,,\nCounts are provisional until March,,,\n",
    "blank rows": text(end="\n\n"),
    "blank columns": text([["", *row[:2], "", *row[2:], ""] for row in ROWS]),
    "trailing separator": text(ROWS[:1]) + text([[*row, ""] for row in ROWS[1:]]),
    "short row": text().replace("João,", "João"),
    "spaces": text([[f" {cell} " for cell in row] for row in ROWS]),
    "pages": text(ROWS[:2]) + "\nPage 2\n" + text(ROWS[:1] + ROWS[2:]),
    "underline": text([ROWS[0], ["---"] * 4, *ROWS[1:]]),
    "excel": {"Cover": [["Ward report"]], "Data": [["Title"], [], *([None, *r] for r in ROWS)]},
    "parquet": pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(save, form):
    assert cells(read_table(save(SAVED_AS[form], "table.txt"))) == ROWS


def test_rows_are_numbered_as_in_the_file_and_what_is_left_out_is_said(save):
    table = read_table(save("Title\n\na,b,c\n1,2,3\n\n4,5\n6,7,8,\n\nSource: us\n"))
    assert table.index.tolist() == [4, 6, 7]
    assert cells(table)[1:] == [["1", "2", "3"], ["4", "5", ""], ["6", "7", "8"]]
    notes = " ".join(table.attrs["notes"])
    assert all(
        part in notes
        for part in ["1 row(s) above", "1 blank row", "'Source: us'", "first being row 6"]
    )


def test_uneven_rows_keep_their_places_across_blocks(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    lines = [f'{i},"x\ny"' if i % 7 == 0 else f"{i},x,y" for i in range(3000)]
    table = read_table(save("\n".join(["a,b,c", *lines])))
    assert table["a"].tolist() == [str(i) for i in range(3000)]
    assert table.index.tolist() == list(range(2, 3002))
    assert table["c"].isna().tolist() == [i % 7 == 0 for i in range(3000)]


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "Türkiye"), ("utf-8", "举粱帆回")])
def test_the_encoding_is_judged_where_the_text_leaves_ascii(save, encoding, word):
    content = "a,b\n" + "some text,more text\n" * 60_000 + f"{word},x\n"
    assert read_table(save(content.encode(encoding)))["a"].iloc[-1] == word


def test_one_column_is_not_cut(save):
    assert cells(read_table(save("mic\n0,5\n1,5\n"))) == [["mic"], ["0,5"], ["1,5"]]
    assert cells(read_table(save("the organism\nE. coli\n"))) == [["the organism"], ["E. coli"]]


@pytest.mark.parametrize(
    "content", [",a,b,c\nx,S,R,S\ny,R,R,S\n", "a\tb\tc\nx\tS\tR\tS\ny\tR\tR\tS\n"]
)
def test_row_names_without_a_header(save, content):
    assert cells(read_table(save(content)))[:2] == [["column 1", *"abc"], [*"xSRS"]]


def test_the_header_picks_the_block(save):
    path = save("year,median\n2019,4\n2020,5\n\nBy country\nland,n,r\nPE,9,1\nCL,8,2\n")
    by_country = read_table(path, header=lambda keys: "land" in keys)
    assert cells(by_country) == [["land", "n", "r"], ["PE", "9", "1"], ["CL", "8", "2"]]
    by_year = read_table(path, header=lambda keys: "median" in keys)
    assert cells(by_year) == [["year", "median"], ["2019", "4"], ["2020", "5"]]
    assert "another table, from row 6" in by_year.attrs["notes"][0]
    with pytest.raises(amr.InputError, match=r"second table.*row 6"):
        read_table(path)


def test_a_row_of_words_after_a_gap_is_not_taken_for_a_table(save):
    path = save("bug,age,call\neco,61,S\nkpn,7,R\n\neco,adult,S\nkpn,9,R\n")
    assert len(read_table(path, header=lambda keys: "bug" in keys)) == 4


def test_several_sheets(save):
    path = save({"2019": ROWS, "Codes": [["code", "name"], ["a", "b"]]}, "book.xlsx")
    with pytest.raises(amr.InputError, match=r"book\.xlsx::2019"):
        read_table(path)
    assert cells(read_table(f"{path}::2019")) == ROWS
    assert cells(read_table(path, header=lambda keys: "ward" in keys)) == ROWS
    with pytest.raises(amr.InputError, match="no sheet 'x'"):
        read_table(f"{path}::x")


def test_a_cell_merged_down_a_column_belongs_to_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Title"], ["country", "year"], ["Peru", 2019], [None, 2020], [None, 2021]]:
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("A3:A4")
    book.save(tmp_path / "a.xlsx")
    expected = [["country", "year"], ["Peru", "2019"], ["Peru", "2020"], ["", "2021"]]
    assert cells(read_table(tmp_path / "a.xlsx")) == expected


def test_several_members(save):
    path = save(zipped(a=text(), b="x,y\n1,2\n"), "both.zip")
    assert cells(read_table(f"{path}::a.txt")) == ROWS


def test_typed_cells_become_the_same_text_from_excel_and_parquet(save):
    day, time = datetime.datetime(2020, 1, 31), datetime.datetime(2020, 1, 31, 8, 30)
    rows = [["n", "mic", "date"], [12.0, 0.5, day], [1200000.0, 0.064, time]]
    expected = [rows[0], ["12", "0.5", "2020-01-31"], ["1200000", "0.064", "2020-01-31 08:30:00"]]
    assert cells(read_table(save({"S": rows}, "a.xlsx"))) == expected
    assert cells(read_table(save(pd.DataFrame(rows[1:], columns=rows[0]).to_parquet()))) == expected


def test_parquet_columns_are_named_as_those_of_a_text_file(save):
    titles, content = ["x", " ward ", "x", "x "], io.BytesIO()
    pq.write_table(pa.table([[1], ["ICU"], [3], [4]], names=titles), content)
    table = read_table(path := save(content.getvalue()))
    assert cells(table) == [["x", "ward", "x (2)", "x (3)"], ["1", "ICU", "3", "4"]]
    assert cells(read_table(path, only=["x (2)"])) == [["x (2)"], ["3"]]
    with pytest.raises(amr.InputError, match="several columns named 'x'"):
        find_column(table, "x")


def test_long_numbers_in_parquet_keep_their_digits(save):
    content = pd.DataFrame({"id": [123456789012.0, None], "x": [1, 2]}).to_parquet()
    assert read_table(save(content))["id"].iloc[0] == "123456789012"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,c\n1,2,3\n4,5,6\nKorea, Rep.,8,9\n1,2,3\n", "Row 4 .* 4 cells"),
        ('a,b,c\n1,2,3\n4,"5,6\n7,8,9\n1,2,3\n', "row 3 that is not closed"),
        ('a,b,c\n1,2,"3\n4,5,6\n7,8,9\n', "row 2 that is not closed"),
        ("<!DOCTYPE html><p>Access denied", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not plain text"),
        (gzip.compress(text().encode())[:-20], "cut short"),
        (zipped(a=text())[:-30], "cut short"),
        (",".join(map("c{}".format, range(20_001))), "20,001 columns"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(save, content, message):
    with pytest.raises(amr.InputError, match=message):
        read_table(save(content))


def test_paths(tmp_path):
    for path, message in [(tmp_path, "folder"), (tmp_path / "no.csv", "no file"), (3, "path")]:
        with pytest.raises(amr.InputError, match=message):
            read_table(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped(a=content)])
def test_the_limit_on_size_holds_after_unpacking(save, monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(amr.InputError, match="the limit for one file"):
        read_table(save(pack(b"a,b\n" + b"1,2\n" * 10_000)))


def test_columns_are_found_whatever_their_case_and_spacing(save):
    table = read_table(save("N Tested ,Jahr,x,x\n1,2,3,4\n"))
    spellings = {"tested": ["tested", "n_tested"], "year": ["year"], "site": ["site"]}
    assert match_columns(table, spellings, {"year": "JAHR"}) == {
        "tested": "N Tested",
        "year": "Jahr",
    }
    with pytest.raises(amr.InputError, match="Did you mean 'Jahr'"):
        match_columns(table, spellings, {"year": "Jahre"})
    with pytest.raises(amr.InputError, match="several columns named 'x'"):
        find_column(table, "x")


def test_read_data_gives_types(save):
    data = read_data(
        save(
            "patient;land;n;mic;icu;call;Genome ID;lab\n"
            "007;NA;1;0,125;TRUE;NA;1280,30010;12\n"
            "010;PE;2;NA;FALSE;R;1280,3001;13\n"
        ),
        text=["Lab"],
    )
    expected = {
        "patient": ["007", "010"],
        "land": ["NA", "PE"],
        "n": [1, 2],
        "mic": [0.125, None],
        "icu": [True, False],
        "call": [float("nan"), "R"],
        "Genome ID": ["1280,30010", "1280,3001"],
        "lab": ["12", "13"],
    }
    pd.testing.assert_frame_equal(data, pd.DataFrame(expected, [2, 3]))


WORDS = st.builds(
    "{}{}{}".format,
    st.sampled_from(ascii_lowercase),
    st.text(ascii_lowercase + ',;|" ', max_size=4),
    st.characters(categories=["Nd"]),
)


@given(st.lists(st.lists(WORDS, min_size=3, max_size=3), min_size=1), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(text([["x", "y", "z"], *rows], separator))
    narrow = {0xFF10 + digit: str(digit) for digit in range(10)}  # full-width digits
    expected = [[cell.translate(narrow) for cell in row] for row in rows]
    assert cells(read_table(path)) == [["x", "y", "z"], *expected]


@settings(max_examples=200)
@pytest.mark.filterwarnings("ignore:.*(fuzzed.txt|was read as labels):amrstats.DataWarning")
@given(st.text(',,;\t"\n\n\r a1.#:é-', max_size=40).map(str.encode) | st.binary(max_size=20))
def test_any_bytes_give_a_table_or_a_clear_refusal(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.txt"
    path.write_bytes(content)
    with contextlib.suppress(amr.InputError):
        data = read_data(path)
        assert data.columns.is_unique and data.index.is_monotonic_increasing


@pytest.mark.parametrize(
    ("labels", "kept"),
    [("EU ASIA", True), ("EU eu", True), ("PE KE", True), ("POS NEG", False), ("M F", False)],
)
def test_na_is_a_place_only_among_places(save, labels, kept):
    data = read_data(save(text([["x", "n"], *([x, 1] for x in ["NA", *labels.split()])])))
    assert data["x"].notna().tolist() == [kept, True, True]


def test_labels_that_look_alike_are_one(save):
    content = "ward,n\nRéa 2,1\nRe\u0301a 2,2\nRéa\u00a02,3\n"
    assert read_table(save(content))["ward"].tolist() == ["Réa 2"] * 3


def test_what_keeps_a_column_from_being_numbers(save):
    rows = [["age", "cost"], ["-", "$"], *([20 + i, i] for i in range(12)), [">90", "#DIV/0!"]]
    with (
        pytest.warns(DataWarning, match="units"),
        pytest.warns(DataWarning, match="'age' was read as labels.* row 15: '>90'"),
    ):
        assert read_data(save(text(rows)))["cost"].sum() == 66


def test_full_width_cells_and_curly_apostrophes(save):
    rows = [["ward", "x"], ["ICU", "1"], ["ICU", "12.5"], ["内科(A)", "1"], ["O’Neil", "1"]]
    rows += [["St Mary's", "1"], ["St Mary’s", "1"]]
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
    rows[2:4] = [[cell.translate(wide) for cell in row] for row in rows[2:4]]
    data = read_data(save(text(rows)))
    wards = ["ICU", "ICU", "内科\uff08A\uff09", "O’Neil", "St Mary's", "St Mary's"]
    assert data["ward"].tolist() == wards and data["x"].sum() == 17.5


WARDS = {
    "cp1250": ["Oddział wewnętrzny", "Łódź"],
    "cp1251": ["Москва", "Хирургия"],
    "cp932": ["東京", "内科"],
    "gbk": ["北京", "内科"],
    "cp850": ["Pédiatrie", "Gynäkologie", "São João"],
}


@pytest.mark.parametrize("encoding", WARDS)
def test_other_code_pages_are_refused_until_named(save, encoding):
    rows = [["ward", "n"], *([ward, "1"] for ward in WARDS[encoding])]
    path = save(text(rows).encode(encoding))
    with pytest.raises(amr.InputError, match=r"not UTF-8.*table\.csv::"):
        read_table(path)
    assert cells(read_table(f"{path}::{encoding}")) == rows
    archive = save(zipped(a=text(rows).encode(encoding)), "a.zip")
    assert cells(read_table(f"{archive}::a.txt::{encoding}")) == rows


@pytest.mark.parametrize(
    "word", ["µg/mL", "España", "Tromsø", "VITEK® 2", "Côte d’Ivoire", "mm³", "£5", "CONCEIÇÃO"]
)
def test_one_western_word_is_enough(save, word):
    rows = [["label", "n"], [word, "1"]]
    assert cells(read_table(save(text(rows).encode("cp1252")))) == rows


def test_a_file_from_a_mac_has_its_own_letters(shared):
    table = read_table(
        shared / "data/isolates/klebsiella/TableS6_phenotype_metadata_validation.tsv"
    )
    assert table.isin(["≥"]).sum().sum() == 12


@pytest.mark.parametrize(
    ("content", "part", "message"),
    [
        ("a,b\nRéa,1\n".encode("cp1252"), "::utf-8", "not in the one that was named"),
        (("a,b\nRéa,1\n" + "x,2\n" * 600_000).encode() + b"R\xe9a,3\n", "", "in one encoding"),
        (b"a,b\n1,2\n", "::Sheet1", "no sheets"),
        (b"a,b\n1,2\n", "::hex", "no encoding"),
    ],
    ids=range(4),
)
def test_encodings_that_do_not_fit(save, content, part, message):
    with pytest.raises(amr.InputError, match=message):
        read_table(f"{save(content)}{part}")


@pytest.mark.parametrize("late", ['"x\n7,8",9', "10", '"x\ny\nz",1'])
def test_threads_lose_no_row_wherever_a_block_ends(save, monkeypatch, late):
    monkeypatch.setattr(delimited, "HEAD_ROWS", 5)
    monkeypatch.setattr(parallel, "_ROWS_FOR_THREADS", 0)
    monkeypatch.setattr(delimited.DelimitedText, "_check_quotes", lambda *_: None)
    content = "a,b\n" + "1,2\n" * 30 + f"{late}\n" + "3,4\n" * 30
    expected = [[*row, ""][:2] for row in csv.reader(io.StringIO(content))]
    for size in range(32, 72):
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", size)
        assert cells(read_table(save(content))) == expected


@pytest.mark.parametrize("last", ["1.5", "NA", " 2.5 ", "", "007", "high", "inf", "nan", '"1,5"'])
@pytest.mark.filterwarnings("ignore:Column .x. was read as labels:amrstats.DataWarning")
def test_measurements_are_typed_alike_whether_or_not_they_repeat(save, monkeypatch, last):
    path = save("x,y\n" + "".join(f"{i}.25,{i}\n" for i in range(40)) + f"{last},40\n")

    def outcome():
        try:
            return read_data(path).to_csv()
        except amr.InputError as error:
            return str(error)

    plain = outcome()
    monkeypatch.setattr(delimited, "_are_measurements", lambda _: False)
    assert plain == outcome()


@pytest.mark.parametrize("form", ["plain", "excel", "parquet"])
@pytest.mark.filterwarnings("ignore:.*above the header|Not read:amrstats.DataWarning")
def test_only_the_wanted_columns_are_kept(save, form):
    data = read_data(save(SAVED_AS[form]), only=["AGE", "Ward", "absent"], categorical=True)
    assert list(data) == ["ward", "age"] and data.attrs["header"] == ROWS[0]
    assert data["age"].sum() == 68 and data["ward"].dtype == "category"
