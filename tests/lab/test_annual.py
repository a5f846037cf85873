import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.cli import main


def hospital(size=400):
    """Simulate an export with negative cultures and one rare patient, and its admissions."""
    rng = np.random.default_rng(20)
    rows = pd.DataFrame(
        {
            "Patient ID": [f"MRN{number:04}" for number in range(size)],
            "Surname": "Zzyzx",
            "Date": pd.Timestamp("2024-02-01") + pd.to_timedelta(rng.integers(0, 200, size), "D"),
            "Ward": "Medical",
            "Specimen": rng.choice(["bl", "ur"], size),
            "Organism": rng.choice(["eco", "sau", "No growth"], size),
        }
    )
    rows["FOX"] = np.where(rows["Organism"] == "sau", rng.choice(["S", "R"], size), "")
    rows["CRO MIC"] = np.where(rows["Organism"] == "eco", rng.choice(["<=0.5", ">32"], size), "")
    rows.loc[0, ["Ward", "Specimen", "Organism", "CRO MIC"]] = "Maternity", "Cervix", "ngo", "4"
    rows.loc[1, ["Organism", "CRO MIC"]] = "Qwfp Jones", "Qwfp"
    admitted = rows["Date"] - pd.to_timedelta(rng.integers(0, 5, size), "D")
    stays = {"admitted": admitted, "discharged": admitted + pd.Timedelta(days=10)}
    return rows, rows[["Patient ID"]].assign(**stays, died=rng.random(size) < 0.2)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["report", *map(str, arguments)])
    return stop.value.code


def test_the_report_has_every_part_and_no_patient(tmp_path):
    for table, name in zip(hospital(), ("lab.csv", "stays.csv"), strict=True):
        table.to_csv(tmp_path / name, index=False)
    options = "--admissions", tmp_path / "stays.csv", "--glass", "Kenya", "--year", 2024
    assert run(tmp_path / "lab.csv", "--out", tmp_path / "out", *options) == 0
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    with zipfile.ZipFile(tmp_path / "out/report.xlsx") as book:
        sheets = "".join(book.read(name).decode() for name in book.namelist())
    for content in (re.sub(r'base64,[^"]*', "", page), sheets):
        assert not re.search("MRN0|Zzyzx|Qwfp|Maternity|Cervix|gonorrhoeae|2024-0", content)
        assert all(name in content for name in ("Incidence", "Hospital origin", "Deaths", "MICs"))
    assert "February 2024 to August 2024" in page
    assert not re.search(r'(src|href)="http', page)
    assert len(list((tmp_path / "out/glass").iterdir())) == 2


def test_the_report_counts_what_a_plain_count_does():
    rows, stays = hospital()
    with pytest.warns(amr.DataWarning):
        report = amr.laboratory_report(amr.read_isolates(rows, negatives=True), stays)
    blood = rows.join(stays[["admitted", "died"]]).query("Specimen == 'bl'")
    sau = blood.query("Organism == 'sau'")
    late = (sau["Date"] - sau["admitted"]).dt.days >= 2

    def of(name, *columns):
        table = report.tables[name].query("organism == 'Staphylococcus aureus'")
        return table[list(columns)].to_numpy().tolist()

    mrsa = (sau["FOX"] == "R").sum()
    assert of("Incidence", "cases", "denominator") == [[len(sau), len(blood)], [mrsa, len(blood)]]
    assert of("Origin", "community", "hospital") == [[(~late).sum(), late.sum()]]
    assert of("Deaths", "deaths") == [[sau["died"][~late].sum()], [sau["died"][late].sum()]]
    assert of("Hospital origin", "cases", "denominator") == [[late.sum(), 10 * len(stays)]]
    assert of("Phenotypes", "resistant", "tested")[1] == [mrsa, len(sau)]


def test_a_small_group_cannot_be_worked_out():
    origin = ["community"] * 2 + ["hospital"] * 20 + [None] * 8
    rows = pd.DataFrame({"patient": range(1, 31), "origin": origin, "specimen": "blood"})
    report = amr.laboratory_report(rows.assign(organism="sau", antibiotic="FOX", sir="S"))
    assert report.tables["Origin"].iloc[0, 1:].astype("Int64").fillna(-1).tolist() == [
        30,
        -1,
        20,
        -1,
    ]
    assert report.tables["Resistance by origin"]["origin"].tolist() == ["hospital"]
    rows = rows.assign(organism="sau", antibiotic="FOX", sir="S", died=False)
    rows.loc[2:, "origin"] = "hospital"
    assert "Deaths" in amr.laboratory_report(rows).left_out


def test_what_the_file_cannot_support_is_left_out_with_a_reason(tmp_path):
    rows = pd.DataFrame({"organism": ["eco"] * 3, "CIP": ["S", "R", "S"]})
    with pytest.warns(amr.DataWarning, match="no patient"):
        larger = amr.laboratory_report(amr.read_isolates(pd.concat([rows] * 5)))
    assert larger.left_out["Blood"] == "There are no isolates from blood."
    assert larger.left_out["MICs"] == "The table has no MICs."
    assert larger.tables["All specimens"].table["tested"].tolist() == [15]
    rows.to_csv(tmp_path / "few.csv", index=False)
    assert run(tmp_path / "few.csv", "--out", tmp_path / "out") == 0
    assert "Escherichia" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert run(tmp_path / "few.csv", "--out", tmp_path / "out", "--year", 2020) == 2
