"""Several files of counts as one table, in which no isolate is counted twice."""

import re
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.readers.counts.labels import UNSPECIFIED, parse_labels
from amrstats.readers.counts.parts import LABELS, Part, keys_of
from amrstats.readers.counts.strata import TOTAL, is_total, kind_of, summed
from amrstats.readers.counts.years import without_copied_years
from amrstats.readers.files import naming
from amrstats.tables.labels import distinct, relabelled, spelling

_REVISION = 0.1  # the log ratio by which a later export may change a number tested


def pooled(parts: list[Part]) -> tuple[pd.DataFrame, list[str]]:
    """Return one row for each key, and notes on what was summed and left out."""
    notes = [f"{part.source}: {change}" for part in parts for change in part.layout.changes]
    tables, surveys = [], _surveys(parts)
    for survey in surveys:
        source = survey[0].source if len(survey) == 1 else listed(p.source for p in survey)
        counts, strata = (survey[0].counts, survey[0].strata)
        named = {name for part in survey for name in part.named}
        if len(survey) > 1:
            counts, strata = _as_one_table(survey, notes)
        with naming(source):
            counts, changes = summed(counts, keys_of(counts), strata, named)
        counts, pooled_specimens = _without_pooled_specimens(counts)
        counts, copies = without_copied_years(counts, keys_of(counts))
        notes += [f"{source}: {change}" for change in changes + pooled_specimens + copies]
        tables.append((source, counts))
    if len(tables) > 1:
        counts = _with_datasets(_stacked(tables, notes), surveys, notes)
        counts = _largest(counts, [source for source, _ in tables], [], notes)
    if len(parts) > 1 and "specimen" in counts and "dataset" not in counts:
        notes += _unspecified(counts)
    return counts, notes


