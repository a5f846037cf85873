"""First isolates: each patient counted once."""

import re

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_whole
from amrstats.errors import InputError
from amrstats.lab.coded import Coded, R, S
from amrstats.numerics.codes import cells
from amrstats.parallel import in_threads
from amrstats.proportions.inputs import are_blank, positions

RULES = {
    "m39": "the first isolate of each patient, species and calendar year (CLSI M39)",
    "glass": "the first isolate of each patient, species, specimen type, origin and year (GLASS)",
    "episode": "the first isolate of each patient, species and episode",
    "phenotype": "the first isolate of each patient, species, episode and phenotype",
}
_SCREENING = re.compile(r"(?i)\bscreen|surveillance")
_COMMUNITY = re.compile(r"(?i)^(community|co$|out$|out-? ?patient|opd$)")
_HOSPITAL = re.compile(r"(?i)^(hospital|ho$)")
_HOSPITAL_DAYS = 2


def first_isolates(
    isolates: pd.DataFrame, rule: str = "m39", *, episode_days: int = 365, differences: int = 1
) -> pd.DataFrame:
    """Keep each patient's first isolates, so that repeat cultures do not inflate resistance.

    Ties on a date go to the earlier row, never by result. Isolates with no patient are all
    kept; those with no organism never are. For a subset, such as blood, filter first.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`; or a row for each isolate, with patient, organism and date.
    rule : {"m39", "glass", "episode", "phenotype"}
        "m39": one for each patient, species and calendar year. "glass": also for each
        specimen type and origin (hospital or community). Both leave out screening cultures.
        "episode": one for each episode. "phenotype": also each later isolate of an episode
        that differs from all those kept.
    episode_days : int, default 365
        An isolate this many days or more after an episode's first begins the next.
    differences : int, default 1
        For "phenotype": the drugs that must change between S and R.

    Returns
    -------
    pandas.DataFrame
        The rows kept, with their index. `attrs["notes"]` counts the others.

    Examples
    --------
    >>> week = pd.DataFrame({"patient": "A", "organism": "E. coli", "antibiotic": "CIP",
    ...     "date": pd.date_range("2024-03-01", periods=4), "sir": ["S", "R", "S", "R"]})
    >>> len(amr.first_isolates(week)), len(amr.first_isolates(week, "phenotype"))
    (1, 2)
    """
    check_choice("rule", rule, RULES)
    check_whole("episode_days", episode_days)
    check_whole("differences", differences)
    coded = Coded(isolates)
    if "patient" not in isolates:
        raise InputError(
            "isolates must have a column 'patient'. Name the file's with "
            "read_isolates(path, columns={'patient': ...})."
        )
    kept = select(coded, rule, episode_days=episode_days, differences=differences)
    result = _rows(isolates, kept.take(coded.isolate))
    result.attrs = isolates.attrs | {"notes": [*isolates.attrs.get("notes", []), *coded.notes]}
    return result


