import copy
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import special, stats

import amrstats as amr
from amrstats.storage import Saved

NEW = pd.DataFrame(
    {"country": ["c01", "new", "new", "other"], "pc1": [0, 0, 1, 0], "antibiotic": "ampicillin"}
)


def test_pymc_and_arviz_are_a_pair_that_works():
    assert (version("pymc")[0], version("arviz")[0]) in {("5", "0"), ("6", "1")}


def test_the_summary_states_95_percent_of_the_draws(mixed):
    assert "95% credible intervals" in mixed.summary()
    heads = next(part[0] for part in mixed.summary().parts if isinstance(part, list))
    assert heads == ["", "Mean", "SD", "2.5 %", "97.5 %", "Pr(> 0)"]
    coef = mixed.idata.posterior["coef"]
    assert_allclose(mixed.conf_int(), coef.quantile([0.025, 0.975], ["chain", "draw"]).T)
    assert list(coef["term"]) == list(mixed.params.index)


def test_arviz_reads_idata(mixed):
    table = az.summary(mixed.idata, round_to=6)
    assert 1 < table["r_hat"].max() <= mixed.diagnostics["max_rhat"] + 1e-4
    assert 1 - 1e-4 < table["ess_bulk"].min() / mixed.diagnostics["min_ess"] < 1.5
    assert mixed.idata.sample_stats["diverging"].shape == (4, 1000)


def test_predictive_counts_in_idata_follow_their_own_draws(plain, counts):
    made = plain.idata.posterior_predictive["resistant"].to_numpy().reshape(4000, -1).sum(axis=1)
    expected = counts["tested"] @ plain.predict_draws(kind="confidence")
    assert made.mean() == pytest.approx(expected.mean(), rel=0.005)
    assert np.corrcoef(made, expected)[0, 1] > 0.4


def test_an_unseen_country_gets_one_new_effect(mixed):
    eta = special.logit(mixed.predict_draws(NEW, "confidence").to_numpy())
    effects = eta - mixed.spec.rows(NEW).design @ mixed.draws.coef.T
    assert_allclose(effects[1], effects[2], atol=1e-9)
    assert abs(np.corrcoef(effects[1], effects[3])[0, 1]) < 0.06
    assert stats.kstest(effects[1] / mixed.draws.theta[:, 0], "norm").pvalue > 0.01
    table = mixed.predict(NEW, "confidence")
    widths = special.logit(table["upper"]) - special.logit(table["lower"])
    assert widths[1] > 2 * widths[0]
    assert table["estimate"][1] == table["estimate"][3]
    assert mixed.predict(NEW, population=True)[0] == table["estimate"][1]


def test_a_mean_over_many_unseen_countries_is_surer_than_over_one(mixed):
    one = NEW.iloc[[1] * 25]
    many = one.assign(country=[f"n{i}" for i in range(25)])
    wide, narrow = (amr.marginal_means(mixed, data=rows).iloc[0] for rows in (one, many))
    assert narrow["upper"] - narrow["lower"] < (wide["upper"] - wide["lower"]) / 2
    weighted = amr.marginal_means(mixed, data=NEW.iloc[[0, 1, 1]].assign(w=[3, 1, 0]), weights="w")
    by_hand = mixed.predict_draws(NEW[:2], "confidence").T @ [0.75, 0.25]
    assert_allclose(weighted.iloc[0], by_hand.quantile([0.5, 0.025, 0.975]))


def test_predictive_draws_repeat_and_ignore_other_rows(mixed):
    draws = mixed.predict_draws(NEW, "count", trials=50)
    assert_frame_equal(draws, mixed.predict_draws(NEW, "count", trials=50))
    assert not draws.equals(mixed.predict_draws(NEW, "count", trials=50, seed=1))
    together = mixed.predict(NEW, "prevalence")
    assert_frame_equal(together.iloc[[3, 1]], mixed.predict(NEW.iloc[[3, 1]], "prevalence"))


def test_exceedance_agrees_with_the_interval(mixed):
    for kind in ("prevalence", "confidence"):
        upper = mixed.predict(NEW, kind)["upper"][1]
        assert mixed.prob_exceeds(upper, NEW, kind)[1] == pytest.approx(0.025, abs=0.001)
    with pytest.raises(amr.InputError, match="proportion"):
        mixed.prob_exceeds(50)


def test_a_gap_gives_nan_in_its_own_row_only(counts):
    fit = amr.bayes_bbglm("resistant ~ pc1", counts[:60], "tested", dispersion="~ year")
    whole = counts[:5].astype({"year": float, "tested": float})
    gaps = whole.copy()
    gaps.loc[0, "pc1"] = gaps.loc[1, "year"] = gaps.loc[3, "tested"] = np.nan
    for kind, lost in (("confidence", [0]), ("prevalence", [0, 1]), ("count", [0, 1, 3])):
        expected = fit.predict(whole, kind)["upper"].mask(whole.index.isin(lost))
        assert_allclose(fit.predict(gaps, kind)["upper"], expected)
        assert_array_equal(fit.predict_draws(gaps, kind)[0].isna(), expected.isna())
    assert fit.prob_exceeds(0.3, gaps).isna().tolist() == [True, True, False, False, False]


def test_the_check_catches_overdispersion(mixed, counts):
    binomial = amr.bayes_logistic("resistant ~ 1", counts, trials="tested")
    assert binomial.check().loc["SD of shares", "above"] == 0
    its_own = counts.assign(resistant=mixed.simulate(seed=1)["sim_1"])
    assert mixed.check(data=its_own)["above"].between(0.01, 0.99).all()


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_loo_prefers_the_true_model_and_agrees_with_arviz(plain, mixed):
    table = amr.compare_loo({"plain": plain, "mixed": mixed})
    assert list(table.index) == ["mixed", "plain"]
    assert table.loc["plain", "elpd_diff"] < -2 * table.loc["plain", "se_diff"] < 0
    theirs = az.loo(plain.idata)
    elpd = theirs.elpd_loo if hasattr(theirs, "elpd_loo") else theirs.elpd
    assert_allclose(table.loc["plain", ["elpd_loo", "se"]], [elpd, theirs.se], atol=0.05)


