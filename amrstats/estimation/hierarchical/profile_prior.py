"""The packaged prior: how resistance varies with a country's profile, as other surveys showed it.

Alike countries cannot show this themselves. For each source, `data-raw/profile_prior.py` fits the
model and regresses its countries' levels on `features`, for all pairs together, for each pathogen,
and for each pathogen and drug class. Only those coefficients are packaged. What they expect enters
the model as one term, whose weight the data can move.
"""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from amrstats.estimation.profiles.scores import as_profiles
from amrstats.estimation.survey import Survey
from amrstats.reference.countries import country_table

PACKAGED = Path(__file__).parents[1] / "data" / "profile_prior.json"

_YEARS = np.arange(2010, 2021)
_SUBREGION = 0.3  # the length of a subregion's column, beside a profile's 1
# Counts that hold a source's own rows for this share of its countries say all that it has to say.
_HELD = 0.6


@dataclass(frozen=True)
class Source:
    """What was learnt from one survey."""

    name: str
    years: list[int]
    countries: list[str]
    checksums: list[int]
    """Of a few of its denominators in each country, by which to know its rows again."""
    coefficients: dict[str, list[float]]
    """By `keys`, one for each of the `features`."""

    def is_within(self, counts: pd.DataFrame) -> bool:
        """Whether these counts hold most of the source itself."""
        known = counts["iso3"][np.isin(checksums(counts), self.checksums)]
        return known.nunique() >= _HELD * len(self.countries)

    def may_know(self, counts: pd.DataFrame) -> bool:
        """Whether any row could be of the source's isolates, however it has been reissued."""
        return bool((counts["year"].isin(self.years) & counts["iso3"].isin(self.countries)).any())


@cache
def sources() -> dict[str, Source]:
    return {part["name"]: Source(**part) for part in json.loads(PACKAGED.read_text("utf-8"))}


def checksums(counts: pd.DataFrame) -> list[int]:
    rows = counts[["iso3", "year", "tested"]].to_numpy(object).tolist()
    return [zlib.crc32(f"{iso3} {year} {tested}".encode()) for iso3, year, tested in rows]


def keys(pathogen: str, drug_class: str) -> list[str]:
    """The names under which a pair's coefficients may stand, the narrowest first."""
    return [f"{pathogen}, {drug_class}", pathogen, "all"]


@cache
def features() -> pd.DataFrame:
    """Each economy's packaged components and UN subregion, centred over the world."""
    profiles = as_profiles(None)
    scores = profiles.grid(profiles.countries, _YEARS).mean(axis=1)
    scores = pd.DataFrame(scores, profiles.countries, profiles.names)
    scores /= np.sqrt(scores.var(ddof=0).sum())
    subregion = pd.get_dummies(country_table().loc[profiles.countries, "subregion"].astype(str))
    both = scores.join(_SUBREGION * subregion)
    return both - both.mean()


def expected(names: Sequence[str], survey: Survey) -> np.ndarray:
    """By pair and place, the level that these sources expect; 0 without any."""
    columns = features().reindex(survey.places, fill_value=0).to_numpy()
    levels = np.zeros((len(survey.pairs), len(survey.places)))
    for number, found in enumerate(survey.indicators):
        for key in keys(found.pathogen, found.drug_class):
            learnt = [sources()[name].coefficients.get(key) for name in names]
            if known := [coefficients for coefficients in learnt if coefficients]:
                levels[number] = columns @ np.mean(known, axis=0)
                break
    return levels
