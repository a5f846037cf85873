"""The classes and colours of a map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.ticker import MaxNLocator

from amrstats.errors import InputError

NO_DATA = "#d8dadd"
# Each ramp darkens steadily, so its order survives colour blindness and a grey print.
_WARM = (
    "#fff6c9", "#fee393", "#fdc463", "#fb9d49", "#f07139", "#d7453c", "#ad234c", "#781558",
    "#3f0f4d",
)  # fmt: skip
_COOL = (
    "#f3fbdf", "#d5f0c6", "#ace1bf", "#7dcec3", "#52b5c9", "#3896c2", "#3074b3", "#2d4f9b",
    "#1f2868",
)  # fmt: skip
_BELOW, _ABOVE = ("#b9dcf5", "#4f97cc", "#123f7a"), ("#fee3b0", "#ee8a42", "#87290c")
MOST_CLASSES = 12


@dataclass(frozen=True)
class ColourScale:
    """Classes that each include their lower break; the last includes its upper one too."""

    breaks: tuple[float, ...]
    colours: tuple[str, ...]
    percent: bool

    def classes(self, values: np.ndarray) -> np.ndarray:
        """Return each value's class, and -1 where it is missing."""
        # A width of 0.3 - 0.1 belongs with 0.2, although the float is a hair smaller.
        inner = np.array(self.breaks[1:-1])
        found = np.searchsorted(inner - 1e-12 * np.abs(inner), values, side="right")
        return np.where(np.isnan(values), -1, found)

    @property
    def labels(self) -> list[str]:
        return [_short(100 * edge if self.percent else edge) for edge in self.breaks]

    @cached_property
    def inks(self) -> list[str]:
        """The colour of hatching on each class: dark on pale fills, pale on dark ones."""
        fills = np.array([to_rgb(colour) for colour in self.colours])
        pale = fills @ [0.3, 0.59, 0.11] > 0.55
        return ["#5c5650" if light else "#ececec" for light in pale]


# Fixed, so that a colour means the same on every map, and finest where resistance is rare.
PROPORTIONS = ColourScale((0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1), _WARM, percent=True)
WIDTHS = ColourScale((0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1), _COOL, percent=True)


def choose_scale(
    values: np.ndarray, *, percent: bool, width: bool, breaks: Sequence[float] | None = None
) -> ColourScale:
    """Return the fixed scale for proportions, or one fitted to other values or given breaks."""
    values = values[~np.isnan(values)]
    if breaks is not None:
        edges = _checked(breaks, values)
    elif percent and ((values >= 0) & (values <= 1)).all():
        return WIDTHS if width else PROPORTIONS
    else:
        edges = _round_breaks(values if values.size else np.zeros(1))
    count = len(edges) - 1
    if edges[0] < 0 < edges[-1]:
        # Equally far from zero is equally dark, and no class is as grey as missing data.
        below = int((edges[1:] + edges[:-1] < 0).sum())
        steps = max(below, count - below)
        colours = _shades(_BELOW, steps)[:below][::-1] + _shades(_ABOVE, steps)[: count - below]
    else:
        colours = _shades(_COOL if width else _WARM, count)
    return ColourScale(tuple(edges.tolist()), colours, percent)


def _shades(ramp: Sequence[str], count: int) -> tuple[str, ...]:
    blend = LinearSegmentedColormap.from_list("ramp", ramp)
    return tuple(to_hex(colour) for colour in blend(np.linspace(0, 1, count)))


def _round_breaks(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    if low == high:
        return np.array(sorted([0.0, low or 1.0]))
    if low >= 0 and np.median(values) < high / 10:
        # Counts and populations: even steps would put nearly every place in the first class.
        least = np.quantile(values[values > 0], 0.1)
        powers = 10.0 ** np.arange(np.floor(np.log10(least)), np.ceil(np.log10(high)) + 1)
        for steps in [(1, 2, 5), (1, 3), (1,)]:
            ladder = np.outer(powers, steps).ravel()
            ladder = ladder[np.searchsorted(ladder, least) : np.searchsorted(ladder, high) + 1]
            if len(ladder) <= 9:
                break
        return np.array([0, *ladder[-9:]])
    edges = np.asarray(MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    return np.array([float(f"{edge:.12g}") for edge in edges])


def _checked(breaks: Sequence[float], values: np.ndarray) -> np.ndarray:
    try:
        edges = np.array(breaks, dtype=float)
    except (TypeError, ValueError):
        edges = np.array([])
    sized = edges.ndim == 1 and 2 <= edges.size <= MOST_CLASSES + 1
    if not (sized and np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise InputError(
            f"breaks must be 2 to {MOST_CLASSES + 1} rising numbers, as in [0, 0.05, 0.25, 1]."
        )
    if ((values < edges[0]) | (values > edges[-1])).any():
        raise InputError(
            f"The values run from {values.min():g} to {values.max():g}, outside the breaks "
            f"({edges[0]:g} to {edges[-1]:g}). Widen the first or the last break."
        )
    if values.size and values.max() <= 1 < edges[1]:
        raise InputError("Every value lies in the first class. Give 5% as 0.05 in the breaks.")
    return edges


def _short(number: float) -> str:
    for size, suffix in [(1e9, "bn"), (1e6, "M"), (1e4, "k")]:
        if abs(number) >= size:
            return f"{number / (1e3 if suffix == 'k' else size):g}{suffix}".replace("-", "−")
    return f"{number + 0:g}".replace("-", "−")
