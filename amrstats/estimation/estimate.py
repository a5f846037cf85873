"""`estimate_prevalence`: from surveillance counts to every country."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_level, check_whole, listed
from amrstats.errors import InputError, Message, warn
from amrstats.estimation.covariates import Covariates, tidy_covariates
from amrstats.estimation.hierarchical import profile_prior
from amrstats.estimation.hierarchical.method import TESTING, Hierarchical, ModelSettings
from amrstats.estimation.profiles.components import Components
from amrstats.estimation.profiles.scores import Profiles, as_profiles
from amrstats.estimation.results import Estimates
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import LEAST_COUNTRIES, Survey, as_years
from amrstats.estimation.testing import usual_rates
from amrstats.parallel import one_thread, progress
from amrstats.readers.counts.datasets import one_label_each, reference_of
from amrstats.readers.counts.read import tidy_counts
from amrstats.tables.notes import SIMULATED, is_simulated, notes_of

METHODS = ("hierarchical", "stepwise")
MAX_PAIRS = 1000
MAX_YEARS = 60
MAX_DATASETS = 12


def estimate_prevalence(
    counts: pd.DataFrame,
    components: Components | pd.DataFrame | None = None,
    method: str = "hierarchical",
    years: int | Iterable[int] | None = None,
    *,
    reference: str | None = None,
    covariates: pd.DataFrame | None = None,
    adjust: str | None = None,
    prior: bool | str = True,
    interval: str = "prevalence",
    level: float = 0.95,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Estimates:
    """Estimate resistance in every country, with or without surveillance.

    Parameters
    ----------
    counts : pandas.DataFrame
        `iso3` or `country`, `year`, `pathogen`, `antibiotic`, `tested`, `resistant` and
        optionally `specimen` and `dataset`, as from `read_counts` or `to_counts`.
    components : Components or its table of scores, optional
        From `worldbank_components`. The default is the packaged set.
    method : {"hierarchical", "stepwise"}, default "hierarchical"
        "stepwise" is the procedure of Oldenkamp et al. (2021), which has about twice the error.
    years : int or iterable of int, optional
        The years to tabulate. The default is the whole span of the counts.
    reference : str, optional
        The dataset on whose scale the estimates stand; by default, that with the most countries.
    covariates : pandas.DataFrame, optional
        `iso3` or `country`, optionally `year`, and a column of numbers for each. It may have gaps.
    adjust : {None, "testing"}
        "testing" estimates what every country would report if it tested as many isolates per head
        as the median country. The notes state that rate for each pathogen.
    prior : bool or {"GLASS", "ResistanceMap"}, default True
        Whether to use what these surveys showed of how resistance varies with a country's
        profile, or only one of them. True leaves out a survey that the counts themselves hold, and
        both under `adjust`.
    interval : {"prevalence", "confidence"}, default "prevalence"
        Tabulate the prevalence in the hospitals sampled that year, or the country's underlying
        course, which allows for the year-to-year noise of its sample.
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
    check_choice("adjust", adjust, (None, TESTING))
    check_choice("prior", prior, (True, False, *profile_prior.sources()))
    check_choice("interval", interval, ("prevalence", "confidence"))
    tidy, profiles = tidy_counts(counts), as_profiles(components)
    notes, cautions = notes_of(counts, tidy), list[str]()
    survey = _survey(tidy, profiles, reference, is_simulated(counts), notes)
    wanted = survey.years if years is None else as_years(years)
    _check_size(survey, wanted)
    given = None if covariates is None else Covariates(tidy_covariates(covariates, notes), profiles)
    cautions += _unused(tidy, components, profiles, given) + _gaps(survey)

    fitted: Hierarchical | Stepwise
    if method == "stepwise":
        if len(survey.datasets) > 1 or given or adjust or interval != "prevalence":
            raise InputError(
                "The stepwise method takes one dataset, with no covariates, adjustment or choice "
                "of interval.",
                "Use method='hierarchical'.",
                code="method",
            )
        with one_thread():
            fitted = Stepwise(survey, seed, n_jobs)
    else:
        testing = usual_rates(survey) if adjust else None
        settings = ModelSettings(
            _sources(prior, adjust, survey), given, testing, interval == "confidence"
        )
        with one_thread(), progress("Fitting the model"):
            fitted = Hierarchical(survey, settings)
        notes += _described(survey, settings)
        cautions += _troubles(survey, fitted)
    warn(*cautions)
    return Estimates(survey, fitted, wanted, level, notes + cautions, seed)


