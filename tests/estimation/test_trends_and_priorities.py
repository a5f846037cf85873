import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.estimation.decisions.priorities import Errors
from amrstats.reference.countries import population

COLUMNS = ["iso3", "year", "pathogen", "antibiotic", "tested", "resistant"]


def weighted(rows, name):
    return np.average(rows[name], weights=population(rows["year"].iloc[0])[rows["iso3"]])


@pytest.mark.parametrize("by", [None, "income", "region"])
def test_trend_is_the_population_weighted_table(estimates, by):
    trend = estimates.trend("B", "x", by)
    rows = estimates.table.query("pathogen == 'B'").merge(amr.datasets.countries(), on="iso3")
    for line in trend.table.itertuples():
        members = rows[(rows["year"] == line.year) & (rows[by] == line.group if by else True)]
        assert line.estimate == pytest.approx(weighted(members, "estimate"))
        assert line.lower < line.estimate < line.upper
    assert len(trend.plot().axes) == (rows[by].nunique() if by else 1)
    assert by != "income" or "Unclassified" in set(trend.table["group"])


def test_increase_factor(estimates):
    kenya = estimates.table.query("pathogen == 'B' and iso3 == 'KEN'")["estimate"].to_numpy()
    factor = estimates.trend("B", "x").countries.set_index("iso3")["increase_factor"]["KEN"]
    assert kenya[0] * factor**3 == pytest.approx(kenya[-1])


def test_regional_intervals_cover_the_simulated_truth(world):
    region, held = amr.datasets.countries().set_index("iso3")["region"], []
    for seed in range(12):
        rows = world(seed, years=[2018])
        fitted = amr.estimate_prevalence(rows.query("seen")[COLUMNS])
        rows = rows.query("pathogen == 'B'")
        for line in fitted.trend("B", "x", "region").table.itertuples():
            truth = weighted(rows[rows["iso3"].map(region) == line.group], "truth")
            held.append(line.lower <= truth <= line.upper)
    assert np.mean(held) >= 0.9


def test_reductions_equal_adding_the_sample_to_the_precision():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 8))
    errors = Errors(root @ root.T, rng.uniform(0.5, 2, 6), rng.uniform(1, 2, 6))
    for country in range(6):
        precision = np.linalg.inv(errors.covariance)
        precision[country, country] += 1 / errors.sample_variance[country]
        after = np.linalg.inv(precision)
        np.testing.assert_allclose(errors.after_sampling(country).covariance, after)
        fall = errors.weight * (errors.covariance.diagonal() ** 0.5 - after.diagonal() ** 0.5)
        np.testing.assert_allclose(errors.reductions()[country], fall)


def test_stepwise_priorities_agree_with_refitting(counts):
    scores = amr.worldbank_components().scores.iloc[:, :7]
    rows = counts.query("pathogen == 'B'")
    fitted = amr.estimate_prevalence(rows, scores, "stepwise")
    assert fitted.selection["set_aside"][0] == ""
    latest = amr.add_components(fitted.table.query("year == 2019"), scores).set_index(
        "iso3", drop=False
    )
    top = fitted.priorities("B", "x").table.iloc[0]

    def errors(data):
        fit = amr.bbglm(fitted.selection["formula"][0], data, trials="tested")
        odds = fit.predict(latest, "confidence").eval("upper / (1 - upper) / lower * (1 - lower)")
        return np.log(odds)

    rows = amr.add_components(rows, scores)
    sample = latest.loc[[top["iso3"]]].assign(
        tested=30, resistant=lambda d: round(30 * d["estimate"])
    )
    before, after = errors(rows), errors(pd.concat([rows, sample[list(rows)]]))
    fall = (before - after) / before.sum()
    # The refit also lowers rho a little, since the new row lies exactly on the line.
    assert top["direct"] == pytest.approx(fall[top["iso3"]], rel=0.3)
    assert top["total"] == pytest.approx(fall.sum(), rel=0.5)


def test_the_best_set_beats_the_top_of_the_list(estimates):
    priorities = estimates.priorities("A", "x")
    best, table = priorities.best(8), priorities.table
    assert best["iso3"][0] == table["iso3"][0]
    assert best["iso3"].is_unique
    assert set(best["iso3"]) != set(table["iso3"][:8])

    errors = priorities._errors[0]
    for country in pd.Index(priorities._countries["iso3"]).get_indexer(table["iso3"][:8]):
        errors = errors.after_sampling(country)
    assert best["cumulative"].iloc[-1] > 1 - errors.each().sum()
    assert estimates.priorities("A", "x", clusters=4).table["cluster"].nunique() == 4
    assert len(priorities.plot().axes) == 3
    with pytest.raises(amr.InputError, match="217 countries"):
        priorities.best(300)


def test_by_population_favours_large_countries(fitted):
    best = fitted.priorities("A", "x", by_population=True).best(2)
    assert (population(2019)[best["iso3"]] > 1e8).all()
