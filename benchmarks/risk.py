"""Accuracy and speed of the risk models, in CPU seconds on one core.

    python benchmarks/risk.py [FOLDER]

FOLDER holds the gonorrhoea metadata and unitigs; without it, only simulated data are used.
"""

import sys
import tempfile
import warnings
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

import amrstats as amr
from amrstats.reference.antibiotics import antibiotic_order
from amrstats.risk.learners import OWN, learner_of


def timed(work, *arguments, **options):
    start = process_time()
    return work(*arguments, **options), process_time() - start


def latency(model, row) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.amr"))
        loaded = amr.load(Path(folder, "model.amr"))
    return 1000 * float(np.median([timed(loaded.predict, row)[1] for _ in range(100)]))


def gonorrhoea(folder: Path) -> None:
    metadata = pd.read_csv(folder / "metadata.csv", index_col=0)
    for drug in ("azm", "cip"):
        outcome, path = f"{drug}_sr", folder / f"{drug}_sr_gwas_filtered_unitigs.Rtab.zip"
        unitigs, ours = timed(amr.read_unitigs, path)
        theirs = timed(pd.read_csv, path, sep=" ", index_col=0)[1]
        print(f"{drug}: read in {ours:.2f} s; pandas {theirs:.2f} s")
        data = unitigs.join(metadata[[outcome, "Country"]], how="inner").dropna(subset=outcome)
        alone = data.drop(columns="Country")
        shuffled = alone.assign(**{outcome: np.random.default_rng(0).permutation(alone[outcome])})
        cases = [("stratified", alone, None), ("countries", data, "Country")]
        for name, rows, groups in [*cases, ("shuffled", shuffled, None)]:
            model, seconds = timed(amr.risk_model, f"{outcome} ~ .", rows, groups=groups)
            auc, lower, upper = model.validation.metrics.loc["auc"]
            plain = model.validation.baselines.loc["logistic", "auc"]
            print(
                f"  {name}: AUC {auc:.4f} ({lower:.3f} to {upper:.3f}), plain {plain:.3f}, "
                f"{model.learner}, {seconds:.1f} s, {latency(model, rows.head(1)):.1f} ms",
                flush=True,
            )


def learners() -> None:
    patients = amr.datasets.example_patients().head(400)
    for name in OWN:
        if (learner := learner_of(name)).installed:
            # The number of epochs has no bearing on the time to predict.
            settings = {"epochs": 1} if "epochs" in learner.defaults else None
            model = amr.risk_model(
                "resistant ~ .", patients, learner=name, settings=settings, folds=2
            )
            print(f"{name}: one patient in {latency(model, patients.head(1)):.1f} ms", flush=True)


def history(n: int) -> None:
    rng, drugs = np.random.default_rng(0), antibiotic_order()[:30]

    def table(rows: int, **choices) -> pd.DataFrame:
        dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 1800, rows), "D")
        patients = pd.Series(rng.integers(0, n // 3, rows)).astype(str)
        drawn = {name: rng.choice(values, rows) for name, values in choices.items()}
        return pd.DataFrame({"patient": patients, "date": dates} | drawn)

    wards = [f"ward {i}" for i in range(40)]
    tables = {
        "results": table(
            4 * n, antibiotic=drugs, sir=list("SSR"), organism=["eco", "kpn", "sau"], ward=wards
        ),
        "prescriptions": table(3 * n, antibiotic=drugs),
        "events": table(3 * n, event=[f"code {i}" for i in range(40)]),
    }
    found, seconds = timed(amr.history_features, table(n, ward=wards), **tables)
    print(
        f"history: {n:,} specimens, {10 * n:,} records, {found.shape[1]} columns, {seconds:.1f} s"
    )


def many_patients(n: int) -> None:
    patients = amr.datasets.example_patients().drop(columns="patient")
    rows = patients.sample(n, replace=True, random_state=0, ignore_index=True)
    print(f"risk_model: {n:,} rows, {timed(amr.risk_model, 'resistant ~ .', rows)[1]:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    if sys.argv[1:]:
        gonorrhoea(Path(sys.argv[1]))
    learners()
    for size in (10_000, 100_000):
        history(size)
    for size in (5_000, 50_000):
        many_patients(size)
