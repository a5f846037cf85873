"""The risk models' timed cases and, when run, their accuracy.

python benchmarks/risk.py gonorrhoea FOLDER
python benchmarks/risk.py klebsiella FOLDER
python benchmarks/risk.py policy
"""

import pickle
import sys
import warnings
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import risk_peers as peers
import shap
from scipy.special import expit
from sklearn.neural_network import MLPClassifier
from timing import Case, Command, Prepared, as_file, command
from xgboost import XGBRFClassifier

import amrstats as amr
from amrstats.reference.antibiotics import antibiotic_order
from amrstats.risk.learners.wrapped import USUAL, usual
from amrstats.risk.model import RiskModel
from amrstats.risk.report.exploring import KINDS

DRUGS, WARDS = antibiotic_order()[:30], [f"ward {i}" for i in range(40)]
PANEL = ["CIP", "GEN", "CRO"]
GROUPS = {"history": [f"prior_{i}" for i in range(6)], "place": ["ward", "pressure"]}
# The peer's candidates for each learner that needs no extra.
LEARNERS = {
    "logistic": peers.ridges,
    "xgboost": peers.boosted,
    "random_forest": lambda _: [
        XGBRFClassifier(
            **{"n_estimators": 150, "max_depth": 10, "max_bin": 64, "subsample": 0.632},
            # A row weighs about a fifth in this objective.
            **{"colsample_bynode": 0.25, "min_child_weight": rows / 5},
        )
        for rows in (20, 3)
    ],
    "mlp": lambda rows: [
        MLPClassifier(
            (32, 32), alpha=0.3, learning_rate_init=3e-3, max_iter=30, batch_size=rows // 12
        )
    ],
} | {name: lambda _, name=name: [usual(name).model] for name in USUAL}


def patients(n, rng):
    data = pd.DataFrame(
        {
            "age": rng.normal(60, 18, n).round(),
            "creatinine": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(4.4, 0.3, n)),
            "pressure": rng.beta(2, 6, n),
            "sex": rng.choice(["F", "M"], n),
            "ward": rng.choice(WARDS[:8], n),
            "specimen": rng.choice(["Urine", "Blood", "Wound", "Sputum"], n),
        }
        | {name: rng.binomial(1, 0.15, n) for name in GROUPS["history"]}
    )
    eta = data["age"] / 60 + 2 * data["pressure"] + (data["ward"] == WARDS[0]) - 3.5
    eta += data[GROUPS["history"]] @ np.linspace(0, 1.5, 6)
    return data.assign(resistant=rng.binomial(1, expit(eta)))


def panel(n, rng):
    data = patients(n, rng)
    first = data.pop("resistant")
    return data.assign(**{d: np.where(rng.random(n) < 0.2, 1 - first, first) for d in PANEL})


def genomes(n, rng):
    lineages = rng.random((40, n)) < rng.beta(0.5, 2, n)
    flags = lineages[rng.integers(0, 40, 1000)] ^ (rng.random((1000, n)) < 0.02)
    data = pd.DataFrame(flags.astype(np.int8)).add_prefix("unitig_")
    return data.assign(resistant=rng.binomial(1, expit(3 * flags[:, :5].sum(axis=1) - 4)))


def on_genomes(rows):
    lasso = {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": 10, "tol": 5e-3}
    weights, plain = (6, 1), peers.LogisticRegression
    return [
        *(plain(C=20 / (weight * rows**0.5), **lasso) for weight in weights),
        *(plain(C=0.5 / weight**2, max_iter=300) for weight in weights),
        peers.boosted(rows)[1].set_params(max_depth=3, colsample_bytree=0.3, n_estimators=200),
    ]


def dated(rows, people, rng, **choices):
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 1800, rows), "D")
    drawn = {name: rng.choice(values, rows) for name, values in choices.items()}
    ids = pd.Series(rng.integers(0, people, rows)).astype(str)
    return pd.DataFrame({"patient": ids, "date": dates} | drawn)


