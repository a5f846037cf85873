"""Our table of expected resistance, against WHONET's for EUCAST and for CLSI."""

import re

import pandas as pd

from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.expected import expected_resistance
from amrstats.reference.organisms import is_listed, organism_name

# Where WHONET lists a resistance that we do not: the organism, the drug, and why.
REASONS = [
    ("", "-high$", "These are screens for synergy, which the wild type passes."),
    ("Lactobacillus", "Vancomycin|Teicoplanin", "The acidophilus group is susceptible."),
    ("ureolyticus|Shewanella|Gemella|Lactobacillus|saccharolyticus", "", "No strict anaerobes."),
    ("Escherichia coli", "Azithromycin", "It is used, and watched, for enteric E. coli."),
    ("^Gram-negative bacteria", "", "The group also holds Neisseria and Haemophilus."),
    ("Mycobacterium", "", "WHONET counts them as Gram-positive; neither guideline's list does."),
    ("Enterococcus", "Trimethoprim", "EUCAST gives a wild-type limit; we never count it as cover."),
    ("Campylobacter", "Clindamycin|Lincomycin", "The wild type has low MICs, and it is watched."),
    ("", "Eravacycline|Omadacycline", "Newer than the lists, which name older tetracyclines."),
    ("Acidaminococcus|Veillonella", "Temocillin", "WHONET counts them as Gram-positive."),
]


def listed_by_whonet(folder):
    def read(name):
        return pd.read_csv(folder / f"whonet_{name}.txt.gz", sep="\t", dtype=str).fillna("")

    organisms, drugs = read("organisms").query("TAXONOMIC_STATUS == 'C'"), read("antibiotics")
    organisms["ours"] = organisms["ORGANISM"].map(organism_name)
    organisms = organisms[organisms["ours"].fillna("").map(is_listed)]
    organisms["ANAEROBE"] = organisms["ANAEROBE"].map({"X": "ANA"})
    drugs["ours"] = drugs["ANTIBIOTIC"].map(antibiotic_name)
    pairs = set()
    for row in read("expected").itertuples():
        within = organisms[row.ORGANISM_CODE_TYPE] == row.ORGANISM_CODE
        if row.EXCEPTION_ORGANISM_CODE:
            left_out = row.EXCEPTION_ORGANISM_CODE.split(",")
            within &= ~organisms[row.EXCEPTION_ORGANISM_CODE_TYPE].isin(left_out)
        own = drugs["WHONET_ABX_CODE"] == row.ABX_CODE
        own |= drugs["ATC_CODE"].str.startswith(row.ABX_CODE)
        own &= ~drugs["WHONET_ABX_CODE"].isin(row.ANTIBIOTIC_EXCEPTIONS.split(","))
        names = set(drugs["ours"][own].dropna())
        pairs |= {(name, drug) for name in organisms["ours"][within] for drug in names}
    return pairs


def test_we_list_what_whonet_does_or_have_a_reason(shared):
    pairs = listed_by_whonet(shared / "data/isolates/breakpoints")
    assert len(pairs) > 5000
    lacking = {pair for pair in pairs if pair[1] not in expected_resistance(pair[0])}
    for organism, drug, why in REASONS:
        explained = {p for p in lacking if re.search(organism, p[0]) and re.search(drug, p[1])}
        assert explained, f"No longer needed: {why}"
        lacking -= explained
    assert not lacking
