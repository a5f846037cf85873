import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def test_prevalence_from_counts_as_a_spreadsheet_saves_them(tmp_path):
    file, out = tmp_path / "counts.csv", tmp_path / "out"
    file.write_text("Survey\n\nCountry;Tested;Resistant\nIN;12,000;4,100\nNA;340;51\nPE;25;0\n")
    assert run("prevalence", file, "--by", "country", "--reference", "NA", "--out", out) == 0
    found = pd.read_csv(out / "prevalence.csv")
    np.testing.assert_allclose(found["estimate"], [4100 / 12000, 0.15, 0])
    odds = pd.read_csv(out / "prevalence/odds_ratios.csv")["odds_ratio"]
    np.testing.assert_allclose(odds, [4100 / 7900 / (51 / 289), 0])
    assert (out / "prevalence/map-resistance.png").is_file()


def test_drugs_are_not_pooled_and_users_text_stays_text(tmp_path):
    file, out = tmp_path / "isolates.csv", tmp_path / "out"
    wards, drugs = (
        ["=1+a", "<b>ICU</b>"] * 20,
        ["../cip"] * 20 + ["mem"] * 17 + ["MEM", "mem.", "ｍｅｍ"],
    )
    pd.DataFrame({"ward": wards, "drug": drugs, "sir": list("RS" * 10 + "S" * 20)}).to_csv(file)
    assert run("prevalence", file, "--by", "ward", "--out", out) == 0
    found = pd.read_csv(out / "prevalence.csv")
    assert found["estimate"].tolist() == [0, 1, 0, 0]
    assert found["ward"][1] == "'=1+a"
    assert "<b>ICU" not in (out / "report.html").read_text(encoding="utf-8")
    assert [f.parent.name for f in tmp_path.rglob("*.png")] == ["prevalence"] * 2

    assert run("prevalence", file, "--pool", "--out", out) == 0
    assert pd.read_csv(out / "prevalence.csv")["estimate"].tolist() == [0.25]
    assert not (out / "prevalence/pairwise.csv").exists()


def test_a_report_on_simulated_counts_says_so(tmp_path):
    file, out = tmp_path / "counts.csv", tmp_path / "out"
    amr.datasets.example_counts()[:10].to_csv(file, index=False)
    assert run("prevalence", file, "--out", out) == 0
    assert "simulated" in (out / "report.html").read_text(encoding="utf-8").lower().split("<img")[0]


def test_typed_labels_keep_their_meaning(tmp_path):
    file, out = tmp_path / "counts.csv", tmp_path / "out"
    rows = ["1.1,St Mary,12,80", "1.1,st mary ,3,40", "1.1,Royal,9,30", "1.10,Royal,31,95"]
    file.write_text("\n".join(["lineage,hospital,resistant,tested", *rows]))
    assert run("prevalence", file, "--by", "lineage", "--cluster", "hospital", "--out", out) == 0
    found = pd.read_csv(out / "prevalence.csv", dtype={"lineage": str})
    assert found[["lineage", "clusters"]].to_numpy().tolist() == [["1.1", 2], ["1.10", 1]]


def test_audit_writes_what_the_library_finds(tmp_path, capsys):
    rng = np.random.default_rng(0)
    score, region = rng.random(900).round(3), rng.choice(list("abc"), 900)
    data = pd.DataFrame({"Truth": rng.random(900) < score, "Region": region})
    data["Score"] = np.where(region == "c", score / 2, score)
    file, out = tmp_path / "predictions.csv", tmp_path / "out"
    data.to_csv(file, sep=";", decimal=",", index=False)
    assert run("audit", file, "--by", "region", "--threshold", 0.4, "--out", out) == 0
    assert "tolerated: unfair" in capsys.readouterr().out
    expected = amr.evaluate(data["Truth"], data["Score"], threshold=0.4).metrics
    np.testing.assert_allclose(pd.read_csv(out / "metrics.csv", index_col=0), expected)
    assert pd.read_csv(out / "audit/thresholds.csv")["threshold"].idxmin() == 2
    assert "A threshold for each group" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "message"), [("prevalence", "--outcome"), ("audit", "For --truth")]
)
def test_a_missing_column_is_one_message(tmp_path, capsys, command, message):
    file = tmp_path / "other.csv"
    file.write_text("a,b\n1,2\n")
    assert run(command, file, "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_rest_of_the_file_settles_marks_in_counts_and_groups(tmp_path):
    file, out = tmp_path / "counts.csv", tmp_path / "out"
    file.write_text("Dose;Tested;Resistant;Share\n1.000;1.200;12,000;1,0\n500;800;4;0,5\n")
    assert run("prevalence", file, "--by", "dose", "--out", out) == 0
    found = pd.read_csv(out / "prevalence.csv")[["Dose", "tested", "resistant"]]
    assert found.to_numpy().tolist() == [[500, 800, 4], [1000, 1200, 12]]


def test_a_column_whose_name_comes_twice_is_not_guessed(tmp_path, capsys):
    file, out = tmp_path / "isolates.csv", tmp_path / "out"
    file.write_text("age,cipro,cipro\n" + "40,R,S\n" * 5)
    assert run("prevalence", file, "--outcome", "cipro", "--out", out) == 2
    assert "several columns named 'cipro'" in capsys.readouterr().err


def test_parquet_with_padded_names_and_a_flag_with_blanks(tmp_path):
    file, out = tmp_path / "isolates.parquet", tmp_path / "out"
    pd.DataFrame({" icu ": [True, False, None, True], "sir ": list("RSSR")}).to_parquet(file)
    assert run("prevalence", file, "--by", "icu", "--reference", "True", "--out", out) == 0
    found = pd.read_csv(out / "prevalence.csv")
    assert found["icu"].tolist() == ["False", "True", "missing"]
    assert found["resistant"].tolist() == [0, 2, 0]
