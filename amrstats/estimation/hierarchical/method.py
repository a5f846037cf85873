"""The hierarchical model, set up for a survey."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from amrstats.estimation.covariates import Covariates
from amrstats.estimation.hierarchical import profile_prior, terms
from amrstats.estimation.hierarchical.fit import Mode, fit
from amrstats.estimation.hierarchical.model import Model
from amrstats.estimation.hierarchical.predict import Posterior
from amrstats.estimation.hierarchical.series import Sites
from amrstats.estimation.hierarchical.shared_years import SharedYears
from amrstats.estimation.hierarchical.structure import Cells, Structure
from amrstats.estimation.profiles.similarity import kernels, novelty
from amrstats.estimation.surface import Scenario, Surface, predicted_counts
from amrstats.estimation.survey import Pair, Survey
from amrstats.estimation.testing import country_rates
from amrstats.numerics import probit
from amrstats.parallel import one_thread

TESTING = "testing"
_LEADING_COMPONENTS = 5


@dataclass(frozen=True)
class ModelSettings:
    prior: tuple[str, ...] = ()
    """The sources of the packaged prior that are used."""
    covariates: Covariates | None = None
    testing: pd.DataFrame | None = None
    """If estimates are adjusted for testing, the rate at which each pathogen's stand."""
    course: bool = False
    """Whether estimates are of the country's course, without the single year's noise."""

    @property
    def variables(self) -> list[str]:
        names = self.covariates.names if self.covariates else []
        return [*names, TESTING] if self.testing is not None else names

    def blind_to(self, survey: Survey) -> "ModelSettings":
        """Without the sources of the prior that may have seen these counts."""
        known = profile_prior.sources()
        prior = [n for n in self.prior if survey.simulated or not known[n].may_know(survey.counts)]
        return replace(self, prior=tuple(prior))


