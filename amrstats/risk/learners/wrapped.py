"""Any scikit-learn classifier as a learner, and the usual ones by name."""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from amrstats.errors import InputError
from amrstats.risk.learners.base import Arrays, Learner, Settings, log_odds, without_advice

USUAL: dict[str, tuple[str, Settings]] = {
    "naive_bayes": ("naive_bayes:BernoulliNB", {}),
    "lda": (
        "discriminant_analysis:LinearDiscriminantAnalysis",
        {"solver": "lsqr", "shrinkage": 0.1},
    ),
    "linear_svm": ("svm:LinearSVC", {"C": 0.1}),
    "decision_tree": ("tree:DecisionTreeClassifier", {"max_depth": 6, "min_samples_leaf": 10}),
    "nearest_neighbours": ("neighbors:KNeighborsClassifier", {"n_neighbors": 15}),
    "svm": ("svm:SVC", {}),
    "adaboost": ("ensemble:AdaBoostClassifier", {}),
    "extra_trees": ("ensemble:ExtraTreesClassifier", {"min_samples_leaf": 3}),
    "gradient_boosting": (
        "ensemble:HistGradientBoostingClassifier",
        {"early_stopping": False, "max_depth": 4},
    ),
}


def usual(name: str) -> "Wrapped":
    path, options = USUAL[name]
    return Wrapped(name, resolve_name(f"sklearn.{path}")(**options))


class Wrapped(Learner):
    def __init__(self, name: str, model: Any) -> None:
        self.name, self.model = name, model

    @property
    def options(self) -> list[str]:
        return list(self.model.get_params())

    def fit(self, x: np.ndarray, y: np.ndarray, settings: Settings, seed: int) -> "Wrapped":
        from sklearn.base import clone
        from threadpoolctl import threadpool_limits

        model = clone(self.model).set_params(**settings)
        if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
            raise InputError(f"{self.name} gives no scores. Use a classifier with predict_proba.")
        options = model.get_params()
        unseeded = [k for k in options if k.endswith("random_state") and options[k] is None]
        with without_advice(), threadpool_limits(1, user_api="openmp"):
            model.set_params(**dict.fromkeys(unseeded, seed)).fit(x, y.astype(int))
        return Wrapped(self.name, model)

    def score(self, x: np.ndarray) -> np.ndarray:
        with without_advice():
            if hasattr(self.model, "decision_function"):
                return self.model.decision_function(x).astype(float)
            return log_odds(self.model.predict_proba(x)[:, 1])

    def arrays(self) -> Arrays:
        raise InputError(
            f"{self.name} can be stored only by pickle, which runs code when it is loaded. To save "
            'a model, use a learner such as "logistic", "random_forest", "xgboost" or "mlp".'
        )

    def restore(self, arrays: Arrays, settings: Settings, columns: int) -> None:
        raise ValueError(f"no file holds the learner {self.name}")
