"""Tables of breakpoints: the packaged ones, and the choice of the row that applies."""

import math
import re
from collections import namedtuple
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import InputError
from amrstats.reference import sites
from amrstats.reference.antibiotics import drug_and_use
from amrstats.reference.mic import HIGHEST_STEP, LOWEST_STEP, WIDEST_ZONE, exact_step
from amrstats.reference.organisms import lineage
from amrstats.reference.sir import CALLS
from amrstats.reference.vocabulary import DATA, items

DEFAULT_GUIDELINE = "EUCAST 2026"
# `s` and `r` are the limits of S and R. `r_inclusive` says whether `r` itself is R, as in
# CLSI, or only what lies beyond it, as in EUCAST. `middle` is the call between them; where
# `middle_from` and `middle_to` narrow it, the rest of that gap is NI. `caveat` marks a limit that
# tells only whether resistance was acquired, and not whether the drug will work. Results
# from `uncertain_from` to `uncertain_to` lie in EUCAST's area of technical uncertainty.
COLUMNS: dict[str, Any] = {
    "guideline": "",
    "kind": "clinical",
    "organism": "",
    "excluding": "",
    "antibiotic": "",
    "method": "MIC",
    "dose": math.nan,
    "site": "",
    "s": math.nan,
    "r": math.nan,
    "r_inclusive": False,
    "middle": "I",
    "middle_from": math.nan,
    "middle_to": math.nan,
    "caveat": "",
    "uncertain_from": math.nan,
    "uncertain_to": math.nan,
}
CLSI_TABLES = (
    "CLSI's tables are not packaged. WHONET has them, for MICs and zones, in the file "
    "Breakpoints.txt of its folder Resources (C:\\WHONET\\Resources on Windows)."
)
OWN_TABLE = "Open that file with read_breakpoints(path, guideline='CLSI 2024'), as the guideline."
ACQUIRED_ONLY = "acquired resistance only"
NOT_ALONE = "acquired resistance only, not for use alone"
# An S limit this low is off every scale, and means that no result is S.
NEVER_S, NEVER_S_ZONE = 0.001, 50
# Tables give the first part of a combined disk, and makers often the sum: AMC 30 is 20 + 10.
_SUMMED_DISKS: dict[str, dict[float, float]] = {
    "Amoxicillin/clavulanic acid": {30: 20, 3: 2},
    "Ampicillin/sulbactam": {20: 10},
    "Piperacillin/tazobactam": {36: 30, 110: 100},
    "Ticarcillin/clavulanic acid": {85: 75},
    "Ceftazidime/avibactam": {14: 10, 50: 30},
    "Ceftolozane/tazobactam": {40: 30},
    "Cefepime/enmetazobactam": {50: 30},
    "Aztreonam/avibactam": {50: 30},
    "Imipenem/relebactam": {35: 10},
    "Meropenem/vaborbactam": {30: 20},
    "Trimethoprim/sulfamethoxazole": {25: 1.25},
}
# The disks of which CLSI's usual content, given here, is not EUCAST's for some organism.
CLSI_DISKS = {
    **dict.fromkeys(("Cefotaxime", "Ceftazidime", "Ceftazidime/avibactam", "Ceftaroline"), 30),
    **dict.fromkeys(("Vancomycin", "Linezolid"), 30),
    **dict.fromkeys(("Piperacillin", "Piperacillin/tazobactam"), 100),
    **dict.fromkeys(("Benzylpenicillin", "Ampicillin"), 10),
    **{"Amoxicillin/clavulanic acid": 20, "Nitrofurantoin": 300, "Gentamicin-high": 120},
}
# Results lie on these scales. The ends stand for everything beyond them.
SCALES = {
    "MIC": np.arange(LOWEST_STEP - 1, HIGHEST_STEP + 2),
    "disk": np.arange(6, WIDEST_ZONE + 2),
}
_Row = namedtuple("_Row", list(COLUMNS))  # type: ignore[misc]
_S, _R, _NI = (CALLS.index(call) for call in ("S", "R", "NI"))


