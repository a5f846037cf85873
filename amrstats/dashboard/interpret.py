"""The Interpret page: one MIC, and a whole file."""

import amrstats as amr
from amrstats.dashboard.data import Data
from amrstats.dashboard.explore import levels
from amrstats.dashboard.view import View
from amrstats.lab.calls.guidelines import calls_by_breakpoint
from amrstats.reference.expected import is_expected_resistant
from amrstats.reference.sites import SITES

_SITES = {site: site.title() for site in SITES} | {"uti": "Urinary, uncomplicated"}
_MEANINGS = {
    "S": "Susceptible",
    "I": "Susceptible at increased exposure (EUCAST since 2019), or intermediate",
    "SDD": "Susceptible, dose-dependent",
    "R": "Resistant",
    "NI": "No definite call",
}
_LABELS = {
    "organism": "Organism",
    "antibiotic": "Drug",
    "sir": "Call",
    "reported": "Laboratory's call",
    "results": "Results",
    "breakpoint": "Breakpoint used",
    "reason": "Remark",
}


def call(view: View, data: Data) -> None:
    view.simulated = False  # The MIC is the visitor's own, whatever else is open.
    limits = data.limits
    organisms = levels(data.isolates.table["organism"]) if data.isolates else []
    organism = view.text("organism", "Organism", "Escherichia coli", organisms)
    drug = view.text("drug", "Drug", "Ciprofloxacin", levels(limits["antibiotic"]))
    site = view.select("site", "Site", _SITES, blank="Not stated")
    mic = view.text("mic", "MIC (mg/L)", "")
    if not (organism and drug and mic):
        view.paragraph("Type an organism, a drug and an MIC, such as 0.25, <=0,5 or 8/4.")
        return
    found = amr.interpret_mic(
        mic, organism, drug, guideline=limits, site=site or None, codes=data.codes, details=True
    )
    row = found.astype(object).fillna("").iloc[0]
    meaning = _MEANINGS.get(row["sir"], "No call") + (f": {row['reason']}" if row["reason"] else "")
    view.headlines({meaning: row["sir"] or "–"})
    read = f"{row['organism']}, {row['antibiotic']}, MIC {row['mic'] or mic} mg/L."
    used = f" Breakpoint used: {data.guideline}, {row['breakpoint']}." if row["breakpoint"] else ""
    view.paragraph(read + used)
    if is_expected_resistant(row["organism"], row["antibiotic"]):
        view.warning(
            f"{row['organism']} resists {row['antibiotic']} by nature: report R, whatever the MIC."
        )
    table = found.assign(site=_SITES.get(site), guideline=data.guideline)
    view.offer_table("This call", "call", table)


def calls(view: View, data: Data) -> None:
    source = data.interpreted()
    rows = source.table
    view.paragraph(
        f"{len(rows):,} results from {source.name}, by {data.guideline}. Each row's specimen "
        "chooses its site. Where the guideline gives no definite call, the laboratory's own is "
        "kept. Repeat isolates are included, so these counts are no measure of resistance."
    )
    counts = rows["sir"].value_counts(sort=False)
    counts = {str(name): int(n) for name, n in counts.items() if n}
    view.headlines(counts | {"No call": int(rows["sir"].isna().sum())})
    view.offer_table("The interpreted file", "interpreted", rows)
    summary = calls_by_breakpoint(rows)[list(_LABELS)]
    view.show_table("summary", summary, "Calls by breakpoint", labels=_LABELS)
    view.notes("Notes on the calls", rows.attrs["notes"])
