"""Country estimates: the cases of everything.py, and the accuracy on real counts.

python benchmarks/estimates.py accuracy COUNTS...    # both methods, on countries left out
python benchmarks/estimates.py forecasts COUNTS...   # and on years left out
python benchmarks/estimates.py shapes RESISTANCEMAP GLASS ECDC...   # pooled, narrow and old surveys
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import readers
from scipy.special import expit
from statsmodels.multivariate.pca import PCA
from timing import Case, Prepared, R, as_file, command

import amrstats as amr
from amrstats.estimation.hierarchical import profile_prior

METHODS = ("hierarchical", "stepwise")
REPEATS = {"hierarchical": 1, "stepwise": 5}
SERIES = ["iso3", "pathogen", "antibiotic"]
PAIR = "Pathogen 0", "Drug 0"


def economies():
    return amr.datasets.countries().query("economy")["iso3"]


def surveillance(pairs, rng, countries=60, years=15, reported=0.5):
    """Counts for pathogens with up to ten drugs each. Richer countries have less resistance."""
    places = rng.choice(economies(), countries, replace=False)
    axes = {"iso3": places, "pair": range(pairs), "year": range(2025 - years, 2025)}
    table = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    pathogen, drug = np.divmod(table.pop("pair"), 10)
    shapes = (countries, 1, 1), (pairs, 1), (countries, pairs, 1), (countries, pairs, years)
    logit = sum(rng.normal(0, sd, s) for sd, s in zip((0.6, 1, 0.4, 0.2), shapes, strict=True))
    profile = amr.add_components(table)["pc1"]
    risk = expit(logit.ravel() - 1 - 0.5 * profile / profile.std())
    tested = rng.integers(30, 2000, len(table))
    return table.assign(
        pathogen="Pathogen " + pathogen.astype(str),
        antibiotic="Drug " + drug.astype(str),
        tested=tested,
        resistant=rng.binomial(tested, risk),
    )[rng.random(len(table)) < reported]


def with_components(pairs, rng):
    return amr.add_components(surveillance(pairs, rng))


def two_datasets(pairs, rng):
    """Two surveys of the same countries and pairs."""
    counts = surveillance(pairs, rng)
    second = counts.sample(frac=0.4, random_state=0).assign(tested=300, dataset="Second")
    second["resistant"] = rng.binomial(300, counts.eval("resistant / tested")[second.index] * 0.8)
    return pd.concat([counts.assign(dataset="First"), second])


def fitted(pairs, rng):
    return amr.estimate_prevalence(surveillance(pairs, rng))


def validated(pairs, rng):
    estimates = fitted(pairs, rng)
    estimates.validate(folds=2, repeats=1)
    return estimates


def panel(indicators, rng):
    """217 economies over 30 years, with 40 factors of falling weight and 30% of cells missing."""
    index = pd.MultiIndex.from_product([economies(), range(1995, 2025)], names=["iso3", "year"])
    factors = rng.normal(size=(len(index), 40)) / np.arange(1, 41) ** 0.7
    values = factors @ rng.normal(size=(40, indicators))
    values += rng.normal(0, 0.5, values.shape)
    values[rng.random(values.shape) < 0.3] = np.nan
    return pd.DataFrame(values, index).add_prefix("indicator").reset_index()


def country_years(rows, rng):
    places = {"iso3": rng.choice(economies(), rows), "year": rng.integers(2000, 2020, rows)}
    return pd.DataFrame(places)


def wanted(rows, rng):
    drugs = rng.choice([f"Drug {k}" for k in range(10)], rows)
    asked = country_years(rows, rng).assign(pathogen=PAIR[0], antibiotic=drugs)
    return fitted(10, rng), asked


def table(counts, **options):
    return amr.estimate_prevalence(counts, **options).table


def gamlss(each):
    """The published model for each pathogen. `each` finishes the work on its `rows` and `f`."""
    return R(
        f"for (rows in split(d, d$pathogen)) {{ rows <- droplevels(rows); {each} }}",
        "suppressMessages(library(gamlss))\n"
        "f <- reformulate(c(paste0('pc', 1:30), 'year', 'I(year^2)', 'antibiotic'),"
        " 'cbind(resistant, tested - resistant)')\n"
        "fit <- function(part) {\n"
        "  part <<- part; gamlss(f, family = BB, data = part, trace = FALSE)\n}",
    )


FOLDS = "for (k in 1:25) fit(rows[as.integer(rows$iso3) %% 5 != k %% 5, ])"

CASES = [
    Case("`worldbank_components`, 6,510 country-years", 150, "indicators", panel,
         amr.worldbank_components, {
             "statsmodels": lambda x: PCA(x.iloc[:, 2:], 30, missing="fill-em", method="eig"),
             "R nipals": R("nipals::nipals(x, ncomp = 30)", "x <- as.matrix(d[, -(1:2)])"),
         }),
    Case("`read_worldbank`, then `worldbank_components`", 400_000, "rows", readers.bulk,
         lambda path: amr.worldbank_components(amr.read_worldbank(path)), scales=(1,)),
    Case("`add_components`", 100_000, "rows", country_years, amr.add_components, {
        "pandas": Prepared(
            lambda x: (x, amr.worldbank_components().scores), lambda x: x[0].merge(x[1], how="left")
        ),
    }),
    Case("`estimate_prevalence` and its table", 10, "pairs", with_components, table,
         {"gamlss": gamlss("fit(rows)")}),
    Case("The same, from two datasets", 10, "pairs", two_datasets, table),
    Case("The same, stepwise", 10, "pairs", with_components, partial(table, method="stepwise"),
         {"gamlss": gamlss("stepGAIC(fit(rows), direction = 'backward', trace = 0)")}),
    Case("`estimate_prevalence`, all of 150 countries × 25 years", 100, "pairs",
         partial(surveillance, countries=150, years=25, reported=1), table, scales=(1,)),
    Case("Its `.validate`", 10, "pairs", with_components,
         Prepared(amr.estimate_prevalence, lambda estimates: estimates.validate()),
         {"gamlss": gamlss(FOLDS)}),
    Case("Its `.predict`, with intervals", 100_000, "rows", wanted,
         lambda x: x[0].predict(x[1], "prevalence")),
    Case("Its `.trend`, by income", 10, "pairs", fitted, lambda x: x.trend(*PAIR, "income")),
    Case("Its `.priorities`, the best 10", 10, "pairs", fitted,
         lambda x: x.priorities(*PAIR).best(10)),
    Case("Its `.report`, once validated", 10, "pairs", validated, lambda x: x.report("a.html")),
    Case("`amrstats estimate`", 10, "pairs", as_file(surveillance),
         command("estimate {} --out out")),
]  # fmt: skip


def blind_prior(scored):
    """The source of the packaged prior that cannot have seen these counts, if there is one."""
    return next((n for n, s in profile_prior.sources().items() if not s.may_know(scored)), False)


def forecast(counts, first, last, method):
    """The error one and two years ahead, against carrying each series' last value forward."""
    counts = counts.assign(observed=counts["resistant"] / counts["tested"])
    past = counts[counts["year"].between(first, last)]
    latest = past.sort_values("year").groupby(SERIES)["observed"].last().rename("latest")
    ahead = counts[counts["year"].between(last + 1, last + 2) & (counts["tested"] >= 30)]
    ahead = ahead.join(latest, on=SERIES, how="inner")
    estimates = amr.estimate_prevalence(
        past.drop(columns="observed"), method=method, prior=blind_prior(counts)
    )
    rows = ahead.join(estimates.predict(ahead, "count"))
    ours, carried = (((rows[c] - rows["observed"]) ** 2).mean() for c in ("estimate", "latest"))
    covered = rows["observed"].between(rows["lower"] - 1e-12, rows["upper"] + 1e-12).mean()
    return f"{method} {ours / carried:.2f}, {covered:.1%}"