def completed(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with exactly `COLUMNS`, its gaps filled with their defaults."""
    cells = table.reindex(columns=list(COLUMNS)).astype(object).reset_index(drop=True)
    cells = cells.where(cells.notna(), pd.Series(COLUMNS), axis=1)
    return cells.astype({name: type(default) for name, default in COLUMNS.items()})


@cache
def packaged_breakpoints() -> pd.DataFrame:
    """Return EUCAST's breakpoints for every packaged year. Cached: do not change it."""
    return completed(pd.read_csv(DATA / "eucast.csv.gz"))


def dilution(step: float) -> str:
    """Write a dilution as EUCAST does.

    >>> [dilution(step) for step in (-8, -6, -4, -3, 10)]
    ['0.004', '0.016', '0.06', '0.125', '1024']
    """
    value = 2.0**step
    return f"{value:g}" if step >= -3 else f"{value:.{2 if step == -6 else 1}g}"


def disk_name(drug: str, dose: float) -> str:
    """Write a disk's content with its unit; "" if it is not known."""
    return f"{dose:g} {'U' if drug == 'Benzylpenicillin' else 'µg'}" if dose > 0 else ""


def guideline_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).upper()


def one_guideline(table: pd.DataFrame, name: str | None = None) -> pd.DataFrame:
    """Return the rows of the named guideline, or of the only one."""
    held = sorted(table["guideline"].unique())
    chosen = held if name is None else [g for g in held if guideline_key(g) == guideline_key(name)]
    if len(chosen) != 1:
        problem = "The table holds several guidelines" if name is None else f"No table {name!r}"
        cause = f"{problem}. The choices are: {', '.join(held)}."
        raise InputError(cause, "Choose one with guideline=.", code="guideline")
    return table[table["guideline"] == chosen[0]].reset_index(drop=True)


def guideline_table(guideline: str | pd.DataFrame) -> pd.DataFrame:
    """Return the rows that a `guideline=` argument stands for."""
    if isinstance(guideline, str):
        if "CLSI" in guideline.upper():
            raise InputError(CLSI_TABLES, OWN_TABLE, code="breakpoints")
        return one_guideline(packaged_breakpoints(), guideline)
    what = "guideline, if not a name such as 'EUCAST 2025', is a read_breakpoints() table. It"
    check_columns(guideline, "organism", "antibiotic", "s", "r", "r_inclusive", what=what)
    if guideline.empty:
        raise InputError("The table of breakpoints has no rows.")
    return one_guideline(completed(guideline))


class Ruling(NamedTuple):
    """The call at each point of a scale and the rows behind it, or why there are none."""

    calls: np.ndarray | None
    rows: tuple[Any, ...] = ()
    reason: str = ""

    @property
    def uncertain(self) -> tuple[float, float]:
        """The ends of the area of technical uncertainty, on the scale; NaN if there is none."""
        for row in self.rows:
            if row.uncertain_from > 0:
                ends = row.uncertain_from, row.uncertain_to
                return (exact_step(ends[0]), exact_step(ends[1])) if row.method == "MIC" else ends
        return math.nan, math.nan

    @property
    def caveat(self) -> str:
        return max((row.caveat for row in self.rows), default="")


