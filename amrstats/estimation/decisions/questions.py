"""What follows from the estimates: thresholds, trends, change, ranks, and where to survey."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import check_whole, listed
from amrstats.errors import InputError
from amrstats.estimation import tables
from amrstats.estimation.base import BaseEstimates
from amrstats.estimation.checking import grades
from amrstats.estimation.decisions.joint import SOURCE_CHANGED, By, Joint, moved_across_sources
from amrstats.estimation.decisions.priorities import Priorities, overall_priorities, priorities
from amrstats.estimation.decisions.trends import Trend, trend
from amrstats.estimation.surface import Scenario
from amrstats.estimation.survey import Pair, as_years
from amrstats.parallel import one_thread
from amrstats.tables.notes import SIMULATED, Notes, inherit, mark

if TYPE_CHECKING:
    import xarray


class Questions(BaseEstimates):
    """The estimates, as the report and the brief read them."""

    def joint(self, pair: Pair, years: Iterable[int] | None, n: int, seed: int) -> Joint:
        """One pair's rows of the table, with joint draws."""
        check_whole("The number of draws", n)
        span = self.years if years is None else as_years(years)
        with one_thread():
            surface = self.fitted.surface(pair, span, Scenario())
            probits = surface.draws(n, np.random.default_rng(seed))
        rows = self.rows_of([pair], span)
        rows.attrs = {}  # pandas would copy the notes at every step
        covered = self.survey.covered(pair)
        switched = self.survey.sources_differ(pair, span[0], span[-1])
        return Joint(rows, special.ndtr(probits[:, covered]), self.level, switched[covered])

    def draws(
        self,
        pathogen: str,
        antibiotic: str,
        years: Iterable[int] | None = None,
        n: int = 2000,
        *,
        specimen: str | None = None,
        seed: int = 0,
    ) -> "xarray.DataArray":
        """Draw prevalences over `draw`, `iso3` and `year`, jointly over countries and years.

        Work any figure out within each draw; its quantiles over the draws are its interval.
        """
        import xarray

        joint = self.joint(self.survey.find(pathogen, antibiotic, specimen), years, n, seed)
        axes = {"draw": range(n), "iso3": joint.column("iso3")[:, 0], "year": joint.years}
        marks = {SIMULATED: "true"} if self.simulated else {}
        return xarray.DataArray(joint.drawn, axes, list(axes), "prevalence", marks)

    def prob_exceeds(self, threshold: float, rows: pd.DataFrame) -> pd.Series:
        """The probability that prevalence is above a proportion, for any rows as in `predict`."""
        if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise InputError(f"The threshold {threshold!r} must lie from 0 to 1: 50% is 0.5.")
        with one_thread():
            found = tables.predict(self.survey, self.fitted, rows, None, 0.95)
        mean, deviation = grades.probit_moments(found, 0.95)
        above = special.ndtr((mean - special.ndtri(threshold)) / np.maximum(deviation, 1e-12))
        return mark(pd.Series(above, rows.index, name="prob_exceeds"), self.simulated)

    def trend(
        self,
        pathogen: str,
        antibiotic: str,
        by: By = None,
        *,
        specimen: str | None = None,
        years: Iterable[int] | None = None,
        draws: int = 2000,
        seed: int = 0,
    ) -> Trend:
        """The population-weighted course of the world, or of groups of countries.

        `by` is "who_region", the World Bank's "income" or "region", or a mapping from countries
        to your own groups. A country in no group is left out.
        """
        check_whole("draws", draws, 100)
        pair = self.survey.find_extended(pathogen, antibiotic, specimen)
        found = trend(
            self.survey, pair, self.joint(pair, years, draws, seed), by, self.caution(pair)
        )
        return replace(found, table=self._marked(found.table))

    def change(
        self,
        pathogen: str,
        antibiotic: str,
        start: int,
        end: int,
        by: By = None,
        *,
        specimen: str | None = None,
        draws: int = 2000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Prevalence in `end` less that in `start`, with the probability that it rose.

        There is a row for each country, or `by` group as in `trend`, or for the "world". `trust`
        is the worse of the two years' grades. `sources_differ` marks a country whose counts nearest
        to the two years are of different datasets, and a group if most of its people live in such.
        """
        check_whole("draws", draws, 100)
        if as_years(start)[0] >= as_years(end)[0]:
            raise InputError(f"The start, {start}, must be an earlier year than the end, {end}.")
        find = self.survey.find if by is None else self.survey.find_extended
        joint = self.joint(find(pathogen, antibiotic, specimen), [start, end], draws, seed)
        table, notes = self._marked((joint if by is None else joint.grouped(by)).change()), Notes()
        name = "country" if by is None else "group"
        if mixed := [row[name] for row in table.to_dict("records") if moved_across_sources(row)]:
            notes.add(f"Resistance rose or fell in {listed(mixed)}. {SOURCE_CHANGED}")
        return inherit(table, table, notes=notes)

    def ranks(
        self,
        pathogen: str,
        antibiotic: str,
        year: int | None = None,
        by: By = None,
        *,
        specimen: str | None = None,
        draws: int = 2000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Rank the countries from the most resistant, in the world or within groups as in `trend`.

        `rank_lower` and `rank_upper` bound each `rank`. The default year is that of the map.
        """
        check_whole("draws", draws, 100)
        pair = self.survey.find(pathogen, antibiotic, specimen)
        years = [self.map_year(pair) if year is None else year]
        return self._marked(self.joint(pair, years, draws, seed).ranks(by))

    def priorities(
        self,
        pathogen: str | None = None,
        antibiotic: str | None = None,
        *,
        specimen: str | None = None,
        by_population: bool | None = None,
        clusters: int | None = None,
    ) -> Priorities:
        """Where 30 more isolates would cut the total error most, in the year of the map.

        With no pair, this is one list for all pairs, led by countries that do not yet report.
        Errors count by a country's people if `by_population`, which is the default for that list
        only. `clusters` asks for so many groups of similar countries, for one pair.
        """
        survey, fitted = self.survey, self.fitted
        with one_thread():
            if pathogen is not None and antibiotic is not None:
                pair = survey.find_extended(pathogen, antibiotic, specimen)
                year = self.map_year(pair)
                return priorities(survey, fitted, pair, year, bool(by_population), clusters)
            if (pathogen, antibiotic, specimen, clusters) != (None,) * 4:
                raise InputError(
                    "Name both a pathogen and an antibiotic, or nothing for all pairs."
                )
            return overall_priorities(survey, fitted, self.map_year(), by_population is not False)
