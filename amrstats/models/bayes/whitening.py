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

from amrstats.models.bayes.covariance import layout
from amrstats.models.bayes.mode import Expansion, expand, factorised, joined
from amrstats.models.bayes.model import Arrays
from amrstats.models.bayes.priors import Priors
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.random_effects import RandomEffects

# The smallest terms, up to this many effects, get dense matrices and come before the coefficients.
# The rest come after, where each level is independent of the others; their number leaves little
# doubt of their SD.
_MOST_DENSE = 600
_PARTS = "pull", "precision", "coupling", "axes", "entries", "theta"


class Stage(NamedTuple):
    """The free or the shrunk coefficients, one column of a random term, or a smooth."""

    name: str
    kind: str  # how M is held: "rotated" to its eigenvectors, "full", or "diagonal"
    partners: tuple[str, ...] = ()  # the earlier columns with which this one is correlated


def plan(problem: Problem, priors: Priors, size_step: int = 1) -> tuple[tuple[Stage, ...], Arrays]:
    """Return the stages in their order, and their numbers.

    Spare coordinates, which are standard normals, make the total a multiple of `size_step`.
    """
    prior, random = joined(priors.mean, priors.dispersion), problem.random
    shrunk, free = np.flatnonzero(prior.shrunk), np.flatnonzero(~prior.shrunk)
    loadings = np.vsplit(prior.loadings[free][:, np.r_[shrunk, free]], [sum(~priors.mean.shrunk)])
    arrays = dict(zip(("loadings", "dispersion_loadings"), loadings, strict=True))
    effects, theta, sd = {}, np.zeros(0, int), np.zeros(0, int)
    if random:
        indices = layout(random)
        effects, theta = _effect_stages(random), indices["own_theta"]
        sd = indices["sd_of_theta"][theta]
        arrays["effect_order"] = np.argsort(np.concatenate(list(effects.values())))
    expansion = expand(problem, priors, sd)
    first = np.unique(sd, return_index=True)[1]
    arrays["log_sd"] = -np.log(expansion.precision[len(prior.df) + first]) / 2
    places = {Stage("shrunk", "full"): shrunk} if len(shrunk) else {}
    places |= {s: len(prior.df) + at for s, at in effects.items() if s.kind == "rotated"}
    places[Stage("free", "rotated")] = free
    places |= {s: len(prior.df) + at for s, at in effects.items() if s.kind == "diagonal"}
    arrays |= {f"{stage.name}_theta": theta[at] for stage, at in effects.items()}
    scales = np.r_[np.full(len(prior.df), -1), theta]
    # The coordinates: SDs, correlations, the horseshoe's two kinds of scale, then each stage's.
    counts = len(first), random.n_theta - len(first), min(len(shrunk), 1), len(shrunk)
    sections = [*filter(None, counts), *map(len, places.values())]
    arrays["sections"] = np.array([*sections, -sum(sections) % size_step])
    return tuple(places), arrays | _conditionals(expansion, places, scales)


def _effect_stages(random: RandomEffects) -> dict[Stage, np.ndarray]:
    """Return each stage's effects, the smallest terms first."""
    terms: list[tuple[bool, list[np.ndarray]]] = []  # whether correlated, and each stage's effects
    for term, part in zip(random.terms, random.slices, strict=True):
        places = np.arange(part.start, part.stop)
        if term.apart:  # the curves of a factor's levels share no rows, and so share a stage
            terms[-1][1][0] = np.r_[terms[-1][1][0], places]
        else:
            columns = [places] if term.smooth else list(places.reshape(-1, term.width).T)
            terms.append((term.covariance == "full", columns))
    stages: dict[Stage, np.ndarray] = {}
    total = 0
    for correlated, columns in sorted(terms, key=lambda term: sum(map(len, term[1]))):
        total += sum(map(len, columns))
        names = tuple(f"effects{len(stages) + j}" for j in range(len(columns)))
        for j, places in enumerate(columns):
            kind = "rotated" if total <= _MOST_DENSE else "diagonal"
            stages[Stage(names[j], kind, names[: j * correlated])] = places
    return stages


def _conditionals(
    expansion: Expansion, places: dict[Stage, np.ndarray], scales: np.ndarray
) -> Arrays:
    """Give each stage its M and r, with the later ones integrated out at their scales' mode.

    `scales` says which scale each variable has. A rotation mixes only those with the same.
    """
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
                values, axes = np.zeros(len(matrix)), np.zeros(matrix.shape)
                for alike in scales[place] == np.unique(scales[place])[:, None]:
                    block = np.ix_(alike, alike)
                    values[alike], axes[block] = np.linalg.eigh(matrix[block])
                found = {name: axes.T @ found[name] for name in ("pull", "coupling")}
                found |= {"precision": np.maximum(values, 0), "axes": axes}
        arrays |= {f"{stage.name}_{name}": values for name, values in found.items()}
    return arrays


