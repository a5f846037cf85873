"""One share, year by year."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from amrstats.plots.theme import COLOURS, MUTED, as_percent, themed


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
