"""The Bayesian regression as an ordinary PyMC model.

    resistant ~ BetaBinomial(tested, mu phi, (1 - mu) phi),   or Binomial(tested, mu)
    link(mu)  = design @ coef + offset + Z @ effect
    logit(rho) = dispersion_design @ dispersion_coef,          phi = 1 / rho - 1

    coef      = to_coef @ (coef_scaled, shrunk_z * shrunk_scale)
    effect    = L effect_z,   effect_z ~ Normal(0, 1),   with L as in `covariance.py`

`coef_scaled` has independent normal or t priors, on the scales that `priors.py` chooses. The shrunk
coefficients have the regularised horseshoe of Piironen and Vehtari (2017).

A `Form` decides the model's graph. Every number enters as data, so that one compiled graph serves
all models of its form.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from amrstats.errors import InputError
from amrstats.models.bayes.covariance import LOWER, layout, theta_of
from amrstats.models.bayes.posterior import LEAST_ODDS
from amrstats.models.bayes.priors import NORMAL_DF, Priors
from amrstats.models.specification import Specification
from amrstats.numerics.glm.likelihood import Problem

Arrays = dict[str, np.ndarray]
Coords = dict[str, Sequence[Any]]

# A mean of exactly 0 or 1 has no gradient. These keep it inside, far below any count's notice.
_TINY, _ROUNDING = 1e-250, 1e-15
# A t with this many degrees of freedom is a normal, and its constant still keeps its digits.
_MOST_DF = 1e8
_MOST_TESTED = 2**31 - 1  # PyMC keeps counts in 32 bits
# The data that a user may wish to see or replace, with their dimensions. The rest are constants.
_DIMS = {
    "design": ("row", "term"),
    "dispersion_design": ("row", "dispersion_term"),
    **dict.fromkeys(("offset", "tested", "observed", "weights"), ("row",)),
}


class Form(NamedTuple):
    link: str
    dispersed: bool
    weighted: bool
    heavy_tails: bool
    horseshoe: bool
    grouped: bool
    correlated: bool


def describe(problem: Problem, priors: Priors) -> tuple[Form, Arrays]:
    """Return a model's form and its numbers."""
    dispersed, random = bool(problem.dispersion.shape[1]), problem.random
    # A binomial row that occurs w times is one row with w times the isolates.
    copies = 1 if dispersed else problem.weights
    if (copies * problem.trials).max() > _MOST_TESTED:
        raise InputError("Over two billion isolates are alike, too many for PyMC. Check the unit.")
    arrays = {
        "design": problem.design,
        "offset": problem.offset,
        "tested": np.rint(copies * problem.trials).astype(np.int64),
        "observed": np.rint(copies * problem.events).astype(np.int64),
    }
    for name, block in (("coef", priors.mean), ("dispersion_coef", priors.dispersion)):
        free, order = ~block.shrunk, np.argsort(block.shrunk, kind="stable")
        arrays |= {
            f"to_{name}": (block.back @ np.linalg.inv(block.loadings))[:, order],
            f"{name}_centre": block.centre[free],
            f"{name}_scale": block.scale[free],
            f"{name}_df": np.minimum(block.df[free], _MOST_DF),
        }
    form = Form(
        problem.link,
        dispersed,
        weighted=dispersed and bool((problem.weights != 1).any()),
        heavy_tails=bool((np.r_[priors.mean.df, priors.dispersion.df] < NORMAL_DF).any()),
        horseshoe=bool(priors.mean.shrunk.any()),
        grouped=bool(random),
        correlated=any(t.covariance == "full" and t.width > 1 for t in random.terms),
    )
    if form.dispersed:
        arrays |= {"dispersion_design": problem.dispersion, "weights": problem.weights}
    if form.horseshoe:
        arrays["horseshoe"] = np.array([priors.global_scale, priors.slab])
    if form.grouped:
        z = random.matrix.tocoo()
        arrays |= {"z_row": z.row, "z_column": z.col, "z_value": z.data}
        arrays |= layout(random) | {"sd_scale": priors.sd_scales}
    return form, arrays


