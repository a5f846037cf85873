from io import BytesIO

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from PIL import Image
from shapely import MultiPolygon, Point, box

import amrstats as amr
from amrstats.plots.atlas import own_atlas, place_keys, world
from amrstats.plots.maps import MapWriter
from amrstats.plots.scales import NO_DATA, PROPORTIONS, WIDTHS

WARM = PROPORTIONS.colours


@pytest.fixture
def shares():
    return pd.DataFrame(
        {
            "iso3": ["FRA", "SWE", "MLT", "TCD", "BRA", "IND"],
            "estimate": [0.25, 0.0, 0.6, 0.4, np.nan, 0.8],
            "lower": [0.24, 0.0, 0.5, 0.05, np.nan, 0.6],
            "upper": [0.27, 0.01, 0.7, 0.9, np.nan, 0.95],
            "source": ["measured"] * 3 + ["estimated"] * 3,
            "extrapolated": [False, False, False, True, False, False],
        }
    )


def look(figure, place, atlas=None, panel=0):
    """The colour and hatching on top at a place's centre."""
    centre = (atlas or world()).centres[place]
    here = [p for p in figure.axes[panel].patches if p.get_path().contains_point(centre)]
    colour = [p.get_facecolor() for p in here if p.get_fill()][-1]
    return to_hex(colour), "".join(p.get_hatch()[0] for p in here if p.get_hatch())


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def pixels(figure, dpi):
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return np.asarray(Image.open(buffer).convert("RGB"), dtype=int)


def test_colour_follows_the_value_and_texture_the_source(shares):
    before = shares.copy()
    figure = amr.choropleth(shares, "estimate")
    assert look(figure, "FRA") == (WARM[5], "")
    assert look(figure, "IND") == (WARM[8], "/")
    assert look(figure, "TCD") == (WARM[6], ".")
    key = [text.get_text() for text in figure.legends[0].get_texts()]
    assert key == ["Measured", "Estimated", "Extrapolated", "No data"]
    pd.testing.assert_frame_equal(shares, before)


def test_zero_and_missing_have_different_fills_and_both_are_in_the_legend(shares):
    figure = amr.choropleth(shares, "estimate")
    assert look(figure, "SWE")[0] == WARM[0] != NO_DATA
    assert look(figure, "BRA") == look(figure, "AUS") == (NO_DATA, "")
    swatches = [*figure.axes[1].patches, *figure.legends[0].get_patches()]
    assert {WARM[0], NO_DATA} <= {to_hex(patch.get_facecolor()) for patch in swatches}


@pytest.mark.parametrize("iso3", ["MLT", "SGP", "GIB", "CHI", "TUV", "VAT"])
def test_a_small_state_is_large_enough_to_see(iso3):
    figure = amr.choropleth(pd.DataFrame({"iso3": [iso3], "v": [0.6]}), "v")
    figure.axes[1].set_visible(False)
    assert (pixels(figure, 150) == (0x78, 0x15, 0x58)).all(axis=2).sum() > 25


def test_markers_do_not_hide_one_another():
    points = np.array(list(world().markers(world().centres, 140).values())) @ [1, 1j]
    gaps = np.abs(points[:, None] - points)[np.triu_indices(len(points), 1)]
    assert gaps.min() > 1.95 * 140


def test_the_companion_maps_the_width(shares):
    figure = amr.choropleth(shares, "estimate", show="both")
    assert look(figure, "FRA", panel=2)[0] == WIDTHS.colours[1]
    assert look(figure, "TCD", panel=2)[0] == WIDTHS.colours[8]
    assert "percentage points" in words(figure)


def test_names_and_values_that_are_not_proportions():
    frame = pd.DataFrame({"place": ["NA", "Congo, Dem. Rep.", "Kosovo"], "doses": [12, 30, 44]})
    figure = amr.choropleth(frame.set_axis([7, 7, 7]), "doses", country="place")
    assert len({look(figure, code)[0] for code in ["NAM", "COD", "XKX", "COG"]}) == 4
    assert "%" not in words(figure)


def test_zoom_keeps_the_places_with_values(shares):
    left, right = amr.choropleth(shares[:3], "estimate", zoom=True).axes[0].get_xlim()
    assert left < world().centres["FRA"][0] < world().centres["MLT"][0] < right < left + 5000


