"""One row per key, from rows that are split by age, sex, laboratory and the like.

Rows are summed only over columns that are known to part isolates. Any other column, such as a
guideline or a method, may list the same isolates twice.
"""

import re
from collections.abc import Collection
from itertools import combinations as pairs_of
from itertools import product

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.dates import month_of
from amrstats.readers.io.cells import used
from amrstats.readers.table import header_key
from amrstats.reference.countries import match_countries
from amrstats.tables.labels import combinations, distinct, equal_rows, relabelled, spelling
from amrstats.tables.notes import SIMULATED

TOTAL = "total"

_KINDS = {
    "site": r"lab|labor|laborato\w+|hospital|hopital|krankenhaus|site|facility|institution|"
    r"cent(re|er|ro)|clinic|trust",
    "area": r"(sub)?region|province|provincia|state|district|county|city|governorate|prefecture|"
    r"oblast|canton|municipality|zone",
    "ward": r"ward|department|unit|service|special(i?ty)|setting|patient(type|class)|inpatient|icu",
    "origin": r"origin|onset|acquisition",
    "age": r"ages?|alter|altersgruppe|edad|idade",
    "sex": r"sex[eo]?|gender|geschlecht",
    "period": r"quarter|month|week|semester|half|period|trimestre",
    "batch": r"batch",
}
_HEADER = (
    r"(reporting|sentinel|testing|patient|hospital|health|infection|grupode|groupede?)?(?:{})"
    r"(names?|code|id|no|number|type|groups?|band|class|category|range|years|ofinfection)?"
)
_TOTALS = re.compile(
    r"(grand|sub|national|country|annual|year)?totals?|(all|total|both)(ages?|agegroups|sexe?s?|"
    r"genders|sites|regions|provinces|states|districts|patients|hospitals|wards|labs|laboratories|"
    r"cent(re|er)s|specimens|samples|facilities|origins|settings|isolates|quarters|months|years?|"
    r"combined)?|overall|combined|pooled|aggregated?|sum|any|btsx|persons|"
    r"(nation(al|wide|ally)?|(whole|entire)?(country|network)(wide)?)"
    r"(level|data|average|mean|summary|estimate|aggregate|figures?|results?)?|"
    r"annual|(full|whole)year|ytd|yeartodate|cumulative|gesamt|insgesamt|tous|tod[oa]s|ensemble|nacional"
)
# Labels that are totals only in a column of their kind: "MF" may be a laboratory.
_TOTALS_OF = {
    "sex": r"m(ales?|en)?(and)?(f(emales?)?|women)|f(emales?)?(and)?m(ales?)?",
    "period": r"(19|20)\d\d",
}
_TOTAL_WORD = re.compile(
    r"\b((sub)?totals?|overall|combined|pooled|nationwide)\b|^all (?!other|saint|soul|india)"
)
# Row numbers and figures worked out from the counts differ between rows without splitting them.
_DERIVED = re.compile(
    r"column\d+|unnamed\d+|x|index|row(id|number)?|pc\d+|ci(\d*|low.*|high.*|lo|hi|upper)|"
    r"(lower|upper).*|.*(percent|proportion|prevalence).*|pct.*|(resistance)?rate|estimate|"
    rf"selective|{SIMULATED}"
)
_BAND = re.compile(r"(?P<under>[<≤]=?|under)?(?P<a>\d+)(?:(?:-|–|to|<)(?P<b>\d+)|(?P<on>\+|<))?")
# The first may or may not take in the second.
_INPATIENTS, _INTENSIVE = re.compile(r"inpatients?"), re.compile(r"icu|intensivecare")
# The ages that these words cover by any definition.
_AGE_WORDS = {r"child(ren)?|pa?ediatrics?": (2, 12), r"adults?": (21, 60)}
_MONTHS = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_SPANS = re.compile(r"half|year|ytd|so ?far|cumul|semest|\bto\b|\w ?[-–] ?\w")
_ORDINALS = ("first|1st", "second|2nd", "third|3rd", "fourth|4th")
# Below this many isolates, one row may equal the sum of the others by chance.
_TOO_MANY_FOR_CHANCE = 30
# A total may fall this far below its parts, as when a patient seen at two sites counts once.
_LEAST_TOTAL = 0.9


def is_derived(name: object) -> bool:
    return bool(_DERIVED.fullmatch(header_key(name)))