def coordinates(spec: Specification, priors: Priors, rows: int) -> Coords:
    """Return the labels along each of the model's dimensions."""
    terms, shrunk = np.array(spec.mean.names, object), priors.mean.shrunk
    return {
        "row": range(rows),
        "term": list(terms),
        "free_term": list(terms[~shrunk]),
        "shrunk_term": list(terms[shrunk]),
        "dispersion_term": spec.dispersion.names,
        "spread": [f"{term.group}: {name}" for term in spec.random for name in term.names],
        "pair": [
            f"{term.group}: {first}, {second}"
            for term in spec.random
            if term.covariance == "full"
            for i, second in enumerate(term.names)
            for first in term.names[:i]
        ],
        "level": [
            f"{term.group}[{level}]: {name}"
            for term in spec.random
            for level in (range(len(term.levels)) if term.forgotten else term.labels)
            for name in (range(len(term.back)) if term.smooth else term.names)
        ],
    }


def build_model(form: Form, arrays: Arrays, coords: Coords) -> pm.Model:
    with pm.Model(coords=coords) as model:
        data = {
            name: pm.Data(name, values, dims=_DIMS[name])
            if name in _DIMS
            else pytensor.shared(values, name)
            for name, values in arrays.items()
            if form.weighted or name != "weights"
        }
        scaled = _prior("coef", "free_term", form, data)
        if form.horseshoe:
            scaled = pt.concatenate([scaled, _horseshoe(data["horseshoe"])])
        coef = pm.Deterministic("coef", data["to_coef"] @ scaled, dims="term")
        eta = data["design"] @ coef + data["offset"]
        if form.grouped:
            eta = eta[data["z_row"]].inc(data["z_value"] * _effects(form, data)[data["z_column"]])
        _likelihood(eta, form, data)
    return model


def _prior(name: str, dim: str, form: Form, data: dict[str, Any]) -> Any:
    centre, scale, df = (data[f"{name}_{part}"] for part in ("centre", "scale", "df"))
    if form.heavy_tails:
        return pm.StudentT(f"{name}_scaled", nu=df, mu=centre, sigma=scale, dims=dim)
    return pm.Normal(f"{name}_scaled", centre, scale, dims=dim)


def _effects(form: Form, data: dict[str, Any]) -> Any:
    theta = pm.HalfNormal("sd", data["sd_scale"], dims="spread")
    z = pm.Normal("effect_z", dims="level")
    if not form.correlated:
        return pm.Deterministic("effect", theta[data["own_theta"]] * z, dims="level")
    shape, (effect, earlier, entry) = data["partial_shape"], (data[name] for name in LOWER)
    partial = 2 * pm.Beta("partial_cor_01", shape, shape, dims="pair") - 1
    theta = pm.Deterministic("cholesky", theta_of(theta, partial, data))
    effects = (theta[data["own_theta"]] * z)[effect].inc(theta[entry] * z[earlier])
    return pm.Deterministic("effect", effects, dims="level")


def _horseshoe(constants: Any) -> Any:
    overall = constants[0] * pm.HalfCauchy("global_scale", 1)
    local = pm.HalfCauchy("local_scale", 1, dims="shrunk_term")
    scale = ((overall * local) ** -2 + constants[1] ** -2) ** -0.5
    scale = pm.Deterministic("shrunk_scale", scale, dims="shrunk_term")
    return scale * pm.Normal("shrunk_z", dims="shrunk_term")


def _likelihood(eta: Any, form: Form, data: dict[str, Any]) -> None:
    mu, nu = _inverse_link(eta, form.link)
    counts = {"n": data["tested"], "observed": data["observed"], "dims": "row"}
    if not form.dispersed:
        pm.Binomial("resistant", p=_TINY + (1 - _ROUNDING) * mu, **counts)
        return
    scaled = _prior("dispersion_coef", "dispersion_term", form, data)
    coef = data["to_dispersion_coef"] @ scaled
    coef = pm.Deterministic("dispersion_coef", coef, dims="dispersion_term")
    phi = 1 / (pt.exp(data["dispersion_design"] @ coef) + LEAST_ODDS)
    row = pm.BetaBinomial("resistant", alpha=_TINY + mu * phi, beta=_TINY + nu * phi, **counts)
    if form.weighted:
        pm.Potential("repeats", (data["weights"] - 1) * pm.logp(row, data["observed"]))


def _inverse_link(eta: Any, link: str) -> tuple[Any, Any]:
    """Return mu and 1 - mu, each with its own digits."""
    if link == "logit":
        return pt.sigmoid(eta), pt.sigmoid(-eta)
    if link == "probit":
        return pt.erfc(-eta / np.sqrt(2)) / 2, pt.erfc(eta / np.sqrt(2)) / 2
    return -pt.expm1(-pt.exp(eta)), pt.exp(-pt.exp(eta))
