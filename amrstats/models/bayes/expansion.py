"""A second-order expansion at the posterior's mode, which sets the sampler's coordinates."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from amrstats.models.bayes.priors import Block, Priors
from amrstats.models.bayes.target import LINK_CODES, Target
from amrstats.numerics.glm.betabinomial import RowTerms, row_terms
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.links import LINKS

# Where the search for the mode holds the horseshoe's scales.
_SHRUNK_SCALE = 0.5
_MOST_STEPS = 100


def expand(problem: Problem, priors: Priors, groups: int) -> Target:
    """Climb by damped Newton steps, with EM for the SD, and return the last expansion."""
    problem, p = _merged(problem), len(priors.mean.df)
    x, z = problem.design @ priors.mean.back, problem.dispersion @ priors.dispersion.back
    prior = _joined(priors.mean, priors.dispersion)
    scale = np.where(prior.shrunk, _SHRUNK_SCALE, prior.scale)
    rows = np.arange(len(x))
    group = np.zeros(len(x), int) if problem.groups is None else problem.groups
    members = sparse.csr_array((np.ones(len(x)), (group, rows)), (groups or 1, len(x)))[:groups]
    coef, effects, sd = np.zeros(len(scale)), np.zeros(groups), min(priors.group_scale, 0.5)

    def predictors(coef: np.ndarray, effects: np.ndarray) -> np.ndarray:
        return np.array([x @ coef[:p] + members.T @ effects, z @ coef[p:]])

    def height(coef: np.ndarray, effects: np.ndarray) -> tuple[float, RowTerms, np.ndarray]:
        eta, tau = predictors(coef, effects)
        tails = LINKS[problem.link].tails(eta + problem.offset)
        each = row_terms(problem.events, problem.trials, tails, tau if z.size else None)
        terms = RowTerms(*(problem.weights * np.array(each)))
        squares = ((prior.loadings @ coef - prior.centre) / scale) ** 2
        cost = (prior.df + 1) @ np.log1p(squares / prior.df) + effects @ effects / sd**2
        # A t prior pulls as a normal would whose precision falls with the distance.
        return terms.value.sum() - cost / 2, terms, (prior.df + 1) / (prior.df + squares) / scale**2

    for _ in range(_MOST_STEPS):
        (value, terms, precisions), (eta, tau) = height(coef, effects), predictors(coef, effects)
        # An outlying row bends the other way; leaving it out keeps every precision positive.
        bend, spread_bend = np.maximum(-terms.eta_eta, 0), np.maximum(-terms.tau_tau, 0)
        response, weighted = terms.eta + bend * eta, prior.loadings.T * precisions * ~prior.shrunk
        information = linalg.block_diag((x.T * bend) @ x, (z.T * spread_bend) @ z)
        information += weighted @ prior.loadings
        pull = np.r_[response @ x, (terms.tau + spread_bend * tau) @ z] + weighted @ prior.centre
        coupling = np.pad(members @ (x * bend[:, None]), ((0, 0), (0, z.shape[1])))
        group_information, group_pull = members @ bend, members @ response
        own = group_information + sd**-2
        shared = coupling.T / own
        root = np.linalg.cholesky(
            information + np.diag(precisions * prior.shrunk) - shared @ coupling
        )
        step = linalg.cho_solve((root, True), pull - shared @ group_pull) - coef
        shift = (group_pull - coupling @ (coef + step)) / own - effects
        reach, before = np.abs(predictors(step, shift)).max(), sd
        for length in 0.5 ** np.arange(20) / max(reach / 2, 1):
            if height(coef + length * step, effects + length * shift)[0] >= value:
                coef, effects = coef + length * step, effects + length * shift
                break
        if groups:
            inherited = linalg.solve_triangular(root, shared, lower=True)
            squares = effects @ effects + np.sum(1 / own) + np.sum(inherited**2)
            # The mode of log(SD) under its half-normal prior solves a quadratic in SD squared.
            radical = np.hypot(groups - 1, 2 * np.sqrt(squares) / priors.group_scale)
            sd = np.sqrt(2 * squares / (groups - 1 + radical))
        if reach < 1e-3 and abs(sd / before - 1) < 1e-3:
            break
    constants = LINK_CODES[problem.link], sd, priors.group_scale, np.log(priors.global_scale)
    return Target(
        *(x, z, prior.loadings, information, coupling, root),
        *(problem.events, problem.trials, problem.weights, problem.offset, group),
        *(prior.centre, prior.scale, prior.df, np.flatnonzero(prior.shrunk)),
        *(pull, group_information, group_pull, np.array([*constants, priors.slab])),
    )


def _joined(*blocks: Block) -> Block:
    def join(parts: tuple[np.ndarray, ...]) -> np.ndarray:
        return linalg.block_diag(*parts) if parts[0].ndim == 2 else np.concatenate(parts)

    return Block(*map(join, zip(*blocks, strict=True)))


def _merged(problem: Problem) -> Problem:
    """Turn equal rows into weights: isolates described by a few factors are mostly repeats."""
    columns = [problem.design, problem.dispersion, problem.events, problem.trials, problem.offset]
    table = np.column_stack(columns if problem.groups is None else [*columns, problem.groups])
    _, first, kind = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return replace(problem.rows(first), weights=np.bincount(kind.ravel(), problem.weights))
