"""The tables that a visitor works on, and what has been fitted to them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import pandas as pd

import amrstats as amr
from amrstats.dashboard.files import COUNTS, ISOLATES, KINDS, File, read_together
from amrstats.errors import InputError
from amrstats.lab.calls.guidelines import check_zone_limits
from amrstats.lab.calls.interpretation import with_calls
from amrstats.lab.coded import has_measurements
from amrstats.readers.stays import read_stays
from amrstats.reference.breakpoints import DEFAULT_GUIDELINE, one_guideline, packaged_breakpoints
from amrstats.storage import PathLike
from amrstats.tables.labels import one_spelling
from amrstats.tables.notes import Notes, is_simulated, notes_of

Result = TypeVar("Result")
FILTERS = ("specimen", "ward", "sex", "country", "laboratory")


class Memory:
    """Slow results, which are forgotten with their owner."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def keep(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """Make something once, however many pages ask for it at the same time."""
        with self._locks.setdefault(key, Lock()):
            if key not in self._kept:
                self._kept[key] = make()
            return self._kept[key]


class OpenTable(Memory):
    """A table, under the names of its files."""

    def __init__(self, name: str, table: pd.DataFrame) -> None:
        super().__init__()
        # The pages filter by these labels, so each must have one spelling.
        notes = Notes(notes_of(table))
        labels = {key: one_spelling(table[key], notes) for key in FILTERS if key in table}
        self.name, self.table = name, table.assign(**labels)
        self.table.attrs["notes"] = list(notes)


@dataclass(frozen=True)
class Data:
    """Never changed in place, so an upload cannot reach another visitor."""

    counts: OpenTable | None = None
    isolates: OpenTable | None = None
    breakpoints: OpenTable | None = None
    stays: OpenTable | None = None
    guideline: str | None = DEFAULT_GUIDELINE
    simulated: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[File] = ()
    # The last upload, if it could not be read. It waits to be mended, and nothing else uses it.
    refused: Sequence[File] = ()
    # Made anew by each upload: calls rest on two files, of which other visitors may share one.
    calls: Memory = field(default_factory=Memory)

    def with_example(self) -> "Data":
        return replace(
            self,
            counts=OpenTable("the simulated example", amr.datasets.example_counts()),
            isolates=OpenTable("the simulated example", amr.datasets.example_isolates()),
            simulated=True,
        )

    def with_files(self, paths: Sequence[PathLike], dayfirst: bool | None = None) -> "Data":
        return self.opened(self.recognised([File.at(path, dayfirst) for path in paths]))

    def recognised(self, files: Sequence[File]) -> list[File]:
        return [file.recognised(self.columns, self.codes) for file in files]

    def opened(self, files: Sequence[File]) -> "Data":
        """Read counts and laboratory results. Each replaces its own kind.

        Simulated and real tables are not left open together, since one notice covers all pages.
        """
        found = {}
        for kind in KINDS:
            if own := [file for file in files if file.kind == kind]:
                found[kind] = OpenTable(", ".join(file.name for file in own), read_together(own))
        simulated = is_simulated(*(source.table for source in found.values()))
        # A correction may have moved a file from one kind to the other.
        again = {id(file.content) for file in files}
        mended = {file.kind for file in self.files if id(file.content) in again}
        stale = found.keys() | mended
        stale = set(KINDS) if self.simulated or simulated else stale
        return replace(
            self,
            counts=found.get(COUNTS, None if COUNTS in stale else self.counts),
            isolates=found.get(ISOLATES, None if ISOLATES in stale else self.isolates),
            # Admissions belong to the laboratory's file that they were given for.
            stays=None if ISOLATES in stale and not mended else self.stays,
            files=[*(file for file in self.files if file.kind not in stale), *files],
            refused=(),
            simulated=simulated,
            calls=Memory(),
        )

    def with_breakpoints(self, path: PathLike) -> "Data":
        table = amr.read_breakpoints(path, codes=self.codes)
        data = replace(self, breakpoints=OpenTable(Path(path).name, table), calls=Memory())
        if self.guideline in data.guidelines:
            return data
        # Among several, a guess would give calls that look right.
        return replace(data, guideline=data.guidelines[0] if len(data.guidelines) == 1 else None)

    def with_stays(self, path: PathLike) -> "Data":
        return replace(self, stays=OpenTable(Path(path).name, read_stays(path)), calls=Memory())

    def under(self, guideline: str) -> "Data":
        return replace(self, guideline=guideline)

    @property
    def all_limits(self) -> pd.DataFrame:
        return self.breakpoints.table if self.breakpoints else packaged_breakpoints()

    @property
    def guidelines(self) -> list[str]:
        return sorted(self.all_limits["guideline"].unique(), reverse=True)

    @property
    def limits(self) -> pd.DataFrame:
        return one_guideline(self.all_limits, self.guideline)

    @property
    def laboratory(self) -> OpenTable:
        if self.isolates is None:
            raise InputError("This needs laboratory results. Upload a file of them.")
        return self.isolates

    def interpreted(self) -> OpenTable:
        """The laboratory's results, with the guideline's call for every MIC and zone."""
        own = self.laboratory
        if not has_measurements(own.table):
            raise InputError(f"{own.name} holds calls, but no MICs or zones.")
        return self.calls.keep(
            self.guideline,
            lambda: OpenTable(own.name, amr.interpret_isolates(own.table, self.limits)),
        )

    def called(self) -> OpenTable:
        """The laboratory's own calls and, where it gives none, the guideline's."""
        own = self.laboratory
        if not has_measurements(own.table) or own.table["sir"].notna().all():
            return own

        def call() -> OpenTable:
            table = with_calls(own.table, self.limits)
            check_zone_limits(table, self.limits)
            return OpenTable(own.name, table)

        return self.calls.keep(("called", self.guideline), call)