def whitened(model: pm.Model, stages: tuple[Stage, ...], arrays: Arrays) -> tuple[Any, Any, Any]:
    """Return the new coordinates, and as their functions the log-density and a row of `Draws`."""
    data = {name: pytensor.shared(values, name) for name, values in arrays.items()}
    given: dict[str, Any] = {}  # the values of the model's free variables, on the real line
    point = pt.vector("point")
    z = iter(pt.split(point, data["sections"], n_splits=len(arrays["sections"])))

    def at_point(*graphs: Any) -> list[Any]:
        values = {model.rvs_to_values[model[name]]: value for name, value in given.items()}
        return graph_replace(list(graphs), values, strict=False)

    def value_of(name: str) -> Any:
        return at_point(*model.replace_rvs_by_values([model[name]]))[0]

    factor = "cholesky" if "cholesky" in model.named_vars else "sd"
    if "sd" in model.named_vars:
        given["sd"] = data["log_sd"] + next(z)
        if factor == "cholesky":
            given["partial_cor_01"] = next(z)
        theta = value_of(factor)
    if "local_scale" in model.named_vars:
        given["global_scale"] = next(z)[0]
        given["local_scale"] = next(z)
    values: dict[str, Any] = {}
    units: dict[str, Any] = {}
    log_jacobian = 0
    for name, kind, partners in stages:
        own: dict[str, Any] = {part: data.get(f"{name}_{part}") for part in _PARTS}
        earlier = list(values.values())
        if name == "free":
            values[name], log_slope = _stage(kind, next(z), None, None, earlier, own)
        else:
            scale = value_of("shrunk_scale") if name == "shrunk" else theta[own["theta"]]
            # In a row of L, the partners' entries stand just before the diagonal's.
            lefts = enumerate(partners, -len(partners))
            shift = sum(theta[own["theta"][0] + j] * units[other] for j, other in lefts)
            units[name], log_slope = _stage(
                kind, next(z), scale, shift if partners else None, earlier, own
            )
            values[name] = scale * units[name] + shift
        log_jacobian += log_slope
    if "shrunk" in units:
        given["shrunk_z"] = units.pop("shrunk")
    if units:
        given["effect_z"] = pt.concatenate(list(units.values()))[data["effect_order"]]
    parts = [values[name] for name in ("shrunk", "free") if name in values]
    free = pt.concatenate(parts)
    given["coef_scaled"] = pt.dot(data["loadings"], free)
    if "dispersion_coef" in model.named_vars:
        given["dispersion_coef_scaled"] = pt.dot(data["dispersion_loadings"], free)
    names = "coef", "dispersion_coef", factor, "effect"
    shown = [model[name] for name in names if name in model.named_vars]
    logp, *shown = at_point(model.logp(), *model.replace_rvs_by_values(shown))
    flat = pt.concatenate([value.ravel() for value in shown])
    return point, logp + log_jacobian - pt.sum(next(z) ** 2) / 2, flat


def _stage(
    kind: str, z: Any, scale: Any, shift: Any, earlier: list[Any], own: dict[str, Any]
) -> tuple[Any, Any]:
    """Return u and the log of its Jacobian. The values are `scale * u + shift`.

    Without a `scale`, the prior is part of M already.
    """
    pull, precision = own["pull"], own["precision"]
    if earlier and kind == "diagonal":
        rows, columns = own["entries"][0], own["entries"][1]
        pull = pull[rows].inc(-own["coupling"] * pt.concatenate(earlier)[columns])
    elif earlier:
        pull = pull - own["coupling"] @ pt.concatenate(earlier)
    if shift is not None:
        pull = pull - precision * (shift @ own["axes"] if kind == "rotated" else shift)
    if kind == "full":
        root = pt.linalg.cholesky(pt.eye(z.shape[0]) + pt.outer(scale, scale) * precision)
        half = pt.linalg.solve_triangular(root, scale * pull, lower=True, b_ndim=1)
        u = pt.linalg.solve_triangular(root.T, half + z, lower=False, b_ndim=1)
        return u, -pt.log(pt.diag(root)).sum()
    if scale is not None:
        pull, precision = scale * pull, 1 + scale**2 * precision
    u = pull / precision + z / pt.sqrt(precision)
    return own["axes"] @ u if kind == "rotated" else u, -pt.log(precision).sum() / 2
