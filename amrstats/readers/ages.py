"""Ages as people write them, in years."""

import math
import re

import numpy as np
import pandas as pd

from amrstats.reference.mic import MISSING
from amrstats.tables.labels import distinct, tally, unaccented
from amrstats.tables.notes import Notes

_DAY = 1 / 365.25
_UNITS = {
    1.0: "y yr yrs year years yo a an ans ano anos anno anni jahr jahre jaar",
    1 / 12: "m mo mos mon mth mths month months mes meses mese mesi mois monat monate maand mnd",
    7 * _DAY: "w wk wks week weeks s sem semana semanas semaine semaines woche wochen weken",
    _DAY: "d day days dia dias jour jours t tag tage dag dagen g gg giorni",
    _DAY / 24: "h hr hrs hour hours hora horas",
}
_YEARS_IN = {word: years for years, words in _UNITS.items() for word in words.split()}
_PART = re.compile(r"(\d+(?:[.,]\d+)?)[ -]*([a-z]*)(?:\(s\))?[ .,]*(?:old|and|y )? *")
_GROUP = re.compile(r"\d+ *[a-z]* *(-|–|<|to|a|bis) *\d+ *[a-z]*")
_NEWBORN = ("nb", "newborn", "new born", "neonate", "rn")
OLDEST = 125


def read_ages(values: pd.Series, notes: Notes | None = None) -> pd.Series | None:
    """Return ages in years, or None if the column holds age groups or is no age at all.

    >>> read_ages(pd.Series(["6m", "2 years 3 months", "40", ">89"])).tolist()
    [0.5, 2.25, 40.0, 90.0]
    """
    codes, found = distinct(values)
    texts = [_plain(value) for value in found]
    # J is a year in German and Dutch, and a day in French.
    french = any(re.search(r"\d ?(a|ans?|mois)\b", text) for text in texts)
    bare = any(text.isdigit() for text in texts) and any(re.search(r"\d ?j$", t) for t in texts)
    units = _YEARS_IN | {"j": _DAY if french or bare else 1.0}
    ages = np.array([_years(text, units) for text in texts], float)
    counts = tally(codes, len(texts))
    unread = np.isnan(ages) & np.array([text not in (*MISSING, "unknown") for text in texts], bool)
    if counts[unread].sum() > counts[~np.isnan(ages)].sum() / 2:
        return None
    if notes is not None and unread.any():
        notes.add(
            f"{counts[unread].sum():,} cells of {values.name!r} are no age from 0 to {OLDEST} "
            "years, and were left blank."
        )
    return pd.Series(np.append(ages, np.nan)[codes], values.index, name=values.name)


def _plain(value: object) -> str:
    return " ".join(unaccented(str(value)[:60]).split())


def _years(text: str, units: dict[str, float]) -> float:
    if text in _NEWBORN:
        return 0.0
    if _GROUP.fullmatch(text):
        return math.nan
    bound = re.fullmatch(r"([<>≤≥]?=?) ?(.*?)( ?\+| (?:and|or) (?:over|older))?", text)
    sign, rest = (bound[1], bound[2]) if bound else ("", text)
    parts = _PART.findall(rest)
    whole = parts and not _PART.sub("", rest) and all(unit in units for _, unit in parts[:-1])
    if not whole or ((parts[-1][1] or len(parts) > 1) and parts[-1][1] not in units):
        return math.nan
    age = sum(float(number.replace(",", ".")) * units.get(unit, 1) for number, unit in parts)
    # "<1" is an infant and ">89" a hidden great age. Other bounds, such as "<65", are groups.
    if sign.startswith(("<", "≤")):
        return age / 2 if age <= 1 else math.nan
    if sign.startswith((">", "≥")) or (bound and bound[3]):
        return age + (sign == ">") if 80 <= age <= OLDEST else math.nan
    return age if age <= OLDEST else math.nan
