"""`cross_validate`: how well a model predicts rows that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from amrstats.checks import check_whole
from amrstats.errors import InputError, warn
from amrstats.models.fits import Fit, check_fit
from amrstats.models.results import Regression, predict_rows
from amrstats.models.selection import droppable
from amrstats.numerics.folds import make_folds
from amrstats.numerics.glm import regression
from amrstats.numerics.glm.calibration import Calibration, recalibrate, recalibrate_offset
from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.numerics.glm.regression import Problem
from amrstats.numerics.glm.stepwise import backward
from amrstats.parallel import one_thread, parallel_map


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """Held-out predictions and their scores.

    Attributes
    ----------
    predictions : pandas.DataFrame
        Each row once per repeat, on the data's index: `repeat`, `fold`, the columns of `groups`
        and `balance`, `resistant`, `tested`, `observed` and `estimate`.
    by_repeat : pandas.DataFrame
        The scores of `held_out_metrics`, and `q2_baseline`, for each repeat.
    metrics : pandas.Series
        Their means over the repeats.

    Examples
    --------
    >>> counts = pd.DataFrame({"resistant": [8, 11, 12, 17, 18, 25], "tested": 90})
    >>> fit = amr.bbglm("resistant ~ 1", counts, trials="tested")
    >>> amr.cross_validate(fit, folds=3, repeats=2).by_repeat.index.tolist()
    [1, 2]
    """

    predictions: pd.DataFrame
    by_repeat: pd.DataFrame

    @property
    def metrics(self) -> pd.Series:
        return self.by_repeat.mean().rename("estimate").rename_axis("metric")

    def __repr__(self) -> str:
        scores = self.metrics.to_string(header=False, float_format="{:.4f}".format)
        return f"Cross-validation, mean of {len(self.by_repeat)} repeat(s)\n{scores}"


def cross_validate(
    fit: Fit,
    groups: str | None = None,
    *,
    balance: str | None = None,
    folds: int = 5,
    repeats: int = 5,
    select: bool = False,
    seed: int = 0,
    data: pd.DataFrame | None = None,
    n_jobs: int | None = None,
) -> CrossValidation:
    """Predict each row from a refit without its fold.

    Parameters
    ----------
    fit : Fit
    groups : str, optional
        Rows that share a value stay in one fold. By default the fit's `cluster` or random
        intercept, if it has one.
    balance : str, optional
        A column whose values are spread evenly over the folds. `q2_baseline` is the q² of a
        model with this column alone, since differences between drugs earn much of q².
    folds, repeats : int, default 5
    select : bool, default False
        Run `step` inside each fold. Give the full model: terms chosen on all rows flatter q².
    seed : int, default 0
    data : pandas.DataFrame, optional
        The fitted rows, for a loaded fit.
    n_jobs : int, optional

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> counts = pd.DataFrame({"site": list("abcdef") * 2, "year": range(12), "tested": 90})
    >>> counts["resistant"] = [8, 11, 12, 17, 18, 25, 27, 33, 41, 42, 50, 58]
    >>> fit = amr.bbglm("resistant ~ year", counts, trials="tested")
    >>> bool(amr.cross_validate(fit, groups="site", folds=3).metrics["q2"] > 0.9)
    True
    """
    check_fit(fit, Regression if select else Fit)
    check_whole("folds", folds, 2)
    check_whole("repeats", repeats)
    check_whole("seed", seed, 0)
    sample = fit.sample(data)
    problem, rows = sample.problem, len(sample.index)
    groups = groups or fit.spec.cluster or fit.spec.group
    group, label = (None if name is None else sample.labels(name)[0] for name in (groups, balance))
    # Isolates of a rare outcome are spread over the folds, unless something else is to be.
    mics = problem.family if isinstance(problem.family, Dilutions) else None
    observed = problem.events / problem.trials if mics is None else mics.middle
    strata = observed if label is None and problem.trials.max() == 1 else label
    fold = make_folds(rows, groups=group, balance=strata, folds=folds, repeats=repeats, seed=seed)
    tests = [assigned == k for assigned in fold for k in range(folds)]
    predict: Callable[[Problem, np.ndarray], np.ndarray] = fit.held_out
    if select:
        predict = partial(_select_and_predict, *droppable(fit.spec)[1:], sample.cluster)
    task = partial(_predict_both, predict, problem, *_baseline(problem, label))
    results = parallel_map(task, tests, n_jobs=n_jobs, label="Cross-validating")
    estimates = np.empty((2, repeats, rows))
    for i, (test, result) in enumerate(zip(tests, results, strict=True)):
        estimates[:, i // folds, test] = result
    known = np.isfinite(estimates[0])
    if not known.any(axis=1).all():
        raise InputError(
            "No held-out row can be predicted. If the groups are also a factor in the model, "
            "drop that term or make it a random intercept."
        )
    if not known.all():
        warn(
            f"{(~known).sum():,} of {known.size:,} held-out predictions are left out of the "
            "scores: the other folds lack their level, or the refit did not converge."
        )

    def score(repeat: int) -> dict[str, float]:
        kept = known[repeat]
        seen, w, (model, plain) = observed[kept], problem.weights[kept], estimates[:, repeat, kept]
        plain = np.nan_to_num(plain, nan=np.average(seen, weights=w))
        cluster = None if group is None else group[kept]
        if mics is None:
            scores = held_out_metrics(model, problem.events[kept], problem.trials[kept], w, cluster)
        else:
            own, ones = mics.rows(kept), np.ones((len(w), 1))
            calibration = recalibrate_offset(Problem(ones, own, w, model, ones), cluster)
            scores, plain = _scores(own.as_read(model), seen, w, calibration), own.as_read(plain)
        return scores | {"q2_baseline": _q2(plain, seen, w)}

    table = pd.DataFrame(
        {"repeat": np.repeat(np.arange(repeats), rows) + 1, "fold": fold.ravel() + 1},
        sample.index[np.tile(np.arange(rows), repeats)],
    )
    for name in (name for name in (groups, balance) if name is not None):
        table[name] = np.tile(sample.data[name].to_numpy()[sample.used], repeats)
    if mics is None:
        table["resistant"] = np.tile(problem.events.astype(np.int64), repeats)
        table["tested"] = np.tile(problem.trials.astype(np.int64), repeats)
    table["observed"] = np.tile(observed, repeats)
    table["estimate"] = estimates[0].ravel()
    index = pd.RangeIndex(1, repeats + 1, name="repeat")
    with one_thread():
        return CrossValidation(table, pd.DataFrame(map(score, range(repeats)), index))


def _baseline(problem: Problem, label: np.ndarray | None) -> tuple[Problem, np.ndarray]:
    """Pose the model with only the label on its distinct rows, and say which each row is."""
    label = np.zeros(len(problem.design), int) if label is None else label
    rows = pd.DataFrame({"label": label, **vars(problem.family)})
    kind = rows.groupby(list(rows)).ngroup().to_numpy()
    first = np.unique(kind, return_index=True)[1]
    design, ones = 1.0 * (label[first, None] == np.unique(label)), np.ones(len(first))
    dispersion = np.ones((len(first), int(bool(problem.dispersion.size))))
    return Problem(design, problem.family.rows(first), ones, 0 * ones, dispersion), kind


def _predict_both(
    predict: Callable[[Problem, np.ndarray], np.ndarray],
    problem: Problem,
    baseline: Problem,
    kind: np.ndarray,
    test: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    weights = np.bincount(kind, problem.weights * ~test)
    plain = regression.fit(replace(baseline, weights=weights).rows(weights > 0))
    return predict(problem, test), predict_rows(plain, baseline)[kind[test]]


def _select_and_predict(
    terms: list[list[int]],
    held_by: dict[int, list[int]],
    cluster: np.ndarray | None,
    problem: Problem,
    test: np.ndarray,
) -> np.ndarray:
    left = None if cluster is None or len(np.unique(cluster[~test])) < 2 else cluster[~test]
    chosen = backward(problem.rows(~test), terms, held_by=held_by, cluster=left)
    return predict_rows(chosen.estimate, problem.rows(test).columns(chosen.columns))


def held_out_metrics(
    predicted: np.ndarray,
    events: np.ndarray,
    trials: np.ndarray,
    weights: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
) -> dict[str, float]:
    """Score one repeat's predictions of shares; a row counts the same whatever its trials.

    `q2` is 1 - MSE / variance, and can be negative; `r2` is the squared correlation.
    `intercept`, `slope` and `bias` are those of `recalibrate`, each with a `_se`.
    """
    weights = np.ones(len(events)) if weights is None else weights
    calibration = recalibrate(predicted, events, trials, weights=weights, cluster=cluster)
    return _scores(predicted, events / trials, weights, calibration)


def _scores(
    predicted: np.ndarray, observed: np.ndarray, weights: np.ndarray, calibration: Calibration
) -> dict[str, float]:
    (a, ab), (_, b) = np.cov(observed, predicted, ddof=0, aweights=weights)
    scores = {
        "q2": _q2(predicted, observed, weights),
        "r2": ab * ab / (a * b) if min(a, b) > 1e-24 else np.nan,
        "mse": np.average((observed - predicted) ** 2, weights=weights),
        "mae": np.average(np.abs(observed - predicted), weights=weights),
    }
    for name in ("intercept", "slope", "bias"):
        scores[name], scores[f"{name}_se"] = getattr(calibration, name)
    return {name: float(value) for name, value in scores.items()}


def _q2(predicted: np.ndarray, observed: np.ndarray, weights: np.ndarray) -> float:
    if np.ptp(observed) == 0:
        return np.nan
    spread = weights @ (observed - np.average(observed, weights=weights)) ** 2
    return float(1 - weights @ (observed - predicted) ** 2 / spread)