class Rulebook:
    """One guideline's rows for one method, ready to be asked about an organism and a drug."""

    def __init__(self, table: pd.DataFrame, method: str) -> None:
        self.method = method
        self._rows: dict[tuple[str, str], list[Any]] = {}
        rows: Iterator[Any] = map(_Row, *(table[name].tolist() for name in COLUMNS))
        for row in rows:
            if row.method == method:
                self._rows.setdefault((row.organism, row.antibiotic), []).append(row)
        self.is_empty = not self._rows

    def _found(self, organism: str, drug: str) -> list[tuple[int, Any]]:
        """Return the rows for an organism and its groups, narrowest first, with their depth."""
        groups = lineage(organism) or (organism,)
        return [
            (depth, row)
            for depth, group in enumerate(groups)
            for row in self._rows.get((group, drug), ())
            if not set(items(row.excluding)) & set(groups)
        ]

    def ecoff(self, organism: str, drug: str) -> float:
        """Return the narrowest organism's epidemiological cut-off, or NaN."""
        rows = (row for _, row in self._found(organism, drug) if row.kind == "ecoff" and row.s > 0)
        return next((row.s for row in rows), math.nan)

    def ruling(self, organism: str, drug: str, site: str | None, dose: float = math.nan) -> Ruling:
        """Take the narrowest organism's row that holds at the site, whatever the table's order."""
        if not (found := self._found(organism, drug)):
            drug, use = drug_and_use(drug)
            found, site = self._found(organism, drug), use or site
        clinical = [(depth, row) for depth, row in found if row.kind == "clinical"]
        if not clinical:
            return Ruling(None, reason="only an ECOFF exists" if found else "no breakpoint")
        dose = _SUMMED_DISKS.get(drug, {}).get(dose, dose)
        dosed = [(d, row) for d, row in clinical if not abs(row.dose - dose) > 0.1 * dose]
        if not dosed:
            return Ruling(None, reason="no breakpoint for this disk's content")
        ranked = [
            ((max(rank, 2), depth, rank), row)
            for depth, row in dosed
            if (rank := sites.fit(row.site, site)) != sites.NOT_VALID
        ]
        if not ranked:
            return Ruling(None, reason="no breakpoint for this site")
        best = min(rank for rank, _ in ranked)
        rows = [row for rank, row in ranked if rank == best]
        if len(rows) == 1:
            return Ruling(_calls(rows[0]), (rows[0],))
        rows.sort(key=str)
        # Rows of equal standing give a call only where they agree.
        calls = np.array([_calls(row) for row in rows])
        return Ruling(np.where((calls == calls[0]).all(axis=0), calls[0], _NI), tuple(rows))


@cache
def _newest() -> tuple[Rulebook, frozenset[str]]:
    table = packaged_breakpoints()
    table = table[table["guideline"] == table["guideline"].max()]
    return Rulebook(table, "MIC"), frozenset(table["antibiotic"][table["caveat"] != ""])


def caveated_drugs() -> frozenset[str]:
    """Return the drugs that have a limit with a caveat in EUCAST's newest table."""
    return _newest()[1]


@lru_cache(maxsize=4096)
def newest_caveat(organism: str, drug: str, site: str | None) -> str:
    """Return the caveat of the limit that holds in EUCAST's newest table, or ""."""
    return _newest()[0].ruling(organism, drug, site).caveat


@lru_cache(maxsize=4096)
def _calls(row: Any) -> np.ndarray:
    scale = SCALES[row.method]
    limits = [row.s, row.r, row.middle_from, row.middle_to]
    if row.method == "MIC":
        s, r, first, last = (exact_step(x) if x > 0 else math.nan for x in limits)
        s = -math.inf if row.s <= NEVER_S else s
    else:
        # Wide zones are susceptible, so the scale runs the other way.
        scale, (s, r, first, last) = -scale, (-x for x in limits)
        s = -math.inf if row.s >= NEVER_S_ZONE else s
    middle = np.where((scale < first) | (scale > last), _NI, CALLS.index(row.middle))
    resistant = scale >= r if row.r_inclusive else scale > r
    calls = np.where(scale <= s, _S, np.where(resistant, _R, middle))
    calls.flags.writeable = False  # it is shared
    return calls


@lru_cache(maxsize=4096)
def describe(row: Any) -> str:
    """Write a row as in a printed table: `Enterobacterales (iv): S <= 8, R > 8`."""
    within, beyond = ("<=", ">") if row.method == "MIC" else (">=", "<")
    limits = [f"S {within} {row.s:g}"] if row.s == row.s else []
    if row.r == row.r:
        limits.append(f"R {beyond}{'=' if row.r_inclusive else ''} {row.r:g}")
    use = "; ".join(filter(None, [row.site, disk_name(row.antibiotic, row.dose), row.caveat]))
    return f"{row.organism}{f' ({use})' if use else ''}: {', '.join(limits)}"
