"""A random intercept whose groups hold only a few isolates, as patients do."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import amrstats as amr
from amrstats.numerics.glm.newton import Local, maximise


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
    data = patients(100, 15)
    large = amr.logistic("y ~ x + z + (1 | patient)", data)
    small = amr.logistic("y ~ z + (1 | patient)", data)
    assert large.spec.quadrature != small.spec.quadrature
    statistic = amr.anova(small, large)["statistic"][1]
    assert statistic == pytest.approx(amr.anova(large)["statistic"][1], abs=1e-6)


def test_slopes_in_groups_too_small_for_laplace_are_warned_of():
    with pytest.warns(amr.DataWarning, match="approximation is then poor"):
        amr.logistic("y ~ x + (x || patient)", patients(150, 3), inference="asymptotic")


def test_groups_of_one_isolate_are_refused():
    with pytest.raises(amr.InputError, match="has one isolate"):
        amr.logistic("y ~ x + (1 | patient)", patients(50, 0).drop_duplicates("patient"))


# Rows that are mostly all or nothing: the columns g, x, y and n.
FAR_FROM_LAPLACE = (
    [0, 0, 0, 0, 2, 2, 2, 2, 3, 3, 4, 4, 4, 5, 5],
    [-0.6, 0.4, 0.3, 1.4, -0.9, 0.6, 0.0, 0.2, 0.0, 0.2, -1.3, 0.4, -0.5, 0.1, -0.2],
    [9, 0, 0, 8, 15, 10, 9, 13, 0, 0, 21, 9, 29, 10, 12],
    [9, 29, 11, 8, 15, 10, 9, 13, 6, 39, 21, 9, 29, 10, 12],
)
STEEP = (
    [0, 0, 1, 1, 1, 2, 3, 3, 3, 4, 4, 5, 5, 5, 6],
    [-0.7, 0.7, 0.0, -0.3, 0.7, -1.4, -0.8, -1.4, -0.1, -0.1, 0.1, -0.1, -0.8, -1.0, -2.3],
    [0, 59, 0, 0, 0, 0, 0, 0, 1, 0, 0, 37, 6, 29, 0],
    [29, 83, 8, 92, 71, 61, 16, 5, 28, 22, 41, 37, 6, 29, 27],
)
FALSE_PEAK = (
    [0, 0, 0, 0, 1, 2, 3, 3, 3, 4, 5, 5, 5, 6, 7],
    [0.5067, -1.0111, -0.4954, 1.2017, -2.6891, 0.7125, 0.8043, 0.3038,
     -0.4058, 1.4174, 0.0457, 0.3945, -1.3401, 0.0592, 0.4095],
    [0, 0, 0, 0, 0, 5, 1, 0, 0, 0, 0, 0, 0, 0, 1],
    [3, 1, 5, 4, 2, 5, 1, 3, 4, 3, 1, 3, 2, 3, 1],
)  # fmt: skip


# The maxima are from L-BFGS, with nine starts, on a dense grid's integral.
@pytest.mark.parametrize(
    ("columns", "llf", "sd"),
    [(FAR_FROM_LAPLACE, -7.4128, 3.53), (STEEP, -13.9045, 11.52), (FALSE_PEAK, -6.3555, 3.24)],
)
def test_few_all_or_nothing_rows_reach_the_highest_peak(columns, llf, sd):
    fit = amr.bbglm("y ~ x + (1 | g)", pd.DataFrame(dict(zip("gxyn", columns, strict=True))), "n")
    assert fit.converged
    assert fit.llf == pytest.approx(llf, abs=2e-4)
    assert fit.re_sd == pytest.approx(sd, abs=0.02)


def test_an_sd_that_runs_to_infinity_is_no_maximum():
    data = pd.DataFrame({"g": [0, 0, 1, 1, 2, 2, 2, 2, 3, 3], "n": 10})
    with pytest.warns(amr.DataWarning, match="grows without end"):
        fit = amr.bbglm("y ~ 1 + (1 | g)", data.assign(y=10 * (data["g"] % 2)), "n")
    assert not fit.converged


@pytest.mark.parametrize(("terms", "repeated"), [("1", 0), ("x", 0), ("1", 2), ("x", 3)])
def test_with_one_row_a_place_the_intercept_takes_the_variation(terms, repeated):
    rng = np.random.default_rng(1)
    place = np.r_[np.arange(30), np.arange(repeated)]
    data = pd.DataFrame({"place": place, "x": rng.normal(size=len(place)), "n": 400})
    data["y"] = rng.binomial(400, rng.beta(0.4, 0.7, 30)[place])
    with pytest.warns(amr.DataWarning, match="rho is fixed at 0"):
        fit = amr.bbglm(f"y ~ {terms} + (1 | place)", data, "n")
    assert fit.rho == 0
    assert abs(fit.predict() - data["y"] / 400).max() < 0.04


def test_patients_in_hospitals_maximise_the_double_integral(tmp_path):
    rng = np.random.default_rng(2)
    patient = np.repeat(np.arange(400), rng.integers(1, 4, 400))
    x, hospital = rng.normal(size=len(patient)), patient % 10
    eta = -2.5 + 0.5 * x + 2 * rng.normal(size=400)[patient] + rng.normal(size=10)[hospital]
    y = rng.random(len(x)) < special.expit(eta)
    data = pd.DataFrame({"patient": patient, "hospital": hospital, "x": x, "y": y})
    fit = amr.logistic("y ~ x + (1 | hospital/patient)", data, inference="asymptotic")
    grid = np.linspace(-5, 5, 51)
    mass, first = stats.norm.pdf(grid) * 0.2, np.unique(patient, return_index=True)[1]

    def by_hospital(intercept, slope, upper, lower):
        eta = (intercept + slope * x)[:, None, None] + upper * grid[:, None] + lower * grid
        rows = special.log_expit(np.where(y[:, None, None], eta, -eta))
        return (np.exp(np.add.reduceat(rows, first)) @ mass).reshape(40, 10, -1).prod(axis=0) * mass

    def llf(point):
        return np.log(by_hospital(*point).sum(axis=1)).sum()

    point = np.append(fit.params, fit.tidy(component="random")["estimate"])
    assert "(1 | hospital:patient) is integrated by quadrature" in fit.notes[0]
    assert fit.llf == pytest.approx(llf(point), abs=0.05)
    assert all(llf(point + step) < llf(point) for step in 0.03 * np.r_[np.eye(4), -np.eye(4)])
    effects = fit.random_effects["hospital"]["Intercept"]
    assert abs(effects - point[2] * grid[by_hospital(*point).argmax(axis=1)]).max() < 0.15
    fit.save(tmp_path / "fit.amr")
    new = data[:30].assign(patient=-1)
    with pytest.warns(amr.DataWarning, match="without its levels of hospital:patient"):
        predicted = amr.load(tmp_path / "fit.amr").predict(new, "confidence")
    pd.testing.assert_frame_equal(predicted, fit.predict(new, "confidence"))


@pytest.mark.filterwarnings("ignore:.*left out")
def test_croatias_acinetobacter_is_as_resistant_as_it_reports(shared):
    counts = amr.read_counts(shared / "data/country/ecdc/atlas_2021.csv")
    croatia = counts.query("iso3 == 'HRV' and resistant == 396 and tested == 402")[:1]
    rows = counts.merge(croatia[["pathogen", "antibiotic"]])
    with pytest.warns(amr.DataWarning, match="rho is fixed at 0"):
        fit = amr.bbglm("resistant ~ 1 + (1 | iso3)", rows, "tested")
    assert fit.predict(croatia).item() == pytest.approx(0.984, abs=0.005)


def test_large_groups_far_apart_keep_laplaces_approximation():
    rng = np.random.default_rng(0)
    country, drug = np.repeat(np.arange(10), 12), np.tile(np.repeat(np.arange(4), 3), 10)
    eta = rng.normal(size=10)[country] + 3 * rng.normal(size=(10, 4))[country, drug]
    rows = pd.DataFrame({"country": country, "drug": drug, "tested": 500})
    rows["resistant"] = rng.binomial(500, special.expit(eta))
    fit = amr.logistic("resistant ~ 1 + (1 | country/drug)", rows, trials="tested")
    assert fit.converged and not fit.spec.quadrature
    assert fit.tidy(component="random")["estimate"].iloc[1] > 2


def test_newton_settles_when_the_hessian_is_half_the_true_one():
    class Bowl:
        noise = 0.01  # as for tiers

        def __call__(self, point):
            return Local(-point @ point, -2 * point, np.eye(1))

        def reach(self, point, step):
            return 0

    summit = maximise(Bowl(), np.ones(1))
    assert summit.converged and summit.point == pytest.approx([0], abs=1e-6)
