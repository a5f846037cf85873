"""From a random term and rows to its sparse design, and what a saved fit may keep of its groups."""

import re
import secrets
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, listed
from amrstats.errors import InputError, warn
from amrstats.models.formula.design import Design, plain
from amrstats.models.formula.expressions import Evaluator
from amrstats.models.formula.syntax import Bar
from amrstats.numerics.glm.basis import orthonormal_basis
from amrstats.numerics.glm.random_effects import RandomTerm, entries_of
from amrstats.reference.countries import country_table
from amrstats.tables.labels import combinations, distinct, label_codes, spelling
from amrstats.tables.notes import Notes

# Groups may be people if their column is named so, or if most hold fewer isolates than this.
_PEOPLE = re.compile(
    r"pa[ct]ient|person|subject|participant|individual|resident|child|household|isolate|specimen"
    r"|episode|admission|(?<![a-z])(mrn|pid|pat|pt)(?![a-z])",
    re.IGNORECASE,
)
_FEW_ISOLATES = 10
MAX_SLOPES = 30  # effects of one level
# Past so many levels of its factor, a smooth's curves share one smoothness.
_MOST_APART = 12
# A column's 0 lies far outside its values, as the year 0 does, if its mean is so many SDs from it.
_FAR = 10


@dataclass(frozen=True)
class RandomDesign:
    """A random term, and what was learnt of it from the fitted rows."""

    bar: Bar
    design: Design
    back: np.ndarray  # the effects on the user's columns are `back @ b`
    levels: list[Any]  # a label for each; a tuple of them if the groups have several columns
    personal: bool = False  # the groups may be people
    salt: str | None = None  # in a saved fit, whose levels are digests or, for people, None
    shift: np.ndarray | float = 0.0  # taken from the user's columns first
    apart: bool = False  # a smooth's curve for a further level of its factor

    @classmethod
    def learn(
        cls, bars: tuple[Bar, ...], rows: Evaluator, isolates: np.ndarray, notes: Notes
    ) -> tuple[tuple["RandomDesign", ...], tuple[RandomTerm, ...]]:
        """Find the groups and scale the columns of each term, and encode these rows."""
        learnt = []
        for bar in bars:
            codes, levels = find_groups(rows, bar.by, None if bar.line else notes)
            design, columns = Design.learn(bar.terms, rows, notes)
            found = cls(bar, design, np.eye(design.width), levels)
            if not found.smooth:
                has_intercept = any(() in other.terms for other in bars if other.by == bar.by)
                few = np.median(np.bincount(codes, isolates)) < _FEW_ISOLATES
                found = replace(found._scaled(columns, has_intercept, notes), personal=bool(few))
            if found.smooth and len(levels) <= _MOST_APART:
                for i, level in enumerate(levels):
                    one = replace(found, levels=[level], apart=i > 0)
                    learnt.append((one, one._term(np.where(codes == i, 0, -1), columns)))
            else:
                learnt.append((found, found._term(codes, columns)))
        return tuple(pair[0] for pair in learnt), tuple(pair[1] for pair in learnt)

    def _scaled(self, columns: np.ndarray, has_intercept: bool, notes: Notes) -> "RandomDesign":
        """Give the columns a mean square of 1 and, where that changes no model, no correlation."""
        if not 0 < self.design.width <= MAX_SLOPES:
            raise InputError(
                f"{self.label} gives each level {self.design.width:,} effects, and 1 to "
                f"{MAX_SLOPES} can be fitted. For a factor with many levels, write (1 | a/b)."
            )
        basis, names = orthonormal_basis(columns), np.array(self.names, object)
        if basis.aliased.any():
            raise InputError(
                f"In {self.label}, {listed(names[basis.aliased])} is constant or a combination of "
                "the other effects in these rows. Leave it out."
            )
        full, shift = self.covariance == "full", np.zeros(len(names))
        if has_intercept and not (full and () in self.bar.terms):
            # Were intercepts at the year 0 independent of slopes, the slopes could hardly differ.
            far = (np.abs(columns.mean(axis=0)) > _FAR * columns.std(axis=0)) & (
                names != "Intercept"
            )
            shift = np.where(far, columns.mean(axis=0), 0)
            for name, middle in zip(names[far], shift[far], strict=True):
                notes.add(
                    f"In {self.label}, {name} is measured from its mean, {middle:.6g}: that is "
                    "where the intercepts stand, and are independent of the slopes."
                )
        if full and len(names) > 1 and not shift.any():
            back = basis.back * np.sign(basis.back.diagonal()) * np.sqrt(len(columns))
        else:
            back = np.diag(np.mean((columns - shift) ** 2, axis=0) ** -0.5)
        return replace(self, back=back, shift=shift)

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> "RandomDesign":
        design = Design.restore(settings["design"])
        check_choice("covariance", settings["covariance"], ("full", "diagonal", "scalar"))
        bar = Bar(
            tuple(design.terms),
            tuple(settings["by"]),
            settings["covariance"],
            tuple(settings["line"]),
        )
        shift = np.broadcast_to(np.array(settings["shift"], float), design.width)
        back = np.array(settings["back"], float).reshape(design.width, design.width)
        levels = [tuple(x) if isinstance(x, list) else x for x in settings["levels"]]
        found = cls(
            bar,
            design,
            back,
            levels,
            bool(settings["personal"]),
            settings["salt"],
            shift,
            bool(settings["apart"]),
        )
        if found.salt is None:
            return found
        # Countries are no secret, so they get their codes back.
        codes: dict[Any, str] = {found._key((code,)): code for code in country_table().index}
        return replace(found, levels=[codes.get(level, level) for level in levels])

    @property
    def settings(self) -> dict[str, Any]:
        names = "by", "covariance", "levels", "personal", "salt", "apart"
        return {name: getattr(self, name) for name in names} | {
            "line": self.bar.line,
            "design": self.design.settings,
            "back": self.back.tolist(),
            "shift": np.asarray(self.shift).tolist(),
        }

    @property
    def by(self) -> tuple[Any, ...]:
        return self.bar.by

    @property
    def covariance(self) -> str:
        return self.bar.covariance

    @property
    def smooth(self) -> bool:
        return self.covariance == "scalar"

    @property
    def entries(self) -> np.ndarray:
        return entries_of(self.covariance, len(self.back))

    @property
    def group(self) -> str:
        return self.label if self.smooth else ":".join(map(str, self.by))

    @property
    def label(self) -> str:
        alone = self.smooth and self.by and len(self.levels) == 1
        return f"{self.bar}[{self.levels[0]}]" if alone else str(self.bar)

    @property
    def labels(self) -> list[Any]:
        """The levels, as a table shows them."""
        return [":".join(map(str, x)) if isinstance(x, tuple) else x for x in self.levels]

    @property
    def names(self) -> list[str]:
        """What has an SD of its own."""
        return ["curve"] if self.smooth else self.design.names

    @property
    def far_slopes(self) -> list[str]:
        """The slopes whose 0, at which the intercepts stand, is far outside their values."""
        slopes = zip(self.names[1:], self.back[0, 1:], strict=False)
        return [name for name, pull in slopes if abs(pull) > _FAR and () in self.bar.terms]

    @property
    def size(self) -> int:
        return len(self.levels) * len(self.back)

    @property
    def forgotten(self) -> bool:
        """Whether a saved fit dropped the groups, and their effects with them."""
        return self.levels[0] is None

    def anonymous(self) -> "RandomDesign":
        """Replace labels by salted digests. People get none, since a number could be tried."""
        if self.smooth:  # its levels are those of a factor
            return self
        if self.personal or _PEOPLE.search(self.group):
            return replace(self, levels=[None] * len(self.levels))
        if self.salt is not None:
            return replace(self, levels=list(self._keys))
        salted = replace(self, salt=secrets.token_hex(16))
        return replace(salted, levels=[salted._key(self._parts(level)) for level in self.levels])

    def term(self, rows: Evaluator, *, refit: bool = False) -> RandomTerm:
        """Encode any rows. Where a column of the groups is absent or empty, the level is new."""
        if not self.by:
            return self._term(np.zeros(len(rows.index), int), self.design.matrix(rows))
        present = [name for name in self.by if name in rows.data]
        check_columns(rows.data, *present)
        if self.forgotten and len(present) == len(self.by):
            warn(
                f"This fit was saved without its levels of {self.group}, which may be people, so "
                "no row gets its own level's effect. To keep them, save with groups=True."
            )
            if refit and (codes := find_groups(rows, self.by)[0]).max() < len(self.levels):
                return self._term(codes, self.design.matrix(rows))
        nothing: tuple[np.ndarray, list] = np.full(len(rows.index), -1), []
        coded = [distinct(rows.column(name)) if name in present else nothing for name in self.by]
        cell, first = combinations([codes for codes, _ in coded], sort=False)
        columns = [np.array([*labels, None], object)[codes[first]] for codes, labels in coded]
        found = list(zip(*columns, strict=True))
        places = np.array([self._place(labels) for labels in found], int)
        keys, new = (places + 1).astype(np.uint64), np.flatnonzero(places < 0)
        names = np.array([_spelled(found[i]) for i in new], object)
        keys[new] = pd.util.hash_array(names) * (names != "")
        return replace(self._term(places[cell], self.design.matrix(rows)), keys=keys[cell])

    def _term(self, codes: np.ndarray, columns: np.ndarray) -> RandomTerm:
        columns = (columns - self.shift) @ self.back
        if self.smooth:  # other levels have curves of their own
            codes, columns = np.maximum(codes, 0), columns * (codes >= 0)[:, None]
        return RandomTerm(codes, columns, len(self.levels), self.covariance, apart=self.apart)

    def _parts(self, level: Any) -> tuple[Any, ...]:
        return level if isinstance(level, tuple) else (level,)

    def _place(self, labels: tuple[Any, ...]) -> int:
        if self.forgotten:
            return -1
        # An exact match comes first, since an older fit may know two spellings as two levels.
        place = self._exact.get(labels)
        return self._keys.get(self._key(labels), -1) if place is None else place

    @cached_property
    def _exact(self) -> dict[tuple[Any, ...], int]:
        return {self._parts(level): i for i, level in enumerate(self.levels)}

    @cached_property
    def _keys(self) -> dict[str, int]:
        return {
            level if self.salt and level.startswith("#") else self._key(self._parts(level)): i
            for i, level in enumerate(self.levels)
        }

    def _key(self, labels: tuple[Any, ...]) -> str:
        if self.salt is None:
            return _spelled(labels)
        return "#" + blake2b(f"{self.salt} {_spelled(labels)}".encode(), digest_size=8).hexdigest()


def find_groups(
    rows: Evaluator, by: tuple[Any, ...], notes: Notes | None = None
) -> tuple[np.ndarray, list[Any]]:
    """Return each row's group, and the groups' labels in order. No note names a label."""
    if not by:
        return np.zeros(len(rows.index), int), [()]
    coded = [label_codes(rows.column(name)) for name in by]
    for name, (_, labels) in zip(by, coded, strict=True):
        if notes is not None and (merged := rows.column(name).nunique() - len(labels)):
            notes.add(f"In {name!r}, {merged:,} label(s) joined a group spelled almost the same.")
    cell, first = combinations([codes for codes, _ in coded])
    columns = [map(plain, labels[codes[first]].tolist()) for codes, labels in coded]
    return cell, list(zip(*columns, strict=True) if len(by) > 1 else columns[0])


def _spelled(labels: tuple[Any, ...]) -> str:
    return "\n".join(map(spelling, labels))
