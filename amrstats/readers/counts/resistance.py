"""Each row's tested and resistant isolates, from whichever numbers a table gives.

A count comes before a percentage, which is rounded. What is not said to be resistant is never
taken for it in silence.
"""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from amrstats.checks import as_resistant_of_tested, first_rows, listed
from amrstats.errors import InputError
from amrstats.readers.counts.layouts import CountsLayout
from amrstats.readers.counts.strata import kind_of
from amrstats.readers.table import header_key, parse_numbers
from amrstats.tables.labels import by_label

OUTCOMES = ("resistant", "nonsusceptible", "intermediate", "dose_dependent", "susceptible")
SHARES = ("percent", "proportion", "percent_nonsusceptible", "percent_susceptible")

_MOST_ISOLATES = 10**12
_ROUNDING = 1.0  # points by which a whole percentage, rounded or cut, may miss its count
_COUNT_LIKE = re.compile(r"^n?[rk]?n?$|count|num|cases|freq|res|pos|isolates")
_TESTED = re.compile(r"tested|ast|denominator")
_UNIT = re.compile(r"(.*(measure|value|result))?(units?|uom)(ofmeasure\w*)?|scale|valuetype")
_SHARE = re.compile(r"(?i)%|\b(per ?cent|pct|(proportion|share|fraction)s?\b|rate\b|per ?\d)")
_NOT_SUSCEPTIBLE = (
    "{!r} does not part intermediate from resistant isolates, so 'resistant' here counts all "
    "that are not susceptible."
)


def tested_and_resistant(layout: CountsLayout) -> tuple[np.ndarray, np.ndarray]:
    """Return both, with NaN where a row does not give them."""
    found = layout.columns
    counts = _outcome_counts(layout)
    share = next((part for part in SHARES if part in found), None)
    if "tested" in found:
        tested = _with_results(layout, counts, _count(layout, "tested"))
    elif "susceptible" in counts and counts.keys() & {"resistant", "nonsusceptible"}:
        rest = [counts[part].fillna(0) for part in counts if part != "susceptible"]
        tested = (counts["susceptible"] + sum(rest)).rename("tested")
    elif share:
        raise InputError(
            f"Column {found[share]!r} gives percentages with no denominator, so 1 of 2 cannot be "
            f"told from 500 of 1,000. The columns are {listed(layout.table.columns, 20)}.",
            "Add the number of isolates as a column 'tested', or name it with "
            "columns={'tested': ...}.",
            code="denominator",
        )
    else:
        raise missing_column(layout, ["tested"] if counts else ["tested", "resistant"])
    if "intermediate" in counts:
        layout.remarks.append("Intermediate isolates count as tested, and not as resistant.")

    if "resistant" in counts:
        counts["resistant"] = _blanks_filled(layout, counts, tested)
    given, resistant = _resistant(layout, counts, share, tested)
    if (orphan := tested.isna() & (given > 0)).any():
        raise InputError(
            f"Column {given.name!r} has values with no denominator in {tested.name!r}: "
            f"{first_rows(given[orphan])}. Fill in the number tested, or remove these rows."
        )
    events, trials = as_resistant_of_tested(resistant.rename(given.name), tested)
    return trials, events


def check_units(layout: CountsLayout) -> None:
    """Refuse numbers that are headed as counts, if a column or a row of units calls them shares."""
    table, found = layout.table, layout.columns
    counts = [found[part] for part in OUTCOMES if part in found and part not in layout.named]
    said = ["The row of units"] * any(name in table.attrs.get("in_percent", ()) for name in counts)
    # Beside a column of shares, or numbers that the user named, a unit says nothing new.
    if found.keys().isdisjoint(SHARES) and set(layout.named).isdisjoint(OUTCOMES):
        units = [name for name in table if _UNIT.fullmatch(header_key(name))]
        said += [
            f"Column {name!r}"
            for name in units
            if by_label(table[name], lambda cell: _SHARE.search(str(cell))).any()
        ]
    if said:
        raise InputError(
            f"{said[0]} says that {listed(counts) or 'the numbers'} may be shares, and not counts "
            "of isolates. If so, head them as in '% resistant'. If not, remove the units."
        )


