"""The one fitting engine: regression on arrays, for any family and random effects."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse, special
from scipy.linalg import lapack

from amrstats.errors import InputError
from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.numerics.glm.family import Counts
from amrstats.numerics.glm.laplace import Effects, LaplaceLikelihood
from amrstats.numerics.glm.likelihood import FirthLikelihood, Likelihood, Problem
from amrstats.numerics.glm.matrices import inverse_root, product
from amrstats.numerics.glm.newton import Summit, tolerance
from amrstats.numerics.glm.quadrature import QuadratureLikelihood
from amrstats.numerics.glm.random_effects import RandomEffects
from amrstats.numerics.glm.search import Start, likelihood_of, point_of, search
from amrstats.numerics.glm.tiers import finest_intercept

__all__ = ["Estimate", "Problem", "Start", "better_by_quadrature", "fit", "moved", "temper"]

# Laplace's approximation is kept, as glmmTMB keeps it, up to this error in the log-likelihood,
# if the integral's own maximum is at most this much higher than at Laplace's estimates.
_LAPLACE_ERROR, _LAPLACE_LOSS = 0.5, 0.05
# If no group's next terms are larger than this, they are the error, and no integral is needed.
_SMALL_TERM = 0.01
# Among other terms quadrature is slow, so below an SD of 1 it must gain a standard error's worth.
_TIERED_LOSS = 0.5
# So it must at any SD if under this share of rows are all or nothing, for their groups are large.
_FEW_PURE = 0.25


@dataclass(frozen=True)
class Estimate:
    """A maximum of the likelihood, in the problem's own columns.

    `design @ coef` is always the linear predictor: an aliased column has the coefficient 0, and
    a separated one a value so large that its rows are fitted as 0 or 1.

    `root @ root.T` is the covariance of coef, dispersion_coef and theta together, with no variance
    in directions whose maximum is at infinity. Take standard errors from `design @ coef_root`:
    with raw years, the covariance itself has lost the digits.
    """

    coef: np.ndarray
    dispersion_coef: np.ndarray  # of logit(rho)
    theta: np.ndarray  # of the random effects' covariance
    root: np.ndarray
    llf: float
    penalty: float  # llf less this was maximised
    n_params: float  # under a ridge, the effective number
    converged: bool
    aliased: np.ndarray  # a mask of columns
    null: np.ndarray  # directions of coef that no row informs
    heading: np.ndarray  # per column: 1 or -1 if its coefficient runs to that infinity, else 0
    diverging: np.ndarray  # directions of coef whose maximum is at infinity
    flat: np.ndarray  # directions of dispersion_coef along which rho has reached 0 or 1
    dispersion_null: np.ndarray
    effects: Effects | None  # with slopes along the columns of root

    @property
    def aic(self) -> float:
        return 2 * (self.n_params - self.llf)

    @property
    def separated(self) -> np.ndarray:
        return self.heading != 0

    @property
    def coef_root(self) -> np.ndarray:
        return self.root[: len(self.coef)]

    @property
    def covariance(self) -> np.ndarray:
        return self.coef_root @ self.coef_root.T

    @property
    def start(self) -> Start:
        return Start(self.coef, self.dispersion_coef, self.theta)

    @property
    def sd(self) -> float:
        """The SD of a model's one random intercept, or 0."""
        return float(self.theta[0]) if self.theta.size else 0.0

    @property
    def rho(self) -> float:
        """The intra-class correlation of a model that has only one."""
        return float(self.rho_at(np.ones((1, len(self.dispersion_coef))))[0])

    def rho_at(self, dispersion: np.ndarray) -> np.ndarray:
        """Return rho, or NaN where no row tells of it: a separated level, or single isolates."""
        if not self.dispersion_coef.size:
            return np.zeros(len(dispersion))
        rho = special.expit(dispersion @ self.dispersion_coef)
        limit = np.where(np.minimum(rho, 1 - rho) < 1e-6, np.rint(rho), np.nan)
        return np.where(moved(dispersion, self.flat), limit, rho)


