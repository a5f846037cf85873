"""The level, coverage and power of default inference, over a seeded grid of small designs.

    python benchmarks/small_samples.py [series] [binomial] [clusters] [groups] [--runs 400]

Each line is one design. A figure is starred if it misses its target beyond simulation error.
"power" is a share of the quasi-binomial t test's. "adjusted" is the same once that test is held to
5% at every rho or SD of the grid, which a user does not know: its size-adjusted power.
"""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special, stats

import amrstats as amr

LEVEL, COVERAGE, POWER = 0.075, 0.92, 0.85
ROWS, TESTED = (4, 6, 11, 30), (50, 1000, 50_000, "mixed")
SHARES, RHOS = (0.01, 0.1, 0.5), (0, 0.002, 0.02, 0.1)
CLUSTERS, SDS = (4, 6, 10, 30), (0, 0.3, 0.7)
NULLS = 1000  # runs from which the rival's cutoff is found


def quasi_binomial(x, events, trials):
    """Return the p-value of each run's slope by the quasi-binomial t test. Runs are rows."""
    design, eta = (
        np.column_stack([np.ones(len(x)), x]),
        special.logit((events + 0.5) / (trials + 1)),
    )
    for _ in range(25):
        mu = special.expit(np.clip(eta, -25, 25))
        weight, residual = trials * mu * (1 - mu), events - trials * mu
        inverse = np.linalg.inv((design.T * weight[:, None]) @ design + 1e-12 * np.eye(2))
        coef = np.einsum("rab,rb->ra", inverse, (weight * eta + residual) @ design)
        eta = coef @ design.T
    scale = (residual**2 / weight).sum(axis=1) / (len(x) - 2)
    statistic = coef[:, 1] / np.sqrt(scale * inverse[:, 1, 1] + 1e-300)
    return 2 * stats.t.sf(np.abs(statistic), len(x) - 2)


def against(x, trials, events, nulls, spread, powers):
    """Give each power as a share of the rival's on these events, and the rival's own level.

    `nulls` holds counts with no effect, for each rho or SD of the grid and for this `spread`.
    """
    rival = quasi_binomial(x, events, trials)
    null = {key: quasi_binomial(x, counts, trials) for key, counts in nulls.items()}
    cutoff = min(0.05, *(np.quantile(p_values, 0.05) for p_values in null.values()))
    theirs = {"power": np.mean(rival < 0.05), "adjusted": np.mean(rival < cutoff)}
    shares = {
        f"{k} {name}": powers[name] / (theirs[k] or np.nan) for k in theirs for name in powers
    }
    return pd.Series({"quasi level": np.mean(null[spread] < 0.05), **shares})


def telling_slope(x, variances):
    """The slope that a t test on independent logits of these variances finds about 60% of times."""
    weights = 1 / variances
    spread = weights @ (x - weights @ x / weights.sum()) ** 2
    return (stats.t.ppf(0.975, len(x) - 2) + 0.25) / np.sqrt(spread)


def holds(table, truth):
    return bool(table["lower"].iloc[0] <= truth <= table["upper"].iloc[0])


def draw_series(mu, trials, rho, runs, rng):
    size, shape = 1 / max(rho, 1e-12) - 1, (runs, len(trials))
    own = rng.beta(mu * size, (1 - mu) * size, shape) if rho else np.broadcast_to(mu, shape)
    return own, rng.binomial(trials, own)


