import json
from pathlib import Path

import numpy as np
import pandas as pd

from amrstats.numerics.nipals import nipals

CASES = Path(__file__).parents[1] / "cases" / "statistics"


def test_matches_r_with_missing_cells():
    expected = json.loads((CASES / "expected.json").read_text())["nipals"]["expected"]
    data = pd.read_csv(CASES / "nipals.csv")
    scaled = ((data - data.mean()) / data.std()).to_numpy()

    rotation, explained = nipals(scaled, 4)

    scores, tolerance = rotation.scores(scaled), {"rtol": 1e-4, "atol": 1e-4}
    sizes = np.linalg.norm(scores, axis=0)
    np.testing.assert_allclose(sizes, expected["eig"], **tolerance)
    np.testing.assert_allclose(scores / sizes, expected["scores"], **tolerance)
    np.testing.assert_allclose(rotation.loadings, expected["loadings"], **tolerance)
    np.testing.assert_allclose(explained, expected["R2"], **tolerance)


def test_equals_the_singular_value_decomposition_when_complete():
    matrix = np.random.default_rng(0).normal(size=(80, 30))
    matrix -= matrix.mean(axis=0)
    _, sizes, axes = np.linalg.svd(matrix, full_matrices=False)

    rotation, explained = nipals(matrix, 10)

    np.testing.assert_allclose(np.abs(axes[:10] @ rotation.loadings), np.eye(10), atol=1e-3)
    np.testing.assert_allclose(explained, sizes[:10] ** 2 / (sizes**2).sum(), rtol=1e-4)


def test_stops_when_the_matrix_is_used_up():
    rng = np.random.default_rng(1)
    rotation, explained = nipals(rng.normal(size=(40, 2)) @ rng.normal(size=(2, 9)), 6)

    assert rotation.loadings.shape == (9, 2)
    np.testing.assert_allclose(explained.sum(), 1, atol=1e-6)
