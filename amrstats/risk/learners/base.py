"""What every learner offers."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy import special

from amrstats.errors import InputError

WIDE = 100  # columns

Settings = dict[str, Any]
Arrays = dict[str, np.ndarray]
Contributions = tuple[np.ndarray, float]


class Learner(ABC):
    """A two-class learner. `fit` returns a trained copy, whose scores are log-odds."""

    name: str
    defaults: Mapping[str, Any] = MappingProxyType({})
    # The values that a grid search tries. A Bayesian search may go anywhere between them.
    grid: Mapping[str, list[Any]] = MappingProxyType({})
    extra: tuple[str, str] | None = None  # the module needed, and the extra that brings it

    @property
    def installed(self) -> bool:
        return self.extra is None or find_spec(self.extra[0]) is not None

    @property
    def options(self) -> list[str]:
        return list(self.defaults)

    def require(self) -> None:
        if self.extra and not self.installed:
            raise InputError(
                f"The learner {self.name!r} needs an extra. In your clone of amrstats, run "
                f'pip install ".[{self.extra[1]}]".'
            )

    def candidates(self, rows: int, columns: int) -> list[Settings]:
        """Return the settings to choose among without tuning, the simplest first."""
        return [{}]

    def prepared(self, x: np.ndarray, y: np.ndarray) -> Any:
        """Return the rows as `fit` takes them, which serve for any settings."""
        return x

    @abstractmethod
    def fit(self, x: Any, y: np.ndarray, settings: Settings, seed: int) -> "Learner": ...

    @abstractmethod
    def score(self, x: np.ndarray) -> np.ndarray: ...

    def contributions(self, x: np.ndarray) -> Contributions | None:
        """Return each column's SHAP values, and the base; None if the library has none."""
        return None

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def restore(self, arrays: Arrays, settings: Settings, columns: int) -> None: ...


def log_odds(risk: np.ndarray, edge: float = 1e-3) -> np.ndarray:
    """Return finite log-odds that keep the order of the risks."""
    return special.logit(edge + (1 - 2 * edge) * np.clip(risk, 0, 1).astype(float))


def without_advice() -> warnings.catch_warnings:
    """Hide a library's advice on convergence: the held-out scores judge the fit."""
    return warnings.catch_warnings(action="ignore")
