"""Cook's distance for leaving out each group of rows, by exact refits."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from amrstats.numerics.glm.regression import Estimate, Problem, Start, fit
from amrstats.numerics.glm.search import likelihood_of, point_of


class Influence(NamedTuple):
    distance: np.ndarray  # per group code; NaN where not refitted, or not converged
    # Without the group some coefficient is aliased or separated; the distance covers the rest.
    essential: np.ndarray
    n_coef: int  # the divisor: coefficients with a finite estimate


def leave_groups_out(
    problem: Problem,
    estimate: Estimate,
    groups: np.ndarray,
    *,
    only_largest: bool = False,
    apply: Callable[..., Iterable[tuple[float, bool]]] = map,
) -> Influence:
    """Return (b - b_g)' V^-1 (b - b_g) / p for each code g in `groups`, which count from 0.

    With `only_largest`, a group is passed over when one Newton step puts it far below the
    largest distance so far. `apply` may be a parallel map.
    """
    likelihood = likelihood_of(problem)
    mean, p = likelihood.mean, likelihood.p
    # Distances are taken in the orthonormal basis, where V can be inverted even for raw years.
    finite = np.eye(p)
    if estimate.diverging.size:
        finite = linalg.null_space((mean.forward @ estimate.diverging).T)
    whiten = np.linalg.pinv(finite.T @ mean.forward @ estimate.coef_root) @ finite.T
    n_coef = finite.shape[1]
    codes = np.unique(groups)
    if not n_coef:  # every row is separated, so no group has anything to move
        return Influence(np.zeros(codes[-1] + 1), np.zeros(codes[-1] + 1, bool), 0)
    starts, rough = dict.fromkeys(codes, estimate.start), dict.fromkeys(codes, np.inf)
    if not problem.random and not problem.firth and estimate.converged:
        point = point_of(likelihood, estimate.start)
        terms = likelihood.terms_at(point)
        whole = likelihood(point).information + 1e-9 * np.eye(len(point))
        order = np.argsort(groups, kind="stable")
        members = np.split(order, np.searchsorted(groups[order], codes[1:]))
        for code, rows in zip(codes, members, strict=True):
            x, z = mean.columns[rows], likelihood.spread.columns[rows]
            own = whole.copy()
            own[:p, :p] += (x.T * terms.eta_eta[rows]) @ x
            own[:p, p:] += (x.T * terms.eta_tau[rows]) @ z  # only the upper triangle is read
            own[p:, p:] += (z.T * terms.tau_tau[rows]) @ z
            score = np.append(terms.eta[rows] @ x, terms.tau[rows] @ z)
            _, step, failed = lapack.dposv(own, -score)
            reach = max(np.abs(mean.columns @ step[:p]).max(), likelihood.reach(point, step))
            if not failed and reach < 1:
                rough[code] = np.sum((whiten @ step[:p]) ** 2) / n_coef
                starts[code] = Start(
                    estimate.coef + mean.back @ step[:p],
                    estimate.dispersion_coef + likelihood.spread.back @ step[p:],
                )
    refit = partial(_refit, problem, groups, estimate, whiten, mean.forward, n_coef)
    distance, essential = np.full(codes[-1] + 1, np.nan), np.zeros(codes[-1] + 1, bool)
    if only_largest:
        margin = np.inf if estimate.flat.size else 3.0
        for code in sorted(codes, key=rough.__getitem__, reverse=True):
            if rough[code] < np.nanmax(distance, initial=0) / margin:
                break
            distance[code], essential[code] = refit((code, starts[code]))
    else:
        distance[codes], essential[codes] = zip(*apply(refit, starts.items()), strict=True)
    return Influence(distance, essential, n_coef)


def _refit(
    problem: Problem,
    groups: np.ndarray,
    whole: Estimate,
    whiten: np.ndarray,
    forward: np.ndarray,
    n_coef: int,
    task: tuple[int, Start],
) -> tuple[float, bool]:
    code, start = task
    if (groups == code).all():
        return np.nan, True
    rest = fit(problem.rows(groups != code), start)
    change = whiten @ (forward @ (rest.coef - whole.coef))
    loose = forward @ np.hstack([rest.null, rest.diverging])
    essential = loose.shape[1] > whole.null.shape[1] + whole.diverging.shape[1]
    if essential:
        lost = loose.shape[1] - whole.null.shape[1] - whole.diverging.shape[1]
        axes = np.linalg.svd(whiten @ loose, full_matrices=False)[0][:, :lost]
        change -= axes @ (change @ axes)
    return (change @ change / n_coef if rest.converged else np.nan), essential
