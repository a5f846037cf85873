"""First isolates: each patient counted once."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, check_whole
from amrstats.errors import InputError, Message
from amrstats.lab.calls.results import CALL, R, Results, S
from amrstats.lab.coded import Coded
from amrstats.lab.selection.origins import origins
from amrstats.lab.selection.subsets import Period
from amrstats.reference.sites import is_control, is_screening
from amrstats.tables.labels import combinations
from amrstats.tables.notes import inherit

_MOST_YEARS = 8  # beyond which a slot for every year of every series takes too much room
RULES = {
    "m39": "the first isolate of each patient, species and calendar year (CLSI M39)",
    "glass": "the first isolate of each patient, species, specimen type, origin and year (GLASS)",
    "episode": "the first isolate of each patient, species and episode",
    "phenotype": "the first isolate of each patient, species, episode and phenotype",
}
# WHONET's reasons for a specimen: routine and special screening, and the laboratory's own needs.
_SCREENING_CODES, _CONTROL_CODES = ("s", "e"), ("l",)


def first_isolates(
    isolates: pd.DataFrame, rule: str = "m39", *, episode_days: int = 365, differences: int = 1
) -> pd.DataFrame:
    """Keep each patient's first isolates, so that repeat cultures do not inflate resistance.

    Ties on a date go to the earlier row, never by result. Isolates with no patient are all
    kept; those with no organism never are. For a subset, such as blood, filter first.
    Within a year, an isolate that was tested comes before any that was not.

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
            "The table must have a column 'patient'.",
            "Name the file's with read_isolates(path, columns={'patient': ...}).",
            code="column",
            role="patient",
        )
    tested = coded.stated("antibiotic").notna().to_numpy()
    kept = select(coded, rule, tested=tested, episode_days=episode_days, differences=differences)
    result = isolates[kept.take(coded.isolate)]
    return inherit(result, isolates, notes=coded.notes)


def select(
    coded: Coded,
    rule: str | None,
    group: np.ndarray | None = None,
    *,
    tested: np.ndarray | None = None,
    period: Period | None = None,
    episode_days: int = 365,
    differences: int = 1,
) -> np.ndarray:
    """Mark the isolates that a rule keeps within each group. With no rule, all with an organism.

    Within a year, the isolates marked as `tested` come before the others. A `period` of up to a
    year counts as one year, wherever it begins.
    """
    check_choice("rule", rule, [*RULES, None])
    present = coded.grew if period is None else coded.grew & period.holds(coded)
    eligible = _eligible(coded, rule, present)
    total = f"{coded.grew.sum():,} isolates"
    total += f" ({present.sum():,} are from {period})" if period else ""
    if rule is None:
        coded.notes.append(f"Counted {eligible.sum():,} of {total}, repeats too.")
        return eligible
    nameless = eligible & (coded.patient < 0)
    if nameless.any():
        coded.notes.add(
            f"{nameless.sum():,} isolates have no patient. All are counted, though some may be "
            "repeats."
        )
    keys = [coded.patient, coded.organism.codes, *([] if group is None else [group])]
    if rule == "glass" and "patient" in coded.table:
        check_columns(coded.table, "specimen", what="isolates")
        keys += [coded.specimen_words()[0], origins(coded)]
    members = np.flatnonzero(eligible & ~nameless)
    series = combinations([key.take(members) for key in keys], sort=False)[0]
    day = coded.day[members]
    if rule in ("episode", "phenotype") and len(members) and "date" not in coded.table:
        raise InputError(f"rule={rule!r} needs a column 'date'.")
    if np.isnat(day).all() and series.max(initial=-1) + 1 < len(series):
        cause = "No isolate has a date, so each patient's first row is taken as the first isolate."
        remedy = "Name the file's dates with columns={'date': ...}."
        coded.notes.add(Message(cause, remedy, code="column", role="date"))
    # Undated isolates come last, and ties stay in the order of their rows.
    undated, days = np.isnat(day), day.view(np.int64)
    days = days - days.min(initial=0, where=~undated)
    days[undated] = days.max(initial=0, where=~undated) + 1
    if rule in ("m39", "glass"):
        if tested is not None:
            days += ~tested[members] * (days.max(initial=0) + 1)
        first = _first_of_year(
            series, coded.year[members] * (not (period and period.within_a_year)), days
        )
    else:
        order = np.lexsort((days, series))
        members, opens = members[order], np.diff(series[order], prepend=-1) != 0
        first = _first_of_episode(opens, np.where(undated, -(2**40), days)[order], episode_days)
    if rule == "phenotype":
        first = _new_phenotypes(coded, members, first, differences)
    kept = nameless
    kept[members[first]] = True
    how = f": {RULES[rule]}" if len(members) else ""
    coded.notes.append(f"Counted {kept.sum():,} of {total}{how}.")
    return kept


def controls(coded: Coded) -> np.ndarray:
    """Mark the isolates that are the laboratory's quality control."""
    return _taken_for(coded, is_control, _CONTROL_CODES)


def screening(coded: Coded) -> np.ndarray:
    """Mark the isolates that were sought in carriers, and not for a diagnosis."""
    return _taken_for(coded, is_screening, _SCREENING_CODES)


def _taken_for(coded: Coded, is_kind: Callable[[str], bool], codes: tuple[str, ...]) -> np.ndarray:
    purpose = coded.column("purpose") or "purpose"
    stated = coded.where(purpose, lambda text: is_kind(text) or text.lower() in codes)
    return stated | coded.where("specimen", is_kind)


def _eligible(coded: Coded, rule: str | None, present: np.ndarray) -> np.ndarray:
    """Mark the isolates that may count, and note the others."""
    unfit = {"with no organism": coded.organism.codes < 0, "from quality control": controls(coded)}
    if rule in ("m39", "glass"):
        unfit["from screening"] = screening(coded)
    eligible = present.copy()
    for kind, marked in unfit.items():
        eligible &= coded.notes.leave_out(eligible & marked, f"isolates {kind}")
    return eligible


def _first_of_year(series: np.ndarray, year: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Mark each year's first. An isolate with no year counts only if its series has no other."""
    dated, size = ~np.isnan(year), len(series)
    years = np.where(dated, year - year.min(initial=np.inf, where=dated), -1).astype(np.intp)
    cell, turn = series * (years.max(initial=0) + 2) + years + 1, days * size + np.arange(size)
    if cell.max(initial=0) > _MOST_YEARS * size:
        cell = pd.factorize(cell)[0]
    earliest = np.full(cell.max(initial=0) + 1, turn.max(initial=0))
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
    calls = Results(coded).grid.T & CALL
    kept = opens.copy()
    shared = ~(opens & np.append(opens[1:], True))
    # Each isolate's S and R calls are the bits of two integers.
    bits = []
    for call in (S, R):
        packed = np.packbits(calls[members[shared]] == call, axis=1)
        bits.append([int.from_bytes(row.tobytes()) for row in packed])
    seen: list[tuple[int, int]] = []
    for position, s, r in zip(np.flatnonzero(shared).tolist(), *bits, strict=True):
        if opens[position]:
            seen = []
        if all((s & old_r | r & old_s).bit_count() >= differences for old_s, old_r in seen):
            kept[position] = True
            seen.append((s, r))
    return kept
