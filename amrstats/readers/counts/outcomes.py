"""Tables with a row for each outcome (S, I, R), turned into tables with a column for each."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError
from amrstats.readers.counts.layouts import CountsLayout
from amrstats.readers.counts.resistance import percentages
from amrstats.readers.counts.strata import is_derived
from amrstats.readers.table import find_column, header_key, parse_numbers
from amrstats.tables.labels import distinct, equal_rows, relabelled

_OUTCOMES = {
    "nonsusceptible": r"ns|no[nt]s(uscep|ensit)\w+|ir|ri|iandr|randi|"
    r"intermediate(and|or)?resistant|resistant(and|or)?intermediate",
    "susceptible": r"s|susceptib\w+|sensi(tiv|b)\w*",
    "intermediate": r"i|sdd|interm[ée]di\w+|susceptible(increasedexposure|dosedependent)",
    "resistant": r"r|resist[ae]n[tc]\w?s?",
    "tested": r"n|tested|total|all|denominator",
    "untested": r"nt|(not|un)tested|noresult|unknown|missing",
}
_FILLERS = re.compile(r"percent(age)?|proportion|pct|number(of)?|count|isolates")
# Headers of a column that says what each row's number measures.
_MEASURES = ("indicator", "measure", "metric", "outcome", "statistic", "variable", "result")
_CALLS = re.compile(r"sir|ris$|rsi$|categor|interpret|phenotyp|suscept|sensit|call|status")
# What such a column may hold that is neither an outcome nor resistance.
_NOT_RESISTANT = re.compile(r"s(and|or)?i|wt|wildtype|no[nt]resistant")
_COUNTS = ("count", "n", "frequency", "freq", "cases", "isolates", "number of isolates")
_UNSAID = ("percent", "percentage", "proportion", "numerator")


def by_outcome(layout: CountsLayout) -> CountsLayout:
    """Give each outcome a column, if some column's cells say what each row's number counts."""
    table, found = layout.table, layout.columns
    given = [part for part in ("resistant", "percent", "proportion") if part in found]
    unsaid = [part for part in given if header_key(found[part]) in _UNSAID]
    if set(given) - set(unsaid) or "resistant" in layout.named:
        return layout
    for name in (name for name in table if name not in found.values()):
        if (outcome := _outcomes(table[name])) is not None:
            return _widened(layout, name, outcome)
    calls = (name for name in table if _CALLS.search(header_key(name)))
    name = find_column(table, *_MEASURES) or next(
        (n for n in calls if any(map(_NOT_RESISTANT.fullmatch, map(header_key, set(table[n]))))),
        None,
    )
    if name and unsaid and not set(unsaid) & set(layout.named):
        raise InputError(
            f"Column {name!r} says that {found[unsaid[0]]!r} measures "
            f"{listed(table[name].dropna().unique())}, which may not be resistance. If it is, "
            "head the numbers 'resistant' or '% resistant'."
        )
    return layout


def _outcome(label: object) -> str | None:
    key = header_key(label)
    key = _FILLERS.sub("", key) or "total"
    return next((part for part, words in _OUTCOMES.items() if re.fullmatch(words, key)), None)


def _outcomes(cells: pd.Series) -> pd.Series | None:
    """Return each row's outcome, or None if this is no column of outcomes."""
    codes, labels = distinct(cells)
    if len(labels) > 2 * len(_OUTCOMES):
        return None
    parts = [_outcome(label) for label in labels]
    known = set(parts) - {None, "tested", "untested"}
    # N and S alone are as likely regions, and I a stage or a quarter.
    spelled = any(
        len(str(label)) > 2 and part in known for label, part in zip(labels, parts, strict=True)
    )
    header = header_key(cells.name)
    alone = known == set(parts) and (header in _MEASURES or _CALLS.search(header))
    if not (spelled or alone or len(known) > 1):
        return None
    outcome = pd.Series(relabelled(codes, parts), cells.index)
    if outcome.isna().any():
        raise InputError(
            f"Column {cells.name!r} says which rows count resistant or susceptible isolates, but "
            f"not in {first_rows(cells[outcome.isna().to_numpy()])}. Write S, I or R there, or "
            "remove these rows."
        )
    return outcome.astype(object)


