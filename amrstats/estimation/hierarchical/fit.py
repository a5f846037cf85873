"""The hierarchical model of resistance in every pair, country and year.

A pair's coefficients (an intercept, trend and bend, then a level and a slope for each country)
are the sum of effects shared by all pairs, by the pairs of its pathogen, and its own. At each
tier, similar countries have similar effects. docs/country-methods.md has the whole model.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from amrstats.estimation.hierarchical.priors import SIMILARITIES, Variances
from amrstats.estimation.hierarchical.series import N_TIME, Series, course_basis, departure_kernels
from amrstats.estimation.hierarchical.tree import Gaussian, Message, Tree, TreeFit, descend
from amrstats.estimation.surface import Surface
from amrstats.numerics import probit

# Steps of L-BFGS between updates of the counts' Gaussian stand-ins.
_ROUNDS = (5, 6, 6, 8)
_DAMPING = 0.7


@dataclass(frozen=True)
class Rows:
    """Counts with one row per pair, country and time, sorted so; the codes start from 0."""

    pair: np.ndarray
    country: np.ndarray
    time: np.ndarray
    """In decades from the middle of the data."""
    events: np.ndarray
    trials: np.ndarray


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    gradient: np.ndarray
    tree: TreeFit
    errors: np.ndarray
    """Of each row, when predicted from all the others."""
    error_variances: np.ndarray


class Model:
    """The model's structure for these rows. `similarities` also cover unmeasured countries."""

    def __init__(self, rows: Rows, pathogen_of_pair: np.ndarray, similarities: np.ndarray) -> None:
        self.rows, self.similarities = rows, similarities
        self.n_countries = similarities.shape[1]
        keys, self.series_of_row = np.unique(
            rows.pair * self.n_countries + rows.country, return_inverse=True
        )
        self.pair, self.country = np.divmod(keys, self.n_countries)
        self.series = Series(self.series_of_row, rows.time)
        self.variances = Variances(pathogen_of_pair, self.pair, self.country)

        pathogen = pathogen_of_pair[self.pair]
        self.first_leaf = pathogen.max() + 2
        self.members = [
            np.unique(self.country[group == k])
            for group in (0 * pathogen, pathogen, self.pair)
            for k in range(group.max() + 1)
        ]
        parents = [0] * self.first_leaf + list(1 + pathogen_of_pair)
        self.tree = Tree(parents, [_coordinates(m, self.n_countries) for m in self.members])
        self._similarities = [similarities[:, m[:, None], m] for m in self.members]

        # Where each series' five coefficients lie in its leaf, with the leaves laid end to end.
        counts = np.bincount(self.pair)
        self._sizes = N_TIME + 2 * counts
        self._starts = np.append(0, np.cumsum(self._sizes))
        self._square_starts = np.append(0, np.cumsum(self._sizes**2))
        local = np.vstack([course_positions(count) for count in counts])
        self._slots = self._starts[self.pair, None] + local
        self._square_slots = (
            self._square_starts[self.pair, None] + local * self._sizes[self.pair, None]
        )[:, :, None] + local[:, None, :]

    def evidence(
        self, parameters: np.ndarray, values: np.ndarray, sampling: np.ndarray
    ) -> Evidence:
        """The marginal likelihood of probits `values`, observed with variances `sampling`."""
        variances = self.variances.at(parameters)
        of_nodes, of_series = self.variances.split(variances)
        observed = self.series.observe(values, sampling, of_series)
        precisions = np.bincount(self._square_slots.ravel(), observed.precision.ravel())
        shifts = np.bincount(self._slots.ravel(), observed.shift.ravel())
        leaves = [
            Message(precision.reshape(len(shift), -1), shift)
            for precision, shift in zip(
                np.split(precisions, self._square_starts[1:-1]),
                np.split(shifts, self._starts[1:-1]),
                strict=True,
            )
        ]
        covariances = [
            _covariance(weights, similar, with_slopes=node < self.first_leaf)
            for node, (weights, similar) in enumerate(
                zip(of_nodes, self._similarities, strict=True)
            )
        ]
        tree = self.tree.infer(covariances, leaves)
        posteriors = tree.posteriors[self.first_leaf :]
        in_series, errors, error_variances = observed.given(
            np.concatenate([p.mean for p in posteriors])[self._slots],
            np.concatenate([p.covariance.ravel() for p in posteriors])[self._square_slots],
        )
        in_nodes = list(map(_gradient_in_weights, tree.gradients, self._similarities))
        gradient = self.variances.pull_back(np.append(in_nodes, in_series) * variances)
        total = observed.log_scale + tree.log_evidence
        return Evidence(total, gradient, tree, errors, error_variances)


def _coordinates(countries: np.ndarray, n_countries: int) -> np.ndarray:
    return np.concatenate([np.arange(N_TIME), N_TIME + countries, N_TIME + n_countries + countries])


def course_positions(n_countries: int) -> np.ndarray:
    """For each country, where its five coefficients lie in a pair's vector."""
    levels = N_TIME + np.arange(n_countries)
    shared = np.tile(np.arange(N_TIME), (n_countries, 1))
    return np.column_stack([shared, levels, levels + n_countries])


