"""A visitor's file, with what they have said about how to read it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import pandas as pd

import amrstats as amr
from amrstats.readers.counts import inspection
from amrstats.readers.counts.layouts import SPELLINGS
from amrstats.readers.counts.read import Columns
from amrstats.readers.files import split_path
from amrstats.readers.isolates.columns import DESCRIPTIVE
from amrstats.readers.isolates.export import ExportOptions
from amrstats.readers.isolates.read import read_exports
from amrstats.readers.table import header_key
from amrstats.storage import PathLike

COUNTS, ISOLATES = "counts", "isolates"
KINDS = {COUNTS: "Surveillance counts", ISOLATES: "Laboratory results"}
ROLES = {COUNTS: inspection.ROLES, ISOLATES: (*DESCRIPTIVE, "antibiotic", "sir", "mic", "zone")}


@dataclass(frozen=True)
class File:
    """`content` is an upload's bytes, or the path named in the command.

    `label` names the dataset of counts, or the laboratory.
    """

    name: str
    content: bytes | PathLike = field(repr=False)
    kind: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    strata: Sequence[str] = ()
    codes: Mapping[str, str] = field(default_factory=dict)
    dayfirst: bool | None = None
    organism: str | None = None
    label: str = ""

    @classmethod
    def at(cls, path: PathLike, dayfirst: bool | None = None) -> Self:
        return cls(split_path(path)[0].name, path, dayfirst=dayfirst)

    @property
    def counts_columns(self) -> Columns:
        return {**self.columns, "stratum": self.strata}

    @contextmanager
    def path(self) -> Iterator[PathLike]:
        """An upload is on disk only while it is read."""
        if not isinstance(self.content, bytes):
            yield self.content
            return
        with TemporaryDirectory(prefix="amrstats-") as folder:
            (path := Path(folder, self.name)).write_bytes(self.content)
            yield path

    def recognised(self, columns: Mapping[str, str], codes: Mapping[str, str]) -> Self:
        """Settle the kind by the headers, and take those of the user's columns that it has."""
        with self.path() as path:
            found = inspection.inspect_counts(path)
            headers = set(map(header_key, found["column"]))
            own = {role: name for role, name in columns.items() if header_key(name) in headers}
            of_counts = {role: own[role] for role in own.keys() & SPELLINGS}
            if of_counts:
                found = inspection.inspect_counts(path, of_counts)
        if found.attrs["holds_counts"]:
            strata = [own["stratum"]] if "stratum" in own else []
            return replace(self, kind=COUNTS, columns=of_counts, strata=strata)
        only_counts = set(ROLES[COUNTS]) - set(ROLES[ISOLATES])
        own = {role: name for role, name in own.items() if role not in only_counts}
        return replace(self, kind=ISOLATES, columns=own, codes=codes)

    def account(self) -> pd.DataFrame:
        """What each column is read as."""
        with self.path() as path:
            if self.kind == COUNTS:
                return inspection.inspect_counts(path, self.columns, self.strata)
            return amr.inspect_file(
                path,
                columns=self.columns,
                dayfirst=self.dayfirst,
                codes=self.codes,
                organism=self.organism,
            )


def read_together(files: Sequence[File], *, negatives: bool = False) -> pd.DataFrame:
    """Read files of one kind. If any has a label, those without one go by their names."""
    labels = [f.label or f.name for f in files] if any(f.label for f in files) else None
    with ExitStack() as stack:
        paths = [stack.enter_context(file.path()) for file in files]
        if files[0].kind == ISOLATES:
            options = [
                ExportOptions(f.columns, f.dayfirst, f.codes, f.organism, negatives) for f in files
            ]
            return read_exports(paths, options, labels)
        if labels is None:
            return amr.read_counts(paths, columns=[file.counts_columns for file in files])
        places = {name: [i for i, own in enumerate(labels) if own == name] for name in labels}
        return amr.read_counts(
            {name: [paths[i] for i in own] for name, own in places.items()},
            columns=[files[i].counts_columns for own in places.values() for i in own],
        )
