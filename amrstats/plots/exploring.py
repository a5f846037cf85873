"""First looks at laboratory data."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from amrstats.plots.heatmaps import share_heatmap
from amrstats.plots.theme import COLOURS, MUTED, as_percent, footnote, panels, themed

_MOST_PANELS, _MOST_ROWS, _FEW = 24, 60, 10
_MOST_NODES, _WEAKEST = 24, 0.1
_GAP, _HALF_BAR = 0.04, 0.04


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


def correlations_plot(table: pd.DataFrame) -> Figure:
    names = list(dict.fromkeys(table["column"]))
    values = table["spearman"].to_numpy().reshape(len(names), -1)
    with themed(3 + 0.28 * len(names), 2 + 0.28 * len(names)) as figure:
        axes, labels = figure.subplots(), [str(name)[:30] for name in names]
        below = np.where(np.tri(len(names), k=-1, dtype=bool), values, np.nan)
        figure.colorbar(axes.imshow(below, cmap="PuOr_r", vmin=-1, vmax=1), shrink=0.6)
        axes.set_xticks(range(len(names)), labels, rotation=90)
        axes.set_yticks(range(len(names)), labels)
        axes.set_title("Spearman's correlation")
    return figure


def network_plot(table: pd.DataFrame) -> Figure:
    """Draw drugs on a circle, with those whose resistances go together side by side and joined."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    widest = table.loc[table.groupby("antibiotic")["tested"].idxmax()].nlargest(
        _MOST_NODES, "resistant"
    )
    drugs = widest["antibiotic"].tolist()
    # A link must be clearly more than chance among all pairs: n phi² is Pearson's chi-squared.
    clear = table["tested"] * table["phi"] ** 2 > special.chdtri(1, 0.05 / max(len(table) / 2, 1))
    linked = table.assign(
        phi=table["phi"].where(clear & (table["phi"] >= _WEAKEST) & (table["both"] >= 5))
    )
    phi = (
        linked.pivot(index="antibiotic", columns="other", values="phi")
        .loc[drugs, drugs]
        .fillna(0)
        .to_numpy()
    )
    order = leaves_list(linkage(1 - phi[np.triu_indices(len(drugs), 1)].clip(max=1), "average"))
    angle = np.pi / 2 - 2 * np.pi * (np.argsort(order) + 0.5) / len(drugs)
    x, y, shares = np.cos(angle), np.sin(angle), (widest["resistant"] / widest["tested"]).fillna(0)
    with themed(8, 5.5) as figure:
        axes = figure.subplots()
        for i, j in zip(*np.nonzero(np.triu(phi)), strict=True):
            axes.plot(
                x[[i, j]],
                y[[i, j]],
                color=COLOURS[0],
                lw=6 * phi[i, j],
                alpha=0.15 + 0.7 * phi[i, j],
            )
            if len(drugs) <= 6:
                axes.text(
                    x[[i, j]].mean(),
                    y[[i, j]].mean(),
                    f"{phi[i, j]:.2f}",
                    ha="center",
                    va="center",
                    backgroundcolor="white",
                )
        axes.scatter(x, y, 30 + 600 * shares, COLOURS[1], edgecolors="white", zorder=3)
        for drug, share, a, b in zip(drugs, shares, x, y, strict=True):
            side = "center" if abs(a) < 0.01 else "left" if a > 0 else "right"
            axes.text(1.12 * a, 1.16 * b, f"{drug[:32]} {share:.0%}", ha=side, va="center")
        axes.set(
            xlim=(-2.2, 2.2), ylim=(-1.3, 1.3), aspect="equal", title="Resistances that go together"
        )
        axes.set_axis_off()
        footnote(
            figure,
            f"Dots: the share resistant. Lines: correlations of {_WEAKEST} or more that are beyond "
            "chance; thicker is stronger.",
        )
    return figure


