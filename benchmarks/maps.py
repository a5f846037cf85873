"""CPU time of maps, reports and the CSV writer on simulated data, beside geopandas and pandas.

python benchmarks/maps.py
"""

import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.figure import Figure
from scipy.special import expit

from amrstats.plots.atlas import world
from amrstats.plots.maps import MapWriter, choropleth
from amrstats.reference.countries import country_table
from amrstats.reports.csv import write_csv
from amrstats.reports.explorer import add_explorer
from amrstats.reports.page import Report


def simulated(layers: int, years: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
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


def main(folder: Path) -> None:
    def timed(name, file, work, items):
        start = time.process_time()
        for item in items:
            work(item, folder / file)
        each = (time.process_time() - start) / len(items)
        print(f"| {name} | {each:.3f} s | {(folder / file).stat().st_size / 1e6:.2f} MB |")

    maps = [rows for _, rows in simulated(20, 1).groupby("layer")]
    shapes = {k: shapely.MultiPolygon(map(shapely.Polygon, r)) for k, r in world().rings.items()}
    land = gpd.GeoDataFrame({"iso3": list(shapes)}, geometry=list(shapes.values()))
    writer = MapWriter()

    def peer(rows, path):
        figure = Figure(figsize=(7.2, 4.3))
        joined = land[~land.is_empty].merge(rows, how="left")
        joined.plot("estimate", ax=figure.subplots(), legend=True, edgecolor="k", linewidth=0.2)
        figure.savefig(path, dpi=200)

    def fresh(rows, path):
        choropleth(rows, "estimate", title=rows["layer"].iloc[0]).savefig(path)

    def recoloured(rows, path):
        writer.write(path, rows, "estimate", title=rows["layer"].iloc[0])

    def report(rows, path):
        page = Report("Benchmark", simulated=True)
        add_explorer(page.section("Maps"), rows)
        page.section("Rows").table(rows.head(15_000), percent=["estimate", "lower", "upper"])
        page.write(path)

    timed("geopandas `plot`, a PNG of the same outlines, no textures", "a.png", peer, maps[:5])
    timed("`choropleth`, a PNG", "a.png", fresh, maps[:5])
    timed("`MapWriter`, each of 20 PNGs", "a.png", recoloured, maps)
    timed("`choropleth`, a PDF", "a.pdf", fresh, maps[:1])
    timed("`choropleth`, an SVG", "a.svg", fresh, maps[:1])
    rows = simulated(100, 25)
    timed(f"A report: a map of {len(rows):,} rows, a table of 15,000", "a.html", report, [rows])
    timed(f"pandas `to_csv`, {len(rows):,} rows", "a.csv", pd.DataFrame.to_csv, [rows])
    timed(f"`write_csv`, {len(rows):,} rows", "a.csv", write_csv, [rows])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
