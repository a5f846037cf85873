"""What a laboratory's report holds, in which order, and with which words."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from amrstats.lab.antibiogram.cumulative import Antibiogram
from amrstats.lab.report.parts import SPECIMENS, Year


class Part(NamedTuple):
    """One table. `name` is also that of its sheet, and `text` may name `{least}`."""

    section: str
    name: str
    make: Callable[[Year], pd.DataFrame | Antibiogram]
    text: str


def _antibiogram(kind: str | None) -> Callable[[Year], Antibiogram]:
    return lambda year: year.antibiogram(kind)


_FIRST = "Each patient's first isolate of a species in a year counts."
PARTS = [
    Part("Cultures", "Specimens", Year.specimens, "Screening and quality control are left out."),
    Part(
        "Cultures",
        "Organisms",
        Year.organisms,
        "The number of patients with each organism. A number under {least} is not shown.",
    ),
    *(Part("Antibiograms", name, _antibiogram(kind), _FIRST) for name, kind in SPECIMENS.items()),
    Part("Antibiograms", "Results with no call", Year.uncalled, "These are in no share above."),
    Part(
        "Resistance of concern",
        "Phenotypes",
        Year.phenotypes,
        f"{_FIRST} It is resistant to a class if it resists any member that was tested.",
    ),
    Part(
        "Resistance of concern",
        "Priority pathogens",
        Year.priorities,
        f"WHO's list of 2024, over all specimens. {_FIRST}",
    ),
    Part(
        "Resistance of concern",
        "Multidrug resistance",
        Year.multidrug,
        "First isolates, after Magiorakos (2012). Each is in one column only. Unknown means that "
        "too few drugs were tested to tell.",
    ),
    Part(
        "Bloodstream infections",
        "Incidence",
        Year.incidence,
        "Patients with each organism, per 100,000 patients who had a blood culture. A patient "
        "counts as resistant if any of their isolates was. Contaminants are not taken out.",
    ),
    Part(
        "Bloodstream infections",
        "Origin",
        Year.origins,
        "Patients, by their first isolate. The origin is the hospital from day 3 of a stay, where "
        "the day of admission is day 1. Numbers under {least} are not shown, nor others from which "
        "they could be worked out.",
    ),
    Part(
        "Bloodstream infections",
        "Resistance by origin",
        Year.phenotypes_by_origin,
        f"Isolates from blood. {_FIRST}",
    ),
    Part(
        "Bloodstream infections",
        "Community origin",
        lambda year: year.rates("admissions", "community", 100_000),
        "Cases of community origin, per 100,000 admissions.",
    ),
    Part(
        "Bloodstream infections",
        "Hospital origin",
        lambda year: year.rates("patient-days", "hospital", 100_000),
        "Cases of hospital origin, per 100,000 patient-days.",
    ),
    Part(
        "Bloodstream infections",
        "Deaths",
        Year.deaths,
        "Deaths of any cause in the stay of the first isolate. They are not all due to the "
        "infection, and are not adjusted for how ill the patients were.",
    ),
    Part(
        "MICs",
        "MICs",
        Year.mics,
        f"The concentrations, in mg/L, that stop half and nine tenths of the isolates. {_FIRST}",
    ),
    Part(
        "Alerts",
        "Alerts",
        Year.alerts,
        "Check the identification and the test of each. To find the isolates, the laboratory can "
        "use amrstats.alerts(), whose list names patients.",
    ),
]
