import subprocess
import sys

import pytest
from matplotlib.path import Path

from amrstats.plots.atlas import world
from amrstats.reference.countries import country_table
from amrstats.reference.geography import centroids, outlines


def test_every_economy_and_un_area_has_a_centroid():
    table = country_table()
    assert set(table.index[table["economy"] | table["un_area"]]) <= set(centroids().index)
    assert centroids().notna().all(axis=None)
    assert centroids()["longitude"].between(-180, 180).all()


@pytest.mark.parametrize(
    ("iso3", "latitude", "longitude"),
    [("FRA", 46.5, 2.5), ("USA", 39.8, -98.6), ("FJI", -17.8, 178), ("WSM", -13.7, -172.3)],
)
def test_a_centroid_is_that_of_the_main_landmass(iso3, latitude, longitude):
    found = centroids().loc[iso3, ["latitude", "longitude"]].tolist()
    assert found == pytest.approx([latitude, longitude], abs=1)


@pytest.mark.parametrize(
    ("iso3", "km2"),
    [("RUS", 17.1e6), ("BRA", 8.51e6), ("GRL", 2.17e6), ("FRA", 0.552e6), ("SOM", 0.638e6)],
)
def test_the_plane_keeps_published_areas(iso3, km2):
    assert world().areas[iso3].sum() == pytest.approx(km2, rel=0.03)


def test_no_outline_smears_across_the_map():
    assert outlines().groupby("ring")["x"].diff().abs().max() < 3000


def test_centroids_and_outlines_share_a_plane():
    for iso3 in ["RUS", "NZL", "USA", "XKX", "TWN", "GUF"]:
        assert any(Path(r).contains_point(world().centres[iso3]) for r in world().rings[iso3])


def test_the_packaged_map_needs_no_gis_library():
    script = (
        "import sys, pandas, amrstats;"
        "amrstats.choropleth(pandas.DataFrame({'iso3': ['KEN'], 'v': [0.1]}), 'v');"
        "assert not {'geopandas', 'shapely', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
