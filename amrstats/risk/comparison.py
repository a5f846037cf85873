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

from amrstats.checks import listed, suggestion
from amrstats.errors import InputError
from amrstats.evaluation.auc import paired_test
from amrstats.evaluation.metrics import standard_error
from amrstats.numerics.shares.intervals import t_quantile
from amrstats.numerics.shares.multiplicity import adjust
from amrstats.numerics.shares.resampling import bootstrap, stacked
from amrstats.parallel import parallel_map
from amrstats.proportions.inputs import as_names
from amrstats.risk.data.cohort import Cohort, Split
from amrstats.risk.data.predictors import Predictors, Raw
from amrstats.risk.fit.measures import LOSSES, NAMES, Forecast
from amrstats.risk.fit.scoring import PAIRED
from amrstats.risk.fit.study import Study
from amrstats.risk.fit.training import Recipe, forecast, plain_logistic, train_classes
from amrstats.risk.learners import OWN, learner_of
from amrstats.risk.learners.wrapped import USUAL
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Kernels and neighbours grow with the square of the rows.
_QUADRATIC, _MOST_FOR_QUADRATIC = ("svm", "nearest_neighbours"), 10_000

_RESAMPLES = 1000
_TESTS = ["lower", "upper", "difference", "difference_lower", "difference_upper", "p_value"]

Trainer = Callable[[Cohort, Raw], Forecast]  # from training rows to a forecast for others


@dataclass(frozen=True, repr=False)
class RiskComparison:
    """Models scored on the same held-out rows.

    Attributes
    ----------
    table : a row per model: the `metric` with its `lower` and `upper`, then the other measures;
        its `difference` from the reference with limits, the paired `p_value` and Holm's
        `p_adjusted`; and `seconds`
    predictions : the outcome, and each model's held-out risks
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    reference: str
    scheme: str
    notes: list[str]
    simulated: bool = False
    metric: str = "auc"

    def plot(self) -> "Figure":
        """Draw each model's score, and its difference from the reference."""
        from amrstats.plots.risk import comparison_plot
        from amrstats.plots.theme import marked

        return marked(
            comparison_plot(self.table, self.reference, NAMES[self.metric]), self.simulated
        )

    def __repr__(self) -> str:
        hidden = [
            "difference_lower",
            "difference_upper",
            "p_value",
            *set(NAMES) - {"auc", self.metric},
        ]
        title = f"{self.scheme}; differences in {NAMES[self.metric]} from {self.reference!r}"
        return as_text({title: self.table.drop(columns=hidden)}, *self.notes)


def _held_out(trainer: Trainer, cohort: Cohort, split: Split) -> tuple[Forecast, float]:
    start = perf_counter()
    return trainer(cohort.rows(split.train), cohort.raw.rows(split.test)), perf_counter() - start


class _Contest:
    """Models on one study's rows and splits."""

    def __init__(self, formula: str, data: pd.DataFrame, options: dict[str, Any]) -> None:
        self.n_jobs, self.metric = options.pop("n_jobs", None), options.get("metric", "auc")
        self.study = Study.of(formula, data, **options)
        cohort, plan = self.study.cohort, self.study.plan
        self.scorer, self.rows = plan.scorer(cohort), plan.rows
        self.truth = cohort.classes[self.rows]
        self.forecasts: dict[str, Forecast] = {}
        self.seconds: dict[str, float] = {}

    def run(self, entries: Mapping[str, Trainer]) -> None:
        """Train each entry on each split, as tasks of one map."""
        cohort, plan = self.study.cohort, self.study.plan
        splits = [split for *_, split in plan.splits]
        tasks = [partial(_held_out, each, cohort, s) for each in entries.values() for s in splits]
        done = iter(parallel_map(call, tasks, n_jobs=self.n_jobs, label="Validating"))
        for name in entries:
            parts, seconds = zip(*(next(done) for _ in splits), strict=True)
            joined = map(plan.in_order, zip(*parts, strict=True))
            self.forecasts[name], self.seconds[name] = Forecast(*joined), sum(seconds)

    def result(self, label: str, reference: str | None) -> RiskComparison:
        table = pd.DataFrame({name: self._scores(name) for name in self.forecasts}).T
        if reference is None:
            table = table.sort_values(self.metric, ascending=self.metric in LOSSES, kind="stable")
            reference = table.index[0]
        tests = (self._by_delong if self.metric == "auc" else self._by_bootstrap)(reference)
        tests.loc[reference, "difference":] = [0.0, np.nan, np.nan, np.nan]
        tests["p_adjusted"] = adjust(tests["p_value"].to_numpy(float), "holm")
        first = [self.metric, "lower", "upper"]
        table = table.join(tests).assign(seconds=pd.Series(self.seconds))
        table = table[[*first, *table.columns.drop(first)]]
        cohort, plan = self.study.cohort, self.study.plan
        outcome = {"resistant": cohort.y[self.rows].astype(int)}
        risks = {name: found.risk for name, found in self.forecasts.items()}
        return RiskComparison(
            table.rename_axis(label).reset_index(),
            pd.DataFrame(outcome | risks, cohort.index[self.rows]),
            reference,
            plan.scheme,
            list(self.study.notes),
            self.study.roles.simulated,
            self.metric,
        )

    def _ranked(self, name: str, metric: str) -> Forecast:
        found = self.forecasts[name]
        if metric not in ("auc", "auprc"):
            return found
        return found._replace(
            chances=np.c_[found.chances[:, :-1], self.scorer.order(name, found.risk)]
        )

    def _scores(self, name: str) -> dict[str, float]:
        scores = {metric: self._ranked(name, metric).score(metric, self.truth) for metric in NAMES}
        return scores | {"auc": self.scorer.auc(self._ranked(name, "auc").risk)}

    def _by_delong(self, reference: str) -> pd.DataFrame:
        orders = {name: self._ranked(name, "auc").risk for name in self.forecasts}
        rows = [
            [*self.scorer.limits(order), *self.scorer.paired(order, orders[reference]).values()]
            for order in orders.values()
        ]
        return pd.DataFrame(rows, list(orders), _TESTS)

    def _by_bootstrap(self, reference: str) -> pd.DataFrame:
        """Resample the same rows, or groups, for every model."""
        metric, cluster, names = self.metric, self.scorer.cluster, list(self.forecasts)
        unit = np.arange(len(self.truth)) if cluster is None else pd.factorize(cluster)[0]
        each = [self._ranked(name, metric).statistic(metric, self.truth, unit) for name in names]
        units, own = int(unit.max()) + 1, names.index(reference)
        estimates = stacked(each)(np.ones((1, units)))[0]
        seed, top = self.study.recipe.seed, np.inf if metric in LOSSES else 1
        draws = bootstrap(stacked(each), np.ones(units), _RESAMPLES, seed, self.n_jobs).T
        rows = []
        for estimate, drawn in zip(estimates, draws, strict=True):
            half = t_quantile(0.95, units - 1) * standard_error(drawn, units)
            error = standard_error(drawn - draws[own], units)
            test = paired_test(estimate - estimates[own], error, units - 1)
            rows.append(
                [max(estimate - half, 0), min(estimate + half, top), *map(test.get, PAIRED)]
            )
        return pd.DataFrame(rows, names, _TESTS, float)


