"""A health record's long tables as arrays of patients, days and labels."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.evaluation.inputs import holds_calls
from amrstats.readers.table import find_column
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.risk.data.columns import Labels, Spell, as_floats, as_labels, day_numbers, respelled
from amrstats.risk.data.patients import LABORATORIES

SPELLINGS = {
    "patient": ["patient", "patient id", "subject id", "person id"],
    "date": [
        *("date", "collected", "collection date", "specimen date", "chartdate", "charttime"),
        *("start", "start date", "starttime", "admittime"),
    ],
    "reported": [
        *("reported", "report date", "reported date", "date reported", "reported at"),
        *("result date", "resulted", "recorded", "storedate", "storetime"),
    ],
    "stop": ["stop", "stop date"],
    "antibiotic": ["antibiotic", "ab name", "drug", "medication"],
    "route": ["route", "route of administration", "administration route", "admin route"],
    "sir": ["sir", "interpretation", "resistant", "result"],
    "organism": ["organism", "org name", "pathogen"],
    "event": ["event", "code", "diagnosis", "kind", "type", "event type", "admission type"],
    "specimen": ["specimen", "specimen type", "spec type desc"],
    "ward": ["ward", "clinic"],
    "hospital": ["hospital"],
    "laboratory": LABORATORIES,
    "department": ["department"],
}

# Words of an order, or of its route, for a drug that stays where it is put. A drug by mouth always
# counts, even if it is not absorbed, since it selects among the bacteria of the gut.
_LOCAL = re.compile(
    r"\b(eyes?|ears?|(eye|ear)(drops?|gtts?)|inh"
    r"|opht?h\w*|oftalm\w*|(intra)?ocular|intra(vitreal|cameral)|(sub)?conjunctival"
    r"|otic|aural|auricular|coll?[iy]r\w+|(augen|ohren)\w+|topic\w*|cutaneous|skin|creams?"
    r"|cr[eè]m[ae]|oint\w*|pomm?ad[ae]|\w*salbe|gel|lotion|shampoo|dressing|(intra)?nasal|nostrils?"
    r"|(intra)?vaginal\w*|pessar\w+|inhal\w*|neb|nebuli[sz]\w+|irrigation|intravesical|lock|dwell"
    r"|enema|cement|beads|mupirocin|bacitracin)\b|%.*\b(drops?|gtts?)\b"
)
# These name the illness or a capsule, and not where the drug is put.
_NOT_A_PLACE = re.compile(
    r"\b(for (the |an? )?(eye|ear|skin)s?\b(?! use)|(inhalation\w*|cutaneous) anthrax"
    r"|(eye|ear|skin)( and| soft| tissue| skin| structure)* (infections?|abscess)|gel ?cap\w*)"
)
_LOCAL_ROUTES = {
    *("od", "ou", "ad", "as", "au", "tp", "top", "td", "nu", "nas", "vg", "pv", "ih", "inh", "irr")
}


class Records:
    """One table, whose columns are found by our names, the user's map or usual spellings."""

    def __init__(
        self, what: str, table: pd.DataFrame, columns: Mapping[str, Sequence[Any]]
    ) -> None:
        self.what, self.table, self.columns = what, table, columns
        self._labels: dict[str, Labels] = {}

    def find(self, name: str) -> pd.Series | None:
        theirs = self.columns.get(name, [])
        found = find_column(self.table, *theirs, *SPELLINGS[name])
        if name == "reported" and found is not None and holds_calls(self.table[found]):
            # In an interpreted table, `reported` is the laboratory's own call.
            found = find_column(self.table.drop(columns=found), *theirs, *SPELLINGS[name])
        return None if found is None else self.table[found]

    def need(self, name: str) -> pd.Series:
        if (values := self.find(name)) is None:
            raise InputError(
                f"{self.what} must have a column {name!r}; it has {listed(self.table, 20)}.",
                f'Rename one, or pass columns={{"{name}": "its name"}}.',
                code="column",
                role=name,
            )
        return values

    def days(self, name: str) -> np.ndarray:
        """Return whole days, NaN where missing or if the table has no such column."""
        values = self.need(name) if name == "date" else self.find(name)
        if values is None or values.isna().all():
            return np.full(len(self.table), np.nan)
        if values.dtype.kind in "iuf":
            days = np.floor(as_floats(values))
            return days if np.nanmax(np.abs(days)) < 1e6 else day_numbers(values.astype("Int64"))
        return day_numbers(_parsed(values))

    def labels(self, name: str, spell: Spell | None = None) -> Labels:
        """Return codes into distinct names, -1 where missing or where `spell` gives none."""
        if (values := self.find(name)) is None:
            return np.full(len(self.table), -1), []
        if name not in self._labels:
            self._labels[name] = as_labels(values)
        return respelled(self._labels[name], spell) if spell else self._labels[name]


def _parsed(values: pd.Series) -> pd.Series:
    """Let pandas read ISO dates with times, of which there may be millions, all different."""
    if values.dtype.kind == "M" or not re.match(r"\d{4}-\d\d-\d\d", str(values.dropna().iloc[0])):
        return values
    days = pd.to_datetime(values.astype(str).str[:10], format="%Y-%m-%d", errors="coerce")
    return values if (days.isna() & values.notna()).any() else days


def is_local(order: str) -> bool:
    """Tell whether an order's text, in lower case, is of a drug that is not systemic."""
    return bool(_LOCAL.search(_NOT_A_PLACE.sub(" ", order)))


def are_local(prescriptions: Records) -> np.ndarray:
    """Mark the orders that are not systemic, such as eye drops, by their text or their route."""
    orders, routes = prescriptions.labels("antibiotic"), prescriptions.labels("route")
    by_text = [is_local(text) for text in orders[1]]
    # OS is the left eye where the mouth is PO, and otherwise short for "per os".
    local = _LOCAL_ROUTES | ({"os"} if "po" in routes[1] else set())
    by_route = [text in local or bool(_LOCAL.search(text)) for text in routes[1]]
    return np.array([*by_text, False])[orders[0]] | np.array([*by_route, False])[routes[0]]


@lru_cache(maxsize=8192)
def antibiotic_in(text: str) -> str | None:
    """Find the antibiotic in an order such as "Vancomycin Oral Liquid"."""
    if name := antibiotic_name(text):
        return name
    # Short words such as CAP or TAB are also drugs' codes.
    words = re.findall(r"[^\W\d_]{4,}", text)[:12]
    for size in (3, 2, 1):
        for start in range(len(words) - size + 1):
            part = words[start : start + size]
            if name := antibiotic_name(" ".join(part)) or antibiotic_name(" ".join(part[::-1])):
                return name
    return None
