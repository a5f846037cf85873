"""Accuracy and speed of the country estimates.

python benchmarks/estimates.py accuracy COUNTS...   # both methods, on countries left out
python benchmarks/estimates.py speed COUNTS
python benchmarks/estimates.py components PANEL     # beside R's nipals, if Rscript has it
python benchmarks/estimates.py large                # simulated: 150 countries, 100 pairs, 25 years
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import amrstats as amr
from amrstats.estimation.indicators import Scaling, indexed_panel

METHODS = ("hierarchical", "stepwise")
SERIES = ["iso3", "pathogen", "antibiotic"]


def timed(label, function):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{label:42}{wall:7.1f} s{cpu:7.1f} CPU s, peak so far {peak:.2f} GB", flush=True)
    return result


def forecast(counts, cut):
    """The error one and two years ahead, against carrying each series' last value forward."""
    counts = counts.assign(observed=counts["resistant"] / counts["tested"])
    past = counts[counts["year"] <= cut]
    last = past.sort_values("year").groupby(SERIES)["observed"].last().rename("last")
    ahead = counts[counts["year"].between(cut + 1, cut + 2) & (counts["tested"] >= 30)]
    ahead = ahead.join(last, on=SERIES, how="inner")
    fitted = amr.estimate_prevalence(past.drop(columns="observed"))
    rows = ahead.join(fitted.predict(ahead, "count"))
    ours, carried = (((rows[c] - rows["observed"]) ** 2).mean() for c in ("estimate", "last"))
    covered = rows["observed"].between(rows["lower"] - 1e-12, rows["upper"] + 1e-12).mean()
    print(f"forecast after {cut}: error ratio {ours / carried:.2f}, coverage {covered:.1%}")


def accuracy(*paths):
    for path in paths:
        table = amr.read_counts(path)
        for specimen, counts in table.groupby("specimen") if "specimen" in table else [("", table)]:
            for method in METHODS:
                validation = amr.estimate_prevalence(counts, method=method).validate()
                print(f"\n{Path(path).name} {specimen} {method}\n{validation}")
                print(validation.overall.round(3).to_dict(), flush=True)
            years = np.unique(counts["year"])
            for cut in years[1:-1][::-1][:5]:
                forecast(counts, cut)


def speed(path):
    counts = amr.read_counts(path)
    pair = counts.groupby(SERIES[1:])["iso3"].nunique().idxmax()
    for method in METHODS[::-1]:
        fitted = timed(f"{method} fit", lambda m=method: amr.estimate_prevalence(counts, method=m))
        timed("  its table", lambda f=fitted: f.table)
        world = timed(f"  trend of {pair[0]}", lambda f=fitted: f.trend(*pair)).table
        print(pair, world.iloc[[0, -1]].round(3), sep="\n")
    timed("  priorities, and the best 10", lambda: fitted.priorities(*pair).best(10))
    timed("  validate, 5 x 5 folds, one process", fitted.validate)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "amrstats", "estimate", path, "--out", out]
        timed("amrstats estimate", lambda: subprocess.run(command, check=True, capture_output=True))
        print(f"report: {Path(out, 'report.html').stat().st_size / 1e6:.1f} MB")


def components(path):
    panel = amr.read_worldbank(path)
    for scale in "rank", "standard":
        print(
            timed(f"30 components, {scale}", lambda s=scale: amr.worldbank_components(panel, 30, s))
        )
    if shutil.which("Rscript"):
        scaled = Scaling.fit(indexed_panel(panel, []), "standard", [])[1]
        with tempfile.TemporaryDirectory() as folder:
            scaled.to_csv(Path(folder, "x.csv"), index=False)
            script = "x <- as.matrix(read.csv('x.csv')); system.time(nipals::nipals(x, ncomp = 30))"
            subprocess.run(["Rscript", "-e", script], cwd=folder, check=True)


def large():
    rng = np.random.default_rng(0)
    countries = amr.datasets.countries().query("economy")["iso3"].sample(150, random_state=0)
    axes = [
        countries,
        [f"p{k}" for k in range(10)],
        [f"d{k}" for k in range(10)],
        range(2000, 2025),
    ]
    counts = pd.MultiIndex.from_product(axes, names=[*SERIES, "year"]).to_frame(index=False)
    shapes = (150, 1, 1, 1), (1, 10, 10, 1), (150, 10, 10, 1), (150, 10, 10, 25)
    logit = sum(rng.normal(0, sd, s) for sd, s in zip((0.8, 1, 0.4, 0.2), shapes, strict=True))
    counts["tested"] = rng.integers(30, 2000, len(counts))
    counts["resistant"] = rng.binomial(counts["tested"], expit(logit.ravel() - 1))
    timed(
        f"{len(counts):,} simulated rows, with the table",
        lambda: amr.estimate_prevalence(counts).table,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    tasks = {task.__name__: task for task in (accuracy, speed, components, large)}
    tasks[sys.argv[1]](*sys.argv[2:])
