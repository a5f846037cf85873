"""`read_isolates` and `inspect_file`: a laboratory's export, and what we make of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from amrstats.errors import InputError, Message
from amrstats.readers.files import each, with_columns
from amrstats.readers.isolates.account import Account
from amrstats.readers.isolates.columns import DESCRIPTIVE
from amrstats.readers.isolates.export import ExportOptions, Source, open_export, read_export
from amrstats.readers.isolates.several import joined
from amrstats.readers.table import header_key
from amrstats.reference.vocabulary import Codes
from amrstats.tables.notes import Notes, is_simulated, mark

Sources: TypeAlias = Source | Iterable[Source] | Mapping[str, Source | Iterable[Source]]


def read_isolates(
    path: Sources,
    *,
    columns: Mapping[str, str] | Sequence[Mapping[str, str] | None] | None = None,
    dayfirst: bool | None = None,
    codes: Codes | None = None,
    organism: str | None = None,
    negatives: bool = False,
) -> pd.DataFrame:
    """Read susceptibility results, with a column for each drug or a row for each result.

    Parameters
    ----------
    path : str, Path, DataFrame, or a list or dict of them
        Text, Excel, Parquet or WHONET's SQLite, or a table that is already open. A dict names
        each file's laboratory: ``{"North": "a.csv", "South": ["b.csv", "c.csv"]}``.
    columns : dict, optional
        Our names and the file's, where the headers do not tell: ``{"patient": "Fall-Nr"}``.
        A list gives each file its own.
    dayfirst : bool, optional
        Needed only when no date in the column settles it.
    codes : dict, optional
        The laboratory's own codes for organisms, drugs and calls: ``{"CFX": "cefuroxime"}``.
    organism : str, optional
        The organism of every row, for a file that names none.
    negatives : bool, default False
        Also keep one row for each culture with no organism, which `incidence` and `to_glass`
        count. The column `negative` marks those in which nothing grew.

    Returns
    -------
    pandas.DataFrame
        A row for each result, and one for each isolate that has none: isolate, organism,
        antibiotic, mic, sir; any of zone, dose, patient, date, year, specimen, ward, country,
        laboratory, age, sex, admitted, guideline and tests such as esbl; then the file's other
        columns. Text is Categorical. `attrs["notes"]` lists what was left out or not understood,
        and `attrs["unread"]` the columns that were kept with no meaning given to them.

    Examples
    --------
    >>> wide = pd.DataFrame({"Patient": ["007"], "Organism": "eco", "CIP_NM": "≤0,25", "AMP": "R"})
    >>> amr.read_isolates(wide)
      isolate          organism     antibiotic     mic  sir patient
    0       1  Escherichia coli  Ciprofloxacin  <=0.25  NaN     007
    1       1  Escherichia coli     Ampicillin     NaN    R     007
    """
    names, sources, mappings = zip(*with_columns(path, columns), strict=True)
    options = [ExportOptions(own, dayfirst, codes, organism, negatives) for own in mappings]
    return read_exports(sources, options, list(names) if isinstance(path, Mapping) else None)


def read_exports(
    given: Sequence[Source], each_options: Sequence[ExportOptions], laboratories: list[str] | None
) -> pd.DataFrame:
    """Read each file in its own way, and join them."""
    parts, found, unread, headers = [], list[str](), list[str](), dict[str, str]()
    for source, options in zip(given, each_options, strict=True):
        account = open_export(source, options)
        try:
            parts.append(read_export(account, options))
        except InputError as error:
            raise InputError(_placed(error.message, account, len(given))) from None
        found += [_placed(note, account, len(given)) for note in account.notes]
        unread += account.unread()
        headers |= {header_key(h): r for r, h in account.roles.items() if r in DESCRIPTIVE}
    notes = Notes()
    notes.add(*found)
    isolates = parts[0]
    if len(parts) > 1 or laboratories:
        isolates = joined(parts, laboratories, notes)
    isolates.attrs = {
        "source": ", ".join(dict.fromkeys(part.attrs["source"] for part in parts)),
        "layout": ", ".join(dict.fromkeys(part.attrs["layout"] for part in parts)),
        "notes": list(notes),
        "columns": headers,
        "unread": list(dict.fromkeys(unread)),
    }
    return mark(isolates, is_simulated(isolates, *given))


def _placed(text: str, account: Account, files: int) -> str:
    return Message.of(text).within(account.source) if files > 1 else text


def inspect_file(
    path: Source,
    *,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    codes: Codes | None = None,
    organism: str | None = None,
) -> pd.DataFrame:
    """Show what `read_isolates` takes each column of a laboratory's file for.

    It takes the same arguments, and also works on a file that `read_isolates` refuses.

    Returns
    -------
    pandas.DataFrame
        A row for each column: `column`, `read_as` (missing if it is not read), the number of
        filled `cells`, how many of them were `understood`, and any `note` on it.
        `attrs["layout"]` names the system that wrote the file, `attrs["notes"]` has all the
        notes, and `attrs["problem"]` is why the file cannot be read as it is, or None.
        `attrs["codes"]` maps the file's organisms, drugs and unknown words to our names, or None.

    Examples
    --------
    >>> export = pd.DataFrame({"Germe": "E. coli", "CIP": ["S", "?x"], "GNT": ["2", "8"]})
    >>> amr.inspect_file(export).drop(columns="note")
      column             read_as  cells  understood
    0  Germe            organism      2           2
    1    CIP  Ciprofloxacin call      2           1
    2    GNT                 NaN      2           0
    """
    options = ExportOptions(columns, dayfirst, codes, organism)
    account = open_export(each([path])[0], options)
    cells, problem = account.table.count(), None
    try:
        read_export(account, options)
    except InputError as error:
        problem = error.message
    names = cells.index
    read_as = pd.Series([account.read_as.get(name, float("nan")) for name in names], dtype=object)
    understood = [cells[n] - account.missed[n] if n in account.read_as else 0 for n in names]
    table = pd.DataFrame(
        {"column": names, "read_as": read_as, "cells": cells.to_numpy(), "understood": understood}
    )
    table["note"] = [" ".join(n for n in account.notes if repr(name) in n) for name in names]
    table.attrs = {"source": account.source, "layout": account.layout.name, "problem": problem}
    table.attrs |= {"notes": list(account.notes), "codes": account.names}
    return table
