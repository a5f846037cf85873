"""The user's covariates, by country or by country and year, with their gaps filled."""

import re

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, check_columns, first_rows, listed
from amrstats.errors import InputError
from amrstats.estimation.profiles.scores import Profiles
from amrstats.readers.keys import parse_countries, parse_years
from amrstats.reference.countries import country_table
from amrstats.tables.labels import spelling
from amrstats.tables.notes import SIMULATED

MOST = 20
_KEYS = {
    "iso3": ("iso3", "iso", "country code", "code"),
    "country": ("country", "country name", "location", "entity"),
    "year": ("year",),
}
# These name the parts of a row in `predict`.
_TAKEN = "pathogen", "antibiotic", "specimen", "dataset", "tested", "resistant", "testing"
_COMPONENTS, _RIDGE = 10, 3.0  # of the regression that stands in for a country with no value


def tidy_covariates(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return `iso3`, perhaps `year`, and a column of floats for each covariate."""
    check_columns(table, *getattr(table, "columns", []), what="The covariates")
    roles = {c: role for c in table for role, names in _KEYS.items() if spelling(c) in names}
    places = [table[column] for column, role in roles.items() if role != "year"]
    if not places:
        raise InputError(
            f"The covariates need a column 'iso3' or 'country'. Theirs are {listed(table)}."
        )
    # A saved data frame's row numbers have no heading.
    names = [c for c in table if c not in (*roles, SIMULATED) and not _is_unnamed(c)]
    if not 0 < len(names) <= MOST:
        raise InputError(
            f"There are {len(names)} covariates, and from 1 to {MOST} can be used. Give a column "
            "for each, beside the country and, if they change, the year."
        )
    if taken := [name for name in names if name in _TAKEN]:
        raise InputError(f"A covariate cannot be called {listed(taken)}. Rename or drop it.")

    iso3, unknown = parse_countries(*places[:2], strict=False)
    if unknown.any():
        left_out = places[-1][unknown].unique()
        notes.append(f"Covariates were left out for what is not a country: {listed(left_out)}.")
    table, tidy = table[~unknown], iso3[~unknown].astype(str).to_frame("iso3")
    for column in [column for column, role in roles.items() if role == "year"]:
        tidy["year"] = parse_years(table[column])
    if (again := tidy.duplicated()).any():
        raise InputError(
            f"The covariates repeat a country{' and year' * ('year' in tidy)}: "
            f"{first_rows(tidy['iso3'][again])}. Give one row for each."
        )
    for name in names:
        tidy[str(name)] = as_numbers(table[name])
        if tidy[str(name)].nunique() < 2:
            raise InputError(f"The covariate {name!r} does not vary between countries. Drop it.")
    return tidy.reset_index(drop=True)


def _is_unnamed(column: object) -> bool:
    """Whether the heading is blank, or is what pandas or `read_data` put for a blank one."""
    return bool(re.fullmatch(r"|unnamed.*|column \d+", spelling(column)))


class Covariates:
    """A value of each covariate for any country and year.

    A country's gaps are interpolated, and its first and last values held. A country with none
    takes what its profile suggests, and `doubt` has the variance of that guess.
    """

    def __init__(self, table: pd.DataFrame, profiles: Profiles) -> None:
        self.table = table
        self.names = [name for name in table if name not in ("iso3", "year")]
        self.centre, self.spread = table[self.names].agg(["mean", "std"]).to_numpy()
        self._places = country_table().index
        dated = table if "year" in table else table.assign(year=2020)
        self._years = np.arange(dated["year"].min(), dated["year"].max() + 1)
        scores = np.nan_to_num(profiles.grid(self._places, self._years).mean(axis=1))
        scores = scores[:, :_COMPONENTS] / (scores[:, 0].std() or 1)

        values, doubts = [], []
        for name in self.names:
            wide = dated.pivot(index="year", columns="iso3", values=name)
            wide = wide.reindex(index=self._years, columns=self._places)
            filled = wide.interpolate(limit_direction="both").to_numpy().T
            known = ~np.isnan(filled[:, 0])
            guess, variance = _from_profiles(scores, filled, known)
            values.append(np.where(known[:, None], filled, guess))
            doubts.append(variance * ~known)
        self._values, self._doubt = np.stack(values, axis=-1), np.stack(doubts, axis=-1)

    def at(self, iso3: pd.Index | pd.Series, years: np.ndarray) -> np.ndarray:
        """A row of values for each country and its year."""
        moment = np.clip(years - self._years[0], 0, len(self._years) - 1)
        return self._values[self._places.get_indexer(iso3), moment]

    def doubt(self, iso3: pd.Index) -> np.ndarray:
        return self._doubt[self._places.get_indexer(iso3)]

    def notes(self, measured: pd.Series) -> list[str]:
        countries = pd.Index(measured.unique())
        return [
            f"{name!r} has no value for {lacking.sum()} of the {len(countries)} measured countries "
            f"({listed(countries[lacking], 4)}), and is estimated there from their profiles."
            for name, lacking in zip(self.names, self.doubt(countries).T > 0, strict=True)
            if lacking.any()
        ]


def _from_profiles(
    scores: np.ndarray, values: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a ridge regression's values by country and year, and its leave-one-out variance."""
    centred, mean = scores - scores[known].mean(axis=0), values[known].mean(axis=0)
    seen = centred[known]
    hat = centred @ np.linalg.solve(seen.T @ seen + _RIDGE * np.eye(seen.shape[1]), seen.T)
    guess = mean + hat @ (values[known] - mean)
    free = np.maximum(1 - hat[known].diagonal() - 1 / known.sum(), 0.1)
    return guess, max(np.mean(((values - guess)[known] / free[:, None]) ** 2), 1e-12)
