"""`read_breakpoints`: a user's table, in our format or that of AMR or WHONET, or JSON rules."""

import math
import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError, warn
from amrstats.readers.breakpoints.mic_rules import read_rules
from amrstats.readers.isolates.long import disk_dose
from amrstats.readers.table import match_columns, read_cells
from amrstats.reference.breakpoints import NOT_ALONE, completed, one_guideline
from amrstats.reference.mic import MISSING, read_mic
from amrstats.reference.names import as_antibiotics, as_organisms
from amrstats.reference.sir import call_of
from amrstats.reference.vocabulary import Codes, items
from amrstats.reference.whonet import whonet_antibiotic, whonet_organism
from amrstats.storage import PathLike

_SPELLINGS = {
    "organism": ["organism", "mo", "organism_code", "species", "pathogen", "microorganism"],
    "antibiotic": ["antibiotic", "ab", "whonet_abx_code", "drug", "antimicrobial", "agent"],
    "s": ["s", "breakpoint_s", "susceptible", "s_le", "s_max", "s_breakpoint"],
    "r": ["r", "breakpoint_r", "resistant", "r_gt", "r_ge", "r_min", "r_breakpoint"],
    "guideline": ["guideline", "guidelines", "standard"],
    "year": ["year"],
    "kind": ["kind", "type", "breakpoint_type"],
    "host": ["host"],
    "method": ["method", "test_method"],
    "dose": ["dose", "disk_dose", "potency"],
    "site": ["site", "site_of_infection"],
    "uti": ["uti"],
    "sdd": ["is_sdd", "sdd"],
    "ecoff": ["ecv_ecoff", "ecoff", "ecv", "cutoff"],
    "code_type": ["organism_code_type"],
    **{name: [name] for name in ("excluding", "r_inclusive", "middle", "middle_from", "middle_to")},
    **{name: [name] for name in ("caveat", "uncertain_from", "uncertain_to")},
}
_WHONET_GROUPS = {"SGM": "Slowly growing mycobacteria"}
# Both formats code CLSI's "other non-Enterobacterales" broadly. These have tables of their own.
_OWN_TABLES = (
    "Pseudomonas aeruginosa|Acinetobacter spp.|Burkholderia spp.|Stenotrophomonas maltophilia"
)
_TRUE = ("true", "1", "yes")


def read_breakpoints(
    path: PathLike | pd.DataFrame,
    *,
    guideline: str | None = None,
    r_inclusive: bool | None = None,
    codes: Codes | None = None,
) -> pd.DataFrame:
    """Read breakpoints, for `interpret_mic(guideline=...)`.

    The formats of the R package AMR and of WHONET are read as they are. So is a table of
    organism, antibiotic, S and R (with site, method and dose if needed) or of organism, antibiotic
    and ecoff, and a JSON file of ``"organism|drug": [{"min": , "max": , "category": }]`` rules.

    Parameters
    ----------
    path : str, Path or DataFrame
    guideline : str, optional
        Which to keep, such as "CLSI 2024", from a file that holds several. Otherwise all are
        kept, and you pick one by the `guideline` column.
    r_inclusive : bool, optional
        Whether an MIC equal to the R limit is R (CLSI) or not (EUCAST). Needed only if neither
        a header such as ``R >=``, nor the cells, nor the guideline's name says so.
    codes : dict, optional
        Your own codes for organisms and drugs.

    Returns
    -------
    pandas.DataFrame
        guideline, kind, organism, excluding, antibiotic, method, dose, site, s, r, r_inclusive,
        middle, middle_from, middle_to, caveat, uncertain_from and uncertain_to. Rows for animals
        and PK/PD are left out. `attrs["notes"]` says so, and for JSON `attrs["contradictions"]`
        lists the pairs whose rules disagree.

    Examples
    --------
    >>> table = amr.read_breakpoints(pd.DataFrame(
    ...     {"organism": ["Enterobacterales"], "antibiotic": "CRO", "S <=": 1, "R >=": 4}))
    >>> amr.interpret_mic([">2", ">1"], "E. coli", "ceftriaxone", guideline=table).tolist()
    ['R', 'NI']
    """
    if not isinstance(path, pd.DataFrame) and re.search(r"(?i)\.json(\.gz)?$", str(path)):
        rows = read_rules(path, codes)
    else:
        rows = _read_limits(path, guideline, r_inclusive)
    notes = rows.attrs["notes"]
    organisms, organism_notes = as_organisms(rows["organism"], codes)
    drugs, drug_notes = as_antibiotics(rows["antibiotic"], codes)
    table = completed(rows.assign(organism=organisms, antibiotic=drugs))
    table = table[(table["organism"] != "") & (table["antibiotic"] != "")].drop_duplicates()
    if table.empty:
        raise InputError(f"{rows.attrs['source']} holds no breakpoints for humans.")
    table = table.reset_index(drop=True)
    table.attrs = rows.attrs | {"notes": notes + organism_notes + drug_notes}
    warn(*table.attrs["notes"])
    return table


