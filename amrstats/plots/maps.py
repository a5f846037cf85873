"""Choropleth maps, one at a time or by the hundred."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from amrstats.checks import as_numbers, check_choice, check_columns, first_rows, listed
from amrstats.errors import InputError, warn
from amrstats.plots.atlas import VIEWS, Atlas, own_atlas, place_keys, world
from amrstats.plots.map_figure import (
    ESTIMATED,
    EXTRAPOLATED,
    GRADES,
    KINDS,
    MEASURED,
    PLAIN,
    Content,
    Legend,
    MapFigure,
    MapLayout,
    wrapped,
)
from amrstats.plots.scales import choose_scale
from amrstats.reference.countries import country_codes
from amrstats.storage import PathLike, atomic_path
from amrstats.tables.notes import is_simulated

WORLD_CREDIT = (
    "Equal-area projection; circles mark small states. Boundaries (Natural Earth, Visionscarto) "
    "imply no view on any territory's status."
)
WIDTH_LABEL = "Width of the interval"


def choropleth(
    frame: pd.DataFrame,
    value: str,
    *,
    country: str = "iso3",
    show: str = "value",
    title: str = "",
    subtitle: str = "",
    caution: str = "",
    credit: str = "",
    label: str | None = None,
    percent: bool | None = None,
    breaks: Sequence[float] | None = None,
    zoom: bool | str = False,
    simulated: bool = False,
    boundaries: Any = None,
    key: str | None = None,
) -> Figure:
    """Draw an equal-area map with a colour-blind-safe scale, as wide as a journal's page.

    Parameters
    ----------
    frame : pandas.DataFrame
        One row per place. If it has a column `source`, "measured" places are solid with a dark
        border and "estimated" ones hatched. Where a column `extrapolated` is true, they are
        dotted. The grades of a column `trust` take the place of both. Places with no row or a
        missing value are grey.
    value : str
        The column of numbers to colour by.
    country : str, default "iso3"
        The column of country names or codes, or of the places in `boundaries`.
    show : {"value", "width", "both"}, default "value"
        "width" maps the interval's width, from the columns `lower` and `upper`; "both" puts
        that map under the values.
    title, subtitle, caution, credit : str, optional
        Three lines above the map and one below it. Long ones wrap.
    label : str, optional
        The legend's title for the values. By default, the column's name.
    percent : bool, optional
        Whether the values are proportions, shown as percentages. By default they are if they
        all lie from 0 to 1. Proportions have one fixed scale, so that maps can be compared.
    breaks : sequence of float, optional
        The edges of the classes, in the units of `value`. A class includes its lower edge.
    zoom : bool or str, default False
        Show only the part of the map that has values, or a part of the world such as "Africa".
    simulated : bool, default False
        Write "simulated data" across the map. So does a true `frame.attrs["simulated"]`.
    boundaries : geopandas.GeoDataFrame or path, optional
        Polygons to draw in place of the packaged world.
    key : str, optional
        The column of `boundaries` that matches `country`. By default, the one that matches best.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with `.savefig("map.pdf")`, or as PNG or SVG.

    Examples
    --------
    >>> shares = pd.DataFrame({"country": ["Malta", "Kenya"], "resistant": [0.0, 0.42]})
    >>> figure = amr.choropleth(shares, "resistant", country="country", title="Invented shares")
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['No data']
    """
    layout, content = _plan(
        frame, value, country=country, show=show, title=title, subtitle=subtitle, caution=caution,
        credit=credit, label=label, percent=percent, breaks=breaks, zoom=zoom,
        simulated=simulated, boundaries=boundaries, key=key,
    )  # fmt: skip
    page = MapFigure(layout)
    page.fill(content)
    return page.figure


class MapWriter:
    """Writes many maps, by recolouring the figures that it has already laid out.

    Examples
    --------
    >>> writer = MapWriter()
    >>> shares = pd.DataFrame({"iso3": ["MLT"], "estimate": [0.3]})
    >>> writer.write(getfixture("tmp_path") / "map.png", shares, "estimate", title="Invented")
    """

    def __init__(self, dpi: int = 200) -> None:
        self._dpi = dpi
        self._page = lru_cache(maxsize=8)(MapFigure)

    def write(self, path: PathLike, frame: pd.DataFrame, value: str, **options: Any) -> None:
        """Write `choropleth(frame, value, **options)` as PNG, SVG or PDF, by the path's suffix."""
        suffix = Path(path).suffix.lower()
        check_choice("The map's suffix", suffix, [".png", ".svg", ".pdf"])
        defaults = choropleth.__kwdefaults__ or {}
        layout, content = _plan(frame, value, **(defaults | options))
        page = self._page(layout)
        page.fill(content)
        with atomic_path(path) as draft:
            if suffix == ".png":
                image = _with_palette(page.pixels(self._dpi))
                image.save(draft, compress_level=3, dpi=(self._dpi, self._dpi))
            else:
                page.figure.savefig(draft)


def _with_palette(pixels: np.ndarray) -> Image.Image:
    """A map has few colours: with a palette its file is smaller and quicker to write."""
    image = Image.fromarray(pixels).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    # Each entry is an average, which would tint the white page.
    palette = np.array(image.getpalette(), dtype=np.uint8).reshape(-1, 3)
    palette[np.asarray(image)[0, 0]] = 255
    image.putpalette(palette.tobytes())
    return image


