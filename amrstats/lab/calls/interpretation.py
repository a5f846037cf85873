"""From MICs and zones to S, I and R."""

from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns
from amrstats.errors import InputError, Message, warn
from amrstats.lab.calls.cases import METHODS, NO_RESULT, Cases, Columns, stated_sites
from amrstats.lab.coded import AS_READ
from amrstats.reference.breakpoints import (
    CLSI_DISKS,
    CLSI_TABLES,
    DEFAULT_GUIDELINE,
    OWN_TABLE,
    guideline_key,
    guideline_table,
    packaged_breakpoints,
)
from amrstats.reference.names import as_antibiotics
from amrstats.reference.sir import CALLS, as_calls, between_of
from amrstats.reference.sites import SITES, specimen_site
from amrstats.reference.vocabulary import Codes
from amrstats.tables.labels import by_label, constant, distinct, recoded
from amrstats.tables.notes import inherit, notes_of

EXPECTED = "resistance is expected: report as R"
# Columns that say what a call means, and go with it.
_OF_A_CALL = ("guideline", "between", "caveat", "breakpoint")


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
    guideline : str or DataFrame, default "EUCAST 2026"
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
        With `details`, a DataFrame of organism, antibiotic, mic, sir, breakpoint, reason,
        uncertain (in EUCAST's area of technical uncertainty), between ("S or I" or "I or R", for
        some NI) and caveat (as for a limit in brackets).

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
    guideline: str | pd.DataFrame = DEFAULT_GUIDELINE,
    dose: Any = None,
    uti: Any = False,
    site: Any = None,
    codes: Codes | None = None,
    details: bool = False,
) -> Any:
    """Interpret disk zones, in millimetres.

    `dose` is the disk's content in µg: a row for another content is never used. The rest is
    as in `interpret_mic`. Zones are packaged for EUCAST 2025 and 2026.

    Examples
    --------
    >>> amr.interpret_zone([30, 22, 21], "E. coli", "ciprofloxacin", dose=5).tolist()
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
    guideline : str or DataFrame, default "EUCAST 2026"
    site : str, optional
        One site for all rows. By default the column `specimen` chooses it.
    replace : bool, default True
        Whether the guideline's call replaces the laboratory's own, as a comparison across
        years or laboratories needs. Rows with no measurement or no breakpoint keep theirs.

    Returns
    -------
    pandas.DataFrame
        The same rows with the new `sir` and its `guideline`, the laboratory's call as
        `reported`, and `breakpoint` and `reason`. That also marks each S or I of an organism that
        resists the drug by nature. Where needed, `uncertain`, `between` and `caveat` as in
        `interpret_mic`.

    Examples
    --------
    >>> rows = pd.DataFrame({"organism": "eco", "antibiotic": "CRO", "mic": "2",
    ...                      "specimen": ["blood", "CSF"]})
    >>> interpret_isolates(rows)["sir"].tolist()
    ['I', 'R']
    """
    result = interpreted(isolates, guideline, site, replace)
    warn(*notes_of(result)[len(notes_of(isolates)) :])
    return result


