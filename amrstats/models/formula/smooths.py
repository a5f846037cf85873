"""s(x): a thin-plate regression spline (Wood, 2003), written as a line plus random effects.

The curve is sum_j d_j |x - knot_j|³ + a + b x, and its penalty is the integral of its squared
second derivative. d is kept to the k leading eigenvectors of the knots' own |.|³ matrix. Turned and
scaled so that the penalty is a plain sum of squares, the k - 2 curved columns have independent
effects with one SD, which is estimated like any other (Wood, 2017, section 5.8).
"""

from typing import Any

import numpy as np
from scipy import linalg

from amrstats.numerics.glm.basis import blocks

USUAL_SIZE, MOST_SIZE = 10, 30
_MOST_KNOTS = 100


def learn_line(x: np.ndarray, k: Any = None) -> float:
    return float(x.mean())


def line(x: np.ndarray, middle: float) -> np.ndarray:
    return x - middle


def learn_curves(x: np.ndarray, k: Any = USUAL_SIZE) -> dict[str, Any]:
    if not isinstance(k, int) or not 3 <= k <= MOST_SIZE:
        raise ValueError(f"k must be a whole number from 3 to {MOST_SIZE}")
    knots = np.unique(x)
    if len(knots) < 3:
        raise ValueError("a smooth needs three or more distinct values")
    if len(knots) > _MOST_KNOTS:
        knots = np.quantile(knots, np.linspace(0, 1, _MOST_KNOTS))
    middle, scale = float(knots.mean()), float(knots.std())
    knots, x = (knots - middle) / scale, (x - middle) / scale
    cubes = np.abs(knots[:, None] - knots) ** 3
    size, axes = np.linalg.eigh(cubes)
    leading = axes[:, np.argsort(-np.abs(size))[:k]]
    free = leading @ linalg.null_space(np.array([knots**0, knots]) @ leading)
    penalty, turn = np.linalg.eigh(free.T @ cubes @ free)
    kept = penalty > 1e-11 * penalty.max()  # knots that nearly coincide add nothing
    weights = free @ turn[:, kept] / np.sqrt(penalty[kept])
    # With each column's own line taken out, the fixed slope is the curve's average slope.
    columns, straight = _cubic(x, knots, weights), np.column_stack([x**0, x])
    lines = np.linalg.lstsq(straight, columns)[0]
    norm = np.linalg.norm(columns - straight @ lines) / np.sqrt(len(x))
    arrays = {"knots": knots, "weights": weights / norm, "lines": lines / norm}
    return {"middle": middle, "scale": scale} | {name: a.tolist() for name, a in arrays.items()}


def curves(x: np.ndarray, state: dict[str, Any]) -> np.ndarray:
    """Return the curved columns. Beyond the knots they go on as straight lines."""
    knots, weights, lines = (np.array(state[name], float) for name in ("knots", "weights", "lines"))
    x = (x - state["middle"]) / state["scale"]
    return _cubic(x, knots, weights) - np.column_stack([x**0, x]) @ lines


def _cubic(x: np.ndarray, knots: np.ndarray, weights: np.ndarray) -> np.ndarray:
    values, place = np.unique(x, return_inverse=True)
    runs = blocks(len(values), len(knots))
    return np.vstack([np.abs(values[run, None] - knots) ** 3 @ weights for run in runs])[place]
