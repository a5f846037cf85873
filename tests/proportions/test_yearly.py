import numpy as np
import pandas as pd
import pytest
from scipy import special
from statsmodels.stats.multitest import multipletests

import amrstats as amr
from amrstats.cli import main


def report(series=1000, years=8, slope=0.0, step=0.0, rho=0.002, seed=0):
    """Simulated counts of 20 drugs for each pathogen. `step` comes in the sixth year."""
    rng = np.random.default_rng(seed)
    which, t = np.divmod(np.arange(series * years), years)
    n = np.ceil(rng.lognormal(6.5, 1, series)[which] * rng.lognormal(0, 0.3, len(t))).astype(int)
    slope, step = (np.broadcast_to(x, series)[which] for x in (slope, step))
    mu = special.expit(rng.uniform(-3.5, 0, series)[which] + slope * t + step * (t >= 5))
    k = rng.binomial(n, rng.beta(mu * (1 / rho - 1), (1 - mu) * (1 / rho - 1)))
    labels = {"pathogen": which // 20, "antibiotic": which % 20}
    return pd.DataFrame(labels | {"year": 2015 + t, "resistant": k, "tested": n})


@pytest.mark.parametrize(("years", "rho"), [(4, 0.02), (5, 0.0016), (11, 0.0016), (20, 0.1)])
def test_without_trends_the_level_holds_and_nothing_is_flagged(years, rho):
    found = amr.trends(report(years=years, rho=rho))
    assert 0.02 < (found.table["p_value"] < 0.05).mean() < 0.068
    assert (found.table["trend"] != "unclear").sum() <= 3
    assert found.steps.empty


def test_true_trends_are_found_with_few_false_discoveries():
    slope = np.where(np.arange(1000) % 4, 0, 0.2)
    table = amr.trends(report(slope=slope)).table
    found = table["trend"].isin(["rising", "falling"])
    assert found[slope > 0].mean() > 0.7
    assert (slope[found] == 0).mean() < 0.06
    assert (
        0.93 < ((table["lower"] < np.exp(slope)) & (np.exp(slope) < table["upper"])).mean() < 0.98
    )
    assert ((table["p_value"] < 0.05) == ((table["lower"] > 1) | (table["upper"] < 1))).all()
    np.testing.assert_allclose(
        table["p_adjusted"], multipletests(table["p_value"], 0.05, "fdr_bh")[1]
    )


def test_one_series_gets_the_test_of_compare_groups():
    rows = report(1, slope=0.1)
    theirs = amr.compare_groups(rows, "resistant", "year", trials="tested").trend["p_value"][0]
    assert amr.trends(rows).table["p_value"][0] == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize(
    ("series", "step", "among"),
    [
        (12, 0.8, "all series"),
        (60, np.where(np.arange(60) % 4, -0.8, 0), "all series"),
        (300, np.where(np.arange(300) % 20 == 3, 1, 0), "antibiotic 3"),
    ],
)
def test_a_shared_step_is_flagged_in_its_year(series, step, among):
    with pytest.warns(amr.DataWarning, match="In 2020, resistance stepped"):
        found = amr.trends(report(series, step=step))
    assert found.steps[["among", "year"]].to_numpy().tolist() == [[among, 2020]]
    hit = found.table[found.table["step_year"].notna()]
    assert abs(np.log(hit["odds_ratio_without_step"]).median()) < 0.04
    assert abs(np.log(hit["odds_ratio"]).median()) > 0.1


def test_a_steady_rise_in_every_series_is_no_step():
    assert amr.trends(report(200, slope=0.3)).steps.empty


def test_a_rise_that_levels_off_is_no_step():
    rows = report(30, years=20)
    mu = special.expit(-1 - 2 * np.exp((2015 - rows["year"]) / 5))
    rows["resistant"] = np.random.default_rng(0).binomial(rows["tested"], mu)
    assert amr.trends(rows).steps.empty


def test_a_hospital_that_joins_makes_no_trend():
    years = np.r_[2010:2020, 2013:2020, 2016:2020]
    rows = pd.DataFrame(
        {"hospital": np.repeat([0, 1, 2], [10, 7, 4]), "year": years, "tested": 900}
    )
    rng = np.random.default_rng(0)
    rows["resistant"] = rng.binomial(900, np.array([0.1, 0.3, 0.5])[rows["hospital"]])
    assert amr.trends(rows, strata=[]).table["trend"][0] == "rising"
    found = amr.trends(rows)
    assert found.table["odds_ratio"][0] == pytest.approx(1, abs=0.02)
    assert found.yearly["resistant"].sum() == rows["resistant"].sum()


def test_series_that_cannot_be_tested_stay_in_the_table():
    rows = pd.DataFrame({"drug": list("aaaabbcddd"), "tested": 50})
    rows["year"] = [1, 2, 3, 4, 1, 2, 1, 1, 2, np.nan]
    rows["resistant"] = [0, 0, 0, 0, 5, 20, 3, 4, 5, 6]
    with pytest.warns(amr.DataWarning, match="1 row"):
        found = amr.trends(rows, "drug")
    assert found.table["trend"].tolist() == ["not tested"] * 4
    assert found.table["years"].tolist() == [4, 2, 1, 2]
    assert len(found.plot().axes) == 4


def test_isolates_seasons_and_spellings_give_the_same_trend():
    rows = report(1, slope=0.1).assign(pathogen="E. coli")
    isolates = rows.loc[rows.index.repeat(rows["tested"])]
    isolates["sir"] = np.where(
        isolates.groupby("year").cumcount() < isolates["resistant"], "R", "S"
    )
    isolates["year"] = isolates["year"].map(lambda year: f"{year}/{year - 1999}")
    isolates.loc[0, "pathogen"] = "e. coli "
    with pytest.warns(amr.DataWarning, match="spelled"):
        found = amr.trends(isolates, outcome="sir", trials=None)
    pd.testing.assert_frame_equal(found.table, amr.trends(rows).table, check_dtype=False)


def test_the_plot_shows_the_chosen_series_and_says_simulated():
    found = amr.trends(amr.datasets.example_counts(), ["pathogen", "antibiotic"])
    figure = found.plot(pathogen="escherichia coli")
    assert figure.get_suptitle() == "Simulated data\nEscherichia coli"
    first = found.yearly.query("pathogen == 'Escherichia coli'")[:10]
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), first["fitted"])
    assert "The 2 clearest" in found.plot(2).get_suptitle()
    with pytest.raises(amr.InputError, match="No such series"):
        found.plot(pathogen="Vibrio")