def _plan(
    frame: pd.DataFrame,
    value: str,
    *,
    country: str,
    show: str,
    label: str | None,
    percent: bool | None,
    breaks: Sequence[float] | None,
    zoom: bool | str,
    simulated: bool,
    boundaries: Any,
    key: str | None,
    **texts: str,
) -> tuple[MapLayout, Content]:
    check_columns(frame, country, value)
    check_choice("show", show, ["value", "width", "both"])
    atlas, places = _locate(frame[country], boundaries, key)
    values = as_numbers(frame[value])
    if percent is None:
        percent = not ((values < 0) | (values > 1)).any()
    kinds = kinds_of(frame)

    panels, looks = [], []
    for part in ["value", "width"] if show == "both" else [show]:
        width = part == "width"
        numbers = interval_widths(frame) if width else values
        scale = choose_scale(
            numbers, percent=percent, width=width, breaks=None if width else breaks
        )
        drawn = ~np.isnan(numbers) & (places != "")
        shown = tuple(kind for kind in KINDS if kind in kinds[drawn])
        panels.append(Legend(scale, _label(value, label, percent, width), shown))
        pairs = zip(scale.classes(numbers)[drawn].tolist(), kinds[drawn].tolist(), strict=True)
        looks.append(dict(zip(places[drawn], pairs, strict=True)))

    if boundaries is None:
        texts["credit"] = f"{texts['credit'] or ''}\n{WORLD_CREDIT}"
    lines, shown_places = wrapped(**texts), list(looks[0]) if zoom else []
    if isinstance(zoom, str):
        check_choice("zoom", zoom, VIEWS if boundaries is None else [True, False])
        shown_places = VIEWS[zoom]
    layout = MapLayout(
        atlas,
        atlas.around(shown_places) if shown_places else atlas.box,
        tuple(sorted(places[places != ""])),
        tuple(panels),
        tuple(len(text) for text in lines.values()),
        simulated or is_simulated(frame),
    )
    return layout, Content(lines, looks)


def kinds_of(frame: pd.DataFrame) -> np.ndarray:
    """Return how each row's value is known, by `trust`, or by `source` and `extrapolated`."""
    if "trust" in frame:
        check_columns(frame, "trust")
        grade = pd.Index([name.lower() for name in GRADES.values()]).get_indexer(frame["trust"])
        # In other tables, a trust is a group of hospitals.
        if (grade >= 0).any() and ((grade >= 0) | frame["trust"].isna()).all():
            return np.array([*GRADES, PLAIN])[grade]
    kinds = np.full(len(frame), PLAIN)
    if "source" in frame:
        check_columns(frame, "source")
        codes, labels = pd.factorize(frame["source"])
        known = {"measured": MEASURED, "estimated": ESTIMATED}
        found = [known.get(str(label).strip().casefold(), PLAIN) for label in labels]
        kinds = np.array([*found, PLAIN])[codes]
        # A column that has neither word says something else, such as which study a row is from.
        strange = (kinds == PLAIN) & (codes >= 0)
        if kinds.any() and strange.any():
            raise InputError(
                "Column 'source' must be 'measured' or 'estimated'; found "
                f"{first_rows(frame['source'][strange])}. Correct these, or rename the column."
            )
    if "extrapolated" in frame:
        check_columns(frame, "extrapolated")
        flags = frame["extrapolated"]
        strange = flags.notna() & ~flags.isin([True, False])
        if strange.any():
            raise InputError(
                f"Column 'extrapolated' must be True or False; found {first_rows(flags[strange])}. "
                "Correct these, or rename the column."
            )
        kinds[flags.isin([True]).to_numpy(dtype=bool) & (kinds != MEASURED)] = EXTRAPOLATED
    return kinds


def _locate(labels: pd.Series, boundaries: Any, key: str | None) -> tuple[Atlas, np.ndarray]:
    """Return the atlas and each row's place in it, which is "" if it has none."""
    if boundaries is None:
        keyless = labels.astype(str).isin(["-99", "-99.0"]).to_numpy()
        keys = np.full(len(labels), "", dtype=object)
        keys[~keyless] = country_codes(labels[~keyless]).to_numpy(dtype=object)
        atlas = world()
    else:
        wanted = place_keys(labels)
        keys = wanted.fillna("").to_numpy(dtype=object)
        atlas = own_atlas(boundaries, key, wanted.dropna())
    repeated = pd.Series(keys).duplicated(keep=False).to_numpy() & (keys != "")
    if repeated.any():
        first = labels[keys == keys[repeated][0]]
        raise InputError(
            f"A map takes one row for each place, but column {labels.name!r} repeats some: "
            f"{first_rows(first)}. Keep one pathogen, antibiotic and year, or combine the rows."
        )
    absent = np.array([not place or place not in atlas.rings for place in keys], dtype=bool)
    if absent.any():
        warn(f"Not drawn, as the map has no such place: {listed(labels[absent], 10)}.")
    return atlas, np.where(absent, "", keys)


def interval_widths(frame: pd.DataFrame) -> np.ndarray:
    check_columns(frame, "lower", "upper", what="For a map of the interval's width, the data")
    widths = as_numbers(frame["upper"]) - as_numbers(frame["lower"])
    if (widths < 0).any():
        raise InputError(
            f"Column 'lower' exceeds 'upper' in {first_rows(frame['lower'][widths < 0])}. Check "
            "that the two columns are not swapped."
        )
    return widths


def _label(value: str, label: str | None, percent: bool, width: bool) -> str:
    if width:
        return f"{WIDTH_LABEL} (percentage points)" if percent else WIDTH_LABEL
    if label is None:
        label = str(value).replace("_", " ")
        label = label[:1].upper() + label[1:]
    return f"{label} (%)" if percent and "%" not in label else label
