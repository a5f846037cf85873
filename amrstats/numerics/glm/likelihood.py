"""A regression as arrays, and its log-likelihood as a function of the coefficients."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from amrstats.numerics.glm.basis import Basis, blocks, orthonormal_basis
from amrstats.numerics.glm.betabinomial import RowTerms, row_terms
from amrstats.numerics.glm.family import Counts, Family
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.matrices import product
from amrstats.numerics.glm.newton import Local
from amrstats.numerics.glm.random_effects import RandomEffects


@dataclass(frozen=True)
class Problem:
    """What is to be fitted. Nothing is missing; sizes and weights are positive."""

    design: np.ndarray
    family: Family  # it holds the response
    weights: np.ndarray  # frequency weights
    offset: np.ndarray
    dispersion: np.ndarray  # the design of tau; the binomial's has no columns
    ridge: np.ndarray | None = None  # the penalty is ridge @ coef**2 / 2
    random: RandomEffects = field(default_factory=RandomEffects)
    firth: bool = False
    quadrature: bool = False  # for the finest random intercept, in place of Laplace's approximation

    @classmethod
    def of(
        cls,
        design: np.ndarray,
        events: np.ndarray,
        trials: np.ndarray | None = None,
        *,
        overdispersed: bool = True,
        weights: np.ndarray | None = None,
        offset: np.ndarray | None = None,
        link: str = "logit",
    ) -> "Problem":
        """Pose a beta-binomial regression with one rho, or a binomial one."""
        rows = len(events)
        trials = np.ones(rows) if trials is None else np.asarray(trials, float)
        return cls(
            np.asarray(design, float),
            Counts(np.asarray(events, float), trials, link),
            np.ones(rows) if weights is None else np.asarray(weights, float),
            np.zeros(rows) if offset is None else np.asarray(offset, float),
            np.ones((rows, int(overdispersed))),
        )

    @property
    def counts(self) -> Counts:
        assert isinstance(self.family, Counts)
        return self.family

    @property
    def events(self) -> np.ndarray:
        return self.counts.events

    @property
    def trials(self) -> np.ndarray:
        return self.family.size

    @property
    def link(self) -> str:
        return getattr(self.family, "link", "identity")

    def rows(self, keep: np.ndarray) -> "Problem":
        """Keep these rows, given as a mask or as positions."""
        names = "design", "weights", "offset", "dispersion"
        arrays = {name: getattr(self, name)[keep] for name in names}
        return replace(self, family=self.family.rows(keep), random=self.random.rows(keep), **arrays)

    def columns(self, keep: np.ndarray) -> "Problem":
        """Keep these columns of the mean's design."""
        ridge = None if self.ridge is None else self.ridge[keep]
        return replace(self, design=self.design[:, keep], ridge=ridge)

    @cached_property
    def constant(self) -> float:
        """The part of the log-likelihood that no parameter changes."""
        return float(self.weights @ self.family.constant)


