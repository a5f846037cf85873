"""The interval-censored normal distribution, for log2 MICs (Jaspers et al., 2014).

An MIC read as 4 mg/L lies above 2 and at or below 4; one read as <=0.25 has no lower end. If the
true log2 MIC is normal with mean eta and SD sigma = exp(tau), a row has the log-likelihood

    log(Phi(b) - Phi(a)),    a = (lower - eta) / sigma,    b = (upper - eta) / sigma

Its derivatives are sums of m_k = (a^k phi(a) - b^k phi(b)) / (Phi(b) - Phi(a)), for k up to 3.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from amrstats.numerics.glm.betabinomial import RowTerms
from amrstats.numerics.glm.family import Family

#: The variance that rounding up to a whole dilution adds.
ROUNDING = 1 / 12
# Stands for an open end, in SDs. Past these logs of sigma, nothing changes.
_FAR, _LEAST_TAU, _MOST_TAU = 1e8, -6.0, 8.0


@dataclass(frozen=True)
class Dilutions(Family):
    """The ends of each log2 MIC. Both are infinite in a row that has none."""

    lower: np.ndarray
    upper: np.ndarray

    @property
    def size(self) -> np.ndarray:
        return 1.0 * (np.isfinite(self.lower) | np.isfinite(self.upper))

    @property
    def constant(self) -> np.ndarray:
        return np.zeros(len(self.lower))

    @property
    def one_sided(self) -> np.ndarray:
        return np.isinf(self.upper - self.lower)

    @property
    def middle(self) -> np.ndarray:
        """The middle of each interval, if an open one is taken to be one dilution wide."""
        lower = np.where(np.isinf(self.lower), self.upper - 1, self.lower)
        return (lower + np.where(np.isinf(self.upper), lower + 1, self.upper)) / 2

    def as_read(self, predicted: np.ndarray) -> np.ndarray:
        """Keep predictions within the panel, since `middle` cannot lie beyond its open ends."""
        least = self.middle.min() if np.isinf(self.lower).any() else -np.inf
        most = self.middle.max() if np.isinf(self.upper).any() else np.inf
        return predicted.clip(least, most)

    def standardised(self, eta: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return a, b and a sign. Intervals above the mean are mirrored, to keep their digits."""
        a, b = (np.clip((end - eta) / sigma, -_FAR, _FAR) for end in (self.lower, self.upper))
        sign = np.where(a + b > 0, -1.0, 1.0)
        return np.minimum(sign * a, sign * b), np.maximum(sign * a, sign * b), sign

    def terms(self, eta: np.ndarray, tau: np.ndarray | None) -> RowTerms:
        assert tau is not None
        sigma = np.exp(np.clip(tau, _LEAST_TAU, _MOST_TAU))
        a, b, sign = self.standardised(eta, sigma)
        below = special.log_ndtr(b)
        value = below + np.log(-np.expm1(np.minimum(special.log_ndtr(a) - below, -1e-300)))
        at_a, at_b = (np.exp(-x * x / 2 - value) / np.sqrt(2 * np.pi) for x in (a, b))
        m0, m1 = at_a - at_b, a * at_a - b * at_b
        m2, m3 = a * a * at_a - b * b * at_b, a * a * a * at_a - b * b * b * at_b
        return RowTerms(
            value,
            sign * m0 / sigma,
            (m1 - m0 * m0) / sigma**2,
            m1,
            sign * (m2 - m0 - m0 * m1) / sigma,
            m3 - m1 - m1 * m1,
        )

    def first_predictor(self, dispersed: bool) -> np.ndarray:
        return self.middle

    def first_dispersion(self, eta: np.ndarray) -> float:
        return np.log(np.mean((self.middle - eta) ** 2) + 0.25) / 2

    def residuals(
        self, kind: str, eta: np.ndarray, sigma: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A "response" residual is the mean error, given the interval; "pearson" is that in SDs."""
        if kind == "quantile":
            a, b, sign = self.standardised(eta, sigma)
            share = rng.uniform(special.ndtr(a), special.ndtr(b))
            return sign * special.ndtri(np.clip(share, 1e-12, 1 - 1e-12))
        terms = self.terms(eta, np.log(sigma))
        if kind == "deviance":
            best = np.log(special.erf((self.upper - self.lower) / sigma / np.sqrt(8)))
            return np.sign(terms.eta) * np.sqrt(2 * np.maximum(best - terms.value, 0))
        return terms.eta * sigma ** (1 if kind == "pearson" else 2)