def forecasts(counts):
    years = np.unique(counts["year"])
    for last in years[1:-1][-5:]:
        for first in sorted({years[0], last - 1}):
            print(first, last, *(forecast(counts, first, last, m) for m in METHODS), sep="; ")


def accuracy(counts):
    for method in METHODS:
        validation = amr.estimate_prevalence(counts, method=method).validate(
            repeats=REPEATS[method]
        )
        print(method, validation, validation.overall.round(3).to_dict(), sep="\n", flush=True)


def hidden(counts, train, test, beside=None):
    """Score the rows `test` from the rows `train`, with other datasets `beside` them."""
    train, test = counts[train], counts[test & (counts["tested"] >= 30)]
    fitted, options = train, {"prior": blind_prior(counts)}
    if beside is not None:
        fitted = pd.concat([train.assign(dataset="Scored"), beside])
        options["reference"] = "Scored"
    by_pair, ample = train.groupby(SERIES[1:]), train[train["tested"] >= 30]
    guess = ample.assign(guess=ample.eval("resistant / tested")).groupby(SERIES[1:])["guess"].mean()
    guess = guess[by_pair["iso3"].nunique() >= 5].rename("guess")
    test = test.join(guess, on=SERIES[1:], how="inner")
    return test.join(amr.estimate_prevalence(fitted, **options).predict(test, "count"))


