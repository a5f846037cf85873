"""Several datasets side by side: one label for each indicator, and the isolates that came twice."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, listed
from amrstats.readers.counts.indicators import BLOOD, MRSA, indicator, pathogen_key, specimen_key
from amrstats.readers.counts.labels import UNSPECIFIED
from amrstats.readers.counts.parts import keys_of
from amrstats.tables.labels import combinations, distinct, equal_rows, find_labels, recoded

# One publisher may drop a few isolates that another keeps, and round shares to whole percentages.
_TESTED_WITHIN = 0.02
_SHARE_WITHIN = 0.01


def reference_of(counts: pd.DataFrame, reference: str | None = None) -> str | None:
    """Return the dataset so named or, by default, that with the most countries."""
    if "dataset" not in counts:
        return None
    sizes = counts.groupby("dataset", observed=True)["iso3"].agg(["nunique", "size"])
    names = sizes.sort_values(["nunique", "size"], ascending=False, kind="stable").index
    if reference is None:
        return names[0]
    if (place := find_labels(pd.Series([reference]), names)[0]) < 0:
        check_choice("reference", reference, names)
    return names[place]


def one_label_each(
    counts: pd.DataFrame, notes: list[str], reference: str | None = None
) -> pd.DataFrame:
    """Put each indicator of tidy counts under one of the user's labels, the reference's if it can.

    Labels that one dataset measures side by side are different things, and stay apart. The tests
    for MRSA are the exception: of those, the count with the most isolates is kept.
    """
    reference = reference_of(counts, reference)
    counts = _with_blood(counts, notes)
    first = counts["dataset"] == reference if reference else pd.Series(True, counts.index)
    keys = keys_of(counts)

    def relabel(part: str, by: list[str], key: Callable[..., object]) -> None:
        cell, example = _cells(counts, by)
        rows = counts.iloc[example][by].assign(
            first=np.bincount(cell, first), uses=np.bincount(cell)
        )
        meanings = pd.Series([key(*labels) for labels in rows[by].to_numpy()], dtype=object)
        group = pd.factorize(meanings)[0]
        beside = counts.assign(**{part: group[cell]}).duplicated(keys).to_numpy()
        apart = np.isin(group, group[cell[beside]]) & [MRSA not in m for m in meanings]
        ranked = np.lexsort((-rows["uses"], -rows["first"]))
        best = ranked[np.unique(group[ranked], return_index=True)[1]]
        own = rows[part].to_numpy(object)
        chosen = np.where(apart, own, own[best[group]])
        for usual in dict.fromkeys(chosen[chosen != own]):
            others = dict.fromkeys(own[(chosen == usual) & (chosen != own)])
            notes.append(f"{listed(others)} and {usual!r} are taken as one, under the last name.")
        counts[part] = pd.array(chosen, counts[part].dtype).take(cell)

    if "specimen" in counts:
        relabel("specimen", ["specimen"], lambda label: (specimen_key(label),))
    relabel("pathogen", ["pathogen"], lambda label: (pathogen_key(label),))
    relabel("antibiotic", ["pathogen", "antibiotic"], lambda *pair: (pair[0], indicator(*pair)[1]))
    if (
        lesser := counts.sort_values("tested", ascending=False, kind="stable").duplicated(keys)
    ).any():
        notes.append(
            f"Left out {lesser.sum():,} count(s) of MRSA that another test of more isolates gives."
        )
        counts = counts[~lesser.sort_index()]
    return counts.reset_index(drop=True)


def _with_blood(counts: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A dataset that names no specimen is of invasive isolates, as the large ones are."""
    counts = counts.reset_index(drop=True)
    if not {"dataset", "specimen"} <= set(counts):
        return counts
    blood = [label for label in counts["specimen"].unique() if specimen_key(label) == BLOOD]
    unnamed = (counts["specimen"] == UNSPECIFIED).groupby(counts["dataset"]).transform("all")
    if not blood or not unnamed.any():
        return counts
    pathogen = pd.Series(recoded(counts["pathogen"], pathogen_key))
    elsewhere = set(pathogen[~unnamed]) - set(pathogen[counts["specimen"].isin(blood)])
    counts.loc[unnamed & ~pathogen.isin(elsewhere), "specimen"] = blood[0]
    notes.append(
        f"The counts of {listed(counts['dataset'][unnamed].unique())} name no specimen, and are "
        f"taken as {blood[0]!r}. If they are not of invasive isolates, give them a specimen."
    )
    return counts


