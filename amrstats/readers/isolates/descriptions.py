"""The columns that describe an isolate: its organism, its patient, its date and its place."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import first_rows
from amrstats.errors import InputError
from amrstats.readers.ages import OLDEST, read_ages
from amrstats.readers.dates import parse_dates
from amrstats.readers.identifiers import without_placeholders
from amrstats.readers.isolates.account import Account, share
from amrstats.readers.isolates.columns import DESCRIPTIVE
from amrstats.readers.isolates.results import combined
from amrstats.readers.numbers import typed
from amrstats.reference.names import as_organisms, matcher
from amrstats.reference.organisms import MIXED, is_listed, organism_name
from amrstats.reference.sites import is_control
from amrstats.reference.whonet import whonet_organism
from amrstats.tables.labels import (
    by_label,
    constant,
    distinct,
    one_spelling,
    relabelled,
)

_BLANKS = ["NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "-", "?", "."]
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?([-/.])\d\d?\1(\d\d){1,2}\b")
_CONTROL_STRAIN = re.compile(r"(?i)\batcc[ _-]?[0-9]{4,6}\b")


def leave_out_controls(account: Account) -> None:
    """Drop the strains of quality control, which come from no patient."""
    marks = dict.fromkeys(("specimen", "purpose"), is_control)
    controls = np.zeros(len(account.table), bool)
    for role, fits in (marks | {"organism": _CONTROL_STRAIN.search}).items():
        if role in account.roles:
            controls |= by_label(account.cells(role), fits)
    account.leave_out(controls, "rows of quality control")


def written_organisms(account: Account, organism: str | None) -> pd.Series:
    """Return each row's organism as the file has it, with its genus and serotype if apart."""
    roles = account.roles
    if organism is not None:
        if "organism" in roles and account.cells("organism").count():
            raise InputError(
                f"{account.source} names organisms in {roles['organism']!r}.",
                "Leave out organism=.",
                code="organism_given",
            )
        names = pd.Series(constant(organism, len(account.table)))
    elif roles.keys() & {"organism", "genus"}:
        names = account.cells("organism" if "organism" in roles else "genus")
    else:
        remedy = "Give columns={'organism': ...}, or organism= if all rows have the same."
        raise InputError(account.lacks("has no column of organisms.", "organism", remedy))
    # Lower-case codes of three letters are WHONET's, whatever wrote the file.
    if share(names, lambda text: text == text.lower() and whonet_organism(text)) > 0.8:
        account.organism = matcher(organism_name, account.codes, whonet_organism)
    if not roles.keys() & {"genus", "serotype"}:
        return names
    blank = pd.Series(constant(None, len(names)))
    parts = [account.cells(r) if r in roles else blank for r in ("genus", "serotype")]
    return combined(partial(_whole_name, account), names, *parts)


def _whole_name(account: Account, name: str, genus: str, serotype: str) -> str:
    genus = "" if genus in _BLANKS else genus
    if genus and not account.organism(name):
        epithet = name if account.organism(name) is None else ""
        name = f"{genus} {epithet}".strip()
    if serotype and account.organism(name) in ("Salmonella spp.", "Salmonella enterica"):
        serovar = organism_name(f"Salmonella {serotype.removeprefix('Salmonella ')}")
        serovar = organism_name(serotype) if serotype.startswith("S. ") else serovar
        if serovar and is_listed(serovar) and serovar.split()[1][0].isupper():
            return serovar
    return name


def organisms(account: Account, written: pd.Series) -> pd.Categorical:
    found, notes = as_organisms(written, account.codes, account.organism)
    account.notes += notes
    for text in written.cat.categories:
        if (name := account.organism(text)) != "":
            account.names[text] = name and organism_name(name)
    if mixed := np.count_nonzero(found == MIXED):
        account.notes.add(
            f"{mixed:,} rows name several organisms, so their results belong to no one species. "
            f"They are kept apart, as {MIXED!r}."
        )
    if "organism" in account.roles:
        missed = found.isin([name for name in found.categories if not organism_name(name)]).sum()
        account.read(account.roles["organism"], "organism", missed=missed, spent=not mixed)
    return found


