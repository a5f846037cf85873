"""Estimates and their intervals, one to a line."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from amrstats.checks import check_columns, is_simulated
from amrstats.errors import InputError
from amrstats.plots.theme import COLOURS, MUTED, as_percent, marked, themed

MOST_LINES = 300
_LONGEST_LABEL = 60


def forest_plot(table: pd.DataFrame, value: str = "estimate", *, title: str = "") -> Figure:
    """Draw each row's estimate and interval.

    Parameters
    ----------
    table : pandas.DataFrame
        As `prevalence` returns. The columns before `tested`, or else before `value`, label
        the lines. Rows flagged `few` are hollow.
    value : str, default "estimate"
        The column to draw, between `lower` and `upper`. A name ending in "ratio" gets a log axis.
    title : str, optional

    Examples
    --------
    >>> isolates = pd.DataFrame({"ward": list("aaaabb"), "cipro": list("RSSIRR")})
    >>> figure = amr.forest_plot(amr.prevalence(isolates, "cipro", by="ward"))
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['a', 'b']
    """
    check_columns(table, value, "lower", "upper", what="The table")
    if not 0 < len(table) <= MOST_LINES:
        raise InputError(
            f"A forest plot holds 1 to {MOST_LINES} rows, not {len(table):,}. Select the rows."
        )
    ratio = value.endswith("ratio")
    limits = table[[value, "lower", "upper"]].to_numpy(float).T
    few = table["few"].to_numpy(bool) if "few" in table else np.zeros(len(table), bool)
    lines = np.arange(len(table))
    with themed(7.5, 1.2 + 0.26 * len(table)) as figure:
        axes = figure.subplots()
        if ratio:
            drawable = np.r_[limits[np.isfinite(limits) & (limits > 0)], 1]
            margin = max((drawable.max() / drawable.min()) ** 0.08, 1.02)
            span = drawable.min() / margin, drawable.max() * margin
            axes.set(xscale="log", xlim=span)
            width = span[1] / span[0]
            steps = LogLocator(subs=(1, 2, 5) if width < 300 else (1,))
            axes.xaxis.set_major_locator(steps if width > 6 else MaxNLocator(6))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
            axes.xaxis.set_minor_locator(NullLocator())
            # A limit of 0 or infinity runs to the edge; such an estimate has no point.
            estimate = np.where((limits[0] > 0) & np.isfinite(limits[0]), limits[0], np.nan)
            lower, upper = np.clip(limits[1:], *span)
        else:
            estimate, lower, upper = limits
            as_percent(axes, "x")
        axes.hlines(lines, lower, upper, color=COLOURS[0], linewidth=1.4)
        fill = np.where(few, "white", COLOURS[0])
        axes.scatter(estimate, lines, 24, fill, edgecolors=COLOURS[0], zorder=3, clip_on=False)
        if value == "estimate":
            axes.set_xlim(0, min(axes.get_xlim()[1], 1))
        else:
            axes.axvline(float(ratio), color=MUTED, linewidth=0.8)
        axes.set_yticks(lines, _labels(table, value))
        axes.set(ylim=(len(table) - 0.4, -0.6), title=title)
        axes.set_xlabel("Hollow points: fewer than 30 tested" if few.any() else "", color=MUTED)
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0, pad=7)
        figures = axes.secondary_yaxis("right")
        figures.set_yticks(lines, _figures(table, limits, "{:.2f}" if ratio else "{:.1%}"))
        figures.tick_params(length=0, pad=7)
        figures.spines["right"].set_visible(False)
    return marked(figure, is_simulated(table))


def _labels(table: pd.DataFrame, value: str) -> list[str]:
    end = min(table.columns.get_loc(name) for name in ("tested", value) if name in table)
    labels = [", ".join(map(str, row)) or "All" for row in table.iloc[:, :end].to_numpy(object)]
    return [x if len(x) <= _LONGEST_LABEL else f"{x[: _LONGEST_LABEL - 1]}…" for x in labels]


def _figures(table: pd.DataFrame, limits: np.ndarray, form: str) -> list[str]:
    texts = [
        "no estimate" if np.isnan(row[0]) else f"{form} ({form} to {form})".format(*row)
        for row in limits.T
    ]
    if {"resistant", "tested"} <= set(table):
        counts = zip(texts, table["resistant"], table["tested"], strict=True)
        texts = [f"{text}; {k:,}/{n:,}" for text, k, n in counts]
    return texts
