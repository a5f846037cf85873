"""The left side of a formula, as a `Family` that holds the response."""

import numpy as np
import pandas as pd

from amrstats.checks import as_counts, as_numbers, as_resistant_of_tested, first_rows
from amrstats.errors import InputError
from amrstats.models.formula import Evaluator, quoted
from amrstats.numerics.glm.family import Counts
from amrstats.reference.sir import as_resistant

MAX_TRIALS = 10**10


def trials_expression(response: tuple[str, ...], column: str | None) -> str | None:
    """Return the expression for a row's trials, or None if each row is one isolate."""
    if not response:
        raise InputError('The formula needs a response before the ~, as in "resistant ~ year".')
    if len(response) == 1:
        return None if column is None else quoted(column)
    if column is not None:
        raise InputError("Give cbind(...) or trials=, not both.")
    events, others = response
    # New rows often have the number tested but not yet the number resistant.
    tested = others.removesuffix(f" - {events}")
    return tested if tested != others else f"({events}) + ({others})"


def read_response(
    rows: Evaluator, events: str, trials: str | None, intermediate: str, link: str
) -> Counts:
    """Return events and trials. An isolate with no usable call has no trials."""
    values = rows.series(events)
    if trials is None:
        if values.dtype.kind in "biuf" and ((y := values.to_numpy(float)) == (y > 0)).all():
            return Counts(y.copy(), np.ones(len(y)), link)
        y = as_resistant(values, intermediate)
        return Counts(np.nan_to_num(y), np.isfinite(y) * 1.0, link)
    tested = rows.series(trials)
    y, n = as_resistant_of_tested(_from_shares(values, tested), tested)
    if (bad := ~(n <= MAX_TRIALS) | np.isnan(y)).any():
        raise InputError(
            f"{events} out of {trials} must be counts of at most {MAX_TRIALS:,}; see "
            f"{first_rows(tested[bad])}."
        )
    return Counts(y, n, link)


def _from_shares(values: pd.Series, tested: pd.Series) -> pd.Series:
    """Accept shares of the trials, as R does, but only where they give whole counts."""
    shares = as_numbers(values)
    if np.array_equal(shares, np.rint(shares)) or not ((shares >= 0) & (shares <= 1)).all():
        return values
    n = as_counts(tested)
    counts = shares * n
    if (bad := np.abs(counts - np.rint(counts)) > 1e-6).any():
        found = [f"{p:g} of {m:.0f} is {p * m:g}" for p, m in zip(shares[bad], n[bad], strict=True)]
        raise InputError(
            f"Column {values.name!r} holds shares that give no whole count: "
            f"{first_rows(pd.Series(found, values.index[bad]))}. Use the counts, or ask for "
            f"rounding with round({quoted(values.name)} * {quoted(tested.name)}) ~ ..."
        )
    return pd.Series(np.rint(counts), values.index, name=values.name)