def kind_of(name: object) -> str | None:
    """Return what a column parts isolates by, if its header says that it does."""
    key = header_key(name)
    return next(
        (k for k, words in _KINDS.items() if re.fullmatch(_HEADER.format(words), key)), None
    )


def strata_of(further: pd.DataFrame, iso3: pd.Series, named: Collection[str]) -> pd.DataFrame:
    """Return the columns that part isolates, in one spelling, with every total as `TOTAL`."""
    strata = {}
    for name in (name for name in further if name in named or kind_of(name)):
        codes, labels = _spelled(further[name], totals=True)
        if words := _TOTALS_OF.get(kind_of(name) or ""):
            whole = [bool(re.fullmatch(words, header_key(label))) for label in labels]
            # Where all are such, as the months 1901 to 1912 are, none is a total.
            if not all(whole[:-1]):
                labels = np.where(whole, TOTAL, labels).tolist()
        if kind_of(name) in ("site", "area"):
            # A country's own name stands for all of it. Short codes are more often a site's.
            plain = (re.sub(r"\((all|national).*\)", "", label) for label in labels)
            names = pd.Series([label if len(label) > 2 else None for label in plain], dtype=object)
            own = match_countries(names).astype(object).fillna("").to_numpy()
            if own.any():
                codes = np.where(own[codes] == np.asarray(iso3), len(labels), codes)
        strata[name] = used(relabelled(codes, [*labels, TOTAL]))
    return pd.DataFrame(strata, further.index)


def is_total(label: str) -> bool:
    unbracketed = re.sub(r"\(.*\)", "", label)
    return bool(_TOTALS.fullmatch(header_key(unbracketed)) or _TOTAL_WORD.search(label))


def _spelled(cells: pd.Series, totals: bool = False) -> tuple[np.ndarray, list[str]]:
    codes, found = distinct(cells)
    labels = [
        TOTAL if totals and is_total(label) else label.replace(" ", "")
        for label in map(spelling, found)
    ]
    return np.where(codes < 0, len(found), codes.astype(int)), [*labels, ""]


def repeats(
    counts: pd.DataFrame, keys: list[str], strata: pd.DataFrame, others: pd.DataFrame
) -> np.ndarray:
    """Mark exact repeats, and refuse other rows that no stratum tells apart."""
    cell, first = equal_rows([*(counts[key] for key in keys), *(strata[name] for name in strata)])
    repeated = first[cell] != np.arange(len(cell))
    if not repeated.any():
        return repeated

    def differs(codes: np.ndarray) -> np.ndarray:
        return codes != codes[first[cell]]

    for name in (name for name in others if not is_derived(name)):
        codes, labels = _spelled(others[name])
        if (apart := differs(relabelled(codes, labels).codes)).any():
            rows = cell == cell[apart.argmax()]
            raise InputError(
                f"{_describe(counts[rows], keys)} differ in {name!r} "
                f"({listed(others[name][rows].unique(), 4)}), which does not show whether they "
                "are different isolates or the same ones twice. If the same, keep one row.",
                f"If different, pass columns={{'stratum': {name!r}}}, and they will be summed.",
                code="stratum",
                column=name,
            )
    if (
        clash := differs(counts["tested"].to_numpy()) | differs(counts["resistant"].to_numpy())
    ).any():
        raise InputError(
            f"{_describe(counts[cell == cell[clash.argmax()]], keys)} give different counts, and "
            "no column tells them apart. Remove the wrong row; or, if they are different "
            "isolates, add a column (such as age or laboratory) that says so."
        )
    return repeated


