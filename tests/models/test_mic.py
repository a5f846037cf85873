from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import amrstats as amr
from amrstats.numerics.glm.dilutions import Dilutions

HERE = Path(__file__).parent / "r"
R = pd.read_csv(HERE / "mic_answers.csv").groupby(["case", "what"])["value"]


@pytest.fixture
def mics():
    return pd.read_csv(HERE / "mics.csv")


def creeping(rng, hospitals, each, slope_sd=0.0):
    hospital = np.repeat(np.arange(hospitals), each)
    year = rng.integers(-5, 6, len(hospital))
    level, trend = rng.normal([-1, 0.1], [5 * slope_sd, slope_sd], (hospitals, 2))[hospital].T
    true = rng.normal(level + trend * year, 1.2)
    step = np.ceil(true)
    mic = np.where(step <= -2, "<=0.25", np.where(step > 2, ">4", (2**step).astype(str)))
    return pd.DataFrame({"hospital": hospital, "year": 2018 + year, "mic": mic, "true": true})


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("plain", {}),
        ("weighted", {"weights": "w"}),
        ("scales", {"dispersion": "~ ward"}),
        ("clustered", {"cluster": "hospital"}),
    ],
)
def test_it_matches_survreg(case, options, mics):
    fit = amr.mic_model("mic ~ ward + year", mics, inference="asymptotic", **options)
    found = {
        "params": fit.params,
        "bse": fit.bse,
        "sigma": fit.predict_sigma().groupby(mics["ward"]).first().unique(),
        "llf": fit.llf,
        "predicted": fit.predict(mics[:5]),
    }
    for name, value in found.items():
        assert_allclose(value, R.get_group((case, name)), rtol=1e-6, err_msg=name)


def test_the_derivatives_hold_far_into_the_tails():
    lower, upper = np.tile([[-np.inf, 0, 2, -1], [-2, 1, np.inf, 3]], 5)
    family, eta, h = Dilutions(lower, upper), np.repeat([-25, -3, 0.4, 4, 25], 4), 1e-5
    tau = np.full(20, -0.2)
    at = family.terms(eta, tau)
    by_eta, by_tau = (
        (np.array(family.terms(eta + a, tau + b)) - family.terms(eta - a, tau - b)) / (2 * h)
        for a, b in ((h, 0), (0, h))
    )
    expected = by_eta[0], by_eta[1], by_tau[0], by_tau[1], by_tau[3]
    assert_allclose(at[1:], expected, rtol=1e-4, atol=1e-6)


def test_mics_may_be_written_in_any_usual_way(mics):
    typed = mics["mic"].replace({"<=0.25": "≤ 0,25", "0.5": "0.50 mg/L", ">2": ">=4", "1": "0.75"})
    expected = amr.mic_model("mic ~ year", mics).params
    assert_allclose(amr.mic_model("mic ~ year", mics.assign(mic=typed)).params, expected)


def test_intervals_cover_with_few_isolates():
    rng, hits = np.random.default_rng(0), []
    for _ in range(100):
        data = creeping(rng, 1, 40)
        fit, new = amr.mic_model("mic ~ year", data[:20]), data[20:]
        slope, limits = fit.conf_int().loc["year"], fit.predict(new, "prediction")
        within = new["true"].between(limits["lower"], limits["upper"]).mean()
        hits.append([slope["lower"] < 0.1 < slope["upper"], within])
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.04)


def test_a_random_intercept_is_integrated_out():
    data = creeping(np.random.default_rng(1), 8, 30, 0.15)
    fit = amr.mic_model("mic ~ year + (1 | hospital)", data)
    family, grid = fit.sample().problem.family, np.linspace(-6, 6, 601)
    eta = fit.predict(data, population=True).to_numpy()[:, None] + fit.re_sd * grid
    upper, lower = (
        stats.norm.cdf(end[:, None], eta, fit.sigma) for end in (family.upper, family.lower)
    )
    masses = pd.DataFrame(upper - lower).groupby(data["hospital"]).prod() * stats.norm.pdf(grid)
    assert fit.llf == pytest.approx(np.log(masses.sum(axis=1) * 0.02).sum(), abs=0.02)


