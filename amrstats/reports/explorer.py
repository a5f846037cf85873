"""A report's interactive map, with a page for each country."""

import zlib
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, as_resistant_of_tested, first_rows
from amrstats.errors import InputError
from amrstats.plots import map_figure
from amrstats.plots.atlas import VIEWS, Box, world
from amrstats.plots.maps import WIDTH_LABEL, WORLD_CREDIT, interval_widths, kinds_of
from amrstats.plots.scales import NO_DATA, PROPORTIONS, WIDTHS, ColourScale
from amrstats.reference.countries import country_codes, country_table
from amrstats.reference.vocabulary import packaged_rows
from amrstats.reports.names import alphabetical, file_names
from amrstats.reports.page import Section
from amrstats.tables.notes import is_simulated

_KM_PER_UNIT = 4
_CHOOSER = "Pathogen and antibiotic"


def add_explorer(
    section: Section,
    frame: pd.DataFrame,
    *,
    cautions: Mapping[str, str] | None = None,
    years: Mapping[str, int] | None = None,
    aliases: Mapping[str, list[str]] | None = None,
    first: str | None = None,
) -> None:
    """Add a world map that the reader recolours, and under it a page for each country.

    A report takes one. `report.html#KEN` opens Kenya's page.

    Parameters
    ----------
    section : Section
    frame : pandas.DataFrame
        A row for each `layer` (a title, listed in order of first appearance), `iso3` and `year`,
        with the proportions `estimate`, `lower` and `upper`. It may also have `source`,
        `extrapolated`, `trust`, `caution`, `tested` and `resistant`.
    cautions : dict, optional
        A line to show above some layers.
    years : dict, optional
        The year at which each layer opens. By default, its last measured one.
    aliases : dict, optional
        Other names by which the table's search finds each layer.
    first : str, optional
        The layer to open with.
    """
    layer, layers = pd.factorize(frame["layer"].astype(str))
    codes = country_codes(frame["iso3"])
    names = country_table()["country"]
    places = sorted(codes.unique(), key=lambda code: alphabetical(names[code]))
    caution, reasons = pd.factorize(frame.reindex(columns=["caution"])["caution"])
    rows = _rows(frame, layer, pd.Index(places).get_indexer(codes), caution)
    other_names = {code: [code, names[code]] for code in places}
    for row in packaged_rows("country_names.csv"):
        # Of two letters, most codes would be the beginning of another country's name.
        if row["iso3"] in other_names and (len(row["name"]) > 2 or row["name"] in ("UK", "US")):
            other_names[row["iso3"]].append(row["name"])

    atlas = world()
    per_point = (atlas.box[2] - atlas.box[0]) / map_figure.MAP_POINTS
    drawn = [code for code in places if code in atlas.rings]
    markers = atlas.markers(drawn, map_figure.MARKER_POINTS * per_point)
    views = {name: atlas.around(keys) if keys else atlas.box for name, keys in VIEWS.items()}
    data = {
        "columns": list(rows),
        "packed": _packed(rows),
        "layers": [
            {
                "title": title,
                "slug": slug,
                "caution": (cautions or {}).get(title, ""),
                "opening": (years or {}).get(title),
                "aliases": (aliases or {}).get(title, []),
            }
            for title, slug in zip(layers, file_names(layers), strict=True)
        ],
        "places": places,
        "aliases": list(other_names.values()),
        "cautions": list(map(str, reasons)),
        "names": {code: names.get(code, code) for code in [*atlas.centres, *places]},
        "scales": {
            "level": _legend(PROPORTIONS, "Resistant isolates (%)"),
            "width": _legend(WIDTHS, f"{WIDTH_LABEL} (percentage points)"),
        },
    }
    section.template(
        "amrstats.reports",
        "explorer.html",
        data=data,
        first=first,
        chooser=_CHOOSER,
        simulated=is_simulated(frame),
        land={code: _path(rings) for code, rings in atlas.rings.items() if rings},
        markers={code: _units(centre).tolist() for code, centre in markers.items()},
        views={name: _view_box(box) for name, box in views.items()},
        look=map_figure,
        no_data=NO_DATA,
        credit=WORLD_CREDIT,
    )


def add_explorer_table(section: Section, total: int) -> None:
    """Add a table of the `total` rows that the report's map holds, without storing them again."""
    titles = {"Country": 0, _CHOOSER: 0, "Year": 1, "Resistant (interval)": 1, "Trust": 0}
    columns = [{"title": title, "number": number} for title, number in titles.items()]
    context = {"caption": "", "columns": columns, "rows": [], "total": total, "from_map": True}
    section.template("amrstats.reports", "table.html", **context)


def _rows(
    frame: pd.DataFrame, layer: np.ndarray, place: np.ndarray, caution: np.ndarray
) -> pd.DataFrame:
    """Return whole numbers in order of layer, place and year, with -1 for missing."""
    rows = pd.DataFrame({"layer": layer, "place": place, "year": as_numbers(frame["year"])})
    bad = (rows.duplicated() | rows["year"].isna()).to_numpy()
    if bad.any():
        raise InputError(
            "The map takes one row for each layer, country and year; found a repeat or no year "
            f"in {first_rows(frame['iso3'][bad])}. Name the specimen in the layer, if it differs."
        )
    for name in ["estimate", "lower", "upper"]:
        shares = as_numbers(frame[name])
        if (bad := (shares < 0) | (shares > 1)).any():
            raise InputError(
                f"Column {name!r} must hold proportions from 0 to 1; found "
                f"{first_rows(frame[name][bad])}. Divide percentages by 100."
            )
        # Cut, not rounded: rounding again to one decimal of a percent is then exact.
        rows[name] = np.floor(shares * 10_000 + 1e-8)
    rows["level"] = PROPORTIONS.classes(as_numbers(frame["estimate"]))
    rows["width"] = WIDTHS.classes(interval_widths(frame))
    rows["kind"], rows["caution"] = kinds_of(frame), caution
    rows["beyond"] = kinds_of(frame.filter(["source", "extrapolated"])) == map_figure.EXTRAPOLATED
    counts = frame.reindex(columns=["resistant", "tested"])
    rows["resistant"], rows["tested"] = as_resistant_of_tested(
        counts["resistant"], counts["tested"]
    )
    return rows.fillna(-1).sort_values(["layer", "place", "year"])


def _packed(rows: pd.DataFrame) -> str:
    """Deflate each row's step from the one before, a byte plane at a time: most are zeros."""
    steps = np.diff(rows.to_numpy(dtype=np.int64).T.ravel(), prepend=0).astype("<i4")
    planes = ((steps << 1) ^ (steps >> 31)).astype("<i4").view(np.uint8).reshape(-1, 4).T
    return b64encode(zlib.compress(planes.tobytes(), 4)).decode()


def _legend(scale: ColourScale, title: str) -> dict[str, Any]:
    return {"title": title, "colours": scale.colours, "inks": scale.inks, "labels": scale.labels}


def _units(km: np.ndarray) -> np.ndarray:
    return np.rint(km * [1, -1] / _KM_PER_UNIT).astype(int)


def _path(rings: list[np.ndarray]) -> str:
    parts = []
    for points in map(_units, rings):
        steps = " ".join(map(str, np.diff(points[:-1], axis=0).ravel().tolist()))
        parts.append(f"M{points[0, 0]} {points[0, 1]}l{steps}z")
    return "".join(parts).replace(" -", "-")


def _view_box(box: Box) -> str:
    (left, bottom), (right, top) = _units(np.reshape(box, (2, 2)))
    return f"{left} {top} {right - left} {bottom - top}"
