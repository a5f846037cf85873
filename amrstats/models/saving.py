"""A regression in the saved format: its specification and estimates, and none of its rows."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.models.fits import Totals
from amrstats.models.specification import Specification
from amrstats.numerics.glm.laplace import Effects
from amrstats.numerics.glm.regression import Estimate
from amrstats.numerics.glm.smallsample import Clusters, Components, Correction
from amrstats.numerics.glm.smallsample.outbreaks import Outbreaks
from amrstats.storage import Saved


@dataclass(eq=False, repr=False)
class Parts:
    """What is kept of a fit."""

    spec: Specification
    estimate: Estimate
    totals: Totals
    tempered: tuple[np.ndarray, np.ndarray]
    notes: list[str]
    inference: str = "asymptotic"
    correction: Correction | None = None
    outbreaks: Outbreaks | None = None
    path: pd.DataFrame | None = None


def to_saved(kind: str, fit: Parts, profile: np.ndarray, groups: bool) -> Saved:
    spec, kept = fit.spec.for_saving(groups)
    estimate = {item.name: getattr(fit.estimate, item.name) for item in fields(Estimate)}
    if (effects := estimate.pop("effects")) is not None:
        mode, slope, root, corner, scatter = effects.keeping(kept)
        rows, columns, values = sparse.find(root)
        estimate |= {"effect_mode": mode, "effect_slope": slope, "effect_corner": corner}
        estimate["effect_scatter"] = scatter
        estimate |= {"effect_root": values, "effect_root_places": np.array([rows, columns])}
    arrays = {name: np.asarray(value) for name, value in estimate.items()}
    arrays |= {"tempered_coef": fit.tempered[0], "tempered_root": fit.tempered[1]}
    settings = {"model": spec.settings, "totals": fit.totals._asdict(), "notes": fit.notes}
    settings["inference"] = fit.inference
    if (correction := fit.correction) is not None:
        if isinstance(correction, Components):
            correction = correction.keeping(kept)
        settings["correction"] = type(correction).__name__
        parts = dict(vars(correction))
        if without := parts.pop("without", None):
            parts |= {f"without_{name}": array for name, array in vars(without).items()}
        arrays |= {f"correction_{name}": array for name, array in parts.items()}
    if fit.outbreaks is not None:
        arrays |= {f"outbreaks_{name}": array for name, array in fit.outbreaks._asdict().items()}
    tables = {} if fit.path is None else {"path": fit.path}
    return Saved(kind, settings, arrays | {"profile": profile}, tables)


def from_saved(saved: Saved) -> Parts:
    spec, arrays = Specification.restore(saved.settings["model"]), dict(saved.arrays)
    if "sd" in arrays:
        arrays |= _from_format_1(spec, arrays)
    _check_shapes(spec, arrays)
    totals = Totals(**{name: float(total) for name, total in saved.settings["totals"].items()})
    if not totals.rows > 0:
        raise ValueError("no rows were fitted")
    values: dict[str, Any] = {k: a if a.ndim else a.item() for k, a in arrays.items()}
    values["effects"] = None
    if spec.random:
        mode, slope, corner = (arrays[f"effect_{name}"] for name in ("mode", "slope", "corner"))
        entries = arrays["effect_root"], tuple(arrays["effect_root_places"])
        root = sparse.csr_array(entries, mode.shape * 2)
        values["effects"] = Effects(mode, slope, root, corner, arrays["effect_scatter"])
    correction = None
    if "correction" in saved.settings:
        kind = {"Components": Components, "Clusters": Clusters}[saved.settings["correction"]]
        correction = _correction(kind, "correction_", arrays)
    outbreaks = None
    if "outbreaks_loss" in arrays:
        outbreaks = Outbreaks(*(arrays[f"outbreaks_{name}"] for name in Outbreaks._fields))
    return Parts(
        spec,
        Estimate(**{item.name: values[item.name] for item in fields(Estimate)}),
        totals,
        tempered=(arrays["tempered_coef"], arrays["tempered_root"]),
        notes=[str(note) for note in saved.settings["notes"]],
        inference=str(saved.settings.get("inference", "asymptotic")),
        correction=correction,
        outbreaks=outbreaks,
        path=saved.tables.get("path"),
    )


def _correction(kind: type, prefix: str, arrays: dict[str, np.ndarray]) -> Correction:
    names = [item.name for item in fields(kind) if prefix + item.name in arrays]
    parts: dict[str, Any] = {name: arrays[prefix + name] for name in names}
    if f"{prefix}without_turn" in arrays:
        parts["without"] = _correction(Components, f"{prefix}without_", arrays)
    return kind(**parts)


def _from_format_1(spec: Specification, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """That format knew one random intercept, with an `sd` and each effect's variance."""
    variance = np.abs(arrays.get("effect_variance", np.zeros(0)))
    return {
        "theta": np.full(len(spec.random), arrays["sd"].item()),
        "effect_root": np.sqrt(variance),
        "effect_root_places": np.array(np.diag_indices(len(variance))),
        "effect_corner": np.zeros((0, 0)),
        "effect_scatter": np.full(len(spec.random), 0 if arrays["sd"].any() else np.nan),
    }


def _check_shapes(spec: Specification, arrays: dict[str, np.ndarray]) -> None:
    p, q, effects = spec.mean.width, spec.dispersion.width, sum(term.size for term in spec.random)
    theta = sum(int(term.entries.max()) + 1 for term in spec.random)
    errors, diverging = arrays["root"].shape[1], arrays["diverging"].shape[1]
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(("llf", "penalty", "n_params", "converged"), ()),
        **dict.fromkeys(("coef", "aliased", "heading", "tempered_coef"), (p,)),
        **{name: (p, arrays[name].shape[1]) for name in ("null", "tempered_root")},
        **{name: (q, arrays[name].shape[1]) for name in ("flat", "dispersion_null")},
        "diverging": (p, diverging),
        "dispersion_coef": (q,),
        "root": (p + q + theta, errors),
        "theta": (theta,),
        "profile": (p, 3),
    }
    if spec.random:
        entries, shared = arrays["effect_root"].size, min(len(arrays["effect_corner"]), effects)
        shapes |= {"effect_mode": (effects,), "effect_slope": (effects, errors)}
        shapes |= {"effect_root": (entries,), "effect_root_places": (2, entries)}
        shapes["effect_scatter"] = (sum(len(term.back) for term in spec.random),)
        shapes["effect_corner"] = shared, shared
    if "outbreaks_loss" in arrays:
        points, _, width = arrays["outbreaks_root"].shape
        shapes |= dict.fromkeys(("outbreaks_rise", "outbreaks_loss"), (points,))
        shapes |= {"outbreaks_coef": (points, p), "outbreaks_root": (points, p, width)}
        shapes["outbreaks_means"] = (p,)
    if not np.isfinite(arrays["coef"]).all():
        raise ValueError("a coefficient is not a number")
    for name, shape in shapes.items():
        if arrays[name].shape != shape or arrays[name].dtype.kind not in "bif":
            raise ValueError(f"{name} does not fit the formula")
