"""Each country's component scores in any year."""

from functools import cache

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, check_columns, listed
from amrstats.errors import InputError, warn
from amrstats.estimation.profiles.components import (
    Components,
    component_names,
    worldbank_components,
)
from amrstats.readers.keys import parse_years
from amrstats.reference.countries import country_codes
from amrstats.tables.notes import inherit


class Profiles:
    """Scores for any country and year: where a year has none, the nearest year's serve."""

    def __init__(self, scores: pd.DataFrame) -> None:
        check_columns(scores, "iso3", "year", "pc1", what="The components' scores")
        self.names = [name for name in component_names(scores.shape[1]) if name in scores]
        values = np.column_stack([as_numbers(scores[name]) for name in self.names])
        whole = ~np.isnan(values).any(axis=1)
        place, self.countries = pd.factorize(country_codes(scores["iso3"])[whole], sort=True)
        years = parse_years(scores["year"])[whole]
        if len(self.countries) < 2 or pd.MultiIndex.from_arrays([place, years]).has_duplicates:
            raise InputError("Scores need two or more countries, each with one row a year.")
        self._span = np.arange(years.min(), years.max() + 1)
        # The last row, which -1 picks, is for a country with no profile.
        row = np.full((len(self.countries) + 1, len(self._span)), -1)
        row[place, years - self._span[0]] = np.arange(len(years))
        gap = np.abs(self._span[:, None] - self._span) + np.where(row < 0, np.inf, 0)[:, None, :]
        self._nearest = np.take_along_axis(row, gap.argmin(axis=2), axis=1)
        self._values = np.vstack([values[whole], np.full(len(self.names), np.nan)])
        keys = pd.DataFrame({"iso3": self.countries[place], "year": years})
        self.table = keys.join(pd.DataFrame(values[whole], columns=self.names))

    def _rows(self, countries: pd.Index | pd.Series, years: np.ndarray) -> np.ndarray:
        place, distinct = pd.factorize(countries)
        moment = np.clip(years - self._span[0], 0, len(self._span) - 1)
        return self._nearest[self.countries.get_indexer(distinct)][place, moment]

    def at(self, countries: pd.Index | pd.Series, years: np.ndarray) -> np.ndarray:
        """A row of scores for each country and its year; NaN for a country with no profile."""
        return self._values.take(self._rows(countries, years), axis=0)

    def grid(self, countries: pd.Index, years: np.ndarray) -> np.ndarray:
        """Scores by country, year and component."""
        flat = self.at(countries.repeat(len(years)), np.tile(years, len(countries)))
        return flat.reshape(len(countries), len(years), -1)

    def notes(self, countries: pd.Series, years: np.ndarray) -> list[str]:
        """Say which of these rows have no profile, or one from another year."""
        rows = self._rows(countries, years)
        borrowed = (rows >= 0) & (self.table["year"].to_numpy()[rows] != years)
        notes = []
        if (rows < 0).any():
            without = sorted(countries[rows < 0].unique())
            notes.append(f"There is no profile from the World Bank for {listed(without, 20)}.")
        if borrowed.any():
            notes.append(
                f"{borrowed.sum():,} rows have no profile for their year, and take their "
                "country's from the nearest year."
            )
        return notes


@cache
def _packaged_profiles() -> Profiles:
    return Profiles(worldbank_components().scores)


def as_profiles(components: Components | pd.DataFrame | None) -> Profiles:
    if components is None:
        return _packaged_profiles()
    return Profiles(components.scores if isinstance(components, Components) else components)


def country_column(rows: pd.DataFrame) -> str:
    return "country" if "country" in rows and "iso3" not in rows else "iso3"


def add_components(
    counts: pd.DataFrame, components: Components | pd.DataFrame | None = None
) -> pd.DataFrame:
    """Add each row's scores, `pc1` to `pc30`, for use in a formula.

    Parameters
    ----------
    counts : pandas.DataFrame
        Any table with `year`, and `iso3` or `country`. Its rows and index are kept. A country
        with no profile gets NaN, and a year with none gets the nearest year's, with a warning.
    components : Components or its table of scores, optional
        From `worldbank_components`. The default is the packaged set.

    Examples
    --------
    >>> amr.add_components(pd.DataFrame({"country": ["Kenya"], "year": [2015]})).shape
    (1, 32)
    """
    check_columns(counts, "year", what="The counts")
    key = country_column(counts)
    check_columns(counts, key, what="The counts")
    profiles = as_profiles(components)
    if clash := [name for name in profiles.names if name in counts]:
        raise InputError(f"The counts already have {listed(clash, 3)}. Drop or rename them first.")
    countries, years = country_codes(counts[key]), parse_years(counts["year"])
    scores = pd.DataFrame(profiles.at(countries, years), counts.index, profiles.names, copy=False)
    notes = profiles.notes(countries, years)
    if notes:
        warn(" ".join(notes))
    return inherit(pd.concat([counts, scores], axis=1), counts, notes=notes)