def _read_limits(
    path: PathLike | pd.DataFrame, guideline: str | None, r_inclusive: bool | None
) -> pd.DataFrame:
    table = read_cells(path, _SPELLINGS["antibiotic"])
    source, notes = table.attrs["source"], list(table.attrs["notes"])
    found = match_columns(table, _SPELLINGS)
    if "ecoff" in found:
        found = {"s": "", "r": ""} | found
    if absent := [name for name in ("organism", "antibiotic", "s", "r") if name not in found]:
        raise InputError(
            f"{source} needs the columns organism, antibiotic, S and R, and lacks "
            f"{listed(absent)}. Its columns are {listed(table.columns, 20)}."
        )
    text = pd.DataFrame(
        {ours: table[theirs].astype(object) for ours, theirs in found.items() if theirs}
    )
    text = text.reindex(columns=list(_SPELLINGS)).astype(object)
    text = text.where(text.notna() & (text != "NA"), "").astype(str)
    text["guideline"] = (text["guideline"] + " " + text["year"]).str.strip()
    if "guideline" not in found:
        text["guideline"] = guideline or source
    elif guideline is not None:
        text = text[text["guideline"] == one_guideline(text, guideline).at[0, "guideline"]]

    lower = text.apply(lambda column: column.str.lower())
    ecoff = (lower["kind"] == "ecoff") | ((text["s"] + text["r"] == "") & (text["ecoff"] != ""))
    text["s"] = text["s"].mask(ecoff & (text["s"] == ""), text["ecoff"])
    animal = (lower["kind"] == "animal") | ~lower["host"].isin(["", "human", "ecoff"])
    generic = lower["organism"].isin(["unknown", "all", "gen"])
    if (animal | generic).any():
        notes.append(
            f"Left out {animal.sum():,} rows for animals and {(generic & ~animal).sum():,} for no "
            "species (PK/PD)."
        )
    keep = ~animal & ~generic
    text, lower, ecoff = text[keep], lower[keep], ecoff[keep]
    whonet = "code_type" in found
    disk = lower["method"].str.contains("dis[ck]|zone")
    s, r = (
        _limits(text[name].rename(found[name] or found["ecoff"]), whonet) for name in ("s", "r")
    )
    inclusive = _inclusive(text, found["r"], r_inclusive, whonet, needed=r.notna() & ~ecoff)
    # Where only S is defined, what lies beyond it must not be counted as untested.
    s_only = r.isna() & s.notna()
    r, inclusive = r.mask(s_only, s), inclusive & ~s_only
    backwards = np.where(disk, s < r, s > r) & ~ecoff
    if backwards.any() and not whonet and "host" not in found:
        raise InputError(
            f"In {source}, the S limit lies beyond the R limit: "
            f"{first_rows((text['antibiotic'] + ' ' + text['s'] + ', ' + text['r'])[backwards])}. "
            "Swap them, or give zones a column 'method' that says 'disk'."
        )
    if backwards.any():
        notes.append(f"Left out {backwards.sum():,} rows whose S limit lies beyond their R limit.")
    urinary = lower["uti"].isin(_TRUE) & ~lower["site"].str.contains("uti|urin")
    sdd = ~lower["sdd"].isin([*MISSING, "false", "0", "no"])
    # With no S limit, a result short of R may be S or I.
    middle = _each(text["middle"], call_of).astype(object)
    middle = middle.where(middle.notna(), np.where(s.isna(), "NI", "I"))
    rows = text[["guideline", "organism", "antibiotic"]].assign(
        kind=np.where(ecoff, "ecoff", "clinical"),
        excluding=_each(text["excluding"], _excluded),
        method=np.where(disk, "disk", "MIC"),
        dose=_each(text["dose"], disk_dose).where(disk),
        site=text["site"].mask(urinary, (text["site"] + ", UTI").str.lstrip(", ")),
        s=s,
        r=r,
        r_inclusive=inclusive,
        middle=middle.mask(sdd, "SDD"),
        **{name: _limits(text[name], False) for name in text if name.endswith(("_from", "_to"))},
        caveat=text["caveat"].mask(text["s"].str.startswith("("), NOT_ALONE),
    )
    others = lower["organism"].isin(["nfr", "b_gramn"])
    rows.loc[others, ["organism", "excluding"]] = ["Non-fermenters", _OWN_TABLES]
    if whonet:
        rows["antibiotic"] = _each(rows["antibiotic"], lambda x: whonet_antibiotic(x) or x)
        # In capitals the same letters may name a group, and not a species.
        species = lower["code_type"] == "whonet_org_code"
        names = _each(rows["organism"], lambda x: whonet_organism(x) or x)
        rows["organism"] = rows["organism"].mask(species, names).replace(_WHONET_GROUPS)
    rows = rows[~backwards & (ecoff | s.notna() | r.notna())]
    rows.attrs = {"source": source, "notes": notes}
    return rows


