"""Learn the packaged prior on how resistance varies with a country's profile.

python data-raw/profile_prior.py RESISTANCEMAP GLASS

The files are ResistanceMap's counts (One Health Trust) and the compiled counts of WHO GLASS. Only
regression coefficients are kept. Run it again whenever the packaged components or the model change.
"""

import json
import sys
from collections import defaultdict

import numpy as np

import amrstats as amr
from amrstats.estimation.hierarchical.profile_prior import PACKAGED, checksums, features, keys
from amrstats.estimation.survey import LEAST_COUNTRIES

# No year is in both, so that each source can be scored with the prior from the other.
YEARS = {"ResistanceMap": range(1998, 2017), "GLASS": range(2018, 2021)}
RIDGE = 1.0


def learn(name, counts):
    counts = counts[counts["year"].isin(YEARS[name])]
    estimates = amr.estimate_prevalence(counts, prior=False)
    survey, columns = estimates.survey, features()
    members = defaultdict(list)
    for pair, found in zip(survey.pairs, survey.indicators, strict=True):
        level = estimates.fitted.levels(pair)[survey.places.get_indexer(columns.index)]
        for key in keys(found.pathogen, found.drug_class):
            members[key].append((level, survey.measured(pair).sum()))

    x = columns.to_numpy()
    ridge = np.linalg.solve(x.T @ x + RIDGE * np.eye(x.shape[1]), x.T)
    coefficients = {}
    for key, pairs in sorted(members.items()):
        levels, countries = zip(*pairs, strict=True)
        if max(countries) >= 2 * LEAST_COUNTRIES:
            coefficients[key] = (ridge @ np.average(levels, 0, countries)).round(3).tolist()
    largest = counts.loc[counts.groupby(["iso3", "pathogen"])["tested"].idxmax()]
    return {
        "name": name,
        "years": list(YEARS[name]),
        "countries": sorted(counts["iso3"].unique()),
        "checksums": sorted(set(checksums(largest))),
        "coefficients": coefficients,
    }


parts = [learn(name, amr.read_counts(path)) for name, path in zip(YEARS, sys.argv[1:], strict=True)]
PACKAGED.write_text(json.dumps(parts, separators=(",", ":")) + "\n", "utf-8")
