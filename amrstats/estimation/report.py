"""The report of a set of country estimates."""

import pandas as pd

from amrstats.estimation.base import BaseEstimates
from amrstats.estimation.survey import LEAST_COUNTRIES, SAMPLE, Pair, span_text
from amrstats.estimation.trust import describe_trust
from amrstats.estimation.validation import CountryValidation
from amrstats.parallel import progress
from amrstats.reports.explorer import add_explorer
from amrstats.reports.page import Report, Section
from amrstats.tables.notes import SIMULATED

_TREND_FIGURES, _NEXT_COUNTRIES = 4, 5
_SHARES = ["estimate", "lower", "upper"]


def build_report(estimates: BaseEstimates, validation: CountryValidation | None) -> Report:
    survey, years = estimates.survey, estimates.years
    # The best-measured pairs lead.
    pairs = sorted(survey.pairs, key=lambda pair: -survey.measured(pair).sum())
    extended = [pair for pair in pairs if survey.is_extended(pair)]

    mapped = pd.DataFrame(survey.labels(p) | {"year": estimates.map_year(p)} for p in survey.pairs)
    latest = estimates.table.merge(mapped)
    subtitle = f"{span_text(years)}, by the {estimates.method} method"
    report = Report("Antimicrobial resistance by country", subtitle, estimates.simulated)
    with progress("Writing the report"):
        describe_trust(
            report.section("How far to trust these estimates"), validation, estimates.level, latest
        )
        add_maps(report.section("Maps and country pages"), estimates)
        _table(report.section("Table of estimates"), estimates, latest)
        _data(report.section("Data and coverage"), estimates)
        if validation is not None:
            _validation(report.section("Validation"), validation)
        if extended:
            _trends(report.section("Trends"), estimates, extended)
            _priorities(report.section("Where to survey next"), estimates, extended)
        method = report.section("Method and limits")
        method.template(
            "amrstats.estimation",
            "method.html",
            method=estimates.method,
            level=f"{estimates.level * 100:g}%",
            least_countries=LEAST_COUNTRIES,
        )
        if estimates.selection is not None:
            shown = estimates.selection.drop(columns=["aic", "few_countries"])
            method.table(
                shown,
                "The model chosen for each pathogen",
                formats={"bhattacharyya": ".2g"},
                labels={name: name.replace("_", " ") for name in shown},
            )
    return report


def add_maps(section: Section, estimates: BaseEstimates) -> None:
    """Add the map of every pair and year, open on the best-measured pair."""
    survey, table = estimates.survey, estimates.table
    section.paragraph(
        "A measured country has its own count in that year. An extrapolated estimate is for a "
        "country unlike those measured, or a year outside theirs: trust it least. Choose a "
        "country for its own page."
    )
    layer = pd.Series("", table.index, dtype=object)
    for pair, rows in survey.grouped(table).items():
        layer.iloc[rows] = str(pair)
    add_explorer(
        section,
        table.assign(layer=layer),
        cautions={str(pair): estimates.caution(pair) for pair in survey.pairs},
        years={str(pair): estimates.map_year(pair) for pair in survey.pairs},
        first=str(max(survey.pairs, key=lambda pair: survey.measured(pair).sum())),
        simulated=estimates.simulated,
    )


def _table(section: Section, estimates: BaseEstimates, latest: pd.DataFrame) -> None:
    survey = estimates.survey
    rows = latest.astype({"tested": "Int64"}).sort_values("country", kind="stable")
    section.table(
        rows[["country", *survey.keys, "year", *_SHARES, "source", "tested", "extrapolated"]],
        f"One year for each pair, with {estimates.level * 100:g}% intervals",
        percent=_SHARES,
    )


def _data(section: Section, estimates: BaseEstimates) -> None:
    counts, coverage = (
        estimates.survey.counts,
        estimates.coverage().drop(columns=SIMULATED, errors="ignore"),
    )
    section.headlines(
        {
            "Rows of counts": len(counts),
            "Countries measured": counts["iso3"].nunique(),
            "Pathogen-drug pairs": len(coverage),
            "Pairs extended to the world": int(coverage["extended"].sum()),
            "Of the world's people covered, at most": f"{coverage['population_covered'].max():.1%}",
        }
    )
    if estimates.notes:
        section.heading("What was read, and what was left out").bullets(estimates.notes)
    labels = {
        "measured": "Countries measured",
        "covered": "Countries covered",
        "countries_measured": "UN areas measured",
        "countries_covered": "UN areas covered",
        "population_measured": "People measured",
        "population_covered": "People covered",
    }
    section.heading("Coverage").paragraph(
        "A country is measured if it has a count in any year, and covered if it has estimates. "
        f"A pair measured in fewer than {LEAST_COUNTRIES} countries is not extended to the "
        "world."
    )
    section.table(
        coverage,
        percent=list(labels)[2:],
        labels=labels,
    )


