"""Each isolate's results as outcomes, for a model of risk."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrstats.lab.calls.results import INFERRED, NAMES, NI, NONE, NOT_ALONE, R, susceptibility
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
    `not_alone` True where its limit is not for a drug used alone.
    """

    first: np.ndarray
    resistant: pd.DataFrame
    calls: pd.DataFrame
    measured: pd.DataFrame
    not_alone: pd.DataFrame
    notes: list[str]


def outcomes(
    isolates: pd.DataFrame,
    antibiotics: Iterable[str] = (),
    intermediate: str | None = None,
    *,
    rules: bool = True,
) -> Outcomes:
    """Return the one result of each isolate for each drug of the table, and for `antibiotics`.

    With `rules`, expected resistance is R, whether it was tested or not.

    Examples
    --------
    >>> rows = pd.DataFrame({"isolate": [1, 1, 2], "organism": "pae", "antibiotic": "CAZ",
    ...                      "sir": ["I", "R", "I"], "guideline": "EUCAST 2025"})
    >>> outcomes(rows, ["vancomycin"]).resistant
       Ceftazidime  Vancomycin
    0          1.0         1.0
    1          0.0         1.0
    """
    answers = susceptibility(intermediate)
    results = judged(isolates, rules=rules, more_drugs=drug_names(antibiotics), purpose="choice")
    states, coded = results.grid.T, results.coded
    if (unfit := controls(coded)).any():
        coded.notes.add(f"Left out {unfit.sum():,} isolates from quality control.")
        states[unfit] = NONE
    counts = results.tally(~unfit, np.zeros(coded.size, int))
    if intermediate is None and (note := counts.unstated_caution(results.drugs)):
        coded.notes.add(note)
    if (doubtful := counts.doubtful(answers)).any():
        coded.notes.add(
            "Left out the pairs in which so many results may or may not be susceptible (NI) that "
            f"the rest would mislead: {counts.pairs(doubtful)}."
        )
        for cell in counts.cells[doubtful].itertuples():
            row = results.of(str(cell.antibiotic))
            row[(coded.organism.codes == coded.organism.codes[cell.example]) & (row > NONE)] = NI
    if rules:
        states[results.expected[coded.organism.codes] & (states == NONE)] = R | INFERRED
    words = [name if (name := NAMES.get(call)) in CALLS[:4] else None for call in range(0, 256, NI)]
    return Outcomes(
        coded.first,
        pd.DataFrame(np.array([1, 0, np.nan])[answers][states], columns=results.drugs),
        pd.DataFrame({drug: relabelled(results.of(drug) // NI, words) for drug in results.drugs}),
        pd.DataFrame((states > NONE) & (states & INFERRED == 0), columns=results.drugs),
        pd.DataFrame(states & NOT_ALONE > 0, columns=results.drugs),
        list(dict.fromkeys([*notes_of(coded.table), *coded.notes])),
    )
