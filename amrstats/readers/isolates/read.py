"""`read_isolates`: a laboratory's export as one row for each result."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError, warn
from amrstats.numerics.codes import combined
from amrstats.readers.counts.layouts import SPELLINGS
from amrstats.readers.dates import parse_dates
from amrstats.readers.isolates.columns import DESCRIPTIVE, IDENTIFIERS, LONG, ROLES
from amrstats.readers.isolates.long import long_layout
from amrstats.readers.isolates.wide import wide_layout
from amrstats.readers.numbers import typed
from amrstats.readers.table import find_column, header_key, match_columns, read_table
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.names import Match, as_organisms
from amrstats.reference.organisms import organism_name
from amrstats.reference.sir import call_of
from amrstats.reference.vocabulary import Codes
from amrstats.storage import PathLike
from amrstats.tables.labels import distinct, occurrence, relabelled, tally

_OURS = {*DESCRIPTIVE, "zone", "dose"}
# The words left out may head a row's number, or an isolate's.
_DENOMINATORS = set(map(header_key, SPELLINGS["tested"])) - {"n", "total", "isolates"}
_MOST_NAMES, _SAMPLE = 2_000, 5_000
_BLANKS = ["NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "-", "?", "."]
# A stand-in for a patient's number would merge everyone who lacks one.
_NO_PATIENT = [*_BLANKS, "0", "unknown", "Unknown", "UNKNOWN", "none", "None", "anonymous"]


def read_isolates(
    path: PathLike | pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    codes: Codes | None = None,
    organism: str | None = None,
) -> pd.DataFrame:
    """Read susceptibility results, with a column for each drug or a row for each result.

    Parameters
    ----------
    path : str, Path or DataFrame
        Text, Excel or Parquet, or a table that is already open.
    columns : dict, optional
        Our names and the file's, where the headers do not tell: ``{"patient": "Fall-Nr"}``.
    dayfirst : bool, optional
        Needed only when no date in the column settles it.
    codes : dict, optional
        The laboratory's own codes for organisms and drugs: ``{"CFX": "cefuroxime"}``.
    organism : str, optional
        The organism of every row, for a file that names none.

    Returns
    -------
    pandas.DataFrame
        A row for each result: isolate, organism, antibiotic, mic, sir; any of zone, dose,
        patient, date, year, specimen, ward, country, age, sex and admitted; then the file's
        other columns. Text is Categorical. `attrs["notes"]` lists what was left out or not
        understood.

    Examples
    --------
    >>> wide = pd.DataFrame({"Patient": ["007"], "Organism": "eco", "CIP_NM": "≤0,25", "AMP": "R"})
    >>> amr.read_isolates(wide)
      isolate          organism     antibiotic     mic  sir patient
    0       1  Escherichia coli  Ciprofloxacin  <=0.25  NaN     007
    1       1  Escherichia coli     Ampicillin     NaN    R     007
    """
    table = _table(path, columns)
    roles = _roles(table, columns)
    _refuse_counts(table, roles)
    notes = list(table.attrs["notes"])
    if "antibiotic" in roles:
        layout = long_layout(table, roles, codes)
    else:
        roles = {role: name for role, name in roles.items() if role in DESCRIPTIVE | IDENTIFIERS}
        layout = wide_layout(table, set(roles.values()), codes)
    source = table.attrs["source"]
    if not len(layout.rows):
        raise InputError(" ".join([f"{source} has no susceptibility results.", *layout.notes]))
    with_results = np.zeros(len(table), bool)
    with_results[layout.rows] = True
    rows = layout.rows
    if not with_results.all():
        notes.append(f"Left out {(~with_results).sum():,} of {len(table):,} rows with no result.")
        table, rows = table[with_results], (np.cumsum(with_results) - 1)[rows]

    about = _descriptions(table, roles, dayfirst, notes)
    about["organism"], organism_notes = as_organisms(_organisms(table, roles, organism), codes)
    drugs: Any = layout.results["antibiotic"]
    isolate = _isolates(table, roles, about, drugs.codes if "antibiotic" in roles else None)
    one_to_one = len(rows) == len(table)

    def spread(values: Any) -> Any:
        return values if one_to_one else values[rows]

    result = {"isolate": spread(isolate), "organism": spread(about.pop("organism"))}
    result |= layout.results | {role: spread(values) for role, values in about.items()}
    used = {*layout.used, *(roles[role] for role in DESCRIPTIVE if role in roles)}
    identifiers = {roles[role] for role in IDENTIFIERS if role in roles}
    for name in table.columns.difference(list(used), sort=False):
        is_text = name in identifiers or re.search(r"(?i)(\b|_)id$", name)
        values = table[name].array if is_text else _other(table[name])
        if header_key(name) != "isolate" or values is not isolate:
            result[f"{name}_file" if name in result or name in _OURS else name] = spread(values)
    isolates = pd.DataFrame(result, copy=False)
    isolates.attrs = {"source": source, "notes": notes + organism_notes + layout.notes}
    isolates.attrs["columns"] = {header_key(roles[r]): r for r in DESCRIPTIVE if r in roles}
    marked = "simulated" in isolates and isolates["simulated"].isin([True]).all()
    if marked or (isinstance(path, pd.DataFrame) and path.attrs.get("simulated")):
        isolates.attrs["simulated"] = True
    for note in isolates.attrs["notes"]:
        warn(note)
    return isolates


def _table(path: PathLike | pd.DataFrame, columns: Mapping[str, str] | None) -> pd.DataFrame:
    if isinstance(path, pd.DataFrame):
        return as_cells(path)
    named = map(header_key, columns.values()) if isinstance(columns, Mapping) else ()
    marks = {*ROLES["organism"], *ROLES["antibiotic"], *named}
    return read_table(path, header=lambda keys: not marks.isdisjoint(keys))


def as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Return an open table as `read_table` returns a file's: Categorical text."""
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise InputError(f"Several columns are named {listed(names[names.duplicated()])}.")
    cells = {}
    for name, (_, values) in zip(names, frame.items(), strict=True):
        codes, found = distinct(values)
        texts = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]
        cells[name] = relabelled(codes, [str(text).strip() or None for text in texts])
    table = pd.DataFrame(cells, index=frame.index)
    table.attrs = {"source": "The table", "notes": []}
    return table


