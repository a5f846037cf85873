"""Where to start Newton's method so that it finds the highest maximum, rho = 0 included."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.glm.laplace import LaplaceLikelihood
from amrstats.numerics.glm.likelihood import FirthLikelihood, Likelihood, Problem
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.newton import Summit, maximise
from amrstats.numerics.glm.quadrature import ENDLESS_SD, QuadratureLikelihood

# The logit(rho) that stands for rho = 0.
NO_DISPERSION = -80.0


class Start(NamedTuple):
    """Coefficients to start from, in the problem's own columns."""

    coef: np.ndarray
    dispersion_coef: np.ndarray
    sd: float = 0.0


def likelihood_of(problem: Problem) -> Likelihood:
    if problem.groups is not None:
        return QuadratureLikelihood(problem) if problem.quadrature else LaplaceLikelihood(problem)
    return FirthLikelihood(problem) if problem.firth else Likelihood(problem)


def point_of(likelihood: Likelihood, start: Start) -> np.ndarray:
    mean, spread = likelihood.mean, likelihood.spread
    sd = [start.sd] if isinstance(likelihood, LaplaceLikelihood) else []
    return np.concatenate([mean.forward @ start.coef, spread.forward @ start.dispersion_coef, sd])


def search(likelihood: Likelihood, start: Start | None = None) -> Summit:
    """Maximise from `start`, and afresh unless that ends on a sharp peak."""
    if start is not None and not likelihood.problem.firth:
        point = point_of(likelihood, start)
        summit = _climb(likelihood, point, to_binomial=False)
        if _is_sharp(likelihood, summit):
            return summit
    if not isinstance(likelihood, LaplaceLikelihood):
        return _search_rho(likelihood, _first_guess(likelihood))
    plain = Likelihood(replace(likelihood.problem, groups=None), likelihood.mean)
    fixed = search(plain)
    guess = _first_guess(likelihood)
    summit = _search_rho(likelihood, np.append(guess, 0.5))
    if likelihood.problem.quadrature and not _has_sharp_sd(summit):
        # Rows that are all or nothing are explained by a large rho, or as well by a large SD.
        guess[likelihood.beta] *= 3
        summit = _highest(likelihood, summit, _climb(likelihood, np.append(guess, 6.0)))
    if summit.converged and summit.value > fixed.value + likelihood.noise:
        return summit
    # Nothing beats sd = 0 so far, but a peak may lie just beside it.
    summit = _highest(likelihood, summit, _climb(likelihood, np.append(fixed.point, 1e-3)))
    if summit.value > fixed.value + likelihood.noise:
        return summit
    point = np.append(fixed.point, 0.0)
    return Summit(point, fixed.value, likelihood(point).information, fixed.converged)


def _search_rho(likelihood: Likelihood, guess: np.ndarray) -> Summit:
    """Come down from a large rho and, unless that settles it, up from 0.

    With few rows of very unequal size, the likelihood can have a peak at each end.
    """
    above = _climb(likelihood, guess, to_binomial=False)
    if not likelihood.q or _is_sharp(likelihood, above):
        return above
    problem, gamma = likelihood.problem, likelihood.gamma
    binomial = type(likelihood)(
        replace(problem, dispersion=problem.dispersion[:, :0]), likelihood.mean
    )
    floor = _climb(binomial, np.delete(guess, gamma))

    def at(tau: float) -> np.ndarray:
        return np.insert(floor.point, likelihood.p, tau * likelihood.spread.columns.sum(axis=0))

    low = at(np.log(0.1 / problem.trials.max()))
    if not _has_one_rho(likelihood):
        return _highest(likelihood, above, _climb(likelihood, low))
    information = np.insert(np.insert(floor.information, likelihood.p, 0, 0), likelihood.p, 0, 1)
    boundary = Summit(at(NO_DISPERSION), floor.value, information, floor.converged)
    slope = likelihood(at(np.log(1e-9 / problem.trials.max()))).gradient[gamma]
    if problem.trials.max() > 1 and slope @ likelihood.spread.columns[0] > 0:
        return _highest(likelihood, boundary, above, _climb(likelihood, low))
    return _highest(likelihood, boundary, above)


