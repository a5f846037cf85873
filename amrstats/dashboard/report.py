"""The Report page: a laboratory's whole year, as `amrstats report` writes it."""

import amrstats as amr
from amrstats.dashboard.data import Data
from amrstats.dashboard.explore import years_of
from amrstats.dashboard.files import ISOLATES, read_together
from amrstats.dashboard.remedies import for_visitors
from amrstats.dashboard.view import View
from amrstats.lab.calls.interpretation import with_calls


def report(view: View, data: Data) -> None:
    source = data.laboratory
    years = sorted(map(int, years_of(source.table).dropna().unique()))
    year = view.select("year", "Year", years, blank="All")

    def make() -> amr.LaboratoryReport:
        # Negative cultures are the denominator of incidence, and no other page wants them.
        files = [file for file in data.files if file.kind == ISOLATES]
        cultures = read_together(files, negatives=True) if files else source.table
        return amr.laboratory_report(
            with_calls(cultures, data.limits),
            data.stays.table if data.stays else None,
            year=int(year) if year else None,
        )

    made = data.calls.keep(("report", data.guideline, year), make)
    view.heading(view.titled(", ".join(filter(None, [made.title, made.period]))))
    view.headlines(made.totals)
    view.offer("The report", "report", ["html", "xlsx"], made.write)
    view.paragraph(
        f"It holds: {', '.join(made.tables)}. Groups of fewer than {made.suppress} patients are "
        "not shown, so it may be shared."
    )
    if made.left_out:
        view.heading("Left out")
        view.bullets(f"{name}: {for_visitors(reason)}" for name, reason in made.left_out.items())
    view.notes("Notes on the report", made.notes)
