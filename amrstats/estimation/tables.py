"""Estimates as tables: for every country, for any rows, and how much of the world they cover."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from amrstats.checks import as_counts, as_numbers, check_choice, check_columns
from amrstats.errors import InputError
from amrstats.estimation.hierarchical.method import TESTING, Hierarchical
from amrstats.estimation.intervals import PairGrid
from amrstats.estimation.profiles.scores import country_column
from amrstats.estimation.profiles.similarity import outside_experience
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.surface import Scenario, predicted_counts
from amrstats.estimation.survey import LEAST_COUNTRIES, Method, Pair, Survey
from amrstats.readers.counts.labels import UNSPECIFIED
from amrstats.readers.keys import parse_years
from amrstats.reference.countries import country_codes, country_table, population
from amrstats.tables.labels import combinations, find_labels, occurrence
from amrstats.tables.notes import Notes, inherit


def tabulate(
    survey: Survey, method: Method, pairs: list[Pair], years: np.ndarray, level: float
) -> pd.DataFrame:
    parts = []
    for pair in pairs:
        grid, rows = PairGrid.of(survey, method, pair, years), survey.rows[pair]
        last = np.full(len(survey.places), np.nan)
        np.fmax.at(last, survey.place_of_row[rows.index], rows["year"].to_numpy())
        unlike = outside_experience(survey, survey.measured(pair))
        columns = {
            "place": np.arange(len(survey.places))[:, None],
            "year": years,
            "pair": survey.pairs.index(pair),
            "estimate": grid.estimate,
            **dict(zip(("lower", "upper"), grid.limits(level), strict=True)),
            "tested": grid.tested,
            "resistant": grid.resistant,
            "last_measured": last[:, None],
            "extrapolated": unlike[:, None] | survey.outside_span(pair, years),
        }
        if survey.datasets:
            columns["dataset"] = np.nan_to_num(grid.dataset, nan=-1).astype(int)
        if isinstance(method, Stepwise):
            limits = method.coefficient_limits(pair, years, level)
            columns |= dict(zip(("coefficient_lower", "coefficient_upper"), limits, strict=True))
        covered, shape = survey.covered(pair), grid.estimate.shape
        parts.append({k: np.broadcast_to(v, shape)[covered].ravel() for k, v in columns.items()})

    table = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    places = country_table().loc[survey.places, ["country"]].rename_axis("iso3").reset_index()
    labels = pd.DataFrame(map(survey.labels, survey.pairs))
    named = places.take(table.pop("place")), table.pop("year"), labels.take(table.pop("pair"))
    table = pd.concat([part.reset_index(drop=True) for part in (*named, table)], axis=1)
    source = pd.Index(["estimated", "measured"]).take(table["tested"].notna().astype(int))
    table.insert(table.columns.get_loc("last_measured"), "source", source)
    if survey.datasets:
        table["dataset"] = pd.Index([*survey.datasets, None]).take(table["dataset"])
    table["interval"] = "confidence" if _is_course(method) else "prevalence"
    return table


def predict(
    survey: Survey, method: Method, rows: pd.DataFrame, interval: str | None, level: float
) -> pd.DataFrame:
    whole, known, asked = _read_rows(survey, method, rows, interval == "count")
    notes = Notes()
    if not np.isnan(asked.values).all():
        notes.add(
            "These estimates are for other values of the covariates. They rest on associations "
            "between countries, and do not show what a change would cause."
        )

    found = np.full((len(rows), 3), np.nan)
    for pair, at in _by_pair(survey, known, asked):
        found[whole[at]] = predict_pair(survey, method, pair, asked[at], interval, level)
    if missing := int(np.isnan(found[whole, 0]).sum()):
        notes.add(
            f"{missing:,} rows have no estimate: the country has no World Bank profile, or the "
            f"pair is measured in fewer than {LEAST_COUNTRIES} countries."
        )
    return inherit(pd.DataFrame(found, rows.index, ["estimate", "lower", "upper"]), notes=notes)


def described(survey: Survey, method: Method, rows: pd.DataFrame, level: float) -> pd.DataFrame:
    """The table's row for each of `rows` that has an estimate, indexed by its position.

    It has the limits for the dataset and covariates asked for. Under other covariates it is no
    longer a measurement.
    """
    whole, known, asked = _read_rows(survey, method, rows, False)
    parts = [tabulate(survey, method, survey.pairs[:1], survey.years[:1], level).head(0)]
    for pair, at in _by_pair(survey, known, asked):
        years, moment = np.unique(asked.year[at], return_inverse=True)
        place = np.cumsum(survey.covered(pair))[asked.place[at]] - 1
        part = tabulate(survey, method, [pair], years, level).take(place * len(years) + moment)
        _, lower, upper = predict_pair(survey, method, pair, asked[at], None, level).T
        tested = part["tested"].where(np.isnan(asked.values[at]).all(axis=1))
        parts.append(part.assign(lower=lower, upper=upper, tested=tested).set_axis(whole[at]))
    return pd.concat(parts)


def _by_pair(
    survey: Survey, known: pd.DataFrame, asked: "Asked"
) -> Iterable[tuple[Pair, np.ndarray]]:
    """Each pair that is asked for, with the positions of its rows that have an estimate."""
    for label, at in survey.grouped(known).items():
        pair = survey.find(*label)
        if len(at := at[(asked.place[at] >= 0) & survey.covered(pair)[asked.place[at]]]):
            yield pair, at


def _read_rows(
    survey: Survey, method: Method, rows: pd.DataFrame, counted: bool
) -> tuple[np.ndarray, pd.DataFrame, "Asked"]:
    """The positions of the rows that are filled in, those rows, and what they ask."""
    check_columns(rows, "year", "pathogen", "antibiotic", what="The rows")
    place_key = country_column(rows)
    check_columns(rows, place_key, *["tested"] * counted, what="The rows")
    if "specimen" in rows and "specimen" in survey.keys and survey.datasets:
        rows = rows.assign(specimen=rows["specimen"].astype(object).fillna(UNSPECIFIED))
    needed = [place_key, "year", *(key for key in survey.keys if key in rows)]
    whole = np.flatnonzero(rows[needed].notna().all(axis=1))
    known = rows.iloc[whole]
    iso3, year = country_codes(known[place_key]), parse_years(known["year"])
    asked = Asked(
        survey.places.get_indexer(iso3),
        year,
        as_counts(known["tested"]) if counted else np.zeros(len(known)),
        _datasets(survey, known),
        _other_values(method, known, iso3, year),
    )
    return whole, known, asked


def _datasets(survey: Survey, rows: pd.DataFrame) -> np.ndarray:
    """The number of the dataset on whose scale each row is wanted: if it names none, the first."""
    if "dataset" not in rows or not survey.datasets:
        return np.zeros(len(rows), int)
    number = find_labels(rows["dataset"], survey.datasets)
    for name in rows["dataset"][number < 0].dropna().head(1):
        check_choice("dataset", name, survey.datasets)
    return number.clip(0)


def _other_values(
    method: Method, rows: pd.DataFrame, iso3: pd.Series, year: np.ndarray
) -> np.ndarray:
    """The rows' covariates, with NaN where they give none or the country's own."""
    if not isinstance(method, Hierarchical):
        return np.empty((len(rows), 0))
    values = method.values(iso3, year)
    for name, own in zip(method.settings.variables, values.T, strict=True):
        given = as_numbers(rows[name]) if name in rows else np.full(len(rows), np.nan)
        if name == TESTING and (given <= 0).any():
            raise InputError(f"{name!r} is in isolates per million people, and must be above 0.")
        own[:] = np.where(given == own, np.nan, given)
    return values


@dataclass(frozen=True)
class Asked:
    """The rows to predict."""

    place: np.ndarray
    year: np.ndarray
    tested: np.ndarray
    dataset: np.ndarray
    values: np.ndarray
    """Of the covariates; NaN for the country's own."""

    def __getitem__(self, rows: np.ndarray) -> "Asked":
        return Asked(*(column[rows] for column in vars(self).values()))

    def scenarios(self) -> Iterable[np.ndarray]:
        """Split the rows into sets that one grid can hold: one dataset, and one value a cell."""
        cell = combinations([self.dataset, self.place, self.year])[0]
        asked = np.column_stack([cell, np.nan_to_num(self.values, nan=np.inf)])
        distinct, row = np.unique(asked, axis=0, return_inverse=True)
        sets = combinations([self.dataset, occurrence(distinct[:, 0])[row.ravel()]])[0]
        return (np.flatnonzero(sets == k) for k in np.unique(sets))