def _covariance(weights: np.ndarray, similarities: np.ndarray, with_slopes: bool) -> np.ndarray:
    count = similarities.shape[1]
    mixed = weights[N_TIME:].reshape(2, -1) @ similarities.reshape(len(similarities), -1)
    covariance = np.zeros((N_TIME + count * (1 + with_slopes),) * 2)
    covariance[:N_TIME, :N_TIME] = np.diag(weights[:N_TIME])
    for k in range(1 + with_slopes):
        block = slice(N_TIME + k * count, N_TIME + (k + 1) * count)
        covariance[block, block] = mixed[k].reshape(count, count)
    return covariance


def _gradient_in_weights(gradient: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    count = similarities.shape[1]
    blocks = np.zeros((2, len(SIMILARITIES)))
    for k, start in enumerate(range(N_TIME, len(gradient), count)):
        block = gradient[start : start + count, start : start + count]
        blocks[k] = similarities.reshape(len(similarities), -1) @ block.ravel()
    return np.append(gradient.diagonal()[:N_TIME], blocks)


def fit(model: Model) -> "Posterior":
    """Set the variances to their posterior mode, and the counts' stand-ins by propagation."""
    rows = model.rows
    values, sampling = probit.empirical_probit(rows.events, rows.trials)
    steps = model.variances.step_sizes(
        np.array([len(m) for m in model.members]), np.bincount(model.series_of_row)
    )

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = scaled * steps
        found = model.evidence(parameters, values, sampling)
        return parameters @ parameters / 2 - found.log_evidence, (
            parameters - found.gradient
        ) * steps

    scaled = np.zeros(model.variances.size)
    for iterations in _ROUNDS:
        limits = {"maxiter": iterations, "maxfun": iterations + 5}
        scaled = optimize.minimize(loss, scaled, jac=True, method="L-BFGS-B", options=limits).x
        for _ in range(2):
            found = model.evidence(scaled * steps, values, sampling)
            without_own = np.maximum(found.error_variances - sampling, 1e-9)
            precision, shift = probit.site(
                values - found.errors, without_own, rows.events, rows.trials
            )
            precision = _DAMPING * precision + (1 - _DAMPING) / sampling
            values = (_DAMPING * shift + (1 - _DAMPING) * values / sampling) / precision
            sampling = 1 / precision
    return Posterior(model, scaled * steps, values, sampling)


class Posterior:
    """The fitted model, extended on demand to every country and any time."""

    def __init__(
        self, model: Model, parameters: np.ndarray, values: np.ndarray, sampling: np.ndarray
    ) -> None:
        self._rows, self._values, self._sampling = model.rows, values, sampling
        self._similarities, self._tree = model.similarities, model.tree
        self._first_leaf, self._series_of_row = model.first_leaf, model.series_of_row
        self._messages = model.evidence(parameters, values, sampling).tree.messages
        self._of_nodes, self._of_series = model.variances.split(model.variances.at(parameters))
        self._typical = model.variances.typical_departures(parameters)
        size = N_TIME + 2 * model.n_countries
        self._shared = self._descend(0, Gaussian(np.zeros(size), np.zeros((size, size))))
        self._latest_pathogen = 0, self._shared

    def _descend(self, node: int, parent: Gaussian) -> Gaussian:
        own = _covariance(self._of_nodes[node], self._similarities, with_slopes=True)
        return descend(parent, own, self._messages[node], self._tree.coordinates[node])

    def _coefficients(self, pair: int) -> Gaussian:
        node = self._first_leaf + pair
        parent = self._tree.parents[node]
        latest = self._latest_pathogen
        if latest[0] != parent:
            latest = self._latest_pathogen = parent, self._descend(parent, self._shared)
        return self._descend(node, latest[1])

    def surface(self, pair: int, time: np.ndarray) -> Surface:
        rows, n_countries = self._rows, self._similarities.shape[1]
        span = rows.time.min(), rows.time.max()
        mine = np.flatnonzero(rows.pair == pair)
        measured, place = np.unique(rows.country[mine], return_inverse=True)
        seen, moment = np.unique(rows.time[mine], return_inverse=True)
        departures = np.tile(self._typical[pair], (n_countries, 1))
        departures[rows.country[mine]] = self._of_series[self._series_of_row[mine]]

        # On a full grid of countries and times, an empty cell is a row with no precision.
        root, values = np.zeros((2, len(measured), len(seen)))
        root[place, moment] = self._sampling[mine] ** -0.5
        values[place, moment] = self._values[mine]
        among = np.tensordot(departures[measured], departure_kernels(seen, seen), 1)
        across = np.tensordot(departures[measured], departure_kernels(seen, time), 1)
        system = np.eye(len(seen)) + root[:, :, None] * among * root[:, None, :]
        gain = (root[..., None] * np.linalg.solve(system, root[..., None] * across)).mT

        weights = np.tile(course_basis(time, span), (n_countries, 1, 1))
        weights[measured] -= gain @ course_basis(seen, span)
        coefficients, positions = self._coefficients(pair), course_positions(n_countries)
        mean = (weights @ coefficients.mean[positions][..., None])[..., 0]
        mean[measured] += (gain @ values[..., None])[..., 0]
        own = departures @ np.diagonal(departure_kernels(time, time), axis1=1, axis2=2)
        own[measured] = np.maximum(own[measured] - (gain * across.mT).sum(axis=2), 0)
        noise = np.repeat(departures[:, 2:], len(time), axis=1)
        # A measured year's departure is known in part, and so belongs to its estimate.
        noise[measured] *= (root @ (seen[:, None] == time)) == 0
        return Surface(mean, own, noise, weights, positions, coefficients.covariance)
