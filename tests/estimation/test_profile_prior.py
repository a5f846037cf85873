"""The packaged prior, and narrow or short real surveys."""

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.estimation.hierarchical import fit, profile_prior

NORDIC = ["DNK", "FIN", "ISL", "NOR", "SWE"]


def coverage(estimates, rows):
    found, observed = estimates.predict(rows, "count"), rows["resistant"] / rows["tested"]
    return observed.between(found["lower"] - 1e-12, found["upper"] + 1e-12).mean()


def test_it_holds_a_coefficient_for_each_feature_and_its_sources_share_no_year():
    first, second = profile_prior.sources().values()
    assert not {*first.years} & {*second.years}
    for source in first, second:
        assert {*map(len, source.coefficients.values())} == {profile_prior.features().shape[1]}


def test_the_data_can_overrule_it(world):
    rows = world(signal=-0.8)  # resistance falls with poverty
    fitted = amr.estimate_prevalence(rows.query("seen").drop(columns=["truth", "seen"]))
    unseen = rows.join(fitted.predict(rows, "prevalence")).query("not seen")
    assert np.corrcoef(unseen["estimate"], unseen["truth"])[0, 1] > 0.85
    assert unseen.eval("lower <= truth <= upper").mean() > 0.9


@pytest.mark.parametrize(
    ("later", "kept"),
    [(-10, ("GLASS",)), (0, ()), (1, ("ResistanceMap",)), (5, ("ResistanceMap", "GLASS"))],
)
def test_validation_drops_each_source_that_may_have_seen_the_counts(counts, later, kept):
    rows = counts.query("pathogen == 'B'")
    fitted = amr.estimate_prevalence(rows.assign(year=rows["year"] + later))
    assert fitted.fitted.blind().settings.prior == kept


def test_a_fit_that_runs_out_of_steps_says_so(counts, monkeypatch):
    monkeypatch.setattr(fit, "_MOST_STEPS", 1)
    with pytest.warns(amr.DataWarning, match="before it had converged"):
        assert not amr.estimate_prevalence(counts).converged


def test_a_tighter_stopping_rule_moves_no_estimate_by_a_point(counts, fitted, monkeypatch):
    usual = fitted.table["estimate"]
    monkeypatch.setattr(fit, "_LEAST_GAIN", 1e-4)
    assert (amr.estimate_prevalence(counts).table["estimate"] - usual).abs().max() < 0.01


def test_counts_that_hold_a_source_are_not_given_its_prior(shared):
    counts = pd.read_csv(shared / "data/country/glass/counts.csv").query("specimen == 'BLOOD'")
    held = {name: source.is_within(counts) for name, source in profile_prior.sources().items()}
    assert held == {"ResistanceMap": False, "GLASS": True}
    assert not profile_prior.sources()["GLASS"].is_within(counts[counts["iso3"].isin(NORDIC)])


@pytest.mark.filterwarnings("ignore:.*(not extended|contradicted):amrstats.errors.DataWarning")
def test_a_nordic_survey_covers_the_world(shared):
    counts = pd.read_csv(shared / "data/country/resistancemap/counts.csv")
    nordic = counts["iso3"].isin(NORDIC)
    fitted = amr.estimate_prevalence(counts[nordic], prior="GLASS")
    extended = fitted.coverage().query("extended")[["pathogen", "antibiotic"]]
    assert coverage(fitted, counts[~nordic].merge(extended).query("tested >= 30")) > 0.9


@pytest.mark.filterwarnings("ignore:.*none tested:amrstats.errors.DataWarning")
def test_far_forecasts_hold(shared):
    counts = amr.read_counts(shared / "data/country/ecdc/atlas_ecoli_fluoroquinolones.csv")
    past = counts.query("year <= 2005")
    ahead = counts[counts["iso3"].isin(past["iso3"])].query("year in (2015, 2020)")
    assert coverage(amr.estimate_prevalence(past, prior=False), ahead) > 0.85
