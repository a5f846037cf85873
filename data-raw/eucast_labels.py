"""The headings and drugs' labels of EUCAST's tables, as organisms, drugs and sites."""

import re

from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import is_listed, organism_name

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
    "Streptococcus groups A, C and G": "S. pyogenes, Group C streptococci, Group G streptococci",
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
# Initials that stand for several genera in our table.
SPELLED_OUT = {
    "P. vulgatus": "Phocaeicola vulgatus",
    "C. ulcerans": "Corynebacterium ulcerans",
    "S. intermedius": "Staphylococcus intermedius",
}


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


def row_scope(heading, label):
    """Return the drug and site of a row of the workbook, its organisms, and those left out."""
    drug, site, limit = split_drug(label)
    whole = next((v for start, v in SHEETS.items() if heading.startswith(start)), heading)
    if heading == "Bacteroides spp.":
        whole = ANAEROBES[0][0]
    return drug, site, *scope(SCOPES.get(limit, limit) or whole)
