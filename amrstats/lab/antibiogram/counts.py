"""From isolates to the counts that the models take."""

import numpy as np
import pandas as pd

from amrstats.checks import as_list
from amrstats.errors import InputError
from amrstats.lab.antibiogram.cumulative import ROUTINE
from amrstats.lab.calls.results import STATES, susceptibility, unsettled
from amrstats.lab.calls.rules import judged
from amrstats.lab.coded import By, Coded
from amrstats.lab.selection.first import select
from amrstats.reference.antibiotics import antibiotic_class
from amrstats.reference.countries import country_codes, country_table, match_countries
from amrstats.reference.vocabulary import with_counts
from amrstats.tables.labels import combinations, distinct, relabelled, tally
from amrstats.tables.notes import inherit

_COLUMNS = ("iso3", "pathogen", "organism", "antibiotic", "tested", "resistant", "selective")


def to_counts(
    isolates: pd.DataFrame,
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str | None = None,
    country: str | None = None,
    classes: bool = False,
    rules: bool = False,
) -> pd.DataFrame:
    """Count first isolates by country, year, pathogen and drug.

    `estimate_prevalence` and `bbglm` take the result as it is.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`.
    by : str or list of str, optional
        Further columns to count by, such as "specimen" or "ward".
    rule : str or None, default "m39"
        As in `first_isolates`, within each group. None counts every isolate.
    intermediate : {"susceptible", "resistant", "drop"}, optional
        How I and SDD count. By default as their guideline says: as resistant under CLSI, and
        not under EUCAST since 2019. Where no guideline is stated, only R is resistant.
    country : str, optional
        The country of every isolate, in place of a column `country`.
    classes : bool, default False
        Count by drug class. An isolate resists a class if it resists any member tested,
        other than those that it resists by nature.
    rules : bool, default False
        Apply `apply_rules` first. Surveillance usually counts results as they were tested.

    Returns
    -------
    pandas.DataFrame
        iso3, country, year, pathogen, antibiotic, tested, resistant, selective, by... Without
        countries or dates, their columns are absent. `selective` marks a drug with a result for
        under 90% of the isolates, whose share may be biased.

    Examples
    --------
    >>> rows = pd.DataFrame({"patient": ["a", "b", "c"], "year": 2024, "organism": "kpn",
    ...                      "antibiotic": "MEM", "sir": ["S", "I", "R"]})
    >>> amr.to_counts(rows, country="Kenya").iloc[:, :7]
      iso3 country  year               pathogen antibiotic  tested  resistant
    0  KEN   Kenya  2024  Klebsiella pneumoniae  Meropenem       3          1
    """
    answers = susceptibility(intermediate, unstated="susceptible")
    results = judged(isolates, rules=rules)
    coded = results.coded
    if classes:
        results.pool([antibiotic_class(drug) or drug for drug in results.drugs])
    asked = as_list(by)
    group, labels = coded.groups([n for n in asked if n not in ("year", "country")], _COLUMNS)
    kept = select(coded, rule, group, tested=results.has_results)
    keys = {}
    if (iso3 := _countries(coded, country)) is not None:
        keys["iso3"] = iso3
    if not np.isnan(coded.year).all():
        keys["year"] = pd.Categorical(coded.year)
    for name, key in keys.items():
        what = "known country" if name == "iso3" else name
        kept &= coded.notes.leave_out(kept & (key.codes < 0), f"isolates with no {what}")
    counts = results.tally(kept, combinations([group, *(key.codes for key in keys.values())])[0])
    cells, tested, doubtful = counts.cells, counts.of(answers >= 0), counts.doubtful(answers)
    example = cells["example"].to_numpy()
    table = pd.DataFrame({name: np.asarray(key[example]) for name, key in keys.items()})
    if "iso3" in table:
        table.insert(1, "country", table["iso3"].map(country_table()["country"]))
    table = table.assign(
        pathogen=cells["organism"],
        antibiotic=cells["antibiotic"],
        tested=tested,
        resistant=counts.of(answers == 0),
        selective=counts.of(STATES >= 0) < ROUTINE * cells["with_results"],
    ).join(labels.iloc[group[example]].reset_index(drop=True))
    if undecided := counts.of(unsettled(answers)[0]).sum():
        coded.notes.add(f"Left out {undecided:,} results that may or may not be resistant (NI).")
    if (lost := doubtful & (tested > 0)).any():
        coded.notes.add(
            f"Left out {lost.sum():,} counts in which so many results are NI that the rest would "
            f"mislead: {counts.pairs(lost)}."
        )
    wanted = (tested > 0) & ~doubtful
    if (marked := wanted & table["selective"].to_numpy()).any():
        coded.notes.add(
            f"{marked.sum():,} counts are marked as selective: the drug has a result for under "
            f"{ROUTINE:.0%} of the isolates, so its share may be biased. They include "
            f"{counts.pairs(marked)}."
        )
    order = table[[*keys, "pathogen", "antibiotic"]].assign(group=group[example])
    table = table.loc[order[wanted].sort_values(list(order)).index].reset_index(drop=True)
    if "year" in table:
        table["year"] = table["year"].astype("int64")
    table.attrs["intermediate"] = counts.reading(intermediate, unstated="susceptible")
    return inherit(table, coded.table, notes=coded.notes)


def _countries(coded: Coded, country: str | None) -> pd.Categorical | None:
    if country is not None:
        return relabelled(np.zeros(coded.size, np.int8), country_codes([country]).tolist())
    column = next((name for name in ("iso3", "country") if name in coded.table), None)
    if column is None:
        return None
    codes, names = distinct(coded.each(column))
    matched = match_countries(pd.Series(names, dtype=object))
    if matched.isna().any():
        counts = pd.Series(tally(codes, len(names)), list(map(str, names)))
        unknown = with_counts(counts[matched.isna().to_numpy()].to_dict())
        if matched.isna().all():
            raise InputError(
                f"No country is known among {unknown}.", "Give country=.", code="country"
            )
        coded.notes.add(f"Unknown countries: {unknown}.")
    return relabelled(codes, matched.tolist()) if names else None