def _roles(table: pd.DataFrame, columns: Mapping[str, str] | None) -> dict[str, str]:
    # After each drug of a wide table, a header such as "Interpretation" may come again.
    repeated = set(map(header_key, table.attrs.get("repeated_columns", ())))
    if find_column(table, *LONG["antibiotic"]):
        repeated = set()
    spellings = ROLES | {"sir": [name for name in LONG["sir"] if name not in repeated]}
    spellings["measurement"] = [name for name in LONG["measurement"] if name not in repeated]
    roles = match_columns(table, spellings, columns)
    location = find_column(table, "location")
    if location and location not in roles.values():
        # NCBI's location is a country, and WHONET's a ward.
        roles.setdefault("country" if find_column(table, "biosample") else "ward", location)
    # Headers in another language say nothing to us, but their cells do.
    for role, match in (("organism", organism_name), ("antibiotic", antibiotic_name)):
        if role not in roles and (name := _only_column(table, roles, match)):
            roles[role] = name
    lacks_calls = "antibiotic" in roles and "sir" not in roles
    if lacks_calls and (name := _only_column(table, roles, call_of)):
        roles["sir"] = name
    # Without results of its own, a column of drugs is a treatment's, in a wide table.
    if not roles.keys() & {"sir", "mic", "zone", "measurement"} and any(
        map(antibiotic_name, table)
    ):
        roles.pop("antibiotic", None)
    if "antibiotic" not in roles and (source := find_column(table, "source")):
        roles.setdefault("specimen", source)  # as in ATLAS
    return roles


