"""Time the formula models beside their peers, on simulated data and one thread.

python benchmarks/models.py [bbglm] [step] [random] [logistic] [million] [coverage]
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import gc
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit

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
    """Return the least CPU time of some runs, and the log-likelihood."""
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        llf = function().llf
        seconds.append(time.process_time() - start)
        gc.collect()
    return min(seconds), llf


def in_r(work, data):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder, "rows.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), work, file]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return tuple(map(float, output.split()[-2:]))


def report(work, peer, ours, theirs):
    print(
        f"{work}: {ours[0]:.4f} s; {peer} {theirs[0]:.2f} s; {theirs[0] / ours[0]:.1f} times; "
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
    # Imports are outside the timing on both sides.
    bbglm, logistic = amr.bbglm, amr.logistic
    if who == "statsmodels":
        from statsmodels.formula.api import logit

        # With raw years it does not converge, and takes longer.
        data["year"] -= 2008
        result = timed(lambda: logit(FORMULA, data).fit(disp=False), 1)
    elif who == "logistic":
        result = timed(lambda: logistic(FORMULA, data), 1)
    else:
        result = timed(lambda: bbglm(FORMULA, data, trials="tested"), 1)
    return *result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def alone(who):
    """Fit once in a new process, which pays for fresh memory as a user's does."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(_million, who).result()


def logistic():
    ours, theirs = alone("logistic"), alone("statsmodels")
    report("logistic, 1,000,000 rows", "statsmodels", ours, theirs)
    print(f"  peak memory {ours[2]:.2f} GB; statsmodels {theirs[2]:.2f} GB")


def million():
    seconds, _, memory = alone("bbglm")
    print(f"bbglm, 1,000,000 rows: {seconds:.2f} s, {memory:.2f} GB")


def coverage(runs=1000):
    """How often 95% intervals hold the truth, in 600 rows from 60 countries."""
    models = {
        "bbglm": (amr.bbglm, "", {"trials": "n"}),
        "dispersion formula": (amr.bbglm, "", {"trials": "n", "dispersion": "~ drug"}),
        "random intercept": (amr.bbglm, "+ (1 | country)", {"trials": "n"}),
        "cluster": (amr.bbglm, "", {"trials": "n", "cluster": "country"}),
        "logistic": (amr.logistic, "", {}),
        "Firth": (amr.logistic, "", {"firth": True}),
    }
    truth, rng, table = np.array([-1, 0.4, 0.5]), np.random.default_rng(0), {}
    for name, (function, extra, options) in models.items():
        hits = []
        for _ in range(runs):
            data = pd.DataFrame({"x": rng.normal(size=660), "drug": rng.integers(2, size=660)})
            data["country"] = np.arange(660) % 60
            data["n"] = rng.integers(30, 500, 660) if "trials" in options else 1
            effects = rng.normal(0, 0.5 * bool(extra), 60)[data["country"]]
            mu = expit(truth[0] + data[["drug", "x"]] @ truth[1:] + effects)
            size = np.where(data["drug"] & ("dispersion" in options), 4, 19)
            shared = rng.random(60)[data["country"]] if "cluster" in options else rng.random(660)
            own = betaincinv(size * mu, size * (1 - mu), shared)
            data["y"] = rng.binomial(data["n"], own)
            fit = function(f"y ~ drug + x {extra}", data[:600], **options)
            targets = {"coefficients": (truth, fit.conf_int())}
            values = {"confidence": mu, "prevalence": own, "count": data["y"] / data["n"]}
            for kind in list(values)[: 3 if "trials" in options else 1]:
                targets[kind] = values[kind][600:], fit.predict(data[600:], kind)
            hits.append(
                {k: ((t.lower <= v) & (v <= t.upper)).mean() for k, (v, t) in targets.items()}
            )
        table[name] = pd.DataFrame(hits).mean()
    print((100 * pd.DataFrame(table).T).round(1).to_string())


if __name__ == "__main__":
    works = {work.__name__: work for work in (bbglm, step, random, logistic, million, coverage)}
    for name in sys.argv[1:] or works:
        works[name]()
