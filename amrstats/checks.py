"""Checks on arguments and columns that the public verbs share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real

import numpy as np
import pandas as pd

from amrstats.errors import InputError


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """Return an argument that takes one name, several or none as a list."""
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def first_rows(values: pd.Series, most: int = 3) -> str:
    """Show the first few bad values with their row labels: `row 4: 'x', row 9: -1`."""
    head = values.head(most)
    shown = ", ".join(f"row {i}: {v!r}" for i, v in zip(head.index, head.tolist(), strict=True))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return ` Did you mean 'x'?`, or nothing when no known name is close."""
    folded = {str(k).casefold(): str(k) for k in known}
    close = get_close_matches(str(name).casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def check_columns(data: object, *names: str, what: str = "The data") -> None:
    """Require a DataFrame that has each of these columns exactly once."""
    if hasattr(data, "to_pandas") and not isinstance(data, pd.DataFrame):
        library = type(data).__module__.partition(".")[0]
        raise InputError(
            f"{what} must be a pandas DataFrame, and this is a {library} {type(data).__name__}.",
            "Convert it with .to_pandas().",
            code="to_pandas",
        )
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"{what} must be a pandas DataFrame, not {type(data).__name__}.")
    for name in names:
        if not isinstance(name, str | int):
            raise InputError(f"Give a column by its name, not as {type(name).__name__}.")
        if name not in data.columns:
            raise InputError(
                f"{what} must have a column {name!r}.{suggestion(name, data.columns)} "
                f"The columns are {listed(data.columns, 20)}."
            )
        if not isinstance(data.columns.get_loc(name), int):
            raise InputError(f"{what} must have one column {name!r}, not several. Rename one.")


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(
            f"{argument}={value!r} is not one of {listed(choices, 20)}.{suggestion(value, choices)}"
        )


def check_level(level: object) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level={level!r} must lie between 0 and 1, as in level=0.95.")


def check_whole(argument: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{argument}={value!r} must be a whole number, {least} or more.")


def as_numbers(values: pd.Series) -> np.ndarray:
    """Return a column as floats, with NaN where missing; refuse text and infinities."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    bad = ~np.isfinite(numbers) & values.notna().to_numpy()
    if bad.any():
        raise InputError(
            f"Column {values.name!r} must hold finite numbers; found {first_rows(values[bad])}. "
            "Correct these cells, or set them to missing."
        )
    return numbers


def as_counts(values: pd.Series) -> np.ndarray:
    """Return a column of counts as floats, with NaN where missing."""
    numbers = as_numbers(values)
    whole = np.rint(numbers)
    bad = (numbers < 0) | (np.abs(numbers - whole) > 1e-7)
    if bad.any():
        raise InputError(
            f"Column {values.name!r} must hold counts (whole numbers, 0 or more); found "
            f"{first_rows(values[bad])}. If these are shares, multiply them by the number "
            "tested and round."
        )
    return whole


def as_resistant_of_tested(
    resistant: pd.Series, tested: pd.Series
) -> tuple[np.ndarray, np.ndarray]:
    """Return both columns as counts, and refuse more resistant than tested."""
    events, trials = as_counts(resistant), as_counts(tested)
    over = events > trials
    if over.any():
        shares = [f"{r:.0f} of {n:.0f}" for r, n in zip(events[over], trials[over], strict=True)]
        raise InputError(
            f"Column {resistant.name!r} exceeds {tested.name!r} in "
            f"{first_rows(pd.Series(shares, resistant.index[over]))}. Correct these rows, or "
            "check that the two columns are not swapped."
        )
    return events, trials
