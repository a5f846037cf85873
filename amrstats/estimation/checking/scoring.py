"""Scores of held-out country estimates."""

import numpy as np
import pandas as pd

from amrstats.models.validation import held_out_metrics
from amrstats.numerics.association import great_circle_km, morans_i, nearest_neighbours
from amrstats.numerics.glm.belt import calibration_belt
from amrstats.reference.geography import centroids

_NEIGHBOURS, _PERMUTATIONS = 5, 999
# To beat the mean, a method must cut its error by this share, and by more than a standard error.
_LEAST_GAIN = 0.05


def named(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `name`: the pathogen, with its specimen where there are several."""
    several = "specimen" in frame and frame["specimen"].nunique() > 1
    specimen = " (" + frame["specimen"] + ")" if several else ""
    return frame.assign(name=frame["pathogen"] + specimen)


def _accuracy(rows: pd.DataFrame) -> dict[str, float]:
    observed = rows["observed"]
    error, guess = (((rows[name] - observed) ** 2).mean() for name in ("estimate", "guess"))
    spread = observed.var(ddof=0) or np.nan
    return {
        "q2": 1 - error / spread,
        "q2_drug_only": 1 - guess / spread,
        "error_ratio": error / (guess or np.nan),
        "mse": error,
        "mae": (rows["estimate"] - observed).abs().mean(),
        "coverage": observed.between(rows["lower"] - 1e-12, rows["upper"] + 1e-12).mean(),
        "width": (rows["upper"] - rows["lower"]).mean(),
    }


def errors(predictions: pd.DataFrame, poorer: pd.DataFrame) -> pd.Series:
    """Accuracy within each repeat, averaged, beside that in the poorer countries."""
    repeats = [rows for _, rows in predictions.groupby("repeat")]
    scores = {
        "countries": predictions["iso3"].nunique(),
        "rows": max(map(len, repeats)),
        **pd.DataFrame(map(_accuracy, repeats)).mean(),
        "countries_poorer": poorer["iso3"].nunique(),
    }
    shifted = _accuracy(poorer)
    return pd.Series(
        scores | {f"{name}_poorer": shifted[name] for name in shifted if name != "mse"}
    )


def skill(predictions: pd.DataFrame, poorer: pd.DataFrame) -> pd.DataFrame:
    """The main scores of one set of held-out predictions, for each pathogen and specimen."""
    keys = [key for key in ("pathogen", "specimen") if key in predictions]
    rows = []
    for group, part in predictions.groupby(keys):
        scores = errors(part.assign(repeat=0), poorer[(poorer[keys] == list(group)).all(axis=1)])
        labels = dict(zip(keys, group, strict=True))
        rows.append(labels | scores.to_dict() | {"beats_mean": _beats_mean(part)})
    kinds = {"countries": int, "beats_mean": bool, "countries_poorer": int}
    shown = ["error_ratio", "mae", "coverage", "width", "error_ratio_poorer", "coverage_poorer"]
    return pd.DataFrame(rows, columns=[*keys, *kinds, *shown]).astype(kinds)


def by_pathogen(
    predictions: pd.DataFrame, poorer: pd.DataFrame, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each pathogen's metrics, and its calibration belt."""
    keys = [key for key in ("pathogen", "specimen") if key in predictions]
    metrics, belts = [], []
    for group, rows in predictions.groupby(keys):
        labels = dict(zip(keys, group, strict=True))
        repeats = [part for _, part in rows.groupby("repeat")]
        # Repeats hold the same rows, so stacking them would overstate the evidence.
        lines = pd.DataFrame(
            held_out_metrics(*_arrays(part), cluster=part["iso3"].to_numpy()) for part in repeats
        ).mean()
        belt = calibration_belt(*_arrays(repeats[0]), cluster=repeats[0]["iso3"].to_numpy())
        belts.append(pd.DataFrame(labels | belt.columns))
        scores = errors(rows, poorer[(poorer[keys] == list(group)).all(axis=1)])
        metrics.append(
            labels
            | scores.to_dict()
            | lines[["r2", "slope", "slope_se", "bias", "bias_se"]].to_dict()
            | {"belt_degree": belt.degree, "belt_p_value": belt.p_value}
            | _spatial(rows, seed)
            | {"beats_mean": _beats_mean(rows)}
        )
    whole = dict.fromkeys(["countries", "rows", "countries_poorer"], int)
    return pd.DataFrame(metrics).astype(whole), pd.concat(belts, ignore_index=True)


def _arrays(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    estimate, resistant, tested = rows[["estimate", "resistant", "tested"]].to_numpy(float).T
    return estimate, resistant, tested


def _beats_mean(rows: pd.DataFrame) -> bool:
    ours, guess = ((rows[name] - rows["observed"]) ** 2 for name in ("estimate", "guess"))
    gains = (guess - ours).groupby(rows["iso3"]).sum()
    needed = max(_LEAST_GAIN * guess.sum(), gains.std() * np.sqrt(len(gains)))
    return bool(gains.sum() > needed and ours.mean() < rows["observed"].var(ddof=0))


def _spatial(rows: pd.DataFrame, seed: int) -> dict[str, float]:
    # Countries test different drugs, so each value is taken less its drug's mean.
    of_drug = rows.groupby("antibiotic")["observed"].transform("mean")
    values = rows[["observed", "estimate"]].sub(of_drug, axis=0).groupby(rows["iso3"]).mean()
    values = values.join(centroids(), how="inner")
    scores: dict[str, float] = {}
    for name, column in ("measured", "observed"), ("estimated", "estimate"):
        index = p_value = np.nan
        # With no more places than neighbours, the index is the same for any values.
        if len(values) > _NEIGHBOURS + 1:
            km = great_circle_km(values["latitude"].to_numpy(), values["longitude"].to_numpy())
            weights, rng = nearest_neighbours(km, _NEIGHBOURS), np.random.default_rng(seed)
            index, p_value = morans_i(values[column].to_numpy(), weights, _PERMUTATIONS, rng)
        scores |= {f"moran_{name}": index, f"moran_{name}_p_value": p_value}
    return scores
