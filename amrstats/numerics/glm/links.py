"""Link functions, on the log scale so that both tails keep their digits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special


class Tails(NamedTuple):
    """log(mu) and log(1 - mu), with their first and second derivatives in the predictor."""

    log_mu: np.ndarray
    log_nu: np.ndarray
    slope_mu: np.ndarray
    slope_nu: np.ndarray
    bend_mu: np.ndarray
    bend_nu: np.ndarray


class Link(NamedTuple):
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    tails: Callable[[np.ndarray], Tails]

    def inside(self, mu: np.ndarray) -> np.ndarray:
        """Return a finite predictor, even for a mean of 0 or 1."""
        return self.forward(np.clip(mu, 1e-15, 1 - 1e-15))

    def slope(self, eta: np.ndarray) -> np.ndarray:
        """Return the derivative of the mean in the predictor."""
        tails = self.tails(eta)
        return np.exp(tails.log_mu) * tails.slope_mu


class _Identity(Link):
    """For a mean that is no share."""

    def inside(self, mu: np.ndarray) -> np.ndarray:
        return mu

    def slope(self, eta: np.ndarray) -> np.ndarray:
        return np.ones(np.shape(eta))


def _logit_tails(eta: np.ndarray) -> Tails:
    soft = np.log1p(np.exp(-np.abs(eta)))
    log_mu, log_nu = np.minimum(eta, 0) - soft, np.minimum(-eta, 0) - soft
    slope_mu, slope_nu = np.exp(log_nu), -np.exp(log_mu)
    bend = slope_mu * slope_nu
    return Tails(log_mu, log_nu, slope_mu, slope_nu, bend, bend)


def _probit_tails(eta: np.ndarray) -> Tails:
    up, down = (np.sqrt(2 / np.pi) / special.erfcx(x / np.sqrt(2)) for x in (-eta, eta))
    log_mu, log_nu = special.log_ndtr(eta), special.log_ndtr(-eta)
    return Tails(log_mu, log_nu, up, -down, -up * (up + eta), -down * (down - eta))


def _hazard(eta: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(eta, -700, 100))


def _cloglog_inverse(eta: np.ndarray) -> np.ndarray:
    return -np.expm1(-_hazard(eta))


def _cloglog_tails(eta: np.ndarray) -> Tails:
    hazard = _hazard(eta)
    mu = -np.expm1(-hazard)
    slope = hazard * np.exp(-hazard) / mu
    return Tails(np.log(mu), -hazard, slope, -hazard, slope * (1 - hazard - slope), -hazard)


SHARE_LINKS = ("logit", "probit", "cloglog")
LINKS = {
    "logit": Link(special.logit, special.expit, _logit_tails),
    "probit": Link(special.ndtri, special.ndtr, _probit_tails),
    "cloglog": Link(lambda mu: np.log(-np.log1p(-mu)), _cloglog_inverse, _cloglog_tails),
    "identity": _Identity(np.asarray, np.asarray, NotImplemented),
}
