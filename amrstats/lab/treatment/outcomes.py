"""Each isolate's results as outcomes, for a model of risk."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.errors import Message
from amrstats.lab.calls.results import (
    CALL,
    EXPOSURE,
    INFERRED,
    MIDDLE,
    NAMES,
    NI,
    NONE,
    NOT_ALONE,
    SDD,
    STATED,
    R,
    susceptibility,
)
from amrstats.lab.calls.rules import drug_names, judged
from amrstats.lab.selection.first import controls
from amrstats.reference.sir import CALLS
from amrstats.tables.labels import relabelled
from amrstats.tables.notes import notes_of


class Outcomes(NamedTuple):
    """Frames with a row for each isolate and a column for each drug.

    `first` is the position of each isolate's first row in the table. `resistant` is 1 where the
    drug is not expected to work, as in `antibiogram`, and missing where nothing settles that.
    `calls` holds S, SDD, I or R. `measured` is False where a rule gave the call, and
    `expected` True where the organism resists the drug by nature. `eucast` tells whether any call
    rests on EUCAST's recent tables.
    """

    first: np.ndarray
    resistant: pd.DataFrame
    calls: pd.DataFrame
    measured: pd.DataFrame
    expected: pd.DataFrame
    eucast: bool
    notes: list[str]


def outcomes(
    isolates: pd.DataFrame,
    antibiotics: Iterable[str] = (),
    intermediate: str | None = None,
    *,
    rules: bool = True,
) -> Outcomes:
    """Return the one result of each isolate for each drug of the table, and for `antibiotics`.

    With `rules`, expected resistance is R, whether it was tested or not. An I with no guideline
    counts as susceptible, since the outcome is resistance.

    Examples
    --------
    >>> rows = pd.DataFrame({"isolate": [1, 1, 2], "organism": "pae", "antibiotic": "CAZ",
    ...                      "sir": ["I", "R", "I"], "guideline": "EUCAST 2025"})
    >>> outcomes(rows, ["vancomycin"]).resistant
       Ceftazidime  Vancomycin
    0          1.0         1.0
    1          0.0         1.0
    """
    answers = susceptibility(intermediate, unstated="susceptible")
    results = judged(isolates, rules=rules, more_drugs=drug_names(antibiotics), purpose="choice")
    states, coded = results.grid.T, results.coded
    kept = coded.notes.leave_out(controls(coded), "isolates from quality control")
    states[~kept] = NONE
    counts = results.tally(kept, np.zeros(coded.size, int))
    if (doubtful := counts.doubtful(answers)).any():
        coded.notes.add(
            "Left out the pairs in which so many results may or may not be susceptible (NI) that "
            f"the rest would mislead: {counts.pairs(doubtful)}."
        )
        for cell in counts.cells[doubtful].itertuples():
            row = results.of(str(cell.antibiotic))
            row[(coded.organism.codes == coded.organism.codes[cell.example]) & (row > NONE)] = NI
    expected = results.expected[coded.organism.codes]
    if rules:
        states[expected & (states == NONE)] = R | INFERRED
    unstated = np.isin(states & (CALL | STATED), (SDD, MIDDLE)) & ~expected
    asked = np.isin(results.drugs, results.asked or results.drugs)
    if intermediate is None and (count := unstated[:, asked].sum()):
        cause = f"{count:,} result(s) of I have no guideline, and count as susceptible."
        remedy = "Under CLSI, add a column 'guideline', or give intermediate='resistant'."
        coded.notes.append(Message(cause, remedy, code="unstated_guideline"))
    words = [name if (name := NAMES.get(call)) in CALLS[:4] else None for call in range(0, 256, NI)]
    return Outcomes(
        coded.first,
        pd.DataFrame(np.array([1, 0, np.nan])[answers][states], columns=results.drugs),
        pd.DataFrame({drug: relabelled(results.of(drug) // NI, words) for drug in results.drugs}),
        pd.DataFrame((states > NONE) & (states & INFERRED == 0), columns=results.drugs),
        pd.DataFrame(expected, columns=results.drugs),
        bool((states & (EXPOSURE | NOT_ALONE)).any()),
        list(dict.fromkeys([*notes_of(coded.table), *coded.notes])),
    )
