"""The counts that an estimate starts from, arranged by pathogen-drug pair."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from amrstats.checks import listed, suggestion
from amrstats.errors import InputError
from amrstats.estimation.profiles.scores import Profiles
from amrstats.estimation.surface import Scenario, Surface
from amrstats.readers.counts.datasets import repeated_rows
from amrstats.readers.counts.indicators import BLOOD, indicator, pathogen_key, specimen_key
from amrstats.readers.counts.labels import UNSPECIFIED
from amrstats.readers.keys import parse_years
from amrstats.reference.organisms import organism_name
from amrstats.tables.labels import spelling

LEAST_COUNTRIES = 5
"""A pair measured in fewer countries is not extended to others."""
SAMPLE = 30
"""The fewest isolates that surveillance programmes report on."""


class Pair(NamedTuple):
    pathogen: str
    antibiotic: str
    specimen: str | None = None

    def __str__(self) -> str:
        names = f"{self.pathogen}, {self.antibiotic}"
        return names if self.specimen is None else f"{names} ({self.specimen})"


class Survey:
    """Tidy counts, and the places to estimate: those measured, and `others` with a profile.

    With a column `dataset`, a pair may have several rows for a country and year. `datasets` then
    names them, the reference first.
    """

    def __init__(
        self,
        counts: pd.DataFrame,
        profiles: Profiles,
        others: pd.Index,
        simulated: bool = False,
        datasets: Sequence[str] = (),
    ) -> None:
        self.simulated, self.datasets = simulated, list(datasets)
        self.keys = [name for name in Pair._fields if name in counts]
        order = [*self.keys, "iso3", "year", *["dataset"] * bool(datasets)]
        self.counts = counts.sort_values(order, ignore_index=True)
        self.counts.attrs = {}
        self.profiles = profiles
        self.rows = {pair: self.counts.iloc[at] for pair, at in self.grouped(self.counts).items()}
        self.pairs = list(self.rows)
        self.indicators = [indicator(pair.pathogen, pair.antibiotic) for pair in self.pairs]
        self.pair_of_row = np.repeat(np.arange(len(self.pairs)), list(map(len, self.rows.values())))
        self.dataset_of_row = np.zeros(len(counts), int)
        if datasets:
            self.dataset_of_row = pd.Index(datasets).get_indexer(self.counts["dataset"])
        self.places = pd.Index(self.counts["iso3"].unique()).union(others).sort_values()
        self.place_of_row = self.places.get_indexer(self.counts["iso3"])
        self.profiled = self.places.isin(profiles.countries)
        self.years = np.arange(self.counts["year"].min(), self.counts["year"].max() + 1)

    @cached_property
    def repeats(self) -> np.ndarray:
        """For each row, the position of the row whose isolates it repeats, or -1."""
        present = [self.datasets[self.dataset_of_row.min()]] if self.datasets else []
        return repeated_rows(self.counts, *present)

    @cached_property
    def mean_profiles(self) -> np.ndarray:
        """Each place's mean scores over the survey's years; NaN if it has no profile.

        They are centred over all economies and have a mean squared length of 1, so the prior means
        the same for any components, whichever countries are measured.
        """
        countries = self.profiles.countries
        scores = self.profiles.grid(countries, self.years).mean(axis=1)
        scores -= scores.mean(axis=0)
        scores /= np.sqrt((scores**2).sum(axis=1).mean()) or 1
        return np.where(self.profiled[:, None], scores[countries.get_indexer(self.places)], np.nan)

    @cached_property
    def original_pairs(self) -> np.ndarray:
        """For each pair, the number of the pair of which it is a whole copy, or else its own."""
        pair, sizes = self.pair_of_row, np.bincount(self.pair_of_row)
        origin = np.where(self.repeats < 0, pair, pair[self.repeats])
        starts = np.cumsum(sizes) - sizes
        first, last = np.minimum.reduceat(origin, starts), np.maximum.reduceat(origin, starts)
        return np.where((first == last) & (sizes[first] == sizes), first, np.arange(len(sizes)))

    def grouped(self, rows: pd.DataFrame) -> dict[Pair, np.ndarray]:
        """The positions of each pair's rows."""
        groups = rows.groupby([key for key in self.keys if key in rows], observed=True).indices
        return {Pair(*key): groups[key] for key in sorted(groups, key=lambda k: list(map(str, k)))}

    def title(self, text: object) -> str:
        return f"{text}, simulated data" if self.simulated else str(text)

    def labels(self, pair: Pair) -> dict[str, str]:
        return {key: getattr(pair, key) for key in self.keys}

    def measured(self, pair: Pair) -> np.ndarray:
        """Mark the places that have a count for this pair."""
        return np.bincount(self.place_of_row[self.rows[pair].index], minlength=len(self.places)) > 0

    def is_extended(self, pair: Pair) -> bool:
        return bool(self.measured(pair).sum() >= LEAST_COUNTRIES)

    def covered(self, pair: Pair) -> np.ndarray:
        """Mark the places that get an estimate for this pair."""
        return self.measured(pair) | (self.profiled & self.is_extended(pair))

    def outside_span(self, pair: Pair, years: np.ndarray) -> np.ndarray:
        """Mark the years before the pair's first count or after its last."""
        seen = self.rows[pair]["year"].to_numpy()
        return (years < seen.min()) | (years > seen.max())

    def cells(self, pair: Pair, years: np.ndarray, dataset: int = 0) -> np.ndarray:
        """Resistant isolates, tested isolates and their dataset's number, by place and year.

        The count is this dataset's or, failing that, the largest. NaN stands where there is none.
        """
        rows = self.rows[pair]
        origin = self.dataset_of_row[rows.index]
        values = np.array([rows["resistant"], rows["tested"], origin], float)
        place, year = self.place_of_row[rows.index], rows["year"].to_numpy()
        order = np.lexsort((-values[1], origin != dataset))
        order = order[np.isin(year[order], years)]
        cell = place[order] * len(years) + np.searchsorted(years, year[order])
        cell, best = np.unique(cell, return_index=True)
        grids = np.full((3, len(self.places) * len(years)), np.nan)
        grids[:, cell] = values[:, order[best]]
        return grids.reshape(3, len(self.places), len(years))

    def sources_differ(self, pair: Pair, start: int, end: int) -> np.ndarray:
        """Mark the places whose counts nearest to these two years are of different datasets."""
        latest_first = self.cells(pair, self.years)[2][:, ::-1]
        apart = abs(self.years[::-1] - np.array([start, end])[:, None, None])
        nearest = np.where(np.isnan(latest_first), np.inf, apart).argmin(axis=2)
        first, last = np.take_along_axis(latest_first, nearest.T, axis=1).T
        return abs(first - last) > 0

    def years_from_data(self, pair: Pair, years: np.ndarray) -> np.ndarray:
        """By place and year, the years to the place's nearest count; infinite if it has none."""
        rows, gaps = self.rows[pair], np.full((len(self.places), len(years)), np.inf)
        apart = np.abs(rows["year"].to_numpy()[:, None] - years)
        np.minimum.at(gaps, self.place_of_row[rows.index], apart)
        return gaps

    def find(self, pathogen: str, antibiotic: str, specimen: str | None = None) -> Pair:
        """Return the pair so named: in any spelling, or by any label of its indicator."""
        pairs = _matching(self.pairs, "pathogen", pathogen, pathogen_key, organism_name)
        organism = pairs[0].pathogen
        pairs = _matching(pairs, "antibiotic", antibiotic, lambda x: indicator(organism, x)[1])
        if specimen is not None and "specimen" in self.keys:
            if specimen == UNSPECIFIED and all(pair.specimen != UNSPECIFIED for pair in pairs):
                specimen = BLOOD if self.datasets else specimen
            pairs = _matching(pairs, "specimen", specimen, specimen_key)
        elif specimen is not None:
            raise InputError(
                "The counts do not name their specimens.", "Leave out specimen=.", code="specimen"
            )
        if len(pairs) > 1:
            raise InputError(
                f"{pathogen} and {antibiotic} are measured in several kinds of specimen: "
                f"{listed(pair.specimen for pair in pairs)}. Name one as specimen."
            )
        return pairs[0]

    def find_extended(self, pathogen: str, antibiotic: str, specimen: str | None) -> Pair:
        pair = self.find(pathogen, antibiotic, specimen)
        if not self.is_extended(pair):
            raise InputError(
                f"{pair} is measured in fewer than {LEAST_COUNTRIES} countries, too few to speak "
                "of the world. Its own countries' estimates are in .table."
            )
        return pair


