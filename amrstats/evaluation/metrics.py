"""Each measure of a model, with its interval."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import special

from amrstats.evaluation.inputs import ScoredSample
from amrstats.numerics.glm.calibration import recalibrate
from amrstats.numerics.shares.grouped import FEW
from amrstats.numerics.shares.intervals import exact_interval, share, t_quantile
from amrstats.numerics.shares.resampling import Statistic, bootstrap, mean_of, stacked
from amrstats.numerics.shares.roc import Ranking

Measure = tuple[float, float, float]  # estimate, lower, upper
UNKNOWN = np.nan, np.nan, np.nan
OF_CLASSES = ["precision", "recall", "f1"]

# Limits are symmetric on the logit of a measure's range, or on its log if it has no top.
_RANGES = {"mcc": (-1, 1), "log_loss": (0, np.inf)}
_SUREST = 1e-9  # a risk of 0 or 1 has no logit


@dataclass
class Scorecard:
    """Collects measures. Those that need resamples wait for `finish`, and then share them."""

    sample: ScoredSample
    level: float
    n_resamples: int
    seed: int
    measures: dict[str, Measure] = field(default_factory=dict)
    _names: list[str] = field(default_factory=list)
    _statistics: list[Statistic] = field(default_factory=list)
    _narrowest: dict[str, np.ndarray] = field(default_factory=dict)

    def add_share(self, name: str, hit: np.ndarray, among: np.ndarray | bool = True) -> None:
        """A share needs no resamples, which would give 20 of 20 an interval of no width."""
        found = self.sample.shares(hit, among)
        lower, upper = found.interval(self.level)
        self.measures[name] = found.estimate[0], lower[0], upper[0]

    def add_class(self, suffix: str, truth: np.ndarray, call: np.ndarray) -> None:
        """Add the measures of calling one class against the rest."""
        self.add_share(f"sensitivity{suffix}", call, truth)
        self.add_share(f"specificity{suffix}", ~call, ~truth)
        self.add_share(f"ppv{suffix}", truth, call)
        self.add_share(f"npv{suffix}", ~truth, ~call)
        # F1 is 2J / (1 + J), where J is the share of agreement among rows that either flags.
        self.add_share(f"f1{suffix}", truth & call, truth | call)
        jaccard = np.array(self.measures[f"f1{suffix}"])
        self.measures[f"f1{suffix}"] = tuple(2 * jaccard / (1 + jaccard))

    def add_agreement(self, call: np.ndarray, n_classes: int) -> None:
        """Add the measures of the whole confusion matrix. Class 0 is S, and the last is R."""
        truth, last = self.sample.truth, n_classes - 1
        self.add_share("accuracy", call == truth)
        self.add_share("majority_accuracy", truth == np.bincount(truth).argmax())
        self.add_share("very_major_error", call == 0, truth == last)
        self.add_share("major_error", call == last, truth == 0)
        if n_classes == 3:
            self.add_share("minor_error", np.abs(call - truth) == 1)
        tables = confusion_of(truth, call, n_classes, self.sample.unit)
        counts = tables(np.ones((1, self.sample.n_units)))[0]
        names, present = ["balanced_accuracy", "mcc"], counts.any(axis=1)
        self._resample(names, lambda weights: _agreement(tables(weights), present))
        if n_classes == 3:
            weighted = [f"{name}_weighted" for name in OF_CLASSES]
            self._resample(weighted, lambda weights: class_scores(tables(weights))[:, -1])
        if counts.min() < FEW:
            # An empty cell is empty in every resample. Jeffreys' posterior lets it fill.
            shapes = (counts + present[:, None] / 2).ravel()
            drawn = np.random.default_rng(self.seed).dirichlet(shapes, self.n_resamples)
            draws = _agreement((drawn * (shapes > 0)).reshape(-1, *counts.shape), present)
            limits = np.quantile(draws, [(1 - self.level) / 2, (1 + self.level) / 2], axis=0)
            self._narrowest |= dict(zip(names, limits.T, strict=True))

    def add_ranking(self, suffix: str, ranking: Ranking) -> None:
        self._resample([f"auc{suffix}", f"auprc{suffix}"], ranking.areas)

    def add_rankings(self, rankings: dict[str, Ranking]) -> None:
        """Add each class against the rest, after their means."""
        names = [f"{area}{suffix}" for suffix in ("", *rankings) for area in ("auc", "auprc")]
        self._resample(names, partial(_mean_areas, list(rankings.values())))

    def add_losses(self, squared_error: np.ndarray, chance_of_truth: np.ndarray) -> None:
        loss = -np.log(np.maximum(chance_of_truth, np.finfo(float).eps))
        self._resample(["brier"], mean_of(squared_error, self.sample.unit))
        self._resample(["log_loss"], mean_of(loss, self.sample.unit))

    def add_calibration(self) -> None:
        """Add the slope and the intercept at slope 1. A resample moves them by one Newton step."""
        truth, risk = self.sample.truth, np.clip(self.sample.score, _SUREST, 1 - _SUREST)
        fit, logit = recalibrate(risk, truth.astype(float)), special.logit(risk)
        line = fit.intercept.estimate + fit.slope.estimate * logit
        for name, coefficient, predictor in (
            ("calibration_slope", fit.slope, line),
            ("calibration_intercept", fit.bias, fit.bias.estimate + logit),
        ):
            self.measures[name] = UNKNOWN
            if np.isfinite(coefficient).all():
                fitted = special.expit(predictor)
                x = np.ones(len(logit))
                if coefficient is fit.slope:
                    x = logit - np.average(logit, weights=fitted * (1 - fitted))
                steps = np.bincount(self.sample.unit, x * (truth - fitted) * coefficient.se**2)
                self._resample([name], partial(_stepped, coefficient.estimate, steps))
                # In small samples the residuals understate the error that the model implies.
                self._narrowest[name] = np.array(coefficient.interval(self.level))

    def finish(self, n_jobs: int | None) -> dict[str, Measure]:
        units, statistic = self.sample.n_units, stacked(self._statistics)
        estimates = statistic(np.ones((1, units)))[0]
        draws = bootstrap(statistic, np.ones(units), self.n_resamples, self.seed, n_jobs)
        for name, estimate, column in zip(self._names, estimates, draws.T, strict=True):
            if not np.isnan(estimate):
                limits = self._limits(name, estimate, standard_error(column, units))
                ends = np.r_[estimate, limits, self._narrowest.get(name, [])]
                self.measures[name] = estimate, ends.min(), ends.max()
        return self.measures

    def _limits(self, name: str, estimate: float, error: float) -> tuple[float, float]:
        t = float(t_quantile(self.level, self.sample.df))
        if name.startswith("calibration"):
            half = t * error if np.isfinite(t) else t
            return estimate - half, estimate + half
        low, high = _RANGES.get(name, (0, 1))
        if name == "brier" and len(self.sample.scores) > 1:
            high = 2
        if np.isinf(t):
            return low, high
        if np.isinf(high):
            factor = np.exp(min(t * error / estimate, 700)) if estimate > 0 else 1.0
            return estimate / factor, estimate * factor
        place = (estimate - low) / (high - low)
        if min(place, 1 - place) < 1e-12:
            # A perfect score is perfect in every resample, so count the cases that it rests on.
            size = self.sample.least_size
            limits = np.array(exact_interval(round(place) * size, size, self.level))
        else:
            half = t * error / (high - low) / (place * (1 - place))
            limits = special.expit(special.logit(place) + np.array([-half, half]))
        return tuple(low + (high - low) * limits)

    def _resample(self, names: list[str], statistic: Statistic) -> None:
        self.measures |= dict.fromkeys(names, UNKNOWN)
        self._names += names
        self._statistics.append(statistic)


def confusion_of(truth: np.ndarray, call: np.ndarray, size: int, unit: np.ndarray) -> Statistic:
    """Return the table of classes by calls, as a function of the units' weights."""
    cell = (unit * size + truth) * size + call
    cells = np.bincount(cell, minlength=(unit.max() + 1) * size**2).reshape(-1, size, size)
    return partial(np.tensordot, b=cells.astype(float), axes=1)