def _refuse_counts(table: pd.DataFrame, roles: dict[str, str]) -> None:
    """Percentages would pass for zones. A row that names a patient or an isolate is no count."""
    if roles.keys() & {"patient", "isolate", "specimen_id"}:
        return
    for name in table.columns.difference(list(roles.values()), sort=False):
        if header_key(name) not in _DENOMINATORS:
            continue
        # A laboratory's "Tested" is a date, or yes and no.
        cells = table[name].cat.categories.astype(str).str.replace("[, ]", "", regex=True)
        if (pd.to_numeric(cells, errors="coerce") > 1).any():
            raise InputError(
                f"{table.attrs['source']} holds counts, not single isolates: {name!r} is a number "
                "tested. Use read_counts(), or rename that column if it is not."
            )


def _only_column(table: pd.DataFrame, roles: dict[str, str], match: Match) -> str | None:
    """Return the one free column whose cells are nearly all known to `match`, if there is one."""

    def fits(cells: pd.Series) -> bool:
        if not 0 < len(cells.cat.categories) <= _MOST_NAMES:
            return False
        codes, texts = distinct(cells.iloc[:_SAMPLE])
        # E, P and 103 are codes of ours too, but no proof that a column lists drugs or species.
        proof = match is call_of or any(len(text) > 2 and text[0].isalpha() for text in texts)
        known = np.array([bool(match(text)) for text in texts], bool)
        counts = tally(codes, len(texts))
        return proof and known.sum() > 1 and counts[known].sum() > 0.8 * counts.sum()

    found = [name for name in table.columns if name not in roles.values() and fits(table[name])]
    return found[0] if len(found) == 1 else None


def _organisms(table: pd.DataFrame, roles: dict[str, str], organism: str | None) -> pd.Series:
    source = table.attrs["source"]
    if organism is not None:
        if "organism" in roles:
            raise InputError(f"{source} names organisms in {roles['organism']!r}. Omit organism=.")
        return pd.Series(relabelled(np.zeros(len(table), np.int8), [organism]))
    if "organism" not in roles:
        raise InputError(
            f"{source} has no column of organisms. Give columns={{'organism': ...}}, or "
            f"organism= if all rows have the same. The columns are {listed(table.columns, 20)}."
        )
    names = table[roles["organism"]]
    genus = find_column(table, "genus")
    if genus and not any(map(organism_name, names.cat.categories)):
        pair, first = combined([table[genus].array.codes, names.array.codes])
        parts = table[[genus, names.name]].iloc[first].astype(object).fillna("")
        return pd.Series(relabelled(pair, [" ".join(part) for part in parts.to_numpy()]))
    return names


def _without(cells: pd.Series, blanks: list[str]) -> pd.Series:
    found = cells.cat.categories.intersection(blanks)
    return cells.cat.remove_categories(found) if len(found) else cells


def _descriptions(
    table: pd.DataFrame, roles: dict[str, str], dayfirst: bool | None, notes: list[str]
) -> dict[str, Any]:
    """Return the columns that describe an isolate, other than its organism."""
    about: dict[str, Any] = {}
    order = dayfirst
    for role in [role for role in DESCRIPTIVE if role in roles and role != "organism"]:
        cells = table[roles[role]]
        if role in ("date", "year", "admitted"):
            dates = parse_dates(cells, order)
            order = dates.dayfirst
            if dates.unread.any():
                notes.append(
                    f"{dates.unread.sum():,} cells of {cells.name!r} are no {role}, and were left "
                    f"blank: {first_rows(cells[dates.unread])}."
                )
            if role != "year":
                about[role] = dates.day
            only_year = role == "date" and (np.isnat(dates.day) & ~np.isnan(dates.year)).any()
            if role == "year" or only_year:
                about["year"] = pd.array(dates.year, "Int16")
        elif role == "country":
            # NA is Namibia among two-letter codes. NCBI writes USA:NE.
            codes, places = distinct(cells)
            blanks = _BLANKS[all(len(place) == 2 for place in places) :]
            names = [None if place in blanks else place.split(":")[0].strip() for place in places]
            about[role] = relabelled(codes, names)
        elif role == "age":
            about[role] = _other(cells)
        else:
            about[role] = _without(cells, _NO_PATIENT if role == "patient" else _BLANKS).array
    return about


