"""What a set of country estimates can tell. `results.Estimates` adds the files that it writes."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_level
from amrstats.estimation import scoring, tables
from amrstats.estimation.hierarchical.method import Hierarchical
from amrstats.estimation.intervals import Grid
from amrstats.estimation.priorities import Priorities, priorities
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import Pair, Survey, as_years, span_text
from amrstats.estimation.trends import Trend, trend
from amrstats.estimation.validation import CountryValidation, quick_check, scorable, validate
from amrstats.parallel import one_thread
from amrstats.tables.notes import SIMULATED, inherit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class BaseEstimates:
    """The estimates, as the report and the saved file read them."""

    def __init__(
        self,
        survey: Survey,
        fitted: Hierarchical | Stepwise,
        years: np.ndarray,
        level: float,
        notes: list[str],
    ) -> None:
        self.survey, self.fitted = survey, fitted
        self.years, self.level, self.notes = years, level, notes
        self.simulated = survey.simulated
        self.method = "stepwise" if isinstance(fitted, Stepwise) else "hierarchical"

    def __repr__(self) -> str:
        survey, countries = self.survey, self.survey.counts["iso3"].nunique()
        return (
            f"Estimates by the {self.method} method"
            f"{' from simulated counts' if self.simulated else ''}, {span_text(self.years)}: "
            f"{len(survey.pairs)} pathogen-drug pair{'s' * (len(survey.pairs) > 1)} from "
            f"{countries} {'countries' if countries > 1 else 'country'}, with "
            f"{sum(map(survey.is_extended, survey.pairs)) or 'none'} extended to "
            f"{survey.profiled.sum()} economies"
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each pair, country and year.

        `lower` and `upper` bound that year's prevalence. `source` is "measured" where the row has
        its own count, and `last_measured` is the country's last year with one. `extrapolated`
        marks a country unlike those measured for the pair, and a year outside their span.
        """
        return self._tabulate(self.survey.pairs, self.years)

    def _tabulate(self, pairs: list[Pair], years: np.ndarray) -> pd.DataFrame:
        with one_thread():
            table = tables.tabulate(self.survey, self.fitted, pairs, years, self.level)
        return self._marked(table)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.simulated:
            table = table.assign(**{SIMULATED: True})
        return inherit(table, table, notes=self.notes)

    def grid(self, pair: Pair, years: np.ndarray) -> Grid:
        """One pair's estimates, limits and joint draws, over the survey's places."""
        with one_thread():
            return Grid.of(self.survey, self.fitted, pair, years)

    @cached_property
    def _quick_check(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        with one_thread():
            return quick_check(self.survey, self.fitted, self.level)

    @property
    def held_out(self) -> pd.DataFrame:
        """The counts, each predicted without its fifth of the countries, as `skill` scores them."""
        return self._quick_check[0]

    @cached_property
    def skill(self) -> pd.DataFrame:
        """How well each pathogen is predicted in countries left out, by a quick check.

        Unlike `validate`, it keeps the variances or terms that were chosen on all the counts.
        """
        return scoring.skill(*self._quick_check)

    @cached_property
    def validation(self) -> CountryValidation | None:
        """The result of `validate()`, run when first asked for; None if there is too little."""
        return self.validate() if scorable(self.survey).any() else None

    @cached_property
    def candidates(self) -> pd.DataFrame | None:
        """For the stepwise method, every model tried, and the countries set aside from it."""
        return self.fitted.candidates() if isinstance(self.fitted, Stepwise) else None

    @property
    def selection(self) -> pd.DataFrame | None:
        """For the stepwise method, the model chosen for each pathogen."""
        if self.candidates is None:
            return None
        return self.candidates.query("chosen").drop(columns="chosen").reset_index(drop=True)

    def predict(
        self, rows: pd.DataFrame, interval: str | None = None, *, level: float | None = None
    ) -> pd.Series | pd.DataFrame:
        """Estimate any rows of `iso3` (or `country`), `year`, `pathogen`, `antibiotic`.

        Parameters
        ----------
        rows : pandas.DataFrame
            Also `specimen` if the counts have several, and `tested` for the count interval.
        interval : {None, "confidence", "prevalence", "count", "coefficients"}
            Bound the country's underlying course, that year's prevalence, or the share seen in
            `tested` new isolates. "coefficients" is the stepwise paper's, which is too narrow
            for a country without surveillance.

        Returns
        -------
        pandas.Series, or with an interval a DataFrame of `estimate`, `lower`, `upper`
            On the index of `rows`. NaN where the pair is not estimated in that country.
        """
        level = self.level if level is None else level
        check_level(level)
        kinds = [None, "confidence", "prevalence", "count"]
        check_choice("interval", interval, kinds + ["coefficients"] * (self.method == "stepwise"))
        with one_thread():
            found = tables.predict(self.survey, self.fitted, rows, interval, level)
        found.attrs[SIMULATED] = self.simulated
        return found if interval else found["estimate"]

    def coverage(self) -> pd.DataFrame:
        """For each pair, the shares of the UN's countries and areas, and of the world's people,
        that are measured, and that are covered once estimates are added.
        """
        return self._marked(tables.coverage(self.survey, int(self.years[-1])))

    def map(
        self,
        pathogen: str,
        antibiotic: str,
        year: int | None = None,
        *,
        specimen: str | None = None,
        **options: Any,
    ) -> "Figure":
        """Draw one pair's map. `options` go to `choropleth`: `show="both"` adds the widths.

        The default year is the last of `years` in which at least half as many countries
        reported as in the pair's fullest year.
        """
        from amrstats.plots.maps import choropleth

        rows, labels = self.map_layer(self.survey.find(pathogen, antibiotic, specimen), year)
        return choropleth(rows, "estimate", **labels | options)

    def map_year(self, pair: Pair) -> int:
        reporting = self.survey.rows[pair]["year"].value_counts().reindex(self.years, fill_value=0)
        return int(reporting.index[reporting >= reporting.max() / 2][-1])

    def map_layer(self, pair: Pair, year: int | None = None) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The rows of a map, and its options for `choropleth`."""
        year = self.map_year(pair) if year is None else as_years([year])[0]
        rows = self._tabulate([pair], np.array([year]))
        measured = (rows["source"] == "measured").sum()
        estimated = len(rows) - measured
        return rows, {
            "title": f"{pair}, {year}",
            "subtitle": f"Countries and areas: {measured} measured, {estimated} estimated",
            "caution": self.caution(pair),
            "label": "Resistant isolates",
            "credit": f"amrstats, {self.method} method, with World Bank indicators. "
            f"Intervals: {self.level * 100:g}%.",
        }

    def caution(self, pair: Pair) -> str:
        """The warning, if any, that goes with this pair wherever it is shown."""
        if not self.survey.is_extended(pair):
            return "Measured in too few countries to be extended to the world."
        weak = self.skill[~self.skill["beats_mean"]]
        if (pair.pathogen, pair.specimen) in zip(
            weak["pathogen"], weak.get("specimen", [None] * len(weak)), strict=True
        ):
            return (
                f"In countries left out, {pair.pathogen} was predicted no better than by its mean."
            )
        return ""

    def trend(
        self,
        pathogen: str,
        antibiotic: str,
        by: str | None = None,
        *,
        specimen: str | None = None,
        years: Iterable[int] | None = None,
        draws: int = 2000,
        seed: int = 0,
    ) -> Trend:
        """The population-weighted course of the world, or `by` "income" class or "region"."""
        pair = self.survey.find_extended(pathogen, antibiotic, specimen)
        span = self.years if years is None else as_years(years)
        with one_thread():
            return trend(self.survey, self.fitted, pair, span, by, self.level, draws, seed)

    def priorities(
        self,
        pathogen: str,
        antibiotic: str,
        *,
        specimen: str | None = None,
        by_population: bool = False,
        clusters: int | None = None,
    ) -> Priorities:
        """Where 30 more isolates, in the last year, would cut the total error most.

        Each country's error counts alike or, `by_population`, by its people. `clusters` asks
        for so many groups of similar countries, in place of the paper's threshold.
        """
        pair = self.survey.find_extended(pathogen, antibiotic, specimen)
        year = int(self.years[-1])
        with one_thread():
            return priorities(self.survey, self.fitted, pair, year, by_population, clusters)

    def validate(
        self,
        *,
        folds: int = 5,
        repeats: int = 5,
        selection: str = "inside",
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> CountryValidation:
        """Score the method on countries left out of its fit.

        Everything is fitted again inside each fold. `selection="outside"` keeps the stepwise
        method's terms as chosen on all the data, as its paper did, which flatters it. The
        hierarchical method selects nothing, and is the same either way.
        """
        return validate(
            self.survey, self.fitted, folds, repeats, selection, self.level, seed, n_jobs
        )
