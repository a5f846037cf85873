"""What patsy does for us: its spelling of names, and its coding of categories.

Its parser and evaluator are left out. They run a formula as Python, cost 50 ms a fit, and fail
on thousands of terms.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import patsy
from patsy.redundancy import pick_contrasts_for_term

from amrstats.errors import InputError

CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")


class _Term(NamedTuple):
    factors: Sequence[str]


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
    for numeric, bucket in buckets.items():
        used: set[object] = set()
        for term in sorted(bucket, key=len):
            result[term] = pick_contrasts_for_term(_Term(term), numeric, used)
    return result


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
