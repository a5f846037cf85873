import numpy as np
import pytest

from amrstats.numerics.shares.resampling import bootstrap


@pytest.mark.parametrize("copies", [[1, 1, 1, 1], [1, 3, 2, 4], [10, 300, 90, 600]])
def test_weights_are_multinomial(copies):
    copies = np.array(copies)
    weights = bootstrap(lambda w: w, copies, 20_000, seed=0)
    assert (weights.sum(1) == copies.sum()).all()
    np.testing.assert_allclose(weights.mean(0), copies, rtol=0.03)
    np.testing.assert_allclose(weights.var(0), copies * (1 - copies / copies.sum()), rtol=0.05)


def test_the_number_of_jobs_changes_no_number():
    from joblib import parallel_config

    values = np.arange(30_000.0)
    one = bootstrap(lambda w: w @ values, np.ones(len(values)), 300, seed=1)
    with parallel_config("threading"):
        two = bootstrap(lambda w: w @ values, np.ones(len(values)), 300, seed=1, n_jobs=2)
    assert len(set(one)) == 300
    np.testing.assert_array_equal(one, two)
