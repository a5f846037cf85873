"""Columns of labels as integer codes, from 0 and with -1 for missing, by one rule for spelling."""

import re
from collections.abc import Callable, Iterable, Sequence
from math import prod
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.tables.notes import Notes

MISSING = "missing"

# A colon joins the levels of an interaction, and so ends a label.
_CLOSING = re.compile(r"(?<=[^\s.])\s*(\.(?=[\s:,;]|$)|[,;](?=:|$))|(?<=\.)[,;](?=:|$)")
_INITIALS = re.compile(r"(?<![\w.])[^\W\d_](?=\.\w\.)(\.[^\W\d_])+(?!\w|\.[\w.])")
_JOINT = re.compile(r"(?<=[^\W_])_(?=[^\W_])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PUNCTUATION = re.compile(r"[.,;_]")


def spelling(label: object) -> str:
    """Return what all spellings of a label share. That of a missing or blank label is "".

    Case, spacing, full-width letters and the punctuation of prose make no difference. The
    punctuation of codes does, since its place tells them apart.

    >>> [spelling(label) for label in ("ICU", " icu", "I.C.U.", 2017.0, "2017", None)]
    ['icu', 'icu', 'icu', '2017', '2017', '']
    >>> [spelling(label) for label in ("St. Mary_2,", "N39.0", "A-", "1.10")]
    ['st mary 2', 'n39.0', 'a-', '1.10']
    """
    if not isinstance(label, str):
        if pd.isna(label) is True:
            return ""
        if isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer():
            return str(int(label))  # type: ignore[call-overload]
    text = " ".join(normalize("NFKC", str(label)).casefold().split())
    if _PUNCTUATION.search(text):
        text = _INITIALS.sub(lambda found: found[0].replace(".", ""), text)
        text = " ".join(_JOINT.sub(" ", _CLOSING.sub("", text)).split())
    return text


def unaccented(text: str) -> str:
    """Return text in lower case and without accents, to be matched against known words."""
    return _ACCENTS.sub("", normalize("NFKD", text).casefold())


def distinct(values: pd.Series) -> tuple[np.ndarray, list]:
    """Return each row's code and the values that occur, exactly as written."""
    codes, found = _factorized(values)
    return codes, found.tolist()


def as_written(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each row's code and the values. Those of a Categorical may include unused ones."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array.codes, values.dtype.categories
    return _factorized(values)


def by_label(
    values: pd.Series, read: Callable[[Any], object], blank: object = False, dtype: type = bool
) -> np.ndarray:
    """Call `read` once on each value, and give every row its answer; `blank` if it has none.

    >>> by_label(pd.Series(["ICU", None, "ward"]), str.isupper).tolist()
    [True, False, False]
    """
    codes, found = as_written(values)
    return np.array([*map(read, found.tolist()), blank], dtype).take(codes)


def recoded(values: pd.Series, read: Callable[[Any], object]) -> pd.Categorical:
    """Call `read` once on each value that occurs, for its new label. None is missing."""
    codes, found = distinct(values)
    return relabelled(codes, list(map(read, found)))


def _factorized(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, categories = values.array.codes, values.dtype.categories
        used = np.zeros(len(categories) + 1, bool)
        used[codes] = True
        if used[:-1].all():
            return codes, pd.CategoricalIndex(categories, dtype=values.dtype)
    try:
        return pd.factorize(values)
    except TypeError as error:
        raise _not_labels(values, error) from error


def label_codes(
    values: pd.Series, notes: Notes | None = None, *, sort: bool = True
) -> tuple[np.ndarray, pd.Index]:
    """Return each row's code and the labels, each in its commonest spelling. Blanks are missing.

    Unsorted labels are in order of appearance, whatever the column's type.

    >>> codes, labels = label_codes(pd.Series(["ward", "ICU", "icu ", "ICU", " "]))
    >>> codes.tolist(), labels.tolist()
    ([1, 0, 0, 0, -1], ['ICU', 'ward'])
    """
    codes, labels = _factorized(values)
    usual = np.arange(len(labels))
    if getattr(labels, "categories", labels).dtype.kind == "O":
        usual = usual_spellings(labels.tolist(), codes)
    others = np.flatnonzero((usual >= 0) & (usual != np.arange(len(usual))))
    if notes is not None and len(others):
        notes.add(
            f"In {values.name!r}, {listed(labels[others])} joined a group spelled almost the same."
        )
    usual = np.append(usual, -1)
    kept = pd.unique(usual[: len(labels)] if sort else usual[pd.unique(codes)])
    kept = kept[kept >= 0]
    if sort:
        try:
            kept = kept[np.argsort(pd.factorize(labels[kept], sort=True)[0])]
        except TypeError as error:
            raise _not_labels(values, error) from error
    place = np.full(len(usual), -1)
    place[kept], labels = np.arange(len(kept)), labels[kept]
    if labels.dtype.kind == "f" and ((abs(labels) < 2**53) & (labels == labels.round())).all():
        labels = labels.astype(np.int64)  # one missing year turns 2019 into 2019.0
    return place[usual].take(codes), labels


def usual_spellings(
    labels: list,
    codes: np.ndarray,
    key: Callable[[Any], str] = spelling,
    handicap: np.ndarray | int = 0,
) -> np.ndarray:
    """Return for each label the position of its commonest spelling, or -1 if it is blank.

    Labels with one `key` are spellings of one. A `handicap` is taken off each one's rows.
    """
    keys = pd.Series([key(label) or None for label in labels], dtype=object)
    meaning, meanings = pd.factorize(keys)
    if len(meanings) == len(labels):
        return np.arange(len(labels))
    # Ties go by the text, so that the order of the rows never decides.
    text = [str(label) for label in labels]
    untidy = [len(label) - len(label.strip(" .,;")) for label in text]
    ranked = np.lexsort((np.array(text), np.array(untidy), handicap - tally(codes, len(labels))))
    usual = np.empty(len(meanings) + 1, np.intp)
    usual[meaning[ranked[::-1]]] = ranked[::-1]
    usual[-1] = -1
    return usual[meaning]


def _not_labels(values: pd.Series, error: TypeError) -> InputError:
    return InputError(
        f"Column {values.name!r} must hold labels of one kind, such as text ({error})."
    )


def one_spelling(values: pd.Series, notes: Notes | None = None) -> pd.Series:
    """Return a column of text as a Categorical with one spelling of each label."""
    if values.dtype.kind != "O":
        return values
    codes, labels = label_codes(values, notes)
    # A reader's categories are in order of appearance, which must not order the groups.
    tidy = relabelled(codes, labels.tolist())
    if getattr(values.dtype, "ordered", False):
        tidy = tidy.reorder_categories(labels.tolist(), ordered=True)
    return pd.Series(tidy, values.index, name=values.name)


def find_labels(values: pd.Series, known: Iterable[object]) -> np.ndarray:
    """Return each row's position among known labels, in any spelling, or -1.

    >>> find_labels(pd.Series(["2017", "icu.", "ward"]), ["ICU", 2017]).tolist()
    [1, 0, -1]
    """
    # An exact match comes first, since a saved model may know two spellings as two levels.
    exact = {label: i for i, label in enumerate(known)}
    codes, labels = distinct(values)
    places = [exact.get(label, -1) for label in labels]
    if -1 in places:
        alike = {spelling(label): i for label, i in reversed(exact.items())} | {"": -1}
        pairs = zip(places, labels, strict=True)
        places = [i if i >= 0 else alike.get(spelling(label), -1) for i, label in pairs]
    return np.array([*places, -1]).take(codes)


def group_codes(values: pd.Series, notes: Notes | None = None) -> tuple[np.ndarray, pd.Index]:
    """Return codes and sorted labels. Rows without a label form the group "missing"."""
    codes, labels = label_codes(values, notes)
    if (codes < 0).any():
        names = labels.tolist()
        names += [] if MISSING in names else [MISSING]
        codes, labels = np.where(codes < 0, names.index(MISSING), codes), pd.Index(names, dtype="O")
    return codes, labels


def crossed_codes(
    data: pd.DataFrame, columns: list[str], notes: Notes | None = None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's group, and a frame of the groups: the combinations that occur, sorted."""
    if not columns:
        return np.zeros(len(data), np.intp), pd.DataFrame(index=range(1))
    coded = [group_codes(data[column], notes) for column in columns]
    if len(columns) == 1:
        return coded[0][0], pd.DataFrame({columns[0]: coded[0][1]})
    group, first = combinations([codes for codes, _ in coded])
    labels = [labels[codes[first]] for codes, labels in coded]
    return group, pd.DataFrame(dict(zip(columns, labels, strict=True)))


def cluster_codes(values: pd.Series, notes: Notes) -> np.ndarray:
    """Return codes from 0. Rows without a label are never merged: each is its own cluster."""
    codes, labels = label_codes(values, notes, sort=False)
    if lacking := np.count_nonzero(codes < 0):
        notes.add(f"{lacking:,} row(s) have no {values.name!r}; each counts as its own cluster.")
        codes[codes < 0] = len(labels) + np.arange(lacking)
    return codes


def combinations(
    columns: Sequence[np.ndarray], *, sort: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of codes that occur, and give each one's first row.

    >>> combinations([np.array([1, 0, 1, 0]), np.array([5, 7, 5, -1])])
    (array([2, 1, 2, 0]), array([3, 1, 0]))
    """
    sizes = [int(codes.max(initial=0)) + 2 for codes in columns]
    # Hashing is most of the time on millions of rows, and narrow keys hash faster.
    key: np.ndarray = np.zeros(len(columns[0]), np.int32 if prod(sizes) < 2**31 else np.int64)
    span = 1
    for codes, size in zip(columns, sizes, strict=True):
        if span * size >= 2**63:
            key, found = pd.factorize(key, sort=True)
            span = len(found)
        key *= size
        key += codes
        key += 1
        span *= size
    cell, found = pd.factorize(key, sort=sort)
    first = np.full(len(found), len(cell))
    np.minimum.at(first, cell, np.arange(len(cell)))
    return cell, first


def equal_rows(columns: Iterable[pd.Series]) -> tuple[np.ndarray, np.ndarray]:
    """Number the rows by their values as written, and give each number's first row."""
    return combinations([_factorized(column)[0] for column in columns], sort=False)


def constant(label: object, size: int) -> pd.Categorical:
    """Give all rows one label. None is missing."""
    return pd.Categorical([label]).repeat(size)


def relabelled(codes: np.ndarray, labels: list) -> pd.Categorical:
    """Give each code its label. Labels may repeat, and None is missing."""
    positions, names = pd.factorize(np.fromiter(labels, object), sort=True)
    small = np.append(positions, -1).astype(np.min_scalar_type(-len(names) - 1))
    return pd.Categorical.from_codes(small[codes], pd.Index(names.tolist()), validate=False)


def occurrence(codes: np.ndarray) -> np.ndarray:
    """Count, for each row, the earlier rows with the same code."""
    return pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy()


def tally(codes: np.ndarray, size: int) -> np.ndarray:
    """Count the rows that have each of `size` codes; -1 is not counted."""
    return np.bincount(codes[codes >= 0], minlength=size)
