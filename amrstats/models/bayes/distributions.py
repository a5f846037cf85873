"""The priors that a user can write."""

from dataclasses import astuple, dataclass, fields
from math import isfinite
from numbers import Real

from amrstats.errors import InputError


@dataclass(frozen=True, repr=False)
class Distribution:
    def __post_init__(self) -> None:
        for item in fields(self):
            value, signed = getattr(self, item.name), item.name == "mean"
            number = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
            if not number or not (abs(value) < 1e12 if signed else 1e-12 <= value <= 1e12):
                raise InputError(
                    f"In {type(self).__name__}, {item.name}={value!r} must be a number from "
                    f"{'-1e12' if signed else '1e-12'} to 1e12."
                )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{value:.4g}' for value in astuple(self))})"


@dataclass(frozen=True, repr=False)
class Normal(Distribution):
    """A normal prior for a coefficient, in the units of the predictor as written.

    Examples
    --------
    >>> {"year": amr.Normal(0.05, 0.02)}
    {'year': Normal(0.05, 0.02)}
    """

    mean: float
    sd: float


@dataclass(frozen=True, repr=False)
class StudentT(Distribution):
    """A prior with heavy tails, which gives way when the data disagree.

    Examples
    --------
    >>> amr.StudentT(df=3, mean=0, scale=0.5)
    StudentT(3, 0, 0.5)
    """

    df: float
    mean: float
    scale: float


@dataclass(frozen=True, repr=False)
class HalfNormal(Distribution):
    """A prior for the standard deviations of a random term, or of a smooth.

    Examples
    --------
    >>> {"(1 | country)": amr.HalfNormal(0.5)}
    {'(1 | country)': HalfNormal(0.5)}
    """

    scale: float


@dataclass(frozen=True, repr=False)
class Horseshoe(Distribution):
    """The regularised horseshoe, for many predictors of which few matter.

    It applies per standard deviation of each column, so their units do not matter.

    Parameters
    ----------
    expected : float, default 5
        A guess at how many of the coefficients are far from 0.
    slab : float, default 2
        The standard deviation of those that are.

    Examples
    --------
    >>> {"pc*": amr.Horseshoe(expected=5)}
    {'pc*': Horseshoe(5, 2)}
    """

    expected: float = 5
    slab: float = 2
