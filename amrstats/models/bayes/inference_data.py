"""A fit's draws in the form that the installed ArviZ expects."""

from typing import Any

import arviz as az
import numpy as np
import xarray as xr
from scipy import special

from amrstats.models.bayes.pointwise import log_likelihoods
from amrstats.models.bayes.predictions import PosteriorFit
from amrstats.models.random_terms import effect_index, has_one_intercept, spreads
from amrstats.models.specification import Sample

_MOST_CELLS = 25_000_000


def to_arviz(fit: PosteriorFit, sample: Sample | None) -> Any:
    spec, draws, chains = fit.spec, fit.draws, fit.settings.chains
    labels: dict[str, Any] = {
        "chain": np.arange(chains),
        "draw": np.arange(fit.settings.draws),
        "term": spec.mean.names,
        "dispersion_term": spec.dispersion.names,
    }

    def dataset(**variables: tuple[np.ndarray, list[str]]) -> xr.Dataset:
        table = by_chain(chains, **variables)
        return table.assign_coords({name: labels[name] for name in labels if name in table.dims})

    variables = {"coef": (draws.coef.copy(), ["term"])}
    if spec.dispersion.factors:
        variables["dispersion_coef"] = draws.dispersion.copy(), ["dispersion_term"]
    else:
        variables["rho"] = special.expit(draws.dispersion.ravel()), []
    (names, values), (index, matrix) = spreads(spec, draws.theta), effect_index(spec)
    effects = (matrix @ draws.effects.T).T
    if len(spec.random) == 1 and has_one_intercept(spec.random):
        labels["group"] = [str(level) for level in index["level"]]
        variables |= {"sd": (values[:, 0], []), "effect": (effects, ["group"])}
    else:
        labels["group"] = [f"{group}[{level}]: {term}" for group, level, term in index.to_numpy()]
        labels["spread"] = [f"{group}: {term}" for group, term in names.to_numpy()]
        variables |= {"random": (values, ["spread"]), "effect": (effects, ["group"])}
    kind = "prior" if fit.settings.prior_only else "posterior"
    groups: dict[str, Any] = {kind: dataset(**variables)}
    if draws.statistics:
        flat: dict[str, Any] = {name: (a.flatten(), []) for name, a in draws.statistics.items()}
        groups["sample_stats"] = dataset(**flat)
    if sample is not None:
        problem = sample.problem
        groups["observed_data"] = xr.Dataset({"resistant": ("row", problem.events.astype(int))})
        groups["constant_data"] = xr.Dataset({"tested": ("row", problem.trials.astype(int))})
        # ArviZ would count a weighted row once.
        small = len(problem.events) * len(draws.coef) <= _MOST_CELLS
        if small and spec.weights is None:
            seed = fit.settings.seed
            made = fit.replicate(sample, draws, np.random.default_rng([seed, 1]), seed)
            groups[f"{kind}_predictive"] = dataset(resistant=(made.T, ["row"]))
            if not fit.settings.prior_only:
                each = np.hstack([values.T for _, values in log_likelihoods(draws, problem)])
                groups["log_likelihood"] = dataset(resistant=(each, ["row"]))
    return as_tree(**groups)


def by_chain(chains: int, **variables: tuple[np.ndarray, list[str]]) -> xr.Dataset:
    """Cut arrays that have a row per draw into chains. Each comes with its other dimensions."""
    return xr.Dataset(
        {
            name: (["chain", "draw", *dims], values.reshape(chains, -1, *values.shape[1:]))
            for name, (values, dims) in variables.items()
            if values.size
        }
    )


def as_tree(**groups: Any) -> Any:
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)
