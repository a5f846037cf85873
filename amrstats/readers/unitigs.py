"""Tables of which genomes hold which unitigs, k-mers or genes."""

import io

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.files import MAX_CELLS, Source, reading, sources, split_path
from amrstats.readers.table import read_table
from amrstats.storage import PathLike

_SEPARATORS = b"\t,; "


def read_unitigs(path: PathLike) -> pd.DataFrame:
    """Read a presence table with a row per unitig and a column per sample, such as an Rtab file.

    Parameters
    ----------
    path : str or path
        As pyseer, unitig-caller and Roary write it; it may be zipped or gzipped.

    Returns
    -------
    pandas.DataFrame
        0 or 1, with a row per sample and a column per unitig, ready to join to the results.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "unitigs.Rtab"
    >>> _ = file.write_text("pattern_id s1 s2\\nACGT 0 1\\nTTGA 1 1\\n")
    >>> amr.read_unitigs(file).loc["s1"].tolist()
    [0, 1]
    """
    file, part = split_path(path)
    with reading(file.name):
        found = sources(file)
        plain = len(found) == 1 and part is None and found[0].kind() == "text"
        table = _as_written_by_tools(found[0]) if plain else None
    samples, unitigs, present = table or _as_saved_by_hand(path)
    for what, names in (("sample", pd.Index(samples)), ("unitig", pd.Index(unitigs))):
        if names.has_duplicates:
            twice = names[names.duplicated()].unique()
            raise InputError(f"{file.name} lists the {what} {listed(twice, 3)} twice. Keep one.")
    return pd.DataFrame(present.T, pd.Index(samples, name="sample"), unitigs, copy=False)


def _as_written_by_tools(source: Source) -> tuple[list[str], list[str], np.ndarray] | None:
    """Read lines of single digits straight from their bytes; None for any other layout."""
    lines = filter(None, map(bytes.rstrip, io.BytesIO(source.content())))
    header = next(lines, b"")
    separator = next((bytes([mark]) for mark in _SEPARATORS if mark in header), b"")
    if not separator or not header.isascii() or b'"' in header:
        return None
    names = header.decode().split(separator.decode())
    # A separator and the digit after it are one 16-bit number.
    zero, one = np.frombuffer(separator + b"0" + separator + b"1", np.uint16)
    unitigs: list[str] = []
    rows: list[np.ndarray] = []
    for line in lines:
        name = line[: max(line.find(separator), 0)]
        if not (name and name.isascii()) or b'"' in name or (len(line) - len(name)) % 2:
            return None
        cells = np.frombuffer(line, np.uint16, offset=len(name))
        rows.append(row := cells == one)
        unitigs.append(name.decode().strip())
        if np.count_nonzero(row) + np.count_nonzero(cells == zero) != len(row):
            return None
        if len(row) != len(rows[0]) or len(rows) * len(row) > MAX_CELLS:
            return None
    # R's write.table gives the first column no heading.
    if not rows or len(names) - len(rows[0]) not in (0, 1):
        return None
    samples = [name.strip() for name in names[-len(rows[0]) :]]
    return (samples, unitigs, np.array(rows).view(np.uint8)) if all(samples) else None


def _as_saved_by_hand(path: PathLike) -> tuple[list[str], list[str], np.ndarray]:
    table = read_table(path)
    if table.shape[1] < 2 or table.empty or table.iloc[:, 0].isna().any():
        raise InputError(
            f"{table.attrs['source']} must have a named row per unitig, and a column per sample."
        )
    present = np.empty((len(table), table.shape[1] - 1), np.uint8)
    for j, (sample, cells) in enumerate(table.iloc[:, 1:].items()):
        numbers = pd.to_numeric(cells.cat.categories.str.replace(",", "."), errors="coerce")
        values = np.append(np.asarray(numbers, float), np.nan)[cells.cat.codes]
        if (bad := ~np.isin(values, (0, 1))).any():
            raise InputError(
                f"{table.attrs['source']} must hold 0 or 1 for each unitig and sample; row "
                f"{cells.index[bad][0]} has {cells[bad].iloc[0]!r} for {sample!r}. Correct it."
            )
        present[:, j] = values
    return list(table.columns[1:]), table.iloc[:, 0].astype(str).tolist(), present
