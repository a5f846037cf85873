"""Formats other than .xlsx. The files were written by xlwt and odfpy."""

import random
import struct
import zipfile
from contextlib import suppress
from pathlib import Path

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
