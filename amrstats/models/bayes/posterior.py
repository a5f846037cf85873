"""A posterior's draws, how they were made, and how far they can be trusted."""

from typing import Any, NamedTuple

import numpy as np

MOST_RHAT, LEAST_ESS = 1.01, 400
# Added to rho / (1 - rho). Below it, differences of log-gamma functions would lose their digits.
LEAST_ODDS = 1e-8


class Settings(NamedTuple):
    draws: int
    tune: int
    chains: int
    seed: int
    prior_only: bool = False


class Draws(NamedTuple):
    """A row per draw, chain after chain, in the user's units. What a model lacks has no columns."""

    coef: np.ndarray
    dispersion: np.ndarray  # the coefficients of logit(rho)
    theta: np.ndarray  # as `RandomEffects` lays them out; for one intercept, its SD
    effects: np.ndarray  # on the random terms' scaled columns
    statistics: dict[str, np.ndarray]  # the sampler's, by chain and draw

    def at(self, places: np.ndarray) -> "Draws":
        return Draws(
            self.coef[places], self.dispersion[places], self.theta[places], self.effects[places], {}
        )


def diagnose(draws: Draws, chains: int) -> dict[str, Any]:
    """Return the worst rank-normalised R-hat and effective sample sizes of any parameter."""
    import arviz as az
    import xarray as xr

    values = np.hstack(draws[:4])
    # R-hat needs two chains, and a lone one can still be compared with itself.
    parts = max(chains, 2)
    values = values[: len(values) // parts * parts].reshape(parts, -1, values.shape[1])
    table = xr.Dataset({"x": (("chain", "draw", "parameter"), values)})
    # A chain that never moved has no variance, and so gets NaN, which counts as poor.
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "max_rhat": float(az.rhat(table)["x"].to_numpy().max()),
            "min_ess": float(az.ess(table, method="bulk")["x"].to_numpy().min()),
            "min_tail_ess": float(az.ess(table, method="tail")["x"].to_numpy().min()),
            "divergences": int(np.sum(draws.statistics.get("diverging", 0))),
        }


def worth_repeating(diagnostics: dict[str, Any]) -> bool:
    """Shorter steps cure divergences. And of many well-mixed parameters, one R-hat may stray."""
    stray = diagnostics["max_rhat"] >= MOST_RHAT and diagnostics["min_ess"] > 1000
    return bool(diagnostics["divergences"] or stray)


def complaint(diagnostics: dict[str, Any], settings: Settings) -> str:
    """Say what is wrong with the sampling and what to do, or nothing."""
    faults, remedies = [], []
    if not (rhat := diagnostics["max_rhat"]) < MOST_RHAT:
        faults.append(f"the chains disagree (R-hat {rhat:.3f}, not under {MOST_RHAT})")
    if not (ess := diagnostics["min_ess"]) > LEAST_ESS:
        faults.append(f"there are too few effective draws ({ess:,.0f}, not over {LEAST_ESS})")
    if faults:
        draws, tune = max(4 * settings.draws, 1000), max(2 * settings.tune, 400)
        remedies.append(f"Fit again with draws={draws} and tune={tune}.")
    if divergences := diagnostics["divergences"]:
        faults.append(f"{divergences:,} draw(s) diverged, even with short steps")
        remedies.append("Give tighter priors=, or drop terms that the data cannot tell apart.")
    if not faults:
        return ""
    return f"POOR SAMPLING: {'; '.join(faults)}. Do not report these numbers. {' '.join(remedies)}"
