"""The columns that say what a row is about: country and year."""

import numpy as np
import pandas as pd

from amrstats.checks import first_rows
from amrstats.errors import InputError
from amrstats.reference.countries import describe_unknown, is_aggregate, match_countries

YEARS = range(1900, 2101)


def parse_countries(*columns: pd.Series, strict: bool = True) -> tuple[pd.Series, np.ndarray]:
    """Return ISO3 codes from a column of codes, of names or both, and mark groups of countries.

    Either column is enough for a row, but the two must not name different countries. An unknown
    name is an error if `strict`, and is otherwise marked with the groups.
    """
    first, last = columns[0], columns[-1]
    codes = match_countries(first)
    if last is not first:
        by_name = match_countries(last)
        clash = (codes.notna() & by_name.notna() & (codes != by_name)).to_numpy()
        if clash.any():
            pairs = first[clash].astype(str) + " and " + last[clash].astype(str).to_numpy()
            raise InputError(
                f"Columns {first.name!r} and {last.name!r} name different countries in "
                f"{first_rows(pairs.drop_duplicates())}. Correct one, or remove its column."
            )
        codes = codes.where(codes.notna().to_numpy(), by_name.to_numpy())
    unmatched = codes.isna().to_numpy()
    if not (strict and unmatched.any()):
        return codes, unmatched
    is_group = unmatched & (is_aggregate(first) | is_aggregate(last))
    if (unknown := unmatched & ~is_group).any():
        raise InputError(
            describe_unknown((last if last[unknown].notna().any() else first)[unknown])
        )
    return codes, is_group


def parse_years(cells: pd.Series) -> np.ndarray:
    """Return calendar years. Spans and dates are refused, as their rows may overlap others."""
    codes, distinct = pd.factorize(cells)
    # A spreadsheet may dress a year as it does other numbers: 2,019 or 2019.00.
    text = pd.Series(distinct.astype(str)).str.strip()
    digits = text.str.replace(r"^(?:YR)?([12])[,.'’\s]?(\d{3})(?:[.,]0+)?$", r"\1\2", regex=True)
    years = np.array([*(int(d) if d.isdecimal() and len(d) == 4 else 0 for d in digits), 0])[codes]
    if (bad := (years < YEARS.start) | (years >= YEARS.stop)).any():
        raise InputError(
            f"Column {cells.name!r} must hold one year in each row, such as 2019; found "
            f"{first_rows(cells[bad])}. Correct or remove these rows."
        )
    return years
