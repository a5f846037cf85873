"""PyTensor operators that make the sampler's graph quick to compile, and quick to run.

Numba spends a third of a second or more on each distinct operation. Slicing, joining, indexing and
multiplying by data make dozens of them, with their gradients. But each is a product with a fixed
matrix, so one operator serves for all. `fit.model` holds only PyTensor's own operators.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numba.extending import register_jitable
from pytensor.gradient import grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from scipy import sparse

from amrstats.models.bayes.covariance import Arrays

# From here up, the series below are right to 12 decimal places.
_STIRLING_FROM = 8
_NO, _YES = (pytensor.scalar.constant(flag, dtype="bool") for flag in (False, True))


class _Kernel(Op):
    """An operator from a function that both Python and Numba can run."""

    __props__ = ()
    kernel: Callable[..., Any]
    pullback: Callable[..., Any]
    __call__: Callable[..., Any]

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        results = self.kernel(*inputs)
        for cell, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            cell[0] = result

    def L_op(self, *arguments: Any) -> Any:  # PyTensor 2's name
        return self.pullback(*arguments)


@register_funcify_default_op_cache_key(_Kernel)
def _for_numba(op: _Kernel, **_: Any) -> tuple[Any, int]:
    # The number tells PyTensor's cache on disk when this module has changed.
    return numba_njit(op.kernel), zlib.crc32(Path(__file__).read_bytes())


class Product(_Kernel):
    """One of the matrices of `packed`, or its transpose, times a vector."""

    itypes = pt.dvector, pt.lmatrix, pytensor.scalar.int64, pytensor.scalar.bool, pt.dvector
    otypes = (pt.dvector,)

    @staticmethod
    def kernel(numbers: Any, runs: Any, matrix: int, transposed: bool, x: Any) -> np.ndarray:
        result = np.zeros(runs[matrix, 3 if transposed else 2])
        for run in range(runs[matrix, 0], runs[matrix, 1]):
            # Numba vectorises the loops only if no index can be negative.
            start, length = np.uint64(runs[run, 0]), np.uint64(runs[run, 1])
            row, column = runs[run, 2], np.uint64(runs[run, 3])
            if transposed:
                weight = x[row]
                for j in range(length):
                    result[column + j] += numbers[start + j] * weight
            else:
                total = 0.0
                for j in range(length):
                    total += numbers[start + j] * x[column + j]
                result[row] += total
        return result

    def infer_shape(self, *arguments: Any) -> Any:
        _, runs, matrix, transposed, _ = arguments[-2].inputs  # PyTensor 2 first gives the graph
        return [(runs[matrix.data, 3 if transposed.data else 2],)]

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> Any:
        numbers, runs, matrix, transposed, _ = inputs
        back = self(numbers, runs, matrix, _NO if transposed.data else _YES, *slopes)
        return [*(grad_undefined(self, i, fixed) for i, fixed in enumerate(inputs[:-1])), back]


def packed(arrays: Arrays) -> Arrays:
    """Join matrices, since nutpie's time to compile grows with the square of the arrays' number.

    A run is a stretch of non-zero numbers within a row: its start among `numbers`, its length, its
    row and its first column. `runs` opens with a line for each matrix: the range of its runs, and
    its shape. Dense and sparse matrices are both quick in this form. A vector is one row.
    """
    heads, runs, numbers = [], [], []
    first, start = len(arrays), 0
    for array in arrays.values():
        matrix = sparse.csr_array(array if np.ndim(array) == 2 else np.atleast_2d(array)).tocoo()
        row, column = matrix.coords
        starts = np.flatnonzero(np.diff(row, prepend=-1) | (np.diff(column, prepend=0) != 1))
        lengths = np.diff(starts, append=matrix.nnz)
        heads.append([first, first + len(starts), *matrix.shape])
        runs.append(np.column_stack([start + starts, lengths, row[starts], column[starts]]))
        numbers.append(matrix.data)
        first, start = first + len(starts), start + matrix.nnz
    return {"numbers": np.concatenate(numbers, dtype=float), "runs": np.vstack([heads, *runs])}


@dataclass
class _Matrix:
    inputs: tuple[Any, ...]

    def __matmul__(self, x: Any) -> Any:
        return Product()(*self.inputs, _NO, x)


def unpacked(arrays: Arrays) -> dict[str, Any]:
    """Return the graph's stand-in for each array: a vector, or a matrix that only multiplies."""
    shared = [pytensor.shared(values, name) for name, values in packed(arrays).items()]
    data = {}
    for i, (name, array) in enumerate(arrays.items()):
        inputs = *shared, pytensor.scalar.constant(i, dtype="int64")
        as_vector = Product()(*inputs, _YES, pt.constant(np.ones(1)))
        data[name] = _Matrix(inputs) if np.ndim(array) == 2 else as_vector
    return data