def series(rows, tested, share, rho, runs, rng, model=amr.bbglm):
    """Yearly counts, and the year after them. "mixed" is 50 to 50,000 tested within a series."""
    year = np.arange(rows + 1) - (rows - 1) / 2
    sizes = rng.permutation(np.geomspace(50, 50_000, rows + 1).astype(int))
    trials = sizes if tested == "mixed" else np.full(rows + 1, tested)
    table, found = pd.DataFrame({"year": year, "n": trials}), []
    table, new = table[:rows], table[rows:]

    def fit_to(counts):
        return model("y ~ year", table.assign(y=counts[:rows]), trials="n")

    own, events = draw_series(share, trials, rho, runs, rng)
    for prevalences, counts in zip(own, events, strict=True):
        fit = fit_to(counts)
        row = {"level slope": fit.pvalues["year"] < 0.05}
        row["cover intercept"] = holds(fit.conf_int(), special.logit(share))
        if model is amr.bbglm:
            row["cover mean"] = holds(amr.marginal_means(fit), share)
            row["cover prevalence"] = holds(fit.predict(new, "prevalence"), prevalences[-1])
            row["cover count"] = holds(fit.predict(new, "count"), counts[-1] / trials[-1])
        found.append(row)
    result, year, trials = pd.DataFrame(found).mean(), year[:rows], trials[:rows]
    slope = telling_slope(year, (1 + (trials - 1) * rho) / (trials * share * (1 - share)))
    rising = draw_series(
        special.expit(special.logit(share) + slope * year), trials, rho, runs, rng
    )[1]
    powers = {"slope": np.mean([fit_to(counts).pvalues["year"] < 0.05 for counts in rising])}
    if model is amr.bbglm:
        result["level trend"] = np.mean(trend_p_values(table, events[:, :rows]) < 0.05)
        powers["trend"] = np.mean(trend_p_values(table, rising) < 0.05)
    nulls = {r: draw_series(share, trials, r, NULLS, rng)[1] for r in sorted({*RHOS, rho})}
    return pd.concat([result, against(year, trials, rising, nulls, rho, powers)])


def trend_p_values(table, events):
    outcomes = pd.DataFrame(events.T).add_prefix("run")
    trend = amr.compare_groups(table.join(outcomes), list(outcomes), "year", trials="n").trend
    return trend["p_value"].to_numpy()


def clusters(count, share, sd, runs, rng):
    """Hospitals of 20 to 300 isolates, of which every second has an exposure."""
    sizes = rng.permutation(np.geomspace(20, 300, count).astype(int))
    exposed, found = np.arange(count) % 2, []
    hospital = np.repeat(np.arange(count), sizes)
    isolates = pd.DataFrame({"hospital": hospital, "x": exposed[hospital]})
    nodes, masses = np.polynomial.hermite_e.hermegauss(30)
    mean = np.average(special.expit(special.logit(share) + sd * nodes), weights=masses)
    effect = telling_slope(exposed, sd**2 + 1 / (sizes * share * (1 - share)))

    def draw(slope):
        eta = special.logit(share) + slope * exposed + sd * rng.normal(size=count)
        return isolates.assign(y=1 * (rng.random(len(hospital)) < special.expit(eta)[hospital]))

    def totals(data):
        return np.bincount(hospital, data["y"])

    def fits(data):
        counts = pd.DataFrame(
            {"hospital": range(count), "x": exposed, "y": totals(data), "n": sizes}
        )
        return {
            "cluster": amr.logistic("y ~ x", data, cluster="hospital"),
            "intercept": amr.logistic("y ~ x + (1 | hospital)", counts, trials="n"),
        }

    pairs = [(draw(0), draw(effect)) for _ in range(runs)]
    for null, other in pairs:
        fitted = fits(null)
        row = {f"level {name}": fit.pvalues["x"] < 0.05 for name, fit in fitted.items()}
        compared = amr.compare_groups(null, "y", "x", cluster="hospital")
        row["level groups"] = compared.overall["p_value"].iloc[0] < 0.05
        row["cover mean"] = holds(amr.marginal_means(fitted["cluster"]), mean)
        row["cover prevalence"] = holds(amr.prevalence(null, "y", cluster="hospital"), mean)
        row |= {f"power {name}": fit.pvalues["x"] < 0.05 for name, fit in fits(other).items()}
        found.append(row)
    result = pd.DataFrame(found).mean()
    etas = {
        s: special.logit(share) + s * rng.normal(size=(NULLS, count)) for s in sorted({*SDS, sd})
    }
    nulls = {s: rng.binomial(sizes, special.expit(eta)) for s, eta in etas.items()}
    powers = {name: result.pop(f"power {name}") for name in ("cluster", "intercept")}
    events = np.array([totals(other) for _, other in pairs])
    return pd.concat([result, against(exposed, sizes, events, nulls, sd, powers)])


