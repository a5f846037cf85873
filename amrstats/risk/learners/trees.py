"""Boosted trees and the random forest, kept in their libraries' own JSON."""

import json
import sys
import tempfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from amrstats.errors import InputError
from amrstats.risk.learners.base import WIDE, Arrays, Contributions, Learner, Settings, log_odds
from amrstats.risk.learners.tree_files import catboost_json, xgboost_json

_MANY_ROWS = 10_000
_OPENMP = {
    "darwin": "Run `brew install libomp` or, in conda, `conda install llvm-openmp`.",
    "win32": "Install the Microsoft Visual C++ Redistributable, which has vcomp140.dll.",
}


class XGBoost(Learner):
    name = "xgboost"
    defaults: Mapping[str, Any] = MappingProxyType(
        {
            "n_estimators": 120,
            "learning_rate": 0.08,
            "max_depth": 4,
            "min_child_weight": 1.0,
            "subsample": 0.8,
            "colsample_bytree": 0.6,
            "reg_lambda": 2.0,
        }
    )
    grid: Mapping[str, list[Any]] = MappingProxyType(
        {"max_depth": [2, 4, 7], "learning_rate": [0.03, 0.08, 0.2], "n_estimators": [120, 300]}
    )
    objective = "binary:logistic"
    booster: Any

    def require(self) -> None:
        try:
            import_module("xgboost")
        except (ValueError, OSError) as error:  # XGBoostError is a ValueError
            remedy = _OPENMP.get(sys.platform, "Install the package libgomp1 or libgomp.")
            raise InputError(
                f"XGBoost cannot load its library, most often for want of OpenMP. {remedy} The "
                "logistic learner works without it."
            ) from error

    def candidates(self, rows: int, columns: int) -> list[Settings]:
        shallow = {"max_depth": 3, "colsample_bytree": 0.3, "n_estimators": 200}
        deep = [{"max_depth": 6, "n_estimators": 250, "min_child_weight": 5}] * (rows > _MANY_ROWS)
        if columns > WIDE:
            # Among linked markers, deeper trees learn lineages, which do not carry elsewhere.
            return [shallow, *deep]
        return [{"max_depth": 2, "min_child_weight": 5, "n_estimators": 80}, *(deep or [{}])]

    def prepared(self, x: np.ndarray, y: np.ndarray) -> Any:
        import xgboost

        return xgboost.QuantileDMatrix(x, y, max_bin=64, nthread=1)

    def fit(self, x: Any, y: np.ndarray, settings: Settings, seed: int) -> "XGBoost":
        import xgboost

        options, rounds = self._options(dict(settings), x.num_col())
        if rounds < 1:
            raise ValueError("n_estimators must be 1 or more.")
        # One thread gives the same trees on every machine; folds run side by side instead.
        options |= {"seed": seed, "nthread": 1, "max_bin": 64, "base_score": float(y.mean())}
        fitted = type(self)()
        # xgboost.train's callbacks cost as much as a small tree.
        fitted.booster = xgboost.Booster(options | {"objective": self.objective}, [x])
        for number in range(rounds):
            fitted.booster.update(x, number)
        return fitted

    def _options(self, settings: Settings, columns: int) -> tuple[Settings, int]:
        rounds = settings.pop("n_estimators")
        return settings, rounds

    def score(self, x: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(x, predict_type="margin").astype(float)

    def contributions(self, x: np.ndarray) -> Contributions:
        import xgboost

        parts = self.booster.predict(xgboost.DMatrix(x, nthread=1), pred_contribs=True)
        return parts[:, :-1].astype(float), float(parts[0, -1])

    def arrays(self) -> Arrays:
        return {"json": np.frombuffer(self.booster.save_raw("json"), np.uint8)}

    def restore(self, arrays: Arrays, settings: Settings, columns: int) -> None:
        import xgboost

        trees = json.dumps(
            xgboost_json(json.loads(arrays["json"].tobytes()), columns, self.objective)
        )
        self.booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(trees.encode()))


class Forest(XGBoost):
    """XGBoost's random forest: unboosted trees on subsamples, whose leaves are shares."""

    name = "random_forest"
    objective = "reg:squarederror"
    defaults = MappingProxyType({"n_estimators": 150, "max_depth": 10, "min_child_weight": 3})
    grid = MappingProxyType({"max_depth": [5, 10, 16], "min_child_weight": [1, 3, 10, 30]})

    def candidates(self, rows: int, columns: int) -> list[Settings]:
        return [{"min_child_weight": 20}, {}]

    def _options(self, settings: Settings, columns: int) -> tuple[Settings, int]:
        forest = {
            "num_parallel_tree": settings.pop("n_estimators"),
            "learning_rate": 1,
            "reg_lambda": 0,
            "subsample": 0.632,
            "colsample_bynode": min(np.ceil(columns**0.5) / columns + 1e-6, 1),
        }
        return forest | settings, 1

    def score(self, x: np.ndarray) -> np.ndarray:
        return log_odds(super().score(x))

    def contributions(self, x: np.ndarray) -> Contributions:
        """The trees share out a risk; each row's shares are stretched to its log-odds."""
        parts, base = super().contributions(x)
        change = parts.sum(axis=1)
        step = np.where(np.abs(change) < 1e-6, 1e-6, change)
        origin = float(log_odds(np.array(base)))
        return parts * ((log_odds(base + step) - origin) / step)[:, None], origin


class CatBoost(Learner):
    name = "catboost"
    extra = ("catboost", "catboost")
    defaults = MappingProxyType(
        {"iterations": 200, "learning_rate": 0.06, "depth": 5, "l2_leaf_reg": 3.0}
    )
    grid = MappingProxyType(
        {"depth": [4, 6, 8], "learning_rate": [0.02, 0.06, 0.2], "l2_leaf_reg": [1.0, 10.0]}
    )
    model: Any

    def candidates(self, rows: int, columns: int) -> list[Settings]:
        return [{"depth": 2}, {}]

    def fit(self, x: np.ndarray, y: np.ndarray, settings: Settings, seed: int) -> "CatBoost":
        from catboost import CatBoostClassifier

        fitted = CatBoost()
        fitted.model = CatBoostClassifier(
            **settings, random_seed=seed, thread_count=1, verbose=False, allow_writing_files=False
        ).fit(x, y.astype(int))
        return fitted

    def score(self, x: np.ndarray) -> np.ndarray:
        # CatBoost makes the array that it is given read-only.
        return self.model.predict(x.view(), prediction_type="RawFormulaVal", thread_count=1)

    def contributions(self, x: np.ndarray) -> Contributions:
        from catboost import Pool

        parts = self.model.get_feature_importance(Pool(x), type="ShapValues", thread_count=1)
        return parts[:, :-1], float(parts[0, -1])

    def arrays(self) -> Arrays:
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_model(str(file := Path(folder, "trees.json")), "json")
            # The rest holds the time of training, and equal models should give equal files.
            model = json.loads(file.read_bytes()) | {"model_info": {}}
        return {"json": np.frombuffer(json.dumps(model).encode(), np.uint8)}

    def restore(self, arrays: Arrays, settings: Settings, columns: int) -> None:
        from catboost import CatBoostClassifier

        trees = json.dumps(catboost_json(json.loads(arrays["json"].tobytes()), columns))
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "trees.json")).write_text(trees)
            self.model = CatBoostClassifier().load_model(str(file), "json")
