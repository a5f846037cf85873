"""A model's sensitivity by group, and the gaps between groups."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from amrstats.plots.forest import forest_plot
from amrstats.plots.theme import COLOURS, FAINT, INK, MUTED, as_percent, themed

_LEGEND_LETTERS = 105  # that fit across the figure, even if many are capitals


def fairness_plot(by_group: pd.DataFrame, gaps: pd.DataFrame, tolerance: float) -> Figure:
    """Draw sensitivity and its largest gap over thresholds; for one threshold, a forest plot."""
    if len(gaps) == 1:
        found = by_group["positives"] - by_group["missed"]
        table = by_group[["group"]].assign(
            tested=by_group["positives"], resistant=found, estimate=by_group["sensitivity"]
        )
        title = f"Sensitivity at threshold {gaps['threshold'].iloc[0]:g}"
        return forest_plot(table.join(by_group[["lower", "upper"]]), title=title)
    with themed(8.5, 4.6) as figure:
        left, right = figure.subplots(1, 2, sharex=True)
        _sensitivities(left, by_group)
        x = gaps["threshold"]
        right.vlines(x, gaps["lower"], gaps["upper"], color=INK, linewidth=1)
        right.plot(x, gaps["gap"], "o", color=INK, markersize=4)
        right.axhline(tolerance, color=MUTED, linewidth=0.8, linestyle="--")
        right.set(title="Largest gap (dashed: tolerated)", xlabel="Threshold", ylim=(0, None))
        as_percent(right)
        right.locator_params("x", nbins=5)
    return figure


def _sensitivities(axes: Axes, by_group: pd.DataFrame) -> None:
    groups = list(by_group.groupby("group", sort=False, observed=True))
    # With more groups than colours, those that the model serves worst are named.
    worst = sorted(groups, key=lambda pair: pair[1]["sensitivity"].fillna(2).mean())[: len(COLOURS)]
    named, lines, labels = {label for label, _ in worst}, [], []
    for label, rows in groups:
        points = rows["threshold"], rows["sensitivity"]
        if label in named:
            lines += axes.plot(*points, marker="o", markersize=3, linewidth=1.2)
            labels.append(f"{str(label)[:30]} ({rows['positives'].iloc[0]:,})")
        else:
            axes.plot(*points, color=FAINT, linewidth=0.8, zorder=1)
    axes.set(title="Sensitivity", xlabel="Threshold")
    axes.grid(axis="y")
    as_percent(axes)
    axes.figure.legend(
        lines,
        labels,
        loc="outside lower center",
        ncols=max(_LEGEND_LETTERS // (max(map(len, labels)) + 7), 1),
        title="Group (resistant isolates)",
    )
