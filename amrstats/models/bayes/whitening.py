"""Coordinates for the sampler, in which the posterior is nearly a standard normal.

Given the scales (the SDs, the horseshoe's), the expansion in `mode.py` makes the coefficients and
effects jointly normal. That normal is factored into stages, each given those before it. If a
stage's values are s u with u ~ Normal(0, 1), and the data give them a precision M and a pull r,

    u = A^-1 s r + A^-1/2 z,        A = I + s M s,

and z is the sampler's coordinate. Where the data say little, u is z, and where they say much, s u
hardly depends on s. So neither case has a funnel. The expansion sets only the coordinates: the
density is the PyMC model's own, times the Jacobian.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from scipy import sparse

from amrstats.models.bayes.covariance import Arrays, picking
from amrstats.models.bayes.mode import Expansion, expand, factorised, joined
from amrstats.models.bayes.operators import FullStage
from amrstats.models.bayes.priors import Priors
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.random_effects import RandomEffects

# The smallest terms, up to this many effects, get dense matrices and come before the coefficients.
# The rest come after, where each level is independent of the others; their number leaves little
# doubt of their SD.
_MOST_DENSE = 600

# The "shrunk" or the "free" coefficients, one column of a random term, or a smooth: by name, each
# stage's places among the expansion's variables.
Stages = dict[str, np.ndarray]


def plan(problem: Problem, priors: Priors, size_step: int = 1) -> tuple[tuple[str, ...], Arrays]:
    """Return the stages in their order, and their numbers.

    Spare coordinates, which are standard normals, make the total a multiple of `size_step`.
    """
    prior, random = joined(priors.mean, priors.dispersion), problem.random
    shrunk, free, k = np.flatnonzero(prior.shrunk), np.flatnonzero(~prior.shrunk), len(prior.df)
    diagonals = [
        np.tile(part.start + term.entries.diagonal(), term.levels)
        for term, part in zip(random.terms, random.theta_slices, strict=True)
    ]
    scales = np.concatenate([np.full(k, -1), *diagonals])  # each effect's entry of theta
    _, first, sd = np.unique(scales[k:], return_index=True, return_inverse=True)
    expansion = expand(problem, priors, sd)
    dense, diagonal = _effect_stages(random, k)
    stages = ({"shrunk": shrunk} if len(shrunk) else {}) | dense | {"free": free} | diagonal
    arrays = _conditionals(expansion, stages, scales, diagonal, random.n_theta > len(first))
    for name, places in (dense | diagonal).items():
        arrays[f"{name}_scale"] = picking(scales[places], random.n_theta)
    arrays["log_sd"] = -np.log(expansion.precision[k + first]) / 2
    loadings = np.vsplit(prior.loadings[free], [sum(~priors.mean.shrunk)])
    arrays["loadings"], arrays["dispersion_loadings"] = loadings
    coordinates = {
        "sd": len(first),
        "partial_cor_01": random.n_theta - len(first),
        "global_scale": min(len(shrunk), 1),
        "local_scale": len(shrunk),
    } | {name: len(places) for name, places in stages.items()}
    coordinates["spare"] = -sum(coordinates.values()) % size_step
    size = sum(coordinates.values())
    theta = "cholesky" if coordinates["partial_cor_01"] else "sd"
    shown = {"coef": len(priors.mean.df), "dispersion_coef": len(priors.dispersion.df)}
    shown |= {theta: random.n_theta, "effect": random.size}
    arrays |= {f"{name}_coordinates": part for name, part in _sections(coordinates, size)}
    arrays |= {f"{name}_shown": part.T for name, part in _sections(shown, size)}
    return tuple(stages), arrays


def _sections(lengths: dict[str, int], size: int) -> Iterator[tuple[str, sparse.csr_array]]:
    """Yield the matrices that cut a vector into consecutive parts."""
    end = 0
    for name, length in lengths.items():
        yield name, picking(range(end, end := end + length), size)


def _effect_stages(random: RandomEffects, start: int) -> tuple[Stages, Stages]:
    """Return the stages with dense matrices, and those with diagonal ones; small terms first."""
    terms: list[list[np.ndarray]] = []
    for term, part in zip(random.terms, random.slices, strict=True):
        places = start + np.arange(part.start, part.stop)
        if term.apart:  # the curves of a factor's levels share no rows, and so share a stage
            terms[-1][0] = np.r_[terms[-1][0], places]
        else:
            terms.append([places] if term.smooth else list(places.reshape(-1, term.width).T))
    dense: Stages = {}
    diagonal: Stages = {}
    total = 0
    for columns in sorted(terms, key=np.size):
        total += np.size(columns)
        for places in columns:
            name = f"effects{len(dense) + len(diagonal)}"
            (dense if total <= _MOST_DENSE else diagonal)[name] = places
    return dense, diagonal


def _conditionals(
    expansion: Expansion, stages: Stages, scales: np.ndarray, diagonal: Stages, correlated: bool
) -> Arrays:
    """Give each stage its M and r, with the later ones integrated out at their scales' mode.

    M is held along its eigenvectors, the axes, which mix only variables with the same entry of
    `scales`. The shrunk coefficients each have their own scale, and so keep all of M.
    """
    arrays: Arrays = {}
    order, end, k = np.concatenate(list(stages.values())), 0, np.sum(scales < 0)
    information = expansion.information[order][:, order]
    pull, precision, mode = (values[order] for values in expansion[1:])
    whole = (information + sparse.diags_array(precision)).tocsr()
    for name, places in stages.items():
        start, end = end, end + len(places)
        own, link = information[start:end, :end], information[end:, :end]
        axes = sparse.eye_array(len(places))
        if name in diagonal:
            m, r = own[:, start:].diagonal(), pull[start:end] - mode[end:] @ link[:, start:]
        else:
            solved = factorised(whole[end:, end:])(link[:, start:].toarray())
            own = own.toarray() - (link.T @ solved).T
            m, r = own[:, start:], pull[start:end] - pull[end:] @ solved
            if name != "shrunk":
                m, axes = _eigenvectors(m, scales[places])
        # Where earlier columns have moved a stage's own values, that pulls on it too.
        known = end if correlated else start
        coupling = axes.T @ own[:, :known] @ picking(order[:known], len(order))
        axes_among_all = picking(places, len(order)).T @ sparse.csr_array(axes)
        arrays |= {
            f"{name}_precision": m.ravel(),
            f"{name}_pull": axes.T @ r,
            f"{name}_by_coefficients": coupling[:, :k],
            f"{name}_by_effects": coupling[:, k:],
            f"{name}_axes": axes_among_all[k:] if "effects" in name else axes_among_all[:k],
        }
    return arrays


def _eigenvectors(matrix: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, axes = np.zeros(len(matrix)), np.zeros(matrix.shape)
    for alike in scales == np.unique(scales)[:, None]:
        block = np.ix_(alike, alike)
        values[alike], axes[block] = np.linalg.eigh(matrix[block])
    return np.maximum(values, 0), axes


def whitened(model: pm.Model, stages: tuple[str, ...], data: Arrays) -> tuple[Any, Any, Any]:
    """Return the new coordinates, and as their functions the log-density and a row of `Draws`.

    `data` has the graph's form of each array from `plan`.
    """
    point = pt.vector("point")

    def z(name: str) -> Any:
        return data[f"{name}_coordinates"] @ point

    # The values of the model's free variables, on the real line.
    given = {name: z(name) for name in ("partial_cor_01", "local_scale")}
    given |= {"sd": data["log_sd"] + z("sd"), "global_scale": z("global_scale").sum()}

    def at_point(graph: Any) -> Any:
        free = {rv: given[rv.name] for rv in model.free_RVs if rv.name in given}
        return graph_replace(
            graph, {model.rvs_to_values[rv]: free[rv] for rv in free}, strict=False
        )

    def value_of(name: str) -> Any:
        return at_point(*model.replace_rvs_by_values([model[name]]))

    theta = "cholesky" if "cholesky" in model.named_vars else "sd"
    known: dict[str, Any] = {}  # what the stages so far make of the coefficients and the effects
    log_jacobian = 0
    for name in stages:
        pull = data[f"{name}_pull"] - sum(data[f"{name}_by_{part}"] @ known[part] for part in known)
        precision, axes = data[f"{name}_precision"], data[f"{name}_axes"]
        if name == "shrunk":
            scale = value_of("shrunk_scale")
            given["shrunk_z"], diagonal, _ = FullStage()(z(name), scale, precision, scale * pull)
            log_slope = -pt.log(diagonal).sum()
            known["coefficients"] = axes @ (scale * given["shrunk_z"])
        elif name == "free":  # its prior is part of M already
            u, log_slope = _stage(z(name), precision, pull)
            known["coefficients"] = known.get("coefficients", 0) + axes @ u
        else:
            scale = data[f"{name}_scale"] @ value_of(theta)
            u, log_slope = _stage(z(name), 1 + scale**2 * precision, scale * pull)
            given["effect_z"] = given.get("effect_z", 0) + axes @ u
            known["effects"] = value_of("effect")
        log_jacobian += log_slope
    given["coef_scaled"] = data["loadings"] @ known["coefficients"]
    given["dispersion_coef_scaled"] = data["dispersion_loadings"] @ known["coefficients"]
    names = [name for name in model.named_vars if f"{name}_shown" in data]
    shown = [data[f"{name}_shown"] @ value_of(name) for name in names]
    return point, at_point(model.logp()) + log_jacobian - pt.sum(z("spare") ** 2) / 2, sum(shown)


def _stage(z: Any, precision: Any, pull: Any) -> tuple[Any, Any]:
    """Return u along the axes, where A is diagonal, and the log of its Jacobian."""
    return pull / precision + z / pt.sqrt(precision), -pt.log(precision).sum() / 2
