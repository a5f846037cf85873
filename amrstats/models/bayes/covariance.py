"""From SDs and correlations to the random effects, for any list of terms at once.

A level's effects are L z, with z standard normal. Row i of L is sd[i] times a vector of length 1,

    L[i, j] = sd[i] c[i, j] sqrt(1 - c[i, 0]^2) ... sqrt(1 - c[i, j - 1]^2),      c[i, i] = 1,

where c are partial correlations. With the beta priors below, the correlation matrix has the LKJ
distribution (Lewandowski, Kurowicka and Joe, 2009). Independent effects and smooths have no c.

The functions take NumPy's arrays or PyTensor's, with any draws along the last axis.
"""

from typing import Any

import numpy as np
from scipy import sparse

from amrstats.numerics.glm.random_effects import RandomEffects

Arrays = dict[str, Any]  # vectors, and dense or sparse matrices

LKJ_SHAPE = 2  # a little against correlations near 1 and -1


def picking(places: Any, size: int) -> sparse.csr_array:
    """Return the matrix that takes these places from a vector. Its transpose puts them back."""
    return sparse.eye_array(size, format="csr")[np.asarray(places, int)]


def layout(random: RandomEffects) -> Arrays:
    """Return the matrices that tie the SDs, partial correlations, theta and effects together."""
    pivot_of, shapes, entries, lefts = np.zeros(random.n_theta, int), [], [], []
    below: list[int] = []
    for term, effects, part in zip(random.terms, random.slices, random.theta_slices, strict=True):
        theta = part.start + term.entries
        first = effects.start + term.width * np.arange(term.levels)
        for i, j in zip(*np.nonzero(term.entries >= 0), strict=True):
            pivot_of[theta[i, j]] = theta[i, i]
            entries.append([first + i, first + j, np.full(term.levels, theta[i, j])])
            if j < i:
                lefts += [(later, len(below)) for later in theta[i, j + 1 : i + 1]]
                below.append(theta[i, j])
                shapes.append(LKJ_SHAPE + (term.width - 2 - j) / 2)
    left_of = np.zeros((random.n_theta, len(below)))
    for place, partial in lefts:
        left_of[place, partial] = 1
    # Each entry of each level's L adds a z, times a theta, to an effect.
    effect, z, entry = np.hstack(entries)
    return {
        "sd_of_theta": 1.0 * (pivot_of[:, None] == np.unique(pivot_of)),
        "partial_of_theta": np.eye(random.n_theta)[:, below],
        "left_of_theta": left_of,
        "partial_shape": np.array(shapes, float),
        "theta_of_entry": picking(entry, random.n_theta),
        "z_of_entry": picking(z, random.size),
        "entries_of_effect": picking(effect, random.size).T,
    }


def theta_of(sd: Any, partial: Any, ties: Arrays) -> Any:
    """Return L's entries. `partial` are the partial correlations, from -1 to 1."""
    left = np.exp(ties["left_of_theta"] @ np.log1p(-(partial**2)) / 2)
    return (ties["sd_of_theta"] @ sd) * (1 + ties["partial_of_theta"] @ (partial - 1)) * left


def effects_of(theta: Any, z: Any, ties: Arrays) -> Any:
    """Return L z, for every level of every term."""
    return ties["entries_of_effect"] @ ((ties["theta_of_entry"] @ theta) * (ties["z_of_entry"] @ z))


def draw_effects(
    random: RandomEffects, scales: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw theta and the effects from their priors. `scales` are the half-normals'."""
    if not random:
        return np.zeros((count, 0)), np.zeros((count, 0))
    ties = layout(random)
    shape = ties["partial_shape"]
    sd = scales * np.abs(rng.standard_normal((count, len(scales))))
    theta = theta_of(sd.T, 2 * rng.beta(shape, shape, (count, len(shape))).T - 1, ties)
    return theta.T, effects_of(theta, rng.standard_normal((count, random.size)).T, ties).T
