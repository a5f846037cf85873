"""Figures of country estimates: trends, validation and priorities."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from amrstats.plots.theme import COLOURS, FAINT, INK, MUTED, as_percent, footnote, panels, themed


def _title(figure: Figure, text: str) -> None:
    figure.suptitle(fill(text, int(figure.get_figwidth() * 11)), x=0.01, ha="left")


def draw_course(axes: Axes, rows: pd.DataFrame) -> None:
    """An estimate and its band over the years, dashed on grey where they are `extrapolated`."""
    year, estimate = rows["year"].to_numpy(), rows["estimate"].to_numpy()
    beyond = rows["extrapolated"].to_numpy(bool)
    if len(rows) == 1:
        axes.errorbar(year, estimate, abs(rows[["lower", "upper"]].T - estimate), marker="_")
    axes.fill_between(year, rows["lower"], rows["upper"], color=COLOURS[0], alpha=0.2, lw=0)
    axes.plot(year, np.where(beyond, np.nan, estimate), color=COLOURS[0])
    if beyond.any():
        joined = beyond | np.r_[beyond[1:], False] | np.r_[False, beyond[:-1]]
        dashed = np.where(joined, estimate, np.nan)
        axes.plot(year, dashed, color=COLOURS[0], linestyle=(0, (2, 2)), label="Forecast")
        whole_height = axes.get_xaxis_transform()
        axes.fill_between(
            year, 0, 1, where=joined, transform=whole_height, color=FAINT, alpha=0.5, lw=0, zorder=0
        )
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    axes.grid(axis="y")


def draw_group(axes: Axes, rows: pd.DataFrame) -> None:
    """A group's course, with a dot on each year in which any of its countries has a count."""
    draw_course(axes, rows)
    seen = rows[rows["population_measured"] > 0]
    axes.plot(seen["year"], seen["estimate"], "o", color=COLOURS[0], markersize=3)


def draw_country(axes: Axes, rows: pd.DataFrame) -> None:
    """A country's course, with its own measurements and its `peers`."""
    axes.plot(rows["year"], rows["peers"], color=COLOURS[1], linewidth=1)
    draw_course(axes, rows)
    shares = rows["resistant"] / rows["tested"]
    axes.plot(rows["year"], shares, "o", color=INK, markersize=3, clip_on=False)
    draw_scale(axes, axes.get_ylim()[1])


