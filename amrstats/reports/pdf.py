"""A short report as A4 pages, from the same calls that fill an HTML `Section`."""

from collections.abc import Callable, Iterable, Mapping
from textwrap import wrap
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.lines import Line2D

from amrstats.plots.theme import FAINT, INK, MUTED, ThemedFigure, themed
from amrstats.storage import PathLike, atomic_path

# In inches.
_WIDTH, _HEIGHT, _MARGIN = 8.27, 11.69, 0.6
_ROOM = _WIDTH - 2 * _MARGIN
_LETTER, _LEADING = 0.52, 1.3  # of the font's size
_SCALES = (1.15, 1, 0.85, 0.7)
# As in page.css.
_BADGES = {
    "Measured": ("#1d4f7a", "white"),
    "Usable": ("#cfe5f6", "#12395a"),
    "Rough": ("#ffe9a8", "#594300"),
    "Do not use": ("#a83200", "white"),
}


class Page:
    """One page, filled from the top, with its print at some multiple of the usual size."""

    def __init__(self, scale: float) -> None:
        self.figure = ThemedFigure(figsize=(_WIDTH, _HEIGHT))
        self._scale, self._top = scale, _MARGIN

    @property
    def fits(self) -> bool:
        return self._top <= _HEIGHT - _MARGIN

    def _write(
        self,
        text: str,
        size: float,
        x: float = 0,
        room: float = _ROOM,
        down: float = 0,
        **style: Any,
    ) -> float:
        """Set up to five lines, `down` from the current height, and return their own height."""
        size *= self._scale
        lines = wrap(text, int(room * 72 / (_LETTER * size)), max_lines=5, placeholder="…")
        place = (_MARGIN + x) / _WIDTH, 1 - (self._top + down) / _HEIGHT
        self.figure.text(
            *place, "\n".join(lines), size=size, va="top", linespacing=_LEADING, **style
        )
        return len(lines) * size * _LEADING / 72

    def title(self, text: str, subtitle: str) -> Self:
        self._top += self._write(text, 15, weight="bold") + 0.03
        self._top += self._write(subtitle, 9, color=MUTED)
        return self

    def heading(self, text: str) -> Self:
        self._top += self._write(text, 10.5, down=0.13, weight="bold") + 0.18
        return self

    def paragraph(self, text: str) -> Self:
        self._top += self._write(text, 8) + 0.06
        return self

    def bullets(self, items: Iterable[str]) -> Self:
        for item in items:
            self._write("•", 8)
            self._top += self._write(item, 8, 0.14, _ROOM - 0.14) + 0.04
        return self

    def plain_table(self, frame: pd.DataFrame) -> Self:
        self._row(list(frame.columns), frame.columns, INK, weight="bold")
        for row in frame.itertuples(index=False):
            self._row(row, frame.columns, FAINT)
        self._top += 0.06
        return self

    def _row(self, cells: Iterable[str], titles: pd.Index, rule: str, **style: Any) -> None:
        unit, x, height = _ROOM / (len(titles) + 0.5), 0.0, 0.0
        for title, cell in zip(titles, cells, strict=True):
            room, look = unit * (1 if x else 1.5), style
            first, _, second = cell.partition("\n")
            if title == "Trust" and first in _BADGES:
                ground, ink = _BADGES[first]
                look = {"color": ink, "bbox": {"boxstyle": "round,pad=0.2", "fc": ground, "lw": 0}}
            down = self._write(first, 7.5, x, room - 0.05, **look)
            down += 0.03 * bool(second)
            down += self._write(second, 6.3, x, room - 0.05, down, color=MUTED)
            x, height = x + room, max(height, down)
        y = 1 - (self._top + height + 0.02) / _HEIGHT
        ends = [_MARGIN / _WIDTH, 1 - _MARGIN / _WIDTH]
        self.figure.add_artist(Line2D(ends, [y, y], color=rule, linewidth=0.6))
        self._top += height + 0.075

    def panels(self, drawings: Mapping[str, Callable[[Axes], None]], caption: str) -> Self:
        """Add one row of small figures."""
        across, down = _ROOM / max(len(drawings), 3), 1.4
        self._top += 0.32 + down
        for i, (title, draw) in enumerate(drawings.items()):
            left, bottom = (_MARGIN + i * across + 0.36) / _WIDTH, 1 - self._top / _HEIGHT
            axes = self.figure.add_axes((left, bottom, (across - 0.5) / _WIDTH, down / _HEIGHT))
            draw(axes)
            axes.tick_params(labelsize=7)
            axes.set_title("\n".join(wrap(title, 36, max_lines=2, placeholder="…")), fontsize=7.5)
        self._top += 0.26
        self._top += self._write(caption, 7, color=MUTED)
        return self


def write_pdf(path: PathLike, title: str, fills: list[Callable[[Page], object]]) -> None:
    """Write a page for each function, in the largest print that fits. Text stays text."""
    about = {"Title": title, "CreationDate": None}
    # Fonts are embedded as the file closes, which must be within the theme.
    with themed(), atomic_path(path) as draft, PdfPages(draft, metadata=about) as file:
        for scale in _SCALES:
            pages = [Page(scale) for _ in fills]
            for fill, page in zip(fills, pages, strict=True):
                fill(page)
            if all(page.fits for page in pages):
                break
        for number, page in enumerate(pages, 1):
            footer = f"{title}. Made with amrstats. Page {number} of {len(pages)}."
            page.figure.text(_MARGIN / _WIDTH, 0.03, footer, size=7, color=MUTED)
            file.savefig(page.figure)
