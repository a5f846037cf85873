"""Grid and Bayesian searches. The budget counts trials, so that a rerun gives the same model."""

import math
import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from amrstats.risk.learners import Settings


def search(
    loss: Callable[[Settings], float],
    grid: Mapping[str, Any],
    method: str,
    budget: int,
    seed: int,
) -> None:
    """Call `loss` on at most `budget` settings."""
    values = {
        name: [v.item() if isinstance(v, np.generic) else v for v in given]
        for name, given in grid.items()
    }
    (_bayesian if method == "bayes" else _grid)(loss, values, budget, seed)


def _grid(loss: Callable[[Settings], float], grid: Settings, budget: int, seed: int) -> None:
    shape = [len(values) for values in grid.values()]
    size = math.prod(shape)
    for point in sorted(random.Random(seed).sample(range(size), min(size, budget))):
        places = np.unravel_index(point, shape)
        loss({name: grid[name][place] for name, place in zip(grid, places, strict=True)})


def _bayesian(loss: Callable[[Settings], float], grid: Settings, budget: int, seed: int) -> None:
    import optuna

    def suggest(trial: optuna.Trial, name: str, values: list[Any]) -> Any:
        kinds = set(map(type, values))
        if kinds == {int}:
            return trial.suggest_int(name, min(values), max(values))
        if kinds <= {int, float}:
            return trial.suggest_float(name, min(values), max(values), log=min(values) > 0)
        return values[trial.suggest_categorical(name, range(len(values)))]

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(budget // 3, 2))
        optuna.create_study(sampler=sampler).optimize(
            lambda trial: loss({name: suggest(trial, name, grid[name]) for name in grid}), budget
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
