"""One export, from its table of cells to a row for each result."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.readers.counts.layouts import SPELLINGS
from amrstats.readers.isolates.account import Account
from amrstats.readers.isolates.columns import DESCRIPTIVE, IDENTIFIERS, ROLES
from amrstats.readers.isolates.descriptions import (
    as_it_is,
    descriptions,
    leave_out_controls,
    organisms,
    written_organisms,
)
from amrstats.readers.isolates.layouts import INTERPRETED
from amrstats.readers.isolates.long import long_results
from amrstats.readers.isolates.mechanisms import TESTS, tests_in_columns, tests_in_names
from amrstats.readers.isolates.numbering import name_isolates
from amrstats.readers.isolates.results import Found
from amrstats.readers.isolates.roles import assign_roles
from amrstats.readers.isolates.shapes import (
    age_and_sex,
    fill_down,
    one_call_a_column,
    one_drug_a_row,
    one_header,
)
from amrstats.readers.isolates.unread import warn_of_unread
from amrstats.readers.isolates.wide import wide_results
from amrstats.readers.table import header_key, read_cells
from amrstats.reference.antibiotics import antibiotic_label
from amrstats.reference.names import matcher
from amrstats.reference.vocabulary import Codes
from amrstats.storage import PathLike
from amrstats.tables.labels import by_label, constant
from amrstats.tables.notes import SIMULATED

Source: TypeAlias = PathLike | pd.DataFrame

# What interpreting adds comes back under its own name, but only from a table that was ours.
_ADDED = ("reported", "breakpoint", "reason", "between", "caveat", "uncertain", "unread")
_OURS = {*DESCRIPTIVE, *TESTS, *_ADDED, "zone", "dose"}
# These are wanted under the file's headers too, as in by="hospital".
_ALSO_AS_WRITTEN = ("laboratory", "ward_type", "purpose", "serotype", "guideline")
# The words left out may head a row's number, or an isolate's.
_DENOMINATORS = set(map(header_key, SPELLINGS["tested"])) - {"n", "total", "isolates"}


@dataclass(frozen=True)
class ExportOptions:
    """The arguments of `read_isolates`."""

    columns: Mapping[str, str] | None = None
    dayfirst: bool | None = None
    codes: Codes | None = None
    organism: str | None = None
    negatives: bool = False


def open_export(source: Source, options: ExportOptions) -> Account:
    """Read a file's cells, under one row of headers."""
    table = read_cells(source, [*ROLES["organism"], *ROLES["antibiotic"]], options.columns)
    if row := table.attrs.get("cut_off"):
        # Its last cell may be half of one, as 1 is of 16.
        table = table[table.index != row]
        table.attrs["notes"].append(f"Left out row {row}: the file seems to be cut off in it.")
    match = matcher(antibiotic_label, options.codes)
    # A header may have three rows: classes, drugs, and "MIC" and "SIR".
    for reshaped in (one_header, one_header, one_drug_a_row, one_call_a_column):
        table = reshaped(table, match)
    return Account(age_and_sex(table), options.codes)


def read_export(account: Account, options: ExportOptions) -> pd.DataFrame:
    """Read an export's results, and enter each column in the account."""
    assign_roles(account, options.columns)
    _refuse_counts(account)
    if "antibiotic" in account.roles:
        fill_down(account)
    leave_out_controls(account)
    tests = tests_in_columns(account)
    found = _results(account, options)
    written = written_organisms(account, options.organism)
    about = {"organism": organisms(account, written)} | descriptions(account, options.dayfirst)
    drugs = None
    if "antibiotic" in account.roles:
        drugs = account.cells("antibiotic").array.codes
    isolate, named = name_isolates(account, about, written, drugs)
    for more in (found.tests, tests_in_names(written)):
        tests |= {test: np.maximum(own, tests.get(test, own)) for test, own in more.items()}
    about |= {test: _of_isolates(tests[test], isolate) for test in TESTS if test in tests}
    rows, results = _with_untested(account, found, isolate, about["organism"], options.negatives)
    if options.negatives:
        about["negative"] = by_label(written, account.is_no_growth, blank=True)
        about["negative"][found.rows] = False
    if "guideline" in about:
        results.pop("guideline", None)
    elif account.layout.guideline:
        about["guideline"] = constant(account.layout.guideline, len(isolate))
    first = {"isolate": isolate, "organism": about.pop("organism")}
    about |= _other_columns(account, {*first, *results, *about}, named)
    if len(rows) != len(isolate) or (drugs is None and (rows != np.arange(len(rows))).any()):
        first, about = ({name: own[name][rows] for name in own} for own in (first, about))
    isolates = pd.DataFrame(first | results | about, copy=False)
    isolates.attrs = {"source": account.source, "layout": account.layout.name, "named": bool(named)}
    return isolates