def compare_learners(
    formula: str, data: pd.DataFrame, *, learners: Any = None, **options: Any
) -> RiskComparison:
    """Rank learners by their held-out score, and test each against the best.

    Parameters
    ----------
    formula, data
        As for `risk_model`.
    learners : list or dict, optional
        Names or scikit-learn classifiers; a dict gives them labels. By default, every installed
        learner of `risk_model` and scikit-learn's usual classifiers.
    **options
        As for `risk_model`, such as `groups=`. A `metric` is both tuned for and tested; by default
        the AUC is tested.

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
    cohort, notes = contest.study.cohort, contest.study.notes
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
        entries[name] = partial(_trained, replace(contest.study.recipe, learner=choice, **own))
    contest.run(
        entries | {"plain logistic": partial(_plain, contest.study.recipe), "majority": _majority}
    )
    notes.append(
        "The best of many scores flatters. For an honest one, pass the list as learner= to "
        "risk_model, which chooses inside each fold."
    )
    return contest.result("learner", None)


def _trained(recipe: Recipe, cohort: Cohort, new: Raw) -> Forecast:
    return forecast(*train_classes(cohort, recipe), new)


def _plain(recipe: Recipe, cohort: Cohort, new: Raw) -> Forecast:
    encoder = recipe.encoder(cohort)
    middle = None if cohort.middle is None else plain_logistic(cohort.of_middle(), encoder)
    return forecast(plain_logistic(cohort, encoder), middle, new)


def _majority(cohort: Cohort, new: Raw) -> Forecast:
    shares = np.bincount(cohort.classes, minlength=2 + (cohort.middle is not None)) / len(cohort.y)
    rows = len(new.numbers)
    return Forecast(np.tile(shares, (rows, 1)), np.full(rows, shares.argmax()))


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
    """Train again without each group of predictors, and test the change in held-out score.

    Parameters
    ----------
    formula, data
        As for `risk_model`.
    feature_groups : dict or list
        A label for each list of columns; `*` in a name stands for any text. In a plain list,
        each name is a group. Terms that use a dropped column go with it.
    **options
        As for `risk_model`, such as `learner=`. A `metric` is both tuned for and tested; by default
        the AUC is tested.

    Returns
    -------
    RiskComparison
        The first row drops "nothing". A group helps if its `difference` is negative or, for a
        loss, positive.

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


def _without(
    numbers: np.ndarray, terms: list[int], recipe: Recipe, cohort: Cohort, new: Raw
) -> Forecast:
    """Train with these terms blanked. An encoder takes no column that never varies."""
    labels = {term: value for term, value in cohort.raw.labels.items() if term not in terms}
    raw = cohort.raw._replace(numbers=np.where(numbers, 0, cohort.raw.numbers), labels=labels)
    return _trained(recipe, replace(cohort, raw=raw), new)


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
