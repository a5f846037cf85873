"""What holds for every kind of fit."""

import json
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import amrstats as amr
from amrstats.models.fits import INTERVALS
from amrstats.models.regression import estimate_model
from amrstats.storage import Saved

SAVED = Path(__file__).parent / "saved"
DATA = pd.read_csv(Path(__file__).parents[1] / "cases" / "models" / "random_intercept.csv")
DATA.index = DATA.index[::-1] * 3
DATA["w"], DATA["base"] = 1 + np.arange(len(DATA)) % 3, DATA["pc1"] ** 2 / 10
DATA["sir"] = np.where(DATA["resistant"] % 3 == 0, "R", "S")
DATA["intrinsic"] = DATA["resistant"].mask(DATA["antibiotic"] == "ampicillin", DATA["tested"])
DATA["pair"] = np.arange(len(DATA)) // 2
DATA["paired"] = (DATA["pair"] % 3 == 0) ^ (np.arange(len(DATA)) % 7 == 0)
DATA["even"] = np.rint(DATA["tested"] * 0.3)


def bb(terms, response="resistant", fitter="bbglm", **options):
    return lambda: getattr(amr, fitter)(f"{response} ~ pc1 + {terms}", DATA, "tested", **options)


KINDS = {
    "plain": bb("antibiotic + year + I(year**2)"),
    "boundary": bb("(1 | country)", "even"),
    "dispersion": bb("ns(year, 2)", dispersion="~ antibiotic", link="probit"),
    "weighted": bb("antibiotic", weights="w", offset="base", link="cloglog"),
    "ridge": bb("antibiotic", penalty=5),
    "clustered": bb("poly(year, 2)", cluster="country"),
    "random": bb("antibiotic + (1 | country)"),
    "aliased": bb("I(2 * pc1)"),
    "separated": bb("antibiotic", "intrinsic"),
    "stepped": lambda: amr.step(bb("antibiotic + base")()),
    "logistic": lambda: amr.logistic("sir ~ pc1 + antibiotic", DATA),
    "quadrature": lambda: amr.logistic("paired ~ pc1 + (1 | pair)", DATA),
    "firth": lambda: amr.logistic("sir ~ pc1 + factor(year)", DATA, firth=True),
    "bayes": bb("antibiotic + year + I(year**2)", "intrinsic", fitter="bayes_bbglm"),
    "bayes_random": bb(
        "(1 | country)",
        fitter="bayes_bbglm",
        dispersion="~ antibiotic",
        weights="w",
        offset="base",
        link="probit",
    ),
    "bayes_logistic": lambda: amr.bayes_logistic("sir ~ pc1 + antibiotic", DATA),
}


@cache
def fitted(kind):
    if warning := {"aliased": "Aliased", "separated": "Separation"}.get(kind):
        with pytest.warns(amr.DataWarning, match=warning):
            return KINDS[kind]()
    return KINDS[kind]()


@pytest.fixture(params=KINDS)
def fit(request):
    before = DATA.copy()
    yield fitted(request.param)
    assert_frame_equal(DATA, before)


def test_tables_agree_with_attributes(fit):
    tidy, glance = fit.tidy().set_index("term"), fit.glance()
    assert list(tidy) == ["estimate", "std_error", "statistic", "p_value", "lower", "upper"]
    assert_allclose(
        tidy[["estimate", "std_error", "p_value"]].T, [fit.params, fit.bse, fit.pvalues]
    )
    assert_allclose(tidy[["lower", "upper"]], fit.conf_int())
    finite = np.isfinite(fit.params)
    assert_allclose(np.sqrt(np.diag(fit.cov_params()))[finite], fit.bse[finite])
    assert ((tidy["lower"] < tidy["estimate"]) & (tidy["estimate"] < tidy["upper"]))[finite].all()
    assert len(glance) == 1
    assert glance["converged"][0]
    assert glance["aic"][0] == pytest.approx(2 * fit.n_params - 2 * fit.llf)
    assert glance["bic"][0] == pytest.approx(np.log(fit.nobs) * fit.n_params - 2 * fit.llf)
    assert all(name in fit.summary() and name in fit._repr_html_() for name in fit.params.index)


def test_intervals_are_ordered_and_widen(fit):
    tables = [fit.predict(DATA, interval, trials=10**7) for interval in INTERVALS]
    for table in tables:
        assert list(table) == ["estimate", "lower", "upper"]
        assert table.index.equals(DATA.index)
        assert_allclose(table["estimate"], fit.predict(DATA))
        ladder = table.assign(zero=0, one=1)[["zero", "lower", "estimate", "upper", "one"]]
        assert (np.diff(ladder) >= 0).all()
    widths = [table["upper"] - table["lower"] for table in tables]
    assert (np.diff(widths, axis=0) > -1e-6).all()
    narrow = fit.predict(DATA, "confidence", level=0.8)
    assert (narrow["upper"] - narrow["lower"] < widths[0]).all()
    assert fit.predict(DATA[:0], "count").shape == (0, 3)


def test_augment_and_simulate(fit):
    augmented, draws = fit.augment(), fit.simulate(200)
    assert augmented.index.equals(DATA.index)
    assert_allclose(augmented["fitted"], fit.fittedvalues)
    assert np.isfinite(augmented.filter(like="_residual")).all(axis=None)
    assert_frame_equal(draws, fit.simulate(200))
    assert not draws.equals(fit.simulate(200, seed=1))
    shares = draws.mean(axis=1) / fit.sample().problem.trials
    assert shares.mean() == pytest.approx(fit.fittedvalues.mean(), abs=0.02)


