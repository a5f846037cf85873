"""Where to start Newton's method so that it finds the highest maximum, rho = 0 included."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.glm.family import Counts
from amrstats.numerics.glm.laplace import LaplaceLikelihood
from amrstats.numerics.glm.likelihood import FirthLikelihood, Likelihood, Problem
from amrstats.numerics.glm.links import LINKS
from amrstats.numerics.glm.newton import Summit, maximise
from amrstats.numerics.glm.quadrature import QuadratureLikelihood
from amrstats.numerics.glm.random_effects import ENDLESS_SD, RandomEffects
from amrstats.numerics.glm.tiers import TieredLikelihood, finest_intercept

# The logit(rho) that stands for rho = 0.
NO_DISPERSION = -80.0
# An entry of theta that is this near 0 is on its way there.
_NO_SPREAD = 1e-5
# From so many rows, and so many for each random effect, a pilot fit to a share of them goes first.
_PILOT_ROWS, _PILOT_DEPTH, _PILOT_SHARE = 50_000, 30, 0.1


class Start(NamedTuple):
    """Coefficients to start from, in the problem's own columns."""

    coef: np.ndarray
    dispersion_coef: np.ndarray
    theta: np.ndarray = np.zeros(0)
    one_peak: bool = False  # as `has_one_peak` found of a model like this one


def likelihood_of(problem: Problem) -> Likelihood:
    if problem.quadrature and problem.random.is_one_intercept:
        return QuadratureLikelihood(problem)
    if problem.random:
        tiered = problem.quadrature and finest_intercept(problem.random) is not None
        return TieredLikelihood(problem) if tiered else LaplaceLikelihood(problem)
    return FirthLikelihood(problem) if problem.firth else Likelihood(problem)


def point_of(likelihood: Likelihood, start: Start) -> np.ndarray:
    mean, spread = likelihood.mean, likelihood.spread
    parts = mean.forward @ start.coef, spread.forward @ start.dispersion_coef, start.theta
    return np.concatenate(parts)


def search(likelihood: Likelihood, start: Start | None = None) -> Summit:
    """Maximise from `start`, and afresh unless that ends on a sharp peak."""
    summit = _search(likelihood, start)
    theta = summit.point[likelihood.theta]
    theta[np.abs(theta) < _NO_SPREAD] = 0
    return summit


def _search(likelihood: Likelihood, start: Start | None) -> Summit:
    if start is not None and not likelihood.problem.firth:
        point = point_of(likelihood, start)
        nearby = _climb(likelihood, point, to_binomial=False)
        if _is_sharp(likelihood, nearby):
            return nearby
        if start.one_peak:
            if nearby.converged and not _near_binomial(likelihood, nearby.point):
                return nearby
            return _highest(likelihood, *_from_binomial(likelihood, point))
    if not (random := likelihood.problem.random):
        return _search_rho(likelihood, _first_guess(likelihood))
    plain = Likelihood(replace(likelihood.problem, random=RandomEffects()), likelihood.mean)
    fixed = search(plain)
    guess = _first_guess(likelihood)
    summit = _from_pilot(likelihood, guess)
    if summit is None or not summit.converged:
        summit = _search_rho(likelihood, np.append(guess, random.independent(0.5)))
    if isinstance(likelihood, QuadratureLikelihood) and not _has_sharp_sd(likelihood, summit):
        # Rows that are all or nothing are explained by a large rho, or as well by a large SD.
        guess[likelihood.beta] *= 3
        summit = _highest(likelihood, summit, _climb(likelihood, np.append(guess, 6.0)))
    if summit.converged and summit.value > fixed.value + likelihood.noise:
        return summit
    # Nothing beats sd = 0 so far, but a peak may lie just beside it.
    beside = np.append(fixed.point, random.independent(1e-3))
    summit = _highest(likelihood, summit, _climb(likelihood, beside))
    if summit.value > fixed.value + likelihood.noise:
        return summit
    point = np.append(fixed.point, random.independent(0.0))
    return Summit(point, fixed.value, likelihood(point).information, fixed.converged)


