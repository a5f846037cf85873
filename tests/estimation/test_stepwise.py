import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import amrstats as amr
from amrstats.estimation.stepwise.candidates import bhattacharyya


@pytest.fixture(scope="module")
def with_an_outlier(counts):
    rows = counts.query("pathogen == 'A'").copy()
    scores = amr.worldbank_components().scores.iloc[:, :6]
    richest = amr.add_components(rows, scores).eval("abs(pc1)").idxmax()
    odd = rows["iso3"] == rows.loc[richest, "iso3"]
    rows.loc[odd, "resistant"] = 198 * (rows.loc[odd, "resistant"].mean() < 50) + 1
    fitted = amr.estimate_prevalence(rows, scores, "stepwise")
    return amr.add_components(rows, scores), fitted, rows.loc[richest, "iso3"]


def test_each_candidate_is_what_the_formula_verbs_give(with_an_outlier):
    rows, fitted, outlier = with_an_outlier
    assert fitted.candidates["set_aside"].tolist()[:2] == ["", outlier]

    for candidate in fitted.candidates.itertuples():
        kept = rows[~rows["iso3"].isin(candidate.set_aside.split(", "))]
        fit = amr.bbglm(candidate.formula, kept, trials="tested")
        full = "resistant ~ pc1 + pc2 + pc3 + pc4 + year + I(year**2) + antibiotic"
        assert candidate.aic == pytest.approx(fit.aic)
        assert candidate.aic == pytest.approx(amr.step(amr.bbglm(full, kept, trials="tested")).aic)
        distance = amr.cooks_distance(fit, groups="iso3").max()
        assert candidate.largest_cooks_distance == pytest.approx(distance, rel=1e-3)
        p = len(fit.params)
        assert candidate.cutoff == pytest.approx(stats.f.median(p, candidate.countries - p))
    assert candidate.largest_cooks_distance <= candidate.cutoff


def test_estimates_and_the_papers_interval_are_the_chosen_regressions(with_an_outlier):
    rows, fitted, _ = with_an_outlier
    chosen = fitted.selection.iloc[0]
    assert chosen["bhattacharyya"] == fitted.candidates["bhattacharyya"].max()
    assert 0.8 < chosen["rank_stability"] <= 1
    kept = rows[~rows["iso3"].isin(chosen["set_aside"].split(", "))]
    new = amr.add_components(fitted.table.query("source == 'estimated'"))

    expected = amr.bbglm(chosen["formula"], kept, trials="tested").predict(new, "confidence")

    np.testing.assert_allclose(new["estimate"], expected["estimate"], rtol=1e-4)
    papers = fitted.predict(new, "coefficients")
    np.testing.assert_allclose(papers["upper"], new["coefficient_upper"])
    np.testing.assert_allclose(special.logit(papers), special.logit(expected), atol=0.08)
    assert new.eval("upper - lower > 2 * (coefficient_upper - coefficient_lower)").mean() > 0.95


def test_bhattacharyya_is_the_overlap_of_the_densities():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 1, (50, 1)), rng.normal(2, 3, (70, 1))
    one, two = (stats.norm(rows.mean(), rows.std(ddof=1)) for rows in (first, second))
    overlap, _ = integrate.quad(lambda x: np.sqrt(one.pdf(x) * two.pdf(x)), -30, 30)
    assert bhattacharyya(first, second) == pytest.approx(overlap, rel=1e-4)


def test_a_small_survey_of_rare_resistance_is_not_fitted_exactly(shared):
    file = shared / "data/country/glass/raw/2017-2020_blood_acinetobacter_colistin.csv"
    table = amr.estimate_prevalence(amr.read_counts(file), method="stepwise").table
    assert table.query("source == 'estimated'")["estimate"].between(0.001, 0.2).mean() > 0.95


def test_a_drug_with_no_resistance_leaves_the_other_drugs_model_as_it_was(counts):
    varied = counts.query("pathogen == 'B'")
    both = pd.concat([varied, varied.assign(antibiotic="never", resistant=0)])
    scores = amr.worldbank_components().scores.iloc[:, :7]
    alone, beside = (amr.estimate_prevalence(rows, scores, "stepwise") for rows in (varied, both))

    pd.testing.assert_frame_equal(beside.candidates, alone.candidates)
    assert beside.table.query("antibiotic == 'never'")["estimate"].max() < 0.001
