"""A trained model as data: arrays and JSON, with no rows and no identifiers."""

from typing import Any

import numpy as np

from amrstats.models.formula import columns_of
from amrstats.risk.data.predictors import Predictor, Predictors
from amrstats.risk.fit.encoding import Encoder
from amrstats.risk.fit.training import Pipeline
from amrstats.risk.learners import OWN, learner_of
from amrstats.storage import Saved

_ENCODER = ("numbers", "limits", "gaps", "centre", "scale")
_MOST_COLUMNS = 10_000_000


def under(folder: str, members: dict[str, Any]) -> dict[str, Any]:
    return {f"{folder}/{name}": value for name, value in members.items()}


def within(folder: str, members: dict[str, Any]) -> dict[str, Any]:
    start = f"{folder}/"
    return {name[len(start) :]: value for name, value in members.items() if name.startswith(start)}


def restore_predictors(settings: dict[str, Any]) -> Predictors:
    terms = [Predictor(**term) for term in settings["terms"]]
    columns_of(*(factor for term in terms for factor in term.factors))
    if sum(term.width for term in terms) > _MOST_COLUMNS:
        raise ValueError("too many columns")
    return Predictors(
        terms, settings["state"], settings["needed"], settings.get("one_spelling", False)
    )


def pack_pipeline(saved: Saved, name: str, pipeline: Pipeline) -> None:
    saved.settings[name] = {
        "learner": pipeline.learner.name,
        "settings": pipeline.settings,
        "levels": pipeline.encoder.levels,
        "line": [pipeline.intercept, pipeline.slope, pipeline.threshold],
    }
    saved.arrays.update({f"{name}/{part}": getattr(pipeline.encoder, part) for part in _ENCODER})
    saved.arrays.update(under(f"{name}/learner", pipeline.learner.arrays()))


def restore_pipeline(saved: Saved, name: str, predictors: Predictors) -> Pipeline:
    settings, arrays = saved.settings[name], within(name, saved.arrays)
    if settings["learner"] not in OWN:
        raise ValueError(f"unknown learner {settings['learner']!r}")
    levels = [(term, label) for term, label in settings["levels"]]
    encoder = Encoder(levels=levels, **{part: arrays[part] for part in _ENCODER})
    learner = learner_of(settings["learner"])
    learner.require()
    learner.restore(within("learner", arrays), settings["settings"], len(encoder.centre))
    intercept, slope, threshold = map(float, settings["line"])
    pipeline = Pipeline(encoder, learner, settings["settings"], intercept, slope, threshold)
    # Damage shows now, and the first patient does not wait for a warm-up.
    if not np.isfinite(pipeline.log_odds(predictors.blank()) + pipeline.threshold).all():
        raise ValueError("the model gives no risk")
    return pipeline
