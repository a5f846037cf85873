"""Simulation-based calibration. benchmarks/bayes.py runs the long form."""

import warnings

import numpy as np
import pandas as pd
from scipy import special, stats

import amrstats as amr

KEPT, BINS = 49, 5


def ranks(seed, slope_prior=0.1):
    """Simulate from the priors, fit, and rank each true value among thinned posterior draws."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"site": np.arange(24) % 6, "t": np.arange(24) // 2, "tested": 30})
    level, slope, tau = rng.normal([-1, 0, -2.5], [1, 0.1, 1])
    sd = abs(rng.normal(0, 0.7))
    effects = rng.normal(0, sd, 6)
    mu, phi = special.expit(level + slope * data["t"] + effects[data["site"]]), np.exp(-tau)
    data["resistant"] = rng.binomial(30, rng.beta(mu * phi, (1 - mu) * phi))
    priors = {"Intercept": amr.Normal(-1, 1), "t": amr.Normal(0, slope_prior)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "POOR SAMPLING")  # the chains are short on purpose
        fit = amr.bayes_bbglm(
            "resistant ~ t + (1 | site)",
            data,
            "tested",
            priors=priors | {"(1 | site)": amr.HalfNormal(0.7)},
            dispersion_priors={"Intercept": amr.Normal(-2.5, 1)},
            draws=5 * KEPT,
            tune=100,
            chains=1,
            seed=seed,
        )
    truth = [level, slope, tau, sd, effects[0]]
    below = (np.hstack(fit.draws[:4])[::5, :5] < truth).sum(axis=0)
    return pd.Series(below, ["intercept", "slope", "logit rho", "SD", "one effect"])


def uniformity(table, bins=BINS):
    """Return each column's chi-squared p-value."""
    counts = [np.bincount(table[name] * bins // (KEPT + 1), minlength=bins) for name in table]
    return pd.Series(stats.chisquare(counts, axis=1).pvalue, table.columns)


def test_ranks_are_uniform():
    assert uniformity(pd.DataFrame(map(ranks, range(80)))).min() > 0.001


def test_ranks_betray_a_wrong_prior():
    table = pd.DataFrame(ranks(seed, slope_prior=0.02) for seed in range(25))
    assert uniformity(table)["slope"] < 0.001
