"""The distinct cases among many results, and a guideline's call on each."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, first_rows
from amrstats.errors import InputError, Message
from amrstats.reference.antibiotics import antibiotic_label
from amrstats.reference.breakpoints import (
    CLSI_TABLES,
    OWN_TABLE,
    SCALES,
    Rulebook,
    Ruling,
    describe,
    disk_name,
)
from amrstats.reference.expected import expected_matrix
from amrstats.reference.mic import DATE, SUMMED_DRUG, MicReading, read_mic, read_zone
from amrstats.reference.names import as_antibiotics, as_organisms
from amrstats.reference.organisms import lineage
from amrstats.reference.sir import BETWEEN, CALLS
from amrstats.reference.sites import SITES
from amrstats.reference.vocabulary import Codes
from amrstats.tables.labels import as_written, by_label, combinations, distinct, relabelled

METHODS = {"mic": "MIC", "zone": "disk"}
NO_RESULT = "no result"
_S, _R, _NI = (CALLS.index(call) for call in ("S", "R", "NI"))
_UNSETTLED = re.compile("breakpoint|ECOFF|spans|unknown (organism|drug)")
_MOST_NAMED = 8
_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}

Columns = dict[str, pd.Categorical]


class Cases:
    """Equal results are one case. `rows` has a row for each, and `copies` their numbers."""

    def __init__(self, given: pd.DataFrame, codes: Codes | None = None) -> None:
        organisms, self.notes = as_organisms(given["organism"], codes)
        drugs, drug_notes = as_antibiotics(given["antibiotic"], codes)
        others = [
            as_written(given[name])[0] for name in given.columns.drop(["organism", "antibiotic"])
        ]
        self._given = given
        self._case, first = combinations([organisms.codes, drugs.codes, *others], sort=False)
        self.rows, self.copies = given.iloc[first], np.bincount(self._case)
        self.organisms, self.drugs = organisms[first], drugs[first]
        self.notes += drug_notes

    def spread(self, found: Columns) -> dict[str, Any]:
        """Give each result its case's values."""
        own = {k: np.asarray(v, bool) if k == "uncertain" else v for k, v in found.items()}
        return {name: values.take(self._case) for name, values in own.items()}

    def expected(self) -> np.ndarray:
        """Mark the cases whose organism resists the drug by nature."""
        marks = expected_matrix([*self.organisms.categories, None], [*self.drugs.categories, None])
        return marks[self.organisms.codes, self.drugs.codes]

    def interpret(self, column: str, table: pd.DataFrame, sites: pd.Categorical) -> Columns:
        """Rule on each organism, drug and site, and read each value of "mic" or "zone", once."""
        method, keys = METHODS[column], [self.organisms, self.drugs, sites]
        if method == "disk" and "dose" in self.rows:
            keys.append(pd.Categorical(self.rows["dose"]))
        pair, first = combinations([key.codes for key in keys])
        book = Rulebook(table, method)
        examples = (np.array([*key.categories.tolist(), None])[key.codes[first]] for key in keys)
        rulings = [_ruling(book, *key) for key in zip(*examples, strict=True)]

        cell, values = distinct(self.rows[column])
        read: Callable[..., MicReading] = read_mic if method == "MIC" else read_zone
        readings = [read(value) for value in values]
        if method == "MIC" and SUMMED_DRUG in self.drugs.categories:
            readings += [read_mic(value, summed=True) for value in values]
            summed = (cell >= 0) & (self.drugs == SUMMED_DRUG)
            cell = np.where(summed, cell + np.int64(len(values)), cell)
        readings.append(MicReading(None))

        calls, between, reasons = _calls(rulings, readings, pair, cell, SCALES[method])
        self._note_unread(column, readings, cell)
        ends = np.array([(reading.low, reading.high) for reading in readings])[cell].T
        areas = np.array([ruling.uncertain for ruling in rulings]).reshape(-1, 2)[pair].T
        uncertain = (ends[0] >= areas[0]) & (ends[1] <= areas[1]) & (calls >= 0)
        limits = ["; ".join(map(describe, ruling.rows)) or None for ruling in rulings]
        return {
            column: relabelled(cell, [reading.text for reading in readings]),
            "sir": pd.Categorical.from_codes(calls, CALLS),
            "breakpoint": relabelled(pair, limits),
            "reason": reasons,
            "uncertain": pd.Categorical.from_codes(uncertain.view(np.int8), [False, True]),
            "between": pd.Categorical.from_codes(between, BETWEEN),
            "caveat": relabelled(
                np.where(calls < 0, -1, pair), [r.caveat or None for r in rulings]
            ),
        }

    def _note_unread(self, column: str, readings: list[MicReading], cell: np.ndarray) -> None:
        for problem in sorted({reading.problem for reading in readings} - {""}):
            bad = np.array([reading.problem == problem for reading in readings])[cell]
            if bad.any():
                shown = first_rows(self._given[column][bad.take(self._case)])
                advice = " Export the column as text." if problem == DATE else ""
                self.notes.append(f"Left without a call, as {problem}: {shown}.{advice}")

    def unsettled(self, found: Columns, guideline: str) -> list[str]:
        """Say why some measurements have no definite call, and which they are."""
        rows = self.rows.filter(["mic", "zone", "dose"]).reset_index(drop=True)
        rows = rows.assign(organism=self.organisms, antibiotic=self.drugs, reason=found["reason"])
        table = uncalled(rows, self.copies)
        if table.empty:
            return []
        causes = table.groupby("reason", observed=True)["results"].sum().nlargest(len(table))
        listed = "; ".join(f"{reason} ({count:,})" for reason, count in causes.items())
        names = table["organism"] + ", " + table["antibiotic"]
        sizes = table["results"].groupby(names).sum()
        pairs = ", ".join(f"{name!r} ({n:,})" for name, n in sizes.nlargest(_MOST_NAMED).items())
        pairs += f" and {len(sizes) - _MOST_NAMED:,} more" * (len(sizes) > _MOST_NAMED)
        notes = [f"Results that {guideline} does not settle, as {listed}: {pairs}."]
        disks = table[
            table["test"].str.startswith("disk") & table["reason"].str.contains("no break")
        ]
        if len(disks):
            names = (disks["antibiotic"] + disks["test"].str.removeprefix("disk")).unique()
            notes.append(f"Disks with no limit for some organisms: {', '.join(names[:40])}.")
        if guideline.startswith("EUCAST") and disks["reason"].str.contains("content").any():
            cause = f"Some disks are not EUCAST's, and may be CLSI's. {CLSI_TABLES}"
            notes.append(Message(cause, OWN_TABLE, code="breakpoints"))
        return notes


