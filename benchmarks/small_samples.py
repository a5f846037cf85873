"""The level, coverage and power of default inference, over a seeded grid of small designs.

    python benchmarks/small_samples.py [series] [clusters] [groups] [--runs 400] [--cells 24]

Each line is one design. A figure is starred if it misses its target beyond simulation error.
"power" is a share of the quasi-binomial t test's. "adjusted" is the same once that test is held to
5% at every rho or SD of the grid, which a user does not know: its size-adjusted power.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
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
        inverse = np.linalg.pinv(np.einsum("ri,ia,ib->rab", weight, design, design))
        coef = np.einsum("rab,rb->ra", inverse, (weight * eta + residual) @ design)
        eta = coef @ design.T
    scale = (residual**2 / weight).sum(axis=1) / (len(x) - 2)
    statistic = coef[:, 1] / np.sqrt(scale * inverse[:, 1, 1] + 1e-300)
    return 2 * stats.t.sf(np.abs(statistic), len(x) - 2)


def fair_cutoff(x, nulls, trials):
    """Return the p-value below which the quasi-binomial test keeps to 5% under all these nulls."""
    return min(0.05, *(np.quantile(quasi_binomial(x, null, trials), 0.05) for null in nulls))


def against(rival, cutoff, powers):
    """Give each power as a share of the rival's, whose p-values these are: raw, and adjusted."""
    theirs = {"power": np.mean(rival < 0.05), "adjusted": np.mean(rival < cutoff)}
    return pd.Series(
        {
            f"{k} {name}": power / (theirs[k] or np.nan)
            for k in theirs
            for name, power in powers.items()
        }
    )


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


def series(rows, tested, share, rho, runs, rng):
    """Yearly counts, and the year after them. "mixed" is 50 to 50,000 tested within a series."""
    year = np.arange(rows + 1) - (rows - 1) / 2
    sizes = rng.permutation(np.geomspace(50, 50_000, rows + 1).astype(int))
    trials = sizes if tested == "mixed" else np.full(rows + 1, tested)
    table, found = pd.DataFrame({"year": year, "n": trials}), []
    own, events = draw_series(share, trials, rho, runs, rng)
    for prevalences, counts in zip(own, events, strict=True):
        fit, new = amr.bbglm("y ~ year", table.assign(y=counts)[:rows], "n"), table[rows:]
        found.append(
            {
                "level bbglm": fit.pvalues["year"] < 0.05,
                "cover mean": holds(amr.marginal_means(fit), share),
                "cover intercept": holds(fit.conf_int(), special.logit(share)),
                "cover prevalence": holds(fit.predict(new, "prevalence"), prevalences[-1]),
                "cover count": holds(fit.predict(new, "count"), counts[-1] / trials[-1]),
            }
        )
    result, table = pd.DataFrame(found).mean(), table[:rows]
    result["level trend"] = np.mean(trend_p_values(table, events[:, :rows]) < 0.05)
    year, trials = year[:rows], trials[:rows]
    rival = np.mean(quasi_binomial(year, events[:, :rows], trials) < 0.05)
    slope = telling_slope(year, (1 + (trials - 1) * rho) / (trials * share * (1 - share)))
    events = draw_series(
        special.expit(special.logit(share) + slope * year), trials, rho, runs, rng
    )[1]
    ours = [amr.bbglm("y ~ year", table.assign(y=y), "n").pvalues["year"] for y in events]
    powers = {
        "bbglm": np.less(ours, 0.05).mean(),
        "trend": np.mean(trend_p_values(table, events) < 0.05),
    }
    cutoff = fair_cutoff(year, (draw_series(share, trials, r, NULLS, rng)[1] for r in RHOS), trials)
    result["quasi level"] = rival
    return pd.concat([result, against(quasi_binomial(year, events, trials), cutoff, powers)])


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
        row["cover mean"] = holds(amr.marginal_means(fitted["cluster"]), mean)
        row["cover prevalence"] = holds(amr.prevalence(null, "y", cluster="hospital"), mean)
        row |= {f"power {name}": fit.pvalues["x"] < 0.05 for name, fit in fits(other).items()}
        found.append(row)
    result = pd.DataFrame(found).mean()
    null, other = (
        quasi_binomial(exposed, np.array([totals(d) for d in sets]), sizes)
        for sets in zip(*pairs, strict=True)
    )
    etas = (special.logit(share) + each * rng.normal(size=(NULLS, count)) for each in SDS)
    cutoff = fair_cutoff(exposed, (rng.binomial(sizes, special.expit(eta)) for eta in etas), sizes)
    powers = {name: result.pop(f"power {name}") for name in ("cluster", "intercept")}
    result["quasi level"] = np.mean(null < 0.05)
    return pd.concat([result, against(other, cutoff, powers)])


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


GRIDS = {
    "series": (series, {"rows": ROWS, "tested": TESTED, "share": SHARES, "rho": RHOS}),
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", nargs="*", default=list(GRIDS))
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--cells", type=int, help="a seeded sample of this many designs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="designs, as in 6,1000,0.01,0.1")
    options = parser.parse_args()
    warnings.simplefilter("ignore", amr.DataWarning)
    for name in options.grids:
        simulate, axes = GRIDS[name]
        cells = list(product(*axes.values()))
        chosen = np.random.default_rng(options.seed).permutation(len(cells))[: options.cells]
        if options.only:
            chosen = [i for i, cell in enumerate(cells) if ",".join(map(str, cell)) in options.only]
        for place, i in enumerate(sorted(chosen)):
            result = simulate(*cells[i], options.runs, np.random.default_rng([options.seed, i]))
            if not place:
                print(*axes, *result.index, sep=" | ")
            missed = misses(result, options.runs)
            figures = (f"{value:.1%}{'*' * (key in missed)}" for key, value in result.items())
            print(*cells[i], *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
