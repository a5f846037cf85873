"""`step`: backward selection by AIC."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from amrstats.checks import as_list, check_choice
from amrstats.errors import InputError, warn
from amrstats.models.fits import check_fit
from amrstats.models.formula import Design, Term
from amrstats.models.regression import estimate_model
from amrstats.models.results import Regression
from amrstats.models.specification import Specification
from amrstats.numerics.glm.stepwise import backward
from amrstats.parallel import one_thread


def step(
    fit: Regression,
    *,
    keep: str | Iterable[str] = (),
    k: float = 2.0,
    data: pd.DataFrame | None = None,
) -> Regression:
    """Drop the term that lowers AIC most, until none does.

    Every candidate uses the fit's own rows and re-estimates rho. A factor goes as a whole. A
    term stays while an interaction or a higher power that contains it does. With `cluster=`, a
    term must gain as many times more as the clusters inflate its variance (Lumley and Scott, 2015).
    Where `logistic` allows for its rows' scatter, the AIC is the beta-binomial's.

    Parameters
    ----------
    fit : Regression
    keep : str or list of str, optional
        Terms that must stay.
    k : float, default 2
        The cost of a parameter; np.log(fit.nobs) gives BIC.
    data : pandas.DataFrame, optional
        The fitted rows, for a loaded fit.

    Returns
    -------
    Regression
        Its `path` has a row per model: `dropped`, `n_params`, `llf` and `aic`.

    Examples
    --------
    >>> counts = pd.DataFrame({"year": range(6), "beds": [5, 3, 4, 4, 3, 5], "tested": 80})
    >>> counts["resistant"] = [9, 12, 20, 25, 33, 44]
    >>> amr.step(amr.bbglm("resistant ~ year + beds", counts, trials="tested")).formula
    'resistant ~ year'
    """
    check_fit(fit, Regression)
    if not isinstance(k, Real) or not 0 <= k < np.inf:
        raise InputError(f"k={k!r} must be a number, 0 or more.")
    if not fit.converged:
        raise InputError("The fit did not converge, so its AIC means nothing. Simplify it first.")
    sample, design = fit.sample(data), fit.spec.mean
    terms, columns, held_by = droppable(fit.spec, keep)
    with one_thread():
        twin = fit.twin(sample.problem)
        problem = twin[0] if twin and twin[1].rho else sample.problem
        chosen = backward(problem, columns, held_by=held_by, k=k, cluster=sample.cluster)
    if chosen.unconverged:
        warn(f"{chosen.unconverged} candidate model(s) did not converge, and were passed over.")
    gone = [terms[move.dropped] for move in chosen.path if move.dropped is not None]
    reduced = Design([term for term in design.terms if term not in gone], design.factors)
    result = estimate_model(
        replace(fit.spec, mean=reduced),
        sample._replace(problem=sample.problem.columns(chosen.columns)),
        chosen.estimate.start if problem is sample.problem else None,
        inference=fit.inference,
    )
    result.path = pd.DataFrame(chosen.path).assign(dropped=[None, *map(":".join, gone)])
    return result


def droppable(
    spec: Specification, keep: str | Iterable[str] = ()
) -> tuple[list[Term], list[list[int]], dict[int, list[int]]]:
    """Return the terms but the intercept, their columns, and which terms hold each in place."""
    design, lines = spec.mean, {frozenset(term.bar.line) for term in spec.random}
    terms = [term for term in design.terms if term]
    place = {term: i for i, term in enumerate(terms)}
    held_by = {i: [place[other] for other in design.holders(term)] for term, i in place.items()}
    for term, i in place.items():
        if frozenset(term) in lines:  # a smooth's line stays with its curves
            held_by[i].append(i)
    names = {":".join(term).replace(" ", ""): i for term, i in place.items()}
    for name in as_list(keep):
        name = str(name).replace(" ", "")
        check_choice("keep", name, names)
        held_by[names[name]].append(names[name])
    return terms, [list(design.slices[term]) for term in terms], held_by
