"""What a change of guideline does to the calls, with the same isolates."""

import numpy as np
import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import InputError
from amrstats.lab.calls.cases import METHODS
from amrstats.lab.calls.interpretation import interpreted
from amrstats.lab.calls.results import (
    CALL,
    NAMES,
    NI,
    Results,
    susceptibility,
    too_many_open,
    unsettled,
)
from amrstats.lab.coded import AS_READ, Coded
from amrstats.lab.selection.first import select
from amrstats.numerics.shares.intervals import share
from amrstats.reference.breakpoints import DEFAULT_GUIDELINE
from amrstats.tables.notes import inherit

_PAIR = ["organism", "antibiotic"]


def compare_guidelines(
    isolates: pd.DataFrame,
    before: str | pd.DataFrame,
    after: str | pd.DataFrame = DEFAULT_GUIDELINE,
    *,
    site: str | None = None,
    rule: str | None = None,
) -> pd.DataFrame:
    """Interpret the same MICs and zones by two guidelines, and show which calls change.

    A rise in resistance in the year of a new guideline may be no more than this. Each guideline
    decides how its own I counts. Expert rules are not applied.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`.
    before, after : str or DataFrame
        As `guideline` in `interpret_isolates`.
    site : str, optional
    rule : str, optional
        As in `first_isolates`. By default every isolate counts.

    Returns
    -------
    pandas.DataFrame
        organism, antibiotic, results, changed, before and after (the share susceptible),
        difference, and changes (such as "I to R: 12"). The pairs with most changes come first.

    Examples
    --------
    >>> rows = pd.DataFrame({"organism": "eco", "antibiotic": "TZP", "mic": [4, 4, 16, 64]})
    >>> amr.compare_guidelines(rows, "EUCAST 2020", "EUCAST 2021").iloc[:, 2:]
       results  changed  before  after  difference    changes
    0        4        1    0.75    0.5       -0.25  I to R: 1
    """
    check_columns(isolates, *_PAIR, what=AS_READ)
    bare = isolates.filter([*_PAIR, "specimen", *METHODS, "dose"])
    coded, grids = Coded(isolates), []
    for guideline in (before, after):
        calls = interpreted(bare, guideline, site).filter(["sir", "between", "guideline"])
        coded.table = isolates.drop(columns=["between", "unread"], errors="ignore").assign(
            **{name: values.array for name, values in calls.items()}
        )
        results = Results(coded, quiet=True)
        grids.append(results.grid)
    drug, isolate = np.nonzero((grids[0] | grids[1]) * select(coded, rule))
    if not len(drug):
        raise InputError("Neither guideline has a limit for these MICs or zones.")
    kinds = pd.DataFrame(
        {
            "organism": coded.organism[isolate],
            "antibiotic": pd.Categorical.from_codes(drug, pd.Index(results.drugs)),
            "before": grids[0][drug, isolate],
            "after": grids[1][drug, isolate],
        }
    )
    kinds = kinds.groupby(list(kinds), observed=True).size().reset_index(name="results")
    return inherit(_summary(kinds.astype(dict.fromkeys(_PAIR, str))), isolates, notes=coded.notes)


def _summary(kinds: pd.DataFrame) -> pd.DataFrame:
    """Sum up the results counted by pair and by their states before and after."""
    pair, copies = kinds.groupby(_PAIR).ngroup().to_numpy(), kinds["results"].to_numpy()
    old, new = (kinds[side].to_numpy() & CALL for side in ("before", "after"))
    answers = susceptibility(None)
    table = kinds.groupby(_PAIR, as_index=False)["results"].sum()
    table["changed"] = np.bincount(pair, copies * (old != new)).astype(int)
    for side in ("before", "after"):
        marks = (answers == 1, answers >= 0, *unsettled(answers))
        yes, *counts = (np.bincount(pair, copies * mark[kinds[side]]) for mark in marks)
        table[side] = np.where(too_many_open(*counts), np.nan, share(yes, counts[0]))
    table["difference"] = table["after"] - table["before"]
    names = np.array([NAMES.get(call, "no call") for call in range(0, 256, NI)], object)
    moves = pd.Series(copies)[old != new]
    moves = moves.groupby(
        [pair[old != new], (names[old // NI] + " to " + names[new // NI])[old != new]]
    ).sum()
    texts = pd.Series(
        [f"{move}: {n:,}" for (_, move), n in moves.items()], moves.index, dtype=object
    )
    table["changes"] = texts.groupby(level=0).agg("; ".join).reindex(table.index, fill_value="")
    return table.sort_values("changed", ascending=False, kind="stable", ignore_index=True)
