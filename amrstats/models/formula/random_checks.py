"""What the rows must hold for random terms to be estimated, and the limits on their size."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from amrstats.errors import InputError
from amrstats.models.formula.groups import RandomDesign
from amrstats.numerics.glm.basis import orthonormal_basis
from amrstats.numerics.glm.curvature import Pattern
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.random_effects import RandomTerm

MAX_SPREADS = 60  # SDs and correlations
MAX_CROSSED = 2000  # effects beside those of the largest grouping
MAX_PAIRS = 150_000_000  # rows times pairs of a row's effects
MAX_ENTRIES = 150_000_000  # parameters times the entries of the effects' curvature

# rho is told from random effects by the rows that a group has beyond its effects. With fewer of
# them than this, and than a tenth of the groups, only the shape of the tails would decide.
_FEW_REPLICATES = 5


def check_size(problem: Problem) -> None:
    random, (rows, fixed) = problem.random, problem.design.shape
    if random.n_theta > MAX_SPREADS:
        raise InputError(
            f"The random terms have {random.n_theta} SDs and correlations, over the limit of "
            f"{MAX_SPREADS}. Use fewer slopes, or || to leave out their correlations."
        )
    width = sum(pack[0].width for pack in random.packs)
    if rows * width * (width + 1) // 2 > MAX_PAIRS:
        raise InputError(
            f"{rows:,} rows with {width} random effects each are over the limit of {MAX_PAIRS:,} "
            "pairs of effects. Add up alike rows into counts, or use fewer terms or a lower k."
        )
    leading = random.effects_of(random.leading()[1])
    if (crossed := random.size - leading.size) > MAX_CROSSED:
        raise InputError(
            f"Beside the largest grouping, the random terms have {crossed:,} effects, over the "
            f"limit of {MAX_CROSSED:,}. Leave out a tier or its slopes, or merge small groups."
        )
    parameters = fixed + problem.dispersion.shape[1] + random.n_theta
    if crossed and parameters * Pattern(random).size > MAX_ENTRIES:
        raise InputError(
            f"{parameters:,} parameters with these {random.size:,} crossed effects are over the "
            f"limit of {MAX_ENTRIES:,} cells. Use fewer terms, or merge small groups."
        )


def check_distinct(designs: Sequence[RandomDesign], terms: Sequence[RandomTerm]) -> None:
    """Refuse two terms that give the same groups the same effect."""
    for (one, a), (other, b) in combinations(zip(designs, terms, strict=True), 2):
        if one.smooth or other.smooth or a.levels != b.levels:
            continue
        matched = np.zeros(a.levels, int)
        matched[a.codes] = b.codes
        both = np.hstack([a.columns, b.columns])
        if np.array_equal(matched[a.codes], b.codes) and orthonormal_basis(both).aliased.any():
            raise InputError(
                f"{one.label} and {other.label} have the same groups in these rows, and an effect "
                "in common, so they cannot be told apart. Leave it out of one: a slope without "
                "an intercept is (0 + x | group)."
            )


def saturated(designs: Sequence[RandomDesign], problem: Problem) -> RandomDesign | None:
    """Return a term whose groups' effects, with the predictors, leave too few rows for rho."""
    pairs = [pair for pair in zip(designs, problem.random.terms, strict=True) if not pair[0].smooth]
    for design, term in pairs:
        z = np.hstack([alike.columns for other, alike in pairs if other.by == design.by])
        needed, rows = min(_FEW_REPLICATES, term.levels / 10), problem.weights.sum()
        if term.levels == 1 or rows - term.levels * z.shape[1] - problem.design.shape[1] >= needed:
            continue
        gram = np.zeros((term.levels, z.shape[1], z.shape[1]))
        np.add.at(gram, term.codes, z[:, :, None] * z[:, None, :])
        spare = rows - np.linalg.matrix_rank(gram, hermitian=True, rtol=1e-10).sum()
        if needed <= spare < needed + problem.design.shape[1]:
            x = orthonormal_basis(problem.design).columns
            sums = np.zeros((term.levels, z.shape[1], x.shape[1]))
            np.add.at(sums, term.codes, z[:, :, None] * x[:, None, :])
            slopes = np.linalg.pinv(gram, hermitian=True, rtol=1e-10) @ sums
            within = x - np.einsum("ia,iab->ib", z, slopes[term.codes])
            spare -= np.linalg.matrix_rank(within, tol=1e-6)
        if spare < needed:
            return design
    return None
