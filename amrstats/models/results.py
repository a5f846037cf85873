"""The result of `bbglm` and `logistic`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.checks import check_choice
from amrstats.errors import InputError
from amrstats.models.fits import Fit, check_coverage
from amrstats.models.random_intervals import effect_table, spread_table
from amrstats.models.random_terms import by_group
from amrstats.models.saving import Parts, from_saved, to_saved
from amrstats.models.specification import Rows, Sample
from amrstats.models.summary import Summary, summarise
from amrstats.models.uncertainty import Uncertainty, linear_predictor
from amrstats.numerics.glm.basis import undetermined
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.regression import Estimate, Problem, fit
from amrstats.numerics.glm.smallsample import (
    Components,
    coefficient_errors,
    profiles,
    profiles_with_scatter,
    two_sided,
)
from amrstats.numerics.glm.smallsample.binomial import beta_binomial_twin
from amrstats.numerics.glm.smallsample.outbreaks import hull
from amrstats.numerics.shares.intervals import t_quantile
from amrstats.parallel import one_thread
from amrstats.storage import PathLike, Saved

INFERENCE = ("auto", "asymptotic")


@dataclass(eq=False, repr=False)
class Regression(Parts, Fit):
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

    kind = "regression"  # in a saved file
    _sample: Sample | None = None

    def __post_init__(self) -> None:
        estimate, count = self.estimate, float(self.estimate.n_params)
        self.uncertainty = Uncertainty(
            estimate, self.tempered, self.correction, self.spec.link, self.outbreaks
        )
        self.llf, self.converged = estimate.llf, estimate.converged
        self.n_params = int(count) if count.is_integer() else count
        self.df_resid = self.nobs - self.n_params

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
    def df(self) -> pd.Series:
        return self._series(self._wald[3])

    @property
    def pvalues(self) -> pd.Series:
        """Wald's; by the likelihood ratio under Firth's correction, and for a separated term."""
        return self._series(self._p_values())

    def _p_values(self) -> np.ndarray:
        p_values = two_sided(*self._wald[2:])
        if self.outbreaks is not None:
            p_values = np.maximum(p_values, self.outbreaks.p_values() * self.outbreaks.means)
        return np.where(self._profiled, self.profile[:, 2], p_values)

    @property
    def aliased(self) -> list[str]:
        return self.params.index[self.estimate.aliased].tolist()

    @property
    def separated(self) -> list[str]:
        return self.params.index[self.estimate.separated].tolist()

    @property
    def boundary(self) -> bool:
        """Whether rho is at 0 or 1 in some rows, an SD at 0, or a correlation at 1 or -1."""
        return bool(self.estimate.flat.size) or not self.estimate.theta.all()

    @property
    def random_effects(self) -> pd.Series | dict[str, pd.DataFrame] | None:
        """Each group's predicted departure, on the link scale.

        One random intercept gives a Series. Otherwise each grouping has a table of levels by terms.
        """
        effects = self.estimate.effects
        return None if effects is None else by_group(self.spec, effects.mode)

    def spread_table(self, level: float = 0.95) -> pd.DataFrame:
        return spread_table(self.spec, self.estimate, level, self.inference != "auto")

    def effect_table(self, level: float = 0.95, *, centred: bool = False) -> pd.DataFrame:
        return effect_table(self.spec, self.estimate, level, self.inference != "auto", centred)

    @property
    def theta(self) -> np.ndarray:
        return self.estimate.theta

    @property
    def llf_penalized(self) -> float:
        """What was maximised, under Firth's correction or a ridge."""
        return self.llf - self.estimate.penalty

    def cov_params(self) -> pd.DataFrame:
        finite = np.isfinite(self.params.to_numpy())
        covariance = self.estimate.covariance
        if isinstance(self.correction, Components):
            covariance += self.correction.added_root @ self.correction.added_root.T
        # A sandwich's bias is taken out of each coefficient's error on its own.
        scale = np.where(finite, self._wald[1], 0) / np.sqrt(covariance.diagonal() + 1e-300)
        covariance *= np.outer(scale, scale)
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
        half = t_quantile(level, self._wald[3]) * self._wald[1]
        limits = self.estimate.coef[:, None] + np.outer(half, [-1, 1])
        if method == "auto" and self.outbreaks is not None:
            means = self.outbreaks.means & np.isfinite(half)
            wider = self.outbreaks.limits(np.eye(len(means))[means], level)
            limits[means] = hull(limits[means].T, wider).T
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
        problem = self.sample(data).problem
        with one_thread():
            if twin := self.twin(problem):
                return profiles_with_scatter(problem, self.estimate, twin, chosen, level)
            return profiles(problem, self.estimate, self.correction, chosen, level)

    def twin(self, problem: Problem) -> tuple[Problem, Estimate] | None:
        """Return the beta-binomial fit by which a binomial one allows for scatter, if it does."""
        allows = self.spec.scatter and self.inference == "auto" and self.spec.cluster is None
        return beta_binomial_twin(problem, self.estimate) if allows else None

    def _coefficients(
        self, component: str, level: float, data: pd.DataFrame | None
    ) -> pd.DataFrame:
        if component == "mean":
            names, (estimate, se, z, _), p = self.spec.mean.names, self._wald, self._p_values()
            lower, upper = self._coefficient_limits(level, "auto", data).T
        else:
            names, (estimate, se) = self.spec.dispersion.names, self._dispersion_coefficients()
            df = np.inf if self.correction is None else self.correction.least_df
            z, half = estimate / se, t_quantile(level, df) * se
            p, lower, upper = two_sided(z, df), estimate - half, estimate + half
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
        return self._glance(names, {"boundary": self.boundary, "converged": self.converged})

    def summary(self) -> Summary:
        """Return the fit as text, which a notebook shows as a table."""
        df = np.inf if self.correction is None else self.correction.least_df
        tables = (
            self.tidy().assign(df=self._wald[3]),
            self.tidy(component="dispersion").assign(df=df),
            self.tidy(component="random"),
        )
        options = self.correction is not None, self.path is not None
        return summarise(
            self.spec, self.totals, *tables, self.glance().iloc[0], self.notes, *options
        )

    def save(self, path: PathLike, *, groups: bool = False) -> None:
        """Write the fit, without its rows, for `amr.load`.

        No label of a random term's groups is written unless `groups` is True. Places are known
        again by a digest of the label. Groups that may be people lose their effects too, and are
        predicted as new.
        """
        to_saved(self.kind, self, self.profile, groups).write(path)

    def linear(self, rows: Rows) -> np.ndarray:
        return linear_predictor(self.estimate, rows)

    def _limits(
        self, new: pd.DataFrame, rows: Rows, interval: str, trials: np.ndarray | None, level: float
    ) -> np.ndarray:
        if interval == "confidence":
            return self.uncertainty.limits(rows, level)
        scatter = self._rho(new, 1.0)[rows.complete], self._dispersion_design(new)[rows.complete]
        return self.uncertainty.limits(rows, level, scatter, trials)

    def averages(self, rows: Rows, shares: sparse.csr_array, level: float) -> np.ndarray:
        return self.uncertainty.averages(rows, shares, level)

    def rho_at(self, dispersion: np.ndarray) -> np.ndarray:
        unknown = undetermined(dispersion, self.estimate.dispersion_null)
        return np.where(unknown, np.nan, self.estimate.rho_at(dispersion))

    def held_out(self, problem: Problem, test: np.ndarray) -> np.ndarray:
        return predict_rows(fit(problem.rows(~test), self.estimate.start), problem.rows(test))


def restore(saved: Saved, kind: type[Regression] = Regression) -> Regression:
    restored = kind(**vars(from_saved(saved)))
    restored.profile = saved.arrays["profile"]
    return restored


def predict_rows(estimate: Estimate, problem: Problem) -> np.ndarray:
    """Return a refit's proportions for other rows; NaN if it did not converge."""
    mu = LINKS[problem.link].inverse(linear_predictor(estimate, Rows.of(problem)))
    return mu if estimate.converged else mu * np.nan
