import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from amrstats.numerics.pareto import smooth_weights


def by_arviz(logs):
    if az.__version__.startswith("0."):
        return az.psislw(logs)
    from arviz_stats.base import array_stats

    return array_stats.psislw(-logs)  # ArviZ 1 takes log-likelihoods


# ArviZ 0 rounds the length of the tail up, as we do, and ArviZ 1 down. For these it is whole.
@pytest.mark.parametrize("draws", [40, 400, 3600])
def test_weights_and_shapes_agree_with_arviz(draws):
    logs = np.random.default_rng(0).exponential([[0.01], [0.3], [0.7], [2], [9]], (5, draws))
    (ours, k), (theirs, expected) = smooth_weights(logs), by_arviz(logs)
    assert_allclose(k, expected, atol=1e-9)
    assert_allclose(special.log_softmax(ours, axis=1), theirs, atol=1e-9)


def test_the_shape_of_a_pareto_tail_is_recovered():
    shapes = np.array([0.2, 0.5, 1.0])
    logs = np.random.default_rng(0).exponential(shapes[:, None], (3, 200_000))
    assert_allclose(smooth_weights(logs)[1], shapes, atol=0.12)


def test_a_tail_that_cannot_be_fitted_is_unreliable():
    logs = np.array([np.arange(100) == 0, np.arange(100) * 2000], float)
    smoothed, k = smooth_weights(logs)
    assert np.isinf(k).all()
    assert_allclose(smoothed, logs - logs.max(axis=1, keepdims=True))
