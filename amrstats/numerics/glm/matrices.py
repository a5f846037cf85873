"""Products that pass over zeros, so that a factor's cost does not grow as the cube of its levels.

A row has one level of a factor, so the design is mostly 0. If the factor's columns are eliminated
first, so are the basis, the information and the root of the covariance.
"""

from functools import reduce
from operator import matmul
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

# A matrix of so many columns and cells, so seldom filled, is multiplied as sparse.
_WIDE, _CELLS, _FILLED = 80, 45_000, 0.1


def thinned(matrix: Any, less: np.ndarray | None = None) -> Any:
    """Return a large matrix, less a row, as sparse if that is mostly 0; or else the matrix."""
    if sparse.issparse(matrix) or min(matrix.shape) < _WIDE or matrix.size < _CELLS:
        return matrix
    less = np.zeros(matrix.shape[1]) if less is None else less
    order: Any = "F" if matrix.flags.f_contiguous else "C"
    filled = (matrix != less).ravel(order)
    if np.count_nonzero(filled) > _FILLED * filled.size:
        return matrix
    rows, columns = np.unravel_index(np.flatnonzero(filled), matrix.shape, order)
    return sparse.csr_array((matrix[rows, columns] - less[columns], (rows, columns)), matrix.shape)


def product(*matrices: Any) -> np.ndarray:
    result = reduce(matmul, map(thinned, matrices))
    return result if isinstance(result, np.ndarray) else result.toarray()


def inverse_root(information: np.ndarray) -> np.ndarray:
    """Return an upper triangular root of the inverse, or NaN unless it is positive definite."""
    if not information.size:
        return information
    triangle, failed = lapack.dpotrf(information)
    return np.full_like(information, np.nan) if failed else lapack.dtrtri(triangle)[0]


def positive_root(covariance: np.ndarray) -> np.ndarray:
    """Return a root of a symmetric matrix, less its axes that have no variance or less."""
    triangle, failed = lapack.dpotrf(covariance)
    if not failed:
        return triangle.T
    size, axes = np.linalg.eigh(covariance)
    return axes[:, size > 1e-12] * np.sqrt(size[size > 1e-12])
