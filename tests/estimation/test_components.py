from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import amrstats as amr
from amrstats.estimation.profiles.indicators import IndicatorScaling, indexed_panel

SCALES = pytest.mark.parametrize("scale", ["rank", "standard"])


def simulated_panel(missing=0.2):
    rng = np.random.default_rng(0)
    codes = amr.datasets.countries().query("economy")["iso3"].head(40)
    index = pd.MultiIndex.from_product([codes, range(2010, 2016)], names=["iso3", "year"])
    values = rng.normal(size=(240, 3)) @ rng.normal(size=(3, 12)) + rng.normal(0, 0.3, (240, 12))
    values[rng.random(values.shape) < missing] = np.nan
    return pd.DataFrame(values, index).add_prefix("X").reset_index()


@SCALES
def test_transform_and_a_saved_file_give_the_training_scores(scale, tmp_path):
    panel = simulated_panel()
    components = amr.worldbank_components(panel, 4, scale)
    components.save(tmp_path / "c.amr")
    loaded = amr.load(tmp_path / "c.amr")

    pd.testing.assert_frame_equal(components.transform(panel.sample(frac=1)), components.scores)
    pd.testing.assert_frame_equal(loaded.transform(panel), components.scores)
    pd.testing.assert_frame_equal(loaded.loadings, components.loadings)
    pd.testing.assert_series_equal(loaded.mantel(panel), components.mantel())
    assert components.mantel()["r"] > 0.85
    assert components.mantel()["p_value"] == 0.001
    with pytest.raises(amr.InputError, match="panel="):
        loaded.mantel()


def test_a_file_of_format_1_still_opens():
    loaded = amr.load(Path(__file__).parent / "components.amr")
    pd.testing.assert_frame_equal(
        loaded.transform(simulated_panel()), loaded.scores, check_dtype=False
    )


@SCALES
def test_aggregates_and_useless_indicators_change_nothing_and_are_listed(scale):
    panel = simulated_panel()
    groups = panel.head(3).assign(iso3=["WLD", "HIC", "SSF"], X0=1e9)
    dirty = pd.concat([panel, groups]).assign(empty=np.nan, flat=3.0)

    with pytest.warns(amr.DataWarning, match="3 groups of countries.*'flat'"):
        components = amr.worldbank_components(dirty, 4, scale)

    clean = amr.worldbank_components(panel, 4, scale)
    pd.testing.assert_frame_equal(components.scores, clean.scores)
    assert np.isfinite(components.scores.iloc[:, 2:]).all(axis=None)
    assert set(components.dropped.index) == {"empty", "flat"}


@pytest.mark.filterwarnings("ignore:.*in local currency:amrstats.errors.DataWarning")
def test_ranks_ignore_units_and_local_currency():
    panel = simulated_panel(missing=0)
    bent = panel.assign(X0=np.exp(3 * panel["X0"]), **{"NY.GDP.MKTP.CN": panel["X1"]})
    scores = [amr.worldbank_components(p, 3).scores for p in (panel, bent)]
    pd.testing.assert_frame_equal(*scores)


def test_rank_scale_fills_gaps_by_year_and_takes_normal_scores():
    panel = simulated_panel(0.3).query("year != 2012")
    filled = (
        panel.set_index("year")
        .groupby("iso3")
        .transform(lambda column: column.interpolate("index", limit_direction="both"))
    )
    expected = stats.norm.ppf((filled.rank() - 0.5) / filled.count())

    _, scaled, _ = IndicatorScaling.fit(indexed_panel(panel, []), "rank", [])

    # The 128 steps are 0.044 apart here, and a run of ties can share one with its neighbour.
    error = np.abs(scaled.to_numpy() - expected)
    assert error.mean() < 0.044 / 4
    assert error.max() < 2 * 0.044


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: pd.concat([p, p.head(1)]), "repeats a country and year"),
        (lambda p: p.assign(X0="high"), "'X0' must hold finite numbers"),
        (lambda p: p[["iso3", "year", "X0"]], "two or more indicators"),
        (lambda p: p.drop(columns="year"), "column 'year'"),
    ],
)
def test_bad_panels_are_named(change, message):
    with pytest.raises(amr.InputError, match=message):
        amr.worldbank_components(change(simulated_panel()))


def test_add_components_keeps_rows_and_reports_places_without_a_profile():
    rows = pd.DataFrame(
        {"country": ["Taiwan", "NA", "China"], "year": [2015, 2040, 2015]}, [9, 4, 4]
    )
    scores = amr.worldbank_components().scores.set_index(["iso3", "year"])

    with pytest.warns(amr.DataWarning, match="no profile.*TWN.*1 rows.*nearest year"):
        joined = amr.add_components(rows)

    assert list(joined.index) == [9, 4, 4]
    assert list(rows) == ["country", "year"]
    np.testing.assert_array_equal(
        joined["pc30"], [np.nan, scores["pc30"]["NAM"].iloc[-1], scores["pc30"]["CHN", 2015]]
    )


@SCALES
@pytest.mark.filterwarnings("ignore:Left out:amrstats.errors.DataWarning")
def test_the_real_panel(shared, scale):
    panel = amr.read_worldbank(shared / "data/country/worldbank/wdi_wide.parquet")
    components = amr.worldbank_components(panel, 5, scale)
    first = components.scores.query("year == 2010").set_index("iso3")["pc1"]

    assert len(first) >= {"rank": 217, "standard": 190}[scale]
    np.testing.assert_allclose(components.loadings.T @ components.loadings, np.eye(5), atol=1e-9)
    assert first["NOR"] * first["TCD"] < 0
