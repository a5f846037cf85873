"""Principal components of a matrix with missing cells, by NIPALS with Gram-Schmidt."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

_TOLERANCE = 1e-6
_MAX_CYCLES = 500


@dataclass(frozen=True)
class Rotation:
    """What turns centred rows into scores."""

    loadings: np.ndarray
    """Columns by components, orthonormal."""
    overlap: np.ndarray
    """Entry (a, b): how much of score a Gram-Schmidt takes out of score b."""

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        """Score rows, which may have missing cells, as the training rows were scored."""
        observed = ~np.isnan(matrix)
        projected = np.where(observed, matrix, 0.0) @ self.loadings
        mask = observed.astype(float)
        scores = np.zeros_like(projected)
        for k, loading in enumerate(self.loadings.T):
            # Deflation, without forming the residual: what earlier components put in these cells.
            cross = mask @ (self.loadings[:, : k + 1] * loading[:, None])
            left = projected[:, k] - (scores[:, :k] * cross[:, :k]).sum(axis=1)
            scores[:, k] = _ratio(left, cross[:, k]) - scores[:, :k] @ self.overlap[:k, k]
        return scores


def nipals(
    matrix: np.ndarray, n_components: int, advance: Callable[[], None] = lambda: None
) -> tuple[Rotation, np.ndarray]:
    """Return the rotation of a centred matrix, and each component's share of its variance.

    Fewer components come back if the matrix is used up first.
    """
    residual = _Residual(matrix)
    total = left = residual.sum_of_squares()
    loadings, scores = np.zeros((matrix.shape[1], 0)), np.zeros((matrix.shape[0], 0))
    overlap, explained = np.zeros((n_components, n_components)), []
    starts = residual.leading_axes(n_components + 5)
    for k in range(n_components):
        if left < 1e-9 * total:
            break
        sizes = (scores**2).sum(axis=0)
        sweep = partial(_sweep, residual, loadings, scores / np.sqrt(sizes))
        loading = _fixed_point(sweep, residual.best_mix(starts))
        loading *= np.sign(loading[np.abs(loading).argmax()])
        score = residual.row_slopes(loading)
        overlap[:k, k] = score @ scores / sizes
        score -= scores @ overlap[:k, k]
        residual.subtract(score, loading)
        before, left = left, residual.sum_of_squares()
        explained.append((before - left) / total)
        loadings, scores = np.column_stack([loadings, loading]), np.column_stack([scores, score])
        advance()
    found = len(explained)
    return Rotation(loadings, overlap[:found, :found]), np.array(explained)


class _Residual:
    """The observed cells not yet explained. Single precision: memory speed is the limit."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.observed = np.ascontiguousarray(~np.isnan(matrix))
        self.cells = np.nan_to_num(matrix).astype(np.float32, order="C")
        # A country's years mostly lack the same indicators, so the mask has few distinct rows.
        _, first, self.pattern = np.unique(
            np.packbits(self.observed, axis=1), axis=0, return_index=True, return_inverse=True
        )
        self.pattern = self.pattern.ravel()
        self.patterns = self.observed[first].astype(np.float32)

    def sum_of_squares(self) -> float:
        return float(np.einsum("ij,ij->i", self.cells, self.cells).sum(dtype=float))

    def row_slopes(self, loading: np.ndarray) -> np.ndarray:
        single = loading.astype(np.float32)
        return _ratio(self.cells @ single, (self.patterns @ single**2)[self.pattern])

    def column_slopes(self, score: np.ndarray) -> np.ndarray:
        squares = np.bincount(self.pattern, score**2).astype(np.float32)
        return _ratio(score.astype(np.float32) @ self.cells, squares @ self.patterns)

    def subtract(self, score: np.ndarray, loading: np.ndarray) -> None:
        self.cells = linalg.blas.sger(-1.0, loading, score, a=self.cells.T, overwrite_a=True).T
        self.cells *= self.observed

    def leading_axes(self, count: int) -> np.ndarray:
        columns = self.cells.shape[1]
        wanted = [max(columns - count, 0), columns - 1]
        return linalg.eigh(self.cells.T @ self.cells, subset_by_index=wanted)[1]

    def best_mix(self, axes: np.ndarray) -> np.ndarray:
        """The direction within `axes` that has the most variance left: a close start."""
        projected = self.cells @ axes
        return (axes @ linalg.eigh(projected.T @ projected)[1][:, -1]).astype(float)


def _sweep(
    residual: _Residual, loadings: np.ndarray, unit_scores: np.ndarray, loading: np.ndarray
) -> np.ndarray:
    score = residual.row_slopes(loading)
    score -= unit_scores @ (score @ unit_scores)
    loading = residual.column_slopes(score)
    loading -= loadings @ (loading @ loadings)
    return loading / np.linalg.norm(loading)


def _fixed_point(sweep: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """Squared extrapolation (Varadhan and Roland, 2008), which lesser components repel."""
    point = sweep(point)
    for _ in range(_MAX_CYCLES):
        once = sweep(point)
        step = once - point
        if np.linalg.norm(step) < _TOLERANCE:
            return once
        bend = sweep(once) - once - step
        length = np.clip(np.linalg.norm(step) / (np.linalg.norm(bend) + 1e-12), 1, 100)
        point = sweep(point + 2 * length * step + length**2 * bend)
    return point


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A row or column with no observed weight has a slope of 0."""
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 1e-12)