def has_one_peak(problem: Problem, start: Start) -> bool:
    """Tell whether the climbs from a large rho and from 0 both end at this fit of one rho."""
    if problem.random or problem.dispersion.shape[1] != 1:
        return False
    likelihood = Likelihood(problem)
    if not (_has_rho(likelihood) and _has_one_rho(likelihood)):
        return False
    here = _climb(likelihood, point_of(likelihood, start), to_binomial=False)
    if _is_sharp(likelihood, here):
        return True
    guess = _first_guess(likelihood)
    ends = [_from_binomial(likelihood, guess)[-1], _climb(likelihood, guess, to_binomial=False)]
    if _near_binomial(likelihood, ends[1].point):
        return _near_binomial(likelihood, ends[0].point) and _near_binomial(likelihood, here.point)
    return all(end.converged and abs(end.value - here.value) < 1e-6 for end in ends)


def _from_pilot(likelihood: Likelihood, guess: np.ndarray) -> Summit | None:
    """Most steps go on finding the variances, and a sample of very many rows tells them too."""
    problem, rows = likelihood.problem, len(likelihood.problem.design)
    if rows < max(_PILOT_ROWS, _PILOT_DEPTH * problem.random.size) or likelihood.q > 1:
        return None
    some = np.random.default_rng(0).random(rows) < _PILOT_SHARE
    pilot = likelihood_of(replace(problem.rows(some), quadrature=False))
    rough = search(pilot)
    if not rough.converged or pilot.q != likelihood.q:
        return None
    theta = rough.point[pilot.theta]
    point = np.append(guess, np.where(theta == 0, problem.random.independent(0.05), theta))
    if _near_binomial(pilot, rough.point):
        return _highest(likelihood, *_from_binomial(likelihood, point))
    tau = pilot.spread.back @ rough.point[pilot.gamma]
    point[likelihood.gamma] = likelihood.spread.forward @ tau
    return _search_rho(likelihood, point)


def _search_rho(likelihood: Likelihood, guess: np.ndarray) -> Summit:
    """Climb from a large rho; unless that ends on a sharp peak, also try rho = 0 and a small rho.

    With few rows of very unequal size, the likelihood can have a peak at each end.
    """
    above = _climb(likelihood, guess, to_binomial=False)
    if not _has_rho(likelihood) or _is_sharp(likelihood, above):
        return above
    if likelihood.problem.random and _has_sharp_rho(likelihood, above, 0.1):
        return above  # a vague SD cannot take the place of a rho so well known
    first, *others = _from_binomial(likelihood, guess)
    ordered = (first, above) if _has_one_rho(likelihood) else (above, first)
    return _highest(likelihood, *ordered, *others)


def _from_binomial(likelihood: Likelihood, guess: np.ndarray) -> list[Summit]:
    """Return the summit with rho = 0, if that is one point, and any to be climbed from near it."""
    problem, gamma = likelihood.problem, likelihood.gamma
    binomial = type(likelihood)(
        replace(problem, dispersion=problem.dispersion[:, :0]), likelihood.mean
    )
    floor = _climb(binomial, np.delete(guess, gamma))

    def at(tau: float) -> np.ndarray:
        return np.insert(floor.point, likelihood.p, tau * likelihood.spread.columns.sum(axis=0))

    low = at(np.log(0.1 / problem.trials.max()))
    if not _has_one_rho(likelihood):
        return [_climb(likelihood, low)]
    information = np.insert(np.insert(floor.information, likelihood.p, 0, 0), likelihood.p, 0, 1)
    boundary = Summit(at(NO_DISPERSION), floor.value, information, floor.converged)
    slope = likelihood(at(np.log(1e-9 / problem.trials.max()))).gradient[gamma]
    if problem.trials.max() > 1 and slope @ likelihood.spread.columns[0] > 0:
        return [boundary, _climb(likelihood, low)]
    return [boundary]