def _survey(
    tidy: pd.DataFrame, profiles: Profiles, reference: str | None, simulated: bool, notes: list[str]
) -> Survey:
    if reference is not None and "dataset" not in tidy:
        raise InputError(
            f"The counts name no datasets, so {reference!r} cannot be the reference.",
            "Read them as in read_counts({'GLASS': path, 'ECDC': path}).",
            code="datasets",
        )
    reference = reference_of(tidy, reference)
    datasets = [reference, *sorted({*tidy["dataset"]} - {reference})] if reference else []
    if len(datasets) > MAX_DATASETS:
        raise InputError(
            f"The counts have {len(datasets):,} datasets, and the limit is {MAX_DATASETS}. Give "
            "one name to those that are collected alike."
        )
    counts = one_label_each(tidy.drop(columns=SIMULATED, errors="ignore"), notes, reference)
    return Survey(counts, profiles, profiles.countries, simulated, datasets)


def _sources(prior: bool | str, adjust: str | None, survey: Survey) -> tuple[str, ...]:
    if isinstance(prior, str):
        return (prior,)
    # Counts that the prior was learnt from would count twice, and narrow every interval.
    # And it was learnt from reported resistance, so it would bring back the bias of testing.
    known = profile_prior.sources().values() if prior and not adjust else []
    return tuple(source.name for source in known if not source.is_within(survey.counts))


def _unused(
    tidy: pd.DataFrame, components: object, profiles: Profiles, covariates: Covariates | None
) -> list[str]:
    """Name the columns that a user may have meant as covariates."""
    used = {"iso3", "country", "year", SIMULATED, *profiles.names}
    used |= {*covariates.names} if covariates else set()
    columns = {
        "counts": tidy.attrs.get("unread", []),
        "components": getattr(components, "columns", []),
    }
    return [
        Message(
            f"The {table} have {listed(unused)}, which the estimates do not use.",
            "To use a fact about countries, pass it in covariates=, with iso3 and year.",
            code="covariates",
        )
        for table, names in columns.items()
        if (unused := [name for name in names if name not in used])
    ]


def _gaps(survey: Survey) -> list[str]:
    notes = survey.profiles.notes(survey.counts["iso3"], survey.counts["year"].to_numpy())
    if not survey.profiled.all():
        notes[0] += " Measurements there are kept, but other pairs are not estimated there."
    if narrow := [pair for pair in survey.pairs if not survey.is_extended(pair)]:
        notes.append(
            f"{len(narrow)} of {len(survey.pairs)} pairs are measured in fewer than "
            f"{LEAST_COUNTRIES} countries, and are not extended to the world: {listed(narrow, 3)}."
        )
    return notes


def _described(survey: Survey, settings: ModelSettings) -> list[str]:
    """What a reader needs to know of a hierarchical fit."""
    notes = settings.covariates.notes(survey.counts["iso3"]) if settings.covariates else []
    if len(survey.datasets) > 1:
        notes.append(
            f"The estimates stand on the scale of {survey.datasets[0]!r}. Counts from "
            f"{listed(survey.datasets[1:])} are shifted to it, and may differ from their estimates."
        )
    if repeated := (survey.repeats >= 0).sum():
        notes.append(f"{repeated:,} count(s) repeat the isolates of another, and count once.")
    if settings.prior:
        notes.append(
            "How resistance varies with a country's profile is taken in part from "
            f"{' and '.join(settings.prior)}, as far as these counts agree."
        )
    if settings.testing is not None:
        rates = (f"{', '.join(row[:-1])} {row[-1]:g}" for row in settings.testing.to_numpy())
        notes.append(
            "The estimates are what each country would report if it tested this many isolates a "
            f"year per million people: {'; '.join(rates)}. That rests on an association."
        )
    return notes


def _troubles(survey: Survey, fitted: Hierarchical) -> list[str]:
    notes = []
    if len(rows := survey.counts[fitted.fit.outlier]):
        named = rows.filter(["iso3", "year", *survey.keys, "dataset"]).astype(str).to_numpy()
        notes.append(
            f"{len(rows):,} count(s) are contradicted by the rest, and are set aside: "
            f"{listed(map(' '.join, named), 3)}. Check them; all are listed as outliers."
        )
    if not fitted.fit.converged:
        notes.append("The fit stopped before it had converged, so its intervals may be wrong.")
    return notes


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
