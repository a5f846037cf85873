"""The variances of the hierarchical model: their prior, and how they depend on its parameters."""

import numpy as np
from scipy import sparse

SIMILARITIES = ("profile, linear", "profile, near", "distance", "region", "own")

# Prior medians, on the probit scale with time in decades. The rows are the effects shared by all
# pairs, those of a pathogen and those of a pair; the columns of the last two are SIMILARITIES.
_TIME = [[0.5, 0.015, 0.004], [0.15, 0.015, 0.004], [0.4, 0.015, 0.004]]
_LEVEL = [
    [0.05, 0.03, 0.03, 0.01, 0.03],
    [0.008, 0.015, 0.015, 0.008, 0.015],
    [0.008, 0.015, 0.015, 0, 0.03],
]
_SLOPE = [[0.01, 0, 0.01, 0, 0.01], [0.01, 0, 0.01, 0, 0.01], [0] * 5]
_NODE = np.hstack([np.array(block) for block in (_TIME, _LEVEL, _SLOPE)])
_DEPARTURE = np.array([0.015, 0.03, 0.01])  # a series' own slope, wander and noise

# Prior standard deviations of log variances. Those of the levels are tight: a few dozen
# countries, mostly rich, say little about how levels carry over to the rest.
_NODE_SD = np.repeat([1.5, 0.8, 1.5], [3, 5, 5])
_DEPARTURE_SD = 1.5
_OVERALL_SD, _PATHOGEN_SD, _PAIR_SD, _ERRATIC_SD = 1.5, 0.3, 0.4, 0.6


class Variances:
    """Each variance is its prior median times exp(a sum of parameters), which are N(0, 1).

    Besides one parameter for each column above, the survey and every pathogen and pair has a
    scale for its countries' effects. Every pathogen, pair, country and series has one for its
    departures, so that an erratic series counts for less.
    """

    def __init__(self, pathogen_of_pair: np.ndarray, pair: np.ndarray, country: np.ndarray) -> None:
        """`pair` and `country` are given for each series."""
        n_pairs, n_pathogens = len(pathogen_of_pair), pathogen_of_pair.max() + 1
        tier = np.repeat([0, 1, 2], [1, n_pathogens, n_pairs])
        self._shape = len(tier), _NODE.shape[1]
        self._medians = np.append(_NODE[tier], np.tile(_DEPARTURE, len(pair)))
        cells = np.arange(len(self._medians))
        nodes, series = self.split(cells)
        of_pathogens, of_pairs = nodes[tier == 1, 3:], nodes[tier == 2, 3:]

        def effect(
            where: np.ndarray, group: np.ndarray, sd: float | np.ndarray
        ) -> sparse.coo_array:
            rows, columns, values = (a.ravel() for a in np.broadcast_arrays(where, group, sd))
            return sparse.coo_array((values, (rows, columns)), (len(cells), columns.max() + 1))

        erratic = pathogen_of_pair[pair], pair, country, np.arange(len(pair))
        self._design = sparse.hstack(
            [
                effect(nodes, np.arange(_NODE.size).reshape(_NODE.shape)[tier], _NODE_SD),
                effect(nodes[:, 3:], np.array(0), _OVERALL_SD),
                effect(of_pathogens, np.arange(n_pathogens)[:, None], _PATHOGEN_SD),
                effect(of_pairs, pathogen_of_pair[:, None], _PATHOGEN_SD),
                effect(of_pairs, np.arange(n_pairs)[:, None], _PAIR_SD),
                effect(series, np.arange(3), _DEPARTURE_SD),
                *(effect(series, group[:, None], _ERRATIC_SD) for group in erratic),
            ],
            format="csr",
        )
        self.size = self._design.shape[1]
        self._first_rows = np.unique(pair, return_index=True)[1]
        self._n_local = country.max() + 1 + len(pair)

    def split(self, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the tree's nodes and those of the series."""
        cut = self._shape[0] * self._shape[1]
        return flat[:cut].reshape(self._shape), flat[cut:].reshape(-1, 3)

    def at(self, parameters: np.ndarray) -> np.ndarray:
        return self._medians * np.exp(np.clip(self._design @ parameters, -15, 9))

    def pull_back(self, gradient_in_logs: np.ndarray) -> np.ndarray:
        return gradient_in_logs @ self._design

    def typical_departures(self, parameters: np.ndarray) -> np.ndarray:
        """For each pair, the departures of a series that has not been seen."""
        general = np.append(parameters[: -self._n_local], np.zeros(self._n_local))
        return self.split(self.at(general))[1][self._first_rows]

    def step_sizes(self, countries_of_node: np.ndarray, rows_of_series: np.ndarray) -> np.ndarray:
        """Rough posterior standard deviations, which let L-BFGS take few steps."""
        of_nodes = np.column_stack(
            [np.full((self._shape[0], 3), 0.3)] + [countries_of_node / 50] * 10
        )
        information = np.append(of_nodes, np.outer(rows_of_series, [0.01, 0.06, 0.06]))
        return 1 / np.sqrt(1 + (information * (self._medians > 0)) @ self._design**2)
