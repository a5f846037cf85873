"""Figures for a regression: its diagnostics, its coefficients, and a predictor's effect."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from amrstats.errors import InputError
from amrstats.plots.forest import MOST_LINES
from amrstats.plots.theme import COLOURS, MUTED, as_percent, themed

_MOST_POINTS = 5000
_SCALES = {"logit": "Log odds ratio", "identity": "Doubling dilutions"}
# Once the colours are used up, they return with another line and marker.
_STYLES = ("-", "o"), ("--", "s"), (":", "^")


def diagnostic_plot(table: pd.DataFrame) -> Figure:
    """Draw four checks from each row's `fitted`, `observed`, `trials` and quantile `residual`."""
    with themed(8, 6.4) as figure:
        (agreement, normal), (by_fit, by_size) = figure.subplots(2, 2)
        agreement.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)
        _scatter(agreement, table, "fitted", "observed", points=table["trials"].max() > 1)
        agreement.set(title="Observed against fitted", xlabel="Fitted", ylabel="Observed")
        as_percent(agreement, "xy")
        _normal_quantiles(normal, np.sort(table["residual"]))
        _residuals(by_fit, table, "fitted")
        by_fit.set(title="Residuals against fitted", xlabel="Fitted")
        as_percent(by_fit, "x")
        if table["trials"].nunique() > 1:
            _residuals(by_size, table, "trials")
            by_size.set(title="Residuals against isolates tested", xlabel="Tested", xscale="log")
            by_size.xaxis.set_major_formatter("{x:,.0f}")
            by_size.tick_params(axis="x", which="minor", labelbottom=False)
        else:
            by_size.hist(table["residual"], bins=25)
            by_size.set(title="Residuals", xlabel="Quantile residual", ylabel="Rows")
        figure.supxlabel("Orange: means of up to ten bins of rows", color=MUTED, fontsize=8)
    return figure


def mic_diagnostic_plot(table: pd.DataFrame) -> Figure:
    """Draw three checks from each row's `lower`, `upper`, `weight`, and what was fitted to it."""
    lower, upper, mean, sigma, weight = (
        table[name].to_numpy() for name in ("lower", "upper", "fitted", "sigma", "weight")
    )
    cuts = np.unique(np.append(lower, upper))
    cuts, observed, expected = cuts[np.isfinite(cuts)], [], []
    for cut in cuts:  # each by the rows whose panel tells on which side of it they are
        told = weight * ((upper <= cut) | (lower >= cut))
        observed.append(np.average(upper <= cut, weights=told))
        expected.append(np.average(special.ndtr((cut - mean) / sigma), weights=told))
    with themed(10, 3.4) as figure:
        below, normal, by_fit = figure.subplots(1, 3)
        below.plot(cuts, expected, label="Fitted")
        below.plot(cuts, observed, "o", color=COLOURS[1], markersize=4, label="Observed")
        below.set(title="Isolates at or below each MIC", xlabel="MIC (mg/L)", ylim=(0, 1.03))
        below.legend()
        as_percent(below, "y")
        _normal_quantiles(normal, np.sort(table["residual"]))
        _residuals(by_fit, table, "fitted")
        by_fit.set(title="Residuals against fitted", xlabel="Fitted MIC (mg/L)")
        _as_mics(below.xaxis)
        _as_mics(by_fit.xaxis)
    return figure


def _as_mics(axis: Axis) -> None:
    """Label steps of log2 in mg/L, at whole dilutions if two are in view."""
    axis.set_major_locator(MaxNLocator(7, integer=True))
    axis.set_major_formatter(lambda step, _: f"{2**step:.0f}" if step > 6 else f"{2**step:.3g}")


