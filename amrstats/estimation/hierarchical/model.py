"""A structure laid over rows of counts, and its marginal likelihood given the sites.

Each group of each tier is a node of a tree, which holds the coefficients that its rows touch. The
departures are integrated out series by series, and then the effects node by node. All is exact.
"""

from dataclasses import dataclass

import numpy as np

from amrstats.estimation.hierarchical.priors import Prior, Variances
from amrstats.estimation.hierarchical.series import Observed, Series, Sites
from amrstats.estimation.hierarchical.structure import Cells, Structure
from amrstats.estimation.hierarchical.tree import GaussianFactor, Tree, TreeFit


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    gradient: np.ndarray
    """In the prior's parameters."""
    slopes: np.ndarray
    """The gradient in each log variance."""
    freedom: np.ndarray
    """The effective degrees of freedom that each variance gives."""
    tree: TreeFit
    cavity: Sites
    """Each row's probit, as predicted from all the other rows."""
    coefficients: np.ndarray
    """For each series, the posterior mean of each term's."""


@dataclass(frozen=True)
class _Block:
    """The part of a node's vector that one term by country takes."""

    span: slice
    columns: np.ndarray
    """Which of the node's variances apply."""
    kernels: np.ndarray
    """One for each of those, flattened."""


@dataclass(frozen=True)
class NodeLayout:
    """How a node's variances make the covariance of its own effects."""

    size: int
    common: np.ndarray
    """The positions of the coefficients that all countries share."""
    common_columns: np.ndarray
    blocks: list[_Block]

    def covariance(self, variances: np.ndarray) -> np.ndarray:
        covariance = np.zeros((self.size, self.size))
        covariance[self.common, self.common] = variances[self.common_columns]
        for block in self.blocks:
            part = covariance[block.span, block.span]
            part[:] = (variances[block.columns] @ block.kernels).reshape(part.shape)
        return covariance

    def pull_back(self, gradient: np.ndarray, out: np.ndarray) -> None:
        """Turn gradients in the covariance, on the first axis, into gradients in the variances."""
        out[:, self.common_columns] = gradient[:, self.common, self.common]
        for block in self.blocks:
            out[:, block.columns] = (
                gradient[:, block.span, block.span].reshape(2, -1) @ block.kernels.T
            )


