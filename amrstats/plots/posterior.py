"""Figures of a posterior: its chains, its intervals, and its predictive check."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from amrstats.errors import InputError
from amrstats.plots.forest import MOST_LINES
from amrstats.plots.theme import COLOURS, MUTED, as_percent, themed

MOST_TRACES = 50


def trace_plot(draws: pd.DataFrame, chains: int) -> Figure:
    """Draw each column's chains, which follow one another down the rows, and their histograms."""
    if not 0 < draws.shape[1] <= MOST_TRACES:
        raise InputError(f"A trace plot holds 1 to {MOST_TRACES} parameters. Name them in by=.")
    with themed(8, 0.7 + 1.05 * draws.shape[1]) as figure:
        grid = figure.subplots(draws.shape[1], 2, sharey="row", squeeze=False, width_ratios=(6, 1))
        for (trace, margin), (name, values) in zip(grid, draws.items(), strict=True):
            edges = np.histogram_bin_edges(values, 25)
            for chain in values.to_numpy().reshape(chains, -1):
                (line,) = trace.plot(chain, linewidth=0.4, alpha=0.7)
                counts = np.histogram(chain, edges)[0]
                margin.stairs(counts, edges, orientation="horizontal", color=line.get_color())
            trace.set_title(str(name), fontsize=9)
            trace.margins(x=0)
            margin.set_axis_off()
        grid[-1, 0].set_xlabel("Draw, with a colour for each chain")
    return figure


def posterior_forest(draws: pd.DataFrame, link: str) -> Figure:
    """Draw each column's median, and its 50% and 95% intervals."""
    count = draws.shape[1]
    if not 0 < count <= MOST_LINES:
        raise InputError(
            f"A forest plot holds 1 to {MOST_LINES} lines, not {count:,}. Name them in by=."
        )
    limits, lines = np.quantile(draws, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0), np.arange(count)
    with themed(6.5, 1.2 + 0.22 * count) as figure:
        axes = figure.subplots()
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.hlines(lines, limits[0], limits[4], color=COLOURS[0], linewidth=1)
        axes.hlines(lines, limits[1], limits[3], color=COLOURS[0], linewidth=3.5)
        axes.scatter(limits[2], lines, 20, "white", edgecolors=COLOURS[0], zorder=3)
        axes.set_yticks(lines, [str(name) for name in draws.columns])
        axes.tick_params(axis="y", length=0)
        scale = "Log odds ratio" if link == "logit" else f"Effect ({link} scale)"
        axes.set(ylim=(count - 0.4, -0.6), xlabel=f"{scale}: median, 50% and 95% intervals")
        axes.grid(axis="x")
    return figure


def check_plot(
    observed: np.ndarray,
    simulated: np.ndarray,
    weights: np.ndarray,
    statistics: pd.DataFrame,
    title: str,
) -> Figure:
    """Draw the rows' observed shares, and statistics of them, against simulated sets.

    `simulated` has a column per set; `statistics` has `observed`, `lower` and `upper`.
    """
    edges, weights = np.linspace(0, 1, 21), weights / weights.sum()
    seen, *made = (np.histogram(x, edges, weights=weights)[0] for x in (observed, *simulated.T))
    lower, upper = np.quantile(made, [0.025, 0.975], axis=0)
    band = {"color": COLOURS[0], "alpha": 0.35}
    with themed(9, 3.6) as figure:
        spread, summary = figure.subplots(1, 2, width_ratios=(3, 2))
        spread.stairs(upper, edges, baseline=lower, fill=True, label="95% of simulations", **band)
        spread.plot(edges[1:] - 0.025, seen, "o", color=COLOURS[1], markersize=4, label="Observed")
        spread.set(title=title, xlabel="Share resistant", ylabel="Rows", xlim=(0, 1))
        spread.set_ylim(0, 1.08 * max(upper.max(), seen.max()))
        spread.legend()
        as_percent(spread, "xy")
        lines = np.arange(len(statistics))
        summary.hlines(lines, statistics["lower"], statistics["upper"], linewidth=9, **band)
        summary.plot(statistics["observed"], lines, "o", color=COLOURS[1], markersize=4)
        summary.set_yticks(lines, [name[0].upper() + name[1:] for name in statistics.index])
        summary.tick_params(axis="y", length=0)
        summary.set_ylim(len(lines) - 0.4, -0.6)
        summary.grid(axis="x")
        summary.locator_params(axis="x", nbins=4)
        as_percent(summary, "x")
    return figure
