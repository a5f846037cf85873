"""Two pages on one country."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from amrstats.errors import InputError
from amrstats.estimation.checking import grades
from amrstats.estimation.decisions.joint import direction
from amrstats.estimation.decisions.questions import Questions
from amrstats.estimation.report import findings
from amrstats.estimation.report.findings import percent, with_range
from amrstats.estimation.survey import Pair
from amrstats.numerics.probit import empirical_probit
from amrstats.reference.countries import country_codes, country_table
from amrstats.reference.who_regions import REGION_NAMES, WHO_REGION
from amrstats.reports.names import suffix_of
from amrstats.reports.page import Report, Section
from amrstats.storage import PathLike
from amrstats.tables.notes import inherit, is_simulated, titled

if TYPE_CHECKING:
    from amrstats.reports.pdf import Page

MOST_PAIRS, _PANELS, _PANEL_YEARS = 10, 3, 12
FORECAST_YEARS = 3
SURVEY_ISOLATES = 100
_FEWEST_PEERS, _PEERS_NAMED = 4, 12
_DRAWS = 2000
_COUNT = ["resistant", "tested", "dataset"]
_AGAINST_PEERS = {
    "higher": "this country is higher",
    "lower": "this country is lower",
    "no clear gap": "no clear gap",
    "cannot say": "cannot be compared",
}


@dataclass(frozen=True, repr=False, eq=False)
class Brief:
    """One country's measurements, estimates, peers, change, forecast, and the worth of a survey.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each pair shown; docs/decisions.md defines its columns.
    peers : list of str
        The countries with which it is compared.

    Examples
    --------
    >>> counts = amr.datasets.example_counts().query("antibiotic == 'Meticillin' and year > 2021")
    >>> amr.estimate_prevalence(counts).brief("Kenya").table["pathogen"].tolist()
    ['Staphylococcus aureus']
    """

    country: str
    table: pd.DataFrame
    peers: list[str]
    _peer_group: str
    _histories: dict[str, pd.DataFrame]
    _pairs_in_all: int
    _level: float
    _basis: str

    def __repr__(self) -> str:
        return f"{self._title}\n{self.table.filter(['pair', 'year', 'estimate', 'trust']).round(2)}"

    @property
    def _title(self) -> str:
        return titled(f"Antimicrobial resistance: {self.country}", is_simulated(self.table))

    def write(self, path: PathLike) -> None:
        """Write the brief as .pdf or .html, by the path's suffix."""
        subtitle = (
            f"Shares of isolates that are resistant, with {self._level * 100:g}% ranges. "
            f"{len(self.table)} of {self._pairs_in_all} pathogen-drug pairs."
        )
        if suffix_of(path, [".pdf", ".html"]) == ".html":
            report = Report(self._title, subtitle, is_simulated(self.table), "brief")
            self._standing(report.section("Where it stands"))
            self._outlook(report.section("Change and outlook"))
            report.write(path)
            return
        from amrstats.reports.pdf import write_pdf

        write_pdf(
            path,
            self._title,
            [lambda page: self._standing(page.title(self._title, subtitle)), self._outlook],
        )

    def _standing(self, page: "Section | Page") -> None:
        rows = self.table.to_dict("records")
        page.heading("Main findings").bullets(
            [*map(_finding, rows[:2]), f"Grades of the figures below: {grades.tally(self.table)}."]
        )
        page.heading("Estimates and measurements").plain_table(pd.DataFrame(map(_now, rows)))
        if self.peers:
            others = len(self.peers) - _PEERS_NAMED
            page.paragraph(
                f"Peers are {self._peer_group}, each counted once: "
                f"{', '.join(self.peers[:_PEERS_NAMED])}{f' and {others} more' * (others > 0)}."
            )
        page.heading("What the grades mean").bullets(
            f"{grade.capitalize()}: {meaning}" for grade, meaning in findings.MEANINGS.items()
        )
        page.paragraph(f"{findings.NOT_RANDOM} {self._basis}".strip())

    def _outlook(self, page: "Section | Page") -> None:
        from amrstats.plots.estimates import draw_country

        page.heading("Over the years").panels(
            {title: partial(draw_country, rows=rows) for title, rows in self._histories.items()},
            "Blue: the estimate and its range, dashed on grey where it is a forecast. Black dots: "
            "the country's own measurements. Orange: the mean of its peers.",
        )
        later = pd.DataFrame(map(_later, self.table.to_dict("records")))
        page.heading("Change, forecast, and what a survey would add").plain_table(later)
        most = self.table.loc[(self.table["width"] - self.table["width_after_survey"]).idxmax()]
        page.paragraph(
            "The grade is the forecast's. The last column shows how a survey of "
            f"{SURVEY_ISOLATES} isolates, in that year, would narrow its range. It would add most "
            f"for {most['pair']}. That holds if the isolates represent the whole country, and not "
            "one hospital."
        )
        page.paragraph(
            "A forecast rests on past trends, and knows of no outbreak or new policy. Where the "
            "country has no measurement, its level and its change are borrowed from similar "
            "countries. None of these figures is a basis for treating a patient."
        )


