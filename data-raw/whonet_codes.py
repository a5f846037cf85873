"""Write which of our organisms and drugs each of WHONET's codes stands for.

    python data-raw/whonet_codes.py Antibiotics.txt Organisms.txt

The two files come with WHONET (whonet.org), in its folder Resources. A code is kept if it names
something that we know, or if we would otherwise take it for something else. Run this again after
adding a short code to the tables of drugs or organisms.
"""

import sys
from pathlib import Path

import pandas as pd

from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import MIXED, is_listed, is_no_growth, organism_name

TARGET = Path(__file__).parents[1] / "amrstats/reference/data/whonet_codes.csv"
# Where WHONET's wording or taxonomy would lead `organism_name` to a wider group, or to none.
OURS = {
    **{code: organism_name(code) for code in ("bab", "bcn", "boi", "bsu", "slc", "map", "snv")},
    "mix": MIXED,
    "sul": "Staphylococcus ureilyticus",
    "spu": "Streptococcus pasteurianus",
    "cxa": "Candida spp.",
    "yxa": "Fungi",
    "pme": "Mecillinam",
    "cop": "Colistin with polysorbate 80",
}


def organism(text):
    name = organism_name(text)
    return name if name != "" else "No growth" if is_no_growth(text) else "Other"


def rows(kind, path, code_column, name_column, named, guessed):
    table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    if "TAXONOMIC_STATUS" in table:  # the current name before the old ones
        table = table.sort_values("TAXONOMIC_STATUS", kind="stable")
    for code, texts in table.groupby(table[code_column].str.lower())[name_column]:
        own = OURS.get(code) if (code in ("pme", "cop")) == (kind == "antibiotic") else None
        current, *former = map(named, texts)
        # A former name may put a species that we do not list into the wrong genus.
        listed = (name for name in former if name and is_listed(name) and "spp." not in name)
        name = own or current or next(listed, None)
        if code and (name or guessed(code) is not None):
            yield kind, name or texts.iloc[0], code


def main(antibiotics, organisms):
    found = [
        *rows("antibiotic", antibiotics, "WHONET_ABX_CODE", "ANTIBIOTIC", *[antibiotic_name] * 2),
        *rows("organism", organisms, "WHONET_ORG_CODE", "ORGANISM", organism, organism_name),
    ]
    table = pd.DataFrame(found, columns=["kind", "name", "codes"])
    table.groupby(["kind", "name"])["codes"].agg(" ".join).to_csv(TARGET)
    print(f"{len(table):,} codes")


if __name__ == "__main__":
    main(*sys.argv[1:])
