"""Country estimates in a file: the counts, the profiles, and what the fit found."""

import numpy as np

from amrstats.estimation.base import BaseEstimates
from amrstats.estimation.covariates import Covariates
from amrstats.estimation.hierarchical.fit import Mode
from amrstats.estimation.hierarchical.method import Hierarchical, ModelSettings
from amrstats.estimation.hierarchical.series import Sites
from amrstats.estimation.profiles.scores import Profiles
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import Survey
from amrstats.parallel import one_thread
from amrstats.storage import Saved


def as_saved(estimates: BaseEstimates) -> Saved:
    survey, fitted = estimates.survey, estimates.fitted
    saved = Saved(
        "estimates",
        {
            "method": estimates.method,
            "years": estimates.years.tolist(),
            "level": float(estimates.level),
            "seed": int(estimates.seed),
            "notes": estimates.notes,
            "simulated": estimates.simulated,
            "datasets": survey.datasets,
        },
        tables={"counts": survey.counts, "scores": survey.profiles.table},
    )
    if isinstance(fitted, Hierarchical):
        settings, fit = fitted.settings, fitted.fit
        saved.settings.update(prior=settings.prior, course=settings.course, converged=fit.converged)
        saved.arrays.update(
            parameters=fit.parameters,
            sites=np.array([fit.sites.mean, fit.sites.variance]),
            outlier=fit.outlier,
            repeats=survey.repeats,
            expected=fitted.expected,
        )
        if settings.covariates:
            saved.tables["covariates"] = settings.covariates.table
        if settings.testing is not None:
            saved.tables["testing"] = settings.testing
    return saved


def restored_fit(saved: Saved) -> tuple[Survey, Hierarchical | Stepwise]:
    """A hierarchical fit is taken up where it ended. A stepwise one is made again from its seed."""
    about, arrays, tables = saved.settings, saved.arrays, saved.tables
    profiles = Profiles(tables["scores"])
    survey = Survey(
        tables["counts"], profiles, profiles.countries, about["simulated"], about["datasets"]
    )
    with one_thread():
        if about["method"] == "stepwise":
            return survey, Stepwise(survey, about["seed"])
        survey.repeats = arrays["repeats"]
        covariates = Covariates(tables["covariates"], profiles) if "covariates" in tables else None
        settings = ModelSettings(
            tuple(about["prior"]), covariates, tables.get("testing"), about["course"]
        )
        sites = Sites(*arrays["sites"])
        fit = Mode(arrays["parameters"], sites, arrays["outlier"], about["converged"])
        return survey, Hierarchical(survey, settings, arrays["expected"], fit)
