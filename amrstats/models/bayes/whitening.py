"""Coordinates for the sampler, in which the posterior is nearly a standard normal.

Given the scales (the SDs, the horseshoe's), the expansion in `mode.py` makes the coefficients and
effects jointly normal. That normal is factored into stages, each given those before it. If a
stage's values are s u with u ~ Normal(0, 1), and the data give them a precision M and a pull r,

    u = A^-1 s r + A^-1/2 z,        A = I + s M s,

and z is the sampler's coordinate. Where the data say little, u is z, and where they say much, s u
hardly depends on s. So neither case has a funnel. The expansion sets only the coordinates: the
density is the PyMC model's own, times the Jacobian.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from scipy import sparse

from amrstats.models.bayes.mode import Expansion, expand, factorised, joined
from amrstats.models.bayes.model import Arrays
from amrstats.models.bayes.priors import Priors
from amrstats.numerics.glm.likelihood import Problem

# Up to this many effects get dense matrices, and come before the coefficients. More come after,
# where each level is independent of the others; their number leaves little doubt of their SD.
_MOST_DENSE = 600
_PARTS = "pull", "precision", "coupling", "axes", "entries"
PARAMETERS = "coef", "dispersion_coef", "sd", "effect"


class Stage(NamedTuple):
    """`kind` is how M is held: "rotated" to its eigenvectors, "full", or "diagonal"."""

    name: str
    kind: str


def plan(problem: Problem, priors: Priors) -> tuple[tuple[Stage, ...], Arrays]:
    """Return the stages in their order, and their numbers."""
    prior, levels = joined(priors.mean, priors.dispersion), problem.random.size
    expansion = expand(problem, priors, np.zeros(levels, int))
    shrunk, free = np.flatnonzero(prior.shrunk), np.flatnonzero(~prior.shrunk)
    places = {Stage("shrunk", "full"): shrunk} if len(shrunk) else {}
    effect = len(prior.df) + np.arange(levels)
    if 0 < levels <= _MOST_DENSE:
        places[Stage("effect", "rotated")] = effect
    places[Stage("free", "rotated")] = free
    if levels > _MOST_DENSE:
        places[Stage("effect", "diagonal")] = effect
    arrays = _conditionals(expansion, places)
    arrays["loadings"] = prior.loadings[free][:, np.r_[shrunk, free]]
    arrays["log_sd"] = -np.log(expansion.precision[effect[:1]]) / 2
    return tuple(places), arrays


def _conditionals(expansion: Expansion, places: dict[Stage, np.ndarray]) -> Arrays:
    """Give each stage its M and r, with the later ones integrated out at their scales' mode."""
    arrays: Arrays = {}
    order, end = np.concatenate(list(places.values())), 0
    information = expansion.information[order][:, order]
    pull, precision, mode = (values[order] for values in expansion[1:])
    whole = (information + sparse.diags_array(precision)).tocsr()
    for stage, place in places.items():
        start, end = end, end + len(place)
        own, link = information[start:end, :end], information[end:, :end]
        if stage.kind == "diagonal":
            earlier = own[:, :start].tocoo()
            found = {
                "precision": own[:, start:].diagonal(),
                "pull": pull[start:end] - mode[end:] @ link[:, start:],
                "coupling": earlier.data,
                "entries": np.array(earlier.coords, np.int64),
            }
        else:
            solved = factorised(whole[end:, end:])(link[:, start:].toarray())
            coupling, matrix = np.hsplit(own.toarray() - (link.T @ solved).T, [start])
            found = {"precision": matrix, "pull": pull[start:end] - pull[end:] @ solved}
            found["coupling"] = coupling
            if stage.kind == "rotated":
                values, axes = np.linalg.eigh(matrix)
                found = {name: axes.T @ found[name] for name in ("pull", "coupling")}
                found |= {"precision": np.maximum(values, 0), "axes": axes}
        arrays |= {f"{stage.name}_{name}": values for name, values in found.items()}
    return arrays


def whitened(model: pm.Model, stages: tuple[Stage, ...], arrays: Arrays) -> tuple[Any, Any, Any]:
    """Return the new coordinates, and as their functions the log-density and `PARAMETERS`, joined.

    There may be more coordinates than parameters. The spare ones are standard normals.
    """
    data = {name: pytensor.shared(values, name) for name, values in arrays.items()}
    given: dict[str, Any] = {}  # the values of the model's free variables, on the real line
    taken: Any = 0

    point = pt.vector("point")

    def take(count: Any) -> Any:
        nonlocal taken
        taken = taken + count
        return point[taken - count : taken]

    def at_point(*graphs: Any) -> list[Any]:
        values = {model.rvs_to_values[model[name]]: value for name, value in given.items()}
        return graph_replace(list(graphs), values, strict=False)

    if "sd" in model.named_vars:
        given["sd"] = (data["log_sd"] + take(1))[0]
    if "local_scale" in model.named_vars:
        given["global_scale"] = take(1)[0]
        given["local_scale"] = take(data["shrunk_pull"].shape[0])
    values: dict[str, Any] = {}
    log_jacobian = 0
    for name, kind in stages:
        own = {part: data.get(f"{name}_{part}") for part in _PARTS}
        scale = None
        if name != "free":
            source = model["shrunk_scale" if name == "shrunk" else "sd"]
            (scale,) = at_point(*model.replace_rvs_by_values([source]))
        z = take(own["pull"].shape[0])  # type: ignore[union-attr]
        u, log_slope = _stage(kind, z, scale, list(values.values()), own)
        values[name], log_jacobian = u if scale is None else scale * u, log_jacobian + log_slope
        if scale is not None:
            given[f"{name}_z"] = u
    parts = [values[name] for name in ("shrunk", "free") if name in values]
    scaled, split = data["loadings"] @ pt.concatenate(parts), model.dim_lengths["free_term"]
    given["coef_scaled"] = scaled[:split]
    if "dispersion_coef" in model.named_vars:
        given["dispersion_coef_scaled"] = scaled[split:]
    shown = [model[name] for name in PARAMETERS if name in model.named_vars]
    logp, *shown = at_point(model.logp(), *model.replace_rvs_by_values(shown))
    flat = pt.concatenate([value.ravel() for value in shown])
    return point, logp + log_jacobian - pt.sum(point[taken:] ** 2) / 2, flat


def _stage(
    kind: str, z: Any, scale: Any, earlier: list[Any], own: dict[str, Any]
) -> tuple[Any, Any]:
    """Return u and the log of its Jacobian. Without a `scale`, the prior is part of M already."""
    pull, precision = own["pull"], own["precision"]
    if earlier and kind == "diagonal":
        rows, columns = own["entries"][0], own["entries"][1]
        pull = pull[rows].inc(-own["coupling"] * pt.concatenate(earlier)[columns])
    elif earlier:
        pull = pull - own["coupling"] @ pt.concatenate(earlier)
    if kind == "full":
        root = pt.linalg.cholesky(pt.eye(z.shape[0]) + pt.outer(scale, scale) * precision)
        half = pt.linalg.solve_triangular(root, scale * pull, lower=True, b_ndim=1)
        u = pt.linalg.solve_triangular(root.T, half + z, lower=False, b_ndim=1)
        return u, -pt.log(pt.diag(root)).sum()
    if scale is not None:
        pull, precision = scale * pull, 1 + scale**2 * precision
    u = pull / precision + z / pt.sqrt(precision)
    return own["axes"] @ u if kind == "rotated" else u, -pt.log(precision).sum() / 2
