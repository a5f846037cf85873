"""What every fitted model can do, however it was estimated."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.checks import as_counts, check_choice, check_columns, check_level, check_whole
from amrstats.errors import InputError, warn
from amrstats.models.formula import columns_of, quoted
from amrstats.models.formula.groups import find_groups
from amrstats.models.grids import LIMITS, Grid, observed, warn_if_ungrouped
from amrstats.models.random_terms import has_one_intercept
from amrstats.models.specification import Rows, Sample, Specification
from amrstats.numerics.glm import predictive
from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.links import LINKS
from amrstats.tables.notes import is_simulated, mark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERVALS = ("confidence", "prevalence", "count")
RESIDUALS = ("pearson", "deviance", "quantile", "response")


class Totals(NamedTuple):
    """Sums over the fitted rows, by which the same rows are known again."""

    rows: float  # counting each as often as its weight says
    events: float
    trials: float
    constant: float

    @classmethod
    def of(cls, problem: Problem) -> "Totals":
        w, family = problem.weights, problem.family
        events = family.middle if isinstance(family, Dilutions) else problem.events
        sums = w.sum(), w @ events, w @ problem.trials, problem.constant
        return cls(*map(float, sums))

    def match(self, other: "Totals") -> bool:
        return np.allclose(self, other, rtol=1e-11, atol=0)


class Fit(ABC):
    """A fitted model. A subclass supplies the predictor, its uncertainty, and rho."""

    base: float = math.e  # of the logarithm that a coefficient is
    _components: tuple[str, ...] = ("mean", "dispersion", "random", "effects")
    params: Any
    bse: Any
    llf: Any
    n_params: Any

    def __init__(self, spec: Specification, totals: Totals, sample: Sample | None) -> None:
        self.spec, self.totals, self._sample = spec, totals, sample

    @abstractmethod
    def linear(self, rows: Rows) -> np.ndarray:
        """Return each row's linear predictor, or NaN where the data do not determine it."""

    @abstractmethod
    def averages(self, rows: Rows, shares: sparse.csr_array, level: float) -> np.ndarray:
        """Return the mean of these rows' proportions by each row of `shares`, and its limits."""

    @abstractmethod
    def rho_at(self, dispersion: np.ndarray) -> np.ndarray:
        """Return rho for each row of the dispersion's design."""

    @abstractmethod
    def held_out(self, problem: Problem, test: np.ndarray) -> np.ndarray:
        """Refit without the `test` rows, and return their proportions."""

    @abstractmethod
    def summary(self) -> Any:
        """Return the fit as text, which a notebook shows as a table."""

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def tvalues(self) -> pd.Series:
        return self.params / self.bse

    @property
    def aic(self) -> float:
        return float(2 * (self.n_params - self.llf))

    @property
    def bic(self) -> float:
        return float(self.n_params * np.log(self.totals.rows) - 2 * self.llf)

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

        `component="random"` gives `group`, `term`, `estimate`, `lower` and `upper` for the random
        terms' SDs and correlations, and `component="effects"` for each `level`'s own effects.
        In a Bayesian fit, "group" gives those effects in the form of the coefficients.
        """
        check_choice("component", component, self._components)
        check_level(level)
        if component == "random":
            return self.spread_table(level)
        if exponentiate and self.spec.link == "probit":
            raise InputError('Probit coefficients give no odds ratios. Fit with link="logit".')
        if component == "effects":
            table = self.effect_table(level)
        else:
            table = self._coefficients(component, level, data)
        if exponentiate:
            base = math.e if component == "dispersion" else self.base
            with np.errstate(over="ignore"):
                table[LIMITS] = base ** table[LIMITS]
        return table

    @abstractmethod
    def _coefficients(
        self, component: str, level: float, data: pd.DataFrame | None
    ) -> pd.DataFrame:
        """Return `tidy` on the link's scale."""

    def _glance(self, names: Iterable[str], checks: dict[str, Any]) -> pd.DataFrame:
        row = {name: getattr(self, name) for name in names}
        constant = not self.spec.dispersion.factors
        row["rho"], row["phi"] = (self.rho, self.phi) if constant else (np.nan, np.nan)
        row["re_sd"] = np.nan if self.re_sd is None else self.re_sd
        return pd.DataFrame([row | checks])

    @property
    def formula(self) -> str:
        return self.spec.formula

    @property
    def intermediate(self) -> str:
        """How I and SDD were counted, if the response was S/I/R."""
        return self.spec.intermediate

    @property
    def nobs(self) -> float:
        """The number of rows used; with weights, their sum."""
        rows = self.totals.rows
        return int(rows) if float(rows).is_integer() else rows

    @property
    def rho(self) -> Any:
        """The intra-class correlation, 1 / (a + b + 1); under a dispersion formula, each row's.

        A loaded fit has no rows, so there use `predict_rho`.
        """
        if not self.spec.dispersion.factors:
            return float(self.rho_at(np.ones((1, self.spec.dispersion.width)))[0])
        if self._sample is None:
            return None
        sample = self._sample
        return pd.Series(self.rho_at(sample.problem.dispersion), sample.index, name="rho")

    @property
    def phi(self) -> Any:
        """The precision a + b = 1 / rho - 1, which glmmTMB calls the dispersion."""
        with np.errstate(divide="ignore"):
            return None if (rho := self.rho) is None else np.divide(1, rho) - 1

    @property
    def fittedvalues(self) -> pd.Series:
        sample = self.sample()
        return pd.Series(self._fitted(sample)[0], sample.index, name="fitted")

    def sample(self, data: pd.DataFrame | None = None, *, same: bool = True) -> Sample:
        """Return the fitted rows as arrays. A loaded fit needs them again, as `data`."""
        if data is None:
            if self._sample is None:
                raise InputError("A saved fit holds no rows. Give them again as data=.")
            return self._sample
        sample = self.spec.sample(data)
        if same and not self.totals.match(found := Totals.of(sample.problem)):
            raise InputError(
                f"data= must be the {self.totals.rows:,.0f} rows that were fitted, but these "
                f"{found.rows:,.0f} have other results. To use other rows, fit the model to them."
            )
        return sample

    def table(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return `data`, or else the rows that were fitted."""
        return self.sample().data[self.sample().used] if data is None else data

    def means(self, grid: Grid, level: float = 0.95) -> pd.DataFrame:
        return grid.means(self.spec, partial(self.averages, level=level))

    def predict(
        self,
        new: pd.DataFrame | None = None,
        interval: str | None = None,
        *,
        level: float = 0.95,
        trials: str | int | None = None,
        population: bool = False,
    ) -> Any:
        """Predict the proportion resistant.

        Parameters
        ----------
        new : pandas.DataFrame, optional
            The predictors, and any offset; by default the fitted table. A row with a missing
            predictor gives NaN.
        interval : {"confidence", "prevalence", "count"}, optional
            For the mean of all such rows, for one row's own prevalence, or for the share that
            will be observed among its trials.
        level : float, default 0.95
        trials : str or int, optional
            A column or a number for "count", in place of the model's own trials.
        population : bool, default False
            Treat every level of every grouping as new: no effect, and a wider interval.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            On `new`'s index; with an interval, the columns `estimate`, `lower` and `upper`.
        """
        check_choice("interval", interval, (None, *INTERVALS))
        check_level(level)
        new = self.sample().data if new is None else new
        rows = self._rows(new, population)
        eta = self.linear(rows)
        if unknown := int(np.isnan(eta).sum()):
            warn(
                f"{unknown:,} row(s) are predicted as NaN: they combine predictors in a way that "
                "the fitted rows never did, so they depend on an aliased coefficient."
            )
        result = np.full((len(new), 3), np.nan)
        result[rows.complete, 0] = LINKS[self.spec.link].inverse(eta)
        if interval is None:
            return pd.Series(result[:, 0], new.index, name="estimate")
        counts = self._trials(new, trials)[rows.complete] if interval == "count" else None
        estimate, (lower, upper) = result[:, 0], self._limits(new, rows, interval, counts, level)
        # An interval reaches its estimate.
        result[rows.complete, 1] = np.minimum(lower, estimate[rows.complete])
        result[rows.complete, 2] = np.maximum(upper, estimate[rows.complete])
        return pd.DataFrame(result, new.index, ["estimate", "lower", "upper"])

    def _rows(self, new: pd.DataFrame, population: bool) -> Rows:
        rows = self.spec.rows(new)
        if population:
            return rows.as_new()
        warn_if_ungrouped(self.spec, new.columns)
        return rows

    @abstractmethod
    def _limits(
        self, new: pd.DataFrame, rows: Rows, interval: str, trials: np.ndarray | None, level: float
    ) -> np.ndarray:
        """Return the complete rows' lower and upper limits; `trials` comes with "count"."""

    def predict_rho(self, new: pd.DataFrame | None = None) -> pd.Series:
        """Return each row's intra-class correlation; NaN where the data say nothing of it."""
        new = self.sample().data if new is None else new
        return pd.Series(self._rho(new, np.nan), new.index, name="rho")

    def _rho(self, new: pd.DataFrame, unknown: float) -> np.ndarray:
        design = self._dispersion_design(new)
        rho = np.nan_to_num(self.rho_at(np.nan_to_num(design)), nan=unknown)
        return np.where(np.isnan(design).any(axis=1), np.nan, rho)

    def _dispersion_design(self, new: pd.DataFrame) -> np.ndarray:
        """Return it with NaN in the rows that lack a predictor."""
        complete, rows = self.spec.evaluator(new, self.spec.dispersion.columns)
        design = np.full((len(new), self.spec.dispersion.width), np.nan)
        design[complete] = self.spec.dispersion.matrix(rows)
        return design

    def _trials(self, new: pd.DataFrame, trials: str | int | None) -> np.ndarray:
        if isinstance(trials, Real):
            check_whole("trials", trials)
            return np.full(len(new), float(trials))
        code = self.spec.trials if trials is None else quoted(trials)
        if code is None:
            return np.ones(len(new))
        check_columns(new, *columns_of(code), what="For a count's interval, the data")
        complete, rows = self.spec.evaluator(new, columns_of(code))
        counts = np.full(len(new), np.nan)
        counts[complete] = as_counts(rows.series(code))
        return np.where(counts > 0, counts, np.nan)

    def _fitted(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        problem = sample.problem
        eta = self.linear(Rows.of(problem))
        return LINKS[self.spec.link].inverse(eta), np.nan_to_num(self.rho_at(problem.dispersion))

    def residuals(
        self, kind: str = "pearson", *, data: pd.DataFrame | None = None, seed: int = 0
    ) -> pd.Series:
        """Return "pearson", "deviance", randomised "quantile" or "response" residuals.

        Each is for one occurrence of a row, whatever its weight.
        """
        check_choice("kind", kind, RESIDUALS)
        sample = self.sample(data, same=False)
        return pd.Series(self._residuals(sample, kind, seed), sample.index, name=kind)

    def _residuals(self, sample: Sample, kind: str, seed: int) -> np.ndarray:
        arrays = sample.problem.events, sample.problem.trials, *self._fitted(sample)
        if kind == "quantile":
            return predictive.quantile_residuals(*arrays, np.random.default_rng(seed))
        if kind == "deviance":
            return predictive.deviance_residuals(*arrays)
        if kind == "pearson":
            return predictive.pearson_residuals(*arrays)
        return arrays[0] / arrays[1] - arrays[2]

    def augment(self, data: pd.DataFrame | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Return the usable rows with `fitted`, `lower`, `upper`, `rho` and the residuals.

        A new column whose name is taken gets a leading dot, as in broom.
        """
        sample = self.sample(data, same=False)
        table = sample.data[sample.used]
        mean = self.predict(table, "confidence").rename(columns={"estimate": "fitted"})
        added = {name: values.to_numpy() for name, values in mean.items()}
        added["rho"] = self.rho_at(sample.problem.dispersion)
        added |= {f"{kind}_residual": self._residuals(sample, kind, seed) for kind in RESIDUALS}
        return table.assign(**{f".{k}" if k in table else str(k): v for k, v in added.items()})

    def simulate(
        self, n: int = 1, *, data: pd.DataFrame | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Draw `n` new sets of counts at the estimates, as columns `sim_1`, `sim_2`, ...

        As in R, the groups' effects are drawn afresh for each set. A smooth stays as it is.
        """
        check_whole("n", n)
        sample = self.sample(data, same=False)
        problem, rng = sample.problem, np.random.default_rng(seed)
        rho = self._fitted(sample)[1]
        eta = np.tile(self.linear(Rows.of(problem).as_new()), (n, 1))
        rows = self.spec.evaluator(sample.data[sample.used], [])[1]
        for design, (term, theta) in zip(
            self.spec.random, problem.random.split(self.theta), strict=True
        ):
            if not term.smooth:
                codes, levels = find_groups(rows, design.by)
                for loadings in term.loadings(theta).T:
                    eta += rng.standard_normal((n, len(levels)))[:, codes] * loadings
        mu = LINKS[self.spec.link].inverse(eta)
        counts = self._responses(sample, mu, rho, rng)
        return pd.DataFrame(counts.T, sample.index, [f"sim_{i + 1}" for i in range(n)])

    def _responses(
        self, sample: Sample, mu: np.ndarray, rho: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return predictive.draw_counts(sample.problem.trials, mu, rho, rng)

    @property
    def re_sd(self) -> float | None:
        """The SD of the random intercept; None unless that is the only effect of any group."""
        return float(self.theta[0]) if has_one_intercept(self.spec.random) else None

    @abstractmethod
    def spread_table(self, level: float = 0.95) -> pd.DataFrame:
        """Return `tidy(component="random")`."""

    @property
    @abstractmethod
    def theta(self) -> np.ndarray:
        """The parameters of the random terms' covariances, as `RandomEffects` takes them."""

    @abstractmethod
    def effect_table(self, level: float = 0.95, *, centred: bool = False) -> pd.DataFrame:
        """Return `tidy(component="effects")`; `centred` puts intercepts at the slopes' means."""

    def plot(
        self, kind: str = "diagnostics", by: Any = None, *, data: pd.DataFrame | None = None
    ) -> "Figure":
        """Draw "diagnostics", "coefficients", the "effect" of one or two columns, or "groups".

        `by` names the columns of an effect, or one grouping whose random effects are wanted.
        """
        from amrstats.plots.theme import marked

        return marked(self._draw(kind, by, data), self.spec.simulated or is_simulated(data))

    def _draw(self, kind: str, by: Any, data: pd.DataFrame | None) -> "Figure":
        from amrstats.plots import regression as plots

        check_choice("kind", kind, ("diagnostics", "coefficients", "effect", "groups"))
        if kind == "groups":
            return self._groups(by)
        if kind == "coefficients":
            return plots.coefficient_plot(self.tidy(), self.spec.link)
        if kind == "effect":
            if by is None or (not isinstance(by, str) and len(by) > 2):
                raise InputError('Name one or two columns, as in plot("effect", by="year").')
            return self._effect(by, data)
        return self._diagnostics(self.sample(data, same=False))

    def _groups(self, by: str | None) -> "Figure":
        from amrstats.plots.random_effects import caterpillar_plot

        table = self.effect_table(centred=True)
        if table.empty:
            raise InputError("The fit holds no groups' effects. Add a term such as (1 | country).")
        check_choice("by", by, (None, *table["group"].unique()))
        scales = {"logit": "log odds", "identity": "doubling dilutions"}
        scale = scales.get(self.spec.link, f"{self.spec.link} scale")
        return caterpillar_plot(table if by is None else table[table["group"] == by], scale)

    def _effect(self, by: Any, data: pd.DataFrame | None) -> "Figure":
        from amrstats.plots import regression as plots

        table = self.table(data)
        grid = Grid.of(self.spec, table, by, {})
        seen = None
        if all(column in table for column in self.spec.required):
            sample = self.sample(data, same=False)
            # For an MIC, this is its mean within the interval that was read.
            values = self._fitted(sample)[0] + self._residuals(sample, "response", 0)
            seen = observed(sample, values, grid)
        return plots.effect_plot(self.means(grid), seen, self.spec.link)

    def _diagnostics(self, sample: Sample) -> "Figure":
        from amrstats.plots import regression as plots

        problem = sample.problem
        table = {
            "fitted": self._fitted(sample)[0],
            "observed": problem.events / problem.trials,
            "trials": problem.trials,
            "residual": self._residuals(sample, "quantile", 0),
        }
        return plots.diagnostic_plot(pd.DataFrame(table))


def headed(table: pd.DataFrame, fit: Fit) -> pd.DataFrame:
    """Name simulated data in the corner of the header, since `attrs` are not printed."""
    if fit.spec.simulated or is_simulated(table):
        mark(table, True).columns.name = "Simulated data"
    return table


def check_coverage(level: float) -> None:
    """statsmodels' `conf_int` takes alpha, so its users may write 0.05."""
    check_level(level)
    if level < 0.5:
        raise InputError(f"level={level} is the coverage, not alpha. Write level={1 - level}.")


def check_fit(fit: object, kind: type = Fit) -> None:
    if not isinstance(fit, kind):
        bayesian = " For Bayesian fits, use compare_loo or a Horseshoe." * isinstance(fit, Fit)
        raise InputError(f"Give a fit from bbglm or logistic, not {type(fit).__name__}.{bayesian}")
