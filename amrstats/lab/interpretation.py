"""From MICs and zones to S, I and R."""

from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns
from amrstats.errors import InputError, warn
from amrstats.lab.cases import METHODS, NO_RESULT, Cases, stated_sites
from amrstats.reference.breakpoints import DEFAULT_GUIDELINE, guideline_table
from amrstats.reference.sir import as_calls
from amrstats.reference.sites import SITES, specimen_site
from amrstats.reference.vocabulary import Codes
from amrstats.tables.labels import distinct, relabelled

_EXPECTED = "resistance is expected: report as R"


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
    return _reported(given, "mic", guideline, codes, details)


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
    return _reported(given, "zone", guideline, codes, details)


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
    table = guideline_table(guideline)
    used = ["organism", "antibiotic", "specimen", *METHODS, "dose", "sir"]
    check_columns(isolates, *(used := [name for name in used if name in isolates]), what="isolates")
    cases = Cases(isolates[used].reset_index(drop=True))
    rows, sites = cases.rows, _sites(cases.rows, site)
    parts = [cases.interpret(column, table, sites) for column in METHODS if column in rows]
    new = {name: parts[0][name] for name in ("sir", "breakpoint", "reason")}
    if len(parts) == 2:
        # Dilution is the reference method, so a zone counts only where there is no MIC.
        no_mic = np.asarray(new["reason"] == NO_RESULT)
        new = {name: _where(no_mic, parts[1][name], new[name]) for name in new}
    notes = cases.notes + cases.unsettled
    if "sir" in rows:
        own = new["reported"] = as_calls(rows["sir"]).array
        # A range that the guideline's limits cut through does not overrule the laboratory.
        undecided = new["sir"].isna() | np.asarray(new["sir"] == "NI")
        keep = own.notna() & undecided if replace else own.notna() & np.asarray(own != "NI")
        new["sir"] = _where(keep, own, new["sir"])
        if replace and keep.any():
            notes.append(f"{cases.copies[keep].sum():,} results keep the laboratory's own call.")
    misleading = cases.expected() & new["sir"].isin(["S", "SDD", "I"])
    if misleading.any():
        reasons = new["reason"].add_categories(_EXPECTED)
        reasons[misleading] = _EXPECTED
        new["reason"] = reasons
        notes.append(
            f"{cases.copies[misleading].sum():,} results are S or I, though the organism resists "
            "the drug by nature. The column 'reason' marks them."
        )
    result = isolates.assign(**{name: cases.spread(values) for name, values in new.items()})
    earlier = isolates.attrs.get("notes", [])
    result.attrs = isolates.attrs | {"guideline": table["guideline"].iloc[0]}
    result.attrs["notes"] = list(dict.fromkeys([*earlier, *notes]))
    for note in result.attrs["notes"][len(earlier) :]:
        warn(note)
    return result


def _sites(rows: pd.DataFrame, site: str | None) -> pd.Categorical:
    if site is None and "specimen" in rows:
        places, specimens = distinct(rows["specimen"])
        return relabelled(places, [specimen_site(str(name)) for name in specimens])
    if site is not None:
        check_choice("site", site, SITES)
    return _repeated(site, len(rows))


def _repeated(value: Any, size: int) -> pd.Categorical:
    one = pd.Categorical([value])
    return pd.Categorical.from_codes(one.codes.repeat(size), dtype=one.dtype, validate=False)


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
        name: many[name].array if name in many else _repeated(value, size)
        for name, value in given.items()
    }
    return pd.DataFrame(columns, index=index, copy=False)


def _is_flat(name: str, value: Any) -> bool:
    if getattr(value, "ndim", 1) != 1 or isinstance(value, set | dict):
        raise InputError(f"{name} must be one value, a list or one column of a table.")
    return True


def _reported(
    given: pd.DataFrame, column: str, guideline: Any, codes: Codes | None, details: bool
) -> Any:
    table, cases = guideline_table(guideline), Cases(given, codes)
    found = cases.interpret(column, table, stated_sites(cases.rows))
    found = {"organism": cases.organisms, "antibiotic": cases.drugs} | found
    for note in cases.notes:
        warn(note)
    shown = {name: cases.spread(found[name]) for name in (found if details else ["sir"])}
    result = pd.DataFrame(shown, given.index, copy=False)
    result.attrs["notes"] = cases.notes + cases.unsettled
    return result if details else result["sir"]
