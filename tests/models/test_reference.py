"""Agreement with 60-digit maxima, and with R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import amrstats as amr
from amrstats.numerics.glm.links import LINKS

CASES = Path(__file__).parents[1] / "cases"
MODELS = json.loads((CASES / "models" / "cases.json").read_text())
STATISTICS = json.loads((CASES / "statistics" / "expected.json").read_text())
R = pd.read_csv(Path(__file__).parent / "r" / "answers.csv").groupby(["case", "what"])["value"]
AS_R = {"inference": "asymptotic"}


def r(case, what):
    return R.get_group((case, what)).to_numpy()


@pytest.mark.parametrize("case", MODELS, ids=lambda case: case["name"])
@pytest.mark.filterwarnings("ignore:Aliased")
def test_stress_case(case):
    data, expected = pd.read_csv(CASES / "models" / case["data"]), case["expected"]
    fit = getattr(amr, case["function"])(case["formula"], data, **case["options"], **AS_R)

    found = {
        "fitted": fit.predict(data)[:10],
        "fitted_population": fit.predict(data, population=True)[:10],
        **{name: getattr(fit, name) for name in ("rho", "re_sd", "llf_penalized")},
    }
    assert fit.converged
    assert fit.n_params == expected["n_params"]
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-6)
    for name, value in found.items():
        if expected.get(name) is not None:
            assert_allclose(value, expected[name], rtol=1e-5, err_msg=name)
    for name in {"params", "bse"} & set(expected):
        assert list(getattr(fit, name).index) == list(expected[name])
        assert getattr(fit, name).to_dict() == pytest.approx(expected[name], rel=1e-5)
    if "rho_by_level" in expected:
        by_level = fit.rho.groupby(data["setting"]).first().to_dict()
        assert by_level == pytest.approx(expected["rho_by_level"], rel=1e-5)


def test_cluster_robust_errors(patients):
    case = STATISTICS["cluster_robust"]
    fit = amr.logistic(case["formula"], patients, cluster=case["cluster"], **AS_R)
    assert fit.params.to_dict() == pytest.approx(case["expected"]["params"], rel=case["rtol"])
    assert fit.bse.to_dict() == pytest.approx(case["expected"]["bse_HC0"], rel=case["rtol"])


def test_backward_path():
    case = STATISTICS["backward_aic"]
    data = pd.read_csv(CASES / "statistics" / "panel.csv")
    path = amr.step(amr.bbglm(case["formula"], data, trials="tested")).path

    assert path["dropped"][1:].tolist() == [stage["drop"] for stage in case["expected"][:-1]]
    assert_allclose(path["aic"], [stage["aic"] for stage in case["expected"]], atol=case["atol"])
    for stage in case["expected"]:
        fit = amr.bbglm(f"resistant ~ {' + '.join(stage['terms'])}", data, trials="tested")
        without = amr.anova(fit).set_index("dropped")["aic"].drop(["<none>", "rho"])
        assert without.to_dict() == pytest.approx(stage["aic_without"], abs=case["atol"])


def test_cooks_distances():
    case = STATISTICS["cooks_leave_one_country_out"]
    fit = amr.bbglm(case["formula"], pd.read_csv(CASES / "statistics" / "panel.csv"), "tested")
    distances = amr.cooks_distance(fit, groups=case["group"]).to_dict()
    assert distances == pytest.approx(case["expected"]["cooks"], rel=case["rtol"])


@pytest.mark.parametrize(
    ("case", "terms", "options"),
    [
        ("probit", "pc1 * antibiotic", {"link": "probit"}),
        ("dispersion", "pc1 + setting", {"dispersion": "~ pc1 + setting"}),
        ("random", "pc1 + antibiotic + (1 | country)", {}),
        ("random_all", "pc1 + (1 | country)", {"dispersion": "~ antibiotic", "link": "cloglog"}),
    ],
)
def test_predictions_and_their_errors_match_glmmtmb(case, terms, options, panel):
    if case == "dispersion":
        panel = pd.read_csv(CASES / "models" / "dispersion_by_factor.csv")
    fit = amr.bbglm(f"cbind(resistant, tested - resistant) ~ {terms}", panel, **options, **AS_R)
    eta = LINKS[fit.spec.link].forward(fit.predict(panel[:8], "confidence"))

    assert fit.llf == pytest.approx(r(case, "llf")[0], abs=1e-5)
    assert_allclose(eta["estimate"], r(case, "eta"), atol=1e-4)
    assert_allclose((eta["upper"] - eta["estimate"]) / 1.959964, r(case, "se"), rtol=1e-3)
    logit_rho = fit.tidy(component="dispersion")["estimate"]
    assert_allclose(np.sort(logit_rho), np.sort(-r(case, "log_phi")), atol=1e-3)


def test_logistic_random_intercept_matches_glmmtmb(patients):
    fit = amr.logistic("resistant ~ age + icu + (1 | hospital)", patients, **AS_R)
    found = {"llf": fit.llf, "params": fit.params, "bse": fit.bse, "effects": fit.random_effects}
    for name, value in found.items():
        assert_allclose(value, r("random_logistic", name), rtol=1e-3, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("term", ["poly(age, 3)", "scale(age)", "ns(age, 4)", "bs(age, df = 5)"])
def test_transforms_match_r_also_beyond_the_fitted_range(term, patients):
    fit = amr.logistic(f"resistant ~ {term}", patients)
    new = pd.DataFrame({"age": [10, 40, 65, 100]})
    assert_allclose(fit.params, r(term, "params"), rtol=1e-6)
    assert_allclose(fit.predict(new), r(term, "predicted"), rtol=1e-6)


def test_profile_limits_match_r(patients):
    limits = amr.logistic("resistant ~ age + icu + usage", patients).conf_int(method="profile")
    assert_allclose(limits.to_numpy().ravel(), r("profile", "limits"), rtol=1e-4)


def test_each_packages_dispersion_converts_as_documented(panel):
    fit = amr.bbglm("resistant ~ pc1", panel, trials="tested")
    ours = {
        "vgam_intercept_2": np.log(fit.rho / (1 - fit.rho)),
        "gamlss_sigma": fit.rho / (1 - fit.rho),
        "glmmtmb_sigma": fit.phi,
        "aod_phi": fit.rho,
    }
    assert ours == pytest.approx({name: r("conversion", name)[0] for name in ours}, rel=1e-3)