def groups(count, slope_sd, share, runs, rng):
    """Hospitals with their own levels and trends, of unequal size, over eight years."""
    hospital, year = np.divmod(np.arange(8 * count), 8)
    table = pd.DataFrame({"hospital": hospital, "year": 2015 + year})
    table["n"] = rng.permutation(np.geomspace(40, 800, count).astype(int))[hospital]
    spread, found = np.outer(*[[0.6, slope_sd]] * 2) * [[1, 0.3], [0.3, 1]], []
    for _ in range(runs):
        level, trend = rng.multivariate_normal([special.logit(share), 0.08], spread, count).T
        mu = special.expit(level[hospital] + trend[hospital] * (year - 3.5))
        data = table.assign(y=draw_series(mu, table["n"], 0.005, 1, rng)[1][0])
        fit = amr.bbglm("y ~ year + (1 + year | hospital)", data, "n")
        change = amr.contrast(fit, {"year": (2015, 2022)})
        found.append(
            {
                "cover slope": holds(fit.conf_int().loc[["year"]], 0.08),
                "cover contrast": holds(change, mu[year == 7].mean() - mu[year == 0].mean()),
            }
        )
    return pd.DataFrame(found).mean()


YEARLY = {"rows": ROWS, "tested": TESTED, "share": SHARES, "rho": RHOS}
GRIDS = {
    "series": (series, YEARLY),
    "binomial": (partial(series, model=amr.logistic), YEARLY),
    "clusters": (clusters, {"count": CLUSTERS, "share": SHARES, "sd": SDS}),
    "groups": (groups, {"count": (8, 15, 50), "slope_sd": (0.02, 0.1), "share": (0.2,)}),
}


def misses(result, runs):
    """Name the figures that miss their target by more than 2.5 simulation errors."""

    def slack(share):
        return 2.5 * np.sqrt(share * (1 - share) / runs)

    limits = {
        "level": lambda value: value > LEVEL + slack(LEVEL),
        "cover": lambda value: value < COVERAGE - slack(COVERAGE),
        # A rival that rejects true nulls too often has power that it has not earned.
        "power": lambda value: value < POWER - slack(0.5) and result["quasi level"] <= LEVEL,
        "adjusted": lambda value: value < POWER - slack(0.5),
        "quasi": lambda value: False,
    }
    return [name for name, value in result.items() if limits[name.split()[0]](value)]


def simulate(name, cell, runs, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", amr.DataWarning)
        return GRIDS[name][0](*cell, runs, np.random.default_rng(seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", nargs="*", default=list(GRIDS))
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="designs, as in 6,1000,0.01,0.1")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for name in options.grids:
        axes = GRIDS[name][1]
        cells = {
            i: cell
            for i, cell in enumerate(product(*axes.values()))
            if not options.only or ",".join(map(str, cell)) in options.only
        }
        tasks = (delayed(simulate)(name, cells[i], options.runs, [options.seed, i]) for i in cells)
        results = []
        for cell, result in zip(
            cells.values(), Parallel(options.jobs, return_as="generator")(tasks), strict=True
        ):
            if not results:
                print(*axes, *result.index, sep=" | ")
            missed = misses(result, options.runs)
            figures = (f"{value:.1%}{'*' * (key in missed)}" for key, value in result.items())
            print(*cell, *figures, sep=" | ", flush=True)
            results.append(result)
        print(pd.DataFrame(results).agg(["min", "mean", "max"]).T.map("{:.1%}".format))


if __name__ == "__main__":
    main()