def _climb(likelihood: Likelihood, point: np.ndarray, *, to_binomial: bool = True) -> Summit:
    def abandon(here: np.ndarray) -> bool:
        if np.abs(here[likelihood.theta]).max(initial=0) > ENDLESS_SD:
            return True
        return not to_binomial and _near_binomial(likelihood, here)

    return maximise(likelihood, point, abandon)


def _highest(likelihood: Likelihood, *summits: Summit) -> Summit:
    """Among summits that differ only by rounding, prefer a converged one, then the first."""
    top = max(summit.value for summit in summits) - likelihood.noise
    level = [summit for summit in summits if summit.value >= top] or summits
    return max(level, key=lambda summit: summit.converged)


def _first_guess(likelihood: Likelihood) -> np.ndarray:
    """Least squares on the link scale, and the dispersion from the scatter about that fit."""
    problem, back = likelihood.problem, likelihood.mean.back
    if problem.firth:
        return np.zeros(likelihood.p)
    eta = problem.family.first_predictor(bool(likelihood.q))
    beta = (eta - problem.offset) @ problem.design @ back
    if not likelihood.q:
        return beta
    tau = problem.family.first_dispersion(problem.design @ (back @ beta) + problem.offset)
    return np.append(beta, tau * likelihood.spread.columns.sum(axis=0))


def _has_rho(likelihood: Likelihood) -> bool:
    """Tell whether the dispersion may vanish. Other families' has its maximum inside."""
    return bool(likelihood.q) and isinstance(likelihood.problem.family, Counts)


def _has_one_rho(likelihood: Likelihood) -> bool:
    return likelihood.q == 1 and np.ptp(likelihood.problem.dispersion, axis=0).max() == 0


def _near_binomial(likelihood: Likelihood, point: np.ndarray) -> bool:
    """Tell whether rho is so small that the slope at 0 decides the rest."""
    if likelihood.q != 1 or not _has_rho(likelihood):
        return False
    tau = likelihood.spread.columns[0, 0] * point[likelihood.p]
    return tau < np.log(1e-3 / likelihood.problem.trials.max()) and _has_one_rho(likelihood)


def _is_sharp(likelihood: Likelihood, summit: Summit) -> bool:
    """Tell whether rho and any sd are so well determined that no other peak can be higher."""
    return _has_sharp_sd(likelihood, summit) and _has_sharp_rho(likelihood, summit, 0.2)


def _has_sharp_rho(likelihood: Likelihood, summit: Summit, error: float) -> bool:
    if not summit.converged or not _has_rho(likelihood):
        return summit.converged
    curvature, axes = np.linalg.eigh(summit.information[likelihood.gamma, likelihood.gamma])
    variance = (likelihood.spread.columns @ axes) ** 2 @ (1 / np.maximum(curvature, 1e-12))
    return bool(variance.max() < error**2) and not _hug_the_fit(likelihood, summit.point)


def _has_sharp_sd(likelihood: Likelihood, summit: Summit) -> bool:
    squares = (summit.point**2 * summit.information.diagonal())[likelihood.theta]
    return bool((squares[np.unique(likelihood.problem.random.pivots)] >= 9).all())


def _hug_the_fit(likelihood: Likelihood, point: np.ndarray) -> bool:
    """Tell whether the large rows mostly scatter far less than rho says.

    A few outliers then hold up this peak, however sharp, and a higher may lie at a smaller rho.
    """
    problem, n = likelihood.problem, likelihood.problem.trials
    mu = LINKS[problem.link].inverse(likelihood.fitted(point))
    excess = (n - 1) * special.expit(likelihood.spread.columns @ point[likelihood.gamma])
    # A quarter of the rows should lie this close.
    close = (problem.events - n * mu) ** 2 < 0.1 * n * mu * (1 - mu) * (1 + excess)
    stakes = problem.weights * np.log1p(excess)
    return bool(stakes @ close > stakes.sum() / 2)