def test_a_map_without_values_is_all_grey(shares):
    for frame in [shares[:0], shares.assign(estimate=np.nan)]:
        assert look(amr.choropleth(frame, "estimate", zoom=True), "FRA")[0] == NO_DATA


def test_simulated_data_says_so(shares):
    assert "SIMULATED" not in words(amr.choropleth(shares, "estimate"))
    assert "SIMULATED" in words(amr.choropleth(shares, "estimate", simulated=True))
    shares.attrs["simulated"] = True
    assert "SIMULATED" in words(amr.choropleth(shares, "estimate"))


def test_long_lines_stay_on_the_page(shares):
    long = "Klebsiella pneumoniae resistant to amoxicillin and MEROPENEM in women, 2020. " * 4
    figure = amr.choropleth(
        shares, "estimate", title=long, subtitle=long, caution=long, credit=long, label=long
    )
    for text in [*figure.texts, *figure.axes[1].texts]:
        extent = text.get_window_extent()
        assert figure.bbox.contains(*extent.min)
        assert figure.bbox.contains(*extent.max)
        assert not extent.overlaps(figure.axes[0].bbox)
        assert not extent.overlaps(figure.legends[0].get_window_extent())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"iso3": ["FRA", "France", "MLT", "TCD", "BRA", "IND"]}, "one row for each place"),
        ({"iso3": "Atlantis"}, "Unknown country"),
        ({"estimate": "high"}, "finite numbers"),
        ({"source": ["measured"] * 5 + ["guessed"]}, "'guessed'"),
        ({"extrapolated": "no"}, "True or False"),
        ({"lower": 1.0}, "swapped"),
    ],
)
def test_bad_rows_are_refused(shares, change, cause):
    with pytest.raises(amr.InputError, match=cause):
        amr.choropleth(shares.assign(**change), "estimate", show="both")


@pytest.mark.parametrize("code", ["-99", -99, -99.0])
@pytest.mark.parametrize("key", [None, "iso_a3"])
def test_minus_99_is_never_a_key_and_france_and_norway_are_drawn(code, key):
    boundaries = gpd.GeoDataFrame(
        {"iso_a3": [code, code, code, "DEU"], "name": ["France", "Norway", "Neverland", "Germany"]},
        geometry=[box(x, 45, x + 4, 49) for x in (0, 5, 10, 15)],
        crs=4326,
    )
    frame = pd.DataFrame({"iso3": ["FRA", "NOR", "DEU", code], "v": [0.0, 0.25, 0.6, 0.9]})
    with pytest.warns(amr.DataWarning, match="Not drawn.*-99"):
        figure = amr.choropleth(frame, "v", boundaries=boundaries, key=key)
    atlas = own_atlas(boundaries, key, place_keys(frame["iso3"]).dropna())
    found = [look(figure, place, atlas)[0] for place in ["FRA", "NOR", "DEU"]]
    assert found == [WARM[0], WARM[5], WARM[7]]
    assert WARM[8] not in {to_hex(p.get_facecolor()) for p in figure.axes[0].patches}


def test_minus_99_is_reported_on_the_packaged_map():
    frame = pd.DataFrame({"iso3": ["FRA", "-99", "-99"], "v": [0.25, 0.9, 0.9]})
    with pytest.warns(amr.DataWarning, match="Not drawn"):
        assert look(amr.choropleth(frame, "v"), "FRA")[0] == WARM[5]


def test_own_districts_from_a_projected_file(tmp_path):
    districts = gpd.GeoDataFrame(
        {"district": ["North", "South", "South"]},
        geometry=[box(36, 60, 37, 61), box(36, 0, 37, 1), box(37, 0, 38, 1)],
        crs=4326,
    )
    districts.to_crs(3857).to_file(tmp_path / "districts.gpkg")
    frame = pd.DataFrame({"area": ["north ", "SOUTH"], "v": [0.015, 0.6]})
    figure = amr.choropleth(frame, "v", country="area", boundaries=tmp_path / "districts.gpkg")
    atlas = own_atlas(districts, None, place_keys(frame["area"]))
    assert [look(figure, p, atlas)[0] for p in ["north", "south"]] == [WARM[1], WARM[7]]
    ratio = atlas.areas["north"].sum() / atlas.areas["south"].sum()
    assert ratio == pytest.approx(np.cos(np.radians(60.5)) / 2, rel=0.02)


