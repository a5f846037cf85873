"""Outcomes, scores and labels that were given side by side, as checked arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers
from amrstats.errors import InputError
from amrstats.numerics.shares.grouped import Shares
from amrstats.numerics.shares.roc import Ranking
from amrstats.reference.sir import as_calls, as_resistant
from amrstats.tables.labels import cluster_codes
from amrstats.tables.notes import Notes

Values = Any  # a Series, an array or a list


def side_by_side(**given: Values) -> dict[str, Any]:
    """Return what is not None as Series (or DataFrames), once it is clear that the rows match."""
    found = {name: _column(name, values) for name, values in given.items() if values is not None}
    if lacking := [n for n in given if n not in found and n != "cluster"]:
        raise InputError(f"Give {lacking[0]}: a Series, array or list with one value per isolate.")
    if len({len(values) for values in found.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values):,}" for name, values in found.items())
        raise InputError(f"Each needs one value per isolate, but {lengths}.")
    indexes = {n: v.index for n, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)}
    for (name, index), (other, theirs) in combinations(indexes.items(), 2):
        if _may_be_reordered(index, theirs):
            raise InputError(
                f"{name} and {other} have different indexes, so their rows may not match. Pair "
                f"them by label with {other}.loc[{name}.index], or by position with "
                f"{other}.to_numpy()."
            )
    return found


def _column(name: str, values: Values) -> pd.Series | pd.DataFrame:
    if isinstance(values, pd.DataFrame) and name == "score" and values.shape[1] > 1:
        return values
    if isinstance(values, pd.Series):
        return values if values.name is not None else values.rename(name)
    try:
        shape = np.shape(values)
    except ValueError:  # a ragged list
        shape = ()
    if shape[1:] == (1,):
        return _column(name, pd.DataFrame(values).iloc[:, 0].rename(name))
    if len(shape) != 1:
        raise InputError(
            f"{name} must be one value per isolate, such as data['column']; got "
            f"{type(values).__name__} of shape {shape}. Of two columns of probabilities, pass the "
            "one for resistance; three go in a DataFrame with columns S, I and R."
        )
    return pd.Series(values, name=name)


def _may_be_reordered(index: pd.Index, other: pd.Index) -> bool:
    if index.equals(other):
        return False
    # Predictions wrapped in a fresh Series are in the order of the rows they were made for.
    plain = pd.RangeIndex(len(index))
    return not (index.equals(plain) or other.equals(plain)) or bool(index.isin(other).all())


def holds_calls(values: pd.Series) -> bool:
    """Is this a column of S/I/R?"""
    return values.dtype.kind == "O" and bool(as_calls(values).notna().any())


def as_scores(values: pd.Series | pd.DataFrame, intermediate: str) -> np.ndarray:
    """Return numbers as they are, and calls as 1 (resistant) or 0."""
    if isinstance(values, pd.DataFrame):
        raise InputError("score must be one column here: pass the probability of resistance.")
    return as_resistant(values, intermediate) if holds_calls(values) else as_numbers(values)


def check_threshold(argument: str, value: object) -> None:
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(f"{argument} must be a number on the scores' scale, not {value!r}.")


def check_not_percent(threshold: float, score: np.ndarray) -> None:
    if threshold > 1 and are_probabilities(score):
        raise InputError(
            f"The scores run from 0 to 1, so none reaches a threshold of {threshold:g}. "
            "Give it as a proportion: 30% is 0.3."
        )


def are_probabilities(score: np.ndarray) -> bool:
    return bool(score.min() >= 0 and score.max() <= 1)


def are_calls(score: np.ndarray) -> bool:
    return bool(((score == 0) | (score == 1)).all())


@dataclass(frozen=True)
class ScoredSample:
    """The rows that have a result and every score. `truth` holds class numbers from 0."""

    truth: np.ndarray
    scores: np.ndarray
    cluster: np.ndarray | None
    kept: np.ndarray

    @classmethod
    def of(
        cls, truth: np.ndarray, scores: list[np.ndarray], cluster: pd.Series | None, notes: Notes
    ) -> "ScoredSample":
        stacked = np.array(scores, float)
        kept = ~np.isnan(truth) & ~np.isnan(stacked).any(axis=0)
        if not kept.any():
            raise InputError("No row has both a laboratory result and a score. Check both columns.")
        if not kept.all():
            notes.add(f"{np.sum(~kept):,} row(s) without a result or a score were left out.")
        codes = None if cluster is None else cluster_codes(cluster[kept], notes)
        if codes is not None and codes.max() == 0:
            raise InputError("cluster= has one label only. Intervals need two clusters or more.")
        return cls(truth[kept].astype(np.intp), stacked[:, kept], codes, kept)

    @property
    def score(self) -> np.ndarray:
        return self.scores[0]

    @cached_property
    def unit(self) -> np.ndarray:
        """What is resampled: each row's cluster, or the row itself."""
        return np.arange(len(self.truth)) if self.cluster is None else self.cluster

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.truth, self.score, self.unit)

    @property
    def n_units(self) -> int:
        return int(self.unit.max()) + 1

    @cached_property
    def _classes(self) -> Shares:
        return self.shares(np.ones(len(self.truth), bool), True, self.truth)

    @property
    def least_size(self) -> float:
        """The independent isolates, at worst, in the smallest class."""
        return float(self._classes.least_size[self._classes.n > 0].min())

    @property
    def df(self) -> float:
        """Degrees of freedom for a score's variance: those of the smallest class."""
        df = self._classes.n - 1 if self.cluster is None else self._classes.df
        return float(df[self._classes.n > 0].min())

    def shares(
        self, hit: np.ndarray, among: np.ndarray | bool, group: np.ndarray | None = None
    ) -> Shares:
        """Return the share of the rows `among` that are a `hit`, in each group."""
        among = np.broadcast_to(among, hit.shape)
        group = np.zeros(len(hit), np.intp) if group is None else group
        cluster = None if self.cluster is None else self.cluster[among]
        events = hit[among].astype(float)
        return Shares(events, np.ones(len(events)), group[among], group.max() + 1, cluster)
