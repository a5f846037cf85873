"""One source's shares against another's."""

from math import ceil

import pandas as pd
from matplotlib.figure import Figure

from amrstats.plots.theme import COLOURS, MUTED, as_percent, panels, themed

_ACROSS, _MOST_PANELS = 3, 12


def agreement_plot(rows: pd.DataFrame) -> Figure:
    """A panel for each `dataset` and `reference`, those with the most rows first."""
    groups = sorted(rows.groupby(["dataset", "reference"]), key=lambda group: -len(group[1]))
    groups = groups[:_MOST_PANELS]
    across, down = min(len(groups), _ACROSS), ceil(len(groups) / _ACROSS)
    with themed(max(3.2 * across, 4.4), 3.2 * down + 0.4) as figure:
        grid = panels(figure, len(groups), across)
        for axes, ((dataset, reference), own) in zip(grid, groups, strict=True):
            axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)
            kinds = [(True, MUTED, "The same isolates"), (False, COLOURS[0], "Other isolates")]
            for same, colour, label in kinds:
                part = own[own["same_isolates"] == same]
                axes.scatter(
                    part["reference_share"], part["share"], 10, colour, alpha=0.6, label=label
                )
            axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=reference, ylabel=dataset, aspect="equal")
            as_percent(axes, "xy")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
        figure.suptitle("Two sources on one country and year", x=0.01, ha="left")
    return figure
