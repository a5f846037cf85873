"""The working model's restricted likelihood: its information, and the errors that it implies.

With B = [X Z], W = 1 / r and M = B'WB, the errors in (beta, u) have the covariance
C = (M + diag(0, G^-1))^-1. Let K = I - CM. A component changes either G, by E, or r, by the
share D, and then N = B'WDB. The slope of C is K E K' or C N C, and twice the information is

    tr(MKE_j MKE_k),    tr(E_j K'N_k K),    or    tr(D_j D_k (I - 2H)) + tr(CN_j CN_k)

where H holds the rows' leverages (Harville, 1977). Nothing here has a column for each row.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from amrstats.numerics.glm.matrices import product, thinned
from amrstats.numerics.glm.smallsample.working import Term, Working


class Local(NamedTuple):
    """The model at one value of theta."""

    covariance: np.ndarray  # C
    slopes: np.ndarray
    information: np.ndarray
    expected: np.ndarray  # the mean of each component's sum of squares
    df: np.ndarray  # of that sum


class _Axes(NamedTuple):
    """A term on the principal axes of its fitted G, which is then diagonal."""

    axes: np.ndarray
    variances: np.ndarray
    levels: int

    @classmethod
    def of(cls, term: Term, weights: np.ndarray) -> "_Axes":
        d = len(term.covariance)
        stacked = term.design @ np.tile(np.eye(d), (term.levels, 1))
        gram = (stacked.T * weights) @ stacked / term.levels
        white = np.linalg.inv(np.linalg.cholesky(gram + 1e-13 * np.diag(gram.diagonal() + 1e-9))).T
        covariance = np.linalg.solve(white, np.linalg.solve(white, term.covariance).T)
        variances, axes = np.linalg.eigh(covariance)
        return cls(white @ axes, np.where(variances > 1e-6, variances, 0), term.levels)


class Restricted:
    """theta holds each rho, then the upper triangle of G for each term that has `few` levels."""

    def __init__(self, working: Working, by_cell: np.ndarray, few: list[bool]) -> None:
        self.working, self.by_cell, self.p = working, by_cell, working.design.shape[1]
        self.design = thinned(working.design)
        small = [term for term, taken in zip(working.terms, few, strict=True) if taken]
        self.known = [term for term, taken in zip(working.terms, few, strict=True) if not taken]
        self.terms = [_Axes.of(term, working.weights) for term in small]
        turns = [np.kron(np.eye(term.levels), term.axes) for term in self.terms]
        designs = [t.design @ sparse.csr_array(turn) for t, turn in zip(small, turns, strict=True)]
        self.random = sparse.hstack(designs, "csr") if designs else None
        self.turn = linalg.block_diag(working.back, *turns)
        self.columns = np.concatenate([np.zeros(0, int), *(term.columns for term in small)])
        self.count = by_cell.shape[1]
        rho = working.scatter @ by_cell / np.maximum((by_cell**2).sum(axis=0), 1e-300)
        self.theta = np.concatenate([rho, *(_upper(np.diag(t.variances)) for t in self.terms)])
        sums = [_upper(np.add.outer(term.variances, term.variances)) for term in self.terms]
        self.at_zero = np.concatenate([rho, *sums]) == 0
        diagonals = [_upper(np.eye(len(term.axes))) for term in self.terms]
        self.is_variance = np.concatenate([np.ones(self.count), *diagonals]) > 0
        held = (_upper(np.full(term.covariance.shape, term.smooth)) for term in small)
        self.held = np.concatenate([np.zeros(self.count, bool), *held])
        units = [self._blocks(unit) for unit in np.eye(len(self.theta))]
        self.changes = [self._spread(np.zeros((self.p,) * 2), unit) for unit in units[self.count :]]
        sizes = [len(term.covariance) for term in working.terms]
        taken = np.flatnonzero(np.repeat(few, sizes))
        self.patterns = np.zeros((len(units), sum(sizes), sum(sizes)))
        for pattern, unit in zip(self.patterns, units, strict=True) if small else ():
            turned = (t.axes @ g @ t.axes.T for t, g in zip(self.terms, unit, strict=True))
            pattern[np.ix_(taken, taken)] = linalg.block_diag(*turned)
        self._fixed_gram = None if self.count else self._gram(working.weights)

    def _blocks(self, theta: np.ndarray) -> list[np.ndarray]:
        """Return each term's G."""
        blocks, start = [], self.count
        for d in (len(term.axes) for term in self.terms):
            block = np.zeros((d, d))
            block[np.triu_indices(d)] = theta[start : (start := start + d * (d + 1) // 2)]
            blocks.append(block + np.triu(block, 1).T)
        return blocks

    def _spread(self, corner: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
        """Lay a block for the coefficients, and one for each level, along a diagonal."""
        pairs = zip(self.terms, blocks, strict=True)
        return linalg.block_diag(corner, *(np.kron(np.eye(t.levels), g) for t, g in pairs))

    def feasible(self, theta: np.ndarray) -> np.ndarray:
        """Return the nearest theta in which each G is a covariance."""
        roots = map(_root, self._blocks(theta))
        return np.concatenate([theta[: self.count], *(_upper(root @ root.T) for root in roots)])

    def squares(self) -> np.ndarray:
        """Return each component's sum of squares, at the maximum."""
        working = self.working
        sums = (working.repeats * working.score**2 * working.by_scatter) @ self.by_cell
        if self.random is None:
            return sums
        score = np.append(np.zeros(self.p), (working.repeats * working.score) @ self.random)
        return np.append(sums, [score @ change @ score for change in self.changes])

    def at(self, theta: np.ndarray) -> Local:
        working, k, p = self.working, self.count, self.p
        by_rho = self.by_cell * working.by_scatter[:, None]
        variance = working.variance + by_rho @ (theta - self.theta)[:k]
        weights, shares = working.repeats / variance, by_rho / variance[:, None]
        gram = self._gram(weights) if self._fixed_gram is None else self._fixed_gram
        # Scaling by a root of G lets a variance be 0.
        scale = self._spread(np.eye(p), [_root(block) for block in self._blocks(theta)])
        prior = np.eye(len(gram))
        prior[:p, :p] = working.ridge
        inverse = np.linalg.inv(product(scale.T, gram, scale) + prior)
        covariance = product(scale, inverse, scale.T)
        rest = np.eye(len(gram)) - product(covariance, gram)
        grams = [self._gram(weights * share) for share in shares.T]
        by_row = [product(covariance, part) for part in grams]
        by_term = [product(gram, rest, change) for change in self.changes]
        slopes = [part @ covariance for part in by_row]
        slopes += [product(rest, change, rest.T) for change in self.changes]
        twice, expected = np.zeros((len(theta),) * 2), [np.trace(part) for part in by_term]
        twice[k:, k:] = _traces(by_term, by_term)
        if k:
            x = self.design
            x = x if self.random is None else np.hstack([working.design, self.random.toarray()])
            leverage = weights * (x * (x @ covariance)).sum(axis=1)
            twice[:k, :k] = (shares.T * (working.repeats - 2 * leverage)) @ shares
            twice[:k, :k] += _traces(by_row, by_row)
            twice[:k, k:] = _traces(grams, slopes[k:])
            twice[k:, :k] = twice[:k, k:].T
            expected = [*((working.repeats - leverage) @ shares), *expected]
        # What is left of a component's information, once the coefficients have taken theirs, is
        # only rounding if they can mimic it.
        whole = [*(working.repeats @ shares), *(np.vdot(gram, e) for e in self.changes)]
        left = np.where(self.is_variance, np.greater(expected, 1e-10 * np.array(whole)), False)
        df = np.where(left, np.square(expected) / np.maximum(twice.diagonal(), 1e-300), 0)
        df[~self.is_variance] = 1.0 * (twice.diagonal()[~self.is_variance] > 1e-18)
        return Local(covariance, np.array(slopes), twice / 2, np.array(expected), df * ~self.held)

    def _gram(self, weights: np.ndarray) -> np.ndarray:
        """Return B'WB, with the terms whose variances are known integrated out."""
        x, z = self.working.design, self.random
        if z is None:  # a matrix times its own transpose is half the work
            half = self.design * np.sqrt(weights)[:, None]
            return product(half.T, half)
        weighted, by_level = x * weights[:, None], z.T * weights
        cross = by_level @ x
        gram = np.block([[weighted.T @ x, cross.T], [cross, product(by_level, z)]])
        if self.known:
            from scipy.sparse.linalg import splu

            roots = (
                sparse.kron(sparse.eye_array(t.levels), _root(t.covariance)) for t in self.known
            )
            others = sparse.hstack([t.design @ r for t, r in zip(self.known, roots, strict=True)])
            cross = np.hstack([others.T @ weighted, product(by_level, others).T])
            inner = (others.T * weights) @ others + sparse.eye_array(others.shape[1])
            gram -= cross.T @ splu(sparse.csc_array(inner), "MMD_AT_PLUS_A").solve(cross)
        return gram


def _upper(matrix: np.ndarray) -> np.ndarray:
    return matrix[np.triu_indices(len(matrix))]


def _root(covariance: np.ndarray) -> np.ndarray:
    size, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(size, 0))


def _traces(left: list[np.ndarray], right: list[np.ndarray]) -> np.ndarray:
    """Return tr(AB) for each A and B."""
    traces = [[np.einsum("ab,ba->", a, b) for b in right] for a in left]
    return np.reshape(traces, (len(left), len(right)))
