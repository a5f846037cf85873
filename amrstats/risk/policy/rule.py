"""Which drug a policy gives.

With r(d) a patient's risk of resistance to drug d, the gain from a reserve drug is

    g = min of r over the preferred drugs - min of r over the reserve drugs.

A reserve drug is given where g exceeds a threshold. Of all policies that use reserve drugs as
often, this has the least mismatch if the risks are right (the lemma of Neyman and Pearson).
"""

from typing import NamedTuple

import numpy as np

# A drug with no estimate comes after any that has one, and before one that cannot work.
_UNKNOWN = 1 - 1e-9


class Options(NamedTuple):
    """Each row's best preferred and reserve drug, as positions, and the gain from the second."""

    preferred: np.ndarray
    reserve: np.ndarray
    gain: np.ndarray

    @classmethod
    def of(
        cls, risks: np.ndarray, barred: np.ndarray, n_preferred: int, margin: float
    ) -> "Options":
        risks = np.where(barred, 1.0, np.nan_to_num(risks, nan=_UNKNOWN))
        first, second = (_narrowest(part, margin) for part in np.hsplit(risks, [n_preferred]))
        rows, second = np.arange(len(risks)), second + n_preferred
        return cls(first, second, (risks[rows, first] - risks[rows, second]).round(12))

    def chosen(self, threshold: float) -> np.ndarray:
        return np.where(self.gain > threshold, self.reserve, self.preferred)


def _narrowest(risks: np.ndarray, margin: float) -> np.ndarray:
    least = risks.min(axis=1, keepdims=True)
    return ((risks == least) | (risks <= np.minimum(least + margin, 2 * _UNKNOWN - 1))).argmax(
        axis=1
    )


def least_gain(ordered_gains: np.ndarray, share: float) -> float:
    """Return the threshold that at most this share exceed, and never one below 0."""
    if share == 0:
        return np.inf
    above = int(share * len(ordered_gains) + 1e-9)
    return max(float(ordered_gains[-1 - above]), 0.0) if above < len(ordered_gains) else 0.0
