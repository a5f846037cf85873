"""Prevalence, evaluation and fairness on simulated data.

`CASES` are timed by everything.py. Run this file for the error rates of the intervals and tests.
"""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, true_positive_rate
from fairlearn.postprocessing import ThresholdOptimizer
from laboratory import data_table
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn import calibration, metrics
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.proportion import proportion_confint
from timing import Case, Command, Prepared, R, as_file, command

import amrstats as amr

REGIONS = [0.35, 0.26, 0.24, 0.07, 0.05, 0.03]


def predictions(rng, clusters, size=1, centre=-1.0, shared=0.0):
    cluster = np.repeat(np.arange(clusters), size)
    seen, unseen = rng.normal(0, shared, (2, clusters))[:, cluster]
    x = rng.normal(centre, 1.5, len(cluster)) + seen
    return (rng.random(len(x)) < special.expit(x + unseen)).astype(int), special.expit(x), cluster


def scores(size, rng):
    truth, score, _ = predictions(rng, size)
    other, group = rng.normal(score, 0.1), rng.choice(list("abcdef"), size, p=REGIONS)
    return pd.DataFrame({"truth": truth, "score": score, "other": other, "group": group})


def isolates(size, rng, sites=200):
    """Three isolates for each patient, who stays at one site."""
    patient = rng.integers(size // 3, size=size)
    names = pd.Index([f"site {number}" for number in range(sites)])
    resistant = (rng.random(size) < 0.3).astype(int)
    return pd.DataFrame(
        {"site": names[patient % sites], "patient": patient, "resistant": resistant}
    )


def as_read(size, rng):
    calls = pd.Categorical.from_codes(rng.choice(3, size, p=[0.65, 0.05, 0.3]), list("SIR"))
    return isolates(size, rng)[["site"]].astype("category").assign(sir=calls)


def in_regions(size, rng):
    return isolates(size, rng, 20)


def genes(count, rng):
    found = pd.DataFrame(rng.random((20_000, count)) < 0.1).add_prefix("gene")
    return found.assign(region=rng.choice(list("abcdef"), len(found), p=REGIONS))


def shares(count, rng):
    return amr.prevalence(isolates(100 * count, rng, count), "resistant", by="site")


def pandas_prevalence(resistant, site):
    counts = resistant.groupby(site, observed=True).agg(["sum", "count"])
    return proportion_confint(counts["sum"], counts["count"], method="beta")


def pandas_clustered(data):
    cells = data.groupby(["site", "patient"], sort=False)["resistant"].agg(["sum", "count"])
    sites = cells.groupby("site")
    total = sites.transform("sum")
    residual = (cells["sum"] - total["sum"] / total["count"] * cells["count"]) / total["count"]
    p, m = sites["sum"].sum() / sites["count"].sum(), sites.size()
    size = p * (1 - p) / ((residual**2).groupby("site").sum() * m / (m - 1))
    return proportion_confint(p * size, size, method="wilson")


def scipy_bca(data):
    for _, resistant in data.groupby("site")["resistant"]:
        stats.bootstrap((resistant.to_numpy(),), np.mean, n_resamples=2000, rng=0)


def scipy_comparison(counts, tested):
    table = np.c_[counts, tested - counts]
    stats.chi2_contingency(table)
    return [stats.chi2_contingency(np.array(pair)).pvalue for pair in combinations(table, 2)]


def scipy_groups(data):
    counts = data.groupby("site")["resistant"].agg(["sum", "count"])
    return scipy_comparison(counts["sum"], counts["count"])


def scipy_genes(data):
    regions = data.groupby("region")
    tested = regions.size()
    return [scipy_comparison(counts, tested) for _, counts in regions.sum().items()]


def scipy_auc(data):
    options = {"paired": True, "vectorized": False, "method": "percentile", "rng": 0}
    stats.bootstrap((data.truth, data.score), metrics.roc_auc_score, n_resamples=1000, **options)


def curves(found):
    return found.roc, found.precision_recall, found.calibration, found.decision


def sklearn_curves(data):
    metrics.roc_curve(data.truth, data.score)
    metrics.precision_recall_curve(data.truth, data.score)
    calibration.calibration_curve(data.truth, data.score, n_bins=10, strategy="quantile")


def sklearn_plot(data):
    figure = Figure((8, 7), layout="constrained")
    kinds = metrics.RocCurveDisplay, metrics.PrecisionRecallDisplay, calibration.CalibrationDisplay
    for kind, axes in zip(kinds, figure.subplots(2, 2).flat, strict=False):
        kind.from_predictions(data.truth, data.score, ax=axes)
    figure.savefig("curves.png", dpi=200)


def fairlearn_gap(data):
    MetricFrame(
        metrics=true_positive_rate,
        y_true=data.truth,
        y_pred=(data.score >= 0.3).astype(int),
        sensitive_features=data.group,
        n_boot=1000,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    ).difference_ci()


def fairlearn_remedy(data):
    model = LogisticRegression().fit(data[["score"]], data.truth)
    return data, ThresholdOptimizer(
        estimator=model, constraints="true_positive_rate_parity", prefit=True
    )


def matplotlib_forest(table):
    figure = Figure((7.5, 1.2 + 0.26 * len(table)), layout="constrained")
    axes, (estimate, lower, upper) = (
        figure.subplots(),
        table[["estimate", "lower", "upper"]].T.values,
    )
    axes.errorbar(estimate, table["site"], xerr=[estimate - lower, upper - estimate], fmt="o")
    texts = map("{:.1%} ({:.1%} to {:.1%})".format, estimate, lower, upper)
    axes.secondary_yaxis("right").set_yticks(range(len(table)), texts)
    figure.savefig("forest.png", dpi=200)


def evaluated(data):
    return amr.evaluate(data.truth, data.score, n_resamples=100)


def audited(data):
    return amr.fairness_audit(data.truth, data.score, data.group)


EXACT = "[, .(qbeta(.025, k, n - k + 1), qbeta(.975, k + 1, n - k))]"
ROC = "library(pROC); curve <- function(x) roc(d$truth, x, levels = 0:1, direction = '<')"
PAIRS = "chisq.test(cbind(k, n - k)); pairwise.prop.test(k, n, 'bonferroni')"
PREVALENCE_SCRIPT = """
import itertools, pandas as pd
from matplotlib.figure import Figure
from scipy.stats import chi2_contingency
from statsmodels.stats.proportion import proportion_confint
t = pd.read_csv("{}", engine="pyarrow").groupby("site")["resistant"].agg(k="sum", n="count")
t["p"], (t["lower"], t["upper"]) = t.k / t.n, proportion_confint(t.k, t.n, method="beta")
cells = list(zip(t.k, t.n - t.k))
pairs = pd.DataFrame([chi2_contingency(two).pvalue for two in itertools.combinations(cells, 2)])
figure = Figure((7.5, 6.4), layout="constrained")
figure.subplots().errorbar(t.p, t.index, xerr=[t.p - t.lower, t.upper - t.p], fmt="o")
figure.savefig("forest.png", dpi=200), t.to_csv("prevalence.csv"), pairs.to_csv("pairs.csv")
open("report.html", "w").write(t.to_html() + pairs.to_html())
"""
AUDIT_SCRIPT = """
import pandas as pd
from fairlearn.metrics import MetricFrame, true_positive_rate
d = pd.read_csv("{}", engine="pyarrow")
MetricFrame(metrics=true_positive_rate, y_true=d.truth, y_pred=d.score >= 0.3, n_boot=1000,
    sensitive_features=d.group, ci_quantiles=[0.025, 0.975]).by_group.to_csv("by_group.csv")
"""

CASES = [
    Case("`prevalence`, 200 groups as text", 1_000_000, "isolates", isolates,
         lambda d: amr.prevalence(d, "resistant", by="site"),
         {"pandas, statsmodels": lambda d: pandas_prevalence(d["resistant"], d["site"]),
          "data.table": data_table(f"d[, .(k = sum(resistant), n = .N), keyby = site]{EXACT}",
                                   factors="FALSE")}),
    Case("`prevalence`, Categoricals as from `read_isolates`", 1_000_000, "isolates", as_read,
         lambda d: amr.prevalence(d, "sir", by="site"),
         {"pandas, statsmodels": lambda d: pandas_prevalence(d["sir"] == "R", d["site"]),
          "data.table": data_table(
              f"d[, r := sir == 'R'][, .(k = sum(r), n = .N), keyby = site]{EXACT}")}),
    Case("`prevalence` by patient", 500_000, "isolates", isolates,
         lambda d: amr.prevalence(d, "resistant", by="site", cluster="patient"),
         {"pandas, statsmodels": pandas_clustered,
          "data.table": data_table(
              "d[, .(k = sum(resistant), n = .N), .(site, patient)][, {"
              "p <- sum(k) / sum(n); v <- sum((k - p * n)^2) / sum(n)^2; "
              "as.list(p + qt(c(.025, .975), .N - 1) * sqrt(v))}, keyby = site]",
              factors="FALSE")}),
    Case("`prevalence`, BCa", 20_000, "isolates", in_regions,
         lambda d: amr.prevalence(d, "resistant", by="site", method="bca"), {"SciPy": scipy_bca}),
    Case("`compare_groups`, 20 groups", 100_000, "isolates", in_regions,
         lambda d: amr.compare_groups(d, "resistant", "site"),
         {"SciPy": scipy_groups,
          "data.table, stats": data_table(
              f"with(d[, .(k = sum(resistant), n = .N), site], {{{PAIRS}}})")}),
    Case("`compare_groups` by patient", 100_000, "isolates", in_regions,
         lambda d: amr.compare_groups(d, "resistant", "site", cluster="patient"),
         {"sandwich": R("m <- lm(resistant ~ 0 + site, d); v <- sandwich::vcovCL(m, d$patient); "
                        "pnorm(outer(coef(m), coef(m), '-') / "
                        "sqrt(outer(diag(v), diag(v), '+') - 2 * v))")}),
    Case("`compare_groups`, 20,000 isolates in 6 regions", 50, "genes", genes,
         lambda d: amr.compare_groups(d, list(d.columns[:-1]), "region"),
         {"SciPy": scipy_genes,
          "data.table, stats": data_table(
              "n <- d[, .N, region]$N; "
              f"for (k in d[, lapply(.SD, sum), region][, -1]) {{{PAIRS}}}")}),
    Case("`forest_plot`, saved as PNG", 20, "groups", shares,
         lambda table: amr.forest_plot(table).savefig("forest.png"),
         {"Matplotlib": matplotlib_forest}),
    Case("`evaluate`", 20_000, "rows", scores, lambda d: amr.evaluate(d.truth, d.score),
         {"SciPy, AUC alone": scipy_auc,
          "pROC, AUC alone": R("ci.auc(curve(d$score), method = 'boot', boot.n = 1000)", ROC)},
         scales=(1,)),
    Case("`evaluate`, too large to wait for its peers", 200_000, "rows", scores,
         lambda d: amr.evaluate(d.truth, d.score), scales=(1,)),
    Case("`Evaluation`'s four curves", 20_000, "rows", scores, Prepared(evaluated, curves),
         {"scikit-learn": sklearn_curves}),
    Case("`Evaluation.plot`, saved as PNG", 20_000, "rows", scores,
         Prepared(evaluated, lambda found: found.plot().savefig("curves.png")),
         {"scikit-learn": sklearn_plot}),
    Case("`compare_auc`", 20_000, "rows", scores,
         lambda d: amr.compare_auc(d.truth, d.score, d.other),
         {"pROC": R("roc.test(curve(d$score), curve(d$other), method = 'delong')", ROC)}),
    Case("`fairness_audit`, 6 thresholds", 20_000, "rows", scores, audited,
         {"fairlearn, 1 threshold": fairlearn_gap}),
    Case("`FairnessAudit.equalise`", 20_000, "rows", scores,
         Prepared(audited, lambda audit: audit.equalise()),
         {"fairlearn": Prepared(fairlearn_remedy, lambda x: x[1].fit(
             x[0][["score"]], x[0].truth, sensitive_features=x[0].group))}),
    Case("`amrstats prevalence`, 20 groups", 10_000, "isolates", as_file(in_regions),
         command("prevalence {} --by site --out out"),
         {"pandas, statsmodels": Command(("-c", PREVALENCE_SCRIPT))}, scales=(1, 10, 100)),
    Case("`amrstats audit`", 5000, "rows", as_file(scores), command("audit {} --out out"),
         {"fairlearn, 1 threshold": Command(("-c", AUDIT_SCRIPT))}),
]  # fmt: skip


def coverage(rng):
    clustered_prevalence(rng)
    model_measures(rng)
    verdicts(rng)
    outbreaks(rng)


def clustered_prevalence(rng, runs=2000):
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


def outbreaks(rng, runs=4000):
    print("\n| Clusters | Struck | Elsewhere | Samples with an outbreak | Covered there | In all |")
    for clusters, chance, usual in [
        (50, 0.1, 0.05),
        (25, 0.1, 0.05),
        (25, 0.1, 0),
        (10, 0.1, 0.05),
        (100, 0.02, 0.01),
    ]:
        n, struck = rng.integers(5, 100, (runs, clusters)), rng.random((runs, clusters)) < chance
        k, p = rng.binomial(n, np.where(struck, 0.6, usual)), 0.6 * chance + usual * (1 - chance)
        run, site = np.divmod(np.arange(n.size), clusters)
        data = pd.DataFrame({"k": k.ravel(), "n": n.ravel(), "run": run, "site": site})
        found = amr.prevalence(data, "k", trials="n", by="run", cluster="site")
        covered, seen = (found["lower"] <= p) & (p <= found["upper"]), struck.any(1)
        cells = " | ".join(f"{x.mean():.1%}" for x in (seen, covered[seen], covered))
        print(f"| {clusters} | {chance:.0%} | {usual:.0%} | {cells} |")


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
    coverage(np.random.default_rng(0))
