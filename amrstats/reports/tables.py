"""A frame as a page's table, ready to sort and search."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from amrstats.reports.cells import flat, heading, is_number, number_format
from amrstats.reports.names import alphabetical

# A table up to WHOLE rows long is shown at once; a longer one a page at a time.
WHOLE, PAGE = 40, 20
MISSING = "–"
_OF_TESTS = {"p_value": ".2g", "p_adjusted": ".2g", "statistic": ".2f", "df": ".3g", "df2": ",.0f"}


def table_context(
    frame: pd.DataFrame,
    percent: Collection[object],
    formats: Mapping[str, str],
    labels: Mapping[str, str],
) -> dict[str, Any]:
    """Return what `table.html` needs: the first rows, and every column for the script."""
    columns, formats = [], {**_OF_TESTS, **formats}
    for name, values in flat(frame).items():
        spec = number_format(values, percent, formats) if is_number(values) else None
        texts, ranks = _ranked(values, spec)
        title = labels.get(str(name), heading(name))
        columns.append({"title": title, "number": bool(spec), "texts": texts, "ranks": ranks})
    shown = len(frame) if len(frame) <= WHOLE else PAGE
    rows = [[_text(column, row) for column in columns] for row in range(shown)]
    return {"columns": columns, "rows": rows, "total": len(frame), "from_map": False}


def _text(column: dict[str, Any], row: int) -> str:
    rank = column["ranks"][row]
    return MISSING if rank < 0 else column["texts"][rank]


def _ranked(values: pd.Series, spec: str | None) -> tuple[list[str], list[int]]:
    """Return a column's distinct texts in order, and each row's place in them (-1 if missing).

    The page then sorts by place and searches each text once, and it formats nothing itself.
    """
    if values.dtype == object and not types.is_bool_dtype(values.dropna().infer_objects()):
        values = values.astype("string")
    codes, distinct = pd.factorize(values, sort=True)
    if spec:
        texts = [_number(value, spec) for value in distinct.tolist()]
    elif types.is_bool_dtype(distinct.infer_objects()):
        texts = ["yes" if value else "no" for value in distinct]
    else:
        texts = distinct.astype(str).tolist()
    order = list(dict.fromkeys(texts))
    if isinstance(values.dtype, pd.StringDtype):
        order.sort(key=alphabetical)
    place = {text: rank for rank, text in enumerate(order)}
    return order, np.array([*(place[text] for text in texts), -1])[codes].tolist()


def _number(value: float, spec: str) -> str:
    text = f"{value:,}" if spec == ",.0f" and isinstance(value, int) else format(value, spec)
    # A rare event is not an absent one.
    if spec.endswith("%") and value > 0 and not text.strip("0.%"):
        return f"<{text[:-2]}1%"
    return text.replace("-", "−", 1) if value < 0 else text
