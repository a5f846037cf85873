"""From isolates to the counts that the models take."""

import numpy as np
import pandas as pd

from amrstats.checks import check_choice
from amrstats.errors import InputError
from amrstats.lab.coded import By, Coded, susceptible_of_tested
from amrstats.lab.first import select
from amrstats.numerics.codes import cells
from amrstats.reference.antibiotics import antibiotic_class
from amrstats.reference.countries import country_codes, country_table, match_countries
from amrstats.reference.sir import INTERMEDIATE
from amrstats.reference.vocabulary import with_counts
from amrstats.tables.labels import distinct, relabelled, tally

_COLUMNS = ("iso3", "pathogen", "organism", "antibiotic", "tested", "resistant")


def to_counts(
    isolates: pd.DataFrame,
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str = "susceptible",
    country: str | None = None,
    classes: bool = False,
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
    intermediate : {"susceptible", "resistant", "drop"}
        How I and SDD count. NI is never counted.
    country : str, optional
        The country of every isolate, in place of a column `country`.
    classes : bool, default False
        Count by drug class. An isolate resists a class if it resists any member tested,
        other than those that it resists by nature.

    Returns
    -------
    pandas.DataFrame
        iso3, country, year, pathogen, antibiotic, tested, resistant, by... Without countries
        or dates, their columns are absent.

    Examples
    --------
    >>> rows = pd.DataFrame({"patient": ["a", "b", "c"], "year": 2024, "organism": "kpn",
    ...                      "antibiotic": "MEM", "sir": ["S", "I", "R"]})
    >>> amr.to_counts(rows, country="Kenya")
      iso3 country  year               pathogen antibiotic  tested  resistant
    0  KEN   Kenya  2024  Klebsiella pneumoniae  Meropenem       3          1
    """
    check_choice("intermediate", intermediate, INTERMEDIATE)
    coded = Coded(isolates)
    calls = coded.calls
    if classes:
        # Otherwise ertapenem would make every P. aeruginosa resistant to carbapenems.
        expected = np.pad(coded.expected(calls.drugs), (0, 1))  # a row for no organism
        expected = expected[coded.organism.codes[calls.isolate], calls.drug]
        calls = calls.where(~expected).pooled(
            [antibiotic_class(drug) or drug for drug in calls.drugs]
        )
    asked = [by] if isinstance(by, str) else by or []
    group, labels = coded.groups([n for n in asked if n not in ("year", "country")], _COLUMNS)
    kept = select(coded, rule, group)
    keys = {}
    if (iso3 := _countries(coded, country)) is not None:
        keys["iso3"] = iso3
    if not np.isnan(coded.year).all():
        keys["year"] = pd.Categorical(coded.year)
    for name, key in keys.items():
        if (unknown := kept & (key.codes < 0)).any():
            what = "known country" if name == "iso3" else name
            coded.note(f"Left out {unknown.sum():,} isolates with no {what}.", loud=True)
            kept = kept & ~unknown
    stratum, first = cells([group, *(key.codes for key in keys.values())])
    counts = coded.count(kept, stratum, calls)
    susceptible, tested = susceptible_of_tested(counts, intermediate)
    example = first[counts["group"]]
    table = pd.DataFrame({name: np.asarray(key[example]) for name, key in keys.items()})
    if "iso3" in table:
        table.insert(1, "country", table["iso3"].map(country_table()["country"]))
    table = table.assign(
        pathogen=counts["organism"],
        antibiotic=counts["antibiotic"],
        tested=tested,
        resistant=tested - susceptible,
    ).join(labels.iloc[group[example]].reset_index(drop=True))
    order = table[[*keys, "pathogen", "antibiotic"]].assign(group=group[example])
    table = table.loc[order[tested > 0].sort_values(list(order)).index].reset_index(drop=True)
    if "year" in table:
        table["year"] = table["year"].astype("int64")
    if undecided := int(counts["NI"].sum()):
        coded.note(f"Left out {undecided:,} results with no definite call (NI).", loud=True)
    table.attrs = {
        "notes": [*isolates.attrs.get("notes", []), *coded.notes],
        "intermediate": intermediate,
    }
    if isolates.attrs.get("simulated"):
        table.attrs["simulated"] = True
    return table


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
            raise InputError(f"No country is known among {unknown}. Give country=.")
        coded.note(f"Unknown countries: {unknown}.", loud=True)
    return relabelled(codes, matched.tolist()) if names else None