def draw_scale(axes: Axes, top: float) -> None:
    axes.set_ylim(0, min(max(top, 0.05), 1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def trend_plot(table: pd.DataFrame, title: str, caution: str, names: Mapping[str, str]) -> Figure:
    """A panel for each `group`, if there is one, under its name and its last grade."""
    groups = list(table.groupby("group", sort=False)) if "group" in table else [("World", table)]
    columns = min(len(groups), 3 if len(groups) in (5, 6) else 4)
    rows = -(-len(groups) // columns)
    with themed(7.5 if columns > 1 else 6, 1.1 + 2.2 * rows if columns > 1 else 3.8) as figure:
        grid = panels(figure, len(groups), columns, sharex=True, sharey=True)
        for axes, (name, part) in zip(grid, groups, strict=True):
            draw_group(axes, part)
            heading = fill(str(names.get(name, name)), 90 // columns)
            last = part.iloc[-1]
            axes.set_title(f"{heading}\n{last['year']}: {last['trust']}", fontsize=9)
        draw_scale(axes, 1.08 * table["upper"].max())
        figure.supylabel("Resistant isolates, weighted by population", fontsize=9)
        key = "Dots: years with a count." + " Dashed, on grey: outside the years measured." * bool(
            table["extrapolated"].any()
        )
        footnote(figure, fill(f"{key} {caution}", 110), size=7)
        _title(figure, title)
    return figure


def validation_plot(metrics: pd.DataFrame, title: str, level: float) -> Figure:
    """Each `name`'s q² beside that of the drug alone, its error, and its intervals' coverage."""
    metrics = metrics.sort_values("q2")
    line = np.arange(len(metrics))
    ours = {"marker": "o", "color": COLOURS[0], "label": "Random countries left out"}
    poorer = {
        "marker": "D",
        "color": COLOURS[1],
        "label": "Poorer countries, from the richer",
        "s": 18,
    }
    guess = {"marker": "|", "color": INK, "label": "The drug's mean alone", "s": 90}
    scores: list[tuple[str, tuple[float, float], dict[str, Any]]] = [
        ("q²: variance explained", (-0.25, 1), {"q2": ours, "q2_drug_only": guess}),
        (
            "Squared error, against\nthe drug's mean alone",
            (0, 1.5),
            {"error_ratio": ours, "error_ratio_poorer": poorer},
        ),
        (
            f"Measurements in\nthe {level * 100:g}% interval",
            (max(level - 0.25, 0), 1),
            {"coverage": ours, "coverage_poorer": poorer},
        ),
    ]
    with themed(8, 1.9 + 0.27 * len(metrics)) as figure:
        row, handles = figure.subplots(1, 3, sharey=True, gridspec_kw={"wspace": 0.1}), {}
        for axes, (heading, (low, high), series) in zip(row, scores, strict=True):
            for column, style in series.items():
                if metrics[column].notna().any():
                    shown = metrics[column].clip(low, high)
                    handles[style["label"]] = axes.scatter(
                        shown, line, clip_on=False, zorder=3, **style
                    )
                    for y in line[(metrics[column] < low) | (metrics[column] > high)]:
                        exact = f"{metrics[column].iloc[y]:.2f}"
                        axes.text(
                            shown.iloc[y], y + 0.2, exact, fontsize=6, ha="center", color=MUTED
                        )
            axes.set(xlim=(low, high), ylim=(-0.6, len(line) - 0.4))
            axes.set_title(heading, fontsize=9)
            axes.grid(axis="y")
        row[0].set_yticks(line, metrics["name"])
        row[1].axvline(1, color=MUTED, linewidth=0.8)
        row[2].axvline(level, color=MUTED, linewidth=0.8)
        row[2].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.legend(handles=list(handles.values()), loc="outside lower center", ncols=3)
        _title(figure, title)
    return figure


def calibration_belt_plot(predictions: pd.DataFrame, belt: pd.DataFrame, title: str) -> Figure:
    """For each `name`, what was `observed` against its held-out `estimate`, under the belts."""
    groups = list(belt.groupby("name", sort=False))
    columns = min(len(groups), 3)
    with themed(2.3 * columns + 1, 2.3 * -(-len(groups) // columns) + 1) as figure:
        grid = panels(figure, len(groups), columns, sharex=True, sharey=True)
        for axes, (name, part) in zip(grid, groups, strict=True):
            rows = predictions[predictions["name"] == name]
            axes.scatter(
                rows["estimate"],
                rows["observed"],
                s=3,
                color=MUTED,
                alpha=0.3,
                lw=0,
                rasterized=True,
            )
            for suffix in "", "80":
                limits = part[f"lower{suffix}"], part[f"upper{suffix}"]
                axes.fill_between(part["estimate"], *limits, color=COLOURS[0], alpha=0.3, lw=0)
            axes.plot([0, 1], [0, 1], color=COLOURS[1], linewidth=1)
            axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.set_title(fill(name, 32), fontsize=9)
            as_percent(axes, "xy")
        figure.supxlabel("Estimated without the country", fontsize=9)
        figure.supylabel("Measured, with 80% and 95% belts", fontsize=9)
        _title(figure, title)
    return figure


def shortlist_plot(best: pd.DataFrame, title: str) -> Figure:
    """The `gain` from a survey in each `country`, given those above it."""
    with themed(6, 1.2 + 0.28 * len(best)) as figure:
        axes = figure.subplots()
        axes.barh(best["country"], best["gain"])
        axes.invert_yaxis()
        axes.set_xlabel("Error removed, after surveys in the countries above")
        axes.grid(axis="x")
        as_percent(axes, "x")
        _title(figure, f"Where to survey next: {title}")
    return figure


def priorities_plot(countries: pd.DataFrame, linkage: np.ndarray, title: str) -> Figure:
    """A dendrogram of `countries`, over the isolates `tested` and the value of 30 more."""
    from scipy.cluster.hierarchy import dendrogram

    tree = dendrogram(linkage, no_plot=True)
    ordered = countries.iloc[tree["leaves"]].reset_index(drop=True)
    with themed(10, 5.4) as figure:
        top, strip, bars = figure.subplots(3, sharex=True, height_ratios=[3, 0.5, 5])
        # SciPy puts leaf k at 10 k + 5.
        links = np.dstack([(np.array(tree["icoord"]) - 5) / 10, tree["dcoord"]])
        top.add_collection(LineCollection(list(links), colors=MUTED, linewidths=0.6))
        top.set(ylim=(0, 1.05 * links[..., 1].max() or 1), yticks=[], ylabel="Dissimilarity")
        for k, (cluster, part) in enumerate(ordered.groupby("cluster", sort=False)):
            first, last = part.index[0] - 0.5, part.index[-1] + 0.5
            bars.axvspan(first, last, color=FAINT, alpha=0.45 * (k % 2), lw=0, zorder=0)
            if len(part) > 2:
                bars.text((first + last) / 2, -0.02, cluster, transform=bars.get_xaxis_transform(),
                          ha="center", va="top", fontsize=7)  # fmt: skip
        _bars(strip, 0, np.log10(1 + ordered["tested"]), color=INK)
        strip.set_yticks([])
        strip.set_ylabel("Isolates so\nfar (log)", rotation=0, ha="right", va="center", fontsize=7)
        abroad = ordered["indirect"]
        _bars(bars, 0, abroad, color=COLOURS[0], label="In other countries")
        _bars(bars, abroad, ordered["total"], color=COLOURS[4], label="In the country itself")
        _name_the_tallest(bars, ordered)
        bars.set(xlim=(-1, len(ordered)), xticks=[], ylabel="Total error removed by 30 isolates")
        bars.set_ylim(0, 1.15 * ordered["total"].max() or 1)
        bars.set_xlabel("Countries, in numbered clusters", labelpad=14)
        as_percent(bars)
        for axes in top, strip:
            axes.spines[:].set_visible(False)
        figure.legend(loc="outside lower right", ncols=2)
        _title(figure, f"Where to survey next: {title}")
    return figure


def _bars(axes: Axes, bottom: pd.Series | float, top: pd.Series, **style: Any) -> None:
    """Draw bars as one shape, which is far quicker than a patch for each."""
    edges = (np.arange(len(top))[:, None] + [-0.45, 0.45, 0.5]).ravel()
    low, high = (np.outer(y, [1, 1, np.nan]).ravel() for y in np.broadcast_arrays(bottom, top))
    axes.fill_between(edges, low, high, linewidth=0, **style)


def _name_the_tallest(axes: Axes, ordered: pd.DataFrame) -> None:
    named: list[int] = []
    for position, row in ordered.nlargest(30, "total").iterrows():
        if len(named) < 16 and all(abs(position - other) > 2 for other in named):
            axes.text(
                position,
                row["total"],
                f" {row['iso3']}",
                rotation=90,
                ha="center",
                va="bottom",
                fontsize=7,
            )
            named.append(position)
