"""The result of `estimate_prevalence`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.estimation.checking.grades import tally
from amrstats.estimation.checking.validation import CountryValidation, scorable
from amrstats.estimation.decisions.questions import Questions
from amrstats.estimation.saving import as_saved, restored_fit
from amrstats.estimation.survey import Pair, as_years
from amrstats.storage import PathLike, Saved

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from amrstats.estimation.report.brief import Brief


class Estimates(Questions):
    """Resistance in every country and year, for each pathogen-drug pair.

    Attributes
    ----------
    method : str
    years : numpy.ndarray
    level : float
        Of the intervals.
    notes : list of str
        What was read, left out or not extended.
    simulated : bool
        Whether the counts were.
    """

    def map(
        self,
        pathogen: str,
        antibiotic: str,
        year: int | None = None,
        *,
        specimen: str | None = None,
        **options: Any,
    ) -> "Figure":
        """Draw one pair's map. `options` go to `choropleth`: `show="both"` adds the widths.

        The default year is the last of `years` in which at least half as many countries
        reported as in the pair's fullest year.
        """
        from amrstats.plots.maps import choropleth

        pair = self.survey.find(pathogen, antibiotic, specimen)
        rows = self.rows_of([pair], as_years([self.map_year(pair) if year is None else year]))
        return choropleth(rows, "estimate", **self.map_texts(pair, rows) | options)

    def map_texts(self, pair: Pair, rows: pd.DataFrame) -> dict[str, Any]:
        """The options for `choropleth`, given a pair's rows of one year."""
        return {
            "title": f"{pair}, {rows['year'].iloc[0]}",
            "subtitle": f"Countries and areas: {tally(rows)}",
            "caution": self.caution(pair),
            "label": "Resistant isolates",
            "credit": f"amrstats, {self.method} method, with World Bank indicators. "
            f"Intervals: {self.level * 100:g}%.",
        }

    def brief(self, country: str, *, seed: int = 0) -> "Brief":
        """Make two pages on one country, by its name or code, to `.write()` as PDF or HTML."""
        from amrstats.estimation.report.brief import brief

        return brief(self, country, seed)

    def report(
        self,
        path: PathLike,
        *,
        validation: CountryValidation | None = None,
        n_jobs: int | None = None,
    ) -> None:
        """Write one HTML file that needs no network.

        It shows the `validation` given, or else runs the default one.
        """
        from amrstats.estimation.report.page import build_report

        if validation is None and scorable(self.survey).any():
            validation = self.validate(n_jobs=n_jobs)
        build_report(self, validation).write(path)

    def save(self, path: PathLike) -> None:
        """Write a file that `amrstats.load` opens. It holds the counts and any covariates."""
        as_saved(self).write(path)


def restore(saved: Saved) -> Estimates:
    about = saved.settings
    years = np.array(about["years"])
    return Estimates(*restored_fit(saved), years, about["level"], about["notes"], about["seed"])
