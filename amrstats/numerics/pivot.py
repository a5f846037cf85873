"""A generalised confidence interval for an estimate whose variance rests on an uncertain rho.

At the true rho, Pearson's statistic Q(rho) is chi-squared on the residual degrees of freedom
(Viechtbauer, 2007). So each quantile of that distribution stands for one rho, and for one variance
V of the estimate. Its error is then a mixture of normals (Weerahandi, 1993), and limits lie at the
h for which

    mean of 2 Phi(-h / sqrt(V)) = 0.05

With rows of one size this is the t interval. It is wider where a few large rows set the estimate,
and only small ones are left to show rho. Satterthwaite's degrees of freedom then reject a true
null up to 22% of the time.
"""

import numpy as np
from scipy import special

# The quantiles' normal scores. Low quantiles stand for large rhos, and matter most.
_SCORES = np.linspace(2.4, -3.2, 15)
_MASSES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def chi_squares(df: np.ndarray | float) -> np.ndarray:
    """Return the quantiles, falling along a new first axis."""
    return special.chdtri(df, special.ndtr(-_SCORES).reshape(-1, *[1] * np.ndim(df)))


def matched_error(variances: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    """Return the standard error whose t interval is the mixture's, given V at each quantile.

    >>> round(float(matched_error(4 * 3 / chi_squares(3), 3)), 6)
    2.0
    """
    return _half_width(variances) / _half_width(df / chi_squares(df))


def _half_width(variances: np.ndarray) -> np.ndarray:
    """The tail is convex in h, so Newton's method climbs to the root from 0 and never passes it."""
    scales = 1 / np.sqrt(np.maximum(np.moveaxis(variances, 0, -1), 1e-200))
    half = np.zeros(scales.shape[:-1])
    for _ in range(40):
        z = half[..., None] * scales
        excess = 2 * special.ndtr(-z) @ _MASSES - 0.05
        if not (excess > 1e-10).any():
            break
        half = half + excess / ((np.exp(-(z**2) / 2) * scales) @ _MASSES * np.sqrt(2 / np.pi))
    return half