class LogGamma(_Kernel):
    """log(Gamma(x)) and its slope, by Stirling's series, for positive x.

    They are most of a beta-binomial's time, and here share their logarithm. Also, PyTensor 2 cannot
    keep on disk a compiled graph that holds its own digamma function.
    """

    itypes = (pt.dvector,)
    otypes = pt.dvector, pt.dvector

    @staticmethod
    def kernel(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = np.empty(len(points)), np.empty(len(points))
        for i in range(len(points)):
            # Gamma(x) = Gamma(x + 1) / x. `rising` is the product of those x, `rise` its slope.
            x, rising, rise = points[i], 1.0, 0.0
            while 0 < x < _STIRLING_FROM:
                x, rising, rise = x + 1, rising * x, rise * x + rising
            log, r = np.log(x), np.divide(1.0, x)
            s = r * r
            series = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
            values[i] = (x - 0.5) * log - x + math.log(2 * math.pi) / 2 + series
            series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
            slopes[i] = log - r / 2 - series
            if rise:
                values[i] -= np.log(rising)
                slopes[i] -= np.divide(rise, rising)
        return values, slopes

    def infer_shape(self, *arguments: Any) -> Any:
        return 2 * arguments[-1]

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> Any:
        return [slopes[0] * outputs[1]]


class FullStage(_Kernel):
    """The whitening's u = R'^-1 (R^-1 pull + z), where R R' = I + s M s, then R's diagonal, and R.

    PyTensor's own Cholesky factor and solves take 40 seconds to compile with their gradients.
    """

    itypes = (pt.dvector,) * 4
    otypes = pt.dvector, pt.dvector, pt.dmatrix

    @staticmethod
    def kernel(z: Any, scale: Any, precision: Any, pull: Any) -> tuple[np.ndarray, ...]:
        size = len(z)
        root, diagonal = np.zeros((size, size)), np.empty(size)
        for i in range(size):
            for j in range(i + 1):
                rest = (i == j) + scale[i] * precision[i * size + j] * scale[j]
                for k in range(j):
                    rest -= root[i, k] * root[j, k]
                root[i, j] = np.sqrt(rest) if i == j else np.divide(rest, diagonal[j])
            diagonal[i] = root[i, i]
        half = _solve(root, pull)
        for i in range(size):
            half[i] += z[i]
        return _solve_transposed(root, half), diagonal, root

    def infer_shape(self, *arguments: Any) -> Any:
        (size,) = arguments[-1][0]
        return [(size,), (size,), (size, size)]

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> Any:
        (_, scale, precision, pull), (u, _, root) = inputs, outputs
        by_z, by_scale, by_pull = _FullStageSlopes()(root, scale, precision, pull, u, *slopes[:2])
        return [by_z, by_scale, grad_undefined(self, 2, precision), by_pull]


class _FullStageSlopes(_Kernel):
    """`FullStage`'s steps in reverse (Smith, 1995). `by_x` is the log-density's slope in x."""

    itypes = (pt.dmatrix, *[pt.dvector] * 6)
    otypes = (pt.dvector,) * 3

    @staticmethod
    def kernel(
        root: Any, scale: Any, precision: Any, pull: Any, u: Any, by_u: Any, by_diagonal: Any
    ) -> tuple[np.ndarray, ...]:
        size, half, by_z = len(u), _solve(root, pull), _solve(root, by_u)
        by_pull = _solve_transposed(root, by_z)
        by_root, by_scale = np.zeros((size, size)), np.zeros(size)
        for i in range(size):
            for j in range(i + 1):
                by_root[i, j] = -u[i] * by_z[j] - by_pull[i] * half[j]
            by_root[i, i] += by_diagonal[i]
        for i in range(size - 1, -1, -1):
            for j in range(i, -1, -1):
                by_rest = np.divide(by_root[i, j], root[j, j] * (1 + (i == j)))
                by_root[j, j] -= by_rest * root[i, j]
                by_scale[i] += by_rest * precision[i * size + j] * scale[j]
                by_scale[j] += by_rest * precision[i * size + j] * scale[i]
                for k in range(j):
                    by_root[i, k] -= by_rest * root[j, k]
                    by_root[j, k] -= by_rest * root[i, k]
        return by_z, by_scale, by_pull

    def infer_shape(self, *arguments: Any) -> Any:
        return 3 * [arguments[-1][1]]


@register_jitable
def _solve(root: np.ndarray, values: np.ndarray) -> np.ndarray:
    x = values.copy()
    for i in range(len(x)):
        for j in range(i):
            x[i] -= root[i, j] * x[j]
        x[i] = np.divide(x[i], root[i, i])
    return x


@register_jitable
def _solve_transposed(root: np.ndarray, values: np.ndarray) -> np.ndarray:
    x = values.copy()
    for i in range(len(x) - 1, -1, -1):
        x[i] = np.divide(x[i], root[i, i])
        for j in range(i):
            x[j] -= root[i, j] * x[i]
    return x
