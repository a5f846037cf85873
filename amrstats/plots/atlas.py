"""The shapes under a map: the packaged world, or the user's own boundaries."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, listed
from amrstats.errors import InputError
from amrstats.reference.countries import match_countries
from amrstats.reference.geography import centroids, outlines

Box = tuple[float, float, float, float]  # left, bottom, right, top
Rings = list[np.ndarray]
#: Parts of the world. Each is the smallest that holds these countries.
VIEWS = {
    "World": [],
    "Africa": ["CPV", "TUN", "ZAF", "MUS"],
    "Asia": ["TUR", "KAZ", "JPN", "IDN"],
    "Europe": ["ISL", "PRT", "NOR", "CYP", "GEO"],
    "Middle East": ["EGY", "TUR", "AFG", "YEM"],
    "Caribbean": ["GTM", "BHS", "BRB", "PAN"],
    "South America": ["ECU", "VEN", "BRA", "CHL"],
    "Oceania": ["AUS", "NZL", "WSM", "MNP"],
}


@dataclass(frozen=True, eq=False)
class Atlas:
    """Places on an equal-area plane. Land that belongs to no place has the key ""."""

    rings: dict[str, Rings]
    centres: dict[str, np.ndarray]

    @cached_property
    def areas(self) -> dict[str, np.ndarray]:
        """The area of each ring of each place."""
        return {
            key: np.array([abs(r[:-1, 0] @ r[1:, 1] - r[1:, 0] @ r[:-1, 1]) / 2 for r in rings])
            for key, rings in self.rings.items()
        }

    @cached_property
    def box(self) -> Box:
        shapes = [ring for rings in self.rings.values() for ring in rings]
        return _padded(np.vstack([*shapes, *self.centres.values()]), 0.012, 0)

    def around(self, keys: Iterable[str]) -> Box:
        """Return the bounds of some places without their far islets, and a little beyond."""
        points = np.vstack([shape for key in keys for shape in self._mainland(key)])
        return _padded(points, 0.05, 0.01 * (self.box[2] - self.box[0]))

    def markers(self, keys: Iterable[str], radius: float) -> dict[str, np.ndarray]:
        """Return where to mark those places that are too small to see, clear of one another."""
        small = [key for key in keys if self.areas[key].max(initial=0) < 0.6 * radius**2]
        points = np.array([self.centres[key] for key in small], dtype=float).reshape(-1, 2)
        if len(small) <= _MOST_MOVED:
            points = _spread(points, 2.15 * radius)
        return dict(zip(small, points, strict=True))

    def _mainland(self, key: str) -> Rings:
        areas = self.areas[key]
        large = [r for r, a in zip(self.rings[key], areas, strict=True) if a > areas.max() / 4]
        return [self.centres[key], *large]


# Beyond this many markers, moving them apart would only scramble the map.
_MOST_MOVED = 300


def _padded(points: np.ndarray, share: float, least: float) -> Box:
    low, high = points.min(axis=0), points.max(axis=0)
    pad = max(share * (high - low).max(), least)
    return low[0] - pad, low[1] - pad, high[0] + pad, high[1] + pad


def _spread(points: np.ndarray, distance: float) -> np.ndarray:
    turn = np.arange(len(points))  # a nudge that parts points which coincide
    places = points @ [1, 1j] + 1e-3 * distance * np.exp(1j * turn)
    for _ in range(40):
        apart = places[:, None] - places
        gaps = np.abs(apart) + distance * np.eye(len(places))
        overlap = np.maximum(distance - gaps, 0)
        if overlap.max(initial=0) < 0.03 * distance:
            break
        places = places + 0.45 * (apart * overlap / gaps).sum(axis=1)
    return np.column_stack([places.real, places.imag])


@cache
def world() -> Atlas:
    points, centres = outlines(), centroids()
    starts = np.flatnonzero(np.diff(points["ring"], prepend=-1))
    shapes = np.split(points[["x", "y"]].to_numpy(dtype=float), starts[1:])
    rings: dict[str, Rings] = {key: [] for key in [*centres.index, ""]}
    for key, ring in zip(points["iso3"].iloc[starts], shapes, strict=True):
        rings[key].append(ring)
    middles = centres[["x", "y"]].to_numpy(dtype=float)
    return Atlas(rings, dict(zip(centres.index, middles, strict=True)))


def place_keys(labels: pd.Series) -> pd.Series:
    """Return what joins rows to the user's boundaries: a country's code, or else the label."""
    text = labels.astype("string").str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    # Natural Earth writes -99 for "no code", in France and Norway among others.
    text = text.mask(text.isin(["-99", "-099", ""]))
    return match_countries(text).astype("string").fillna(text.str.casefold())


def own_atlas(boundaries: Any, key: str | None, wanted: pd.Series) -> Atlas:
    """Project a GeoDataFrame or a file of polygons, keyed to match the `wanted` place keys."""
    import shapely

    shapes = _read(boundaries)
    keys = _feature_keys(pd.DataFrame(shapes.drop(columns=shapes.geometry.name)), key, wanted)
    flat = _equal_area(shapes.geometry.explode())
    parts, places = flat.to_numpy(), keys[flat.index].fillna("").to_numpy(dtype=object)
    # Holes must run against their shells, or they would be filled.
    loops, part_of_loop = shapely.get_rings(shapely.normalize(parts), return_index=True)
    points, loop_of_point = shapely.get_coordinates(loops, return_index=True)
    # Detail far finer than print can show would only slow the drawing and swell the file.
    # Taken as lines, the rings need no repair, and none vanishes.
    lines = shapely.linestrings(points, indices=loop_of_point)
    lines = shapely.simplify(lines, np.ptp(points[:, 0]) / 20_000, preserve_topology=False)
    starts = shapely.get_num_coordinates(lines).cumsum()[:-1]
    rings: dict[str, Rings] = {place: [] for place in sorted(places)}
    for part, ring in zip(
        part_of_loop, np.split(shapely.get_coordinates(lines), starts), strict=True
    ):
        rings[places[part]].append(ring)
    largest = pd.Series(shapely.area(parts)).groupby(places).idxmax()
    centres = shapely.get_coordinates(shapely.point_on_surface(parts[largest]))
    return Atlas(rings, dict(zip(largest.index, centres, strict=True)))


def _equal_area(polygons: Any) -> Any:
    import shapely

    degrees = polygons.to_crs(4326)
    # A ring that leaps from 180° to -180° would smear across the map, unless it circles a pole.
    box = degrees.bounds
    leaps = ((box["maxx"] - box["minx"] > 350) & (box["miny"] > -60)).to_numpy()
    shapes = degrees.to_numpy().copy()
    shapes[leaps] = shapely.transform(shapes[leaps], lambda xy: xy + [360, 0] * (xy < 0))
    longitude, latitude = shapely.get_coordinates(shapes).T
    # Counted from 0° to 360°, the longitudes of Fiji or New Zealand lie together.
    longitude = min(longitude, longitude % 360, key=np.ptp)
    lon, lat = ((axis.min() + axis.max()) / 2 for axis in (longitude, latitude))
    local = f"+proj=laea +lon_0={lon} +lat_0={lat}"
    projection = "+proj=eqearth +over" if np.ptp(longitude) > 150 else local
    joined = type(degrees)(shapes, degrees.index, crs="+proj=longlat +over +datum=WGS84")
    return joined.to_crs(f"{projection} +datum=WGS84")


def _read(boundaries: Any) -> Any:
    import geopandas as gpd

    if isinstance(boundaries, str | os.PathLike):
        file = Path(boundaries).expanduser()
        if not file.exists():
            raise InputError(f"There is no file {file}. Check the path of the boundaries.")
        try:
            boundaries = gpd.read_file(file)
        except RuntimeError as error:  # the base of pyogrio's errors
            raise InputError(
                f"{file} cannot be read as boundaries ({error}). Give a shapefile, a GeoPackage "
                "or GeoJSON."
            ) from error
    if not isinstance(boundaries, gpd.GeoDataFrame) or boundaries.active_geometry_name is None:
        raise InputError("boundaries must be a GeoDataFrame of polygons, or a file that holds one.")
    shapes = boundaries[~boundaries.is_empty & ~boundaries.geometry.isna()]
    if shapes.empty or not shapes.geom_type.isin(["Polygon", "MultiPolygon"]).all():
        found = listed(shapes.geom_type.unique()) or "no shapes"
        raise InputError(f"The boundaries must all be polygons; found {found}. Keep only those.")
    if shapes.crs is None:
        if (np.abs(shapes.total_bounds) > [180.01, 90.01, 180.01, 90.01]).any():
            raise InputError(
                "The boundaries are not in degrees, and do not name their coordinate system. "
                "Give it with .set_crs(); a shapefile needs its .prj file beside it."
            )
        shapes = shapes.set_crs(4326)
    return shapes.reset_index(drop=shapes.index.name in [None, *shapes.columns])


def _feature_keys(attributes: pd.DataFrame, key: str | None, wanted: pd.Series) -> pd.Series:
    if key is not None:
        check_columns(attributes, key, what="The boundaries")
    columns = {name: place_keys(values) for name, values in attributes.items()}
    # Of equal matches, the finest column wins: a sovereign's code would paint its territories.
    merit = {name: (wanted.isin(keys).sum(), keys.nunique()) for name, keys in columns.items()}
    ranked = sorted(columns, key=merit.__getitem__, reverse=True)
    if key is None:
        if not ranked or merit[ranked[0]][0] == 0:
            raise InputError(
                f"No column of the boundaries holds places such as {listed(wanted, 3)}. Their "
                f"columns are {listed(attributes.columns)}: name the right one with key=."
            )
        best = [name for name in ranked if merit[name] == merit[ranked[0]]]
        shown = [columns[name].where(columns[name].isin(wanted), "") for name in best]
        if not all(keys.equals(shown[0]) for keys in shown):
            raise InputError(
                f"Columns {listed(best)} of the boundaries all match the places, but in "
                "different ways. Name the right one with key=."
            )
    keys = columns[ranked[0] if key is None else key]
    # A feature with no key may still name its country, unless another feature is that country.
    for name in ranked:
        codes = columns[name]
        keys = keys.fillna(codes.where(codes.isin(centroids().index) & ~codes.isin(keys.dropna())))
    return keys
