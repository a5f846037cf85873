"""Where new surveillance would tell most."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.checks import check_whole
from amrstats.errors import InputError
from amrstats.estimation.checking.grades import RECENT_YEARS
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.surface import Scenario
from amrstats.estimation.survey import SAMPLE, Method, Pair, Survey
from amrstats.numerics import probit
from amrstats.reference.countries import country_table, population

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The paper merges while the sum of squares rises by at most 25; SciPy's height is √(2 × rise).
_WARD_HEIGHT = np.sqrt(2 * 25)


@dataclass(frozen=True)
class Errors:
    """The countries' errors on the scale of the linear predictor, and what a sample would add."""

    covariance: np.ndarray
    sample_variance: np.ndarray
    weight: np.ndarray

    def each(self) -> np.ndarray:
        return self.weight * np.sqrt(np.maximum(self.covariance.diagonal(), 0))

    def reductions(self) -> np.ndarray:
        """Entry (c, j): how much a sample in country c takes off the error of country j."""
        variance = self.covariance.diagonal()
        after = variance - self.covariance**2 / (variance + self.sample_variance)[:, None]
        return self.each() - self.weight * np.sqrt(np.maximum(after, 0))

    def after_sampling(self, country: int) -> "Errors":
        link = self.covariance[country]
        learnt = np.outer(link, link) / (link[country] + self.sample_variance[country])
        return Errors(self.covariance - learnt, self.sample_variance, self.weight)


@dataclass(frozen=True, repr=False, eq=False)
class Priorities:
    """The value of 30 more isolates from each country.

    Attributes
    ----------
    table : pandas.DataFrame
        Best first. `direct` is the share of the world's summed error that the sample removes in
        its own country, `indirect` that in all others, and `total` both. `cluster` numbers groups
        of similar countries, and `tested` counts the isolates so far. In the list over all pairs,
        the shares are means over the pairs, and countries that already report come last.
    """

    table: pd.DataFrame
    title: str
    _countries: pd.DataFrame
    _errors: list[Errors]
    _linkage: np.ndarray | None

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table.round(4)}"

    def best(self, k: int) -> pd.DataFrame:
        """Choose `k` countries that help most together.

        Each is the best given those before it, so near twins of a chosen country drop back.
        `gain` is the share of the error that it adds to theirs, and `cumulative` the sum.
        """
        check_whole("k", k)
        if k > len(self.table):
            raise InputError(f"k={k} is more than the {len(self.table)} countries to choose from.")
        errors, gains = self._errors, dict[int, float]()
        reports = np.asarray(self._countries.get("reports", 0))
        for _ in range(k):
            total = np.mean([each.reductions().sum(axis=1) for each in errors], axis=0)
            total[list(gains)] = -np.inf
            choice = int((total - reports).argmax())  # no gain is as much as 1
            gains[choice], errors = total[choice], [each.after_sampling(choice) for each in errors]
        chosen = self._countries.iloc[list(gains)].filter(["iso3", "country", "cluster", "reports"])
        gain = np.array(list(gains.values()))
        return chosen.assign(gain=gain, cumulative=gain.cumsum()).reset_index(drop=True)

    def plot(self) -> "Figure":
        """Draw each country's value: on a tree of similar countries for one pair, or the best."""
        from amrstats.plots.estimates import priorities_plot, shortlist_plot

        if self._linkage is None:
            return shortlist_plot(self.best(min(10, len(self.table))), self.title)
        return priorities_plot(self._countries, self._linkage, self.title)


def priorities(
    survey: Survey, method: Method, pair: Pair, year: int, by_population: bool, clusters: int | None
) -> Priorities:
    """Value a survey of one pair. The stepwise method does so as its paper did."""
    from scipy.cluster import hierarchy

    if clusters is not None:
        check_whole("clusters", clusters)
    found = method.coefficient_errors if isinstance(method, Stepwise) else partial(_errors, method)
    errors = [_weighted(survey, *found(pair, year), year, by_population)]
    traits = method.traits(pair, year)[survey.profiled]
    linkage = hierarchy.ward(traits / np.maximum(traits.std(axis=0, ddof=1), 1e-12))
    cut = (_WARD_HEIGHT, "distance") if clusters is None else (clusters, "maxclust")
    countries = _values(survey, errors, survey.rows[pair])
    countries.insert(countries.shape[1] - 1, "cluster", hierarchy.fcluster(linkage, *cut))
    table = countries.sort_values("total", ascending=False, kind="stable", ignore_index=True)
    return Priorities(table, survey.title(f"{pair}, {year}"), countries, errors, linkage)


def overall_priorities(
    survey: Survey, method: Method, year: int, by_population: bool
) -> Priorities:
    """Value a survey of every pair, each of which counts alike."""
    pairs = list(filter(survey.is_extended, survey.pairs))
    if not pairs:
        raise InputError("No pair is measured in enough countries to speak of the world.")
    errors = [
        _weighted(survey, *_errors(method, pair, year), year, by_population) for pair in pairs
    ]
    counts = survey.counts
    countries = _values(survey, errors, counts)
    recent = counts["year"] >= min(year, survey.years[-1]) - RECENT_YEARS
    countries["reports"] = countries["iso3"].isin(counts["iso3"][recent])
    table = countries.sort_values(["reports", "total"], ascending=[True, False], ignore_index=True)
    return Priorities(table, survey.title(f"All pairs, {year}"), countries, errors, None)


def _errors(method: Method, pair: Pair, year: int) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of the probits that the intervals bound, and a new sample's variance."""
    surface = method.surface(pair, np.array([year]), Scenario(course=True))
    noise = surface.noise[:, 0]
    share = probit.expected_share(surface.mean[:, 0], surface.variance()[:, 0] + noise)
    sampling = probit.empirical_probit(SAMPLE * share, SAMPLE)[1]
    return surface.between_countries(0), noise + sampling


def _weighted(
    survey: Survey, covariance: np.ndarray, sampling: np.ndarray, year: int, by_population: bool
) -> Errors:
    kept, places = survey.profiled, survey.places[survey.profiled]
    weight = population(year)[places].to_numpy() if by_population else np.ones(len(places))
    errors = Errors(covariance[np.ix_(kept, kept)], sampling[kept], weight)
    return Errors(errors.covariance, errors.sample_variance, weight / (errors.each().sum() or 1))


def _values(survey: Survey, errors: list[Errors], counts: pd.DataFrame) -> pd.DataFrame:
    places = survey.places[survey.profiled]
    reductions = np.mean([each.reductions() for each in errors], axis=0)
    tested = counts.groupby("iso3")["tested"].sum()
    return pd.DataFrame(
        {
            "iso3": places,
            "country": country_table().loc[places, "country"].to_numpy(),
            "direct": reductions.diagonal(),
            "indirect": np.maximum(reductions.sum(axis=1) - reductions.diagonal(), 0),
            "total": reductions.sum(axis=1),
            "tested": tested.reindex(places, fill_value=0).to_numpy(),
        }
    )
