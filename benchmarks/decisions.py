"""Grades, joint draws and briefs: the cases of everything.py, and how well they hold.

python benchmarks/decisions.py grades COUNTS...   # each grade's error, in countries left out
python benchmarks/decisions.py regions 40         # coverage in so many simulated worlds
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from estimates import PAIR, fitted
from scipy.special import expit
from timing import Case

import amrstats as amr
from amrstats.reference.countries import population
from amrstats.reference.who_regions import WHO_REGION

CASES = [
    Case("`Estimates.draws`, 2,000 for 15 years", 10, "pairs", fitted, lambda x: x.draws(*PAIR)),
    Case("Its `.change`, by WHO region", 10, "pairs", fitted,
         lambda x: x.change(*PAIR, 2015, 2024, "who_region")),
    Case("Its `.ranks`", 10, "pairs", fitted, lambda x: x.ranks(*PAIR)),
    Case("Its `.prob_exceeds`, for the whole table", 10, "pairs", fitted,
         lambda x: x.prob_exceeds(0.5, x.table)),
    Case("Its `.priorities` for all pairs, the best 10", 10, "pairs", fitted,
         lambda x: x.priorities().best(10)),
    Case("Its `.brief`, as PDF", 10, "pairs", fitted, lambda x: x.brief("IND").write("a.pdf")),
]  # fmt: skip


def held_out(counts):
    """The table's rows for each fifth of the countries, fitted without them."""
    countries = np.random.default_rng(0).permutation(sorted(set(counts["iso3"])))
    keys = list(counts.filter(["iso3", "year", "pathogen", "antibiotic", "specimen"]))
    for fold in np.array_split(countries, 5):
        out = counts["iso3"].isin(fold)
        rows = counts[out & (counts["tested"] >= 30)].eval("observed = resistant / tested")
        yield rows[[*keys, "observed"]].merge(amr.estimate_prevalence(counts[~out]).table)


def grades(*paths):
    for path in paths:
        rows = pd.concat(held_out(amr.read_counts(path)), ignore_index=True)
        error, usable = (rows["estimate"] - rows["observed"]).abs(), rows["trust"] == "usable"
        print(
            Path(path).name, error.groupby(rows["trust"]).agg(["size", "mean"]).round(3), sep="\n"
        )
        print(f"usable against the rest: {error[usable].mean() / error[~usable].mean():.2f}")


def world(rng):
    """Three pairs over eight years, by a logistic law that the model does not assume."""
    scores = amr.worldbank_components().scores.query("year == 2018").set_index("iso3")["pc1"]
    region = amr.datasets.countries().set_index("iso3")["subregion"][scores.index]
    level = 0.6 * scores / scores.std() + rng.normal(0, 0.4, len(scores))
    level += region.map({name: rng.normal(0, 0.3) for name in sorted(set(region))}).astype(float)
    seen, parts = rng.choice(scores.index, 60, replace=False), []
    for antibiotic, base in ("x", -1), ("y", -2), ("z", 0):
        series, slope = rng.normal(0, 0.3, len(level)), rng.normal(0.04, 0.04, len(level))
        for year in range(2013, 2021):
            logit = level + base + series + slope * (year - 2017) + rng.normal(0, 0.15, len(level))
            parts.append(
                pd.DataFrame({"year": year, "antibiotic": antibiotic, "truth": expit(logit)})
            )
    rows = pd.concat(parts).reset_index().assign(pathogen="A", tested=300)
    rows["resistant"] = rng.binomial(rows["tested"], rows["truth"])
    return rows, rows[rows["iso3"].isin(seen)].drop(columns="truth")


def regions(worlds):
    held = {"level": [], "change": []}
    for seed in range(int(worlds)):
        rows, counts = world(np.random.default_rng(seed))
        estimates = amr.estimate_prevalence(counts, prior=False)
        for antibiotic, part in rows.groupby("antibiotic"):
            truth = {}
            for year in 2013, 2020:
                shares = part[part["year"] == year].set_index("iso3")["truth"]
                people = population(year)[shares.index]
                sums = [x.groupby(WHO_REGION).sum() for x in (shares * people, people)]
                truth[year] = sums[0] / sums[1]
            level = estimates.trend("A", antibiotic, "who_region", years=[2020]).table
            change = estimates.change("A", antibiotic, 2013, 2020, "who_region")
            for name, table, true in [
                ("level", level, truth[2020]),
                ("change", change, truth[2020] - truth[2013]),
            ]:
                held[name].append(table["group"].map(true).between(table["lower"], table["upper"]))
    for name, found in held.items():
        each = np.reshape(found, (int(worlds), -1)).mean(axis=1)
        print(f"{name}: {each.mean():.1%}, standard error {each.std() / np.sqrt(len(each)):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    {"grades": grades, "regions": regions}[sys.argv[1]](*sys.argv[2:])
