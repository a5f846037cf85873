import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import amrstats as amr
from amrstats.models.bayes import sampling
from amrstats.models.bayes.posterior import Draws, Settings, complaint, diagnose, worth_repeating


def test_the_posterior_and_its_predictions_match_quadrature():
    data = pd.DataFrame({"resistant": [0, 3, 1, 9, 0, 2], "tested": 20})
    fit = amr.bayes_bbglm("resistant ~ 1", data, "tested", draws=4000)
    eta, tau = (a.ravel() for a in np.meshgrid(np.linspace(-6, 3, 90), np.linspace(-12, 4, 90)))
    a, b = special.expit(eta) * np.exp(-tau), special.expit(-eta) * np.exp(-tau)
    mass = stats.betabinom.pmf(data[["resistant"]], 20, a, b).prod(axis=0)
    mass *= stats.norm.pdf(eta, 0, 2.5) * stats.norm.pdf(tau, -3, 2)
    mass /= mass.sum()
    assert fit.params["Intercept"] == pytest.approx(mass @ eta, abs=0.02)
    assert fit.bse["Intercept"] ** 2 == pytest.approx(np.cov(eta, aweights=mass), rel=0.08)
    assert fit.draws.dispersion.mean() == pytest.approx(mass @ tau, abs=0.05)
    assert fit.prob_exceeds(0.3)[0] == pytest.approx(mass @ stats.beta.sf(0.3, a, b), abs=0.012)
    limits = fit.predict(data[:1], "prevalence", level=0.8).iloc[0, 1:]
    assert_allclose([mass @ stats.beta.cdf(x, a, b) for x in limits], [0.1, 0.9], atol=0.01)
    below = np.cumsum(stats.betabinom.pmf(np.arange(21)[:, None], 20, a, b) @ mass)
    limits = fit.predict(data[:1], "count", level=0.8).iloc[0, 1:]
    # A step of this distribution lies within Monte Carlo error of 0.9, so either side is right.
    assert_allclose(below[7], 0.9, atol=0.005)
    assert limits.tolist() in ([0, 7 / 20], [0, 8 / 20])
    limits = fit.predict(data[:1], "count", level=0.7).iloc[0, 1:]
    assert_allclose(limits, np.searchsorted(below, [0.15, 0.85]) / 20)


def test_weak_priors_agree_with_maximum_likelihood(mixed, counts):
    likeliest = amr.bbglm(mixed.formula, counts, "tested")
    assert mixed.converged
    assert ((mixed.params - likeliest.params).abs() < 0.25 * likeliest.bse).all()
    assert_allclose(mixed.bse, likeliest.bse, rtol=0.2)
    assert (mixed.predict() - likeliest.predict()).abs().mean() < 0.005


def test_real_counts_with_a_raw_year_and_an_always_resistant_drug(shared):
    counts = amr.read_counts(shared / "data" / "country" / "resistancemap" / "counts.csv")
    data = amr.add_components(counts[counts["pathogen"] == "Enterobacter aerogenes/cloacae"])
    terms = " + ".join(f"pc{i}" for i in range(1, 31))
    formula = f"resistant ~ {terms} + year + I(year**2) + antibiotic + (1 | iso3)"
    data["resistant"] = data["tested"].where(data["antibiotic"] == "Polymyxins", data["resistant"])
    assert amr.bayes_bbglm(formula, data, "tested").converged


@pytest.mark.parametrize("drug", ["ampicillin", "gentamicin", None])
@pytest.mark.parametrize("share", [0, 1])
def test_every_isolate_resistant_or_none(counts, drug, share):
    data = counts[:60].copy()
    chosen = (data["antibiotic"] == drug) | (drug is None)
    data.loc[chosen, "resistant"] = share * data["tested"]
    fit = amr.bayes_bbglm("resistant ~ antibiotic + year + I(year**2)", data, "tested")
    assert fit.converged
    assert_allclose(fit.predict()[chosen], share, atol=0.02)
    assert f"{'Every' if share else 'No'} isolate is resistant" in fit.summary()


def test_a_predictor_that_separates_isolates():
    data = pd.DataFrame({"age": range(40), "sir": ["S"] * 25 + ["I"] * 5 + ["R"] * 10})
    fit = amr.bayes_logistic("sir ~ age", data, intermediate="resistant")
    assert fit.converged
    assert fit.predict()[22] < 0.5 < fit.predict()[27]


@pytest.mark.parametrize("groups", [1, 2])
def test_few_groups_make_no_funnel(counts, groups):
    data = counts[counts["country"].isin(counts["country"].unique()[:groups])]
    fit = amr.bayes_bbglm("resistant ~ 1 + (1 | country)", data, "tested")
    assert fit.converged
    assert "rests mostly on its prior" in " ".join(fit.notes)


