"""The series (the rows of one pair in one country), with their departures integrated out.

Given its coefficients β, a series' site means are N(Bβ, S), with B the terms' bases and S the
departures' covariance plus the sites' variances. So it tells β the precision B'S⁻¹B.
"""

from dataclasses import dataclass

import numpy as np

from amrstats.estimation.hierarchical.structure import Cells, Structure

_SILENT = 1e6  # the variance of a site that is to tell nothing


@dataclass(frozen=True)
class Sites:
    """For each row, the Gaussian observation of its probit that takes the place of its count."""

    mean: np.ndarray
    variance: np.ndarray

    def silencing(self, rows: np.ndarray) -> "Sites":
        return Sites(self.mean, np.where(rows, _SILENT, self.variance))

    def times(self, other: "Sites") -> "Sites":
        variance = 1 / (1 / self.variance + 1 / other.variance)
        return Sites(variance * (self.mean / self.variance + other.mean / other.variance), variance)


@dataclass(frozen=True)
class _Batch:
    """Series of equal length, which numpy can solve together."""

    series: np.ndarray
    rows: np.ndarray
    basis: np.ndarray
    kernels: np.ndarray


class Series:
    """All series at once. `series` numbers each row's, and must be sorted."""

    def __init__(self, structure: Structure, cells: Cells, series: np.ndarray) -> None:
        lengths = np.bincount(series)
        starts = np.cumsum(lengths) - lengths
        self.basis = structure.basis(cells)
        self._batches = []
        for length in np.unique(lengths):
            members = np.flatnonzero(lengths == length)
            rows = starts[members, None] + np.arange(length)
            kernels = np.stack(
                [d.between(cells[rows], cells[rows]) for d in structure.departures], 1
            )
            flat = kernels.reshape(*kernels.shape[:2], -1)
            self._batches.append(_Batch(members, rows, self.basis[rows], flat))

    def observe(self, sites: Sites, variances: np.ndarray) -> "Observed":
        """Integrate out the departures, whose `variances` are given for each series."""
        count, width = len(variances), self.basis.shape[1]
        precision, shift = np.empty((count, width, width)), np.empty((count, width))
        log_scale, solved = 0.0, []
        for batch in self._batches:
            size, values = batch.rows.shape[1], sites.mean[batch.rows][..., None]
            flat = (variances[batch.series, None, :] @ batch.kernels)[:, 0]
            flat[:, :: size + 1] += sites.variance[batch.rows]
            inverse, log_determinant = _invert(flat.reshape(-1, size, size))
            on_basis, on_values = inverse @ batch.basis, inverse @ values
            log_scale -= (log_determinant + (on_values * values).sum()) / 2
            precision[batch.series] = batch.basis.mT @ on_basis
            shift[batch.series] = (batch.basis.mT @ on_values)[..., 0]
            solved.append((batch, inverse, on_basis, on_values))
        return Observed(precision, shift, log_scale, variances.shape[1], len(self.basis), solved)


def _invert(matrices: np.ndarray) -> tuple[np.ndarray, float]:
    roots = np.linalg.cholesky(matrices)
    return np.linalg.inv(matrices), 2 * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum()


@dataclass(frozen=True)
class Observed:
    """What each series says of its coefficients."""

    precision: np.ndarray
    shift: np.ndarray
    log_scale: float
    _n_departures: int
    _n_rows: int
    _solved: list[tuple[_Batch, np.ndarray, np.ndarray, np.ndarray]]

    def given(
        self, mean: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From the coefficients' posterior, return three arrays.

        The first has, for each series' variances, the gradient and then the trace of the marginal
        precision times the kernel. The others have each site's error and its variance when it is
        predicted from all the rest.
        """
        gradient = np.empty((len(mean), 2, self._n_departures))
        errors, variances = np.empty(self._n_rows), np.empty(self._n_rows)
        for batch, inverse, on_basis, on_values in self._solved:
            residual = on_values - on_basis @ mean[batch.series][..., None]
            precision = inverse - on_basis @ covariance[batch.series] @ on_basis.mT
            both = np.stack([(residual * residual.mT - precision) / 2, precision], axis=1)
            gradient[batch.series] = both.reshape(len(both), 2, -1) @ batch.kernels.mT
            variances[batch.rows] = 1 / np.diagonal(precision, axis1=1, axis2=2)
            errors[batch.rows] = residual[..., 0] * variances[batch.rows]
        return gradient, errors, variances
