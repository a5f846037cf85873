"""One row per key from rows that are split by age, sex, source or any further column."""

import re

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.numerics.codes import combined
from amrstats.readers.column_names import header_key
from amrstats.tables.labels import distinct, relabelled

_TOTAL = re.compile(
    r"(grand|sub)?totals?|(all|total|both)(ages?|agegroups|sexe?s?|genders|sources|sites|regions|"
    r"patients|hospitals|wards|labs|laboratories|origins|settings|isolates|combined)?|overall|"
    r"combined|btsx|allyears|gesamt|insgesamt|tous|todos|ensemble"
)
# Row numbers and figures worked out from the counts differ between rows without splitting them.
_DERIVED = re.compile(
    r"column\d+|unnamed\d+|x|index|row(id|number)?|pc\d+|ci(\d*|low.*|high.*|lo|hi|upper)|"
    r"(lower|upper).*|.*(percent|proportion|prevalence).*|pct.*|(resistance)?rate|estimate"
)
# Below this many isolates, one row may equal the sum of the others by chance.
_TOO_MANY_FOR_CHANCE = 30


def combine_strata(
    counts: pd.DataFrame, keys: list[str], further: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Drop exact repeats, then use each key's total row, or else the sum of its rows."""
    key, first = _groups(counts, keys)
    if len(first) == len(counts):
        return counts, []
    shared = np.bincount(key)[key] > 1
    rows = counts.loc[shared, ["tested", "resistant"]].reset_index(drop=True)
    rows = rows.assign(key=key[shared], position=np.flatnonzero(shared))
    labels = _splitting_columns(further, first[key])
    names = {f"by{i}": name for i, name in enumerate(labels)}
    by = list(names)
    rows = rows.assign(**{column: labels[name][shared] for column, name in names.items()})

    notes = []
    if len(_groups(rows, ["key", *by])[1]) < len(rows):
        repeats = rows.duplicated(["key", *by, "tested", "resistant"])
        notes.append(f"left out {repeats.sum():,} exact repeat(s) of a row.")
        rows = rows[~repeats]
        clash = rows.duplicated(["key", *by], keep=False)
        if clash.any():
            raise InputError(
                f"{_describe(counts, keys, rows[clash])} give different counts, and no column "
                "tells them apart. Remove the wrong row; or, if they are different isolates, add "
                "a column (such as age or source) that says so, and they will be summed."
            )

    totals = pd.DataFrame({c: _is_total(counts, keys, rows, c, names[c]) for c in by}, rows.index)
    used = _without_overlaps(counts, keys, rows, totals)
    split_by = listed(names.values())
    if len(used) < len(rows):
        notes.append(
            f"used the total rows, and left out {len(rows) - len(used):,} row(s) that are parts "
            f"of them (split by {split_by})."
        )
    group, first = _groups(used, ["key"])
    parts = np.bincount(group)
    if len(several := parts[parts > 1]):
        notes.append(f"summed {several.sum():,} rows, split by {split_by}, into {len(several):,}.")
    sums = {c: np.bincount(group, used[c]).astype("int64") for c in ("tested", "resistant")}
    summed = counts.iloc[used["position"].to_numpy()[first]].assign(**sums)
    return pd.concat([counts[~shared], summed]), notes


def _groups(rows: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Number the groups of columns of categories or whole numbers, and give their first rows."""
    arrays = [rows[column].array for column in columns]
    codes = [a.codes if isinstance(a, pd.Categorical) else np.asarray(a - a.min()) for a in arrays]
    return combined(codes)


def _splitting_columns(further: pd.DataFrame, first: np.ndarray) -> dict[str, pd.Categorical]:
    """Return the columns that differ from each key's `first` row, in one case and spacing."""
    columns = {}
    for name, cells in further.items():
        if _DERIVED.fullmatch(header_key(name)):
            continue
        codes, found = distinct(cells)
        spelled = ["".join(str(label).casefold().split()) for label in found]
        labels = relabelled(np.where(codes < 0, len(found), codes.astype(int)), [*spelled, ""])
        if (labels.codes != labels.codes[first]).any():
            columns[name] = labels
    return columns


def _is_total(
    counts: pd.DataFrame, keys: list[str], rows: pd.DataFrame, column: str, name: str
) -> pd.Series:
    """Mark the labels that say "total", and any whose rows always equal the sum of the rest."""
    labels = rows[column]
    named = labels.isin([v for v in labels.unique() if _TOTAL.fullmatch(header_key(v))])
    others = [c for c in rows if c.startswith("by") and c != column]
    rows = rows[~named]
    group = _groups(rows, ["key", *others])[0] if len(rows) else np.empty(0, int)
    several = np.bincount(group)[group] > 2
    among = rows[several]
    rest = among[["tested", "resistant"]].groupby(group[several]).transform("sum")
    rest -= among[["tested", "resistant"]]
    equal = (rest == among[["tested", "resistant"]]).all(axis=1)
    equal = equal.groupby(among[column], observed=True).all()
    enough = among.groupby(column, observed=True)["tested"].sum() >= _TOO_MANY_FOR_CHANCE
    blank = among[column] == ""
    if (
        blank.any()
        and not equal[""]
        and enough[""]
        and (among["tested"] >= rest["tested"])[blank].all()
    ):
        raise InputError(
            f"Column {name!r} is blank in one of these: {_describe(counts, keys, among)}. That "
            "row could be their total, or further isolates. Write 'Total' or 'Unknown' there."
        )
    return named | labels.isin(equal.index[equal & enough])


def _without_overlaps(
    counts: pd.DataFrame, keys: list[str], rows: pd.DataFrame, totals: pd.DataFrame
) -> pd.DataFrame:
    """Keep the widest rows, and then those that share no isolates with a row already kept.

    Two rows share isolates when they agree in every column in which neither is a total. This
    also keeps a table's totals by age from being added to its totals by sex.
    """
    if not totals.to_numpy().any():
        return rows
    by = totals.columns.to_numpy()
    patterns, which = np.unique(totals.to_numpy(), axis=0, return_inverse=True)
    which = which.ravel()
    kept, has_parts = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    order = np.argsort(-patterns.sum(axis=1), kind="stable")
    for done, narrow in enumerate(order):
        kept[which == narrow] = True
        for wide in order[:done]:
            common = ["key", *by[~(patterns[narrow] | patterns[wide])]]
            cell = _groups(rows, common)[0]
            wholes, parts = kept & (which == wide), which == narrow
            has_parts |= wholes & np.isin(cell, cell[parts])
            kept &= ~(parts & np.isin(cell, cell[wholes]))

    # A total with none of its own parts may still cover rows that differ in a code or comment.
    is_total, used = totals.any(axis=1).to_numpy(), rows[kept]
    lone = (is_total & ~has_parts)[kept]
    plain = used["tested"].where(~is_total[kept], 0).groupby(used["key"]).transform("sum")
    covers = lone & (used["tested"] == plain)
    unclear = lone & (plain > 0) & (used["tested"] > plain)
    if unclear.any():
        doubtful = used[used["key"].isin(used["key"][unclear])]
        raise InputError(
            f"{_describe(counts, keys, doubtful)} hold a total that may or may not include the "
            "others. Keep only the rows that are to be summed."
        )
    return used[is_total[kept] | ~used["key"].isin(used["key"][covers])]


def _describe(counts: pd.DataFrame, keys: list[str], rows: pd.DataFrame) -> str:
    first = counts.iloc[rows.loc[rows["key"] == rows["key"].iloc[0], "position"]]
    numbers = ", ".join(map(str, first.index[:6]))
    return f"Rows {numbers} ({', '.join(map(str, first[keys].iloc[0]))})"
