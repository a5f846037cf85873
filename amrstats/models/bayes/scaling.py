"""Standardised columns, on which one default prior is weak whatever the predictors' units."""

from math import prod
from typing import NamedTuple

import numpy as np

from amrstats.models.formula import Design

# A column this closely correlated with an earlier one is its power in all but name, as when
# the square of the year was worked out beforehand.
_ALIKE = 0.9999
_ALIASED = 1e-11


class Scaling(NamedTuple):
    """`matrix @ back` is the standardised design, and `back @ c` its coefficients as written."""

    back: np.ndarray
    base: np.ndarray  # a mask of the columns that carry the constant
    meanings: list[str]  # what a standardised coefficient is the effect of


def standardise(design: Design, matrix: np.ndarray, weights: np.ndarray) -> Scaling:
    """Take from each numeric column what its lower terms explain, and scale what is left.

    Scaling alone would not do. A raw year squared is all but a straight line, and a prior per
    standard deviation of that column would forbid any bend.
    """
    shares, width = weights / weights.sum(), design.width
    back, columns, meanings = np.eye(width), np.array(matrix, order="F"), [""] * width
    numeric = {t: [code for code in t if code not in design.categorical] for t in design.terms}
    base = next((list(design.slices[t]) for t in design.terms if not numeric[t]), [])
    lower = {term: set(base) for term in design.terms}
    for term in design.terms:
        for holder in design.holders(term):
            lower[holder] |= {*design.slices[term]}
    alike, done = _alike(matrix, shares), set(base)

    def size(column: np.ndarray) -> float:
        return float(np.sqrt(shares @ column**2))

    def remove(j: int, others: list[int]) -> None:
        root = np.sqrt(shares)
        for _ in range(2):  # the second pass recovers the digits that a raw year costs
            part = np.linalg.lstsq(columns[:, others] * root[:, None], columns[:, j] * root)[0]
            columns[:, j] -= columns[:, others] @ part
            back[:, j] -= back[:, others] @ part

    for j in base:
        meanings[j] = "at the average row"
    for term in sorted(design.terms, key=lambda term: len(lower[term])):
        own, units = [j for j in design.slices[term] if j not in base], {}
        for j in own:
            low, high = matrix[:, j].min(), matrix[:, j].max()
            remove(j, base)
            if not numeric[term]:
                units[j], meanings[j] = 1.0, "per contrast"
            elif np.isin(matrix[:, j], (low, high)).all():
                # A rare indicator has a small SD, and a prior per SD would be far too wide.
                units[j], meanings[j] = (high - low) or abs(high) or 1.0, "between its two values"
            else:
                others = (lower[term] | {*np.flatnonzero(alike[j]).tolist()}) & done
                meanings[j] = "per SD"
                if others - {*base}:
                    centred, recipe = columns[:, j].copy(), back[:, j].copy()
                    remove(j, sorted(others))
                    if size(columns[:, j]) > _ALIASED * size(centred):
                        meanings[j] = "per SD of what its lower terms leave"
                    else:
                        columns[:, j], back[:, j] = centred, recipe
            done.add(j)
        sizes = {j: size(columns[:, j]) or size(matrix[:, j]) for j in own if j not in units}
        if sizes and len(numeric[term]) < len(term):
            # The slopes of all levels share one unit, so that a rare level's prior is no wider.
            count = prod(design.factors[code].width for code in numeric[term])
            unit = np.sqrt(sum(value**2 for value in sizes.values()) / count)
            if lower[term] == {*base} and len(base) <= 1:
                total = matrix[:, own].sum(axis=1)
                unit = min(unit, size(total - shares @ total) or unit)
            sizes = dict.fromkeys(sizes, float(unit))
        for j, unit in (units | sizes).items():
            columns[:, j] /= unit
            back[:, j] /= unit
    return Scaling(back, np.isin(np.arange(width), base), meanings)


def _alike(matrix: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = matrix - shares @ matrix
    covariance = (centred.T * shares) @ centred
    spread = np.sqrt(covariance.diagonal())
    return np.abs(covariance) > _ALIKE * np.outer(spread, spread)
