"""What a set of country estimates can tell. `results.Estimates` adds the files that it writes."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import check_choice, check_level, check_whole
from amrstats.errors import DataWarning, InputError
from amrstats.estimation import tables
from amrstats.estimation.checking import grades, scoring
from amrstats.estimation.checking.validation import (
    CountryValidation,
    quick_check,
    scorable,
    validate,
)
from amrstats.estimation.decisions.joint import By, Joint
from amrstats.estimation.decisions.priorities import Priorities, overall_priorities, priorities
from amrstats.estimation.decisions.trends import Trend, trend
from amrstats.estimation.hierarchical.method import Hierarchical
from amrstats.estimation.intervals import Grid
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import Pair, Survey, as_years, span_text
from amrstats.estimation.testing import testing_bias
from amrstats.parallel import one_thread
from amrstats.tables.notes import SIMULATED, inherit, mark

if TYPE_CHECKING:
    import xarray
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
        seed: int = 0,
    ) -> None:
        self.survey, self.fitted = survey, fitted
        self.years, self.level, self.notes, self.seed = years, level, notes, seed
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

        `interval` says what `lower` and `upper` bound, as in `predict`. `source` is "measured"
        where the row has its own count, `dataset` says whose count that is, and `last_measured` is
        the country's last year with one. `extrapolated` marks a country unlike those measured for
        the pair, and a year outside their span. `trust` is "measured", "usable", "rough" or "do not
        use", and `caution` says why.
        """
        return self._tabulate(self.survey.pairs, self.years)

    def _tabulate(self, pairs: list[Pair], years: np.ndarray) -> pd.DataFrame:
        with one_thread():
            table = tables.tabulate(self.survey, self.fitted, pairs, years, self.level)
        return self._marked(self._graded(table))

    def _graded(self, table: pd.DataFrame) -> pd.DataFrame:
        return grades.graded(table, self.survey, self.skill, self.level, self.outliers)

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
        if not scorable(self.survey).any():
            return scoring.skill(self.survey.counts[:0], self.survey.counts[:0])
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

    @property
    def reference(self) -> str | None:
        """The dataset on whose scale the estimates stand, if the counts name theirs."""
        return next(iter(self.survey.datasets), None)

    @property
    def adjusted(self) -> bool:
        """Whether the estimates are for one rate of testing, and not each country's own."""
        return isinstance(self.fitted, Hierarchical) and self.fitted.settings.testing is not None

    @property
    def converged(self) -> bool:
        """Whether the fit met its stopping rule. A stepwise fit that does not is refused."""
        return isinstance(self.fitted, Stepwise) or self.fitted.fit.converged

    @cached_property
    def effects(self) -> pd.DataFrame:
        """For each pathogen, the `odds_ratio` of each `term`, with `lower` and `upper`.

        A dataset's is against the reference, a covariate's for one unit more, and that of
        "testing" for ten times as many isolates per head. They are associations.
        """
        if isinstance(self.fitted, Stepwise):
            return pd.DataFrame(columns=["term", "pathogen", "odds_ratio", "lower", "upper"])
        with one_thread():
            return self._marked(self.fitted.effects(self.level))

    @cached_property
    def outliers(self) -> pd.DataFrame:
        """The rows of the counts that the rest contradict, and that the fit sets aside.

        `observed` is the row's share, and `expected`, `lower` and `upper` what the rest suggest.
        The stepwise method sets whole countries aside instead: see `selection`.
        """
        if isinstance(self.fitted, Stepwise):
            return self.survey.counts.head(0)
        return self._marked(self.fitted.outliers(self.level))

    @cached_property
    def testing_bias(self) -> pd.DataFrame:
        """For each pair measured in 10 or more countries, the `odds_ratio` of resistance in a
        country that tests ten times as many isolates per head, at the same first component.
        """
        with one_thread():
            return self._marked(testing_bias(self.survey, self.level))

    def predict(
        self,
        rows: pd.DataFrame,
        interval: str | None = None,
        *,
        level: float | None = None,
        trust: bool = False,
    ) -> pd.Series | pd.DataFrame:
        """Estimate any rows of `iso3` (or `country`), `year`, `pathogen`, `antibiotic`.

        Parameters
        ----------
        rows : pandas.DataFrame
            Also `specimen` if the counts have several, and `tested` for the count interval.
            A column `dataset` asks for that dataset's scale. A covariate's column, or `testing`,
            asks what would be expected at those values: an association, and not an effect.
        interval : {None, "confidence", "prevalence", "count", "coefficients"}
            Bound the country's underlying course, that year's prevalence, or the share seen in
            `tested` new isolates. "coefficients" is the stepwise paper's, which is too narrow
            for a country without surveillance.
        trust : bool, default False
            Add each estimate's grade and its reason, as the columns `trust` and `caution`.

        Returns
        -------
        pandas.Series, or with an interval or `trust` a DataFrame of `estimate`, `lower`, `upper`
            On the index of `rows`. NaN where the pair is not estimated in that country.
        """
        level = self.level if level is None else level
        check_level(level)
        kinds = [None, "confidence", "prevalence", "count"]
        check_choice("interval", interval, kinds + ["coefficients"] * (self.method == "stepwise"))
        with one_thread():
            found = tables.predict(self.survey, self.fitted, rows, interval, level)
        mark(found, self.simulated)
        if trust:
            return found.assign(**self._grades_of(rows))
        return found if interval else found["estimate"]

    def _grades_of(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Grade rows as the table does, but by the limits for their own dataset and covariates."""
        with one_thread(), warnings.catch_warnings(action="ignore", category=DataWarning):
            table = tables.described(self.survey, self.fitted, rows, self.level)
        graded = self._graded(table).reindex(range(len(rows)))
        return {name: graded[name].to_numpy() for name in ("trust", "caution")}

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

    def map_year(self, pair: Pair | None = None) -> int:
        """The last year that is well reported, for one pair or for all."""
        counts = self.survey.counts if pair is None else self.survey.rows[pair]
        reporting = counts.groupby("year")["iso3"].nunique().reindex(self.years, fill_value=0)
        return int(reporting.index[reporting >= reporting.max() / 2][-1])

    def map_layer(self, pair: Pair, year: int | None = None) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The rows of a map, and its options for `choropleth`."""
        year = self.map_year(pair) if year is None else as_years([year])[0]
        rows = self._tabulate([pair], np.array([year]))
        tally = rows["trust"].value_counts()
        counted = ", ".join(f"{tally[grade]} {grade}" for grade in grades.GRADES if grade in tally)
        return rows, {
            "title": f"{pair}, {year}",
            "subtitle": f"Countries and areas: {counted}",
            "caution": self.caution(pair),
            "label": "Resistant isolates",
            "credit": f"amrstats, {self.method} method, with World Bank indicators. "
            f"Intervals: {self.level * 100:g}%.",
        }

    def caution(self, pair: Pair) -> str:
        """The warning, if any, that goes with this pair wherever it is shown."""
        said = grades.pair_caution(self.survey, self.skill, pair)
        return f"{grades.ADJUSTED} {said}".strip() if self.adjusted else said

    def rows_of(self, pair: Pair, years: np.ndarray) -> pd.DataFrame:
        """One pair's rows of the table, for any years."""
        return self._tabulate([pair], years)

    def joint(self, pair: Pair, years: Iterable[int] | None, n: int, seed: int) -> Joint:
        """One pair's rows of the table, with joint draws."""
        check_whole("The number of draws", n)
        span = self.years if years is None else as_years(years)
        with one_thread():
            drawn = self.grid(pair, span).draws(n, np.random.default_rng(seed))
        rows = self.rows_of(pair, span)
        rows.attrs = {}  # pandas would copy the notes at every step
        return Joint(rows, drawn[:, self.survey.covered(pair)], self.level)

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
        drawn = self.joint(self.survey.find(pathogen, antibiotic, specimen), years, n, seed).array()
        return drawn.assign_attrs({SIMULATED: "true"} if self.simulated else {})

    def prob_exceeds(self, threshold: float, rows: pd.DataFrame) -> pd.Series:
        """The probability that prevalence is above a proportion, for any rows as in `predict`."""
        if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise InputError(f"The threshold {threshold!r} must lie from 0 to 1: 50% is 0.5.")
        with one_thread():
            found = tables.predict(self.survey, self.fitted, rows, None, 0.95)
        mean, deviation = grades.probit_moments(found, 0.95)
        above = special.ndtr((mean - special.ndtri(threshold)) / np.maximum(deviation, 1e-12))
        chance = pd.Series(above, rows.index, name="prob_exceeds")
        mark(chance, self.simulated)
        return chance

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
        is the worse of the two years' grades.
        """
        check_whole("draws", draws, 100)
        if as_years(start)[0] >= as_years(end)[0]:
            raise InputError(f"The start, {start}, must be an earlier year than the end, {end}.")
        find = self.survey.find if by is None else self.survey.find_extended
        joint = self.joint(find(pathogen, antibiotic, specimen), [start, end], draws, seed)
        return self._marked(joint.change(by))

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

    def validate(
        self,
        *,
        folds: int = 5,
        repeats: int | None = None,
        selection: str = "inside",
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> CountryValidation:
        """Score the method on countries left out of its fit.

        By default there are 5 repeats, or fewer for over 5,000 rows. The packaged prior is used
        only as far as it was learnt from other years or countries than these counts'.

        Everything is fitted again inside each fold. `selection="outside"` keeps the stepwise
        method's terms as chosen on all the data, as its paper did, which flatters it. The
        hierarchical method selects nothing, and is the same either way.
        """
        return validate(
            self.survey, self.fitted, folds, repeats, selection, self.level, seed, n_jobs
        )
