"""EUCAST's limits for disk zones, from its own workbook, for eucast.py.

The workbook is that of 2026. Its sheet of changes shows which limits differ from 2025, so that
year has zones too: the earlier values, as the R package AMR records them, are in
eucast_zone_corrections.csv. So are the limits that the workbook gives only in its notes.
"""

from pathlib import Path

import pandas as pd
from eucast_labels import row_scope

from amrstats.reference.breakpoints import ACQUIRED_ONLY, NOT_ALONE
from amrstats.reference.organisms import lineage
from amrstats.reference.vocabulary import packaged_rows

YEARS = (2025, 2026)
KEYS = ["organism", "excluding", "antibiotic", "site", "dose"]
# Organisms within a row's scope to which its MIC limit applies, but not its zone.
MIC_ONLY = {
    "Ciprofloxacin": ("Enterobacterales", "Salmonella spp."),
    "Cefotaxime": ("Vibrio fluvialis", "Vibrio fluvialis"),
    "Tigecycline": ("Citrobacter koseri", "Citrobacter koseri"),
}
COAGULASE_NEGATIVE = "Coagulase-negative staphylococci"


def uncertain_ends(cells):
    """Part areas of technical uncertainty, such as "19-20" or "16", into their two ends."""
    parts = cells.fillna("").astype(str).str.split("-")
    return {"uncertain_from": parts.str[0], "uncertain_to": parts.str[-1]}


def rows_of(workbook):
    groups = {row["name"]: row["members"].split() for row in packaged_rows("organism_groups.csv")}
    for row in workbook[workbook["zone_s"].str.match(r"\(?\d")].itertuples():
        drug, site, included, excluded = row_scope(row.heading, row.label)
        caveat = NOT_ALONE if row.zone_s.startswith("(") else ""
        # A screen tells of a mechanism, and only that for methicillin stands for a treatment.
        if "screen" in site and not (row.heading.startswith("Staph") and drug != "Norfloxacin"):
            caveat = ACQUIRED_ONLY
        if drug == "Cefoxitin" and COAGULASE_NEGATIVE in included:
            # The limit is for named species, as the group itself has another in a note.
            species = {f"Staphylococcus {name}" for name in groups[COAGULASE_NEGATIVE]}
            species -= {*excluded, "Staphylococcus schleiferi"}
            included, excluded = ["Staphylococcus aureus", "Staphylococcus argenteus"], []
            included += sorted(species)
        for organism in included:
            within, left_out = MIC_ONLY.get(drug, ("", ""))
            if organism in (left_out, "Haemophilus parainfluenzae"):
                continue
            yield {
                "organism": organism,
                "excluding": "|".join(excluded + [left_out] * (organism == within)),
                "antibiotic": drug,
                "site": site,
                "dose": float(row.disk.split()[0].split("-")[0]),
                "s": float(row.zone_s.strip("()")),
                "r": float(row.zone_r.strip("()")),
                "uncertain": row.zone_uncertain,
                "caveat": caveat,
            }


def zones(workbook):
    """Return the rows of both years."""
    newest = pd.DataFrame(rows_of(workbook))
    corrections = pd.read_csv(Path(__file__).with_name("eucast_zone_corrections.csv"), dtype=str)
    corrections = corrections.assign(organism=corrections["organism"].str.split("|"))
    corrections = corrections.explode("organism").fillna({"excluding": "", "site": ""})
    corrections = corrections.astype(
        {"first": int, "last": int, "dose": float, "s": float, "r": float}
    )
    tables = []
    for year in YEARS:
        added = corrections.query("first <= @year <= last")
        revised = added[added["why"].str.startswith("revised")]
        stale = [
            revised["organism"][revised["antibiotic"] == drug].isin(lineage(organism)).any()
            for organism, drug in zip(newest["organism"], newest["antibiotic"], strict=True)
        ]
        table = pd.concat([newest[~pd.Series(stale)], added[[*newest, "middle"]]])
        tables.append(table.assign(guideline=f"EUCAST {year}", method="disk"))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(**uncertain_ends(table.pop("uncertain")))
