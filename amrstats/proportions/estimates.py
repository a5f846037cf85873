"""`prevalence`: the share of tested isolates that are resistant, with its interval."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import (
    as_numbers,
    check_choice,
    check_columns,
    check_level,
    check_whole,
    first_rows,
    listed,
)
from amrstats.errors import InputError
from amrstats.numerics.shares.grouped import FEWEST_TO_RESAMPLE, Shares
from amrstats.numerics.shares.intervals import (
    exact_interval,
    jeffreys_interval,
    share,
    wilson_interval,
)
from amrstats.proportions.inputs import as_names, counts_of, shares_of
from amrstats.tables.labels import cluster_codes, crossed_codes, group_codes
from amrstats.tables.notes import Notes, inherit

FEWEST_TO_REPORT = 30  # CLSI M39's least number of isolates
_FORMULAS = {"exact": exact_interval, "wilson": wilson_interval, "jeffreys": jeffreys_interval}
METHODS = ("auto", *_FORMULAS, "bootstrap", "bca")


def prevalence(
    data: pd.DataFrame,
    outcome: str,
    *,
    trials: str | None = None,
    by: str | list[str] | None = None,
    cluster: str | None = None,
    weights: str | None = None,
    standardise: str | None = None,
    standard: Mapping[Any, float] | pd.Series | None = None,
    method: str = "auto",
    level: float = 0.95,
    intermediate: str = "susceptible",
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Estimate the share of tested isolates that are resistant.

    Parameters
    ----------
    data : pandas.DataFrame
        One row per isolate, or counts with `trials`.
    outcome : str
        Column of 0/1, True/False or S/I/R; with `trials`, the number resistant.
    trials : str, optional
        Column of the number tested.
    by : str or list of str, optional
        Grouping columns. Rows without a label form the group "missing".
    cluster : str, optional
        Column of the patient, hospital or study whose isolates are alike.
    weights : str, optional
        Column of survey weights: how many isolates each one in the row stands for.
    standardise : str, optional
        Column of strata, such as age groups, whose mix is made equal in every group.
    standard : dict or pandas.Series, optional
        Each stratum's size in the standard population. By default, its size in `data`.
    method : {"auto", "exact", "wilson", "jeffreys", "bootstrap", "bca"}
        "auto" is exact, or for clusters Wilson's on the effective sample size. "bootstrap" is
        the percentile one. Both bootstraps resample whole clusters, and give way to "auto"
        unless 20 clusters hold each outcome.
    level : float, default 0.95
        Confidence level.
    intermediate : {"susceptible", "resistant", "drop"}
        How I and SDD count.
    n_resamples, seed, n_jobs : int
        For the bootstraps.

    Returns
    -------
    pandas.DataFrame
        The `by` columns, `tested`, `resistant`, `estimate`, `lower`, `upper`, `method`, `few`
        (under 30 tested) and `missing` (rows without a result). Clusters add `clusters`;
        clusters or weights add `effective_size`; weights add the unweighted `crude`.

    Examples
    --------
    >>> isolates = pd.DataFrame({"ward": list("aaaabb"), "cipro": list("RSSIRR")})
    >>> amr.prevalence(isolates, "cipro", by="ward").round(3)
      ward  tested  resistant  estimate  lower  upper method   few  missing
    0    a       4          1      0.25  0.006  0.806  exact  True        0
    1    b       2          2      1.00  0.158  1.000  exact  True        0
    """
    by = as_names("by=", by)
    others = [name for name in (trials, cluster, weights, standardise) if name is not None]
    check_columns(data, outcome, *by, *others)
    check_choice("method", method, METHODS)
    check_level(level)
    check_whole("n_resamples", n_resamples, 100)
    check_whole("seed", seed, 0)
    if standard is not None and standardise is None:
        raise InputError("standard= needs standardise=, the column that holds its strata.")
    if data.empty:
        raise InputError("The data have no rows. Check the filter that made them.")

    notes = Notes()
    events, tested, absent = counts_of(data, outcome, trials, intermediate)
    if absent.any():
        notes.add(f"{absent.sum():,} row(s) without a result for {outcome!r} were left out.")
    group, groups = crossed_codes(data, by, notes)
    clusters = None if cluster is None else cluster_codes(data[cluster], notes)
    weight = None if weights is None else _survey_weights(data[weights], tested)
    rows = Shares(events, tested, group, len(groups), clusters, weight)
    if clusters is not None and (lone := np.count_nonzero((rows.n_units == 1) & (rows.n > 1))):
        notes.add(
            f"{lone:,} group(s) rest on one {cluster!r}, which cannot show how alike its isolates "
            "are. Their intervals are as wide as for one isolate."
        )
    if standardise is not None:
        rows = replace(rows, weight=_standardised(rows, data[standardise], standard, notes))

    columns = {
        "tested": rows.n.astype(np.int64),
        "resistant": rows.k.astype(np.int64),
        "estimate": rows.estimate,
        **_limits(rows, method, level, notes, n_resamples=n_resamples, seed=seed, n_jobs=n_jobs),
        "few": rows.n < FEWEST_TO_REPORT,
        "missing": np.bincount(group[absent], minlength=len(groups)),
    }
    if clusters is not None:
        columns["clusters"] = rows.n_units.astype(np.int64)
    if clusters is not None or rows.weight is not None:
        columns["effective_size"] = rows.effective_size(level)
    if rows.weight is not None:
        columns["crude"] = share(rows.k, rows.n)
    if taken := [name for name in by if name in columns]:
        raise InputError(f"The result has its own column {listed(taken)}. Rename yours for by=.")
    table = pd.concat([groups, pd.DataFrame(columns)], axis=1)
    table.attrs = {"level": level, "intermediate": intermediate}
    return inherit(table, data, notes=notes)


