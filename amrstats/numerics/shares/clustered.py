"""Tests that groups have one mean, when rows in a cluster are alike."""

import numpy as np
from scipy import special

from amrstats.numerics.shares.contingency import Outcome
from amrstats.numerics.shares.grouped import Shares, pair_codes, satterthwaite_df
from amrstats.numerics.shares.intervals import normal_quantile, share, t_quantile


class ClusteredGroups:
    """Each group's excess over its strata's means, and what each cluster adds to it.

    A cluster may lie within one group, as a hospital in a region, or span several, as a hospital
    over years. Every group needs two clusters or more. `rows.events` may be any totals.
    `df` is each group's `Shares.df`. Where clusters do not vary at all, the p-value is NaN.
    """

    def __init__(self, rows: Shares, stratum: np.ndarray, df: np.ndarray) -> None:
        assert rows.cluster is not None
        self.rows, self.stratum, self.df = rows, stratum, df
        self.cluster = np.unique(rows.cluster, return_inverse=True)[1]
        sizes = rows.by_stratum(stratum, rows.trials)
        self.mix = np.nan_to_num(share(sizes, sizes.sum(1, keepdims=True)))

        means = share(np.bincount(stratum, rows.events), sizes.sum(1))[stratum]
        self.excess = rows.total(rows.events - means * rows.trials)
        self.information = np.diag(rows.n) - sizes.T @ self.mix
        effect = np.linalg.lstsq(self.information, self.excess, rcond=1e-10)[0]
        fitted = means + effect[rows.group] - (self.mix @ effect)[stratum]
        # A group with no events, or only events, shows no spread: use what equal means imply.
        self.fitted = np.where(((rows.k == 0) | (rows.k == rows.n))[rows.group], means, fitted)

        self.unit, self.unit_group = pair_codes(self.cluster, rows.group)
        self.span_groups = bool(self.unit.max() > self.cluster.max())
        leverage = np.bincount(self.unit, rows.trials)[self.unit] / rows.n[rows.group]
        # Residuals are too small by this much, as each cluster pulls its own group's mean.
        self.residual = (rows.events - self.fitted * rows.trials) / np.sqrt(1 - leverage)

    def overall(self) -> Outcome:
        """Rao and Scott's second-order test, with Satterthwaite's degrees of freedom."""
        from scipy import sparse  # slow to import

        by_group, by_stratum = (
            sparse.csr_array((self.residual, (self.cluster, codes)))
            for codes in (self.rows.group, self.stratum)
        )
        parts = by_group - by_stratum @ sparse.csr_array(self.mix)
        inverse = np.linalg.pinv(self.information, rcond=1e-10, hermitian=True)
        effects = inverse @ (parts.T @ parts).toarray()
        trace = np.trace(effects)
        if trace <= 1e-20:
            return Outcome("Rao-Scott F")
        df = trace**2 / np.sum(effects * effects.T)
        df2 = self._df(np.sqrt(np.diag(self.information).clip(0) / self.rows.n**2)[self.rows.group])
        statistic = self.excess @ inverse @ self.excess / trace
        return Outcome("Rao-Scott F", statistic, df, df2, special.fdtrc(df, df2, statistic))

    def contrast(self, x: np.ndarray, level: float) -> tuple[Outcome, float]:
        """Test for a slope in the groups' scores `x`; two groups are scored 1 and 0.

        Also returns how many times wider than for independent isolates an interval must be.
        """
        group, events, trials = self.rows.group, self.rows.events, self.rows.trials
        centred = x[group] - (self.mix @ x)[self.stratum]
        variance = np.sum(np.bincount(self.cluster, centred * self.residual) ** 2)
        if variance <= 1e-20:
            return Outcome("cluster-robust t"), 1.0
        df, t = self._df(centred), x @ self.excess / np.sqrt(variance)
        alone = centred**2 @ (events * (1 - self.fitted) ** 2 + (trials - events) * self.fitted**2)
        widening = np.sqrt(variance / alone) * t_quantile(level, df) / normal_quantile(level)
        p_value = 2 * special.stdtr(df, -abs(t))
        return Outcome("cluster-robust t", t, df, p_value=p_value), max(float(widening), 1.0)

    def _df(self, weight: np.ndarray) -> float:
        """Return Satterthwaite's degrees of freedom for a weighted sum of the rows.

        A group's few clusters may agree by chance, which hides how much rests on them. So the
        groups' variances are taken both as seen and as their clusters' sizes imply.
        """
        # A cluster that spans the groups is still one cluster, and large ones count for most.
        sizes = np.bincount(self.cluster, weight**2 * self.rows.trials)
        leverage = sizes / sizes.sum()
        found = [np.maximum(satterthwaite_df(leverage, np.sum), 1)]
        for values in (self.residual, self.rows.trials):
            variances = np.bincount(self.unit_group, np.bincount(self.unit, weight * values) ** 2)
            found.append(share(variances.sum() ** 2, np.sum(variances**2 / self.df)))
        return float(np.nanmin(found))
