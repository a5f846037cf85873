"""The model card: what a model was trained on, how well it does, and for whom."""

from pathlib import Path
from typing import Any

import pandas as pd

from amrstats.errors import InputError
from amrstats.evaluation.fairness import fairness_audit
from amrstats.reports.page import Report, Section
from amrstats.risk.fit.scoring import Scorer
from amrstats.risk.fit.validation import RiskValidation
from amrstats.risk.model import NOT_A_DEVICE, RiskModel
from amrstats.risk.report.explanation import explain
from amrstats.risk.report.exploring import describe_isolates
from amrstats.tables.labels import group_codes
from amrstats.tables.notes import notes_of

_EXPLAINED_ROWS, _MOST_GROUPS = 200, 40
_USUAL_GROUPS = ("sex", "gender", "ward", "hospital", "region", "continent", "country")


def write_card(
    path: Path,
    model: RiskModel,
    validation: RiskValidation,
    data: pd.DataFrame,
    *,
    by: list[str],
    source: str,
    annotations: Any = None,
) -> None:
    """Write the page. `data` has a distinct index, on which the validation's predictions lie."""
    assert validation.predictions is not None
    data = data.loc[validation.predictions.index.unique()]
    report = Report("Model card", model.roles.formula[:200], model.roles.on(data).simulated)
    section = report.section("Intended use")
    section.warning(NOT_A_DEVICE)
    section.paragraph(
        "Resistance differs between places and years. Validate the model on recent local data "
        "before drawing conclusions about another population."
    )
    _add_data(report.section("Data"), model, validation.predictions, data, source)
    _add_validation(report.section("Validation"), model, validation)
    metrics = validation.metrics.loc[["calibration_slope", "calibration_intercept", "brier"]]
    section = report.section("Calibration")
    section.table(metrics, formats=dict.fromkeys(metrics, ".3f"))
    section.figure(validation.plot("calibration"), "Well-calibrated risks lie on the diagonal.")
    report.section("Decision curve").figure(
        validation.plot("decision"),
        "The model is of use at thresholds where its net benefit exceeds that of acting on all "
        "and on none.",
    )
    section = report.section("Results by group")
    predictions = validation.predictions
    if validation.metrics.loc["sensitivity", "estimate"] < 0.5:
        # Calls that find almost nobody would be equally fair to every group.
        predictions = predictions.assign(call=(predictions["risk"] >= predictions["majority"]) * 1)
        section.paragraph(
            "The model's own threshold finds under half of the resistant isolates, so here a risk "
            "at or above the training prevalence is called resistant."
        )
    rows = predictions[~predictions.index.duplicated()]
    patients = next((data[name] for name in model.patients if name in data), None)
    period = rows["fold"].to_numpy() if model.roles.time is not None and "fold" in rows else None
    scorer = Scorer(rows["resistant"].to_numpy(), period=period)
    for name in (by := by or _usual_groups(data)):
        _add_group(section, scorer, rows, data[name], patients)
    if not by:
        section.paragraph("The data have no column of groups. Name one with --by.")
    sample = data.sample(min(len(data), _EXPLAINED_ROWS), random_state=0)
    report.section("What drives the risks").figure(
        explain(model, sample, annotations=annotations, genes=True).plot(),
        "SHAP values. They describe the model, and not causes.",
    )
    report.notes([*notes_of(data), *validation.notes]).write(path)


def _add_data(
    section: Section, model: RiskModel, predictions: pd.DataFrame, data: pd.DataFrame, source: str
) -> None:
    section.headlines(
        {
            "Isolates trained on": model.n,
            "Resistant": f"{model.trained.prevalence:.1%}",
            "Predictors used": len(model.columns),
            "Isolates judged on": predictions.index.nunique(),
        }
    )
    section.paragraph(
        f"File: {source}. Outcome: {model.roles.outcome_name}; intermediate results, if any: "
        f"{model.roles.intermediate}."
    )
    gaps = describe_isolates(data[model.columns]).missingness.head(200)
    labels = {"column": "Predictor", "missing": "Missing", "share": "Share missing"}
    section.table(gaps, "The predictors with most gaps first", percent=["share"], labels=labels)


def _add_validation(section: Section, model: RiskModel, validation: RiskValidation) -> None:
    auc, lower, upper = validation.metrics.loc["auc"]
    section.headlines(
        {
            "Learner": model.learner,
            "AUC (95% interval)": f"{auc:.3f} ({lower:.3f} to {upper:.3f})",
            "Threshold": f"{model.threshold:.1%}",
        }
    )
    section.paragraph(
        f"Scheme: {validation.scheme}. Preparation, the learner, its settings, calibration and "
        f"the threshold were all set without the rows that they are judged on. Settings: "
        f"{', '.join(f'{name} {value}' for name, value in model.settings.items()) or 'default'}."
    )
    three = dict.fromkeys(
        ("auc", "auprc", "brier", "threshold", "estimate", "lower", "upper"), ".3f"
    )
    labels = {"auc": "AUC", "auprc": "AUPRC"}
    section.table(
        validation.baselines,
        "Beside a plain logistic model and the majority guess. Accuracy is that of the likelier "
        "outcome, and the p-value compares the AUC with the model's.",
        percent=["accuracy"],
        formats=three,
        labels=labels,
    )
    section.figure(validation.plot("roc"), "Held-out discrimination, with all folds pooled.")
    section.table(validation.metrics.dropna(how="all"), "All measures", formats=three)
    if validation.three_classes is not None:
        section.heading("As S, I and R")
        section.figure(validation.plot("confusion"), "Held-out calls against the laboratory's.")
        by_class = validation.by_class
        section.table(
            by_class,
            "Each class against the rest, beside always guessing the commonest class",
            percent=list(by_class.columns.drop("isolates")),
            labels={"f1": "F1", "majority_f1": "Majority F1"},
        )
        section.table(
            validation.three_classes.metrics, "All measures of the three classes", formats=three
        )
    section.table(validation.folds, "Each fold", formats=three, labels=labels)


def _usual_groups(data: pd.DataFrame) -> list[Any]:
    named = [name for name in data if str(name).casefold() in _USUAL_GROUPS]
    return [name for name in named if 2 <= data[name].nunique() <= _MOST_GROUPS][:4]


def _add_group(
    section: Section, scorer: Scorer, rows: pd.DataFrame, groups: pd.Series, patients: Any
) -> None:
    codes, labels = group_codes(groups)
    groups = pd.Series(labels.astype(str)[codes], rows.index, name=groups.name)
    section.heading(str(groups.name))
    try:
        audit = fairness_audit(
            rows["resistant"], rows["call"], groups, thresholds=0.5, cluster=patients
        )
    except InputError as reason:
        section.paragraph(str(reason))
        return
    shares = ["sensitivity", "lower", "upper", "specificity"]
    table = audit.by_group[["group", "positives", "negatives", *shares]]
    table = table.join(scorer.by_group(rows["risk"].to_numpy(), groups), on="group")
    table = table.rename(columns={"prevalence": "resistant"})
    section.paragraph(f"Verdict on the gap in sensitivity between groups: {audit.verdict}.")
    section.table(
        table,
        percent=[*shares, "mean_risk", "resistant"],
        formats={"auc": ".3f"},
        labels={"auc": "AUC"},
    )
