"""How often each organism is found, and how many of its patients die.

Among tested patients, cases are a share, with Clopper and Pearson's interval. For admissions and
patient-days they are a Poisson count, with Garwood's (1936) exact interval.
"""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from amrstats.checks import as_list, check_choice, check_columns, check_level
from amrstats.errors import InputError
from amrstats.lab.coded import By, Coded
from amrstats.lab.selection.first import controls, screening
from amrstats.numerics.shares.intervals import exact_interval, share
from amrstats.readers.stays import read_stays
from amrstats.storage import PathLike
from amrstats.tables.labels import find_labels
from amrstats.tables.notes import inherit

DENOMINATORS = ("tested patients", "admissions", "patient-days")
_RESULTS = ("antibiotic", "sir", "mic", "zone")
_COLUMNS = ("cases", "denominator", "patients", "deaths", "estimate", "lower", "upper")
# With fewer negative cultures than this share, a file is unlikely to hold them all.
_FEWEST_NEGATIVE = 0.2
# Fewer cultures than this may well miss some months of a register by chance.
_MANY_CULTURES = 200


def diagnostic(coded: Coded) -> np.ndarray:
    """Mark the cultures that were taken for a diagnosis, and note the others."""
    others = controls(coded) | screening(coded)
    return coded.notes.leave_out(others, "cultures from screening or quality control")


class Cultures:
    """A table's cultures, each with its person and group. One with no patient is its own person."""

    def __init__(self, isolates: pd.DataFrame, by: By) -> None:
        asked = as_list(by)
        if results := [name for name in asked if name in _RESULTS]:
            raise InputError(
                f"A culture has no one {results[0]!r}, so it cannot be grouped by that. Add a "
                "column for the whole isolate, such as one from phenotypes()."
            )
        self.coded = coded = Coded(isolates)
        group, self.labels = coded.groups([name for name in asked if name != "organism"], _COLUMNS)
        self.by = list(self.labels)
        if nameless := np.count_nonzero(coded.patient < 0):
            coded.notes.add(f"{nameless:,} cultures have no patient. Each counts as one.")
        table = pd.DataFrame({name: self.labels[name].array.take(group) for name in self.by})
        # Underscores keep these apart from the user's columns.
        self.table = table.reindex(range(coded.size)).assign(
            organism=coded.organism,
            _person=coded.person,
            _day=coded.day,
            _year=coded.year,
        )[diagnostic(coded)]

    def first(self, *keys: str) -> pd.DataFrame:
        """Return each patient's first isolate of each organism, within the groups and `keys`.

        The origin is that of the first isolate, so that nobody counts under two.
        """
        isolates = self.table[self.table["organism"].notna()].sort_values("_day", kind="stable")
        groups = [name for name in self.by if name != "origin"]
        return isolates.drop_duplicates(["_person", "organism", *groups, *keys])

    def counted(self, rows: pd.DataFrame, **how: tuple[str, str]) -> pd.DataFrame:
        table = rows.groupby([*self.by, "organism"], observed=True, dropna=False).agg(**how)
        return table.reset_index().astype({"organism": str})


