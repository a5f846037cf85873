"""What a laboratory's report holds, in which order, and with which words."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from amrstats.lab.antibiogram.cumulative import Antibiogram
from amrstats.lab.report.parts import SPECIMENS, Year


class ReportPart(NamedTuple):
    """One table. `name` is also that of its sheet, and `text` may name `{least}`."""

    section: str
    name: str
    make: Callable[[Year], pd.DataFrame | Antibiogram]
    text: str


_FIRST = "Each patient's first isolate of a species in a year counts."
PARTS = [
    ReportPart(
        "Cultures", "Specimens", Year.specimens, "Screening and quality control are left out."
    ),
    ReportPart(
        "Cultures",
        "Organisms",
        Year.organisms,
        "The number of patients with each organism. A number under {least} is not shown.",
    ),
    *(
        ReportPart("Antibiograms", name, partial(Year.antibiogram, kind=kind), _FIRST)
        for name, kind in SPECIMENS.items()
    ),
    ReportPart(
        "Antibiograms", "Results with no call", Year.uncalled, "These are in no share above."
    ),
    ReportPart(
        "Resistance of concern",
        "Phenotypes",
        Year.phenotypes,
        f"{_FIRST} It is resistant to a class if it resists any member that was tested.",
    ),
    ReportPart(
        "Resistance of concern",
        "Priority pathogens",
        Year.priorities,
        f"WHO's list of 2024, over all specimens. {_FIRST}",
    ),
    ReportPart(
        "Resistance of concern",
        "Multidrug resistance",
        Year.multidrug,
        "First isolates, after Magiorakos (2012). Each is in one column only. Unknown means that "
        "too few drugs were tested to tell.",
    ),
    ReportPart(
        "Bloodstream infections",
        "Incidence",
        Year.incidence,
        "Patients with each organism, per 100,000 patients who had a blood culture. A patient "
        "counts as resistant if any of their isolates was. Contaminants are not taken out.",
    ),
    ReportPart(
        "Bloodstream infections",
        "Origin",
        Year.origins,
        "Patients, by their first isolate. The origin is the hospital from day 3 of a stay, where "
        "the day of admission is day 1. Numbers under {least} are not shown, nor others from which "
        "they could be worked out.",
    ),
    ReportPart(
        "Bloodstream infections",
        "Resistance by origin",
        Year.phenotypes_by_origin,
        f"Isolates from blood. {_FIRST}",
    ),
    ReportPart(
        "Bloodstream infections",
        "Community origin",
        lambda year: year.rates("admissions", "community"),
        "Cases of community origin, per 100,000 admissions.",
    ),
    ReportPart(
        "Bloodstream infections",
        "Hospital origin",
        lambda year: year.rates("patient-days", "hospital"),
        "Cases of hospital origin, per 100,000 patient-days.",
    ),
    ReportPart(
        "Bloodstream infections",
        "Deaths",
        Year.deaths,
        "Deaths of any cause in the stay of the first isolate. They are not all due to the "
        "infection, and are not adjusted for how ill the patients were.",
    ),
    ReportPart(
        "MICs",
        "MICs",
        Year.mics,
        f"The concentrations, in mg/L, that stop half and nine tenths of the isolates. {_FIRST}",
    ),
    ReportPart(
        "Alerts",
        "Alerts",
        Year.alerts,
        "Check the identification and the test of each. To find the isolates, the laboratory can "
        "use amrstats.alerts(), whose list names patients.",
    ),
]
