"""A map's page: its layout, its legend, and the shapes that take each colour."""

import textwrap
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path

from amrstats.plots.atlas import Atlas, Box, Rings
from amrstats.plots.scales import NO_DATA, ColourScale
from amrstats.plots.theme import INK, MUTED, themed

# How a value is known, which decides its texture.
PLAIN, MEASURED, ESTIMATED, EXTRAPOLATED, USABLE, ROUGH, UNUSABLE = range(7)
GRADES = {MEASURED: "Measured", USABLE: "Usable", ROUGH: "Rough", UNUSABLE: "Do not use"}
KINDS = {MEASURED: "Measured", ESTIMATED: "Estimated", EXTRAPOLATED: "Extrapolated"} | GRADES
BORDER, CAUTION, KEY_FILL = "#3a3f45", "#a84300", 2
LINES, DOTS, VEIL = "//////", ".....", "xxxxx"
HATCHES = {ESTIMATED: LINES, EXTRAPOLATED: DOTS, USABLE: LINES, ROUGH: DOTS, UNUSABLE: VEIL}

# In inches: a journal's double column, and what stands around the map.
WIDTH, _MARGIN, _LEGEND, _TALLEST = 7.2, 0.1, 0.56, 4.6
MAP_POINTS, MARKER_POINTS, HATCH_POINTS = 72 * (WIDTH - 2 * _MARGIN), 2.1, 0.33
_VEIL_POINTS = 1.3
_TEXT: dict[str, dict[str, Any]] = {
    "title": {"fontsize": 11, "fontweight": "bold", "color": INK},
    "subtitle": {"fontsize": 8, "color": MUTED},
    "caution": {"fontsize": 7.5, "color": CAUTION},
    "credit": {"fontsize": 6, "color": MUTED},
}


@dataclass(frozen=True)
class Legend:
    """One map's legend. `kinds` are those that its key explains."""

    scale: ColourScale
    label: str
    kinds: tuple[int, ...]


@dataclass(frozen=True)
class MapLayout:
    """All that fixes a page but its colours and words. `lines` counts those of each text."""

    atlas: Atlas
    box: Box
    places: tuple[str, ...]
    panels: tuple[Legend, ...]
    lines: tuple[int, ...]
    simulated: bool


@dataclass(frozen=True)
class Content:
    """A page's words, and for each panel the class and kind of every place that has a value."""

    lines: dict[str, list[str]]
    looks: list[dict[str, tuple[int, int]]]


def wrapped(*, title: str, subtitle: str, caution: str, credit: str) -> dict[str, list[str]]:
    """Break the title, subtitle, caution and credit into lines that fit the page."""
    lines = {}
    for (role, style), given in zip(_TEXT.items(), [title, subtitle, caution, credit], strict=True):
        text = str(given or "")
        capitals = sum(letter.isupper() for letter in text) / max(len(text), 1)
        letter = (0.6 if role == "title" else 0.535) + 0.17 * capitals
        room = int((WIDTH - 2 * _MARGIN) * 72 / (letter * style["fontsize"]))
        lines[role] = [line for part in text.splitlines() for line in textwrap.wrap(part, room)]
    return lines


