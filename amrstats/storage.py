"""The versioned file format, and writes that leave earlier output whole."""

import hashlib
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from amrstats.errors import InputError

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 * 1024**3
_MANIFEST = "manifest.json"
_LEDGER = ".amrstats-output.json"


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".amrstats-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        draft.replace(target)


@contextmanager
def output_folder(path: PathLike, *, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `path` if the block succeeds.

    A ledger there holds the digest of each file that we wrote. Only those are ever replaced,
    or removed when a later run no longer makes them; never an input or an edited file.
    """
    folder = Path(path).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the output.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".amrstats-", dir=folder) as scratch:
        yield Path(scratch)
        _publish(Path(scratch), folder, {Path(p).expanduser().resolve() for p in inputs})


def _publish(scratch: Path, folder: Path, inputs: set[Path]) -> None:
    files = sorted(p for p in scratch.rglob("*") if p.is_file())
    fresh = {p.relative_to(scratch).as_posix(): _digest(p) for p in files}
    ours = _our_files(folder, inputs)
    for name in fresh:
        if (folder / name).exists() and name not in ours:
            raise InputError(
                f"{folder / name} is an input, or a file that amrstats did not write or that "
                "has been edited. Nothing was overwritten: move it, or choose another folder."
            )
    # Old and new digests both count until every file has moved, so a kill here is harmless.
    _write_ledger(folder, [*ours.items(), *fresh.items()])
    for name in fresh:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).replace(folder / name)
    # Another command's results stay; only this one's subfolders lose their stale files.
    subfolders = {Path(name).parent for name in fresh} - {Path()}
    for name in [n for n in ours if n not in fresh and Path(n).parent in subfolders]:
        (folder / name).unlink()
        del ours[name]
    _write_ledger(folder, list((ours | fresh).items()))


def _our_files(folder: Path, inputs: set[Path]) -> dict[str, str]:
    try:
        entries = [(str(n), d) for n, d in json.loads((folder / _LEDGER).read_bytes())]
    except (OSError, ValueError, TypeError):
        return {}
    return {
        name: digest
        for name, digest in entries
        if (file := folder / name).is_file()
        and file.resolve() not in inputs
        and _digest(file) == digest
    }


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
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{file} unpacks to more than 2 GiB, the limit for a saved result.")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(
                f"{file} has format {manifest['format']}, and this amrstats reads up to "
                f"{FORMAT_VERSION}. Upgrade amrstats."
            )
        saved = cls(str(manifest["kind"]), dict(manifest["settings"]))
        for member in archive.namelist():
            name, _, suffix = member.rpartition(".")
            content = io.BytesIO(archive.read(member))
            if suffix == "npy":
                saved.arrays[name] = np.load(content, allow_pickle=False)
            elif suffix == "parquet":
                saved.tables[name] = pd.read_parquet(content)
        return saved
