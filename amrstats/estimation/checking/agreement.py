"""`compare_datasets`: where two sources measured the same thing, and how well they agree.

For a country and year that both measured, d = logit(p) - logit(p_reference), with half an isolate
added to each side. A country's rows are averaged, since they share its laboratories; the odds ratio
is the exponential of the mean over countries, with a t interval from their spread.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import check_level
from amrstats.errors import InputError
from amrstats.readers.counts.datasets import counterparts, one_label_each, reference_of
from amrstats.readers.counts.read import tidy_counts
from amrstats.tables.notes import inherit, is_simulated, notes_of, titled
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Agreement:
    """How each dataset compares with another, where both measured a country in one year.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `dataset`, `reference` and pair; `compared_with` is the reference's drug or
        class. It has the `countries` and `rows` that both measured, and the rows that are the
        `same_isolates`. The other rows give `difference`, the mean difference in share, and
        `odds_ratio`, `lower` and `upper`. With one country there is no interval.
    rows : pandas.DataFrame
        Each matched row, with both datasets' counts and shares.
    notes : list of str

    Examples
    --------
    >>> counts = amr.datasets.example_counts()
    >>> both = amr.read_counts({"All": counts, "Recent": counts[counts["year"] > 2020]})
    >>> isinstance(amr.compare_datasets(both), amr.Agreement)
    True
    """

    table: pd.DataFrame
    rows: pd.DataFrame
    notes: list[str]

    def plot(self) -> "Figure":
        """Draw each dataset's shares against its reference's."""
        from amrstats.plots.agreement import agreement_plot
        from amrstats.plots.theme import marked

        if self.rows.empty:
            raise InputError(self.notes[-1])
        return marked(agreement_plot(self.rows), is_simulated(self.table))

    def __repr__(self) -> str:
        title = titled("Agreement between datasets", is_simulated(self.table))
        return as_text({title: self.table}) if len(self.table) else self.notes[-1]


def compare_datasets(
    counts: pd.DataFrame, *, reference: str | None = None, level: float = 0.95
) -> Agreement:
    """Compare sources where they measured the same country, year and indicator.

    Parameters
    ----------
    counts : pandas.DataFrame
        With a column `dataset`, as from `read_counts({"GLASS": ..., "ECDC": ...})`.
    reference : str, optional
        The dataset that the others are set against; by default, that with the most countries.
        The others are also compared with one another.
    level : float, default 0.95

    Returns
    -------
    Agreement

    Examples
    --------
    >>> counts = amr.datasets.example_counts()  # simulated
    >>> half = counts.assign(resistant=counts["resistant"] // 2)
    >>> found = amr.compare_datasets(amr.read_counts({"A": counts, "B": half}))
    >>> bool((found.table["upper"] < 1).all())
    True
    """
    check_level(level)
    tidy = tidy_counts(counts)
    if "dataset" not in tidy or tidy["dataset"].nunique() < 2:
        raise InputError(
            "The counts are of one dataset, so there is nothing to compare.",
            "Read several, as in read_counts({'GLASS': path, 'ECDC': path}).",
            code="datasets",
        )
    notes = notes_of(tidy)
    rows = _matched(one_label_each(tidy, notes, reference), reference)
    if rows.empty:
        notes.append("No two datasets measured the same country, year and indicator.")
    return Agreement(inherit(_summary(rows, level), tidy, notes=notes), inherit(rows, tidy), notes)


def _matched(counts: pd.DataFrame, reference: str | None) -> pd.DataFrame:
    countries = counts.groupby("dataset")["iso3"].nunique().astype(float)
    countries[reference_of(counts, reference)] = np.inf
    rank = counts["dataset"].map(countries.rank(method="first", ascending=False)).to_numpy()
    found = counterparts(counts)
    found = found[rank[found["row"]] > rank[found["other"]]]
    own, other = (counts.iloc[found[side]].reset_index(drop=True) for side in ("row", "other"))
    return own.assign(
        share=own["resistant"] / own["tested"],
        reference=other["dataset"],
        compared_with=other["antibiotic"],
        reference_tested=other["tested"],
        reference_resistant=other["resistant"],
        reference_share=other["resistant"] / other["tested"],
        same_isolates=found["same"].to_numpy(),
    )


def _summary(rows: pd.DataFrame, level: float) -> pd.DataFrame:
    names = ("dataset", "reference", "specimen", "pathogen", "antibiotic", "compared_with")
    keys = [name for name in names if name in rows]
    table = rows.groupby(keys).agg(
        countries=("iso3", "nunique"), rows=("iso3", "size"), same_isolates=("same_isolates", "sum")
    )
    rows = rows[~rows["same_isolates"]]
    (logit, variance), (reference_logit, reference_variance) = (
        _logit(rows[f"{side}resistant"], rows[f"{side}tested"]) for side in ("", "reference_")
    )
    rows = rows.assign(
        difference=rows["share"] - rows["reference_share"],
        log_ratio=logit - reference_logit,
        variance=variance + reference_variance,
    )
    by_country = rows.groupby([*keys, "iso3"])
    means = by_country[["difference", "log_ratio", "variance"]].mean()
    means["variance"] /= by_country.size()
    over_countries = means.groupby(keys)
    mean, size = over_countries.mean(), over_countries.size()
    # A few countries may agree more closely than their samples' sizes allow.
    error = np.sqrt(np.maximum(over_countries["log_ratio"].var(), mean["variance"]) / size)
    half = special.stdtrit(size - 1.0, (1 + level) / 2) * error
    return table.assign(
        difference=mean["difference"],
        odds_ratio=np.exp(mean["log_ratio"]),
        lower=np.exp(mean["log_ratio"] - half),
        upper=np.exp(mean["log_ratio"] + half),
    ).reset_index()


def _logit(resistant: pd.Series, tested: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the empirical logit and its variance."""
    events, others = resistant + 0.5, tested - resistant + 0.5
    return np.log(events / others), 1 / events + 1 / others
