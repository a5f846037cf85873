"""The Bayesian cases for everything.py; and fits to ResistanceMap's counts, and their calibration.

python benchmarks/bayes.py speed COUNTS.csv BAMBI_PYTHON
python benchmarks/bayes.py pathogens COUNTS.csv
python benchmarks/bayes.py mixed
python benchmarks/bayes.py calibration [SIMULATIONS]

BAMBI_PYTHON is an interpreter that has bambi and nutpie, in an environment of its own.
"""

import inspect
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
from models import FEW, FORMULA, SMALL, TERMS, isolates, simulate
from scipy import special
from timing import Case, Command, Prepared, as_file

import amrstats as amr


def by_pymc(data, terms):
    """The model as a careful user writes it, on standardised columns."""
    import nutpie
    import patsy
    import pymc as pm

    x = patsy.dmatrix(terms, data.assign(year=data["year"] - 2008))[:, 1:]
    x, n, y = (x - x.mean(axis=0)) / x.std(axis=0), data["tested"], data["resistant"]
    with pm.Model() as model:
        eta = pm.Normal("a", 0, 2.5) + x @ pm.Normal("b", 0, 2.5, shape=x.shape[1])
        if n.max() == 1:
            pm.Bernoulli("y", logit_p=eta, observed=y)
        else:
            mu, phi = pm.math.sigmoid(eta), pm.math.exp(pm.Normal("log_phi", 3, 2))
            pm.BetaBinomial("y", mu * phi, (1 - mu) * phi, n, observed=y)
    return nutpie.sample(nutpie.compile_pymc_model(model), chains=4, tune=300, progress_bar=False)


def posteriors(data):
    formulas = {"small": SMALL, "flat": "resistant ~ year"}
    return {name: amr.bayes_bbglm(formula, data, "tested") for name, formula in formulas.items()}


def by_arviz(fits):
    traces = {}
    for name, fit in fits.items():
        rows, draws = fit.sample().problem, fit.draws
        mu, phi = special.expit(draws.coef @ rows.design.T), np.exp(-draws.dispersion)
        a, b = mu * phi, (1 - mu) * phi
        each = special.betaln(rows.events + a, rows.trials - rows.events + b) - special.betaln(a, b)
        traces[name] = az.from_dict(
            {"phi": phi.reshape(4, -1)}, log_likelihood={"y": each.reshape(4, 1000, -1)}
        )
    return az.compare(traces)


def by_numpy(given):
    fit, rng = given[0], np.random.default_rng(0)
    mu = special.expit(fit.spec.rows(given[1]).design @ fit.draws.coef.T)
    phi = np.exp(-fit.draws.dispersion.T)
    return np.quantile(rng.beta(mu * phi, (1 - mu) * phi), [0.025, 0.5, 0.975], axis=1)


def with_posterior(run):
    return Prepared(lambda data: (amr.bayes_bbglm(SMALL, data[:100], "tested"), data), run)


def script(code):
    return Command(
        ("-c", f"import sys, pandas as pd\ndata = pd.read_csv(sys.argv[1])\n{code}", "{}")
    )


CASES = [
    Case(
        "`bayes_bbglm`, a whole script", 100, "rows", as_file(simulate),
        script(f"import amrstats as amr; amr.bayes_bbglm({SMALL!r}, data, 'tested')"),
        {"PyMC": script(f"{inspect.getsource(by_pymc)}by_pymc(data, {FEW!r})")}, (1,),
    ),
    Case(
        "`bayes_bbglm`, 38 columns", 300, "rows", simulate,
        partial(amr.bayes_bbglm, FORMULA, trials="tested"), {"PyMC": partial(by_pymc, terms=TERMS)},
    ),
    Case(
        "`bayes_logistic`", 1000, "rows", isolates, partial(amr.bayes_logistic, SMALL),
        {"PyMC": partial(by_pymc, terms=FEW)},
    ),
    Case(
        "`predict` from draws, prevalence interval", 300, "rows", simulate,
        with_posterior(lambda given: given[0].predict(given[1], "prevalence")),
        {"NumPy": with_posterior(by_numpy)},
    ),
    Case(
        "`compare_loo`, two fits", 100, "rows", simulate, Prepared(posteriors, amr.compare_loo),
        {"ArviZ": Prepared(posteriors, by_arviz)},
    ),
]  # fmt: skip

