"""The versioned file format, and writes that leave earlier output whole."""

import hashlib
import io
import json
import math
import os
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from amrstats.errors import InputError

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 * 1024**3
_MANIFEST = "manifest.json"
_LEDGER = ".amrstats-output.json"
_SCRATCH = ".amrstats-"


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

    `names` are the files and subfolders that the command writes. A ledger in the folder holds the
    digest of each file that we wrote. Only those are ever replaced, or removed when a later run
    no longer makes them; never an input or an edited file.
    """

    folder: Path
    names: Sequence[str]
    inputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", self.folder.expanduser())
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. Give a folder for the output.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"You may not write in {nearest}. Give another folder for the output.")
        earlier = [name for name, _ in self._ledger() if self._writes(name)]
        self._check([*self.names, *earlier])

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch folder whose files move into place if the block succeeds."""
        with _scratch(self.folder) as scratch:
            yield scratch
            self._publish(scratch)

    def _publish(self, scratch: Path) -> None:
        files = sorted(p for p in scratch.rglob("*") if p.is_file())
        fresh = {p.relative_to(scratch).as_posix(): _digest(p) for p in files}
        subfolders = {Path(name).parent for name in fresh} - {Path()}
        ours = self._check([*fresh, *(f"{path}/" for path in subfolders)])
        # Another command's results stay, but this one's last run must not pass for part of this.
        stale = {name for name in ours if name not in fresh and self._writes(name)}
        for path in subfolders:
            (self.folder / path).mkdir(parents=True, exist_ok=True)
        # Old and new digests both count until every file has moved, so a kill here is harmless.
        _write_ledger(self.folder, [*ours.items(), *fresh.items()])

        def move() -> None:
            for name in fresh:
                if (scratch / name).exists():
                    (scratch / name).replace(self.folder / name)
            for name in stale:
                (self.folder / name).unlink(missing_ok=True)

        try:
            move()
        except KeyboardInterrupt:  # too late to stop: half of each run would be worse than either
            move()
        # Only a tidier ledger is lost if the disk has just filled.
        with suppress(OSError):
            _write_ledger(self.folder, [e for e in (ours | fresh).items() if e[0] not in stale])

    def _writes(self, name: str) -> bool:
        return name in self.names or f"{Path(name).parent}/" in self.names

    def _check(self, names: list[str]) -> dict[str, str]:
        """Refuse to write over what is not ours, and return the digests of what is."""
        inputs = {path.expanduser().resolve() for path in self.inputs}
        ours = {
            name: digest
            for name, digest in self._ledger()
            if (file := self.folder / name).is_file()
            and file.resolve() not in inputs
            and _digest(file) == digest
        }
        for name in names:
            path = self.folder / name
            if os.path.lexists(path) and not (path.is_dir() if name[-1] == "/" else name in ours):
                raise InputError(
                    f"{path} is an input, or a file that amrstats did not write or that has "
                    "been edited. Nothing was overwritten: move it, or choose another folder."
                )
        return ours

    def _ledger(self) -> list[tuple[str, str]]:
        try:
            return [(str(n), d) for n, d in json.loads((self.folder / _LEDGER).read_bytes())]
        except (OSError, ValueError, TypeError):
            return []


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """Yield an empty folder within `parent`, after removing any that a killed run left there."""
    from filelock import FileLock

    parent.mkdir(parents=True, exist_ok=True)
    # A lock dies with its process. Where the file system has no locks, nothing is removed.
    no_lock = OSError, NotImplementedError
    for left in list(parent.glob(f"{_SCRATCH}*/drafts")):
        with suppress(*no_lock):
            with FileLock(left.with_name("lock"), timeout=0):
                pass
            shutil.rmtree(left.parent)
    with ExitStack() as stack:
        made = TemporaryDirectory(prefix=_SCRATCH, dir=parent, ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(made))
        with suppress(*no_lock):
            stack.enter_context(FileLock(scratch / "lock", timeout=0))
        (scratch / "drafts").mkdir()
        yield scratch / "drafts"


def _write_ledger(folder: Path, entries: list[tuple[str, str]]) -> None:
    with atomic_path(folder / _LEDGER) as draft:
        draft.write_text(json.dumps(entries), encoding="utf-8")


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

            add(_MANIFEST, json.dumps(manifest, indent=1))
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
