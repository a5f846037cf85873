"""What patsy does for us: its spelling of names, and its coding of categories.

The formula's parser and interpreter are our own. patsy's run a formula as Python, cost 50 ms a
fit, and fail on thousands of terms.
"""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import patsy

from amrstats.errors import InputError

CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")


def spelled(code: str) -> str:
    """Space an expression as patsy's column names do."""
    return code if code.isidentifier() else patsy.EvalFactor(code).name()


def pieces(
    terms: Sequence[tuple[str, ...]], categorical: Collection[str]
) -> dict[tuple[str, ...], list[dict[str, bool]]]:
    """Put terms in patsy's order, and split each into pieces that repeat no earlier column.

    A piece maps its categorical factors to whether they keep all their levels.
    """
    buckets: dict[frozenset[str], list[tuple[str, ...]]] = {frozenset(): []}
    for term in terms:
        buckets.setdefault(frozenset(f for f in term if f not in categorical), []).append(term)
    result = {}
    for bucket in buckets.values():
        spanned: set[frozenset[str]] = set()
        for term in sorted(bucket, key=len):
            factors = [code for code in term if code in categorical]
            sizes = range(len(factors) + 1)
            margins = [margin for size in sizes for margin in combinations(factors, size)]
            lacking = [margin for margin in margins if frozenset(margin) not in spanned]
            spanned.update(map(frozenset, lacking))
            result[term] = _merged([dict.fromkeys(margin, False) for margin in lacking])
    return result


def _merged(found: list[dict[str, bool]]) -> list[dict[str, bool]]:
    """A piece, and the same piece times a factor's contrasts, make that factor with all levels."""
    for (i, small), (j, large) in combinations(enumerate(found), 2):
        if len(large) == len(small) + 1 and small.items() <= large.items():
            found[j] = {code: small.get(code, True) for code in large}
            return _merged(found[:i] + found[i + 1 :])
    return found


def contrast(
    kind: str, reference: Any, levels: list[Any], full: bool
) -> tuple[np.ndarray, list[str]]:
    """Return a row of columns for each level, and the columns' suffixes."""
    if kind not in CONTRASTS:
        raise InputError(f"The contrast {kind!r} is unknown.")
    coder = getattr(patsy, kind)(*([] if reference is None else [reference]))
    try:
        coded = coder.code_with_intercept(levels) if full else coder.code_without_intercept(levels)
    except patsy.PatsyError as error:
        raise InputError(f"The contrast {kind!r} does not fit its levels: {error}.") from None
    return coded.matrix, coded.column_suffixes


def cubic_regression_spline(
    x: np.ndarray, knots: Sequence[float], constraints: Sequence[float] | None = None
) -> np.ndarray:
    ends = {"lower_bound": knots[0], "upper_bound": knots[-1]}
    return np.asarray(patsy.cr(x, knots=knots[1:-1], constraints=constraints, **ends))
