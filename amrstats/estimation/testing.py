"""How much each country tests, and how that goes with the resistance that it reports.

Where cultures are scarce they are taken after treatment has failed, so resistance looks higher.
"""

import numpy as np
import pandas as pd
from scipy import special

from amrstats.estimation.survey import Survey
from amrstats.numerics.glm.regression import Problem, fit
from amrstats.reference.countries import population

_LEAST_COUNTRIES = 10


def testing_rates(counts: pd.DataFrame) -> np.ndarray:
    """For each row, its pathogen's isolates per million people in that dataset, country and year.

    The isolates are those of the drug that was tested most.
    """
    keys = [key for key in ("dataset", "iso3", "year", "pathogen", "specimen") if key in counts]
    people = np.empty(len(counts))
    for year, rows in counts.groupby("year").indices.items():
        people[rows] = population(year)[counts["iso3"].iloc[rows]]
    return 1e6 * counts.groupby(keys)["tested"].transform("max").to_numpy() / people.clip(1)


def usual_rates(survey: Survey) -> pd.DataFrame:
    """For each pathogen (and specimen), the median of its countries' rates, to two figures."""
    keys = [key for key in survey.keys if key != "antibiotic"]
    rates = survey.counts.assign(testing=testing_rates(survey.counts))
    usual = rates.groupby([*keys, "iso3"])["testing"].median().groupby(keys).median()
    return usual.map(lambda rate: float(f"{rate:.2g}")).reset_index()


def country_rates(counts: pd.DataFrame, usual: pd.DataFrame) -> np.ndarray:
    """For each row, its pathogen's `usual` rate, times its country's mean multiple of such rates.

    One pathogen's isolates also rise with its infections, and one year's as hospitals join. How
    readily a country takes cultures shows in all its pathogens and years together.
    """
    stated = counts[list(usual.columns[:-1])].merge(usual, how="left")["testing"].to_numpy()
    multiple = pd.Series(np.log(testing_rates(counts) / stated), counts.index)
    keys = [counts[key] for key in ("dataset", "iso3", "specimen") if key in counts]
    return stated * np.exp(multiple.groupby(keys).transform("mean").to_numpy())


def testing_bias(survey: Survey, level: float) -> pd.DataFrame:
    """Regress each pair's countries on their log rate of testing and their first component."""
    rates, found = np.log10(testing_rates(survey.counts)), []
    for pair, rows in survey.rows.items():
        scores = survey.profiles.at(rows["iso3"], rows["year"].to_numpy())
        rows = rows.assign(rate=rates[rows.index], pc1=scores[:, 0])
        if "dataset" in rows:
            rows = rows[rows["dataset"] == rows.groupby("dataset")["iso3"].nunique().idxmax()]
        sums = {"resistant": "sum", "tested": "sum", "rate": "mean", "pc1": "mean"}
        countries = rows.groupby("iso3").agg(sums).dropna()
        if len(countries) < _LEAST_COUNTRIES:
            continue
        events, trials, *columns = countries.to_numpy(float).T
        estimate = fit(Problem.of(np.column_stack([trials**0, *columns]), events, trials))
        if not estimate.converged or (estimate.separated | estimate.aliased).any():
            continue
        spare = len(countries) - 3
        error = np.linalg.norm(estimate.coef_root[1]) * np.sqrt(len(countries) / spare)
        half = special.stdtrit(spare, (1 + level) / 2) * error
        ratios = np.exp(estimate.coef[1] + np.array([0, -half, half]))
        found.append([*survey.labels(pair).values(), len(countries), *ratios])
    return pd.DataFrame(found, columns=[*survey.keys, "countries", "odds_ratio", "lower", "upper"])
