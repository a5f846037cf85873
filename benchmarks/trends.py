"""`trends` on simulated reports.

`CASES` are timed by everything.py. Run this file for the error rates of the test and the flag.
"""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special
from timing import Case, as_file, command

import amrstats as amr


def report(series, rng, years=10, rho=0.002, slope=0.0, step=0.0, spread=0.3):
    """Series of 1% to 50% and about 700 isolates a year. Any step comes half way."""
    which, t = np.divmod(np.arange(series * years), years)
    n = np.ceil(rng.lognormal(6.5, 1.2, series)[which] * rng.lognormal(0, spread, len(t)))
    eta = rng.uniform(-4.6, 0, series)[which] + slope * (t - years / 2) + step * (t >= years // 2)
    mu = special.expit(eta)
    p = rng.beta(mu * (1 / rho - 1), (1 - mu) * (1 / rho - 1)) if rho else mu
    counts = {"resistant": rng.binomial(n.astype(int), p), "tested": n.astype(int)}
    return pd.DataFrame({"pathogen": which // 10, "antibiotic": which % 10, "year": t} | counts)


def calendar(series, rng):
    rows = report(series, rng)
    return rows.assign(country="Kenya", year=rows["year"] + 2015)


def by_statsmodels(data):
    """A quasi-binomial t test of each series."""
    found = []
    for _, rows in data.groupby(["pathogen", "antibiotic"]):
        share, design = rows["resistant"] / rows["tested"], sm.add_constant(rows["year"].to_numpy())
        model = sm.GLM(share.to_numpy(), design, sm.families.Binomial(), var_weights=rows["tested"])
        found.append(model.fit(scale="X2", use_t=True).pvalues[1] if share.any() else np.nan)
    return np.array(found)


CASES = [
    Case("`trends`, 10 years", 1000, "series", report, amr.trends, {"statsmodels": by_statsmodels}),
    Case(
        "`amrstats trends`", 20, "series", as_file(calendar), command("trends {} --out out"),
    ),
    Case(
        "`sample_size`", 1, "plan", lambda size, rng: 0.3,
        lambda p: amr.sample_size(p, 0.05, rho=0.05, per_site=40), {},
    ),
]  # fmt: skip


def tests(rng):
    print("| Years | ρ | SD of log sizes | False trends | Coverage | Power |")
    for years in (4, 6, 11, 30):
        for rho, spread in ((0, 0.3), (0.002, 0.3), (0.002, 1.5), (0.1, 0.3)):
            slope, options = 1.2 / years, {"years": years, "rho": rho, "spread": spread}
            flat, rising = (
                amr.trends(report(2000, rng, slope=b, **options)).table.dropna(subset="p_value")
                for b in (0, slope)
            )
            covered = (rising["lower"] < np.exp(slope)) & (np.exp(slope) < rising["upper"])
            shares = flat["p_value"] < 0.05, covered, rising["p_value"] < 0.05
            print(f"| {years} | {rho} | {spread} |", *(f"{x.mean():.1%} |" for x in shares))


def steps(rng, runs=50):
    print("\n| Series | Years | No step | Odds times 1.5 | Odds times 2.5 |")
    for series, years in ((10, 6), (40, 6), (40, 12)):
        cells = []
        for step in np.log([1, 1.5, 2.5]):
            found = (amr.trends(report(series, rng, years, step=step)).steps for _ in range(runs))
            right = [(t["year"] == years // 2).any() if step else len(t) > 0 for t in found]
            cells.append(f"{np.mean(right):.0%} |")
        print(f"| {series} | {years} |", *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    tests(np.random.default_rng(2024))
    steps(np.random.default_rng(2025))
