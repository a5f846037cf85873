"""`compare_learners` and `ablate`: several models on the same folds, with paired tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from operator import call
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, listed, suggestion
from amrstats.errors import InputError
from amrstats.numerics.shares.multiplicity import adjust
from amrstats.parallel import parallel_map
from amrstats.proportions.inputs import as_names
from amrstats.reference.sir import INTERMEDIATE
from amrstats.risk.data.cohort import Cohort, Split
from amrstats.risk.data.predictors import Predictors, Raw
from amrstats.risk.fit.study import Study
from amrstats.risk.fit.training import Pipeline, Recipe, plain_logistic, train
from amrstats.risk.learners import OWN, learner_of
from amrstats.risk.learners.wrapped import USUAL
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Kernels and neighbours grow with the square of the rows.
_QUADRATIC, _MOST_FOR_QUADRATIC = ("svm", "nearest_neighbours"), 10_000

Trainer = Callable[[Cohort], Pipeline]


@dataclass(frozen=True, repr=False)
class RiskComparison:
    """Models scored on the same held-out rows.

    Attributes
    ----------
    table : a row per model: `auc` with `lower` and `upper`, `auprc`, `brier`, `accuracy` (of the
        likelier outcome); the `difference` in AUC from the reference with its limits, its paired
        `p_value` and Holm's `p_adjusted`; and `seconds`
    predictions : the outcome, and each model's held-out risks
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    reference: str
    scheme: str
    notes: list[str]
    simulated: bool = False

    def plot(self) -> "Figure":
        """Draw each model's AUC, and its difference from the reference."""
        from amrstats.plots.risk import comparison_plot
        from amrstats.plots.theme import marked

        return marked(comparison_plot(self.table, self.reference), self.simulated)

    def __repr__(self) -> str:
        shown = self.table.drop(columns=["difference_lower", "difference_upper", "p_value"])
        return as_text({f"{self.scheme}; differences from {self.reference!r}": shown}, *self.notes)


def _held_out(trainer: Trainer, cohort: Cohort, split: Split) -> tuple[np.ndarray, float]:
    start = perf_counter()
    risk = trainer(cohort.rows(split.train)).risk(cohort.raw.rows(split.test))
    return risk, perf_counter() - start


class _Contest:
    """Models on one study's rows and splits."""

    def __init__(self, formula: str, data: pd.DataFrame, options: dict[str, Any]) -> None:
        check_choice("intermediate", options.get("intermediate"), (*INTERMEDIATE, None))
        self.n_jobs = options.pop("n_jobs", None)
        self.study = Study.of(formula, data, **options)
        self.scorer = self.study.plan.scorer(self.study.cohort)
        self.risks: dict[str, np.ndarray] = {}
        self.seconds: dict[str, float] = {}

    def run(self, entries: Mapping[str, Trainer]) -> None:
        """Train each entry on each split, as tasks of one map."""
        cohort, plan = self.study.cohort, self.study.plan
        splits = [split for *_, split in plan.splits]
        tasks = [partial(_held_out, each, cohort, s) for each in entries.values() for s in splits]
        done = iter(parallel_map(call, tasks, n_jobs=self.n_jobs, label="Validating"))
        for name in entries:
            risks, seconds = zip(*(next(done) for _ in splits), strict=True)
            self.risks[name], self.seconds[name] = np.concatenate(risks)[plan.order], sum(seconds)

    def result(self, label: str, reference: str | None) -> RiskComparison:
        orders = {name: self.scorer.order(name, risk) for name, risk in self.risks.items()}
        table = pd.DataFrame.from_dict(
            {name: self._scores(name) for name in self.risks}, orient="index"
        )
        if reference is None:
            table = table.sort_values("auc", ascending=False, kind="stable")
            reference = table.index[0]
        tests = pd.DataFrame.from_dict(
            {
                name: self.scorer.paired(orders[name], orders[reference])
                for name in table.index.drop(reference)
            },
            orient="index",
        )
        tests["p_adjusted"] = adjust(tests["p_value"].to_numpy(float), "holm")
        table = table.join(tests.rename(columns={k: f"difference_{k}" for k in ("lower", "upper")}))
        table.loc[reference, "difference"] = 0.0
        table["seconds"] = pd.Series(self.seconds)
        cohort, plan = self.study.cohort, self.study.plan
        rows = plan.tested[plan.order]
        predictions = pd.DataFrame({"resistant": cohort.y[rows].astype(int)}, cohort.index[rows])
        return RiskComparison(
            table.rename_axis(label).reset_index(),
            predictions.assign(**self.risks),
            reference,
            plan.scheme,
            list(self.study.notes),
            self.study.roles.simulated,
        )

    def _scores(self, name: str) -> dict[str, float]:
        scores = self.scorer.scores(name, self.risks[name])
        lower, upper = self.scorer.limits(self.scorer.order(name, self.risks[name]))
        return {"auc": scores["auc"], "lower": lower, "upper": upper} | scores