# Whole programs, since Bambi's environment has no amrstats.
OURS = f"""
import amrstats as amr
fit = amr.bayes_bbglm({FORMULA!r}, data, trials="tested")
gap = fit.predict() - amr.bbglm(fit.formula, data, trials="tested").predict()
print(json.dumps(fit.diagnostics | dict(gap=gap.abs().mean())))
"""
BAMBI = f"""
import arviz as az, bambi
data["year"] = data["year"] - data["year"].mean()
model = bambi.Model("p(resistant, tested) ~ {TERMS}", data, family="beta_binomial")
trace = model.fit(inference_method="nutpie", chains=4, random_seed=0, progressbar=False)
print(json.dumps(dict(
    max_rhat=max(float(values.max()) for values in az.rhat(trace).values()),
    min_ess=min(float(values.min()) for values in az.ess(trace).values()),
    divergences=int(trace.sample_stats["diverging"].sum()),
)))
"""


def read(path):
    return amr.add_components(amr.read_counts(path))


def speed(path, bambi_python):
    """Time whole processes, imports included: from empty compilation caches; ours also again."""
    data, rows = read(path), {}
    with tempfile.TemporaryDirectory() as folder:
        data[data["pathogen"] == "Escherichia coli"].to_csv(file := f"{folder}/rows.csv")
        for name, python, code in (("ours", sys.executable, OURS), ("bambi", bambi_python, BAMBI)):
            caches = {
                "NUMBA_CACHE_DIR": f"{folder}/{name}",
                "PYTENSOR_FLAGS": f"base_compiledir={folder}/{name}",
            }
            command = [python, *script(f"import json{code}").arguments[:-1], file]
            for cache in ("empty", "filled") if name == "ours" else ("empty",):
                before, start = sum(os.times()[2:4]), time.perf_counter()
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
    rows = {}
    for pathogen, data in read(path).groupby("pathogen"):
        for extra in ("", " + (1 | iso3)"):
            start, formula = time.process_time(), FORMULA + extra
            fit = amr.bayes_bbglm(formula, data, trials="tested")
            seconds = time.process_time() - start
            rows[pathogen, extra] = {"rows": len(data), "cpu": seconds} | fit.diagnostics
    print(pd.DataFrame(rows).T.round(4).to_string())


def mixed():
    """Sample four designs with the defaults, beside their likelihood fits."""
    rng, (country, hospital, year) = np.random.default_rng(0), np.indices((20, 4, 8)).reshape(3, -1)
    level, slope = rng.multivariate_normal([0, 0], [[0.5, 0.02], [0.02, 0.004]], 20)[country].T
    eta = -1.5 + level + (0.06 + slope) * (year - 3.5) + rng.normal(0, 0.1, 8)[year]
    mu = special.expit(eta + rng.normal(0, 0.3, (20, 4))[country, hospital])
    data = pd.DataFrame({"country": country, "hospital": hospital, "year": 2015 + year})
    data["tested"] = np.ceil(rng.lognormal(4.5, 1, len(data))).astype(int)
    data["resistant"] = rng.binomial(data["tested"], rng.beta(200 * mu, 200 * (1 - mu)))
    data, rows = data.sample(frac=0.7, random_state=0), {}
    for terms in (
        "year + (1 + year | country)",
        "year + (1 | country/hospital)",
        "year + (1 | country:hospital) + (1 | year)",
        "year + (1 + year | country) + (1 | country:hospital) + (1 | year)",
    ):
        start = time.process_time()
        fit = amr.bayes_bbglm(f"resistant ~ {terms}", data, "tested")
        cost = {"cpu": time.process_time() - start, "steps": fit.draws.statistics["n_steps"].mean()}
        gap = fit.predict() - amr.bbglm(fit.formula, data, "tested").predict()
        rows[terms] = fit.diagnostics | cost | {"gap": gap.abs().mean()}
    print(pd.DataFrame(rows).T.round(4).to_string())


def calibration(simulations="1000"):
    test = runpy.run_path(Path(__file__).parents[1] / "tests/models/bayes/test_calibration.py")
    # Seeds that the test does not use.
    table = pd.DataFrame(map(test["ranks"], range(1000, 1000 + int(simulations))))
    tenths = (table // 5).apply(lambda column: column.value_counts()).T
    print(tenths.assign(p_value=test["uniformity"](table, 10).round(3)).to_string())


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, pathogens, mixed, calibration)}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
