"""The result of `estimate_prevalence`."""

from typing import TYPE_CHECKING

import numpy as np

from amrstats.estimation.base import BaseEstimates
from amrstats.estimation.checking.validation import CountryValidation, scorable
from amrstats.estimation.saving import as_saved, restored_fit
from amrstats.storage import PathLike, Saved

if TYPE_CHECKING:
    from amrstats.estimation.report.brief import Brief


class Estimates(BaseEstimates):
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
