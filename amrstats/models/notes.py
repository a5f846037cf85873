"""Plain sentences on what is unusual about a fit."""

import numpy as np

from amrstats.checks import listed
from amrstats.models.formula import Evaluator
from amrstats.models.formula.design import Design, level_codes
from amrstats.models.formula.groups import RandomDesign
from amrstats.models.specification import Sample, Specification
from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.numerics.glm.random_effects import ENDLESS_SD
from amrstats.numerics.glm.regression import Estimate, moved
from amrstats.numerics.glm.tiers import finest_intercept


def warnings_about(spec: Specification, sample: Sample, estimate: Estimate) -> list[str]:
    """List what the user must hear of at once."""
    names, notes = np.array(spec.mean.names, object), []
    endless = [t for t, theta in _by_term(spec, sample, estimate) if abs(theta).max() > ENDLESS_SD]
    if not estimate.converged and endless:
        notes.append(
            f"The fit did not converge: the SD of {endless[0].label} grows without end, since "
            "nearly every group is all or nothing. These estimates must not be reported. Leave "
            "that term out, or use bayes_bbglm or bayes_logistic, whose prior bounds the SD."
        )
    elif not estimate.converged:
        notes.append(
            "The fit did not converge, so these estimates are not a maximum and must not be "
            "reported. Simplify the model, or give penalty=."
        )
    notes += [*sample.notes, *_beyond_laplace(spec, sample, estimate)]
    for code, levels in spec.mean.categorical.items():
        if len(levels) == 1:
            notes.append(f"{code} is {levels[0]!r} in every row, so its effect is not estimated.")
    if estimate.aliased.any():
        notes.append(
            f"Aliased, and so not estimated: {listed(names[estimate.aliased])}. Each is a "
            "combination of earlier columns in these rows."
        )
    if estimate.separated.any():
        notes.append(_separation(spec, sample, estimate))
    return notes


def remarks_about(spec: Specification, sample: Sample, estimate: Estimate) -> list[str]:
    """List what belongs in the summary, but is no cause for alarm."""
    problem, notes = sample.problem, []
    rho = estimate.rho_at(problem.dispersion) if estimate.flat.size else np.zeros(0)
    for end, meaning in ((0, "vary no more than binomial counts do"), (1, "are all or nothing")):
        if (rho == end).any():
            levels = levels_within(spec.dispersion, spec, sample, rho == end)
            where = f" for {', '.join(levels)}" if levels else f" in {(rho == end).sum():,} rows"
            notes.append(
                f"rho is at its boundary, {end}{'' if (rho == end).all() else where}: "
                f"the counts {meaning}."
            )
    for term, theta in _by_term(spec, sample, estimate):
        notes += _boundary(term, theta)
        if term.far_slopes and theta.any():
            slope = term.far_slopes[0]
            notes.append(
                f"The intercepts of {term.label} stand where {slope} is 0, far from any row, so "
                f"their SD and correlations mean little. Where {slope} is at its mean, the SD is "
                f"{theta[0]:.3g}. Write center({slope}) to see them there; the fit is the same."
            )
    if spec.quadrature:
        finest = spec.random[finest_intercept(problem.random) or 0]
        notes.append(
            f"{finest.label} is integrated by quadrature. Its groups hold too little for "
            "Laplace's approximation, so glmmTMB's and glmer's defaults will differ."
        )
    return notes


def _by_term(
    spec: Specification, sample: Sample, estimate: Estimate
) -> list[tuple[RandomDesign, np.ndarray]]:
    parts = sample.problem.random.theta_slices
    return [(term, estimate.theta[part]) for term, part in zip(spec.random, parts, strict=True)]


def _beyond_laplace(spec: Specification, sample: Sample, estimate: Estimate) -> list[str]:
    """Name the terms with slopes whose groups are too small for Laplace's approximation."""
    problem, notes = sample.problem, []
    for design, (term, theta) in zip(
        spec.random, problem.random.split(estimate.theta), strict=True
    ):
        if term.width > 1 and not term.smooth and spec.family == "counts" and theta @ theta > 1:
            rarer = (problem.events, problem.trials - problem.events)
            fewest = np.minimum(*(np.bincount(term.codes, counts) for counts in rarer))
            if np.mean(fewest == 0) > 0.5:
                notes.append(
                    f"Most groups of {design.label} are all resistant or all susceptible. "
                    "Laplace's approximation is then poor, and can mislead on every estimate. Keep "
                    "only the intercept, which is integrated exactly, or use a Bayesian fit."
                )
    return notes


def _boundary(term: RandomDesign, theta: np.ndarray) -> list[str]:
    pivots = theta[term.entries.diagonal()]
    if pivots.all():
        return []
    if term.smooth:
        return [f"{term.label} is a straight line: the rows show no sign of a curve."]
    if not theta.any() or term.covariance == "diagonal":
        some = f"{listed(np.array(term.names, object)[pivots == 0])} in " * bool(theta.any())
        return [
            f"The SD of {some}{term.label} is at its boundary, 0: the groups differ no more "
            "than their rows do."
        ]
    how = "a correlation of 1 or -1" if len(pivots) == 2 else "one effect set by the others"
    return [
        f"{term.label} is at its boundary, with {how}: the rows cannot tell these effects apart. "
        "The fit is still the maximum, and its coefficients can be used."
    ]


def _separation(spec: Specification, sample: Sample, estimate: Estimate) -> str:
    problem = sample.problem
    separated = moved(problem.design, estimate.diverging)
    causes = []
    if isinstance(family := problem.family, Dilutions):
        ends = {"every MIC is above the panel": np.isinf(family.upper)}
        ends["every MIC is at the panel's lowest dilution"] = np.isinf(family.lower)
    else:
        ends = {"every isolate is resistant": problem.events > 0}
        ends["no isolate is resistant"] = problem.events == 0
    for words, rows in ends.items():
        if (separated & rows).all():
            causes.append(words)
        elif levels := levels_within(spec.mean, spec, sample, separated & rows):
            causes.append(f"{words} where {' or '.join(levels)}")
    cause = ", and ".join(causes) or f"the outcome of {separated.sum():,} rows is predicted exactly"
    names = np.array(spec.mean.names, object)[estimate.separated]
    remedy = "penalty=1" if spec.dispersion.terms or spec.random else "firth=True"
    if spec.family == "mic":
        remedy = "these rows a level in common with others"
    if "Intercept" in names and causes and not separated.all():
        remedy += ", or choose another reference level with relevel()"
    return (
        f"Separation: {cause}. The separated coefficients, {listed(names)}, have no finite "
        f"estimate; any others are unaffected. For finite estimates, give {remedy}."
    )


def levels_within(
    design: Design, spec: Specification, sample: Sample, marked: np.ndarray
) -> list[str]:
    """Name the levels of factors whose rows are all marked; a reference level has no column."""
    rows, found = Evaluator(sample.data, sample.used, spec.state), []
    for code, levels in design.categorical.items():
        unmarked = np.bincount(level_codes(code, rows(code), levels), ~marked, len(levels))
        if whole := [level for level, count in zip(levels, unmarked, strict=True) if not count]:
            found.append(f"{code} is {listed(whole)}")
    return found
