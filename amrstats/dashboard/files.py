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
from amrstats.readers.files import split_path
from amrstats.readers.isolates.columns import DESCRIPTIVE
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
    codes: Mapping[str, str] = field(default_factory=dict)
    dayfirst: bool | None = None
    organism: str | None = None
    label: str = ""

    @classmethod
    def at(cls, path: PathLike, dayfirst: bool | None = None) -> Self:
        return cls(split_path(path)[0].name, path, dayfirst=dayfirst)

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
            if of_counts := {role: own[role] for role in own.keys() & ROLES[COUNTS]}:
                found = inspection.inspect_counts(path, of_counts)
        if found.attrs["holds_counts"]:
            return replace(self, kind=COUNTS, columns=of_counts)
        only_counts = set(ROLES[COUNTS]) - set(ROLES[ISOLATES])
        own = {role: name for role, name in own.items() if role not in only_counts}
        return replace(self, kind=ISOLATES, columns=own, codes=codes)

    def account(self) -> pd.DataFrame:
        """What each column is read as."""
        with self.path() as path:
            if self.kind == COUNTS:
                return inspection.inspect_counts(path, self.columns)
            return amr.inspect_file(
                path,
                columns=self.columns,
                dayfirst=self.dayfirst,
                codes=self.codes,
                organism=self.organism,
            )


def read_together(files: Sequence[File], *, negatives: bool = False) -> pd.DataFrame:
    """Read files of one kind. If any has a label, those without one go by their names."""
    groups: dict[str, list[File]] = {}
    labelled = any(file.label for file in files)
    for file in files:
        groups.setdefault((file.label or file.name) if labelled else "", []).append(file)
    columns = [file.columns for group in groups.values() for file in group]
    with ExitStack() as stack:
        named = {k: [stack.enter_context(f.path()) for f in group] for k, group in groups.items()}
        paths = named if labelled else named[""]
        if files[0].kind == COUNTS:
            return amr.read_counts(paths, columns=columns)
        return amr.read_isolates(
            paths,
            columns=columns,
            dayfirst=next((file.dayfirst for file in files if file.dayfirst is not None), None),
            codes={code: name for file in files for code, name in file.codes.items()},
            organism=files[0].organism if len(files) == 1 else None,
            negatives=negatives,
        )
