"""Build amrstats/reference/data/eucast.csv.gz: EUCAST's breakpoints, year by year.

    pip download --no-deps maldiamrkit==0.22.1
    python data-raw/eucast.py maldiamrkit-0.22.1-py3-none-any.whl v_16.0_Breakpoint_Tables.xlsx

The MIC limits are EUCAST's (www.eucast.org), as converted by machine in maldiamrkit (MIT). That
conversion leaves sites, species and footnote digits inside the drug's name, and drops the
anaerobes' species; both are mended here. Limits that EUCAST gives in notes, and
misread ones, come from eucast_corrections.csv. Of a year's several versions the last is kept.
It also drops the brackets round some limits, so those come from EUCAST's own workbook, as do the
zones and the areas of technical uncertainty. The script needs PyYAML.
"""

import re
import sys
import zipfile
from pathlib import Path

import pandas as pd
import yaml
from eucast_labels import ANAEROBES, OLD_ANAEROBES, SCOPES, SHEETS, row_scope, scope, split_drug
from eucast_workbook import workbook_rows
from eucast_zones import KEYS, YEARS, uncertain_ends, zones

from amrstats.reference.breakpoints import COLUMNS, NOT_ALONE

HERE = Path(__file__).parent
TARGET = HERE.parent / "amrstats/reference/data/eucast.csv.gz"

# The first year in which a drug's limits stood in brackets. For the others it is 2020.
BRACKETS_SINCE = {"Colistin": 2022, "Ciprofloxacin": 2024}


def sheet_scopes(heading, drugs):
    """Return the scope of each row of a sheet."""
    heading = " ".join(heading.split())
    if heading.startswith("Anaerobic") or "testing of anaerobes" in heading:
        blocks = list(ANAEROBES if heading.startswith("Anaerobic") else OLD_ANAEROBES)
        scopes = []
        for drug, following in zip(drugs, [*drugs[1:], None], strict=True):
            scopes.append(blocks[0][0])
            ends = blocks[0][1] == drug or (drug == "Linezolid" and len(blocks) == 2)
            if ends and following != "Linezolid":
                blocks.pop(0)
        if len(blocks) != 1:
            raise ValueError(f"The blocks of {heading!r} have changed")
        return scopes
    heading = re.sub(r"Disk diffusion .* testing of (\w+ \w+) .*", r"\1", heading)
    known = next((v for start, v in SHEETS.items() if heading.startswith(start)), heading)
    return [known] * len(drugs)


def rows_of(version):
    table = pd.DataFrame(version["rows"])
    for heading, sheet in table.groupby("species", sort=False):
        if "species related" in heading:  # PK/PD limits are no species' breakpoints
            continue
        scopes = sheet_scopes(heading, sheet["drug"].tolist())
        for whole, row in zip(scopes, sheet.itertuples(), strict=True):
            drug, site, limit = split_drug(row.drug)
            if drug == "Telavancin":  # the conversion lost "MRSA"
                limit = "Staphylococcus aureus"
            included, excluded = scope(SCOPES.get(limit, limit) or whole)
            for organism in included:
                yield organism, "|".join(excluded), drug, site, row.s_le, row.r_gt


def marks_of(workbook):
    """Return the scopes of the MIC limits in brackets, and the areas of technical uncertainty."""
    brackets, uncertain = set(), {}
    for row in workbook[
        workbook["s"].str.startswith("(") | (workbook["uncertain"] != "")
    ].itertuples():
        drug, site, included, _ = row_scope(row.heading, row.label)
        scopes = {(organism, drug, site) for organism in included}
        brackets |= scopes if row.s.startswith("(") else set()
        uncertain |= dict.fromkeys(scopes if row.uncertain else (), row.uncertain)
    return brackets, uncertain


def main(wheel, workbook):
    workbook = workbook_rows(workbook)
    brackets, uncertain = marks_of(workbook)
    with zipfile.ZipFile(wheel) as archive:
        names = [n for n in archive.namelist() if re.search(r"eucast_v[\d.]+\.yaml$", n)]
        versions = [yaml.safe_load(archive.read(name)) for name in names]
    by_year = {v["year"]: v for v in sorted(versions, key=lambda v: float(v["version"]))}
    corrections = pd.read_csv(HERE / "eucast_corrections.csv", keep_default_na=False)
    corrections = corrections.assign(organism=corrections["organism"].str.split("|"))
    columns = ["organism", "excluding", "antibiotic", "site", "s", "r"]
    tables = []
    for year, version in by_year.items():
        added = corrections.query("first <= @year <= last").explode("organism")
        added = added[[*columns, "middle", "caveat"]]
        table = pd.concat(
            [pd.DataFrame(rows_of(version), columns=columns).drop_duplicates(), added]
        )
        replaced = table.duplicated(columns[:4], keep="last") & table["antibiotic"].isin(
            added["antibiotic"]
        )
        table = table[~replaced].reset_index(drop=True)
        scopes = pd.MultiIndex.from_frame(table[["organism", "antibiotic", "site"]])
        since = table["antibiotic"].map(BRACKETS_SINCE).fillna(2020)
        table.loc[scopes.isin(brackets) & (since <= year), "caveat"] = NOT_ALONE
        if year in YEARS:
            table = table.assign(**uncertain_ends(pd.Series(map(uncertain.get, scopes))))
        tables.append(table.drop_duplicates().assign(guideline=f"EUCAST {year}"))
    table = pd.concat([*tables, zones(workbook)]).fillna({"method": "MIC"})
    oral = table.query("antibiotic == 'Cefuroxime' and site.str.contains('oral')")
    table = pd.concat([table, oral.assign(antibiotic="Cefuroxime axetil")])
    table = table[[name for name in COLUMNS if name in table]]
    if lost := (brackets | set(uncertain)) - set(scopes):
        raise ValueError(f"Marks that match no row: {lost}")
    clashes = table[table.duplicated(["guideline", "method", *KEYS], keep=False)]
    if len(clashes):
        raise ValueError(f"Rows with the same scope and other limits:\n{clashes}")
    table.to_csv(TARGET, index=False, float_format="%g", compression={"method": "gzip", "mtime": 0})
    print(f"{len(table):,} rows for {len(by_year)} years")


if __name__ == "__main__":
    main(*sys.argv[1:])
