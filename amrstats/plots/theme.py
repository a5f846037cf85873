"""The one look of every figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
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


class ThemedFigure(Figure):
    """A figure outside pyplot's registry, so that drawing many leaks no memory."""

    def savefig(self, *args: Any, **options: Any) -> None:
        options.setdefault("dpi", 200)
        # Ticks are made while drawing, and take their style then.
        with mpl.rc_context(_STYLE | _SAVING):
            super().savefig(*args, **options)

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
    with mpl.rc_context(_STYLE):
        yield ThemedFigure(figsize=(width, height), layout="constrained")


def marked(figure: Figure, simulated: bool) -> Figure:
    """Head a figure with "Simulated data" if it shows any, above the title that it may have."""
    if simulated:
        heading = f"Simulated data\n{figure.get_suptitle()}".strip()
        figure.set_figheight(figure.get_figheight() + 0.25)
        with mpl.rc_context(_STYLE):
            figure.suptitle(heading, x=0.01, ha="left")
    return figure


def as_percent(axes: Axes, which: str = "y") -> None:
    """Label the "x", "y" or "xy" axes, which hold proportions, as percentages."""
    for name in which:
        getattr(axes, f"{name}axis").set_major_formatter(PercentFormatter(1))