def place_network_plot(table: pd.DataFrame) -> Figure:
    table = table[table["tested"] >= _FEW].astype({"place": str, "antibiotic": str})
    places, drugs = (
        table.groupby(name)[count].sum().nlargest(most).sort_index().index
        for name, count, most in (
            ("place", "tested", _MOST_NODES),
            ("antibiotic", "resistant", len(COLOURS)),
        )
    )
    left, right = (
        pd.Series((np.arange(len(names)) + 0.5) / len(names), names) for names in (places, drugs)
    )
    with themed(7.5, 1.5 + 0.24 * max(len(places), len(drugs), 8)) as figure:
        axes = figure.subplots()
        for drug, colour in zip(drugs, COLOURS, strict=False):
            own = table[(table["antibiotic"] == drug) & table["place"].isin(places)]
            for place, share in zip(own["place"], own["estimate"], strict=True):
                axes.plot([0, 1], [left[place], right[drug]], color=colour, lw=7 * share, alpha=0.6)
            axes.text(1.03, right[drug], drug[:32], va="center", color=colour)
        for place in places:
            axes.text(-0.03, left[place], place[:32], ha="right", va="center")
        axes.set(xlim=(-0.5, 1.6), ylim=(1, 0), title="Resistance by place")
        axes.set_axis_off()
        footnote(
            figure, f"A line's width is the share resistant, where {_FEW} or more were tested."
        )
    return figure


def flow_plot(table: pd.DataFrame) -> Figure:
    """Draw parallel categories: a band for each pattern, from its place through each drug."""
    steps = list(table.columns.drop("isolates"))
    named = table.groupby("place")["isolates"].sum().nlargest(len(COLOURS)).index
    named = named if table["place"].nunique() == len(named) else named[:-1]
    table = table.assign(place=table["place"].where(table["place"].isin(named), "others"))
    table = table.groupby(steps, as_index=False)[["isolates"]].sum()
    share, tops = (table["isolates"] / table["isolates"].sum()).to_numpy(), []
    colours = dict(zip(table["place"].unique(), COLOURS, strict=False))
    with themed(2.5 + 1.6 * len(steps), 5) as figure:
        axes = figure.subplots()
        for x, step in enumerate(steps):
            order = table.sort_values(list(dict.fromkeys([step, *steps]))).index.to_numpy()
            top = np.empty(len(table))
            top[order] = (
                share[order].cumsum() - share[order] + _GAP * pd.factorize(table[step][order])[0]
            )
            tops.append(top)
            for label, rows in table.groupby(step).indices.items():
                start, size = top[rows].min(), share[rows].sum()
                axes.bar(
                    x, size, 2 * _HALF_BAR, start, color=MUTED if x else colours[label], zorder=2
                )
                text = (
                    f"{str(label)[:28]} {size:.0%}" if size >= 0.005 else f"{str(label)[:28]} <1%"
                )
                box = {"facecolor": "white", "alpha": 0.85, "pad": 1, "linewidth": 0}
                axes.text(
                    x + (0.07 if x else -0.07),
                    start + size / 2,
                    text,
                    ha="left" if x else "right",
                    va="center",
                    bbox=box,
                )
        along = np.linspace(0, 1, 30)
        for x, (start, end) in enumerate(pairwise(tops)):
            for a, b, size, place in zip(start, end, share, table["place"], strict=True):
                curve = a + (b - a) * (1 - np.cos(np.pi * along)) / 2
                axes.fill_between(
                    x + _HALF_BAR + (1 - 2 * _HALF_BAR) * along,
                    curve,
                    curve + size,
                    color=colours[place],
                    alpha=0.5,
                    lw=0,
                )
        axes.set_xticks(range(1, len(steps)), [str(step).replace("/", "/\n") for step in steps[1:]])
        axes.set(
            xlim=(-0.8, len(steps) - 0.35),
            yticks=[],
            title=f"Results of {table['isolates'].sum():,} isolates, by place",
        )
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    return figure


def over_time_plot(table: pd.DataFrame) -> Figure:
    tested = table.groupby("antibiotic", observed=True)["tested"].sum()
    drugs = sorted(tested.nlargest(_MOST_PANELS).index)
    across = min(len(drugs), 4)
    with themed(max(2.4 * across + 0.4, 5), 1.9 * np.ceil(len(drugs) / 4) + 0.5) as figure:
        for axes, drug in zip(panels(figure, len(drugs), across), drugs, strict=True):
            part = table[table["antibiotic"] == drug]
            year = part["year"].to_numpy()
            axes.vlines(year, part["lower"], part["upper"], color=MUTED, linewidth=0.8)
            axes.plot(year, part["estimate"], "o", markersize=3)
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.set_ylim(-0.03, 1.03)
            axes.set_title(drug[:32], size=9)
            as_percent(axes)
        figure.supylabel("Resistant, with 95% interval", size=9)
    return figure
