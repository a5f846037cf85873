"""Several exports as one table."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from amrstats.errors import Message
from amrstats.reference.mic import Mics
from amrstats.tables.labels import combinations, distinct, recoded, relabelled
from amrstats.tables.notes import Notes

_IDENTITY = ("laboratory", "country", "patient", "organism", "date", "specimen")
# Of the numbers that two files share, this share with another sex shows two laboratories.
_CONTRADICTED, _FEWEST_CONTRADICTED = 0.2, 3


def joined(parts: list[pd.DataFrame], laboratories: list[str] | None, notes: Notes) -> pd.DataFrame:
    """Put tables end to end, with a column `file`. Isolates of different files stay apart."""
    sources = [part.attrs["source"] for part in parts]
    files = [f"{s} ({i + 1})" if sources.count(s) > 1 else s for i, s in enumerate(sources)]
    file = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    names = dict.fromkeys(name for part in parts for name in part)
    table = pd.DataFrame({name: _end_to_end(parts, name) for name in names}, copy=False)
    table["mic"] = Mics.of(table["mic"].array)
    if "file" in table:
        table = table.rename(columns={"file": "file_file"})
    table["file"] = relabelled(file, files)
    stems = [
        PurePath(name).stem if sources.count(s) == 1 else name
        for name, s in zip(files, sources, strict=True)
    ]
    stems = stems if len(set(stems)) == len(stems) else files
    if laboratories is None and _are_other_people(table, file, notes):
        laboratories = stems
    if laboratories is not None:
        given = pd.Series(relabelled(file, laboratories)).astype(object)
        own = table["laboratory"].astype(object).fillna(given) if "laboratory" in table else given
        table["laboratory"] = relabelled(*distinct(own))
    named = np.array([part.attrs["named"] for part in parts])[file]
    table["isolate"] = _isolates(table, file, named, stems, notes)
    return table


def _end_to_end(parts: list[pd.DataFrame], name: str) -> pd.Series:
    given = [part[name] for part in parts if name in part]
    if any(isinstance(values.dtype, pd.CategoricalDtype) for values in given):
        codes, labels = [], list[object]()
        for part in parts:
            own, found = distinct(part[name]) if name in part else (np.full(len(part), -1), [])
            codes.append(np.where(own < 0, -1, own.astype(np.intp) + len(labels)))
            labels += [f"{label:g}" if isinstance(label, float) else str(label) for label in found]
        column = pd.Series(relabelled(np.concatenate(codes), labels))
        return column.astype(given[0].dtype) if name == "sir" else column
    pieces = [part.get(name, given[0][:0].reindex(part.index)) for part in parts]
    return pd.concat(pieces, ignore_index=True)


def _are_other_people(table: pd.DataFrame, file: np.ndarray, notes: Notes) -> bool:
    """Tell whether files that name no laboratory give the same numbers to different people."""
    if "patient" not in table:
        return False
    people = table[[name for name in ("patient", "sex") if name in table]].assign(file=file)
    people = people[table["laboratory"].isna()] if "laboratory" in table else people
    spread = people.drop_duplicates().groupby("patient", observed=True).nunique()
    shared = spread[spread["file"] > 1]
    if not len(shared):
        return False
    contradicted = 0
    if "sex" in people:
        sexes = pd.Series(recoded(people["sex"], lambda sex: sex[:1].upper()), people.index)
        each = sexes.groupby(people["patient"], observed=True).nunique()
        contradicted = (each[shared.index] > 1).sum()
    if contradicted >= max(_CONTRADICTED * len(shared), _FEWEST_CONTRADICTED):
        notes.add(
            f"Of {len(shared):,} patient numbers in several files, {contradicted:,} differ in sex. "
            "Each file was therefore taken as a laboratory with its own patients."
        )
        return True
    notes.add(
        Message(
            f"{len(shared):,} patient numbers are in several files, which name no laboratory. They "
            "were taken as the same people.",
            "If the files are from different laboratories, pass them as {'name': path, ...}.",
            code="laboratories",
        )
    )
    return False


def _isolates(
    table: pd.DataFrame, file: np.ndarray, named: np.ndarray, stems: list[str], notes: Notes
) -> pd.Categorical:
    """Keep the files' names for isolates, unless two isolates then have the same one.

    An isolate is in two files if its own name, its patient, its date and its organism all are.
    """
    names = table["isolate"].array
    certain = named.copy()
    for column in ("patient", "date"):
        certain &= table[column].notna().to_numpy() if column in table else False
    keys = [distinct(table[name])[0] for name in _IDENTITY if name in table]
    isolate, first = combinations([names.codes, np.where(certain, -1, file), *keys], sort=False)
    if repeats := len(np.unique(isolate[file != file[first][isolate]])):
        notes.add(f"{repeats:,} isolates are in more than one file. Each is one isolate.")
    if len(first) == len(names.categories):
        return names
    pairs = zip(file[first], names[first], strict=True)
    return relabelled(isolate, [f"{stems[own]}:{name}" for own, name in pairs])