def incidence(
    isolates: pd.DataFrame,
    per: str = "tested patients",
    stays: PathLike | pd.DataFrame | None = None,
    by: By = None,
    *,
    level: float = 0.95,
) -> pd.DataFrame:
    """Count each organism's cases against the patients tested, admissions or days in hospital.

    For bloodstream infections, keep only the blood cultures first, or give ``by="specimen"``.
    Screening cultures are left out.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`. For "tested patients", read it with ``negatives=True``.
    per : {"tested patients", "admissions", "patient-days"}
        Among tested patients, a case is a patient. Otherwise it is a patient's first isolate in a
        calendar year, and only the years that both tables have are counted.
    stays : str, Path or DataFrame, optional
        As in `link_admissions`. A stay has as many days as nights, and at least one.
    by : str or list of str, optional
        Such as "specimen", "origin", "ward" or "year". A column divides the denominator too if
        the negative cultures, or the stays, have it.
    level : float, default 0.95

    Returns
    -------
    pandas.DataFrame
        by.., organism, cases, denominator, and their ratio as estimate, lower and upper. Then
        per_100000, which is the estimate as it is usually printed.

    Examples
    --------
    >>> blood = pd.DataFrame({"patient": range(1, 201),
    ...                       "organism": ["eco"] * 4 + ["no growth"] * 196})
    >>> amr.incidence(blood, per="tested patients").round(3)
               organism  cases  denominator  estimate  lower  upper  per_100000
    0  Escherichia coli      4          200      0.02  0.005   0.05      2000.0
    """
    check_choice("per", per, DENOMINATORS)
    check_level(level)
    cultures = Cultures(isolates, by)
    if per == "tested patients":
        cases, at_risk = cultures.first(), _tested(cultures)
    elif stays is None:
        raise InputError(f"Cases per {per} need the admissions.", "Pass stays=.", code="stays")
    else:
        stays = read_stays(stays)
        cases, at_risk = _in_hospital(cultures, stays, per)
    table = cultures.counted(cases, cases=("_person", "size"))
    shared = [name for name in at_risk if name != "denominator"]
    table = table.merge(at_risk, how="left" if shared else "cross", on=shared or None)
    table["denominator"] = table["denominator"].fillna(0).astype(np.int64)
    k, n = table["cases"].to_numpy(), table["denominator"].to_numpy()
    if per == "tested patients":
        lower, upper = exact_interval(k, n, level)
    else:
        tail, exposure = (1 - level) / 2, np.where(n > 0, n, np.nan)
        lower, upper = gammaincinv(k, tail) / exposure, gammaincinv(k + 1, 1 - tail) / exposure
    table = table.assign(estimate=share(k, n), lower=lower, upper=upper)
    table = _in_order(table.assign(per_100000=1e5 * table["estimate"]), cultures.by, "cases")
    table.attrs["per"] = per
    return inherit(table, isolates, stays, notes=cultures.coded.notes)


def _in_order(table: pd.DataFrame, by: list[str], size: str) -> pd.DataFrame:
    ascending = [*[True] * len(by), False, True]
    return table.sort_values([*by, size, "organism"], ascending=ascending, ignore_index=True)


def _totals(rows: pd.DataFrame, keys: list[str], column: str, how: str) -> pd.DataFrame:
    if not keys:
        return pd.DataFrame({"denominator": [rows[column].agg(how)]})
    groups = rows.groupby(keys, observed=True, dropna=False)
    return groups.agg(denominator=(column, how)).reset_index()


def _tested(cultures: Cultures) -> pd.DataFrame:
    table, negative = cultures.table, without_growth(cultures.coded)[cultures.table.index]
    if not negative.any():
        raise InputError(
            "There are no negative cultures, so the number of patients tested is not known.",
            "Export them too, and use read_isolates(..., negatives=True).",
            code="negatives",
        )
    if negative.mean() < _FEWEST_NEGATIVE:
        cultures.coded.notes.add(
            f"Only {negative.mean():.0%} of the cultures are negative. If the file lacks some, "
            "the incidence is too high."
        )
    # A mark such as MRSA says nothing of a negative culture, and so divides no denominator.
    keys = [name for name in cultures.by if table.loc[negative, name].notna().any()]
    return _totals(table, keys, "_person", "nunique")


def without_growth(coded: Coded) -> np.ndarray:
    """Mark the cultures that are known to be negative."""
    if "negative" in coded.table:
        return coded.each("negative").isin([True]).to_numpy()
    return (coded.organism.codes < 0) & coded.stated("antibiotic").isna().to_numpy()


