"""Grades, joint draws and briefs, on simulated counts."""

import re

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.estimation.checking import grades
from amrstats.estimation.report.findings import sdg_pairs
from amrstats.reference.countries import population
from amrstats.reference.who_regions import WHO_REGION

COLUMNS = ["iso3", "year", "pathogen", "antibiotic", "tested", "resistant"]


def test_errors_rise_from_grade_to_grade(world, fitted):
    rows = fitted.table.merge(world()[[*COLUMNS[:4], "truth"]])
    error = (rows["estimate"] - rows["truth"]).abs().groupby(rows["trust"]).mean()
    assert error[list(grades.GRADES)].is_monotonic_increasing
    assert (rows["trust"] == "measured").equals(rows["source"] == "measured")
    assert rows["caution"].isna().equals(rows["trust"].isin(["measured", "usable"]))


def test_a_small_or_contradicted_count_is_measured_with_a_caution(counts):
    rows = counts.query("pathogen == 'A'").copy()
    odd = rows.query("year == 2017")["resistant"].idxmin()
    small = rows.index[rows["iso3"] != rows.loc[odd, "iso3"]][0]
    rows.loc[odd, "resistant"], rows.loc[small, ["tested", "resistant"]] = 199, (4, 1)
    with pytest.warns(amr.DataWarning, match="contradicted"):
        fitted = amr.estimate_prevalence(rows)
    found = fitted.predict(rows, trust=True)
    assert set(found["trust"]) == {"measured"}
    assert found["caution"].dropna().to_dict() == {odd: grades.CONTRADICTED, small: grades.FEW}


def test_predictions_have_the_tables_grades_if_asked(estimates):
    rows = estimates.table.sample(300, random_state=0).set_axis([7] * 300)
    assert list(estimates.predict(rows, "prevalence")) == ["estimate", "lower", "upper"]
    found = estimates.predict(rows.assign(tested=10), "count", level=0.5, trust=True)
    assert found[["trust", "caution"]].astype(str).equals(rows[["trust", "caution"]].astype(str))
    blank = estimates.predict(rows[:2].assign(iso3=[None, "KEN"]), trust=True)
    assert blank["trust"].isna().tolist() == [True, False]
    assert estimates.predict(rows[:0], trust=True).empty


def test_maps_and_briefs_say_what_their_figures_are_of(counts, tmp_path):
    rows = counts.query("pathogen == 'B'")
    rows = rows.assign(dataset=np.where(rows["year"] < 2018, "Old", "New"))
    fitted = amr.estimate_prevalence(rows, reference="New", adjust="testing")
    assert grades.ADJUSTED in " ".join(text.get_text() for text in fitted.map("B", "x").texts)
    brief = fitted.brief(rows["iso3"].iloc[0])
    assert brief.table[["dataset", "sources_differ"]].to_numpy().tolist() == [["New", True]]
    brief.write(tmp_path / "brief.html")
    page = (tmp_path / "brief.html").read_text("utf-8")
    assert all(text in page for text in (grades.ADJUSTED, "scale of New", "across sources"))


def test_a_change_across_sources_is_marked_and_said_as_in_the_brief(counts, tmp_path):
    rows = counts.query("pathogen == 'B'").copy()
    switched, steady = rows["iso3"].unique()[:2]
    late = rows["year"] > 2017
    both = rows["iso3"].isin([switched, steady])
    rows.loc[both, "resistant"] = np.where(late[both], 150, 50)
    rows["dataset"] = np.where(late & (rows["iso3"] == switched), "New", "Old")
    # Other countries show that the two datasets agree.
    others = rows[~both].assign(dataset="New", tested=400, resistant=lambda r: 2 * r["resistant"])
    fitted = amr.estimate_prevalence(pd.concat([rows, others]), reference="Old")

    with pytest.warns(amr.DataWarning, match="source changed") as caught:
        change = fitted.change("B", "x", 2016, 2019).set_index("iso3")
    assert list(change.index[change["sources_differ"]]) == [switched]
    assert f"in {change['country'][switched]!r}." in str(caught[0].message)
    assert str(caught[0].message) in change.attrs["notes"]
    assert (change["lower"][[switched, steady]] > 0).all()
    with pytest.warns(amr.DataWarning, match="in 'a'\\."):
        groups = fitted.change("B", "x", 2016, 2019, {switched: "a", steady: "b"})
    assert groups["sources_differ"].tolist() == [True, False]
    assert not fitted.change("B", "x", 2018, 2019)["sources_differ"].any()
    for iso3 in switched, steady:
        fitted.brief(iso3).write(page := tmp_path / "brief.html")
        assert ("source changed" in page.read_text("utf-8")) == (iso3 == switched)