class Model:
    """`cells` are the rows, sorted by pair and country. Every pair must have some."""

    def __init__(self, structure: Structure, cells: Cells) -> None:
        self.structure, self.cells = structure, cells
        keys = cells.pair * structure.n_countries + cells.country
        _, first_rows, self.series_of_row = np.unique(keys, return_index=True, return_inverse=True)
        self.pair, self.country = cells.pair[first_rows], cells.country[first_rows]
        self.series = Series(structure, cells, self.series_of_row)
        self.prior = Prior(structure, self.pair, self.country)
        self._kernels: dict[tuple, np.ndarray] = {}

        self.node_of_group, parents, pairs_of_node = _nodes(list(structure.tiers.values()))
        self.first_leaf = len(parents) - (self.pair[-1] + 1)
        positions = structure.positions(self.country)
        touched = np.logical_or.reduceat(self.series.basis != 0, first_rows)
        touched[:, [not term.by_country for term in structure.terms]] = True
        series_of_pair = np.split(np.arange(len(self.pair)), np.flatnonzero(np.diff(self.pair)) + 1)
        leaves = [np.unique(positions[mine][touched[mine]]) for mine in series_of_pair]
        coordinates = [np.unique(np.concatenate([leaves[j] for j in js])) for js in pairs_of_node]
        self.tree = Tree(parents, coordinates)
        self._prior_mean = structure.means[coordinates[0]]
        used = self.by_node(self.prior.at(np.zeros(self.prior.size)).effects) > 0
        self._layouts = list(map(self.layout, coordinates, used))

        # Where each series' coefficients lie, with the leaves laid end to end. One that the series
        # does not touch may point anywhere, since its basis is 0.
        local = np.vstack(
            [
                np.searchsorted(leaf, positions[mine]) * touched[mine]
                for leaf, mine in zip(leaves, series_of_pair, strict=True)
            ]
        )
        sizes = np.array(list(map(len, leaves)))
        self._starts, self._square_starts = np.cumsum([[0, *sizes], [0, *sizes**2]], axis=1)
        self._slots = self._starts[self.pair, None] + local
        rows = self._square_starts[self.pair, None] + local * sizes[self.pair, None]
        self._square_slots = rows[:, :, None] + local[:, None, :]

    def _kernels_among(self, names: list[str], countries: np.ndarray) -> np.ndarray:
        # Many pairs are measured in the same countries, and can share these.
        key, among = (*names, countries.tobytes()), np.ix_(countries, countries)
        if key not in self._kernels:
            self._kernels[key] = np.array([self.structure.kernels[n][among].ravel() for n in names])
        return self._kernels[key]

    def layout(self, coordinates: np.ndarray, used: np.ndarray) -> NodeLayout:
        """For a node with these coefficients, which has the variances marked as `used`."""
        starts = self.structure.starts
        edges = np.searchsorted(coordinates, starts)
        common, common_columns, blocks, size, column = [], [], [], 0, 0
        for k, term in enumerate(self.structure.terms):
            mine = np.flatnonzero(used[column : column + len(term.medians)])
            span = slice(edges[k], edges[k + 1])
            if len(mine) and span.stop > span.start:
                size = span.stop
                if term.by_country:
                    names = [list(term.medians)[i] for i in mine]
                    kernels = self._kernels_among(names, coordinates[span] - starts[k])
                    blocks.append(_Block(span, column + mine, kernels))
                else:
                    common.append(span.start)
                    common_columns.append(column)
            column += len(term.medians)
        return NodeLayout(size, np.array(common, int), np.array(common_columns, int), blocks)

    def by_node(self, of_groups: np.ndarray) -> np.ndarray:
        """Sum the variances of the groups that make up each node."""
        total = np.zeros((len(self.tree.parents), of_groups.shape[1]))
        np.add.at(total, self.node_of_group, of_groups)
        return total

    def leaves(self, observed: Observed) -> list[GaussianFactor]:
        """What the series of each pair say of its coefficients."""
        precisions = np.bincount(self._square_slots.ravel(), observed.precision.ravel())
        shifts = np.bincount(self._slots.ravel(), observed.shift.ravel())
        return [
            GaussianFactor(precision.reshape(len(shift), -1), shift)
            for precision, shift in zip(
                np.split(precisions, self._square_starts[1:-1]),
                np.split(shifts, self._starts[1:-1]),
                strict=True,
            )
        ]

    def evidence(self, parameters: np.ndarray, sites: Sites) -> Evidence:
        """The marginal likelihood of the sites, and its gradient in the prior's parameters."""
        variances = self.prior.at(parameters)
        observed = self.series.observe(sites, variances.departures)
        of_nodes = self.by_node(variances.effects)
        covariances = list(map(NodeLayout.covariance, self._layouts, of_nodes))
        tree = self.tree.infer(self._prior_mean, covariances, self.leaves(observed))
        posteriors = tree.posteriors[self.first_leaf :]
        means = np.concatenate([p.mean for p in posteriors])[self._slots]
        in_departures, errors, error_variances = observed.given(
            means,
            np.concatenate([p.covariance.ravel() for p in posteriors])[self._square_slots],
        )
        in_nodes = np.zeros((len(of_nodes), 2, of_nodes.shape[1]))
        for layout, gradient, out in zip(self._layouts, tree.gradients, in_nodes, strict=True):
            layout.pull_back(gradient, out)
        of_groups = in_nodes[self.node_of_group]
        slopes, freedom = (
            Variances(of_groups[:, k], in_departures[:, k]).flat() * variances.flat()
            for k in (0, 1)
        )
        cavity = Sites(sites.mean - errors, np.maximum(error_variances - sites.variance, 1e-9))
        total = observed.log_scale + tree.log_evidence
        return Evidence(total, self.prior.pull_back(slopes), slopes, freedom, tree, cavity, means)


def _nodes(tiers: list[np.ndarray]) -> tuple[np.ndarray, list[int], list[tuple[int, ...]]]:
    """Return each group's node, each node's parent, and each node's pairs.

    Groups with the same pairs, such as a pathogen and its only drug, make one node.
    """
    groups: list[tuple[int, ...]] = [
        tuple(np.flatnonzero(codes == k)) for codes in tiers for k in range(codes.max() + 1)
    ]
    inner = list(dict.fromkeys(pairs for pairs in groups if len(pairs) > 1))
    nodes = inner + [(pair,) for pair in range(len(tiers[0]))]
    narrowest, parents = np.zeros(len(tiers[0]), int), []
    for node, pairs in enumerate(nodes):
        parents.append(int(narrowest[pairs[0]]))
        narrowest[list(pairs)] = node
    number = {pairs: node for node, pairs in enumerate(nodes)}
    return np.array([number[pairs] for pairs in groups]), parents, nodes