def uncalled(interpreted: pd.DataFrame, copies: np.ndarray | None = None) -> pd.DataFrame:
    """Count the measurements that no limit settled, by organism, drug, test and reason."""
    keys = ["organism", "antibiotic", "test", "reason"]
    reasons = interpreted.get("reason", pd.Series(dtype=object))
    marked = by_label(reasons, lambda reason: _UNSETTLED.search(str(reason)))
    if not marked.any():
        return pd.DataFrame(columns=[*keys, "results"])
    rows = interpreted[marked].reindex(columns=[*keys, "mic", "zone", "dose"])
    rows = rows.assign(results=1 if copies is None else copies[marked])
    rows["test"] = rows["zone"].notna() & rows["mic"].isna()
    table = (
        rows.groupby([*keys, "dose"], observed=True, dropna=False)["results"].sum().reset_index()
    )
    table["test"] = [
        f"disk {disk_name(drug, float(dose))}".strip() if is_disk else "MIC"
        for drug, is_disk, dose in zip(
            table["antibiotic"], table["test"], table["dose"], strict=True
        )
    ]
    table = table.astype(dict.fromkeys(keys, str)).groupby(keys, as_index=False)["results"].sum()
    return table.sort_values("results", ascending=False, kind="stable", ignore_index=True)


def stated_sites(given: pd.DataFrame) -> pd.Categorical:
    """Return each row's site, from the columns `site` and `uti`."""
    places, names = distinct(given["site"])
    for name in names:
        check_choice("site", name, SITES)
    flags, words = distinct(given["uti"])
    truths = [_TRUTHS.get(str(word).strip().lower()) for word in words]
    if None in truths:
        raise InputError(f"uti must be True or False; found {words[truths.index(None)]!r}.")
    urinary = np.array([*truths, False], bool)[flags] & (places < 0)
    return relabelled(np.where(urinary, len(names), places), [*names, "uti"])


def _ruling(book: Rulebook, organism: Any, drug: Any, site: Any, dose: Any = None) -> Ruling:
    if organism is None or drug is None:
        return Ruling(None, reason="no organism" if organism is None else "no drug")
    try:
        content = math.nan if dose is None else float(dose)
    except ValueError:
        raise InputError(f"dose must be a number of µg; found {dose!r}.") from None
    ruling = book.ruling(organism, drug, site, content)
    if book.is_empty:
        return Ruling(None, reason=f"the table has no {book.method} breakpoints")
    if ruling.calls is None and not lineage(organism):
        return Ruling(None, reason="unknown organism")
    if ruling.calls is None and not antibiotic_label(drug):
        return Ruling(None, reason="unknown drug")
    return ruling


def _calls(
    rulings: list[Ruling],
    readings: list[MicReading],
    pair: np.ndarray,
    cell: np.ndarray,
    scale: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, pd.Categorical]:
    """Return each case's position in CALLS and in BETWEEN, or -1, and the reason for no call."""
    none = np.full(len(scale), -1)
    grid = np.array([none if r.calls is None else r.calls for r in rulings], np.int8)
    grid = grid.reshape(len(rulings), len(scale))
    # An interval has one call if both its ends lie in the same run of equal calls.
    runs = np.cumsum(np.diff(grid, prepend=grid[:, :1]) != 0, axis=1)
    ends = np.array([(reading.low, reading.high) for reading in readings])
    unread = np.isnan(ends[:, 0])[cell]
    low, high = (np.clip(np.nan_to_num(ends), scale[0], scale[-1]) - scale[0]).astype(int)[cell].T
    spans = runs[pair, low] != runs[pair, high]
    calls = np.where(unread, -1, np.where(spans, _NI, grid[pair, low])).astype(np.int8)
    ends = np.sort([grid[pair, low], grid[pair, high]], axis=0)
    adjacent = ~unread & (runs[pair, high] - runs[pair, low] == 1) & (ends[1] != _NI)
    between = np.select([adjacent & (ends[1] != _R), adjacent & (ends[0] != _S)], [0, 1], -1)
    texts = [None, "the interval spans calls", "the breakpoints disagree or leave a gap"]
    texts += [reading.problem or NO_RESULT for reading in readings]
    texts += [ruling.reason for ruling in rulings]
    own = [3 + cell.astype(np.intp) % len(readings), 3 + len(readings) + pair, 1, 2]
    reason = np.select([unread, calls < 0, spans, calls == _NI], own, 0)
    return calls, between, relabelled(reason, texts).remove_unused_categories()
