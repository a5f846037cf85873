"""The result of `bayes_bbglm` and `bayes_logistic`."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, listed, suggestion
from amrstats.errors import InputError
from amrstats.models.bayes import checking, pointwise, saving
from amrstats.models.bayes.posterior import Draws
from amrstats.models.bayes.predictions import PosteriorFit
from amrstats.models.bayes.summary import summarise
from amrstats.models.fits import check_coverage
from amrstats.models.random_terms import by_group, effect_index, has_one_intercept, spreads
from amrstats.models.specification import Rows
from amrstats.models.summary import Summary
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.random_effects import RandomEffects
from amrstats.storage import PathLike, Saved

if TYPE_CHECKING:
    import pymc
    from matplotlib.figure import Figure

PLOTS = "diagnostics", "coefficients", "effect", "forest", "groups", "trace", "check"
_DEVIANCE_DRAWS = 500
_REFIT_DRAWS = 250


class BayesianRegression(PosteriorFit):
    """The posterior of a beta-binomial or binomial regression.

    Attributes
    ----------
    params, bse : pandas.Series
        The posterior means and standard deviations of the mean's coefficients.
    pvalues : pandas.Series
        Twice the posterior probability of the less likely sign.
    llf, n_params, aic, bic
        The log-likelihood at the posterior mean and the effective number of parameters, so that
        `aic` is the deviance information criterion. `compare_loo` is the better guide.
    model : pymc.Model
        The model that was sampled.
    priors : pandas.DataFrame
        Each parameter's prior.
    diagnostics : dict
        `max_rhat`, `min_ess` (bulk), `min_tail_ess` and `divergences`.
    converged : bool
        Whether R-hat is under 1.01, the bulk ESS over 400, and no draw diverged.
    notes : list of str
        What should be known about the fit; each is also in `summary()`.

    Examples
    --------
    >>> counts = pd.DataFrame({"year": range(2018, 2022), "resistant": [4, 9, 7, 15], "tested": 80})
    >>> fit = amr.bayes_bbglm("resistant ~ year", counts, trials="tested", prior_only=True)
    >>> isinstance(fit, amr.BayesianRegression), fit.model.observed_RVs
    (True, [resistant])
    """

    _components = (*PosteriorFit._components, "group")

    @property
    def params(self) -> pd.Series:
        return pd.Series(self.draws.coef.mean(axis=0), self.spec.mean.names)

    @property
    def bse(self) -> pd.Series:
        return pd.Series(self.draws.coef.std(axis=0, ddof=1), self.spec.mean.names)

    @property
    def pvalues(self) -> pd.Series:
        return pd.Series(self.tidy()["p_value"].to_numpy(), self.spec.mean.names)

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self.draws.coef, columns=self.spec.mean.names).cov()

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Return each coefficient's equal-tailed credible interval, as `lower` and `upper`."""
        check_coverage(level)
        return self.tidy(level=level).set_index("term").rename_axis(None)[["lower", "upper"]]

    @property
    def theta(self) -> np.ndarray:
        return np.median(self.draws.theta, axis=0)

    @property
    def random_effects(self) -> pd.Series | dict[str, pd.DataFrame] | None:
        """Each group's posterior mean departure, on the link scale.

        One random intercept gives a Series. Otherwise each grouping has a table of levels by terms.
        """
        return by_group(self.spec, self.draws.effects.mean(axis=0))

    @cached_property
    def fit_of_rows(self) -> tuple[float, float]:
        """The log-likelihood at the posterior mean, and its mean over some of the draws."""
        problem, draws, count = self.sample().problem, self.draws, len(self.draws.coef)
        coef, dispersion, theta, effects = (np.mean(a, axis=0, keepdims=True) for a in draws[:4])
        some = draws.at(np.random.default_rng(0).permutation(count)[:_DEVIANCE_DRAWS])

        def total(draws: Draws) -> float:
            parts = pointwise.log_likelihoods(draws, problem)
            return float(sum(problem.weights[run] @ each.mean(axis=1) for run, each in parts))

        return total(Draws(coef, dispersion, theta, effects, {})), total(some)

    @property
    def llf(self) -> float:
        return self.fit_of_rows[0]

    @property
    def n_params(self) -> float:
        return 2 * (self.llf - self.fit_of_rows[1])

    @cached_property
    def model(self) -> "pymc.Model":
        """The PyMC model of the fitted rows, to draw, sample or extend. It is yours to change."""
        return self.build_model()

    def build_model(self, data: pd.DataFrame | None = None) -> "pymc.Model":
        """Return a new PyMC model with this fit's terms and priors. A loaded fit needs `data`."""
        from amrstats.models.bayes.model import build_model, coordinates, describe

        problem, priors = self.sample(data).problem, self.prior_arrays
        coords = coordinates(self.spec, priors, len(problem.events))
        return build_model(*describe(problem, priors), coords)

    @cached_property
    def idata(self) -> Any:
        """The draws for ArviZ: an InferenceData under ArviZ 0.x, and a DataTree under 1.x."""
        from amrstats.models.bayes.inference_data import to_arviz

        return to_arviz(self, self._sample)

    def _coefficients(
        self, component: str, level: float, data: pd.DataFrame | None
    ) -> pd.DataFrame:
        if component == "group":
            effects = self._effect_draws()
            names, values = list(effects.columns), effects.to_numpy()
        elif component == "mean":
            names, values = self.spec.mean.names, self.draws.coef
        else:
            names, values = self.spec.dispersion.names, self.draws.dispersion
        mean, sd = values.mean(axis=0), values.std(axis=0, ddof=1)
        rarer = np.minimum((values > 0).sum(axis=0), (values < 0).sum(axis=0))
        lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
        columns = {"term": names, "estimate": mean, "std_error": sd, "statistic": mean / sd}
        # One draw is added, since none of a sign does not make its probability 0.
        columns["p_value"] = np.minimum(2 * (rarer + 1) / (len(values) + 1), 1)
        return pd.DataFrame(columns | {"lower": lower, "upper": upper})

    def _effect_draws(self) -> pd.DataFrame:
        self.check_effects()
        index, matrix = effect_index(self.spec)
        name = "{1}" if has_one_intercept(self.spec.random) else "{}[{}]: {}"
        names = [name.format(*row) for row in index.to_numpy()]
        return pd.DataFrame((matrix @ self.draws.effects.T).T, columns=names)

    def glance(self) -> pd.DataFrame:
        """Return the fit's statistics as one row."""
        names = "nobs", "n_params", "llf", "aic", "bic"
        return self._glance(names, self.diagnostics | {"converged": self.converged})

    def summary(self) -> Summary:
        """Return the fit and its priors as text, which a notebook shows as a table."""
        return summarise(self)

    def check(
        self, n: int = 500, *, data: pd.DataFrame | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Compare the observed rows with `n` sets that the model simulates.

        With `prior_only=True` this is a prior predictive check.

        Returns
        -------
        pandas.DataFrame
            A row per statistic: `observed`; the simulations' median `estimate`, `lower` and
            `upper`; and `above`, the share that exceed it. Near 0 or 1, the model misses it.
        """
        problem = self.sample(data, same=False).problem
        return checking.compare(problem, self.simulate(n, data=data, seed=seed).to_numpy())

    def plot(
        self, kind: str = "diagnostics", by: Any = None, *, data: pd.DataFrame | None = None
    ) -> "Figure":
        """Draw what any fit draws ("diagnostics", "coefficients", "effect"), or one of these.

        "forest" and "groups" show the posterior of the coefficients and of the random effects,
        and "trace" the chains; `by` chooses among them, as in "pc*", or names a grouping. "check"
        draws `check()`.
        """
        return super().plot(kind, by, data=data)

    def _draw(self, kind: str, by: Any, data: pd.DataFrame | None) -> "Figure":
        from amrstats.plots import posterior as plots

        check_choice("kind", kind, PLOTS)
        if kind == "check":
            problem, counts = self.sample(data, same=False).problem, self.simulate(500, data=data)
            title = f"{'Prior' if self.settings.prior_only else 'Posterior'} predictive check"
            shares = checking.shares(problem, counts.to_numpy())
            return plots.check_plot(*shares, self.check(data=data), title)
        spec, draws = self.spec, self.draws
        if kind == "trace":
            names = [*spec.mean.names, *(f"logit(rho): {name}" for name in spec.dispersion.names)]
            index, values = spreads(spec, draws.theta)
            names += [f"{group}: {term}" for group, term in index.to_numpy()]
            table = pd.DataFrame(np.hstack([*draws[:2], values]), columns=names)
            shown = names if len(names) <= 8 else names[:3] + names[-5:]
            return plots.trace_plot(_chosen(table, by, shown), self.settings.chains)
        if kind == "groups" and has_one_intercept(spec.random) and by != spec.random[0].group:
            table = self._effect_draws()
            shown = list(table.mean().sort_values(ascending=False).index)
            return plots.posterior_forest(_chosen(table, by, shown), spec.link)
        if kind == "forest":
            table = pd.DataFrame(draws.coef, columns=spec.mean.names)
            shown = [name for name in spec.mean.names if name != "Intercept"] or spec.mean.names
            return plots.posterior_forest(_chosen(table, by, shown), spec.link)
        return super()._draw(kind, by, data)

    def save(self, path: PathLike, *, groups: bool = False) -> None:
        """Write the draws, without the rows, for `amr.load`."""
        saving.to_saved(self, self.fit_of_rows, groups).write(path)

    def held_out(self, problem: Problem, test: np.ndarray) -> np.ndarray:
        from amrstats.models.bayes.sampling import attempts

        if self.settings.prior_only:
            raise InputError("A prior learns nothing from rows. Fit without prior_only=True.")
        train = problem.rows(~test)
        # A median needs far fewer draws than an interval does.
        brief = self.settings._replace(draws=_REFIT_DRAWS, chains=2)
        for draws in attempts(self.spec, train, self.prior_arrays, brief, quiet=True):
            if draws.statistics["diverging"].mean() < 0.01:
                break
        else:
            return np.full(test.sum(), np.nan)
        rows = Rows.of(problem.rows(test))
        terms = [
            replace(term, codes=np.where(np.isin(term.codes, seen.codes), term.codes, -1))
            for term, seen in zip(rows.random.terms, train.random.terms, strict=True)
        ]
        rows = rows._replace(random=RandomEffects(tuple(terms)))
        return LINKS[self.spec.link].inverse(pointwise.median_predictor(draws, rows))


def restore(saved: Saved) -> BayesianRegression:
    fit = BayesianRegression(**saving.parts_of(saved))
    at_mean, on_average = map(float, saved.settings["log_likelihood"])
    fit.fit_of_rows = at_mean, on_average
    return fit


def _chosen(table: pd.DataFrame, by: Any, default: list[str]) -> pd.DataFrame:
    """Pick columns by name, or by a prefix and a star."""
    if by is None:
        return table[default]
    names = []
    for text in map(str, by if pd.api.types.is_list_like(by) else [by]):
        prefixed = table.columns.str.startswith(text[:-1]) & text.endswith("*")
        if not (found := prefixed | (table.columns == text)).any():
            hint = suggestion(text, table.columns)
            raise InputError(f"{text!r} is not among {listed(table.columns, 20)}.{hint}")
        names += list(table.columns[found])
    return table[names]
