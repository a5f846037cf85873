"""Putting a panel of World Bank indicators on one scale, ready for principal components."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import as_numbers, check_columns, first_rows, listed
from amrstats.errors import InputError
from amrstats.readers.keys import parse_countries, parse_years

SCALES = ("rank", "standard")
# The least share of observed cells: for an indicator, then for a country-year.
_LEAST_OBSERVED = {"rank": (0.6, 0.05), "standard": (0.3, 0.3)}
# Amounts in local currency cannot be compared between countries.
_LOCAL_CURRENCY = re.compile(r"\.(CN|KN)(\.|$)|\bLCU\b")
_RANK_STEPS = 128


def indexed_panel(panel: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return the indicators as floats, indexed by sorted iso3 and year, without aggregates."""
    check_columns(panel, "iso3", "year", what="The panel")
    codes, is_group = parse_countries(panel["iso3"])
    if is_group.any():
        groups = panel["iso3"][np.asarray(is_group)].unique()
        notes.append(f"Left out {len(groups)} groups of countries: {listed(groups)}.")
    countries = ~np.asarray(is_group)
    keys = pd.DataFrame(
        {"iso3": np.asarray(codes), "year": parse_years(panel["year"])}, panel.index
    )
    keys = keys[countries]
    if (repeated := keys.duplicated()).any():
        again = keys["iso3"][repeated] + " " + keys["year"][repeated].astype(str)
        raise InputError(
            f"The panel repeats a country and year: {first_rows(again)}. It needs one row for "
            "each, and one column per indicator, as read_worldbank gives."
        )
    values = panel.drop(columns=["iso3", "year", "country"], errors="ignore")
    check_columns(values, *values.columns, what="The panel")
    matrix = np.empty(values.shape, order="F")
    for k, (_, column) in enumerate(values.items()):
        matrix[:, k] = as_numbers(column)
    index = pd.MultiIndex.from_frame(keys)
    return pd.DataFrame(matrix[countries], index, values.columns.astype(str)).sort_index()


def _fill_gaps(panel: pd.DataFrame) -> pd.DataFrame:
    """Interpolate each country's indicators over the years, and hold their ends."""
    values, years = panel.to_numpy(copy=True), panel.index.get_level_values("year").to_numpy()
    for rows in panel.groupby(level="iso3").indices.values():
        block, last = values[rows], len(rows) - 1
        step = np.where(np.isnan(block), np.nan, np.arange(len(rows))[:, None])
        before, after = np.fmax.accumulate(step), np.fmin.accumulate(step[::-1])[::-1]
        before, after = (
            np.nan_to_num(ends, nan=last).astype(int)
            for ends in (np.fmin(before, after), np.fmax(before, after))
        )
        start, end = (np.take_along_axis(block, ends, axis=0) for ends in (before, after))
        year = years[rows]
        way = (year[:, None] - year[before]) / np.maximum(year[after] - year[before], 1)
        values[rows] = start + way * (end - start)
    return pd.DataFrame(values, panel.index, panel.columns)


@dataclass(frozen=True)
class IndicatorScaling:
    """Which indicators are used, and how each is put on a standard scale."""

    scale: str
    indicators: pd.Index
    table: np.ndarray
    """For "standard", the means and deviations. For "rank", where each step of the normal
    scores begins, and its height."""

    @classmethod
    def fit(
        cls, panel: pd.DataFrame, scale: str, notes: list[str]
    ) -> tuple["IndicatorScaling", pd.DataFrame, pd.Series]:
        """Return the scaling, the scaled panel, and why each other indicator was dropped."""
        # Years with nothing in them, common in downloads, must not count against an indicator.
        years = panel.notna().any(axis=1).groupby(level="year").transform("any")
        filled = _fill_gaps(panel[years]) if scale == "rank" else panel[years]
        least = _LEAST_OBSERVED[scale][0]
        reasons = pd.Series("", index=panel.columns.rename("indicator"), name="reason")
        reasons[~(filled.notna().mean() >= least)] = f"under {least:.0%} observed"
        if scale == "rank":
            reasons[[bool(_LOCAL_CURRENCY.search(name)) for name in panel]] = "in local currency"
        profiles = _enough_observed(filled.loc[:, reasons == ""], scale, notes)
        reasons[profiles.columns[~(profiles.max() > profiles.min())]] = "constant"
        kept = panel.columns[reasons == ""]
        if len(kept) < 2 or len(profiles) < 3:
            raise InputError(
                f"Components need two or more indicators that vary and are {least:.0%} observed, "
                f"in three or more country-years; {len(kept)} of {panel.shape[1]} indicators "
                f"qualify, in {len(profiles)}. Add indicators, or use the packaged components."
            )
        for reason, names in reasons[reasons != ""].groupby(reasons).groups.items():
            notes.append(f"Left out {len(names):,} indicators, {reason}: {listed(names, 4)}.")
        profiles = profiles[kept]
        if empty := (~panel.notna().any(axis=1)[profiles.index]).sum():
            notes.append(
                f"{empty:,} country-years have no value of their own, and are scored from their "
                "country's nearest years."
            )
        if scale == "rank":
            table = np.stack([_normal_steps(c) for c in profiles.to_numpy().T], axis=1)
        else:
            table = np.stack([profiles.mean(), profiles.std()])
        scaling = cls(scale, kept, table)
        return scaling, scaling._standardise(profiles), reasons[reasons != ""]

    def apply(self, panel: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        panel = panel[panel.notna().any(axis=1).groupby(level="year").transform("any")]
        panel = panel.reindex(columns=self.indicators)
        filled = _fill_gaps(panel) if self.scale == "rank" else panel
        profiles = _enough_observed(filled, self.scale, notes)
        if profiles.empty:
            raise InputError(
                f"The panel has too few of the {len(self.indicators):,} indicators behind these "
                f"components, such as {listed(self.indicators[:3])}. Download more of them, or "
                "make new components with worldbank_components."
            )
        return self._standardise(profiles)

    def _standardise(self, profiles: pd.DataFrame) -> pd.DataFrame:
        if self.scale == "standard":
            return (profiles - self.table[0]) / self.table[1]
        scores = [
            heights[np.maximum(np.searchsorted(starts, column, side="right") - 1, 0)]
            for column, starts, heights in zip(profiles.to_numpy().T, *self.table, strict=True)
        ]
        scaled = pd.DataFrame(np.transpose(scores), profiles.index, profiles.columns)
        return scaled.where(profiles.notna())


def _enough_observed(panel: pd.DataFrame, scale: str, notes: list[str]) -> pd.DataFrame:
    least = _LEAST_OBSERVED[scale][1]
    enough = panel.notna().mean(axis=1) >= least
    if not enough.all():
        notes.append(
            f"Left out {(~enough).sum():,} country-years with under {least:.0%} of the indicators."
        )
    return panel[enough]


def _normal_steps(column: np.ndarray) -> np.ndarray:
    """Normal scores of the ranks, in few enough steps to store and to score new data with."""
    ordered = np.sort(column[~np.isnan(column)])
    scores = special.ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    grid = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _RANK_STEPS))
    starts = np.unique(ordered if len(ordered) <= _RANK_STEPS else ordered[grid])
    firsts = np.searchsorted(ordered, starts)
    heights = np.add.reduceat(scores, firsts) / np.diff(firsts, append=len(ordered))
    return np.pad([starts, heights], [(0, 0), (0, _RANK_STEPS - len(starts))], mode="edge")