def _in_hospital(
    cultures: Cultures, stays: pd.DataFrame, per: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the cases and the denominators of the calendar years that both tables have."""
    notes, table = cultures.coded.notes, cultures.table
    years = np.intersect1d(table["_year"].dropna(), stays["admitted"].dt.year).astype(int)
    if not len(years):
        raise InputError("The cultures and the admissions have no calendar year in common.")
    cases = cultures.first("_year")
    outside = ~cases["_year"].isin(years)
    within = notes.leave_out(outside, "cases with no date, or from years with no admissions")
    unlinked = np.isnat(cultures.coded.days("admitted")[cases.index]).sum()
    if unlinked and "admitted" in cultures.coded.table:
        notes.append(f"{unlinked:,} of the cases were sampled in no known stay.")
    cultured, admitted = (
        days[days.dt.year.isin(years)].dt.to_period("M").nunique()
        for days in (table["_day"].dropna(), stays["admitted"])
    )
    if min(len(table), len(stays)) >= _MANY_CULTURES and abs(cultured - admitted) > 1:
        notes.add(
            f"The cultures are from {cultured} months, but the admissions from {admitted}. Give "
            "both for the same period, or the incidence is wrong."
        )
    parts = [stays.assign(year=year, _amount=_amounts(stays, per, year)) for year in years]
    rows = pd.concat([part[part["_amount"] > 0] for part in parts], ignore_index=True)
    keys = [name for name in cultures.by if name in rows and name not in ("died", "admitted")]
    for name in keys:
        labels = cultures.labels[name].dropna().drop_duplicates()
        places = find_labels(rows[name], labels)
        known = (places >= 0) | rows[name].isna()
        rows = rows.assign(**{name: labels.array.take(places, allow_fill=True)})[known]
    return cases[within], _totals(rows, keys, "_amount", "sum")


def _amounts(stays: pd.DataFrame, per: str, year: int) -> np.ndarray:
    """Return what each stay adds in one calendar year: an admission, or its days."""
    if per == "admissions":
        return (stays["admitted"].dt.year == year).to_numpy(int)
    latest = stays[["admitted", "discharged"]].max(axis=None)
    ordered = stays.sort_values("admitted", kind="stable")
    begins = ordered["admitted"]
    person = [ordered[name] for name in ("patient", "laboratory") if name in ordered]
    # A stay with no end lasts until the patient's next, or the last day of the file.
    following = begins.groupby(person, observed=True).shift(-1).fillna(latest)
    ends = np.maximum(ordered["discharged"].fillna(following), begins + pd.Timedelta(days=1))
    # Nobody is in hospital twice on one day.
    earlier = ends.groupby(person, observed=True).cummax().groupby(person, observed=True).shift()
    begins = begins.mask(earlier > begins, earlier)
    opens, closes = pd.Timestamp(year, 1, 1), pd.Timestamp(year + 1, 1, 1)
    days = (ends.clip(opens, closes) - begins.clip(opens, closes)).dt.days
    return days.clip(lower=0).sort_index().to_numpy()


def mortality(isolates: pd.DataFrame, by: By = None, *, level: float = 0.95) -> pd.DataFrame:
    """Give the share of each organism's patients who died in hospital, of any cause.

    A patient counts once for an organism, by the stay of the first isolate. These are deaths
    with the organism, and not deaths from it.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `link_admissions`.
    by : str or list of str, optional
        Such as "specimen" or "origin".
    level : float, default 0.95

    Returns
    -------
    pandas.DataFrame
        by.., organism, patients (whose outcome is known), deaths, estimate, lower and upper.

    Examples
    --------
    >>> linked = pd.DataFrame({"patient": list("abcd"), "organism": "sau",
    ...                        "died": [True, False, False, None]})
    >>> amr.mortality(linked)[["patients", "deaths"]]
       patients  deaths
    0         3       1
    """
    check_level(level)
    check_columns(isolates, "died", what="Pass the table through link_admissions() first: isolates")
    cultures = Cultures(isolates, by)
    try:
        died = cultures.coded.each("died").astype("boolean").reset_index(drop=True)
    except (TypeError, ValueError):
        raise InputError("Column 'died' must hold True, False or nothing.") from None
    cases = cultures.first().assign(_died=lambda rows: died[rows.index])
    if cases["_died"].isna().all():
        raise InputError("No case has a known outcome: the admissions need 'died' or 'outcome'.")
    unknown = cases["_died"].isna()
    known = cases[cultures.coded.notes.leave_out(unknown, "cases whose outcome is not known")]
    table = cultures.counted(known, patients=("_died", "size"), deaths=("_died", "sum"))
    table = table.astype({"patients": np.int64, "deaths": np.int64})
    lower, upper = exact_interval(table["deaths"], table["patients"], level)
    table = table.assign(estimate=table["deaths"] / table["patients"], lower=lower, upper=upper)
    return inherit(_in_order(table, cultures.by, "patients"), isolates, notes=cultures.coded.notes)
