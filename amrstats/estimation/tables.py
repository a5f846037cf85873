"""Estimates as tables: for every country, for any rows, and how much of the world they cover."""

import numpy as np
import pandas as pd

from amrstats.checks import as_counts, check_columns
from amrstats.errors import warn
from amrstats.estimation.intervals import Grid
from amrstats.estimation.similarity import Experience
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import LEAST_COUNTRIES, Method, Pair, Survey
from amrstats.readers.keys import parse_years
from amrstats.reference.countries import country_codes, country_table, population


def tabulate(
    survey: Survey, method: Method, pairs: list[Pair], years: np.ndarray, level: float
) -> pd.DataFrame:
    experience, parts = Experience(survey), []
    for pair in pairs:
        grid, rows = Grid.of(survey, method, pair, years), survey.rows[pair]
        last = rows.groupby("iso3")["year"].max().reindex(survey.places).to_numpy(float)
        beyond_span = (years < rows["year"].min()) | (years > rows["year"].max())
        columns = {
            "place": np.arange(len(survey.places))[:, None],
            "year": years,
            "pair": survey.pairs.index(pair),
            "estimate": grid.estimate,
            **dict(zip(("lower", "upper"), grid.limits(level), strict=True)),
            "tested": grid.tested,
            "resistant": grid.resistant,
            "last_measured": last[:, None],
            "extrapolated": experience.outside(survey.measured(pair))[:, None] | beyond_span,
        }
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
    return table


def predict(
    survey: Survey, method: Method, rows: pd.DataFrame, interval: str | None, level: float
) -> pd.DataFrame:
    check_columns(rows, "year", "pathogen", "antibiotic", what="The rows")
    place_key = "country" if "country" in rows and "iso3" not in rows else "iso3"
    check_columns(rows, place_key, *["tested"] * (interval == "count"), what="The rows")
    needed = [place_key, "year", *(key for key in survey.keys if key in rows)]
    whole = np.flatnonzero(rows[needed].notna().all(axis=1))
    known = rows.iloc[whole]
    place = survey.places.get_indexer(country_codes(known[place_key]))
    year = parse_years(known["year"])
    tested = as_counts(known["tested"]) if interval == "count" else None

    found = np.full((len(rows), 3), np.nan)
    for label, at in survey.grouped(known).items():
        pair = survey.find(*label)
        at = at[(place[at] >= 0) & survey.covered(pair)[place[at]]]
        if len(at):
            sizes = None if tested is None else tested[at]
            found[whole[at]] = predict_pair(
                survey, method, pair, place[at], year[at], sizes, interval, level
            )
    if missing := int(np.isnan(found[whole, 0]).sum()):
        warn(
            f"{missing:,} rows have no estimate: the country has no World Bank profile, or the "
            f"pair is measured in fewer than {LEAST_COUNTRIES} countries."
        )
    return pd.DataFrame(found, rows.index, ["estimate", "lower", "upper"])


def predict_pair(
    survey: Survey,
    method: Method,
    pair: Pair,
    place: np.ndarray,
    year: np.ndarray,
    tested: np.ndarray | None,
    interval: str | None,
    level: float,
) -> np.ndarray:
    """The estimate and its limits for each place and year; the count's if `tested` is given."""
    years, moment = np.unique(year, return_inverse=True)
    grid, cells = Grid.of(survey, method, pair, years), (place, moment)
    if tested is not None:
        some = tested > 0
        limits = np.where(some, grid.count_limits(cells, np.where(some, tested, 1), level), np.nan)
    elif interval == "coefficients" and isinstance(method, Stepwise):
        limits = method.coefficient_limits(pair, years, level)[:, place, moment]
    else:
        limits = np.array(grid.limits(level, of_mean=interval == "confidence"))[:, place, moment]
    return np.column_stack([grid.estimate[cells], *limits])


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
