"""Draws for single rows: their mean, their own prevalence, their count and their likelihood."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from amrstats.models.bayes.posterior import LEAST_ODDS, Draws
from amrstats.models.specification import Rows
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.predictive import draw_prevalence
from amrstats.tables.labels import equal_rows

_BLOCK_CELLS = 100_000


def alike(rows: Rows, *more: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the rows that are equal, in `more` too, and give each number's first row."""
    arrays = [*rows.design.T, rows.offset, *more]
    for term in rows.random.terms:
        arrays += [*term.columns.T, term.codes, term.codes if term.keys is None else term.keys]
    return equal_rows(map(pd.Series, arrays))


def runs(rows: int, draws: Draws, cells: int = _BLOCK_CELLS) -> list[slice]:
    """Cut the rows so that memory does not grow with rows times draws."""
    size = max(cells // len(draws.coef), 1)
    return [slice(start, start + size) for start in range(0, rows, size)]


def predictors(
    draws: Draws, rows: Rows, seed: int | None, cells: int = _BLOCK_CELLS
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs of rows, and their linear predictors with a column per draw.

    A new group's effect is drawn from its name and the seed, so that all its rows share it, in
    this call and any other. Without a seed it has none.
    """
    random, count = rows.random, len(draws.coef)
    effects = np.ascontiguousarray(draws.effects.T)
    for run in runs(len(rows.offset), draws, cells):
        eta = rows.design[run] @ draws.coef.T + rows.offset[run, None]
        if random:
            eta += random.matrix[run] @ effects
        for t, (term, part) in enumerate(zip(random.terms, random.theta_slices, strict=True)):
            if seed is None or not (new := term.codes[run] < 0).any():
                continue
            keys = np.zeros(new.sum(), int) if term.keys is None else term.keys[run][new]
            keys, which = np.unique(keys, return_inverse=True)
            root = np.where(term.entries < 0, 0, draws.theta[:, part][:, term.entries])
            for j in range(term.width):
                fresh = np.array([_scores(count, [seed, key, 1, t, j]) for key in keys.tolist()])
                eta[new] += fresh[which] * (term.columns[run][new] @ root[:, :, j].T)
        yield run, eta


def _scores(count: int, seed: list[int]) -> np.ndarray:
    """Draw standard normals, one from each stratum, which steadies the limits made from them."""
    rng = np.random.default_rng(seed)
    return special.ndtri((rng.permutation(count) + rng.random(count)) / count)


def median_predictor(draws: Draws, rows: Rows) -> np.ndarray:
    eta = np.empty(len(rows.offset))
    for run, values in predictors(draws, rows, None):
        eta[run] = quantiles(values, [0.5])[0]
    return eta


def quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """Return each row's quantiles, as values that occur; sorting is faster than `np.quantile`."""
    places = np.ceil(np.array(shares) * values.shape[1] - 1e-9).astype(int) - 1
    return np.sort(values)[:, np.maximum(places, 0)].T


def rho_draws(draws: Draws, dispersion: np.ndarray) -> np.ndarray:
    """Return rho, with a row per row of the dispersion's design and a column per draw."""
    if not dispersion.size:
        return np.zeros((len(dispersion), len(draws.coef)))
    distinct, which = np.unique(dispersion, axis=0, return_inverse=True)
    return special.expit(distinct @ draws.dispersion.T)[which.ravel()]


def marginal_draws(
    mu: np.ndarray, rho: np.ndarray, trials: np.ndarray | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each row's own prevalence, and its share among any `trials`.

    Every row starts from the same seed, so that its limits do not depend on the other rows.
    """
    prevalence, share = np.empty_like(mu), np.empty_like(mu)
    for i in range(len(mu)):
        rng = np.random.default_rng(seed)
        prevalence[i] = draw_prevalence(mu[i], rho[i], rng) if rho[i].any() else mu[i]
        if trials is not None:
            share[i] = rng.binomial(int(trials[i]), prevalence[i]) / trials[i]
    return prevalence, share


def log_likelihoods(
    draws: Draws, problem: Problem, cells: int = _BLOCK_CELLS
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs of rows, and the log-probability of one occurrence of each under each draw."""
    constants = problem.family.constant
    for run, eta in predictors(draws, Rows.of(problem), 0, cells):
        events, others = problem.events[run, None], (problem.trials - problem.events)[run, None]
        log_mu, log_nu = LINKS[problem.link].tails(eta)[:2]
        if draws.dispersion.size:
            phi = 1 / (np.exp(problem.dispersion[run] @ draws.dispersion.T) + LEAST_ODDS)
            a, b = (phi * np.exp(np.maximum(log, -500)) for log in (log_mu, log_nu))
            values = special.betaln(a + events, b + others) - special.betaln(a, b)
        else:
            values = events * log_mu + others * log_nu
        yield run, values + constants[run, None]
