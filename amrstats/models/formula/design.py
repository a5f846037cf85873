"""From terms and rows to a design matrix, in the same way for fitted rows and for new ones."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from math import prod
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed, suggestion
from amrstats.errors import InputError
from amrstats.models.formula import coding
from amrstats.models.formula.expressions import Evaluator, columns_of, powers
from amrstats.models.formula.syntax import MAX_ORDER, Term
from amrstats.models.formula.transforms import Categories
from amrstats.tables.labels import find_labels, label_codes
from amrstats.tables.notes import Notes

MAX_COLUMNS = 2000
MAX_CELLS = 500_000_000
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*%?\s*")


class Factor(NamedTuple):
    """A numeric factor's number of columns, or a categorical one's levels and coding."""

    width: int = 1
    levels: list[Any] | None = None
    contrast: str = "Treatment"
    reference: Any = None


class Design:
    """The columns of a model. It holds no rows, and `settings` is plain JSON."""

    def __init__(self, terms: Iterable[Sequence[str]], factors: dict[str, Factor]) -> None:
        terms = [tuple(term) for term in terms]
        if any(len(term) > MAX_ORDER for term in terms):
            raise InputError(f"An interaction may have at most {MAX_ORDER} factors.")
        self.factors = {code: factors[code] for term in terms for code in term}
        self.categorical = {c: f.levels for c, f in self.factors.items() if f.levels is not None}
        self._pieces = coding.pieces(terms, self.categorical)
        self.terms: list[Term] = list(self._pieces)
        self.slices: dict[Term, range] = {}
        self.width = 0
        for term, pieces in self._pieces.items():
            count = sum(prod(self._count(code, piece) for code in term) for piece in pieces)
            self.slices[term] = range(self.width, self.width + count)
            self.width += count
        if self.width > MAX_COLUMNS:
            widest = max(reversed(self.terms), key=lambda term: len(self.slices[term]))
            raise InputError(
                f"The formula makes {self.width:,} columns, over the limit of {MAX_COLUMNS:,}; "
                f"the widest term, {':'.join(widest)}, makes {len(self.slices[widest]):,}. "
                "Leave out identifiers, and enter a factor with many levels as (1 | column)."
            )

    @classmethod
    def learn(
        cls, terms: Sequence[Term], rows: Evaluator, notes: Notes | None = None
    ) -> tuple["Design", np.ndarray]:
        """Find each factor's kind and levels in these rows, and return their matrix too."""
        values = {code: rows(code) for term in terms for code in term}
        design = cls(terms, {code: _learn(code, v, rows, notes) for code, v in values.items()})
        return design, design._assemble(values, rows)

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> "Design":
        factors = {code: Factor(**factor) for code, factor in settings["factors"].items()}
        columns_of(*factors)
        for factor in factors.values():
            if factor.levels is not None and len(set(factor.levels)) != len(factor.levels):
                raise ValueError("a level is repeated")
        return cls(settings["terms"], factors)

    @property
    def settings(self) -> dict[str, Any]:
        factors = {code: factor._asdict() for code, factor in self.factors.items()}
        return {"terms": self.terms, "factors": factors}

    @cached_property
    def columns(self) -> list[Any]:
        """The data's columns that it needs."""
        return columns_of(*self.factors)

    @cached_property
    def names(self) -> list[str]:
        names = []
        for term, pieces in self._pieces.items():
            for piece in pieces:
                labels = [self._labels(code, piece) for code in self._members(term, piece)]
                # As in R, the first factor varies fastest.
                names += [":".join(p[::-1]) or "Intercept" for p in product(*labels[::-1])]
        return names

    def matrix(self, rows: Evaluator) -> np.ndarray:
        if not len(rows.index):
            return np.zeros((0, self.width))
        return self._assemble({code: rows(code) for code in self.factors}, rows)

    def holders(self, term: Term) -> list[Term]:
        """List the terms that keep this one in a model: its interactions and higher powers."""
        own = self._powers[term]
        # Without an intercept or main effect, one factor keeps all its levels for the others.
        carries = any(any(piece.values()) for piece in self._pieces[term])

        def holds(other: Term) -> bool:
            theirs = self._powers[other]
            if own != theirs and all(theirs.get(key, 0) >= own[key] for key in own):
                return True
            alike = {*term} - {*self.categorical} == {*other} - {*self.categorical}
            return carries and alike and self.slices[other].start > self.slices[term].start

        return [other for other in self.terms if holds(other)]

    @cached_property
    def _powers(self) -> dict[Term, dict[Any, float]]:
        degrees = {code: powers(code) for code in self.factors}
        result: dict[Term, dict[Any, float]] = {term: {} for term in self.terms}
        for term, total in result.items():
            for code in term:
                for key, degree in degrees[code].items():
                    total[key] = total.get(key, 0) + degree
        return result

    def _members(self, term: Term, piece: dict[str, bool]) -> list[str]:
        return [code for code in term if code in piece or code not in self.categorical]

    def _count(self, code: str, piece: dict[str, bool]) -> int:
        if code not in self.categorical:
            return self.factors[code].width
        return len(self.categorical[code]) - (not piece[code]) if code in piece else 1

    def _contrast(self, code: str, full: bool) -> tuple[np.ndarray, list[str]]:
        factor = self.factors[code]
        return coding.contrast(factor.contrast, factor.reference, self.categorical[code], full)

    def _labels(self, code: str, piece: dict[str, bool]) -> list[str]:
        if code in piece:
            return [code + suffix for suffix in self._contrast(code, piece[code])[1]]
        width = self.factors[code].width
        return [code] if width == 1 else [f"{code}[{i}]" for i in range(width)]

    def _assemble(self, values: dict[str, Any], rows: Evaluator) -> np.ndarray:
        if len(rows.index) * self.width > MAX_CELLS:
            raise InputError(
                f"{len(rows.index):,} rows by {self.width:,} columns is over the limit of "
                f"{MAX_CELLS:,} cells. Add up alike rows into counts, or use fewer terms."
            )
        ready = {
            code: level_codes(code, value, self.categorical[code])
            if code in self.categorical
            else rows.finite(code, value)
            for code, value in values.items()
        }
        matrix, j = np.empty((len(rows.index), self.width), order="F"), 0
        for term, pieces in self._pieces.items():
            for piece in pieces:
                members = self._members(term, piece)[::-1]
                # A factor's columns have a value for each level, until they are written.
                parts = [
                    (self._contrast(c, piece[c])[0] if c in piece else ready[c]).T for c in members
                ]
                places = [ready[code] if code in piece else slice(None) for code in members]
                for columns in product(*parts):
                    first, *others = map(getitem, columns, places) if members else [1]
                    matrix[:, j] = prod(others, start=first)
                    j += 1
        if j != self.width:
            raise InputError("The formula gives other columns than it did in the fit.")
        return matrix