def test_islands_on_both_sides_of_180_degrees_lie_together():
    islands = MultiPolygon([box(177, -18, 179, -17), box(-179.5, -18, -179, -17)])
    fiji = gpd.GeoDataFrame({"iso3": ["FJI"]}, geometry=[islands])
    left, _, right, _ = own_atlas(fiji, None, pd.Series(["FJI"])).box
    assert right - left < 500_000


def test_unusable_boundaries_are_refused(shares, tmp_path):
    (tmp_path / "notes.geojson").write_text("not a map")
    squares = [box(0, 0, 1, 1), box(1, 0, 2, 1)]
    for boundaries, cause in [
        (tmp_path / "absent.shp", "no file"),
        (tmp_path / "notes.geojson", "cannot be read"),
        (shares, "GeoDataFrame"),
        (gpd.GeoDataFrame(geometry=[Point(0, 0)]), "polygons"),
        (gpd.GeoDataFrame(geometry=[box(0, 0, 5e5, 5e5)]), "coordinate system"),
        (gpd.GeoDataFrame({"name": ["a", "b"]}, geometry=squares), "No column"),
        (gpd.GeoDataFrame({"a": ["FRA", "NOR"], "b": ["NOR", "FRA"]}, geometry=squares), "key="),
    ]:
        with pytest.raises(amr.InputError, match=cause):
            amr.choropleth(shares, "estimate", boundaries=boundaries)


def test_vector_files_keep_users_text_as_text(shares, tmp_path):
    writer = MapWriter()
    for name in ["map.svg", "map.pdf"]:
        writer.write(tmp_path / name, shares, "estimate", title=r"$5 <b> \frac{ $")
    assert r"$5 &lt;b&gt; \frac{ $" in (tmp_path / "map.svg").read_text()
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


def test_a_recoloured_map_equals_one_drawn_afresh(shares, tmp_path):
    writer = MapWriter(dpi=100)
    writer.write(tmp_path / "map.png", shares, "estimate", title="The first title", credit="One")
    for credit in ["One", "Another"]:
        shares = shares.assign(estimate=shares["estimate"] / 5)
        writer.write(tmp_path / "map.png", shares, "estimate", title="Next", credit=credit)
        written = np.asarray(Image.open(tmp_path / "map.png").convert("RGB"), dtype=int)
        fresh = pixels(amr.choropleth(shares, "estimate", title="Next", credit=credit), 100)
        # The palette rounds colours, most of all on the smoothed edges.
        assert np.abs(written - fresh).max() < 64
        assert np.abs(written - fresh).mean() < 0.5


def test_a_district_finer_than_the_drawn_detail_gets_a_circle():
    shapes = [box(0, 0, 10, 10), box(11, 5, 11.00001, 5.00001)]
    districts = gpd.GeoDataFrame({"name": ["Large", "Speck"]}, geometry=shapes, crs=4326)
    atlas = own_atlas(districts, None, place_keys(districts["name"]))
    assert list(atlas.markers(["large", "speck"], 1000)) == ["speck"]
    rows = pd.DataFrame({"name": ["Speck"], "share": [0.5]})
    figure = amr.choropleth(rows, "share", country="name", boundaries=districts, zoom=True)
    figure.savefig(BytesIO(), format="png")


def test_grades_take_the_place_of_sources_and_a_file_says_what_it_holds(tmp_path):
    rows = pd.DataFrame({"iso3": ["KEN", "UGA"], "x": 0.2, "trust": ["rough", "do not use"]})
    figure = amr.choropleth(rows, "x", title="Invented, 2020", zoom="Africa")
    assert [t.get_text() for t in figure.legends[0].texts] == ["Rough", "Do not use", "No data"]
    assert np.ptp(figure.axes[0].get_xlim()) < 15_000
    figure.savefig(tmp_path / "a.pdf")
    assert b"/Title (Invented, 2020)" in (tmp_path / "a.pdf").read_bytes()
    hospitals = amr.choropleth(rows.assign(trust=["North", "rough"]), "x")
    assert [text.get_text() for text in hospitals.legends[0].texts] == ["No data"]
