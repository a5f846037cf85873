"""Leaderboards and explanations of risk models."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from scipy import special

from amrstats.plots.theme import COLOURS, FAINT, INK, MUTED, as_percent, footnote, themed

_LOW_TO_HIGH = LinearSegmentedColormap.from_list("values", [COLOURS[0], "#e8e0c8", COLOURS[1]])
_MOST_POINTS = 1500


def _short(text: object, most: int = 40) -> str:
    text = f"{text:.4g}" if isinstance(text, float | np.floating) else str(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def comparison_plot(table: pd.DataFrame, reference: str, measure: str) -> Figure:
    """Draw scores, and their paired differences. The first two columns are models and scores."""
    lines = np.arange(len(table))
    panels = {
        f"Held-out {measure}": (
            [table.columns[1], "lower", "upper"],
            0.5 if measure == "AUC" else None,
        ),
        f"Difference from {_short(reference)!r}": (
            ["difference", "difference_lower", "difference_upper"],
            0.0,
        ),
    }
    with themed(8, 1.3 + 0.27 * len(table)) as figure:
        both = figure.subplots(1, 2, sharey=True)
        for axes, (title, (columns, null)) in zip(both, panels.items(), strict=True):
            estimate, lower, upper = table[columns].to_numpy(float).T
            axes.hlines(lines, lower, upper, color=COLOURS[0])
            axes.plot(estimate, lines, "o", markersize=4)
            if null is not None:
                axes.axvline(null, color=MUTED, linewidth=0.8, linestyle=":")
            axes.set(title=title, xlabel="With 95% interval")
            axes.grid(axis="y")
        both[0].set_yticks(lines, [_short(name) for name in table.iloc[:, 0]])
        both[0].set(ylim=(len(table) - 0.5, -0.5), ylabel=str(table.columns[0]).capitalize())
    return figure


def frontier_plot(frontier: pd.DataFrame, baselines: pd.DataFrame, caption: str) -> Figure:
    """Draw a policy's mismatch against its use of reserve drugs, and a point for each baseline."""
    with themed(7.5, 4.2) as figure:
        axes, frontier = figure.subplots(), frontier.sort_values("reserve_share")
        x = frontier["reserve_share"]
        axes.fill_between(
            x, frontier["lower"], frontier["upper"], color=COLOURS[0], alpha=0.2, lw=0
        )
        axes.plot(x, frontier["mismatch"], ".-", color=COLOURS[0], label="The policy")
        for row, colour, marker in zip(
            baselines.to_dict("records"), cycle(COLOURS[1:]), cycle("sD^vPX")
        ):
            name = _short(row["strategy"])
            label = "The clinicians" if name == "clinicians" else f"Always {name.lower()}"
            axes.vlines(row["reserve_share"], row["lower"], row["upper"], color=colour)
            axes.plot(row["reserve_share"], row["mismatch"], marker, color=colour, label=label)
        axes.set(title="Given a drug that would not work", xlabel="Given a reserve drug")
        axes.set(xlim=(-0.03, 1.03), ylim=(0, None))
        axes.grid(axis="y")
        as_percent(axes, "xy")
        figure.legend(loc="outside right center")
        footnote(figure, f"Held-out specimens, with intervals. {caption}")
    return figure


def regions_plot(table: pd.DataFrame, target: float) -> Figure:
    """Draw each region's sensitivity, specificity and AUC, with a colour for each strategy."""
    line, regions = pd.factorize(table["region"])
    with themed(8.5, 1.6 + 0.55 * len(regions)) as figure:
        panels = figure.subplots(1, 3, sharey=True, width_ratios=[1.4, 1, 1])
        for k, (strategy, rows) in enumerate(table.groupby("strategy", sort=False).indices.items()):
            own, y = table.iloc[rows], line[rows] + 0.18 * (k - 1.5)
            panels[0].hlines(y, own["lower"], own["upper"], color=COLOURS[k], linewidth=1)
            for axes, name in zip(panels, ("sensitivity", "specificity", "auc"), strict=True):
                label = str(strategy).capitalize() if name == "auc" else None
                axes.plot(own[name], y, "osD^"[k], color=COLOURS[k], markersize=4, label=label)
        panels[0].axvline(target, color=MUTED, linewidth=0.8, linestyle=":")
        for axes, title in zip(
            panels, ("Sensitivity (dotted: aim)", "Specificity", "AUC"), strict=True
        ):
            axes.set_title(title)
            axes.hlines(
                np.arange(1, len(regions)) - 0.5,
                0,
                1,
                FAINT,
                lw=0.6,
                transform=axes.get_yaxis_transform(),
            )
        for axes in panels[:2]:
            as_percent(axes, "x")
            axes.locator_params("x", nbins=4)
        panels[0].set_yticks(range(len(regions)), [_short(name, 28) for name in regions])
        panels[0].set_ylim(len(regions) - 0.5, -0.5)
        figure.legend(loc="outside lower center", ncols=4)
    return figure


