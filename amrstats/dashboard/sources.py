"""The panel above every page: what is open, and the guideline in use."""

from amrstats.dashboard.data import Data
from amrstats.dashboard.view import View


def sources(view: View, data: Data) -> None:
    label, blank = "Guideline for MICs and zones", "" if data.guideline else "Choose one"
    view.select("guideline", label, data.guidelines, default=data.guideline, blank=blank)
    kinds = {
        "Surveillance counts": data.counts,
        "Laboratory results": data.isolates,
        "Admissions": data.stays,
        "Breakpoints": data.breakpoints,
    }
    found = {kind: source for kind, source in kinds.items() if source}
    view.paragraph(
        " ".join(f"{kind}: {s.name}, {len(s.table):,} rows." for kind, s in found.items())
    )
    notes = [note for source in found.values() for note in source.table.attrs.get("notes", [])]
    view.notes("What was read, and what was left out", notes)
