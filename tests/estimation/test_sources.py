"""Several datasets, covariates and odd rows, on simulated counts whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import amrstats as amr
from amrstats.estimation.covariates import tidy_covariates
from amrstats.readers.table import read_data
from amrstats.reference.countries import population

KEYS = ["iso3", "year", "pathogen", "antibiotic"]
COUNTS = [*KEYS, "tested", "resistant"]
LIMITS = ["estimate", "lower", "upper"]


def resampled(rows, shift, seed=0):
    """The same countries, with their logits shifted."""
    truth = special.expit(special.logit(rows["truth"]) + shift)
    return rows.assign(
        truth=truth, resistant=np.random.default_rng(seed).binomial(rows["tested"], truth)
    )


def holds(effects, ratio):
    return ((effects["lower"] <= ratio) & (ratio <= effects["upper"])).tolist()


@pytest.fixture(scope="module")
def two_datasets(world):
    """An industry survey has twice the odds, and in half the countries takes over in 2018."""
    rows = world().query("seen")
    switching = rows["iso3"].isin(rows["iso3"].unique()[::2])
    public = rows[~switching | (rows["year"] < 2018)].assign(dataset="Public")
    industry = rows[switching & (rows["year"] > 2016)].assign(tested=300)
    industry = resampled(industry, np.log(2)).assign(dataset="Industry")
    counts = pd.concat([public, industry])[[*COUNTS, "dataset"]]
    return rows[switching], counts, amr.estimate_prevalence(counts)


def test_a_change_of_dataset_is_no_change_in_resistance(two_datasets):
    rows, _, fitted = two_datasets
    late = rows.query("year == 2019")
    found = late.join(fitted.predict(late[KEYS], "prevalence"))

    assert (fitted.reference, fitted.converged) == ("Public", True)
    assert abs(found.eval("estimate - truth").mean()) < 0.015
    assert found.eval("lower <= truth <= upper").mean() > 0.9
    assert set(fitted.table.merge(late[KEYS])["dataset"]) == {"Industry"}
    assert fitted.effects["term"].tolist() == ["Industry"] * 2
    assert fitted.effects["odds_ratio"].tolist() == pytest.approx([2, 2], rel=0.1)
    assert all(holds(fitted.effects, 2))


def test_another_reference_is_that_datasets_scale(two_datasets):
    rows, counts, fitted = two_datasets
    other = amr.estimate_prevalence(counts, reference="industry")
    asked = rows[KEYS].assign(dataset="Industry")

    assert (other.predict(rows[KEYS]) - fitted.predict(asked)).abs().mean() < 0.01
    assert all(holds(other.effects, 0.5))
    with pytest.raises(amr.InputError, match="Did you mean 'Industry'"):
        fitted.predict(asked.assign(dataset="Industri"))
    with pytest.raises(amr.InputError, match="name no datasets"):
        amr.estimate_prevalence(rows[COUNTS], reference="Public")
    with pytest.raises(amr.InputError, match="takes one dataset"):
        amr.estimate_prevalence(counts, method="stepwise")


def test_validation_predicts_each_count_on_its_own_datasets_scale(two_datasets):
    fitted = two_datasets[2]
    for rows in fitted.validate(folds=3, repeats=1).predictions, fitted.held_out:
        bias = rows.eval("estimate - observed").groupby(rows["dataset"]).mean()
        assert bias.abs().max() < 0.03


@pytest.mark.parametrize("copied", ["antibiotic", "dataset"])
def test_the_same_isolates_count_once(counts, copied):
    counts = counts.assign(dataset="First")
    series = counts.query("pathogen == 'B'")
    copies = [series.assign(**{copied: f"Other {k}"}) for k in range(3)]
    once, often = (amr.estimate_prevalence(pd.concat([counts, *more])) for more in ([], copies))

    pd.testing.assert_frame_equal(
        often.predict(once.table[KEYS], "prevalence"), once.table[LIMITS], atol=1e-3
    )
    if copied == "antibiotic":
        assert (often.predict(copies[0]) - once.predict(series)).abs().max() < 1e-3


def test_a_pair_is_still_measured_where_its_counts_repeat_another_pairs(counts):
    rows = counts.query("pathogen == 'B'").assign(pathogen="E. coli", antibiotic="Ceftriaxone")
    copy = rows[rows["iso3"].isin(rows["iso3"].unique()[:10])].assign(antibiotic="3GC")
    once, twice = (amr.estimate_prevalence(pd.concat([rows, *more])) for more in ([], [copy]))

    original = once.predict(rows, "prevalence")
    pd.testing.assert_frame_equal(twice.predict(rows, "prevalence"), original, atol=1e-3)
    assert (twice.predict(copy, "prevalence") - original).abs().max().max() < 0.02


def test_labels_of_one_indicator_are_one_pair_and_all_still_work(counts):
    rows = counts.query("pathogen == 'B'").assign(pathogen="S. aureus")
    first = rows.query("year < 2018").assign(antibiotic="Meticillin", dataset="A", specimen="Blood")
    second = rows.query("year >= 2018").assign(antibiotic="Oxacillin (MRSA)", dataset="B")
    both = pd.concat([first, second.assign(pathogen="Staphylococcus aureus")], ignore_index=True)
    with pytest.warns(amr.DataWarning, match="read 'Staphylococcus aureus' as"):
        fitted = amr.estimate_prevalence(both)

    assert len(fitted.survey.pairs) == 1
    assert (fitted.predict(both) - both.eval("resistant / tested")).abs().mean() < 0.03


def test_a_drug_is_informed_by_its_class_more_than_by_the_rest(world):
    rows = world().query("seen and pathogen == 'B'").assign(pathogen="E. coli")
    rng = np.random.default_rng(0)
    of_class = rows["iso3"].map({c: rng.normal(0, 0.8) for c in rows["iso3"].unique()})
    shifts = {"Ceftriaxone": of_class, "Cefotaxime": of_class, "Gentamicin": 0, "Meropenem": -1}
    every = pd.concat(
        [resampled(rows, s, k).assign(antibiotic=d) for k, (d, s) in enumerate(shifts.items())],
        ignore_index=True,
    )
    hidden = every["iso3"].isin(rows["iso3"].unique()[:20]) & (every["antibiotic"] == "Cefotaxime")
    fitted = amr.estimate_prevalence(every[~hidden][COUNTS])

    # Without the class, the error is about 0.1.
    assert (fitted.predict(every[hidden]) - every["truth"][hidden]).abs().mean() < 0.03


@pytest.fixture(scope="module")
def with_a_covariate(world):
    """Each unit of `use` raises the odds by 10%. A fifth of countries, and one year, lack it."""
    rows, rng = world(), np.random.default_rng(1)
    use = pd.Series(rng.normal(15, 6, 217), rows["iso3"].unique())
    rows["use"] = rows["iso3"].map(use) + 0.3 * (rows["year"] - 2018)
    rows = resampled(rows, np.log(1.1) * (rows["use"] - 15))
    table = rows[["iso3", "year", "use"]].drop_duplicates().query("year != 2017")
    table = table[~table["iso3"].isin(use.index[::5])]
    return rows, table, amr.estimate_prevalence(rows.query("seen")[COUNTS], covariates=table)


def test_a_covariate_is_recovered_and_narrows_the_intervals_where_it_is_known(with_a_covariate):
    rows, table, fitted = with_a_covariate
    unseen = rows.join(fitted.predict(rows[KEYS], "prevalence")).query("not seen")
    known = unseen["iso3"].isin(table["iso3"])

    assert all(holds(fitted.effects, 1.1))
    assert fitted.effects.eval("1.03 < lower and upper < 1.17").all()
    assert unseen.eval("lower <= truth <= upper").groupby(known).mean().min() > 0.88
    width = unseen.eval("upper - lower").groupby(known).mean()
    assert width[False] > 1.15 * width[True]
    assert any("'use' has no value for" in note for note in fitted.notes)


def test_what_if_follows_the_odds_ratio_and_says_that_it_is_an_association(with_a_covariate):
    rows, table, fitted = with_a_covariate
    row = rows.query("seen and pathogen == 'B' and year == 2019").merge(table).head(1)
    asked = pd.concat([row.assign(use=row["use"] + more) for more in (0, -5, 5, np.nan)])
    with pytest.warns(amr.DataWarning, match="associations"):
        found = fitted.predict(asked).to_numpy()

    assert found[[0, 3]] == pytest.approx(fitted.predict(row[KEYS]).item())
    assert np.diff(special.logit(found[1:3])).item() == pytest.approx(10 * np.log(1.1), rel=0.25)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="iso3"), "need a column 'iso3'"),
        (lambda t: t.drop(columns="use"), "0 covariates"),
        (lambda t: t.drop(columns="year"), "repeat a country"),
        (lambda t: t.assign(use="high"), "'use'"),
        (lambda t: t.assign(use=1), "does not vary"),
        (lambda t: t.assign(tested=t["use"]), "cannot be called"),
        (lambda t: "use.csv", "DataFrame"),
    ],
)
def test_bad_covariates(with_a_covariate, counts, change, message):
    with pytest.raises(amr.InputError, match=message):
        amr.estimate_prevalence(counts, covariates=change(with_a_covariate[1]))


def test_a_column_that_is_not_used_is_named(counts):
    with pytest.warns(amr.DataWarning, match="'consumption'.*covariates="):
        amr.estimate_prevalence(counts.assign(consumption=counts["year"] % 7))
    scores = amr.worldbank_components().scores.assign(consumption=1.0)
    with pytest.warns(amr.DataWarning, match="components have 'consumption'"):
        amr.estimate_prevalence(counts, scores)


def test_testing_bias_is_reported_and_taken_out(world):
    rows, rng = world().query("seen and pathogen == 'B'"), np.random.default_rng(2)
    tested = rows["iso3"].map({c: int(10 ** rng.uniform(2, 3.5)) for c in rows["iso3"].unique()})
    rate = np.log10(tested / rows["iso3"].map(population(2018)))
    biased = resampled(rows.assign(tested=tested), np.log(0.5) * (rate - rate.median()))[COUNTS]
    plain, adjusted = (amr.estimate_prevalence(biased, adjust=a) for a in (None, "testing"))

    assert holds(plain.testing_bias, 0.5) == holds(adjusted.effects, 0.5) == [True]
    assert plain.testing_bias["upper"].item() < 1
    errors = [(fit.predict(rows[KEYS]) - rows["truth"]).abs().mean() for fit in (plain, adjusted)]
    assert errors[1] < errors[0] / 2
    assert any("per million people: B" in note for note in adjusted.notes)


@pytest.mark.parametrize("year", [2017, 2019])
def test_a_swapped_row_is_named_and_does_not_spread(counts, year):
    row = counts.query(f"year == {year} and antibiotic == 'y' and 10 < resistant < 25").head(1)
    swapped = counts.copy()
    swapped.loc[row.index, "resistant"] = 200 - row["resistant"]
    with pytest.warns(amr.DataWarning, match=f"contradicted.*{row['iso3'].item()} {year}"):
        fitted = amr.estimate_prevalence(swapped)

    assert fitted.outliers[KEYS].to_numpy().tolist() == row[KEYS].to_numpy().tolist()
    rest, clean = counts.drop(row.index), amr.estimate_prevalence(counts)
    assert clean.outliers.empty
    assert (fitted.predict(rest) - clean.predict(rest)).abs().max() < 0.02


def test_a_lasting_step_is_no_outlier(counts):
    stepped = counts.copy()
    country = counts.query("antibiotic == 'y' and resistant < 20")["iso3"].iloc[0]
    series = (counts["iso3"] == country) & (counts["antibiotic"] == "y")
    stepped.loc[series & (counts["year"] > 2017), "resistant"] = 150
    assert amr.estimate_prevalence(stepped).outliers.empty


def test_the_confidence_interval_allows_for_isolates_in_clusters(world):
    rows = world(years=range(2012, 2020)).query("seen and pathogen == 'B'").assign(tested=1000)
    rows["truth"] = rows.groupby("iso3")["truth"].transform("mean")
    counts = resampled(rows, np.random.default_rng(3).normal(0, 0.3, len(rows)))[COUNTS]
    usual, course = (
        amr.estimate_prevalence(counts, interval=i) for i in ("prevalence", "confidence")
    )

    def coverage(found):
        return rows["truth"].between(found["lower"], found["upper"]).mean()

    assert coverage(usual.predict(rows, "prevalence")) < 0.6
    assert coverage(usual.predict(rows, "confidence")) > 0.92
    assert coverage(course.table.merge(rows[KEYS], how="right").set_axis(rows.index)) > 0.92
    assert {*usual.table["interval"], *course.table["interval"]} == {"prevalence", "confidence"}


def test_trends_level_off_and_intervals_keep_widening(world):
    rows = world().query("seen and pathogen == 'B'")
    rising = resampled(rows, 0.3 * (rows["year"] - 2018))[COUNTS]
    table = amr.estimate_prevalence(rising, years=[2019, 2021, 2035, 2045]).table
    table = table[table["last_measured"].notna()].assign(width=lambda t: t["upper"] - t["lower"])
    estimate, width = table.groupby("year")[["estimate", "width"]].mean().to_numpy().T

    assert estimate[1] > estimate[0] + 0.04
    assert abs(estimate[3] - estimate[2]) < 0.02
    assert (np.diff(width) > 0).all()


def test_saved_estimates_are_the_same(two_datasets, with_a_covariate, counts, tmp_path):
    scores = amr.worldbank_components().scores.iloc[:, :6]
    others = [
        amr.estimate_prevalence(
            counts.query("pathogen == 'B'"), scores, "stepwise", 2030, level=0.8, seed=3
        ),
        amr.estimate_prevalence(
            counts.assign(simulated=True), adjust="testing", interval="confidence"
        ),
    ]
    for fitted in two_datasets[2], with_a_covariate[2], *others:
        fitted.save(tmp_path / "estimates.amr")
        loaded = amr.load(tmp_path / "estimates.amr")
        rows = fitted.survey.counts[KEYS].assign(iso3="TCD")
        pd.testing.assert_frame_equal(*(x.predict(rows, "prevalence") for x in (loaded, fitted)))
        for name in "effects", "outliers":
            pd.testing.assert_frame_equal(getattr(loaded, name), getattr(fitted, name), atol=1e-6)
        assert (loaded.notes, repr(loaded)) == (fitted.notes, repr(fitted))
    pd.testing.assert_frame_equal(loaded.table, fitted.table)


def test_row_numbers_in_a_file_of_covariates_are_no_covariate(tmp_path):
    pd.DataFrame({"iso3": ["KEN", "UGA"], "use": [9, 12]}).to_csv(path := tmp_path / "use.csv")
    for table in pd.read_csv(path), read_data(path):
        assert list(tidy_covariates(table, [])) == ["iso3", "use"]
