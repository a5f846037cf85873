"""An orthonormal basis for a design's columns, on which raw years and their powers are harmless."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

# A column is aliased when the earlier ones make it up to this share of the sizes involved.
# R's 1e-7 would throw out a raw year cubed.
_ALIASED = 2e-13
# Past this, cancellation among columns costs digits that matter.
_STEEP = 2e4
_BLOCK_CELLS = 80_000
# Past this many cells, working out each run afresh costs less than a second copy of the design.
_KEPT_CELLS = 20_000_000
# A design of so many columns, so seldom filled, is mostly a factor's, and is multiplied as sparse.
_WIDE, _FILLED = 80, 0.1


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

    @cached_property
    def columns(self) -> np.ndarray:
        columns = np.empty((len(self.design), self.back.shape[1]), order="F")
        for run in blocks(*self.design.shape):
            columns[run] = self._compute(run)
        return columns

    @cached_property
    def thin(self) -> sparse.csr_array | None:
        """The design less its shift, if it is mostly 0 and its products lose no digits."""
        if self.design.shape[1] < _WIDE or self.cancelling.any():
            return None
        filled = self.design != self.shift
        if filled.mean() > _FILLED:
            return None
        rows, columns = np.nonzero(filled)
        values = self.design[rows, columns] - self.shift[columns]
        return sparse.csr_array((values, (rows, columns)), self.design.shape)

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
    triangle = _triangle(design, shift, np.zeros(width) if ridge is None else ridge)
    unshifted = triangle + np.outer(triangle[:, 0], shift)
    sizes = np.linalg.norm(unshifted, axis=0)
    back, singular = lapack.dtrtri(triangle)
    aliased, null = np.zeros(width, bool), np.zeros((width, 0))
    if singular or not (np.abs(back) < 1e150).all() or (sizes @ np.abs(back)).max() > 1 / _ALIASED:
        back, aliased, null = _skip_aliased(triangle, sizes)
    cancelling = np.linalg.norm(triangle, axis=0) * np.abs(back).max(axis=1, initial=0) > _STEEP
    forward, turn = (triangle @ back).T @ unshifted, back.copy()
    back[0] -= shift @ back
    null[0] -= shift @ null
    scale = sizes @ np.abs(null) / np.sqrt(rows)
    null = null / np.where(scale > 0, scale, 1)
    return Basis(design, back, forward, aliased, null, shift, turn, cancelling)


def _triangle(design: np.ndarray, shift: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Return the R of a QR decomposition: by Cholesky, which is quick, where that is accurate."""
    runs, width = blocks(*design.shape), len(shift)
    gram = sum((part.T @ part for part in (design[run] - shift for run in runs)), np.diag(ridge))
    triangle, failed = lapack.dpotrf(gram)
    if (
        not failed
        and (np.sqrt(gram.diagonal()) @ np.abs(lapack.dtrtri(triangle)[0])).max() < _STEEP
    ):
        return triangle
    triangle = np.diag(np.sqrt(ridge))
    for run in runs:
        stacked = np.vstack([triangle, design[run] - shift])
        triangle = np.triu(lapack.dgeqrt(min(width, 8), stacked)[0][:width])
    return triangle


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
