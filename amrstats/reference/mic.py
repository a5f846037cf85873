"""An MIC as an interval of twofold dilutions, and a disk's zone as one of millimetres.

A dilution is held as its step, the base-2 logarithm: 0.25 mg/L is -2, and 8 mg/L is 3.
"""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

SIGNS = {
    **dict.fromkeys(("", "=", "=="), ""),
    # A Mac's signs show as superscripts when its file is read as Latin-1.
    **dict.fromkeys(("<=", "=<", "≤", "≦", "⩽", "</=", "²"), "<="),
    **dict.fromkeys((">=", "=>", "≥", "≧", "⩾", ">/=", "³"), ">="),
    "<": "<",
    ">": ">",
}
_SIGN = "|".join(map(re.escape, sorted(SIGNS, key=len, reverse=True)))
_NUMBER = r"(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]{1,2})?"
_UNIT = r"(?:mg/l|(?:[uµμ]|mc)g/ml)?"
_MIC = re.compile(rf"({_SIGN})({_NUMBER})(?:/(?:{_SIGN}){_NUMBER})?{_UNIT}")
_RANGE = re.compile(rf"({_NUMBER})[-–]({_NUMBER}){_UNIT}")
_ZONE = re.compile(rf"({_SIGN})([0-9]{{1,2}})(?:[.,]0+)?(?:mm)?")
_MONTHS = "jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
_DATE = re.compile(
    rf"[0-9]{{1,4}}[-/.]?(?:{_MONTHS}).*|(?:{_MONTHS})[a-z]*[-/.]?[0-9].*"
    r"|[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}.*"
)
# The dilutions above 999, with a thousands mark. With a point or comma, 1.000 would be one.
_THOUSANDS = re.compile(r"(?<![0-9.,])(?:[1-4][ '’][0-9]{3}|1[.,]024|2[.,]048)(?![0-9])")
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
MISSING = frozenset(
    ("", "-", "--", ".", "na", "n/a", "nan", "<na>", "none", "null", "nd", "nt", "nottested")
)

DATE = "probably a spreadsheet's date"
NOT_MIC = "not an MIC"
LOWEST_STEP, HIGHEST_STEP = -14, 12
WIDEST_ZONE = 80
_DATE_SERIALS = (20_000, 80_000)
# VITEK gives trimethoprim and sulfamethoxazole (1:19) as their sum.
SUMMED_DRUG = "Trimethoprim/sulfamethoxazole"
SUMS = (10, 20, 40, 80, 160, 320, 640)


class MicReading(NamedTuple):
    """The steps (or millimetres) that a result may be, or the problem with it."""

    text: str | None
    low: float = math.nan
    high: float = math.nan
    problem: str = ""


def exact_step(value: float) -> float:
    """Return log2, as a whole number if the value is a dilution's usual spelling.

    >>> exact_step(0.06), exact_step(0.064), exact_step(500), round(exact_step(0.75), 2)
    (-4, -4, 9, -0.42)
    """
    step = math.log2(value)
    nearest = round(step)
    # Small dilutions are printed rounded either way (0.12, 0.13); large ones only down (500).
    above = 0.06 if value < 0.2 else 1e-9
    return nearest if -0.06 <= step - nearest <= above else step


def plain(value: object) -> str:
    """Return a cell in lower case, with East Asian full-width characters as the usual ones."""
    return str(value).translate(FULL_WIDTH).lower()


def _compact(value: object) -> str:
    # A space between digits stays, so that "1 2" is not twelve.
    text = re.sub(r"(?<![0-9]) | (?![0-9])", "", " ".join(plain(value).split())[:60])
    return _THOUSANDS.sub(lambda found: re.sub(r"\D", "", found[0]), text)


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _interval(sign: str, step: float) -> tuple[float, float]:
    # A gradient strip's value between two dilutions counts as the next one up.
    up = math.ceil(step)
    return {
        "": (up, up),
        "<=": (-math.inf, up),
        # Just under a dilution rounds up to it, and many systems write < for <=.
        "<": (-math.inf, up),
        ">=": (up, math.inf),
        ">": (math.floor(step) + 1, math.inf),
    }[sign]


def _is_plausible(value: float) -> bool:
    return 2.0**LOWEST_STEP <= value <= 2.0**HIGHEST_STEP


def read_mic(value: object, *, summed: bool = False) -> MicReading:
    """Read one cell. Of a combination, the first drug counts.

    With `summed`, 20, 40, 80... are taken as trimethoprim plus sulfamethoxazole.

    >>> read_mic("≤ 0,5/9,5")
    MicReading(text='<=0.5', low=-inf, high=-1, problem='')
    >>> read_mic("4-Aug").problem
    "probably a spreadsheet's date"
    """
    text = _compact(value)
    if text in MISSING:
        return MicReading(None)
    if _DATE.fullmatch(text):
        return MicReading(None, problem=DATE)
    if match := _MIC.fullmatch(text):
        sign, number = SIGNS[match[1]], _number(match[2])
        if summed and number in SUMS:
            number /= 20
        if _is_plausible(number):
            return MicReading(f"{sign}{number:g}", *_interval(sign, exact_step(number)))
        if not sign and _DATE_SERIALS[0] < number < _DATE_SERIALS[1]:
            return MicReading(None, problem=DATE)
    elif match := _RANGE.fullmatch(text):
        first, last = _number(match[1]), _number(match[2])
        if first < last and _is_plausible(first) and _is_plausible(last):
            low, high = (math.ceil(exact_step(end)) for end in (first, last))
            return MicReading(f"{first:g}-{last:g}", low, high)
    return MicReading(None, problem=NOT_MIC)


class Mics(pd.Categorical):
    """The texts that `read_mic` gives, in order of concentration.

    >>> mics = pd.Series(Mics.of(pd.Categorical(["16", ">2", "2", "<=2", "4"])))
    >>> mics.cat.categories.tolist(), mics.quantile(0.9)
    (['<=2', '2', '>2', '4', '16'], '16')
    """

    @classmethod
    def of(cls, texts: pd.Categorical) -> "Mics":
        return cls(texts.reorder_categories(sorted(texts.categories, key=_place), ordered=True))

    def _quantile(self, qs: np.ndarray, interpolation: str) -> pd.Categorical:
        # A plain ordered Categorical answers with a position among its categories, such as 3.6,
        # which would pass for an MIC. pandas has no documented hook that mends this.
        given = self.codes[self.codes >= 0]
        found = np.quantile(given if len(given) else [-1], qs, method="inverted_cdf")
        return pd.Categorical.from_codes(found, dtype=self.dtype)


def _place(text: str) -> tuple[float, int]:
    number = text.lstrip("<>=")
    sign = ("<", "<=", "", ">=", ">").index(text.removesuffix(number))
    return float(re.split(r"(?<!e)-", number)[-1]), sign


def read_zone(value: object) -> MicReading:
    """Read a zone's diameter. No zone at all, written 0 or <=6, is the disk's own 6 mm."""
    text = _compact(value)
    if text in MISSING:
        return MicReading(None)
    if re.fullmatch(r"[0-9]\.[0-9]*e\+?0?[01]", text):  # a spreadsheet's 1.9E+01
        text = f"{float(text):g}"
    match = _ZONE.fullmatch(text)
    if not match or int(match[2]) > WIDEST_ZONE or 0 < int(match[2]) < 5:
        return MicReading(None, problem="not a zone")
    sign, size = SIGNS[match[1]], max(int(match[2]), 6)
    if size == 6 and sign.startswith("<"):
        sign = ""
    low, high = _interval(sign, size)
    return MicReading(f"{sign}{size}", low, high - (sign == "<"))
