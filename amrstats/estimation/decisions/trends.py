"""Population-weighted trends for the world, WHO's regions and other groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.estimation.decisions.joint import By, Joint
from amrstats.estimation.survey import Pair, Survey
from amrstats.reference.countries import CLASSIFICATION_YEAR, country_table
from amrstats.reference.who_regions import REGION_NAMES

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Trend:
    """Resistance over the years, with each country weighted by that year's population.

    Attributes
    ----------
    table : pandas.DataFrame
        [`group`,] `year`, `estimate`, `lower`, `upper`, `trust`, and `population_measured`: the
        share of the people whose country has its own count that year. `extrapolated` marks the
        years outside those measured, such as forecasts.
    countries : pandas.DataFrame
        Each country's estimates in the `first` and `last` year, and its `increase_factor`, the
        mean yearly ratio between them.
    """

    table: pd.DataFrame
    countries: pd.DataFrame
    title: str
    caution: str = ""
    _names: Mapping[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table.round(3)}\n{self.caution}".rstrip()

    def plot(self) -> "Figure":
        """Draw a panel for each group. Forecasts are dashed, on a grey ground."""
        from amrstats.plots.estimates import trend_plot

        return trend_plot(self.table, self.title, self.caution, self._names)


def trend(survey: Survey, pair: Pair, joint: Joint, by: By, caution: str) -> Trend:
    table = joint.grouped(by).rows
    table["extrapolated"] = survey.outside_span(pair, table["year"].to_numpy())

    estimate, span = joint.column("estimate"), joint.years[-1] - joint.years[0]
    countries = joint.countries.join(country_table()[["income", "region"]], on="iso3").assign(
        measured=survey.measured(pair)[survey.covered(pair)],
        first=estimate[:, 0],
        last=estimate[:, -1],
    )
    ratio = countries["last"] / countries["first"].where(countries["first"] > 0)
    countries["increase_factor"] = ratio ** (1 / span) if span else np.nan
    kind = by if isinstance(by, str) else ""
    title = survey.title(pair) + {
        "income": f" (income classes of fiscal year {CLASSIFICATION_YEAR})",
        "who_region": " (WHO's regions)",
    }.get(kind, "")
    table = table.drop(columns="group") if by is None else table
    return Trend(table, countries, title, caution, REGION_NAMES if kind == "who_region" else {})
