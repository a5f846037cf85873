"""Shares, year by year."""

from textwrap import fill, wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from amrstats.errors import InputError
from amrstats.plots.theme import COLOURS, INK, MUTED, as_percent, panels, themed

MOST_PANELS = 100


def yearly_plot(table: pd.DataFrame, *, title: str = "", hollow: str = "") -> Figure:
    """Each `year`'s `estimate`, `lower` and `upper`. Rows flagged `few` are hollow.

    `hollow` says what that means, if not that fewer than 30 were tested.
    """
    years = table["year"].to_numpy(int)
    few = table["few"].to_numpy(bool) if "few" in table else np.zeros(len(table), bool)
    # The line breaks at a year without data.
    line = table["estimate"].set_axis(years).reindex(range(years.min(), years.max() + 1))
    with themed(6, 3.4) as figure:
        axes = figure.subplots()
        axes.plot(line.index, line, linewidth=1)
        axes.vlines(years, table["lower"], table["upper"], linewidth=3, alpha=0.35)
        faces = np.where(few, "white", COLOURS[0])
        axes.scatter(
            years, table["estimate"], 24, faces, edgecolors=COLOURS[0], zorder=3, clip_on=False
        )
        axes.set(
            xlim=(years.min() - 0.6, years.max() + 0.6),
            ylim=(0, min(1.0, 1.08 * table["upper"].max())),
            ylabel="Resistant isolates",
            title=fill(title, 68),
        )
        if few.any():
            axes.set_xlabel(f"Hollow points: {hollow or 'fewer than 30 tested'}", color=MUTED)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(axis="y")
        as_percent(axes)
    return figure


def small_multiples(table: pd.DataFrame, yearly: pd.DataFrame, by: list[str], title: str) -> Figure:
    """A panel for each row of `table`: its rows of `yearly`, and the line coloured by `trend`."""
    if len(table) > MOST_PANELS:
        raise InputError(f"A figure holds {MOST_PANELS} series at most. Choose among them.")
    columns = min(len(table), 4)
    lines = -(-len(table) // columns)
    # What all the panels share is said once.
    common = [name for name in by if table[name].nunique() == 1]
    heading = ", ".join(str(table[name].iloc[0]) for name in common)
    labels = [name for name in by if name not in common]
    with themed(max(2.3 * columns, 4.6), 0.7 + 1.85 * lines) as figure:
        grid = panels(figure, len(table), columns, sharex=True)
        for axes, (_, series) in zip(grid, table.iterrows(), strict=True):
            _panel(axes, series, yearly[(yearly[by] == series[by]).all(axis=1)], labels)
        figure.suptitle(". ".join(filter(None, [heading, title])), x=0.01, ha="left")
        keys = ["Each panel has its own scale", "hollow points: fewer than 30 tested"]
        keys += ["dotted: a step in many series"] * bool(table["step_year"].notna().any())
        figure.supxlabel(fill("; ".join(keys), 38 * max(columns, 2)), fontsize=8, color=MUTED)
    return figure


def _panel(axes: Axes, series: pd.Series, rows: pd.DataFrame, labels: list[str]) -> None:
    colour = {"rising": COLOURS[1], "falling": COLOURS[0]}.get(series["trend"], COLOURS[7])
    axes.vlines(rows["year"], rows["lower"], rows["upper"], MUTED, linewidth=0.7)
    faces = np.where(rows["few"], "white", INK)
    axes.scatter(
        rows["year"], rows["estimate"], 9, faces, edgecolors=INK, linewidths=0.6, zorder=3
    ).set_clip_on(False)
    verdict = series["trend"]
    if verdict != "not tested":
        axes.plot(rows["year"], rows["fitted"], color=colour)
        ratios = (min(series[name], 99) for name in ("odds_ratio", "lower", "upper"))
        verdict += ": OR {:.2f} ({:.2f}–{:.2f})".format(*ratios)
    if pd.notna(series["step_year"]):
        axes.axvline(series["step_year"] - 0.5, color=INK, linestyle=":", linewidth=1)
    name = wrap(", ".join(str(series[label]) for label in labels), 32, max_lines=3)
    axes.set_title("\n".join([*name, verdict]), fontsize=8)
    axes.set_ylim(0, min(1.0, 1.1 * np.nan_to_num(rows["upper"].max(), nan=1)))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.tick_params(labelsize=7.5)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
