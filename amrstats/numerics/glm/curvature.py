"""The curvature H = I + M'WM of the log-density of standardised effects, and its factors.

M is the effects' design times L, and W holds the rows' own curvatures. No row has two levels of
one grouping, so with the grouping that has the most effects in the lead,

    H = [A   B]     A has a small block for each leading level, and nothing else;
        [B'  D]     D, the corner, is dense.

Eliminating A leaves S = D - B'A⁻¹B. B is held as dense panels: each has a run of leading levels,
and only the columns that they touch. So time grows linearly in the leading levels.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from amrstats.numerics.glm.random_effects import RandomEffects

_PANEL_LEVELS, _MOST_PANELS = 256, 64


class _Panel(NamedTuple):
    levels: slice
    columns: np.ndarray  # of the corner
    entries: slice

    @property
    def square(self) -> tuple[np.ndarray, ...]:
        return self.columns[:, None], self.columns


class Pattern:
    """Where H is not 0. A symmetric matrix N + N' of this pattern is held as N's entries, flat."""

    def __init__(self, random: RandomEffects) -> None:
        places, (codes, lead) = random.places, random.leading()
        width, others = len(lead), np.setdiff1d(np.arange(places.shape[1]), lead)
        effects = random.effects_of(lead)
        self.rest = np.setdiff1d(np.arange(random.size), effects)
        column = np.zeros(random.size, int)
        column[self.rest] = np.arange(len(self.rest))
        touched = column[places[:, others]]
        # Levels that share their other groups are put side by side, to keep the panels narrow.
        neighbour = np.zeros(len(effects), int)
        if len(others):
            neighbour[codes] = touched[:, np.ptp(touched, axis=0).argmax()]
        order = np.argsort(neighbour, kind="stable")
        self.lead, level = effects[order], np.argsort(order)[codes]
        self.shape = len(effects), width, width
        self.panels: list[_Panel] = []
        starts, local = self._lay_panels(level, touched)
        self.size = self.corner.stop

        # A row adds to one entry for each pair of its effects.
        slots = np.concatenate([lead, others])
        second, first = np.tril_indices(len(slots))
        self.pairs = slots[first], slots[second]
        self.pair = np.zeros((len(slots),) * 2, int)
        self.pair[self.pairs] = self.pair[self.pairs[::-1]] = np.arange(len(first))
        self.entry = np.empty((len(codes), len(first)), np.int32)
        for i, (a, b) in enumerate(zip(first, second, strict=True)):
            if b < width:
                self.entry[:, i] = (level * width + a) * width + b
            elif a < width:
                self.entry[:, i] = starts[level, a] + local[:, b - width]
            else:
                row = self.corner.start + touched[:, a - width] * len(self.rest)
                self.entry[:, i] = row + touched[:, b - width]

        # Without a corner, each level has a mode of its own.
        self.parts = 1 if len(self.rest) else len(effects)
        self.part_of_row, self.part_of_effect = level % self.parts, np.zeros(random.size, int)
        self.part_of_effect[self.lead] = np.arange(len(effects))[:, None] % self.parts

    def _lay_panels(self, level: np.ndarray, touched: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where each leading effect's row of B starts, and the rows' places along it."""
        levels, width, _ = self.shape
        depth, end = max(_PANEL_LEVELS, -(-levels // _MOST_PANELS)), levels * width * width
        used = np.zeros((-(-levels // depth), len(self.rest)), bool)
        used[level[:, None] // depth, touched] = True
        starts = np.zeros((levels, width), int)
        for i, columns in enumerate(map(np.flatnonzero, used) if len(self.rest) else ()):
            run = slice(i * depth, min((i + 1) * depth, levels))
            rows = (run.stop - run.start) * width
            starts[run] = (end + len(columns) * np.arange(rows)).reshape(-1, width)
            self.panels.append(_Panel(run, columns, slice(end, end := end + rows * len(columns))))
        self.corner = slice(end, end + len(self.rest) ** 2)
        return starts, (used.cumsum(axis=1) - 1)[level[:, None] // depth, touched]

    def gram(self, loadings: np.ndarray) -> sparse.csc_array:
        """Return the matrix that turns weights W into the entries of M'WM."""
        (left, right), (rows, pairs) = self.pairs, self.entry.shape
        products = loadings.take(left, axis=1)
        products *= loadings.take(right, axis=1)
        products *= np.where(left == right, 0.5, 1)
        parts = products.ravel(), self.entry.ravel(), pairs * np.arange(rows + 1, dtype=np.int32)
        return sparse.csc_array(parts, (self.size, rows))

    def cross(self, slots: np.ndarray, values: np.ndarray, loadings: np.ndarray) -> np.ndarray:
        """Return the entries of K'M + M'K, where K has `values` at these of each row's places."""
        entries = np.zeros(self.size)
        for slot, column in zip(slots, values.T, strict=True):
            where, products = self.entry.take(self.pair[slot], axis=1), column[:, None] * loadings
            entries += np.bincount(where.ravel(), products.ravel(), self.size)
        return entries

    def times(self, inverse: np.ndarray, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Multiply each row's own square of the inverse by a vector with `values` at `slots`."""
        product = np.zeros((len(values), len(self.pair)))
        for slot, column in zip(slots, values.T, strict=True):
            product += inverse.take(self.entry.take(self.pair[slot], axis=1)) * column[:, None]
        return product

    def split(self, entries: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """Return A's blocks, B's panels and D, for each row of entries."""
        each, rest = entries.shape[:-1], len(self.rest)
        blocks = entries[..., : np.prod(self.shape)].reshape(*each, *self.shape)
        corner = entries[..., self.corner].reshape(*each, rest, rest)
        panels = [
            entries[..., panel.entries].reshape(*each, -1, self.shape[1], len(panel.columns))
            for panel in self.panels
        ]
        return blocks + blocks.mT, panels, corner + corner.mT


class Factors:
    """Roots of the inverses of A and S. Raises `LinAlgError` unless H is positive definite."""

    def __init__(self, pattern: Pattern, entries: np.ndarray) -> None:
        self.pattern = pattern
        blocks, panels, corner = pattern.split(entries)
        self.root = _inverse_roots(blocks + np.eye(pattern.shape[1]))
        self.white = []  # each panel of root' B
        for panel, values in zip(pattern.panels, panels, strict=True):
            self.white.append(white := self.root[panel.levels].mT @ values)
            corner[panel.square] -= _flat(white).T @ _flat(white)
        self.corner = np.linalg.cholesky(corner + np.eye(len(corner))).T
        if len(corner):
            self.corner = lapack.dtrtri(self.corner)[0]
        diagonals = np.diagonal(self.root, 0, 1, 2), self.corner.diagonal()
        self.log_determinant = -2 * sum(np.log(diagonal).sum() for diagonal in diagonals)

    def solve(self, values: np.ndarray) -> np.ndarray:
        pattern, result = self.pattern, values.reshape(len(values), -1).copy()
        lead, rest = self.root.mT @ result[pattern.lead], result[pattern.rest]
        for panel, white in zip(pattern.panels, self.white, strict=True):
            rest[panel.columns] -= _flat(white).T @ _flat(lead[panel.levels])
        rest = self.corner @ (self.corner.T @ rest)
        for panel, white in zip(pattern.panels, self.white, strict=True):
            lead[panel.levels] -= _times(white, rest[panel.columns])
        result[pattern.lead], result[pattern.rest] = self.root @ lead, rest
        return result.reshape(values.shape)

    def inverse(self) -> np.ndarray:
        """Return H's inverse at the pattern's entries."""
        blocks, corner, panels = self.root @ self.root.mT, self.corner @ self.corner.T, []
        for panel, white in zip(self.pattern.panels, self.white, strict=True):
            coupling = self.root[panel.levels] @ white
            panels.append(-_times(coupling, corner[panel.square]))
            blocks[panel.levels] -= panels[-1] @ coupling.mT
        return np.concatenate([part.ravel() for part in (blocks, *panels, corner)])

    def traces(self, changes: np.ndarray) -> np.ndarray:
        """Return tr(H⁻¹ E H⁻¹ F) for each two matrices E and F, given a row of entries for each.

        Each is taken to the coordinates in which H is I, and there the trace is an inner product.
        """
        blocks, panels, corner = self.pattern.split(changes)
        blocks, inverse = self.root.mT @ blocks @ self.root, self.corner @ self.corner.T
        traces = _inner(blocks, blocks)
        for panel, white, change in zip(self.pattern.panels, self.white, panels, strict=True):
            change = self.root[panel.levels].mT @ change
            rest = change - blocks[:, panel.levels] @ white
            traces += 2 * _inner(_times(rest, inverse[panel.square]), rest)
            half = _flat(white).T @ (change + rest).reshape(len(changes), -1, white.shape[-1]) / 2
            rows, columns = panel.square
            corner[:, rows, columns] -= half + half.mT
        corner = self.corner.T @ corner @ self.corner
        return traces + _inner(corner, corner)

    def sparse_root(self) -> sparse.csr_array:
        """Return T, where H⁻¹ = T J J'T' and J is I but for `corner` in its last rows."""
        pattern, own = (
            self.pattern,
            np.arange(self.pattern.lead.size).reshape(-1, 1, self.root.shape[1]),
        )
        shared = own.size + np.arange(len(pattern.rest))
        pieces = [(self.root, pattern.lead[..., None], own), (np.ones(1), pattern.rest, shared)]
        for panel, white in zip(pattern.panels, self.white, strict=True):
            rows = pattern.lead[panel.levels, :, None]
            pieces.append((-self.root[panel.levels] @ white, rows, shared[panel.columns]))
        flat = ([part.ravel() for part in np.broadcast_arrays(*piece)] for piece in pieces)
        values, rows, columns = map(np.concatenate, zip(*flat, strict=True))
        root = sparse.csr_array((values, (rows, columns)), (own.size + len(shared),) * 2)
        root.eliminate_zeros()
        return root


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, array.shape[-1])


def _times(array: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """One large product is far quicker than one for each level."""
    return (_flat(array) @ matrix).reshape(*array.shape[:-1], -1)


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left.reshape(len(left), -1) @ right.reshape(len(right), -1).T


def _inverse_roots(blocks: np.ndarray) -> np.ndarray:
    if blocks.shape[-1] == 1 and (blocks > 0).all():
        return blocks**-0.5
    return np.linalg.inv(np.linalg.cholesky(blocks)).mT
