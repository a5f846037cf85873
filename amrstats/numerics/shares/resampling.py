"""The one bootstrap. A resample is a row of weights, so data are sorted once and never copied."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import special

from amrstats.parallel import parallel_map

Statistic = Callable[[np.ndarray], np.ndarray]

_BLOCK = 2**17  # weights at a time: they stay in the processor's cache
_TASK = 2**22  # weights for each parallel task


def bootstrap(
    statistic: Statistic,
    copies: np.ndarray,
    n_resamples: int,
    seed: int | list[int],
    n_jobs: int | None = None,
) -> np.ndarray:
    """Resample units with replacement, and stack the statistic of each resample.

    `copies[j]` units are of kind j. `statistic` takes a (resamples, kinds) array of the times
    each kind was drawn, and returns one value or row for each resample.
    """
    step = max(1, _TASK // len(copies))
    sizes = [min(step, n_resamples - done) for done in range(0, n_resamples, step)]
    tasks = list(zip(sizes, np.random.SeedSequence(seed).spawn(len(sizes)), strict=True))
    run = partial(_run, statistic, np.asarray(copies, np.int64))
    if len(tasks) == 1:
        return run(tasks[0])
    return np.concatenate(parallel_map(run, tasks, n_jobs=n_jobs, label="Resampling"))


def stacked(statistics: Sequence[Statistic]) -> Statistic:
    """Return several statistics as the columns of one, so that they share their resamples."""
    return lambda weights: np.column_stack([statistic(weights) for statistic in statistics])


def mean_of(values: np.ndarray, unit: np.ndarray) -> Statistic:
    """Return the mean of the rows' values, as a function of the weights of their units."""
    totals, sizes = np.bincount(unit, values), np.bincount(unit)
    return lambda weights: (weights @ totals) / (weights @ sizes)


def _run(
    statistic: Statistic, copies: np.ndarray, task: tuple[int, np.random.SeedSequence]
) -> np.ndarray:
    size, rng = task[0], np.random.default_rng(task[1])
    step = max(1, _BLOCK // len(copies))
    blocks = (_draw(copies, min(step, size - done), rng) for done in range(0, size, step))
    return np.concatenate([statistic(block) for block in blocks])


def _draw(copies: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    kinds, units = len(copies), int(copies.sum())
    if units > 8 * kinds:  # one binomial draw costs about as much as eight units
        return rng.multinomial(units, copies / units, size).astype(float)
    drawn = rng.integers(units, size=(size, units))
    if (copies != 1).any():
        drawn = np.repeat(np.arange(kinds), copies)[drawn]
    drawn += np.arange(size)[:, None] * kinds
    return np.bincount(drawn.ravel(), minlength=size * kinds).reshape(size, kinds).astype(float)


def percentile_interval(draws: np.ndarray, z: float) -> np.ndarray:
    """Return the quantiles of `draws` that match -z and z of a normal distribution."""
    return np.quantile(draws, special.ndtr([-z, z]))


def bca_interval(
    draws: np.ndarray, z: float, estimate: float, influence: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """Return Efron's bias-corrected and accelerated limits, from each unit's influence."""
    # A share's draws often tie with the estimate, and half of the ties count as below it.
    tied = np.isclose(draws, estimate, rtol=1e-12, atol=0)
    below = np.mean(np.where(tied, 0.5, draws < estimate))
    bias = special.ndtri(np.clip(below, 0.5 / len(draws), 1 - 0.5 / len(draws)))
    acceleration = copies @ influence**3 / (6 * (copies @ influence**2) ** 1.5)
    shifted = bias + np.array([-z, z])
    stretch = np.maximum(1 - acceleration * shifted, 1e-9)
    return np.quantile(draws, special.ndtr(bias + shifted / stretch))
