"""Results that a microbiologist would want to see again."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from amrstats.lab.calls.results import CALL, R, Results, S, susceptibility
from amrstats.lab.calls.rules import correct, judged, verdict
from amrstats.reference.rules import Scope, read_tests
from amrstats.reference.vocabulary import packaged_rows
from amrstats.tables.labels import relabelled
from amrstats.tables.notes import inherit

KINDS = ("exceptional", "implausible", "caution")
_Found = tuple[str, str, str, np.ndarray]  # the kind, the alert, the drug and the isolates


def alerts(isolates: pd.DataFrame) -> pd.DataFrame:
    """List the exceptional results, such as vancomycin-resistant S. aureus, and the implausible.

    Each deserves a check of the identification and the test. The table names patients, so it is
    for the laboratory and not for sharing.

    Returns
    -------
    pandas.DataFrame
        A row for each isolate, drug and alert: isolate, organism, antibiotic, kind
        ("exceptional", "implausible" or "caution") and alert; then patient, date and the like.

    Examples
    --------
    >>> rows = pd.DataFrame({"isolate": ["a", "b"], "organism": ["sau", "kpn"],
    ...                      "antibiotic": ["VAN", "AMP"], "sir": ["R", "S"]})
    >>> amr.alerts(rows)[["isolate", "antibiotic", "kind"]]
      isolate  antibiotic         kind
    0       a  Vancomycin  exceptional
    1       b  Ampicillin  implausible
    """
    results = judged(isolates, rules=False)
    found = [*_listed(results), *_contradictions(results), *_overruled(results)]
    found.sort(key=lambda one: KINDS.index(one[0]))
    number = np.repeat(np.arange(len(found)), [len(one[3]) for one in found])
    places = {"antibiotic": 2, "kind": 0, "alert": 1}
    table = results.coded.described(
        {name: relabelled(number, [one[i] for one in found]) for name, i in places.items()},
        np.concatenate([np.zeros(0, int), *(one[3] for one in found)]),
    )
    table = table.astype({"antibiotic": str, "kind": str, "alert": str})
    return inherit(table, results.coded.table, notes=results.coded.notes)


def _listed(results: Results) -> Iterator[_Found]:
    """Apply `data/alerts.csv`, whose first condition names the drugs of an alert."""
    coded = results.coded
    for row in packaged_rows("alerts.csv"):
        (first, *others), _ = read_tests(row["when"])
        if others and not coded.is_named:
            continue
        members = coded.members(Scope.of(row["organism"]).holds)
        members = members[verdict(results, tuple(others), True, members)[0]]
        for place, drug in enumerate(results.drugs):
            if drug in first.names:
                holds = verdict(results, (first._replace(names=(drug,)),), True, members)[0]
                natural = results.expected[coded.organism.codes[members], place]
                yield row["kind"], row["alert"], drug, members[holds & ~natural]


def _contradictions(results: Results) -> Iterator[_Found]:
    rows = np.flatnonzero(results.row_state & CALL == S)
    isolate, drug = results.coded.isolate[rows], results.row_drug[rows]
    torn = results.grid[drug, isolate] >= R
    for place in np.unique(drug[torn]):
        own = np.unique(isolate[torn & (drug == place)])
        yield "implausible", "two tests disagree: S and R", results.drugs[place], own


def _overruled(results: Results) -> Iterator[_Found]:
    was_susceptible = susceptibility(None)[results.grid] == 1
    correct(results, "table")
    for reason, drug, changed, added in results.changes:
        if not added:
            own = changed[was_susceptible[results.drugs.index(drug), changed]]
            yield "implausible", f"reported as susceptible; {reason}", drug, own