def _finding(row: dict[str, Any]) -> str:
    name, label = row["pair"], findings.sdg_label(Pair(row["pathogen"], row["antibiotic"]))
    name += f" ({label})" * row["sdg"]
    if row["trust"] == grades.UNUSABLE:
        return f"{name}: too uncertain to use ({row['caution']}). Only a survey can tell."
    known = f"a {row['trust']} estimate"
    if row["trust"] == grades.MEASURED:
        # The estimate is not the count, if that is small, adjusted or from another source.
        known = f"when {row['resistant']:,.0f} of {row['tested']:,.0f} isolates were resistant"
        known += f" (but {row['caution']})" * (row["caution"] == grades.CONTRADICTED)
    said = f"{name}: {with_range(row)} in {row['year']}, {known}."
    if row["against_peers"] in ("higher", "lower"):
        said += f" That is {row['against_peers']} than its peers' {percent(row['peers'])}."
    if pd.notna(row["since"]):
        said += f" {findings.course_sentence(_part(row, 'change'), int(row['since']))}"
    return said


def _part(row: dict[str, Any], name: str) -> dict[str, Any]:
    limits = {end: row[f"{name}_{end}"] for end in ("lower", "upper", "trust")}
    return {"estimate": row[name], "sources_differ": row["sources_differ"], **limits}


def _name(row: dict[str, Any]) -> str:
    specimen = f" ({row['specimen']})" if "specimen" in row else ""
    return f"{row['pathogen']}\n{row['antibiotic']}{specimen}{', SDG 3.d.2' * row['sdg']}"


def _now(row: dict[str, Any]) -> dict[str, str]:
    measured = "Never"
    if pd.notna(row["last_measured"]):
        share = percent(row["resistant"] / row["tested"])
        counts = f"{row['resistant']:,.0f} of {row['tested']:,.0f} isolates"
        source = f", {row['dataset']}" if "dataset" in row else ""
        measured = f"{share} in {row['last_measured']:.0f}\n{counts}{source}"
    peers = f"{percent(row['peers'])}\n{_AGAINST_PEERS[row['against_peers']]}"
    return {
        "Pathogen and drug": _name(row),
        "Estimate": f"{with_range(row)}\nin {row['year']}",
        "Trust": f"{row['trust'].capitalize()}\n{row['caution']}",
        "Last measured": measured,
        "Peers": peers if pd.notna(row["peers"]) else "–",
    }


def _later(row: dict[str, Any]) -> dict[str, str]:
    change = "–\nno earlier year"
    if pd.notna(row["since"]):
        part = _part(row, "change")
        since = f"{findings.in_points(part)} from {row['since']:.0f}"
        since += ", across sources" * row["sources_differ"]
        change = f"{direction(part).capitalize()}\n{since}"
    after = f"{100 * row['width']:.0f} → {100 * row['width_after_survey']:.0f} points"
    return {
        "Pathogen and drug": _name(row),
        "Change": change,
        "Forecast": f"{with_range(_part(row, 'forecast'))}\nfor {row['forecast_year']}",
        "Trust": row["forecast_trust"].capitalize(),
        "Range, if surveyed": after,
    }


def brief(estimates: Questions, country: str, seed: int) -> Brief:
    survey, iso3 = estimates.survey, country_codes([country]).iloc[0]
    name = country_table().loc[iso3, "country"]
    covered = [
        p for p in findings.best_measured(survey) if iso3 in survey.places[survey.covered(p)]
    ]
    if not covered:
        raise InputError(f"{name} has no estimates: it has no counts and no World Bank profile.")
    sdg, pathogens = findings.sdg_pairs(survey), [pair.pathogen for pair in covered]

    def importance(pair: Pair) -> tuple[int, bool, int]:
        """The SDG's first, then the country's own, taking the pathogens in turn."""
        turn = pathogens[: covered.index(pair)].count(pair.pathogen)
        return [*sdg, pair].index(pair), iso3 not in set(survey.rows[pair]["iso3"]), turn

    pairs = sorted(covered, key=importance)[:MOST_PAIRS]
    peers, peer_group = _peers(iso3)
    rows, histories = [], dict[str, pd.DataFrame]()
    for pair in pairs:
        row, history = _figures(estimates, pair, iso3, peers, seed)
        rows.append({"pair": str(pair), **survey.labels(pair), "sdg": pair in sdg, **row})
        if len(histories) < _PANELS:
            histories[str(pair)] = history
    table = inherit(pd.DataFrame(rows), history)
    names = sorted(country_table().loc[peers, "country"])
    basis = findings.basis(estimates)
    return Brief(name, table, names, peer_group, histories, len(covered), estimates.level, basis)