def _survey_weights(values: pd.Series, tested: np.ndarray) -> np.ndarray:
    weight = np.where(tested > 0, as_numbers(values), 0)
    if (bad := ~(weight >= 0)).any():
        raise InputError(
            f"Column {values.name!r} must hold weights, 0 or more; found "
            f"{first_rows(values[bad])}. Correct them, or leave those rows out."
        )
    return weight / (weight.max() or 1)


def _standardised(rows: Shares, strata: pd.Series, standard: object, notes: Notes) -> np.ndarray:
    """Return weights that give each group the standard mix of strata, or 0 if it lacks one."""
    stratum, labels = group_codes(strata, notes)
    weight = np.ones(len(stratum)) if rows.weight is None else rows.weight
    mix = np.bincount(stratum, weight * rows.trials)
    if standard is not None:
        mix[mix > 0] = shares_of("standard", standard, labels[mix > 0])
        if mix.sum() < 1 - 1e-9:
            raise InputError(
                f"standard= has strata in which nothing was tested; column {strata.name!r} has "
                f"results for {listed(labels[mix > 0])}. Merge strata, or drop the others."
            )
    cell, keys = pd.factorize(rows.group * len(labels) + stratum)
    size, wanted = np.bincount(cell, weight * rows.trials), mix[keys % len(labels)]
    present = np.bincount(keys // len(labels), (size > 0) & (wanted > 0), rows.n_groups)
    complete = present == np.count_nonzero(mix)
    if not complete.all():
        notes.add(
            f"{np.sum(~complete):,} group(s) have no isolates in some stratum of {strata.name!r}, "
            "and so no standardised estimate. Use wider strata."
        )
    return weight * np.nan_to_num(share(wanted, size))[cell] * complete[rows.group]


def _limits(
    rows: Shares, method: str, level: float, notes: Notes, **resampling: Any
) -> dict[str, np.ndarray]:
    if method in _FORMULAS:
        lower, upper = _FORMULAS[method](*rows.effective_counts(level), level)
        used = np.full(rows.n_groups, method)
    else:
        (lower, upper), used = rows.interval(level), np.where(rows.needs_exact, "exact", "wilson")
    if method in ("bootstrap", "bca"):
        drawn = rows.bootstrap_interval(level, bca=method == "bca", **resampling)
        flat = np.isnan(drawn[0])
        if fallen := np.count_nonzero(flat & ~np.isnan(lower)):
            cause = (
                "all resamples are alike, as when no isolate is resistant"
                if rows.cluster is None
                else f"fewer than {FEWEST_TO_RESAMPLE} clusters hold each outcome, or all are alike"
            )
            notes.add(
                f"In {fallen:,} group(s) {cause}. The bootstrap's interval would be too narrow; "
                "the method column shows what replaced it."
            )
        lower, upper = np.where(flat, (lower, upper), drawn)
        used = np.where(flat, used, method)
    if rows.cluster is not None:
        used, seen = np.char.add(used, ", by cluster"), np.array([lower, upper])
        lower, upper = rows.with_unseen_outbreaks((lower, upper), level)
        if widened := np.count_nonzero((lower < seen[0]) | (upper > seen[1])):
            notes.append(
                f"{widened:,} interval(s) are wider than the clusters' spread alone implies: few "
                "clusters could have missed a rare kind, such as hospitals with an outbreak."
            )
    return {"lower": lower, "upper": upper, "method": used}