class MapFigure:
    """A figure that can be coloured and titled again and again."""

    def __init__(self, layout: MapLayout) -> None:
        self.layout = layout
        left, bottom, right, top = layout.box
        per_inch = max((right - left) / (WIDTH - 2 * _MARGIN), (top - bottom) / _TALLEST)
        across, down = (right - left) / per_inch, (top - bottom) / per_inch
        heights = {
            role: count * style["fontsize"] * 1.25 / 72 + 0.04 * bool(count)
            for (role, style), count in zip(_TEXT.items(), layout.lines, strict=True)
        }
        height = 2 * _MARGIN + sum(heights.values()) + len(layout.panels) * (down + _LEGEND)

        radius = MARKER_POINTS / 72 * per_inch
        angles = np.linspace(0, 2 * np.pi, 21)
        circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
        markers = layout.atlas.markers(layout.places, radius)
        self.land = {key: rings for key, rings in layout.atlas.rings.items() if rings}
        self.markers = {key: [centre + circle] for key, centre in markers.items()}
        self.texts, self.maps = {}, []
        self._drawn = (0, "")

        with themed(WIDTH, height) as figure:
            figure.set_layout_engine("none")
            self.figure: Figure = figure
            y = height - _MARGIN
            for role, style in _TEXT.items():
                if role == "credit":
                    for panel in layout.panels:
                        y -= down
                        self.maps.append(self._map((WIDTH - across) / 2, y, across, down))
                        y -= _LEGEND
                        self._legend(panel, y)
                    y -= 0.04
                self.texts[role] = figure.text(
                    _MARGIN / WIDTH, y / height, "", va="top", linespacing=1.25, **style
                )
                y -= heights[role]

    def fill(self, content: Content) -> None:
        self.figure.set_label(" ".join(content.lines["title"]))
        for role, text in self.texts.items():
            text.set_text("\n".join(content.lines[role]))
        for axes, panel, looks in zip(self.maps, self.layout.panels, content.looks, strict=True):
            self._paint(axes, panel.scale, looks)

    def _paint(self, axes: Axes, scale: ColourScale, looks: dict[str, tuple[int, int]]) -> None:
        for patch in list(axes.patches):
            patch.remove()
        for shapes in (self.land, self.markers):
            # One path for each colour and texture: every hatching is slow, and large in an SVG.
            fills: dict[str, Rings] = defaultdict(list)
            textures: dict[tuple[int, str], Rings] = defaultdict(list)
            measured: Rings = []
            plain: Rings = []
            marker = shapes is self.markers
            for key, rings in shapes.items():
                level, kind = looks.get(key, (-1, PLAIN))
                fills[scale.colours[level] if level >= 0 else NO_DATA] += rings
                if kind in HATCHES:
                    textures[kind, BORDER if kind == UNUSABLE else scale.inks[level]] += rings
                if kind == MEASURED:
                    measured += rings
                if marker or kind == PLAIN:
                    plain += rings
            for colour, rings in fills.items():
                _add(axes, rings, {"facecolor": colour, "linewidth": 0})
            for texture, rings in textures.items():
                _add(axes, rings, _texture(*texture) | {"fill": False, "linewidth": 0})
            _add(axes, plain, outline(PLAIN, marker=marker))
            # On land, a border takes its texture's ink: a dark one is lost between dark fills.
            for (_, ink), rings in [] if marker else textures.items():
                _add(axes, rings, outline(PLAIN, marker=False) | {"edgecolor": ink})
            _add(axes, measured, outline(MEASURED, marker=marker))

    def pixels(self, dpi: int) -> np.ndarray:
        """Draw the page as RGBA. What never changes is drawn once, and then copied."""
        *headings, credit = self.texts.values()
        changing = [*self.maps, *headings]
        if self._drawn != (dpi, credit.get_text()):
            self._drawn = (dpi, credit.get_text())
            self.figure.set_dpi(dpi)
            self._canvas = FigureCanvasAgg(self.figure)
            for artist in changing:
                artist.set_visible(False)
            self._canvas.draw()
            self._backdrop = self._canvas.copy_from_bbox(self.figure.bbox)
        self._canvas.restore_region(self._backdrop)
        for artist in changing:
            artist.set_visible(True)
            self.figure.draw_artist(artist)
        return np.asarray(self._canvas.buffer_rgba())

    def _axes(self, x: float, y: float, across: float, down: float) -> Axes:
        height = self.figure.get_figheight()
        axes = self.figure.add_axes((x / WIDTH, y / height, across / WIDTH, down / height))
        axes.set_axis_off()
        return axes

    def _map(self, *inches: float) -> Axes:
        axes = self._axes(*inches)
        left, bottom, right, top = self.layout.box
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        if self.layout.box != self.layout.atlas.box:  # land is cut off, so show where
            axes.set_axis_on()
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color=BORDER, linewidth=0.3)
        if self.layout.simulated:
            axes.text(
                0.5, 0.5, "SIMULATED DATA", transform=axes.transAxes, ha="center", va="center",
                rotation=12, fontsize=40, fontweight="bold", color=INK, alpha=0.38,
            )  # fmt: skip
        return axes

    def _legend(self, panel: Legend, y: float) -> None:
        scale = panel.scale
        bar = self._axes(_MARGIN + 0.06, y + 0.22, 3.0, 0.12)
        bar.set(xlim=(0, len(scale.colours)), ylim=(0, 1))
        for step, colour in enumerate(scale.colours):
            style = {"facecolor": colour, "edgecolor": BORDER, "linewidth": 0.3, "clip_on": False}
            bar.add_artist(Rectangle((step, 0), 1, 1, **style))  # type: ignore[arg-type]
        for step, label in enumerate(scale.labels):
            bar.text(step, -0.35, label, ha="center", va="top", fontsize=6.5)
        bar.text(0, 1.45, textwrap.shorten(panel.label, 110, placeholder="…"), fontsize=7)

        shade = min(KEY_FILL, len(scale.colours) - 1)
        entries = [(KINDS[kind], scale.colours[shade], kind) for kind in panel.kinds]
        entries.append(("No data", NO_DATA, PLAIN))
        handles: list[Any] = [
            (
                Patch(facecolor=colour, linewidth=0, **_texture(kind, scale.inks[shade])),
                Patch(**outline(kind, marker=True)),
            )
            for _, colour, kind in entries
        ]
        legend = self.figure.legend(
            handles, [label for label, *_ in entries], ncols=len(entries), loc="center right",
            bbox_to_anchor=(1 - _MARGIN / WIDTH, (y + 0.28) / self.figure.get_figheight()),
            fontsize=7, handlelength=1.7, handleheight=1.35, handletextpad=0.4, columnspacing=0.8,
            borderpad=0, borderaxespad=0,
        )  # fmt: skip
        for patch in legend.get_patches():  # a legend's copies lose the width of their hatching
            patch.set_hatch_linewidth(_VEIL_POINTS if patch.get_hatch() == VEIL else HATCH_POINTS)


def outline(kind: int, *, marker: bool) -> dict:
    """Return the style of a border, whose width is in points."""
    colour, width = (INK, 0.38) if kind == MEASURED else (BORDER, 0.2)
    return {"fill": False, "edgecolor": colour, "linewidth": width + 0.15 * marker}


def _texture(kind: int, ink: str) -> dict:
    if kind not in HATCHES:
        return {}
    if kind == UNUSABLE:  # the colour shows through, but draws no eye
        return {"hatch": VEIL, "hatch_linewidth": _VEIL_POINTS, "edgecolor": "white"}
    return {"hatch": HATCHES[kind], "hatch_linewidth": HATCH_POINTS, "edgecolor": ink}


def _add(axes: Axes, rings: Rings, style: dict) -> None:
    if rings:
        # Unlike add_patch, add_artist does not walk the path to update the limits.
        axes.add_artist(PathPatch(_path(rings), joinstyle="round", snap=False, **style))


def _path(rings: Rings) -> Path:
    ends = np.cumsum([len(ring) for ring in rings])
    codes = np.full(ends[-1], Path.LINETO)
    codes[ends - 1] = Path.CLOSEPOLY
    codes[np.r_[0, ends[:-1]]] = Path.MOVETO
    return Path(np.concatenate(rings), codes)
