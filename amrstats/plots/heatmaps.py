"""A grid of shares, shaded on one scale."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from amrstats.plots.theme import INK, MUTED, footnote, themed

# Orange to blue: unlike red and green, they differ for colour-blind readers.
_COLOURS = ["#F0975A", "#FFF8E1", "#7DB9E0"]
_SCALE = LinearSegmentedColormap.from_list("shares", _COLOURS).with_extremes(bad="#f4f4f4")
_CELL_WIDTH, _CELL_HEIGHT, _LETTER = 0.4, 0.27, 0.07
_LONGEST_LABEL = 60
_IN_CELL: Any = {"size": 8, "ha": "center", "va": "center", "in_layout": False}


def share_colours(shares: np.ndarray) -> np.ndarray:
    """Return each share's colour as hex text; grey where it is missing."""
    colours = [to_hex(colour) for colour in _SCALE(shares.ravel())]
    return np.array(colours).reshape(shares.shape)


def share_heatmap(
    shares: pd.DataFrame, text: pd.DataFrame, *, title: str = "", caption: str = ""
) -> Figure:
    """Shade `shares` (0 to 1; grey where missing), and write `text` in the cells."""
    rows, columns = ([str(name)[:_LONGEST_LABEL] for name in axis] for axis in shares.axes)
    width = max(_CELL_WIDTH * len(columns) + _LETTER * max(map(len, rows), default=0) + 1.4, 7)
    height = _CELL_HEIGHT * max(len(rows), 3) + _LETTER * max(map(len, columns), default=0) + 1.3
    with themed(width, height) as figure:
        figure.suptitle(title, x=0.01, ha="left")
        footnote(figure, fill(caption, int(width / 0.06)))
        axes = figure.subplots()
        if shares.empty:
            axes.set_axis_off()
            return figure
        mesh = axes.pcolormesh(
            shares.to_numpy(float), cmap=_SCALE, vmin=0, vmax=1, edgecolors="white", linewidth=1
        )
        colours = np.where(shares.isna(), MUTED, INK)
        for (i, j), label in np.ndenumerate(text.to_numpy()):
            if label:
                axes.text(j + 0.5, i + 0.5, label, color=colours[i, j], **_IN_CELL)
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90)
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
        axes.xaxis.tick_top()
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        bar = figure.colorbar(
            mesh, format=PercentFormatter(1), aspect=15, pad=0.01, fraction=0.2 / width
        )
        bar.outline.set_visible(False)
    return figure
