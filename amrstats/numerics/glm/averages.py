"""A weighted mean of proportions, some of whose groups have effects that are yet to be drawn."""

from typing import NamedTuple

import numpy as np
from scipy import special

from amrstats.numerics.glm.links import Link

# A standard normal from each of many strata, and fewer points between which to interpolate.
_SCORES = special.ndtri((np.arange(4000) + 0.5) / 4000)
_GRID = np.linspace(_SCORES[0], _SCORES[-1], 33)
_MASSES = special.softmax(-(_GRID**2) / 2)


class Average(NamedTuple):
    """On the link's scale."""

    median: float
    reach: np.ndarray  # how far the new effects may take it down and up
    slopes: np.ndarray  # in each row's predictor
    by_scale: float  # the median's slope in the log of the effects' SDs


def average_on_link(
    eta: np.ndarray, shares: np.ndarray, groups: np.ndarray, sd: np.ndarray, link: Link, z: float
) -> Average:
    """Average rows whose unseen groups each get an effect of their own, Normal(0, sd).

    `groups` numbers these, and `sd` is 0 in other rows. The reach is to the normal score `z`.
    Over many groups the mean settles nearer to a half than the typical group's proportion, so the
    effects are drawn, always alike, and not linearised. For one row the result is exact.
    """
    new, forward = (sd > 0) & (shares > 0), link.inside
    known, slopes = shares[~new] @ link.inverse(eta[~new]), shares * link.slope(eta)
    eta, shares, sd = eta[new], shares[new], sd[new]
    groups = np.unique(groups[new], return_inverse=True)[1]
    sizes, rng = np.bincount(groups, shares), np.random.default_rng(0)
    curves = np.array([np.bincount(groups, shares * link.inverse(eta + sd * u)) for u in _GRID])
    means = known + sum(
        size * link.inverse(rng.permutation(np.interp(_SCORES, _GRID, curve)))
        for size, curve in zip(sizes, forward(curves / sizes).T, strict=True)
    )
    ordered, within = np.sort(forward(means)), min(z, _GRID[-1])
    lower, median, upper = np.interp([-within, 0, within], _SCORES, ordered)
    slopes[new], by_scale, spread = 0, 0.0, np.interp(_GRID, _SCORES, ordered)
    for u, mass in zip(_GRID, _MASSES, strict=True):
        part = mass * shares * link.slope(eta + sd * u)
        slopes[new] += part
        by_scale += u * part @ sd
    # The median moves as the expected mean does, less what a wider spread alone would explain.
    pulls = _MASSES * link.slope(spread)
    by_scale -= pulls @ (spread - median)
    reach = np.array([lower - median, upper - median]) * z / within
    return Average(median, reach, slopes / pulls.sum(), by_scale / pulls.sum())
