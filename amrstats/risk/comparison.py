"""`compare_learners` and `ablate`: several models on the same folds, with paired tests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, listed, suggestion
from amrstats.errors import InputError
from amrstats.numerics.multiplicity import adjust
from amrstats.proportions.inputs import Notes, as_names
from amrstats.proportions.printing import as_text
from amrstats.reference.sir import INTERMEDIATE
from amrstats.risk.cohort import Cohort, prepare
from amrstats.risk.learners import OWN, learner_of
from amrstats.risk.learners.wrapped import USUAL
from amrstats.risk.predictors import Predictors, Raw
from amrstats.risk.training import Recipe
from amrstats.risk.validation import Plan, held_out

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Kernels and neighbours grow with the square of the rows.
_QUADRATIC, _MOST_FOR_QUADRATIC = ("svm", "nearest_neighbours"), 10_000


@dataclass(frozen=True, repr=False)
class Comparison:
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


class _Contest:
    """One cohort and one set of folds, on which models are entered one by one."""

    def __init__(self, formula: str, data: pd.DataFrame, options: dict[str, Any]) -> None:
        roles = {k: options.pop(k) for k in ("groups", "time", "allow") if k in options}
        intermediate = options.pop("intermediate", "susceptible")
        check_choice("intermediate", intermediate, INTERMEDIATE)
        folds, repeats = options.pop("folds", 5), options.pop("repeats", 1)
        self.n_jobs, self.options, self.notes = options.pop("n_jobs", None), options, Notes()
        found, self.predictors, self.cohort = prepare(
            formula, data, self.notes, intermediate=intermediate, **roles
        )
        self.simulated = found.simulated
        self.plan = Plan.of(self.cohort, found, folds, repeats, options.get("seed", 0))
        self.scorer = self.plan.scorer(self.cohort)
        self.risks: dict[str, np.ndarray] = {}
        self.seconds: dict[str, float] = {}

    def enter(self, name: str, recipe: Recipe, cohort: Cohort | None = None) -> pd.DataFrame:
        start = perf_counter()
        predictions = held_out(cohort or self.cohort, recipe, self.plan, self.n_jobs)[0]
        self.risks[name], self.seconds[name] = (
            predictions["risk"].to_numpy(),
            perf_counter() - start,
        )
        self.truth = predictions["resistant"]
        return predictions

    def result(self, label: str, reference: str | None) -> Comparison:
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
        predictions = self.truth.to_frame().assign(**self.risks)
        table = table.rename_axis(label).reset_index()
        return Comparison(
            table, predictions, reference, self.plan.scheme, list(self.notes), self.simulated
        )

    def _scores(self, name: str) -> dict[str, float]:
        scores = self.scorer.scores(name, self.risks[name])
        lower, upper = self.scorer.limits(self.scorer.order(name, self.risks[name]))
        return {"auc": scores["auc"], "lower": lower, "upper": upper} | scores


def compare_learners(
    formula: str, data: pd.DataFrame, *, learners: Any = None, **options: Any
) -> Comparison:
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
    Comparison
        With a plain logistic model and the majority guess as two more rows.

    Examples
    --------
    >>> patients = amr.datasets.example_patients().head(600)
    >>> board = amr.compare_learners("resistant ~ .", patients, learners=["lda"], folds=2)
    >>> sorted(board.table["learner"])
    ['lda', 'majority', 'plain logistic']
    """
    contest = _Contest(formula, data, options)
    if learners is None:
        learners = [name for name in (*OWN, *USUAL) if learner_of(name).installed]
        if len(contest.cohort.y) > _MOST_FOR_QUADRATIC:
            learners = [name for name in learners if name not in _QUADRATIC]
            contest.notes.append(f"{listed(_QUADRATIC)} are slow on so many rows, and left out.")
    recipes = {}
    for name, choice in _labelled(learners).items():
        own = dict(options)
        if isinstance(choice, str) and choice in USUAL and not own.get("grid"):
            own.pop("tune", None)  # these come with no values to search
        recipes[name] = Recipe(choice, **own)
    for name, recipe in recipes.items():
        predictions = contest.enter(name, recipe)
    contest.risks["plain logistic"] = predictions["logistic"].to_numpy()
    contest.risks["majority"] = predictions["majority"].to_numpy()
    contest.notes.append(
        "The best of many scores flatters. For an honest one, pass the list as learner= to "
        "risk_model, which chooses inside each fold."
    )
    return contest.result("learner", None)


def _labelled(learners: Any) -> dict[str, Any]:
    if not isinstance(learners, Mapping):
        choices, learners = learners if isinstance(learners, list | tuple) else [learners], {}
        for choice in choices:
            name = choice if isinstance(choice, str) else type(choice).__name__
            learners[f"{name} {len(learners) + 1}" if name in learners else name] = choice
    if not learners or {"resistant", "majority", "plain logistic"} & set(learners):
        raise InputError("learners= needs one or more, not labelled as the baselines or outcome.")
    return {str(name): choice for name, choice in learners.items()}


def ablate(formula: str, data: pd.DataFrame, feature_groups: Any, **options: Any) -> Comparison:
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
    Comparison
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
    dropped = {
        str(label): _terms_using(contest.predictors, as_names("feature_groups", names))
        for label, names in feature_groups.items()
    }
    recipe, raw = Recipe(**options), contest.cohort.raw
    contest.enter("nothing", recipe)
    for label, terms in dropped.items():
        numbers = raw.numbers[:, ~np.isin(contest.predictors.term_of, terms)]
        labels = {term: value for term, value in raw.labels.items() if term not in terms}
        contest.enter(label, recipe, replace(contest.cohort, raw=Raw(numbers, labels)))
    return contest.result("dropped", "nothing")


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
