"""`sample_size`: how many isolates a survey needs."""

from math import ceil
from numbers import Real

from amrstats.checks import check_level
from amrstats.errors import InputError, warn
from amrstats.numerics.shares.grouped import FEW
from amrstats.numerics.shares.intervals import normal_quantile

_FEW_SITES = 15


def sample_size(
    prevalence: float,
    margin: float,
    *,
    rho: float = 0,
    per_site: float | None = None,
    level: float = 0.95,
) -> int:
    """Return the number of isolates that gives a prevalence to within a margin.

    This is z² p (1 - p) / margin², times Kish's (1965) design effect 1 + (per_site - 1) rho.

    Parameters
    ----------
    prevalence : float
        The share that you expect to be resistant. If you cannot say, 0.5 needs the most isolates.
    margin : float
        Half the width of the interval, as a proportion: 0.05 for "give or take 5 points".
    rho : float, default 0
        The correlation between two isolates of one site, such as `bbglm`'s `rho` for earlier
        counts by hospital.
    per_site : float, optional
        The isolates from each site. It is needed with `rho`.
    level : float, default 0.95

    Returns
    -------
    int

    Examples
    --------
    >>> amr.sample_size(0.3, 0.05)
    323
    >>> amr.sample_size(0.3, 0.05, rho=0.05, per_site=40)  # so 24 sites
    952
    """
    check_level(level)
    for name, value, most in (("prevalence", prevalence, 1), ("margin", margin, 0.5)):
        if not isinstance(value, Real) or not 1e-9 <= value < most:
            raise InputError(
                f"{name}={value!r} must be a proportion between 0 and {most}, as 0.05 is for 5%."
            )
    if not isinstance(rho, Real) or not 0 <= rho <= 1:
        raise InputError(f"rho={rho!r} must be a correlation from 0 to 1.")
    if per_site is None and rho:
        raise InputError("rho= needs per_site=, the number of isolates from each site.")
    if per_site is not None and not (isinstance(per_site, Real) and 1 <= per_site < 1e12):
        raise InputError(f"per_site={per_site!r} must be a number of isolates, 1 or more.")
    independent = normal_quantile(level) ** 2 * prevalence * (1 - prevalence) / margin**2
    size = ceil(independent * (1 + ((per_site or 1) - 1) * rho))
    if independent * min(prevalence, 1 - prevalence) < FEW:
        warn(
            f"A margin of {margin:g} is wide beside a share of {prevalence:g}. So few isolates "
            "would be of the rarer kind that one limit would lie outside it. Choose a smaller one."
        )
    if rho and per_site and (sites := ceil(size / per_site)) < _FEW_SITES:
        warn(
            f"That is only {sites} site(s). Their spread will be uncertain, and the interval wider "
            "than planned. Take fewer isolates from each of more sites."
        )
    return size