def interpreted(
    isolates: pd.DataFrame, guideline: str | pd.DataFrame, site: str | None, replace: bool = True
) -> pd.DataFrame:
    """Do as `interpret_isolates`, with notes but no warnings."""
    check_columns(isolates, "organism", "antibiotic", what="isolates")
    if "mic" not in isolates and "zone" not in isolates:
        raise InputError("The table must have a column 'mic' or 'zone'.", "Use read_isolates().")
    table = guideline_table(guideline)
    name = table["guideline"].iloc[0]
    used = ["organism", "antibiotic", "specimen", *METHODS, "dose", "sir", "reported", *_OF_A_CALL]
    check_columns(isolates, *(used := [name for name in used if name in isolates]), what="isolates")
    cases = Cases(isolates[used].reset_index(drop=True))
    rows, sites = cases.rows, _sites(cases.rows, site)
    parts = [cases.interpret(column, table, sites) for column in METHODS if column in rows]
    new = {key: parts[0][key] for key in parts[0] if key not in METHODS}
    if len(parts) == 2:
        # Dilution is the reference method, so a zone counts only where the MIC gives no call.
        no_mic = np.asarray(new["reason"] == NO_RESULT)
        no_mic = no_mic | (new["sir"].isna() & parts[1]["sir"].notna())
        new = {key: _where(no_mic, parts[1][key], new[key]) for key in new}
    new["guideline"] = constant(name, len(rows))
    unsettled = cases.unsettled(new, name)
    notes = cases.notes + unsettled + _disk_notes(new, cases, table)
    if "sir" in rows:
        keep = _keep_own(new, rows, isolates.attrs.get("guideline"), replace)
        if replace and keep.any():
            notes.append(f"{cases.copies[keep].sum():,} results keep the laboratory's own call.")
        new["uncertain"] = _where(keep, constant(False, len(rows)), new["uncertain"])
    if doubted := cases.copies[np.asarray(new["uncertain"], bool)].sum():
        notes.append(
            f"{doubted:,} results lie in EUCAST's area of technical uncertainty. They keep their "
            "call, and the column 'uncertain' marks them."
        )
    elif "uncertain" not in isolates:
        del new["uncertain"]
    if replace:
        notes += _caveat_notes(new, cases)
    misleading = cases.expected() & new["sir"].isin(["S", "SDD", "I"])
    if misleading.any():
        new["reason"] = _where(misleading, constant(EXPECTED, len(rows)), new["reason"])
        notes += replace * [
            f"{cases.copies[misleading].sum():,} results are S or I, though the organism resists "
            "the drug by nature. The column 'reason' marks them."
        ]
    for key in ("between", "caveat"):
        if key not in rows and new[key].isna().all():
            del new[key]
    result = isolates.assign(**cases.spread(new))
    result.attrs = isolates.attrs | {"guideline": name, "unsettled": unsettled}
    return inherit(result, isolates, notes=notes)


def _keep_own(new: Columns, rows: pd.DataFrame, earlier: str | None, replace: bool) -> np.ndarray:
    """Put the laboratory's calls back where they stand, and mark those rows."""
    own = as_calls(rows["sir"]).array
    between = recoded(rows["sir"], between_of)
    own = _where(between.notna(), constant("NI", len(rows)), own)
    before = {key: pd.Categorical(rows[key]) for key in _OF_A_CALL if key in rows}
    before["between"] = _where(between.notna(), between, before.get("between", between))
    before.setdefault("guideline", constant(earlier, len(rows)))
    if "reported" not in rows:
        new["reported"] = own
    elif replace and "breakpoint" in rows:
        # In a table that was interpreted before, `sir` may be the earlier guideline's call.
        earlier_call = rows["breakpoint"].notna().to_numpy()
        reported = as_calls(rows["reported"]).array
        stale = earlier_call & (own.codes != reported.codes)
        own = _where(stale, reported, own)
        before = {key: _where(stale, constant(None, len(rows)), before[key]) for key in before}
    # A range that the guideline's limits cut through does not overrule the laboratory.
    open_range = np.asarray(new["sir"] == "NI")
    definite = own.notna() & np.asarray(own != "NI")
    keep = own.notna() & (new["sir"].isna() | (open_range & new["between"].isna()))
    keep |= definite & (open_range | (not replace))
    new["sir"] = _where(keep, own, new["sir"]).set_categories(CALLS)
    for key in ("guideline", "between", "caveat"):
        new[key] = _where(keep, before.get(key, constant(None, len(rows))), new[key])
    return keep


def _disk_notes(found: Columns, cases: Cases, table: pd.DataFrame) -> list[str]:
    """Warn of zones that were called with no content stated, where two contents are in use."""
    rows = cases.rows.reindex(columns=["mic", "zone", "dose"]).notna()
    blind = (rows["zone"] & ~rows["mic"] & ~rows["dose"]).to_numpy() & found["sir"].notna()
    stated = table["antibiotic"][table["dose"] > 0].unique()
    drugs = sorted(set(CLSI_DISKS).intersection(cases.drugs[blind], stated))
    if not drugs:
        return []
    return [
        f"The disks of {', '.join(drugs)} have no stated content, and are taken to be those of "
        f"{table['guideline'].iloc[0]}. CLSI and EUCAST use different ones, so check this."
    ]


def _caveat_notes(found: Columns, cases: Cases) -> list[str]:
    marked = found["caveat"].notna() & found["sir"].isin(["S", "I"])
    if not marked.any():
        return []
    return [
        f"{cases.copies[marked].sum():,} results are S or I by a limit that only excludes acquired "
        "resistance, such as EUCAST's in brackets. Most of these drugs are not for use alone."
    ]


