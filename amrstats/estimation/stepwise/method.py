"""The published method: a beta-binomial regression on components for each pathogen."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from amrstats.errors import InputError
from amrstats.estimation.stepwise.candidates import Candidate, FullModel, bhattacharyya, search
from amrstats.estimation.surface import Scenario, Surface
from amrstats.estimation.survey import SAMPLE, Pair, Survey
from amrstats.numerics import probit
from amrstats.numerics.folds import make_folds
from amrstats.numerics.glm.regression import Estimate, Problem, fit
from amrstats.parallel import parallel_map

DRAWS = 1000
# No survey tells 1 in 10,000 from less, and a separated drug's logit is infinite.
_LARGEST_LOGIT = 9.2
_FAR = 100.0
_LOGIT_PER_PROBIT = 1.7

Group = tuple[str, str | None]


def _group(pair: Pair) -> Group:
    return pair.pathogen, pair.specimen


def _as_probit(logit: np.ndarray) -> np.ndarray:
    return special.ndtri(special.expit(np.clip(logit, -_LARGEST_LOGIT, _LARGEST_LOGIT)))


def _rho(estimate: Estimate) -> float:
    return float(np.nan_to_num(estimate.rho))


def _row_variance(estimate: Estimate) -> float:
    """On the probit scale; kept above 0 so that it can be scaled up."""
    rho = np.clip(_rho(estimate), 1e-3, 0.5)
    return np.pi / 2 * rho / (1 - rho)


def _error_root(full: Estimate) -> np.ndarray:
    """On the probit scale. It is the full model's: a dropped term is unknown, not known to be 0."""
    return np.nan_to_num(full.coef_root) / _LOGIT_PER_PROBIT


