"""The functions that a formula may call. None reads or writes anything but its arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from amrstats.checks import as_numbers
from amrstats.errors import InputError
from amrstats.models.formula import smooths
from amrstats.models.formula.coding import CONTRASTS, cubic_regression_spline
from amrstats.tables.labels import find_labels

MAX_DEGREES = 100


class Contrast(NamedTuple):
    kind: str = "Treatment"
    reference: Any = None


class Categories(NamedTuple):
    """Values to be coded as a factor, whatever their type."""

    values: Any
    contrast: Contrast = Contrast()
    levels: list[Any] | None = None


def numbers(value: Any) -> np.ndarray:
    """Convert to floats, in which a year's square cannot overflow."""
    if isinstance(value, pd.Series):
        if value.dtype.kind in "mM":
            raise InputError(
                f"Column {value.name!r} holds dates or times. Make a column of numbers from it, "
                f"such as data[{value.name!r}].dt.year."
            )
        return value.to_numpy(float) if value.dtype.kind in "biuf" else as_numbers(value)
    if isinstance(value, str | Categories | Contrast) or value is None:
        raise TypeError("numbers are needed, not text or categories")
    return np.asarray(value, float)


def logical(value: Any) -> np.ndarray:
    value = numbers(value)
    if not np.isin(value, (0, 1)).all():
        raise TypeError("True or False is needed; put brackets round each comparison")
    return value == 1


def _categories(values: Any, contrast: Any = None, levels: Any = None) -> Categories:
    if isinstance(values, Categories):
        values, levels = values.values, levels or values.levels
    if not isinstance(contrast, Contrast | None) or not isinstance(levels, list | None):
        raise TypeError("write C(x, Treatment('reference')) or factor(x, levels=['a', 'b'])")
    return Categories(values, contrast or Contrast(), levels)


def _contrast(kind: str, reference: Any = None) -> Contrast:
    if not isinstance(reference, str | int | float | None) or (
        reference is not None and kind not in ("Treatment", "Sum")
    ):
        raise TypeError("the reference must be one level, of Treatment or Sum")
    return Contrast(kind, reference)


def _if_else(test: Any, yes: Any, no: Any) -> np.ndarray:
    return np.where(logical(test), yes, no)


def _is_in(values: Any, among: list[Any]) -> np.ndarray:
    if not isinstance(among, list):
        raise TypeError("give the values in a list")
    return find_labels(pd.Series(values), among) >= 0


def _round(x: Any, digits: int = 0) -> np.ndarray:
    return np.round(numbers(x), int(digits))


def _clip(x: Any, lower: Any = None, upper: Any = None) -> np.ndarray:
    return np.clip(numbers(x), lower, upper)


def _elementwise(function: np.ufunc) -> Callable[..., np.ndarray]:
    def apply(*values: Any) -> np.ndarray:
        # One more argument would be taken as the place to write the result.
        if len(values) != function.nin:
            raise TypeError(f"{function.__name__} takes {function.nin} argument(s)")
        return function(*map(numbers, values))

    return apply


def _degrees(name: str, value: Any, least: int) -> int:
    if not isinstance(value, int) or not least <= value <= MAX_DEGREES:
        raise ValueError(f"{name} must be a whole number from {least} to {MAX_DEGREES}")
    return value


def _learn_scale(
    x: np.ndarray, center: Any = True, scale: Any = True, *, ddof: int = 1
) -> list[float]:
    middle = x.mean() if center is True else float(center)
    if scale is True:
        scale = np.sqrt(np.sum((x - middle) ** 2) / max(len(x) - ddof, 1))
    return [float(middle), float(scale) or 1.0]


def _scale(x: np.ndarray, state: list[float]) -> np.ndarray:
    return (x - state[0]) / state[1]


def _learn_poly(x: np.ndarray, degree: int = 1, raw: bool = False) -> dict[str, Any]:
    """Learn the three-term recurrence of polynomials that are orthonormal on x, as R's are."""
    if _degrees("the degree", degree, 1) >= len(np.unique(x)) and not raw:
        raise ValueError("the degree must be less than the number of distinct values")
    if raw:
        return {"raw": degree}
    centres, norms = [], [float(np.sqrt(len(x)))]
    before, last = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
    for _ in range(degree):
        centres.append(float(x @ last**2))
        following = (x - centres[-1]) * last - norms[-1] * before
        norms.append(float(np.linalg.norm(following)))
        before, last = last, following / norms[-1]
    return {"centres": centres, "norms": norms}