def descriptions(account: Account, dayfirst: bool | None) -> dict[str, Any]:
    """Return the columns that describe an isolate, other than its organism."""
    about: dict[str, Any] = {}
    for role in [role for role in DESCRIPTIVE if role in account.roles and role != "organism"]:
        cells = account.cells(role)
        if role in ("date", "year", "admitted"):
            dayfirst = _read_dates(account, role, dayfirst, about)
        elif role == "country":
            # NA is Namibia among two-letter codes. NCBI writes USA:NE.
            codes, places = distinct(cells)
            blanks = _BLANKS[all(len(place) == 2 for place in places) :]
            names = [None if place in blanks else place.split(":")[0].strip() for place in places]
            about[role] = relabelled(codes, names)
        elif role == "age":
            about[role] = _ages(account)
        elif role == "guideline":
            about[role] = _guidelines(account)
        elif role == "patient":
            traits = [account.roles[r] for r in ("sex", "born") if r in account.roles]
            kept = without_placeholders(cells, account.notes, account.table[traits])
            account.read(str(cells.name), role, missed=cells.count() - kept.count())
            about[role] = kept.array
        else:
            about[role] = one_spelling(_without(cells, _BLANKS), account.notes).array
    if "born" in account.roles and "date" in about:
        _ages_from_births(account, dayfirst, about)
    return about


def _read_dates(
    account: Account, role: str, dayfirst: bool | None, about: dict[str, Any]
) -> bool | None:
    cells = account.cells(role)
    try:
        dates = parse_dates(cells, dayfirst)
    except InputError:
        if dayfirst is not None or (order := _order_elsewhere(account)) is None:
            raise
        dates = parse_dates(cells, order)
    if missed := dates.unread.sum():
        account.read(str(cells.name), role, missed=missed)
        account.notes.add(
            f"{missed:,} cells of {cells.name!r} are no {'year' if role == 'year' else 'date'}, "
            f"and were left blank: {first_rows(cells[dates.unread])}."
        )
    if role != "year":
        about[role] = dates.day
    if role == "year" or (role == "date" and (np.isnat(dates.day) & ~np.isnan(dates.year)).any()):
        about["year"] = pd.array(dates.year, "Int16")
    return dates.dayfirst


def _order_elsewhere(account: Account) -> bool | None:
    """Return whether the day comes first, if all the columns of dates that tell agree."""
    orders = set()
    for _, cells in account.table.items():
        if share(cells, _DAY_OR_MONTH_FIRST.match, 20) > 0.8:
            with suppress(InputError):
                orders.add(parse_dates(cells).dayfirst)
    return orders.pop() if len(orders := orders - {None}) == 1 else None


def _with_unit(number: str, unit: str) -> str:
    return number if unit in _BLANKS or not number else f"{number} {unit}".strip()


def _ages(account: Account) -> Any:
    cells = account.cells("age")
    if "age_unit" in account.roles:
        cells = combined(_with_unit, cells, account.cells("age_unit"))
    ages = read_ages(cells, account.notes)
    if ages is None:
        return _without(cells, _BLANKS).array
    account.read(str(cells.name), "age", missed=_without(cells, _BLANKS).count() - ages.count())
    whole = ages.to_numpy()
    return whole.astype(np.int64) if (whole == np.rint(whole)).all() else whole


def _ages_from_births(account: Account, dayfirst: bool | None, about: dict[str, Any]) -> None:
    known = about.get("age", np.full(len(account.table), np.nan))
    if isinstance(known, pd.Categorical) or not np.isnan(known).any():
        return
    try:
        born = parse_dates(account.cells("born"), dayfirst).day
    except InputError as error:
        account.notes.add(f"No ages were taken from the dates of birth. {error.cause}")
        return
    years = (about["date"] - born) / np.timedelta64(1, "D") / 365.25
    years = np.where(years < -1, years + 100, years)  # a year of two digits, such as 52
    years = np.where((years >= 0) & (years <= OLDEST), years, np.nan)
    if not np.isnan(years).all():
        about["age"] = np.where(np.isnan(known), np.where(years < 2, years, years // 1), known)


def _guidelines(account: Account) -> pd.Categorical:
    cells = _without(account.cells("guideline"), _BLANKS)
    if "guideline_year" in account.roles:
        cells = combined(_with_unit, cells, account.cells("guideline_year"))
    return cells.array


def _without(cells: pd.Series, blanks: list[str]) -> pd.Series:
    found = cells.cat.categories.intersection(blanks)
    return cells.cat.remove_categories(found) if len(found) else cells


def as_it_is(cells: pd.Series) -> Any:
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