def test_the_level_of_the_intervals_changes_no_grade(counts, fitted):
    assert amr.estimate_prevalence(counts, level=0.8).table["trust"].equals(fitted.table["trust"])


def test_a_pathogen_that_fails_in_poorer_countries_is_not_usable_there(fitted):
    skill = fitted.skill.assign(error_ratio_poorer=[2.0, 0.5])
    rows = grades.graded(fitted.table, fitted.survey, skill, 0.95, fitted.outliers).merge(
        amr.datasets.countries(), on="iso3"
    )
    alone = rows[rows["last_measured"].isna() & (rows["pathogen"] == "A")]
    poorer = alone["income"] != "High income"
    assert set(alone["caution"][poorer]) == {grades.FAILED}
    assert "usable" in set(alone["trust"][~poorer]) - set(alone["trust"][poorer])
    assert "poorer" in grades.pair_caution(fitted.survey, skill, fitted.survey.pairs[0])


def test_draws_have_the_tables_limits_and_probabilities(estimates):
    drawn = estimates.draws("B", "x", [2016, 2019], 8000)
    assert drawn.dims == ("draw", "iso3", "year")
    rows = estimates.table.query("pathogen == 'B' and year in (2016, 2019)")
    limits = drawn.quantile([0.025, 0.975], "draw").to_numpy().reshape(2, -1)
    assert list(drawn["iso3"].to_numpy().repeat(2)) == list(rows["iso3"])
    np.testing.assert_allclose(limits.T, rows[["lower", "upper"]], atol=0.03)
    chance = estimates.prob_exceeds(0.5, rows)
    assert chance.index.equals(rows.index)
    np.testing.assert_allclose(chance, (drawn > 0.5).mean("draw").to_numpy().ravel(), atol=0.025)
    with pytest.raises(amr.InputError, match=r"50% is 0\.5"):
        estimates.prob_exceeds(50, rows)


def test_change_is_worked_out_within_the_draws(fitted):
    drawn = fitted.draws("B", "x", [2016, 2019])
    step = drawn.sel(year=2019) - drawn.sel(year=2016)
    change = fitted.change("B", "x", 2016, 2019)
    np.testing.assert_allclose(change["upper"], step.quantile(0.975, "draw"))
    np.testing.assert_allclose(change["p_increase"], (step > 0).mean("draw"))
    # An unmeasured country's level is far less certain than its change.
    level = fitted.table.query("pathogen == 'B' and year == 2019").reset_index()
    ratio = change.eval("upper - lower") / level.eval("upper - lower")
    assert ratio[level["source"] == "estimated"].median() < 0.7
    with pytest.raises(amr.InputError, match="earlier"):
        fitted.change("B", "x", 2019, 2016)


def test_groups_are_whos_regions_or_the_users_own(fitted):
    regions = fitted.trend("B", "x", "who_region").table
    assert regions.equals(fitted.trend("B", "x", WHO_REGION).table)
    with pytest.warns(amr.DataWarning, match="spelled almost"):
        ours = fitted.change("B", "x", 2016, 2019, {"Kenya": "East", "UGA": "East", "TZ": "east "})
    rows = fitted.table.query("pathogen == 'B' and iso3 in ('KEN', 'UGA', 'TZA')")
    means = [
        np.average(r["estimate"], weights=population(y)[r["iso3"]]) for y, r in rows.groupby("year")
    ]
    assert ours[["group", "estimate"]].values.tolist() == [
        ["East", pytest.approx(means[-1] - means[0])]
    ]
    with pytest.raises(amr.InputError, match="Kenyya"):
        fitted.trend("B", "x", {"Kenyya": "East"})


def test_a_survey_of_europe_gives_no_figure_for_africa(world):
    europe = amr.datasets.countries().query("subregion.str.contains('Europe')")["iso3"]
    rows = world(years=[2019]).query("pathogen == 'B'").merge(europe)
    regions = amr.estimate_prevalence(rows[COLUMNS]).trend("B", "x", "who_region").table
    trust = regions.set_index("group")["trust"]
    assert (trust["EUR"], trust["AFR"]) == ("usable", "do not use")


