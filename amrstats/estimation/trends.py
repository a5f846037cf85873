"""Population-weighted trends for the world, income classes and regions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_whole
from amrstats.estimation.intervals import Grid
from amrstats.estimation.survey import Method, Pair, Survey
from amrstats.reference.countries import CLASSIFICATION_YEAR, country_table, population

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INCOME_ORDER = ["High income", "Upper middle income", "Lower middle income", "Low income"]


@dataclass(frozen=True, repr=False, eq=False)
class Trend:
    """Resistance over the years, with each country weighted by that year's population.

    Attributes
    ----------
    table : pandas.DataFrame
        [`group`,] `year`, `estimate`, `lower`, `upper`, and `population_measured`: the share of
        the people whose country has its own count that year.
    countries : pandas.DataFrame
        Each country's estimates in the `first` and `last` year, and its `increase_factor`, the
        mean yearly ratio between them.
    """

    table: pd.DataFrame
    countries: pd.DataFrame
    title: str

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table.round(3)}"

    def plot(self) -> "Figure":
        from amrstats.plots.estimates import trend_plot

        return trend_plot(self.table, self.title)


def trend(
    survey: Survey,
    method: Method,
    pair: Pair,
    years: np.ndarray,
    by: str | None,
    level: float,
    draws: int,
    seed: int,
) -> Trend:
    check_choice("by", by, (None, "income", "region"))
    check_whole("draws", draws, 100)
    grid, covered = Grid.of(survey, method, pair, years), survey.covered(pair)
    facts = country_table().loc[survey.places]
    people = np.column_stack([population(year)[survey.places] for year in years])
    people *= covered[:, None]
    group = facts[by].to_numpy() if by else np.full(len(facts), "World")
    present = set(group[people.all(axis=1)])
    names = [n for n in INCOME_ORDER if n in present] + sorted(present - {*INCOME_ORDER})
    shares = people * (group == np.array(names)[:, None])[..., None]
    shares /= shares.sum(axis=1, keepdims=True)
    # Countries' errors are correlated, so each draw is averaged before the limits are taken.
    drawn = grid.draws(draws, np.random.default_rng(seed))
    means = np.einsum("gcy,dcy->gyd", shares, drawn, optimize=True)

    parts = []
    for name, weights, averaged in zip(names, shares, means, strict=True):
        estimate = (weights * grid.estimate).sum(axis=0)
        lower, upper = np.quantile(averaged, [(1 - level) / 2, (1 + level) / 2], axis=1)
        columns = {
            "group": name,
            "year": years,
            "estimate": estimate,
            "lower": np.minimum(lower, estimate),
            "upper": np.maximum(upper, estimate),
            "population_measured": (weights * (grid.tested > 0)).sum(axis=0),
        }
        parts.append(pd.DataFrame(columns))
    table = pd.concat(parts, ignore_index=True)

    countries = facts[["country", "income", "region"]].assign(
        measured=survey.measured(pair), first=grid.estimate[:, 0], last=grid.estimate[:, -1]
    )
    ratio = countries["last"] / countries["first"].where(countries["first"] > 0)
    span = years[-1] - years[0]
    countries["increase_factor"] = ratio ** (1 / span) if span else np.nan
    title = survey.title(pair)
    if by == "income":
        title += f" (income classes of fiscal year {CLASSIFICATION_YEAR})"
    countries = countries[covered].rename_axis("iso3").reset_index()
    return Trend(table if by else table.drop(columns="group"), countries, title)
