"""Distributions of MICs, a bar for each dilution."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from amrstats.plots.theme import COLOURS, INK, MUTED, themed
from amrstats.reference.breakpoints import NEVER_S, SCALES, Ruling, dilution
from amrstats.reference.mic import exact_step, read_mic
from amrstats.reference.sir import CALLS

_COLOUR = {"S": COLOURS[0], "SDD": COLOURS[5], "I": COLOURS[4], "R": COLOURS[1], "no call": "#aaa"}
_HATCH: dict[str, Any] = {"hatch": "////", "edgecolor": "white", "linewidth": 0}
_COLUMNS, _WIDTH, _HEIGHT = 3, 3.1, 2.2


class MicPanel(NamedTuple):
    """One organism and drug: the isolates at each MIC as written, and the limits to draw."""

    title: str
    counts: dict[str, int]
    ruling: Ruling
    ecoff: float = math.nan


def mic_panels(panels: list[MicPanel], caption: str = "") -> Figure:
    """Draw each panel, with its bars coloured by their call and hatched where they are a range."""
    columns = min(len(panels), _COLUMNS)
    rows = math.ceil(len(panels) / columns)
    with themed(max(_WIDTH * columns, 5.5), _HEIGHT * rows + 0.9) as figure:
        calls: set[str] = set()
        for place, panel in enumerate(panels, 1):
            calls |= _draw(figure.add_subplot(rows, columns, place), panel)
        key = [Patch(color=colour, label=call) for call, colour in _COLOUR.items() if call in calls]
        key.append(Patch(facecolor=MUTED, label="at or beyond the end of the range", **_HATCH))
        figure.legend(handles=key, loc="outside upper right", ncols=len(key), fontsize=8)
        figure.supxlabel(f"MIC (mg/L). {caption}".strip(), size=9)
        figure.supylabel("Isolates", size=9)
    return figure


def _draw(axes: Axes, panel: MicPanel) -> set[str]:
    """Draw one panel, and return the calls that it shows."""
    bars: Counter[tuple[int, bool, str]] = Counter()
    texts: dict[int, set[str]] = {}
    for text, isolates in panel.counts.items():
        _, low, high, _ = read_mic(text)
        step = int(low if math.isinf(high) else high)
        bars[step, low < high, _call(panel.ruling, low, high)] += isolates
        texts.setdefault(step, set()).add(text if low < high else "")
    heights: Counter[int] = Counter()
    for (step, ranged, call), isolates in sorted(bars.items()):
        style = _HATCH if ranged else {}
        axes.bar(step, isolates, bottom=heights[step], facecolor=_COLOUR[call], **style)
        heights[step] += isolates
    lines = _lines(panel)
    for place, label in lines.items():
        axes.axvline(place, color=INK, linewidth=0.8, linestyle=":" if label[0] == "E" else "--")
        axes.annotate(
            label,
            (place, 1),
            (-1, 0),
            ("data", "axes fraction"),
            "offset points",
            rotation=90,
            ha="right",
            va="top",
            size=7,
        )
    ends = [*texts, *(place + side for place in lines for side in (-0.5, 0.5))]
    steps = range(int(min(ends)), int(max(ends)) + 1)
    axes.set_xticks(
        steps, [_label(step, texts.get(step, {""})) for step in steps], rotation=90, size=7
    )
    axes.set_xlim(steps[0] - 0.6, steps[-1] + 0.6)
    axes.set_ylim(0, max(heights.values()) * (1.45 if lines else 1.05))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set_title(f"{panel.title[:90]} ({heights.total():,})", size=9)
    return {call for _, _, call in bars}


def _call(ruling: Ruling, low: float, high: float) -> str:
    scale = SCALES["MIC"]
    if ruling.calls is None:
        return "no call"
    calls = {CALLS[call] for call in np.unique(ruling.calls[(scale >= low) & (scale <= high)])}
    return calls.pop() if len(calls) == 1 and "NI" not in calls else "no call"


def _label(step: int, texts: set[str]) -> str:
    """Name a bar with its sign if all its MICs have the same, and otherwise by its dilution."""
    text = next(iter(texts)) if len(texts) == 1 else ""
    return text.replace("<=", "≤").replace(">=", "≥") or dilution(step)


def _lines(panel: MicPanel) -> dict[float, str]:
    """Return the place and the label of each limit, between two dilutions."""
    limits = [(panel.ecoff, 0.5, f"ECOFF {panel.ecoff:g}")]
    for row in panel.ruling.rows[:1]:
        s, r = (f"({x:g})" if row.caveat else f"{x:g}" for x in (row.s, row.r))
        limits += [(row.s, 0.5, f"S ≤ {s}")] if row.s > NEVER_S else []
        limits += [(row.r, -0.5, f"R ≥ {r}") if row.r_inclusive else (row.r, 0.5, f"R > {r}")]
    lines: dict[float, str] = {}
    for value, side, label in limits:
        if value > 0:
            step = exact_step(value)
            place = (math.floor(step) if side > 0 else math.ceil(step)) + side
            if not (label[0] == "R" and place in lines):
                lines[place] = f"{label}, {lines[place]}" if place in lines else label
    return lines