class Hierarchical:
    def __init__(
        self,
        survey: Survey,
        settings: ModelSettings,
        expected: np.ndarray | None = None,
        fitted: Mode | None = None,
        start: Mode | None = None,
    ) -> None:
        """A saved model brings `expected` and `fitted`. A fit to the same rows can be a `start`."""
        self._survey, self.settings = survey, settings
        counts, self._repeated = survey.counts, survey.repeats >= 0
        self._middle = counts["year"][~self._repeated].mean()
        self.expected = (
            profile_prior.expected(settings.prior, survey) if expected is None else expected
        )
        variables = self._standard(survey.pair_of_row, self._values_of_rows(counts))
        cells = Cells(
            survey.pair_of_row,
            survey.place_of_row,
            self._decades(counts["year"].to_numpy()),
            survey.dataset_of_row,
            tuple(variables.T),
        )
        events, trials = counts[["resistant", "tested"]].to_numpy(float).T
        self._model = Model(self._structure(cells, events, trials), cells)
        self.fit = fitted or fit(self._model, events, trials, self._repeated, start)
        self._silent = self.fit.outlier | self._repeated
        self._lifts: dict[int, np.ndarray] = {}

    @cached_property
    def _posterior(self) -> Posterior:
        sites = (self.fit.sites.silencing(rows) for rows in (self._silent, self._idle()))
        with one_thread():
            return Posterior(self._model, self.fit.parameters, *sites)

    @cached_property
    def _shared_years(self) -> SharedYears:
        return SharedYears(self._model, self._posterior.sites, self._posterior.course)

    def _idle(self) -> np.ndarray:
        """Of the rows that inform no other pair, mark those that do not inform their own either."""
        pair, series, silent = self._model.cells.pair, self._model.series_of_row, self._silent
        # One other year is too little to overrule a count in its own series.
        idle = silent & (np.bincount(series)[series] > 2)
        # A repeated count still speaks for a pair that lacks the original.
        original = self._survey.repeats[self._repeated]
        idle[self._repeated] = (pair[original] == pair[self._repeated]) | silent[original]
        return idle

    def _decades(self, years: np.ndarray) -> np.ndarray:
        return (years - self._middle) / 10

    def _structure(self, cells: Cells, events: np.ndarray, trials: np.ndarray) -> Structure:
        survey, found = self._survey, pd.DataFrame(self._survey.indicators)
        pathogen = pd.factorize(found["pathogen"])[0]
        drug_class = found.groupby(["pathogen", "drug_class"]).ngroup().to_numpy()
        groups = 0 * pathogen, pathogen, drug_class, np.arange(len(found))

        def spans(group: np.ndarray, size: int) -> np.ndarray:
            ends = pd.Series(cells.time).groupby(group).agg(["min", "max"]).reindex(range(size))
            return ends.fillna({"min": cells.time.min(), "max": cells.time.max()}).to_numpy().T

        observed = probit.empirical_probit(events, trials)[0]
        per_logit = probit.per_logit(observed)
        self._per_logit = np.bincount(cells.pair, per_logit) / np.bincount(cells.pair)
        facts = terms.Facts(
            span=np.array([cells.time.min(), cells.time.max()]),
            pair_span=spans(drug_class[cells.pair], drug_class.max() + 1)[:, drug_class],
            country_span=spans(cells.country, len(survey.places)),
            expected=self.expected,
            per_logit=self._per_logit,
            datasets=survey.datasets or ["the counts"],
            covariates=self.settings.variables,
        )
        tiers = dict(zip(terms.TIERS, groups, strict=True))
        return Structure(
            terms.terms(facts), terms.departures(facts), terms.SCALES, tiers, kernels(survey)
        )

    def _values_of_rows(self, counts: pd.DataFrame) -> np.ndarray:
        """The covariates of rows of counts, and their own rates of testing."""
        values = self.values(counts["iso3"], counts["year"].to_numpy())
        if self.settings.testing is not None:
            values[:, -1] = country_rates(counts, self.settings.testing)
        return values

    def values(self, iso3: pd.Index | pd.Series, years: np.ndarray) -> np.ndarray:
        """The covariates of countries in their years. Testing is NaN, for the stated rate."""
        values = np.full((len(years), len(self.settings.variables)), np.nan)
        if covariates := self.settings.covariates:
            values[:, : len(covariates.names)] = covariates.at(iso3, years)
        return values

    def _standard(self, pair: np.ndarray | int, values: np.ndarray) -> np.ndarray:
        """Covariates in standard deviations, and testing in powers of ten from the stated rate."""
        standard, covariates = values.copy(), self.settings.covariates
        if covariates:
            own = standard[..., : len(covariates.names)]
            own[:] = (own - covariates.centre) / covariates.spread
        if (testing := self.settings.testing) is not None:
            labels = pd.DataFrame(map(self._survey.labels, self._survey.pairs))
            stated = labels.merge(testing, how="left")[TESTING].to_numpy()
            standard[..., -1] = np.nan_to_num(np.log10(values[..., -1] / stated[pair]))
        return standard

    def surface(self, pair: Pair, years: np.ndarray, scenario: Scenario) -> Surface:
        number = self._survey.original_pairs[self._survey.pairs.index(pair)]
        surface = self._surface(number, years, scenario)
        if not self._is_course(scenario):
            shift = self._shared_years.shift(number, self._decades(years))
            surface = replace(surface, mean=surface.mean + shift)
        if number not in self._lifts:
            usual = self._surface(number, np.array([self._middle]), Scenario(course=True))
            self._lifts[number] = _lift(self._novelty.diagonal(), usual.variance()[:, 0])
        if (lift := self._lifts[number]).any():
            # Half of it is each country's own, and half is shared with the countries like it.
            scale = np.sqrt(lift / np.maximum(self._novelty.diagonal(), 1e-9))
            surface = surface.plus((self._novelty * np.outer(scale, scale) + np.diag(lift)) / 2)
        if covariates := self.settings.covariates:
            # Where a pair is measured, the country's level has made up for a wrong guess.
            doubt = covariates.doubt(self._survey.places) * ~self._survey.measured(pair)[:, None]
            surface = self._doubting(surface, number, doubt / covariates.spread**2, scenario)
        return surface

    def _surface(self, number: int, years: np.ndarray, scenario: Scenario) -> Surface:
        places, years_of = self._survey.places, np.tile(years.astype(int), len(self._survey.places))
        values = self.values(places.repeat(len(years)), years_of)
        values = values.reshape(len(places), len(years), values.shape[1])
        if scenario.values is not None:
            values = np.where(np.isnan(scenario.values), values, scenario.values)
        grid = Cells(
            np.array([[number]]),
            np.arange(len(places))[:, None],
            self._decades(years)[None],
            np.array([[scenario.dataset]]),
            tuple(np.moveaxis(self._standard(number, values), 2, 0)),
        )
        return self._posterior.surface(number, grid, self._is_course(scenario))

    def _is_course(self, scenario: Scenario) -> bool:
        return self.settings.course if scenario.course is None else scenario.course

    def _doubting(
        self, surface: Surface, number: int, doubt: np.ndarray, scenario: Scenario
    ) -> Surface:
        """Add the error that comes of guessing a country's covariates."""
        model, own = self._model, surface.own.copy()
        found = self._posterior.coefficients(model.first_leaf + number)
        for k, variance in enumerate(doubt.T):
            at = model.structure.span(f"covariate {self.settings.variables[k]}").start
            guessed = np.ones(surface.mean.shape, bool)
            if scenario.values is not None:
                guessed = np.isnan(scenario.values[..., k])
            slope = (found.mean[at] ** 2 + found.covariance[at, at]) * self._per_logit[number] ** 2
            own += (slope * variance)[:, None, None] * guessed[:, :, None] * guessed[:, None, :]
        return replace(surface, own=own)

    @cached_property
    def _novelty(self) -> np.ndarray:
        return novelty(self._survey, np.unique(self._survey.place_of_row))

    def is_anchored(self, scenario: Scenario) -> bool:
        return not self._is_course(scenario) and self.settings.testing is None

    def blind(self) -> "Hierarchical":
        """This fit, made again without any source of the prior that may have seen the counts."""
        settings = self.settings.blind_to(self._survey)
        if settings.prior == self.settings.prior:
            return self
        return Hierarchical(self._survey, settings, start=self.fit)

    def without(self, out: np.ndarray) -> Sites:
        """Each row's probit as predicted without the countries `out`, at the variances fitted."""
        model, sites = self._model, self.fit.sites.silencing(self._silent | out)
        cavity = model.evidence(model.prior.typical(self.fit.parameters), sites).cavity
        place = self._survey.place_of_row
        unlike = novelty(self._survey, np.unique(place[~out])).diagonal()[place]
        return Sites(cavity.mean, cavity.variance + _lift(unlike, cavity.variance))

    def outliers(self, level: float) -> pd.DataFrame:
        """The rows that were given no weight, with the shares that the other rows led to expect."""
        odd, cavity = self.fit.outlier, self._posterior.cavity
        rows = self._survey.counts[odd]
        tested = rows["tested"].to_numpy(float)
        found = predicted_counts(cavity.mean[odd], cavity.variance[odd], tested, level)
        rows = rows.assign(observed=rows["resistant"] / tested).reset_index(drop=True)
        rows[["expected", "lower", "upper"]] = found
        return rows

    def effects(self, level: float) -> pd.DataFrame:
        """Each pathogen's odds ratio for each other dataset, and for a unit of each covariate."""
        survey, model, covariates = self._survey, self._model, self.settings.covariates
        units = dict(zip(covariates.names, covariates.spread, strict=True)) if covariates else {}
        pathogen = model.structure.tiers["pathogen"]
        halves, rows = np.array([0, -1, 1]) * special.ndtri((1 + level) / 2), []
        for label, pairs in pd.DataFrame(survey.pairs).groupby("pathogen").indices.items():
            found = self._posterior.coefficients(model.node_of_group[1 + pathogen[pairs[0]]])
            present = np.unique(survey.dataset_of_row[np.isin(survey.pair_of_row, pairs)])
            names = [("dataset", survey.datasets[k]) for k in present if k]
            for kind, name in names + [("covariate", name) for name in self.settings.variables]:
                at = model.structure.span(f"{kind} {name}").start
                logs = found.mean[at] + halves * np.sqrt(found.covariance[at, at])
                unit = units.get(name, 1) if kind == "covariate" else 1
                with np.errstate(over="ignore"):  # of a covariate in tiny units
                    rows.append([name, label, *np.exp(logs / unit)])
        table = pd.DataFrame(rows, columns=["term", "pathogen", "odds_ratio", "lower", "upper"])
        return table.sort_values("term", kind="stable", ignore_index=True)

    def levels(self, pair: Pair) -> np.ndarray:
        """Each place's posterior mean of the term "level"."""
        model = self._model
        found = self._posterior.coefficients(model.first_leaf + self._survey.pairs.index(pair))
        return found.mean[model.structure.span("level")]

    def traits(self, pair: Pair, year: int) -> np.ndarray:
        # The model weighs components by their variance, so the leading ones rule.
        survey = self._survey
        return survey.profiles.grid(survey.places, np.array([year]))[:, 0, :_LEADING_COMPONENTS]


def _lift(unlike: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """What must be added to reach the least variance of a country with this novelty."""
    return np.maximum(terms.REMOTE * unlike**2 - variance, 0)
