"""How far a set of estimates can be trusted, in plain words, from its own validation."""

import pandas as pd

from amrstats.estimation.scoring import named
from amrstats.estimation.survey import LEAST_COUNTRIES, SAMPLE
from amrstats.estimation.validation import CountryValidation
from amrstats.reports.page import Section

_LEAST_FOR_A_VERDICT = 10
_SHORTFALL = 0.05


def _against_guess(ratio: float) -> str:
    if ratio < 0.995:
        return f"{1 - ratio:.0%} less than"
    return f"{ratio - 1:.0%} more than" if ratio > 1.005 else "no less than"


def _describe_reach(section: Section, table: pd.DataFrame) -> None:
    """The test is of measured countries, and would flatter the estimates for unlike ones."""
    unmeasured = table[table["last_measured"].isna()]
    if len(far := unmeasured[unmeasured["extrapolated"]]):
        section.paragraph(
            "That holds for countries and years like those measured. Of the estimates for "
            f"countries without counts, {len(far):,} of {len(unmeasured):,} are extrapolated "
            f"beyond these, with intervals {100 * (far['upper'] - far['lower']).mean():.0f} "
            "points wide on average."
        )


def describe_trust(
    section: Section, validation: CountryValidation | None, level: float, table: pd.DataFrame
) -> None:
    """`table` has the estimates that the reader is shown."""
    if validation is None:
        section.warning(
            f"These estimates could not be tested: that needs a pair measured in {LEAST_COUNTRIES} "
            f"or more countries, and rows of {SAMPLE} or more isolates. Rely only on the "
            "measured countries."
        )
        return
    overall, metrics = validation.overall, named(validation.metrics)
    section.paragraph(
        f"We hid {overall['countries']:.0f} measured countries, a few at a time, and estimated "
        f"them from the rest. The estimates missed the measurements by {100 * overall['mae']:.1f} "
        f"percentage points on average. Their squared error was "
        f"{_against_guess(overall['error_ratio'])} that of simply guessing the mean of each "
        f"pathogen and drug. The {level * 100:g}% intervals held {overall['coverage']:.0%} of the "
        f"measurements, and were {100 * overall['width']:.0f} points wide on average."
    )
    _describe_reach(section, table)
    if poorer := int(overall["countries_poorer"]):
        section.paragraph(
            "Countries without surveillance are mostly poorer than those with it, so a harder "
            f"test comes closer to them. Estimated from the richer countries alone, "
            f"{f'the {poorer} poorer ones were' if poorer > 1 else 'the one poorer country was'} "
            f"missed by {100 * overall['mae_poorer']:.1f} points on average, with a squared error "
            f"{_against_guess(overall['error_ratio_poorer'])} that of the mean. The intervals "
            f"held {overall['coverage_poorer']:.0%} of their measurements."
        )
        if failed := list(metrics["name"][metrics["error_ratio_poorer"] >= 1]):
            section.warning(
                f"In that harder test, the mean did better for {'; '.join(failed)}. For these, "
                "look at an extrapolated country's interval, not at its estimate."
            )
        if narrow := list(metrics["name"][metrics["coverage_poorer"] < level - _SHORTFALL]):
            section.warning(
                f"In that harder test, the intervals were too narrow for {'; '.join(narrow)}."
            )
    else:
        section.warning(
            "These data do not have enough of both richer and poorer countries to show how "
            "well estimates carry from one to the other. Treat countries marked as extrapolated "
            "as little more than guesses."
        )
    if weak := list(metrics["name"][~metrics["beats_mean"]]):
        section.warning(
            f"Predicted no better than by the mean: {'; '.join(weak)}. Do not use those maps to "
            "rank or compare countries without surveillance."
        )
    if narrow := list(metrics["name"][metrics["coverage"] < level - _SHORTFALL]):
        section.warning(f"The intervals were too narrow for {'; '.join(narrow)}.")
    if overall["countries"] < _LEAST_FOR_A_VERDICT:
        section.warning(
            f"With only {overall['countries']:.0f} countries, this test is itself rough."
        )
    section.paragraph(
        "Surveillance samples are not random samples. These are estimates of what surveillance "
        "would report, which can be well above resistance among all infections."
    )
