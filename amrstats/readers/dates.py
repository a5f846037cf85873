"""Dates as laboratories write them. The whole column settles whether the day comes first."""

import re
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import first_rows
from amrstats.errors import InputError
from amrstats.reference.mic import MISSING
from amrstats.tables.labels import distinct

_ENGLISH = "jan feb mar apr may jun jul aug sep oct nov dec"
# German, Dutch, Spanish, Portuguese, French and Italian, where they differ from English.
_OTHERS = {
    **{1: "ene gen jän", 2: "fév fev", 3: "mär mrt mrz maa", 4: "abr avr", 5: "mai mei mag"},
    **{6: "juin giu", 7: "juil lug", 8: "ago aoû aou", 9: "set", 10: "okt out ott"},
    12: "dez dic déc",
}
_MONTHS = {name: number for number, name in enumerate(_ENGLISH.split(), 1)} | {
    name: number for number, names in _OTHERS.items() for name in names.split()
}
_TIME = (
    r"(?i)[ T,:]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:z|utc|[+-]\d\d:?\d*)?$"
)
_YEAR_FIRST = re.compile(r"[0-9]{4}[^0-9]")
_NUMBERS, _WORDS = re.compile(r"[0-9]+"), re.compile(r"[^\W\d_]{3,}")
_SERIAL, _EIGHT_DIGITS = re.compile(r"[0-9]{5}([.,][0-9]+)?"), re.compile(r"[0-9]{8}")
_SERIALS = (20_000, 80_000)
_SERIAL_ZERO = date(1899, 12, 30)
_YEARS = (1850, 2261)


class Dates(NamedTuple):
    """Days, years (known for "2019" and "2019-05" too), the order used, and what was unread."""

    day: np.ndarray
    year: np.ndarray
    dayfirst: bool | None
    unread: np.ndarray


def parse_dates(values: pd.Series, dayfirst: bool | None = None) -> Dates:
    """Read a column of text. Times of day are dropped, so one day's rows keep their order.

    >>> parse_dates(pd.Series(["02/01/2024", "14/01/2024"])).day.astype("M8[D]").tolist()
    [datetime.date(2024, 1, 2), datetime.date(2024, 1, 14)]
    """
    rows, found = distinct(values)
    days = pd.Series(found, dtype=object).astype(str).str.strip().str.replace(_TIME, "", regex=True)
    positions, texts = distinct(days.str.lower().str.rstrip("*†‡ "))  # footnotes' marks
    rows = np.append(positions, -1)[rows]
    # Each text is read both ways. Most give the same day either way, or none one way.
    by_day = [_day(text, True) for text in texts]
    by_month = [
        day if _YEAR_FIRST.match(text) else _day(text, False)
        for text, day in zip(texts, by_day, strict=True)
    ]
    pairs = list(zip(by_day, by_month, strict=True))

    def where(mask: list[bool]) -> pd.Series:
        return values[np.array([*mask, False])[rows]]

    day_only = [bool(d and not m) for d, m in pairs]
    month_only = [bool(m and not d) for d, m in pairs]
    either = [bool(d and m and d != m) for d, m in pairs]
    if (any(day_only) or dayfirst) and (any(month_only) or dayfirst is False):
        odd = where(day_only if dayfirst is False else month_only)
        cause = "mixes day-first and month-first dates"
        if dayfirst is not None:
            cause = f"has dates that are not {'day' if dayfirst else 'month'}-first"
        raise InputError(
            f"Column {values.name!r} {cause}: {first_rows(odd)}. Write all its dates one way, "
            "best as 2024-01-31."
        )
    if dayfirst is None and (any(day_only) or any(month_only)):
        dayfirst = any(day_only)
    if dayfirst is None and any(either):
        raise InputError(
            f"The dates in column {values.name!r} could be day-first or month-first: "
            f"{first_rows(where(either))}.",
            "Give dayfirst=True or dayfirst=False.",
            code="date_order",
        )
    chosen = by_month if dayfirst is False else by_day
    years = [day.year if day else _year(text) for day, text in zip(chosen, texts, strict=True)]
    unread = [year is None and text not in MISSING for year, text in zip(years, texts, strict=True)]
    return Dates(
        np.array([*chosen, None], "M8[ns]")[rows],
        np.array([*years, None], np.float32)[rows],
        dayfirst,
        np.array([*unread, False])[rows],
    )


def as_days(values: pd.Series) -> np.ndarray:
    """Return a column of dates, or of their text, as days by the local clock; NaT if blank."""
    if pd.api.types.is_datetime64_any_dtype(values):
        return values.dt.tz_localize(None).to_numpy().astype("M8[D]")
    dates = parse_dates(values)
    if dates.unread.any():
        raise InputError(
            f"Column {values.name!r} must hold dates; found {first_rows(values[dates.unread])}."
        )
    return dates.day.astype("M8[D]")


def month_of(word: str) -> int | None:
    """Return the month, from 1, whose name in one of our languages begins as this word does."""
    return _MONTHS.get(word[:4], _MONTHS.get(word[:3]))


def _day(text: str, dayfirst: bool) -> date | None:
    if _SERIAL.fullmatch(text):
        serial = int(text[:5])
        return _SERIAL_ZERO + timedelta(serial) if _SERIALS[0] < serial < _SERIALS[1] else None
    if _EIGHT_DIGITS.fullmatch(text):
        return _date(text[:4], text[4:6], text[6:]) or _day(
            f"{text[:2]}/{text[2:4]}/{text[4:]}", dayfirst
        )
    numbers, words = _NUMBERS.findall(text[:40]), _WORDS.findall(text[:40])
    months = [str(m) for word in words if (m := month_of(word))]
    if len(months) == 1 and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return _date(year, months[0], day)
    if words or len(numbers) != 3:
        return None
    if len(numbers[0]) == 4:
        return _date(*numbers)
    first, second, year = numbers
    return _date(year, second, first) if dayfirst else _date(year, first, second)


def _date(year: str, month: str, day: str) -> date | None:
    full = int(year)
    if len(year) == 2:  # as strptime reads %y
        full += 2000 if full < 69 else 1900
    try:
        return date(full, int(month), int(day)) if _YEARS[0] <= full <= _YEARS[1] else None
    except (ValueError, OverflowError):
        return None


def _year(text: str) -> int | None:
    match = re.fullmatch(r"(?:(?:[0-9]{1,2}|[a-z]+)[-/. ])?([0-9]{4})(?:[-/.][01]?[0-9])?", text)
    return int(match[1]) if match and _YEARS[0] <= int(match[1]) <= _YEARS[1] else None
