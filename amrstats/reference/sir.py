"""The one coder of susceptibility calls, and of outcomes that are resistant or not."""

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, first_rows
from amrstats.errors import InputError
from amrstats.tables.labels import distinct, recoded, unaccented

CALLS = ("S", "SDD", "I", "R", "NI")
# What is known of some results that have no definite call, and so are NI.
BETWEEN = ("S or I", "I or R")
INTERMEDIATE = ("susceptible", "resistant", "drop")

_SPELLINGS = {
    "S": ("s", "susceptible", "sensitive", "susc", "sens", "sensible", "sensivel", "sensibel"),
    "SDD": ("sdd", "susceptible dose dependent"),
    "I": (
        *("i", "intermediate", "int", "inter", "susie", "susceptible increased exposure"),
        *("intermediaire", "intermedio", "intermediar", "sfp", "sensible a forte posologie"),
    ),
    "R": ("r", "resistant", "resist", "res", "resistante", "resistente", "resistent"),
    "NI": ("ni", "nointp", "not interpretable"),
}
_CALL_OF = {word: call for call, words in _SPELLINGS.items() for word in words}
_BETWEEN_OF = {
    **dict.fromkeys(("sori", "nonresistant", "notresistant"), BETWEEN[0]),
    **dict.fromkeys(("iorr", "ns", "nonsusceptible", "notsusceptible"), BETWEEN[1]),
}
_BINARY = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "positive"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "no", "negative"), 0.0),
}


def _folded(value: object) -> str:
    return " ".join(unaccented(str(value)).replace(",", " ").replace("-", " ").split())


def call_of(value: object) -> str | None:
    """Return the call that one word stands for, or None."""
    return _CALL_OF.get(_folded(value))


def between_of(value: object) -> str | None:
    """Return the two calls between which a word lies, or None.

    >>> between_of("Non-susceptible"), between_of("s or i"), between_of("R")
    ('I or R', 'S or I', None)
    """
    return _BETWEEN_OF.get(_folded(value).replace(" ", ""))


def as_calls(values: pd.Series) -> pd.Series:
    """Return a Categorical of S, SDD, I, R and NI; anything else becomes missing."""
    coded = recoded(values, call_of).set_categories(CALLS)
    return pd.Series(coded, index=values.index, name=values.name)


def as_resistant(values: pd.Series, intermediate: str = "susceptible") -> np.ndarray:
    """Code an outcome as 1 (resistant), 0 or NaN, from 0/1, True/False or S/I/R.

    `intermediate` decides I and SDD: "susceptible", "resistant" or "drop". NI is NaN.

    >>> as_resistant(pd.Series(["R", "s", "I", None]))
    array([ 1.,  0.,  0., nan])
    """
    check_choice("intermediate", intermediate, INTERMEDIATE)
    middle = dict(zip(INTERMEDIATE, (0.0, 1.0, np.nan), strict=True))[intermediate]
    of_call = {"S": 0.0, "SDD": middle, "I": middle, "R": 1.0, "NI": np.nan}
    meanings = _BINARY | {word: of_call[call] for word, call in _CALL_OF.items()}
    codes, found = distinct(values)
    # A number keeps its sign: -1 is not 1.
    words = [_folded(v) if isinstance(v, str) and v[:1] != "-" else str(v).lower() for v in found]
    unknown = [i for i, word in enumerate(words) if word and word not in meanings]
    if unknown:
        raise InputError(
            f"Column {values.name!r} must hold 0/1, True/False or S/I/R; found "
            f"{first_rows(values[np.isin(codes, unknown)])}. For counts, name the column of "
            "isolates tested in trials=. Set untested isolates to missing."
        )
    return np.array([meanings.get(word, np.nan) for word in words] + [np.nan])[codes]
