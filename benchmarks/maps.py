"""Maps, reports and the CSV writer: the cases of everything.py."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.figure import Figure
from scipy.special import expit
from timing import Case, Prepared

import amrstats as amr
from amrstats.plots.atlas import world
from amrstats.plots.maps import MapWriter
from amrstats.reference.countries import country_table
from amrstats.reports.csv import write_csv


def simulated(layers, rng, years=1):
    levels = {
        "layer": [f"Pair {i}" for i in range(layers)],
        "iso3": country_table().query("economy").index,
        "year": range(2000, 2000 + years),
    }
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    logit, kind = rng.normal(-1.5, 1.3, len(frame)), rng.integers(0, 3, len(frame))
    tested = np.where(kind == 0, rng.integers(30, 9000, len(frame)), np.nan)
    return frame.assign(
        estimate=expit(logit),
        lower=expit(logit - 0.2 - kind / 2),
        upper=expit(logit + 0.2 + kind / 2),
        source=np.where(kind == 0, "measured", "estimated"),
        extrapolated=kind == 2,
        tested=tested,
        resistant=np.rint(tested * expit(logit)),
    )


def one_map(_, rng):
    return simulated(1, rng)


def plain_map(_, rng):
    return simulated(1, rng)[["iso3", "estimate"]]


def many_maps(count, rng):
    return [rows for _, rows in simulated(count, rng).groupby("layer")]


def districts(count, rng):
    """Rows, and boundaries of about 120 points each."""
    points = shapely.multipoints(rng.uniform([20, -10], [40, 10], (count, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(points))
    cells = shapely.intersection(cells, shapely.box(20, -10, 40, 10))
    rings = shapely.segmentize(cells, shapely.length(cells) / 120)
    wavy = shapely.transform(rings, lambda xy: xy + np.sin(xy[:, ::-1] * count**0.5) / count**0.5)
    names = pd.DataFrame({"iso3": [f"District {k}" for k in range(count)]})
    return names.assign(estimate=rng.random(count)), gpd.GeoDataFrame(
        names, geometry=wavy, crs=4326
    )


def with_land(rows):
    shapes = {k: shapely.MultiPolygon(map(shapely.Polygon, r)) for k, r in world().rings.items()}
    land = gpd.GeoDataFrame({"iso3": list(shapes)}, geometry=list(shapes.values()))
    return rows, land[~land.is_empty]


def geopandas(rows, land, path="map.png", height=4.3):
    figure = Figure(figsize=(7.2, height))
    joined = land.merge(rows, how="left")
    joined.plot("estimate", ax=figure.subplots(), legend=True, edgecolor="k", linewidth=0.2)
    figure.savefig(path, dpi=200)


def world_map(what, make, path):
    return Case(
        f"`choropleth`, {what}", 217, "economies", make,
        lambda rows: amr.choropleth(rows, "estimate").savefig(path),
        {"geopandas": Prepared(with_land, lambda x: geopandas(*x, path))}, scales=(1,),
    )  # fmt: skip


def recoloured(maps):
    writer = MapWriter()
    for rows in maps:
        writer.write("map.png", rows, "estimate", title=rows["layer"].iloc[0])


def own_map(given):
    amr.choropleth(given[0], "estimate", boundaries=given[1]).savefig("map.png")


CASES = [
    world_map("PNG", plain_map, "map.png"),
    world_map("PNG with textures", one_map, "map.png"),
    world_map("PDF with textures", one_map, "map.pdf"),
    world_map("SVG with textures", one_map, "map.svg"),
    Case("`choropleth`, PNG of own boundaries", 300, "districts", districts, own_map,
         {"geopandas": lambda x: geopandas(x[0], x[1].to_crs(8857), height=5.4)}),
    Case("The PNGs of `amrstats estimate`, with textures", 10, "maps", many_maps, recoloured,
         {"geopandas": Prepared(with_land, lambda x: [geopandas(rows, x[1]) for rows in x[0]])}),
    Case("The commands' CSV writer, 5,425 rows a pair", 10, "pairs", partial(simulated, years=25),
         lambda rows: write_csv(rows, "a.csv"),
         {"pandas": lambda rows: rows.to_csv("a.csv", index=False)}),
]  # fmt: skip