def class_scores(tables: np.ndarray) -> np.ndarray:
    """Return precision, recall and F1 for each class of confusion tables, then their weighted mean.

    The weights are the classes' isolates. As in scikit-learn, a class never called has precision 0.

    >>> class_scores(np.array([[3, 1], [0, 4]]))[:, 0]
    array([1. , 0.8, 0.9])
    """
    right, true, called = tables.diagonal(0, -2, -1), tables.sum(-1), tables.sum(-2)
    parts = share(right, called), share(right, true), share(2 * right, true + called)
    scores = np.nan_to_num(np.stack(parts, axis=-1))
    weights = (true / true.sum(-1, keepdims=True))[..., None]
    return np.concatenate([scores, (weights * scores).sum(-2, keepdims=True)], axis=-2)


def standard_error(draws: np.ndarray, n_units: int) -> float:
    """Return the spread of the resamples that have a value; one that lacks a class has none."""
    draws = draws[~np.isnan(draws)]
    return float(draws.std(ddof=1) * np.sqrt(n_units / max(n_units - 1, 1)))


def _stepped(estimate: float, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return estimate + weights @ steps - steps.sum()


def _mean_areas(rankings: list[Ranking], weights: np.ndarray) -> np.ndarray:
    areas = [ranking.areas(weights) for ranking in rankings]
    present = [a for a, ranking in zip(areas, rankings, strict=True) if len(ranking.positives)]
    return np.hstack([np.mean(present, axis=0), *areas])


def _agreement(tables: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return the balanced accuracy and Matthews' correlation, in Gorodkin's general form."""
    right, true, called = tables.diagonal(0, 1, 2), tables.sum(2), tables.sum(1)
    total = true.sum(1)
    spread = (total**2 - np.vecdot(true, true)) * (total**2 - np.vecdot(called, called))
    mcc = share(right.sum(1) * total - np.vecdot(true, called), np.sqrt(np.maximum(spread, 0)))
    return np.c_[share(right, true)[:, present | (len(present) == 2)].mean(1), mcc]