def test_aliased_columns_lean_on_their_priors(counts):
    fit = amr.bayes_bbglm("resistant ~ pc1 + I(2 * pc1) + one", counts[:40].assign(one=1), "tested")
    assert fit.converged
    assert "The data say little of 'pc1', 'I(2 * pc1)', 'one'" in " ".join(fit.notes)


def test_a_weight_is_the_row_repeated(counts):
    data = counts[:30].assign(w=1 + np.arange(30) % 3)
    weighted = amr.bayes_bbglm("resistant ~ pc1", data, "tested", weights="w")
    repeated = amr.bayes_bbglm("resistant ~ pc1", data.loc[data.index.repeat(data["w"])], "tested")
    assert ((weighted.params - repeated.params).abs() < 0.1 * repeated.bse).all()
    assert_allclose(weighted.bse, repeated.bse, rtol=0.1)
    tables = [amr.compare_loo({"fit": fit})[["elpd_loo", "se"]] for fit in (weighted, repeated)]
    assert_allclose(*tables, rtol=0.01)


def test_a_seed_gives_the_same_draws_and_no_process_is_started(plain, counts, monkeypatch):
    # Windows starts a process by importing the script again, which needs a main guard.
    monkeypatch.delattr(multiprocessing.process.BaseProcess, "start")
    monkeypatch.delattr(os, "fork", raising=False)
    monkeypatch.delattr(subprocess.Popen, "_execute_child")
    again, other = (
        amr.bayes_bbglm(plain.formula, counts, "tested", **options)
        for options in ({"n_jobs": 1}, {"n_jobs": 4, "seed": 1})
    )
    assert_array_equal(again.draws.coef, plain.draws.coef)
    assert not np.isin(other.draws.coef, plain.draws.coef).any()


def test_poor_sampling_heads_the_summary(counts):
    with pytest.warns(amr.DataWarning, match="POOR SAMPLING"):
        fit = amr.bayes_bbglm("resistant ~ pc1", counts, "tested", draws=20, chains=1)
    assert not fit.converged
    assert fit.summary().startswith("POOR SAMPLING")
    assert "draws=1000" in " ".join(fit.summary().split()[:60])


def test_chains_that_disagree_or_stick_or_diverge_are_poor():
    good, none = np.random.default_rng(0).normal(size=(4000, 1)), np.empty((4000, 0))

    def verdict(values, divergences=0):
        draws = Draws(good, none, values, none, {"diverging": np.arange(4000) < divergences})
        return complaint(diagnose(draws, 4), Settings(1000, 300, 4, 0))

    assert verdict(good) == ""
    assert "chains disagree" in verdict(good + (np.arange(4000) < 1000)[:, None])
    assert "chains disagree" in verdict(good * 0)
    assert "3 draw(s) diverged" in verdict(good, 3)


def test_a_raw_year_does_not_hide_chains_that_disagree_on_the_level(counts, monkeypatch):
    def fit(**options):
        return amr.bayes_bbglm("resistant ~ year + I(year**2)", counts, "tested", **options)

    draws = fit(prior_only=True).draws
    draws.coef[:1000, 0] += 10
    assert diagnose(draws, 4)["max_rhat"] < 1.01
    monkeypatch.setattr(sampling, "attempts", lambda *_, **__: [draws])
    with pytest.warns(amr.DataWarning, match="chains disagree"):
        assert not fit().converged


def test_divergences_bring_shorter_steps(counts, monkeypatch):
    data = counts[:40].assign(resistant=0)
    monkeypatch.setattr(sampling, "_TARGETS", (0.05,))
    with pytest.warns(amr.DataWarning, match="diverged"):
        amr.bayes_bbglm("resistant ~ 1", data, "tested", draws=200)
    monkeypatch.setattr(sampling, "_TARGETS", (0.05, 0.95))
    assert amr.bayes_bbglm("resistant ~ 1", data, "tested").converged


def test_a_stray_rhat_brings_another_sample_but_short_chains_do_not():
    stray = {"max_rhat": 1.011, "min_ess": 5000, "divergences": 0}
    assert worth_repeating(stray)
    assert not worth_repeating(stray | {"max_rhat": 1.009})
    assert not worth_repeating(stray | {"min_ess": 90})


def test_the_core_loads_no_sampler(plain, tmp_path):
    plain.save(tmp_path / "fit.amr")
    script = """
import sys, amrstats as amr
from amrstats.cli import main
amr.bbglm, amr.Normal, amr.estimate_prevalence
amr.load("fit.amr").summary()
counts = amr.datasets.example_counts()
counts[counts.groupby(["pathogen", "antibiotic"]).ngroup() == 0][:120].to_csv("c.csv", index=False)
sys.argv = ["amrstats", "estimate", "c.csv", "--out", "out"]
try:
    main()
except SystemExit as stop:
    assert not stop.code
assert not {"pymc", "pytensor", "arviz", "nutpie", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "out" / "estimates.csv").exists()
