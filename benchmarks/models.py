"""The formula models' cases for everything.py. Run alone, it measures their intervals' coverage."""

from functools import partial

import numpy as np
import pandas as pd
import patsy
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from scipy.special import betaincinv, expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from statsmodels.formula.api import glm, logit
from timing import Case, Prepared, R

import amrstats as amr

COMPONENTS = [f"pc{i}" for i in range(1, 31)]
TERMS = f"{' + '.join(COMPONENTS)} + year + I(year**2) + antibiotic"
FORMULA = f"resistant ~ {TERMS}"
FEW = "pc1 + pc2 + pc3 + year + antibiotic"
SMALL = f"resistant ~ {FEW}"


def simulate(rows, rng, *, isolates=False, country_sd=0.0):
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


isolates = partial(simulate, isolates=True)


def in_hospitals(rows, rng):
    data = isolates(rows, rng).assign(hospital=rng.integers(rows // 20, size=rows))
    return data.assign(resistant=data["resistant"] | (rng.random(rows) < data["hospital"] % 3 / 6))


def mics(rows, rng):
    data = isolates(rows, rng)[["pc1", "pc2", "pc3", "year"]]
    step = np.ceil(rng.normal(0.5 * data["pc1"] + 0.05 * (data["year"] - 2008), 1.5))
    low, high = np.where(step > -2, np.minimum(step - 1, 2), np.nan), np.maximum(step, -2)
    mic = np.where(step <= -2, "<=0.25", np.where(step > 2, ">4", (2**step).astype(str)))
    return data.assign(mic=mic, low=low, high=np.where(step > 2, np.nan, high))


def bbglm(data, formula=FORMULA):
    return amr.bbglm(formula, data, trials="tested")


def logistic(data, formula=SMALL):
    return amr.logistic(formula, data)


def centred(data):
    """With a raw year and its square, statsmodels does not converge."""
    return data.assign(year=data["year"] - 2008)


def statsmodels_logit(data, formula=SMALL):
    return logit(formula, centred(data)).fit(disp=False)


def statsmodels_glm(data):
    formula = f"resistant + I(tested - resistant) ~ {TERMS}"
    return glm(formula, centred(data), family=sm.families.Binomial()).fit()


def with_rows(fit, run, fitted=None):
    """Time `run(model, rows)`, for a model of the first `fitted` rows."""

    def prepare(data):
        return fit(data[:fitted]), data if fit is bbglm else centred(data)

    return Prepared(prepare, lambda given: run(*given))


def by_simulation(model, rows, count):
    """Bound new rows by 1,000 draws of the coefficients, the prevalence and perhaps the count."""
    rng, size = np.random.default_rng(0), 15
    x = patsy.dmatrix(TERMS, rows)
    mu = expit(x @ rng.multivariate_normal(model.params, model.cov_params(), 1000).T)
    draws = rng.beta(size * mu, size * (1 - mu))
    if count:
        tested = rows[["tested"]].to_numpy()
        draws = rng.binomial(tested, draws) / tested
    return np.quantile(draws, [0.025, 0.975], axis=1)


def statsmodels_margins(model, rows):
    return [
        model.get_prediction(rows.assign(antibiotic=drug), average=True).conf_int()
        for drug in rows["antibiotic"].unique()
    ]


def scikit_learn_folds(data):
    x = patsy.dmatrix(FEW, centred(data))[:, 1:]
    model = LogisticRegression(C=np.inf, solver="newton-cholesky")
    for seed in range(5):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        cross_val_predict(model, x, data["resistant"], cv=folds, method="predict_proba")


def firthmodels(data):
    x = patsy.dmatrix(FEW, centred(data))[:, 1:]
    return FirthLogisticRegression().fit(x, data["resistant"]).lrt().conf_int(method="pl")


def warmed(work):
    """Leave Numba's compilation out of a peer's time."""
    return Prepared(lambda data: (work(data[:300]), data)[1], work)


def saved(data):
    logistic(data, FORMULA).save("fit.amr")
    return "fit.amr"


def in_r(code, setup="", packages="gamlss"):
    """A peer with the formulas `counts` and `small` at hand."""
    terms = TERMS.replace("**", "^")
    formulas = f"counts <- cbind(resistant, tested - resistant) ~ {terms}; small <- {SMALL}"
    return R(code, f"library({packages}); {formulas}; {setup}")


def on_gamlss(code):
    return {"gamlss": in_r(code, f"m <- {GAMLSS}")}


def on_glm(code, formula="small"):
    return {"R's glm": in_r(code, f"m <- glm({formula}, binomial, d)", "stats")}


GAMLSS = "gamlss(counts, family = BB, data = d, trace = FALSE)"
REFIT = (
    "gamlss(counts, family = BB, data = d[keep, ], trace = FALSE, "
    "mu.start = fitted(m)[keep], sigma.start = fitted(m, 'sigma')[1])"
)
# A model of 3,000 rows, in R, beside all rows `d`.
FIRST = "m <- glm(counts, binomial, head(d, 3000))"
INTERVALS = {
    None: {
        "statsmodels": with_rows(statsmodels_glm, lambda model, rows: model.predict(rows), 3000),
        "R's glm": in_r("predict(m, d, type = 'response')", FIRST, "stats"),
    },
    "confidence": {
        "statsmodels": with_rows(
            statsmodels_glm, lambda model, rows: model.get_prediction(rows).summary_frame(), 3000
        ),
        "R's glm": in_r("predict(m, d, se.fit = TRUE)", FIRST, "stats"),
    },
    "prevalence": {"NumPy": with_rows(statsmodels_glm, partial(by_simulation, count=False), 3000)},
    "count": {"NumPy": with_rows(statsmodels_glm, partial(by_simulation, count=True), 3000)},
}

CASES = [
    Case("`bbglm`", 300, "rows", simulate, bbglm, {"gamlss": in_r(GAMLSS)}, (1, 10, 100)),
    Case("`bbglm`, 38 columns", 1_000_000, "rows", simulate, bbglm, scales=(1,)),
    Case(
        "`bbglm`, random intercept", 300, "rows", partial(simulate, country_sd=0.6),
        partial(bbglm, formula=f"{FORMULA} + (1 | country)"),
        {"glmmTMB": in_r(
            "glmmTMB(update(counts, ~ . + (1 | country)), family = betabinomial(), data = d)",
            "d$year <- (d$year - 2008) / 10", "glmmTMB",
        )},
    ),
    Case(
        "`logistic`, 10 columns", 1000, "rows", isolates, logistic,
        {"statsmodels": statsmodels_logit, **on_glm("glm(small, binomial, d)")}, (1, 10, 100),
    ),
    Case(
        "`logistic`, 38 columns", 1_000_000, "rows", isolates, partial(logistic, formula=FORMULA),
        {"statsmodels": partial(statsmodels_logit, formula=FORMULA)}, (1,),
    ),
    Case(
        "`logistic` by Firth, with profiles", 300, "rows", isolates,
        lambda data: amr.logistic(SMALL, data, firth=True).tidy(),
        {
            "firthmodels": warmed(firthmodels),
            "logistf": in_r("logistf(small, d)", "d$year <- d$year - 2008", "logistf"),
        },
    ),
    Case(
        "`summary`", 3000, "rows", simulate, Prepared(bbglm, lambda fit: fit.summary()),
        {"statsmodels": Prepared(statsmodels_glm, lambda fit: str(fit.summary()))}
        | on_glm("capture.output(summary(m))", "counts"),
    ),
    Case(
        "`conf_int` by profile", 1000, "rows", isolates,
        Prepared(logistic, lambda fit: fit.conf_int(method="profile")), on_glm("confint(m)"),
    ),
    *(
        Case(
            f"`predict`, {interval or 'no'} interval", 3000, "rows", simulate,
            with_rows(bbglm, lambda fit, rows, kind=interval: fit.predict(rows, kind), 3000), peers,
        )
        for interval, peers in INTERVALS.items()
    ),
    Case(
        "`augment`", 3000, "rows", simulate, Prepared(bbglm, lambda fit: fit.augment()),
        {"gamlss.dist": in_r(
            "p <- function(y) pBB(y, fitted(m), 1 / 15, d$tested)\n"
            "qnorm(runif(nrow(d), p(pmax(d$resistant - 1, 0)), p(d$resistant)))",
            "m <- glm(counts, binomial, d)",
        )},
    ),
    Case(
        "`simulate`, 100 sets", 3000, "rows", simulate,
        Prepared(bbglm, lambda fit: fit.simulate(100)),
        on_glm(
            "p <- fitted(m); n <- 100 * nrow(d)\n"
            "rbinom(n, d$tested, rbeta(n, 15 * p, 15 * (1 - p)))",
            "counts",
        ),
    ),
    Case(
        "`marginal_means`", 10_000, "rows", isolates,
        Prepared(logistic, lambda fit: amr.marginal_means(fit, "antibiotic")),
        {"statsmodels": with_rows(statsmodels_logit, statsmodels_margins)},
    ),
    Case(
        "`marginal_means`, a hospital for each 20 rows", 10_000, "rows", in_hospitals,
        Prepared(
            partial(logistic, formula=f"{SMALL} + (1 | hospital)"),
            lambda fit: amr.marginal_means(fit, "hospital"),
        ),
    ),
    Case(
        "`contrast`", 10_000, "rows", isolates,
        Prepared(logistic, lambda fit: amr.contrast(fit, {"antibiotic": ("drug0", "drug1")})),
        {"statsmodels": with_rows(statsmodels_logit, lambda fit, _: fit.get_margeff(dummy=True))},
    ),
    Case(
        "`mic_model`", 10_000, "rows", mics, partial(amr.mic_model, "mic ~ pc1 + pc2 + pc3 + year"),
        {"survreg": in_r(
            "survreg(Surv(low, high, type = 'interval2') ~ pc1 + pc2 + pc3 + year, d, "
            "dist = 'gaussian')", packages="survival",
        )},
    ),
    Case(
        "`regression_table`, to Word", 3000, "rows", simulate,
        Prepared(bbglm, lambda fit: amr.regression_table({"a": fit, "b": fit}).write("t.docx")),
        scales=(1,),
    ),
    Case(
        "`step`", 300, "rows", simulate, Prepared(bbglm, amr.step),
        on_gamlss("stepGAIC(m, direction = 'backward', trace = 0)"),
    ),
    Case(
        "`anova`, each term", 1000, "rows", isolates, Prepared(logistic, amr.anova),
        on_glm("drop1(m, test = 'LRT')"),
    ),
    Case(
        "`anova`, two fits", 1000, "rows", isolates,
        Prepared(
            lambda data: [logistic(data), logistic(data, FORMULA)], lambda fits: amr.anova(*fits)
        ),
        {"R's glm": in_r(
            "anova(a, b, test = 'LRT')",
            "a <- glm(small, binomial, d); b <- glm(update(counts, resistant ~ .), binomial, d)",
            "stats",
        )},
    ),
    Case(
        "`cross_validate` of `bbglm`", 300, "rows", simulate,
        Prepared(bbglm, lambda fit: amr.cross_validate(fit, "country")),
        on_gamlss(
            "x <- model.matrix(counts, d)\n"
            "for (r in 1:5) { fold <- sample(rep(1:5, 12))[d$country + 1]\n"
            f"for (k in 1:5) {{ keep <- fold != k; x[!keep, ] %*% coef({REFIT}) }} }}"
        ),
    ),
    Case(
        "`cross_validate` of `logistic`", 1000, "rows", isolates,
        Prepared(logistic, amr.cross_validate), {"scikit-learn": scikit_learn_folds},
    ),
    Case(
        "`cooks_distance`, 20 years", 300, "rows", simulate,
        Prepared(bbglm, lambda fit: amr.cooks_distance(fit, "year")),
        on_gamlss(f"for (g in unique(d$year)) {{ keep <- d$year != g; {REFIT} }}"),
    ),
    Case(
        "`cooks_distance`, each row", 200, "rows", isolates, Prepared(logistic, amr.cooks_distance),
        on_glm(
            "x <- model.matrix(m); family <- binomial()\n"
            "for (i in 1:nrow(x)) glm.fit(x[-i, ], m$y[-i], start = coef(m), family = family)"
        ),
    ),
    Case(
        "`load`", 3000, "rows", isolates, Prepared(saved, amr.load),
        {"R's readRDS": in_r(
            "readRDS('fit.rds')",
            "saveRDS(glm(update(counts, resistant ~ .), binomial, d), 'fit.rds')", "stats",
        )},
    ),
]  # fmt: skip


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
            fit = function(f"y ~ drug + x {extra}", data[:600], inference="asymptotic", **options)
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
    coverage()
