"""A regression in the saved format: its specification and estimates, and none of its rows."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.models.fits import Totals
from amrstats.models.specification import Specification
from amrstats.numerics.glm.laplace import Effects
from amrstats.numerics.glm.regression import Estimate
from amrstats.numerics.glm.smallsample import Clusters, Components, Correction
from amrstats.storage import Saved


class Parts(NamedTuple):
    """What is kept of a fit, by the names of its attributes."""

    spec: Specification
    estimate: Estimate
    totals: Totals
    tempered: tuple[np.ndarray, np.ndarray]
    notes: list[str]
    inference: str
    correction: Correction | None
    path: pd.DataFrame | None
    profile: np.ndarray


def to_saved(kind: str, fit: Parts, groups: bool = False) -> Saved:
    spec, kept = fit.spec.for_saving(groups)
    estimate = {item.name: getattr(fit.estimate, item.name) for item in fields(Estimate)}
    if (effects := estimate.pop("effects")) is not None:
        effects = effects.forgetting(~kept, fit.estimate.sd)
        estimate |= {f"effect_{name}": array for name, array in effects._asdict().items()}
    arrays = {name: np.asarray(value) for name, value in estimate.items()}
    arrays |= {"tempered_coef": fit.tempered[0], "tempered_root": fit.tempered[1]}
    settings = {"model": spec.settings, "totals": fit.totals._asdict(), "notes": fit.notes}
    settings["inference"] = fit.inference
    if (correction := fit.correction) is not None:
        if isinstance(correction, Components):
            correction = correction.keeping(kept)
        settings["correction"] = type(correction).__name__
        arrays |= {f"correction_{name}": array for name, array in vars(correction).items()}
    tables = {} if fit.path is None else {"path": fit.path}
    return Saved(kind, settings, arrays | {"profile": fit.profile}, tables)


def from_saved(saved: Saved) -> Parts:
    spec, arrays = Specification.restore(saved.settings["model"]), dict(saved.arrays)
    if "sd" in arrays:  # format 1
        arrays["theta"] = np.full(len(spec.random), arrays.pop("sd").item())
    _check_shapes(spec, arrays)
    totals = Totals(**{name: float(total) for name, total in saved.settings["totals"].items()})
    if not totals.rows > 0:
        raise ValueError("no rows were fitted")
    values: dict[str, Any] = {k: a if a.ndim else a.item() for k, a in arrays.items()}
    values["effects"] = None
    if spec.group is not None:
        values["effects"] = Effects(*(arrays[f"effect_{name}"] for name in Effects._fields))
    correction = None
    if "correction" in saved.settings:
        kind = {"Components": Components, "Clusters": Clusters}[saved.settings["correction"]]
        correction = kind(*(arrays[f"correction_{item.name}"] for item in fields(kind)))
    return Parts(
        spec,
        Estimate(**{item.name: values[item.name] for item in fields(Estimate)}),
        totals,
        tempered=(arrays["tempered_coef"], arrays["tempered_root"]),
        notes=[str(note) for note in saved.settings["notes"]],
        inference=str(saved.settings.get("inference", "asymptotic")),
        correction=correction,
        path=saved.tables.get("path"),
        profile=arrays["profile"],
    )


def _check_shapes(spec: Specification, arrays: dict[str, np.ndarray]) -> None:
    p, q, groups = spec.mean.width, spec.dispersion.width, len(spec.group_levels)
    errors, diverging = arrays["root"].shape[1], arrays["diverging"].shape[1]
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(("llf", "penalty", "n_params", "converged"), ()),
        **dict.fromkeys(("coef", "aliased", "heading", "tempered_coef"), (p,)),
        **{name: (p, arrays[name].shape[1]) for name in ("null", "tempered_root")},
        **{name: (q, arrays[name].shape[1]) for name in ("flat", "dispersion_null")},
        "diverging": (p, diverging),
        "dispersion_coef": (q,),
        "root": (p + q + (spec.group is not None), errors),
        "theta": (len(spec.random),),
        "profile": (p, 3),
    }
    if spec.group is not None:
        shapes |= dict.fromkeys(("effect_mode", "effect_variance"), (groups,))
        shapes["effect_slope"] = groups, errors
    if not np.isfinite(arrays["coef"]).all():
        raise ValueError("a coefficient is not a number")
    for name, shape in shapes.items():
        if arrays[name].shape != shape or arrays[name].dtype.kind not in "bif":
            raise ValueError(f"{name} does not fit the formula")
