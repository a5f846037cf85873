"""The one fold maker: grouped, balanced by a label, repeated and seeded."""

import numpy as np

from amrstats.errors import InputError


def make_folds(
    rows: int,
    *,
    groups: np.ndarray | None = None,
    balance: np.ndarray | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
) -> np.ndarray:
    """Return the fold of each row, from 0, in an array of shape (repeats, rows).

    Rows of one group share a fold. Groups are shuffled, and each goes where it best evens out
    the rows of each `balance` label; without groups, that is stratified sampling. Labels may be
    of any one sortable type, with none missing.

    >>> make_folds(6, groups=np.array(list("aabbcc")), folds=3).shape
    (1, 6)
    """
    group = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    label = np.zeros(rows, int) if balance is None else np.unique(balance, return_inverse=True)[1]
    n_groups = int(group.max(initial=-1)) + 1
    if not 2 <= folds <= n_groups:
        unit = "rows" if groups is None else "groups"
        raise InputError(
            f"folds={folds} must be at least 2 and at most the number of {unit}, {n_groups}."
        )
    makeups, kind = (np.eye(label.max() + 1), label) if groups is None else _makeups(group, label)
    rng = np.random.default_rng(seed)
    return np.array([_deal(makeups, kind, folds, rng)[group] for _ in range(repeats)])


def _makeups(group: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct counts of rows per label, and which of them each group has."""
    labels = label.max() + 1
    counts = np.bincount(group * labels + label, minlength=(group.max() + 1) * labels)
    makeups, kind = np.unique(counts.reshape(-1, labels), axis=0, return_inverse=True)
    return makeups, kind.ravel()


def _deal(
    makeups: np.ndarray, kind: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    # Groups of one make-up are dealt round like cards; only those left over need a choice.
    order = rng.permutation(len(kind))
    order = order[np.argsort(kind[order], kind="stable")]
    alike = np.bincount(kind)
    place = np.arange(len(kind)) - np.repeat(np.cumsum(alike) - alike, alike)
    fold = np.empty(len(kind), int)
    fold[order] = place % folds
    left_over = order[place >= np.repeat(alike - alike % folds, alike)]
    shares = makeups / (alike @ makeups)
    load = np.zeros((folds, makeups.shape[1]))
    for group in rng.permutation(left_over):
        best = np.lexsort((load.sum(axis=1), load @ shares[kind[group]]))[0]
        load[best] += makeups[kind[group]]
        fold[group] = best
    return fold