def predict_pair(
    survey: Survey, method: Method, pair: Pair, asked: Asked, interval: str | None, level: float
) -> np.ndarray:
    """The estimate and its limits for each row."""
    found = np.empty((len(asked.year), 3))
    for at in asked.scenarios():
        rows = asked[at]
        years, moment = np.unique(rows.year, return_inverse=True)
        cells = rows.place, moment
        values = np.full((len(survey.places), len(years), rows.values.shape[1]), np.nan)
        values[cells] = rows.values
        scenario = Scenario(rows.dataset[0], None, values)
        grid = PairGrid.of(survey, method, pair, years, scenario)
        estimate = grid.estimate[cells]
        if interval and (interval == "confidence") != _is_course(method):
            other = replace(scenario, course=interval == "confidence")
            grid = PairGrid.of(survey, method, pair, years, other)

        if interval == "count":
            some = rows.tested > 0
            probits = grid.surface.mean[cells], grid.variance[cells]
            shares = predicted_counts(*probits, np.where(some, rows.tested, 1), level)
            _, lower, upper = np.where(some, shares.T, np.nan)
        elif interval == "coefficients" and isinstance(method, Stepwise):
            lower, upper = method.coefficient_limits(pair, years, level)[:, rows.place, moment]
        else:
            lower, upper = (limit[cells] for limit in grid.limits(level))
            lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
        found[at] = np.column_stack([estimate, lower, upper])
    return found


def _is_course(method: Method) -> bool:
    return isinstance(method, Hierarchical) and method.settings.course


def coverage(survey: Survey, year: int) -> pd.DataFrame:
    un_area, people = country_table()["un_area"], population(year)
    weights = {"countries": un_area / un_area.sum(), "population": people / people.sum()}
    rows = []
    for pair in survey.pairs:
        places = {"measured": survey.measured(pair), "covered": survey.covered(pair)}
        counts = {name: int(mask.sum()) for name, mask in places.items()}
        shares = {
            f"{unit}_{name}": weight[survey.places[mask]].sum()
            for unit, weight in weights.items()
            for name, mask in places.items()
        }
        rows.append(survey.labels(pair) | {"extended": survey.is_extended(pair)} | counts | shares)
    return pd.DataFrame(rows)
