import numpy as np
import pandas as pd
import pytest

import amrstats as amr

KEYS = ["iso3", "year", "pathogen", "antibiotic"]
METHODS = pytest.mark.parametrize("method", ["hierarchical", "stepwise"])


def test_table_has_every_economy_and_keeps_every_count(estimates, counts):
    table = estimates.table
    assert list(table)[:13] == [
        *("iso3", "country", "year", "pathogen", "antibiotic", "estimate", "lower", "upper"),
        *("tested", "resistant", "source", "last_measured", "extrapolated"),
    ]
    assert len(table) == 217 * 4 * 3
    assert table.eval("0 <= lower <= estimate <= upper <= 1").all()
    measured = table.query("source == 'measured'")
    assert len(measured.merge(counts)) == len(measured) == len(counts)
    assert (measured["last_measured"] == 2019).all()
    assert not measured["extrapolated"].any()
    assert table.query("source == 'estimated'")["last_measured"].isna().all()


def test_predict_agrees_with_the_table_on_the_rows_own_index(estimates):
    rows = estimates.table.sample(300, random_state=0).assign(tested=40)
    rows.index = rows.index % 7

    found = estimates.predict(rows, "prevalence")

    pd.testing.assert_frame_equal(found, rows[["estimate", "lower", "upper"]])
    pd.testing.assert_series_equal(estimates.predict(rows[KEYS]), found["estimate"])
    kinds = "confidence", "prevalence", "count"
    widths = [estimates.predict(rows, kind).eval("upper - lower").mean() for kind in kinds]
    assert widths[0] < widths[1] < widths[2]


def test_predict_with_gaps_and_mistakes(estimates):
    rows = pd.DataFrame({"country": ["Kenya", None, "Taiwan"], "year": 2018})
    rows = rows.assign(pathogen="a", antibiotic="X")
    with pytest.warns(amr.DataWarning, match="1 rows have no estimate"):
        assert estimates.predict(rows).isna().tolist() == [False, True, True]
    assert estimates.predict(rows.head(0), "prevalence").shape == (0, 3)
    with pytest.raises(amr.InputError, match="no antibiotic 'z' for A"):
        estimates.predict(rows.assign(antibiotic="z"))
    with pytest.raises(amr.InputError, match="'tested'"):
        estimates.predict(rows, "count")


@pytest.mark.parametrize(("method", "most"), [("hierarchical", 0.4), ("stepwise", 0.9)])
def test_simulated_truth_in_unseen_countries_is_covered(world, method, most):
    parts = []
    for seed in range(6):
        rows = world(seed)
        fitted = amr.estimate_prevalence(
            rows.query("seen")[[*KEYS, "tested", "resistant"]], method=method
        )
        parts.append(rows.join(fitted.predict(rows, "prevalence")))
    unseen = pd.concat(parts).query("not seen")

    assert 0.92 <= unseen.eval("lower <= truth <= upper").mean() <= 0.99
    guess = unseen.groupby(KEYS[2:])["truth"].transform("mean")
    error = unseen.eval("(estimate - truth) ** 2").mean()
    assert error < most * ((guess - unseen["truth"]) ** 2).mean()
    assert 0.92 <= pd.concat(parts).query("seen").eval("lower <= truth <= upper").mean() <= 0.98


def test_rare_resistance_is_not_inflated_by_small_samples(counts):
    resistant = np.random.default_rng(0).binomial(20, 0.005, len(counts))
    table = amr.estimate_prevalence(counts.assign(tested=20, resistant=resistant)).table
    # An empirical logit or probit would put 0 of 20 at about 2%.
    assert table.query("source == 'measured'")["estimate"].mean() == pytest.approx(0.005, abs=0.002)


@METHODS
@pytest.mark.filterwarnings("ignore:.*contradicted:amrstats.errors.DataWarning")
def test_a_large_count_holds_its_estimate_however_odd(counts, method):
    steady = counts.assign(tested=1000, resistant=100)
    steady.loc[[3, 200], "resistant"] = [500, 140]
    table = amr.estimate_prevalence(steady, method=method).table
    assert table.eval("abs(estimate - resistant / tested)").max() <= 0.03


@METHODS
@pytest.mark.parametrize("share", [0, 1])
def test_a_drug_with_one_outcome_only(counts, method, share):
    counts = counts.copy()
    counts.loc[counts["antibiotic"] == "y", "resistant"] = 200 * share
    table = amr.estimate_prevalence(counts, method=method).table
    assert table.eval("0 <= lower <= estimate <= upper <= 1").all()
    assert (table.query("antibiotic == 'y'")["estimate"] - share).abs().median() < 0.005


@METHODS
def test_taiwan_keeps_its_measurements_and_is_never_china(counts, method):
    taiwan = counts.head(1).assign(iso3="TWN", tested=5000, resistant=4500)
    alone = taiwan.assign(pathogen="C")
    with pytest.warns(amr.DataWarning, match="no profile.*TWN"):
        fitted = amr.estimate_prevalence(pd.concat([counts, taiwan, alone]), method=method)

    rows = fitted.table.query("iso3 == 'TWN'")
    assert len(rows) == 8
    assert rows.query("source == 'measured'")["estimate"].tolist() == pytest.approx(
        [0.9] * 2, abs=0.01
    )
    assert fitted.table.query("iso3 == 'CHN'")["tested"].ne(5000).all()
    assert any("TWN" in note for note in fitted.notes)


