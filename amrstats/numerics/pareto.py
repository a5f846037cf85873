"""Pareto-smoothed importance weights (Vehtari and others, 2024), for many rows at once."""

import numpy as np
from scipy import special


def smooth_weights(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's smoothed log weights, up to a constant, and the shape k of their tail.

    The largest weights are replaced by quantiles of a generalised Pareto distribution fitted to
    them. Where none can be fitted, they stay as they are and k is infinite.
    """
    draws = log_weights.shape[1]
    size = int(np.ceil(min(draws / 5, 3 * np.sqrt(draws))))
    result = log_weights - log_weights.max(axis=1, keepdims=True)
    if size < 5:
        return result, np.full(len(result), np.inf)
    rows, top = np.arange(len(result))[:, None], np.argpartition(result, -size - 1)[:, -size - 1 :]
    top = top[rows, np.argsort(result[rows, top])]
    cutoff, tail = np.hsplit(np.exp(result[rows, top]), [1])
    with np.errstate(all="ignore"):
        k, scale = _fit_tail(tail - cutoff)
        quantiles = scale / k * np.expm1(-k * np.log1p(-(np.arange(size) + 0.5) / size))
        smoothed = np.minimum(np.log(cutoff + quantiles), 0)
    fitted = np.isfinite(smoothed).all(axis=1)
    result[rows[fitted], top[fitted, 1:]] = smoothed[fitted]
    return result, np.where(fitted, k[:, 0], np.inf)


def _fit_tail(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the shape and scale of sorted rows, as Zhang and Stephens (2009) do."""
    size = excess.shape[1]
    points = 30 + int(np.sqrt(size))
    spacing = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    grid = 1 / excess[:, -1:] + spacing / (3 * excess[:, [int(size / 4 + 0.5) - 1]])
    shapes = np.log1p(-grid[:, :, None] * excess[:, None]).mean(axis=2)
    posterior = special.softmax(size * (np.log(-grid / shapes) - shapes - 1), axis=1)
    theta = (posterior * grid).sum(axis=1, keepdims=True)
    k = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
    # The prior is worth ten draws at k = 0.5.
    return (size * k + 5) / (size + 10), -k / theta