def _rows(table: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """Do `table[kept]` column by column: Arrow filters text far faster than it takes rows."""
    columns = in_threads(
        lambda values: pd.Series(values.array[kept], dtype=values.dtype, copy=False),
        [values for _, values in table.items()],
        len(table),
    )
    rows = pd.DataFrame(dict(enumerate(columns)), copy=False)
    rows.index, rows.columns = table.index[kept], table.columns
    return rows


def select(
    coded: Coded,
    rule: str | None,
    group: np.ndarray | None = None,
    *,
    episode_days: int = 365,
    differences: int = 1,
) -> np.ndarray:
    """Mark the isolates that a rule keeps within each group. With no rule, all with an organism."""
    check_choice("rule", rule, [*RULES, None])
    eligible = coded.organism.codes >= 0
    if not eligible.all():
        coded.note(f"Left out {(~eligible).sum():,} isolates with no organism.", loud=True)
    if rule in ("m39", "glass"):
        screening = eligible & _matches(coded, "specimen", _SCREENING)
        if screening.any():
            coded.note(f"Left out {screening.sum():,} isolates from screening.", loud=True)
        eligible = eligible & ~screening
    if rule is None:
        coded.note(f"All {eligible.sum():,} isolates are counted, repeats too.")
        return eligible
    patient = _patients(coded)
    nameless = eligible & (patient < 0)
    if nameless.any():
        coded.note(
            f"{nameless.sum():,} isolates have no patient. All are counted, though some may be "
            "repeats.",
            loud=True,
        )
    keys = [patient, coded.organism.codes, *([] if group is None else [group])]
    if "country" in coded.table:  # two countries may give out the same number
        keys.append(positions(coded.each("country"))[0])
    if rule == "glass" and "patient" in coded.table:
        keys += [_folded(coded.each("specimen")), _origins(coded)]
    members = np.flatnonzero(eligible & ~nameless)
    series = cells([key[members] for key in keys])[0]
    day = coded.day[members]
    if rule in ("episode", "phenotype") and len(members) and "date" not in coded.table:
        raise InputError(f"rule={rule!r} needs a column 'date'.")
    if np.isnat(day).all() and series.max(initial=-1) + 1 < len(series):
        coded.note(
            "No isolate has a date, so each patient's first row is taken as the first isolate. "
            "Name the file's dates with columns={'date': ...}, or --column on the command line.",
            loud=True,
        )
    # Undated isolates come last, and ties stay in the order of their rows.
    undated, days = np.isnat(day), day.view(np.int64)
    days = days - days.min(initial=0, where=~undated)
    days[undated] = days.max(initial=0, where=~undated) + 1
    if rule in ("m39", "glass"):
        first = _first_of_year(series, coded.year[members], days)
    else:
        order = np.lexsort((days, series))
        members, opens = members[order], np.diff(series[order], prepend=-1) != 0
        first = _first_of_episode(opens, np.where(undated, -(2**40), days)[order], episode_days)
    if rule == "phenotype":
        first = _new_phenotypes(coded, members, first, differences)
    kept = nameless
    kept[members[first]] = True
    if len(members):
        coded.note(f"Counted {kept.sum():,} of {eligible.sum():,} isolates: {RULES[rule]}.")
    return kept


def _matches(coded: Coded, column: str, pattern: re.Pattern[str]) -> np.ndarray:
    if column not in coded.table:
        return np.zeros(coded.size, bool)
    codes, labels = positions(coded.each(column))
    return np.array([*(bool(pattern.search(str(label))) for label in labels), False])[codes]


def _folded(values: pd.Series) -> np.ndarray:
    codes, labels = positions(values)
    same = pd.factorize(pd.Series([str(label).strip().casefold() for label in labels]))[0]
    return np.append(same, -1)[codes]


def _patients(coded: Coded) -> np.ndarray:
    if "patient" not in coded.table:
        return np.full(coded.size, -1)
    codes, names = positions(coded.each("patient"))
    return np.where(np.append(are_blank(names), True).take(codes), -1, codes)


def _origins(coded: Coded) -> np.ndarray:
    """Return 0 for unknown, 1 for community and 2 for hospital."""
    stay = (coded.day - coded.days("admitted")) / np.timedelta64(1, "D")
    kinds = [
        name for name in coded.table if re.search(r"(?i)(ward|location|patient).?type", str(name))
    ]
    outpatient = np.any([_matches(coded, name, _COMMUNITY) for name in ["ward", *kinds]], axis=0)
    origin = next((name for name in coded.table if str(name).lower() == "origin"), "origin")
    conditions = [
        _matches(coded, origin, _HOSPITAL),
        _matches(coded, origin, _COMMUNITY) | outpatient,
        stay > _HOSPITAL_DAYS,
        stay <= _HOSPITAL_DAYS,
    ]
    return np.select(conditions, [2, 1, 2, 1], 0)


def _first_of_year(series: np.ndarray, year: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Mark each year's first. An isolate with no year counts only if its series has no other."""
    dated, size = ~np.isnan(year), len(series)
    years = np.where(dated, year - year.min(initial=np.inf, where=dated), -1).astype(np.intp)
    cell, turn = cells([series, years])[0], days * size + np.arange(size)
    earliest = np.full(size, turn.max(initial=0))
    np.minimum.at(earliest, cell, turn)
    has_year = np.bincount(series, dated) > 0
    return (turn == earliest.take(cell)) & (dated | ~has_year.take(series))


def _first_of_episode(opens: np.ndarray, days: np.ndarray, length: int) -> np.ndarray:
    """Mark the isolates that begin an episode. Rows are sorted by series, then by day."""
    first, start = opens.tolist(), 0
    for i, day in enumerate(days.tolist()):
        if first[i] or day - start >= length:
            first[i], start = True, day
    return np.array(first, bool)


def _new_phenotypes(
    coded: Coded, members: np.ndarray, opens: np.ndarray, differences: int
) -> np.ndarray:
    """Also mark each isolate that differs from all those kept before it in its episode."""
    calls = coded.calls
    kept = opens.copy()
    shared = ~(opens & np.append(opens[1:], True))
    # Each isolate's S and R calls are the bits of two integers.
    bits = []
    for call in (S, R):
        grid = np.zeros((coded.size, len(calls.drugs)), bool)
        grid[calls.isolate, calls.drug] = calls.call == call
        bits.append([int.from_bytes(row) for row in np.packbits(grid[members[shared]], axis=1)])
    seen: list[tuple[int, int]] = []
    for position, s, r in zip(np.flatnonzero(shared).tolist(), *bits, strict=True):
        if opens[position]:
            seen = []
        if all((s & old_r | r & old_s).bit_count() >= differences for old_s, old_r in seen):
            kept[position] = True
            seen.append((s, r))
    return kept
