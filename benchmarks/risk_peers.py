"""The risk models' jobs in scikit-learn, XGBoost and pandas, written for speed.

Given a file, and perhaps a saved pipeline, this is the peer of `amrstats risk`.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def ridges(rows):
    return [ridge(penalty * rows) for penalty in (0.02, 2e-3, 1e-4)]


def ridge(weight):
    # amrstats scales numbers by two standard deviations.
    return LogisticRegression(C=1 / (4 * weight), solver="newton-cholesky")


def boosted(rows):
    from xgboost import XGBClassifier

    usual = {"learning_rate": 0.08, "subsample": 0.8, "colsample_bytree": 0.6, "reg_lambda": 2}
    shapes = [(2, 80, 5), (6, 250, 5) if rows > 10_000 else (4, 120, 1)]
    return [
        XGBClassifier(max_depth=d, n_estimators=n, min_child_weight=w, max_bin=64, **usual)
        for d, n, w in shapes
    ]


def auto(rows):
    return ridges(rows) + boosted(rows)


def coder(x):
    numbers = x.select_dtypes("number").columns
    scaled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((scaled, numbers), (flags, x.columns.difference(numbers)))


def score(model, x):
    if hasattr(model, "decision_function"):
        return model.decision_function(x)
    return logit(model.predict_proba(x)[:, 1].clip(1e-3, 1 - 1e-3))


def splits(y, folds):
    return StratifiedKFold(folds, shuffle=True, random_state=0).split(y, y)


def trained(x, y, candidates):
    """Choose and calibrate on the same inner predictions, coding each fold only once.

    GridSearchCV followed by CalibratedClassifierCV would code and fit more often.
    """
    models = candidates(len(y))
    scores = np.zeros((len(models), len(y)))
    for train, test in splits(y, 3):
        coding = coder(x)
        seen, unseen = coding.fit_transform(x.iloc[train]), coding.transform(x.iloc[test])
        for row, model in zip(scores, models, strict=True):
            row[test] = score(clone(model).fit(seen, y[train]), unseen)
    best = np.argmin([log_loss(y, expit(row)) for row in scores]) if models[1:] else 0
    line = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(scores[best, :, None], y)
    return make_pipeline(coder(x), models[best]).fit(x, y), line.intercept_[0], line.coef_[0, 0]


def predict(model, x):
    pipeline, intercept, slope = model
    return expit(intercept + slope * score(pipeline, x))


def held_out(x, y, candidates):
    risk = np.zeros(len(y))
    for train, test in splits(y, 5):
        risk[test] = predict(trained(x.iloc[train], y[train], candidates), x.iloc[test])
    return roc_auc_score(y, risk), risk


def parts(data):
    return data.drop(columns="resistant"), data["resistant"].to_numpy()


def risk_model(data, candidates=auto):
    return trained(*parts(data), candidates), held_out(*parts(data), candidates)


def policy(data, drugs):
    """Return the mismatch at each share of the last drug, with thresholds from other rows."""
    x, y = data.drop(columns=drugs), data[drugs].to_numpy()
    shares, failed = np.linspace(0, 1, 21), np.zeros((21, len(y)))
    for train, test in splits(y[:, 0], 5):
        models = [trained(x.iloc[train], own[train], lambda n: ridges(n)[1:2]) for own in y.T]
        risks = np.column_stack([predict(model, x) for model in models])
        gain, first = risks[:, :-1].min(axis=1) - risks[:, -1], risks[test, :-1].argmin(axis=1)
        spent = gain[test] > np.quantile(gain[train], 1 - shares)[:, None]
        failed[:, test] = y[test, np.where(spent, -1, first)]
    return failed.mean(axis=1), failed.std(axis=1) / np.sqrt(len(y))


def regions(data, by):
    x, y = parts(data.drop(columns=by))
    own = [(data[by] == name).to_numpy() for name in data[by].unique()]
    each = [risk_model(data[rows].drop(columns=by), ridges) for rows in own]
    left_out = [predict(trained(x[~rows], y[~rows], ridges), x[rows]) for rows in own]
    return risk_model(data.drop(columns=by), ridges), each, left_out


def describe(rows):
    rows = rows.assign(r=rows["sir"] == "R", year=rows["date"].dt.year)
    wide = rows.pivot(index="isolate", columns="antibiotic", values="r").astype(float)
    known, r = wide.notna().to_numpy(float), wide.fillna(0).to_numpy()
    tables = [rows.isna().sum(), known.T @ known, r.T @ known, r.T @ r]
    tables.append(rows.groupby(["organism", "antibiotic", "mic"], observed=True).size())
    for by in ["antibiotic", "year"], ["antibiotic", "ward"]:
        own = rows.groupby([*by, "patient"], observed=True, sort=False)["r"].agg(["sum", "size"])
        totals = own.groupby(by, observed=True).transform("sum")
        terms = (own["sum"] - own["size"] * totals["sum"] / totals["size"]) / totals["size"]
        tables.append(own.assign(variance=terms**2).groupby(by, observed=True).sum())
    return tables


def history(specimens, results, prescriptions, events):
    rows, found = specimens[["patient", "date"]].reset_index(), []
    for table, label, wait in (
        (results[results["sir"] == "R"], "antibiotic", 4),
        (results, "organism", 4),
        (prescriptions, "antibiotic", 1),
        (events, "event", 1),
    ):
        pairs = rows.merge(table[["patient", "date", label]], on="patient")
        pairs["age"] = (pairs["date_x"] - pairs["date_y"]).dt.days
        pairs = pairs[pairs["age"].between(wait, 180)]
        ages = pairs.groupby(["index", label])["age"].min().unstack().reindex(specimens.index)
        found += [(ages <= w).add_suffix(f" {label} {w}") for w in (14, 30, 90, 180)]
    days = pd.date_range(results["date"].min(), specimens["date"].max())
    results = results.assign(r=results["sir"] == "R", n=1, all=0)
    for place in "all", "ward":
        daily = results.groupby(["date", place, "antibiotic"])[["r", "n"]].sum()
        daily = daily.unstack([1, 2], fill_value=0).reindex(days, fill_value=0)
        sums = daily.rolling(84, min_periods=1).sum().shift(7)
        shares = (sums["r"] / sums["n"]).stack(0, future_stack=True)
        wanted = pd.MultiIndex.from_frame(specimens.assign(all=0)[["date", place]])
        found.append(shares.reindex(wanted).set_axis(specimens.index))
    return pd.concat(found, axis=1)


def _train_and_draw(data):
    from matplotlib.figure import Figure
    from sklearn.calibration import calibration_curve
    from sklearn.metrics import roc_curve

    model, (_, risk) = risk_model(data)
    Path("model.pickle").write_bytes(pickle.dumps(model))
    pd.Series(risk).to_csv("held_out.csv")
    y, cuts = data["resistant"].to_numpy(), np.linspace(0.01, 0.99, 99)
    called = risk >= cuts[:, None]
    benefit = (called @ y - called @ (1 - y) * cuts / (1 - cuts)) / len(y)
    coded = model[0][0].transform(data.head(200))
    curves = [roc_curve(y, risk)[:2], calibration_curve(y, risk), (cuts, benefit), (coded, ".")]
    for number, curve in enumerate(curves):
        figure = Figure(layout="constrained")
        figure.subplots().plot(*curve)
        figure.savefig(f"{number}.png")


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    if sys.argv[2:]:
        saved = pickle.loads(Path(sys.argv[2]).read_bytes())
        pd.Series(predict(saved, table)).to_csv("predictions.csv")
    else:
        _train_and_draw(table)
