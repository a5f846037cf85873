"""The model's variances, as a function of parameters that are standard normal under the prior.

    log variance = log median + design @ parameters

The design has a column for each variance that `terms.py` lists, and for each group of each scale.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import linalg

from amrstats.estimation.hierarchical.structure import Structure

_LOG_RANGE = -15, 9  # about the median; beyond it a trial step would overflow
_LOCAL = "country", "series"


class Variances(NamedTuple):
    """The variances, or anything else that has a value for each."""

    effects: np.ndarray
    """A row for each group of each tier, and a column for each kernel of each term."""
    departures: np.ndarray
    """A row for each series, and a column for each departure."""

    def flat(self) -> np.ndarray:
        return np.append(self.effects, self.departures)


class Prior:
    def __init__(self, structure: Structure, pair: np.ndarray, country: np.ndarray) -> None:
        """`pair` and `country` are given for each series."""
        tiers, departures = structure.tiers, structure.departures
        columns = [(term, kernel) for term in structure.terms for kernel in term.medians]
        # A pair to stand for each group of each tier.
        examples = [np.unique(groups, return_index=True)[1] for groups in tiers.values()]
        tier = np.repeat(np.arange(len(tiers)), list(map(len, examples)))
        medians = Variances(
            np.array([term.medians[kernel] for term, kernel in columns]).T[tier],
            np.tile([departure.median for departure in departures], (len(pair), 1)),
        )
        self._medians, self._shapes = medians.flat(), [part.shape for part in medians]
        effects, of_series = self._split(np.arange(len(self._medians)))

        def block(cells: np.ndarray, group: np.ndarray, sd: ArrayLike) -> sparse.coo_array:
            at, column, value = (a.ravel() for a in np.broadcast_arrays(cells, group, sd))
            shape = len(self._medians), column.max(initial=-1) + 1
            return sparse.coo_array((value, (at, column)), shape)

        own = np.arange(len(tiers) * len(columns)).reshape(len(tiers), -1)[tier]
        blocks = [
            block(effects, own, [term.log_sd for term, _ in columns]),
            block(of_series, np.arange(len(departures)), [d.log_sd for d in departures]),
        ]
        local = [False, False]
        groups = {name: codes[pair] for name, codes in tiers.items()}
        groups |= {"country": country, "series": np.arange(len(pair))}
        for scale in structure.scales:
            cells = of_series[:, [departure.scale == scale.name for departure in departures]]
            group = groups[scale.by]
            if not cells.size:
                within = np.isin(np.array(list(tiers))[tier], scale.tiers)
                cells = effects[within][:, [term.scale == scale.name for term, _ in columns]]
                group = tiers[scale.by][np.concatenate(examples)[within]]
            blocks.append(block(cells, group[:, None], scale.log_sd))
            local.append(scale.by in _LOCAL)
        self._design = sparse.hstack(blocks, format="csr")
        self._local = np.repeat(local, [part.shape[1] for part in blocks])
        self.size = len(self._local)

    def _split(self, flat: np.ndarray) -> Variances:
        effects, departures = np.split(flat, [np.prod(self._shapes[0])])
        return Variances(effects.reshape(self._shapes[0]), departures.reshape(self._shapes[1]))

    def at(self, parameters: np.ndarray) -> Variances:
        return self._split(self._medians * np.exp(np.clip(self._design @ parameters, *_LOG_RANGE)))

    def typical(self, parameters: np.ndarray) -> np.ndarray:
        """The parameters, without what they have learnt of single countries and series."""
        return np.where(self._local, 0, parameters)

    def pull_back(self, in_logs: np.ndarray) -> np.ndarray:
        """Turn a gradient in the log variances into one in the parameters."""
        return in_logs @ self._design

    def largest_change(self, step: np.ndarray) -> float:
        """In any log variance, for this step of the parameters."""
        return float(abs(self._design @ step).max())

    def solver(self, information: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Divide by the parameters' curvature, given the information on each log variance."""
        curvature = self._design.T @ sparse.diags_array(information) @ self._design
        curvature = (curvature + sparse.eye_array(self.size)).tocsc()
        # It is positive definite, and pivoting would only fill it in.
        return linalg.splu(curvature, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve
