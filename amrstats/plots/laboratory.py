"""The figures of a laboratory's report."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from amrstats.plots.theme import COLOURS, as_percent, themed

_MOST_ROWS = 12


def organism_bars(patients: pd.DataFrame) -> Figure:
    """Draw a panel of bars for each column of counts, with the first rows' organisms."""
    shown = patients.head(_MOST_ROWS).astype(float)
    with themed(3 + 2 * shown.shape[1], 0.9 + 0.24 * len(shown)) as figure:
        panels = figure.subplots(1, shown.shape[1], sharey=True, squeeze=False)[0]
        for axes, (title, counts) in zip(panels, shown.items(), strict=True):
            bars = axes.barh(range(len(shown)), counts.fillna(0), color=COLOURS[0])
            axes.bar_label(bars, ["–" if np.isnan(n) else f"{n:,.0f}" for n in counts], padding=2)
            axes.set(
                title=title, xlabel="Patients", xlim=(0, 1.25 * counts.fillna(1).clip(1).max())
            )
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        panels[0].set_yticks(range(len(shown)), shown.index)
        panels[0].invert_yaxis()
    return figure


def phenotype_shares(table: pd.DataFrame) -> Figure:
    """Draw estimate, lower and upper for each organism and resistance, a colour for a specimen."""
    labels = table["organism"] + ": " + table["resistant_to"]
    largest = table["tested"].groupby(labels, sort=False).max()
    rows = largest.index[largest.rank(method="first", ascending=False) <= _MOST_ROWS]
    groups = table.assign(place=rows.get_indexer(labels)).query("place >= 0").groupby("specimen")
    with themed(8.5, 1.1 + 0.32 * len(rows)) as figure:
        axes = figure.subplots()
        for number, (specimen, own) in enumerate(groups):
            place = own["place"] + 0.3 * (number - (groups.ngroups - 1) / 2)
            axes.hlines(place, own["lower"], own["upper"], color=COLOURS[number])
            axes.plot(own["estimate"], place, "os"[number], ms=4, label=specimen, clip_on=False)
        axes.set_yticks(range(len(rows)), rows)
        axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="Resistant")
        axes.grid(axis="x")
        as_percent(axes, "x")
        figure.legend(loc="outside upper right", ncols=2)
    return figure
