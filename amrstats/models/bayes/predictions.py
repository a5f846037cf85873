"""What a posterior says of rows: limits, draws, and the chance of exceeding a level."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.checks import check_choice, check_whole
from amrstats.errors import InputError
from amrstats.models.bayes import pointwise
from amrstats.models.bayes.pointwise import quantiles
from amrstats.models.bayes.posterior import Draws, Settings, complaint
from amrstats.models.bayes.priors import Priors
from amrstats.models.fits import INTERVALS, Fit, Totals
from amrstats.models.random_terms import effect_index, spreads
from amrstats.models.specification import Rows, Sample, Specification
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.predictive import draw_counts, draw_prevalence


class PosteriorFit(Fit):
    """A fit whose predictions are summaries of draws. An estimate is a posterior median."""

    def __init__(
        self,
        spec: Specification,
        totals: Totals,
        draws: Draws,
        settings: Settings,
        *,
        prior_arrays: Priors,
        priors: pd.DataFrame,
        diagnostics: dict[str, Any],
        notes: list[str],
        sample: Sample | None = None,
    ) -> None:
        super().__init__(spec, totals, sample)
        self.draws, self.settings, self.prior_arrays = draws, settings, prior_arrays
        self.priors, self.diagnostics, self.notes = priors, diagnostics, notes
        self.converged = not complaint(diagnostics, settings)

    def check_effects(self) -> None:
        """Refuse what needs the groups' own effects, if the fit was saved without them."""
        if lost := [term.group for term in self.spec.random if term.forgotten]:
            raise InputError(
                f"This fit was saved without its levels of {lost[0]}, which may be people.",
                "Fit it again, and save it with groups=True.",
                code="saved_groups",
            )

    def spread_table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the medians and limits of the random terms' SDs and correlations."""
        names, values = spreads(self.spec, self.draws.theta)
        middle, lower, upper = np.quantile(values, [0.5, (1 - level) / 2, (1 + level) / 2], axis=0)
        return names.assign(estimate=middle, lower=lower, upper=upper)

    def effect_table(self, level: float = 0.95, *, centred: bool = False) -> pd.DataFrame:
        names, matrix = effect_index(self.spec, centred)
        values = matrix @ self.draws.effects.T
        lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=1)
        return names.assign(estimate=values.mean(axis=1), lower=lower, upper=upper)

    def linear(self, rows: Rows) -> np.ndarray:
        return pointwise.median_predictor(self.draws, rows)

    def rho_at(self, dispersion: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(dispersion, axis=0, return_inverse=True)
        rho = np.empty(len(distinct))
        for run in pointwise.runs(len(distinct), self.draws):
            rho[run] = quantiles(pointwise.rho_draws(self.draws, distinct[run]), [0.5])[0]
        return rho[which.ravel()]

    def averages(self, rows: Rows, shares: sparse.csr_array, level: float) -> np.ndarray:
        found = np.full((shares.shape[0], 3), np.nan)
        for i in np.flatnonzero(np.diff(shares.indptr)):
            run = slice(*shares.indptr[i : i + 2])
            means = self.average_draws(rows.take(shares.indices[run]), shares.data[run])
            found[i] = np.quantile(means, [0.5, (1 - level) / 2, (1 + level) / 2])
        return found

    def average_draws(self, rows: Rows, weights: np.ndarray) -> np.ndarray:
        """Return draws of these rows' weighted mean proportion, joint from call to call."""
        kind, first = pointwise.alike(rows)  # many are, once a predictor is set to one value
        rows, shares = rows.take(first), np.bincount(kind, weights) / weights.sum()
        parts = pointwise.predictors(self.draws, rows, self.settings.seed)
        return np.sum([shares[run] @ LINKS[self.spec.link].inverse(eta) for run, eta in parts], 0)

    def _means(
        self, new: pd.DataFrame, rows: Rows, kind: str, trials: np.ndarray | None, seed: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]]:
        """Yield places among the complete rows, their draws of mu and rho, and their trials.

        A row that lacks what this `kind` needs is passed over.
        """
        design = np.zeros((len(new), 0)) if kind == "confidence" else self._dispersion_design(new)
        design = design[rows.complete]
        usable = ~np.isnan(design).any(axis=1)
        places = np.flatnonzero(usable if trials is None else usable & np.isfinite(trials))
        for run, eta in pointwise.predictors(self.draws, rows.take(places), seed):
            mu, at = LINKS[self.spec.link].inverse(eta), places[run]
            rho = pointwise.rho_draws(self.draws, design[at])
            yield at, mu, rho, None if trials is None else trials[at]

    def _limits(
        self, new: pd.DataFrame, rows: Rows, interval: str, trials: np.ndarray | None, level: float
    ) -> np.ndarray:
        limits, tails = np.full((2, len(rows.offset)), np.nan), [(1 - level) / 2, (1 + level) / 2]
        for places, mu, rho, n in self._means(new, rows, interval, trials, self.settings.seed):
            found = quantiles(mu, tails)
            # Monte Carlo error must not make an interval narrower than the one that it holds.
            if interval != "confidence":
                prevalence, share = pointwise.marginal_draws(mu, rho, n, self.settings.seed)
                found = _hull(quantiles(prevalence, tails), *found)
            if n is not None:
                inner = np.ceil(found[0] * n) / n, np.floor(found[1] * n) / n
                found = _hull(quantiles(share, tails), *inner)
            limits[:, places] = found
        return limits

    def prob_exceeds(
        self,
        threshold: float,
        new: pd.DataFrame | None = None,
        kind: str = "prevalence",
        *,
        population: bool = False,
    ) -> pd.Series:
        """Return the probability that each row's prevalence is above `threshold`.

        Parameters
        ----------
        threshold : float
            A proportion, such as 0.5.
        new, population
            As for `predict`.
        kind : {"prevalence", "confidence"}, default "prevalence"
            The row's own prevalence, or the mean of all such rows.
        """
        if not isinstance(threshold, Real) or not 0 < threshold < 1:
            raise InputError(f"threshold={threshold!r} must be a proportion, such as 0.5 for 50%.")
        check_choice("kind", kind, ("prevalence", "confidence"))
        new = self.sample().data if new is None else new
        rows, result = self._rows(new, population), np.full(len(new), np.nan)
        complete = np.flatnonzero(rows.complete)
        for places, mu, rho, _ in self._means(new, rows, kind, None, self.settings.seed):
            prevalence = pointwise.marginal_draws(mu, rho, None, self.settings.seed)[0]
            result[complete[places]] = (prevalence > threshold).mean(axis=1)
        return pd.Series(result, new.index, name="probability")

    def predict_draws(
        self,
        new: pd.DataFrame | None = None,
        kind: str = "prevalence",
        *,
        trials: str | int | None = None,
        population: bool = False,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Return joint draws of proportions, with a column per draw, for sums and contrasts.

        `kind` and the other arguments are those of `predict`. The rows of an unseen group share
        its newly drawn effect.
        """
        check_choice("kind", kind, INTERVALS)
        check_whole("seed", seed, 0)
        new = self.sample().data if new is None else new
        rows, rng = self._rows(new, population), np.random.default_rng(seed)
        counts = self._trials(new, trials)[rows.complete] if kind == "count" else None
        result = np.full((len(new), len(self.draws.coef)), np.nan)
        complete = np.flatnonzero(rows.complete)
        for places, mu, rho, n in self._means(new, rows, kind, counts, seed):
            if n is not None:
                mu = draw_counts(n[:, None], mu, rho, rng) / n[:, None]
            elif kind == "prevalence":
                mu = draw_prevalence(mu, rho, rng)
            result[complete[places]] = mu
        return pd.DataFrame(result, new.index, copy=False).rename_axis(columns="draw")

    def simulate(
        self, n: int = 1, *, data: pd.DataFrame | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Draw `n` sets of counts from the posterior predictive, as `sim_1`, `sim_2`, ...

        Each set takes one draw of all parameters, the effects of known groups among them.
        """
        check_whole("n", n)
        check_whole("seed", seed, 0)
        sample, rng = self.sample(data, same=False), np.random.default_rng(seed)
        total = len(self.draws.coef)
        draws = self.draws.at(rng.choice(total, n, replace=n > total))
        counts = self.replicate(sample, draws, rng, seed)
        return pd.DataFrame(counts, sample.index, [f"sim_{i + 1}" for i in range(n)])

    def replicate(
        self, sample: Sample, draws: Draws, rng: np.random.Generator, seed: int
    ) -> np.ndarray:
        """Return a column of counts for each of these draws. `seed` is for new groups' effects."""
        problem = sample.problem
        rows = self.spec.rows(sample.data[sample.used])
        counts = np.empty((len(problem.events), len(draws.coef)), np.int64)
        for run, eta in pointwise.predictors(draws, rows, seed):
            rho = pointwise.rho_draws(draws, problem.dispersion[run])
            mu = LINKS[self.spec.link].inverse(eta)
            counts[run] = draw_counts(problem.trials[run, None], mu, rho, rng)
        return counts


def _hull(limits: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    # With few trials there may be no count between two limits, and so nothing to hold.
    wider = np.array([np.minimum(limits[0], lower), np.maximum(limits[1], upper)])
    return np.where(lower <= upper, wider, limits)
