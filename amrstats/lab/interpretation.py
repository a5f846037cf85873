"""From MICs and zones to S, I and R."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, first_rows
from amrstats.errors import InputError, warn
from amrstats.reference import breakpoints
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.breakpoints import DEFAULT_GUIDELINE, SCALES, Rulebook, Ruling
from amrstats.reference.expected import is_expected_resistant
from amrstats.reference.mic import DATE, SUMMED_DRUG, Reading, read_mic, read_zone
from amrstats.reference.names import as_antibiotics, as_organisms
from amrstats.reference.organisms import lineage
from amrstats.reference.sir import CALLS, as_calls
from amrstats.reference.sites import SITES, specimen_site
from amrstats.reference.vocabulary import Codes, combined, distinct, relabelled

_NI = CALLS.index("NI")
_NO_RESULT = "no result"
_EXPECTED = "resistance is expected: report as R"
_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def interpret_mic(
    mic: Any,
    organism: Any,
    antibiotic: Any,
    *,
    guideline: str | pd.DataFrame = DEFAULT_GUIDELINE,
    uti: Any = False,
    site: Any = None,
    codes: Codes | None = None,
    details: bool = False,
) -> Any:
    """Interpret MICs as S, I, SDD or R.

    An MIC is an interval of dilutions, and gets a call only if all of it has that call.
    Expected resistance is not applied here.

    Parameters
    ----------
    mic, organism, antibiotic : Series, list or one value
        MICs in mg/L, such as 0.25, "<=0,5" or "8/4"; names or codes. Paired by position.
    guideline : str or DataFrame, default "EUCAST 2025"
        A packaged year, or a table from `read_breakpoints`.
    uti : bool, or one for each MIC
        Use the limits for uncomplicated urinary infection, where there are any.
    site : str, or one for each MIC, optional
        "uti", "meningitis", "endocarditis", "pneumonia", "skin", "systemic" or "oral". With a
        site, rows meant for others are never used. Without one the general row is, or else
        the only row that there is.
    codes : dict, optional
        Your own codes, as in ``{"CFX": "cefuroxime"}``.
    details : bool, default False
        Return a table that also shows the row used, or why there is none.

    Returns
    -------
    pandas.Series
        S, I, SDD, R, NI (the interval spans calls), or missing (no breakpoint, or no MIC).
        With `details`, a DataFrame of organism, antibiotic, mic, sir, breakpoint and reason.

    Examples
    --------
    >>> amr.interpret_mic(["<=0.25", "0.38", ">0.25", "4"], "E. coli", "ciprofloxacin").tolist()
    ['S', 'I', 'NI', 'R']
    """
    given = _aligned(mic=mic, organism=organism, antibiotic=antibiotic, uti=uti, site=site)
    return _reported(_interpret(given, "MIC", guideline, codes), details)


def interpret_zone(
    zone: Any,
    organism: Any,
    antibiotic: Any,
    *,
    guideline: pd.DataFrame,
    dose: Any = None,
    uti: Any = False,
    site: Any = None,
    codes: Codes | None = None,
    details: bool = False,
) -> Any:
    """Interpret disk zones, in millimetres, by a table from `read_breakpoints`.

    `dose` is the disk's content in µg: a row for another content is never used. The rest is
    as in `interpret_mic`. The packaged tables have no limits for zones.

    Examples
    --------
    >>> table = amr.read_breakpoints(pd.DataFrame({
    ...     "organism": ["Enterobacterales"], "antibiotic": "CIP", "method": "disk",
    ...     "S >=": 25, "R <": 22}))
    >>> interpret_zone([30, 22, 21], "E. coli", "CIP", guideline=table).tolist()
    ['S', 'I', 'R']
    """
    given = _aligned(
        zone=zone, organism=organism, antibiotic=antibiotic, uti=uti, site=site, dose=dose
    )
    return _reported(_interpret(given, "disk", guideline, codes), details)


def interpret_isolates(
    isolates: pd.DataFrame,
    guideline: str | pd.DataFrame = DEFAULT_GUIDELINE,
    *,
    site: str | None = None,
    replace: bool = True,
) -> pd.DataFrame:
    """Interpret every MIC and zone of a table from `read_isolates`.

    Parameters
    ----------
    isolates : pandas.DataFrame
    guideline : str or DataFrame, default "EUCAST 2025"
    site : str, optional
        One site for all rows. By default the column `specimen` chooses it.
    replace : bool, default True
        Whether the guideline's call replaces the laboratory's own, as a comparison across
        years or laboratories needs. Rows with no measurement or no breakpoint keep theirs.

    Returns
    -------
    pandas.DataFrame
        The same rows with the new `sir`, the laboratory's call as `reported`, and `breakpoint`
        and `reason`. That also marks each S or I of an organism that resists the drug by nature.

    Examples
    --------
    >>> rows = pd.DataFrame({"organism": "eco", "antibiotic": "CRO", "mic": "2",
    ...                      "specimen": ["blood", "CSF"]})
    >>> interpret_isolates(rows)["sir"].tolist()
    ['I', 'R']
    """
    check_columns(isolates, "organism", "antibiotic", what="isolates")
    if "mic" not in isolates and "zone" not in isolates:
        raise InputError("isolates must have a column 'mic' or 'zone'. Use read_isolates().")
    sites: Any = site
    if site is None and "specimen" in isolates:
        positions, specimens = distinct(isolates["specimen"])
        sites = relabelled(positions, [specimen_site(str(name)) for name in specimens])
    table = breakpoints.guideline_table(guideline)
    rows = isolates.reset_index(drop=True)
    common = {name: rows[name] for name in ("organism", "antibiotic")} | {"uti": False}
    parts = [
        _interpret(
            _aligned(**{column: rows[column]}, **common, site=sites, dose=rows.get("dose")),
            method,
            table,
            None,
        )
        for column, method in (("mic", "MIC"), ("zone", "disk"))
        if column in rows
    ]
    new = {name: parts[0][name].array for name in ("sir", "breakpoint", "reason")}
    if len(parts) == 2:
        # Dilution is the reference method, so a zone counts only where there is no MIC.
        no_mic = np.asarray(new["reason"] == _NO_RESULT)
        new = {name: _where(no_mic, parts[1][name].array, new[name]) for name in new}
    notes = list(dict.fromkeys(note for part in parts for note in part.attrs["notes"]))
    notes += filter(None, (part.attrs["unsettled"] for part in parts))
    if "sir" in rows:
        own = new["reported"] = as_calls(rows["sir"]).array
        # A range that the guideline's limits cut through does not overrule the laboratory.
        undecided = new["sir"].isna() | np.asarray(new["sir"] == "NI")
        keep = own.notna() & undecided if replace else own.notna() & np.asarray(own != "NI")
        new["sir"] = _where(keep, own, new["sir"])
        if replace and keep.any():
            notes.append(f"{keep.sum():,} results keep the laboratory's own call.")
    misleading = _expected(parts[0]) & new["sir"].isin(["S", "SDD", "I"])
    if misleading.any():
        reasons = new["reason"].add_categories(_EXPECTED)
        reasons[misleading] = _EXPECTED
        new["reason"] = reasons
        notes.append(
            f"{misleading.sum():,} results are S or I, though the organism resists the drug by "
            "nature. The column 'reason' marks them."
        )
    result = isolates.assign(**new)
    earlier = isolates.attrs.get("notes", [])
    result.attrs = isolates.attrs | {"guideline": table["guideline"].iloc[0]}
    result.attrs["notes"] = list(dict.fromkeys([*earlier, *notes]))
    for note in result.attrs["notes"][len(earlier) :]:
        warn(note)
    return result


def _expected(rows: pd.DataFrame) -> np.ndarray:
    names = rows[["organism", "antibiotic"]]
    pair, first = combined([column.array.codes for _, column in names.items()])
    pairs = names.iloc[first].itertuples(index=False)
    return np.array([is_expected_resistant(*map(str, both)) for both in pairs], bool)[pair]


def _where(mask: np.ndarray, chosen: pd.Categorical, other: pd.Categorical) -> pd.Categorical:
    labels = other.categories.union(chosen.categories, sort=False)
    codes = np.where(mask, *(part.set_categories(labels).codes for part in (chosen, other)))
    return pd.Categorical.from_codes(codes, labels)


def _aligned(**given: Any) -> pd.DataFrame:
    """Put single values and sequences side by side, on the first Series' index."""
    many = {
        name: value if isinstance(value, pd.Series) else pd.Series(value)
        for name, value in given.items()
        if pd.api.types.is_list_like(value) and _is_flat(name, value)
    }
    lengths = {name: len(values) for name, values in many.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {n:,}" for name, n in lengths.items())
        raise InputError(f"Give one value, or the same number of each: {found}.")
    size = next(iter(lengths.values()), 1)
    indexes = [value.index for value in given.values() if isinstance(value, pd.Series)]
    index = indexes[0] if indexes else pd.RangeIndex(size)
    if any(not other.equals(index) and other.isin(index).all() for other in indexes[1:]):
        raise InputError("The Series hold the same rows in different orders. Sort them alike.")
    columns = {
        name: many[name].array if name in many else relabelled(np.zeros(size, np.int8), [value])
        for name, value in given.items()
    }
    return pd.DataFrame(columns, index=index, copy=False)


def _is_flat(name: str, value: Any) -> bool:
    if getattr(value, "ndim", 1) != 1 or isinstance(value, set | dict):
        raise InputError(f"{name} must be one value, a list or one column of a table.")
    return True


def _sites(given: pd.DataFrame) -> pd.Categorical:
    positions, names = distinct(given["site"])
    for name in names:
        check_choice("site", name, SITES)
    flags, words = distinct(given["uti"])
    truths = [_TRUTHS.get(str(word).strip().lower()) for word in words]
    if None in truths:
        raise InputError(f"uti must be True or False; found {words[truths.index(None)]!r}.")
    urinary = np.array([*truths, False], bool)[flags] & (positions < 0)
    return relabelled(np.where(urinary, len(names), positions), [*names, "uti"])


def _interpret(
    given: pd.DataFrame, method: str, guideline: str | pd.DataFrame, codes: Codes | None
) -> pd.DataFrame:
    """Rule on each distinct organism, drug and site, then read each distinct result once."""
    table = breakpoints.guideline_table(guideline)
    organisms, notes = as_organisms(given["organism"], codes)
    drugs, drug_notes = as_antibiotics(given["antibiotic"], codes)
    sites = _sites(given)
    keys = [organisms, drugs, sites, *([pd.Categorical(given["dose"])] if method == "disk" else [])]
    pair, first = combined([key.codes for key in keys])
    book = Rulebook(table, method)
    rulings = [_ruling(book, *key) for key in zip(*(key[first] for key in keys), strict=True)]

    measured = given.iloc[:, 0]
    cell, values = distinct(measured)
    read: Callable[..., Reading] = read_mic if method == "MIC" else read_zone
    readings = [read(value) for value in values]
    if method == "MIC" and SUMMED_DRUG in drugs.categories:
        readings += [read_mic(value, summed=True) for value in values]
        cell = np.where((cell >= 0) & (drugs == SUMMED_DRUG), cell + np.int64(len(values)), cell)
    readings.append(Reading(None))

    case, example = combined([pair, cell])
    calls, reasons = _calls(rulings, readings, pair[example], cell[example], SCALES[method])
    rows = ["; ".join(map(breakpoints.describe, ruling.rows)) or None for ruling in rulings]
    result = pd.DataFrame(
        {
            "organism": organisms,
            "antibiotic": drugs,
            measured.name: relabelled(cell, [reading.text for reading in readings]),
            "sir": pd.Categorical.from_codes(calls[case], CALLS),
            "breakpoint": relabelled(pair, rows),
            "reason": relabelled(case, reasons),
        },
        index=given.index,
    )
    for problem in sorted({reading.problem for reading in readings} - {""}):
        bad = np.array([reading.problem == problem for reading in readings])[cell]
        advice = " Export the column as text." if problem == DATE else ""
        if bad.any():
            notes.append(f"Left without a call, as {problem}: {first_rows(measured[bad])}.{advice}")
    counts = result["reason"].value_counts()
    gaps = counts[(counts > 0) & counts.index.astype(str).str.contains("breakpoint|ECOFF|spans")]
    causes = "; ".join(f"{reason} ({count:,})" for reason, count in gaps.items())
    summary = f"Results that {table['guideline'].iloc[0]} does not settle: "
    result.attrs["notes"] = notes + drug_notes
    result.attrs["unsettled"] = f"{summary}{causes}." if causes else ""
    return result


def _ruling(book: Rulebook, organism: Any, drug: Any, site: Any, dose: Any = math.nan) -> Ruling:
    if pd.isna(organism) or pd.isna(drug):
        return Ruling(None, reason="no organism" if pd.isna(organism) else "no drug")
    try:
        content = float(dose)
    except ValueError:
        raise InputError(f"dose must be a number of µg; found {dose!r}.") from None
    ruling = book.ruling(organism, drug, None if pd.isna(site) else site, content)
    if book.is_empty:
        return Ruling(None, reason=f"the table has no {book.method} breakpoints")
    if ruling.calls is None and not lineage(organism):
        return Ruling(None, reason="unknown organism")
    if ruling.calls is None and not antibiotic_name(drug):
        return Ruling(None, reason="unknown drug")
    return ruling


def _calls(
    rulings: list[Ruling],
    readings: list[Reading],
    pair: np.ndarray,
    cell: np.ndarray,
    scale: np.ndarray,
) -> tuple[np.ndarray, list[str | None]]:
    """Return the call of each case, as a position in CALLS or -1, and the reason for none."""
    none = np.full(len(scale), -1)
    grid = np.array([none if r.calls is None else r.calls for r in rulings], np.int8)
    grid = grid.reshape(len(rulings), len(scale))
    # An interval has one call if both its ends lie in the same run of equal calls.
    runs = np.cumsum(np.diff(grid, prepend=grid[:, :1]) != 0, axis=1)
    ends = np.array([(reading.low, reading.high) for reading in readings])[cell]
    unread = np.isnan(ends[:, 0])
    low, high = (np.clip(np.nan_to_num(ends), scale[0], scale[-1]) - scale[0]).astype(int).T
    spans = runs[pair, low] != runs[pair, high]
    calls = np.where(unread, -1, np.where(spans, _NI, grid[pair, low])).astype(np.int8)
    reasons = np.select(
        [unread, calls < 0, spans, calls == _NI],
        [
            np.array([reading.problem or _NO_RESULT for reading in readings], object)[cell],
            np.array([ruling.reason for ruling in rulings], object)[pair],
            np.array("the interval spans calls", object),
            np.array("the breakpoints disagree or leave a gap", object),
        ],
        np.array(None),
    )
    return calls, reasons.tolist()


def _reported(result: pd.DataFrame, details: bool) -> Any:
    for note in result.attrs["notes"]:
        warn(note)
    unsettled = result.attrs.pop("unsettled")
    result.attrs["notes"] += [unsettled] if unsettled else []
    return result if details else result["sir"]
