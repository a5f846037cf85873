import zipfile

import pandas as pd
import pytest

from amrstats.cli import main

ROWS = """Patient,Last name,Date,Location,Organism,CIP_EM,CAZ_EM
MRN001,Zzyzx,13/01/2024,ICU,pae,<=0.25,32
MRN001,Zzyzx,14/01/2024,ICU,pae,4,32
MRN002,Qwfp,MRN002,A,eco,1,Qwfp
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "lab.csv").write_text(ROWS)

    def run(command, *options):
        with pytest.raises(SystemExit) as stop:
            main([command, str(tmp_path / "lab.csv"), "--out", str(tmp_path / "out"), *options])
        return stop.value.code

    return run


def test_interpret_writes_the_users_rows_with_the_row_used(run, tmp_path):
    assert run("interpret") == 0
    rows = pd.read_csv(tmp_path / "out/interpreted.csv")
    assert rows["sir"].fillna("").tolist() == ["I", "R", "R", "R", "R", ""]
    assert rows["breakpoint"][0] == "Pseudomonas spp.: S <= 0.001, R > 0.5"
    assert rows["Last name"][0] == "Zzyzx"
    assert "MRN" not in (tmp_path / "out/summary.csv").read_text()


def test_the_antibiogram_names_no_patient(run, tmp_path, capsys):
    assert run("antibiogram", "--by", "location", "--by", "year") == 0
    assert "Counted 2 of 3 isolates" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "out/antibiogram.csv").empty
    assert run("antibiogram", "--by", "location", "--by", "year", "--suppress", "0") == 0
    table = pd.read_csv(tmp_path / "out/antibiogram.csv").query("tested > 0")
    assert table[["ward", "tested", "estimate"]].to_numpy().tolist() == [
        *[["A", 1, 0], ["ICU", 1, 0], ["ICU", 1, 1]]
    ]
    with zipfile.ZipFile(tmp_path / "out/antibiogram.xlsx") as book:
        content = b"".join(map(book.read, book.namelist()))
    content += b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir())
    assert not any(word in content for word in (b"MRN00", b"Zzyzx", b"Qwfp"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "patient"], "identify patients"),
        (["--by", "Last name"], "identify patients"),
        (["--by", "wart"], "Did you mean 'ward'"),
        (["--guideline", "CLSI 2024"], "not packaged"),
        (["--code", "CFX"], "joined by ="),
        (["--monthfirst"], "not month-first"),
    ],
)
def test_bad_options_exit_with_2(run, options, message, capsys, tmp_path):
    assert run("antibiogram", *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_whonet_zones_by_whonets_table(shared, tmp_path):
    folder = shared / "data/isolates"
    file, table = folder / "lab/whonet_sample_input.txt", folder / "breakpoints"
    options = [
        "--breakpoints",
        str(table / "whonet_breakpoints_2024.txt.gz"),
        "--guideline",
        "CLSI 2024",
    ]
    with pytest.raises(SystemExit, match="0"):
        main(["interpret", str(file), "--out", str(tmp_path), *options])
    with pytest.raises(SystemExit, match="2"):  # the older tables have no zones
        main(["antibiogram", str(file), "--out", str(tmp_path), "--guideline", "EUCAST 2020"])
    rows = pd.read_csv(tmp_path / "interpreted.csv")
    rows = rows.query("organism == 'Escherichia coli' and antibiotic == 'Ampicillin'")
    assert len(rows) > 50
    assert (
        rows["sir"] == pd.cut(rows["zone"], [0, 13, 16, 99], labels=list("RIS")).astype(str)
    ).all()
