"""From a formula's terms and a table to arrays, with gaps left in and nothing yet learnt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import InputError
from amrstats.models.formula import Evaluator, Term, columns_of, complete_rows
from amrstats.models.formula.transforms import Categories
from amrstats.readers.ages import read_ages
from amrstats.risk.data.columns import (
    Labels,
    as_floats,
    as_labels,
    day_numbers,
    has_vocabulary,
    kind_of,
    levels_of,
    punctuated,
    warn_of_unknown,
)
from amrstats.risk.data.genes import holds_lists, in_order
from amrstats.risk.data.names import is_age
from amrstats.tables.labels import distinct, spelling, tally
from amrstats.tables.notes import Notes

MAX_CELLS = 500_000_000
MAX_CROSSED_LEVELS = 200
_PLAIN = re.compile(r"""\w+|Q\((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\d+)\)""")


class Raw(NamedTuple):
    """Numbers with NaN, and by term the codes and labels of each categorical term."""

    numbers: np.ndarray
    labels: dict[int, Labels]
    sets: frozenset[int] = frozenset()  # the terms whose labels are lists of genes

    def rows(self, rows: np.ndarray) -> "Raw":
        labels = {term: (codes[rows], names) for term, (codes, names) in self.labels.items()}
        return Raw(self.numbers[rows], labels, self.sets)


@dataclass
class Predictor:
    """One term. `factors` is empty for a plain column; `width` counts its columns of numbers."""

    columns: list[Any]
    kind: str
    factors: list[str] = field(default_factory=list)
    width: int = 1
    levels: list[str] | None = None  # of a label that is crossed with a number

    @property
    def name(self) -> str:
        return ":".join(map(str, self.columns))


@dataclass
class Predictors:
    """The terms of a model. `needed` lists those to be read, if the model uses only some."""

    terms: list[Predictor]
    state: dict[str, Any] = field(default_factory=dict)
    needed: list[int] | None = None
    one_spelling: bool = True  # a model of format 1 may know `icu` and `icu.` as two levels

    @classmethod
    def learn(cls, terms: Iterable[Term], data: pd.DataFrame) -> "Predictors":
        terms, found = list(terms), cls([])
        named = columns_of(*(factor for factors in terms for factor in factors))
        check_columns(data, *(name for name in named if name not in data.columns))
        ages = [name for name in named if is_age(name)]
        if ages := [name for name in ages if _years(data[name], None).dtype.kind in "iuf"]:
            found.state["ages"] = ages
        texts = [name for name, dtype in data.dtypes[named].items() if dtype.kind == "O"]
        if lists := [
            name for name in texts if not has_vocabulary(name) and holds_lists(data[name])
        ]:
            found.state["sets"] = lists
        data = found._tidied(data, None)
        numeric = {name for name, dtype in data.dtypes.items() if dtype.kind in "biuf"}
        for factors in terms:
            columns = columns_of(*factors)
            if len(factors) == 1 and _PLAIN.fullmatch(factors[0]):
                kind = "number" if columns[0] in numeric else kind_of(data[columns[0]])
                kind = "label" if columns[0] in lists else kind
                found.terms.append(Predictor(columns, kind, width=int(kind != "label")))
            else:
                term = Predictor(columns, "number", list(factors))
                value = found._derive(term, data, learn=True)
                term.kind = "label" if isinstance(value, pd.Series) else "number"
                term.width = 0 if term.kind == "label" else value.shape[1]
                found.terms.append(term)
        return found

    @cached_property
    def term_of(self) -> np.ndarray:
        """The term that each column of numbers belongs to."""
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @cached_property
    def columns(self) -> list[Any]:
        """The columns that new data must have."""
        return list(dict.fromkeys(c for i in self._needed for c in self.terms[i].columns))

    @property
    def _needed(self) -> Iterable[int]:
        return range(len(self.terms)) if self.needed is None else self.needed

    @cached_property
    def _plan(self) -> tuple[list[Any], np.ndarray, list[int]]:
        """Plain numbers are read as one block: their names and places, then the other terms."""
        plain = {i for i in self._needed if self.terms[i].kind == "number"}
        plain -= {i for i in plain if self.terms[i].factors}
        block = sorted(plain)
        names = [self.terms[i].columns[0] for i in block]
        return names, self.term_of.searchsorted(block), [i for i in self._needed if i not in plain]

    def _tidied(self, data: pd.DataFrame, notes: Notes | None) -> pd.DataFrame:
        """Put ages in years, and lists of genes in order."""
        for name in self.state.get("ages", ()):
            if list(data.columns).count(name) == 1 and data[name].dtype.kind == "O":
                data = data.assign(**{name: _years(data[name], notes)})
        for name in self.state.get("sets", ()):
            if list(data.columns).count(name) == 1:
                data = data.copy(deep=False)
                data[name] = in_order(data[name])
        return data

    @cached_property
    def _sets(self) -> frozenset[int]:
        lists = self.state.get("sets", ())
        plain = ((i, term) for i, term in enumerate(self.terms) if not term.factors)
        return frozenset(i for i, term in plain if term.columns[0] in lists)

    def blank(self) -> Raw:
        """Return one row that says nothing."""
        labelled = [i for i in self._needed if self.terms[i].kind == "label"]
        numbers = np.zeros((1, len(self.term_of)), np.float32)
        return Raw(numbers, {term: (np.full(1, -1), []) for term in labelled}, self._sets)

    def read(self, data: pd.DataFrame, warn: bool = False, notes: Notes | None = None) -> Raw:
        data = self._tidied(data, Notes() if warn else notes)
        if len(data) * len(self.term_of) > MAX_CELLS:
            raise InputError(
                f"{len(data):,} rows by {len(self.term_of):,} predictors is over the limit of "
                f"{MAX_CELLS:,} cells. Use fewer columns, or predict in parts."
            )
        names, places, others = self._plan
        numbers = np.zeros((len(data), len(self.term_of)), np.float32)
        if names:
            numbers[:, places] = _block(data, names)
        labels = {}
        for i in others:
            term = self.terms[i]
            check_columns(data, *term.columns)
            value = self._derive(term, data, warn=warn) if term.factors else data[term.columns[0]]
            if term.kind == "label":
                labels[i] = distinct(value) if i in self._sets else self._labels(value)
            else:
                start = self.term_of.searchsorted(i)
                value = day_numbers(value)[:, None] if term.kind == "date" else value
                numbers[:, start : start + term.width] = value
        return Raw(numbers, labels, self._sets)

    def _labels(self, values: pd.Series) -> Labels:
        return as_labels(values, spelling if self.one_spelling else punctuated)

    def _derive(
        self, term: Predictor, data: pd.DataFrame, learn: bool = False, warn: bool = False
    ) -> Any:
        """Compute a transform or interaction: a Series of labels, or a matrix."""
        known = complete_rows(data, term.columns)[0]
        if not known.any() and not learn:
            return pd.Series([""] * len(data)) if term.kind == "label" else np.nan
        evaluator = Evaluator(data, known, self.state, learn=learn)
        product, texts, numeric = np.ones((known.sum(), 1)), [], False
        for factor in term.factors:
            value = evaluator(factor)
            text = np.ndim(value) == 1 if not isinstance(value, Categories) else False
            text = text and value.dtype.kind in "OU" and self._is_label(factor, value, learn)
            if text or isinstance(value, Categories):
                codes, names = self._labels(pd.Series(value if text else value.values))
                texts.append(np.array([*names, ""], object)[codes])
            else:
                matrix, numeric = evaluator.finite(factor, value), True
                product = (product[:, :, None] * matrix[:, None, :]).reshape(len(product), -1)
        if texts:
            joined = pd.Series("", range(len(data)), object)
            joined[known] = [":".join(parts) for parts in zip(*texts, strict=True)]
            if not numeric:
                return joined
            labels = self._labels(joined[known])
            if learn:
                counts = pd.Series(tally(labels[0], len(labels[1])), labels[1])
                term.levels = sorted(counts[counts > 1].nlargest(MAX_CROSSED_LEVELS).index)
            levels = term.levels or []
            if warn:
                warn_of_unknown(term.name, labels, levels)
            dummies = levels_of(labels, levels)[:, None] == np.arange(len(levels))
            product = (product[:, :, None] * dummies[:, None, :]).reshape(len(product), -1)
        full = np.full((len(data), product.shape[1]), np.nan)
        full[known] = product
        return full

    def _is_label(self, factor: str, value: Any, learn: bool) -> bool:
        if learn:
            self.state[f"kind of {factor}"] = kind_of(pd.Series(value))
        return self.state.get(f"kind of {factor}", "number") != "number"


def _years(values: pd.Series, notes: Notes | None) -> pd.Series:
    """Read ages such as `6m`. Plain numbers and age groups stay as they are."""
    if values.dtype.kind != "O":
        return values
    years = (
        pd.Series(as_floats(values), values.index)
        if kind_of(values) == "number"
        else read_ages(values, notes)
    )
    return values if years is None else years


def _block(data: pd.DataFrame, names: list[Any]) -> np.ndarray:
    if not (data.columns.is_unique and pd.Index(names).isin(data.columns).all()):
        check_columns(data, *names)
    block = data[names]
    if all(dtype.kind in "biuf" for dtype in set(block.dtypes)):  # thousands of markers, at once
        with np.errstate(over="ignore"):
            if not np.isinf(values := block.to_numpy(np.float32, na_value=np.nan)).any():
                return values
    return np.column_stack([as_floats(column) for _, column in block.items()]).clip(-1e30, 1e30)
