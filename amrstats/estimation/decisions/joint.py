"""Questions that need joint draws: groups of countries, change between years, and ranks.

Countries' errors are correlated, and so are one country's years. So whatever is asked is worked
out within each draw, and its limits are quantiles over the draws.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from amrstats.checks import check_choice
from amrstats.errors import InputError
from amrstats.estimation.checking.grades import DOUBTS, GRADES, UNUSABLE, grade
from amrstats.reference.countries import INCOME_ORDER, country_codes, country_table, population
from amrstats.reference.who_regions import WHO_REGION
from amrstats.tables.labels import one_spelling
from amrstats.tables.notes import Notes

By: TypeAlias = str | Mapping[str, object] | pd.Series | None
SOURCE_CHANGED = "The source changed in that time, which may explain some of this."


@dataclass(frozen=True)
class Joint:
    """One pair's `rows` of the table, by country and then year, and their `drawn` prevalences."""

    rows: pd.DataFrame
    drawn: np.ndarray
    """By draw, country and year."""
    level: float
    sources_differ: np.ndarray
    """For each country, whether its counts nearest the first and last year are of two datasets."""

    def column(self, name: str) -> np.ndarray:
        """A column of the rows, by country and year."""
        return self.rows[name].to_numpy().reshape(self.drawn.shape[1:])

    @property
    def countries(self) -> pd.DataFrame:
        return self.rows[["iso3", "country"]][:: len(self.years)].reset_index(drop=True)

    @property
    def years(self) -> np.ndarray:
        return self.column("year")[0]

    def limits(self, estimate: np.ndarray, drawn: np.ndarray) -> dict[str, np.ndarray]:
        lower, upper = np.quantile(drawn, [(1 - self.level) / 2, (1 + self.level) / 2], axis=0)
        return {
            "estimate": estimate.ravel(),
            "lower": np.minimum(lower, estimate).ravel(),
            "upper": np.maximum(upper, estimate).ravel(),
        }

    def grouped(self, by: By) -> "Joint":
        """Average over each group's people. The groups take the place of the countries."""
        iso3 = self.countries["iso3"]
        group = groups_of(iso3, by).to_numpy()
        people = np.column_stack([population(year).reindex(iso3) for year in self.years])
        present = set(group[people.all(axis=1) & pd.notna(group)])
        if not present:
            raise InputError("None of the countries in these groups has an estimate and people.")
        names = [name for name in INCOME_ORDER if name in present]
        names += sorted(present - {*INCOME_ORDER}, key=str)
        weights = people * (group == np.array(names, object)[:, None])[..., None]
        weights /= weights.sum(axis=1, keepdims=True)
        drawn = np.einsum("gcy,dcy->dgy", weights, self.drawn, optimize=True)

        def mean(values: pd.Series) -> np.ndarray:
            return (weights * values.to_numpy(float).reshape(people.shape)).sum(axis=1).ravel()

        table = pd.MultiIndex.from_product([names, self.years]).to_frame(False, ["group", "year"])
        table = table.assign(
            **self.limits(mean(self.rows["estimate"]), drawn.reshape(len(drawn), -1)),
            population_measured=mean(self.rows["source"] == "measured"),
        )
        # Averaging cancels countries' own errors, but not a doubt that most of the people share.
        doubted, unusable = self.rows["caution"].isin(DOUBTS), self.rows["trust"] == UNUSABLE
        trust = grade(table, self.level, (mean(doubted | unusable) > 0.5).astype(int))
        trust[mean(doubted & unusable) > 0.5] = UNUSABLE
        switched = weights[..., -1] @ self.sources_differ > 0.5
        return Joint(table.assign(trust=trust), drawn, self.level, switched)

    def change(self) -> pd.DataFrame:
        """The last year less the first, for each country or group."""
        rows, drawn = self.rows, self.drawn
        start, end = (
            rows[rows["year"] == year].reset_index(drop=True) for year in self.years[[0, -1]]
        )
        steps = drawn[..., -1] - drawn[..., 0]
        worse = np.maximum(*(pd.Index(GRADES).get_indexer(x["trust"]) for x in (start, end)))
        return end.filter(["iso3", "country", "group"]).assign(
            **self.limits((end["estimate"] - start["estimate"]).to_numpy(), steps),
            p_increase=(steps > 0).mean(axis=0),
            start=start["estimate"],
            end=end["estimate"],
            trust=np.take(GRADES, worse),
            sources_differ=self.sources_differ,
        )

    def ranks(self, by: By) -> pd.DataFrame:
        """Each country's place in its group in the one year, from the most resistant."""
        group = groups_of(self.rows["iso3"], by)
        rows = self.rows[["iso3", "country", "year", "estimate", "trust"]].assign(group=group)
        parts = []
        for at in rows.groupby("group").indices.values():
            places = (-self.drawn[:, at, 0]).argsort(axis=1).argsort(axis=1) + 1
            rank = rows["estimate"].iloc[at].rank(ascending=False, method="min").to_numpy(int)
            limits = self.limits(rank, places)
            lower, upper = (
                np.floor(limits["lower"]).astype(int),
                np.ceil(limits["upper"]).astype(int),
            )
            parts.append(
                rows.iloc[at].assign(rank=rank, rank_lower=lower, rank_upper=upper, of=len(at))
            )
        if not parts:
            raise InputError("None of the countries in these groups has an estimate.")
        table = pd.concat(parts).sort_values(["group", "rank"], ignore_index=True)
        return table.drop(columns="group") if by is None else table


def direction(change: Any) -> str:
    """Say "rose" or "fell" only if the interval does, and the estimates may be used."""
    if change["trust"] == UNUSABLE:
        return "cannot say"
    return "rose" if change["lower"] > 0 else "fell" if change["upper"] < 0 else "no clear change"


def moved_across_sources(change: Any) -> bool:
    """Whether a clear change needs `SOURCE_CHANGED` said of it.

    The model allows for each dataset's offset, but knows one country's only from its own counts.
    """
    return bool(change["sources_differ"]) and direction(change) in ("rose", "fell")


def groups_of(iso3: pd.Series, by: By) -> pd.Series:
    """Each country's group, which is missing for a country that belongs to none."""
    if isinstance(by, Mapping | pd.Series):
        given = pd.Series(by, name="by")
        codes = country_codes(list(given.index))
        if codes.duplicated().any():
            raise InputError(
                f"{codes[codes.duplicated()].iloc[0]} is given a group twice. Keep one."
            )
        return iso3.map(dict(zip(codes, one_spelling(given, Notes()), strict=True)))
    check_choice("by", by, (None, "world", "who_region", "income", "region"))
    if by in (None, "world"):
        return pd.Series("World", iso3.index)
    return iso3.map(WHO_REGION if by == "who_region" else country_table()[by])
