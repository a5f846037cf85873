"""`evaluate`: how good is this model?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, check_choice, check_level, check_whole, first_rows, listed
from amrstats.errors import InputError
from amrstats.evaluation.inputs import (
    ScoredSample,
    Values,
    are_calls,
    are_probabilities,
    as_scores,
    check_not_percent,
    check_threshold,
    holds_calls,
    side_by_side,
)
from amrstats.evaluation.metrics import OF_CLASSES, UNKNOWN, Scorecard, class_scores
from amrstats.numerics.shares.intervals import share
from amrstats.numerics.shares.roc import Ranking
from amrstats.reference.sir import as_calls, as_resistant
from amrstats.tables.notes import Notes, is_simulated
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CURVES = ("roc", "precision_recall", "calibration", "decision")
_CLASSES = ["S", "I", "R"]
_FOR_RISKS = ("brier", "log_loss", "calibration_slope", "calibration_intercept")


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` found.

    Attributes
    ----------
    metrics : estimate, lower, upper, indexed by metric
    confusion : counts, the laboratory's result by row and the call by column; None without calls
    roc, precision_recall, calibration, decision : the curves as tables; with three classes, of R
        against the rest
    """

    metrics: pd.DataFrame
    confusion: pd.DataFrame | None
    threshold: float | None
    n: int
    positives: int
    level: float
    intermediate: str | None
    notes: list[str]
    _resistance: ScoredSample
    simulated: bool = False

    @property
    def by_class(self) -> pd.DataFrame:
        """Precision, recall and F1 by class and weighted, beside the majority guess."""
        if self.confusion is None:
            raise InputError(
                "Scores by class need calls.", "Pass threshold= to evaluate.", code="threshold"
            )
        return by_class(self.confusion)

    @cached_property
    def roc(self) -> pd.DataFrame:
        thresholds = np.r_[np.inf, np.unique(self._resistance.score)[::-1]]
        hits, alarms = self._resistance.ranking.called(thresholds)
        return pd.DataFrame(
            {
                "threshold": thresholds,
                "sensitivity": share(hits, hits[-1]),
                "specificity": 1 - share(alarms, alarms[-1]),
            }
        )

    @cached_property
    def precision_recall(self) -> pd.DataFrame:
        thresholds = np.unique(self._resistance.score)[::-1]
        hits, alarms = self._resistance.ranking.called(thresholds)
        return pd.DataFrame(
            {
                "threshold": thresholds,
                "recall": share(hits, hits[-1]),
                "precision": hits / (hits + alarms),
            }
        )

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The share resistant in up to ten bins of equal count. Equal risks share a bin."""
        sample, risk = self._resistance, self._risks()
        bins = int(np.clip(len(risk) // 20, 2, 10))
        edges = np.unique(risk)
        if len(edges) > bins:
            shares = np.arange(1, bins + 1) / bins
            edges = np.unique(np.quantile(risk, shares, method="inverted_cdf"))
        found = sample.shares(sample.truth == 1, True, np.searchsorted(edges, risk))
        lower, upper = found.interval(self.level)
        return pd.DataFrame(
            {
                "predicted": found.total(risk) / found.n,
                "tested": found.n.astype(int),
                "resistant": found.k.astype(int),
                "observed": found.estimate,
                "lower": lower,
                "upper": upper,
            }
        )

    @cached_property
    def decision(self) -> pd.DataFrame:
        """Vickers and Elkin's net benefit of acting on risks at or above each threshold."""
        thresholds, size = np.arange(1, 100) / 100, len(self._risks())
        hits, alarms = self._resistance.ranking.called(thresholds)
        odds, resistant = thresholds / (1 - thresholds), self.positives / size
        return pd.DataFrame(
            {
                "threshold": thresholds,
                "net_benefit": (hits - alarms * odds) / size,
                "act_on_all": resistant - (1 - resistant) * odds,
                "act_on_none": 0.0,
            }
        )

    def _risks(self) -> np.ndarray:
        if not are_probabilities(self._resistance.score):
            raise InputError("This curve needs risks from 0 to 1. Calibrate the scores first.")
        return self._resistance.score

    def plot(self, kind: str | None = None) -> "Figure":
        """Draw "roc", "precision_recall", "calibration", "decision" or "confusion".

        By default, each curve that the scores allow; for calls, the confusion matrix.
        """
        from amrstats.plots.performance import confusion_plot, curves_plot
        from amrstats.plots.theme import marked

        check_choice("kind", kind, (None, *CURVES, "confusion"))
        score = self._resistance.score
        if kind == "confusion" or (kind is None and are_calls(score)):
            if self.confusion is None:
                raise InputError("A confusion matrix needs calls. Pass threshold= to evaluate.")
            return marked(confusion_plot(self.confusion), self.simulated)
        kinds = [kind] if kind else CURVES if are_probabilities(score) else CURVES[:2]
        return marked(curves_plot({name: getattr(self, name) for name in kinds}), self.simulated)

    def __repr__(self) -> str:
        title = f"{self.n:,} isolates, {self.positives:,} resistant; {self.level:.0%} intervals"
        calls = "Calls" if self.threshold is None else f"Calls, R at {self.threshold:g} or more"
        return as_text({title: self.metrics, calls: self.confusion}, *self.notes)


