"""The curvature H = I + M'WM of the log-density of standardised effects, and its factors.

M is the effects' design times L, and W holds the rows' own curvatures. With one grouping, H has a
small block for each level and nothing else.
"""

import numpy as np
from scipy import sparse

from amrstats.numerics.glm.random_effects import RandomEffects


class Pattern:
    """Where H is not 0. A symmetric matrix N + N' of this pattern is held as N's entries, flat."""

    def __init__(self, random: RandomEffects) -> None:
        (term,) = random.terms
        self.shape = term.levels, term.width, term.width
        self.size = term.levels * term.width**2
        # A row adds to one entry for each pair of its effects.
        self.pairs = left, right = np.tril_indices(term.width)
        self.pair = np.zeros((term.width, term.width), int)
        self.pair[left, right] = self.pair[right, left] = np.arange(len(left))
        self.entry = random.places[:, left] * term.width + right
        # Effects that share no row have modes of their own.
        self.part_of_row = term.codes
        self.part_of_effect = np.repeat(np.arange(term.levels), term.width)

    def gram(self, loadings: np.ndarray) -> sparse.csc_array:
        """Return the matrix that turns weights W into the entries of M'WM."""
        (left, right), (rows, pairs) = self.pairs, self.entry.shape
        products = loadings[:, left] * loadings[:, right] / (1 + (left == right))
        parts = products.ravel(), self.entry.ravel(), pairs * np.arange(rows + 1)
        return sparse.csc_array(parts, (self.size, rows))

    def cross(self, slots: np.ndarray, values: np.ndarray, loadings: np.ndarray) -> np.ndarray:
        """Return the entries of K'M + M'K, where K has `values` at these of each row's places."""
        entries = np.zeros(self.size)
        for slot, column in zip(slots, values.T, strict=True):
            where, products = self.entry[:, self.pair[slot]], column[:, None] * loadings
            entries += np.bincount(where.ravel(), products.ravel(), self.size)
        return entries

    def times(self, inverse: np.ndarray, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Multiply each row's own square of the inverse by a vector with `values` at `slots`."""
        product = np.zeros((len(values), len(self.pair)))
        for slot, column in zip(slots, values.T, strict=True):
            product += inverse[self.entry[:, self.pair[slot]]] * column[:, None]
        return product

    def blocks(self, entries: np.ndarray) -> np.ndarray:
        half = entries.reshape(*entries.shape[:-1], *self.shape)
        return half + half.mT


class Factors:
    """H's inverse as F F'. Raises `LinAlgError` unless H is positive definite."""

    def __init__(self, pattern: Pattern, entries: np.ndarray) -> None:
        self.pattern = pattern
        self.root = _inverse_roots(pattern.blocks(entries) + np.eye(pattern.shape[1]))
        self.log_determinant = -2 * np.log(np.diagonal(self.root, 0, 1, 2)).sum()

    def solve(self, values: np.ndarray) -> np.ndarray:
        by_level = values.reshape(*self.pattern.shape[:2], -1)
        return (self.root @ (self.root.mT @ by_level)).reshape(values.shape)

    def inverse(self) -> np.ndarray:
        """Return H's inverse at the pattern's entries."""
        return (self.root @ self.root.mT).ravel()

    def traces(self, changes: np.ndarray) -> np.ndarray:
        """Return tr(H⁻¹ A H⁻¹ B) for each two matrices A and B, given a row of entries for each."""
        white = (self.root.mT @ self.pattern.blocks(changes) @ self.root).reshape(len(changes), -1)
        return white @ white.T


def _inverse_roots(blocks: np.ndarray) -> np.ndarray:
    if blocks.shape[-1] == 1 and (blocks > 0).all():
        return blocks**-0.5
    return np.linalg.inv(np.linalg.cholesky(blocks)).mT
