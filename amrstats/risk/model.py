"""`risk_model`: a calibrated risk for one isolate or patient, with its validation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, check_whole, listed
from amrstats.errors import InputError, warn
from amrstats.models.formula import columns_of
from amrstats.parallel import parallel_map
from amrstats.risk.data.cohort import Roles, check_enough, cohort_of, with_outcome
from amrstats.risk.data.columns import as_labels, warn_of_unknown
from amrstats.risk.data.genes import members
from amrstats.risk.data.names import is_personal
from amrstats.risk.data.predictors import Predictors, Raw
from amrstats.risk.fit.measures import Forecast
from amrstats.risk.fit.saving import pack_pipeline, restore_pipeline, restore_predictors
from amrstats.risk.fit.scoring import Scorer
from amrstats.risk.fit.study import Study
from amrstats.risk.fit.training import Recipe
from amrstats.risk.fit.validation import (
    CLASSES,
    Plan,
    RiskValidation,
    Trained,
    held_out,
    judge,
    summary,
)
from amrstats.risk.learners import Settings
from amrstats.risk.learners.tree_files import with_json_trees
from amrstats.storage import PathLike, Saved
from amrstats.tables.notes import Notes

NOT_A_DEVICE = (
    "This model is for research. It is not a medical device, and must not be used to choose or "
    "withhold a patient's treatment."
)
_REFERENCE_ROWS = 32
_TABLES = ("metrics", "baselines", "folds")


@dataclass(frozen=True, repr=False)
class RiskModel:
    """A trained model. `validation` says how the way it was made does on unseen rows."""

    roles: Roles
    predictors: Predictors
    trained: Trained
    validation: RiskValidation
    n: int
    reference: np.ndarray  # made-up rows of the design, against which risks are explained
    patients: dict[Any, set[str]] = field(default_factory=dict)  # never saved

    @property
    def learner(self) -> str:
        return self.trained.main.learner.name

    @property
    def settings(self) -> Settings:
        return dict(self.trained.main.settings)

    @property
    def threshold(self) -> float:
        return self.trained.main.threshold

    @property
    def columns(self) -> list[Any]:
        """The columns that new data must have."""
        return list(self.predictors.columns)

    def predict(self, new: Any) -> pd.Series | pd.DataFrame:
        """Return the risk of resistance for a table's rows, or for one patient as a dict.

        With `intermediate="separate"`, a table of the chances of S, I and R.
        """
        new = as_rows(new)
        chances = self._forecast(new).chances
        if self.trained.middle is not None:
            return pd.DataFrame(chances, new.index, CLASSES.tolist())
        return pd.Series(chances[:, -1], new.index, name="risk")

    def classify(self, new: Any) -> pd.Series:
        """Return "R" at or above the threshold, else "S".

        Of three classes it is the likeliest, unless the model was given another threshold.
        """
        new, classes = as_rows(new), CLASSES if self.trained.middle else CLASSES[::2]
        return pd.Series(classes[self._forecast(new).call], new.index, name="call")

    def _forecast(self, new: pd.DataFrame) -> Forecast:
        raw = self.read(new)
        if not len(new):
            return Forecast.of(np.zeros(0), 0.5, np.zeros(0) if self.trained.middle else None)
        return self.trained.forecast(raw)

    def read(self, new: pd.DataFrame) -> Raw:
        raw = self.predictors.read(new, warn=True)
        for term, known in self.trained.main.encoder.places.items():
            name, labels = self.predictors.terms[term].name, raw.labels[term]
            if term not in raw.sets:
                warn_of_unknown(name, labels, known)
            elif rare := sorted(
                {gene for cell in labels[1] for gene in members(cell)} - set(known)
            ):
                warn(f"In {name!r}, {listed(rare)} count only by family and number: they are rare.")
        return raw

    def validate(self, other: pd.DataFrame, *, seed: int = 0) -> RiskValidation:
        """Score an outside cohort with the model, threshold and baselines as they are."""
        notes = Notes()
        check_columns(other)
        groups = [name for name in self.roles.groups if name in other]
        roles = replace(self.roles.on(other), groups=groups, time=None)
        other = with_outcome(roles, other, notes)
        for name, seen in self.patients.items():
            if name in other and (both := seen.intersection(as_labels(other[name])[1])):
                notes.add(
                    f"{len(both):,} value(s) of {name!r} were also in the training data. If they "
                    "are the same patients, leave them out: they flatter the scores."
                )
        cohort = cohort_of(roles, self.read(other), other, notes)
        predictions = self.trained.predictions(cohort)
        folds = pd.DataFrame([summary(self.trained, predictions)])
        cluster = cohort.groups if cohort.groups is not None and cohort.groups.any() else None
        return judge(
            "an outside cohort",
            predictions,
            folds,
            Scorer(cohort.y, cluster),
            seed,
            notes,
            roles.simulated,
        )

    def fine_tune(
        self,
        data: pd.DataFrame,
        *,
        epochs: int = 10,
        learning_rate: float = 0.005,
        folds: int = 5,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> "RiskModel":
        """Return a TabNet model trained further on new data, and calibrated and validated there."""
        if not self.learner.startswith("tabnet") or self.trained.middle is not None:
            raise InputError(
                'Only a two-class "tabnet" or "tabnet_pretrained" model can be fine-tuned. For '
                "others, call risk_model on the old and new rows together."
            )
        check_whole("epochs", epochs)
        roles, notes = self.roles.on(data), Notes()
        check_columns(data, *roles.groups, *([] if roles.time is None else [roles.time]))
        data = with_outcome(roles, data, notes)
        cohort = cohort_of(roles, self.read(data), data, notes)
        check_enough(cohort, roles, notes)
        settings = self.settings | {"epochs": epochs, "learning_rate": learning_rate}
        recipe = Recipe(settings=settings, seed=seed, start=self.trained.main)
        plan = Plan.of(cohort, roles, folds, 1, seed)
        study = Study(roles, self.predictors, cohort, recipe, plan, roles.patients(data), notes)
        return build([study], n_jobs)[0]

    def save(self, path: PathLike) -> None:
        """Write the model for `amr.load`, without pickle, rows or identifiers."""
        pack(self).write(path)

    def __repr__(self) -> str:
        return (
            f"Risk model: {self.roles.formula[:200]}\n{self.learner} on {self.n:,} isolates, "
            f"{self.trained.prevalence:.1%} resistant (I: {self.roles.intermediate}); "
            f"threshold {self.threshold:.3g}\n\n{self.validation!r}"
        )


def pack(model: RiskModel) -> Saved:
    terms, validation = model.predictors.terms, model.validation
    labelled = {terms[term].name for term in model.trained.main.encoder.places}
    if people := sorted(filter(is_personal, labelled)):
        raise InputError(
            f"The model holds the values of {listed(people)}, and a saved file may name no "
            "patient or isolate. Train it without this predictor."
        )
    settings = asdict(model.predictors) | {
        "roles": asdict(model.roles),
        "n": model.n,
        "prevalence": model.trained.prevalence,
        "scheme": validation.scheme,
        "notes": validation.notes,
    }
    tables = {name: getattr(validation, name) for name in _TABLES}
    if validation.confusion is not None:
        tables["confusion"] = validation.confusion
    saved = Saved("risk", settings, {"reference": model.reference}, tables)
    for name in ("main", "middle", "plain"):
        if pipeline := getattr(model.trained, name):
            pack_pipeline(saved, name, pipeline)
    return saved


def restore(saved: Saved) -> RiskModel:
    saved, settings = with_json_trees(saved), saved.settings
    if not all(np.isfinite(array).all() for array in saved.arrays.values()):
        raise ValueError("an array has gaps")
    roles, predictors = Roles(**settings["roles"]), restore_predictors(settings)
    columns_of(roles.outcome)  # refuses a call that no formula may make
    main, plain = (restore_pipeline(saved, name, predictors) for name in ("main", "plain"))
    middle = restore_pipeline(saved, "middle", predictors) if "middle" in settings else None
    metrics, baselines, folds = (saved.tables[name] for name in _TABLES)
    return RiskModel(
        roles,
        predictors,
        Trained(main, middle, plain, float(settings["prevalence"])),
        RiskValidation(
            settings["scheme"],
            metrics,
            baselines,
            folds,
            list(settings["notes"]),
            confusion=saved.tables.get("confusion"),
        ),
        int(settings["n"]),
        saved.arrays["reference"].reshape(-1, len(main.encoder.centre)),
    )


def as_rows(new: Any) -> pd.DataFrame:
    """Take a table as it is, and a dict or Series as one patient."""
    if isinstance(new, pd.Series):
        return pd.DataFrame([new.to_dict()], [0 if new.name is None else new.name])
    if isinstance(new, Mapping):
        return pd.DataFrame(new if any(np.ndim(v) for v in new.values()) else [new])
    check_columns(new, what="The new data")
    return new


def risk_model(
    formula: str,
    data: pd.DataFrame,
    *,
    learner: Any = "auto",
    groups: str | list[str] | None = None,
    time: str | None = None,
    allow: str | list[str] | None = None,
    intermediate: str | None = None,
    folds: int | str = 5,
    repeats: int = 1,
    settings: Mapping[str, Any] | None = None,
    tune: str | None = None,
    grid: Mapping[str, list[Any]] | None = None,
    budget: int = 20,
    metric: str = "log_loss",
    threshold: float | str = 0.5,
    sensitivity: float | None = None,
    oversample: bool = False,
    winsorise: float = 0.005,
    max_features: int = 1500,
    seed: int = 0,
    n_jobs: int | None = None,
) -> RiskModel:
    """Train a model of the risk that an isolate is resistant, and validate it.

    Parameters
    ----------
    formula : str
        Such as "resistant ~ age + ward", or "resistant ~ ." for every other column.
    data : pandas.DataFrame
        One row per isolate, with a 0/1 or S/I/R outcome. Predictors may have gaps.
    learner : str, classifier or list of these, default "auto"
        "logistic", "random_forest", "xgboost", "mlp", "catboost", "tabnet", "tabnet_pretrained"
        or a scikit-learn classifier, which cannot be saved. Of several, the simplest that does as
        well as the best is chosen inside each fold; "auto" is logistic or XGBoost.
    groups : str or list of str, optional
        Columns, such as the country, whose rows stay on one side of every split. A column of
        patient numbers is found by its name.
    time : str, optional
        A column of dates or years. Models are then judged on later rows only.
    allow : str or list of str, optional
        Predictors to keep although they look like the outcome or an identifier.
    intermediate : {"susceptible", "resistant", "drop", "separate"}, optional
        How I counts. By default as a column `guideline` says, or else as susceptible.
        "separate" predicts three classes.
    folds, repeats : int
        Of the validation. `folds="each"` leaves out one of the `groups` at a time.
    settings : dict, optional
        The learner's settings.
    tune : {"grid", "bayes"}, optional
        Search the settings in `grid` (or the learner's own), in at most `budget` trials per fold,
        for the best `metric`: "log_loss", "brier", "auc", "auprc", "accuracy" or "f1_weighted".
    threshold : float or "balanced", default 0.5
        The risk from which an isolate is called resistant. "balanced" evens out sensitivity and
        specificity, at a cost in accuracy.
    sensitivity : float, optional
        In place of that, set the threshold that finds this share of resistant isolates.
    oversample : bool, default False
        Repeat training rows of the rarer outcome until the two are even. Risks stay calibrated.
    winsorise : float, default 0.005
        The share of each number's values that is pulled in at either end.
    max_features : int, default 1500
        Past this many coded columns, each fold keeps only the most telling.
    seed, n_jobs : int

    Returns
    -------
    RiskModel

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"age": rng.normal(60, 15, 300)})
    >>> data["resistant"] = rng.random(300) < data["age"] / 200
    >>> model = amr.risk_model("resistant ~ age", data, learner="logistic")
    >>> model.predict(data).between(0, 1).all().item()
    True
    """
    options: dict[str, Any] = {
        **{"groups": groups, "time": time, "allow": allow, "intermediate": intermediate},
        **{"learner": learner, "settings": settings, "tune": tune, "grid": grid, "budget": budget},
        **{"metric": metric, "threshold": threshold, "oversample": oversample, "seed": seed},
        **{"winsorise": winsorise, "max_features": max_features, "sensitivity": sensitivity},
    }
    study = Study.of(formula, data, folds=folds, repeats=repeats, **options)
    study.recipe.say_if_unsavable(study.notes)
    return build([study], n_jobs)[0]


def build(studies: Sequence[Study], n_jobs: int | None) -> list[RiskModel]:
    """Train and validate. All the final models and folds are tasks of one map."""
    tasks: list[partial[Any]] = []
    for study in studies:
        tasks.append(partial(Trained.on, study.cohort, study.recipe))
        tasks += [partial(held_out, study.cohort, study.recipe, *s) for s in study.plan.splits]
    done = iter(parallel_map(call, tasks, n_jobs=n_jobs, label="Training and validating"))
    return [_assembled(study, done) for study in studies]


def _assembled(study: Study, done: Iterator[Any]) -> RiskModel:
    roles, predictors, cohort, recipe, plan, patients, notes = study
    trained = next(done)
    predictions, folds = plan.gathered([next(done) for _ in plan.splits])
    used = [p.encoder.terms(predictors.term_of) for p in (trained.main, trained.middle) if p]
    validation = judge(
        plan.scheme, predictions, folds, plan.scorer(cohort), recipe.seed, notes, roles.simulated
    )
    needed = np.unique(np.concatenate(used)).tolist()
    return RiskModel(
        roles,
        replace(predictors, needed=needed),
        trained,
        validation,
        len(cohort.y),
        _reference(trained.main.encoder(cohort.raw), used[0], recipe.seed),
        patients,
    )


def _reference(design: np.ndarray, terms: np.ndarray, seed: int) -> np.ndarray:
    """Shuffle each term's quantiles apart from the others', so that no row is a patient."""
    rng = np.random.default_rng(seed)
    ranks = ((np.arange(_REFERENCE_ROWS) + 0.5) * len(design) / _REFERENCE_ROWS).astype(int)
    reference = np.empty((_REFERENCE_ROWS, design.shape[1]), np.float32)
    for term in np.unique(terms):
        block = design[:, terms == term]
        order = np.argsort(block @ np.arange(1, block.shape[1] + 1), kind="stable")
        reference[:, terms == term] = block[order[rng.permutation(ranks)]]
    return reference
