"""First looks at laboratory data."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from amrstats.plots.heatmaps import share_heatmap
from amrstats.plots.theme import COLOURS, MUTED, as_percent, themed

_MOST_PANELS, _MOST_ROWS, _FEW = 24, 60, 10


def missingness_plot(table: pd.DataFrame) -> Figure:
    table = table.head(40)
    with themed(6.5, 1.1 + 0.2 * len(table)) as figure:
        axes = figure.subplots()
        axes.barh(np.arange(len(table)), table["share"])
        axes.set_yticks(np.arange(len(table)), [str(name)[:40] for name in table["column"]])
        axes.set(xlim=(0, 1), ylim=(len(table) - 0.4, -0.6), title="Missing values")
        axes.grid(axis="x")
        as_percent(axes, "x")
    return figure


def co_resistance_plot(table: pd.DataFrame) -> Figure:
    title = "Of isolates resistant to the row's drug, % resistant to the column's"
    return _grid(table, "antibiotic", "other", "resistant", title)


def by_place_plot(table: pd.DataFrame) -> Figure:
    largest = table.groupby("place", observed=True)["tested"].sum().nlargest(_MOST_ROWS).index
    table = table[table["place"].isin(largest)]
    return _grid(table, "place", "antibiotic", "tested", "Resistant isolates (%)")


def _grid(table: pd.DataFrame, rows: str, columns: str, count: str, title: str) -> Figure:
    table = table.assign(estimate=table["estimate"].where(table[count] >= _FEW))
    table = table.astype({rows: str, columns: str})
    shares = table.pivot(index=rows, columns=columns, values="estimate")
    text = shares.map(lambda share: "" if np.isnan(share) else f"{100 * share:.0f}")
    caption = f"Grey: fewer than {_FEW} isolates."
    figure = share_heatmap(shares, text, title=title, caption=caption)
    # As in an antibiogram, orange means resistance.
    mesh = figure.axes[0].collections[0]
    mesh.set_cmap(mesh.get_cmap().reversed())
    return figure


def mic_plot(table: pd.DataFrame) -> Figure:
    parts = _largest(table, ["organism", "antibiotic"], "isolates")
    with themed(*_size(len(parts))) as figure:
        for axes, (title, part) in zip(_panels(figure, len(parts)), parts.items(), strict=True):
            bottom = pd.Series(0, np.unique(part["step"]))
            censored = part["mic"].str.contains("[<>]")
            for rows, colour in ((~censored, COLOURS[0]), (censored, COLOURS[7])):
                counts = part[rows].groupby("step")["isolates"].sum()
                axes.bar(counts.index, counts, bottom=bottom[counts.index], color=colour)
                bottom = bottom.add(counts, fill_value=0)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.xaxis.set_major_formatter(
                lambda step, _: f"{2.0**step:.4g}" if step >= 0 else f"{2.0**step:.2g}"
            )
            axes.set_title(title, size=9)
        figure.supxlabel("MIC (mg/L). Grey: at or beyond the end of the range tested", size=9)
        figure.supylabel("Isolates", size=9)
    return figure


def over_time_plot(table: pd.DataFrame) -> Figure:
    parts = _largest(table, ["antibiotic"], "tested")
    with themed(*_size(len(parts))) as figure:
        for axes, (title, part) in zip(_panels(figure, len(parts)), parts.items(), strict=True):
            year = part["year"].to_numpy()
            axes.vlines(year, part["lower"], part["upper"], color=MUTED, linewidth=0.8)
            axes.plot(year, part["estimate"], "o", markersize=3)
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.set_ylim(-0.03, 1.03)
            axes.set_title(title, size=9)
            as_percent(axes)
        figure.supylabel("Resistant, with 95% interval", size=9)
    return figure


def _largest(table: pd.DataFrame, keys: list[str], count: str) -> dict[str, pd.DataFrame]:
    parts = sorted(table.groupby(keys, observed=True), key=lambda item: -item[1][count].sum())
    titled = {"\n".join(str(k)[:32] for k in key if k): part for key, part in parts[:_MOST_PANELS]}
    return dict(sorted(titled.items()))


def _size(panels: int) -> tuple[float, float]:
    return max(2.4 * min(panels, 4) + 0.4, 5), 1.9 * math.ceil(panels / 4) + 0.5


def _panels(figure: Figure, panels: int) -> list[Axes]:
    return [figure.add_subplot(math.ceil(panels / 4), min(panels, 4), i + 1) for i in range(panels)]
