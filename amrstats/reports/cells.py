"""What the HTML, CSV and Excel tables share: their columns, headings and number formats."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from pandas.api import types

from amrstats.checks import check_columns


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with a named index as its first columns. An unnamed one is not data."""
    check_columns(frame, what="The table")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def heading(name: object) -> str:
    return " ".join(str(part) for part in name).strip() if isinstance(name, tuple) else str(name)


def is_number(values: pd.Series) -> bool:
    return types.is_numeric_dtype(values) and not types.is_bool_dtype(values)


def number_format(
    values: pd.Series, percent: Collection[object], formats: Mapping[str, str]
) -> str:
    """Return the format of a column of numbers, as Python's `format` takes it."""
    if values.name in formats:
        return formats[str(values.name)]
    if values.name in percent:
        return ".1%"
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    numbers = numbers[np.isfinite(numbers)]
    if (numbers == np.rint(numbers)).all():
        # Years take no thousands mark.
        return ".0f" if ((numbers >= 1900) & (numbers <= 2100)).all() else ",.0f"
    largest = np.abs(numbers).max()
    if np.abs(numbers[numbers != 0]).min() < 0.0005 and largest <= 1:
        return ".3g"
    return ",.1f" if largest >= 100 else ".2f" if largest >= 10 else ".3f"