def _climb(likelihood: Likelihood, point: np.ndarray, *, to_binomial: bool = True) -> Summit:
    def abandon(here: np.ndarray) -> bool:
        if isinstance(likelihood, LaplaceLikelihood) and abs(here[-1]) > ENDLESS_SD:
            return True
        return not to_binomial and _near_binomial(likelihood, here)

    return maximise(likelihood, point, abandon)


def _highest(likelihood: Likelihood, *summits: Summit) -> Summit:
    """Among summits that differ only by rounding, prefer a converged one, then the first."""
    top = max(summit.value for summit in summits) - likelihood.noise
    level = [summit for summit in summits if summit.value >= top] or summits
    return max(level, key=lambda summit: summit.converged)


def _first_guess(likelihood: Likelihood) -> np.ndarray:
    """Least squares on the link scale, and rho from the scatter about that fit."""
    problem, back = likelihood.problem, likelihood.mean.back
    if problem.firth:
        return np.zeros(likelihood.p)
    link, y, n = LINKS[problem.link], problem.events, problem.trials
    eta = link.forward((y + 0.5) / (n + 1))
    if n.max() == 1 and not likelihood.q:
        # Single isolates say little each, so spread them about their overall share.
        share = (y.sum() + 0.5) / (len(y) + 1)
        middle, low, high = link.forward(np.array([share, 0.25, 0.75]))
        eta = middle + (y - share) * 2 * (high - low)
    beta = (eta - problem.offset) @ problem.design @ back
    if not likelihood.q:
        return beta
    mu = np.clip(link.inverse(problem.design @ (back @ beta) + problem.offset), 1e-9, 1 - 1e-9)
    excess = ((y / n - mu) ** 2 - mu * (1 - mu) / n).sum() / (mu * (1 - mu)).sum()
    rho = np.clip(excess, 0.03, 0.7)
    return np.append(beta, np.log(rho / (1 - rho)) * likelihood.spread.columns.sum(axis=0))


def _has_one_rho(likelihood: Likelihood) -> bool:
    return likelihood.q == 1 and np.ptp(likelihood.problem.dispersion, axis=0).max() == 0


def _near_binomial(likelihood: Likelihood, point: np.ndarray) -> bool:
    """Tell whether rho is so small that the slope at 0 decides the rest."""
    if likelihood.q != 1:
        return False
    tau = likelihood.spread.columns[0, 0] * point[likelihood.p]
    return tau < np.log(1e-3 / likelihood.problem.trials.max()) and _has_one_rho(likelihood)


def _is_sharp(likelihood: Likelihood, summit: Summit) -> bool:
    """Tell whether rho and any sd are so well determined that no other peak can be higher."""
    if not summit.converged:
        return False
    if isinstance(likelihood, LaplaceLikelihood):
        if not _has_sharp_sd(summit):
            return False
    elif not likelihood.q:
        return True
    curvature, axes = np.linalg.eigh(summit.information[likelihood.gamma, likelihood.gamma])
    variance = (likelihood.spread.columns @ axes) ** 2 @ (1 / np.maximum(curvature, 1e-12))
    return bool(variance.max() < 0.2**2) and not _hug_the_fit(likelihood, summit.point)


def _has_sharp_sd(summit: Summit) -> bool:
    return summit.point[-1] ** 2 * summit.information[-1, -1] >= 9


def _hug_the_fit(likelihood: Likelihood, point: np.ndarray) -> bool:
    """Tell whether the large rows mostly scatter far less than rho says.

    A few outliers then hold up this peak, however sharp, and a higher may lie at a smaller rho.
    """
    if not likelihood.q:
        return False
    problem, n = likelihood.problem, likelihood.problem.trials
    eta = problem.design @ (likelihood.mean.back @ point[likelihood.beta]) + problem.offset
    if isinstance(likelihood, LaplaceLikelihood):
        eta += likelihood.last_effects[likelihood.groups]
    mu = LINKS[problem.link].inverse(eta)
    excess = (n - 1) * special.expit(likelihood.spread.columns @ point[likelihood.gamma])
    # A quarter of the rows should lie this close.
    close = (problem.events - n * mu) ** 2 < 0.1 * n * mu * (1 - mu) * (1 + excess)
    stakes = problem.weights * np.log1p(excess)
    return bool(stakes @ close > stakes.sum() / 2)
