import numpy as np
import pytest
from scipy import integrate, special, stats

from amrstats.numerics import probit


@pytest.mark.parametrize(
    ("mean", "variance", "events", "trials"),
    [(0, 1, 3, 10), (-2, 0.3, 0, 30), (0, 0.01, 0, 3000), (1, 0.5, 500, 500), (-1, 0.2, 2e5, 1e6)],
)
def test_site_gives_the_exact_posterior_moments(mean, variance, events, trials):
    grid = np.linspace(-8, 8, 400_001)
    log = events * special.log_ndtr(grid) + (trials - events) * special.log_ndtr(-grid)
    log -= (grid - mean) ** 2 / variance / 2
    weights = np.exp(log - log.max())
    centre = np.average(grid, weights=weights)
    spread = np.average((grid - centre) ** 2, weights=weights)

    precision, shift = probit.site(*np.array([[mean], [variance], [events], [trials]], float))

    total = precision[0] + 1 / variance
    assert (shift[0] + mean / variance) / total == pytest.approx(centre, abs=0.01 * spread**0.5)
    assert 1 / total == pytest.approx(spread, rel=0.02)


@pytest.mark.parametrize(
    ("mean", "variance", "trials"),
    [(0, 0.3, 100), (-2.5, 0.2, 60), (-1, 1e-6, 400), (2, 1, 1000), (-4, 0.1, 30), (0, 1, 1)],
)
def test_count_limits_match_the_exact_mixture(mean, variance, trials):
    counts = np.arange(trials + 1)
    mass, _ = integrate.quad_vec(
        lambda z: (
            stats.norm.pdf(z)
            * stats.binom.pmf(counts, trials, special.ndtr(mean + z * variance**0.5))
        ),
        -8,
        8,
        epsabs=1e-5,
    )
    inside = counts[np.abs(mass.cumsum() - mass / 2 - 0.5) <= 0.475]

    limits = probit.count_limits(*np.array([[mean], [variance], [trials]], float), 0.95)

    np.testing.assert_allclose(np.ravel(limits), inside[[0, -1]], atol=trials // 300)
