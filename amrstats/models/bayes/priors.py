"""From a user's `priors=` to a prior for every parameter."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import listed, suggestion
from amrstats.errors import InputError
from amrstats.models.bayes.covariance import LKJ_SHAPE, draw_effects
from amrstats.models.bayes.distributions import (
    Distribution,
    HalfNormal,
    Horseshoe,
    Normal,
    StudentT,
)
from amrstats.models.bayes.posterior import Draws
from amrstats.models.bayes.scaling import standardise
from amrstats.models.formula import Design, parse
from amrstats.models.specification import Specification
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.random_effects import RandomEffects

Chosen = Mapping[str | tuple[str, ...], Distribution]

_EFFECT_SD = 2.5
_GROUP_SD = HalfNormal(1.5)
# 95% of this prior puts rho between 0.001 and 0.7. Two drugs may differ by much of that range.
_DISPERSION = Normal(-3, 2), Normal(0, 2)
# A t with this many degrees of freedom is normal to nine digits, so one formula serves both.
NORMAL_DF = 1e12
# A prior all but fixes another coefficient if it leaves it this many times less room than its own.
_TIGHTER = 10


class Block(NamedTuple):
    """Independent t priors on `loadings @ c`, where `back @ c` are the user's coefficients."""

    back: np.ndarray
    loadings: np.ndarray
    centre: np.ndarray
    scale: np.ndarray  # 1 under the horseshoe, whose own scales multiply it
    df: np.ndarray
    shrunk: np.ndarray  # a mask of those under the horseshoe


class Priors(NamedTuple):
    mean: Block
    dispersion: Block
    sd_scales: np.ndarray  # of the half-normals, for each SD of each random term
    global_scale: float  # of the horseshoe's half-Cauchy
    slab: float


def assign_priors(
    spec: Specification, problem: Problem, chosen: Chosen | None, dispersion: Chosen | None
) -> tuple[Priors, pd.DataFrame]:
    """Return the priors, and a table that states them."""
    chosen, weights = _checked("priors", chosen), problem.weights
    sd_scales, lines = _random_priors(spec, chosen)
    level = Normal(0 - float(np.average(problem.offset, weights=weights)), _EFFECT_SD)
    given = _by_column("priors", spec.mean, chosen)
    mean, stated = _block(spec.mean, problem.design, weights, given, (level, Normal(0, _EFFECT_SD)))
    lines = [("mean", *line) for line in stated] + lines
    dispersion = _checked("dispersion_priors", dispersion)
    others = _by_column("dispersion_priors", spec.dispersion, dispersion)
    spread, stated = _block(spec.dispersion, problem.dispersion, weights, others, _DISPERSION)
    lines += [("dispersion", *line) for line in stated]
    shoes = {prior for prior in given.values() if isinstance(prior, Horseshoe)}
    if len(shoes) > 1 or spread.shrunk.any():
        raise InputError("A model takes one Horseshoe, in priors=. Give all its terms the same.")
    global_scale, slab, count = 1.0, 1.0, mean.shrunk.sum()
    for shoe in shoes:
        if shoe.expected >= count:
            raise InputError(
                f"The Horseshoe covers {count} coefficient(s), so expected={shoe.expected:g} "
                "leaves none to shrink. Lower it, or cover more terms."
            )
        # Piironen and Vehtari's rule, with 2 for the noise of one row on the logit scale.
        global_scale = shoe.expected / (count - shoe.expected) * 2 / np.sqrt(weights.sum())
        slab = shoe.slab
    table = pd.DataFrame(lines, columns=["component", "term", "prior", "applies", "default"])
    return Priors(mean, spread, sd_scales, float(global_scale), float(slab)), table


def _random_priors(
    spec: Specification, chosen: dict[Any, Distribution]
) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
    """Take the random terms' priors out of `chosen`. Return each SD's scale, and lines on them."""
    given: dict[str, HalfNormal] = {}
    known = {str(term.bar) for term in spec.random}
    for key, prior in list(chosen.items()):
        bars = _bars(spec, key)
        # s(year) also names the smooth's straight line, which may have a prior of its own.
        if bars and bars <= known and ("|" in key or isinstance(prior, HalfNormal)):
            if not isinstance(prior, HalfNormal):
                raise InputError(f"The prior of {key!r} is for an SD: use amr.HalfNormal(scale).")
            given |= dict.fromkeys(bars, prior)
            del chosen[key]
    scales: list[float] = []
    lines = []
    for term in spec.random:
        prior, label = given.get(str(term.bar), _GROUP_SD), term.label
        scales += [prior.scale] * len(term.names)
        plain = term.smooth or term.names == ["Intercept"]
        applies = "for its SD" if plain else "for each SD, with columns scaled to unit size"
        lines.append(("group", label, repr(prior), applies, str(term.bar) not in given))
        if term.covariance == "full" and len(term.names) > 1:
            lines.append(("group", label, f"LKJ({LKJ_SHAPE})", "for the correlations", True))
    return np.array(scales, float), lines


def _bars(spec: Specification, key: object) -> set[str]:
    """Return the random terms that a key names, in any spelling that a formula allows."""
    if not isinstance(key, str):
        return set()
    try:
        return set(
            map(str, parse(f"~ {key}" if "(" in key else f"~ ({key})", spec.required).random)
        )
    except InputError:
        return set()


