"""What the hierarchical model is: its equation, its terms and the constants of its prior.

Of the n isolates that a dataset tested for pair j (a pathogen and a drug) in country c at time t,
y are resistant. With x for the dataset, the time and the country's covariates,

    y ~ Binomial(n, p),    probit p = Σ_k basis_k(j, c, x) β_k(j, c) + Σ_m departure_m(j, c, x)

A `Term` k has one coefficient for each pair, or one for each pair and country. The coefficient is
its prior mean plus independent Gaussian effects, one from each of the nested `TIERS`:

    β_k(j, ·) = mean_k + u_k(all) + u_k(pathogen) + u_k(pathogen's drug class) + u_k(j)
    u_k ~ N(0, Σ_s variance_ks kernel_s)

so what a country shows for one drug informs its other drugs. A kernel says how alike two countries
are: `similarity.kernels` defines them by name, beside their own constants. A `Departure` m is a
Gaussian process in time, independent for each series (a pair in a country). Each variance has a
log-normal prior, and is also multiplied by the `Scale`s that apply. Two things lie outside these
lists: a country unlike all the measured ones keeps a least variance, `REMOTE`, and `shared_years`
carries a country's high and low years over to the drugs that it does not report.

To add a term, add it to `terms` or `departures`. Sizes, slices, gradients and predictions follow
from these lists. A basis on a new variable also needs a field in `Cells` or `Facts`, which `method`
fills. Saved estimates hold the terms by position, so a new term also needs a new saved format.

The effects are a sum of Gaussian processes (Rasmussen and Williams, 2006, chapters 4 and 5), with
nested tiers as in Lindley and Smith (1972), and trends are damped as in Gardner and McKenzie
(1985). Variances are on the probit scale, and time is in decades from the mean year of the counts.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from amrstats.estimation.hierarchical.structure import COMMON, Cells, Departure, Scale, Term

TIERS = ("all", "pathogen", "class", "pair")

WANDER_DECADES = 0.6
"""A series' wander loses all but 1/e of its correlation in this time."""
DAMPING_DECADES = 0.1, 0.3
"""Beyond its data a trend levels off, at what it would have gained in as long again as it was
measured, within these limits."""
SHORT_SURVEY = 0.025
"""The variance added as far beyond the survey's years as they are long. A course fitted to a few
years holds less well outside them than within, as hospitals join and leave."""
REMOTE = 1.5
"""The least variance of a country that is wholly unlike those measured, falling with the square of
its `similarity.novelty`. Alike countries differ little, which says nothing of unlike ones."""

SCALES = (
    Scale("countries", by="all", log_sd=0.6, tiers=TIERS),
    # A pathogen has one scale for what its pairs share, and another for how they differ.
    Scale("countries", by="pathogen", log_sd=0.3, tiers=["pathogen"]),
    Scale("countries", by="pathogen", log_sd=0.3, tiers=["class", "pair"]),
    Scale("countries", by="class", log_sd=0.4, tiers=["class", "pair"]),
    Scale("countries", by="pair", log_sd=0.4, tiers=["pair"]),
    # An erratic pathogen, pair, country or series counts for less.
    Scale("departures", by="pathogen", log_sd=0.6),
    Scale("departures", by="pair", log_sd=0.6),
    Scale("departures", by="country", log_sd=0.6),
    Scale("departures", by="series", log_sd=0.6),
)


@dataclass(frozen=True)
class Facts:
    """What the bases need to know of a survey. A span is a first and a last time."""

    span: np.ndarray
    pair_span: np.ndarray
    """For each pair, of the counts of its pathogen and drug class."""
    country_span: np.ndarray
    """For each country, of its counts; the survey's if it has none."""
    expected: np.ndarray
    """By pair and country, the level that the packaged prior expects from the profile."""
    per_logit: np.ndarray
    """For each pair, the probits in one logit, at the prevalences that it has."""
    datasets: list[str]
    """The reference comes first."""
    covariates: list[str]

    def of_pair(self, cells: Cells) -> np.ndarray:
        return self.pair_span[:, cells.pair]

    def of_series(self, cells: Cells) -> np.ndarray:
        """The part of the pair's span for which the country has counts, or the nearest to it."""
        return np.clip(self.country_span[:, cells.country], *self.of_pair(cells))