def records(n, rng):
    table, organisms = partial(dated, people=n // 3, rng=rng), ["eco", "kpn", "sau"]
    return {
        "specimens": table(n, ward=WARDS),
        "results": table(4 * n, antibiotic=DRUGS, sir=list("SSR"), organism=organisms, ward=WARDS),
        "prescriptions": table(3 * n, antibiotic=DRUGS),
        "events": table(3 * n, event=[f"code {i}" for i in range(40)]),
    }


def results(n, rng):
    """Twenty results for each isolate, in the types that read_isolates gives."""
    isolates = dated(n // 20, n // 40, rng, organism=["eco", "kpn", "sau"], ward=WARDS[:12])
    isolates["isolate"] = isolates.index.astype(str)
    isolates = isolates.astype(dict.fromkeys(isolates.columns.drop("date"), "category"))
    coded, mics = pd.Categorical.from_codes, ["<=0.25", "0.5", "1", "2", "4", "8", ">8"]
    return (
        isolates.loc[isolates.index.repeat(20)]
        .reset_index(drop=True)
        .assign(
            antibiotic=coded(np.arange(n) % 20, DRUGS[:20]),
            mic=coded(rng.integers(0, 7, n), mics),
            sir=coded(rng.choice(3, n, p=[0.75, 0.05, 0.2]), list("SIR")),
        )
    )


def ours(learner):
    """Train on other patients, and return the model as it is loaded, with the rows given."""

    def prepare(rows):
        data = patients(2000, np.random.default_rng(len(rows)))
        amr.risk_model("resistant ~ .", data, learner=learner, folds=2).save("model.amr")
        return amr.load("model.amr"), rows

    return prepare


def theirs(learner):
    def prepare(rows):
        data = patients(2000, np.random.default_rng(len(rows)))
        return peers.trained(*peers.parts(data), LEARNERS[learner]), rows

    return prepare


def using(name, learner, size, unit, work, peer, scales=(1, 10)):
    """Time `work(model, rows)` beside `peer`, a name and such a function."""
    return Case(
        f"{name}, {learner}",
        size,
        unit,
        patients,
        Prepared(ours(learner), lambda given: work(*given)),
        {peer[0]: Prepared(theirs(learner), lambda given: peer[1](*given))},
        scales,
    )


def singly(predict):
    return lambda model, rows: [predict(model, row) for row in rows.to_dict("records")]


def by_shap(model, rows):
    coding, learner = model[0][0], model[0][1]
    x = coding.transform(rows)
    if hasattr(learner, "coef_"):
        return shap.LinearExplainer(learner, x[:32]).shap_values(x)
    if hasattr(learner, "get_booster"):
        return shap.TreeExplainer(learner).shap_values(x, check_additivity=False)
    sampler = shap.PermutationExplainer(partial(peers.score, learner), x[:32])
    return sampler(x, max_evals=2 * x.shape[1] + 1, silent=True)


def warmed(prepare):
    """shap compiles its sampler on first use."""

    def warm(rows):
        model, rows = prepare(rows)
        by_shap(model, rows.head(32))
        return model, rows

    return warm


def each_drug(data):
    rest = data.drop(columns=PANEL)
    return [peers.risk_model(rest.assign(resistant=data[drug])) for drug in PANEL]


def without_each(data):
    x, y = peers.parts(data)
    return [peers.held_out(x.drop(columns=out), y, peers.auto) for out in ([], *GROUPS.values())]


def to_score(n, rng):
    rows = patients(n, rng).drop(columns="resistant")
    ours("logistic")(rows)
    Path("model.pickle").write_bytes(pickle.dumps(theirs("logistic")(rows)[0]))
    rows.to_csv(path := Path("input.csv"), index=False)
    return path


SKLEARN, BOTH = "scikit-learn", "scikit-learn and XGBoost"
fit = partial(amr.risk_model, "resistant ~ .")
one_row = singly(lambda model, row: peers.predict(model, pd.DataFrame([row])))
CASES = [
    Case("`risk_model`", 2000, "rows", patients, fit, {BOTH: peers.risk_model}),
    Case(
        "`risk_model`, logistic",
        *(5000, "rows", patients, partial(fit, learner="logistic")),
        {SKLEARN: partial(peers.risk_model, candidates=peers.ridges)},
    ),
    Case(
        "`risk_model`, 1,000 genomes",
        *(500, "unitigs", genomes, fit),
        {BOTH: partial(peers.risk_model, candidates=on_genomes)},
        scales=(1,),
    ),
    Case(
        "`risk_models`, 3 drugs",
        *(2000, "rows", panel, partial(amr.risk_models, "~ ."), {BOTH: each_drug}, (1,)),
    ),
    Case(
        "`treatment_policy`, 3 drugs",
        *(5000, "rows", panel),
        Prepared(
            partial(amr.risk_models, "~ .", learner="logistic", folds=2),
            lambda models: amr.treatment_policy(models, PANEL[:2], PANEL[2]),
        ),
        {SKLEARN: lambda data: peers.policy(data, PANEL)},
    ),
    Case(
        "`compare_regions`, 4 regions",
        *(5000, "rows", patients),
        partial(amr.compare_regions, "resistant ~ .", by="specimen", learner="logistic"),
        {SKLEARN: partial(peers.regions, by="specimen")},
    ),
    Case(
        "`compare_learners`, the 13 that need no extra",
        *(1000, "rows", patients),
        partial(amr.compare_learners, "resistant ~ .", learners=list(LEARNERS)),
        {BOTH: lambda d: [peers.held_out(*peers.parts(d), each) for each in LEARNERS.values()]},
        scales=(1,),
    ),
    Case(
        "`ablate`, 2 groups",
        *(2000, "rows", patients, lambda data: amr.ablate("resistant ~ .", data, GROUPS)),
        {BOTH: without_each},
        scales=(1,),
    ),
    *(
        case
        for learner, peer in (("logistic", SKLEARN), ("xgboost", BOTH))
        for case in (
            using(
                *("`.predict`, one at a time", learner, 100, "patients"),
                *(singly(RiskModel.predict), (peer, one_row), (1,)),
            ),
            using("`.predict`", learner, 100_000, "rows", RiskModel.predict, (peer, peers.predict)),
        )
    ),
    using("`explain`", "logistic", 20_000, "rows", amr.explain, ("shap", by_shap)),
    using("`explain`", "xgboost", 2000, "rows", amr.explain, ("shap", by_shap)),
    Case(
        "`explain`, mlp",
        *(200, "rows", patients, Prepared(ours("mlp"), lambda given: amr.explain(*given))),
        {"shap": Prepared(warmed(theirs("mlp")), lambda given: by_shap(*given))},
    ),
    Case(
        "`history_features`, 10 records each",
        *(10_000, "specimens", records, lambda tables: amr.history_features(**tables)),
        {"pandas": lambda tables: peers.history(**tables)},
    ),
    Case(
        "`describe_isolates`, five tables",
        *(500_000, "results", results),
        lambda rows: list(map(partial(getattr, amr.describe_isolates(rows)), KINDS[:5])),
        {"pandas": peers.describe},
    ),
    Case(
        "`amrstats risk`, training",
        *(2000, "rows", as_file(patients), command("risk {} --out out")),
        {BOTH: Command((peers.__file__, "{}"))},
        scales=(1,),
    ),
    Case(
        "`amrstats risk`, predicting",
        *(10_000, "rows", to_score, command("risk {} --model model.amr --out out")),
        {SKLEARN: Command((peers.__file__, "{}", "model.pickle"))},
    ),
]


def gonorrhoea(folder: Path) -> None:
    metadata = pd.read_csv(folder / "metadata.csv", index_col=0)
    for drug in ("azm", "cip"):
        outcome = f"{drug}_sr"
        unitigs = amr.read_unitigs(folder / f"{drug}_sr_gwas_filtered_unitigs.Rtab.zip")
        data = unitigs.join(metadata[[outcome, "Country"]], how="inner").dropna(subset=outcome)
        alone = data.drop(columns="Country")
        shuffled = alone.assign(**{outcome: np.random.default_rng(0).permutation(alone[outcome])})
        cases = [("stratified", alone, None), ("countries", data, "Country")]
        for name, rows, groups in [*cases, ("shuffled", shuffled, None)]:
            start = process_time()
            model = amr.risk_model(f"{outcome} ~ .", rows, groups=groups)
            auc, lower, upper = model.validation.metrics.loc["auc"]
            plain = model.validation.baselines.loc["logistic", "auc"]
            print(
                f"{drug}, {name}: AUC {auc:.4f} ({lower:.3f} to {upper:.3f}), plain {plain:.3f}, "
                f"{model.learner}, {process_time() - start:.0f} s",
                flush=True,
            )


def klebsiella(folder: Path) -> None:
    names = "TableS5_genotypes_validation.tsv", "TableS6_phenotype_metadata_validation.tsv"
    genes, results = (pd.read_csv(folder / name, sep="\t", encoding="latin1") for name in names)
    data = genes.merge(results, on="strain")
    lists = data[["Flq_mutations", "Flq_acquired", "AGly_acquired"]]
    counts = lists.apply(lambda cells: cells.str.count(";") + (cells != "-"))
    counts["AGly_acquired"] = lists["AGly_acquired"].str.contains("Ib-cr")
    for groups in ([], ["Dataset"]):
        for name, columns in (("lists", lists), ("counts", counts)):
            rows = columns.join(data[groups]).assign(resistant=data["Resistance.phenotype"])
            auc = fit(rows, groups=groups).validation.metrics.loc["auc"]
            print(name, groups, auc.round(3).tolist(), flush=True)


def infections(n, rng):
    """Return simulated specimens with two first-line drugs and a reserve, and their true risks."""
    a, b, c = rng.normal(size=(3, n))
    risks = expit(np.c_[a + 0.5 * c - 1, b + 0.5 * c - 0.7, 0.7 * c - 0.5 * a - 2.2])
    results = pd.DataFrame(rng.binomial(1, risks), columns=["NIT", "SXT", "CIP"])
    return results.assign(a=a, b=b, c=c), risks


def policy(runs=25, n=5000) -> None:
    rng = np.random.default_rng(0)
    risks = infections(1_000_000, rng)[1]
    first = risks[:, :2].min(axis=1)
    best = first.mean() - np.r_[0, np.sort(first - risks[:, 2])[::-1].cumsum()] / len(first)
    for name in ("complete", "untested", "shuffled"):
        found = []
        for _ in range(runs):
            data = infections(n, rng)[0]
            if name == "untested":
                data["CIP"] = data["CIP"].where(rng.random(n) < expit(2 * data["c"]))
            if name == "shuffled":
                data[["a", "b", "c"]] = rng.permutation(data[["a", "b", "c"]])
            models = amr.risk_models("~ a + b + c", data, learner="logistic", folds=2)
            table = amr.treatment_policy(models, ["NIT", "SXT"], "CIP").frontier
            share = table["reserve_share"].to_numpy()
            truth = best[(share * len(first)).astype(int)]
            if name == "shuffled":  # the better fixed drug, and the reserve at random
                truth = np.interp(share, [0, 1], [risks[:, :2].mean(0).min(), risks[:, 2].mean()])
            error = table["mismatch"] - truth
            covered = (table["lower"] <= truth) & (truth <= table["upper"])
            found.append([error.mean(), error.abs().mean(), covered.mean()])
        print(name, "bias, error, coverage:", np.mean(found, axis=0).round(4), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    studies = {"gonorrhoea": gonorrhoea, "klebsiella": klebsiella, "policy": policy}
    studies[sys.argv[1]](*map(Path, sys.argv[2:]))
