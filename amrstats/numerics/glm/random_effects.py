"""Normal random effects: a sparse design, and the parameters of their covariance.

As in lme4 (Bates et al., 2015), a term gives each of its levels k effects b = L u, with u standard
normal, and adds z'b to the predictor of a row whose columns are z. The parameters, theta, are the
free entries of L, of either sign. The likelihood is then smooth at a variance of 0 and at a
correlation of 1, which are ordinary points. One random intercept has k = 1, z = 1 and L = its SD.

Effects stand in one vector: term after term, and within a term level after level.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

#: An SD past this is taken to be on its way to infinity: the groups are all or nothing.
ENDLESS_SD = 30.0


def entries_of(covariance: str, width: int) -> np.ndarray:
    """Say which parameter stands at each place of L, or -1 where it is 0."""
    entries = np.full((width, width), -1)
    free = np.tril_indices(width) if covariance == "full" else np.diag_indices(width)
    entries[free] = 0 if covariance == "scalar" else np.arange(len(free[0]))
    return entries


@dataclass(frozen=True)
class RandomTerm:
    """The effects of one grouping, on columns that are scaled to a mean square near 1."""

    codes: np.ndarray  # each row's level, or -1 for a new one
    columns: np.ndarray
    levels: int
    covariance: str = "full"  # or "diagonal", or a smooth's "scalar"
    keys: np.ndarray | None = None  # in prediction: equal for the rows of one level, new or not
    apart: bool = False  # its columns are 0 wherever those of the terms just before it are not

    @property
    def width(self) -> int:
        return self.columns.shape[1]

    @property
    def smooth(self) -> bool:
        return self.covariance == "scalar"

    @cached_property
    def entries(self) -> np.ndarray:
        return entries_of(self.covariance, self.width)

    @property
    def n_theta(self) -> int:
        return int(self.entries.max()) + 1

    def factor(self, theta: np.ndarray) -> np.ndarray:
        """Return L."""
        return np.append(theta, 0.0)[self.entries]

    def loadings(self, theta: np.ndarray) -> np.ndarray:
        """Return z'L for each row."""
        return self.columns @ self.factor(theta)

    def rows(self, keep: np.ndarray | slice) -> "RandomTerm":
        keys = None if self.keys is None else self.keys[keep]
        return replace(self, codes=self.codes[keep], columns=self.columns[keep], keys=keys)


