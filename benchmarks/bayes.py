"""Measure the Bayesian fits on ResistanceMap's counts, beside Bambi, and check their calibration.

python benchmarks/bayes.py speed COUNTS.csv BAMBI_PYTHON
python benchmarks/bayes.py pathogens COUNTS.csv
python benchmarks/bayes.py calibration [SIMULATIONS]

BAMBI_PYTHON is an interpreter that has bambi and nutpie, in an environment of its own.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

TERMS = f"{' + '.join(f'pc{i}' for i in range(1, 31))} + year + I(year**2) + antibiotic"


def read(path):
    import amrstats as amr

    return amr.add_components(amr.read_counts(path))


def ours(data):
    import amrstats as amr

    fit = amr.bayes_bbglm(f"resistant ~ {TERMS}", data, trials="tested")
    gap = fit.predict() - amr.bbglm(fit.formula, data, trials="tested").predict()
    return fit.diagnostics | {"gap": gap.abs().mean()}


def bambi(data):
    import arviz as az
    import bambi as bmb

    data = data.assign(year=data["year"] - data["year"].mean())
    model = bmb.Model(f"p(resistant, tested) ~ {TERMS}", data, family="beta_binomial")
    trace = model.fit(inference_method="nutpie", chains=4, random_seed=0, progressbar=False)
    return {
        "max_rhat": max(float(values.max()) for values in az.rhat(trace).values()),
        "min_ess": min(float(values.min()) for values in az.ess(trace).values()),
        "divergences": int(trace.sample_stats["diverging"].sum()),
    }


def child(name, file):
    print(json.dumps({"ours": ours, "bambi": bambi}[name](pd.read_csv(file))))


def speed(path, bambi_python):
    """Time whole processes, imports included: from empty compilation caches; ours also again."""
    data, rows = read(path), {}
    with tempfile.TemporaryDirectory() as folder:
        data[data["pathogen"] == "Escherichia coli"].to_csv(file := f"{folder}/rows.csv")
        for name, python in (("ours", sys.executable), ("bambi", bambi_python)):
            caches = {
                "NUMBA_CACHE_DIR": f"{folder}/{name}",
                "PYTENSOR_FLAGS": f"base_compiledir={folder}/{name}",
            }
            for cache in ("empty", "filled") if name == "ours" else ("empty",):
                before, start = sum(os.times()[2:4]), time.perf_counter()
                command = [python, __file__, "child", name, file]
                output = subprocess.check_output(command, env=os.environ | caches, text=True)
                seconds = {
                    "wall": time.perf_counter() - start,
                    "cpu": sum(os.times()[2:4]) - before,
                }
                row = json.loads(output.splitlines()[-1])
                rates = {f"ess/{clock}": row["min_ess"] / value for clock, value in seconds.items()}
                rows[name, cache] = row | seconds | rates
    print(pd.DataFrame(rows).T.round(4).to_string())


def pathogens(path):
    import amrstats as amr

    rows = {}
    for pathogen, data in read(path).groupby("pathogen"):
        for extra in ("", " + (1 | iso3)"):
            start, formula = time.process_time(), f"resistant ~ {TERMS}{extra}"
            fit = amr.bayes_bbglm(formula, data, trials="tested")
            seconds = time.process_time() - start
            rows[pathogen, extra] = {"rows": len(data), "cpu": seconds} | fit.diagnostics
    print(pd.DataFrame(rows).T.round(4).to_string())


def calibration(simulations="1000"):
    test = runpy.run_path(Path(__file__).parents[1] / "tests/models/bayes/test_calibration.py")
    # Seeds that the test does not use.
    table = pd.DataFrame(map(test["ranks"], range(1000, 1000 + int(simulations))))
    tenths = (table // 5).apply(lambda column: column.value_counts()).T
    print(tenths.assign(p_value=test["uniformity"](table, 10).round(3)).to_string())


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, pathogens, calibration, child)}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
