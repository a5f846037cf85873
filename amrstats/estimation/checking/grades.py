"""The grade that stands beside every estimate.

A row with its own count is "measured". Any other is graded by the width of its 95% interval,
and by two doubts that the width cannot show:

- it is far from the data: the country is unlike those measured, or the year is outside theirs;
- it is unproven: the country has no recent count, and in countries left out of the fit its
  pathogen was predicted no better than by the mean, in all of them or in the poorer ones.

One doubt bars "usable", and each lowers the width that is still "rough". A measured row keeps its
grade, but has a caution if its count is small or the other counts contradict it.
"""

import numpy as np
import pandas as pd
from scipy import special

from amrstats.estimation.checking.validation import richer_classes
from amrstats.estimation.survey import SAMPLE, Pair, Survey
from amrstats.numerics.shares.intervals import normal_quantile
from amrstats.reference.countries import country_table

GRADES = MEASURED, USABLE, ROUGH, UNUSABLE = "measured", "usable", "rough", "do not use"

# Round numbers. In ResistanceMap's countries left out, the error is about 5 points at the first.
WIDEST_USABLE = 0.25
WIDEST_ROUGH = (0.60, 0.50, 0.40)  # with no doubt, one and two
RECENT_YEARS = 5

WIDE = "wide interval"
UNLIKE = "unlike the countries measured"
OTHER_YEAR = "outside the years measured"
FAILED = "the model failed its test for this pathogen"
UNTESTED = "the model is untested in such countries"
DOUBTS = (FAILED, UNTESTED, UNLIKE, OTHER_YEAR)
ADJUSTED = "Adjusted: as if every country tested as many isolates per head as the median one."
FEW = f"fewer than {SAMPLE} isolates"
CONTRADICTED = "the other counts contradict it"
_CAUTIONS = ("", WIDE, *DOUBTS, FEW, CONTRADICTED)


def probit_moments(rows: pd.DataFrame, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the probits that `lower` and `upper` bound."""
    low, high = special.ndtri(rows[["lower", "upper"]].to_numpy(float).clip(1e-15, 1 - 1e-15)).T
    return (low + high) / 2, (high - low) / (2 * normal_quantile(level))


def width_95(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    half = normal_quantile(0.95) * deviation
    return special.ndtr(mean + half) - special.ndtr(mean - half)


def grade(rows: pd.DataFrame, level: float, doubts: np.ndarray) -> np.ndarray:
    """Grade estimates by their limits, so that the user's `level` changes no grade."""
    return np.array(GRADES, object)[_rank(rows, level, doubts)]


def _rank(rows: pd.DataFrame, level: float, doubts: np.ndarray) -> np.ndarray:
    width = width_95(*probit_moments(rows, level))
    usable = (width <= WIDEST_USABLE) & (doubts == 0)
    rough = width <= np.take(WIDEST_ROUGH, doubts)
    return np.select([usable, rough], [1, 2], 3)


def tally(rows: pd.DataFrame) -> str:
    """Count the rows of each grade, as in "3 measured, 12 rough"."""
    counts = rows["trust"].value_counts()
    return ", ".join(f"{counts[grade]} {grade}" for grade in GRADES if grade in counts)


def verdicts(skill: pd.DataFrame, pair: Pair) -> tuple[str, str]:
    """The doubt, or "", that the pathogen's test leaves in richer and in poorer countries."""
    names = [name for name in ("pathogen", "specimen") if name in skill]
    own = np.all([skill[name].to_numpy() == getattr(pair, name) for name in names], axis=0)
    if not own.any():
        return UNTESTED, UNTESTED
    if not skill["beats_mean"].to_numpy()[own].item():
        return FAILED, FAILED
    ratio = skill["error_ratio_poorer"].to_numpy()[own].item()
    return "", UNTESTED if np.isnan(ratio) else FAILED if ratio >= 1 else ""


def graded(
    table: pd.DataFrame, survey: Survey, skill: pd.DataFrame, level: float, outliers: pd.DataFrame
) -> pd.DataFrame:
    """Add `trust`, and `caution`: the chief reason to doubt a row."""
    place, year = survey.places.get_indexer(table["iso3"]), table["year"].to_numpy()
    poorer = ~country_table()["income"][survey.places].isin(richer_classes(survey)).to_numpy()
    unproven, unlike = np.zeros((2, len(table)), int)  # as positions in _CAUTIONS
    for pair, at in survey.grouped(table).items():
        years, moment = np.unique(year[at], return_inverse=True)
        alone = survey.years_from_data(pair, years)[place[at], moment] > RECENT_YEARS
        in_richer, in_poorer = map(_CAUTIONS.index, verdicts(skill, pair))
        unproven[at] = alone * np.where(poorer[place[at]], in_poorer, in_richer)
        other_year = survey.outside_span(pair, year[at])
        unlike[at] = np.where(other_year, _CAUTIONS.index(OTHER_YEAR), _CAUTIONS.index(UNLIKE))

    far = table["extrapolated"].to_numpy()
    rank = _rank(table, level, far.astype(int) + (unproven > 0))
    rank[table["tested"].notna()] = GRADES.index(MEASURED)
    sound = rank <= GRADES.index(USABLE)
    reason = np.select([sound, unproven > 0, far], [0, unproven, unlike], _CAUTIONS.index(WIDE))
    reason[table["tested"] < SAMPLE] = _CAUTIONS.index(FEW)
    counted = np.flatnonzero(table["tested"].notna())
    keys = ["iso3", "year", *survey.keys, *["dataset"] * bool(survey.datasets)]
    odd, shown = set(map(tuple, outliers[keys].to_numpy())), table.iloc[counted][keys].to_numpy()
    reason[counted[[tuple(row) in odd for row in shown]]] = _CAUTIONS.index(CONTRADICTED)
    cautions = pd.Index([text or None for text in _CAUTIONS])
    return table.assign(trust=pd.Index(GRADES).take(rank), caution=cautions.take(reason))


def pair_caution(survey: Survey, skill: pd.DataFrame, pair: Pair) -> str:
    if not survey.is_extended(pair):
        return "Measured in too few countries to be extended to the world."
    name = pair.pathogen
    left_out = f"countries left out, {name} was predicted"
    return {
        (FAILED, FAILED): f"In {left_out} no better than by its mean.",
        ("", FAILED): f"In poorer {left_out} worse than by its mean.",
        ("", UNTESTED): f"The estimates for {name} could not be tested in poorer countries.",
        (UNTESTED, UNTESTED): f"The estimates for {name} could not be tested.",
    }.get(verdicts(skill, pair), "")