@pytest.mark.parametrize("country", [True, False])
def test_the_command_reads_a_national_file(tmp_path, country):
    rows = report(4, slope=0.2).assign(pathogen="E. coli")
    rows["Hospital"] = np.where(rows["antibiotic"] < 2, "<b>North", "South")
    rows["antibiotic"] = np.where(rows["antibiotic"] % 2, "Gentamicin", "Ampicillin")
    file, out = tmp_path / "counts.csv", tmp_path / "out"
    (rows.assign(Country="Kenya") if country else rows).to_csv(file, sep=";", index=False)
    for option, by in (([], []), (["--by", "hospital"], ["Hospital"])):
        with pytest.raises(SystemExit) as stop:
            main(["trends", str(file), "--out", str(out), *option])
        assert not stop.value.code
        expected = amr.trends(rows, [*by, "antibiotic"]).table["odds_ratio"]
        np.testing.assert_allclose(pd.read_csv(out / "trends.csv")["odds_ratio"], expected)
        page = (out / "report.html").read_text(encoding="utf-8")
        assert "<b>North" not in page
        assert "NRU" not in page.split("Notes")[-1]


def test_sample_sizes_are_the_textbooks_and_give_their_margin():
    assert [amr.sample_size(0.5, margin) for margin in (0.05, 0.03)] == [385, 1068]
    sites = round(amr.sample_size(0.3, 0.04, rho=0.05, per_site=30) / 30)
    rng = np.random.default_rng(0)
    shares = rng.binomial(30, rng.beta(5.7, 13.3, (4000, sites))).mean(1) / 30
    assert (np.abs(shares - 0.3) < 0.04).mean() == pytest.approx(0.95, abs=0.012)
    with pytest.warns(amr.DataWarning, match="only 5 site"):
        amr.sample_size(0.3, 0.05, rho=0.01, per_site=200)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prevalence": 30}, "proportion"),
        ({"margin": 5}, "proportion"),
        ({"rho": 0.1}, "needs per_site"),
        ({"rho": -1, "per_site": 5}, "from 0 to 1"),
        ({"per_site": 0}, "1 or more"),
    ],
)
def test_a_bad_plan_is_named(arguments, message):
    with pytest.raises(amr.InputError, match=message):
        amr.sample_size(**{"prevalence": 0.3, "margin": 0.05} | arguments)
