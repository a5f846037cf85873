"""Which columns may group a report that is meant for sharing."""

import re

import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import InputError
from amrstats.readers.isolates.columns import DESCRIPTIVE, IDENTIFIERS
from amrstats.readers.table import find_column, header_key

_NUMBERS = {*DESCRIPTIVE["patient"], *(name for names in IDENTIFIERS.values() for name in names)}
_PERSONAL = re.compile(r"name|birth|^dob$|address|phone|mail|passport|^ssn$")
_NAMES_OF_PLACES = re.compile(
    r"ward|hospital|lab|site|facility|depart|unit|clinic|region|test|spec"
)
_MOST_GROUPS = 500


def shareable_group(isolates: pd.DataFrame, asked: str) -> str:
    """Return the column of a table from `read_isolates`, unless it could tell people apart.

    `asked` is our name for it, or the file's.
    """
    key = header_key(asked)
    name = find_column(isolates, asked) or isolates.attrs["columns"].get(key, asked)
    if key == "year" and "date" in isolates:
        return key
    check_columns(isolates, name, what=isolates.attrs["source"])
    personal = name == "patient" or key in _NUMBERS
    personal |= bool(_PERSONAL.search(key)) and not _NAMES_OF_PLACES.search(key)
    levels = isolates[name].nunique()
    people = isolates["patient" if "patient" in isolates else "isolate"].nunique()
    if personal or levels > _MOST_GROUPS or levels > max(people / 2, 12):
        raise InputError(
            f"Groups by {asked} could identify patients, so they are not written into a report. "
            f"Choose a column of at most {_MOST_GROUPS} groups, such as ward, specimen or year."
        )
    return name