def _cells(counts: pd.DataFrame, by: list[str]) -> tuple[np.ndarray, np.ndarray]:
    return equal_rows(counts[name] for name in by if name in counts)


def _drugs(counts: pd.DataFrame) -> pd.DataFrame:
    """Return each row's pair and class as numbers, and mark classes and unknown labels."""
    pair, example = _cells(counts, ["specimen", "pathogen", "antibiotic"])
    found = [
        indicator(*labels) for labels in counts.iloc[example][["pathogen", "antibiotic"]].to_numpy()
    ]
    classes = pd.factorize(pd.Series([one.drug_class for one in found]))[0]
    is_class = np.array([one.antibiotic == one.drug_class for one in found])
    unknown = np.array([not one.is_known for one in found])
    return pd.DataFrame(
        {"pair": pair, "class": classes[pair], "is_class": is_class[pair], "unknown": unknown[pair]}
    )


def counterparts(counts: pd.DataFrame) -> pd.DataFrame:
    """Match rows across datasets: of one country, year and indicator, or of a class and its drug.

    `row` and `other` are positions, each match standing in both orders. `same` tells whether the
    two are, by their numbers, the same isolates.
    """
    if "dataset" not in counts:
        return pd.DataFrame({"row": [], "other": [], "same": []}).astype(
            {"row": int, "other": int, "same": bool}
        )
    rows = _drugs(counts).assign(
        row=np.arange(len(counts)),
        cell=_cells(counts, ["iso3", "year", "specimen", "pathogen"])[0],
        dataset=distinct(counts["dataset"])[0],
    )
    by_pair = rows.merge(rows, on=["cell", "pair"], suffixes=("", "_other"))
    by_class = rows.merge(rows[rows["is_class"]], on=["cell", "class"], suffixes=("", "_other"))
    by_class = by_class[~by_class["is_class"]]
    swapped = by_class.rename(columns={"row": "row_other", "row_other": "row"})
    both = pd.concat([by_pair, by_class, swapped]).query("dataset != dataset_other")
    row, other = both["row"].to_numpy(), both["row_other"].to_numpy()
    tested = counts["tested"].to_numpy()
    share, fewer = counts["resistant"].to_numpy() / tested, np.minimum(tested[row], tested[other])
    same = (abs(tested[row] - tested[other]) <= _TESTED_WITHIN * fewer) & (
        abs(share[row] - share[other]) <= _SHARE_WITHIN
    )
    return pd.DataFrame({"row": row, "other": other, "same": same})


def repeated_rows(counts: pd.DataFrame, reference: str | None = None) -> np.ndarray:
    """Return for each row the position of the row whose isolates it repeats, or -1.

    A row repeats another of its country, year and pathogen if it is the same count in another
    dataset, an equal count for a drug of its class, or part of a whole series that is equal. The
    original is the reference's, then a known label's, then that of the pair with the most rows,
    then a drug's.
    """
    rows = _drugs(counts)
    reference = reference_of(counts, reference)
    foreign = counts["dataset"].to_numpy() != reference if reference else np.zeros(len(rows), bool)
    uses = np.bincount(rows["pair"])[rows["pair"]]
    order = np.lexsort((rows["pair"], rows["is_class"], -uses, rows["unknown"], foreign))
    rank = np.argsort(order)

    equal = _cells(counts, ["iso3", "year", "specimen", "pathogen", "tested", "resistant"])[0]
    telling = (counts["resistant"] % counts["tested"] > 0).to_numpy()
    groups = [combinations([equal, rows["class"].to_numpy()])[0]]
    # Chance can make two drugs' counts equal in one row, but hardly in a country's or a pair's all.
    digest = pd.Series(pd.util.hash_array(equal))
    for by, least in [(["dataset", "iso3"], 2), (["dataset"], 3)]:
        series = _cells(counts, [*by, "specimen", "pathogen", "antibiotic"])[0]
        whole = distinct(digest.groupby(series).transform("sum"))[0]
        long = np.bincount(series, telling)[series] >= least
        groups.append(combinations([equal, np.where(long, whole, len(rows) + series)])[0])

    origin = np.min([pd.Series(rank).groupby(group).transform("min") for group in groups], axis=0)
    twice = counterparts(counts).query("same")
    np.minimum.at(origin, twice["row"], rank[twice["other"]])
    origin = order[origin]
    while (origin[origin] != origin).any():
        origin = origin[origin]
    return np.where(origin == np.arange(len(origin)), -1, origin)
