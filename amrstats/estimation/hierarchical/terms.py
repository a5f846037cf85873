"""What the hierarchical model is: its equation, its terms and every constant of its prior.

Of the n isolates tested for pair j (a pathogen and a drug) in country c at time t, y are resistant:

    y ~ Binomial(n, p),    probit p = Σ_k basis_k(t) β_k(j, c) + Σ_m departure_m(j, c, t)

A `Term` k has one coefficient for each pair, or one for each pair and country. The coefficient is
a sum of independent Gaussian effects, one from each of the nested `TIERS` that the pair lies in:

    β_k(j, ·) = u_k(all) + u_k(pathogen of j) + u_k(j),    u_k ~ N(0, Σ_s variance_ks kernel_s)

so what a country shows for one drug informs its other drugs. A kernel says how alike two countries
are: `similarity.kernels` defines them by name. A `Departure` m is a Gaussian process in time,
independent for each series (a pair in a country). Each variance has a log-normal prior, and is also
multiplied by the `Scale`s that apply. Outside the years of the counts, a random walk is added
(`DRIFT`).

To add a term, add it to `terms` or `departures`. Sizes, slices, gradients and predictions follow
from these lists. A basis on a new variable also needs a field in `Cells`, which `method` fills.

The effects are a sum of Gaussian processes (Rasmussen and Williams, 2006, chapters 4 and 5), with
nested tiers as in Lindley and Smith (1972). Variances are on the probit scale, and time is in
decades from the mean year of the counts.
"""

import numpy as np

from amrstats.estimation.hierarchical.structure import COMMON, Cells, Departure, Scale, Term

TIERS = ("all", "pathogen", "pair")

WANDER_DECADES = 0.6
"""A series' wander loses all but 1/e of its correlation in this time."""
DRIFT = 0.03
"""The variance added as far beyond the survey's years as they are long. A course fitted to a few
years holds less well outside them than within, as hospitals join and leave."""

SCALES = (
    Scale("countries", by="all", log_sd=1.5, tiers=TIERS),
    # A pathogen has one scale for what its pairs share, and another for how they differ.
    Scale("countries", by="pathogen", log_sd=0.3, tiers=["pathogen"]),
    Scale("countries", by="pathogen", log_sd=0.3, tiers=["pair"]),
    Scale("countries", by="pair", log_sd=0.4, tiers=["pair"]),
    # An erratic pathogen, pair, country or series counts for less.
    Scale("departures", by="pathogen", log_sd=0.6),
    Scale("departures", by="pair", log_sd=0.6),
    Scale("departures", by="country", log_sd=0.6),
    Scale("departures", by="series", log_sd=0.6),
)


def terms(span: tuple[float, float]) -> list[Term]:
    """The terms, for counts over this span of time. Prior medians are given for each of `TIERS`."""

    def one(cells: Cells) -> np.ndarray:
        return np.ones_like(cells.time)

    def time(cells: Cells) -> np.ndarray:
        return cells.time

    def bend(cells: Cells) -> np.ndarray:
        # Beyond the span it goes on as its tangent: a parabola forecasts wildly.
        inside = np.clip(cells.time, *span)
        return inside * (2 * cells.time - inside)

    return [
        Term("intercept", one, {COMMON: (0.5, 0.15, 0.4)}),
        Term("trend", time, {COMMON: (0.015, 0.015, 0.015)}),
        Term("bend", bend, {COMMON: (0.004, 0.004, 0.004)}),
        Term(
            "level",
            one,
            {
                "profile, linear": (0.05, 0.008, 0.008),
                "profile, near": (0.03, 0.015, 0.015),
                "distance": (0.03, 0.015, 0.015),
                "region": (0.01, 0.008, 0),
                "own": (0.03, 0.015, 0.03),
            },
            # A few dozen countries, mostly rich, say little of how levels carry over to the rest.
            log_sd=0.8,
            scale="countries",
        ),
        Term(
            "slope",
            time,
            {
                "profile, linear": (0.01, 0.01, 0),
                "distance": (0.01, 0.01, 0),
                "own": (0.01, 0.01, 0),
            },
            scale="countries",
        ),
    ]


def departures() -> list[Departure]:
    """How a series departs from the course that the terms give it."""
    return [
        Departure("own slope", lambda a, b: a.time * b.time, 0.015),
        Departure("wander", lambda a, b: np.exp(-abs(a.time - b.time) / WANDER_DECADES), 0.03),
        Departure("noise", lambda a, b: a.time == b.time, 0.01, lasting=False),
    ]
