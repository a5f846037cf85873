"""Held-out predictions, and their scores beside two baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import check_whole, listed
from amrstats.errors import InputError, quietly
from amrstats.evaluation.scores import Evaluation, by_class, evaluate
from amrstats.numerics.shares.roc import areas
from amrstats.parallel import one_thread
from amrstats.risk.data.cohort import Cohort, Roles, Split
from amrstats.risk.data.predictors import Raw
from amrstats.risk.fit.measures import Forecast
from amrstats.risk.fit.scoring import Scorer
from amrstats.risk.fit.training import Pipeline, Recipe, forecast, plain_logistic, train_classes
from amrstats.tables.notes import Notes
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OF_CALLS = [
    *("sensitivity", "specificity", "ppv", "npv", "f1", "accuracy", "very_major_error"),
    *("major_error", "balanced_accuracy", "mcc"),
]
CLASSES = np.array(["S", "I", "R"])
_NOTABLE = 0.025
_HEADLINES = ["auc", "auprc", "brier", "calibration_slope", *_OF_CALLS[:2], "accuracy"]

Fold = tuple[pd.DataFrame, dict[str, Any]]


class Trained(NamedTuple):
    """A model of R, of I among the rest if that is a class, and the two baselines."""

    main: Pipeline
    middle: Pipeline | None
    plain: Pipeline
    prevalence: float

    @classmethod
    def on(cls, cohort: Cohort, recipe: Recipe) -> "Trained":
        main, middle = train_classes(cohort, recipe)
        return cls(main, middle, plain_logistic(cohort, main.encoder), float(cohort.y.mean()))

    def forecast(self, raw: Raw) -> Forecast:
        return forecast(self.main, self.middle, raw)

    def predictions(self, cohort: Cohort) -> pd.DataFrame:
        found = self.forecast(cohort.raw)
        table = {
            "resistant": cohort.y.astype(int),
            "risk": found.risk,
            "call": (found.risk >= self.main.threshold).astype(int),
            "logistic": self.plain.risk(cohort.raw),
            "majority": np.full(len(cohort.y), self.prevalence),
        }
        if cohort.middle is not None:
            table |= {"result": CLASSES[cohort.classes], "called": CLASSES[found.call]}
            table |= dict(zip(CLASSES.tolist(), found.chances.T, strict=True))
        if cohort.site is not None and self.main.by_site is not None:
            table["site_call"] = (found.risk >= self.main.by_site[cohort.site.codes]).astype(int)
        return pd.DataFrame(table, cohort.index)


@dataclass(frozen=True, repr=False)
class RiskValidation:
    """How a model did on rows that it had not seen.

    Attributes
    ----------
    metrics : estimate, lower, upper, indexed by metric, as from `evaluate`; in time, the AUC
        compares isolates of one period
    baselines : the model beside a plain logistic model and the majority guess
    folds : each fold's size, choice of learner, threshold and AUC
    predictions : resistant, risk, call, logistic, majority, fold and repeat, on the data's index
    evaluation : the `evaluate` result, with its curves
    three_classes : the same for S, I and R, with `intermediate="separate"`
    confusion : counts, the laboratory's result by row and the call by column

    A saved model keeps no rows, so once loaded it has no predictions and no evaluations.
    """

    scheme: str
    metrics: pd.DataFrame
    baselines: pd.DataFrame
    folds: pd.DataFrame
    notes: list[str]
    predictions: pd.DataFrame | None = None
    evaluation: Evaluation | None = None
    three_classes: Evaluation | None = None
    confusion: pd.DataFrame | None = None

    @property
    def by_class(self) -> pd.DataFrame:
        """Precision, recall and F1 by class and weighted, beside the majority guess."""
        if self.confusion is None:
            raise InputError("This older file keeps no counts of calls. Use model.validate(data).")
        return by_class(self.confusion)

    def plot(self, kind: str | None = None) -> "Figure":
        """Draw "roc", "precision_recall", "calibration", "decision" or "confusion"."""
        if self.evaluation is None:
            raise InputError("A saved model keeps no rows. Plot model.validate(data) instead.")
        both = self.three_classes if kind == "confusion" else None
        return (both or self.evaluation).plot(kind)

    def __repr__(self) -> str:
        tables = {
            f"Validation: {self.scheme}": self.metrics.loc[_HEADLINES],
            "Beside the baselines (accuracy of the likelier outcome)": self.baselines,
        }
        if self.confusion is not None and len(self.confusion) == len(CLASSES):
            tables |= {"Results by calls": self.confusion, "As three classes": self.by_class}
        return as_text(dict(tables), *self.notes)


class Plan(NamedTuple):
    """The outer splits, each with its repeat and its number."""

    scheme: str
    splits: list[tuple[int, int, Split]]
    sites: pd.Index | None = None  # that each split holds out, if it holds out one

    @classmethod
    def of(cls, cohort: Cohort, roles: Roles, folds: int, repeats: int, seed: int) -> "Plan":
        check_whole("folds", folds, 2)
        check_whole("repeats", repeats)
        if roles.time is not None and repeats > 1:
            raise InputError("Splits in time are always the same. Leave repeats= at 1.")
        rounds = [cohort.splits(folds, seed + 1000 * repeat) for repeat in range(repeats)]
        splits = [(r, k, split) for r, found in enumerate(rounds) for k, split in enumerate(found)]
        if not splits or len({y for *_, s in splits for y in np.unique(cohort.y[s.test])}) < 2:
            raise InputError(
                "The rows cannot be split so that both outcomes are held out. time= needs several "
                "dates, with groups that are not all in every period; groups= needs two or more."
            )
        parts = [f"{len(rounds[0])} folds" + f", {repeats} times" * (repeats > 1)]
        parts += [f"forward in {roles.time!r}"] * (roles.time is not None)
        if cohort.groups is not None:
            parts.append(f"grouped by {listed(roles.groups) if roles.groups else 'equal rows'}")
        return cls(", ".join(parts if parts[1:] else [*parts, "stratified"]), splits)

    @classmethod
    def by_site(cls, cohort: Cohort, name: Any) -> "Plan":
        assert cohort.site is not None
        splits = [(0, k, split) for k, split in enumerate(cohort.each_site())]
        if not all(len(split.train) for *_, split in splits):
            raise InputError(
                f"One {name!r} shares every patient of the others, so none is left to train on."
            )
        return cls(
            f"each of {len(splits)} in {name!r} left out in turn", splits, cohort.site.categories
        )

    @property
    def rows(self) -> np.ndarray:
        """The held-out rows, in the data's order."""
        return self.in_order([split.test for *_, split in self.splits])

    def in_order(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Join the values of each split's held-out rows, in the data's order."""
        return np.concatenate(parts)[self._order]

    @property
    def _order(self) -> np.ndarray:
        return np.argsort(np.concatenate([split.test for *_, split in self.splits]), kind="stable")

    def scorer(self, cohort: Cohort) -> Scorer:
        """Score held-out rows in the data's order, resampling groups, or the repeats of one row."""
        rows = self.rows
        cluster = rows if self.splits[-1][0] else None
        if cohort.groups is not None and len(np.unique(cohort.groups[rows])) > 1:
            cluster = cohort.groups[rows]
        fold = self.in_order([np.full(len(split.test), k) for _, k, split in self.splits])
        return Scorer(cohort.y[rows], cluster, None if cohort.time is None else fold)

    def gathered(self, folds: Sequence[Fold]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the splits' predictions, in the data's order, and a row for each split."""
        tables, summaries = zip(*folds, strict=True)
        table = pd.DataFrame(summaries)
        if self.sites is not None:
            table.insert(2, "left_out", self.sites.astype(str))
        return pd.concat(tables).iloc[self._order], table


def held_out(cohort: Cohort, recipe: Recipe, repeat: int, fold: int, split: Split) -> Fold:
    """Run the whole recipe on one split."""
    trained = Trained.on(cohort.rows(split.train), recipe)
    table = trained.predictions(cohort.rows(split.test)).assign(fold=fold, repeat=repeat)
    about = {"repeat": repeat, "fold": fold, "trained": len(split.train)}
    return table, about | summary(trained, table)


def summary(trained: Trained, predictions: pd.DataFrame) -> dict[str, Any]:
    y = predictions["resistant"].to_numpy()
    return {
        "tested": len(y),
        "resistant": int(y.sum()),
        "learner": trained.main.learner.name,
        "threshold": trained.main.threshold,
        "auc": areas(y, predictions["risk"].to_numpy())[0],
    }


def judge(
    scheme: str,
    predictions: pd.DataFrame,
    folds: pd.DataFrame,
    scorer: Scorer,
    seed: int,
    notes: Notes,
    simulated: bool,
) -> RiskValidation:
    """Score held-out predictions. Each call was made at a threshold set without its row."""
    y, risk, calls = (predictions[name].to_numpy() for name in ("resistant", "risk", "call"))
    score = partial(evaluate, cluster=scorer.cluster, seed=seed)
    with one_thread():
        of_risks = of_calls = score(y, risk)
        with quietly():
            if (calls != (risk >= of_risks.threshold)).any():
                of_calls = score(y, calls, n_resamples=400)
            baselines = _baselines(predictions, scorer)
            three = None
            if "result" in predictions:
                three = score(predictions["result"], predictions[["S", "I", "R"]])
                if (predictions["called"] != predictions[["R", "I", "S"]].idxmax(axis=1)).any():
                    called = score(predictions["result"], predictions["called"], n_resamples=400)
                    both = called.metrics.combine_first(three.metrics).loc[three.metrics.index]
                    three = replace(three, metrics=both, confusion=called.confusion)
                three = replace(three, simulated=simulated)
    metrics = of_risks.metrics.copy()
    metrics.loc[_OF_CALLS] = of_calls.metrics.loc[_OF_CALLS]
    if scorer.period is not None:
        pooled, within = metrics.loc["auc", "estimate"], scorer.auc(risk)
        metrics.loc["auc"] = [within, *scorer.limits(risk)]
        if pooled > within + _NOTABLE:
            notes.add(
                "The AUC compares isolates of one period. The curves and other measures pool the "
                f"periods (AUC {pooled:.2f}), and so gain from the trend over time."
            )
    elif (within := folds["auc"].mean()) > metrics.loc["auc", "estimate"] + 2 * _NOTABLE:
        notes.append(
            f"Within folds the AUC averages {within:.2f}. Pooled it is lower, since the models "
            "misjudge how common resistance is in the rows that they have not seen."
        )
    evaluation = replace(
        of_risks, metrics=metrics, confusion=of_calls.confusion, threshold=None, simulated=simulated
    )
    notes += of_risks.notes
    _remark(metrics, folds, notes)
    kept = list(dict.fromkeys(notes))
    return RiskValidation(
        scheme,
        metrics,
        baselines,
        folds,
        kept,
        predictions,
        evaluation,
        three,
        (three or evaluation).confusion,
    )


def _baselines(predictions: pd.DataFrame, scorer: Scorer) -> pd.DataFrame:
    risk = predictions["risk"].to_numpy()
    rows = {"model": scorer.scores("model", risk)}
    for name in ("logistic", "majority"):
        theirs = predictions[name].to_numpy()
        test = scorer.paired(risk, scorer.order(name, theirs))
        rows[name] = scorer.scores(name, theirs) | {"p_value": test["p_value"]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("predictor")


def _remark(metrics: pd.DataFrame, folds: pd.DataFrame, notes: Notes) -> None:
    estimate = metrics["estimate"]
    if len(folds) > 1 and (lacking := int(folds["auc"].isna().sum())):
        notes.add(f"{lacking} of {len(folds)} folds hold one outcome only, so their AUC is NaN.")
    if metrics.loc["auc", "lower"] <= 0.5:
        notes.add("The AUC's interval reaches 0.5: this model is not shown to beat guessing.")
    if estimate["auc"] > 0.999:
        notes.add("The model is all but perfect. Check that no columns together give the answer.")
    shift, lower, upper = metrics.loc["calibration_intercept"]
    if abs(shift) > 0.25 and lower * upper > 0:
        notes.add(
            f"The held-out risks are too {'low' if shift > 0 else 'high'} on the whole "
            f"(calibration intercept {shift:.2f}). Train on recent, local data before using them."
        )
    if estimate["sensitivity"] < 0.5:
        notes.append(
            f"The calls find {estimate['sensitivity']:.0%} of resistant isolates. To find more, "
            "give a lower threshold, or 'balanced'; the risks stay the same."
        )
    if estimate["accuracy"] < estimate["majority_accuracy"]:
        notes.append(
            f"The calls are right for {estimate['accuracy']:.1%} of isolates, and always guessing "
            f"the commoner outcome is right for {estimate['majority_accuracy']:.1%}."
        )
