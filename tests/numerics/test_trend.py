import numpy as np
import pytest
from scipy import special, stats

from amrstats.numerics.shares.trend import fit_trends


@pytest.mark.parametrize(
    ("sizes", "p", "rho"),
    [
        ([4000] * 5, 0.1, 0.0016),
        ([4000] * 11, 0.1, 0.0016),
        ([50_000] * 4, 0.5, 0.1),
        ([200, 50_000, 50, 800, 12_000, 3000], 0.1, 0.002),
        ([5000] * 4, 0.01, 0.1),
        (np.geomspace(50, 5000, 8).round(), 0.2, 0.02),
        (np.geomspace(50, 1000, 30).round(), 0.01, 0.1),
    ],
)
def test_the_level_holds(sizes, p, rho):
    rng, n = np.random.default_rng(0), np.tile(np.array(sizes, int), (2000, 1))
    k = rng.binomial(n, rng.beta(p * (1 / rho - 1), (1 - p) * (1 / rho - 1), n.shape))
    found = fit_trends(k, n, 2000 + np.arange(len(sizes)))
    assert (np.abs(found.t) > stats.t.isf(0.025, found.df)).mean() < 0.07


def test_slopes_are_unbiased_and_their_intervals_cover():
    rng, x = np.random.default_rng(1), np.arange(8)
    n, mu = rng.integers(100, 3000, (2000, 8)), special.expit(-2 + 0.15 * x)
    found = fit_trends(rng.binomial(n, rng.beta(100 * mu, 100 * (1 - mu), n.shape)), n, x)
    assert found.slope.mean() == pytest.approx(0.15, abs=0.004)
    assert (
        0.93
        < (np.abs(found.slope - 0.15) < stats.t.isf(0.025, found.df) * found.error).mean()
        < 0.97
    )


def test_a_series_does_not_depend_on_its_gaps_or_its_neighbours():
    k = np.array([[9, 0, 30, 22, 41, 0], [0, 0, 0, 0, 0, 7], [0] * 6, [3, 9, 0, 0, 0, 0]])
    n = np.array([[90, 0, 200, 80, 150, 0], [50] * 6, [50] * 6, [40, 40, 0, 0, 0, 0]])
    together, held = fit_trends(k, n, np.arange(6)), np.array([0, 2, 3, 4])
    alone = fit_trends(k[:1, held], n[:1, held], held)
    assert together.t[0] == pytest.approx(alone.t[0], rel=1e-5)
    assert np.isfinite(together.slope).tolist() == [True, True, False, True]
    assert np.isfinite(together.error).tolist() == [True, True, False, False]
