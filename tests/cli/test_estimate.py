import subprocess
import sys

import pandas as pd
import pytest

import amrstats as amr
from amrstats.cli import main
from amrstats.storage import Output


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["estimate", *map(str, arguments), "--repeats", "1", "--jobs", "1"])
    return stopped.value.code


@pytest.fixture
def file(tmp_path):
    counts = amr.datasets.example_counts().query("antibiotic == 'Meticillin' and year > 2021")
    counts = counts.assign(
        pathogen="=../S. aureus", iso3=counts["iso3"].replace(counts["iso3"].iloc[0], "NA")
    )
    counts.drop(columns="country").rename(columns={"tested": "Hits"}).to_csv(
        tmp_path / "in.csv", index=False
    )
    return tmp_path / "in.csv"


def test_the_example_is_marked_as_simulated_and_loads_no_heavy_library(tmp_path):
    script = (
        "import sys, amrstats; assert 'pandas' not in sys.modules\n"
        "from amrstats.cli import main; assert 'pandas' not in sys.modules\n"
        "try: main(['estimate', '--out', sys.argv[1], '--repeats', '1', '--jobs', '1'])\n"
        "finally: assert not {'pymc', 'arviz', 'sklearn', 'geopandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)

    assert pd.read_csv(tmp_path / "estimates.csv")["simulated"].all()
    assert len(list((tmp_path / "maps").glob("*.png"))) == 16
    assert "(simulated data)</title>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_users_file_gives_the_librarys_numbers(file, tmp_path):
    out = tmp_path / "out"
    assert (
        run(
            file,
            "--out",
            out,
            "--column",
            "tested=Hits",
            "--years",
            "2023-2024",
            "--brief",
            "Namibia",
            "--map-format",
            "pdf",
        )
        == 0
    )

    written = pd.read_csv(out / "estimates.csv")
    counts = amr.read_counts(file, columns={"tested": "Hits"})
    expected = amr.estimate_prevalence(counts, years=[2023, 2024]).table
    pd.testing.assert_series_equal(written["estimate"], expected["estimate"])
    assert written.query("iso3 == 'NAM'")["source"].tolist() == ["measured", "estimated"]
    assert written["pathogen"][0] == "'=../S. aureus"
    assert {path.parent for path in tmp_path.rglob("*.pdf")} == {out / "maps", out / "briefs"}
    assert "Namibia" in (out / "briefs" / "NAM.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "tested"),
        (["--column", "tested=Hits", "--method", "x"], "stepwise"),
        (["--years", "2020-2010"], "span"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_earlier_output(file, tmp_path, capsys, options, message):
    with Output(tmp_path / "out", [], command="estimate").writing() as folder:
        (folder / "estimates.csv").write_text("earlier")
    before = {path: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert run(file, "--out", tmp_path / "out", *options) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_text() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("method", ["hierarchical", "stepwise"])
def test_a_real_file_of_five_countries(shared, tmp_path, method):
    file = shared / "data/country/glass/raw/2017-2020_genital_gonorrhoeae_azithromycin.csv"
    assert run(file, "--out", tmp_path, "--method", method) == 0
    table = pd.read_csv(tmp_path / "estimates.csv")
    assert table["iso3"].nunique() == 217
    assert table.eval("0 <= lower <= estimate <= upper <= 1").all()


def test_a_rerun_keeps_no_old_scores_and_names_its_own_profiles(file, tmp_path):
    out, small, bank = tmp_path / "out", tmp_path / "small.csv", tmp_path / "bank.csv"
    assert run(file, "--out", out, "--column", "tested=Hits") == 0
    assert len(pd.read_csv(out / "validation.csv")) == 1
    small.write_text("country,year,pathogen,antibiotic,tested,resistant\nKenya,2020,A,x,50,5\n")
    bank.write_text("iso3,year,a,b\nKEN,2019,,\nKEN,2020,1,5\nFRA,2019,2,4\nPER,2020,3,9\n")

    assert run(small, "--out", out, "--worldbank", bank) == 0

    assert pd.read_csv(out / "validation.csv").empty
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "bank.csv: read 2 indicator(s)" in page
    assert "1 country-years have no value of their own" in page


def test_named_datasets_and_covariates_reach_the_fit(tmp_path):
    counts = amr.datasets.example_counts().query("antibiotic == 'Meticillin' and year == 2022")
    counts.to_csv(tmp_path / "a=1.csv", index=False)
    counts.assign(resistant=counts["resistant"] // 2).to_csv(tmp_path / "b.csv", index=False)
    use = pd.DataFrame({"Country Name": counts["country"], "use": range(len(counts))})
    use.to_csv(tmp_path / "use.csv")
    files = f"Ours={tmp_path / 'a=1.csv'}", f"Theirs={tmp_path / 'b.csv'}"
    options = "--reference", "Theirs", "--covariates", tmp_path / "use.csv", "--adjust", "testing"

    assert run(files[0], tmp_path / "b.csv", "--out", tmp_path / "out") == 2
    assert run(*files, *options, "--out", tmp_path / "out") == 0

    effects = pd.read_csv(tmp_path / "out/effects.csv").set_index("term")
    assert sorted(effects.index) == ["Ours", "testing", "use"]
    assert effects["lower"]["Ours"] > 2
    assert amr.load(tmp_path / "out/estimates.amr").reference == "Theirs"
