"""Fitting: the variances go to their posterior mode, and the counts enter as Gaussian sites.

A binomial count is not Gaussian, so expectation propagation (Minka, 2001) gives each row the site
that moves its cavity, the prediction from all other rows, as the count itself would. Given the
sites the marginal likelihood is exact, and the two updates take turns.
"""

import numpy as np
from scipy import optimize

from amrstats.estimation.hierarchical.model import Model
from amrstats.estimation.hierarchical.priors import Variances
from amrstats.estimation.hierarchical.series import Sites
from amrstats.numerics import probit

_ROUNDS = (5, 6, 6, 8)  # steps of L-BFGS between updates of the sites
_DAMPING = 0.7


def fit(model: Model, events: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, Sites]:
    """Return the prior's parameters, and the sites."""
    sites = Sites(*probit.empirical_probit(events, trials))
    steps = model.prior.posterior_sd(_information(model))

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = scaled * steps
        found = model.evidence(parameters, sites)
        gradient = (parameters - found.gradient) * steps
        return parameters @ parameters / 2 - found.log_evidence, gradient

    scaled = np.zeros(model.prior.size)
    for iterations in _ROUNDS:
        limits = {"maxiter": iterations, "maxfun": iterations + 5}
        scaled = optimize.minimize(loss, scaled, jac=True, method="L-BFGS-B", options=limits).x
        for _ in range(2):
            sites = _propagate(sites, model.evidence(scaled * steps, sites).cavity, events, trials)
    return scaled * steps, sites


def _propagate(sites: Sites, cavity: Sites, events: np.ndarray, trials: np.ndarray) -> Sites:
    precision, shift = probit.site(cavity.mean, cavity.variance, events, trials)
    precision = _DAMPING * precision + (1 - _DAMPING) / sites.variance
    shift = _DAMPING * shift + (1 - _DAMPING) * sites.mean / sites.variance
    return Sites(shift / precision, 1 / precision)


def _information(model: Model) -> Variances:
    """A rough guess of what the data tell of each log variance, to scale the optimiser's steps."""
    structure = model.structure
    countries = [
        len(np.unique(model.country[groups[model.pair] == k]))
        for groups in structure.tiers.values()
        for k in range(groups.max() + 1)
    ]
    by_country = [term.by_country for term in structure.terms for _ in term.medians]
    per_row = [
        0.01 if departure.name == "own slope" else 0.06 for departure in structure.departures
    ]
    return Variances(
        np.where(by_country, np.array(countries)[:, None] / 50, 0.3),
        np.outer(np.bincount(model.series_of_row), per_row),
    )
