"""The result of `bbglm` and `logistic`."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.checks import check_choice, check_level
from amrstats.errors import InputError
from amrstats.models.fits import Fit, Totals, check_coverage, rows_of
from amrstats.models.specification import Rows, Sample, Specification
from amrstats.models.summary import Summary, summarise
from amrstats.numerics.glm.averages import average_on_link
from amrstats.numerics.glm.basis import undetermined
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.predictive import count_interval, mean_interval, prevalence_interval
from amrstats.numerics.glm.regression import Estimate, Problem, fit, moved
from amrstats.numerics.glm.smallsample import (
    Combination,
    Components,
    Correction,
    NewRows,
    allow_for_rho,
    coefficient_errors,
    profiles,
    t_quantile,
    two_sided,
    widen,
)
from amrstats.numerics.shares.intervals import normal_quantile
from amrstats.parallel import one_thread
from amrstats.storage import PathLike

_BOUNDS: dict[str, Any] = {
    "confidence": mean_interval,
    "prevalence": prevalence_interval,
    "count": count_interval,
}
INFERENCE = ("auto", "asymptotic")


class Regression(Fit):
    """A beta-binomial or binomial regression, fitted by maximum likelihood.

    Attributes
    ----------
    params, bse, tvalues, pvalues : pandas.Series
        For the mean, by patsy's column names. An aliased coefficient is NaN, and a separated
        one infinite.
    df : pandas.Series
        The degrees of freedom of each coefficient's t reference; infinite for the normal.
    llf, aic, bic, nobs, n_params, converged
        The log-likelihood includes the binomial coefficients.
    notes : list of str
        What should be known about the fit; each is also in `summary()`.
    path : pandas.DataFrame or None
        The terms that `step` dropped.

    Examples
    --------
    >>> fit = amr.logistic("resistant ~ 1", pd.DataFrame({"resistant": [0, 0, 0, 1]}))
    >>> isinstance(fit, amr.Regression), fit.params.round(2).to_dict()
    (True, {'Intercept': -1.1})
    """

    def __init__(
        self,
        spec: Specification,
        estimate: Estimate,
        totals: Totals,
        *,
        tempered: tuple[np.ndarray, np.ndarray],
        notes: list[str],
        inference: str = "asymptotic",
        correction: Correction | None = None,
        sample: Sample | None = None,
        path: pd.DataFrame | None = None,
    ) -> None:
        super().__init__(spec, totals, sample)
        self.estimate, self.tempered, self.notes, self.path = estimate, tempered, notes, path
        self.inference, self.correction = inference, correction
        self.llf, self.aic, self.converged = estimate.llf, estimate.aic, estimate.converged
        count = float(estimate.n_params)
        self.n_params = int(count) if count.is_integer() else count
        self.bic = float(count * np.log(totals.rows) - 2 * self.llf)
        self.df_resid = self.nobs - self.n_params

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @cached_property
    def _wald(self) -> np.ndarray:
        """Each coefficient's estimate, standard error, their ratio, and degrees of freedom."""
        estimate = self.estimate
        se, df = coefficient_errors(estimate, self.correction)
        values = np.array([estimate.coef, se])
        infinite = np.copysign(np.inf, [estimate.heading, np.ones(len(estimate.coef))])
        values = np.where(estimate.aliased, np.nan, np.where(estimate.separated, infinite, values))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array(
                [*values, values[0] / values[1], np.where(estimate.aliased, np.nan, df)]
            )

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self.spec.mean.names, copy=True)

    @property
    def params(self) -> pd.Series:
        return self._series(self._wald[0])

    @property
    def bse(self) -> pd.Series:
        return self._series(self._wald[1])

    @property
    def tvalues(self) -> pd.Series:
        return self._series(self._wald[2])

    @property
    def df(self) -> pd.Series:
        return self._series(self._wald[3])

    @property
    def pvalues(self) -> pd.Series:
        """Wald's; by the likelihood ratio under Firth's correction, and for a separated term."""
        return self._series(self._p_values())

    def _p_values(self) -> np.ndarray:
        return np.where(self._profiled, self.profile[:, 2], two_sided(*self._wald[2:]))

    @property
    def aliased(self) -> list[str]:
        return self.params.index[self.estimate.aliased].tolist()

    @property
    def separated(self) -> list[str]:
        return self.params.index[self.estimate.separated].tolist()

    @property
    def boundary(self) -> bool:
        """Whether rho is at 0 or 1 in some rows, or the random intercept's SD at 0."""
        return bool(self.estimate.flat.size) or self.re_sd == 0

    @property
    def re_sd(self) -> float | None:
        return None if self.spec.group is None else self.estimate.sd

    @property
    def random_effects(self) -> pd.Series | None:
        """Each group's predicted departure, on the link scale."""
        if self.estimate.effects is None:
            return None
        levels = pd.Index(self.spec.group_levels, name=self.spec.group)
        return pd.Series(self.estimate.effects.mode, levels, name="effect", copy=True)

    @property
    def llf_penalized(self) -> float:
        """What was maximised, under Firth's correction or a ridge."""
        return self.llf - self.estimate.penalty

    def cov_params(self) -> pd.DataFrame:
        finite = np.isfinite(self.params.to_numpy())
        covariance = self.estimate.covariance
        if isinstance(self.correction, Components):
            covariance += self.correction.added_root @ self.correction.added_root.T
        np.fill_diagonal(covariance, self._wald[1] ** 2)
        covariance = np.where(np.outer(finite, finite), covariance, np.nan)
        return pd.DataFrame(covariance, self.spec.mean.names, self.spec.mean.names)

    def conf_int(
        self, level: float = 0.95, *, method: str = "auto", data: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Return `lower` and `upper` for each coefficient, by "wald" or "profile".

        "auto" profiles under Firth's correction and for separated terms, where Wald's fails.
        """
        limits = self._coefficient_limits(level, method, data)
        return pd.DataFrame(limits, self.spec.mean.names, ["lower", "upper"])

    def _coefficient_limits(
        self, level: float, method: str, data: pd.DataFrame | None
    ) -> np.ndarray:
        check_coverage(level)
        check_choice("method", method, ("auto", "wald", "profile"))
        if method == "profile" and self.spec.cluster is not None:
            raise InputError('A profile ignores clusters. Use method="wald".')
        half = t_quantile(self._wald[3], level) * self._wald[1]
        limits = self.estimate.coef[:, None] + np.outer(half, [-1, 1])
        chosen = {"auto": self._profiled, "profile": ~self.estimate.aliased}.get(method)
        if method == "auto" and level == 0.95:
            limits[chosen] = self.profile[chosen, :2]
        elif chosen is not None and chosen.any():
            limits[chosen] = self._profiles(chosen, level, data)[chosen, :2]
        return limits

    @property
    def _profiled(self) -> np.ndarray:
        wanted = self.estimate.separated | self.spec.firth
        return wanted & ~self.estimate.aliased & (self.spec.cluster is None and self.converged)

    @cached_property
    def profile(self) -> np.ndarray:
        """The 95% limits and p-value of each coefficient that is profiled by default."""
        if not self._profiled.any():
            return np.full((len(self.estimate.coef), 3), np.nan)
        return self._profiles(self._profiled, 0.95, None)

    def _profiles(self, chosen: np.ndarray, level: float, data: pd.DataFrame | None) -> np.ndarray:
        with one_thread():
            return profiles(
                self.sample(data).problem, self.estimate, self.correction, chosen, level
            )

    def tidy(
        self,
        *,
        level: float = 0.95,
        exponentiate: bool = False,
        component: str = "mean",
        data: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Return `term`, `estimate`, `std_error`, `statistic`, `p_value`, `lower` and `upper`.

        `exponentiate=True` turns the estimate and limits into odds ratios (hazard ratios for
        cloglog). `component="dispersion"` gives the coefficients of logit(rho). A loaded fit
        needs `data` to profile at another level.
        """
        check_choice("component", component, ("mean", "dispersion"))
        if exponentiate and self.spec.link == "probit":
            raise InputError('Probit coefficients give no odds ratios. Fit with link="logit".')
        if component == "mean":
            names, (estimate, se, z, _), p = self.spec.mean.names, self._wald, self._p_values()
            lower, upper = self._coefficient_limits(level, "auto", data).T
        else:
            check_level(level)
            names, (estimate, se) = self.spec.dispersion.names, self._dispersion_coefficients()
            df = np.inf if self.correction is None else self.correction.least_df
            z, half = estimate / se, t_quantile(df, level) * se
            p, lower, upper = two_sided(z, df), estimate - half, estimate + half
        if exponentiate:
            with np.errstate(over="ignore"):
                estimate, lower, upper = np.exp([estimate, lower, upper])
        columns = {"term": names, "estimate": estimate, "std_error": se, "statistic": z}
        return pd.DataFrame(columns | {"p_value": p, "lower": lower, "upper": upper})

    def _dispersion_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        estimate, coef = self.estimate, self.estimate.dispersion_coef
        se = np.linalg.norm(estimate.root[len(estimate.coef) :][: len(coef)], axis=1)
        flat = np.abs(estimate.flat).sum(axis=1) > 1e-8 * np.abs(estimate.flat).max(initial=0)
        limit = np.where(np.abs(coef) > 10, np.copysign(np.inf, coef), np.nan)
        coef = np.where(flat, limit, np.where(se == 0, np.nan, coef))
        return coef, np.where(np.isfinite(coef), se, np.nan)

    def glance(self) -> pd.DataFrame:
        """Return the fit's statistics as one row."""
        names = "nobs", "n_params", "df_resid", "llf", "aic", "bic"
        row = {name: getattr(self, name) for name in names}
        row["rho"], row["phi"] = (
            (np.nan,) * 2 if self.spec.dispersion.factors else (self.rho, self.phi)
        )
        row["re_sd"] = np.nan if self.re_sd is None else self.re_sd
        return pd.DataFrame([row | {"boundary": self.boundary, "converged": self.converged}])

    def summary(self) -> Summary:
        """Return the fit as text, which a notebook shows as a table."""
        return summarise(self)

    def save(self, path: PathLike, *, groups: bool = False) -> None:
        """Write the fit, without its rows, for `amr.load`.

        No label of a random term's groups is written unless `groups` is True. Places are known
        again by a digest of the label. Groups that may be people lose their effects too, and are
        predicted as new.
        """
        from amrstats.models.saving import to_saved

        to_saved(self, groups).write(path)

    def linear(self, rows: Rows) -> np.ndarray:
        return linear_predictor(self.estimate, rows)

    def _limits(
        self, new: pd.DataFrame, rows: Rows, interval: str, trials: np.ndarray | None, level: float
    ) -> np.ndarray:
        eta, link = self.linear(rows), self.spec.link
        centre, loadings, variance = self._expansion(rows)
        variance = np.einsum("ij,ij->i", loadings, loadings) + variance[rows.groups]
        each = self._combination(rows)
        se, df = widen(self.correction, each, variance)
        arrays = [centre + 0 * eta, se, t_quantile(df, level)]
        if interval != "confidence":
            rho, z = self._rho(new, 1.0)[rows.complete], arrays.pop()
            if isinstance(self.correction, Components):
                cells = self._dispersion_design(new)[rows.complete]
                row = NewRows(centre, rho, cells, trials, link)
                rho, z = allow_for_rho(self.correction, each, variance, row, level)
            arrays += [rho, z]
        if trials is not None:
            arrays.insert(3, trials)
        known, limits = np.isfinite(arrays).all(axis=0), np.full((2, len(eta)), np.nan)
        *given, z = (array[known] for array in arrays)
        lower, upper = _BOUNDS[interval](*given, link, z)
        # A separated row's interval runs to 0 or 1.
        shift = (eta - centre)[known]
        limits[:, known] = np.where(shift < -1, 0, lower), np.where(shift > 1, 1, upper)
        return limits

    def _combination(self, rows: Rows) -> Combination:
        if self.estimate.effects is None or self.correction is None:
            return Combination(rows.design)
        seen = np.flatnonzero(rows.groups >= 0)
        shape = len(rows.groups), len(self.estimate.effects.mode)
        known = sparse.csr_array((np.ones(len(seen)), (seen, rows.groups[seen])), shape)
        return Combination(rows.design, known, [1.0 * (rows.groups < 0)[:, None, None]])

    def _expansion(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the predictors, their slopes in independent errors, and the groups' variances."""
        estimate, (coef, root) = self.estimate, self.tempered
        centre, loadings = self.linear(rows), rows.design @ estimate.coef_root
        variance = np.array([estimate.sd**2])
        if estimate.effects is not None:
            known = rows.groups >= 0
            loadings[known] += estimate.effects.slope[rows.groups[known]]
            variance = np.append(estimate.effects.variance, variance)
        if root.size:
            separated = moved(rows.design, estimate.diverging)
            centre = centre + separated * (rows.design @ (coef - estimate.coef))
            loadings = np.hstack([loadings, rows.design @ root])
        return centre, loadings, variance

    def average(self, rows: Rows, weights: np.ndarray, level: float) -> tuple[float, float, float]:
        link, shares = LINKS[self.spec.link], weights / weights.sum()
        centre, loadings, variance = self._expansion(rows)
        known, z = rows.groups >= 0, normal_quantile(level)
        unseen = np.where(known, -1, np.unique(rows.keys, return_inverse=True)[1])
        average = partial(
            average_on_link, shares=shares, groups=unseen, sd=self.estimate.sd, link=link, z=z
        )
        middle, reach, slopes, by_sd = average(centre)
        errors, root = slopes @ loadings, self.estimate.root
        errors[: root.shape[1]] += by_sd * root[-1]
        by_group = np.bincount(rows.groups[known], slopes[known], len(variance))
        # The delta method, on the link scale so that the limits stay within 0 and 1.
        se = np.sqrt(errors @ errors + variance @ by_group**2)
        by_unseen = np.bincount(unseen[~known], slopes[~known]) @ np.bincount(
            unseen[~known], slopes[~known]
        )
        each = self._combination(rows)
        whole = Combination(slopes[None] @ rows.design)
        if each.known is not None:
            whole = Combination(
                whole.fixed,
                sparse.csr_array(slopes[None]) @ each.known,
                [np.full((1, 1, 1), by_unseen)],
            )
        linear = np.array([se**2 + by_unseen * self.estimate.sd**2])
        wider, df = widen(self.correction, whole, linear)
        factor = t_quantile(df, level) * wider / (z * np.sqrt(linear + 1e-300))
        lower, upper = link.inverse(middle + factor * np.hypot(z * se, reach) * [-1, 1])
        eta = self.linear(rows)
        if self.re_sd and not known.all():
            median = middle if np.array_equal(eta, centre) else average(eta).median
            estimate = float(link.inverse(np.array(median)))
        else:
            estimate = shares @ link.inverse(eta)
        return estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)

    def rho_at(self, dispersion: np.ndarray) -> np.ndarray:
        unknown = undetermined(dispersion, self.estimate.dispersion_null)
        return np.where(unknown, np.nan, self.estimate.rho_at(dispersion))

    def held_out(self, problem: Problem, test: np.ndarray) -> np.ndarray:
        return predict_rows(fit(problem.rows(~test), self.estimate.start), problem.rows(test))


def linear_predictor(estimate: Estimate, rows: Rows) -> np.ndarray:
    eta = rows.design @ estimate.coef + rows.offset
    if estimate.effects is not None:
        mode = estimate.effects.mode
        eta += np.append(mode, 0)[np.where(rows.groups < len(mode), rows.groups, -1)]
    return np.where(undetermined(rows.design, estimate.null), np.nan, eta)


def predict_rows(estimate: Estimate, problem: Problem) -> np.ndarray:
    """Return a refit's proportions for other rows; NaN if it did not converge."""
    mu = LINKS[problem.link].inverse(linear_predictor(estimate, rows_of(problem)))
    return mu if estimate.converged else mu * np.nan