def test_loo_matches_exact_leaving_out():
    data = pd.DataFrame({"resistant": [4, 7, 5, 9, 3, 6, 8, 5], "tested": 20})
    fit = amr.bayes_logistic("resistant ~ 1", data, trials="tested")
    eta = np.linspace(-4, 2, 400)
    each = stats.binom.pmf(data[["resistant"]], 20, special.expit(eta))
    joint = each.prod(axis=0) * stats.norm.pdf(eta, 0, 2.5)
    exact = np.log(joint.sum() / (joint / each).sum(axis=1)).sum()
    assert amr.compare_loo({"fit": fit})["elpd_loo"].item() == pytest.approx(exact, abs=0.1)


def test_loo_warns_of_a_row_that_sways_the_fit():
    data = pd.DataFrame({"resistant": [4, 7, 5, 900], "tested": [20, 20, 20, 1000]})
    fit = amr.bayes_logistic("resistant ~ 1", data, trials="tested")
    with pytest.warns(amr.DataWarning, match="Pareto k over 0.7"):
        assert amr.compare_loo({"fit": fit})["unreliable"].item() >= 1


def test_verbs_refuse_what_they_cannot_compare(plain, counts):
    fewer = amr.bayes_bbglm("resistant ~ 1", counts[:20], "tested")
    with pytest.raises(amr.InputError, match="same rows"):
        amr.compare_loo({"a": plain, "b": fewer})
    with pytest.raises(amr.InputError, match="not a posterior"):
        amr.compare_loo({"a": amr.bbglm("resistant ~ 1", counts, "tested")})
    with pytest.raises(amr.InputError, match="compare_loo"):
        amr.step(plain)


def test_cross_validation_is_close_to_maximum_likelihoods(mixed, counts):
    ours, theirs = (
        amr.cross_validate(fit, folds=3, repeats=1).predictions["estimate"]
        for fit in (mixed, amr.bbglm(mixed.formula, counts, "tested"))
    )
    assert (ours - theirs).abs().mean() < 0.01 < (ours - mixed.predict()).abs().mean()


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_a_loaded_fit_has_its_draws_and_no_rows(mixed, counts, tmp_path):
    mixed.save(tmp_path / "fit.amr")
    loaded = amr.load(tmp_path / "fit.amr")
    assert_array_equal(loaded.idata.posterior["effect"], mixed.idata.posterior["effect"])
    assert hasattr(mixed.idata, "observed_data")
    assert not hasattr(loaded.idata, "observed_data")
    assert_frame_equal(loaded.glance(), mixed.glance())
    assert_frame_equal(amr.compare_loo({"a": loaded}, data=counts), amr.compare_loo({"a": mixed}))


def test_a_saved_fit_names_no_patient(counts, tmp_path):
    data = counts.assign(patient="P-77" + counts["country"])
    amr.bayes_bbglm("resistant ~ 1 + (1 | patient)", data, "tested").save(tmp_path / "fit.amr")
    saved, loaded = Saved.read(tmp_path / "fit.amr"), amr.load(tmp_path / "fit.amr")
    assert "P-77" not in str(saved.settings) + saved.tables["priors"].to_csv()
    assert not saved.arrays["effects"].any()
    for use in (lambda: loaded.plot("groups"), lambda: amr.compare_loo({"a": loaded}, data=data)):
        with pytest.raises(amr.InputError, match="groups=True"):
            use()


def test_a_file_of_format_1_still_loads_and_a_damaged_one_does_not(mixed, tmp_path):
    file = Path(__file__).parents[1] / "saved" / "bayes.amr"
    # The file holds 200 draws of the same model.
    assert_allclose(amr.load(file).predict(NEW), mixed.predict(NEW), atol=0.02)
    for name in Saved.read(file).arrays:
        saved = Saved.read(file)
        saved.arrays[name] = np.zeros((17, 2, 1))
        saved.write(tmp_path / "f")
        with pytest.raises(amr.InputError, match="damaged"):
            amr.load(tmp_path / "f")


def test_plots_show_the_draws(mixed):
    trace = mixed.plot("trace", "pc1").axes[0]
    assert_array_equal(trace.lines[1].get_ydata(), mixed.idata.posterior["coef"][1, :, -1])
    bars = mixed.plot("forest").axes[0].collections[0].get_segments()
    assert_allclose(np.array(bars)[:, :, 0], mixed.conf_int()[1:])
    assert len(mixed.plot("forest", "antibiotic*").axes[0].get_yticks()) == len(bars) - 1
    labels = [label.get_text() for label in mixed.plot("groups").axes[0].get_yticklabels()]
    assert labels == list(mixed.random_effects.sort_values(ascending=False).index)
    assert_allclose(mixed.plot("check").axes[1].lines[0].get_xdata(), mixed.check()["observed"])
    with pytest.raises(amr.InputError, match="Did you mean 'pc1'"):
        mixed.plot("trace", "pc")


@pytest.mark.parametrize("kind", ["trace", "forest", "groups", "check", "coefficients"])
def test_plots_of_simulated_data_say_so_once(mixed, kind):
    fit = copy.copy(mixed)
    fit.spec = replace(mixed.spec, simulated=True)
    assert fit.plot(kind).get_suptitle() == "Simulated data"
