"""What a report that is meant for sharing may show, so that it singles out no patient."""

import re
from itertools import combinations as subsets

import numpy as np
import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import InputError, warn
from amrstats.lab.coded import Coded
from amrstats.readers.isolates.columns import DESCRIPTIVE, IDENTIFIERS
from amrstats.readers.table import find_column, header_key
from amrstats.tables.labels import combinations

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


def patients_of(coded: Coded, kept: np.ndarray, keys: list[np.ndarray]) -> np.ndarray:
    """Return for each isolate kept the patients who share its keys, such as group and organism.

    An isolate with no patient counts as one.
    """
    members = np.flatnonzero(kept)
    unit = combinations([key[members] for key in keys], sort=False)[0]
    counts = pd.Series(coded.person[members]).groupby(unit).nunique().to_numpy()
    patients = np.zeros(coded.size, int)
    patients[members] = counts[unit]
    return patients


def hidden_cells(table: pd.DataFrame, patients: np.ndarray, least: int) -> np.ndarray:
    """Mark the rows of an antibiogram that have too few patients, or results."""
    return (patients[table["example"]] < least) | (table["tested"] + table["NI"] < least).to_numpy()


def gives_away(part: pd.DataFrame, whole: pd.DataFrame, least: int) -> np.ndarray:
    """Mark the rows of a part, such as MRSA, that would leave too few in the rest of a whole."""
    keys = ["group", "antibiotic"]
    above = part[keys].merge(whole, on=keys, how="left")
    rest = (above["tested"] + above["NI"]).to_numpy() - (part["tested"] + part["NI"]).to_numpy()
    return (rest > 0) & (rest < least)


def with_complements(
    table: pd.DataFrame, labels: pd.DataFrame, least: int, spare: float
) -> np.ndarray:
    """Also hide what would give a hidden row away, when taken from a table with fewer groups.

    The smallest row beside it goes, if that has fewer than `spare` results: a table for choosing
    treatment is not to lose a row that can be relied on. If there is none, a warning says so.
    """
    hidden, exposed = table["hidden"].to_numpy().copy(), False
    results = (table["tested"] + table["NI"]).to_numpy()
    keys = labels.iloc[table["group"]].reset_index(drop=True)
    pair = table.groupby(["organism", "antibiotic"]).ngroup().to_numpy()
    margins = [
        combinations([pair, *(pd.factorize(keys[name])[0] for name in names)])[0]
        for size in range(labels.shape[1] if hidden.any() else 0)
        for names in subsets(labels, size)
    ]
    order, before = np.argsort(results, kind="stable"), -1
    while hidden.sum() > before:
        before, exposed = hidden.sum(), False
        for margin in margins:
            rest = np.bincount(margin, results * hidden)[margin]
            telling = order[((rest > 0) & (rest < least) & ~hidden)[order]]
            smallest = telling[np.unique(margin[telling], return_index=True)[1]]
            hidden[smallest[results[smallest] < spare]] = True
            exposed |= bool((results[smallest] >= spare).any())
    if exposed:
        warn(
            f"A group of fewer than {least} is hidden, but could be worked out by subtracting "
            "this table from one with fewer groups. Share only one of the two."
        )
    return hidden


def unquoted(note: str) -> str:
    """Cut off the cells that a note quotes: a shifted row may put a patient's name in any."""
    note = re.sub(r"(?s)^(In '.*?'), ['\"].*(?= joined a group)", r"\1, some labels", note)
    return re.sub(r": (row \S+: )?['\"].*", ".", note, flags=re.DOTALL)
