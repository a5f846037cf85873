"""Permutation tests of structure: Mantel's between distances, and Moran's in space."""

import numpy as np

_EARTH_KM = 6371.0


def great_circle_km(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Distances between all places, from degrees."""
    north, east = np.radians(latitude), np.radians(longitude)
    haversine = np.sin((north[:, None] - north) / 2) ** 2
    haversine += np.outer(np.cos(north), np.cos(north)) * np.sin((east[:, None] - east) / 2) ** 2
    return 2 * _EARTH_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def distances_with_gaps(matrix: np.ndarray) -> np.ndarray:
    """Root-mean-square differences between rows, over the columns that both have."""
    observed, cells = (~np.isnan(matrix)).astype(float), np.nan_to_num(matrix)
    squares = cells**2 @ observed.T
    total = np.maximum(squares + squares.T - 2 * cells @ cells.T, 0)
    shared = observed @ observed.T
    # Rows with nothing in common are taken to be as far apart as any two.
    typical = np.full_like(total, total.sum() / shared.sum())
    return np.sqrt(np.divide(total, shared, out=typical, where=shared > 0))


def mantel_test(
    first: np.ndarray, second: np.ndarray, permutations: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the correlation of two distance matrices, and its one-sided p-value."""
    apart = ~np.eye(len(first), dtype=bool)
    first, second = (np.where(apart, m - m[apart].mean(), 0) for m in (first, second))
    orders = (rng.permutation(len(first)) for _ in range(permutations))
    null = np.array([np.vdot(first[order].take(order, axis=1), second) for order in orders])
    found = np.vdot(first, second)
    return float(found / np.linalg.norm(first) / np.linalg.norm(second)), _p_value(found, null)


def nearest_neighbours(distances: np.ndarray, count: int) -> np.ndarray:
    """Row-standardised weights on each place's `count` nearest others."""
    count = min(count, len(distances) - 1)
    apart = distances + np.diag(np.full(len(distances), np.inf))
    weights = np.zeros_like(distances)
    np.put_along_axis(weights, apart.argsort(axis=1, kind="stable")[:, :count], 1 / count, axis=1)
    return weights


def morans_i(
    values: np.ndarray, weights: np.ndarray, permutations: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return Moran's I and its one-sided p-value; NaN if the values do not vary."""
    if np.ptp(values) == 0:
        return np.nan, np.nan
    centred = values - values.mean()
    rows = np.vstack([centred, rng.permuted(np.tile(centred, (permutations, 1)), axis=1)])
    index = (
        ((rows @ weights) * rows).sum(axis=1) * len(values) / weights.sum() / (centred @ centred)
    )
    return float(index[0]), _p_value(index[0], index[1:])


def _p_value(found: float, null: np.ndarray) -> float:
    return float((1 + (null >= found - 1e-12 * abs(found)).sum()) / (1 + len(null)))
