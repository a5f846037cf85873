import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

from amrstats.numerics import association

CASES = Path(__file__).parents[1] / "cases" / "statistics"


@pytest.mark.parametrize(
    "kind", ["knn_row_standardised", "symmetric_binary", "symmetric_row_standardised"]
)
def test_morans_i_matches_spdep(kind):
    expected = json.loads((CASES / "expected.json").read_text())[f"moran_{kind}"]["expected"]
    sites = pd.read_csv(CASES / "moran_sites.csv")
    weights = association.nearest_neighbours(cdist(sites[["x", "y"]], sites[["x", "y"]]), 4)
    if kind.startswith("symmetric"):
        weights = 1.0 * (weights + weights.T > 0)
    if kind.endswith("standardised"):
        weights /= weights.sum(axis=1, keepdims=True)

    rng = np.random.default_rng(0)
    index, p_value = association.morans_i(sites["value"].to_numpy(), weights, 9999, rng)

    assert index == pytest.approx(expected["I"], rel=1e-8)
    # R's p-value is the normal approximation to the same permutations.
    assert p_value == pytest.approx(expected["randomisation"]["p_greater"], abs=0.015)


def test_great_circles():
    km = association.great_circle_km(np.array([0, 90, 0, 0.0]), np.array([179, 0, -179, -1.0]))
    np.testing.assert_allclose(km[0] / 6371, np.radians([0, 90, 2, 180]))


def test_mantel_is_the_correlation_of_distances_and_holds_its_level():
    rng = np.random.default_rng(0)
    rejected = 0
    for _ in range(200):
        first, second = pdist(rng.normal(size=(12, 3))), pdist(rng.normal(size=(12, 3)))
        r, p_value = association.mantel_test(squareform(first), squareform(second), 99, rng)
        assert r == pytest.approx(np.corrcoef(first, second)[0, 1])
        rejected += p_value <= 0.05
    assert 3 <= rejected <= 20


def test_distances_skip_missing_cells():
    rows = np.array([[0, 0, np.nan], [3, 4, 100.0]])
    assert association.distances_with_gaps(rows)[0, 1] == pytest.approx(np.sqrt(25 / 2))