def _poly(x: np.ndarray, state: dict[str, Any]) -> np.ndarray:
    if "raw" in state:
        return x[:, None] ** np.arange(1, _degrees("the degree", state["raw"], 1) + 1)
    norms = state["norms"]
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for k, centre in enumerate(state["centres"]):
        columns.append(((x - centre) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return np.column_stack(columns[2:])


def _knots(x: np.ndarray, df: Any, knots: Any, spent: int, ends: tuple[Any, Any]) -> list[float]:
    """Return both ends and the knots between, of which `df` buys `df - spent`."""
    low = x.min() if ends[0] is None else float(ends[0])
    high = x.max() if ends[1] is None else float(ends[1])
    if knots is None:
        inner = 0 if df is None else _degrees("df", df, spent) - spent
        knots = np.quantile(x, np.linspace(0, 1, inner + 2)[1:-1])
    knots = np.sort(np.atleast_1d(numbers(knots)))
    if len(knots) > MAX_DEGREES or not low < high or not ((low < knots) & (knots < high)).all():
        raise ValueError("the knots must lie inside the range of the values; try a lower df")
    return [float(low), *knots.tolist(), float(high)]


def _learn_bs(
    x: np.ndarray,
    df: Any = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
) -> dict[str, Any]:
    spent = _degrees("the degree", degree, 0) + bool(include_intercept)
    knots = _knots(x, df, knots, spent, (lower_bound, upper_bound))
    return {"knots": knots, "degree": degree, "intercept": bool(include_intercept)}


def _b_splines(knots: list[float], degree: int) -> Any:
    from scipy.interpolate import BSpline

    _degrees("the degree", degree, 0), _degrees("the number of knots", len(knots) - 2, 0)
    return BSpline(np.pad(knots, degree, "edge"), np.eye(len(knots) + degree - 1), degree)


def _bs(x: np.ndarray, state: dict[str, Any]) -> np.ndarray:
    return _b_splines(state["knots"], state["degree"])(x)[:, 0 if state["intercept"] else 1 :]


def _learn_ns(x: np.ndarray, df: Any = None, knots: Any = None) -> list[float]:
    return _knots(x, df, knots, 1, (None, None))


def _ns(x: np.ndarray, knots: list[float]) -> np.ndarray:
    """Cubic B-splines, combined to have no curvature at the ends and straight beyond them."""
    splines, inside = _b_splines(knots, 3), np.clip(x, knots[0], knots[-1])
    values = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
    curvature = splines([knots[0], knots[-1]], 2)[:, 1:]
    return values[:, 1:] @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]


def _learn_cr(
    x: np.ndarray, df: Any = None, knots: Any = None, *, constraints: Any = None
) -> dict[str, Any]:
    if constraints not in (None, "center"):
        raise ValueError('constraints may only be "center"')
    knots = _knots(np.unique(x), df, knots, 1 if constraints else 2, (None, None))
    means = cubic_regression_spline(x, knots).mean(axis=0).tolist() if constraints else None
    return {"knots": knots, "constraints": means}


def _cr(x: np.ndarray, state: dict[str, Any]) -> np.ndarray:
    _degrees("the number of knots", len(state["knots"]) - 2, 0)
    return cubic_regression_spline(x, **state)


def _summary(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return lambda x: float(function(x)), lambda _, state: float(state)


_UFUNCS = {name: f for name, f in vars(np).items() if isinstance(f, np.ufunc)}
_ELEMENTWISE = {
    **{f"np.{name}": f for name, f in _UFUNCS.items() if f.nout == 1 and f.signature is None},
    **{name: _UFUNCS[name] for name in ("log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{name: _UFUNCS[name] for name in ("floor", "sin", "cos")},
    **{"ceiling": np.ceil, "pmin": np.minimum, "pmax": np.maximum},
    **{"logit": special.logit, "qlogis": special.logit, "plogis": special.expit},
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **{kind: partial(_contrast, kind) for kind in CONTRASTS},
    "I": lambda x: x,
    "c": lambda *items: list(items),
    "C": _categories,
    "factor": lambda x, levels=None: _categories(x, None, levels),
    "relevel": lambda x, ref: _categories(x, _contrast("Treatment", ref)),
    "ifelse": _if_else,
    "np.where": _if_else,
    "log": lambda x, base=np.e: np.log(numbers(x)) / np.log(numbers(base)),
    "round": _round,
    "np.round": _round,
    "np.clip": _clip,
    "np.isin": _is_in,
}

# These learn from the fitted rows, and then treat any new row alike: (learn, use).
LEARNERS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "scale": (_learn_scale, _scale),
    "standardize": (partial(_learn_scale, ddof=0), _scale),
    "center": (partial(_learn_scale, scale=False), _scale),
    "poly": (_learn_poly, _poly),
    "bs": (_learn_bs, _bs),
    "ns": (_learn_ns, _ns),
    "cr": (_learn_cr, _cr),
    "s": (smooths.learn_line, smooths.line),
    "s_curves": (smooths.learn_curves, smooths.curves),
    "sd": _summary(partial(np.std, ddof=1)),
    "np.std": _summary(np.std),
    **{
        prefix + name: _summary(getattr(np, name))
        for name in ("mean", "median", "min", "max")
        for prefix in ("", "np.")
    },
}

METHODS = {
    **{name: f"np.{name}" for name in ("mean", "median", "min", "max", "clip", "isin", "round")},
    "std": "sd",
}