def contributions_plot(values: pd.DataFrame, data: pd.DataFrame) -> Figure:
    """Draw a point per patient and column, coloured by the column's value if it is a number."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(values))[:_MOST_POINTS]
    lines = np.arange(values.shape[1])
    longest = max(len(_short(name)) for name in values)
    with themed(max(8.5, 6 + 0.1 * longest), 1.6 + 0.3 * len(lines)) as figure:
        bars, points = figure.subplots(1, 2, sharey=True, width_ratios=[1, 2.2])
        bars.barh(lines, values.abs().mean(), color=MUTED)
        for line, name in zip(lines, values, strict=True):
            given, level = data[name], np.full(len(rows), np.nan)
            if given.dtype.kind in "biuf" and given.nunique() > 1:
                ranks = given.rank(method="dense").astype(float)
                level = ((ranks - 1) / (ranks.max() - 1)).to_numpy()[rows]
            colours = _LOW_TO_HIGH.with_extremes(bad="#999999")(level)
            height = line + rng.uniform(-0.3, 0.3, len(rows))
            points.scatter(values[name].to_numpy()[rows], height, s=6, c=colours, linewidths=0)
        points.axvline(0, color=MUTED, linewidth=0.8)
        points.set(title="Each patient", xlabel="Log-odds\nBlue: a low value. Orange: a high one.")
        bars.set_yticks(lines, [_short(name) for name in values])
        bars.set(title="Mean size", xlabel="Log-odds", ylim=(len(lines) - 0.5, -0.5))
    return figure


def _plain(value: object) -> object:
    return value.date() if isinstance(value, pd.Timestamp) else value


def waterfall_plot(table: pd.DataFrame, base: float, top: int) -> Figure:
    """Draw the steps from the base to one risk. `table` has `value` and `contribution`."""
    labels = [
        _short(name) + ("" if str(value) == "" else f" = {_short(_plain(value), 16)}")
        for name, value in table["value"].astype(object).fillna("missing").head(top).items()
    ]
    steps = table["contribution"].to_numpy()
    if len(steps) > top:
        labels, steps = (
            [*labels, f"{len(steps) - top:,} more"],
            np.r_[steps[:top], steps[top:].sum()],
        )
    ends, lines = base + steps.cumsum(), np.arange(len(steps))
    with themed(7.5, 1.4 + 0.28 * len(steps)) as figure:
        axes = figure.subplots()
        axes.use_sticky_edges = False
        colours = [COLOURS[int(step > 0)] for step in steps]
        axes.barh(lines, steps, left=ends - steps, color=colours)
        # In a column of their own, the figures can meet neither a line nor a bar.
        figures = axes.secondary_yaxis("right")
        figures.set_yticks(lines, [f"{step:+.2f}" for step in steps])
        figures.tick_params(length=0, pad=7)
        figures.spines["right"].set_visible(False)
        axes.axvline(base, color=MUTED, linewidth=0.8, linestyle=":")
        axes.axvline(ends[-1], color=INK, linewidth=0.8)
        axes.set_yticks(lines, labels)
        axes.margins(x=0.05)
        title = f"From {special.expit(base):.1%} to a risk of {special.expit(ends[-1]):.1%}"
        axes.set(title=title, xlabel="Log-odds", ylim=(len(steps) - 0.4, -0.6))
    return figure
