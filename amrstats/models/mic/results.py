"""The result of `mic_model`."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice
from amrstats.errors import InputError
from amrstats.models import results
from amrstats.models.specification import Rows, Sample
from amrstats.numerics.glm.basis import undetermined
from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.numerics.glm.regression import Estimate, Problem
from amrstats.storage import Saved

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAST_SIGMA, _MOST_SIGMA = 0.1, 50


class MicRegression(results.Regression):
    """A regression on log2 MICs. It does what a `Regression` does, in doubling dilutions.

    A coefficient of 1 doubles the MIC, so `tidy(exponentiate=True)` gives fold changes.
    Predictions are means of log2 MIC, and `2 ** prediction` is the median in mg/L.

    Attributes
    ----------
    sigma : float
        The SD of log2 MIC among like isolates; under a dispersion formula, each row's.

    Examples
    --------
    >>> isolates = pd.DataFrame({"mic": ["<=0.25", "0.5", "0.5", "1", "1", "2", ">2"]})
    >>> fit = amr.mic_model("mic ~ 1", isolates)
    >>> isinstance(fit, amr.MicRegression), round(fit.sigma, 1)
    (True, 1.4)
    """

    kind, base = "mic regression", 2.0
    rho = phi = np.nan

    @property
    def sigma(self) -> Any:
        if not self.spec.dispersion.factors:
            return float(np.exp(self.estimate.dispersion_coef[0]))
        return None if self._sample is None else self.predict_sigma()[self._sample.used]

    def predict_sigma(self, new: pd.DataFrame | None = None) -> pd.Series:
        """Return each row's SD, in dilutions."""
        new = self.sample().data if new is None else with_year(new, self.spec.formula)
        return pd.Series(self._rho(new, np.nan), new.index, name="sigma")

    def predict_rho(self, new: pd.DataFrame | None = None) -> pd.Series:
        raise InputError("A model of MICs has no rho. Use predict_sigma.")

    def rho_at(self, dispersion: np.ndarray) -> np.ndarray:
        """Return sigma, which takes rho's place."""
        unknown = undetermined(dispersion, self.estimate.dispersion_null)
        return np.where(unknown, np.nan, np.exp(dispersion @ self.estimate.dispersion_coef))

    def linear(self, rows: Rows) -> np.ndarray:
        return self.uncertainty.linear(rows)

    def _fitted(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Residuals need a finite mean, even in separated rows."""
        return super().linear(Rows.of(sample.problem)), self.rho_at(sample.problem.dispersion)

    def sample(self, data: pd.DataFrame | None = None, *, same: bool = True) -> Sample:
        return super().sample(data if data is None else self.table(data), same=same)

    def table(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        return super().table() if data is None else with_year(data, self.spec.formula)

    def predict(
        self,
        new: pd.DataFrame | None = None,
        interval: str | None = None,
        *,
        level: float = 0.95,
        population: bool = False,
        **unused: Any,
    ) -> Any:
        """Predict the mean log2 MIC.

        `interval="confidence"` bounds that mean, and "prediction" one isolate's own log2 MIC.
        """
        check_choice("interval", interval, (None, "confidence", "prediction"))
        if unused:
            raise InputError(f"A model of MICs takes no {next(iter(unused))}=.")
        new = self.sample().data if new is None else self.table(new)
        kind = "prevalence" if interval == "prediction" else interval
        return super().predict(new, kind, level=level, population=population)

    def _limits(
        self, new: pd.DataFrame, rows: Rows, interval: str, trials: np.ndarray | None, level: float
    ) -> np.ndarray:
        if interval == "confidence":
            return self.uncertainty.limits(rows, level)
        sigma, design = self._rho(new, np.nan), self._dispersion_design(new)
        scatter = sigma[rows.complete] ** 2, design[rows.complete]
        return self.uncertainty.isolate_limits(rows, level, scatter)

    def _residuals(self, sample: Sample, kind: str, seed: int) -> np.ndarray:
        return _mics(sample).residuals(kind, *self._fitted(sample), np.random.default_rng(seed))

    def _responses(
        self, sample: Sample, mean: np.ndarray, sigma: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw MICs in mg/L, as a panel of all dilutions would read them."""
        return 2 ** np.ceil(rng.normal(mean, sigma))

    def augment(self, data: pd.DataFrame | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Return the usable rows with `fitted`, `lower`, `upper`, `sigma` and the residuals."""
        table = super().augment(data, seed=seed)
        added = ".rho" if ".rho" in table else "rho"
        return table.rename(columns={added: ".sigma" if "sigma" in table else "sigma"})

    def glance(self) -> pd.DataFrame:
        row = super().glance().drop(columns="phi").rename(columns={"rho": "sigma"})
        return row.assign(sigma=np.nan if self.spec.dispersion.factors else self.sigma)

    def _diagnostics(self, sample: Sample) -> "Figure":
        from amrstats.plots.regression import mic_diagnostic_plot

        (mean, sigma), mics = self._fitted(sample), _mics(sample)
        table = {"fitted": mean, "sigma": sigma, "lower": mics.lower, "upper": mics.upper}
        table |= {
            "weight": sample.problem.weights,
            "residual": self._residuals(sample, "quantile", 0),
        }
        return mic_diagnostic_plot(pd.DataFrame(table))


def _mics(sample: Sample) -> Dilutions:
    assert isinstance(sample.problem.family, Dilutions)
    return sample.problem.family


def check_spread(problem: Problem, estimate: Estimate) -> None:
    """Refuse a fit whose sigma has run to 0 or to infinity, since its errors would be wrong."""
    sigma = np.exp(problem.dispersion @ estimate.dispersion_coef)
    if estimate.flat.size or not _LEAST_SIGMA < sigma.min() <= sigma.max() < _MOST_SIGMA:
        raise InputError(
            "Like isolates have too few different MICs within the panel's range to show their "
            "spread. Simplify the model, or model the share above one dilution with logistic."
        )


def with_year(data: pd.DataFrame, formula: str) -> pd.DataFrame:
    """A table of isolates has dates, from which a formula may take the year."""
    wanted = isinstance(data, pd.DataFrame) and re.search(r"\byear\b", str(formula))
    if wanted and "year" not in data and "date" in data and data["date"].dtype.kind == "M":
        return data.assign(year=data["date"].dt.year)
    return data


def restore(saved: Saved) -> results.Regression:
    return results.restore(saved, MicRegression)