def _checked(argument: str, chosen: object) -> dict[Any, Distribution]:
    chosen = {} if chosen is None else chosen
    if not isinstance(chosen, Mapping) or not all(
        isinstance(prior, Distribution) for prior in chosen.values()
    ):
        raise InputError(
            f'{argument}= maps terms to priors, as in {{"year": amr.Normal(0, 0.1)}}. The priors '
            "are amr.Normal, amr.StudentT, amr.Horseshoe and, for (1 | group), amr.HalfNormal."
        )
    return dict(chosen)


def _bare(name: object) -> str:
    """Drop what a user may spell either way: spaces, and the brackets of (1 | group)."""
    text = re.sub(r"\s", "", str(name)).replace("^", "**")
    return text[1:-1] if text.startswith("(") and text.endswith(")") else text


def _parts(name: object) -> list[str]:
    """a:b and b:a are one term."""
    return sorted(_bare(name).split(":"))


def _by_column(
    argument: str, design: Design, chosen: dict[Any, Distribution]
) -> dict[int, Distribution]:
    """A coefficient's own name outranks its term's, that a prefix, and "pc1*" outranks "pc*"."""
    terms = {":".join(term) or "Intercept": span for term, span in design.slices.items()}
    ranked: list[tuple[tuple[int, int], int, Distribution]] = []
    for key, prior in chosen.items():
        if isinstance(prior, HalfNormal):
            raise InputError(
                f"HalfNormal is for the SD of one of the model's random terms, not for {key!r}. "
                'Name that as the formula does: priors={"(1 | country)": amr.HalfNormal(1)}.'
            )
        for name in key if isinstance(key, tuple) else (key,):
            text, parts = _bare(name), _parts(name)
            found = [(2, j) for j, column in enumerate(design.names) if _parts(column) == parts]
            for term, span in terms.items():
                if _parts(term) == parts:
                    found += [(1, j) for j in span]
                elif text.endswith("*") and term != "Intercept":
                    found += [(0, j) for j in span if _bare(design.names[j]).startswith(text[:-1])]
            if not found:
                raise InputError(
                    f"{argument}= names {name!r}, which is not in the model."
                    f"{suggestion(name, [*terms, *design.names])} Its terms are "
                    f"{listed(terms, 20) or 'none'}. A prior for rho goes in dispersion_priors=, "
                    'as "Intercept", on the logit scale.'
                )
            ranked += [((rank, len(text)), j, prior) for rank, j in found]
    return {j: prior for _, j, prior in sorted(ranked, key=lambda item: item[0])}


def _block(
    design: Design,
    matrix: np.ndarray,
    weights: np.ndarray,
    given: dict[int, Distribution],
    defaults: tuple[Normal, Normal],
) -> tuple[Block, list[tuple[str, str, str, bool]]]:
    back, base, meanings = standardise(design, matrix, weights)
    loadings, values, lines = np.eye(design.width), np.empty((4, design.width)), []
    for j, name in enumerate(design.names):
        prior = given.get(j, defaults[0] if base[j] else defaults[1])
        if isinstance(prior, Normal):
            values[:, j] = prior.mean, prior.sd, NORMAL_DF, False
        elif isinstance(prior, StudentT):
            values[:, j] = prior.mean, prior.scale, prior.df, False
        else:
            values[:, j] = 0, 1, NORMAL_DF, True
        if j in given and not isinstance(prior, Horseshoe):
            loadings[j], meanings[j] = back[j], "as written"
        lines.append((name, repr(prior), meanings[j], j not in given))
    return Block(back, loadings, values[0], values[1], values[2], values[3] > 0), lines


def side_effects(spec: Specification, priors: Priors) -> list[str]:
    """Say where a prior on one coefficient all but fixes another.

    With a raw year the intercept is the level in year 0, so to hold it is to hold the trend.
    """
    notes = []
    for design, block in ((spec.mean, priors.mean), (spec.dispersion, priors.dispersion)):
        names, size = np.array(design.names), np.abs(block.loadings)
        own = np.minimum(block.scale / size.diagonal(), _EFFECT_SD)
        slack = np.hypot(block.scale, _EFFECT_SD * size.diagonal())
        where = " of logit(rho)" if design is spec.dispersion else ""
        for name, held in zip(names, size * own > _TIGHTER * slack[:, None], strict=True):
            if held.any():
                notes.append(
                    f"The prior on {str(name)!r}{where} all but fixes {listed(names[held])} too, "
                    "because it applies where the predictors are 0, far from the data. Centre "
                    "them, as in I(year - 2020), or leave that prior to its default."
                )
    return notes


def draw_priors(
    priors: Priors, random: RandomEffects, count: int, rng: np.random.Generator
) -> Draws:
    coefficients = []
    for block in (priors.mean, priors.dispersion):
        values = block.scale * rng.standard_t(block.df, (count, len(block.df)))
        cauchy = rng.standard_cauchy((count, 1 + block.shrunk.sum()))
        scales = priors.global_scale * cauchy[:, :1] * cauchy[:, 1:]
        values[:, block.shrunk] /= np.hypot(1 / scales, 1 / priors.slab)
        coefficients.append(
            (block.back @ np.linalg.solve(block.loadings, (block.centre + values).T)).T
        )
    return Draws(
        coefficients[0], coefficients[1], *draw_effects(random, priors.sd_scales, count, rng), {}
    )
