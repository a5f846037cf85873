"""The report of a set of country estimates: what to use first, and the statistics after."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from amrstats.estimation.checking import grades
from amrstats.estimation.checking.validation import CountryValidation
from amrstats.estimation.decisions.joint import direction
from amrstats.estimation.decisions.questions import Questions
from amrstats.estimation.report import findings
from amrstats.estimation.report.trust import describe_trust, what_not_to_use
from amrstats.estimation.survey import LEAST_COUNTRIES, SAMPLE, Pair, span_text
from amrstats.parallel import progress
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import organism_name
from amrstats.reference.vocabulary import packaged_rows
from amrstats.reference.who_regions import REGION_NAMES
from amrstats.reports.explorer import add_explorer, add_explorer_table
from amrstats.reports.page import Report, Section
from amrstats.tables.notes import SIMULATED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADLINES, _NEXT_COUNTRIES, _DRAWS = 2, 8, 1000


def build_report(estimates: Questions, validation: CountryValidation | None) -> Report:
    survey = estimates.survey
    extended = list(filter(survey.is_extended, _leading(estimates)))
    subtitle = (
        f"{span_text(estimates.years)}, from counts in {survey.counts['iso3'].nunique()} countries"
    )
    report = Report("Antimicrobial resistance by country", subtitle, estimates.simulated)
    with progress("Writing the report"):
        world = [_world(estimates, pair) for pair in extended]
        _opening(overview := report.section("Overview"), estimates, world[:_HEADLINES])
        add_maps(overview, estimates)
        if extended:
            _trends(report.section("Trends"), estimates, world)
        table = report.section("All estimates").paragraph(
            "Search by country, pathogen, drug, year or grade, as in “USA E. coli "
            f"{estimates.map_year()}”. A long table prints the pair and year that the map shows."
        )
        add_explorer_table(table, len(estimates.table))
        _data(data := report.section("Data"), estimates)
        _sources(data, estimates)
        describe_trust(tested := report.section("How it was tested"), estimates, validation)
        if validation is not None:
            _validation(tested, validation)
        method = report.section("Method and limits")
        method.template(
            "amrstats.estimation.report",
            "method.html",
            method=estimates.method,
            level=f"{estimates.level * 100:g}%",
            least_countries=LEAST_COUNTRIES,
            grades=grades,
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


def _leading(estimates: Questions) -> list[Pair]:
    """The pairs of the SDG's indicator, and then the best measured."""
    survey = estimates.survey
    sdg = list(filter(survey.is_extended, findings.sdg_pairs(survey)))
    return list(dict.fromkeys([*sdg, *findings.best_measured(survey)]))


def _world(estimates: Questions, pair: Pair) -> dict[str, Any]:
    """A pair's level in the world in the year of its map, and its change up to then."""
    years = findings.change_years(estimates, pair, estimates.map_year(pair))
    world = estimates.joint(pair, years, _DRAWS, 0).grouped("world")
    change = world.change().iloc[0] if len(years) > 1 else None
    return {"pair": pair, "since": years[0], **world.rows.iloc[-1], "change": change}


def _opening(section: Section, estimates: Questions, world: list[dict[str, Any]]) -> None:
    survey, sdg = estimates.survey, findings.sdg_pairs(estimates.survey)
    mapped = pd.DataFrame(survey.labels(p) | {"year": estimates.map_year(p)} for p in survey.pairs)
    shares = estimates.table.merge(mapped)["trust"].value_counts(normalize=True)
    shortlist = {}
    if world:
        priorities = estimates.priorities()
        best = priorities.best(min(_NEXT_COUNTRIES, len(priorities.table)))
        shortlist = dict(zip(best["iso3"], best["country"], strict=True))
    section.template(
        "amrstats.estimation.report",
        "opening.html",
        findings=[_finding(found, found["pair"] in sdg) for found in world],
        basis=findings.basis(estimates),
        meanings=findings.MEANINGS,
        shares={g: findings.percent(shares[g]) if g in shares else "none" for g in grades.GRADES},
        warnings=what_not_to_use(estimates),
        not_random=findings.NOT_RANDOM,
        shortlist=shortlist,
    )


def _finding(found: dict[str, Any], sdg: bool) -> dict[str, Any]:
    change = found["change"]
    course = "" if change is None else findings.course_sentence(change, found["since"])
    label = findings.sdg_label(found["pair"]) if sdg else ""
    return found | {"figure": findings.with_range(found), "course": course, "sdg": label}


def add_maps(section: Section, estimates: Questions) -> None:
    """Add the map of every pair and year, open on the leading pair."""
    survey, table = estimates.survey, estimates.table
    layer = pd.Series("", table.index, dtype=object)
    for pair, rows in survey.grouped(table).items():
        layer.iloc[rows] = str(pair)
    add_explorer(
        section,
        table.assign(layer=layer),
        cautions={str(pair): estimates.caution(pair) for pair in survey.pairs},
        years={str(pair): estimates.map_year(pair) for pair in survey.pairs},
        aliases=_aliases(survey.pairs),
        first=str(_leading(estimates)[0]),
    )