@pytest.mark.parametrize("terms", ["year", "year + (1 + year | hospital)", "s(year)"])
def test_the_verbs_work_in_dilutions(terms, tmp_path):
    data = creeping(np.random.default_rng(2), 10, 60, 0.1)
    fit, years = amr.mic_model(f"mic ~ {terms}", data), {"year": (2015, 2020)}
    change, fold = (amr.contrast(fit, years, scale=scale) for scale in ("difference", "ratio"))
    means = amr.marginal_means(fit, at=years)
    assert change["estimate"][0] == pytest.approx(means["estimate"].diff()[1])
    assert_allclose(fold.iloc[:, :3], 2 ** change.iloc[:, :3])
    assert_allclose(fit.tidy(exponentiate=True)["estimate"], 2**fit.params)
    assert stats.kstest(fit.augment()["quantile_residual"], "norm").pvalue > 0.01
    assert np.log2(fit.simulate(20)).mean(axis=None) == pytest.approx(-0.5, abs=0.4)
    assert amr.anova(fit)["p_value"][1:].between(0, 1).all()
    assert amr.step(fit).aic <= fit.aic + 1e-9  # a refit of the same terms rounds differently
    metrics = amr.cross_validate(fit, folds=3, repeats=1).metrics
    assert metrics["q2"] > metrics["q2_baseline"]
    assert abs(metrics["bias"]) < 0.2
    fit.save(tmp_path / "fit")
    loaded = amr.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary()
    assert_frame_equal(loaded.predict(data, "prediction"), fit.predict(data, "prediction"))


def test_the_diagnostics_show_the_observed_distribution(mics):
    shown = amr.mic_model("mic ~ ward", mics).plot().axes[0].lines[1].get_ydata()
    assert_allclose(
        shown[[0, -1]], [(mics["mic"] == "<=0.25").mean(), (mics["mic"] != ">2").mean()]
    )


def test_a_table_of_isolates_needs_one_drug_and_no_year():
    isolates = amr.datasets.example_isolates()
    with pytest.raises(amr.InputError, match="antibiotics"):
        amr.mic_model("mic ~ year", isolates)
    rows = isolates[isolates["antibiotic"] == "Vancomycin"]
    with pytest.warns(amr.DataWarning, match="organisms"):
        amr.mic_model("mic ~ year", rows)
    fit = amr.mic_model("mic ~ year + organism", rows)
    assert_allclose(fit.predict(rows), fit.fittedvalues)


def test_two_populations_bring_a_warning(mics):
    mics["mic"] = np.resize(["<=0.06", "<=0.06", "0.125", "0.25", "16", ">32"], len(mics))
    with pytest.warns(amr.DataWarning, match="a wild type and a resistant group"):
        amr.mic_model("mic ~ year", mics)


def test_a_ward_below_the_panel_has_only_an_upper_limit(mics):
    low = mics["ward"] == "renal"
    mics.loc[low, "mic"] = "<=0.25"
    with pytest.warns(amr.DataWarning, match="lowest dilution where ward is 'renal'"):
        fit = amr.mic_model("mic ~ ward + year", mics)
    assert fit.llf == pytest.approx(amr.mic_model("mic ~ ward + year", mics[~low]).llf)
    estimate, lower, upper = amr.marginal_means(fit, "ward").iloc[2, 1:]
    assert estimate == lower == -np.inf < upper < -2


@pytest.mark.parametrize(
    ("values", "formula", "message"),
    [
        (["1", "2"], "mic ~ year", "two neighbouring dilutions"),
        (["<=1", ">8"], "mic ~ year", "too few different MICs"),
        (["1", "4", "4-Aug"], "mic ~ year", "spreadsheet's date"),
        (["S", "R"], "mic ~ year", "must hold MICs"),
        ([1, 2, 4], "log2(mic) ~ year", "as they were read"),
    ],
)
def test_what_cannot_be_modelled_is_refused(values, formula, message, mics):
    with pytest.raises(amr.InputError, match=message):
        amr.mic_model(formula, mics.assign(mic=np.resize(values, len(mics))))
