"""How well a method estimates countries that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_whole
from amrstats.errors import InputError
from amrstats.estimation.checking import scoring
from amrstats.estimation.hierarchical.method import Hierarchical
from amrstats.estimation.stepwise.method import Stepwise
from amrstats.estimation.surface import predicted_counts
from amrstats.estimation.survey import LEAST_COUNTRIES, SAMPLE, Survey
from amrstats.estimation.tables import Asked, predict_pair
from amrstats.estimation.testing import country_rates
from amrstats.numerics.folds import make_folds
from amrstats.parallel import one_thread, parallel_map
from amrstats.reference.countries import INCOME_ORDER, country_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Scores of many rows are steady after one repeat, and each repeat takes long.
_ROWS_IN_ALL_REPEATS = 25_000


@dataclass(frozen=True, repr=False, eq=False)
class CountryValidation:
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
    extended = np.array(list(map(survey.is_extended, survey.pairs)))[survey.pair_of_row]
    big = survey.counts["tested"].to_numpy() >= SAMPLE
    return extended & big & survey.profiled[survey.place_of_row] & (survey.repeats < 0)


def validate(
    survey: Survey,
    fitted: Hierarchical | Stepwise,
    folds: int,
    repeats: int | None,
    selection: str,
    level: float,
    seed: int,
    n_jobs: int | None,
) -> CountryValidation:
    check_whole("folds", folds, 2)
    if repeats is None:
        repeats = int(np.clip(_ROWS_IN_ALL_REPEATS // len(survey.counts), 1, 5))
    check_whole("repeats", repeats)
    check_choice("selection", selection, ("inside", "outside"))
    if not scorable(survey).any():
        raise InputError(
            f"There is nothing to validate: that needs a pair measured in {LEAST_COUNTRIES} or "
            f"more countries, and rows of {SAMPLE} or more isolates."
        )
    fold = _folds(survey, folds, repeats, seed)
    splits = [(repeat, k) for repeat in range(repeats) for k in range(folds)]
    left_out = [fold[repeat] == k for repeat, k in splits]

    task = partial(_held_out, survey, _refitter(survey, fitted, selection, seed), level)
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
    return CountryValidation(
        metrics, scoring.errors(predictions, poorer), predictions, poorer, belt, title, level
    )


def quick_check(
    survey: Survey, fitted: Hierarchical | Stepwise, level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predict five folds of countries, and the poorer ones, with the fit's variances or terms."""
    fold, parts = _folds(survey, 5, 1, 0)[0], []
    fitted = fitted.blind() if isinstance(fitted, Hierarchical) else fitted
    for out in [*(fold == k for k in np.unique(fold)), _poorer(survey)]:
        if isinstance(fitted, Stepwise):
            parts.append(_held_out(survey, _refitter(survey, fitted, "outside", 0), level, out))
        else:
            scored, cavity = out & scorable(survey), fitted.without(out)
            tested = survey.counts["tested"].to_numpy(float)[scored]
            found = predicted_counts(cavity.mean[scored], cavity.variance[scored], tested, level)
            parts.append(_beside_guess(survey, out, found))
    return pd.concat(parts[:-1], ignore_index=True), parts[-1]


def _folds(survey: Survey, folds: int, repeats: int, seed: int) -> np.ndarray:
    pair, country = survey.pair_of_row, survey.counts["iso3"].to_numpy()
    return make_folds(
        len(pair), groups=country, balance=pair, folds=folds, repeats=repeats, seed=seed
    )


def richer_classes(survey: Survey) -> list[str]:
    """The income classes that the harder test fits: the fewest that have enough countries."""
    income = country_table()["income"].reindex(survey.counts["iso3"].unique())
    for cut in range(1, len(INCOME_ORDER)):
        if income.isin(INCOME_ORDER[:cut]).sum() >= LEAST_COUNTRIES:
            return INCOME_ORDER[:cut]
    return []


def _poorer(survey: Survey) -> np.ndarray:
    """Mark the rows that the harder test predicts."""
    richer = richer_classes(survey)
    income = country_table()["income"].reindex(survey.counts["iso3"])
    return ~income.isin(richer).to_numpy() & bool(richer)


def _refitter(
    survey: Survey, fitted: Hierarchical | Stepwise, selection: str, seed: int
) -> Callable[[Survey], Hierarchical | Stepwise]:
    if isinstance(fitted, Stepwise):
        return partial(Stepwise, seed=seed, like=fitted if selection == "outside" else None)
    return partial(Hierarchical, settings=fitted.settings.blind_to(survey))


def _held_out(
    survey: Survey,
    refit: Callable[[Survey], Hierarchical | Stepwise],
    level: float,
    out: np.ndarray,
) -> pd.DataFrame:
    """Fit to the other rows, and predict the scorable ones among those left `out`."""
    scored = out & scorable(survey)
    test, found = survey.counts[scored], np.full((scored.sum(), 3), np.nan)
    if len(test):
        others = pd.Index(test["iso3"].unique())
        train = Survey(survey.counts[~out], survey.profiles, others, datasets=survey.datasets)
        method, values = refit(train), np.empty((len(test), 0))
        if isinstance(method, Hierarchical):
            # A count is predicted as its own dataset, at its own rate of testing, would report it.
            values = np.full((len(test), len(method.settings.variables)), np.nan)
            if method.settings.testing is not None:
                values[:, -1] = country_rates(survey.counts, method.settings.testing)[scored]
        asked = Asked(
            train.places.get_indexer(test["iso3"]),
            test["year"].to_numpy(),
            test["tested"].to_numpy(float),
            survey.dataset_of_row[scored],
            values,
        )
        for pair, at in train.grouped(test).items():
            if pair in train.rows:
                found[at] = predict_pair(train, method, pair, asked[at], "count", level)
    return _beside_guess(survey, out, found)


def _beside_guess(survey: Survey, out: np.ndarray, found: np.ndarray) -> pd.DataFrame:
    """The scored rows, with what was `found` for them and their pair's mean in the other rows."""
    pair, tested = survey.pair_of_row, survey.counts["tested"].to_numpy()
    observed = survey.counts["resistant"].to_numpy() / tested
    largest = pd.Series(tested * ~out).groupby(pair).transform("max").to_numpy()
    used = ~out & (tested >= largest.clip(max=SAMPLE))
    guess = pd.Series(observed).where(used).groupby(pair).transform("mean").to_numpy()
    scored = out & scorable(survey)
    limits = dict(zip(("estimate", "lower", "upper"), found.T, strict=True))
    test = survey.counts[scored].assign(observed=observed[scored], **limits, guess=guess[scored])
    return test.dropna(subset=["estimate", "guess"]).reset_index(drop=True)
