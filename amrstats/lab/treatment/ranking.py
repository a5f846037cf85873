"""Which drug is likeliest to be active against one organism."""

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, listed, suggestion
from amrstats.errors import InputError
from amrstats.lab.antibiogram.cumulative import COLUMNS, count_shares
from amrstats.lab.calls.results import Results
from amrstats.lab.calls.rules import judged
from amrstats.lab.coded import By
from amrstats.reference.antibiotics import antibiotic_class
from amrstats.reference.breakpoints import NOT_ALONE
from amrstats.reference.names import as_organisms
from amrstats.reference.organisms import lineage, organism_name
from amrstats.reference.sites import is_no_treatment
from amrstats.tables.notes import inherit


def rank_antibiotics(
    isolates: pd.DataFrame,
    organism: str,
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str | None = None,
    rules: bool = True,
    minimum: int = 30,
    level: float = 0.95,
) -> pd.DataFrame:
    """Rank the drugs for one organism by the share susceptible, best first.

    Some drugs get no rank, and follow the others: those with fewer than `minimum` results or no
    estimate, then those that are not for use alone or for these specimens (see `caveat`), and last,
    at 0, those that the organism resists by nature. The arguments are `antibiogram`'s.

    Returns
    -------
    pandas.DataFrame
        by.., rank, antibiotic, class, and the antibiogram's counts, shares and flags.

    Examples
    --------
    >>> best = amr.rank_antibiotics(amr.datasets.example_isolates(), "E. coli")
    >>> best["class"].iloc[0]
    'Carbapenems'
    """
    check_columns(isolates, "organism", what="isolates")
    names = as_organisms(isolates["organism"])[0]
    wanted = organism_name(str(organism)) or str(organism)
    rows = np.flatnonzero(names == wanted)
    if not len(rows):
        others = names.categories.drop(wanted, errors="ignore")
        within = [name for name in others if wanted in lineage(name)]
        advice = f" Choose one of {listed(within)}." if within else suggestion(wanted, others)
        raise InputError(f"There are no isolates of {organism!r}.{advice}")
    results = judged(isolates.iloc[rows], rules=rules, purpose="choice")
    result = count_shares(
        results, by, rule=rule, intermediate=intermediate, minimum=minimum, level=level
    )
    table = result.table
    table.loc[table["expected"], ["estimate", "lower", "upper"]] = 0.0
    group = (~table[[*result.by, "organism"]].duplicated()).cumsum()
    reasons = _barred(results, by, table)
    order = table[["expected"]].assign(
        barred=(reasons != "") | (table["caveat"] == NOT_ALONE),
        unsure=table["few"] | table["estimate"].isna(),
    )
    table["caveat"] = table["caveat"].mask(reasons != "", reasons)
    ranked = table["estimate"].mask(order.any(axis=1)).groupby(group)
    table["rank"] = ranked.rank(method="min", ascending=False).astype("Int64")
    table["class"] = table["antibiotic"].map(antibiotic_class)
    order = order.assign(a=-table["estimate"], b=-table["lower"])
    order.insert(0, "group", group)
    columns = [*result.by, "rank", "antibiotic", "class", *COLUMNS[2:-1]]
    table = table.loc[order.sort_values(list(order)).index, columns].reset_index(drop=True)
    table.attrs["intermediate"] = result.intermediate
    inherit(table, isolates).attrs["notes"] = result.notes
    return table


def _barred(results: Results, by: By, table: pd.DataFrame) -> np.ndarray:
    """Say for each row why its drug is no treatment for any isolate of its group, or give ""."""
    group, labels = results.coded.groups(by, ())
    numbers = np.zeros(len(table), int)
    if labels.shape[1]:
        numbers = table[list(labels)].merge(labels.reset_index(names="_number"), "left")["_number"]
    reasons = {}
    for drug in table["antibiotic"].unique():
        each = pd.Series(results.unsuitable(drug)).astype(object)
        first, every = each.groupby(group).first(), each.notna().groupby(group).all()
        never = is_no_treatment(table["organism"].iloc[0], drug)
        reasons[drug] = first.where(every, never).to_numpy()
    return np.array([reasons[d][n] for d, n in zip(table["antibiotic"], numbers, strict=True)])
