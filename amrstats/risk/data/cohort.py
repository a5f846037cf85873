"""The rows that a model learns from, and the ways to split them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError
from amrstats.models.formula import Evaluator, columns_of, complete_rows, quoted
from amrstats.numerics.folds import make_folds
from amrstats.risk.data.columns import as_floats, as_labels, day_numbers, kind_of
from amrstats.risk.data.names import is_unit
from amrstats.risk.data.patients import linked, values_of
from amrstats.risk.data.predictors import Raw
from amrstats.risk.data.results import is_long, repeats, resistance
from amrstats.tables.labels import group_codes
from amrstats.tables.notes import Notes, is_simulated

MIN_OF_EACH = 10
MOST_SITES = 200
_STEADY = 50


class TooFewError(InputError):
    """One of the outcomes is too rare to learn from."""


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Roles:
    """What the columns are for."""

    formula: str
    outcome: str
    intermediate: str
    groups: list[Any]
    time: Any
    simulated: bool = False

    @property
    def outcome_name(self) -> str:
        """The outcome as a message names it: a column without the formula's quoting."""
        columns = columns_of(self.outcome)
        return next((str(c) for c in columns if quoted(c) == self.outcome), self.outcome)

    def on(self, data: pd.DataFrame) -> "Roles":
        """Return these roles, marked as simulated if further rows are."""
        return replace(self, simulated=self.simulated or is_simulated(data))

    def patients(self, data: pd.DataFrame) -> dict[Any, set[str]]:
        """Return the values of the groups that name patients or isolates."""
        return {
            n: set(as_labels(values_of(data, n))[1])
            for n in self.groups
            if is_unit(n) and n in data
        }


@dataclass(frozen=True)
class Cohort:
    """Rows with an outcome. `middle` marks the I results, when these are a class of their own."""

    raw: Raw
    y: np.ndarray
    groups: np.ndarray | None
    time: np.ndarray | None
    middle: np.ndarray | None = None
    index: pd.Index = field(default_factory=lambda: pd.RangeIndex(0))
    site: pd.Categorical | None = None  # the region or hospital, where these are compared

    def rows(self, rows: np.ndarray) -> "Cohort":
        groups, time, middle = (
            None if values is None else values[rows]
            for values in (self.groups, self.time, self.middle)
        )
        site = None if self.site is None else self.site[rows]
        return Cohort(
            self.raw.rows(rows), self.y[rows], groups, time, middle, self.index[rows], site
        )

    @property
    def classes(self) -> np.ndarray:
        """Each row's class, numbered from S to R."""
        return (self.y if self.middle is None else self.middle + 2 * self.y).astype(np.intp)

    def of_middle(self) -> "Cohort":
        """Return the rows that are not resistant, with I as the event."""
        rest = self.rows(np.flatnonzero(self.y == 0))
        assert rest.middle is not None
        return replace(rest, y=rest.middle, middle=None)

    def splits(self, folds: int, seed: int) -> list[Split]:
        """Split forward in time, by group, or stratified. The list is empty if nothing can be."""
        if self.time is not None:
            return self._forward(self.time, folds)
        units = len(self.y if self.groups is None else np.unique(self.groups))
        if units < 2:
            return []
        folds = min(folds, units)
        balance = (
            self.classes
            if self.site is None
            else self.classes + 3 * self.site.codes.astype(np.intp)
        )
        fold = make_folds(len(self.y), groups=self.groups, balance=balance, folds=folds, seed=seed)
        masks = [fold[0] == k for k in np.unique(fold)]
        return [Split(np.flatnonzero(~m), np.flatnonzero(m)) for m in masks if not m.all()]

    def each_site(self) -> list[Split]:
        """Hold out each site in turn. Its patients' rows elsewhere are not trained on."""
        assert self.site is not None
        splits = []
        for test in (self.site.codes == code for code in range(len(self.site.categories))):
            seen = test if self.groups is None else np.isin(self.groups, self.groups[test])
            splits.append(Split(np.flatnonzero(~seen), np.flatnonzero(test)))
        return splits

    def _forward(self, time: np.ndarray, folds: int) -> list[Split]:
        # The first third only trains, so that no fold judges a model of a handful of rows.
        shares = np.linspace(1 / 3, 1, folds + 1)[:-1]
        later = np.unique(time)[1:]
        if not len(later):
            return []
        starts = np.unique(np.quantile(time, shares, method="higher").clip(min=later[0]))
        splits = []
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            train, test = time < start, (time >= start) & (time < end)
            if self.groups is not None:
                train &= ~np.isin(self.groups, self.groups[test])
            if train.any():
                splits.append(Split(np.flatnonzero(train), np.flatnonzero(test)))
        return splits