def _each(cells: pd.Series, read: Callable[[str], object]) -> pd.Series:
    return cells.map({cell: read(cell) for cell in cells.unique()})


def _excluded(cell: str) -> str:
    return "|".join(as_organisms(pd.Series(items(cell), dtype=object))[0].categories)


def _limits(cells: pd.Series, lenient: bool) -> pd.Series:
    def number(cell: str) -> float:
        reading = read_mic(cell)
        if reading.text is None and (not reading.problem or cell == "IE"):
            return math.nan
        is_range = math.isfinite(reading.high - reading.low) and reading.high > reading.low
        return math.inf if is_range else float((reading.text or "inf").lstrip("<>="))

    limits = _each(cells.str.strip("()"), number).astype(float)
    bad = np.isinf(limits)
    if bad.any() and not lenient:
        raise InputError(f"Column {cells.name!r} must hold limits; found {first_rows(cells[bad])}.")
    return limits.mask(bad)


def _inclusive(
    text: pd.DataFrame, header: str, given: bool | None, whonet: bool, needed: pd.Series
) -> pd.Series:
    """Tell for each row whether its R limit is itself R. The most direct statement wins."""
    if whonet:  # its R is the first resistant value, for EUCAST too
        return pd.Series(True, text.index)

    def by_sign(cell: str) -> bool | None:
        if re.search(r"(?i)[<>]=|=[<>]|[≤≥]|[ _](ge|min)$", cell):
            return True
        return False if re.search(r"(?i)[<>]|[ _]gt$", cell) else None

    def by_body(name: str) -> bool | None:
        return True if "CLSI" in name.upper() else False if "EUCAST" in name.upper() else None

    known = _each(text["r_inclusive"], lambda word: word.lower() in _TRUE if word else None)
    for clue in (
        _each(text["r"], by_sign),
        by_sign(header),
        given,
        _each(text["guideline"], by_body),
    ):
        known = known.astype(object).where(known.notna(), clue)
    if (known.isna() & needed).any():
        raise InputError(
            f"Nothing says whether an MIC equal to the limit in column {header!r} is R.",
            "Name the column 'R >=' (as in CLSI) or 'R >' (as in EUCAST), or give r_inclusive=.",
            code="r_inclusive",
        )
    return known.where(known.notna(), False).astype(bool)
