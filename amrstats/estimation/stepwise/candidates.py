"""The search of Oldenkamp et al. (2021) for one pathogen's regression, on arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from amrstats.numerics.glm.influence import leave_groups_out
from amrstats.numerics.glm.regression import Estimate, Problem
from amrstats.numerics.glm.stepwise import backward

_MOST_COMPONENTS = 30
_ROWS_PER_COMPONENT = 10
_MOST_SET_ASIDE = 0.2


@dataclass(frozen=True)
class FullModel:
    """The columns of the full model: intercept, components, year, its square, and drugs."""

    n_components: int
    n_drugs: int
    middle_year: float

    @classmethod
    def of(cls, scores: np.ndarray, years: np.ndarray, n_drugs: int) -> "FullModel":
        # A small survey cannot carry 30 components: it is fitted exactly, and every other
        # country comes out at 0% or 100%.
        room = min(2 * len(np.unique(scores, axis=0)) // 3, len(scores) // _ROWS_PER_COMPONENT)
        return cls(min(_MOST_COMPONENTS, scores.shape[1], room), n_drugs, years.mean())

    def design(self, scores: np.ndarray, years: np.ndarray, drugs: np.ndarray) -> np.ndarray:
        time = years - self.middle_year
        of_drug = drugs[:, None] == np.arange(1, self.n_drugs)
        return np.column_stack([time**0, scores[:, : self.n_components], time, time**2, of_drug])

    @property
    def terms(self) -> dict[str, list[int]]:
        count = self.n_components
        terms = {f"pc{k}": [k] for k in range(1, count + 1)}
        terms |= {"year": [count + 1], "I(year**2)": [count + 2]}
        drugs = list(range(count + 3, count + 2 + self.n_drugs))
        return terms | {"antibiotic": drugs} if drugs else terms

    def reduce(
        self, problem: Problem, full: Estimate | None = None
    ) -> tuple[list[str], np.ndarray, Estimate]:
        """Backward selection by AIC: the terms kept, their columns, and the fit."""
        year = self.n_components
        found = backward(problem, list(self.terms.values()), held_by={year: [year + 1]}, full=full)
        names = list(self.terms)
        return [names[k] for k in found.terms], found.columns, found.estimate


@dataclass(frozen=True)
class Candidate:
    set_aside: list[int]
    terms: list[str]
    columns: np.ndarray
    estimate: Estimate
    largest_distance: float = np.nan
    cutoff: float = np.nan
    few_countries: bool = False
    """There are no more countries than coefficients, so the cutoff takes 1 degree of freedom."""

    @property
    def components(self) -> list[int]:
        return [int(term[2:]) - 1 for term in self.terms if term.startswith("pc")]


def search(
    problem: Problem, full_model: FullModel, country: np.ndarray, drug: np.ndarray
) -> list[Candidate]:
    """Reduce the model, set aside the most influential country, and repeat if need be."""
    candidates: list[Candidate] = []
    set_aside: list[int] = []
    while True:
        rows = ~np.isin(country, set_aside)
        part = problem.rows(rows)
        terms, columns, estimate = full_model.reduce(part)
        n_countries = len(np.unique(country[rows]))
        if n_countries < 2:
            return [Candidate([], terms, columns, estimate)]
        influence = leave_groups_out(
            part.columns(columns), estimate, country[rows], only_largest=True
        )
        distance = np.nan_to_num(influence.distance)
        worst, spare = int(distance.argmax()), n_countries - influence.n_coef
        cutoff = float(special.fdtri(max(influence.n_coef, 1), max(spare, 1), 0.5))
        candidates.append(
            Candidate(set_aside, terms, columns, estimate, distance[worst], cutoff, spare < 1)
        )
        loses_drug = len(np.unique(drug[rows & (country != worst)])) < full_model.n_drugs
        too_many = len(set_aside) + 1 > _MOST_SET_ASIDE * (n_countries + len(set_aside))
        if distance[worst] <= cutoff or loses_drug or too_many:
            return candidates
        set_aside = [*set_aside, worst]


def bhattacharyya(first: np.ndarray, second: np.ndarray) -> float:
    """The overlap of Gaussians fitted to two sets of profiles: 1 if equal, 0 if apart."""
    if not first.shape[1] or min(len(first), len(second)) < 2:
        return 1.0
    ridge = np.diag(1e-6 * np.vstack([first, second]).var(axis=0) + 1e-300)
    spreads = [np.atleast_2d(np.cov(rows, rowvar=False)) + ridge for rows in (first, second)]
    pooled, shift = (spreads[0] + spreads[1]) / 2, first.mean(axis=0) - second.mean(axis=0)
    one, two, both = (np.linalg.slogdet(matrix)[1] for matrix in (*spreads, pooled))
    return float(np.exp(-shift @ np.linalg.solve(pooled, shift) / 8 - (both - (one + two) / 2) / 2))