def as_years(years: int | Iterable[int]) -> np.ndarray:
    listing = list(years) if isinstance(years, Iterable) and not isinstance(years, str) else [years]
    if not listing:
        raise InputError("years= is empty. Give a year or several, as in years=range(2015, 2021).")
    return np.unique(parse_years(pd.Series(listing, name="years")))


def span_text(years: np.ndarray) -> str:
    return f"{years[0]} to {years[-1]}" if len(years) > 1 else str(years[0])


def _matching(
    pairs: list[Pair], field: str, name: str, *standards: Callable[[str], str | None]
) -> list[Pair]:
    known = list(dict.fromkeys(getattr(pair, field) for pair in pairs))
    for meaning in str, spelling, *standards:
        wanted = meaning(str(name))
        found = [label for label in known if wanted and meaning(label) == wanted]
        if len(found) == 1:
            return [pair for pair in pairs if getattr(pair, field) == found[0]]
    within = "" if field == "pathogen" else f" for {pairs[0].pathogen}"
    raise InputError(
        f"The counts have no {field} {name!r}{within}.{suggestion(name, known)} "
        f"They have {listed(known, 20)}."
    )


class Method(Protocol):
    """A way from a survey to estimates. Its arrays run over the survey's places."""

    def surface(self, pair: Pair, years: np.ndarray, scenario: Scenario) -> Surface: ...

    def is_anchored(self, scenario: Scenario) -> bool:
        """Whether an estimate is of the same thing as its own count, and must stay near it."""

    def traits(self, pair: Pair, year: int) -> np.ndarray:
        """The components by which countries count as similar."""
