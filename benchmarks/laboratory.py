"""Time the laboratory functions and commands on simulated results.

    python benchmarks/laboratory.py [--results 10000000]

Times are CPU seconds of a first call, tables loaded included. The R package AMR is timed on the
same isolates if `Rscript` on PATH has it.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import amrstats as amr
from amrstats.reference.breakpoints import guideline_table
from amrstats.reports.csv import write_csv

DRUGS = ["AMP", "AMC", "TZP", "CXM", "CRO", "CAZ", "FEP", "ETP", "MEM", "CIP"]
DRUGS += ["LVX", "GEN", "TOB", "AMK", "SXT", "NIT", "FOS", "COL", "TGC", "ATM"]
SPECIES = ["eco", "kpn", "pmi", "ecl", "kox", "cfr", "sma", "mmo", "pae", "aba"]
SPECIES += ["sau", "sep", "efa", "efm", "spn", "spy", "hin", "eae", "pst", "cdi"]
MICS = ["<=0.06", "0.125", "0.25", "0.38", "<=0.5", "1", "2", "4", "8/4", "16", ">16", ">=64"]
PEER = """
library(AMR); x <- read.csv(commandArgs(TRUE)[1]); x$date <- as.Date(x$date)
x$organism <- as.mo(x$organism); drugs <- names(x)[-(1:4)]; x[drugs] <- lapply(x[drugs], as.sir)
cpu <- function(name, work) cat(name, sum(system.time(work)[1:2]), "s\\n")
cpu("AMR first_isolate", first_isolate(x, method = "episode-based", info = FALSE))
cpu("AMR antibiogram", antibiogram(x, antimicrobials = drugs, info = FALSE))
"""


def simulate(isolates, seed=0):
    """Return 20 results for each isolate, as Categoricals. A patient has two on average."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(isolates), len(DRUGS))

    def pick(labels, size, **options):
        return pd.Categorical.from_codes(rng.choice(len(labels), size, **options), labels)

    patients = [f"P{number:07}" for number in range(isolates // 2)]
    often = 1 / np.arange(1, len(SPECIES) + 1)
    days = np.datetime64("2022-01-01") + rng.integers(0, 3 * 365, isolates)
    return pd.DataFrame(
        {
            "isolate": pd.Categorical([f"I{number:07}" for number in range(isolates)])[owner],
            "patient": pick(patients, isolates)[owner],
            "date": days.astype("M8[s]")[owner],
            "organism": pick(SPECIES, isolates, p=often / often.sum())[owner],
            "ward": pick([f"Ward {number}" for number in range(12)], isolates)[owner],
            "specimen": pick(["Urine", "Blood", "Wound", "Sputum"], isolates)[owner],
            "antibiotic": pd.Categorical.from_codes(np.tile(range(len(DRUGS)), isolates), DRUGS),
            "mic": pick(MICS, len(owner)),
            "sir": pick(["S", "I", "R"], len(owner), p=[0.75, 0.05, 0.2]),
        }
    )


def timed(name, work, *arguments):
    start = time.process_time()
    work(*arguments)
    print(f"{name:<58}{time.process_time() - start:6.2f} s", flush=True)


def command(name, *arguments):
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    child = subprocess.Popen(
        [sys.executable, "-m", "amrstats", *arguments], stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
    print(
        f"{name:<58}{cpu:6.2f} s ({wall:.0f} s wall), {usage.ru_maxrss / 2**20:.2f} GB", flush=True
    )


def as_text(table):
    return table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))


def functions(folder):
    pairs = guideline_table("EUCAST 2025").sample(1_000_000, replace=True, random_state=0)
    mics = np.random.default_rng(0).choice(MICS, len(pairs))
    columns = pd.Series(mics, pairs.index), pairs["organism"], pairs["antibiotic"]
    timed("interpret_mic, 1,000,000 MICs as text", amr.interpret_mic, *columns)
    table = simulate(200_000)
    for form, frame in [("Categorical", table), ("text", as_text(table))]:
        timed(f"first_isolates, 200,000 isolates, {form}", amr.first_isolates, frame)
        timed("  again, with its memory already supplied", amr.first_isolates, frame)
        timed(f"antibiogram, 200,000 isolates, {form}", amr.antibiogram, frame)
    for rule in ("episode", "phenotype"):
        timed(f"first_isolates, rule={rule!r}", amr.first_isolates, table, rule)
    timed("to_counts", amr.to_counts, table)
    timed("wisca, 3 regimens", amr.wisca, table, ["CRO", "AMP + GEN", "MEM + AMK"])
    has_amr = shutil.which("Rscript") and not subprocess.call(
        ["Rscript", "-e", "library(AMR)"], stderr=subprocess.DEVNULL
    )
    if not has_amr:
        print("The R package AMR is not installed, and is not timed.")
        return
    keys = ["isolate", "patient", "date", "organism"]
    table.pivot(index=keys, columns="antibiotic", values="sir").to_csv(folder / "wide.csv")
    subprocess.run(["Rscript", "-e", PEER, folder / "wide.csv"], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=10_000_000)
    parser.add_argument("--write", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_csv(simulate(options.results // len(DRUGS), seed=1), options.write)
        return
    warnings.simplefilter("ignore", amr.DataWarning)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        file, out = folder / "results.csv", ["--out", folder / "out"]
        # A child's peak memory starts from its parent's, so this process stays small till then.
        for size in (options.results // 10, options.results):
            subprocess.run(
                [sys.executable, __file__, f"--results={size}", "--write", file], check=True
            )
            command(f"amrstats antibiogram, {size:,} results", "antibiogram", file, *out)
        anew = ["--guideline", "EUCAST 2025", "--by", "ward"]
        command("  interpreting every MIC, by ward", "antibiogram", file, *out, *anew)
        command(f"amrstats interpret, {size:,} results", "interpret", file, *out)
        functions(folder)


if __name__ == "__main__":
    main()
