"""Simulate the example counts: python data-raw/example_counts.py"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import amrstats as amr
from amrstats.reference.countries import population

# Pathogen, antibiotic, typical prevalence, dependence on development, yearly rise in the logit.
PAIRS = [
    ("Acinetobacter baumannii", "Carbapenems", 0.45, 1.0, 0.03),
    ("Escherichia coli", "Carbapenems", 0.01, 0.8, 0.08),
    ("Escherichia coli", "Fluoroquinolones", 0.38, 0.5, 0.02),
    ("Escherichia coli", "Third-generation cephalosporins", 0.30, 0.8, 0.05),
    ("Klebsiella pneumoniae", "Carbapenems", 0.10, 0.9, 0.10),
    ("Klebsiella pneumoniae", "Third-generation cephalosporins", 0.48, 0.9, 0.03),
    ("Staphylococcus aureus", "Meticillin", 0.27, 0.6, -0.03),
    ("Streptococcus pneumoniae", "Penicillins", 0.14, 0.0, 0.0),
]
YEARS = np.arange(2014, 2024)
CHANCE = {"High income": 6, "Upper middle income": 3, "Lower middle income": 2, "Low income": 1}

rng = np.random.default_rng(2021)
scores = amr.worldbank_components().scores.query("year == 2018").set_index("iso3")
poverty = scores["pc1"] / scores["pc1"].std() * np.sign(scores["pc1"]["TCD"])
world = amr.datasets.countries().set_index("iso3")
people = population(2018)
chance = world["income"].map(CHANCE).astype(float)[world["economy"] & (people > 2e6)].dropna()
reporting = sorted(rng.choice(chance.index, 60, replace=False, p=chance / chance.sum()))
of_subregion = {name: rng.normal(0, 0.3) for name in sorted(world["subregion"].unique())}

parts = []
for iso3 in reporting:
    years = YEARS[rng.choice([0, 0, 0, 2, 4, 6]) :]
    size = rng.lognormal(5.5 - 0.6 * poverty[iso3], 0.7)
    shared = poverty[iso3] + 0.5 + of_subregion[world["subregion"][iso3]] + rng.normal(0, 0.35)
    for pathogen, antibiotic, typical, loading, rise in PAIRS:
        if rng.random() < 0.12:
            continue
        course = rng.normal(0, 0.35) + rng.normal(0, 0.07, len(years)).cumsum()
        logit = special.logit(typical) + loading * shared + rise * (years - 2018) + course
        tested = 10 + rng.poisson(size * rng.lognormal(0, 0.4), len(years))
        resistant = rng.binomial(tested, special.expit(logit + rng.normal(0, 0.1, len(years))))
        labels = {"iso3": iso3, "country": world["country"][iso3], "year": years}
        labels |= {"pathogen": pathogen, "antibiotic": antibiotic}
        parts.append(pd.DataFrame(labels | {"tested": tested, "resistant": resistant}))

target = Path(amr.__file__).parent / "data" / "example_counts.parquet"
pd.concat(parts, ignore_index=True).to_parquet(target, index=False)
