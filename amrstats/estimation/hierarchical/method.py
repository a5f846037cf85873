"""The hierarchical model, set up for a survey."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amrstats.estimation.hierarchical import terms
from amrstats.estimation.hierarchical.fit import fit
from amrstats.estimation.hierarchical.model import Model
from amrstats.estimation.hierarchical.predict import Posterior
from amrstats.estimation.hierarchical.series import Sites
from amrstats.estimation.hierarchical.structure import Cells, Structure
from amrstats.estimation.similarity import kernels
from amrstats.estimation.surface import Surface
from amrstats.estimation.survey import SAMPLE, Pair, Survey
from amrstats.numerics import probit

_LEADING_COMPONENTS = 5
_SILENT = 1e6  # the variance of a site that is to tell nothing


class Hierarchical:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        counts = survey.counts
        self._middle = counts["year"].mean()
        cells = Cells(
            pair=np.repeat(np.arange(len(survey.pairs)), [len(r) for r in survey.rows.values()]),
            country=survey.places.get_indexer(counts["iso3"]),
            time=self._decades(counts["year"].to_numpy()),
        )
        pathogen = pd.factorize(pd.Index([pair.pathogen for pair in survey.pairs]))[0]
        groups = 0 * pathogen, pathogen, np.arange(len(pathogen))
        structure = Structure(
            terms.terms((cells.time.min(), cells.time.max())),
            terms.departures(),
            terms.SCALES,
            dict(zip(terms.TIERS, groups, strict=True)),
            kernels(survey),
        )
        model = Model(structure, cells)
        events, trials = counts[["resistant", "tested"]].to_numpy(float).T
        self._posterior = Posterior(model, *fit(model, events, trials))

    def _decades(self, years: np.ndarray) -> np.ndarray:
        return (years - self._middle) / 10

    def surface(self, pair: Pair, years: np.ndarray) -> Surface:
        survey = self._survey
        number, countries = survey.pairs.index(pair), np.arange(len(survey.places))
        grid = Cells(np.array([[number]]), countries[:, None], self._decades(years)[None])
        surface = self._posterior.surface(number, grid)
        beyond = years - np.clip(years, survey.years[0], survey.years[-1])
        walk = np.minimum.outer(abs(beyond), abs(beyond)) * (np.outer(beyond, beyond) > 0)
        return replace(surface, own=surface.own + terms.DRIFT * walk / len(survey.years))

    def without(self, out: np.ndarray) -> Sites:
        """Each row's probit as predicted without the rows marked, at the variances fitted."""
        posterior = self._posterior
        model, sites = posterior.model, posterior.sites
        silenced = Sites(sites.mean, np.where(out, _SILENT, sites.variance))
        return model.evidence(model.prior.typical(posterior.parameters), silenced).cavity

    def errors(self, pair: Pair, year: int) -> tuple[np.ndarray, np.ndarray]:
        surface = self.surface(pair, np.array([year]))
        share = probit.expected_share(surface.mean, surface.variance())[:, 0]
        noise = surface.noise[:, 0]
        sampling = probit.empirical_probit(SAMPLE * share, SAMPLE)[1]
        return surface.between_countries(0) - np.diag(noise), noise + sampling

    def traits(self, pair: Pair, year: int) -> np.ndarray:
        # The model weighs components by their variance, so the leading ones rule.
        survey = self._survey
        return survey.profiles.grid(survey.places, np.array([year]))[:, 0, :_LEADING_COMPONENTS]