def _results(account: Account, options: ExportOptions) -> Found:
    for name in account.unread():
        marked = name == SIMULATED or (name in _ADDED and _was_ours(account))
        if marked or name in ("origin", "died", "negative"):
            account.read(name, name)
    try:
        if "antibiotic" in account.roles:
            _leave_out_predictions(account)
            found = long_results(account, own_calls="sir" in (options.columns or {}))
        else:
            found = wide_results(account)
    finally:
        warn_of_unread(account)
    if not len(found.rows):
        raise InputError(
            " ".join([f"{account.source} has no susceptibility results.", *account.notes])
        )
    return found


def _was_ours(account: Account) -> bool:
    ours = ["isolate", "organism", "antibiotic", "mic", "sir"]
    return account.layout is INTERPRETED or account.table.columns[:5].tolist() == ours


def _leave_out_predictions(account: Account) -> None:
    """BV-BRC mixes predictions from genomes with measurements."""
    if "Evidence" in account.table:
        account.read("Evidence", "evidence")
        predicted = account.table["Evidence"] == "Computational Method"
        account.leave_out(predicted.to_numpy(), "results predicted from genomes")


def _refuse_counts(account: Account) -> None:
    """Percentages would pass for zones. A row that names a patient or an isolate is no count."""
    if account.roles.keys() & {"patient", "isolate", "specimen_id"}:
        return
    for name in account.unread():
        if header_key(name) not in _DENOMINATORS:
            continue
        # A laboratory's "Tested" is a date, or yes and no.
        cells = account.table[name].cat.categories.astype(str).str.replace("[, ]", "", regex=True)
        if (pd.to_numeric(cells, errors="coerce") > 1).any():
            raise InputError(
                f"{account.source} holds counts, not single isolates: {name!r} is a number tested.",
                "Use read_counts(), or rename that column if it is not.",
                code="counts",
            )


def _of_isolates(outcomes: np.ndarray, isolate: pd.Categorical) -> Any:
    """Give all rows of an isolate its outcome in a test."""
    given = np.flatnonzero(outcomes >= 0)
    each = np.full(len(isolate.categories), -1, np.int8)
    np.maximum.at(each, isolate.codes[given], outcomes[given].astype(np.int8))
    return pd.arrays.BooleanArray(each > 0, each < 0)[isolate.codes]


def _with_untested(
    account: Account,
    found: Found,
    isolate: pd.Categorical,
    organism: pd.Categorical,
    negatives: bool,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Add one row for each isolate with no result, and note the rows that are no isolate."""
    named = organism.codes >= 0
    if nameless := 0 if named.all() else np.count_nonzero(~named[found.rows]):
        account.notes.add(f"{nameless:,} results have no organism.")
    tested = np.zeros(len(isolate.categories), bool)
    tested[isolate.codes[found.rows]] = True
    others = np.flatnonzero(~tested[isolate.codes]) if not tested.all() else np.zeros(0, int)
    if not negatives and (empty := np.count_nonzero(~named[others])):
        account.notes.add(
            f"Left out {empty:,} of {len(isolate):,} rows with neither an organism nor a result, "
            "such as cultures with no growth."
        )
    others = others[named[others] | negatives]
    untested = others[np.unique(isolate.codes[others], return_index=True)[1]]
    if not len(untested):
        return found.rows, found.results
    if count := np.count_nonzero(named[untested]):
        account.notes.add(
            f"{count:,} isolates have no susceptibility result. They count as isolates, but not "
            "as tested."
        )
    rows = np.concatenate([found.rows, untested])
    order = np.argsort(rows, kind="stable")
    taken = np.where(order < len(found.rows), order, -1)
    take = pd.api.extensions.take
    return rows[order], {n: take(own, taken, allow_fill=True) for n, own in found.results.items()}


def _other_columns(account: Account, ours: set[str], own_names: str | None) -> dict[str, Any]:
    """Return the columns that stay as they are. `own_names` is the one that named the isolates."""
    roles, columns = account.roles, {}
    renamed = {roles[r] for r in DESCRIPTIVE if r in roles and r not in _ALSO_AS_WRITTEN}
    renamed -= {roles.get("organism")}
    identifiers = {roles[role] for role in IDENTIFIERS if role in roles}
    for name, cells in account.table.items():
        meaning = account.read_as.get(name)
        again = meaning == name and name in ours - {"organism", "isolate"}
        if name in account.spent or name in renamed or again:
            continue
        if name == own_names and header_key(name) == "isolate":
            continue
        is_text = name in identifiers or re.search(r"(?i)(\b|_)id$", name) or name in _ADDED
        is_text = is_text and name != "uncertain"
        clash = name in ours or (name in _OURS and meaning != name)
        columns[f"{name}_file" if clash else name] = cells.array if is_text else as_it_is(cells)
    return columns
