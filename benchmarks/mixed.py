"""The mixed models' cases for everything.py. Run alone, it measures their SDs' intervals."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import Case, R

import amrstats as amr

DESIGNS = {
    "slopes": "(1 + time | country)",
    "nested": "(1 | country/hospital)",
    "crossed": "(1 | country) + (1 | drug)",
    "all three": "(1 + time | country) + (1 | country:hospital) + (1 | drug)",
}
#: What `simulate` draws from, in the order of tidy(component="random") for "all three".
TRUTH = [0.6, np.hypot(0.06, 0.02), 0.02 / np.hypot(0.06, 0.02), 0.35, 0.4]


def simulate(rows, rng, countries=50, hospitals=300):
    hospital, drug = rng.integers(hospitals, size=rows), rng.integers(12, size=rows)
    country, time = hospital % countries, rng.integers(10, size=rows) - 4.5
    level, slope = rng.normal(size=(2, countries))
    eta = -1.2 + 0.6 * level[country] + (0.05 + 0.06 * slope + 0.02 * level)[country] * time
    eta += 0.35 * rng.normal(size=hospitals)[hospital] + 0.4 * rng.normal(size=12)[drug]
    x, tested = rng.normal(size=rows), rng.integers(20, 300, rows)
    mu = expit(eta + 0.2 * x)
    resistant = rng.binomial(tested, rng.beta(50 * mu, 50 * (1 - mu)))
    groups = {"country": country, "hospital": hospital, "drug": drug}
    return pd.DataFrame(groups | {"time": time, "x": x, "tested": tested, "resistant": resistant})


def bbglm(data, terms=DESIGNS["all three"]):
    return amr.bbglm(f"resistant ~ time + x + {terms}", data, trials="tested")


def glmmtmb(terms):
    formula = f"cbind(resistant, tested - resistant) ~ time + x + {terms}"
    factors = "for (v in c('country', 'hospital', 'drug')) d[[v]] <- factor(d[[v]])"
    return R(f"glmmTMB({formula}, d, betabinomial())", f"library(glmmTMB); {factors}")


CASES = [
    *(
        Case(
            f"`bbglm`, {name}", 3000, "rows", simulate, partial(bbglm, terms=terms),
            {"glmmTMB": glmmtmb(terms)},
        )
        for name, terms in DESIGNS.items()
    ),
    Case(
        "`bbglm`, all three, 5,000 hospitals", 1_000_000, "rows",
        partial(simulate, countries=100, hospitals=5000), bbglm, scales=(1,),
    ),
]  # fmt: skip


def coverage(countries, runs=100):
    """Return how often each 95% interval holds the true SD or correlation."""
    rng, held = np.random.default_rng(countries), []
    for _ in range(runs):
        data = simulate(20 * countries, rng, countries, 3 * countries)
        table = bbglm(data).tidy(component="random").set_index(["group", "term"])
        held.append((table["lower"] <= TRUTH) & (table["upper"] >= TRUTH))
    return pd.concat(held, axis=1).mean(axis=1)


if __name__ == "__main__":
    print(pd.DataFrame({countries: coverage(countries) for countries in (8, 15, 50)}))
