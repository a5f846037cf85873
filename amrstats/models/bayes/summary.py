"""A Bayesian fit's summary. Every number comes from the draws, so no version of ArviZ alters it."""

import numpy as np
import pandas as pd
from scipy import special

from amrstats.models.bayes.posterior import complaint
from amrstats.models.bayes.predictions import PosteriorFit
from amrstats.models.formula import Formula
from amrstats.models.summary import Part, Summary, heading, number, random_parts

_HEADS = ["", "Mean", "SD", "2.5 %", "97.5 %", "Pr(> 0)"]


def summarise(fit: PosteriorFit) -> Summary:
    spec, settings, draws = fit.spec, fit.settings, fit.draws
    parts: list[Part] = []
    if problem := complaint(fit.diagnostics, settings):
        parts += [problem, ""]
    if settings.prior_only:
        parts += ["PRIOR ONLY: these draws take no account of the responses.", ""]
    parts += heading(spec, fit.totals, "regression (Bayesian)")
    parts.append(
        "Draws: {0.chains} chain(s) of {0.draws:,}, seed {0.seed}; R-hat at most {max_rhat:.3f}; "
        "bulk ESS at least {min_ess:,.0f}; {divergences} divergences".format(
            settings, **fit.diagnostics
        )
    )
    parts += [
        "",
        "Coefficients, with 95% credible intervals:",
        _table(spec.mean.names, draws.coef),
        "",
    ]
    if spec.dispersion.factors:
        terms = Formula((), tuple(spec.dispersion.terms))
        parts += [
            f"Dispersion, logit(rho) {terms}:",
            _table(spec.dispersion.names, draws.dispersion),
            "",
        ]
    elif spec.dispersion.terms:
        parts.append(f"Intra-class correlation rho: {_median(special.expit(draws.dispersion))}")
    parts += random_parts(spec, fit.spread_table())
    parts += [""] * bool(parts[-1]) + ["Priors:", *_priors(fit.priors)]
    if fit.notes:
        parts += ["", *(f"Note: {note}" for note in fit.notes)]
    return Summary.of(parts)


def _table(names: list[str], draws: np.ndarray) -> list[list[str]]:
    numbers = np.c_[draws.mean(0), draws.std(0, ddof=1), np.quantile(draws, [0.025, 0.975], 0).T]
    lines = zip(names, numbers, (draws > 0).mean(axis=0), strict=True)
    return [_HEADS, *([term, *map(number, row), _chance(p)] for term, row, p in lines)]


def _chance(p: float) -> str:
    return "<0.001" if p < 0.001 else ">0.999" if p > 0.999 else f"{p:.3f}"


def _median(draws: np.ndarray) -> str:
    return "{:.3g} (95% CrI {:.3g} to {:.3g})".format(*np.quantile(draws, [0.5, 0.025, 0.975]))


def _priors(table: pd.DataFrame) -> list[str]:
    lines = []
    alike = table.groupby(["component", "prior", "applies", "default"], sort=False)["term"]
    for (component, prior, applies, default), terms in alike:
        names = ", ".join(terms)
        if default and len(terms) > 4:
            names = f"{', '.join(terms.iloc[:2])} and {len(terms) - 2:,} more"
        where = " of logit(rho)" if component == "dispersion" else ""
        lines.append(f"- {names}{where} ~ {prior} {applies}{' (default)' * bool(default)}")
    return lines
