"""A short report as A4 pages, from the same calls that fill an HTML `Section`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from textwrap import wrap
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from amrstats.plots.theme import FAINT, INK, MUTED, ThemedFigure, themed
from amrstats.storage import PathLike, atomic_path

# In inches.
_WIDTH, _HEIGHT, _MARGIN = 8.27, 11.69, 0.6
_ROOM = _WIDTH - 2 * _MARGIN
_LETTER, _LEADING = 0.54, 1.3  # of the font's size
# As in page.css.
_BADGES = {
    "Measured": ("#1d4f7a", "white"),
    "Usable": ("#cfe5f6", "#12395a"),
    "Rough": ("#ffe9a8", "#594300"),
    "Do not use": ("#a83200", "white"),
}


class Page:
    """One page, filled from the top. What it is given must fit."""

    def __init__(self, figure: Figure) -> None:
        self._figure, self._top = figure, _MARGIN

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
        lines = wrap(text, int(room * 72 / (_LETTER * size)), max_lines=5, placeholder="…")
        place = (_MARGIN + x) / _WIDTH, 1 - (self._top + down) / _HEIGHT
        self._figure.text(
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
            down += self._write(second, 6.3, x, room - 0.05, down + 0.01, color=MUTED)
            x, height = x + room, max(height, down)
        y = 1 - (self._top + height + 0.02) / _HEIGHT
        ends = [_MARGIN / _WIDTH, 1 - _MARGIN / _WIDTH]
        self._figure.add_artist(Line2D(ends, [y, y], color=rule, linewidth=0.6))
        self._top += height + 0.075

    def panels(self, drawings: Mapping[str, Callable[[Axes], None]], caption: str) -> Self:
        """Add one row of small figures."""
        across, down = _ROOM / max(len(drawings), 3), 1.4
        self._top += 0.32 + down
        for i, (title, draw) in enumerate(drawings.items()):
            left, bottom = (_MARGIN + i * across + 0.36) / _WIDTH, 1 - self._top / _HEIGHT
            axes = self._figure.add_axes((left, bottom, (across - 0.5) / _WIDTH, down / _HEIGHT))
            draw(axes)
            axes.tick_params(labelsize=7)
            axes.set_title("\n".join(wrap(title, 36, max_lines=2, placeholder="…")), fontsize=7.5)
        self._top += 0.26
        self._top += self._write(caption, 7, color=MUTED)
        return self


@contextmanager
def pdf_pages(path: PathLike, title: str, count: int, footer: str) -> Iterator[list[Page]]:
    """Yield empty pages, and write them once they are filled. Their text stays text."""
    about = {"Title": title, "CreationDate": None}
    # Fonts are embedded as the file closes, which must be within the theme.
    with themed(), atomic_path(path) as draft, PdfPages(draft, metadata=about) as file:
        figures = [ThemedFigure(figsize=(_WIDTH, _HEIGHT)) for _ in range(count)]
        yield [Page(figure) for figure in figures]
        for number, figure in enumerate(figures, 1):
            figure.text(
                _MARGIN / _WIDTH, 0.03, f"{footer} Page {number} of {count}.", size=7, color=MUTED
            )
            file.savefig(figure)