def _aliases(pairs: list[Pair]) -> dict[str, list[str]]:
    """The short names and codes by which a reader may search for each pair."""
    codes = {row["name"]: row["code"] for row in packaged_rows("antibiotics.csv")}
    found = {}
    for pair in pairs:
        organism, drug = (
            organism_name(pair.pathogen) or pair.pathogen,
            antibiotic_name(pair.antibiotic),
        )
        genus, _, species = organism.partition(" ")
        short = [f"{genus[:1]}. {species}" if species else "", codes.get(drug or "", "")]
        # A name that the title holds is found there, and in the longer titles that hold it too.
        others = [name for name in (organism, drug or "") if name not in str(pair)]
        found[str(pair)] = list(filter(None, short + others))
    return found


def _data(section: Section, estimates: Questions) -> None:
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


def _sources(section: Section, estimates: Questions) -> None:
    """Add what the fit found in the counts: how sources differ, and which rows are odd."""
    odds = dict.fromkeys(["odds_ratio", "lower", "upper"], ".2f")
    if len(estimates.survey.datasets) > 1:
        sources = estimates.survey.counts.groupby("dataset", observed=True).agg(
            rows=("iso3", "size"),
            countries=("iso3", "nunique"),
            first=("year", "min"),
            last=("year", "max"),
        )
        section.heading("Sources").paragraph(
            f"Sources differ in whom they sample. All estimates are what {estimates.reference} "
            "would report, so they can differ from another source's own count."
        ).table(sources)
    for heading, table, meaning in [
        (
            "Sources and covariates",
            estimates.effects,
            "An odds ratio above 1 means more resistance: in a source than in the reference, or "
            "with one unit more of a covariate. These are associations, and not causes.",
        ),
        (
            "Testing and resistance",
            estimates.testing_bias,
            "The odds of resistance in a country that tests ten times as many isolates per head. "
            "Below 1, countries that test little report more resistance.",
        ),
    ]:
        if len(table):
            shown = table.drop(columns=SIMULATED, errors="ignore")
            section.heading(heading).paragraph(meaning)
            section.table(shown, formats=odds, labels={"odds_ratio": "odds ratio"})
    if len(odd := estimates.outliers):
        shares = ["observed", "expected", "lower", "upper"]
        keys = ["iso3", "year", *estimates.survey.keys, "dataset", "resistant", "tested"]
        section.heading("Counts to check").paragraph(
            "The other counts contradict these, which therefore inform no other estimate. Look "
            "for a typing error, swapped columns or an outbreak."
        ).table(odd.filter(keys + shares), percent=shares, labels={"iso3": "country"})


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


def _trends(section: Section, estimates: Questions, world: list[dict[str, Any]]) -> None:
    rows = []
    for found in world:
        row = {
            "Pathogen and antibiotic": str(found["pair"]),
            "Resistant": found["estimate"],
            "Trust": found["trust"],
            "Range": f"{found['lower']:.1%}\xa0to\xa0{found['upper']:.1%}",
            "Year": found["year"],
            "People measured": found["population_measured"],
        }
        if (change := found["change"]) is not None:
            row |= {"Since": found["since"], "Course": direction(change)}
            row["Change"] = findings.in_points(change)
        rows.append(row)
    section.paragraph(
        "Each country counts by its population. Where few people live in measured countries, a "
        "figure is mostly the model's. Resistance “rose” or “fell” only if the whole range of the "
        "change says so."
    )
    for found in world[:_HEADLINES]:
        pair = found["pair"]
        regions = estimates.trend(
            pair.pathogen, pair.antibiotic, "who_region", specimen=pair.specimen, draws=_DRAWS
        ).table
        drawings = {}
        for region, part in regions.groupby("group"):
            now = part[part["year"] == found["year"]].iloc[0]
            title = (
                f"{REGION_NAMES[region]}\n{now['year']}: {findings.with_range(now)}, {now['trust']}"
            )
            drawings[title] = partial(_draw_region, rows=part, top=regions["upper"].max())
        section.heading(f"{pair}, by WHO region").panels(
            drawings,
            "Dots mark the years in which a country of the region has a count. Years outside those "
            f"measured are dashed, on grey. {estimates.caution(pair)}",
        )
    section.heading("Every pair, in the world")
    if all(found["change"] is None for found in world):
        section.paragraph("With one year for each pair, this is a level and no trend.")
    section.table(pd.DataFrame(rows), percent=["Resistant", "People measured"])


def _draw_region(axes: "Axes", rows: pd.DataFrame, top: float) -> None:
    from amrstats.plots.estimates import draw_group, draw_scale

    draw_group(axes, rows)
    draw_scale(axes, 1.05 * top)
