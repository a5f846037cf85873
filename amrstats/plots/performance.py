"""Curves and confusion matrices of a model."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from amrstats.plots.theme import COLOURS, INK, MUTED, as_percent, panels, themed

_UNIT = -0.02, 1.02


def curves_plot(curves: dict[str, pd.DataFrame]) -> Figure:
    """Draw a panel for each table, named roc, precision_recall, calibration or decision."""
    across = min(len(curves), 2)
    with themed(3.9 * across, 3.6 * np.ceil(len(curves) / 2)) as figure:
        for axes, name in zip(panels(figure, len(curves), across), curves, strict=True):
            _PANELS[name](axes, curves[name])
    return figure


def _square(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=y, xlim=_UNIT, ylim=_UNIT)
    as_percent(axes, "xy")


def _guide(axes: Axes, y: list[float]) -> None:
    axes.plot([0, 1], y, color=MUTED, linewidth=0.8, linestyle="--")


def _roc(axes: Axes, table: pd.DataFrame) -> None:
    _guide(axes, [0, 1])
    axes.plot(1 - table["specificity"], table["sensitivity"], color=COLOURS[0])
    _square(axes, "ROC", "Major errors (1 − specificity)", "Sensitivity")


def _precision_recall(axes: Axes, table: pd.DataFrame) -> None:
    precision = table["precision"].to_numpy()
    _guide(axes, [precision[-1]] * 2)
    recall = np.r_[0, table["recall"]]
    axes.step(recall, np.r_[precision[0], precision], where="pre", color=COLOURS[0])
    _square(axes, "Precision and recall", "Sensitivity", "Positive predictive value")


def _calibration(axes: Axes, table: pd.DataFrame) -> None:
    _guide(axes, [0, 1])
    axes.vlines(table["predicted"], table["lower"], table["upper"], color=COLOURS[0], linewidth=1)
    axes.plot(table["predicted"], table["observed"], "o", color=COLOURS[0], markersize=4)
    _square(axes, "Calibration", "Predicted risk", "Share resistant")
    top = min(1.1 * table[["predicted", "upper"]].max(axis=None), 1)
    axes.set(xlim=np.multiply(_UNIT, top), ylim=np.multiply(_UNIT, top))


def _decision(axes: Axes, table: pd.DataFrame) -> None:
    x = table["threshold"]
    axes.plot(x, table["net_benefit"], color=COLOURS[0], label="Model", zorder=3)
    axes.plot(x, table["act_on_all"], color=COLOURS[1], linewidth=1, label="Act on all")
    axes.plot(x, table["act_on_none"], color=MUTED, linewidth=1, label="Act on none")
    top = max(table[["net_benefit", "act_on_all"]].max(axis=None), 0.01)
    axes.set(title="Decision curve", xlabel="Risk threshold", ylabel="Net benefit")
    axes.set(xlim=_UNIT, ylim=(-0.2 * top, 1.1 * top))
    as_percent(axes, "x")
    axes.legend()


_PANELS = {
    "roc": _roc,
    "precision_recall": _precision_recall,
    "calibration": _calibration,
    "decision": _decision,
}


def confusion_plot(confusion: pd.DataFrame) -> Figure:
    """Draw counts of results (rows) by calls (columns), shaded by their share of the row."""
    counts = confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    with themed(3.9, 3.6) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), part in np.ndenumerate(shares):
            text, colour = f"{counts[row, column]:,}\n{part:.1%}", "white" if part > 0.55 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour)
        axes.set_xticks(range(len(counts)), confusion.columns)
        axes.set_yticks(range(len(counts)), confusion.index)
        axes.set(xlabel="Model's call", ylabel="Laboratory's result")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure
