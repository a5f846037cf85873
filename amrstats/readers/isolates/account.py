"""One file as it is being read, with an account of what each of its columns was taken for."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import Message
from amrstats.readers.isolates.layouts import ExportLayout, layout_of
from amrstats.reference.antibiotics import antibiotic_label
from amrstats.reference.mic import MISSING
from amrstats.reference.names import Match, call_meant, matcher
from amrstats.reference.organisms import is_no_growth, organism_name
from amrstats.reference.vocabulary import Codes
from amrstats.reference.whonet import whonet_organism
from amrstats.tables.labels import distinct, tally
from amrstats.tables.notes import Notes

_SAMPLE = 5_000


class _Later(Notes):
    """Notes that are warned of only once the whole file has been read."""

    def add(self, *notes: str) -> None:
        self.extend(note for note in notes if note not in self)


@dataclass
class Account:
    """`roles` gives the column for each of our names, and `read_as` the meaning of each column."""

    table: pd.DataFrame
    codes: Codes | None = None
    roles: dict[str, str] = field(default_factory=dict)
    read_as: dict[str, str] = field(default_factory=dict)
    missed: dict[str, int] = field(default_factory=dict)
    # Organisms, drugs and odd cells as they are written, and our name for each if we have one.
    names: dict[str, str | None] = field(default_factory=dict)
    # Columns that live on in the results, and so are not copied.
    spent: set[str] = field(default_factory=set)
    notes: Notes = field(default_factory=_Later)

    def __post_init__(self) -> None:
        self.source: str = self.table.attrs["source"]
        self.repeated: list[str] = self.table.attrs.get("repeated_columns", [])
        self.notes += self.table.attrs["notes"]
        self.layout: ExportLayout = layout_of(self.table.columns)
        own = {str(word).lower(): call_meant(to) for word, to in (self.codes or {}).items()}
        self.calls = {**self.layout.calls, **{w: c for w, c in own.items() if c is not None}}
        self.drug: Match = matcher(antibiotic_label, self.codes, self.layout.drugs)
        self.organism: Match = matcher(organism_name, self.codes, self.layout.organisms)

    def read(self, column: str, meaning: str, *, missed: int = 0, spent: bool = False) -> None:
        """Record a column's meaning, and how many of its cells were not understood."""
        self.read_as[column], self.missed[column] = meaning, int(missed)
        if spent:
            self.spent.add(column)

    def is_no_growth(self, text: str) -> bool:
        """Tell whether a cell of the organisms' column says that nothing grew, or says nothing."""
        meant = whonet_organism(text) if self.organism(text) == "" else None
        return is_no_growth(meant or text) or text.lower() in MISSING

    def leave_out(self, rows: np.ndarray, what: str) -> None:
        if rows.any():
            self.table = self.table[self.notes.leave_out(rows, what)]

    def take(self, role: str, column: str) -> None:
        self.roles[role] = column
        self.read(column, role)

    def unread(self) -> list[str]:
        return [name for name in self.table.columns if name not in self.read_as]

    def cells(self, role: str) -> pd.Series:
        return self.table[self.roles[role]]

    def lacks(self, cause: str, role: str, remedy: str) -> Message:
        """Word the want of a column, with the columns that there are."""
        columns = f"Its columns are {listed(self.table.columns, 20)}."
        return Message(f"{self.source} {cause} {columns}", remedy, code="column", role=role)


def sample(cells: pd.Series) -> tuple[list[str], np.ndarray]:
    """Return the texts of some filled cells from all over a column, and how often each came."""
    codes = cells.array.codes
    if len(codes) > _SAMPLE:
        some = codes[np.random.default_rng(0).integers(len(codes), size=_SAMPLE)]
        codes = some if np.count_nonzero(some >= 0) > 100 else codes[codes >= 0][:_SAMPLE]
    positions, found = distinct(pd.Series(codes[codes >= 0]))
    return cells.cat.categories[found].tolist(), tally(positions, len(found))


def share(cells: pd.Series, fits: Callable[[str], object], most: int = 200) -> float:
    """Return the share of a column's filled cells that `fits`, judged by its commonest texts."""
    texts, counts = sample(cells)
    common = np.argsort(-counts, kind="stable")[:most]
    fitting = [bool(fits(texts[i])) for i in common]
    return counts[common][fitting].sum() / counts[common].sum() if len(common) else 0.0
