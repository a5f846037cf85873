"""The one look of every figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import PercentFormatter

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
INK = "#222222"
MUTED = "#666666"
FAINT = "#dddddd"

_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.titlesize": 12,
    "font.size": 9,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "text.color": INK,
    # Labels are users' text: a $ in them is a dollar sign, not mathematics.
    "text.parse_math": False,
}
# Text stays editable, which journals ask for, and equal figures give equal files.
_SAVING: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "amrstats"}
_NO_LAYOUT: Any = {"figure.autolayout": False, "figure.constrained_layout.use": False}
# For the scripts that matplotlib's own font lacks, as Linux, Windows and macOS name them.
_OTHER_SCRIPTS = (
    "Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Thai", "Noto Sans Devanagari",
    "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Leelawadee UI", "Nirmala UI",
    "Arial Unicode MS",
)  # fmt: skip


def _style() -> Any:
    installed = set(fontManager.get_font_names()).difference(mpl.rcParams["font.family"])
    others = [name for name in _OTHER_SCRIPTS if name in installed]
    return _STYLE | {"font.family": [*mpl.rcParams["font.family"], *others]}


class ThemedFigure(Figure):
    """A figure outside pyplot's registry, so that drawing many leaks no memory."""

    def savefig(self, *args: Any, **options: Any) -> None:
        options.setdefault("dpi", 200)
        kind = options.get("format") or Path(str(args[0] if args else "")).suffix[1:].lower()
        if self.get_label() and kind in ("pdf", "png", "svg"):
            options.setdefault("metadata", {"Title": self.get_label()})
        # Ticks are made while drawing, and take their style then.
        with mpl.rc_context(_style() | _SAVING | _NO_LAYOUT):
            # Left to itself, matplotlib would draw everything twice in order to lay it out.
            engine = self.get_layout_engine()
            if engine is not None:
                engine.execute(self)
            self.set_layout_engine(None)
            try:
                super().savefig(*args, **options)
            finally:
                self.set_layout_engine(engine)

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window, as `pyplot.show` does."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


@contextmanager
def themed(width: float = 6.5, height: float = 4.0) -> Iterator[Figure]:
    """Yield a new figure, in inches. What is drawn inside the block takes the theme."""
    with mpl.rc_context(_style() | _SAVING):
        yield ThemedFigure(figsize=(width, height), layout="constrained")


def panels(figure: Figure, count: int, across: int, **shared: Any) -> list[Axes]:
    """Add so many axes, in rows of `across`. They may share scales, as in `sharex=True`."""
    grid = figure.subplots(-(-count // across), across, squeeze=False, **shared)
    for spare in range(count, grid.size):
        grid.flat[spare].remove()
        grid.flat[spare - across].tick_params(labelbottom=True)
    return list(grid.flat[:count])


def footnote(figure: Figure, text: str, size: float = 8) -> None:
    figure.supxlabel(text, size=size, color=MUTED, x=0.01, ha="left")


def marked(figure: Figure, simulated: bool) -> Figure:
    """Head a figure with "Simulated data" if it shows any, above the title that it may have."""
    if simulated:
        heading = f"Simulated data\n{figure.get_suptitle()}".strip()
        figure.set_figheight(figure.get_figheight() + 0.25)
        with mpl.rc_context(_style()):
            figure.suptitle(heading, x=0.01, ha="left")
    return figure


def as_percent(axes: Axes, which: str = "y") -> None:
    """Label the "x", "y" or "xy" axes, which hold proportions, as percentages."""
    for name in which:
        getattr(axes, f"{name}axis").set_major_formatter(PercentFormatter(1))
