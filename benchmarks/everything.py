"""Time every public function and command on simulated inputs, at a usual size and ten times it.

    python benchmarks/everything.py [NAME ...]

Each measurement has a process of its own, forked once the public names are imported. It needs
Linux, which can reset a process's peak memory after the input is made.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import inspect
import multiprocessing
import re
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import evaluation
import laboratory
import maps
import models
import numpy as np
import pandas as pd
import readers
from scipy.special import expit

import amrstats as amr
from amrstats import cli

rng = np.random.default_rng(0)  # Every fork starts from this state.
SMALL, RISK = "resistant ~ pc1 + pc2 + year", "resistant ~ pc1 + pc2 + pc3 + year + antibiotic"
DISKS = {"organism": "Enterobacterales", "antibiotic": laboratory.DRUGS, "method": "disk"}


def results(n):
    return laboratory.simulate(n // len(laboratory.DRUGS))


def isolates(n):
    return models.simulate(n, isolates=True).drop(columns="tested")


def wide(n):
    drugs = {drug: rng.choice(list("SSIR"), n) for drug in laboratory.DRUGS[:3]}
    return isolates(n).drop(columns=["resistant", "antibiotic"]).assign(**drugs)


def scores(n):
    truth, score, _ = evaluation.predictions(rng, n)
    others = {"other": score + rng.normal(0, 0.1, n), "group": rng.choice(list("abcde"), n)}
    return pd.DataFrame({"truth": truth, "score": score} | others)


def surveillance(pairs):
    places = amr.datasets.countries().query("economy")["iso3"].sample(60, random_state=0)
    axes = {"country": places, "antibiotic": laboratory.DRUGS[:pairs], "year": range(2014, 2024)}
    table = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    logit = rng.normal(-1, 0.7, (60, 1, 1)) + rng.normal(0, 0.4, (60, pairs, 1))
    risk = expit(logit + rng.normal(0, 0.2, (60, pairs, 10))).ravel()
    tested = rng.integers(30, 2000, len(table))
    return table.assign(pathogen="E. coli", tested=tested, resistant=rng.binomial(tested, risk))


def country_years(n):
    names = rng.choice(amr.datasets.countries().query("economy")["country"], n)
    return pd.DataFrame({"country": names, "year": rng.integers(2000, 2020, n)})


def breakpoints(n):
    names = pd.DataFrame(DISKS | {"S >=": 25, "R <": 22})
    return pd.concat([names.assign(organism=name) for name in laboratory.SPECIES[: n // 20]])


def zones(n):
    table = amr.read_breakpoints(breakpoints(20))
    return results(n).assign(zone=rng.integers(6, 40, n)), table


def fit(n, formula=models.FORMULA):
    return amr.bbglm(formula, models.simulate(n), "tested")


def posteriors(n):
    data, formulas = models.simulate(n), {"small": SMALL, "flat": "resistant ~ year"}
    return {name: amr.bayes_bbglm(f, data, "tested", chains=2) for name, f in formulas.items()}


def trained(n):
    return amr.risk_model(RISK, data := isolates(n)), data


def saved(n):
    fit(n).save("fit.amr")
    return "fit.amr"


def as_file(make):
    return lambda n: make(n).to_csv("input.csv", index=False) or "input.csv"


def written(write, full):
    """Adapt a simulator from readers.py, which writes `full` units at a scale of 1."""
    return lambda n: write(path := Path("input.csv"), n / full, rng) or path


def command(line, path):
    try:
        cli.main([*line.split(), path, "--out", "out"])
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(Path("log").read_text()) from stop


def commands(*lines):
    return {f"amrstats {line.split()[0]}": partial(command, line) for line in lines}


def calls(*names, args=(), **options):
    return {name: lambda x, name=name: getattr(amr, name)(x, *args, **options) for name in names}


def formulas(formula, *names, **options):
    return {name: partial(getattr(amr, name), formula, **options) for name in names}


def described(data):
    found = amr.describe_isolates(data)  # Its tables are made on first use.
    return found.missingness, found.co_resistance, found.mic, found.over_time, found.by_place


def bulk(path):
    return amr.worldbank_components(amr.read_worldbank(path))


# The usual size, its unit, the simulator, and what is timed on its output.
CASES = [
    (100_000, "results", as_file(results), calls("read_isolates")),
    (75_000, "rows", written(readers.counts, 750_000), calls("read_counts")),
    (900, "unitigs", written(readers.unitigs, 9000), calls("read_unitigs")),
    (20, "rows", as_file(breakpoints), calls("read_breakpoints")),
    (40_000, "rows", written(readers.bulk, 400_000), {"read_worldbank+worldbank_components": bulk}),
    (100_000, "rows", country_years, calls("add_components")),
    (100_000, "names", lambda n: country_years(n)["country"], calls("country_codes")),
    (500_000, "results", results, calls("first_isolates", "interpret_isolates", "antibiogram")),
    (500_000, "results", results, calls("to_counts", country="Kenya")),
    (500_000, "results", results, calls("rank_antibiotics", args=["E. coli"])),
    (500_000, "results", results, calls("wisca", args=[["GEN", "CRO", "AMP + GEN"]])),
    (500_000, "results", zones, {
        "interpret_mic": lambda x: amr.interpret_mic(x[0].mic, x[0].organism, x[0].antibiotic),
        "interpret_zone": lambda x: amr.interpret_zone(
            x[0].zone, x[0].organism, x[0].antibiotic, guideline=x[1]
        ),
    }),
    (500_000, "results", results, calls("prevalence", "compare_groups", args=["sir"], by="ward")),
    (10_000, "rows", models.simulate, formulas(models.FORMULA, "bbglm", trials="tested")),
    (10_000, "rows", isolates, formulas(models.FORMULA, "logistic")),
    (3000, "rows", fit, calls("step", "marginal_means")),
    (3000, "rows", fit, calls("cross_validate", "cooks_distance", args=["country"])),
    (3000, "rows", lambda n: [fit(n, SMALL), fit(n)], {"anova": lambda x: amr.anova(*x)}),
    (3000, "rows", saved, calls("load")),
    (100, "rows", models.simulate, formulas(SMALL, "bayes_bbglm", trials="tested")),
    (200, "rows", isolates, formulas(SMALL, "bayes_logistic")),
    (100, "rows", posteriors, calls("compare_loo")),
    (2, "pairs", lambda n: amr.read_counts(surveillance(n)), {
        "estimate_prevalence": lambda x: amr.estimate_prevalence(x).table
    }),
    (5000, "rows", scores, {
        "evaluate": lambda x: amr.evaluate(x.truth, x.score),
        "compare_auc": lambda x: amr.compare_auc(x.truth, x.score, x.other),
        "fairness_audit": lambda x: amr.fairness_audit(x.truth, x.score, x.group),
    }),
    (2000, "rows", isolates, formulas(RISK, "risk_model")),
    (2000, "rows", isolates, formulas(RISK, "compare_learners", learners=["logistic", "lda"])),
    (2000, "rows", isolates, formulas(
        RISK, "ablate", feature_groups={"profile": ["pc*"]}, learner="logistic"
    )),
    (2000, "rows", wide, formulas("~ pc1 + year", "risk_models", learner="logistic")),
    (2000, "rows", trained, {"explain": lambda x: amr.explain(*x)}),
    (500_000, "results", results, {"describe_isolates": described}),
    (100_000, "results", results, {
        "history_features": lambda x: amr.history_features(x[["patient", "date"]][::20], results=x)
    }),
    (20, "countries", lambda n: maps.simulated(1, 1).head(n), {
        "choropleth": lambda x: amr.choropleth(x, "estimate").savefig("map.png")
    }),
    (6, "groups", lambda n: amr.prevalence(
        isolates(5000).query(f"country < {n}"), "resistant", by="country"
    ), {"forest_plot": lambda x: amr.forest_plot(x).savefig("forest.png")}),
    (100_000, "results", as_file(results), commands("antibiogram", "interpret")),
    (10_000, "rows", as_file(isolates), commands("prevalence --by antibiotic")),
    (5000, "rows", as_file(scores), commands("audit")),
    (2000, "rows", as_file(isolates), commands("risk --learner logistic")),
    (1, "pairs", as_file(surveillance), commands("estimate --jobs 1")),
]  # fmt: skip
JOBS = {name: (*case, work) for *case, works in CASES for name, work in works.items()}


def measure(name, times):
    size, _, make, work = JOBS[name]
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Path("log").open("w", 1) as log:
        given = make(size * times)
        Path("/proc/self/clear_refs").write_text("5")
        with redirect_stdout(log), redirect_stderr(log):
            start = time.process_time()
            work(given)
            seconds = time.process_time() - start
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def alone(name, times):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(measure, name, times).result()


def main(names):
    public = {name for name in amr.__all__ if inspect.isfunction(getattr(amr, name))}
    timed = {name for job in JOBS for name in job.split("+")}
    if missing := public - timed - {"fetch_glass", "fetch_worldbank"}:
        sys.exit(f"No benchmark for {sorted(missing)}")
    print("| Work | Usual size | CPU s | GB | CPU s at 10× | GB at 10× | Growth |")
    print("|---|---|---|---|---|---|---|", flush=True)
    for name in names or JOBS:
        (size, unit, *_), runs = JOBS[name], [alone(name, times) for times in (1, 10)]
        cells = " | ".join(f"{seconds:.2f} | {peak * 1024 / 1e9:.2f}" for seconds, peak in runs)
        growth = runs[1][0] / runs[0][0]
        print(f"| `{name}` | {size:,} {unit} | {cells} | {growth:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