def missing_column(layout: CountsLayout, parts: list[str]) -> InputError:
    return InputError(
        f"There is no column for {listed(parts)}. The columns are "
        f"{listed(layout.table.columns, 20)}.",
        f"Rename the right one, or name it with columns={{{parts[0]!r}: ...}}.",
        code="column",
        role=parts[0],
    )


def _count(layout: CountsLayout, part: str) -> pd.Series:
    numbers = parse_numbers(layout.table[layout.columns[part]], whole=True)
    if (huge := numbers > _MOST_ISOLATES).any():
        raise InputError(f"Column {numbers.name!r} is too large: {first_rows(numbers[huge])}.")
    return numbers


def _with_results(
    layout: CountsLayout, counts: dict[str, pd.Series], total: pd.Series
) -> pd.Series:
    """Hold a total against its outcomes. One that is not headed "tested" may count all isolates."""
    if not counts.keys() >= {"susceptible", "resistant"}:
        return total
    as_resistant_of_tested(counts["resistant"], total)
    # I is left out, since some tables count it within S as well.
    both = (counts["susceptible"] + counts["resistant"]).rename("S + R")
    _checked_rest(total - both, both, total)
    if "intermediate" not in counts:
        return total
    called = sum(counts.values())
    if not (fewer := called < total).any():
        return total
    stated = _is_stated(layout, total)
    layout.changes.append(
        f"{total.name!r} is more than S, I and R together in {first_rows(total[fewer])}. "
        + ("It was used." if stated else "Their sum was used as the number tested.")
    )
    return total if stated else total.mask(fewer, called)


def _outcome_counts(layout: CountsLayout) -> dict[str, pd.Series]:
    parts = [part for part in OUTCOMES if part in layout.columns]
    if {"tested", "susceptible", "resistant"} <= set(layout.columns):
        _check_not_percentages(layout, [part for part in parts if part != "nonsusceptible"])
    counts = {part: _count(layout, part) for part in parts}
    if (sdd := counts.pop("dose_dependent", None)) is not None:
        counts["intermediate"] = sdd.add(counts.get("intermediate", 0), fill_value=0)
    if counts.keys() >= {"nonsusceptible", "resistant"}:
        either, resistant = counts["nonsusceptible"], counts["resistant"]
        if "intermediate" in counts:
            redundant = (either == resistant + counts["intermediate"])[either.notna()].all()
        else:
            redundant = (either >= resistant)[either.notna()].all()
        # Where it is I and R together, only what it adds to them is new.
        if redundant:
            del counts["nonsusceptible"]
            counts.setdefault("intermediate", either - resistant)
    return counts


def _check_not_percentages(layout: CountsLayout, parts: list[str]) -> None:
    names = [layout.columns[part] for part in parts]
    cells = layout.table[names]
    if all(map(pd.api.types.is_numeric_dtype, cells.dtypes)):
        total = cells.sum(axis=1)
    else:
        text = cells.astype("string").apply(lambda column: column.str.replace(",", "."))
        total = text.apply(pd.to_numeric, errors="coerce").astype(float).sum(axis=1)
    tested = _count(layout, "tested")
    total, tested = total[total > 0], tested[total > 0]
    slack = _ROUNDING * len(parts) / 2
    if len(total) and (abs(total - 100) <= slack).all() and (abs(tested - 100) > slack).any():
        raise InputError(
            f"Columns {listed(names)} add up to 100 in every row, and not to "
            f"{tested.name!r}. If they are percentages, head them '%R', '%I' and '%S'. If they "
            f"are counts, remove {tested.name!r}."
        )


