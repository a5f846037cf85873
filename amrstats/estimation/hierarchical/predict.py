"""The fitted model, extended to every country and any time.

A pair's coefficients come down the tree from the root. Given them, each series' departures follow
from its own sites by Gaussian conditioning (Rasmussen and Williams, 2006, section 2.7).
"""

import numpy as np

from amrstats.estimation.hierarchical.model import Model
from amrstats.estimation.hierarchical.series import Sites
from amrstats.estimation.hierarchical.structure import Cells
from amrstats.estimation.hierarchical.tree import Gaussian, descend
from amrstats.estimation.surface import Surface


class Posterior:
    def __init__(
        self, model: Model, parameters: np.ndarray, sites: Sites, own_sites: Sites
    ) -> None:
        """`own_sites` may give weight to further rows, which then inform their own pair alone."""
        self.model, self.sites, self._own_sites = model, sites, own_sites
        found = model.evidence(parameters, sites)
        self.cavity, self._messages = found.cavity, found.tree.messages
        self.course = (model.series.basis * found.coefficients[model.series_of_row]).sum(axis=1)
        if (own_sites.variance != sites.variance).any():
            leaves = model.evidence(parameters, own_sites).tree.messages[model.first_leaf :]
            self._messages[model.first_leaf :] = leaves
        variances = model.prior.at(parameters)
        self._of_nodes, self._of_series = model.by_node(variances.effects), variances.departures
        self._typical = model.prior.at(model.prior.typical(parameters)).departures
        self._everywhere = np.arange(model.structure.starts[-1])
        self._layout = model.layout(self._everywhere, self._of_nodes.sum(axis=0) > 0)
        self._latest: dict[int, Gaussian] = {}

    def coefficients(self, node: int) -> Gaussian:
        """The posterior of a node's coefficients, for all countries."""
        tree, size, path = self.model.tree, len(self._everywhere), [node]
        while path[-1]:
            path.append(tree.parents[path[-1]])
        # Only the latest path is kept: the next pair mostly shares it, and all would be large.
        known, kept = self._latest, {}
        found = Gaussian(self.model.structure.means, np.zeros((size, size)))
        for step in reversed(path):
            if step in known:
                found = known[step]
            else:
                own = self._layout.covariance(self._of_nodes[step])
                found = descend(found, own, self._messages[step], tree.coordinates[step])
            kept[step] = found
        self._latest = kept
        return found

    def surface(self, pair: int, grid: Cells, course: bool = False) -> Surface:
        """The probits of one pair on a grid of all countries by some times or, as its `course`,
        without the departures that do not last.
        """
        model, structure = self.model, self.model.structure
        series = np.flatnonzero(model.pair == pair)
        measured = model.country[series]
        variances = np.tile(self._typical[series[0]], (structure.n_countries, 1))
        variances[measured] = self._of_series[series]
        lasting = np.array([departure.lasting for departure in structure.departures])
        included = variances * lasting if course else variances

        # The series are padded to one length, with rows that have no precision.
        starts, ends = np.searchsorted(model.series_of_row, [series, series + 1])[..., None]
        padded = starts + np.arange((ends - starts).max())
        rows = np.minimum(padded, ends - 1)
        root = (padded < ends) / np.sqrt(self._own_sites.variance[rows])
        seen, wanted = model.cells[rows], grid.of_countries(measured)
        among = self._covariance(variances[measured], seen, seen)
        across = self._covariance(included[measured], seen, wanted)
        system = np.eye(rows.shape[1]) + root[:, :, None] * among * root[:, None, :]
        gain = (root[..., None] * np.linalg.solve(system, root[..., None] * across)).mT

        weights = structure.basis(grid)
        weights[measured] -= gain @ model.series.basis[rows]
        coefficients = self.coefficients(model.first_leaf + pair)
        positions = structure.positions(np.arange(structure.n_countries))
        mean = (weights @ coefficients.mean[positions][..., None])[..., 0]
        mean[measured] += (gain @ self._own_sites.mean[rows][..., None])[..., 0]
        own = self._covariance(included, grid, grid)
        own[measured] -= gain @ across
        noise = np.diagonal(self._covariance(variances * ~lasting, grid, grid), axis1=1, axis2=2)
        return Surface(mean, own, noise, weights, positions, coefficients.covariance)

    def _covariance(self, variances: np.ndarray, first: Cells, second: Cells) -> np.ndarray:
        """Of each series' departures, between two sets of its cells."""
        total = np.zeros((len(variances), first.shape[-1], second.shape[-1]))
        for departure, variance in zip(self.model.structure.departures, variances.T, strict=True):
            if variance.any():
                total += variance[:, None, None] * departure.between(first, second)
        return total
