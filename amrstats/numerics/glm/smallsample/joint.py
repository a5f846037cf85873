"""An F test that several coefficients are 0, from the corrected covariance."""

import numpy as np

from amrstats.numerics.glm.basis import orthonormal_basis
from amrstats.numerics.glm.regression import Estimate, Problem
from amrstats.numerics.glm.smallsample import Clusters, Combination, Correction, widen
from amrstats.numerics.glm.smallsample.working import compact


def joint_test(
    inner: Problem,
    outer: Problem,
    large: Estimate,
    correction: Correction,
    loss: float,
) -> tuple[float, float]:
    """Return F and its denominator's df, for a smaller model of the mean within a larger.

    The df are the harmonic mean of those along the hypothesis's axes. A sandwich estimates a whole
    matrix, so there the reference is Hotelling's (Pustejovsky and Tipton, 2018).
    """
    basis = orthonormal_basis(outer.design)
    kept = basis.columns.T @ orthonormal_basis(inner.design).columns
    tested = np.linalg.qr(kept, mode="complete")[0][:, kept.shape[1] :].T
    rows, q = tested @ basis.forward, len(tested)
    values = rows @ large.coef + tested @ (basis.columns.T @ (outer.offset - inner.offset))
    if np.abs(rows @ large.diverging).max(initial=0) > 1e-5:
        # Wald's statistic is 0 under separation, so the likelihood ratio is read as F.
        if isinstance(correction, Clusters):
            return np.nan, correction.least_df
        df = min(correction.least_df, 1e12)
        return df * np.expm1(min(loss / (df + q + 1), 500)) / q, df
    # Axes on which the errors are independent, with the correction and without it.
    plain = correction.plain if isinstance(correction, Clusters) else large.coef_root
    white = np.linalg.pinv(compact(rows @ plain))
    rows, values = white @ rows, white @ values
    added = large.coef_root if isinstance(correction, Clusters) else correction.added_root
    axes = np.linalg.eigh((rows @ added) @ (rows @ added).T)[1].T
    rows, values = axes @ rows, axes @ values
    se, each = widen(correction, Combination(rows), ((rows @ large.coef_root) ** 2).sum(axis=1))
    df = 1 / max(np.mean(1 / each), 1e-12)
    f_value = float(np.mean((values / np.maximum(se, 1e-100)) ** 2))
    if not isinstance(correction, Clusters) or df > 1e6:
        return f_value, df
    return (f_value * (df - q + 1) / df, df - q + 1) if df > q - 1 else (np.nan, np.nan)
