"""Rows grouped by columns of integer codes, from 0, with -1 for missing.

Hashing is the slow way to group such codes. Where the possible combinations are few, they index
a table; elsewhere one sort brings them together.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

_ROOM = 4  # slots in a table for each row, beyond which sorting is faster


def cells(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations that occur, in sorted order, and give each one's first row.

    >>> cells([np.array([1, 0, 1, 0]), np.array([5, 7, 5, -1])])
    (array([2, 1, 2, 0]), array([3, 1, 0]))
    """
    sizes, rows = _sizes(columns), len(columns[0])
    span, bits = prod(sizes), rows.bit_length()
    if span << bits >= 2**63:
        if len(columns) == 1:
            _, first, cell = np.unique(columns[0], return_index=True, return_inverse=True)
            return cell, first
        # Numbering only those that occur, a column at a time, keeps the keys within 64 bits.
        left, right = (cells(part)[0] for part in (columns[:-1], columns[-1:]))
        return cells([left * (right.max(initial=0) + 1) + right])
    key = _key(columns, sizes)
    if span <= _ROOM * rows:
        first = np.full(span, rows, np.min_scalar_type(rows))
        np.minimum.at(first, key, np.arange(rows, dtype=first.dtype))
        used = np.flatnonzero(first < rows)
        number = np.empty(span, np.intp)
        number[used] = np.arange(len(used))
        return number.take(key), first[used].astype(np.intp)
    # Sorting keys with their rows' numbers attached is several times as fast as argsort.
    key = np.left_shift(key, bits, dtype=np.int64)
    key |= np.arange(rows)
    key.sort()
    order = key & (2**bits - 1)
    key >>= bits
    opens = np.ones(rows, bool)
    np.not_equal(key[1:], key[:-1], out=opens[1:])
    key[order] = np.cumsum(opens)
    key -= 1
    return key, order.compress(opens)


def combined(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Do as `cells`, but number the combinations as they appear.

    >>> combined([np.array([7, 2, 7])])
    (array([0, 1, 0]), array([0, 1]))
    """
    cell, first = cells(columns)
    order = np.argsort(first, kind="stable")
    number = np.empty_like(order)
    number[order] = np.arange(len(order))
    return number.take(cell), first[order]


def tabulate(columns: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the combinations that occur, sorted and as columns, and the rows that each has.

    >>> tabulate([np.array([1, 0, 1]), np.array([0, -1, 0])])
    ([array([0, 1]), array([-1,  0])], array([1, 2]))
    """
    sizes = _sizes(columns)
    if prod(sizes) > _ROOM * len(columns[0]):
        cell, first = cells(columns)
        return [codes[first].astype(np.intp) for codes in columns], np.bincount(cell)
    counts = np.bincount(_key(columns, sizes))
    used = np.flatnonzero(counts)
    return [codes - 1 for codes in np.unravel_index(used, sizes)], counts[used]


def has_repeats(columns: Sequence[np.ndarray]) -> bool:
    """Tell whether any combination occurs twice.

    >>> has_repeats([np.array([0, 0, 1]), np.array([0, 1, 1])]), has_repeats([np.array([4, 4])])
    (False, True)
    """
    sizes, rows = _sizes(columns), len(columns[0])
    if prod(sizes) > 8 * _ROOM * rows:  # these slots are bytes
        return len(cells(columns)[1]) < rows
    seen = np.zeros(prod(sizes), bool)
    seen.put(_key(columns, sizes), True)
    return bool(np.count_nonzero(seen) < rows)


def _sizes(columns: Sequence[np.ndarray]) -> list[int]:
    return [int(codes.max(initial=0)) + 2 for codes in columns]


def _key(columns: Sequence[np.ndarray], sizes: list[int]) -> np.ndarray:
    """Give each combination its own number, in the narrowest type, which is the fastest."""
    key, offset = columns[0].astype(np.min_scalar_type(-prod(sizes) - 1)), 1
    for codes, size in zip(columns[1:], sizes[1:], strict=True):
        key *= size
        np.add(key, codes, out=key, dtype=key.dtype, casting="unsafe")
        offset = offset * size + 1
    key += offset
    return key
