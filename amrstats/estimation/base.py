"""The fitted estimates: their table, their grades, and what the fit found in the counts.

`decisions.questions` adds what follows from them, and `results` the maps and files.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_level
from amrstats.estimation import tables
from amrstats.estimation.checking import grades, scoring
from amrstats.estimation.checking.validation import (
    CountryValidation,
    quick_check,
    scorable,
    validate,
)
from amrstats.estimation.hierarchical.method import Hierarchical
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import Pair, Survey, span_text
from amrstats.estimation.testing import testing_bias
from amrstats.parallel import one_thread
from amrstats.tables.notes import inherit, mark, with_mark


class BaseEstimates:
    """A fit, with the years and the level at which it is shown."""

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
        return self.rows_of(self.survey.pairs, self.years)

    def rows_of(self, pairs: list[Pair], years: np.ndarray) -> pd.DataFrame:
        """Some pairs' rows of the table, for any years."""
        with one_thread():
            table = tables.tabulate(self.survey, self.fitted, pairs, years, self.level)
        return self._marked(self._graded(table))

    def _graded(self, table: pd.DataFrame) -> pd.DataFrame:
        return grades.graded(table, self.survey, self.skill, self.level, self.outliers)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        table = with_mark(table, self.simulated)
        return inherit(table, table, notes=self.notes)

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
            if trust:
                # By the limits for the rows' own dataset and covariates, at the table's level.
                table = self._graded(tables.described(self.survey, self.fitted, rows, self.level))
                for name in "trust", "caution":
                    found[name] = table[name].reindex(range(len(rows))).to_numpy()
        mark(found, self.simulated)
        return found if interval or trust else found["estimate"]

    def coverage(self) -> pd.DataFrame:
        """For each pair, the shares of the UN's countries and areas, and of the world's people,
        that are measured, and that are covered once estimates are added.
        """
        return self._marked(tables.coverage(self.survey, int(self.years[-1])))

    def map_year(self, pair: Pair | None = None) -> int:
        """The last year that is well reported, for one pair or for all."""
        counts = self.survey.counts if pair is None else self.survey.rows[pair]
        reporting = counts.groupby("year")["iso3"].nunique().reindex(self.years, fill_value=0)
        return int(reporting.index[reporting >= reporting.max() / 2][-1])

    def caution(self, pair: Pair) -> str:
        """The warning, if any, that goes with this pair wherever it is shown."""
        said = grades.pair_caution(self.survey, self.skill, pair)
        return f"{grades.ADJUSTED} {said}".strip() if self.adjusted else said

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
