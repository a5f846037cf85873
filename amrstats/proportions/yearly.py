"""`trends`: which of many yearly series are rising or falling?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import (
    as_numbers,
    check_choice,
    check_columns,
    check_level,
    check_whole,
    listed,
)
from amrstats.errors import InputError
from amrstats.numerics.shares.intervals import exact_interval, normal_quantile, share, t_quantile
from amrstats.numerics.shares.multiplicity import CORRECTIONS, adjust
from amrstats.numerics.shares.series import constant_mix, fit_steps, shared_step
from amrstats.numerics.shares.trend import Trends, fit_trends
from amrstats.proportions.estimates import FEWEST_TO_REPORT
from amrstats.proportions.inputs import as_names, counts_of, season_starts
from amrstats.tables.labels import crossed_codes, distinct, find_labels
from amrstats.tables.notes import Notes, inherit, is_simulated
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_YEARS, MOST_CELLS = 200, 2_000_000
_SERIES = ("dataset", "country", "iso3", "specimen", "pathogen", "organism", "antibiotic")
_PLACES = ("laboratory", "hospital", "site")
# The chance of flagging a step by mistake, if the series were independent. They share isolates.
_FALSE_STEP = 0.01
_STEP_COLUMNS = ["among", "year", "series", "hit", "odds_ratio"]


@dataclass(frozen=True, repr=False)
class YearlyTrends:
    """What `trends` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each series: the `by` columns; `odds_ratio` (a year), `lower`, `upper`, `p_value`
        and `p_adjusted`; `trend` ("rising", "falling", "unclear" or "not tested"); `first_year`,
        `last_year`, `years`, `tested` and `resistant`; and for a series that a shared step hit,
        `step_year` and `odds_ratio_without_step`.
    yearly : pandas.DataFrame
        A row for each series and year: the `by` columns, `year`, `tested`, `resistant`,
        `estimate`, `lower`, `upper`, `few`, and the line, `fitted`.
    steps : pandas.DataFrame
        Steps that hit most series in one year: `among` which series, the `year`, the number of
        `series` and of those `hit`, and their median `odds_ratio` at the step.
    notes : list of str

    Examples
    --------
    >>> found = amr.trends(amr.datasets.example_counts(), by=["pathogen", "antibiotic"])
    >>> isinstance(found, amr.YearlyTrends), found.steps.empty
    (True, True)
    """

    table: pd.DataFrame
    yearly: pd.DataFrame
    steps: pd.DataFrame
    by: list[str]
    level: float
    notes: list[str]

    def plot(self, most: int = 24, **labels: object) -> "Figure":
        """Draw a small panel for each series, or for the `most` with the clearest trends.

        Choose among the series by their labels, as in `plot(pathogen="Escherichia coli")`.
        """
        from amrstats.plots.theme import marked
        from amrstats.plots.yearly import small_multiples

        check_whole("most", most)
        table = self.table
        for name, wanted in labels.items():
            check_choice("column", name, self.by)
            wanted = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            table = table[find_labels(table[name], wanted) >= 0]
            if table.empty:
                known = listed(self.table[name].unique())
                raise InputError(f"No such series has the {name} {listed(wanted)}. Try {known}.")
        shown = table.sort_values("p_value", kind="stable").head(most).sort_index()
        title = f"The {most} clearest trends of {len(table):,}" * (len(table) > most)
        return marked(small_multiples(shown, self.yearly, self.by, title), is_simulated(self.table))

    def __repr__(self) -> str:
        counts = self.table["trend"].value_counts()
        columns = [*self.by, "odds_ratio", "lower", "upper", "p_adjusted", "trend"]
        return as_text(
            {"Odds ratio a year": self.table[columns]},
            f"Of {len(self.table):,} series: "
            + ", ".join(f"{count:,} {trend}" for trend, count in counts.items())
            + ".",
            *self.notes,
        )


def trends(
    counts: pd.DataFrame,
    by: str | list[str] | None = None,
    *,
    outcome: str = "resistant",
    trials: str | None = "tested",
    year: str = "year",
    strata: str | list[str] | None = None,
    correction: str = "benjamini-hochberg",
    level: float = 0.95,
    intermediate: str = "susceptible",
) -> YearlyTrends:
    """Test every series of a report for a trend, allowing for the scatter of its years.

    Parameters
    ----------
    counts : pandas.DataFrame
        As from `read_counts` or `to_counts`.
    by : str or list of str, optional
        The columns that tell the series apart. By default, those of dataset, country, specimen,
        pathogen and antibiotic that the table has.
    outcome, trials, year : str
        The columns of the numbers resistant and tested, and of the year. With `trials=None`, each
        row is an isolate.
    strata : str or list of str, optional
        Columns whose mix is held constant within a series, so that a place which starts to report
        makes no trend. By default, those of the columns above that `by` leaves out, and
        laboratory, hospital and site. With `[]`, a year's rows are simply summed.
    correction : {"benjamini-hochberg", "holm", "bonferroni", "none"}
        For the number of series. The default controls the share of false discoveries.
    level : float, default 0.95
        Confidence level. A series is rising or falling if `p_adjusted` is under 1 - level.
    intermediate : {"susceptible", "resistant", "drop"}
        How I and SDD count, among isolates.

    Returns
    -------
    YearlyTrends

    Examples
    --------
    >>> counts = pd.DataFrame(
    ...     {"antibiotic": ["cipro"] * 5 + ["genta"] * 5, "year": [*range(2019, 2024)] * 2,
    ...      "resistant": [80, 95, 118, 131, 160, 52, 71, 48, 66, 60], "tested": 600}
    ... )
    >>> amr.trends(counts, by="antibiotic").table[["antibiotic", "odds_ratio", "trend"]].round(2)
      antibiotic  odds_ratio    trend
    0      cipro        1.24   rising
    1      genta        1.02  unclear
    """
    check_columns(counts, outcome, year, *filter(None, [trials]), what="The counts")
    by, strata = _roles(counts, by, strata, year)
    check_choice("correction", correction, CORRECTIONS)
    check_level(level)
    notes = Notes()
    events, tested, absent = counts_of(counts, outcome, trials, intermediate)
    when = _years(counts[year])
    if lacking := np.count_nonzero(absent | np.isnan(when)):
        notes.add(f"{lacking:,} row(s) without a result or a year were left out.")
    if not (kept := (tested > 0) & ~np.isnan(when)).any():
        raise InputError("No row has a year and tested isolates. Check the filter that made them.")
    rows, events, tested = counts[kept], events[kept], tested[kept]
    series, keys = crossed_codes(rows, by, notes)
    years, column = np.unique(when[kept], return_inverse=True)
    if len(years) > MOST_YEARS or len(years) * len(keys) > MOST_CELLS:
        raise InputError(
            f"There are {len(keys):,} series and {len(years):,} values of {year!r}; the limits are "
            f"{MOST_YEARS} years, and {MOST_CELLS:,} series times years. Use wider groups."
        )

    def spread(values: np.ndarray) -> np.ndarray:
        cell = series * len(years) + column
        return np.bincount(cell, values, len(keys) * len(years)).reshape(len(keys), -1)

    crude = k, n = spread(events), spread(tested)
    if strata:
        stratum = crossed_codes(rows, strata, notes)[0]
        mixed = (pd.Series(stratum).groupby(series).nunique() > 1).to_numpy()[:, None]
        if mixed.any():
            steady = map(spread, constant_mix(events, tested, series, column, stratum))
            k, n = (np.where(mixed, *pair) for pair in zip(steady, crude, strict=True))
            notes.append(
                f"Within a series, the mix of {listed(strata)} is held constant, so that a change "
                "in who reports makes no trend. One that is seen in a single year is not used."
            )
    fit = fit_trends(k, n, years)
    labels = years.astype(int) if (years % 1 == 0).all() else years
    columns = _tests(fit, correction, level) | _extents(*crude, labels)
    if untested := np.count_nonzero(np.isnan(columns["p_value"])):
        notes.append(
            f"{untested:,} series could not be tested. A test needs three years, and both "
            "resistant and other isolates."
        )
    steps, hit = _steps(k, n, labels, fit, keys)
    for step in steps.itertuples():
        notes.add(
            f"In {step.year}, resistance stepped {'up' if step.odds_ratio > 1 else 'down'} in "
            f"{step.hit:,} of {step.series:,} series ({step.among}). Check whether breakpoints, "
            "methods or the laboratories changed, before you report their trends."
        )
    if taken := [name for name in by if name in (*columns, *hit, "estimate", "few", "fitted")]:
        raise InputError(f"The result has its own column {listed(taken)}. Rename yours.")
    table = pd.concat([keys, pd.DataFrame(columns | hit)], axis=1)
    yearly = _yearly(keys, labels, crude, (k, n), fit, level)
    for frame in (table, yearly, steps):
        inherit(frame, counts, notes=notes)
    return YearlyTrends(table, yearly, steps, by, level, list(notes))


def _roles(
    counts: pd.DataFrame, by: str | list[str] | None, strata: str | list[str] | None, year: str
) -> tuple[list[str], list[str]]:
    known = [name for name in _SERIES if name in counts]
    if "country" in known and "iso3" in known:
        known.remove("country")
    by = known if by is None else as_names("by=", by)
    if strata is None:
        strata = [name for name in (*known, *_PLACES) if name in counts and name not in by]
    strata = as_names("strata=", strata)
    check_columns(counts, *by, *strata, what="The counts")
    if year in (*by, *strata):
        raise InputError(f"A series runs over {year!r}, so that column cannot tell series apart.")
    return by, strata


def _years(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        return values.dt.year.to_numpy(float, na_value=np.nan)
    codes, labels = distinct(values)
    if (starts := season_starts(pd.Index(labels))) is not None:
        return np.append(starts, np.nan)[codes]
    return as_numbers(values.astype(object))


def _tests(fit: Trends, correction: str, level: float) -> dict[str, np.ndarray]:
    # Years that line up by luck prove no more than their isolates would if they were independent.
    p_value = 2 * np.maximum(
        special.stdtr(fit.df, -np.abs(fit.t)), special.ndtr(-np.abs(fit.slope) / fit.least_error)
    )
    half = np.maximum(
        t_quantile(level, fit.df) * fit.error, normal_quantile(level) * fit.least_error
    )
    adjusted = adjust(p_value, correction)
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([fit.slope, fit.slope - half, fit.slope + half])
    cases = [np.isnan(adjusted), adjusted >= 1 - level, ratio > 1]
    return {
        "odds_ratio": ratio,
        "lower": lower,
        "upper": upper,
        "p_value": p_value,
        "p_adjusted": adjusted,
        "trend": np.select(cases, ["not tested", "unclear", "rising"], "falling"),
    }


def _extents(k: np.ndarray, n: np.ndarray, years: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "first_year": years[(n > 0).argmax(1)],
        "last_year": years[-1 - (n > 0)[:, ::-1].argmax(1)],
        "years": np.count_nonzero(n, axis=1),
        "tested": n.sum(1).astype(np.int64),
        "resistant": k.sum(1).astype(np.int64),
    }


def _steps(
    k: np.ndarray, n: np.ndarray, years: np.ndarray, fit: Trends, keys: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, object]]:
    """Look among all the series, and among each label's, as for one drug or one country."""
    steps, found = fit_steps(k, n, years, fit), []
    scopes = {"all series": np.arange(len(keys))}
    for name in keys.columns:
        groups = keys.groupby(name, observed=True, sort=False).indices.items()
        scopes |= {f"{name} {label}": rows for label, rows in groups if 2 < len(rows) < len(keys)}
    place, slope = np.full(len(keys), -1), np.full(len(keys), np.nan)
    for scope, among in scopes.items():
        limit = _FALSE_STEP / len(years) / (1 if len(among) == len(keys) else len(scopes))
        if (step := shared_step(steps, among, limit)) is None:
            continue
        column, hit = step
        if np.mean(place[hit] == column) <= 0.5:  # or else a wider scope has said it
            count = np.isfinite(steps.t[among, column]).sum()
            ratio = np.exp(np.median(steps.size[hit, column]))
            found.append((scope, years[column], count, len(hit), ratio))
            place[hit], slope[hit] = column, steps.slope[hit, column]
    step_year = pd.array(years).take(place, allow_fill=True)
    columns = {"step_year": step_year, "odds_ratio_without_step": np.exp(slope)}
    return pd.DataFrame(found, columns=_STEP_COLUMNS), columns


def _yearly(
    keys: pd.DataFrame,
    years: np.ndarray,
    crude: tuple[np.ndarray, np.ndarray],
    used: tuple[np.ndarray, np.ndarray],
    fit: Trends,
    level: float,
) -> pd.DataFrame:
    cells = np.nonzero(crude[1])
    (events, tested), (k, n) = ([counts[cells] for counts in pair] for pair in (crude, used))
    lower, upper = exact_interval(k, n, level)
    return (
        keys.iloc[cells[0]]
        .assign(
            year=years[cells[1]],
            tested=tested.astype(np.int64),
            resistant=events.astype(np.int64),
            estimate=share(k, n),
            lower=lower,
            upper=upper,
            few=n < FEWEST_TO_REPORT,
            fitted=fit.fitted[cells],
        )
        .reset_index(drop=True)
    )