class Likelihood:
    """The log-likelihood less any ridge, in the coordinates of orthonormal bases.

    A point holds the mean's coordinates, then the dispersion's, then any random effects' theta.
    """

    def __init__(self, problem: Problem, mean: Basis | None = None) -> None:
        self.problem = problem
        self.mean = mean or orthonormal_basis(problem.design, problem.ridge)
        self.spread = orthonormal_basis(problem.dispersion)
        self.p, self.q = self.mean.back.shape[1], self.spread.back.shape[1]
        self.beta, self.gamma = slice(0, self.p), slice(self.p, self.p + self.q)
        self.theta = slice(self.gamma.stop, self.gamma.stop + problem.random.n_theta)
        self.runs = [(run, problem.family.rows(run)) for run in blocks(len(problem.design), self.p)]
        self.noise = 1e-11 + 2e-14 * float(problem.weights @ (problem.trials + 100 * self.q))
        back = self.mean.back
        self.ridge = None if problem.ridge is None else product(back.T * problem.ridge, back)

    def __call__(self, point: np.ndarray) -> Local:
        if self.mean.thin is not None:
            return self.penalised(point, self._by_sparse_design(point, *self.mean.thin))
        p, size = self.p, len(point)
        value, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for run, family in self.runs:
            x, z, w = self.mean.rows(run), self.spread.columns[run], self.problem.weights[run]
            eta = x @ point[self.beta] + self.problem.offset[run]
            terms = family.terms(eta, z @ point[self.gamma] if self.q else None)
            value += w @ terms.value
            gradient[:p] += (w * terms.eta) @ x
            if not self.q:
                # The binomial is concave, and a matrix times its own transpose is half the work.
                half = x.T * np.sqrt(np.abs(w * terms.eta_eta))
                hessian -= half @ half.T
            else:
                hessian[:p, :p] += (x.T * (w * terms.eta_eta)) @ x
                gradient[p:] += (w * terms.tau) @ z
                hessian[p:, :p] += (z.T * (w * terms.eta_tau)) @ x
                hessian[p:, p:] += (z.T * (w * terms.tau_tau)) @ z
        hessian[:p, p:] = hessian[p:, :p].T
        return self.penalised(point, Local(value, gradient, -hessian))

    def _by_sparse_design(self, point: np.ndarray, x: sparse.csr_array, turn: Any) -> Local:
        """A row has one level of a factor, so its share of the work need not grow with them."""
        z = self.spread.columns
        at = self.terms(x @ (turn @ point[self.beta]) + self.problem.offset, z @ point[self.gamma])
        cross = (z.T * at.eta_tau) @ x @ turn
        corner = product(turn.T, (x.T * at.eta_eta) @ x, turn)
        hessian = np.block([[corner, cross.T], [cross, (z.T * at.tau_tau) @ z]])
        return Local(at.value.sum(), np.append(at.eta @ x @ turn, at.tau @ z), -hessian)

    def predictors(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        eta = self.mean.columns @ point[self.beta] + self.problem.offset
        return eta, self.spread.columns @ point[self.gamma]

    def terms(self, eta: np.ndarray, tau: np.ndarray) -> RowTerms:
        """Return every row's terms, times its weight."""
        parts = [own.terms(eta[run], tau[run] if self.q else None) for run, own in self.runs]
        return RowTerms(*(np.concatenate(parts, axis=1) * self.problem.weights))

    def terms_at(self, point: np.ndarray) -> RowTerms:
        return self.terms(*self.predictors(point))

    def fitted(self, point: np.ndarray) -> np.ndarray:
        """Return each row's eta, with its random effects."""
        return self.problem.design @ (self.mean.back @ point[self.beta]) + self.problem.offset

    def penalty(self, point: np.ndarray) -> float:
        """Return what the value lacks of the log-likelihood."""
        return 0.0 if self.ridge is None else point[self.beta] @ self.ridge @ point[self.beta] / 2

    def penalised(self, point: np.ndarray, local: Local) -> Local:
        if self.ridge is None:
            return local
        local.gradient[self.beta] -= self.ridge @ point[self.beta]
        local.information[self.beta, self.beta] += self.ridge
        return local._replace(value=local.value - self.penalty(point))

    def reach(self, point: np.ndarray, step: np.ndarray) -> float:
        # Long steps land on plateaus, where mu or rho is all but 0 or 1 and no slope leads back.
        # The allowance grows with the predictor, so that an infinite maximum is soon neared.
        longest = 0.0
        for basis, part, least, growth in (
            (self.mean, self.beta, 4.0, 1.0),
            (self.spread, self.gamma, 1.5, 0.1),
        ):
            if step[part] @ step[part] > least**2:
                size, change = (
                    np.abs(basis.design @ (basis.back @ v[part])).max() for v in (point, step)
                )
                longest = max(longest, change / max(least, growth * size))
        return longest


class FirthLikelihood(Likelihood):
    """The logistic log-likelihood plus half the log-determinant of its information."""

    def __call__(self, point: np.ndarray) -> Local:
        x, problem = self.mean.columns, self.problem
        tails = LINKS["logit"].tails(x @ point + problem.offset)
        terms = row_terms(problem.events, problem.trials, tails, None)
        half = x * np.sqrt(-problem.weights * terms.eta_eta)[:, None]
        information, gradient = half.T @ half, (problem.weights * terms.eta) @ x
        root, failed = lapack.dpotrf(information)
        if failed:
            return Local(-np.inf, gradient, information)
        white = half @ lapack.dtrtri(root)[0]
        variance, skew = -tails.bend_mu, tails.slope_mu + tails.slope_nu
        leverage = np.einsum("ij,ij->i", white, white)
        if leverage.max() > 0.05 and x.size * self.p**2 < 2e7:
            pairs = (white.T[:, None] * white.T).reshape(-1, len(x))
            turns = pairs @ (x * skew[:, None])
            bend = turns.T @ turns / 2 - (x.T * (leverage * (0.5 - 3 * variance))) @ x
        else:  # With many rows the penalty barely bends, and a rough Hessian does as well.
            bend = (x.T * (leverage * variance)) @ x
        value = problem.weights @ terms.value + np.log(root.diagonal()).sum() + self.log_volume
        return Local(value, gradient + (leverage * skew / 2) @ x, information + bend)

    def fisher(self, point: np.ndarray) -> np.ndarray:
        return super().__call__(point).information

    def penalty(self, point: np.ndarray) -> float:
        return -np.linalg.slogdet(self.fisher(point))[1] / 2 - self.log_volume

    @cached_property
    def log_volume(self) -> float:
        """What the penalty gains in the user's columns, in which it is usually reported."""
        return np.linalg.slogdet(self.mean.forward[:, ~self.mean.aliased])[1]
