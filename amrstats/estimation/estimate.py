"""`estimate_prevalence`: from surveillance counts to every country."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_level, check_whole, listed
from amrstats.errors import InputError, warn
from amrstats.estimation.components import Components
from amrstats.estimation.hierarchical.method import Hierarchical
from amrstats.estimation.profiles import as_profiles
from amrstats.estimation.results import Estimates
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import LEAST_COUNTRIES, Survey, as_years
from amrstats.parallel import one_thread, progress
from amrstats.readers.counts.read import tidy_counts
from amrstats.tables.notes import SIMULATED, is_simulated, notes_of

METHODS = ("hierarchical", "stepwise")
MAX_PAIRS = 1000
MAX_YEARS = 60


def estimate_prevalence(
    counts: pd.DataFrame,
    components: Components | pd.DataFrame | None = None,
    method: str = "hierarchical",
    years: int | Iterable[int] | None = None,
    *,
    level: float = 0.95,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Estimates:
    """Estimate resistance in every country, with or without surveillance.

    Parameters
    ----------
    counts : pandas.DataFrame
        `iso3` or `country`, `year`, `pathogen`, `antibiotic`, `tested`, `resistant` and
        optionally `specimen`, as from `read_counts` or `to_counts`.
    components : Components or its table of scores, optional
        From `worldbank_components`. The default is the packaged set.
    method : {"hierarchical", "stepwise"}, default "hierarchical"
        "stepwise" is the procedure of Oldenkamp et al. (2021), which has about twice the error.
    years : int or iterable of int, optional
        The years to tabulate. The default is the whole span of the counts.
    level : float, default 0.95
        Of every interval.
    seed : int, default 0
        For the stepwise method's folds and draws. The hierarchical one has no random step.
    n_jobs : int, optional
        Processes for the stepwise method's pathogens: by default joblib's setting, and -1 for all.

    Returns
    -------
    Estimates

    Examples
    --------
    >>> estimates = amr.estimate_prevalence(amr.datasets.example_counts())  # simulated
    >>> estimates.table["iso3"].nunique()
    217
    """
    check_choice("method", method, METHODS)
    check_level(level)
    check_whole("seed", seed, 0)
    tidy, profiles = tidy_counts(counts), as_profiles(components)
    survey = Survey(
        tidy.drop(columns=SIMULATED, errors="ignore"),
        profiles,
        profiles.countries,
        is_simulated(counts),
    )
    wanted = survey.years if years is None else as_years(years)
    _check_size(survey, wanted)

    notes = profiles.notes(tidy["iso3"], tidy["year"].to_numpy())
    if not survey.profiled.all():
        notes[0] += " Measurements there are kept, but other pairs are not estimated there."
    if narrow := [pair for pair in survey.pairs if not survey.is_extended(pair)]:
        notes.append(
            f"{len(narrow)} of {len(survey.pairs)} pairs are measured in fewer than "
            f"{LEAST_COUNTRIES} countries, and are not extended to the world: {listed(narrow, 3)}."
        )
    if notes:
        warn(" ".join(notes))
    with one_thread(), progress("Fitting the model" if method == "hierarchical" else None):
        fitted = (
            Hierarchical(survey) if method == "hierarchical" else Stepwise(survey, seed, n_jobs)
        )
    notes = [*notes_of(counts, tidy), *notes]
    return Estimates(survey, fitted, wanted, level, notes)


def _check_size(survey: Survey, years: np.ndarray) -> None:
    if len(survey.pairs) > MAX_PAIRS:
        raise InputError(
            f"The counts have {len(survey.pairs):,} pathogen-drug pairs, and the limit is "
            f"{MAX_PAIRS:,}. Estimate some pathogens at a time."
        )
    first, last = min(years[0], survey.years[0]), max(years[-1], survey.years[-1])
    if last - first >= MAX_YEARS:
        raise InputError(
            f"The years run from {first} to {last}, and the limit is {MAX_YEARS} years. Check "
            "for a mistyped year."
        )
