"""`compare_auc`: does one model rank the same isolates better than another?"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import check_choice, check_level, check_whole
from amrstats.errors import InputError
from amrstats.evaluation.inputs import ScoredSample, Values, as_scores, side_by_side
from amrstats.evaluation.metrics import standard_error
from amrstats.numerics.shares.intervals import t_quantile
from amrstats.numerics.shares.resampling import bootstrap
from amrstats.numerics.shares.roc import Ranking
from amrstats.reference.sir import as_resistant
from amrstats.tables.notes import Notes, is_simulated, mark

_NO_ERROR = 1e-12


def compare_auc(
    truth: Values,
    score_a: Values,
    score_b: Values,
    *,
    method: str = "delong",
    cluster: Values = None,
    level: float = 0.95,
    intermediate: str = "susceptible",
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test the difference between two models' AUCs on the same isolates.

    Parameters
    ----------
    truth : Series, array or list
        0/1, True/False or S/I/R.
    score_a, score_b : Series, array or list
        Held-out scores that rise with resistance.
    method : {"delong", "bootstrap"}
        DeLong's paired test, or the paired bootstrap.
    cluster : Series, array or list, optional
        Each row's patient, hospital or study.
    level : float, default 0.95
        Confidence level.
    intermediate : {"susceptible", "resistant", "drop"}
        How I and SDD count.
    n_resamples, seed, n_jobs : int
        For the bootstrap.

    Returns
    -------
    pandas.DataFrame
        One row: `auc_a`, `auc_b`, `difference` (a minus b), its `lower` and `upper`, the standard
        errors `se_a`, `se_b` and `se`, `statistic`, the two-sided `p_value` and `test`.

    Examples
    --------
    >>> found = amr.compare_auc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], [1, 5, 3, 4, 2, 6])
    >>> found[["difference", "p_value", "test"]].round(2)
       difference  p_value    test
    0        0.22     0.48  DeLong
    """
    check_choice("method", method, ("delong", "bootstrap"))
    check_level(level)
    check_whole("n_resamples", n_resamples, 100)
    check_whole("seed", seed, 0)
    given = side_by_side(truth=truth, score_a=score_a, score_b=score_b, cluster=cluster)
    scores, notes = [as_scores(given[s], intermediate) for s in ("score_a", "score_b")], Notes()
    resistant = as_resistant(given["truth"], intermediate)
    sample = ScoredSample.of(resistant, scores, given.get("cluster"), notes)
    if np.ptp(sample.truth) == 0 or sample.df == 0:
        unit = "isolates" if cluster is None else "clusters"
        raise InputError(f"Comparing AUCs needs two or more {unit} of each outcome. Add data.")

    units = sample.n_units
    rankings = [Ranking(sample.truth, score, sample.unit) for score in sample.scores]
    auc_a, auc_b, difference = _aucs(rankings, np.ones((1, units)))[0]
    if method == "delong":
        a, b = (ranking.delong(units) for ranking in rankings)
        errors = [float(np.linalg.norm(terms)) for terms in (a, b, a - b)]
    else:
        draws = bootstrap(partial(_aucs, rankings), np.ones(units), n_resamples, seed, n_jobs)
        errors = [standard_error(column, units) for column in draws.T]

    # DeLong's own test is normal, as in pROC; clusters and resamples take Student's t.
    df = np.inf if method == "delong" and cluster is None else sample.df
    found = paired_test(difference, errors[2], df, level)
    if difference and errors[2] < _NO_ERROR:
        notes.add("The scores separate the outcomes fully or not at all, so the test has no error.")
    test = {"delong": "DeLong", "bootstrap": "paired bootstrap"}[method]
    row = {
        "auc_a": auc_a,
        "auc_b": auc_b,
        "difference": difference,
        "lower": np.maximum(found["lower"], -1),
        "upper": np.minimum(found["upper"], 1),
        **dict(zip(("se_a", "se_b", "se"), errors, strict=True)),
        "statistic": found["statistic"],
        "p_value": found["p_value"],
        "test": test if cluster is None else f"{test}, by cluster",
    }
    table = pd.DataFrame([row])
    table.attrs = {"level": level, "intermediate": intermediate, "notes": list(notes)}
    return mark(table, is_simulated(truth, score_a, score_b))


def paired_test(gap: float, error: float, df: float, level: float = 0.95) -> dict[str, float]:
    """Return Student's limits and test of a difference. One that has no error has neither."""
    error = np.nan if gap and error < _NO_ERROR else error
    t, half = gap / error if gap else 0.0, float(t_quantile(level, df)) * error
    limits = {"difference": gap, "lower": gap - half, "upper": gap + half}
    return limits | {"statistic": t, "p_value": 2 * special.stdtr(df, -abs(t))}


def _aucs(rankings: list[Ranking], weights: np.ndarray) -> np.ndarray:
    a, b = (ranking.areas(weights)[:, 0] for ranking in rankings)
    return np.c_[a, b, a - b]
