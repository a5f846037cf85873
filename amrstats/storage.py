"""The versioned file format, and writes that leave earlier output whole."""

import hashlib
import io
import json
import math
import os
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any

import numpy as np
import pandas as pd

from amrstats.errors import InputError

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2 * 1024**3
_MANIFEST = "manifest.json"
_LISTING = ".amrstats-output.json"
_SCRATCH = ".amrstats-scratch-"
_ABANDONED_SECONDS = 86_400
_SHARED_NAMES = {"report.html", "metrics.csv"}


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    with _scratch(target.parent) as scratch:
        draft = scratch / target.name
        yield draft
        draft.replace(target)


@dataclass(frozen=True)
class Output:
    """A command's folder of results, checked on creation so that a refusal precedes the work.

    `names` are the files and subfolders that the command writes. A list in the folder gives each
    file that we wrote, its digest and its command. A command replaces or removes only its own
    files: never another's, an input or an edited file.
    """

    folder: Path
    names: Sequence[str]
    inputs: Sequence[Path] = ()
    command: str = field(kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", self.folder.expanduser())
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. Give a folder for the output.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"You may not write in {nearest}. Give another folder for the output.")
        self._check([*self.names, *(name for name, *_ in self._listed() if self._writes(name))])

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch folder whose files move into place if the block succeeds."""
        with _scratch(self.folder) as scratch:
            yield scratch
            fresh = [p.relative_to(scratch).as_posix() for p in scratch.rglob("*") if p.is_file()]
            whole = self._check([*fresh, *{f"{Path(name).parent}/" for name in fresh}])
            # This command's last run must not pass for part of this one.
            ours = {name for name, _, command in whole if command == self.command}
            stale = set(filter(self._writes, ours)) - set(fresh)
            # Old and new digests both count, so that a kill among the moves is harmless.
            added = [(name, _digest(scratch / name), self.command) for name in fresh]
            with atomic_path(self.folder / _LISTING) as draft:
                draft.write_text(json.dumps(sorted({*whole, *added})), encoding="utf-8")
            try:
                self._move(scratch, fresh, stale)
            except KeyboardInterrupt:  # too late: half of each run would be worse than either
                self._move(scratch, fresh, stale)

    def _move(self, scratch: Path, fresh: list[str], stale: set[str]) -> None:
        for name in sorted(fresh):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if (scratch / name).exists():
                (scratch / name).replace(self.folder / name)
        for name in stale:
            (self.folder / name).unlink(missing_ok=True)

    def _writes(self, name: str) -> bool:
        return name in self.names or f"{Path(name).parent}/" in self.names

    def _check(self, names: list[str]) -> list[tuple[str, str, str]]:
        """Refuse to write over what is not this command's. Return the list's unchanged files."""
        inputs = {path.expanduser().resolve() for path in self.inputs}
        whole = [
            (name, digest, command)
            for name, digest, command in self._listed()
            if (file := self.folder / name).is_file() and _digest(file) == digest
        ]
        owners = {name: command for name, _, command in whole}
        for name in names:
            path = self.folder / name
            if not os.path.lexists(path) or (name[-1] == "/" and path.is_dir()):
                continue
            if name not in owners or path.resolve() in inputs:
                raise InputError(
                    f"{path} is an input, or a file that amrstats did not write or that has "
                    "been edited. Nothing was overwritten: move it, or choose another folder."
                )
            if owners[name] != self.command:
                other = f"`amrstats {owners[name]}`" if owners[name] else "another command"
                raise InputError(
                    f"{path} is the result of {other}. Nothing was overwritten: choose another "
                    f"folder, such as {self.folder / self.command}."
                )
        return whole

    def _listed(self) -> list[tuple[str, str, str]]:
        try:
            listed = json.loads((self.folder / _LISTING).read_bytes())
            rows = [(str(name), str(digest), "".join(by)) for name, digest, *by in listed]
        except (OSError, ValueError, TypeError):
            return []
        # Version 0.2.0 named no command, but each of its commands has files that no other writes.
        ours = {name for name, _, by in rows if not by and self._writes(name)}
        owners = dict.fromkeys(ours, self.command) if ours - _SHARED_NAMES else {}
        return [(name, digest, by or owners.get(name, "")) for name, digest, by in rows]


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """Yield an empty folder within `parent`, after removing any that a killed run left there."""
    parent.mkdir(parents=True, exist_ok=True)
    for left in list(parent.glob(f"{_SCRATCH}*")):
        with suppress(OSError):
            if time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(left)
    with TemporaryDirectory(prefix=_SCRATCH, dir=parent, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Saved:
    """What a saved file holds: data only, so that loading it runs no code."""

    kind: str
    settings: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def write(self, path: PathLike) -> None:
        """Write a zip of `manifest.json`, `NAME.npy` and `NAME.parquet`."""
        manifest = {"format": FORMAT_VERSION, "kind": self.kind, "settings": self.settings}
        with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:

            def add(name: str, content: str | bytes) -> None:
                # A bare ZipInfo has a fixed date, so equal results give equal files.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

            add(_MANIFEST, json.dumps(manifest, indent=1, default=_plain))
            for name, array in self.arrays.items():
                buffer = io.BytesIO()
                np.save(buffer, array, allow_pickle=False)
                add(f"{name}.npy", buffer.getvalue())
            for name, table in self.tables.items():
                add(f"{name}.parquet", table.to_parquet())

    @classmethod
    def read(cls, path: PathLike) -> "Saved":
        file = Path(path).expanduser()
        if not file.is_file():
            raise InputError(f"There is no file {file}. Check the path.")
        try:
            with zipfile.ZipFile(file) as archive:
                return cls._unpack(archive, file)
        except InputError:
            raise
        except Exception as error:  # zlib, numpy and Arrow each fail in their own way
            raise InputError(
                f"{file} was not written by .save(), or is damaged ({error}). Save it again."
            ) from error

    @classmethod
    def _unpack(cls, archive: zipfile.ZipFile, file: Path) -> "Saved":
        size = 0

        def count(more: int) -> None:
            nonlocal size
            size += more
            if size > MAX_UNPACKED_BYTES:
                raise InputError(f"{file} unpacks to over 2 GiB, the limit for a saved result.")

        def read(member: str) -> bytes:
            # Asked for all of it, zipfile would unpack far more than the member declares.
            with archive.open(member) as stream:
                return stream.read(archive.getinfo(member).file_size)

        count(sum(member.file_size for member in archive.infolist()))
        manifest = json.loads(read(_MANIFEST))
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(
                f"{file} has format {manifest['format']}, and this amrstats reads up to "
                f"{FORMAT_VERSION}. Upgrade amrstats."
            )
        saved = cls(str(manifest["kind"]), dict(manifest["settings"]))
        for member in archive.namelist():
            name, _, suffix = member.rpartition(".")
            content = io.BytesIO(read(member))
            if suffix == "npy":
                saved.arrays[name] = array = np.load(content, allow_pickle=False)
                # An array with no columns, or of empty items, takes no bytes for any length.
                if not array.nbytes:
                    count(8 * math.prod(filter(None, array.shape)))
            elif suffix == "parquet":
                for more in _parquet_sizes(content):
                    count(more)
                saved.tables[name] = pd.read_parquet(content)
        return saved


def _plain(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise InputError(f"{value!r} cannot be saved. Use text or numbers for names and settings.")
    return value.tolist()


def _parquet_sizes(content: io.BytesIO) -> Iterator[int]:
    """Yield the bytes that a table will take: first what it declares, then its repeated text."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    about = pq.read_metadata(content)
    yield 8 * about.num_rows
    for group in map(about.row_group, range(about.num_row_groups)):
        values = sum(group.column(i).num_values for i in range(group.num_columns))
        yield group.total_byte_size + 8 * values
    for column in pq.ParquetFile(content, read_dictionary=about.schema.names).read().columns:
        for cells in column.chunks if pa.types.is_dictionary(column.type) else []:
            yield pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