def _peers(iso3: str) -> tuple[pd.Index, str]:
    """Countries of its WHO region and income class or, where those are few, of one of the two."""
    facts = country_table()
    income, region = facts.loc[iso3, "income"], WHO_REGION.get(iso3)
    members = facts[facts["economy"] & facts.index.isin(WHO_REGION) & (facts.index != iso3)]
    near, alike = members.index.map(WHO_REGION) == region, members["income"] == income
    within, classed = f"in WHO's region {REGION_NAMES.get(region or '')}", income.lower()
    for chosen, words in [
        (near & alike, f"the {classed} countries {within}"),
        (alike, f"the {classed} countries"),
        (near, f"the countries {within}"),
    ]:
        if chosen.sum() >= _FEWEST_PEERS:
            return members.index[chosen], words
    return members.index[:0], ""


def _figures(
    estimates: Questions, pair: Pair, iso3: str, peers: pd.Index, seed: int
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return one pair's row of the brief, and the country's course up to the forecast."""
    survey, seen = estimates.survey, estimates.survey.rows[pair]
    own = seen["year"][seen["iso3"] == iso3].tolist()
    year = max([estimates.map_year(pair), *own])
    horizon = max(year, survey.years[-1]) + FORECAST_YEARS
    first = max(seen["year"].min(), year - _PANEL_YEARS)
    rows = estimates.rows_of(
        [pair], np.union1d(own[-1:], np.arange(min(first, year), horizon + 1)).astype(int)
    )
    course = rows[rows["iso3"] == iso3].set_index("year", drop=False)
    course = course.assign(
        peers=rows[rows["iso3"].isin(peers)].groupby("year")["estimate"].mean(),
        extrapolated=course["year"] > seen["year"].max(),
    )
    now, ahead = course.loc[year], course.loc[horizon]
    row = {
        **now[["year", "estimate", "lower", "upper", "trust", "last_measured", "peers"]],
        "caution": now["caution"] if pd.notna(now["caution"]) else "",
        **course.reindex([max(own, default=year)]).iloc[0].filter(_COUNT),
        "forecast_year": horizon,
        "forecast": ahead["estimate"],
        **{f"forecast_{name}": ahead[name] for name in ("lower", "upper", "trust")},
        "since": np.nan,
        "against_peers": "cannot say",
    }

    years = findings.change_years(estimates, pair, year)
    joint = estimates.joint(pair, years, _DRAWS, seed)
    here, among = (joint.countries["iso3"].isin(codes).to_numpy() for codes in ([iso3], peers))
    row["sources_differ"] = joint.sources_differ[here].item()
    if len(years) > 1:
        change = joint.change()[here].iloc[0]
        row |= {"since": years[0], "change": change["estimate"]}
        row |= {f"change_{name}": change[name] for name in ("lower", "upper", "trust")}
    if among.any() and now["trust"] != grades.UNUSABLE:
        gap = joint.drawn[:, here, -1][:, 0] - joint.drawn[:, among, -1].mean(axis=1)
        above, tail = (gap > 0).mean(), (1 - estimates.level) / 2
        clear = "higher" if above > 1 - tail else "lower" if above < tail else "no clear gap"
        row["against_peers"] = clear

    # The survey's probit is one more normal observation, taken to fall on the estimate.
    mean, deviation = grades.probit_moments(course.loc[[horizon]], estimates.level)
    share = np.array([ahead["estimate"]])
    sampling = empirical_probit(SURVEY_ISOLATES * share, SURVEY_ISOLATES)[1]
    weight = deviation**2 / (deviation**2 + sampling)
    after = mean + weight * (special.ndtri(share.clip(1e-9, 1 - 1e-9)) - mean)
    row["width"] = grades.width_95(mean, deviation)[0]
    row["width_after_survey"] = min(
        row["width"], grades.width_95(after, np.sqrt(weight * sampling))[0]
    )
    return row, course.loc[min(first, year) :]
