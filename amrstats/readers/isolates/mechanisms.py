"""Tests that are positive or negative for a whole isolate, such as that for ESBL."""

import re

import numpy as np
import pandas as pd

from amrstats.readers.isolates.account import Account, share
from amrstats.readers.table import header_key
from amrstats.reference.mic import MISSING, plain
from amrstats.tables.labels import by_label, distinct

# Each is matched against a header or a drug's cell in the form that `header_key` gives.
_NAMES = {
    "inducible_clindamycin": r"induccli|mlsdtest|dtest|dzone|icr|imlsb|(clindam[iy]cin[ae]?)?induc"
    r"(ible|tion)(clinda(m[iy]cin)?)?(resistance)?|resistenciainducible\w*",
    "mrsa_screen": r"mrsa(scrn)?|sarm|meca(pcr)?|pbp2a?(aggl)?|oxsf"
    r"|(oxa|fox|cefoxitina?)screen(ing)?|screening(de)?cefoxitina?",
    "vre_screen": r"vre|van[ab]pcr",
    "esbl": r"esbl?|blee|blse|extendedspectrumbetalactamase",
    "carbapenemase": r"carbapenem(ase|asa)?(producer|production)?|mcim",
    "beta_lactamase": r"(beta|b|β)lact(amas[ea])?|cefinase|nitrocefin",
}
TESTS = tuple(_NAMES)
_TEST = r"(screen|screening|test|confirmation|confirmed|result|status|interp\w*|mic|cim|other\w+)*"
_POSITIVE = re.compile(r"\++|pos|positi[vf]\w*|p|yes|y|si|sí|oui|ja|true|1(\.0)?|detected|present")
_NEGATIVE = re.compile(r"-|neg|negati[vf]\w*|n|no|non|nein|false|0(\.0)?|not detected|absent")
# The words in an organism's name that affirm a test, and those that deny it by themselves.
_IN_ORGANISM = {
    "mrsa_screen": (r"mrsa|sarm|meth?icillin.resistant", [r"\bmssa\b|meth?icillin.s[eu]"]),
    "vre_screen": (r"vre|vancomycin.resistant", [r"\bvse\b|vancomycin.s[eu]"]),
    "esbl": (r"esbl|blee|blse", []),
}
_DENIED = r"\b(non|no|not|kein|negative for).(an? )?({0})|({0})\W*(neg|not\b|absent|-\W*$)"


def mechanism_named(text: str) -> str | None:
    """Return our name for a test, also after an instrument's code, as in `ESB-ESBL`."""
    for name in (text, re.sub(r"^[A-Z0-9]{2,5}-", "", text)):
        key = header_key(name[:100])
        for test, pattern in _NAMES.items():
            if re.fullmatch(f"({pattern}){_TEST}", key):
                return test
    return None


def outcome(text: object) -> int:
    """Return 1 for positive, 0 for negative and -1 for anything else."""
    text = plain(text).strip(" ()*.")
    return 1 if _POSITIVE.fullmatch(text) else 0 if _NEGATIVE.fullmatch(text) else -1


def outcomes(cells: pd.Series) -> np.ndarray:
    return by_label(cells, outcome, -1, np.int8)


def tests_in_columns(account: Account) -> dict[str, np.ndarray]:
    """Read the columns of tests. Of several for one test, any positive counts."""
    tests: dict[str, np.ndarray] = {}
    for name in account.unread():
        cells = account.table[name]
        test = mechanism_named(name)
        # "Cefoxitin screen" and "Carbapenem" may also head calls or measurements.
        if test and share(cells, lambda t: outcome(t) < 0 and t.lower() not in MISSING) < 0.5:
            found = outcomes(cells)
            tests[test] = np.maximum(found, tests.get(test, found))
            account.read(name, test, missed=cells.count() - np.count_nonzero(found >= 0))
    return tests


def tests_in_names(organisms: pd.Series) -> dict[str, np.ndarray]:
    """Read what names such as "MRSA" and "E. coli (ESBL)" say besides their species."""
    codes, texts = distinct(organisms)
    tests = {}
    for test, (words, opposites) in _IN_ORGANISM.items():
        yes, no = rf"\b({words})\b", "|".join([_DENIED.format(words), *opposites])
        said = [
            0 if re.search(no, t) else 1 if re.search(yes, t) else -1 for t in map(plain, texts)
        ]
        if max(said, default=-1) >= 0:
            tests[test] = np.array([*said, -1], np.int8)[codes]
    return tests