def terms(facts: Facts) -> list[Term]:
    """Prior medians are given for each of `TIERS`. Terms that the last tiers lack come last."""

    def trend(cells: Cells) -> np.ndarray:
        return _damped(cells.time, facts.of_pair(cells))

    def bend(cells: Cells) -> np.ndarray:
        # Beyond the span it leaves along its tangent: a parabola forecasts wildly.
        inside = np.clip(cells.time, *facts.of_pair(cells))
        return inside * (2 * trend(cells) - inside)

    def drift(cells: Cells) -> np.ndarray:
        beyond = _beyond(cells.time, facts.of_pair(cells))
        return np.sign(beyond) * np.sqrt(abs(beyond))

    # These two are scaled so that their coefficients are log odds ratios.
    def dataset(number: int, cells: Cells) -> np.ndarray:
        return (cells.dataset == number) * facts.per_logit[cells.pair]

    def covariate(number: int, cells: Cells) -> np.ndarray:
        return cells.covariates[number] * facts.per_logit[cells.pair]

    return [
        Term("intercept", lambda cells: 1, {COMMON: (0.5, 0.15, 0.3, 0.1)}),
        Term("trend", trend, {COMMON: (0.015, 0.015, 0.012, 0.004)}),
        Term("bend", bend, {COMMON: (0.004, 0.004, 0.003, 0.001)}),
        # It is 0 wherever there are counts, so these variances stay as they are.
        Term("drift", drift, {COMMON: (0.003, 0.003, 0.01, 0)}),
        Term(
            "weight of the prior",
            lambda cells: facts.expected[cells.pair, cells.country],
            {COMMON: (0.1, 0.02, 0.02, 0.005)},
            log_sd=0.8,
            mean=1,
        ),
        *(
            Term(f"dataset {name}", partial(dataset, k), {COMMON: (0.25, 0.02, 0.01, 0.01)})
            for k, name in list(enumerate(facts.datasets))[1:]
        ),
        *(
            Term(f"covariate {name}", partial(covariate, k), {COMMON: (0.5, 0.03, 0.01, 0.005)})
            for k, name in enumerate(facts.covariates)
        ),
        Term(
            "level",
            lambda cells: 1,
            {
                "profile, linear": (0.05, 0.008, 0.008, 0.002),
                "profile, near": (0.03, 0.015, 0.012, 0.004),
                "distance": (0.03, 0.015, 0.012, 0.004),
                "region": (0.01, 0.008, 0, 0),
                "own": (0.03, 0.015, 0.02, 0.015),
            },
            log_sd=1.2,
            scale="countries",
        ),
        Term(
            "slope",
            lambda cells: _damped(cells.time, facts.of_series(cells)),
            {
                "profile, linear": (0.01, 0.01, 0, 0),
                "distance": (0.01, 0.01, 0, 0),
                "own": (0.01, 0.01, 0.01, 0),
            },
            scale="countries",
        ),
    ]


def departures(facts: Facts) -> list[Departure]:
    """How a series departs from the course that the terms give it."""

    def own_slope(a: Cells, b: Cells) -> np.ndarray:
        return _damped(a.time, facts.of_series(a)) * _damped(b.time, facts.of_series(b))

    def wander(a: Cells, b: Cells) -> np.ndarray:
        return np.exp(-abs(a.time - b.time) / WANDER_DECADES)

    def own_drift(a: Cells, b: Cells) -> np.ndarray:
        return _walk(_beyond(a.time, facts.of_series(a)), _beyond(b.time, facts.of_series(b)))

    def short_survey(a: Cells, b: Cells) -> np.ndarray:
        length = np.ptp(facts.span) + 0.1
        return _walk(_beyond(a.time, facts.span), _beyond(b.time, facts.span)) / length

    def offset(number: int, a: Cells, b: Cells) -> np.ndarray:
        return (a.dataset == number) & (b.dataset == number)

    def noise(number: int, a: Cells, b: Cells) -> np.ndarray:
        return offset(number, a, b) & (a.time == b.time)

    numbered = list(enumerate(facts.datasets))
    return [
        Departure("own slope", own_slope, 0.015),
        Departure("wander", wander, 0.03),
        Departure("own drift", own_drift, 0.02, scale=None),
        Departure("short survey", short_survey, SHORT_SURVEY, scale=None),
        *(Departure(f"offset of {name}", partial(offset, k), 0.02) for k, name in numbered[1:]),
        *(
            Departure(f"noise of {name}", partial(noise, k), 0.01, lasting=False)
            for k, name in numbered
        ),
    ]


def _beyond(time: np.ndarray, span: np.ndarray) -> np.ndarray:
    return time - np.clip(time, *span)


def _damped(time: np.ndarray, span: np.ndarray) -> np.ndarray:
    beyond = _beyond(time, span)
    reach = np.clip(span[1] - span[0], *DAMPING_DECADES)
    gained = -reach * np.expm1(-abs(beyond) / reach)
    return time - beyond + np.sign(beyond) * gained


def _walk(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The covariance of a random walk that starts afresh at each end of a span."""
    return np.minimum(abs(first), abs(second)) * (first * second > 0)
