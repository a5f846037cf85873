"""The learners. A library is imported only when its learner is trained or loaded."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from amrstats.checks import check_choice
from amrstats.errors import InputError
from amrstats.risk.learners.base import Learner, Settings

# Simplest first: of two equals, the earlier is chosen.
_OWN = {
    "logistic": "linear:Logistic",
    "random_forest": "trees:Forest",
    "xgboost": "trees:XGBoost",
    "catboost": "trees:CatBoost",
    "mlp": "networks:Multilayer",
    "tabnet": "networks:TabNet",
    "tabnet_pretrained": "networks:PretrainedTabNet",
}
OWN = tuple(_OWN)
AUTO = ("logistic", "xgboost")


def learner_of(choice: Any) -> Learner:
    """Return an untrained learner for a name, or for a scikit-learn classifier."""
    from amrstats.risk.learners.wrapped import USUAL, Wrapped, usual

    if not isinstance(choice, str):
        if isinstance(choice, type | Mapping) or not hasattr(choice, "get_params"):
            raise InputError(
                f"learner={choice!r} is neither a name nor a scikit-learn classifier. Write, "
                'for example, learner="xgboost" or learner=SVC().'
            )
        return Wrapped(type(choice).__name__, choice)
    check_choice("learner", choice, (*OWN, *USUAL))
    return usual(choice) if choice in USUAL else resolve_name(f"{__name__}.{_OWN[choice]}")()


__all__ = ["AUTO", "OWN", "Learner", "Settings", "learner_of"]
