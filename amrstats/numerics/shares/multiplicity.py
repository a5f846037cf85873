"""P-values adjusted for the number of tests.

The tests hold these to statsmodels, which is not called here: it takes 0.6 s to import, and its
Holm's method collects garbage, which alone takes ten times as long as a comparison of groups.
"""

import numpy as np

CORRECTIONS = ("bonferroni", "holm", "benjamini-hochberg", "none")


def adjust(p_values: np.ndarray, correction: str) -> np.ndarray:
    """Adjust a family of p-values. A NaN stays NaN, and is not counted in the family.

    >>> adjust(np.array([0.01, np.nan, 0.04]), "bonferroni")
    array([0.02,  nan, 0.08])
    """
    size = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:size]
    p, rank = p_values[order], np.arange(1, size + 1)
    if correction == "bonferroni":
        p = p * size
    elif correction == "holm":
        p = np.maximum.accumulate(p * (size + 1 - rank))
    elif correction == "benjamini-hochberg":
        p = np.minimum.accumulate((p * size / rank)[::-1])[::-1]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(p, 1)
    return adjusted
