"""How well a method estimates countries that it has not seen."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_whole
from amrstats.errors import InputError
from amrstats.estimation import scoring
from amrstats.estimation.hierarchical.method import Hierarchical
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.survey import LEAST_COUNTRIES, SAMPLE, Method, Pair, Survey
from amrstats.estimation.tables import predict_pair
from amrstats.estimation.trends import INCOME_ORDER
from amrstats.numerics.folds import make_folds
from amrstats.parallel import one_thread, parallel_map
from amrstats.reference.countries import country_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """Scores on countries left out. docs/country-validation.md defines each column.

    Attributes
    ----------
    metrics : pandas.DataFrame
        A row for each pathogen (and specimen), averaged over the repeats.
    overall : pandas.Series
        The same for all rows together.
    predictions : pandas.DataFrame
        Every scored row in every repeat, with its `observed` share, its held-out `estimate` and
        count interval, and the `guess` from the drug alone.
    poorer : pandas.DataFrame
        The like, for the poorer countries when only the richer ones are fitted. It is empty if
        the survey does not have both.
    belt : pandas.DataFrame
        Each pathogen's 80% and 95% calibration belts, in the first repeat.
    """

    metrics: pd.DataFrame
    overall: pd.Series
    predictions: pd.DataFrame
    poorer: pd.DataFrame
    belt: pd.DataFrame
    title: str
    level: float

    def __repr__(self) -> str:
        shown = ["pathogen", "specimen", "countries", "q2", "q2_drug_only", "coverage", "q2_poorer"]
        return f"{self.title}\n{self.metrics.filter(shown).round(2).to_string(index=False)}"

    def is_weak(self, pair: Pair) -> bool:
        """Whether this pair's pathogen was predicted no better than by its mean."""
        weak = self.metrics[~self.metrics["beats_mean"]]
        same = weak["pathogen"] == pair.pathogen
        return bool(
            (same & (weak["specimen"] == pair.specimen) if "specimen" in weak else same).any()
        )

    def plot(self, kind: str = "summary") -> "Figure":
        """Draw the "summary" of each pathogen's scores, or its "calibration" with the belt."""
        from amrstats.plots.estimates import calibration_belt_plot, validation_plot

        check_choice("kind", kind, ("summary", "calibration"))
        if kind == "summary":
            return validation_plot(scoring.named(self.metrics), self.title, self.level)
        first = self.predictions[self.predictions["repeat"] == 0]
        return calibration_belt_plot(scoring.named(first), scoring.named(self.belt), self.title)


def scorable(survey: Survey) -> np.ndarray:
    """Mark the rows of the counts that can test an estimate."""
    counts = survey.counts
    extended = counts.groupby(survey.keys)["iso3"].transform("nunique") >= LEAST_COUNTRIES
    big = counts["tested"] >= SAMPLE
    return (extended & big & counts["iso3"].isin(survey.profiles.countries)).to_numpy()


def validate(
    survey: Survey,
    fitted: Method,
    folds: int,
    repeats: int,
    selection: str,
    level: float,
    seed: int,
    n_jobs: int | None,
) -> Validation:
    check_whole("folds", folds, 2)
    check_whole("repeats", repeats)
    check_choice("selection", selection, ("inside", "outside"))
    counts = survey.counts
    if not scorable(survey).any():
        raise InputError(
            f"There is nothing to validate: that needs a pair measured in {LEAST_COUNTRIES} or "
            f"more countries, and rows of {SAMPLE} or more isolates."
        )
    pair = counts.groupby(survey.keys).ngroup().to_numpy()
    country = counts["iso3"].to_numpy()
    fold = make_folds(
        len(counts), groups=country, balance=pair, folds=folds, repeats=repeats, seed=seed
    )
    splits = [(repeat, k) for repeat in range(repeats) for k in range(folds)]
    left_out = [fold[repeat] == k for repeat, k in splits]

    stepwise = fitted if isinstance(fitted, Stepwise) else None
    like = stepwise if selection == "outside" else None
    task = partial(_held_out, survey, stepwise is not None, like, level, seed)
    *parts, poorer = parallel_map(
        task, [*left_out, _poorer(survey)], n_jobs=n_jobs, label="Leaving countries out"
    )
    predictions = pd.concat(
        [part.assign(repeat=r, fold=k) for part, (r, k) in zip(parts, splits, strict=True)],
        ignore_index=True,
    )
    with one_thread():
        metrics, belt = scoring.by_pathogen(predictions, poorer, seed)
    title = survey.title(f"Countries left out, {repeats} × {folds} folds")
    return Validation(
        metrics, scoring.errors(predictions, poorer), predictions, poorer, belt, title, level
    )


def _poorer(survey: Survey) -> np.ndarray:
    """Mark the rows below the highest cut in income that leaves enough countries to fit."""
    iso3 = survey.counts["iso3"]
    income = country_table()["income"].reindex(iso3).to_numpy()
    for cut in range(1, len(INCOME_ORDER)):
        richer = np.isin(income, INCOME_ORDER[:cut])
        if iso3[richer].nunique() >= LEAST_COUNTRIES:
            return ~richer
    return np.zeros(len(iso3), bool)


def _held_out(
    survey: Survey, stepwise: bool, like: Stepwise | None, level: float, seed: int, out: np.ndarray
) -> pd.DataFrame:
    """Fit to the other rows, and predict the scorable ones among those left `out`."""
    counts = survey.counts.assign(observed=survey.counts["resistant"] / survey.counts["tested"])
    test = counts[out & scorable(survey)]
    found = np.full((len(test), 4), np.nan)
    if len(test):
        train = Survey(counts[~out], survey.profiles, pd.Index(test["iso3"].unique()))
        method = Stepwise(train, seed, like=like) if stepwise else Hierarchical(train)
        place = train.places.get_indexer(test["iso3"])
        year, tested = test["year"].to_numpy(), test["tested"].to_numpy(float)
        for pair, at in train.grouped(test).items():
            if pair in train.rows:
                rows = train.rows[pair]
                big = rows["tested"] >= min(SAMPLE, rows["tested"].max())
                found[at, :3] = predict_pair(
                    train, method, pair, place[at], year[at], tested[at], "count", level
                )
                found[at, 3] = rows["observed"][big].mean()
    found_as = pd.DataFrame(found, test.index, ["estimate", "lower", "upper", "guess"])
    return test.join(found_as).dropna(subset="estimate").reset_index(drop=True)