def compare_learners(
    formula: str, data: pd.DataFrame, *, learners: Any = None, **options: Any
) -> RiskComparison:
    """Rank learners by their held-out AUC, and test each against the best.

    Parameters
    ----------
    formula, data
        As for `risk_model`.
    learners : list or dict, optional
        Names or scikit-learn classifiers; a dict gives them labels. By default, every installed
        learner of `risk_model` and scikit-learn's usual classifiers.
    **options
        As for `risk_model`, such as `groups=`.

    Returns
    -------
    RiskComparison
        With a plain logistic model and the majority guess as two more rows.

    Examples
    --------
    >>> patients = amr.datasets.example_patients().head(600)
    >>> board = amr.compare_learners("resistant ~ .", patients, learners=["lda"], folds=2)
    >>> sorted(board.table["learner"])
    ['lda', 'majority', 'plain logistic']
    """
    # These are checked against each learner in turn.
    tuning = {name: options.pop(name) for name in ("settings", "tune", "grid") if name in options}
    contest = _Contest(formula, data, options)
    cohort, plan, notes = contest.study.cohort, contest.study.plan, contest.study.notes
    if "learner" in options:
        raise InputError("Name the learners to compare in learners=.")
    if learners is None:
        learners = [name for name in (*OWN, *USUAL) if learner_of(name).installed]
        if len(cohort.y) > _MOST_FOR_QUADRATIC:
            learners = [name for name in learners if name not in _QUADRATIC]
            notes.append(f"{listed(_QUADRATIC)} are slow on so many rows, and left out.")
    entries: dict[str, Trainer] = {}
    for name, choice in _labelled(learners).items():
        own = dict(tuning)
        if isinstance(choice, str) and choice in USUAL and not own.get("grid"):
            own.pop("tune", None)  # these come with no values to search
        entries[name] = partial(train, recipe=replace(contest.study.recipe, learner=choice, **own))
    contest.run(entries | {"plain logistic": partial(_plain, contest.study.recipe)})
    guesses = [np.full(len(split.test), cohort.y[split.train].mean()) for *_, split in plan.splits]
    contest.risks["majority"] = np.concatenate(guesses)[plan.order]
    notes.append(
        "The best of many scores flatters. For an honest one, pass the list as learner= to "
        "risk_model, which chooses inside each fold."
    )
    return contest.result("learner", None)


def _plain(recipe: Recipe, cohort: Cohort) -> Pipeline:
    return plain_logistic(cohort, recipe.encoder(cohort))


def _labelled(learners: Any) -> dict[str, Any]:
    if not isinstance(learners, Mapping):
        choices, learners = learners if isinstance(learners, list | tuple) else [learners], {}
        for choice in choices:
            name = choice if isinstance(choice, str) else type(choice).__name__
            learners[f"{name} {len(learners) + 1}" if name in learners else name] = choice
    if not learners or {"resistant", "majority", "plain logistic"} & set(learners):
        raise InputError("learners= needs one or more, not labelled as the baselines or outcome.")
    return {str(name): choice for name, choice in learners.items()}


def ablate(formula: str, data: pd.DataFrame, feature_groups: Any, **options: Any) -> RiskComparison:
    """Train again without each group of predictors, and test the change in held-out AUC.

    Parameters
    ----------
    formula, data
        As for `risk_model`.
    feature_groups : dict or list
        A label for each list of columns; `*` in a name stands for any text. In a plain list,
        each name is a group. Terms that use a dropped column go with it.
    **options
        As for `risk_model`, such as `learner=`.

    Returns
    -------
    RiskComparison
        The first row drops "nothing". A negative `difference` means that the group helps.

    Examples
    --------
    >>> patients = amr.datasets.example_patients().head(600)
    >>> history = {"history": ["prior_*"]}
    >>> found = amr.ablate("resistant ~ .", patients, history, learner="logistic", folds=2)
    >>> found.table["dropped"].tolist()
    ['nothing', 'history']
    """
    if not isinstance(feature_groups, Mapping):
        feature_groups = {name: name for name in as_names("feature_groups", feature_groups)}
    if not feature_groups or {"nothing", "resistant", "majority"} & set(feature_groups):
        raise InputError('Give feature_groups as in {"history": ["prior_*"], "age": ["age"]}.')
    contest = _Contest(formula, data, options)
    predictors, recipe = contest.study.predictors, contest.study.recipe
    dropped: dict[str, list[int]] = {"nothing": []} | {
        str(label): _terms_using(predictors, as_names("feature_groups", names))
        for label, names in feature_groups.items()
    }
    contest.run(
        {
            label: partial(_without, np.isin(predictors.term_of, terms), terms, recipe)
            for label, terms in dropped.items()
        }
    )
    return contest.result("dropped", "nothing")


def _without(numbers: np.ndarray, terms: list[int], recipe: Recipe, cohort: Cohort) -> Pipeline:
    """Train with these terms blanked. An encoder takes no column that never varies."""
    labels = {term: value for term, value in cohort.raw.labels.items() if term not in terms}
    raw = Raw(np.where(numbers, 0, cohort.raw.numbers), labels)
    return train(replace(cohort, raw=raw), recipe)


def _terms_using(predictors: Predictors, patterns: list[Any]) -> list[int]:
    known, columns = set(predictors.columns), set()
    for pattern in patterns:
        if pattern in known:
            columns.add(pattern)
        elif found := {name for name in known if fnmatchcase(str(name), str(pattern))}:
            columns |= found
        else:
            raise InputError(
                f"{pattern!r} in feature_groups is not among the predictors."
                f"{suggestion(pattern, predictors.columns[:2000])}"
            )
    return [i for i, term in enumerate(predictors.terms) if columns.intersection(term.columns)]