def _widened(layout: CountsLayout, name: str, outcome: pd.Series) -> CountsLayout:
    table, found = layout.table, dict(layout.columns)
    count = found.pop("resistant", None)
    share = found.get("percent") or found.get("proportion")
    total = found.pop("tested", None)
    count = count or find_column(table.drop(columns=total or []), *_COUNTS)
    if not count and not share and "tested" in set(outcome):
        count = find_column(table, "value")
    numeric = {name, count, share, total}
    keys = [c for c in table if c not in numeric and (c in found.values() or not is_derived(c))]
    row, first = equal_rows(table[key] for key in keys)

    tested = parse_numbers(table[total], whole=True) if total else None
    # A denominator is the same in each outcome's row. What is not counts that outcome.
    varies = tested is not None and (tested.groupby(row).nunique() > 1).any()
    if not count and total and (varies or not (share or "tested" in header_key(total))):
        count, tested, varies = total, None, False
    if varies or not (count or share):
        raise InputError(
            f"Column {name!r} gives each outcome a row, but "
            + (f"{total!r} differs between them. " if varies else "no column counts them. ")
            + "Head each row's isolates 'count', or their share of those tested 'percent'."
        )
    if not count and tested is None:
        return replace(layout, columns=found)  # refused later, as having no denominator

    if count:
        _check_units(table[name], count)
        numbers = parse_numbers(table[count], whole=True)
    else:
        part = "percent" if "percent" in found else "proportion"
        numbers = (percentages(layout, part) * tested / 100).round()
        layout.remarks.append(f"Isolates were worked out from {share!r} and rounded.")
    repeated = pd.DataFrame({"row": row, "label": distinct(table[name])[0]}).duplicated(keep=False)
    if repeated.any():
        raise InputError(
            f"Column {name!r} repeats an outcome: "
            f"{first_rows(table[name][repeated.to_numpy()], 2)}. Remove the wrong row, or add a "
            "column that tells them apart."
        )
    counts = numbers.groupby([row, outcome.to_numpy()]).sum(min_count=1).unstack()
    listed_in = pd.crosstab(row, outcome.to_numpy()).astype(bool)
    if "untested" in counts:
        layout.changes.append(f"left out {counts.pop('untested').sum():,.0f} untested isolate(s).")
    if tested is not None:
        counts["tested"] = tested.groupby(row).first()
    if "tested" not in counts and (
        "susceptible" not in counts or not {"resistant", "nonsusceptible"} & set(counts)
    ):
        raise InputError(
            f"Column {name!r} has only {listed(table[name].unique())}, so the number tested is "
            "unknown. Add the other outcome's rows, with 0 if need be, or a column 'tested'."
        )
    # An outcome that no isolate had often has no row; a total shows whether that is so.
    parts = counts.columns.drop("tested", errors="ignore")
    complete = counts[parts].sum(axis=1) == counts["tested"] if "tested" in counts else True
    for part in parts:
        counts.loc[~listed_in[part] & complete, part] = 0

    wide = table.iloc[first][keys]
    found = {part: column for part, column in found.items() if column in keys}
    for part in counts:
        found[part] = f"{name}: {part}"
        wide[found[part]] = np.asarray(counts[part])
    layout.remarks.append(f"Column {name!r} says which outcome each row counts.")
    return replace(layout, table=wide, columns=found)


def _check_units(labels: pd.Series, count: str) -> None:
    shares = labels.astype(str).str.contains("%|percent|proportion|pct", case=False)
    if shares.any():
        raise InputError(
            f"Column {count!r} should count isolates, but {labels.name!r} calls it a share in "
            f"{first_rows(labels[shares])}. Give percentages a column of their own, headed "
            "'percent', beside 'tested'."
        )
