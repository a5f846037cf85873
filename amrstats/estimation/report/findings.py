"""What the report and the brief say first, and the words that they share."""

import re
from typing import Any

from amrstats.estimation.base import BaseEstimates
from amrstats.estimation.checking.grades import ADJUSTED, MEASURED, ROUGH, UNUSABLE, USABLE
from amrstats.estimation.decisions.joint import SOURCE_CHANGED, direction, moved_across_sources
from amrstats.estimation.survey import Pair, Survey
from amrstats.reference.organisms import organism_name

MEANINGS = {
    MEASURED: "The country has its own count for that year.",
    USABLE: "Good enough to plan with. Quote it with its range.",
    ROUGH: "Shows only whether resistance is low or high.",
    UNUSABLE: "Little more than a guess. Do not quote or compare it.",
}
NOT_RANDOM = (
    "Surveillance samples the very ill more often, so resistance among all infections can be "
    "much lower than these figures."
)
CHANGE_YEARS = 5
# Each pathogen's labels for SDG indicator 3.d.2, the closest first. ResistanceMap calls the
# third generation just "Cephalosporins".
_SDG = {
    "Escherichia coli": [
        r"(third|3rd).gen\w* cephalosporins?|cephalosporins? \(3rd gen\w*\)|3gc",
        "ceftriaxone|cefotaxime",
        "ceftazidime",
        "cephalosporins",
    ],
    "Staphylococcus aureus": [r".*\bmrsa\b.*|meth?icillin", "oxacillin|cefoxitin"],
}
_BLOOD = "(?i)blood.*|invasive.*|unspecified|bl"


def best_measured(survey: Survey) -> list[Pair]:
    return sorted(survey.pairs, key=lambda pair: -survey.measured(pair).sum())


def sdg_pairs(survey: Survey) -> list[Pair]:
    """The pairs for SDG indicator 3.d.2: E. coli and cephalosporins, and MRSA, in blood."""
    blood = [p for p in best_measured(survey) if re.fullmatch(_BLOOD, p.specimen or "blood")]
    found = []
    for organism, labels in _SDG.items():
        ours = [pair for pair in blood if organism_name(pair.pathogen) == organism]
        fits = [p for label in labels for p in ours if re.fullmatch(label, p.antibiotic.lower())]
        found += sorted(fits, key=lambda pair: not survey.is_extended(pair))[:1]
    return found


def sdg_label(pair: Pair) -> str:
    """Name the indicator. A reader knows MRSA, but not by the drug that it was tested with."""
    mrsa = organism_name(pair.pathogen) == "Staphylococcus aureus" and "MRSA" not in pair.antibiotic
    return f"{'MRSA, ' * mrsa}SDG indicator 3.d.2"


def basis(estimates: BaseEstimates) -> str:
    """Say what the figures are of, where that is not simply what each country reports."""
    said = [ADJUSTED] * estimates.adjusted
    if len(estimates.survey.datasets) > 1:
        said.append(f"Counts from other sources are shifted to the scale of {estimates.reference}.")
    return " ".join([*said, "So an estimate can differ from its own count."]) if said else ""


def change_years(estimates: BaseEstimates, pair: Pair, end: int) -> list[int]:
    """The year `end`, after the one to compare it with if the pair was measured earlier."""
    start = max(end - CHANGE_YEARS, int(estimates.survey.rows[pair]["year"].min()))
    return [start, end] if start < end else [end]


def percent(share: float) -> str:
    """A whole percentage: the estimates bear no decimals."""
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def with_range(row: Any) -> str:
    return (
        f"{percent(row['estimate'])} ({row['lower'] * 100:.0f} to {max(row['upper'] * 100, 1):.0f})"
    )


def in_points(change: Any) -> str:
    points = [round(100 * change[name]) for name in ("estimate", "lower", "upper")]
    return (
        "{:+d}\xa0points ({:+d}\xa0to\xa0{:+d})".format(*points)
        .replace("+0", "0")
        .replace("-", "−")
    )


def course_sentence(change: Any, since: int) -> str:
    said = {
        "rose": f"It has risen since {since}.",
        "fell": f"It has fallen since {since}.",
        "no clear change": f"No clear change since {since}.",
    }.get(direction(change), "")
    return f"{said} {SOURCE_CHANGED}" if moved_across_sources(change) else said