def _scatter(axes: Axes, table: pd.DataFrame, x: str, y: str, *, points: bool = True) -> None:
    """Draw the rows, or a sample of them, and the means of up to ten bins."""
    if points:
        shown = table.sample(min(len(table), _MOST_POINTS), random_state=0)
        axes.scatter(shown[x], shown[y], 9, alpha=min(0.8, 12 / np.sqrt(len(shown))), linewidths=0)
    pairs = table[[x, y]].sort_values(x, kind="stable").to_numpy()
    bins = np.array_split(pairs, int(np.clip(len(pairs) // 10, 1, 10)))
    means = np.array([rows.mean(axis=0) for rows in bins])
    axes.plot(*means.T, "o-", color=COLOURS[1], markersize=3)


def _residuals(axes: Axes, table: pd.DataFrame, x: str) -> None:
    axes.axhline(0, color=MUTED, linewidth=0.8)
    _scatter(axes, table, x, "residual")
    axes.set_ylabel("Quantile residual")


def _normal_quantiles(axes: Axes, ordered: np.ndarray) -> None:
    count = len(ordered)
    ranks = np.unique(np.rint(special.ndtr(np.linspace(-6, 6, 3000)) * (count - 1))).astype(int) + 1
    expected = special.ndtri((ranks - 0.5) / count)
    band = (special.ndtri(special.betaincinv(ranks, count + 1 - ranks, p)) for p in (0.025, 0.975))
    axes.fill_between(expected, *band, color=MUTED, alpha=0.18, linewidth=0)
    axes.scatter(expected, ordered[ranks - 1], s=7, linewidths=0)
    axes.set(
        title="Normal quantiles, with 95% band",
        xlabel="Expected",
        ylabel="Quantile residual",
    )


def coefficient_plot(tidy: pd.DataFrame, link: str) -> Figure:
    """Draw each `term`'s `estimate`, `lower` and `upper`; the intercept only if it is alone."""
    table = tidy[(tidy["term"] != "Intercept") | (len(tidy) == 1)]
    if not 0 < len(table) <= MOST_LINES:
        raise InputError(f"A plot holds 1 to {MOST_LINES} coefficients, not {len(table):,}.")
    values = table[["estimate", "lower", "upper"]].to_numpy().T
    finite = np.append(values[np.isfinite(values)], 0)
    margin = 0.08 * (np.ptp(finite) or 1)
    span = finite.min() - margin, finite.max() + margin
    labels = [
        term + (" (aliased)" if np.isnan(value) else " (separated)" if np.isinf(value) else "")
        for term, value in zip(table["term"], values[0], strict=True)
    ]
    lines = np.arange(len(table))
    with themed(6.5, 1.2 + 0.26 * len(table)) as figure:
        axes = figure.subplots()
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.hlines(lines, *np.clip(values[1:], *span), color=COLOURS[0], linewidth=1.4)
        axes.scatter(values[0], lines, 24, zorder=3)
        axes.set_yticks(lines, labels)
        axes.tick_params(axis="y", length=0)
        scale = _SCALES.get(link, f"Coefficient ({link} scale)")
        axes.set(xlim=span, ylim=(len(table) - 0.4, -0.6), xlabel=f"{scale}, with 95% interval")
        axes.grid(axis="x")
    return figure


def effect_plot(means: pd.DataFrame, observed: pd.DataFrame | None, link: str) -> Figure:
    """Draw marginal means against their first column, in a colour per value of any second.

    Beside them stands what was `observed`, in circles that grow with its `isolates`.
    """
    x, *others = means.columns[:-3]
    series = list(means.groupby(others[0], sort=False)) if others else [("", means)]
    if len(series) > (most := len(COLOURS) * len(_STYLES)):
        raise InputError(
            f"{others[0]!r} has {len(series)} values, and a plot tells {most} apart. "
            "Name it first in by=, or choose values with marginal_means(at=...)."
        )
    continuous = means[x].dtype.kind in "iuf" and means[x].nunique() > 2
    levels = pd.Index(means[x].unique())
    width = 6.5 + 0.07 * max(len(str(name)) for name, _ in series)
    with themed(width, 4 if continuous else max(2.5, 1.2 + 0.2 * min(len(means), 300))) as figure:
        axes, handles = figure.subplots(), []
        for i, (name, rows) in enumerate(series):
            colour, (line, marker) = COLOURS[i % len(COLOURS)], _STYLES[i // len(COLOURS)]
            limits = rows["lower"], rows["upper"]
            shift = 0.7 * ((i + 0.5) / len(series) - 0.5)
            if continuous:
                axes.fill_between(rows[x], *limits, color=colour, alpha=0.18, linewidth=0)
                handles += axes.plot(rows[x], rows["estimate"], line, color=colour)
            else:
                place = levels.get_indexer(rows[x]) + shift
                axes.hlines(place, *limits, color=colour, linewidth=1.4)
                handles += axes.plot(rows["estimate"], place, marker, color=colour, markersize=4)
            if observed is not None:
                seen = observed[observed[others[0]] == name] if others else observed
                where = seen[x] if continuous else levels.get_indexer(seen[x]) + shift
                area = 8 + 70 * np.sqrt(seen["isolates"] / observed["isolates"].max())
                across, up = (where, seen["observed"])[:: 1 if continuous else -1]
                axes.scatter(across, up, area, facecolors="none", edgecolors=colour, linewidths=0.9)
        if observed is not None:
            caption = "Circles: means of the observed rows, unadjusted; larger with more isolates"
            figure.supxlabel(caption, color=MUTED, fontsize=8)
        shares = link != "identity"
        label = f"{'Predicted resistance' if shares else 'Typical MIC (mg/L)'}, with 95% interval"
        span = (0 if shares else None, None)
        if continuous:
            axes.set(xlabel=str(x), ylabel=label, ylim=span)
            axes.xaxis.set_major_locator(
                MaxNLocator(8, steps=[1, 2, 5, 10], integer=means[x].dtype.kind != "f")
            )
        else:
            axes.set_yticks(range(len(levels)), [str(level) for level in levels])
            axes.set(ylabel=str(x), xlabel=label, xlim=span, ylim=(len(levels) - 0.5, -0.5))
        if shares:
            as_percent(axes, "y" if continuous else "x")
        else:
            _as_mics(axes.yaxis if continuous else axes.xaxis)
        axes.grid(axis="y" if continuous else "x")
        if others:
            names = [str(name) for name, _ in series]
            figure.legend(handles, names, title=str(others[0]), loc="outside right upper")
    return figure