@METHODS
@pytest.mark.parametrize(("countries", "places"), [(1, 1), (4, 4), (5, 217)])
@pytest.mark.filterwarnings("ignore:.*fewer than 5 countries:amrstats.errors.DataWarning")
def test_five_countries_are_needed_to_speak_of_the_world(counts, method, countries, places):
    few = counts.head(countries)
    fitted = amr.estimate_prevalence(few, method=method)

    assert fitted.table["iso3"].nunique() == fitted.coverage()["covered"][0] == places
    assert fitted.table["estimate"].notna().all()
    assert fitted.predict(few.head(1).assign(iso3="TCD")).isna().all() == (countries < 5)
    assert any("not extended" in note for note in fitted.notes) == (countries < 5)


def test_extrapolated_marks_unlike_countries_and_other_years(world):
    europe = amr.datasets.countries().query("subregion.str.contains('Europe') and iso3 != 'AUT'")
    rows = world().merge(europe["iso3"])[[*KEYS, "tested", "resistant"]]
    table = amr.estimate_prevalence(rows, years=[2019, 2030]).table
    marked = table.query("pathogen == 'B'").set_index(["year", "iso3"])

    assert marked.loc[2019, "extrapolated"][["TCD", "IND", "AUT", "FRA"]].tolist() == [1, 1, 0, 0]
    assert marked.loc[2030, "extrapolated"].all()
    widths = marked.eval("upper - lower")
    assert widths[2030, "FRA"] > 2 * widths[2019, "FRA"]


def test_row_order_and_the_scores_units_change_nothing(counts, fitted):
    before = counts.copy()
    scores = amr.worldbank_components().scores
    scaled = scores.assign(**{name: 7 - 100 * scores[name] for name in scores.columns[2:]})
    other = amr.estimate_prevalence(counts.sample(frac=1, random_state=1), scaled)
    pd.testing.assert_frame_equal(other.table, fitted.table, atol=1e-6)
    pd.testing.assert_frame_equal(counts, before)


@METHODS
def test_specimens_are_kept_apart_and_must_be_named(counts, method):
    blood = counts.query("pathogen == 'B'").assign(specimen="blood")
    urine = blood.assign(specimen="urine", resistant=blood["resistant"] // 4)
    fitted = amr.estimate_prevalence(pd.concat([blood, urine]), method=method)

    trends = [fitted.trend("B", "x", specimen=s).table["estimate"] for s in ("Blood", "urine")]
    assert (trends[0] > 3 * trends[1]).all()
    for call in (fitted.map, fitted.trend, fitted.priorities):
        with pytest.raises(amr.InputError, match="several kinds of specimen"):
            call("B", "x")
    with pytest.raises(amr.InputError, match="several kinds of specimen"):
        fitted.predict(blood.drop(columns="specimen"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "stepwize"}, "Did you mean 'stepwise'"),
        ({"years": []}, "empty"),
        ({"years": 2100}, "limit is 60 years"),
        ({"years": "last"}, "one year"),
        ({"level": 95}, "between 0 and 1"),
        ({"components": "wdi.csv"}, "DataFrame"),
    ],
)
def test_bad_arguments(counts, options, message):
    with pytest.raises(amr.InputError, match=message):
        amr.estimate_prevalence(counts, **options)


@pytest.mark.filterwarnings("ignore:.*(not extended|contradicted):amrstats.errors.DataWarning")
def test_resistancemap(shared):
    counts = amr.read_counts(shared / "data/country/resistancemap/resist_data.csv")
    fitted = amr.estimate_prevalence(counts)

    measured, coverage = fitted.table.query("source == 'measured'"), fitted.coverage()
    assert (len(measured), len(coverage)) == (11_344, 83)
    assert len(coverage.query("covered >= 210 and population_covered >= 0.99")) == 53
    assert measured.query("tested >= 1000").eval("abs(estimate - resistant / tested)").max() < 0.03
    fit = amr.bbglm(
        "resistant ~ pc1 + year + I(year**2)", amr.add_components(counts), trials="tested"
    )
    assert fit.converged


@pytest.mark.filterwarnings("ignore:.*(not extended|contradicted):amrstats.errors.DataWarning")
def test_forecasts_from_two_years_are_covered(shared):
    counts = pd.read_csv(shared / "data/country/resistancemap/counts.csv")
    estimates = amr.estimate_prevalence(counts.query("2009 <= year <= 2010"))
    ahead = counts.query("2011 <= year <= 2013 and tested >= 30")
    ahead = ahead.merge(
        estimates.survey.counts[["iso3", "pathogen", "antibiotic"]].drop_duplicates()
    )
    limits, observed = estimates.predict(ahead, "count"), ahead["resistant"] / ahead["tested"]
    assert 0.93 < observed.between(limits["lower"], limits["upper"]).mean() < 0.97


def test_the_mark_of_simulated_counts_and_their_notes_survive():
    counts = amr.datasets.example_counts().query("year == 2020 and antibiotic == 'Carbapenems'")
    merged = counts.merge(counts[["iso3"]].drop_duplicates())  # a merge drops attrs
    merged.attrs["notes"] = ["From the reader."]
    fitted = amr.estimate_prevalence(merged)

    assert fitted.simulated
    for table in fitted.table, fitted.coverage(), amr.add_components(merged):
        assert table["simulated"].all()
        assert table.attrs["simulated"]
        assert "From the reader." in table.attrs["notes"]


def test_a_pair_is_found_in_any_spelling(estimates):
    assert estimates.survey.find(" a.", "X ") == ("A", "x", None)