def _other(cells: pd.Series) -> Any:
    """Return a column as numbers, or true and false, if all of it is; otherwise as text."""
    if not len(cells.cat.categories):
        return cells.array
    try:
        values = typed(pd.Series(cells.cat.categories, name=cells.name))
    except InputError:  # such as 1,234, which is then kept as it is written
        return cells.array
    if pd.api.types.is_numeric_dtype(values):
        return pd.api.extensions.take(values.to_numpy(), cells.array.codes, allow_fill=True)
    return _without(cells, cells.cat.categories[values.isna()].tolist()).array


def _strains(organisms: pd.Series) -> pd.Categorical:
    """Tell a specimen's "E. coli #2" from its "E. coli", but not from its "Escherichia coli"."""

    def strain(text: str) -> str:
        genus, _, species = (organism_name(text) or text).casefold().partition(" ")
        written = re.sub(r"[\s.]", "", text.casefold())
        return genus + species if species and written == genus[0] + species else written

    codes, texts = distinct(organisms)
    return relabelled(codes, [strain(text) for text in texts])


def _isolates(
    table: pd.DataFrame, roles: dict[str, str], about: dict[str, Any], drugs: np.ndarray | None
) -> pd.Categorical:
    """Name each row's isolate: by the file's own identifier if it has one, or else by number."""
    identifiers = {role: table[roles[role]].array for role in IDENTIFIERS if role in roles}
    numbers = np.arange(len(table))
    if drugs is not None:
        is_spare = "row_id" in identifiers and ("patient" in about or len(identifiers) > 1)
        if is_spare and pd.Series(identifiers["row_id"].codes).is_unique:
            del identifiers["row_id"]  # it numbers results, not isolates
        if identifiers or "patient" in about:
            written = [_strains(table[roles["organism"]])] if "organism" in roles else []
            numbers = _gather(list(identifiers.values()), about, drugs, written)
    count = int(numbers.max()) + 1
    for role, names in identifiers.items():
        complete = role != "isolate_number" and names.codes.min() >= 0
        if complete and np.count_nonzero(np.bincount(names.codes)) == count:
            return names
    return pd.Categorical.from_codes(numbers, pd.Index(np.arange(1, count + 1)).astype(str))


def _gather(
    identifiers: list[pd.Categorical],
    about: dict[str, Any],
    drugs: np.ndarray,
    written: list[pd.Categorical],
) -> np.ndarray:
    """Number the isolates of a long table, in which each has several rows."""
    known = [about[r] for r in ("organism", "patient", "date", "specimen", "ward") if r in about]
    keys = [
        part.codes if isinstance(part, pd.Categorical) else np.asarray(part).view(np.int64)
        for part in identifiers + written + known
    ]
    # An isolate's results mostly lie together, so only the first row of each run is looked up.
    starts = np.flatnonzero(np.r_[True, np.any([key[1:] != key[:-1] for key in keys], axis=0)])
    firsts = [key[starts] for key in keys]
    codes = [pd.factorize(key)[0] if key.dtype == np.int64 else key for key in firsts]
    numbers = np.repeat(combined(codes)[0], np.diff(starts, append=len(drugs)))
    # With no number for the specimen, a drug that comes again begins another isolate.
    unnumbered = np.all([part.codes < 0 for part in identifiers], axis=0)
    if unnumbered.any():
        again = np.where(unnumbered, occurrence(combined([numbers, drugs])[0]), 0)
        numbers = combined([numbers, again])[0]
    return numbers