def _validation(section: Section, validation: CountryValidation) -> None:
    labels = {
        "countries": "Countries",
        "q2": "q²",
        "q2_drug_only": "q², drug alone",
        "r2": "r²",
        "coverage": "Coverage",
        "q2_poorer": "q², poorer",
        "coverage_poorer": "Coverage, poorer",
        "slope": "Slope",
        "bias": "Bias",
        "belt_p_value": "Belt's p",
        "moran_measured": "Moran, measured",
        "moran_estimated": "Moran, estimated",
    }
    section.figure(validation.plot(), "Each pathogen's scores in countries left out of the fit.")
    section.paragraph(
        "q² is the share of variance explained. Differences between drugs earn much of it, so "
        "compare it with the drug alone; r² is the squared correlation. "
        "A slope under 1 means that estimates are too extreme, "
        "and a negative bias (in logits) that they are too high. Moran's I is the likeness of "
        "neighbouring countries. A small p from the belt is evidence of miscalibration."
    )
    section.table(
        validation.metrics.filter(["pathogen", "specimen", *labels]).dropna(axis=1, how="all"),
        f"Scores on rows with {SAMPLE} or more isolates",
        percent=["coverage", "coverage_poorer"],
        formats=dict.fromkeys([n for n in labels if not n.startswith("co")], ".2f"),
        labels=labels,
    )
    section.figure(
        validation.plot("calibration"),
        "Where a belt lies wholly below the diagonal, resistance is overestimated.",
    )


def _trends(section: Section, estimates: BaseEstimates, pairs: list[Pair]) -> None:
    survey, rows = estimates.survey, []
    for pair in pairs:
        first = max(estimates.years[0], survey.rows[pair]["year"].min())
        ends = [min(first, estimates.map_year(pair)), estimates.map_year(pair)]
        world = estimates.trend(*pair[:2], specimen=pair.specimen, years=ends, draws=1000).table
        start, end = world.iloc[0], world.iloc[-1]
        rows.append(
            survey.labels(pair)
            | {"From": ends[0], "Then": start["estimate"], "Interval then": _interval(start)}
            | {"To": ends[1], "Latest": end["estimate"], "Latest interval": _interval(end)}
            | {"People measured": end["population_measured"]}
        )
    section.paragraph(
        "Each country counts by its population in that year. Where few people live in measured "
        "countries, the world's figure is mostly the model's."
    )
    table = pd.DataFrame(rows)
    if (table["From"] == table["To"]).all():
        section.paragraph("With one year for each pair, this is a level and no trend.")
        table = table.drop(columns=["From", "Then", "Interval then"]).rename(columns={"To": "year"})
    section.table(
        table,
        "Resistance in the world",
        percent=["Then", "Latest", "People measured"],
        formats={"From": "d", "To": "d"},
    )
    for pair in pairs[:_TREND_FIGURES]:
        if len(estimates.years) > 1 and survey.rows[pair]["year"].nunique() > 1:
            trend = estimates.trend(*pair[:2], "income", specimen=pair.specimen)
            section.figure(trend.plot(), f"{pair}, by income class. {estimates.caution(pair)}")


def _interval(row: pd.Series) -> str:
    return f"{row['lower']:.1%} to {row['upper']:.1%}"


def _priorities(section: Section, estimates: BaseEstimates, pairs: list[Pair]) -> None:
    rows = []
    for pair in pairs:
        row: dict[str, object] = dict(estimates.survey.labels(pair))
        for unit, by_population in ("people", True), ("countries", False):
            found = estimates.priorities(
                *pair[:2], specimen=pair.specimen, by_population=by_population
            )
            best = found.best(min(_NEXT_COUNTRIES, len(found.table)))
            row[f"Best for the world's {unit}"] = "; ".join(best["country"])
            row[f"Error removed, {unit}"] = best["gain"].sum()
        rows.append(row)
    section.paragraph(
        f"A sample of {SAMPLE} isolates improves the estimate for its own country, and for similar "
        "ones. Errors can be summed over people, or over countries whatever their size. The gains "
        "assume that each sample is typical of its country, so read them as a ranking."
    )
    section.table(
        pd.DataFrame(rows),
        f"The {_NEXT_COUNTRIES} countries that would help most together, in {estimates.years[-1]}.",
        percent=["Error removed, people", "Error removed, countries"],
    )
    leading = estimates.priorities(*pairs[0][:2], specimen=pairs[0].specimen)
    section.figure(leading.plot(), "The value of one sample in each country, among its like.")
