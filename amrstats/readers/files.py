"""Opening a user's file: gzip and zip are unpacked, within stated limits."""

import gzip
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import pandas as pd
import pyarrow as pa

from amrstats.errors import InputError
from amrstats.storage import PathLike

MAX_BYTES = 4 * 1024**3
MAX_COLUMNS = 20_000
MAX_CELLS = 1_000_000_000
MAX_MEMBERS = 1_000

_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
# How each format's files begin.
_SIGNATURES = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1",
    "Feather": rb"ARROW1\0|FEA1",
    "SQLite": rb"SQLite format 3\0",
    "Stata": rb"<stata_dta>|[f-s][\x01\x02]\x01\0",
    "SPSS": rb"\$FL[23]",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "R": rb"(RD[XAB]\d\n)?X\n\0\0\0",
    "Access": rb"\0\x01\0\0Standard ",
    "dBase": rb"(?s)[\x03\x30\x83\x8b].[\x01-\x0c][\x01-\x1f].{8}\0\0",
    "7-Zip, RAR, bzip2 or xz": rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ",
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_NOT_TABLES = {".pdf", ".doc", ".docx", ".md", ".html", ".xml", ".json", ".png", ".jpg", ".zip"}


@dataclass(frozen=True)
class InputFile:
    """A file, or a member of an archive, that can be read from the start more than once."""

    name: str
    open: Callable[[], IO[bytes]]
    #: The file itself, unless it is packed.
    path: Path | None = None

    def kind(self) -> str:
        """Tell the format by content, since laboratory systems call text files `.xls`."""
        with self.open() as stream:
            start = stream.read(32)
        return next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start)), "text")

    def chunks(self) -> Iterator[bytes]:
        """Yield whole lines, about a megabyte at a time."""
        size = 0
        with self.open() as stream:
            while chunk := stream.read(1 << 20) + stream.readline(1 << 20):
                size += len(chunk)
                check_size(self.name, size)
                yield chunk

    def content(self) -> bytes:
        return self.path.read_bytes() if self.path else b"".join(self.chunks())

    def for_arrow(self) -> IO[bytes]:
        """Open it so that Arrow's threads need not wait for Python's, where that can be done."""
        return pa.OSFile(os.fsencode(self.path)) if self.path else self.open()


def each(paths: Any, what: str = "file") -> list[Any]:
    """Return one path or frame, or several, as a list."""
    kinds = str | bytes | pd.DataFrame
    single = isinstance(paths, kinds) or hasattr(paths, "schema") or not isinstance(paths, Iterable)
    # Polars' and Arrow's tables have a schema.
    items = [
        x.to_pandas() if hasattr(x, "to_pandas") else x for x in ([paths] if single else paths)
    ]
    if not items:
        raise InputError(f"No {what} was given. Give at least one.")
    return items


def with_columns(paths: Any, columns: Any) -> list[tuple[str | None, Any, Any]]:
    """Return each file's name in a dict, or None; its path or frame; and its own `columns`."""
    groups = paths.items() if isinstance(paths, Mapping) and paths else [(None, paths)]
    given = [(None if name is None else str(name), x) for name, own in groups for x in each(own)]
    mappings = columns if isinstance(columns, list | tuple) else [columns] * len(given)
    if len(mappings) != len(given):
        raise InputError(f"There are {len(given)} files, but columns= has {len(mappings)} entries.")
    return [(*file, own) for file, own in zip(given, mappings, strict=True)]


def split_path(path: PathLike) -> tuple[Path, str | None]:
    """Part `book.xlsx::Sheet2` into the file, which must exist, and the part after it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a file, not a {type(path).__name__}.")
    name, _, part = str(path).partition("::")
    file = Path(name).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give the files in it.")
    if not file.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    return file, part or None


def sources(file: Path) -> list[InputFile]:
    """List what may hold a table: the file itself, or the members of a zip."""
    check_size(file.name, file.stat().st_size)
    with file.open("rb") as stream:
        start = stream.read(4)
    if start.startswith(_GZIP):
        return [InputFile(file.name, lambda: cast(IO[bytes], gzip.open(file)))]
    if start == _ZIP:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
        check_size(file.name, sum(member.file_size for member in members))
        if not _WORKBOOK_MEMBERS & {member.filename for member in members}:
            names = [m.filename for m in members if m.file_size and _may_be_table(m.filename)]
            if len(names) > MAX_MEMBERS:
                raise InputError(f"{file.name} holds over {MAX_MEMBERS:,} files, the limit.")
            return [InputFile(f"{file.name}::{n}", partial(_open_member, file, n)) for n in names]
    return [InputFile(file.name, lambda: file.open("rb"), file)]


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} is, or unpacks to, over {MAX_BYTES / 1024**3:g} GiB, the limit for one "
            "file. Split it, or remove the columns that are not needed."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Remove those that "
            "are not needed."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells, the limit. Split it.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the failure to unpack or parse a file into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError, PermissionError, KeyboardInterrupt, SystemExit):
        raise
    # zlib, zipfile and Arrow each fail in their own way, and calamine's panic is no Exception.
    except BaseException as error:
        if isinstance(error, UnicodeDecodeError) or "invalid UTF8" in str(error):
            cause = f"{name} is not text in one encoding, or not in the one that was named."
            raise encoding_error(cause, name) from error
        raise InputError(
            f"{name} could not be read ({str(error)[:200]}). It may be damaged, cut short or "
            "protected by a password. Download it again, or save it as CSV in UTF-8."
        ) from error


def encoding_error(cause: str, name: str) -> InputError:
    return InputError(
        cause,
        f"Save it as CSV in UTF-8. Or name its encoding after the path, as in {name}::cp1251 "
        "(Cyrillic), cp1250 (Central Europe), cp1252 (Western Europe), cp932 (Japan) or gbk "
        "(China).",
        code="encoding",
    )


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Say in which file an `InputError` arose."""
    try:
        yield
    except InputError as error:
        raise InputError(error.message.within(source)) from None


def _may_be_table(member: str) -> bool:
    path = PurePosixPath(member)
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
    return not hidden and path.suffix.lower() not in _NOT_TABLES


def _open_member(file: Path, member: str) -> IO[bytes]:
    # An open member keeps the archive's file open until it is itself closed.
    with zipfile.ZipFile(file) as archive:
        return archive.open(member)