def moved(design: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Mark the rows whose predictor changes along `diverging` or `flat` directions."""
    return (np.abs(design @ directions) > 1e-5).any(axis=1)


def fit(
    problem: Problem, start: Start | None = None, cluster: np.ndarray | None = None
) -> Estimate:
    """Maximise the likelihood. `cluster` holds labels, for the sandwich times G / (G - 1).

    Call it inside `one_thread()`: NumPy and SciPy each bring a pool of threads, and on small
    matrices their contention makes a fit twenty times as slow.

    >>> estimate = fit(Problem.of(np.ones((4, 1)), [2, 9, 4, 15], [20, 20, 20, 20]))
    >>> round(estimate.rho, 3), estimate.converged
    (0.199, True)
    """
    if not len(problem.design):
        raise InputError("There are no rows to fit.")
    likelihood = likelihood_of(problem)
    return summarise(likelihood, search(likelihood, start), cluster)


def better_by_quadrature(problem: Problem, estimate: Estimate) -> Estimate | None:
    """Return the integral's own maximum, unless Laplace's fit of a random intercept will do."""
    if len(problem.random.terms) > 1:
        return _better_in_tiers(problem, estimate)
    pure = problem.family.one_sided
    # A few rows that are mostly all or nothing can have a second peak, where Laplace sees none.
    few = len(pure) <= 100 and pure.mean() > 0.5
    if not problem.random.is_one_intercept or problem.quadrature or not (estimate.sd or few):
        return None
    exact = QuadratureLikelihood(replace(problem, quadrature=True))
    point = point_of(exact, estimate.start)
    if estimate.converged and estimate.sd < 2 and not few:
        terms = exact.next_terms(point)
        if np.abs(terms).max() < _SMALL_TERM and abs(terms.sum()) < 0.9 * _LAPLACE_ERROR:
            return None
    there = exact.log_likelihood(point)
    error = abs(estimate.llf - there) if estimate.converged else np.inf
    # With a large SD, the groups' errors are large too, and can cancel by chance.
    if error <= _LAPLACE_LOSS and estimate.sd < 2 and not few:
        return None
    near = error <= _LAPLACE_ERROR and not few
    better = summarise(exact, search(exact, estimate.start if near else None))
    loss = (better.llf - better.penalty) - (there - estimate.penalty)
    return None if error <= _LAPLACE_ERROR and loss <= _LAPLACE_LOSS else better


def _better_in_tiers(problem: Problem, estimate: Estimate) -> Estimate | None:
    """Judge Laplace's approximation for the finest intercept, with the other effects held still."""
    random, finest = problem.random, finest_intercept(problem.random)
    if finest is None or problem.quadrature or estimate.effects is None:
        return None
    others = estimate.effects.mode.copy()
    others[random.slices[finest]] = 0
    lower = replace(problem, random=RandomEffects((random.terms[finest],)))
    exact = QuadratureLikelihood(replace(lower, offset=problem.offset + random.matrix @ others))
    point = point_of(
        exact, estimate.start._replace(theta=estimate.theta[random.theta_slices[finest]])
    )
    large = problem.family.one_sided.mean() < _FEW_PURE
    if large or point[-1] < 2:
        if np.abs(exact.next_terms(point)).max() < _SMALL_TERM:
            return None
        there, laplace = exact(point), LaplaceLikelihood(exact.problem, exact.mean)(point)
        error = there.gradient - laplace.gradient
        inverse = np.linalg.pinv(there.information, hermitian=True, rtol=1e-9)
        allowed = _TIERED_LOSS if large or point[-1] < 1 else _LAPLACE_LOSS
        if abs(error @ inverse @ error) / 2 <= allowed:
            return None
    better = fit(replace(problem, quadrature=True), estimate.start if large else None)
    return better if better.converged or not estimate.converged else None


def summarise(
    likelihood: Likelihood, summit: Summit, cluster: np.ndarray | None = None
) -> Estimate:
    """Turn a summit into coefficients and their covariance."""
    problem, mean, spread = likelihood.problem, likelihood.mean, likelihood.spread
    point, information, p = summit.point, summit.information, likelihood.p
    if isinstance(likelihood, FirthLikelihood):
        information = likelihood.fisher(point)
    (finite, diverging), (curved, flat) = _split_directions(likelihood, summit)
    theta = point[likelihood.theta]
    signs = np.where(theta[problem.random.pivots] < 0, -1.0, 1.0)
    free = _diagonal(finite, curved, np.eye(len(theta))[:, theta != 0])
    inverse = inverse_root(product(free.T, information, free))
    root = product(free, inverse)
    n_params, penalty = float(len(point)), float(likelihood.penalty(point))
    if likelihood.ridge is not None:
        n_params -= np.sum(root[:p] * (likelihood.ridge @ root[:p]))
    if cluster is not None:
        root = _sandwich_root(likelihood, point, root, cluster)
    effects = None
    if isinstance(likelihood, LaplaceLikelihood):
        effects = likelihood.effects(point)
        effects = effects._replace(slope=effects.slope @ root)
    heading = np.where(mean.back @ (diverging @ (point[:p] @ diverging)) < 0, -1, 1)
    diverging = mean.back @ diverging
    # A coefficient takes part if its share is more than rounding, or if it shows in the predictor.
    floor = np.minimum(
        1e-8 * np.linalg.norm(mean.back, axis=1),
        0.01 / np.maximum(np.linalg.norm(mean.forward, axis=0), 1e-300),
    )
    heading *= np.linalg.norm(diverging, axis=1) > floor
    return Estimate(
        coef=mean.back @ point[:p],
        dispersion_coef=spread.back @ point[likelihood.gamma],
        theta=signs * theta,
        root=product(_diagonal(mean.back, spread.back, np.diag(signs)), root),
        llf=float(summit.value + penalty + problem.constant),
        penalty=penalty,
        n_params=n_params,
        converged=summit.converged and bool(np.isfinite(inverse).all()),
        aliased=mean.aliased,
        null=mean.null,
        heading=heading,
        diverging=diverging,
        flat=spread.back @ flat,
        dispersion_null=spread.null,
        effects=effects,
    )


def _diagonal(*parts: np.ndarray) -> np.ndarray:
    """SciPy's block_diag, without the overhead that would rule a small refit."""
    result = np.zeros((sum(len(part) for part in parts), sum(part.shape[1] for part in parts)))
    row = column = 0
    for part in parts:
        result[row : row + len(part), column : column + part.shape[1]] = part
        row, column = row + len(part), column + part.shape[1]
    return result


def _split_directions(
    likelihood: Likelihood, summit: Summit
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split the mean's and the dispersion's coordinates into finite and infinite directions.

    A direction runs to infinity if all the rows that it moves have nothing left to gain.
    """
    problem = likelihood.problem
    spent = 1e4 * tolerance(summit.information)
    splits = [(np.eye(size), np.zeros((size, 0))) for size in (likelihood.p, likelihood.q)]
    if problem.firth or not np.isfinite(summit.information).all():
        return splits
    weak = [
        part.stop > part.start
        and lapack.dpotrf(summit.information[part, part] - spent * split[0])[1] != 0
        for part, split in zip((likelihood.beta, likelihood.gamma), splits, strict=True)
    ]
    if not any(weak):
        return splits
    terms = likelihood.terms_at(summit.point)
    pure = problem.family.one_sided
    live = (
        ~pure | (np.abs(terms.eta) > spent),
        np.abs(terms.tau) + np.abs(terms.tau_tau) > spent,
    )
    for i in np.flatnonzero(weak):
        x = (likelihood.mean, likelihood.spread)[i].columns[live[i]]
        gram = x.T @ x
        if i == 0 and likelihood.ridge is not None:
            gram += likelihood.ridge
        size, axes = np.linalg.eigh(gram)
        splits[i] = axes[:, size > 1e-11], axes[:, size <= 1e-11]
    return splits


def _sandwich_root(
    likelihood: Likelihood, point: np.ndarray, root: np.ndarray, cluster: np.ndarray
) -> np.ndarray:
    labels, codes = np.unique(cluster, return_inverse=True)
    terms, rows = likelihood.terms_at(point), np.arange(len(codes))
    scores = np.hstack(
        [
            sparse.csr_array((score, (codes, rows))) @ basis.columns
            for score, basis in ((terms.eta, likelihood.mean), (terms.tau, likelihood.spread))
        ]
    )
    meat = np.asarray(np.linalg.qr(scores @ root, mode="r"))
    return root @ meat.T * np.sqrt(len(labels) / (len(labels) - 1))


def temper(problem: Problem, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Return finite coefficients for the separated rows, and a root of their covariance.

    Half an isolate of each kind is added per diverging direction, much as Firth's correction
    does. The result serves only to bound a prediction whose estimate is 0 or 1.
    """
    if not estimate.diverging.size:
        return estimate.coef, estimate.diverging
    rows = problem.rows(moved(problem.design, estimate.diverging))
    x = rows.design @ estimate.diverging
    eta = rows.design @ estimate.coef + rows.offset
    if estimate.effects is not None:
        eta += rows.random.matrix @ estimate.effects.mode
    rho = np.nan_to_num(estimate.rho_at(rows.dispersion), nan=1)
    if isinstance(mics := rows.family, Dilutions):  # being beyond the panel is a probit's event
        sigma, above = np.exp(rows.dispersion @ estimate.dispersion_coef), np.isinf(mics.upper)
        x, eta = x / sigma[:, None], (eta - np.where(above, mics.lower, mics.upper)) / sigma
        rows = replace(rows, family=Counts(1.0 * above, mics.size, "probit"))
    worth = rows.weights / (1 + (rows.trials - 1) * rho)
    axes = linalg.orth(x * np.sqrt(worth * rows.trials)[:, None])
    leverage = (axes**2).sum(axis=1)
    events, trials = worth * rows.events + leverage / 2, worth * rows.trials + leverage
    finite = fit(Problem.of(x, events, trials, overdispersed=False, offset=eta, link=rows.link))
    return estimate.coef + estimate.diverging @ finite.coef, estimate.diverging @ finite.coef_root
