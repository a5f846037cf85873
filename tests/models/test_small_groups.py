"""A random intercept whose groups hold only a few isolates, as patients do."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import amrstats as amr

pytestmark = pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")


def patients(count, seed):
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(count), rng.integers(1, 4, count))
    x, z = rng.normal(size=(2, len(patient)))
    mu = special.expit(-3 + 0.5 * x + 2 * rng.normal(size=count)[patient])
    return pd.DataFrame({"patient": patient, "x": x, "z": z, "y": rng.random(len(x)) < mu})


def test_the_estimates_maximise_the_integral_itself():
    # Laplace's approximation has its maximum near an intercept of -8 and an SD of 9.
    data = patients(750, 1)
    fit = amr.logistic("y ~ x + (1 | patient)", data)
    grid = np.linspace(-8, 8, 401)

    def llf(intercept, slope, sd):
        eta = (intercept + slope * data["x"].to_numpy())[:, None] + sd * grid
        rows = special.log_expit(np.where(data[["y"]], eta, -eta))
        masses = np.exp(pd.DataFrame(rows).groupby(data["patient"]).sum()) * stats.norm.pdf(grid)
        return np.log(masses.sum(axis=1) * 0.04).sum()

    point = np.append(fit.params, fit.re_sd)
    assert fit.llf == pytest.approx(llf(*point), abs=1e-4)
    assert all(llf(*(point + step)) < fit.llf for step in 0.01 * np.r_[np.eye(3), -np.eye(3)])
    assert (abs(fit.params - [-3, 0.5]) < 3 * fit.bse).all()
    assert "quadrature" in fit.summary()


def test_anova_never_sets_an_approximation_against_the_integral():
    data = patients(100, 13)
    large = amr.logistic("y ~ x + z + (1 | patient)", data)
    small = amr.logistic("y ~ z + (1 | patient)", data)
    assert large.spec.quadrature != small.spec.quadrature
    statistic = amr.anova(small, large)["statistic"][1]
    assert statistic == pytest.approx(amr.anova(large)["statistic"][1], abs=1e-6)


def test_groups_of_one_isolate_are_refused():
    with pytest.raises(amr.InputError, match="has one isolate"):
        amr.logistic("y ~ x + (1 | patient)", patients(50, 0).drop_duplicates("patient"))
