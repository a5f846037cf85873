"""Laboratory results with a row per isolate and a column per drug, from either layout.

What a result means is settled in `lab`, as for antibiograms and rankings.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, listed, suggestion
from amrstats.errors import InputError
from amrstats.lab.calls.results import row_states, susceptibility
from amrstats.lab.coded import Coded
from amrstats.lab.treatment.outcomes import outcomes
from amrstats.proportions.inputs import as_names
from amrstats.readers.table import find_column
from amrstats.reference.antibiotics import antibiotic_label, drug_and_use
from amrstats.reference.expected import is_expected_resistant
from amrstats.reference.names import as_antibiotics, as_organisms
from amrstats.reference.organisms import MIXED, lineage
from amrstats.reference.sir import BETWEEN, as_calls, as_resistant, between_of, call_of
from amrstats.risk.data.columns import ORGANISM_COLUMNS
from amrstats.risk.data.names import read_name, words_of
from amrstats.tables.labels import by_label, recoded

# What the laboratory reports with a result, and so is never known before it.
_FOR_RULES = (
    "guideline",
    "esbl",
    "carbapenemase",
    "beta_lactamase",
    "mrsa_screen",
    "vre_screen",
    "inducible_clindamycin",
)
REPORTED = ("reported", "breakpoint", "reason", "between", "caveat", "unread", *_FOR_RULES)
_OF_ISOLATES = ("specimen", "purpose", "year", "date", *_FOR_RULES)
_OF_TESTS = ("isolate", "antibiotic", "sir", "mic", "zone", "dose", *REPORTED)


@dataclass(frozen=True)
class Reading:
    """How results were read. `specimen` is the commonest, and stands in where a row names none."""

    intermediate: str | None = None
    rules: bool = True
    eucast: bool = False
    specimen: str = ""


class Panel(NamedTuple):
    """The `rows` of bacteria and of all tested isolates, and frames with a column for each drug.

    `resistant` is 1 where the drug would not work, by nature too. `tested` marks the results that
    rest on a test of this isolate. `reported` names the columns of `rows` that hold results.
    """

    rows: pd.DataFrame
    organisms: np.ndarray
    resistant: pd.DataFrame
    calls: pd.DataFrame
    expected: pd.DataFrame
    tested: pd.DataFrame
    reported: list[Any]
    reading: Reading
    notes: list[str]

    @property
    def separate(self) -> bool:
        return self.reading.intermediate == "separate"

    def take(self, rows: np.ndarray) -> "Panel":
        frames = ("resistant", "calls", "expected", "tested")
        parts = {name: getattr(self, name).iloc[rows].reset_index(drop=True) for name in frames}
        return self._replace(rows=self.rows.iloc[rows], organisms=self.organisms[rows], **parts)

    def learnt_from(self, drug: str, told_organism: bool) -> np.ndarray:
        """Mark a drug's training rows.

        A model that is not told the organism would mix natural resistance into the others' risk.
        """
        return (self.tested[drug] & (~self.expected[drug] | told_organism)).to_numpy()

    def counts(self) -> pd.DataFrame:
        """Return tested and resistant by drug and organism; for three classes, also I and R."""
        marks = {"tested": self.tested, "resistant": self.resistant == 1}
        if self.separate:
            marks |= {"I": self.calls.isin(["I", "SDD"]), "R": self.calls == "R"}
        sums = {
            k: (v & self.tested).groupby(self.organisms).sum().unstack() for k, v in marks.items()
        }
        counts = pd.DataFrame(sums).rename_axis(["antibiotic", "organism"]).reset_index()
        return counts[counts["tested"] > 0].reset_index(drop=True)


def panel_of(
    isolates: pd.DataFrame,
    drugs: Any = None,
    intermediate: str | None = None,
    organism: str | None = None,
    rules: bool = True,
) -> Panel:
    """Return the one result of each isolate for each drug."""
    names = organisms_of(isolates, organism)
    if is_long(isolates):
        reported: list[Any] = list(_OF_TESTS)
        long = isolates.assign(organism=names)
        chosen = [drug_named(name) for name in as_names("drugs=", drugs)]
    else:
        columns = drug_columns(isolates, drugs)
        chosen = list(dict.fromkeys(columns.values()))
        # Drugs that were not asked for still speak through the rules, as cefoxitin does.
        columns = drug_columns(isolates) | columns if drugs is not None else columns
        headers = coded(isolates.head(0))
        about = {name: own for name in _OF_ISOLATES if (own := headers.column(name)) is not None}
        long = _as_long(isolates[list(about.values())].assign(organism=names), isolates, columns)
        reported = [*columns, *map(about.get, ("guideline", "inducible_clindamycin"))]
        reported += filter(is_result, isolates)
    separate = intermediate == "separate"
    found = outcomes(long, chosen, None if separate else intermediate, rules=rules)
    # Bacteria that were not tested are still among the likely organisms.
    bacterial = by_label(pd.Series(names), _is_bacterium)
    untested = long["antibiotic"].isna().to_numpy()[found.first] & bacterial[found.first]
    kept = np.flatnonzero(found.measured.any(axis=1) | untested)
    first, drugs = found.first[kept], chosen or list(found.resistant)
    resistant, calls, measured, expected = (
        frame.iloc[kept][drugs].reset_index(drop=True)
        for frame in (found.resistant, found.calls, found.measured, found.expected)
    )
    tested = (calls if separate else resistant).notna() & (measured | ~expected)
    if lacking := [drug for drug in chosen if not (tested[drug] | measured[drug]).any()]:
        held = found.measured.columns[found.measured.any()]
        raise InputError(f"No result is for {listed(lacking)}.{suggestion(lacking[0], held)}")
    reported = [name for name in dict.fromkeys(reported) if name in isolates]
    rows, organisms = isolates.iloc[first], np.asarray(names[first], object)
    reading = Reading(intermediate, rules, found.eucast, pd.Series(specimens_of(rows)).mode()[0])
    return Panel(
        rows, organisms, resistant, calls, expected, tested, reported, reading, found.notes
    )


def coded(rows: pd.DataFrame) -> Coded:
    """Take each row for an isolate, to find its patient and columns as the laboratory does."""
    return Coded(rows.drop(columns="antibiotic", errors="ignore").assign(organism=None))


def _is_bacterium(organism: str) -> bool:
    return bool(lineage(organism)) and not {"Fungi", MIXED} & set(lineage(organism))


def specimens_of(rows: pd.DataFrame) -> np.ndarray:
    if (column := find_column(rows, "specimen", "specimen type", "spec type")) is None:
        return np.full(len(rows), "", object)
    return by_label(rows[column], str, "", object)


def resistance(values: pd.Series, rows: pd.DataFrame, intermediate: str | None) -> np.ndarray:
    """Code the rows' results as 1 (resistant), 0 or NaN. By default, I goes by their guideline."""
    if not as_calls(values).isin(["I", "SDD", "NI"]).any():
        return as_resistant(values, intermediate or "susceptible")
    # A guideline with no year is that of the row's date. A count of days tells no year.
    dates = ["date"] if "date" in rows and rows["date"].dtype.kind in "OM" else []
    about = rows.filter([coded(rows.head(0)).column("guideline"), "between", "year", *dates])
    states = row_states(coded(about.assign(sir=_as_sir(values).array)))
    return np.array([1, 0, np.nan])[susceptibility(intermediate, unstated="susceptible")][states]


