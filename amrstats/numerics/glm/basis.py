"""An orthonormal basis for a design's columns, on which raw years and their powers are harmless."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from amrstats.numerics.glm.matrices import product, thinned

# A column is aliased when the earlier ones make it up to this share of the sizes involved.
# R's 1e-7 would throw out a raw year cubed.
_ALIASED = 2e-13
# Past this, cancellation among columns costs digits that matter.
_STEEP = 2e4
_BLOCK_CELLS = 80_000
# Past this many cells, working out each run afresh costs less than a second copy of the design.
_KEPT_CELLS = 20_000_000

_Root = tuple[np.ndarray, np.ndarray]  # of the shifted design's cross-products; and its inverse


@dataclass(frozen=True)
class Basis:
    """`columns = design @ back`, and `design @ coef = columns @ (forward @ coef)`."""

    design: np.ndarray
    back: np.ndarray
    forward: np.ndarray
    aliased: np.ndarray
    null: np.ndarray  # a column per aliased column, with design @ null = 0
    shift: np.ndarray
    turn: np.ndarray  # `back`, for the design less its shift
    cancelling: np.ndarray
    thin: tuple[sparse.csr_array, Any] | None = None  # the factors of `columns`, if mostly 0

    @cached_property
    def columns(self) -> np.ndarray:
        if self.thin is not None:
            return product(*self.thin)
        columns = np.empty((len(self.design), self.back.shape[1]), order="F")
        for run in blocks(*self.design.shape):
            columns[run] = self._compute(run)
        return columns

    def rows(self, run: slice) -> np.ndarray:
        """Return `columns[run]`, without keeping all of a large design's."""
        return self.columns[run] if self.design.size <= _KEPT_CELLS else self._compute(run)

    def _compute(self, run: slice) -> np.ndarray:
        part, apart = self.design[run] - self.shift, self.cancelling
        if not apart.any() and not self.aliased.any() and part.size:
            return blas.dtrmm(1.0, self.turn, part, side=1, overwrite_b=True)
        # Columns that cancel are added up apart, so that rows of one year round alike. Otherwise
        # rounding would seem to tell them apart, and a separated fit would chase it.
        return part[:, ~apart] @ self.turn[~apart] + part[:, apart] @ self.turn[apart]


def blocks(rows: int, width: int) -> list[slice]:
    """Cut the rows into runs that stay in the processor's cache."""
    size = max(min(_BLOCK_CELLS // max(width, 1), 2048), 4 * width)
    return [slice(start, start + size) for start in range(0, rows, size)]


def orthonormal_basis(design: np.ndarray, ridge: np.ndarray | None = None) -> Basis:
    """Keep the earlier of aliased columns, as R does. A ridge counts as extra rows."""
    rows, width = design.shape
    if width == 0:
        empty, none = np.zeros((0, 0)), np.zeros(0, bool)
        return Basis(design, empty, empty, none, empty, np.zeros(0), empty, none)
    # Taking a row from all is exact for whole numbers, and saves digits that years would lose.
    shift = np.zeros(width)
    if (design[:, 0] == 1).all() and (ridge is None or ridge[0] == 0):
        shift[1:] = design[0, 1:]
    ridge, thin = np.zeros(width) if ridge is None else ridge, thinned(design, shift)
    triangle, back = _by_cholesky(thin, shift, ridge) or _by_qr(design, shift, ridge)
    unshifted = triangle + np.outer(triangle[:, 0], shift)
    sizes = np.linalg.norm(unshifted, axis=0)
    aliased, null = np.zeros(width, bool), np.zeros((width, 0))
    if not (np.abs(back) < 1e150).all() or (sizes @ np.abs(back)).max() > 1 / _ALIASED:
        back, aliased, null = _skip_aliased(triangle, sizes)
    cancelling = np.linalg.norm(triangle, axis=0) * np.abs(back).max(axis=1, initial=0) > _STEEP
    forward, turn = product(back.T, triangle.T, unshifted), back.copy()
    back[0] -= shift @ back
    null[0] -= shift @ null
    scale = sizes @ np.abs(null) / np.sqrt(rows)
    null = null / np.where(scale > 0, scale, 1)
    thin = None if thin is design or cancelling.any() else (thin, thinned(turn))
    return Basis(design, back, forward, aliased, null, shift, turn, cancelling, thin)


def _by_cholesky(design: Any, shift: np.ndarray, ridge: np.ndarray) -> _Root | None:
    """This is quick, but not accurate if columns cancel. A sparse design is already shifted."""
    if sparse.issparse(design):
        gram = product(design.T, design) + np.diag(ridge)
        # The emptiest columns go first, which keeps the triangle and its inverse mostly 0.
        order = np.argsort(np.count_nonzero(gram, axis=0), kind="stable")
    else:
        parts = (design[run] - shift for run in blocks(*design.shape))
        gram, order = sum((part.T @ part for part in parts), np.diag(ridge)), np.arange(len(shift))
    triangle, failed = lapack.dpotrf(gram.take(order, 0).take(order, 1))
    if failed:
        return None
    undo = np.argsort(order)
    back = lapack.dtrtri(triangle)[0][undo]
    accurate = (np.sqrt(gram.diagonal()) @ np.abs(back)).max() < _STEEP
    return (triangle[:, undo], back) if accurate else None


def _by_qr(design: np.ndarray, shift: np.ndarray, ridge: np.ndarray) -> _Root:
    triangle, width = np.diag(np.sqrt(ridge)), len(shift)
    for run in blocks(*design.shape):
        stacked = np.vstack([triangle, design[run] - shift])
        triangle = np.triu(lapack.dgeqrt(min(width, 8), stacked)[0][:width])
    back, singular = lapack.dtrtri(triangle)
    return triangle, back + np.nan if singular else back


def _skip_aliased(
    triangle: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Orthogonalise column by column (twice, for accuracy), passing over those with no rest."""
    width = len(triangle)
    axes, recipes = np.zeros((width, width)), np.eye(width)
    aliased = np.zeros(width, bool)
    for j in range(width):
        rest = triangle[:, j].copy()
        for _ in range(2):
            shares = axes[:j] @ rest
            rest -= shares @ axes[:j]
            recipes[j] -= shares @ recipes[:j]
        length = np.linalg.norm(rest)
        aliased[j] = length <= _ALIASED * (sizes @ np.abs(recipes[j]))
        if not aliased[j]:
            axes[j], recipes[j] = rest / length, recipes[j] / length
    return recipes[~aliased].T, aliased, recipes[aliased].T


def undetermined(design: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Mark new rows that break a dependence among columns which held in the fitted rows."""
    if not null.size:
        return np.zeros(len(design), bool)
    return (np.abs(design @ null) > 1e-11 * (1 + np.abs(design) @ np.abs(null))).any(axis=1)
