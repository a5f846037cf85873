"""The part of a table that an antibiogram is for: its period, organisms and drugs, in words."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import listed, suggestion
from amrstats.errors import InputError
from amrstats.lab.coded import Coded
from amrstats.reference.antibiotics import antibiotic_label, class_members
from amrstats.reference.organisms import lineage, organism_name
from amrstats.tables.labels import label_codes

Names = str | Iterable[str] | None
_END = re.compile(r"(?i)(1[89]|2\d)\d\d(-\d\d?(-\d\d?)?|-?Q[1-4])?")
_MOST_NAMED = 3


class Period(NamedTuple):
    """From one day to another, both included."""

    first: pd.Timestamp
    last: pd.Timestamp

    @classmethod
    def of(cls, period: Any) -> "Period":
        """Read a year, a month, a quarter or a day, or two of these.

        >>> [str(Period.of(x)) for x in (2024, "2024Q2", "2020-2023", ("2023-07", "2024-06-15"))]
        ['2024', 'April 2024 to June 2024', '2020 to 2023', '2023-07-01 to 2024-06-15']
        """
        ends = period if isinstance(period, tuple | list | range) else [period]
        if isinstance(period, str):
            ends = re.split(r"\s*(?:/|\.\.|–|\bto\b|-(?=\d{4}))\s*", period.strip())
        if isinstance(period, range):
            ends = [*period[:1], *period[-1:]]
        texts = [f"{end:%Y-%m-%d}" if isinstance(end, date) else str(end) for end in ends]
        try:
            if len(texts) not in (1, 2) or not all(map(_END.fullmatch, texts)):
                raise ValueError(period)
            found = cls(pd.Period(texts[0]).start_time, pd.Period(texts[-1]).end_time.normalize())
        except ValueError:
            raise InputError(
                f"The period {period!r} is not understood. Write a year, a month, a quarter or two "
                "ends, as in 2024, 2024-03, 2024Q1 or 2023-07/2024-06."
            ) from None
        if found.first > found.last:
            raise InputError(f"The period {period!r} ends before it begins.")
        return found

    def __str__(self) -> str:
        form = "%Y-%m-%d"
        if self.first.is_year_start and self.last.is_year_end:
            form = "%Y"
        elif self.first.is_month_start and self.last.is_month_end:
            form = "%B %Y"
        return " to ".join(dict.fromkeys(end.strftime(form) for end in self))

    @property
    def within_a_year(self) -> bool:
        return self.last < self.first + pd.DateOffset(years=1)

    def holds(self, coded: Coded) -> np.ndarray:
        """Mark the isolates in it. One with only a year counts if all that year is."""
        first, last = self.first.to_datetime64(), self.last.to_datetime64()
        years = (
            self.first.year + (not self.first.is_year_start),
            self.last.year - (not self.last.is_year_end),
        )
        undated = np.isnat(coded.day)
        within = (coded.day >= first) & (coded.day <= last)
        within |= undated & (coded.year >= years[0]) & (coded.year <= years[1])
        elsewhere = (coded.year < self.first.year) | (coded.year > self.last.year)
        coded.notes.leave_out(undated & ~within & ~elsewhere & coded.grew, "isolates with no date")
        if not within.any():
            span = period_covered(coded, coded.grew)
            raise InputError(
                f"No isolate is from {self}. "
                + (f"They are from {span}." if span else "None has a date.")
            )
        return within


def period_covered(coded: Coded, kept: np.ndarray) -> str:
    """Name the months or years of some isolates. A day could be one patient's, so none is given."""
    days, years = coded.day[kept], coded.year[kept]
    if np.isnan(years).all():
        return ""
    if np.isnat(days[~np.isnan(years)]).any():
        return str(Period.of((int(np.nanmin(years)), int(np.nanmax(years)))))
    return " to ".join(
        dict.fromkeys(f"{pd.Timestamp(end(days)):%B %Y}" for end in (np.nanmin, np.nanmax))
    )


def laboratories(coded: Coded, kept: np.ndarray, least: int) -> str:
    """Name the laboratories of some isolates, or count them if they are many or any is small."""
    if not (column := coded.column("laboratory")):
        return ""
    codes, names = label_codes(coded.each(column)[kept])
    if len(names) > _MOST_NAMED or (np.bincount(codes[codes >= 0]) < least).any():
        return f"{len(names):,} laboratories" if len(names) > 1 else ""
    return ", ".join(map(str, names))


def organism_sets(coded: Coded, asked: Names) -> dict[str, np.ndarray]:
    """Mark the isolates of each species or group asked for, by its name."""
    sets, held = {}, coded.organism.categories
    for text in _listed(asked, "organism"):
        name = organism_name(text) or text
        if name not in held and not lineage(name):
            raise InputError(f"{text!r} is no known organism or group.{suggestion(name, held)}")
        sets[name] = np.asarray(coded.organism.isin([x for x in held if name in (x, *lineage(x))]))
    if absent := [name for name, marked in sets.items() if not marked.any()]:
        coded.notes.add(f"There are no isolates of {listed(absent)}.")
    return sets


def chosen_drugs(asked: Names) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the drugs asked for by name, and those asked for by their class."""
    named, classed = [], []
    for text in _listed(asked, "drug"):
        if members := not antibiotic_label(text) and class_members(text.strip().capitalize()):
            classed += members
        else:
            named.append(antibiotic_label(text) or text)
    return tuple(named), tuple(classed)


def _listed(asked: Names, what: str) -> list[str]:
    if asked is None:
        return []
    texts = list(map(str, asked)) if pd.api.types.is_list_like(asked) else [str(asked)]
    if not texts:
        raise InputError(f"Name at least one {what}, or leave the list out.")
    return texts
