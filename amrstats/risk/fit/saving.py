"""Risk models as data: arrays, tables and JSON, with no rows and no identifiers."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.models.formula import columns_of
from amrstats.risk.data.cohort import Roles
from amrstats.risk.data.names import is_personal
from amrstats.risk.data.predictors import Predictor, Predictors, Raw
from amrstats.risk.drugs import RiskModels
from amrstats.risk.fit.encoding import Encoder
from amrstats.risk.fit.training import Pipeline
from amrstats.risk.fit.validation import Trained, Validation
from amrstats.risk.learners import OWN, learner_of
from amrstats.risk.model import RiskModel
from amrstats.storage import Saved

_PIPELINES = ("main", "middle", "plain")
_ENCODER = ("numbers", "limits", "gaps", "centre", "scale")
_TABLES = ("metrics", "baselines", "folds")


def pack(model: RiskModel) -> Saved:
    terms = model.predictors.terms
    labelled = {terms[term].name for term in model.trained.main.encoder.places}
    if people := sorted(filter(is_personal, labelled)):
        raise InputError(
            f"The model holds the values of {listed(people)}, and a saved file may name no "
            "patient or isolate. Train it without this predictor."
        )
    settings = {
        "roles": asdict(model.roles),
        "terms": [vars(term) for term in terms],
        "state": model.predictors.state,
        "needed": model.predictors.needed,
        "n": model.n,
        "prevalence": model.trained.prevalence,
        "scheme": model.validation.scheme,
        "notes": model.validation.notes,
    }
    arrays = {"reference": model.reference}
    for name in _PIPELINES:
        if (pipeline := getattr(model.trained, name)) is not None:
            settings[name] = {
                "learner": pipeline.learner.name,
                "settings": pipeline.settings,
                "levels": pipeline.encoder.levels,
                "line": [pipeline.intercept, pipeline.slope, pipeline.threshold],
            }
            arrays |= {f"{name}/{part}": getattr(pipeline.encoder, part) for part in _ENCODER}
            arrays |= _under(f"{name}/learner", pipeline.learner.arrays())
    plain = json.loads(json.dumps(settings, default=_as_json))
    return Saved("risk", plain, arrays, {t: getattr(model.validation, t) for t in _TABLES})


def _as_json(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise InputError(f"{value!r} cannot be saved. Use text or numbers for names and settings.")
    return value.tolist()


def restore(saved: Saved) -> RiskModel:
    settings = saved.settings
    if not all(np.isfinite(array).all() for array in saved.arrays.values()):
        raise ValueError("an array has gaps")
    terms = [Predictor(**term) for term in settings["terms"]]
    roles = Roles(**settings["roles"])
    columns_of(roles.outcome, *(factor for term in terms for factor in term.factors))
    if sum(term.width for term in terms) > 10_000_000:
        raise ValueError("too many columns")
    predictors = Predictors(terms, settings["state"], settings["needed"])
    labels = {
        i: (np.zeros(1, np.intp), [""]) for i in settings["needed"] if terms[i].kind == "label"
    }
    blank = Raw(np.zeros((1, len(predictors.term_of)), np.float32), labels)
    main, plain = _pipeline(saved, "main", blank), _pipeline(saved, "plain", blank)
    middle = _pipeline(saved, "middle", blank) if "middle" in settings else None
    metrics, baselines, folds = (saved.tables[name] for name in _TABLES)
    return RiskModel(
        roles,
        predictors,
        Trained(main, middle, plain, float(settings["prevalence"])),
        Validation(settings["scheme"], metrics, baselines, folds, list(settings["notes"])),
        int(settings["n"]),
        saved.arrays["reference"].reshape(-1, len(main.encoder.centre)),
    )


def _pipeline(saved: Saved, name: str, blank: Raw) -> Pipeline:
    settings, arrays = saved.settings[name], _within(name, saved.arrays)
    if settings["learner"] not in OWN:
        raise ValueError(f"unknown learner {settings['learner']!r}")
    levels = [(term, label) for term, label in settings["levels"]]
    encoder = Encoder(levels=levels, **{part: arrays[part] for part in _ENCODER})
    learner = learner_of(settings["learner"])
    learner.require()
    learner.restore(_within("learner", arrays), settings["settings"], len(encoder.centre))
    pipeline = Pipeline(encoder, learner, settings["settings"], *map(float, settings["line"]))
    # Damage shows now, and the first patient does not wait for a warm-up.
    if not np.isfinite(pipeline.log_odds(blank) + pipeline.threshold).all():
        raise ValueError("the model gives no risk")
    return pipeline


def pack_drugs(models: RiskModels) -> Saved:
    settings: dict[str, Any] = {"models": [], "notes": models.notes, "organism": models.organism}
    saved = Saved("risk_models", settings, tables={"counts": models.counts})
    for number, (drug, model) in enumerate(models.models.items()):
        one = pack(model)
        settings["models"].append([drug, one.settings])
        saved.arrays.update(_under(str(number), one.arrays))
        saved.tables.update(_under(str(number), one.tables))
    return saved


def restore_drugs(saved: Saved) -> RiskModels:
    models = {
        drug: restore(
            Saved("risk", own, _within(str(i), saved.arrays), _within(str(i), saved.tables))
        )
        for i, (drug, own) in enumerate(saved.settings["models"])
    }
    counts = saved.tables["counts"][["antibiotic", "organism", "tested", "resistant"]]
    return RiskModels(models, counts, saved.settings["organism"], list(saved.settings["notes"]))


def _under(folder: str, members: dict[str, Any]) -> dict[str, Any]:
    return {f"{folder}/{name}": value for name, value in members.items()}


def _within(folder: str, members: dict[str, Any]) -> dict[str, Any]:
    start = f"{folder}/"
    return {name[len(start) :]: value for name, value in members.items() if name.startswith(start)}
