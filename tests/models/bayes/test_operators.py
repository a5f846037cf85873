"""The sampler's own operators and their gradients, run in Python, against SciPy."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse, special

from amrstats.models.bayes.operators import FullStage, LogGamma, unpacked

pytestmark = pytest.mark.usefixtures("in_python")


@pytest.mark.parametrize("density", [0, 0.1, 0.6, 1])
def test_packed_matrices_multiply_both_ways(density):
    rng = np.random.default_rng(0)
    scattered = sparse.random_array((9, 7), density=density, rng=rng)
    # A run must end with its row, although the next row's first column follows on.
    arrays = {"a": scattered, "b": scattered.T, "c": scattered.toarray(), "d": np.eye(4)}
    arrays |= {"no rows": np.zeros((0, 3)), "no columns": sparse.csr_array((3, 0))}
    data = unpacked(arrays | {"vector": np.array([0, 2, 3, 0, 5, 0])})
    assert data["vector"].eval().tolist() == [0, 2, 3, 0, 5, 0]
    for name, matrix in arrays.items():
        x, (left, right) = pt.vector(), (rng.normal(size=size) for size in matrix.shape)
        product = data[name] @ x
        found = pytensor.function([x], [product, pt.grad((product * left).sum(), x)])(right)
        assert_allclose(found[0], matrix @ right)
        assert_allclose(found[1], left @ matrix)


def test_log_gamma_and_its_slope_keep_their_digits():
    x, points = pt.vector(), np.r_[1e-250, np.geomspace(1e-12, 1e10, 500), np.arange(1, 20) / 2]
    values = LogGamma()(x)[0]
    found = pytensor.function([x], [values, pt.grad(values.sum(), x)])(points)
    assert_allclose(found, [special.gammaln(points), special.psi(points)], rtol=1e-14, atol=1e-11)


def test_a_full_stage_and_its_slopes():
    rng = np.random.default_rng(0)
    columns, (z, scale, pull) = rng.normal(size=(4, 6)), rng.normal(size=(3, 6))
    precision = columns.T @ columns

    def stage(z, scale, pull):
        u, diagonal, _ = FullStage()(z, scale, pt.constant(precision.ravel()), pull)
        return pt.concatenate([u, diagonal])

    root = linalg.cholesky(np.eye(6) + np.outer(scale, scale) * precision, lower=True)
    u = linalg.solve(root.T, linalg.solve(root, pull) + z)
    assert_allclose(stage(*map(pt.constant, (z, scale, pull))).eval(), np.r_[u, root.diagonal()])
    pytensor.gradient.verify_grad(stage, [z, scale, pull], rng=rng, abs_tol=1e-6, rel_tol=1e-6)