def _as_sir(values: pd.Series) -> pd.Series:
    """Return calls as they are, and 1 and 0 as R and S."""
    y = as_resistant(values)
    calls = as_calls(values).mask(y == 1, "R")
    return calls.mask(calls.isna().to_numpy() & (y == 0), "S")


def _as_long(about: pd.DataFrame, wide: pd.DataFrame, columns: dict[Any, str]) -> pd.DataFrame:
    """Stack the columns of results. The first rows are the isolates, in their order."""
    if not columns:
        raise InputError(
            "The isolates need the columns 'antibiotic' and 'sir', as from read_isolates, or a "
            "column of results per drug.",
            "Name those columns in drugs=.",
            code="drugs",
        )
    parts: list[pd.DataFrame] = []
    for column, drug in columns.items():
        between = recoded(wide[column], between_of)
        calls = _as_sir(wide[column].mask(between.notna())).mask(between.notna(), "NI")
        part = about.assign(isolate=np.arange(len(calls)), antibiotic=drug, sir=calls.array)
        part["between"] = between.set_categories(BETWEEN)
        # An untested cell is no result, but the first drug's rows must hold every isolate.
        part["antibiotic"] = part["antibiotic"].where(calls.notna().to_numpy())
        parts.append(part[calls.notna().to_numpy()] if parts else part)
    long = pd.concat(parts, ignore_index=True)
    long.attrs = dict(wide.attrs)
    return long


