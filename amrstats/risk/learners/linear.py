"""Penalised logistic regression."""

from types import MappingProxyType

import numpy as np

from amrstats.risk.learners.base import (
    WIDE,
    Arrays,
    Contributions,
    Learner,
    Settings,
    without_advice,
)


class Logistic(Learner):
    """`penalty` is per row, so that a fold and the full data are shrunk alike."""

    name = "logistic"
    defaults = MappingProxyType({"penalty": 1e-3, "lasso": False})
    grid = MappingProxyType({"penalty": [0.03, 0.01, 3e-3, 1e-3, 1e-4], "lasso": [False, True]})
    coef: np.ndarray  # the intercept is last

    def candidates(self, rows: int, columns: int) -> list[Settings]:
        if columns <= WIDE:
            return [{"penalty": penalty} for penalty in (0.02, 2e-3, 1e-4)]
        # Heavy penalties lose rare determinants, so they are kept for when rows are scarce.
        weights = (6, 1) if rows < 3 * columns else (1,)
        lassos = [{"penalty": 0.05 * weight / rows**0.5, "lasso": True} for weight in weights]
        return [*lassos, *({"penalty": 2 * weight**2 / rows} for weight in weights)]

    def fit(self, x: np.ndarray, y: np.ndarray, settings: Settings, seed: int) -> "Logistic":
        from sklearn import config_context
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=1 / (settings["penalty"] * len(y)))
        if settings["lasso"]:
            # liblinear penalises the intercept too, unless its column is large.
            model.set_params(l1_ratio=1, solver="liblinear", intercept_scaling=10, tol=5e-3)
            model.set_params(random_state=seed)
        elif x.shape[1] <= WIDE:
            model.set_params(solver="newton-cholesky")
            x = x.astype(float)
        else:
            model.set_params(max_iter=300)
        with without_advice(), config_context(assume_finite=True):
            model.fit(x, y.astype(bool))
        return self.of(np.r_[model.coef_[0], model.intercept_])

    @classmethod
    def of(cls, coef: np.ndarray) -> "Logistic":
        fitted = cls()
        fitted.coef = coef.astype(float)
        return fitted

    def score(self, x: np.ndarray) -> np.ndarray:
        # Unlike a product with @, this makes no copy of x in double precision.
        return np.einsum("ij,j->i", x, self.coef[:-1]) + self.coef[-1]

    def contributions(self, x: np.ndarray) -> Contributions:
        # The design is centred, so each product is already a departure from the mean.
        return x * self.coef[:-1], self.coef[-1]

    def arrays(self) -> Arrays:
        return {"coef": self.coef}

    def restore(self, arrays: Arrays, settings: Settings, columns: int) -> None:
        self.coef = arrays["coef"].reshape(columns + 1)
