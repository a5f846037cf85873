"""Every figure of simulated data says so, and no other does."""

import pytest

import amrstats as amr

QUICK = {"learner": "logistic", "folds": 2}
FORMULA = "resistant ~ age + sex"


def patients(simulated):
    data = amr.datasets.example_patients().head(400).copy()
    if not simulated:
        data.attrs.clear()
        del data["simulated"]
    return data


def is_marked(figure):
    return figure.get_suptitle().count("Simulated data") == 1


def audit(data, **options):
    return amr.fairness_audit(
        data["resistant"], data["age"] / 200, data["sex"], n_resamples=100, **options
    )


FIGURES = {
    "diagnostics": lambda d: amr.logistic(FORMULA, d).plot(),
    "effect": lambda d: amr.logistic(FORMULA, d).plot("effect", ["age", "sex"]),
    "prevalence": lambda d: amr.forest_plot(amr.prevalence(d, "resistant", by="sex")),
    "groups": lambda d: amr.compare_groups(d, "resistant", "sex").plot(),
    "evaluation": lambda d: amr.evaluate(d["resistant"], d["age"] / 200).plot("confusion"),
    "fairness": lambda d: audit(d).plot(),
    "one threshold": lambda d: audit(d, thresholds=0.3).plot(),
    "validation": lambda d: amr.risk_model(FORMULA, d, **QUICK).validation.plot(),
    "explanation": lambda d: amr.explain(amr.risk_model(FORMULA, d, **QUICK), d).plot(),
    "ablation": lambda d: amr.ablate(FORMULA, d, {"age": "age"}, **QUICK).plot(),
    "exploration": lambda d: amr.describe_isolates(d).plot(),
}


@pytest.mark.parametrize("simulated", [True, False])
@pytest.mark.parametrize("kind", FIGURES)
def test_a_figure_is_marked_as_its_data_are(kind, simulated):
    assert is_marked(FIGURES[kind](patients(simulated))) == simulated


@pytest.mark.parametrize("simulated", [True, False])
def test_a_saved_model_keeps_the_mark(simulated, tmp_path):
    data, real = patients(simulated), patients(False)
    amr.logistic(FORMULA, data).save(tmp_path / "fit")
    amr.risk_model(FORMULA, data, **QUICK).save(tmp_path / "risk")
    fit, model = amr.load(tmp_path / "fit"), amr.load(tmp_path / "risk")
    assert is_marked(fit.plot("coefficients")) == simulated
    assert is_marked(amr.explain(model, real.head(1)).plot()) == simulated
    assert is_marked(model.validate(real).plot("roc")) == simulated
    assert is_marked(model.validate(patients(True)).plot("roc"))
    assert is_marked(fit.plot(data=patients(True)))
