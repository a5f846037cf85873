"""Everything that is learnt or chosen, from one set of training rows and nothing else."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from amrstats.checks import check_choice, check_whole, listed, suggestion
from amrstats.errors import InputError
from amrstats.evaluation.remedy import FEWEST_TO_SET, threshold_for
from amrstats.numerics.glm.regression import Problem, fit
from amrstats.numerics.shares.roc import Ranking
from amrstats.risk.data.cohort import Cohort
from amrstats.risk.data.predictors import Raw
from amrstats.risk.fit.encoding import Encoder
from amrstats.risk.fit.measures import LOSSES, NAMES, OF_CALLS, Forecast
from amrstats.risk.fit.tuning import search
from amrstats.risk.learners import AUTO, OWN, Learner, Settings, learner_of
from amrstats.risk.learners.linear import Logistic
from amrstats.tables.notes import Notes

INNER_FOLDS = 3
# A model with no skill keeps its order but gives nearly the prevalence; it is never flipped.
_LEAST_SLOPE = 0.01

# From settings to a trained learner, and what to add to its scores to undo oversampling.
Fitter = Callable[[Settings], tuple[Learner, float]]


@dataclass
class Pipeline:
    """A trained learner with its encoder, calibration and threshold."""

    encoder: Encoder
    learner: Learner
    settings: Settings
    intercept: float
    slope: float
    threshold: float
    by_site: np.ndarray | None = None  # each site's own threshold, where sites are compared

    def log_odds(self, raw: Raw) -> np.ndarray:
        return self.intercept + self.slope * self.learner.score(self.encoder(raw))

    def risk(self, raw: Raw) -> np.ndarray:
        return special.expit(self.log_odds(raw))


@dataclass
class Recipe:
    """How to train. See `risk_model` for the options."""

    learner: Any = "auto"
    settings: Mapping[str, Any] | None = None
    tune: str | None = None
    grid: Mapping[str, list[Any]] | None = None
    budget: int = 20
    metric: str = "log_loss"
    threshold: float | str = 0.5
    oversample: bool = False
    winsorise: float = 0.005
    max_features: int = 1500
    seed: int = 0
    start: Pipeline | None = None  # to be fine-tuned
    sensitivity: float | None = None  # sets the threshold, in place of `threshold`
    learners: list[Learner] = field(init=False)

    def __post_init__(self) -> None:
        check_choice("tune", self.tune, (None, "grid", "bayes"))
        check_choice("metric", self.metric, NAMES)
        check_choice("oversample", self.oversample, (False, True))
        check_whole("budget", self.budget)
        check_whole("max_features", self.max_features)
        check_whole("seed", self.seed, 0)
        if not isinstance(self.winsorise, Real) or not 0 <= self.winsorise < 0.5:
            raise InputError("winsorise= is the share cut at each end, from 0 to under 0.5.")
        if self.threshold != "balanced" and not (
            isinstance(self.threshold, Real) and 0 < self.threshold < 1
        ):
            raise InputError(
                f"threshold={self.threshold!r} must be between 0 and 1, or 'balanced'."
            )
        if self.sensitivity is not None and not (
            isinstance(self.sensitivity, Real) and 0 < self.sensitivity < 1
        ):
            raise InputError(f"sensitivity={self.sensitivity!r} must be between 0 and 1.")
        choices = self.learner if isinstance(self.learner, list | tuple) else [self.learner]
        choices = AUTO if choices == ["auto"] else choices
        self.learners = [self.start.learner] if self.start else list(map(learner_of, choices))
        order = {name: place for place, name in enumerate(OWN)}
        self.learners.sort(key=lambda learner: order.get(learner.name, len(order)))
        for learner in self.learners:
            learner.require()
        self._check_settings()

    def _check_settings(self) -> None:
        for given in (self.settings, self.grid):
            if given is not None and not isinstance(given, Mapping):
                raise InputError('Give settings= and grid= as dicts, such as {"max_depth": 3}.')
        names = [*(self.settings or {}), *(self.grid or {})]
        if not self.learners or (names and len(self.learners) > 1):
            raise InputError("Name one learner=, to which settings= and grid= can apply.")
        learner = self.learners[0]
        known = learner.options
        for name in names:
            if name not in known:
                raise InputError(
                    f"{learner.name} has no setting {name!r}.{suggestion(name, known)} It has "
                    f"{listed(known, 20)}."
                )
        lists = (self.grid or {}).values()
        if any(isinstance(v, str) or not np.iterable(v) or not len(v) for v in lists):
            raise InputError('grid= needs a list for each setting, as in {"max_depth": [2, 4]}.')
        if self.tune and not self.grid and not all(each.grid for each in self.learners):
            raise InputError("To tune a scikit-learn classifier, give the values to try in grid=.")

    def say_if_unsavable(self, notes: Notes) -> None:
        if foreign := [learner.name for learner in self.learners if learner.name not in OWN]:
            notes.add(
                f"A model of {listed(foreign)} cannot be saved, since only pickle could store it. "
                f"These learners can: {listed(OWN, 10)}."
            )

    def settled(self, pipeline: Pipeline) -> "Recipe":
        """Return the recipe with the learner and settings that this pipeline came to."""
        recipe = copy(self)
        recipe.learners = [each for each in self.learners if each.name == pipeline.learner.name][:1]
        recipe.settings, recipe.tune, recipe.grid = pipeline.settings, None, None
        return recipe

    def cut(self, y: np.ndarray, risk: np.ndarray) -> float:
        """Return the threshold, given held-out risks."""
        if self.sensitivity is not None:
            return threshold_for(risk[y == 1], self.sensitivity)
        return (
            balanced_threshold(y, risk) if self.threshold == "balanced" else float(self.threshold)
        )

    def encoder(self, cohort: Cohort) -> Encoder:
        if self.start:
            return self.start.encoder
        return Encoder.learn(cohort.raw, cohort.y, self.winsorise, self.max_features)

    def fitter(self, learner: Learner, x: np.ndarray, y: np.ndarray) -> Fitter:
        """Prepare the rows once, for however many settings are tried on them."""
        if y.min() == y.max() or not x.shape[1]:
            prevalence = (y.sum() + 0.5) / (len(y) + 1)
            guess = Logistic.of(np.r_[np.zeros(x.shape[1]), special.logit(prevalence)])
            return lambda _: (guess, 0.0)
        shift = 0.0
        if self.oversample:
            rare = np.flatnonzero(y == (y.mean() < 0.5))
            copies = np.random.default_rng(self.seed).choice(rare, len(y) - 2 * len(rare))
            shift = float(special.logit(y.mean()))
            x, y = np.r_[x, x[copies]], np.r_[y, y[copies]]
        rows = learner.prepared(x, y)

        def trained(settings: Settings) -> tuple[Learner, float]:
            try:
                return learner.fit(rows, y, settings, self.seed), shift
            except (InputError, MemoryError):
                raise
            except Exception as error:  # each library has its own error for a bad setting
                raise InputError(
                    f"{learner.name} could not be trained with {settings}: {str(error)[:300]}"
                ) from error

        return trained


class Trial(NamedTuple):
    """One learner and settings, judged on the inner folds."""

    learner: Learner
    settings: Settings
    intercept: float
    slope: float
    risk: np.ndarray
    losses: np.ndarray
    loss: float


def train(cohort: Cohort, recipe: Recipe) -> Pipeline:
    """Choose, calibrate and set the threshold on inner folds; then fit on all the rows."""
    encoder = recipe.encoder(cohort)
    x, inner = encoder(cohort.raw), _InnerFolds(cohort, recipe)
    if len(np.unique(inner.y)) == 2:
        best = _simplest([inner.tuned(learner, x.shape) for learner in recipe.learners])
        learner, settings, intercept, slope, risk = best[:5]
        threshold = recipe.cut(inner.y, risk)
    else:  # too few groups or dates to split again, so nothing can be chosen
        learner, intercept, slope, risk = recipe.learners[0], 0.0, 1.0, None
        settings = {**learner.defaults, **(recipe.settings or {})}
        given = recipe.threshold != "balanced" and recipe.sensitivity is None
        threshold = float(recipe.threshold if given else cohort.y.mean())
    fitted, shift = recipe.fitter(learner, x, cohort.y)(settings)
    pipeline = Pipeline(encoder, fitted, settings, intercept + slope * shift, slope, threshold)
    if cohort.site is not None and recipe.sensitivity is not None:
        pipeline.by_site = np.full(len(cohort.site.categories), threshold)
        site = cohort.site.codes[inner.rows]
        for code in np.flatnonzero(np.bincount(site, inner.y) >= FEWEST_TO_SET):
            if risk is not None:
                pipeline.by_site[code] = recipe.cut(inner.y[site == code], risk[site == code])
    return pipeline


def train_classes(cohort: Cohort, recipe: Recipe) -> tuple[Pipeline, Pipeline | None]:
    """Train a model of R and, if I is a class, one of I among the rest."""
    main = train(cohort, recipe)
    if cohort.middle is None:
        return main, None
    # A measure of the calls needs both models, so their settings were chosen together.
    recipe = recipe.settled(main) if recipe.metric in OF_CALLS else copy(recipe)
    recipe.threshold = "balanced" if recipe.threshold == "balanced" else 0.5
    recipe.sensitivity = None
    return main, train(cohort.of_middle(), recipe)


def forecast(main: Pipeline, middle: Pipeline | None, raw: Raw) -> Forecast:
    if middle is None:
        return Forecast.of(main.risk(raw), main.threshold)
    return Forecast.of(main.risk(raw), main.threshold, middle.risk(raw), middle.threshold)


def plain_logistic(cohort: Cohort, encoder: Encoder, prior_sd: float = 1.0) -> Pipeline:
    """Train the baseline: barely penalised, with nothing chosen or calibrated."""
    settings = {"penalty": 1 / (prior_sd**2 * len(cohort.y)), "lasso": False}
    fitted = Recipe("logistic").fitter(Logistic(), encoder(cohort.raw), cohort.y)(settings)[0]
    return Pipeline(encoder, fitted, settings, 0.0, 1.0, 0.5)


class _InnerFolds:
    def __init__(self, cohort: Cohort, recipe: Recipe) -> None:
        self.recipe, self.folds, tested = recipe, [], [np.zeros(0, np.intp)]
        for split in cohort.splits(INNER_FOLDS, recipe.seed):
            part = cohort.rows(split.train)
            if part.y.min() < part.y.max():
                encoder = recipe.encoder(part)
                self.folds.append((encoder(part.raw), part, encoder(cohort.raw.rows(split.test))))
                tested.append(split.test)
        self.rows = rows = np.concatenate(tested)
        self.y = cohort.y[rows]
        self.jointly = cohort.middle is not None and recipe.metric in OF_CALLS
        self.truth = cohort.classes[rows] if self.jointly else self.y.astype(np.intp)
        units = rows if cohort.groups is None else cohort.groups[rows]
        self.units = np.unique(units, return_inverse=True)[1]

    def tuned(self, learner: Learner, shape: tuple[int, ...]) -> Trial:
        recipe, trials = self.recipe, []
        fixed = dict(recipe.settings or {})
        of_r = [recipe.fitter(learner, x, part.y) for x, part, _ in self.folds]
        of_i = [
            recipe.fitter(learner, x[part.y == 0], part.classes[part.y == 0].astype(float))
            for x, part, _ in self.folds * self.jointly
        ]

        def loss(settings: Settings) -> float:
            trials.append(
                self._trial(learner, of_r, of_i, {**learner.defaults, **fixed, **settings})
            )
            return trials[-1].loss

        if recipe.tune or recipe.grid:
            grid = recipe.grid or {k: v for k, v in learner.grid.items() if k not in fixed}
            search(loss, grid, recipe.tune or "grid", recipe.budget, recipe.seed)
        else:
            for settings in [{}] if fixed else learner.candidates(*shape):
                loss(settings)
        # Many settings give the same calls, and then the better risks decide.
        return min(trials, key=lambda trial: (trial.loss, trial.losses.mean()))

    def _scores(self, fitters: list[Fitter], settings: Settings) -> np.ndarray:
        scores = []
        for fitter, (*_, held_out) in zip(fitters, self.folds, strict=True):
            fitted, shift = fitter(settings)
            scores.append(fitted.score(held_out) + shift)
        return np.concatenate(scores)

    def _trial(
        self, learner: Learner, of_r: list[Fitter], of_i: list[Fitter], settings: Settings
    ) -> Trial:
        score, metric = self._scores(of_r, settings), self.recipe.metric
        intercept, slope = _calibration(learner, score, self.y, self.units)
        eta = intercept + slope * score
        risk, losses = special.expit(eta), _losses(eta, self.y)
        middle, cut, rest = None, 0.5, self.y == 0
        if of_i and 0 < (y := self.truth[rest]).sum() < len(y):
            score = self._scores(of_i, settings)
            line = _calibration(learner, score[rest], y, self.units[rest])
            middle = special.expit(line[0] + line[1] * score)
            cut = (
                balanced_threshold(y, middle[rest]) if self.recipe.threshold == "balanced" else cut
            )
        elif of_i:
            middle = np.zeros(len(risk))
        threshold = self.recipe.cut(self.y, risk) if metric in OF_CALLS else 0.5
        value = Forecast.of(risk, threshold, middle, cut).score(metric, self.truth)
        return Trial(
            learner, settings, intercept, slope, risk, losses, value if metric in LOSSES else -value
        )


def _losses(log_odds: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(y == 1, -log_odds, log_odds))


def _calibration(
    learner: Learner, score: np.ndarray, y: np.ndarray, units: np.ndarray
) -> tuple[float, float]:
    intercept, slope = _platt(score, y)
    if learner.name not in OWN:
        return intercept, slope
    # These scores are log-odds already. A correction that rests on one or two odd countries would
    # spoil them, so it is shrunk by its uncertainty (James and Stein), each group counting once.
    gain = _losses(score, y) - _losses(intercept + slope * score, y)
    error = np.linalg.norm(np.bincount(units, gain - gain.mean()))
    trust = max(1 - (error / max(gain.sum(), 1e-9)) ** 2, 0)
    return float(trust * intercept), float(1 + trust * (slope - 1))


def _simplest(trials: list[Trial]) -> Trial:
    """Return the first whose log loss is as good as the lowest, for practical purposes."""
    lowest = min(trial.losses.mean() for trial in trials)
    return next(t for t in trials if t.losses.mean() <= lowest + max(0.01 * lowest, 1e-3))


def _platt(score: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Recalibrate with Platt's (1999) softened outcomes, which keep a perfect split finite."""
    positives, negatives = y.sum(), len(y) - y.sum()
    target = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    shrink = max(np.abs(score).max() / 15, 1)  # an SVM's scores have any scale
    # Softened outcomes need no row of each kind: the likelihood takes a share as it is.
    line = fit(Problem.of(np.c_[np.ones(len(y)), score / shrink], target, overdispersed=False))
    if line.converged and not line.aliased.any() and line.coef[1] > _LEAST_SLOPE:
        return float(line.coef[0]), float(line.coef[1] / shrink)
    slope = _LEAST_SLOPE / shrink
    return float(special.logit(y.mean()) - slope * score.mean()), float(slope)


def balanced_threshold(y: np.ndarray, risk: np.ndarray) -> float:
    """Return the threshold at which sensitivity and specificity are closest."""
    values = np.unique(risk)
    cuts = (values[1:] + values[:-1]) / 2 if len(values) > 1 else values
    found, alarms = Ranking(y, risk, np.arange(len(y))).called(cuts)
    return float(cuts[np.abs(found / y.sum() + alarms / (1 - y).sum() - 1).argmin()])
