import pandas as pd
import pytest

import amrstats as amr

COLUMNS = ["iso3", "year", "pathogen", "antibiotic", "tested", "resistant"]
LIMITS = ["estimate", "lower", "upper"]


@pytest.fixture(scope="module")
def validation(estimates):
    return estimates.validate(folds=3, repeats=2)


def test_a_fold_is_what_a_fit_without_its_countries_predicts(estimates, validation, counts):
    predictions = validation.predictions
    folds = predictions.groupby(["iso3", "repeat"])["fold"]
    assert (folds.nunique() == 1).all()
    assert (folds.first().unstack().nunique(axis=1) > 1).any()
    assert len(predictions) == 2 * len(counts)

    for rows in predictions.query("repeat == 1 and fold == 2"), validation.poorer:
        others = counts[~counts["iso3"].isin(rows["iso3"])]
        # These countries and years are among those that the packaged prior was learnt from.
        refitted = amr.estimate_prevalence(others, method=estimates.method, prior=False)
        expected = refitted.predict(rows, "count")
        pd.testing.assert_frame_equal(rows[LIMITS], expected, atol=1e-6)
    income = amr.datasets.countries().set_index("iso3")["income"]
    assert set(income[others["iso3"]]) == {"High income"}


def test_metrics_follow_their_definitions(validation):
    scores = validation.metrics.set_index("pathogen").loc["A"]
    repeats = [
        rows for _, rows in validation.predictions.query("pathogen == 'A'").groupby("repeat")
    ]

    def q2(rows, name):
        return 1 - ((rows["observed"] - rows[name]) ** 2).mean() / rows["observed"].var(ddof=0)

    assert scores["q2"] == pytest.approx(sum(q2(rows, "estimate") for rows in repeats) / 2)
    assert scores["q2_drug_only"] == pytest.approx(sum(q2(rows, "guess") for rows in repeats) / 2)
    covered = pd.concat(repeats).eval("lower <= observed <= upper").mean()
    assert scores["coverage"] == pytest.approx(covered)
    assert (
        scores[["r2", "slope", "bias", "belt_p_value", "moran_measured", "q2_poorer"]].notna().all()
    )
    assert len(validation.plot().axes) == 3
    assert [a.get_title("left") for a in validation.plot("calibration").axes] == ["A", "B"]


def test_selection_outside_the_folds_flatters_only_the_method_that_selects(estimates, validation):
    outside = estimates.validate(folds=3, repeats=2, selection="outside").overall["mse"]
    inside = validation.overall["mse"]
    assert outside < inside if estimates.method == "stepwise" else outside == inside


def test_processes_change_no_number(fitted):
    one, two = (fitted.validate(folds=2, repeats=1, n_jobs=n).metrics for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_a_pathogen_without_signal_is_named_in_the_report_and_on_its_map(world, tmp_path):
    known = world().query("seen and pathogen == 'A'")
    noise = world(1, signal=0).query("pathogen == 'B'").merge(known["iso3"].drop_duplicates())
    rows = pd.concat([known, noise.assign(pathogen="<b>$B$")])
    fitted = amr.estimate_prevalence(rows[COLUMNS])

    fitted.report(tmp_path / "report.html", validation=fitted.validate(repeats=1))

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no data of their own for &lt;b&gt;$B$." in page
    assert "<b>$B$" not in page
    for pathogen, warned in ("A", False), ("<b>$B$", True):
        texts = fitted.map(pathogen, "x").findobj(lambda artist: hasattr(artist, "get_text"))
        assert any("no better" in text.get_text() for text in texts) == warned


def test_too_few_countries_cannot_be_validated_and_the_report_says_so(counts, tmp_path):
    with pytest.warns(amr.DataWarning, match="not extended"):
        fitted = amr.estimate_prevalence(counts.head(4))
    with pytest.raises(amr.InputError, match="nothing to validate"):
        fitted.validate()
    fitted.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "could not be tested" in page
    assert "not extended to the world" in page


def test_the_report_says_how_much_lies_beyond_its_test(world, tmp_path):
    europe = amr.datasets.countries().query("subregion.str.contains('Europe')")["iso3"]
    rows = world().query("pathogen == 'B' and year == 2019").merge(europe)
    fitted = amr.estimate_prevalence(rows[COLUMNS])

    fitted.report(tmp_path / "report.html", validation=fitted.validate(repeats=1))

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    far = fitted.table.query("extrapolated")
    assert f"{len(far)} of {217 - len(rows)} are extrapolated" in page
    assert "usable" not in set(far["trust"])
    assert "a level and no trend" in page


def test_validating_and_reporting_leave_the_estimates_as_they_were(counts, tmp_path):
    fitted = amr.estimate_prevalence(counts.query("pathogen == 'B' and year == 2019"))
    pair = fitted.survey.pairs[0]
    before = fitted.table.copy(), fitted.caution(pair), list(fitted.notes)

    fitted.report(tmp_path / "report.html", validation=fitted.validate(folds=2, repeats=1))

    pd.testing.assert_frame_equal(fitted.table, before[0])
    assert (fitted.caution(pair), fitted.notes) == before[1:]
    assert "validation" not in vars(fitted)


def test_the_quick_check_is_close_to_refitting(counts, fitted):
    full = fitted.validate(repeats=1).predictions
    both = fitted.held_out.merge(full, on=COLUMNS)
    assert len(both) == len(counts)
    assert both.eval("abs(estimate_x - estimate_y)").mean() < 0.01
    assert both.eval("abs(upper_x - upper_y)").mean() < 0.02
    assert fitted.skill["beats_mean"].all()