def test_verbs(fit):
    means = amr.marginal_means(fit, by="year")
    assert list(means) == ["year", "estimate", "lower", "upper"]
    assert means["estimate"].between(means["lower"], means["upper"], "neither").all()
    ends, values = amr.marginal_means(fit, at={"pc1": [-1, 1]})["estimate"], {"pc1": (-1, 1)}
    for scale, expected in (("difference", ends[1] - ends[0]), ("ratio", ends[1] / ends[0])):
        estimate, lower, upper, p_value = amr.contrast(fit, values, scale=scale).iloc[0]
        assert lower < estimate < upper
        assert estimate == pytest.approx(expected, rel=0.05, abs=0.003)
        assert (p_value > 0.05) == (lower < (scale == "ratio") < upper)
    assert amr.regression_table({"fit": fit}).estimates["term"].tolist() == list(fit.params.index)
    validation = amr.cross_validate(fit, groups="country", folds=3, repeats=1)
    assert validation.predictions["estimate"].between(0, 1).all()
    assert np.isfinite(validation.metrics[["q2", "mse"]]).all()


def test_a_loaded_fit_is_the_same_without_its_rows(fit, tmp_path):
    fit.save(tmp_path / "fit.amr", groups=fit.spec.group == "pair")
    loaded, saved = amr.load(tmp_path / "fit.amr"), Saved.read(tmp_path / "fit.amr")
    assert loaded.summary() == fit.summary()
    assert_frame_equal(loaded.predict(DATA, "count"), fit.predict(DATA, "count"))
    assert_frame_equal(loaded.augment(DATA), fit.augment())
    assert all(len(DATA) not in array.shape for array in saved.arrays.values())
    with pytest.raises(amr.InputError, match="data="):
        loaded.augment()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "bayes" not in kind])
@pytest.mark.filterwarnings("ignore:Aliased|Separation")
def test_files_of_format_1_still_load(kind):
    loaded = amr.load(SAVED / f"{kind}.amr")
    same = estimate_model(fitted(kind).spec, fitted(kind).sample(), inference="asymptotic")
    assert loaded.inference == "asymptotic"
    assert_allclose(loaded.predict(DATA, "prevalence"), same.predict(DATA, "prevalence"), atol=1e-5)


@pytest.mark.parametrize("place", ["mean", "response", "offsets", "trials"])
def test_a_file_cannot_bring_code(place, tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    with zipfile.ZipFile(SAVED / "plain.amr") as old, zipfile.ZipFile(tmp_path / "f", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        model = manifest["settings"]["model"]
        mean = json.loads(json.dumps(model["mean"]).replace('"pc1"', json.dumps(code)))
        model[place] = {"mean": mean, "trials": code}.get(place, [code])
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    with pytest.raises(amr.InputError, match=r"open\(\) is not a function"):
        amr.load(tmp_path / "f")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("edit", [{"reference": "x"}, {"levels": [[1], 2, 3]}, {"levels": [1] * 3}])
def test_a_file_with_impossible_levels_is_refused(edit, tmp_path):
    saved = Saved.read(SAVED / "dispersion.amr")
    saved.settings["model"]["dispersion"]["factors"]["antibiotic"].update(edit)
    saved.write(tmp_path / "f")
    with pytest.raises(amr.InputError, match=r"level|damaged"):
        amr.load(tmp_path / "f")


def test_an_effect_plot_tells_many_drugs_apart():
    data = DATA.assign(drug=[f"drug{i % 11}" for i in range(len(DATA))])
    fit = amr.bbglm("resistant ~ year + drug", data, trials="tested")
    lines = fit.plot("effect", ["year", "drug"]).axes[0].lines
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == 11


def test_a_damaged_file_is_refused(tmp_path):
    for name in Saved.read(SAVED / "random.amr").arrays:
        saved = Saved.read(SAVED / "random.amr")
        saved.arrays[name] = np.zeros((17, 2, 1))
        saved.write(tmp_path / "f")
        with pytest.raises(amr.InputError, match="damaged"):
            amr.load(tmp_path / "f")


@pytest.mark.parametrize("kind", ["separated", "firth"])
def test_plots_show_the_fits_numbers(kind):
    fit = fitted(kind)
    points = fit.plot().axes[1].collections[1].get_offsets()
    assert_allclose(points[:, 1], np.sort(fit.residuals("quantile")))
    labels = [label.get_text() for label in fit.plot("coefficients").axes[0].get_yticklabels()]
    assert [label.removesuffix(" (separated)") for label in labels] == list(fit.params.index[1:])
    line = fit.plot("effect", "pc1").axes[0].lines[0]
    assert_allclose(line.get_ydata(), amr.marginal_means(fit, "pc1")["estimate"])


def test_a_model_of_nothing_but_an_offset():
    fit = amr.logistic("sir ~ 0 + offset(base)", DATA)
    assert_allclose(fit.predict(), 1 / (1 + np.exp(-DATA["base"])))
    with pytest.raises(amr.InputError, match="finite coefficient"):
        amr.cooks_distance(fit)


def test_users_text_stays_text_in_html():
    data = DATA.replace({"gentamicin": "z<script>"})
    html = amr.bbglm("resistant ~ antibiotic", data, trials="tested").summary()._repr_html_()
    assert "z&lt;script&gt;" in html
    assert "<script>" not in html