def with_calls(
    isolates: pd.DataFrame, guideline: str | pd.DataFrame | None = None, site: str | None = None
) -> pd.DataFrame:
    """Interpret the MICs and zones that have no call and were never interpreted, if there are any.

    By default the guideline is the table's own, if it is packaged, or else the newest.
    """
    check_columns(isolates, "organism", "antibiotic", what=AS_READ)
    if not {"mic", "zone"} & set(isolates):
        return isolates
    waiting = isolates["sir"].isna() if "sir" in isolates else pd.Series(True, isolates.index)
    if waiting.any():
        waiting &= isolates.filter(["mic", "zone"]).notna().any(axis=1).to_numpy()
        waiting &= isolates.filter(["reason"]).isna().all(axis=1).to_numpy()
    if not waiting.any():
        return isolates
    stated = distinct(isolates["guideline"])[1] if "guideline" in isolates else []
    packaged = {guideline_key(name): name for name in packaged_breakpoints()["guideline"].unique()}
    name = packaged.get(guideline_key(str(stated[0]))) if len(stated) == 1 else None
    table = guideline_table((name or DEFAULT_GUIDELINE) if guideline is None else guideline)
    name = table["guideline"].iloc[0]
    note = f"{waiting.sum():,} MICs or zones had no call, and were interpreted by {name}."
    of_clsi = waiting.to_numpy() & (
        bool(stated) and by_label(isolates["guideline"], lambda own: "CLSI" in str(own).upper())
    )
    if name.startswith("EUCAST") and of_clsi.any():
        note = Message(
            f"{note} The file follows CLSI. {CLSI_TABLES}", OWN_TABLE, code="breakpoints"
        )
        if "zone" in isolates:
            # Their disks are CLSI's, even where the file does not give their content.
            usual = pd.Series(as_antibiotics(isolates["antibiotic"])[0]).map(CLSI_DISKS)
            dose = isolates["dose"].to_numpy(float) if "dose" in isolates else np.nan
            isolates = isolates.assign(dose=np.where(of_clsi & np.isnan(dose), usual, dose))
    warn(note)
    # The laboratory's calls stand, so their measurements need no limit and no note.
    blanked = {key: isolates[key].where(waiting.to_numpy()) for key in METHODS if key in isolates}
    found = interpret_isolates(isolates.assign(**blanked), table, site=site, replace=False)
    found = found.assign(**{key: isolates[key].array for key in blanked})
    for key in ("reason", "breakpoint"):
        earlier = pd.Categorical(isolates[key]) if key in isolates else constant(None, len(found))
        found[key] = _where(waiting.to_numpy(), found[key].array, earlier)
    found.attrs["notes"] = list(dict.fromkeys([*notes_of(isolates), note, *notes_of(found)]))
    return found


def _sites(rows: pd.DataFrame, site: str | None) -> pd.Categorical:
    if site is None and "specimen" in rows:
        return recoded(rows["specimen"], lambda name: specimen_site(str(name)))
    if site is not None:
        check_choice("site", site, SITES)
    return constant(site, len(rows))


def _where(mask: np.ndarray, chosen: pd.Categorical, other: pd.Categorical) -> pd.Categorical:
    labels = other.categories.union(chosen.categories, sort=False)
    codes = np.where(mask, *(part.set_categories(labels).codes for part in (chosen, other)))
    return pd.Categorical.from_codes(codes, labels)


def _aligned(**given: Any) -> pd.DataFrame:
    """Put single values and sequences side by side, on the first Series' index."""
    many = {name: value for name, value in given.items() if pd.api.types.is_list_like(value)}
    for name, value in many.items():
        if getattr(value, "ndim", 1) != 1 or isinstance(value, set | dict):
            raise InputError(f"{name} must be one value, a list or one column of a table.")
        many[name] = pd.Series(value, copy=False)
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
        name: many[name].array if name in many else constant(value, size)
        for name, value in given.items()
    }
    return pd.DataFrame(columns, index=index, copy=False)


def _reported(
    given: pd.DataFrame, column: str, guideline: Any, codes: Codes | None, details: bool
) -> Any:
    table, cases = guideline_table(guideline), Cases(given, codes)
    found = cases.interpret(column, table, stated_sites(cases.rows))
    found = {"organism": cases.organisms, "antibiotic": cases.drugs} | found
    cases.notes += _caveat_notes(found, cases) + _disk_notes(found, cases, table)
    warn(*cases.notes)
    shown = cases.spread(found if details else {"sir": found["sir"]})
    result = pd.DataFrame(shown, given.index, copy=False)
    result.attrs["notes"] = cases.notes + cases.unsettled(found, table["guideline"].iloc[0])
    return result if details else result["sir"]