def _without_pooled_specimens(counts: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Leave out the specimen "All" wherever its parts are there too."""
    labels = counts["specimen"].cat.categories if "specimen" in counts else []
    if not (totals := [label for label in labels if is_total(spelling(label))]):
        return counts, []
    rows = counts.assign(total=counts["specimen"].isin(totals))
    keys = [key for key in keys_of(counts) if key != "specimen"]
    twice = rows["total"] & ~rows.groupby(keys, observed=True)["total"].transform("all")
    note = f"left out {twice.sum():,} count(s) for {listed(totals)}, which has its parts there."
    return counts[~twice.to_numpy()], [note] if twice.any() else []


def _by_kind(part: Part) -> pd.DataFrame:
    """Name strata by their kind, so that one file's `lab` meets another's `laboratory`."""
    kinds = [kind_of(name) or name for name in part.strata]
    pairs = zip(kinds, part.strata, strict=True)
    return part.strata.set_axis([k if kinds.count(k) == 1 else name for k, name in pairs], axis=1)


def _surveys(parts: list[Part]) -> list[list[Part]]:
    """Group the files that are pieces of one table.

    They are if they name their laboratories, or if each holds its own quarter, sex or the like.
    """
    alike = defaultdict(list)
    for part in parts:
        strata = _by_kind(part)
        sites = [name for name in strata if kind_of(name) == "site"]
        named = sites and all((strata[name] != "").all() for name in sites)
        alike[frozenset(sites if named else strata), bool(named), "dataset" in part.counts].append(
            part
        )
    surveys = []
    for (names, named, _), files in alike.items():
        if named or any(_share_no_label(files, name) for name in names):
            surveys.append(files)
        else:
            surveys += [[part] for part in files]
    return sorted(surveys, key=lambda files: [part is files[0] for part in parts].index(True))


def _share_no_label(files: list[Part], name: str) -> bool:
    labels = [set(_by_kind(part)[name].unique()) for part in files]
    return all("" not in a | b and a.isdisjoint(b) for a, b in combinations(labels, 2))


def _as_one_table(files: list[Part], notes: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    strata = [_by_kind(part) for part in files]
    names = list(dict.fromkeys(name for own in strata for name in own))
    tables = []
    for part, own in zip(files, strata, strict=True):
        # A file that is not split by sex holds both sexes.
        labels = {name: own[name].to_numpy() if name in own else TOTAL for name in names}
        rows = [f"{row} of {part.source}" for row in part.counts.index]
        tables.append((part.source, part.counts.assign(**labels).set_axis(rows)))
    counts = _largest(_stacked(tables, notes), [part.source for part in files], names, notes)
    return counts.drop(columns=names), counts[names].astype("category")


def _stacked(tables: list[tuple[str, pd.DataFrame]], notes: list[str]) -> pd.DataFrame:
    """Return the tables as one, with their numbers as `file` and one spelling of each label."""
    counts = pd.concat([table.assign(file=i) for i, (_, table) in enumerate(tables)])
    counts["iso3"] = relabelled(*distinct(counts["iso3"]))
    for part in (part for part in LABELS if part in counts):
        counts[part], merged = parse_labels(counts[part], part)
        notes += [f"Across files: {note}" for note in merged]
    return counts


def _with_datasets(
    counts: pd.DataFrame, surveys: list[list[Part]], notes: list[str]
) -> pd.DataFrame:
    """Name each row's dataset, unless all are plainly of one source.

    To splice two sources into one series would show their difference as a change over time.
    """
    file, names = counts["file"].to_numpy(), list[str]()
    own = [i for i, (part, *_) in enumerate(surveys) if not part.layout.publisher]
    for i, (part, *_) in enumerate(surveys):
        earlier = (
            names[j]
            for j in own
            if j < i
            and set(surveys[j][0].counts) == set(part.counts)
            and not _disagree(counts[file == j], counts[file == i])
        )
        stem = re.sub(r"\.\w+(\.gz)?$", "", part.source)
        names.append(
            part.layout.publisher or next(earlier, f"{stem} ({i + 1})" if stem in names else stem)
        )
    found = pd.Series(np.array(names, object)[file], counts.index)
    if "dataset" in counts:
        found = counts["dataset"].astype(object).where(counts["dataset"].notna(), found.to_numpy())
    elif len(set(names)) == 1:
        return counts
    else:
        notes.append(
            f"The files are from different sources, kept apart in 'dataset' as "
            f"{listed(dict.fromkeys(names))}. They may hold the same isolates: never sum them."
        )
    return counts.assign(dataset=relabelled(*distinct(found)))


def _disagree(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Tell two sources from two exports of one, which revise few counts and by little."""
    both = first.merge(second, on=keys_of(first))
    far = abs(np.log(both["tested_x"] / both["tested_y"])) > _REVISION
    return len(both) > 1 and far.mean() > 0.5


def _largest(
    counts: pd.DataFrame, sources: list[str], strata: list[str], notes: list[str]
) -> pd.DataFrame:
    """Where files overlap, keep the row with the most isolates."""
    keys, numbers = [*keys_of(counts), *strata], ["tested", "resistant"]
    counts = counts.sort_values("tested", ascending=False, kind="stable")
    best = counts.groupby(keys, sort=False, observed=True)[["file", *numbers]].transform("first")
    lost = counts.duplicated(keys).to_numpy()
    differs = pd.Series((counts[numbers].to_numpy() != best[numbers].to_numpy()).any(axis=1))
    files = [frame["file"].to_numpy()[lost] for frame in (counts, best)]
    for (loser, winner), rows in differs[lost].groupby(files):
        kept = sources[winner]
        notes.append(
            f"{sources[loser]} overlaps {kept} in {len(rows):,} count(s), of which "
            f"{rows.sum():,} differ. Nothing was summed: these were taken from {kept}, which has "
            "at least as many isolates for each."
        )
    return counts[~lost].drop(columns="file")


def _unspecified(counts: pd.DataFrame) -> list[str]:
    unspecified = (counts["specimen"] == UNSPECIFIED).to_numpy()
    if not unspecified.any():
        return []
    keys = [key for key in keys_of(counts) if key != "specimen"]
    also = counts[unspecified].merge(counts[~unspecified], on=keys)
    return [
        f"{unspecified.sum():,} count(s) name no specimen, and are kept apart as "
        f"{UNSPECIFIED!r}. {len(also):,} count(s) with a specimen are for the same country, "
        "year and pair as one of them, and may hold the same isolates."
    ]
