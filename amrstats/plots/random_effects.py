"""Each group's random effects, ranked, with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from amrstats.errors import InputError
from amrstats.plots.theme import COLOURS, MUTED, themed

_MOST_NAMED, _MOST_DRAWN, _MOST_PANELS, _ACROSS = 60, 1000, 12, 3


def caterpillar_plot(effects: pd.DataFrame, scale: str) -> Figure:
    """Draw a panel for each `group` and `term`, of each `level`'s `estimate`, `lower`, `upper`."""
    panels = list(effects.groupby(["group", "term"], sort=False))
    if len(panels) > _MOST_PANELS:
        raise InputError(
            f"These are {len(panels)} kinds of effect, and a plot holds {_MOST_PANELS}.",
            'Choose a group with by=, or use tidy(component="effects").',
        )
    across = 2 if len(panels) == 4 else min(len(panels), _ACROSS)
    named = max(len(rows) if len(rows) <= _MOST_NAMED else 0 for _, rows in panels)
    down = -(-len(panels) // across)
    with themed(1.4 + 3.2 * across, down * max(2.8, 1 + 0.135 * named)) as figure:
        for i, ((group, term), rows) in enumerate(panels):
            axes, ranked = figure.add_subplot(down, across, i + 1), rows.sort_values("estimate")
            # Evenly spaced ranks keep the shape, and both extremes.
            ranks = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_DRAWN)).round()
            shown, few = ranked.iloc[ranks.astype(int)], len(rows) <= _MOST_NAMED
            axes.axvline(0, color=MUTED, linewidth=0.8)
            width, alpha = (1.2, 1) if few else (0.6, 0.35)
            axes.hlines(
                ranks, shown["lower"], shown["upper"], color=COLOURS[0], lw=width, alpha=alpha
            )
            axes.scatter(shown["estimate"], ranks, 14 if few else 3, zorder=3)
            if few:
                axes.set_yticks(ranks, [str(level) for level in shown["level"]], fontsize=7.5)
            else:
                axes.set(yticks=[], ylabel=f"{len(rows):,} levels, ranked")
            axes.tick_params(axis="y", length=0)
            axes.locator_params(axis="x", nbins=5)
            axes.set_title(f"{group}: {term}")
            axes.grid(axis="x")
        figure.supxlabel(f"Departure from the typical group ({scale}), with 95% interval", size=9)
    return figure
