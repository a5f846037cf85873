"""What the rows must hold for random terms to be estimated, and the limits on their size."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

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


def check_estimable(designs: Sequence[RandomDesign], problem: Problem) -> None:
    """Refuse a term whose covariance no outcome could settle. Only a prior can give one."""
    for design, term in zip(designs, problem.random.terms, strict=True):
        if np.bincount(term.codes, problem.weights * problem.trials).max() <= 1:
            raise InputError(
                f"Each level of {design.group!r} has one isolate, which cannot show how levels "
                f"differ. Leave out {design.label}."
            )
        if term.covariance != "full" or term.width == 1:
            continue
        # A change E to the covariance goes unseen if tr(E G E G) is 0 for each level's G = Z'Z.
        gram, (a, b) = _grams(term.codes, term.columns), np.tril_indices(term.width)
        seen = np.tensordot(gram, gram, (0, 0))
        seen = seen[a[:, None], a, b[:, None], b] + seen[a[:, None], b, b[:, None], a]
        if np.linalg.matrix_rank(seen, hermitian=True, rtol=1e-12) < len(a):
            raise InputError(
                f"The rows cannot show the correlations of {design.label}: a slope does not vary "
                "within any group, or two of its levels never share a group. Leave that slope "
                "out, or write || for effects without correlations."
            )


def _grams(codes: np.ndarray, left: np.ndarray, right: np.ndarray | None = None) -> np.ndarray:
    """Return left' right within each group."""
    right, places = left if right is None else right, (codes, np.arange(len(codes)))
    return np.stack([sparse.csr_array((column, places)) @ right for column in left.T], axis=1)


def saturated(designs: Sequence[RandomDesign], problem: Problem) -> RandomDesign | None:
    """Return a term whose groups' effects, with the predictors, leave too few rows for rho."""
    pairs = [pair for pair in zip(designs, problem.random.terms, strict=True) if not pair[0].smooth]
    for design, term in pairs:
        z = np.hstack([alike.columns for other, alike in pairs if other.by == design.by])
        needed, rows = min(_FEW_REPLICATES, term.levels / 10), problem.weights.sum()
        if term.levels == 1 or rows - term.levels * z.shape[1] - problem.design.shape[1] >= needed:
            continue
        gram = _grams(term.codes, z)
        spare = rows - np.linalg.matrix_rank(gram, hermitian=True, rtol=1e-10).sum()
        if needed <= spare < needed + problem.design.shape[1]:
            x = orthonormal_basis(problem.design).columns
            slopes = np.linalg.pinv(gram, hermitian=True, rtol=1e-10) @ _grams(term.codes, z, x)
            within = x - np.einsum("ia,iab->ib", z, slopes[term.codes])
            spare -= np.linalg.matrix_rank(within, tol=1e-6)
        if spare < needed:
            return design
    return None