def repeats(results: pd.DataFrame, resistant: np.ndarray) -> np.ndarray:
    """Mark, in a long table, an isolate's results for one drug other than the most resistant."""
    isolate = Coded(results.assign(organism=organisms_of(results))).isolate
    keys = pd.DataFrame({"isolate": isolate, "drug": drug_names(results).array})
    return keys.iloc[np.argsort(-resistant, kind="stable")].duplicated().sort_index().to_numpy()


def drug_named(text: object) -> str:
    return antibiotic_label(str(text)) or read_name(text).drug or str(text)


def are_expected(organisms: np.ndarray, drug: str) -> np.ndarray:
    codes, names = pd.factorize(organisms)
    return np.array([is_expected_resistant(name, drug_named(drug)) for name in names], bool)[codes]


def is_long(isolates: pd.DataFrame) -> bool:
    return "antibiotic" in isolates and "sir" in isolates


def drug_columns(isolates: pd.DataFrame, drugs: Any = None) -> dict[Any, str]:
    """Map the columns that each hold one drug's results to the drugs' names."""
    if chosen := as_names("drugs=", drugs):
        check_columns(isolates, *chosen)
    else:
        chosen = [c for c in isolates if is_result(c) and _holds_results(isolates[c])]
    return {c: _for_one_use(c) or read_name(c).drug or str(c) for c in chosen}


def _for_one_use(column: Any) -> str | None:
    """Return a label such as "Ceftriaxone (meningitis)", whose results stay apart."""
    return antibiotic_label(str(column)) if drug_and_use(str(column))[1] else None


def is_result(column: Any) -> bool:
    """Is this named for one drug's test, like `CIP`, or with a local code, like `cfx_sr`?"""
    if len(str(column)) >= 60:  # such as a unitig
        return False
    if _for_one_use(column):
        return True
    name = read_name(column)
    if name.drug:
        return not (name.earlier or name.stem)
    return not name.earlier and len(name.stem) == 1 and words_of(column)[-1] in ("sr", "sir", "mic")


def _holds_results(values: pd.Series) -> bool:
    """A few odd cells among calls are refused later, so that no drug goes missing in silence."""
    if 2 * recoded(values, lambda v: call_of(v) or between_of(v)).notna().sum() > values.count():
        return True
    try:
        return not np.isnan(as_resistant(values)).all()
    except InputError:
        return False


def drug_names(isolates: pd.DataFrame) -> pd.Series:
    return pd.Series(as_antibiotics(isolates["antibiotic"])[0], isolates.index)


def organism_column(isolates: Collection[Any] | pd.DataFrame) -> str | None:
    named = (c for c in isolates if isinstance(c, str) and c.casefold() in ORGANISM_COLUMNS)
    return "organism" if "organism" in isolates else next(named, None)


def organisms_of(isolates: pd.DataFrame, default: str | None = None) -> pd.Categorical:
    """Return each row's organism; the default, or "", where none is named."""
    if (column := organism_column(isolates)) is None:
        return pd.Categorical.from_codes(
            np.zeros(len(isolates), np.int8), pd.Index([default or ""])
        )
    names = as_organisms(isolates[column])[0]
    return names.set_categories(sorted({default or "", *names.categories})).fillna(default or "")