def fifths(keys, seed=0):
    codes = pd.factorize(keys, sort=True)[0]
    fold = np.random.RandomState(seed).permutation(codes.max() + 1)[codes] % 5
    return [fold == k for k in range(5)]


def show(name, *parts):
    rows = pd.concat(parts).eval("observed = resistant / tested")
    ours, guess = (((rows[c] - rows["observed"]) ** 2).mean() for c in ("estimate", "guess"))
    covered = rows["observed"].between(rows["lower"] - 1e-12, rows["upper"] + 1e-12).mean()
    print(f"{name}: {ours / guess:.3f}, {covered:.1%}", flush=True)


def shapes(resistancemap, glass, *ecdc):
    """The surveys that analysts hold: several at once, a narrow one, or an old one."""
    older, europe = amr.read_counts(resistancemap), amr.read_counts(ecdc)
    blood = amr.read_counts(glass).query("specimen == 'BLOOD'")
    poorer = amr.datasets.countries().query("income in ('Low income', 'Lower middle income')")
    north = ["DEU", "DNK", "FIN", "GBR", "IRL", "NLD", "NOR", "SWE"]
    for source, counts in ("GLASS", blood), ("ResistanceMap", older):
        for name, members in ("poorer countries", poorer["iso3"]), ("northern Europe", north):
            seen = counts["iso3"].isin(members)
            show(f"{source} from {name}", hidden(counts, seen, ~seen))
    early = europe["year"] <= 2005
    for year in 2015, 2020:
        ahead = (europe["year"] == year) & europe["iso3"].isin(europe["iso3"][early])
        show(f"{year} from 2005", hidden(europe, early, ahead))

    series = blood.groupby(SERIES).ngroup()
    show("A drug", *(hidden(blood, ~out, out) for seed in range(3) for out in fifths(series, seed)))
    others = pd.concat([older.assign(dataset="ResistanceMap"), europe.assign(dataset="ECDC")])
    others, folds = others.query("year >= 2011"), fifths(blood["iso3"])
    show("Measured elsewhere", *(hidden(blood, ~out, out, others) for out in folds))
    without = [others[~others["iso3"].isin(blood["iso3"][out])] for out in folds]
    show(
        "Nowhere",
        *(hidden(blood, ~out, out, rest) for out, rest in zip(folds, without, strict=True)),
    )


def main(task, *paths):
    warnings.simplefilter("ignore", amr.DataWarning)
    if task == "shapes":
        shapes(*paths)
        return
    for path in paths:
        read = amr.read_counts(path)
        for specimen, counts in read.groupby("specimen") if "specimen" in read else [("", read)]:
            print(f"\n{Path(path).name} {specimen}")
            {"accuracy": accuracy, "forecasts": forecasts}[task](counts)


if __name__ == "__main__":
    main(*sys.argv[1:])