def evaluate(
    truth: Values,
    score: Values,
    *,
    threshold: float | None = None,
    cluster: Values = None,
    level: float = 0.95,
    intermediate: str | None = None,
    n_resamples: int = 1000,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Judge a model's scores against the laboratory's results.

    Parameters
    ----------
    truth : Series, array or list
        0/1, True/False or S/I/R.
    score : Series, array, list or DataFrame
        Held-out risks, any numbers that rise with resistance, or calls. S/I/R calls, or a
        DataFrame of probabilities with columns S, I and R, are judged as three classes.
    threshold : float, optional
        Scores at or above it are called resistant. For risks the default is 0.5.
    cluster : Series, array or list, optional
        Each row's patient, hospital or study. Whole clusters are resampled.
    level : float, default 0.95
        Confidence level.
    intermediate : {"susceptible", "resistant", "drop"}, optional
        How I and SDD count when there are two classes; "susceptible" by default. Giving it
        reduces S/I/R calls to two classes.
    n_resamples, seed, n_jobs : int
        For the bootstrap.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> found = amr.evaluate([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.4, 0.7, 0.9])
    >>> found.metrics.loc[["auc", "very_major_error"], "estimate"].round(2).tolist()
    [0.89, 0.33]
    """
    check_level(level)
    check_whole("n_resamples", n_resamples, 100)
    check_whole("seed", seed, 0)
    if threshold is not None:
        check_threshold("threshold=", threshold)
    simulated = is_simulated(truth, score)
    given, notes = side_by_side(truth=truth, score=score, cluster=cluster), Notes()
    truth, score, cluster = given["truth"], given["score"], given.get("cluster")

    call: np.ndarray | None
    if intermediate is None and threshold is None and _has_three_classes(truth, score):
        sample = ScoredSample.of(_class_numbers(truth), _class_chances(score), cluster, notes)
        card, classes = Scorecard(sample, level, n_resamples, seed), _CLASSES
        call = _score_three_classes(card)
    else:
        intermediate = intermediate or "susceptible"
        scores = [as_scores(score, intermediate)]
        sample = ScoredSample.of(as_resistant(truth, intermediate), scores, cluster, notes)
        card, classes = Scorecard(sample, level, n_resamples, seed), ["S", "R"]
        if threshold is None and are_probabilities(sample.score):
            threshold = 0.5
        call = _score_two_classes(card, threshold, notes)

    counts = np.bincount(sample.truth, minlength=len(classes))
    if not counts.all():
        lacking = " or ".join(name for name, n in zip(classes, counts, strict=True) if not n)
        notes.add(f"No isolate is {lacking}, so the measures that need one are NaN.")
    measures = card.finish(n_jobs)
    metrics = pd.DataFrame(
        list(measures.values()), pd.Index(measures, name="metric"), ["estimate", "lower", "upper"]
    )
    resistant = (sample.truth == len(classes) - 1).astype(np.intp)
    return Evaluation(
        metrics,
        None if call is None else _confusion(sample.truth, call, classes),
        threshold,
        len(resistant),
        int(counts[-1]),
        level,
        intermediate,
        list(notes),
        replace(sample, truth=resistant, scores=sample.scores[-1:]),
        simulated,
    )


def _score_two_classes(card: Scorecard, threshold: float | None, notes: Notes) -> np.ndarray | None:
    truth, score = card.sample.truth, card.sample.score
    card.add_ranking("", card.sample.ranking)
    card.measures |= dict.fromkeys(_FOR_RISKS, UNKNOWN)
    if not are_probabilities(score):
        notes.add("The scores are not risks from 0 to 1: they have no calibration or losses.")
    elif are_calls(score):
        card.add_share("brier", score != truth)
    else:
        chance = np.where(truth == 1, score, 1 - score)
        if ruled_out := np.count_nonzero(chance == 0):
            notes.add(f"{ruled_out:,} result(s) had been given no chance, and weigh on log_loss.")
        card.add_losses((1 - chance) ** 2, chance)
        if 0 < truth.sum() < len(truth):
            card.add_calibration()
    if threshold is None:
        return None
    check_not_percent(threshold, score)
    call = score >= threshold
    card.add_class("", truth == 1, call)
    card.add_agreement(call.astype(np.intp), 2)
    return call


def _score_three_classes(card: Scorecard) -> np.ndarray:
    truth, chances, unit = card.sample.truth, card.sample.scores, card.sample.unit
    if not are_calls(chances):
        card.add_rankings(
            {f"_{name}": Ranking(truth == c, chances[c], unit) for c, name in enumerate(_CLASSES)}
        )
        errors = chances - (truth == np.arange(3)[:, None])
        card.add_losses((errors**2).sum(0), chances[truth, np.arange(len(truth))])
    call = 2 - chances[::-1].argmax(0)  # a tie goes to the more resistant call
    card.add_agreement(call, 3)
    for c, name in enumerate(_CLASSES):
        card.add_class(f"_{name}", truth == c, call == c)
    return call


def _has_three_classes(truth: pd.Series, score: pd.Series | pd.DataFrame) -> bool:
    if isinstance(score, pd.DataFrame):
        return True
    both = truth, score
    return all(map(holds_calls, both)) and any(as_calls(x).isin(["I", "SDD"]).any() for x in both)


def _class_numbers(calls: pd.Series) -> np.ndarray:
    """Return 0 for S, 1 for I or SDD, and 2 for R."""
    if not holds_calls(calls):
        raise InputError(f"With three classes, column {calls.name!r} must hold S, I or R.")
    return as_resistant(calls, "resistant") + as_resistant(calls, "susceptible")


def _class_chances(score: pd.Series | pd.DataFrame) -> list[np.ndarray]:
    if isinstance(score, pd.Series):
        numbers = _class_numbers(score)
        return [np.where(np.isnan(numbers), np.nan, numbers == c) for c in range(3)]
    names = as_calls(pd.Series(score.columns)).tolist()
    if len(names) != 3 or set(names) != set(_CLASSES):
        raise InputError(
            f"A table of scores needs the columns S, I and R, not {listed(score.columns)}. "
            "For two classes, pass the one column that holds the probability of resistance."
        )
    chances = np.array([as_numbers(score.iloc[:, names.index(name)]) for name in _CLASSES])
    total = chances.sum(0)
    if (bad := (np.abs(total - 1) > 0.02) | (chances < 0).any(0)).any():
        raise InputError(
            "The probabilities of S, I and R must be 0 or more and sum to 1; the sums are "
            f"{first_rows(pd.Series(total, score.index)[bad])}."
        )
    return list(chances / total)


def by_class(confusion: pd.DataFrame) -> pd.DataFrame:
    counts = confusion.to_numpy()
    isolates = counts.sum(axis=1)
    guessed = np.outer(isolates, np.arange(len(counts)) == isolates.argmax())
    table = pd.DataFrame(
        np.hstack([class_scores(counts), class_scores(guessed)]),
        pd.Index([*confusion.index, "weighted"], name="class"),
        [*OF_CLASSES, *(f"majority_{name}" for name in OF_CLASSES)],
    )
    table.insert(0, "isolates", [*isolates, isolates.sum()])
    return table


def _confusion(truth: np.ndarray, call: np.ndarray, classes: list[str]) -> pd.DataFrame:
    size = len(classes)
    counts = np.bincount(truth * size + call, minlength=size**2).reshape(size, size)
    return pd.DataFrame(counts, pd.Index(classes, name="result"), pd.Index(classes, name="call"))
