import numpy as np
import pytest
from scipy import integrate, special, stats

from amrstats.estimation.hierarchical import fit as hierarchy
from amrstats.numerics import probit

PATHOGEN = np.array([0, 0, 1])
COUNTRIES = 7  # the last is never measured


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    cells = np.argwhere(rng.random((3, COUNTRIES - 1, 5)) < 0.45)
    time = (cells[:, 2] - 2) / 10
    trials = np.full(len(cells), 50.0)
    rows = hierarchy.Rows(cells[:, 0], cells[:, 1], time, trials / 2, trials)
    roots = rng.normal(size=(5, COUNTRIES, 4))
    model = hierarchy.Model(rows, PATHOGEN, roots @ roots.mT)
    parameters = rng.normal(0, 0.5, model.variances.size)
    return model, parameters, rng.normal(size=len(cells)), rng.uniform(0.01, 0.1, len(cells))


def dense_covariance(model, parameters, cells):
    """The model written out one pair of cells at a time."""
    nodes, series = model.variances.split(model.variances.at(parameters))
    own = dict(zip(zip(model.pair, model.country, strict=True), series, strict=True))
    typical = model.variances.typical_departures(parameters)
    covariance = np.zeros((len(cells), len(cells)))
    for i, (p, c, s) in enumerate(cells):
        for j, (q, d, t) in enumerate(cells):
            shared = (
                [0] + [1 + PATHOGEN[p]] * int(PATHOGEN[p] == PATHOGEN[q]) + [3 + p] * int(p == q)
            )
            alike = model.similarities[:, c, d]
            terms = np.concatenate([[1, s * t, (s * t) ** 2], alike, alike * s * t])
            covariance[i, j] = (nodes[shared] @ terms).sum()
            if (p, c) == (q, d):
                departures = [s * t, np.exp(-abs(s - t) / 0.6), s == t]
                covariance[i, j] += own.get((p, c), typical[p]) @ departures
    return covariance


def cells_of(rows):
    return list(zip(rows.pair, rows.country, rows.time, strict=True))


def test_evidence_and_left_out_rows_equal_the_dense_gaussian(case):
    model, parameters, values, sampling = case
    total = dense_covariance(model, parameters, cells_of(model.rows)) + np.diag(sampling)
    found = model.evidence(parameters, values, sampling)

    constant = len(values) * np.log(2 * np.pi) / 2
    assert found.log_evidence - constant == pytest.approx(
        stats.multivariate_normal(cov=total).logpdf(values)
    )
    inverse = np.linalg.inv(total)
    np.testing.assert_allclose(found.error_variances, 1 / inverse.diagonal())
    np.testing.assert_allclose(found.errors, inverse @ values / inverse.diagonal())


def test_gradient_matches_finite_differences(case):
    model, parameters, values, sampling = case

    def evidence(at):
        return model.evidence(at, values, sampling).log_evidence

    steps = 1e-5 * np.eye(len(parameters))
    slopes = [(evidence(parameters + h) - evidence(parameters - h)) / 2e-5 for h in steps]
    found = model.evidence(parameters, values, sampling)
    np.testing.assert_allclose(found.gradient, slopes, atol=1e-6)


@pytest.mark.parametrize("pair", [0, 2])
def test_surface_equals_dense_conditioning(case, pair):
    model, parameters, values, sampling = case
    time, n = np.array([-0.1, 0.05, 0.2]), len(values)
    wanted = [(pair, c, t) for c in range(COUNTRIES) for t in time]
    joint = dense_covariance(model, parameters, cells_of(model.rows) + wanted)
    gain = np.linalg.solve(joint[:n, :n] + np.diag(sampling), joint[:n, n:]).T
    covariance = joint[n:, n:] - gain @ joint[:n, n:]

    surface = hierarchy.Posterior(model, parameters, values, sampling).surface(pair, time)

    np.testing.assert_allclose(surface.mean.ravel(), gain @ values, atol=1e-9)
    np.testing.assert_allclose(surface.variance().ravel(), covariance.diagonal(), atol=1e-9)
    np.testing.assert_allclose(surface.between_countries(1), covariance[1::3, 1::3], atol=1e-9)
    drawn = np.cov(list(surface.draws(40_000, np.random.default_rng(0)))[1])
    np.testing.assert_allclose(drawn, covariance[1::3, 1::3], atol=0.03 * drawn.max())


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