def _classes(roles: Roles, data: pd.DataFrame) -> np.ndarray:
    """Return each row's class, numbered from S to R; NaN where the result does not settle it."""
    known = complete_rows(data, columns_of(roles.outcome))[0]
    values = Evaluator(data, known, {}).series(roles.outcome)
    rows, classes = data if known.all() else data[known], np.full(len(data), np.nan)
    rule = {"separate": "susceptible", "guideline": None}.get(
        roles.intermediate, roles.intermediate
    )
    classes[known] = resistance(values, rows, rule)
    if roles.intermediate == "separate":
        classes[known] += resistance(values, rows, "resistant")
    return classes


def with_outcome(roles: Roles, data: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    if not len(data):
        raise TooFewError(
            "The data have no rows. If they come from a join, check that both tables write their "
            "keys alike: the number 17 does not match the text '17'."
        )
    kept = ~np.isnan(classes := _classes(roles, data))
    if not kept.any():
        raise TooFewError(f"No row has a result in {roles.outcome_name}. Check the column.")
    if not kept.all():
        notes.add(
            f"{np.sum(~kept):,} row(s) without a result in {roles.outcome_name} were left out."
        )
    of_tests = roles.outcome == "sir" and is_long(data) and "isolate" in data
    if of_tests and (again := repeats(data, classes) & kept).any():
        notes.add(
            f"{again.sum():,} row(s) repeat a drug for one isolate. The most resistant counts."
        )
        kept &= ~again
    return data if kept.all() else data[kept]


def cohort_of(roles: Roles, raw: Raw, data: pd.DataFrame, notes: Notes, site: Any = None) -> Cohort:
    """Make arrays of rows that all have an outcome."""
    y, middle = _classes(roles, data), None
    if roles.intermediate == "separate":
        y, middle = np.divmod(y, 2)
    groups = linked(data, roles.groups, notes, site)
    time = None if roles.time is None else moments(data[roles.time])
    sites = None
    if site is not None:
        codes, names = group_codes(data[site], notes)
        if not 2 <= len(names) <= MOST_SITES:
            raise InputError(f"{site!r} must name 2 to {MOST_SITES} places; it has {len(names):,}.")
        sites = pd.Categorical.from_codes(codes, pd.Index(names.tolist()))
    return Cohort(raw, y, groups, time, middle, data.index, sites)


def moments(values: pd.Series) -> np.ndarray:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    elif isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    time = as_floats(values) if kind_of(values) == "number" else day_numbers(values)
    if np.isnan(time).any():
        raise InputError(
            f"Column {values.name!r} orders the rows in time, but is missing in "
            f"{first_rows(values[np.isnan(time)])}. Fill these in, or leave the rows out."
        )
    return time


def check_enough(cohort: Cohort, roles: Roles, notes: Notes) -> None:
    classes = {"resistant": cohort.y == 1, "not resistant": cohort.y == 0}
    if cohort.middle is not None:
        classes["intermediate"] = cohort.middle == 1
        classes["susceptible"] = cohort.middle + cohort.y == 0
    word, rarest = min(classes.items(), key=lambda item: item[1].sum())
    count = f"Only {rarest.sum():,} of {len(rarest):,} isolates are {word} in {roles.outcome_name}"
    if rarest.sum() < MIN_OF_EACH:
        raise TooFewError(
            f"{count}: too few to train a model, or to tell whether it works. At least "
            f"{MIN_OF_EACH} are needed, and about 100 for a steady score. Add isolates, or report "
            "the share resistant with prevalence()."
        )
    if cohort.groups is not None and len(np.unique(cohort.groups[rarest])) < 2:
        raise TooFewError(
            f"All the isolates that are {word} lie in one group of {listed(roles.groups)}, so no "
            "model can be judged on a group that it has not seen. Use smaller groups, or add data."
        )
    if rarest.sum() < _STEADY:
        notes.add(f"{count}, so the scores are unsteady. Read their intervals.")