def test_whos_regions_are_the_published_ones(shared):
    listed = pd.read_csv(shared / "data/country/other/who_regions.csv", index_col="iso3")
    assert listed["who_region"].to_dict() == WHO_REGION


def test_ranks_hold_the_true_ones(world, fitted):
    ranks = fitted.ranks("B", "x", 2019, "who_region")
    rows = ranks.merge(world().query("pathogen == 'B'")[["iso3", "year", "truth"]])
    true = rows.groupby("group")["truth"].rank(ascending=False)
    assert true.between(rows["rank_lower"], rows["rank_upper"]).mean() > 0.9
    span, measured = rows.eval("(rank_upper - rank_lower) / of"), rows["trust"] == "measured"
    assert span[measured].mean() < span[~measured].mean() < 1


def test_one_list_leads_with_countries_that_do_not_report(counts):
    lone = counts.tail(1).assign(year=2021)
    priorities = amr.estimate_prevalence(pd.concat([counts, lone])).priorities()
    best = priorities.best(8)
    assert priorities.title == "All pairs, 2019"
    assert not best["iso3"].isin(counts["iso3"]).any() and best["gain"].min() > 0
    assert best["iso3"][0] == priorities.table["iso3"][0]
    assert [t.get_text() for t in priorities.plot().axes[0].get_yticklabels()][:8] == list(
        best["country"]
    )


def test_one_list_goes_by_the_errors_that_the_intervals_show(estimates):
    # By the stepwise coefficients' errors alone, a tiny country with an odd profile would lead.
    best = estimates.priorities().best(5)
    assert (population(2019)[best["iso3"]] > 3e7).all()
    assert (estimates.priorities().table.head(5).eval("direct / total") > 0.2).all()


def test_forecasts_are_dashed_and_have_no_dots(fitted):
    lines = fitted.trend("B", "x", years=range(2016, 2024)).plot().axes[0].lines
    years = {
        (line.get_linestyle(), line.get_marker()): line.get_xdata()[
            np.isfinite(line.get_ydata())
        ].max()
        for line in lines
    }
    assert years == {("-", "None"): 2019, ("None", "o"): 2019, ("--", "None"): 2023}


def test_the_sdg_pairs_are_those_in_blood(counts):
    one = counts.query("pathogen == 'B' and year == 2019")
    pairs = [
        ("Escherichia coli", "Ceftriaxone", "BLOOD"),
        ("Escherichia coli", "Third-generation cephalosporins", "URINE"),
        ("Staphylococcus aureus", "Vancomycin", "BLOOD"),
    ]
    rows = pd.concat(
        one.assign(pathogen=p, antibiotic=a, specimen=s, resistant=one["resistant"] // k)
        for k, (p, a, s) in enumerate(pairs, 1)
    )
    assert [pair.antibiotic for pair in sdg_pairs(amr.estimate_prevalence(rows).survey)] == [
        "Ceftriaxone"
    ]


@pytest.mark.parametrize("measured", [True, False])
def test_a_brief_has_the_tables_figures_on_two_pages(fitted, tmp_path, measured):
    rows = fitted.table.query("year == 2019")
    iso3 = rows["iso3"][(rows["source"] == "measured") == measured].iloc[5]
    brief = fitted.brief(iso3)
    shown = ["pathogen", "antibiotic", "estimate", "lower", "upper", "trust"]
    own = rows[rows["iso3"] == iso3][shown].reset_index(drop=True)
    pd.testing.assert_frame_equal(brief.table[shown].sort_values(shown, ignore_index=True), own)
    assert (brief.table["width_after_survey"] < brief.table["width"]).all()
    brief.write(tmp_path / "a.pdf")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "a.pdf").read_bytes())) == 2
    brief.write(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert f"{own['estimate'][0]:.0%} (" in page and ("Never" in page) != measured


def test_a_brief_needs_estimates_and_a_known_format(fitted, tmp_path):
    with pytest.raises(amr.InputError, match="Taiwan has no estimates"):
        fitted.brief("TWN")
    with pytest.raises(amr.InputError, match="pdf"):
        fitted.brief("Kenya").write(tmp_path / "a.docx")
