"""The fast model against the same one written out as a dense Gaussian."""

import numpy as np
import pytest
from scipy import stats

from amrstats.estimation.hierarchical.model import Model
from amrstats.estimation.hierarchical.predict import Posterior
from amrstats.estimation.hierarchical.series import Sites
from amrstats.estimation.hierarchical.structure import Cells, Departure, Scale, Structure, Term

COUNTRIES = 7  # the last is never measured
TIERS = {"all": [0, 0, 0, 0], "pathogen": [0, 0, 0, 1], "class": [0, 0, 1, 2], "pair": range(4)}
# Not the product's terms: any list must work, with gaps in its tiers and bases that are often 0.
TERMS = [
    Term("intercept", lambda x: 1 + 0 * x.time, {"common": (0.5, 0.1, 0.2, 0.4)}),
    Term("level", lambda x: 1, {"a": (0.05, 0.01, 0.02, 0), "b": (0.1, 0, 0.03, 0.1)}, scale="c"),
    Term("trend", lambda x: x.time * x.country, {"common": (0.2, 0.1, 0, 0)}, mean=2),
    Term("late", lambda x: (x.time > 0) & (x.pair != 1), {"b": (0.1, 0.1, 0, 0)}, scale="c"),
]
DEPARTURES = [
    Departure("wander", lambda a, b: np.exp(-abs(a.time - b.time)), 0.03),
    Departure("noise", lambda a, b: a.time == b.time, 0.01, lasting=False),
]
SCALES = [
    Scale("c", "pathogen", 0.5, ["pathogen", "pair"]),
    Scale("departures", "pair", 0.5),
    Scale("departures", "series", 0.5),
]


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    pair, country, year = np.nonzero(rng.random((4, COUNTRIES - 1, 5)) < 0.35)
    roots = rng.normal(size=(2, COUNTRIES, 4))
    tiers = {name: np.array(groups) for name, groups in TIERS.items()}
    kernels = dict(zip("ab", roots @ roots.mT, strict=True))
    structure = Structure(TERMS, DEPARTURES, SCALES, tiers, kernels)
    model = Model(structure, Cells(pair, country, (year - 2) / 10, 0 * pair))
    sites = Sites(rng.normal(size=len(pair)), rng.uniform(0.01, 0.1, len(pair)))
    return model, rng.normal(0, 0.5, model.prior.size), sites


def prior_mean(cells):
    return 2 * cells.time * cells.country


def dense_covariance(model, parameters, cells):
    """The model written out one pair of cells at a time."""
    effects, departures = model.prior.at(parameters)
    own = dict(zip(zip(model.pair, model.country, strict=True), departures, strict=True))
    typical = dict(zip(model.pair, model.prior.at(model.prior.typical(parameters))[1], strict=True))
    groups = [(codes, k) for codes in TIERS.values() for k in range(max(codes) + 1)]
    kernels = model.structure.kernels | {"common": np.ones((COUNTRIES, COUNTRIES))}
    each = [cells[i] for i in range(len(cells.pair))]
    covariance = np.zeros((len(each), len(each)))
    for i, a in enumerate(each):
        for j, b in enumerate(each):
            shared = [codes[a.pair] == codes[b.pair] == k for codes, k in groups]
            alike = [
                term.basis(a) * kernels[name][a.country, b.country] * term.basis(b)
                for term in TERMS
                for name in term.medians
            ]
            covariance[i, j] = (effects[shared] @ alike).sum()
            if (a.pair, a.country) == (b.pair, b.country):
                variances = own.get((a.pair, a.country), typical[a.pair])
                covariance[i, j] += variances @ [d.kernel(a, b) for d in DEPARTURES]
    return covariance


def test_evidence_and_cavities_equal_the_dense_gaussian(case):
    model, parameters, sites = case
    total = dense_covariance(model, parameters, model.cells) + np.diag(sites.variance)
    found = model.evidence(parameters, sites)

    constant = len(total) * np.log(2 * np.pi) / 2
    expected = stats.multivariate_normal(prior_mean(model.cells), total).logpdf(sites.mean)
    assert found.log_evidence - constant == pytest.approx(expected)
    inverse = np.linalg.inv(total)
    np.testing.assert_allclose(found.cavity.variance, 1 / inverse.diagonal() - sites.variance)
    errors = inverse @ (sites.mean - prior_mean(model.cells)) / inverse.diagonal()
    np.testing.assert_allclose(found.cavity.mean, sites.mean - errors)


def test_gradient_matches_finite_differences(case):
    model, parameters, sites = case

    def evidence(at):
        return model.evidence(at, sites).log_evidence

    steps = 1e-5 * np.eye(len(parameters))
    slopes = [(evidence(parameters + h) - evidence(parameters - h)) / 2e-5 for h in steps]
    np.testing.assert_allclose(model.evidence(parameters, sites).gradient, slopes, atol=1e-6)


@pytest.mark.parametrize("pair", [1, 3])
def test_surface_equals_dense_conditioning(case, pair):
    model, parameters, sites = case
    n = len(sites.mean)
    times = np.array([[-0.1, 0.05, 0.2]])
    grid = Cells(np.array([[pair]]), np.arange(COUNTRIES)[:, None], times, np.array([[0]]))
    both = {
        name: np.append(
            getattr(model.cells, name), np.broadcast_to(getattr(grid, name), grid.shape)
        )
        for name in ("pair", "country", "time", "dataset")
    }
    joint = dense_covariance(model, parameters, Cells(**both))
    gain = np.linalg.solve(joint[:n, :n] + np.diag(sites.variance), joint[:n, n:]).T
    covariance = joint[n:, n:] - gain @ joint[:n, n:]

    surface = Posterior(model, parameters, sites, sites).surface(pair, grid)

    mean = prior_mean(grid).ravel() + gain @ (sites.mean - prior_mean(model.cells))
    np.testing.assert_allclose(surface.mean.ravel(), mean, atol=1e-9)
    np.testing.assert_allclose(surface.variance().ravel(), covariance.diagonal(), atol=1e-9)
    np.testing.assert_allclose(surface.between_countries(1), covariance[1::3, 1::3], atol=1e-9)
    drawn = surface.draws(40_000, np.random.default_rng(0)).reshape(40_000, -1)
    scale = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    np.testing.assert_allclose(np.cov(drawn.T) / scale, covariance / scale, atol=0.03)
