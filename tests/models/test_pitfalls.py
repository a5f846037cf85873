"""Inputs that trip the users of other packages."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import amrstats as amr
from amrstats.numerics.glm.betabinomial import log_probability
from amrstats.numerics.glm.predictive import pearson_residuals


def counts(resistant, tested, **columns):
    return pd.DataFrame({"resistant": resistant, "tested": tested, **columns})


def with_rho_of_a_tenth(mu, tested):
    """Every possible count, weighted by its probability, so that the estimates are exact."""
    y, n = np.arange(tested + 1.0), np.full(tested + 1, float(tested))
    mass = np.exp(log_probability(y, n, np.full(len(y), mu), np.full(len(y), 0.1)))
    data = counts(y, n, w=np.rint(1e9 * mass) + 1)
    return amr.bbglm("resistant ~ 1", data, trials="tested", weights="w")


def test_equal_rows_put_rho_at_its_boundary():
    fit = amr.bbglm("resistant ~ 1", counts([5] * 6, 20), trials="tested")
    assert (fit.rho, fit.boundary, fit.converged) == (0, True, True)
    assert "boundary" in fit.summary()
    assert fit.params.iloc[0] == pytest.approx(np.log(1 / 3))
    assert fit.bse.iloc[0] == pytest.approx((120 * 0.25 * 0.75) ** -0.5)
    assert fit.aic == pytest.approx(4 + 12 * 1.59785, abs=1e-4)


def test_log_probability_at_a_tiny_rho():
    value = log_probability(*np.array([[5], [20], [0.25], [1e-15]]))
    assert value == pytest.approx([-1.59785], abs=1e-5)


def test_rho_and_phi_are_both_named():
    assert "rho: 0.1 " in (summary := with_rho_of_a_tenth(0.3, 20).summary())
    assert "phi: 9\n" in summary


@pytest.mark.parametrize("dtype", ["int16", "Int16", "int64", "float32"])
@pytest.mark.parametrize(("first", "degree"), [(1998, 2), (1998, 3), (2013, 3)])
def test_raw_years_equal_centred_ones(dtype, first, degree, panel):
    panel["year"] = pd.array(first + np.arange(len(panel)) % (2018 - first), dtype)
    fits = [
        amr.bbglm(
            "resistant ~ " + " + ".join(f"I({year}**{k + 1})" for k in range(degree)),
            panel,
            trials="tested",
        )
        for year in ("year", "(year - 2010)")
    ]
    raw, centred = (fit.predict(panel, "confidence") for fit in fits)
    assert not fits[0].aliased
    assert_allclose(raw, centred, rtol=2e-6)
    assert fits[0].bse.iloc[-1] == pytest.approx(fits[1].bse.iloc[-1], rel=1e-6)


@pytest.mark.parametrize("square", ["year**2", "year^2", "I(year^2)", "pc1:year ** 2"])
def test_a_square_written_otherwise_is_refused(square, panel):
    with pytest.raises(amr.InputError, match=r"I\(year\*\*2\)"):
        amr.bbglm(f"resistant ~ year + {square}", panel, trials="tested")


@pytest.mark.parametrize(
    "labels", [[False, True], ["S", "R"], ["susceptible", "Resistant"], pd.array([False, True])]
)
def test_true_and_r_are_the_event(labels, patients):
    coded = patients.assign(resistant=pd.Series(labels).iloc[patients["resistant"]].array)
    slope = amr.logistic("resistant ~ usage", coded).params["usage"]
    assert slope == pytest.approx(amr.logistic("resistant ~ usage", patients).params["usage"])
    assert slope > 0


@pytest.mark.parametrize("function", [amr.bbglm, amr.logistic])
def test_counts_need_trials(function):
    with pytest.raises(amr.InputError, match="trials="):
        function("resistant ~ 1", counts([3, 7, 12], 20))


@pytest.mark.parametrize("left", ["resistant", "cbind(resistant, tested - resistant)"])
def test_more_resistant_than_tested(left):
    with pytest.raises(amr.InputError, match="row 1: '25 of 20'"):
        amr.bbglm(f"{left} ~ 1", counts([3, 25], 20), None if "cbind" in left else "tested")


def test_shares_are_rounded_only_on_request():
    data = counts([0.37, 0.5], 30)
    with pytest.raises(amr.InputError, match=r"0.37 of 30 is 11.1.*round\(resistant \* tested\)"):
        amr.bbglm("resistant ~ 1", data, trials="tested")
    assert amr.bbglm("round(resistant * tested) ~ 1", data, trials="tested").totals.events == 26


def test_separation_is_named_and_firth_mends_it():
    data = pd.DataFrame({"exposed": [1] * 10 + [0] * 10, "resistant": [0] * 16 + [1] * 4})
    with pytest.warns(amr.DataWarning, match="Separation.*'exposed'.*firth=True"):
        plain = amr.logistic("resistant ~ exposed", data)
    assert plain.separated == ["exposed"]
    assert plain.params.tolist() == pytest.approx([np.log(4 / 6), -np.inf])

    def best(slope, firth):
        a = np.linspace(-6, 6, 120_001)
        p, q = 1 / (1 + np.exp(-a)), 1 / (1 + np.exp(-a - slope))
        penalty = np.log(p * (1 - p) * q * (1 - q)) / 2
        return (4 * np.log(p) + 6 * np.log(1 - p) + 10 * np.log(1 - q) + firth * penalty).max()

    lower, upper = plain.conf_int().loc["exposed"]
    assert (lower, best(-30, 0) - best(upper, 0)) == (-np.inf, pytest.approx(1.92073, abs=1e-4))
    fit = amr.logistic("resistant ~ exposed", data, firth=True)
    assert fit.tidy(exponentiate=True)["estimate"][1] == pytest.approx(0.0688, abs=5e-5)
    for limit in fit.conf_int().loc["exposed"]:
        loss = best(fit.params["exposed"], 1) - best(limit, 1)
        assert loss == pytest.approx(1.92073, abs=1e-4)


def test_pearson_residuals_allow_for_rho():
    assert pearson_residuals(10, 20, 0.25, 0.1) == pytest.approx(1.516, abs=5e-4)
    assert with_rho_of_a_tenth(0.25, 20).residuals()[10] == pytest.approx(1.516, abs=5e-4)


def test_every_candidate_uses_the_same_rows(panel):
    data = panel[:40].assign(pc3=np.r_[np.nan, np.nan, np.tile([1, -1], 19)])
    with pytest.warns(amr.DataWarning, match="2 of 40 rows: 'pc3'"):
        chosen = amr.step(amr.bbglm("resistant ~ antibiotic + pc3", data, trials="tested"))
    assert chosen.formula == "resistant ~ antibiotic"
    assert chosen.nobs == 38
    assert chosen.aic == pytest.approx(amr.bbglm(chosen.formula, data[2:], trials="tested").aic)


def test_a_missing_row_takes_its_trials_and_cluster_along(panel):
    whole = amr.bbglm("resistant ~ pc1", panel.drop(3), trials="tested", cluster="country")
    panel.loc[3, "pc1"] = np.nan
    with pytest.warns(amr.DataWarning, match="Left out 1 of"):
        fit = amr.bbglm("resistant ~ pc1", panel, trials="tested", cluster="country")
    assert_allclose(fit.bse, whole.bse)


@pytest.mark.parametrize("interval", [None, "confidence", "prevalence", "count"])
def test_a_missing_predictor_keeps_its_place(interval, panel):
    fit = amr.bbglm("resistant ~ pc1", panel, trials="tested")
    new = pd.DataFrame({"pc1": [1, np.nan, 2], "tested": 50}, index=[9, 4, 7])
    predicted = pd.DataFrame(fit.predict(new, interval))
    assert predicted.index.tolist() == [9, 4, 7]
    assert predicted.isna().mean(axis=1).tolist() == [0, 1, 0]


def test_an_unseen_level_is_named(panel):
    fit = amr.bbglm("resistant ~ antibiotic", panel, trials="tested")
    with pytest.raises(amr.InputError, match=r"antibiotic has a level.*'colistin'"):
        fit.predict(pd.DataFrame({"antibiotic": ["ampicillin", "colistin"]}))


@pytest.mark.parametrize(
    "term", ["scale(year)", "poly(year, 2)", "ns(pc1, 3)", "I(pc1 - pc1.mean())", "factor(year)"]
)
def test_one_row_is_predicted_as_in_the_table_and_without_its_counts(term, panel):
    fit = amr.bbglm(f"resistant ~ {term}", panel, trials="tested")
    assert fit.predict(panel.loc[[5], ["year", "pc1"]])[5] == pytest.approx(fit.fittedvalues[5])


def test_a_saved_fit_predicts_in_a_new_process(panel, tmp_path):
    fit = amr.bbglm("resistant ~ poly(year, 2) + (1 | country)", panel, trials="tested")
    fit.save(tmp_path / "fit.amr")
    new = {"year": [2016, 2021], "country": ["c11", "new"], "tested": [40, 90]}
    script = (
        "import amrstats, pandas\n"
        f"print(amrstats.load('fit.amr').predict(pandas.DataFrame({new}), 'count').to_csv())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == fit.predict(pd.DataFrame(new), "count").to_csv().split()


def test_a_new_count_is_bounded_apart_from_the_mean():
    fit, new = with_rho_of_a_tenth(0.3, 20), pd.DataFrame({"tested": [100]})
    assert fit.predict(new, "count").iloc[0].tolist() == pytest.approx([0.3, 0.06, 0.63])
    assert fit.predict(new, "confidence").iloc[0].tolist() == pytest.approx([0.3] * 3, abs=1e-4)
    binomial = amr.logistic("resistant ~ 1", counts([3e8], 1e9), trials="tested")
    assert binomial.predict(new, "count").iloc[0].tolist() == pytest.approx([0.3, 0.21, 0.39])


def test_intervals_are_built_on_the_logit_scale():
    fit = amr.logistic("resistant ~ 1", counts([1], 10), trials="tested")
    assert fit.predict(interval="confidence").iloc[0].round(3).tolist() == [0.1, 0.014, 0.467]


def test_means_are_taken_of_proportions():
    fit = amr.bbglm("resistant ~ drug", counts([2, 50], 100, drug=["a", "b"], year=2020), "tested")
    assert amr.marginal_means(fit, by="year")["estimate"][0] == pytest.approx(0.26)
