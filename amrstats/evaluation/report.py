"""The tables, figures and page of `amrstats audit`."""

from pathlib import Path

from amrstats.checks import listed
from amrstats.evaluation.fairness import FairnessAudit
from amrstats.evaluation.remedy import GroupThresholds
from amrstats.evaluation.scores import Evaluation
from amrstats.reports.csv import write_csv
from amrstats.reports.page import Report, Section

_SHARES = (
    *("sensitivity", "lower", "upper", "specificity", "specificity_lower", "specificity_upper"),
    *("ppv", "gap", "prevalence", "share_of_data", "share_of_burden"),
)
_FORMATS = {"threshold": "g", "mean_score": ".3g"}
_OF_GAPS = ["gap", "lower", "upper", "p_value", "verdict", "best", "worst", "worst_positives"]
_OF_GROUPS = ["group", "positives", "missed", "sensitivity", "lower", "upper", "specificity"]


def write_audit(
    folder: Path,
    evaluation: Evaluation,
    audit: FairnessAudit,
    remedy: GroupThresholds | None,
    *,
    subtitle: str,
    notes: list[str],
) -> None:
    """Write the three main tables and `report.html`, with figures and the rest in `audit/`."""
    details = folder / "audit"
    tables = {
        "metrics": evaluation.metrics,
        "by_group": audit.by_group,
        "gaps": audit.gaps,
        "audit/representation": audit.representation,
        "audit/anova": audit.anova,
    }
    if remedy is not None:
        tables |= {
            "audit/thresholds": remedy.thresholds.to_frame(),
            "audit/remedy": remedy.by_group,
        }
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")

    report = Report("Model audit", subtitle, audit.simulated)
    _add_fairness(report.section("Fairness"), evaluation, audit, details)
    if remedy is not None:
        _add_remedy(report.section("A threshold for each group"), remedy)
    section = report.section("Who is in the data")
    section.table(audit.representation, percent=_SHARES, formats=_FORMATS)
    section.table(audit.anova, "Do mean scores differ between groups?", formats=_FORMATS)
    _add_performance(report.section("Overall performance"), evaluation, details)
    report.notes(notes).write(folder / "report.html")


def _add_fairness(
    section: Section, evaluation: Evaluation, audit: FairnessAudit, folder: Path
) -> None:
    section.headlines(
        {
            "Verdict": audit.verdict.capitalize(),
            "Isolates": evaluation.n,
            "Resistant": evaluation.positives,
            "Groups": len(audit.representation),
        }
    )
    section.paragraph(
        "The gap is the highest sensitivity of any group less the lowest. A model is unfair if "
        f"two groups differ by more than chance, and by more than {100 * audit.tolerance:g} points "
        "after allowing for the largest of many gaps being overstated. It is "
        "fair if the gap's upper limit is within that many points. Intervals are "
        f"{100 * evaluation.level:g}%. Intermediate results, if any: {audit.intermediate}."
    )
    if len(underserved := audit.gaps["underserved"].dropna().unique()):
        section.paragraph(f"The evidence of missed cases is clearest for {listed(underserved)}.")
    caption = "The share of resistant isolates that the model finds, by group."
    section.figure(audit.plot(), caption, save_as=folder / "fairness.png")
    gaps = audit.gaps[["threshold", "sensitivity", *_OF_GAPS]]
    section.table(gaps, "The largest gap", percent=_SHARES, formats=_FORMATS)
    groups = audit.by_group[["threshold", *_OF_GROUPS, "negatives", "ppv"]]
    section.table(groups, "Each group", percent=_SHARES, formats=_FORMATS)


def _add_remedy(section: Section, remedy: GroupThresholds) -> None:
    section.paragraph(
        f"At the common threshold of {remedy.common:g}, the model finds {remedy.target:.1%} of "
        "resistant isolates. Each group's own threshold aims at that. Half of the data set the "
        "thresholds, and these tables show the other half. The cost in specificity is "
        f"{100 * remedy.specificity_cost:.1f} points."
    )
    gaps = remedy.gaps[["rule", "gap", "lower", "upper", "missed", "sensitivity", "specificity"]]
    section.table(gaps, percent=_SHARES)
    groups = remedy.by_group[["rule", "threshold", *_OF_GROUPS]]
    section.table(groups, percent=_SHARES, formats={"threshold": ".4g"})


def _add_performance(section: Section, evaluation: Evaluation, folder: Path) -> None:
    section.paragraph(f"Scores of {evaluation.threshold:g} or more are called resistant.")
    metrics = evaluation.metrics.dropna(how="all")
    section.table(metrics, formats=dict.fromkeys(metrics, ".3f"))
    section.figure(evaluation.plot(), "Performance over all groups.", folder / "performance.png")
