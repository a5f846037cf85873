"""Patient numbers that stand for nobody, and would merge everyone who shares them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from amrstats.tables.labels import as_written, combinations, distinct, tally
from amrstats.tables.notes import Notes

_WORDS = (
    r"na|n/a|n\.a\.?|#n/a|nan|<na>|null|nil|none|unk|unknown|not ?(known|given|available|recorded)"
    r"|missing|blank|anon|anonym\w*|no ?(id|mrn|number|name)|s/n|sin ?(dato|datos|numero|número)"
    r"|unbekannt|onbekend|inconnue?|desconocid[oa]|desconhecid[oa]|sconosciut[oa]|x{2,}"
    r"|#(ref|value|name|num)[!?]"
)
_NOBODY = rf"{_WORDS}|[-–—?._*/#0 ]*|-(1|9+)"
_NINES = r"9{5,}(\.0)?"
# A spreadsheet keeps six digits of a long number, and writes 1.23457E+11.
_ROUNDED = r"\d([.,]\d{1,9})?e\+\d\d"
# These may be real numbers, so they are doubted only when they are also far too common.
_PATTERNED = re.compile(r"\D*(?:(\d)\1{2,}|12345\d*|\d{1,6}0{5,})(\.0)?")
_FEWEST_DOUBTED, _TIMES_THE_USUAL = 10, 5
# One person has a few spellings of sex and birthdays in a file, but not this many.
_MOST_LIVES = 10


def without_placeholders(
    values: pd.Series, notes: Notes | None = None, people: pd.DataFrame | None = None
) -> pd.Series:
    """Return a column of identifiers with stand-ins and rounded numbers as missing.

    `people` holds what stays the same for one person, such as sex and the year of birth, and
    shows a number that is shared by many.

    >>> numbers = pd.Series(["007", "999999", "-", "1.23457E+11", "999"])
    >>> without_placeholders(numbers).dropna().tolist()
    ['007', '999']
    """
    codes, found = as_written(values)
    texts = pc.utf8_trim_whitespace(pa.array(found.astype(str), pa.large_string()))
    counts = tally(codes, len(texts))

    def are(pattern: str) -> np.ndarray:
        return np.array(pc.match_substring_regex(texts, f"(?i)^(?:{pattern})$"), bool)

    rounded, nobody = are(_ROUNDED), are(_NOBODY)
    # A table made by a program may number its people from 0.
    zero = are(r"0(\.0)?") if nobody.any() else nobody
    counted = values.dtype.kind in "iuf" or (zero.any() and are(r"1(\.0)?").any())
    few = counts[~nobody].max(initial=_FEWEST_DOUBTED if values.dtype.kind in "iuf" else 0)
    if counted and counts[zero].sum() <= few:
        nobody &= ~zero
    usual = np.median(counts[counts > 0]) if np.count_nonzero(counts) > _TIMES_THE_USUAL else 1
    common = np.flatnonzero(counts >= max(_FEWEST_DOUBTED, _TIMES_THE_USUAL * usual))
    patterned = [bool(_PATTERNED.fullmatch(text)) for text in texts.take(common).to_pylist()]
    doubted = np.union1d(common[np.array(patterned, bool)], np.flatnonzero(are(_NINES)))
    if len(doubted):
        # Where people are numbered in turn, 666 comes next to 665 and has no more rows than others.
        others = np.delete(counts * ~nobody, doubted)
        numbers = pc.replace_substring_regex(texts, r"^\D*0*|\.0$", "")
        for position in doubted:
            number = int(numbers[position].as_py()[:30] or 0)
            beside = pc.is_in(numbers, pa.array([str(number + step) for step in (-2, -1, 1, 2)]))
            in_turn = pc.any(beside).as_py() and counts[position] <= 2 * others.max(initial=0)
            nobody[position] |= not in_turn
    if people is not None and people.shape[1] and len(common):
        rows = np.flatnonzero(np.isin(codes, common))
        traits = [distinct(column.iloc[rows])[0] for _, column in people.items()]
        first = combinations([codes[rows], *traits])[1]
        nobody |= tally(codes[rows[first]], len(texts)) > _MOST_LIVES
    if notes is not None:
        # The numbers are not quoted: notes reach reports, and one might be a patient's after all.
        if lost := nobody.any() and counts[nobody & ~are("")].sum():
            notes.add(
                f"{lost:,} rows of {values.name!r} hold a stand-in, such as 0, 999999 or "
                "'unknown', or a number shared by many people. They count as having no identifier."
            )
        if lost := counts[rounded].sum():
            notes.add(
                f"{lost:,} rows of {values.name!r} hold numbers that a spreadsheet has rounded, as "
                "in 1.2E+11. They count as having no identifier. Export that column as text."
            )
    bad = nobody | rounded
    if not bad.any():
        return values
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.set_categories(found[~bad])
    return values.mask(np.append(bad, False)[codes])
