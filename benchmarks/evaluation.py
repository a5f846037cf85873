"""Time `evaluate`, `fairness_audit` and `prevalence` beside their peers, on simulated data.

python benchmarks/evaluation.py speed      # needs scikit-learn, statsmodels and fairlearn
python benchmarks/evaluation.py coverage   # error rates of the intervals and tests
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from scipy import special, stats

import amrstats as amr

REGIONS = [0.35, 0.26, 0.24, 0.07, 0.05, 0.03]


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def row(name, ours, peer=None, theirs=None):
    tracemalloc.start()
    ours()  # also pays for imports
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    mine = np.median([seconds(ours) for _ in range(3)])
    other = theirs and seconds(theirs)
    against = f"{peer} | {other:.3g} | {other / mine:,.1f}" if peer else " | | "
    print(f"| {name} | {mine:.3g} | {peak:.0f} | {against} |", flush=True)


def predictions(rng, clusters, size=1, centre=-1.0, shared=0.0):
    cluster = np.repeat(np.arange(clusters), size)
    seen, unseen = rng.normal(0, shared, (2, clusters))[:, cluster]
    x = rng.normal(centre, 1.5, len(cluster)) + seen
    return (rng.random(len(x)) < special.expit(x + unseen)).astype(int), special.expit(x), cluster


def speed(rng):
    from fairlearn.metrics import MetricFrame, true_positive_rate
    from sklearn.metrics import roc_auc_score
    from statsmodels.stats.proportion import proportion_confint

    def scipy_auc():
        options = {"paired": True, "vectorized": False, "method": "percentile", "rng": 0}
        stats.bootstrap((y, score), roc_auc_score, n_resamples=1000, **options)

    def fairlearn():
        MetricFrame(
            metrics=true_positive_rate,
            y_true=y,
            y_pred=(score >= 0.3).astype(int),
            sensitive_features=region,
            n_boot=1000,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        ).difference_ci()

    def by_hand():
        counts = isolates.groupby("site")["resistant"].agg(["sum", "count"])
        proportion_confint(counts["sum"], counts["count"], method="beta")

    print("| Work | Seconds | MB | Peer | Its seconds | Ratio |\n|---|---|---|---|---|---|")
    y, score, _ = predictions(rng, 20_000)
    region = rng.choice(list("abcdef"), len(y), p=REGIONS)
    row("`evaluate`, 20,000 rows", lambda: amr.evaluate(y, score), "SciPy, AUC alone", scipy_auc)
    row(
        "`fairness_audit`, 20,000 rows, 6 thresholds",
        lambda: amr.fairness_audit(y, score, region, n_resamples=1000),
        "fairlearn, 1 threshold",
        fairlearn,
    )
    y, score, _ = predictions(rng, 200_000)
    region, other = rng.choice(list("abcdef"), len(y), p=REGIONS), rng.normal(score, 0.1)
    row("`evaluate`, 200,000 rows", lambda: amr.evaluate(y, score))
    row("`fairness_audit`, 200,000 rows", lambda: amr.fairness_audit(y, score, region))
    row("`compare_auc`, 200,000 rows", lambda: amr.compare_auc(y, score, other))

    size = 1_000_000
    isolates = pd.DataFrame(
        {
            "site": pd.Series(rng.integers(200, size=size)).map("site {}".format),
            "patient": rng.integers(size // 3, size=size),
            "resistant": (rng.random(size) < 0.3).astype(int),
        }
    )
    given = {"data": isolates, "outcome": "resistant", "by": "site"}
    name = "`prevalence`, 1,000,000 isolates, 200 groups"
    row(name, lambda: amr.prevalence(**given), "pandas and statsmodels", by_hand)
    row("the same, BCa", lambda: amr.prevalence(**given, method="bca"))
    row("the same, by patient", lambda: amr.prevalence(**given, cluster="patient"))
    row("`compare_groups` of the same, 19,900 pairs", lambda: amr.compare_groups(**given))
    genes = pd.DataFrame(rng.random((20_000, 500)) < 0.1).assign(region=region[:20_000])
    name = "`compare_groups`, 500 genes, 20,000 isolates, 6 regions"
    row(name, lambda: amr.compare_groups(genes, list(range(500)), "region"))


def coverage(rng):
    clustered_prevalence(rng)
    model_measures(rng)
    verdicts(rng)


def clustered_prevalence(rng, runs=4000):
    print(
        "| Clusters | Median size | Prevalence | Correlation | auto | bootstrap | bca | Ignored |"
    )
    for clusters, size, p, icc in [
        (5, 30, 0.3, 0.1),
        (10, 30, 0.3, 0.05),
        (10, 30, 0.3, 0.2),
        (30, 20, 0.1, 0.1),
        (30, 20, 0.5, 0.3),
        (200, 2, 0.2, 0.6),
        (10, 30, 0.05, 0.2),
        (40, 100, 0.03, 0.05),
    ]:
        n = np.ceil(size * rng.lognormal(0, 0.6, runs * clusters)).astype(int)
        k = rng.binomial(n, rng.beta(p * (1 / icc - 1), (1 - p) * (1 / icc - 1), len(n)))
        run, site = np.divmod(np.arange(len(n)), clusters)
        data = pd.DataFrame({"k": k, "n": n, "run": run, "site": site})
        cells = []
        for method, by in [
            ("auto", "site"),
            ("bootstrap", "site"),
            ("bca", "site"),
            ("auto", None),
        ]:
            found = amr.prevalence(data, "k", trials="n", by="run", cluster=by, method=method)
            cells.append(f"{((found['lower'] <= p) & (p <= found['upper'])).mean():.1%}")
        print(f"| {clusters} | {size} | {p:.0%} | {icc} | {' | '.join(cells)} |", flush=True)


def model_measures(rng, runs=1000):
    print("\n| Sample | AUC | Lowest | Highest |")
    for name, design in {
        "50 isolates": {"clusters": 50},
        "200 isolates, 7% resistant": {"clusters": 200, "centre": -3.5},
        "12 hospitals of 30": {"clusters": 12, "size": 30, "shared": 0.8},
        "100 patients of 3": {"clusters": 100, "size": 3, "shared": 1},
    }.items():
        population = predictions(rng, **design | {"clusters": 400_000, "size": 1})
        truth, inside = amr.evaluate(*population[:2], n_resamples=100).metrics["estimate"], []
        for _ in range(runs):
            y, score, cluster = predictions(rng, **design)
            found = amr.evaluate(y, score, cluster=cluster if "size" in design else None).metrics
            inside.append(truth.between(found["lower"], found["upper"])[found["estimate"].notna()])
        rate = pd.concat(inside, axis=1).astype(float).mean(axis=1)
        ends = " | ".join(f"{rate[end]:.1%} ({end})" for end in (rate.idxmin(), rate.idxmax()))
        print(f"| {name} | {rate['auc']:.1%} | {ends} |", flush=True)


def verdicts(rng, runs=1000):
    print("\n| Resistant isolates | True sensitivities | Unfair | Raw gap over 10 | Gap covered |")
    for positives, rates in [
        ([1000, 500, 200, 83, 30, 10], [0.8] * 6),
        ([300, 100, 40, 12, 5, 3], [0.95] * 6),
        ([200] * 6, [0.8] * 3 + [0.75] * 3),
        ([200] * 6, [0.55] * 3 + [0.5] * 3),
        ([200] * 6, [0.8] * 5 + [0.6]),
        ([200] * 6, [0.6] + [0.5] * 4 + [0.4]),
    ]:
        group = np.repeat(range(6), positives)
        calls = rng.random((runs, len(group))) < np.array(rates)[group]
        gaps = pd.concat([amr.fairness_audit(np.ones(len(group)), c, group).gaps for c in calls])
        covered = (gaps["lower"] <= np.ptp(rates)) & (np.ptp(rates) <= gaps["upper"])
        shares = gaps["verdict"] == "unfair", gaps["gap"] > 0.1, covered
        print(f"| {positives} | {rates} | {' | '.join(f'{x.mean():.1%}' for x in shares)} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    {"speed": speed, "coverage": coverage}[sys.argv[1]](np.random.default_rng(0))
