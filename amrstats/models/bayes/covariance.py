"""From SDs and correlations to the random effects, for any list of terms at once.

A level's effects are L z, with z standard normal. Row i of L is sd[i] times a vector of length 1,

    L[i, j] = sd[i] c[i, j] sqrt(1 - c[i, 0]^2) ... sqrt(1 - c[i, j - 1]^2),      c[i, i] = 1,

where c are partial correlations. With the beta priors below, the correlation matrix has the LKJ
distribution (Lewandowski, Kurowicka and Joe, 2009). Independent effects and smooths have no c.

The functions take NumPy's arrays or PyTensor's, with any draws along the first axis.
"""

from typing import Any

import numpy as np

from amrstats.numerics.glm.random_effects import RandomEffects

LKJ_SHAPE = 2  # a little against correlations near 1 and -1
# Below L's diagonal: an effect, an earlier z that it takes in, and by which entry of theta.
LOWER = "lower_effect", "lower_z", "lower_theta"


def layout(random: RandomEffects) -> dict[str, np.ndarray]:
    """Return the indices that tie the SDs, partial correlations, theta and effects together."""
    pivot_of, own, shapes = np.zeros(random.n_theta, int), [], []
    below: list[int] = []
    lower, lefts = [np.zeros((3, 0), int)], []
    for term, effects, part in zip(random.terms, random.slices, random.theta_slices, strict=True):
        theta = part.start + term.entries
        first = effects.start + term.width * np.arange(term.levels)
        own.append(np.tile(theta.diagonal(), term.levels))
        for i, j in zip(*np.nonzero(term.entries >= 0), strict=True):
            pivot_of[theta[i, j]] = theta[i, i]
            if j < i:
                lefts += [(later, len(below)) for later in theta[i, j + 1 : i + 1]]
                below.append(theta[i, j])
                shapes.append(LKJ_SHAPE + (term.width - 2 - j) / 2)
                lower.append(np.array([first + i, first + j, np.full(term.levels, theta[i, j])]))
    sd_of, own_theta = np.unique(pivot_of, return_inverse=True)[1], np.concatenate(own)
    left_of = np.zeros((len(below), random.n_theta))
    for place, partial in lefts:
        left_of[partial, place] = 1
    return {
        "sd_of_theta": sd_of,
        "partial_of_theta": np.eye(random.n_theta)[below],
        "left_of_theta": left_of,
        "partial_shape": np.array(shapes, float),
        "own_theta": own_theta,  # for each effect, its entry on L's diagonal
        **dict(zip(LOWER, np.hstack(lower), strict=True)),
    }


def theta_of(sd: Any, partial: Any, indices: dict[str, Any]) -> Any:
    """Return L's entries. `partial` are the partial correlations, from -1 to 1."""
    left = np.exp(np.log1p(-(partial**2)) @ indices["left_of_theta"] / 2)
    return (
        sd[..., indices["sd_of_theta"]] * (1 + (partial - 1) @ indices["partial_of_theta"]) * left
    )


def draw_effects(
    random: RandomEffects, scales: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw theta and the effects from their priors. `scales` are the half-normals'."""
    if not random:
        return np.zeros((count, 0)), np.zeros((count, 0))
    indices = layout(random)
    shape = indices["partial_shape"]
    sd = scales * np.abs(rng.standard_normal((count, len(scales))))
    theta = theta_of(sd, 2 * rng.beta(shape, shape, (count, len(shape))) - 1, indices)
    z, (effect, earlier, entry) = (
        rng.standard_normal((count, random.size)),
        (indices[name] for name in LOWER),
    )
    effects = theta[:, indices["own_theta"]] * z
    np.add.at(effects.T, effect, (theta[:, entry] * z[:, earlier]).T)
    return theta, effects
