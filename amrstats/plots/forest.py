"""Estimates and their intervals, one to a line."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from amrstats.checks import as_numbers, check_choice, check_columns
from amrstats.errors import InputError
from amrstats.plots.theme import COLOURS, MUTED, as_percent, marked, themed
from amrstats.tables.notes import is_simulated

MOST_LINES = 300
_LONGEST_LABEL = 60
_FORMS = {"percent": "{:.1%}", "ratio": "{:.2f}", "plain": "{:.3g}"}
_COUNTS = {"tested", "isolates", "positives"}


def forest_plot(
    table: pd.DataFrame, value: str = "estimate", *, scale: str | None = None, title: str = ""
) -> Figure:
    """Draw each row's estimate and interval.

    Parameters
    ----------
    table : pandas.DataFrame
        Such as `prevalence` or a model's `tidy` returns. The columns before the numbers, or else
        the index, label the lines. Rows flagged `few` are hollow.
    value : str, default "estimate"
        The column to draw, between `<value>_lower` and `<value>_upper` or else `lower` and `upper`.
    scale : {"percent", "ratio", "plain"}, optional
        By default, a name ending in "ratio" gets a log axis with a line at 1. Shares beside
        their counts, and `risk_difference`, are percentages. All else is shown as it is.
    title : str, optional

    Examples
    --------
    >>> isolates = pd.DataFrame({"ward": list("aaaabb"), "cipro": list("RSSIRR")})
    >>> figure = amr.forest_plot(amr.prevalence(isolates, "cipro", by="ward"))
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['a', 'b']
    """
    check_choice("scale", scale, (None, *_FORMS))
    limits = _limits(table, value)
    scale = scale or _scale(table, value, limits)
    few = table["few"].to_numpy(bool) if "few" in table else np.zeros(len(table), bool)
    lines = np.arange(len(table))
    with themed(7.5, 1.2 + 0.26 * len(table)) as figure:
        axes = figure.subplots()
        span = _log_axis(axes, limits) if scale == "ratio" else _linear_axis(axes, limits, scale)
        # A limit of 0 or infinity runs to the edge; such an estimate has no point.
        estimate, lower, upper = np.clip(limits, *span)
        estimate[estimate != limits[0]] = np.nan
        axes.hlines(lines, lower, upper, color=COLOURS[0], linewidth=1.4)
        fill = np.where(few, "white", COLOURS[0])
        axes.scatter(estimate, lines, 24, fill, edgecolors=COLOURS[0], zorder=3, clip_on=False)
        axes.set_yticks(lines, _labels(table, value))
        axes.set(xlim=span, ylim=(len(table) - 0.4, -0.6), title=title)
        if few.any():
            usual = "tested" in table and (table["tested"][few] < 30).all()
            hollow = "fewer than 30" if usual else "too few"
            axes.set_xlabel(f"Hollow points: {hollow} tested", color=MUTED)
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0, pad=7)
        beside = offset_copy(axes.get_yaxis_transform(), figure, x=7, units="points")
        for line, text in enumerate(_figures(table, limits, _FORMS[scale])):
            axes.text(1, line, text, transform=beside, va="center_baseline")
    return marked(figure, is_simulated(table))


def _limits(table: pd.DataFrame, value: str) -> np.ndarray:
    """Return rows of the estimates, and their lower and upper limits."""
    check_columns(table, value, what="The table")
    own = f"{value}_" if f"{value}_lower" in table else ""
    names = value, f"{own}lower", f"{own}upper"
    check_columns(table, *names, what="The table")
    if not 0 < len(table) <= MOST_LINES:
        raise InputError(
            f"A forest plot holds 1 to {MOST_LINES} rows, not {len(table):,}. Select the rows."
        )
    columns = [table[name] for name in names]
    limits = np.array([x if x.dtype == float else as_numbers(x) for x in columns])
    if np.mean((limits[0] < limits[1] - 1e-9) | (limits[0] > limits[2] + 1e-9)) > 0.5:
        raise InputError(
            f"Column {value!r} mostly lies outside {names[1]!r} to {names[2]!r}, so they are not "
            f"its limits. Give it the columns '{value}_lower' and '{value}_upper'."
        )
    return limits


def _scale(table: pd.DataFrame, value: str, limits: np.ndarray) -> str:
    if str(value).endswith("ratio"):
        return "ratio"
    # Log odds and MICs can lie between 0 and 1 too, so the range alone makes no percentage.
    shares = value == "risk_difference" or not _COUNTS.isdisjoint(table)
    return "percent" if shares and not (np.abs(limits) > 1 + 1e-9).any() else "plain"


def _log_axis(axes: Axes, limits: np.ndarray) -> tuple[float, float]:
    if (limits < 0).any():
        raise InputError("A ratio cannot be negative. For logarithms, pass scale='plain'.")
    drawable = np.r_[limits[np.isfinite(limits) & (limits > 0)], 1]
    margin = max((drawable.max() / drawable.min()) ** 0.08, 1.02)
    low, high = drawable.min() / margin, drawable.max() * margin
    axes.set_xscale("log")
    steps = LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,))
    axes.xaxis.set_major_locator(steps if high / low > 6 else MaxNLocator(6))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(1, color=MUTED, linewidth=0.8)
    return low, high


def _linear_axis(axes: Axes, limits: np.ndarray, scale: str) -> tuple[float, float]:
    drawable = np.r_[limits[np.isfinite(limits)], 0]
    margin = 0.05 * (np.ptp(drawable) or 1)
    low, high = drawable.min() - margin, drawable.max() + margin
    if scale == "percent":
        as_percent(axes, "x")
        high = min(high, max(drawable.max(), 1))
    if (limits < 0).any():
        axes.axvline(0, color=MUTED, linewidth=0.8)
        return low, high
    return 0, high


def _labels(table: pd.DataFrame, value: str) -> list[str]:
    end = min(
        table.columns.get_loc(name) for name in ("tested", "estimate", value) if name in table
    )
    named = table.index.names != [None] or (not end and len(table) > 1)
    keys = table.iloc[:, :end].to_numpy(object)
    if named:
        keys = np.c_[table.index.to_frame().to_numpy(object), keys]
    labels = [", ".join(map(str, row)) or "All" for row in keys]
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
