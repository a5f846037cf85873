"""Compare the packaged EUCAST tables with those of the R package AMR, row by row.

    python data-raw/eucast_differences.py clinical_breakpoints.csv.gz

The argument is AMR's `clinical_breakpoints` as CSV. Every human row of either table is put to the
other, and the two sets of calls are compared at every dilution or millimetre. Each difference must
match a line of eucast_differences.csv or eucast_zone_differences.csv, which explains it. For MICs,
"the sheet" there is its conversion, as only the workbook of 2026 was at hand.
"""

import re
import sys
import warnings
from pathlib import Path

import pandas as pd

import amrstats as amr
from amrstats.reference.breakpoints import Rulebook, describe, packaged_breakpoints
from amrstats.reference.sites import SITES, fit

HERE = Path(__file__).parent
REASONS = {"MIC": "eucast_differences.csv", "disk": "eucast_zone_differences.csv"}


def site_of(wording):
    return next((site for site in SITES if fit(wording, site) == 0), None)


def differences(theirs, method):
    """Return each year, organism, drug and site on which the two tables give other calls."""
    ours = packaged_breakpoints().query("method == @method")
    theirs = theirs.query("kind == 'clinical' and method == @method")
    found, compared = [], 0
    for name in sorted(set(ours["guideline"]) & set(theirs["guideline"])):
        tables = [table[table["guideline"] == name] for table in (ours, theirs)]
        books = [Rulebook(table, method) for table in tables]
        rows = pd.concat(tables)
        cases = dict.fromkeys(
            zip(rows["organism"], rows["antibiotic"], map(site_of, rows["site"]), strict=True)
        )
        compared += len(cases)
        for organism, drug, site in cases:
            site = site if isinstance(site, str) else None
            a, b = (book.ruling(organism, drug, site) for book in books)
            if a.calls is None and b.calls is None:
                continue
            if a.calls is None or b.calls is None or (a.calls != b.calls).any():
                kind = (
                    "AMR only" if a.calls is None else "ours only" if b.calls is None else "limits"
                )
                limits = "; ".join(map(describe, a.rows or b.rows))
                found.append((int(name[-4:]), organism, drug, site or "", kind, limits))
    columns = ["year", "organism", "antibiotic", "site", "difference", "limits"]
    return pd.DataFrame(found, columns=columns), compared


def explained(table, method):
    """Add the first explanation that fits each difference; missing where none does."""
    reasons = pd.read_csv(HERE / REASONS[method], keep_default_na=False)

    def why(row):
        for reason in reasons.itertuples():
            if (
                reason.difference == row.difference
                and reason.first <= row.year <= reason.last
                and re.search(reason.organism, row.organism)
                and re.search(reason.antibiotic, row.antibiotic)
            ):
                return reason.why
        return None

    return table.assign(why=[why(row) for row in table.itertuples()])


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    theirs = amr.read_breakpoints(sys.argv[1])
    for method in REASONS:
        table, compared = differences(theirs, method)
        table = explained(table, method)
        print(f"{method}: {len(table):,} of {compared:,} comparisons differ.")
        print(table["why"].value_counts().to_string())
        if table["why"].isna().any():
            sys.exit(f"Unexplained:\n{table[table['why'].isna()].to_string()}")
