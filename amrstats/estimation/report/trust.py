"""How far a set of estimates can be trusted, in plain words."""

from amrstats.estimation.base import BaseEstimates
from amrstats.estimation.checking.grades import FAILED, UNTESTED, verdicts
from amrstats.estimation.checking.scoring import named
from amrstats.estimation.checking.validation import CountryValidation
from amrstats.estimation.hierarchical.method import Hierarchical
from amrstats.estimation.survey import LEAST_COUNTRIES, SAMPLE
from amrstats.reports.page import Section

_LEAST_FOR_A_VERDICT = 10
_SHORTFALL = 0.05
_UNTESTED = (
    f"These estimates could not be tested: that needs a pair measured in {LEAST_COUNTRIES} or "
    f"more countries, and rows of {SAMPLE} or more isolates. Rely only on the measured countries."
)


def what_not_to_use(estimates: BaseEstimates) -> list[str]:
    """Name the pathogens whose test lowers their grades, by the test that the grades use."""
    if estimates.skill.empty:
        return [_UNTESTED]
    survey, found = estimates.survey, dict[tuple[str, str], dict[str, None]]()
    several = len({pair.specimen for pair in survey.pairs}) > 1
    for pair in filter(survey.is_extended, survey.pairs):
        name = f"{pair.pathogen} ({pair.specimen})" if several else pair.pathogen
        found.setdefault(verdicts(estimates.skill, pair), {})[name] = None
    advice = {
        (FAILED, FAILED): "Do not compare countries that have no data of their own for {}.",
        ("", FAILED): "Nor poorer countries, for {}."
        if (FAILED, FAILED) in found
        else "Do not compare poorer countries that have no data of their own for {}.",
    }
    failed = [text.format("; ".join(found[kind])) for kind, text in advice.items() if kind in found]
    said = [" ".join([*failed, "There the model did no better than an average."])] if failed else []
    if estimates.skill["error_ratio_poorer"].isna().all():
        said.append(
            "Too few poorer countries were measured to test the estimates for them. "
            "Do not rely on these where a country has no data of its own."
        )
    elif untested := [name for kind in found if UNTESTED in kind for name in found[kind]]:
        said.append(f"Not tested in poorer countries: {'; '.join(untested)}.")
    if not estimates.converged:
        said.append("The fit did not converge, so treat every estimate with more caution.")
    return said


def _against_guess(ratio: float) -> str:
    if ratio < 0.995:
        return f"{1 - ratio:.0%} less than"
    return f"{ratio - 1:.0%} more than" if ratio > 1.005 else "no less than"


def describe_trust(
    section: Section, estimates: BaseEstimates, validation: CountryValidation | None
) -> None:
    """Say how the estimates did in countries left out, and where that test does not reach."""
    if validation is None:
        section.warning(_UNTESTED)
        return
    level, table = estimates.level, estimates.table
    overall, metrics = validation.overall, named(validation.metrics)
    section.paragraph(
        f"We hid {overall['countries']:.0f} measured countries, a few at a time, and estimated "
        f"them from the rest. The estimates missed the measurements by {100 * overall['mae']:.1f} "
        f"percentage points on average. Their squared error was "
        f"{_against_guess(overall['error_ratio'])} that of simply guessing the mean of each "
        f"pathogen and drug. The {level * 100:g}% intervals held {overall['coverage']:.0%} of the "
        f"measurements, and were {100 * overall['width']:.0f} points wide on average."
    )
    unmeasured = table[table["last_measured"].isna()]
    section.paragraph(
        "That holds only for countries and years like those measured. Of the estimates for "
        f"countries without counts, {unmeasured['extrapolated'].sum():,} of {len(unmeasured):,} "
        "are extrapolated beyond these, and none of those is graded usable."
    )
    fitted = estimates.fitted
    if isinstance(fitted, Hierarchical) and fitted.settings.blind_to(estimates.survey).prior:
        section.paragraph(
            "The packaged prior has not seen these counts, but may have seen other years of the "
            "same countries. Expect more error in a country that no survey has measured."
        )
    if poorer := int(overall["countries_poorer"]):
        section.paragraph(
            "Countries without surveillance are mostly poorer than those with it, so a harder "
            f"test comes closer to them. Estimated from the richer countries alone, "
            f"{f'the {poorer} poorer ones were' if poorer > 1 else 'the one poorer country was'} "
            f"missed by {100 * overall['mae_poorer']:.1f} points on average, with a squared error "
            f"{_against_guess(overall['error_ratio_poorer'])} that of the mean. The intervals "
            f"held {overall['coverage_poorer']:.0%} of their measurements."
        )
        if narrow := list(metrics["name"][metrics["coverage_poorer"] < level - _SHORTFALL]):
            section.warning(
                f"In that harder test, the intervals were too narrow for {'; '.join(narrow)}."
            )
    for text in what_not_to_use(estimates):
        section.warning(text)
    if narrow := list(metrics["name"][metrics["coverage"] < level - _SHORTFALL]):
        section.warning(f"The intervals were too narrow for {'; '.join(narrow)}.")
    if overall["countries"] < _LEAST_FOR_A_VERDICT:
        section.warning(
            f"With only {overall['countries']:.0f} countries, this test is itself rough."
        )
