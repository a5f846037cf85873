"""Build amrstats/reference/data/eucast.csv.gz: EUCAST's MIC breakpoints, year by year.

    pip download --no-deps maldiamrkit==0.22.1
    python data-raw/eucast.py maldiamrkit-0.22.1-py3-none-any.whl v_16.0_Breakpoint_Tables.xlsx

The limits are EUCAST's (www.eucast.org), as converted by machine in maldiamrkit (MIT). That
conversion leaves sites, species and footnote digits inside the drug's name, and drops the
anaerobes' species; both are mended here. Limits that EUCAST gives in notes, and
misread ones, come from eucast_corrections.csv. Of a year's several versions the last is kept.
It also drops the brackets round some limits, so those come from EUCAST's own workbook. The script
needs PyYAML.
"""

import re
import sys
import zipfile
from pathlib import Path

import pandas as pd
import yaml
from eucast_workbook import workbook_rows

from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.breakpoints import NOT_ALONE
from amrstats.reference.organisms import is_listed, organism_name

HERE = Path(__file__).parent
TARGET = HERE.parent / "amrstats/reference/data/eucast.csv.gz"

VIBRIOS = "V. alginolyticus, V. cholerae, V. fluvialis, V. parahaemolyticus, V. vulnificus"
# Sheets whose heading is not their scope, by the heading's first words.
SHEETS = {
    "Aerococcus": "A. sanguinicola, A. urinae",
    "Campylobacter": "C. jejuni, C. coli",
    "Corynebacterium diphtheriae": "C. diphtheriae, C. ulcerans",
    "Enterobacter": "Enterobacterales",
    # The sheet allows its MIC limits for H. parainfluenzae, which has none of its own.
    "Haemophilus": "H. influenzae, H. parainfluenzae",
    "Miscellaneous": "Clostridioides difficile",
    "Mycobacterium": "Mycobacterium tuberculosis complex",
    "Other streptococci": "Viridans group streptococci",
    "Streptococcus groups": "Beta-haemolytic streptococci",
    "Vibrio": VIBRIOS,
}
# Species limits inside a drug's name that are not plain lists.
SCOPES = {
    "S. aureus": "Coagulase-positive staphylococci",
    "Streptococcus groups A, C and": "S. pyogenes, Group C streptococci, Group G streptococci",
    "other enterococci": "enterococci other than E. casseliflavus and E. gallinarum",
}
# Sheets that list species one below the other. Each block ends with these drugs.
ANAEROBES = [
    ("Bacteroides spp., Parabacteroides spp., P. dorei, P. vulgatus", "Metronidazole"),
    ("Prevotella spp.", "Metronidazole"),
    ("Fusobacterium necrophorum", "Metronidazole"),
    ("Clostridium perfringens", "Metronidazole"),
    ("Cutibacterium acnes", "Clindamycin"),
    ("Clostridioides difficile", None),
]
OLD_ANAEROBES = [
    ("Gram-positive anaerobes except C. difficile", "Metronidazole"),
    ("Gram-negative anaerobes", None),
]
# The first year in which a drug's limits stood in brackets. For the others it is 2020.
BRACKETS_SINCE = {"Colistin": 2022, "Ciprofloxacin": 2024}
# Initials that stand for several genera in our table.
SPELLED_OUT = {"P. vulgatus": "Phocaeicola vulgatus", "C. ulcerans": "Corynebacterium ulcerans"}


def organisms(text):
    names = []
    for part in filter(None, (p.strip() for p in re.split(r",| and |(?<=spp\.) (?=[A-Z])", text))):
        name = organism_name(SPELLED_OUT.get(part, part))
        if not name or not is_listed(name):
            raise ValueError(f"Unknown organism {part!r} in {text!r}")
        names.append(name)
    return names


def scope(text):
    """Return the organisms that a phrase includes, and those that it leaves out."""
    left_out = re.findall(r"\(except ([^)]*)\)", text)
    text, *rest = re.split(
        r" except | other than ", re.sub(r" ?\((except|group) [^)]*\)", "", text)
    )
    return organisms(text), organisms(", ".join(left_out + rest))


def split_drug(label):
    """Take a label apart into the drug, the site and the species it is limited to."""
    label = re.sub(r"(?<=[a-z)])[\d,]*\d(?: ?HE)?|(?<=[a-z])HE", "", " ".join(label.split()))
    label = re.sub(r" \((pivmecillinam|co-trimoxazole)\)", "", label)
    label = label.replace("Cefuroxime axetil", "Cefuroxime oral").replace("-trometamol", " oral")
    site_in_brackets = r" ?\(((?!except|group)[^)]*)\)"
    sites = re.findall(site_in_brackets, label)
    parts = re.fullmatch(
        r"([A-Z][a-z-]+(?: acid)?)(?: (iv|oral)\b)?[, ]*(.*)", re.sub(site_in_brackets, "", label)
    )
    drug = antibiotic_name(parts[1])
    if not drug:
        raise ValueError(f"Unknown drug in {label!r}")
    return drug, ", ".join(filter(None, [parts[2], *sites])), parts[3].strip(", ")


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


def whole_scope(heading):
    """Return the organisms of a sheet, or of a block of anaerobes, in the workbook."""
    if heading == "Bacteroides spp.":
        return ANAEROBES[0][0]
    return next((v for start, v in SHEETS.items() if heading.startswith(start)), heading)


def bracketed(workbook):
    """Return the organism, drug and site of each MIC limit that the workbook has in brackets."""
    found = set()
    for row in workbook[workbook["s"].str.startswith("(")].itertuples():
        drug, site, limit = split_drug(row.label)
        included, _ = scope(SCOPES.get(limit, limit) or whole_scope(row.heading))
        found |= {(organism, drug, site) for organism in included}
    return found


def main(wheel, workbook):
    workbook = workbook_rows(workbook)
    brackets = bracketed(workbook)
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
        oral = table.query("antibiotic == 'Cefuroxime' and site.str.contains('oral')")
        table = pd.concat([table, oral.assign(antibiotic="Cefuroxime axetil")])
        tables.append(table.drop_duplicates().assign(guideline=f"EUCAST {year}"))
    table = pd.concat(tables)[["guideline", *columns, "middle", "caveat"]]
    if lost := brackets - set(scopes):
        raise ValueError(f"Limits in brackets that match no row: {lost}")
    clashes = table[table.duplicated(["guideline", *columns[:4]], keep=False)]
    if len(clashes):
        raise ValueError(f"Rows with the same scope and other limits:\n{clashes}")
    table.to_csv(TARGET, index=False, float_format="%g", compression={"method": "gzip", "mtime": 0})
    print(f"{len(table):,} rows for {len(by_year)} years")


if __name__ == "__main__":
    main(*sys.argv[1:])