def summed(
    counts: pd.DataFrame, keys: list[str], strata: pd.DataFrame, named: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Use each key's total row, or else the sum of its rows."""
    key, first = equal_rows(counts[key] for key in keys)
    if len(first) == len(counts):
        return counts, []
    shared = np.bincount(key)[key] > 1
    varying = [name for name in strata if _varies(strata[name], first[key])]
    split = _Split(counts[shared], keys, key[shared], strata.loc[shared, varying])
    kept = split.widest()
    for name in varying:
        if name not in named:
            split.check_apart(name, kept)

    notes, split_by = [], listed(varying)
    if not kept.all():
        notes.append(
            f"used the total rows, and left out {(~kept).sum():,} row(s) that are parts of them "
            f"(split by {split_by})."
        )
    rows = split.rows[kept]
    group, first = combinations([split.key[kept]], sort=False)
    parts = np.bincount(group)
    if len(several := parts[parts > 1]):
        notes.append(f"summed {several.sum():,} rows, split by {split_by}, into {len(several):,}.")
    sums = {c: np.bincount(group, rows[c]).astype("int64") for c in ("tested", "resistant")}
    return pd.concat([counts[~shared], rows.iloc[first].assign(**sums)]), notes


def _varies(labels: pd.Series, first: np.ndarray) -> bool:
    return bool((labels.array.codes != labels.array.codes[first]).any())


class _Split:
    """The rows whose key has several, and the labels that tell them apart."""

    def __init__(
        self, rows: pd.DataFrame, keys: list[str], key: np.ndarray, strata: pd.DataFrame
    ) -> None:
        self.rows, self.keys, self.key, self.strata = rows, keys, key, strata
        self.tested = rows["tested"].to_numpy()

    def cells(self, names: Collection[str]) -> np.ndarray:
        return combinations([self.key, *(self.strata[name].array.codes for name in names)])[0]

    def describe(self, among: np.ndarray) -> str:
        """Name the rows of the first key that has one of these."""
        return _describe(self.rows[self.key == self.key[among.argmax()]], self.keys)

    def totals(self, name: str) -> np.ndarray:
        """Mark the labels that say "total", and any whose rows always equal the sum of the rest."""
        labels = self.strata[name].array
        parts = np.asarray(labels != TOTAL)
        cell = self.cells([other for other in self.strata if other != name])
        size = np.bincount(cell, parts)[cell]
        numbers = self.rows[["tested", "resistant"]].to_numpy().T
        rest = np.array([np.bincount(cell, x * parts)[cell] - x for x in numbers])

        def always(holds: np.ndarray, among: np.ndarray) -> np.ndarray:
            codes, size = labels.codes[among], len(labels.categories)
            failures = np.bincount(codes, ~holds[among], size)
            isolates = np.bincount(codes, self.tested[among], size)
            return ((failures == 0) & (isolates >= _TOO_MANY_FOR_CHANCE))[labels.codes]

        equal = always((rest == numbers).all(axis=0), parts & (size > 2))
        blank = np.asarray(labels == "") & (size > 1)
        if (unclear := blank & ~equal & always(self.tested >= rest[0], blank)).any():
            raise InputError(
                f"Column {name!r} is blank in one of these: {self.describe(unclear)}. That row "
                "could be their total, or further isolates. Write 'Total' or 'Unknown' there."
            )
        return ~parts | equal

    def widest(self) -> np.ndarray:
        """Keep the widest rows, and then those that share no isolates with a row already kept.

        Two rows share isolates when they agree in every column in which neither is a total. This
        also keeps a table's totals by age from being added to its totals by sex.
        """
        names = np.array(self.strata.columns, object)
        totals = np.column_stack([self.totals(name) for name in names])
        if not totals.any():
            return np.ones(len(totals), bool)
        # The row of the laboratory "National" has no region to give.
        totals |= totals.any(axis=1, keepdims=True) & (self.strata == "").to_numpy()
        which, first = combinations(list(totals.T.astype(np.int8)))
        patterns, kept = totals[first], np.zeros(len(which), bool)
        has_parts = kept.copy()
        order = np.argsort(-patterns.sum(axis=1), kind="stable")
        for done, narrow in enumerate(order):
            parts = which == narrow
            kept |= parts
            for wide in order[:done]:
                cell = self.cells(names[~(patterns[narrow] | patterns[wide])])
                whole = np.bincount(cell, self.tested * (kept & (which == wide)))[cell]
                within = (patterns[wide] >= patterns[narrow]).all()
                of_parts = np.bincount(cell, self.tested * parts)[cell]
                short = parts & (whole > 0) & (whole < _LEAST_TOTAL * of_parts)
                if within and short.any():
                    raise InputError(
                        f"{self.describe(short)} hold a total that is well below the sum of its "
                        "parts, and may cover only some. Keep either the total or the parts."
                    )
                kept &= ~(parts & (whole > 0))
                has_parts |= np.isin(cell, cell[parts]) & (which == wide)
        # One laboratory's total says nothing of another's rows.
        sites = np.array([kind_of(name) == "site" for name in names])
        of_one_site = sites.any() & ~totals[:, sites].any(axis=1)
        return self._without_lone_totals(
            kept, np.asarray(totals.any(axis=1)), has_parts | of_one_site
        )

    def _without_lone_totals(
        self, kept: np.ndarray, wide: np.ndarray, has_parts: np.ndarray
    ) -> np.ndarray:
        """A total with no parts of its own may still cover rows that differ in a code or region."""
        lone = kept & wide & ~has_parts
        parts = pd.Series(self.tested * (kept & ~wide)).groupby(self.key)
        plain, largest = (parts.transform(name).to_numpy() for name in ("sum", "max"))
        if (
            unclear := lone & (plain > 0) & (self.tested >= largest) & (self.tested != plain)
        ).any():
            raise InputError(
                f"{self.describe(unclear)} hold a total that may or may not include the others. "
                "Keep only the rows that are to be summed."
            )
        return kept & (wide | ~np.isin(self.key, self.key[lone & (self.tested == plain)]))

    def check_apart(self, name: str, kept: np.ndarray) -> None:
        """Refuse to sum labels that may overlap, such as the ages 0-4 and 0-14."""
        labels = self.strata[name].array
        for one, other in _overlapping(list(labels.categories), kind_of(name)):
            cell = self.cells([column for column in self.strata if column != name])
            both = kept & (labels == one) & np.isin(cell, cell[kept & (labels == other)])
            if both.any():
                raise InputError(
                    f"{self.describe(both)} have {one!r} and {other!r} in {name!r}, which may "
                    "hold the same isolates. If they do, remove one.",
                    f"If not, pass columns={{'stratum': {name!r}}}, and they will be summed.",
                    code="stratum",
                    column=name,
                )


def _overlapping(labels: list[str], kind: str | None) -> list[tuple[str, str]]:
    if span := {"age": _ages, "period": _months}.get(kind or ""):
        bands = {label: band for label in labels if (band := span(label))}
        # Bands that only touch, as 0-5 and 5-15 do, are meant as apart.
        return [
            (one, other)
            for (one, a), (other, b) in pairs_of(bands.items(), 2)
            if a[0] < b[1] and b[0] < a[1]
        ] + (_unlike_periods(labels) if kind == "period" else [])
    wide = [label for label in labels if _INPATIENTS.fullmatch(header_key(label))]
    return list(product(wide, (x for x in labels if _INTENSIVE.fullmatch(header_key(x)))))


def _unlike_periods(labels: list[str]) -> list[tuple[str, str]]:
    """Pair the periods of different forms, such as "Q1" and "So far": one may span others."""

    def form(label: str) -> str:
        numbered = re.fullmatch(r"(?:[a-z]|week|wk|month)?\d+(?:[-/.][a-z]?\d+)*", label)
        if _months(label) or numbered:
            return "months" if _months(label) else "number"
        # Any other word may be a month in another language, or say that the date is unknown.
        return "span" if _SPANS.search(label) else ""

    groups = [[x for x in labels if form(x) == name] for name in ("months", "number", "span")]
    return [pair for one, other in pairs_of(groups, 2) for pair in product(one, other)]


def _months(label: str) -> tuple[float, float] | None:
    """Return the months, from 0, with which "Q2", "H1", "March" or "Jan-Jun" begins and ends."""
    key = re.sub(r"(19|20)\d\d", "", header_key(label))
    for number, words in enumerate(_ORDINALS, 1):
        key = re.sub(rf"^(?:{words})(?:(q)uarter|(h)alf)$", rf"\1\g<2>{number}", key)
    if found := re.fullmatch(r"([qhs])([1-4])", key):
        length = 3 if found[1] == "q" else 6
        return length * (int(found[2]) - 1), length * int(found[2])
    months = [_MONTHS.pattern.split("|").index(name) for name in _MONTHS.findall(label)]
    if not months and (month := month_of(label)):
        months = [month - 1]
    # With days, as in "1-15 Jan", one month has several parts.
    dated = re.search(r"\d", re.sub(r"(19|20)\d\d", "", label))
    return (months[0], months[-1] + 1) if months and not dated else None


def _ages(label: str) -> tuple[float, float] | None:
    for words, band in _AGE_WORDS.items():
        if re.fullmatch(words, label):
            return band
    label = re.sub(r"y(ea)?r?s?$", "", label)
    if found := re.fullmatch(r"(?:[>≥]=?|over)(\d+)", label):
        return float(found[1]), np.inf
    if not (found := _BAND.fullmatch(label)):
        return None
    if found["under"]:
        return 0, float(found["a"])
    return float(found["a"]), np.inf if found["on"] else float(found["b"] or found["a"])


def _describe(rows: pd.DataFrame, keys: list[str]) -> str:
    numbers = ", ".join(map(str, rows.index[:6]))
    return f"Rows {numbers} ({', '.join(map(str, rows[keys].iloc[0]))})"