class PathogenModel:
    """One pathogen's candidates and the one chosen. With `like`, only its choice is refitted."""

    def __init__(
        self, survey: Survey, group: Group, seed: int, like: "PathogenModel | None"
    ) -> None:
        rows = pd.concat(survey.rows[pair] for pair in survey.pairs if _group(pair) == group)
        # A pathogen seen only where there is no profile gets a model of years and drugs alone.
        known = rows["iso3"].isin(survey.profiles.countries)
        rows = rows[known] if known.any() else rows
        # A drug with one outcome only has an infinite logit, and says nothing of the other terms.
        totals = rows.groupby("antibiotic")[["resistant", "tested"]].sum()
        share = totals["resistant"] / totals["tested"]
        self._offsets = {drug: _FAR * (2 * p - 1) for drug, p in share.items() if p in (0, 1)}
        varied = ~rows["antibiotic"].isin(self._offsets)
        rows = rows[varied] if varied.any() else rows
        drug, self.drugs = pd.factorize(rows["antibiotic"])
        country, self.countries = pd.factorize(rows["iso3"])
        years = rows["year"].to_numpy()
        scores = np.nan_to_num(survey.profiles.at(rows["iso3"], years))
        self.full = FullModel.of(scores if varied.any() else scores[:, :0], years, len(self.drugs))
        design = self.full.design(scores, years, drug)
        problem = Problem.of(design, rows["resistant"].to_numpy(), rows["tested"].to_numpy())
        if like is None:
            self.candidates = search(problem, self.full, country, drug)
            self.overlaps = self._overlaps(survey, rows)
            self.chosen = self.candidates[int(np.argmax(self.overlaps))]
            self.inflation = self._inflation(problem, country, drug, seed)
        else:
            terms = [term for term in like.chosen.terms if term in self.full.terms]
            columns = np.array([0, *(c for term in terms for c in self.full.terms[term])])
            used = ~rows["iso3"].isin(like.countries[like.chosen.set_aside]).to_numpy()
            part = problem.rows(used) if used.any() else problem
            self.chosen = Candidate([], terms, columns, fit(part.columns(columns)))
            self.inflation = like.inflation
        self.error_root = _error_root(fit(problem)) * np.sqrt(self.inflation)
        estimate = self.chosen.estimate
        normal = np.random.default_rng(seed).standard_normal((estimate.coef_root.shape[1], DRAWS))
        self.draws = estimate.coef[:, None] + estimate.coef_root @ normal

    def _overlaps(self, survey: Survey, rows: pd.DataFrame) -> list[float]:
        # One target and one set of components for all: fewer dimensions would inflate the overlap.
        used = sorted({k for candidate in self.candidates for k in candidate.components})
        everyone = survey.profiles.countries
        grid = survey.profiles.grid(everyone, survey.years)[:, :, used]
        pairs = pd.MultiIndex.from_product([everyone, survey.years])
        seen = pairs.isin(pd.MultiIndex.from_frame(rows[["iso3", "year"]])).reshape(grid.shape[:2])
        return [
            bhattacharyya(grid[seen & ~everyone.isin(aside)[:, None]], grid[~seen])
            if candidate.estimate.converged
            else -1.0
            for candidate in self.candidates
            for aside in [self.countries[candidate.set_aside]]
        ]

    def _inflation(
        self, problem: Problem, country: np.ndarray, drug: np.ndarray, seed: int
    ) -> float:
        """The factor on the model's variance at which 95% of left-out countries' rows are covered.

        The coefficients' own variance knows nothing of selection or of a country's lasting
        departure, so the selection is repeated without each fold of countries.
        """
        folds = min(5, len(self.countries))
        if folds < 2:
            return 1.0
        fold = make_folds(len(country), groups=country, balance=drug, folds=folds, seed=seed)[0]
        observed, sampling = probit.empirical_probit(problem.events, problem.trials)
        needed = []
        for k in range(folds):
            train = problem.rows(fold != k)
            whole = fit(train)
            _, columns, estimate = self.full.reduce(train, whole)
            out = (fold == k) & np.isin(drug, drug[fold != k])
            design = problem.design[out]
            error = observed[out] - _as_probit(design[:, columns] @ estimate.coef)
            variance = ((design @ _error_root(whole)) ** 2).sum(axis=1)
            beyond = (error / 1.96) ** 2 - sampling[out]
            needed.extend(np.nan_to_num(beyond / (variance + _row_variance(estimate))))
        return max(float(np.quantile(needed, 0.95)), 1.0) if needed else 1.0

    def knows(self, pair: Pair) -> bool:
        return pair.antibiotic in self.drugs or pair.antibiotic in self._offsets

    def logits(self, pair: Pair, design: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """From the full model's columns, and coefficients for the chosen ones."""
        return design[..., self.chosen.columns] @ coef + self._offsets.get(pair.antibiotic, 0)

    def design(self, survey: Survey, pair: Pair, years: np.ndarray) -> np.ndarray:
        """All columns by place and year. A place with no profile takes the mean one."""
        scores = np.nan_to_num(survey.profiles.grid(survey.places, years))
        flat = scores.reshape(-1, scores.shape[2])
        drug = np.full(len(flat), self.drugs.get_indexer([pair.antibiotic])[0])
        design = self.full.design(flat, np.tile(years, len(scores)), drug)
        return design.reshape(*scores.shape[:2], -1)


def _regression(survey: Survey, seed: int, like: "Stepwise | None", group: Group) -> PathogenModel:
    regression = PathogenModel(survey, group, seed, like.regressions[group] if like else None)
    if not regression.chosen.estimate.converged:
        raise InputError(
            f"No regression for {group[0]} converges: it has too few rows for the stepwise method.",
            "Leave it out, or use method='hierarchical'.",
            code="method",
        )
    return regression


class Stepwise:
    def __init__(
        self, survey: Survey, seed: int, n_jobs: int | None = None, like: "Stepwise | None" = None
    ) -> None:
        self._survey = survey
        groups = list(dict.fromkeys(map(_group, survey.pairs)))
        task = partial(_regression, survey, seed, like)
        fits = parallel_map(task, groups, n_jobs=n_jobs, label="Selecting each pathogen's model")
        self.regressions = dict(zip(groups, fits, strict=True))

    def surface(self, pair: Pair, years: np.ndarray, scenario: Scenario) -> Surface:
        regression = self.regressions[_group(pair)]
        estimate = regression.chosen.estimate
        design = regression.design(self._survey, pair, years)
        mean = _as_probit(regression.logits(pair, design, estimate.coef))
        weights = design @ regression.error_root
        own = np.full(mean.shape, regression.inflation * _row_variance(estimate))
        noise = np.full(mean.shape, _row_variance(estimate))
        shares = special.ndtr(mean)
        # The regression says nothing of a place with no profile, or of a drug seen only there.
        blind = ~self._survey.profiled | (not regression.knows(pair))
        own[blind] += 1
        # A line through 30 components overshoots in countries unlike the measured ones, so the
        # interval also reaches back by as much as the estimate lies beyond what has been seen.
        rows = self._survey.rows[pair]
        seen = probit.empirical_probit(rows["resistant"].to_numpy(), rows["tested"].to_numpy())[0]
        own += (mean - np.clip(mean, *np.quantile(seen, [0.05, 0.95]))) ** 2

        # As in the paper, a measurement stands where there is one.
        resistant, tested, _ = self._survey.cells(pair, years)
        at = tested > 0
        mean[at], own[at] = probit.empirical_probit(resistant[at], tested[at])
        shares[at], weights[at], noise[at] = resistant[at] / tested[at], 0, 0
        # What is not a single year's noise lasts from year to year, unless it is a count's error.
        lasting = np.sqrt(np.maximum(own - noise, 0)) * ~at
        passing = (own - lasting**2 - bool(scenario.course) * noise).clip(0)[..., None] * np.eye(
            len(years)
        )
        own = lasting[:, :, None] * lasting[:, None, :] + passing
        width = weights.shape[2]
        positions = np.tile(np.arange(width), (len(mean), 1))
        return Surface(mean, own, noise, weights, positions, np.eye(width), shares)

    def is_anchored(self, scenario: Scenario) -> bool:
        return True

    def coefficient_limits(self, pair: Pair, years: np.ndarray, level: float) -> np.ndarray:
        """The paper's interval, from the draws of the coefficients alone."""
        regression = self.regressions[_group(pair)]
        design = regression.design(self._survey, pair, years)
        drawn = np.sort(regression.logits(pair, design, regression.draws))
        tail = round((1 - level) / 2 * (DRAWS - 1))
        return special.expit([drawn[..., tail], drawn[..., -1 - tail]])

    def coefficient_errors(self, pair: Pair, year: int) -> tuple[np.ndarray, np.ndarray]:
        """The paper's: the logits' covariance from the coefficients alone, and a new sample's."""
        regression = self.regressions[_group(pair)]
        estimate = regression.chosen.estimate
        design = regression.design(self._survey, pair, np.array([year]))[:, 0]
        share = special.ndtr(_as_probit(regression.logits(pair, design, estimate.coef)))
        root = design[:, regression.chosen.columns] @ estimate.coef_root
        worth = SAMPLE / (1 + (SAMPLE - 1) * _rho(estimate))
        return root @ root.T, 1 / (worth * share * (1 - share))

    def traits(self, pair: Pair, year: int) -> np.ndarray:
        used = self.regressions[_group(pair)].chosen.components or [0]
        return self._survey.profiles.grid(self._survey.places, np.array([year]))[:, 0, used]

    def candidates(self) -> pd.DataFrame:
        """A row for each candidate model of each pathogen."""
        rows = [
            {
                "pathogen": pathogen,
                "specimen": specimen,
                "chosen": candidate is regression.chosen,
                "formula": "resistant ~ " + (" + ".join(candidate.terms) or "1"),
                "countries": len(regression.countries) - len(candidate.set_aside),
                "set_aside": ", ".join(regression.countries[candidate.set_aside]),
                "aic": candidate.estimate.aic,
                "rho": candidate.estimate.rho,
                "largest_cooks_distance": candidate.largest_distance,
                "cutoff": candidate.cutoff,
                "few_countries": candidate.few_countries,
                "bhattacharyya": overlap,
                "rank_stability": self._rank_stability((pathogen, specimen))
                if candidate is regression.chosen
                else np.nan,
            }
            for (pathogen, specimen), regression in self.regressions.items()
            for candidate, overlap in zip(regression.candidates, regression.overlaps, strict=True)
        ]
        table = pd.DataFrame(rows)
        return table if "specimen" in self._survey.keys else table.drop(columns="specimen")

    def _rank_stability(self, group: Group) -> float:
        """The mean Spearman correlation of each draw with the estimates, in the last year."""
        survey, regression = self._survey, self.regressions[group]
        if not regression.chosen.components:
            return np.nan
        pair = Pair(group[0], regression.drugs[0], group[1])
        design = regression.design(survey, pair, survey.years[-1:])[survey.profiled, 0]
        design = design[:, regression.chosen.columns]
        ranks = pd.DataFrame(design @ regression.draws).rank()
        return ranks.corrwith(pd.Series(design @ regression.chosen.estimate.coef).rank()).mean()