def plain(value: Any) -> Any:
    """Return a label as JSON can hold it."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, str | int | float) else str(value)


def levels_of(values: pd.Series, notes: Notes | None = None) -> list[Any]:
    """List the labels that occur, each in one spelling: sorted, or in a Categorical's order."""
    labels = label_codes(values, notes)[1]
    # Coefficients are named as patsy names them, so 2019.0 stays as it is.
    return [plain(label) for label in (labels * 1.0 if values.dtype.kind == "f" else labels)]


def positions(values: Any, levels: list[Any]) -> np.ndarray:
    """Return each value's place among the levels, in any spelling, or -1."""
    return find_labels(pd.Series(values, copy=False), levels)


def level_codes(code: str, value: Any, levels: list[Any]) -> np.ndarray:
    values = value.values if isinstance(value, Categories) else value
    codes = positions(values, levels)
    if (codes < 0).any():
        unseen = pd.Series(values)[codes < 0]
        raise InputError(
            f"{code} has a level that the model does not know, in {first_rows(unseen)}."
            f"{suggestion(unseen.iloc[0], levels)} Its levels are {listed(levels)}. "
            "Correct or leave out these rows."
        )
    return codes


def _learn(code: str, value: Any, rows: Evaluator, notes: Notes | None) -> Factor:
    if not isinstance(value, Categories):
        if not _is_categorical(code, value):
            return Factor(rows.finite(code, value).shape[1])
        value = Categories(value)
    if np.shape(value.values) != (len(rows.index),):
        raise InputError(f"{code} must give one value for each row.")
    levels = levels_of(pd.Series(value.values, copy=False), notes)
    if value.levels is not None:
        # The formula's own spelling names the level, unless the level is a number.
        places = positions(np.array(value.levels, object), levels)
        named = zip(places.tolist(), map(plain, value.levels), strict=True)
        spelled = {i: name if isinstance(levels[i], str) else levels[i] for i, name in named}
        levels = [name for i, name in spelled.items() if i >= 0]
        level_codes(code, value, levels)
    kind, reference = value.contrast
    if reference is not None and (place := positions([reference], levels)[0]) >= 0:
        reference = levels[place]
    # patsy reads a whole number that is no level as a position.
    by_place = isinstance(reference, int) and -len(levels) <= reference < len(levels)
    if reference is not None and reference not in levels and not by_place:
        raise InputError(f"In {code}, {reference!r} is not among the levels {listed(levels)}.")
    return Factor(1, levels, kind, reference)


def _is_categorical(code: str, value: Any) -> bool:
    if not isinstance(value, pd.Series | np.ndarray) or value.ndim != 1:
        return False
    if value.dtype.kind == "b" or isinstance(value.dtype, pd.CategoricalDtype):
        return True
    if value.dtype.kind not in "OU":
        return False
    distinct = np.asarray(pd.unique(value), object)
    kind = pd.api.types.infer_dtype(distinct)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return False
    if kind in ("date", "datetime"):
        raise InputError(f"{code} holds dates. Make a column of numbers from it, such as the year.")
    numeric = np.array([bool(_NUMBER.fullmatch(str(label))) for label in distinct])
    if numeric.mean() > 0.5:
        values = pd.Series(value)
        odd = values[values.isin(distinct[~numeric])]
        raise InputError(
            f"{code} holds numbers stored as text"
            f"{f', and also {first_rows(odd)}' if len(odd) else ''}. Convert the column with "
            f"pd.to_numeric, or write factor({code}) if these are labels."
        )
    return True
