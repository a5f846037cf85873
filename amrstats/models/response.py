"""The left side of a formula, as a `Family` that holds the response."""

import numpy as np
import pandas as pd

from amrstats.checks import as_counts, as_numbers, as_resistant_of_tested, first_rows
from amrstats.errors import InputError
from amrstats.models.formula import Evaluator, quoted
from amrstats.numerics.glm.dilutions import Dilutions
from amrstats.numerics.glm.family import Counts
from amrstats.reference.mic import read_mic
from amrstats.reference.sir import as_resistant
from amrstats.tables.labels import distinct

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


def read_dilutions(rows: Evaluator, code: str) -> Dilutions:
    """Return the ends of each log2 MIC. A cell such as "NT" has none."""
    if code.startswith("log"):
        raise InputError(f"Give the MICs as they were read, not {code}: the model takes their log.")
    values = rows.series(code)
    codes, cells = distinct(values)
    readings = [read_mic(cell) for cell in cells]
    if (bad := np.array([bool(reading.problem) for reading in readings], bool)[codes]).any():
        raise InputError(
            f"{code} must hold MICs in mg/L, such as 4 or <=0.5. Found {first_rows(values[bad])}: "
            f"{readings[codes[bad][0]].problem}. Correct these, or leave them out."
        )
    ends = [(r.low - 1, r.high) if r.text else (-np.inf, np.inf) for r in readings]
    return Dilutions(*np.array(ends, float).reshape(-1, 2)[codes].T)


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
