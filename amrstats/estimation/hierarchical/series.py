"""The rows of one pair in one country: a course over the years, and departures from it.

A series' course has five coefficients: the pair's intercept, trend and bend, and the country's
level and slope. It departs from them by a slope of its own, a wander and each year's noise.
"""

from dataclasses import dataclass

import numpy as np

N_TIME = 3
"""The coefficients that all countries of a pair share."""
N_COURSE = N_TIME + 2
_WANDER_DECADES = 0.6


def course_basis(time: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """Beyond the measured span the bend goes on straight: a parabola forecasts wildly."""
    inside = np.clip(time, *span)
    one = np.ones_like(time)
    return np.stack([one, time, inside * (2 * time - inside), one, time], axis=-1)


def departure_kernels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The covariances, at unit weight, of the slope, wander and noise between two sets of times."""
    first, second = first[..., :, None], second[..., None, :]
    lag = np.abs(first - second)
    return np.stack([first * second, np.exp(-lag / _WANDER_DECADES), lag == 0], axis=-3)


@dataclass(frozen=True)
class _Batch:
    """Series of equal length, which numpy can solve together."""

    series: np.ndarray
    rows: np.ndarray
    basis: np.ndarray
    kernels: np.ndarray


class Series:
    """All series at once. `series` numbers each row's, and must be sorted."""

    def __init__(self, series: np.ndarray, time: np.ndarray) -> None:
        lengths = np.bincount(series)
        starts = np.cumsum(lengths) - lengths
        self.count, self.n_rows = len(lengths), len(series)
        self._batches = []
        for length in np.unique(lengths):
            members = np.flatnonzero(lengths == length)
            rows = starts[members, None] + np.arange(length)
            basis = course_basis(time[rows], (time.min(), time.max()))
            kernels = departure_kernels(time[rows], time[rows]).reshape(len(members), 3, -1)
            self._batches.append(_Batch(members, rows, basis, kernels))

    def observe(self, values: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> "Observed":
        """Integrate out the departures, whose three `weights` are given for each series."""
        precision = np.empty((self.count, N_COURSE, N_COURSE))
        shift = np.empty((self.count, N_COURSE))
        log_scale, solved = 0.0, []
        for batch in self._batches:
            size = batch.rows.shape[1]
            flat = (weights[batch.series, None, :] @ batch.kernels)[:, 0]
            flat[:, :: size + 1] += variances[batch.rows]
            inverse, log_determinant = _invert(flat.reshape(-1, size, size))
            on_basis, on_values = inverse @ batch.basis, inverse @ values[batch.rows][..., None]
            log_scale -= (log_determinant + (on_values[..., 0] * values[batch.rows]).sum()) / 2
            precision[batch.series] = batch.basis.mT @ on_basis
            shift[batch.series] = (batch.basis.mT @ on_values)[..., 0]
            solved.append((batch, inverse, on_basis, on_values))
        return Observed(precision, shift, log_scale, self.n_rows, solved)


def _invert(matrices: np.ndarray) -> tuple[np.ndarray, float]:
    roots = np.linalg.cholesky(matrices)
    return np.linalg.inv(matrices), 2 * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum()


@dataclass(frozen=True)
class Observed:
    """What each series says of its five coefficients."""

    precision: np.ndarray
    shift: np.ndarray
    log_scale: float
    _n_rows: int
    _solved: list[tuple[_Batch, np.ndarray, np.ndarray, np.ndarray]]

    def given(
        self, mean: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From the coefficients' posterior, return the gradient in each series' weights, and
        each row's error and its variance when predicted from all other rows.
        """
        gradient = np.empty((len(mean), 3))
        errors, variances = np.empty(self._n_rows), np.empty(self._n_rows)
        for batch, inverse, on_basis, on_values in self._solved:
            residual = on_values - on_basis @ mean[batch.series][..., None]
            precision = inverse - on_basis @ covariance[batch.series] @ on_basis.mT
            slope = (residual * residual.mT - precision).reshape(len(residual), -1, 1)
            gradient[batch.series] = (batch.kernels @ slope)[..., 0] / 2
            variances[batch.rows] = 1 / np.diagonal(precision, axis1=1, axis2=2)
            errors[batch.rows] = residual[..., 0] * variances[batch.rows]
        return gradient, errors, variances