@dataclass(frozen=True)
class RandomEffects:
    """All the random terms of a model, on some rows. It is false if there are none."""

    terms: tuple[RandomTerm, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.terms)

    @cached_property
    def slices(self) -> list[slice]:
        """Where each term's effects stand."""
        return _consecutive([term.levels * term.width for term in self.terms])

    @cached_property
    def theta_slices(self) -> list[slice]:
        return _consecutive([term.n_theta for term in self.terms])

    @property
    def size(self) -> int:
        return self.slices[-1].stop if self else 0

    @property
    def n_theta(self) -> int:
        return self.theta_slices[-1].stop if self else 0

    @property
    def is_one_intercept(self) -> bool:
        return (
            len(self.terms) == 1
            and self.terms[0].width == 1
            and bool((self.terms[0].columns == 1).all())
        )

    @cached_property
    def packs(self) -> list[list[RandomTerm]]:
        """Terms that share no row, as a smooth's do for the levels of a factor, share slots."""
        packs: list[list[RandomTerm]] = []
        for term in self.terms:
            if not (term.apart and packs and packs[-1][0].smooth):
                packs.append([])
            packs[-1].append(term)
        return packs

    @cached_property
    def _groupings(self) -> list["_Grouping"]:
        groupings, effect, slot = [], 0, 0
        for pack in self.packs:
            codes, width = np.maximum(pack[0].codes, 0), pack[0].width
            for level, term in enumerate(pack[1:], 1):
                codes[term.columns.any(axis=1)] = level
            size = sum(term.levels for term in pack) * width
            effects = np.arange(effect, effect := effect + size).reshape(-1, width)
            groupings.append(_Grouping(codes, effects, np.arange(slot, slot := slot + width)))
        return groupings

    @cached_property
    def places(self) -> np.ndarray:
        """For each row, the effect in each of its slots; a new level takes the first level's."""
        return np.hstack([one.effects[one.codes] for one in self._groupings]).astype(np.int32)

    def leading(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the codes of the grouping that has the most effects, and all its slots."""

        def alike(one: _Grouping) -> list[_Grouping]:
            same = (other for other in self._groupings if len(other.effects) == len(one.effects))
            return [other for other in same if np.array_equal(other.codes, one.codes)]

        most = max(map(alike, self._groupings), key=lambda own: sum(g.effects.size for g in own))
        return most[0].codes, np.concatenate([one.slots for one in most])

    def effects_of(self, slots: np.ndarray) -> np.ndarray:
        """Return the effects in the slots of one grouping, with a row for each level."""
        return np.hstack([one.effects for one in self._groupings if one.slots[0] in slots])

    def _by_slot(self, by_term: list[np.ndarray]) -> np.ndarray:
        parts = _consecutive([len(pack) for pack in self.packs])
        return np.hstack([reduce(np.add, by_term[part]) for part in parts])

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The design Z, with a column for each effect. New levels have none."""
        return self.placed(self._by_slot([t.columns * (t.codes >= 0)[:, None] for t in self.terms]))

    def placed(self, values: np.ndarray, slots: np.ndarray | None = None) -> sparse.csr_array:
        """Put each row's values at its `places`, or at these of them."""
        (rows, width), places = (
            values.shape,
            self.places if slots is None else self.places[:, slots],
        )
        parts = values.ravel(), places.ravel(), width * np.arange(rows + 1, dtype=np.int32)
        return sparse.csr_array(parts, (rows, self.size))

    def split(self, theta: np.ndarray) -> list[tuple[RandomTerm, np.ndarray]]:
        """Pair each term with its own parameters."""
        return [(t, theta[part]) for t, part in zip(self.terms, self.theta_slices, strict=True)]

    def loadings(self, theta: np.ndarray) -> np.ndarray:
        """Return what multiplies u at each row's `places`."""
        return self._by_slot([term.loadings(own) for term, own in self.split(theta)])

    def times(self, factors: list[np.ndarray], values: np.ndarray) -> np.ndarray:
        """Multiply each level's rows of `values` by its term's matrix."""
        products = [
            factor @ values[part].reshape(term.levels, term.width, -1)
            for term, part, factor in zip(self.terms, self.slices, factors, strict=True)
        ]
        return np.concatenate([product.ravel() for product in products]).reshape(values.shape)

    def factors(self, theta: np.ndarray) -> list[np.ndarray]:
        return [term.factor(own) for term, own in self.split(theta)]

    def scale(self, theta: np.ndarray) -> sparse.csr_array:
        """Return the matrix that takes u to the effects: each level's L, along the diagonal."""
        pairs = zip(self.terms, self.factors(theta), strict=True)
        blocks = [sparse.kron(sparse.eye_array(term.levels), factor) for term, factor in pairs]
        return sparse.block_diag(blocks, "csr")

    @cached_property
    def pivots(self) -> np.ndarray:
        """For each parameter, the one on the diagonal of its column of L."""
        pivots = np.arange(self.n_theta)
        for term, part in zip(self.terms, self.theta_slices, strict=True):
            row, column = np.nonzero(np.tril(term.entries >= 0, -1))
            pivots[part.start + term.entries[row, column]] = pivots[part][
                term.entries[column, column]
            ]
        return pivots

    def independent(self, sd: float) -> np.ndarray:
        """Return the theta of uncorrelated effects that all have this SD."""
        return sd * (self.pivots == np.arange(self.n_theta))

    def rows(self, keep: np.ndarray | slice) -> "RandomEffects":
        return RandomEffects(tuple(term.rows(keep) for term in self.terms))

    def as_new(self) -> "RandomEffects":
        """Treat every group as one that the fit has not seen. A smooth stays as it is."""
        new = (t if t.smooth else replace(t, codes=np.full_like(t.codes, -1)) for t in self.terms)
        return RandomEffects(tuple(new))


class _Grouping(NamedTuple):
    codes: np.ndarray
    effects: np.ndarray  # a row for each level
    slots: np.ndarray


def _consecutive(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