def _resistant(
    layout: CountsLayout, counts: dict[str, pd.Series], share: str | None, tested: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Return the column that the resistant isolates come from, and their number."""
    if "resistant" in counts or ("nonsusceptible" in counts and not share):
        given = counts.get("resistant", counts.get("nonsusceptible"))
        either = counts.get("nonsusceptible")
        if either is None or not (either > 0).any():
            _compare_with_share(layout, counts, given, tested)
            return given, given
        layout.changes.append(_NOT_SUSCEPTIBLE.format(either.name))
        return given, given if given is either else given + either.fillna(0)

    susceptible = counts.get("susceptible")
    if susceptible is not None and "intermediate" in counts:
        rest = tested - susceptible - counts["intermediate"].fillna(0)
        return susceptible, _checked_rest(rest, susceptible, tested)
    percent = percentages(layout, share) if share else None
    with_i = share == "percent_susceptible" and "percent_intermediate" in layout.columns
    if with_i and percent is not None:
        rest = 100 - percent - percentages(layout, "percent_intermediate").fillna(0)
        _checked_rest(rest + _ROUNDING, percent.rename("%S + %I"), rest.rename("100%"))
        share, percent, susceptible = "percent", rest.clip(lower=0).rename("100 - %S - %I"), None
    if susceptible is not None and (
        percent is None or share == "percent_susceptible" or _agrees(susceptible, percent, tested)
    ):
        layout.changes.append(_NOT_SUSCEPTIBLE.format(susceptible.name))
        return susceptible, _checked_rest(tested - susceptible, susceptible, tested)
    if percent is None:
        raise missing_column(layout, ["resistant"])

    counted = _count_beside(layout, percent, tested)
    if counted is None:
        counted = (percent * tested / 100).round()
        layout.remarks.append(
            f"Resistant isolates were worked out from {percent.name!r} and rounded, so they are "
            "only as exact as it is."
        )
    if share in ("percent_susceptible", "percent_nonsusceptible"):
        layout.changes.append(_NOT_SUSCEPTIBLE.format(percent.name))
    return percent, tested - counted if share == "percent_susceptible" else counted


def _compare_with_share(
    layout: CountsLayout, counts: dict[str, pd.Series], resistant: pd.Series, tested: pd.Series
) -> None:
    """Hold the counts against a percentage beside them, which may show a wrong denominator."""
    stated = _stated_share(layout)
    share = 100 * resistant / tested
    if not (off := abs(share - stated) > _ROUNDING).any():
        return
    # Other outcomes vouch for the total, and a bare "percent" may be that of the susceptible.
    unexplained = off & (abs(100 - share - stated) > _ROUNDING)
    vouched = len(counts) > 1 or _is_stated(layout, tested)
    if not vouched and 2 * unexplained.sum() > (stated > _ROUNDING).sum():
        raise InputError(
            f"Column {stated.name!r} is not the share of {resistant.name!r} in {tested.name!r}: "
            f"{first_rows(stated[off.to_numpy()])}. So {tested.name!r} may count isolates that "
            "were not tested.",
            "Name the number tested with columns={'tested': ...}.",
            code="column",
            role="tested",
        )
    layout.changes.append(
        f"{stated.name!r} disagrees with the counts, which were used, in "
        f"{first_rows(stated[off.to_numpy()])}."
    )


def _stated_share(layout: CountsLayout) -> pd.Series:
    """Return the percentages resistant that stand beside counts; all NaN if none can be read."""
    for part in filter(layout.columns.__contains__, ("percent", "proportion")):
        with suppress(InputError):
            return percentages(layout, part)
    return pd.Series(np.nan, layout.table.index)


def _is_stated(layout: CountsLayout, total: pd.Series) -> bool:
    return "tested" in layout.named or bool(_TESTED.search(header_key(total.name)))


def _blanks_filled(
    layout: CountsLayout, counts: dict[str, pd.Series], tested: pd.Series
) -> pd.Series:
    """Work out a blank count of resistant isolates from the rest of its row.

    A pivot table leaves its zeros blank, and to drop those rows would inflate resistance.
    """
    resistant = counts["resistant"]
    if not (blank := resistant.isna() & (tested > 0)).any():
        return resistant
    # "n/a" is no zero.
    cells = layout.table[layout.columns["resistant"]]
    blank &= cells.astype("string").str.strip().fillna("").eq("").to_numpy(bool)
    stated, rest = _stated_share(layout), tested - sum(own.fillna(0) for own in counts.values())
    known = (stated * tested / 100).round()
    # A percentage that other counts contradict may be that of the susceptible.
    contradicted = (abs(100 * resistant / tested - stated) > _ROUNDING).any()
    known = known.mask(contradicted | (known > rest))
    # With no total of its own, a table that writes its zeros means a blank as unknown.
    if "susceptible" in counts and ("tested" in layout.columns or not (resistant == 0).any()):
        known = known.mask(rest == 0, 0)
    if (filled := blank & known.notna()).any():
        layout.changes.append(
            f"{resistant.name!r} is blank, and was worked out from the rest of the row, in "
            f"{first_rows(known[filled.to_numpy()].astype(int))}."
        )
    return resistant.mask(filled, known)


def _checked_rest(rest: pd.Series, susceptible: pd.Series, tested: pd.Series) -> pd.Series:
    if (over := rest < 0).any():
        raise InputError(
            f"Column {susceptible.name!r} exceeds {tested.name!r}: {first_rows(susceptible[over])}"
            ". Correct these rows."
        )
    return rest


def _agrees(count: pd.Series, percent: pd.Series, tested: pd.Series) -> bool:
    rows = percent.notna() & (tested > 0)
    return bool(rows.any() and (abs(100 * count / tested - percent) < _ROUNDING)[rows].all())


def _count_beside(layout: CountsLayout, percent: pd.Series, tested: pd.Series) -> pd.Series | None:
    """Find, whatever its header, the column of counts that the percentages were rounded from."""
    # Any small number agrees with small percentages, so then its header must suggest a count.
    telling = (percent > 2 * _ROUNDING).any()
    for name, cells in layout.table.items():
        key = header_key(name)
        other = name in layout.columns.values() or kind_of(name) or key.endswith("id")
        if other or not (telling or _COUNT_LIKE.search(key)):
            continue
        try:
            count = parse_numbers(cells, whole=True)
        except InputError:
            continue
        if (count % 1 == 0)[count.notna()].all() and _agrees(count, percent, tested):
            layout.columns["counted"] = name
            layout.remarks.append(f"{name!r} is the count behind {percent.name!r}, and was used.")
            return count
    return None


def percentages(layout: CountsLayout, part: str) -> pd.Series:
    """Return a column of shares, from 0 to 100."""
    cells, signed = layout.table[layout.columns[part]], False
    if not pd.api.types.is_numeric_dtype(cells):
        text = cells.astype("string")
        signed, cells = bool(text.str.endswith("%").any()), text.str.removesuffix("%")
    numbers = parse_numbers(cells)
    most = 1 if part == "proportion" and not signed else 100
    if (bad := (numbers < 0) | (numbers > most)).any():
        raise InputError(
            f"Column {numbers.name!r} must lie between 0 and {most}; found "
            f"{first_rows(numbers[bad])}. Correct these rows."
        )
    # Excel stores a cell that shows 32% as 0.32.
    sure = signed or layout.sure_of_percent or part in (*layout.named, "percent_intermediate")
    if most == 100 and not sure and 0 < numbers.max() <= 1:
        raise InputError(
            f"Column {numbers.name!r} never exceeds 1, so it may hold proportions or percentages. "
            "For proportions of resistant isolates, head it 'proportion'.",
            f"For percentages, write them with a % sign or pass columns={{{part!r}: "
            f"{numbers.name!r}}}.",
            code="percent",
            role=part,
        )
    return numbers * (100 / most)
