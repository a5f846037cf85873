"""The default method: one model for all pairs, in which similar countries inform each other."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amrstats.estimation.hierarchical import fit as hierarchy
from amrstats.estimation.similarity import similarities
from amrstats.estimation.surface import Surface
from amrstats.estimation.survey import SAMPLE, Pair, Survey
from amrstats.numerics import probit

_LEADING_COMPONENTS = 5
# The variance added as far beyond the survey's years as they are long. A course fitted to a few
# years holds less well outside them than within, as hospitals join and leave.
_DRIFT = 0.03


class Hierarchical:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        counts = survey.counts
        self._middle = counts["year"].mean()
        rows = hierarchy.Rows(
            pair=np.repeat(np.arange(len(survey.pairs)), [len(r) for r in survey.rows.values()]),
            country=survey.places.get_indexer(counts["iso3"]),
            time=self._decades(counts["year"].to_numpy()),
            events=counts["resistant"].to_numpy(float),
            trials=counts["tested"].to_numpy(float),
        )
        pathogens = pd.factorize(pd.Index([pair.pathogen for pair in survey.pairs]))[0]
        self._posterior = hierarchy.fit(hierarchy.Model(rows, pathogens, similarities(survey)))

    def _decades(self, years: np.ndarray) -> np.ndarray:
        return (years - self._middle) / 10

    def surface(self, pair: Pair, years: np.ndarray) -> Surface:
        surface = self._posterior.surface(self._survey.pairs.index(pair), self._decades(years))
        span = self._survey.years
        beyond = np.abs(years - np.clip(years, span[0], span[-1]))
        return replace(surface, own=surface.own + _DRIFT * beyond / len(span))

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
