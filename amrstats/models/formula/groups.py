"""From a random term and rows to its sparse design, and what a saved fit may keep of its groups."""

import re
import secrets
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import warn
from amrstats.models.formula.design import Design, plain
from amrstats.models.formula.expressions import Evaluator
from amrstats.models.formula.syntax import Bar
from amrstats.numerics.glm.random_effects import RandomTerm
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


@dataclass(frozen=True)
class RandomDesign:
    """A random term, and what was learnt of it from the fitted rows."""

    bar: Bar
    design: Design
    back: np.ndarray  # the effects on the user's columns are `back @ b`
    levels: list[Any]  # a label for each; a tuple of them if the groups have several columns
    personal: bool = False  # the groups may be people
    salt: str | None = None  # in a saved fit, whose levels are digests or, for people, None

    @classmethod
    def learn(
        cls, bar: Bar, rows: Evaluator, isolates: np.ndarray, notes: Notes
    ) -> tuple["RandomDesign", RandomTerm]:
        codes, levels = find_groups(rows, bar.by, notes)
        design, columns = Design.learn(bar.terms, rows, notes)
        few = np.median(np.bincount(codes, isolates)) < _FEW_ISOLATES
        found = cls(bar, design, np.eye(design.width), levels, bool(few))
        return found, found._term(codes, columns)

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> "RandomDesign":
        design = Design.restore(settings["design"])
        bar = Bar(tuple(design.terms), tuple(settings["by"]))
        back = np.array(settings["back"], float).reshape(design.width, design.width)
        levels = [tuple(x) if isinstance(x, list) else x for x in settings["levels"]]
        found = cls(bar, design, back, levels, bool(settings["personal"]), settings["salt"])
        if found.salt is None:
            return found
        # Countries are no secret, so they get their codes back.
        codes = {found._key((code,)): code for code in country_table().index}
        return replace(found, levels=[codes.get(level, level) for level in levels])

    @property
    def settings(self) -> dict[str, Any]:
        learnt = {"design": self.design.settings, "back": self.back.tolist(), "levels": self.levels}
        return {"by": self.by, **learnt, "personal": self.personal, "salt": self.salt}

    @property
    def by(self) -> tuple[Any, ...]:
        return self.bar.by

    @property
    def group(self) -> str:
        return ":".join(map(str, self.by))

    @property
    def label(self) -> str:
        return str(self.bar)

    @property
    def names(self) -> list[str]:
        return self.design.names

    @property
    def size(self) -> int:
        return len(self.levels) * len(self.back)

    @property
    def forgotten(self) -> bool:
        """Whether a saved fit dropped the groups, and their effects with them."""
        return self.levels[0] is None

    def anonymous(self) -> "RandomDesign":
        """Replace labels by salted digests. People get none, since a number could be tried."""
        if self.personal or _PEOPLE.search(self.group):
            return replace(self, levels=[None] * len(self.levels))
        if self.salt is not None:
            return replace(self, levels=list(self._keys))
        salted = replace(self, salt=secrets.token_hex(16))
        return replace(salted, levels=[salted._key(self._parts(level)) for level in self.levels])

    def term(self, rows: Evaluator, *, refit: bool = False) -> RandomTerm:
        """Encode any rows. Where a column of the groups is absent or empty, the level is new."""
        present = [name for name in self.by if name in rows.data]
        check_columns(rows.data, *present)
        if self.forgotten and len(present) == len(self.by):
            warn(
                f"This fit was saved without its levels of {self.group}, which may be people, so "
                "no row gets its own level's effect. To keep them, save with groups=True."
            )
            if refit and (codes := find_groups(rows, self.by)[0]).max() < len(self.levels):
                return self._term(codes, self.design.matrix(rows))
        nothing = np.full(len(rows.index), -1), []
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
        return RandomTerm(codes, columns @ self.back, len(self.levels))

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
    coded = [label_codes(rows.column(name)) for name in by]
    for name, (_, labels) in zip(by, coded, strict=True):
        if notes is not None and (merged := rows.column(name).nunique() - len(labels)):
            notes.add(f"In {name!r}, {merged:,} label(s) joined a group spelled almost the same.")
    cell, first = combinations([codes for codes, _ in coded])
    columns = [map(plain, labels[codes[first]].tolist()) for codes, labels in coded]
    return cell, list(zip(*columns, strict=True) if len(by) > 1 else columns[0])


def _spelled(labels: tuple[Any, ...]) -> str:
    return "\n".join(map(spelling, labels))
