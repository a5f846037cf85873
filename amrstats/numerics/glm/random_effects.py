"""Normal random effects: a sparse design, and the parameters of their covariance.

As in lme4 (Bates et al., 2015), a term gives each of its levels k effects b = L u, with u standard
normal, and adds z'b to the predictor of a row whose columns are z. The parameters, theta, are the
free entries of L, of either sign. The likelihood is then smooth at a variance of 0 and at a
correlation of 1, which are ordinary points. One random intercept has k = 1, z = 1 and L = its SD.

Effects stand in one vector: term after term, and within a term level after level.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

#: An SD past this is taken to be on its way to infinity: the groups are all or nothing.
ENDLESS_SD = 30.0


@dataclass(frozen=True)
class RandomTerm:
    """The effects of one grouping, on columns that are scaled to a mean square near 1."""

    codes: np.ndarray  # each row's level, or -1 for a new one
    columns: np.ndarray
    levels: int
    covariance: str = "full"
    keys: np.ndarray | None = None  # in prediction: equal for the rows of one level, new or not

    @classmethod
    def intercept(cls, codes: np.ndarray) -> "RandomTerm":
        return cls(codes, np.ones((len(codes), 1)), int(codes.max()) + 1)

    @property
    def width(self) -> int:
        return self.columns.shape[1]

    @cached_property
    def entries(self) -> np.ndarray:
        """Say which parameter stands at each place of L, or -1 where it is 0."""
        entries = np.full((self.width, self.width), -1)
        free = np.tril_indices if self.covariance == "full" else np.diag_indices
        entries[free(self.width)] = np.arange(len(free(self.width)[0]))
        return entries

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
        return len(self.terms) == 1 and bool((self.terms[0].columns == 1).all())

    @cached_property
    def places(self) -> np.ndarray:
        """For each row, where the effects of its levels stand; a new level takes the first's."""
        return np.hstack(
            [
                part.start + np.maximum(term.codes, 0)[:, None] * term.width + np.arange(term.width)
                for term, part in zip(self.terms, self.slices, strict=True)
            ]
        )

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The design Z, with a column for each effect. New levels have none."""
        return self.sparse(np.hstack([t.columns * (t.codes >= 0)[:, None] for t in self.terms]))

    def sparse(self, values: np.ndarray, slots: np.ndarray | None = None) -> sparse.csr_array:
        """Put each row's values at its `places`, or at these of them."""
        (rows, width), places = (
            values.shape,
            self.places if slots is None else self.places[:, slots],
        )
        parts = values.ravel(), places.ravel(), width * np.arange(rows + 1)
        return sparse.csr_array(parts, (rows, self.size))

    def split(self, theta: np.ndarray) -> list[tuple[RandomTerm, np.ndarray]]:
        """Pair each term with its own parameters."""
        return [(t, theta[part]) for t, part in zip(self.terms, self.theta_slices, strict=True)]

    def loadings(self, theta: np.ndarray) -> np.ndarray:
        """Return what multiplies u at each row's `places`."""
        return np.hstack([term.loadings(own) for term, own in self.split(theta)])

    def times(self, factors: list[np.ndarray], values: np.ndarray) -> np.ndarray:
        """Multiply each level's rows of `values` by its term's matrix."""
        products = [
            factor @ values[part].reshape(term.levels, term.width, -1)
            for term, part, factor in zip(self.terms, self.slices, factors, strict=True)
        ]
        return np.concatenate([product.ravel() for product in products]).reshape(values.shape)

    def factors(self, theta: np.ndarray) -> list[np.ndarray]:
        return [term.factor(own) for term, own in self.split(theta)]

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
        """Treat every level as one that the fit has not seen."""
        return RandomEffects(tuple(replace(t, codes=np.full(len(t.codes), -1)) for t in self.terms))


def _consecutive(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
