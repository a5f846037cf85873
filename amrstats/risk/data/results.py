"""Laboratory results with a row per isolate and drug, from either layout."""

from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import InputError
from amrstats.proportions.inputs import as_names
from amrstats.reference.names import as_antibiotics, as_organisms
from amrstats.reference.sir import as_resistant
from amrstats.risk.data.columns import ORGANISM_COLUMNS
from amrstats.risk.data.names import read_name, words_of


def is_long(isolates: pd.DataFrame) -> bool:
    return "antibiotic" in isolates and "sir" in isolates


def drug_columns(isolates: pd.DataFrame, drugs: Any = None) -> dict[Any, str]:
    """Map the columns that each hold one drug's results to the drugs' names."""
    if chosen := as_names("drugs=", drugs):
        check_columns(isolates, *chosen)
    else:
        named = [c for c in isolates if len(str(c)) < 60 and is_result(c)]
        chosen = [c for c in named if _holds_results(isolates[c])]
    found = {column: read_name(column).drug or str(column) for column in chosen}
    if len(set(found.values())) < len(found):
        found = {column: str(column) for column in found}
    return found


def is_result(column: Any) -> bool:
    """Is this named for one drug's test, like `CIP`, or with a local code, like `cfx_sr`?"""
    name = read_name(column)
    if name.drug:
        return not (name.earlier or name.stem)
    return not name.earlier and len(name.stem) == 1 and words_of(column)[-1] in ("sr", "sir", "mic")


def _holds_results(values: pd.Series) -> bool:
    try:
        return not np.isnan(as_resistant(values)).all()
    except InputError:
        return False


def drug_names(isolates: pd.DataFrame) -> pd.Series:
    return pd.Series(as_antibiotics(isolates["antibiotic"])[0], isolates.index)


def organisms_of(isolates: pd.DataFrame) -> pd.Categorical:
    """Return each row's organism; "" where it is missing, or if no column names it."""
    for column in isolates.columns:
        if isinstance(column, str) and column.casefold() in ORGANISM_COLUMNS:
            names = as_organisms(isolates[column])[0]
            return names.set_categories(sorted({"", *names.categories})).fillna("")
    return pd.Categorical.from_codes(np.zeros(len(isolates), np.int8), pd.Index([""]))
