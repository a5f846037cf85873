"""Exact inference for Gaussian vectors nested in a tree.

Each node's vector is its parent's plus an independent Gaussian of its own, and only leaves are
observed. Integrating the nodes out in turn costs one small solve for each, however many there are.
This is Gaussian belief propagation (Pearl, 1988): messages go up, and posteriors come down.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack


@dataclass(frozen=True)
class GaussianFactor:
    """The data below a node, as the factor exp(shift's - s'precision s / 2) of a vector s."""

    precision: np.ndarray
    shift: np.ndarray


@dataclass(frozen=True)
class Gaussian:
    mean: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class TreeFit:
    log_evidence: float
    messages: list[GaussianFactor]
    """What each node tells its parent."""
    posteriors: list[Gaussian]
    gradients: list[np.ndarray]
    """For each node, the log evidence's gradient in its own covariance, stacked on the marginal
    precision of its own effects' data."""


class Tree:
    """Node 0 is the root, parents come before their children, and the leaves come last.

    A node carries only the `coordinates` (sorted) that data below it touch.
    """

    def __init__(self, parents: list[int], coordinates: list[np.ndarray]) -> None:
        self.parents = parents
        self.coordinates = coordinates
        self._in_parent = [
            np.searchsorted(coordinates[parent], own)
            for parent, own in zip(parents, coordinates, strict=True)
        ]

    def infer(
        self, prior_mean: np.ndarray, covariances: list[np.ndarray], leaves: list[GaussianFactor]
    ) -> TreeFit:
        """The mean is the root's. A node's covariance may cover just its leading coordinates."""
        inner = self.coordinates[: len(self.parents) - len(leaves)]
        messages = [
            GaussianFactor(np.zeros((len(c), len(c))), np.zeros(len(c))) for c in inner
        ] + leaves
        log_evidence = 0.0
        for node in reversed(range(len(messages))):
            messages[node], log_scale = _absorb(messages[node], covariances[node])
            log_evidence += log_scale
            if node:
                parent = messages[self.parents[node]]
                parent.precision.ravel()[self._cells(node)] += messages[node].precision
                parent.shift[self._in_parent[node]] += messages[node].shift
        log_evidence += (messages[0].shift - messages[0].precision @ prior_mean / 2) @ prior_mean

        posteriors: list[Gaussian] = []
        gradients = []
        for node, message in enumerate(messages):
            if node:
                above = posteriors[self.parents[node]]
                mean = above.mean[self._in_parent[node]]
                covariance = above.covariance.take(self._cells(node))
            else:
                mean, covariance = prior_mean.copy(), np.zeros_like(message.precision)
            gradients.append(_add_own(mean, covariance, covariances[node], message))
            posteriors.append(Gaussian(mean, covariance))
        return TreeFit(log_evidence, messages, posteriors, gradients)

    def _cells(self, node: int) -> np.ndarray:
        positions = self._in_parent[node]
        return positions[:, None] * len(self.coordinates[self.parents[node]]) + positions


def descend(
    parent: Gaussian, own: np.ndarray, message: GaussianFactor, seen: np.ndarray
) -> Gaussian:
    """A node's posterior on a longer vector, of which its message concerns only `seen`."""
    gain = own[:, seen] @ message.precision
    mean = parent.mean + own[:, seen] @ message.shift - gain @ parent.mean[seen]
    kept = parent.covariance - gain @ parent.covariance[seen]
    return Gaussian(mean, kept + own - (kept[:, seen] + own[:, seen]) @ gain.T)


def _absorb(message: GaussianFactor, own: np.ndarray) -> tuple[GaussianFactor, float]:
    """Integrate out a node's own effects, of covariance K: the precision J becomes (I + JK)⁻¹J."""
    # This needs no inverse of K, which low-rank similarities make singular.
    size = len(own)
    both = np.column_stack([message.precision, message.shift])
    system = np.eye(size) + both[:size, :size] @ own
    factors, _, solved, _ = lapack.dgesv(system, both[:size])
    both[size:] -= (both[size:, :size] @ own) @ solved
    both[:size] = solved
    quadratic = message.shift[:size] @ own @ solved[:, -1]
    log_scale = (quadratic - np.log(np.abs(factors.diagonal())).sum()) / 2
    return GaussianFactor(both[:, :-1], both[:, -1]), log_scale


def _add_own(
    mean: np.ndarray, covariance: np.ndarray, own: np.ndarray, message: GaussianFactor
) -> np.ndarray:
    """Turn the parent's moments into the node's, in place, and return its `gradients`."""
    size = len(own)
    rows = message.precision[:size]
    residual = message.shift[:size] - rows @ mean
    spread = rows @ covariance
    curvature = spread @ rows.T - rows[:, :size]
    mean[:size] += own @ residual
    # Half of K curvature K goes into the rows, and half into the columns.
    spread[:, :size] -= curvature @ own / 2
    pulled = own @ spread
    covariance[:size] -= pulled
    covariance[:, :size] -= pulled.T
    covariance[:size, :size] += own
    gradients = np.multiply.outer([0.5, -1], curvature)
    gradients[0] += np.outer(residual / 2, residual)
    return gradients
