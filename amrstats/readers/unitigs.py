"""Tables of which genomes hold which unitigs, k-mers or genes."""

from contextlib import suppress

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.files import InputFile, reading, sources, split_path
from amrstats.readers.table import read_table
from amrstats.storage import PathLike

_SEPARATORS = "\t,; "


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


def _as_written_by_tools(source: InputFile) -> tuple[list[str], list[str], np.ndarray] | None:
    """Read a bare matrix, sparing thousands of columns the general reader. None for any other."""
    with suppress(ValueError, StopIteration):
        header, *lines = filter(None, map(str.rstrip, source.content().decode("ascii").split("\n")))
        separator = next(mark for mark in _SEPARATORS if mark in header)
        unitigs, rows = zip(*(line.split(separator, 1) for line in lines), strict=True)
        present = np.loadtxt(rows, np.uint8, comments=None, delimiter=separator, ndmin=2)
        titles = [title.strip() for title in header.split(separator)]
        samples = titles[-present.shape[1] :]
        bare = '"' not in header + "".join(unitigs) and all([*samples, *unitigs])
        # R's write.table gives the first column no heading.
        if bare and len(titles) - present.shape[1] in (0, 1) and present.max() <= 1:
            return samples, [name.strip() for name in unitigs], present
    return None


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
