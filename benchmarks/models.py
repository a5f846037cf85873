"""Time the formula models beside their peers, on simulated data and one thread.

python benchmarks/models.py [bbglm] [step] [random] [logistic] [million]
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import amrstats as amr

COMPONENTS = [f"pc{i}" for i in range(1, 31)]
FORMULA = f"resistant ~ {' + '.join(COMPONENTS)} + year + I(year**2) + antibiotic"


def simulate(rows, *, isolates=False, country_sd=0.0):
    rng = np.random.default_rng(rows)
    data = pd.DataFrame({name: rng.normal(size=rows) for name in COMPONENTS})
    drug, country = rng.integers(6, size=rows), rng.integers(60, size=rows)
    data["year"] = rng.integers(1998, 2018, rows)
    data["antibiotic"] = np.array([f"drug{i}" for i in range(6)])[drug]
    data["country"] = country
    decades = (data["year"] - 2008) / 10
    eta = -1.5 + 0.3 * drug + 0.3 * decades - 0.3 * decades**2
    eta += data[COMPONENTS[:10]] @ np.linspace(0.4, 0.05, 10)
    mu = expit(eta + country_sd * rng.normal(size=60)[country])
    data["tested"] = 1 if isolates else np.rint(np.exp(rng.uniform(3.4, 8, rows))).astype(int)
    data["resistant"] = rng.binomial(data["tested"], rng.beta(15 * mu, 15 * (1 - mu)))
    return data


def timed(function, runs=3):
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        fit = function()
        seconds.append(time.process_time() - start)
    return min(seconds), fit.llf


def in_r(work, data):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder, "rows.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), work, file]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return tuple(map(float, output.split()[-2:]))


def report(work, peer, ours, theirs):
    print(
        f"{work}: {ours[0]:.4f} s; {peer} {theirs[0]:.2f} s; {theirs[0] / ours[0]:.0f} times; "
        f"our log-likelihood less theirs {ours[1] - theirs[1]:+.1e}",
        flush=True,
    )


def bbglm():
    for rows in (300, 3000, 30_000):
        data = simulate(rows)
        ours = timed(lambda data=data: amr.bbglm(FORMULA, data, trials="tested"))
        report(f"bbglm, {rows:,} rows", "gamlss", ours, in_r("bbglm", data))


def step():
    data = simulate(300)
    full = amr.bbglm(FORMULA, data, trials="tested")
    report("step, 300 rows", "stepGAIC", timed(lambda: amr.step(full)), in_r("step", data))


def random():
    data = simulate(3000, country_sd=0.6)
    ours = timed(lambda: amr.bbglm(f"{FORMULA} + (1 | country)", data, trials="tested"))
    report("random intercept, 3,000 rows", "glmmTMB", ours, in_r("random", data))


def _million(who):
    data = simulate(1_000_000, isolates=who != "bbglm")
    if who == "statsmodels":
        from statsmodels.formula.api import logit

        result = timed(lambda: logit(FORMULA, data).fit(disp=False), 1)
    elif who == "logistic":
        result = timed(lambda: amr.logistic(FORMULA, data), 1)
    else:
        result = timed(lambda: amr.bbglm(FORMULA, data, trials="tested"), 1)
    return *result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def alone(who):
    """Run in a new process, so that the peak memory is this fit's and its data's."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(_million, who).result()


def logistic():
    ours, theirs = alone("logistic"), alone("statsmodels")
    report("logistic, 1,000,000 rows", "statsmodels", ours, theirs)
    print(f"  peak memory {ours[2]:.2f} GB; statsmodels {theirs[2]:.2f} GB")


def million():
    seconds, _, memory = alone("bbglm")
    print(f"bbglm, 1,000,000 rows: {seconds:.2f} s, {memory:.2f} GB")


if __name__ == "__main__":
    works = {work.__name__: work for work in (bbglm, step, random, logistic, million)}
    for name in sys.argv[1:] or works:
        works[name]()
