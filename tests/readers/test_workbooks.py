"""Workbooks in each format. The stored files were written by xlwt and odfpy."""

import random
import re
import struct
import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

import amrstats as amr
from amrstats.readers.table import read_table

FOLDER = Path(__file__).parent / "workbooks"


@pytest.mark.parametrize("name", ["table.xls", "table.ods"])
def test_titles_codes_numbers_and_dates(name):
    assert read_table(FOLDER / name).to_dict("index") == {
        4: {"patient": "007", "ward": "Réa", "mic": "0.125", "date": "2024-01-31"},
        5: {"patient": "010", "ward": "Réa", "mic": "8", "date": "2024-02-01"},
    }


def test_a_binary_workbook(tmp_path):
    """No free library writes .xlsb, so this has the fewest records that [MS-XLSB] allows."""

    def record(kind, body=b""):
        start = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
        return bytes([*start, len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 1, 0, 1)) + record(145)
    for r, row in enumerate([["ward", "mic"], ["Réa", 0.125]]):
        sheet += record(0, struct.pack("<I", r) + bytes(13))
        for c, cell in enumerate(row):
            kind, value = (6, wide(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            sheet += record(kind, struct.pack("<2I", c, 0) + value)
    book = record(156, struct.pack("<2I", 0, 1) + wide("rId1") + wide("Data"))
    link = '<Relationship Id="{}" Type="{}" Target="{}"/>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    members = {
        "_rels/.rels": link.format("rId1", f"{kind}officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": link.format("rId1", f"{kind}worksheet", "worksheets/s.bin"),
        "xl/workbook.bin": record(131) + record(143) + book + record(144) + record(132),
        "xl/worksheets/s.bin": sheet + record(146) + record(130),
    }
    with zipfile.ZipFile(tmp_path / "a.xlsb", "w") as archive:
        for name, content in members.items():
            is_xml = isinstance(content, str)
            archive.writestr(
                name, f"<Relationships>{content}</Relationships>" if is_xml else content
            )
    assert read_table(tmp_path / "a.xlsb").to_dict("records") == [{"ward": "Réa", "mic": "0.125"}]


@pytest.mark.parametrize("name", ["table.xls", "table.ods"])
def test_a_damaged_workbook_is_read_or_refused(name, tmp_path):
    content, rng = (FOLDER / name).read_bytes(), random.Random(0)
    for _ in range(150):
        at = rng.randrange(len(content))
        rest = rng.choice([b"", rng.randbytes(1) + content[at + 1 :]])
        (tmp_path / name).write_bytes(content[:at] + rest)
        with suppress(amr.InputError):
            assert read_table(tmp_path / name).index.is_unique


def test_damage_at_which_calamine_panics_is_refused(tmp_path):
    content = bytearray((FOLDER / "table.xls").read_bytes())
    content[2168] = 146
    (tmp_path / "a.xls").write_bytes(content)
    with pytest.raises(amr.InputError, match="damaged"):
        read_table(tmp_path / "a.xls")


def rewritten(source, target, member, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return target


@pytest.mark.parametrize("dimension", [b"", b'<dimension ref="A1:C4"/>', None])
def test_a_stray_cell_in_the_far_corner_of_an_xlsx(tmp_path, dimension):
    sheet = (book := openpyxl.Workbook()).active
    for row in [[], [None, "land", "year", "n"], [None, "PE", 2019, 5], [], [None, None, 2020, 6]]:
        sheet.append(row)
    sheet.merge_cells("B3:B5")
    sheet["AZ9000"] = "x"
    sheet["XFD1048575"].number_format = "0.0"  # a format alone is no cell
    book.save(near := tmp_path / "near.xlsx")
    sheet["XFD1048576"] = "x"
    book.save(path := tmp_path / "a.xlsx")
    if dimension is not None:
        stated = re.compile(rb"<dimension[^>]*>")
        member = "xl/worksheets/sheet1.xml"
        path = rewritten(path, tmp_path / "b.xlsx", member, lambda x: stated.sub(dimension, x))
    with pytest.raises(amr.InputError, match=r"spans A1:XFD1048576.*stray cell"):
        read_table(path)
    table = read_table(near)
    assert table.to_dict("index") == {
        3: {"land": "PE", "year": "2019", "n": "5"},
        5: {"land": "PE", "year": "2020", "n": "6"},
    }
    assert "from row 9000 ('x')" in " ".join(table.attrs["notes"])


def ods_with(tmp_path, rows):
    def change(xml):
        blank_end = xml.rindex(b"<table:table-row ")
        return xml[:blank_end] + rows.encode() + xml[xml.index(b"</table:table>") :]

    return rewritten(FOLDER / "table.ods", tmp_path / "a.ods", "content.xml", change)


def test_a_stray_cell_in_the_far_corner_of_an_ods(tmp_path):
    path = ods_with(
        tmp_path,
        '<table:table-row table:number-rows-repeated="999994"><table:table-cell/></table:table-row>'
        '<table:table-row><table:table-cell table:number-columns-repeated="16000"/>'
        '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>',
    )
    with pytest.raises(amr.InputError, match=r"spans A1:WQK1000000.*stray cell"):
        read_table(path)


def test_an_ods_that_repeats_a_value_past_the_limit(tmp_path):
    path = ods_with(
        tmp_path,
        '<table:table-row table:number-rows-repeated="90000"><table:table-cell '
        'table:number-columns-repeated="1000" office:value-type="float" office:value="1"/>'
        "</table:table-row>",
    )
    with pytest.raises(amr.InputError, match="limit is 50,000,000 cells"):
        read_table(path)


def test_true_is_not_one(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1, 0], [True, False]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").to_numpy().tolist() == [["1", "0"], ["TRUE", "FALSE"]]
