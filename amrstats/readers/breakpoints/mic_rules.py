"""JSON rules, which give ranges of MICs their categories, as a table of breakpoints."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.files import reading, sources
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.breakpoints import SCALES
from amrstats.reference.mic import exact_step
from amrstats.reference.names import matcher
from amrstats.reference.organisms import organism_name
from amrstats.reference.sir import call_of
from amrstats.reference.vocabulary import Codes
from amrstats.storage import PathLike

_SCALE = SCALES["MIC"]
_RANK = {"S": 0, "SDD": 1, "I": 1, "R": 2}
_FORM = '{"organism|drug": [{"min": 0, "max": 2, "category": "S"}, ...]}'


def read_rules(path: PathLike, codes: Codes | None) -> pd.DataFrame:
    """Return a row of limits for each key. Dilutions on which rules disagree get no call."""
    file = Path(path).expanduser()
    with reading(file.name):
        content = b"".join(sources(file)[0].chunks())
    try:
        rules = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid JSON: {error}.") from None
    if not isinstance(rules, dict) or not rules:
        raise InputError(f"{file.name} must hold rules of the form {_FORM}.")
    organism_of, drug_of = matcher(organism_name, codes), matcher(antibiotic_name, codes)
    # Two keys may be spellings of one pair, so their rules are judged together.
    ranges: dict[tuple[str, str, str], list[tuple[float, float, str]]] = defaultdict(list)
    keys: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for key, entries in rules.items():
        try:
            organism, *site, drug = key.split("|")
            pair = (organism_of(organism) or organism, drug_of(drug) or drug, " ".join(site))
            ranges[pair] += map(_range, entries)
        except (LookupError, TypeError, ValueError, OverflowError):
            raise InputError(f"In {file.name}, {key[:80]!r} is not of the form {_FORM}.") from None
        keys[pair].append(key)
    rows, contradictions = [], []
    for pair, own in ranges.items():
        limits, sound = _limits(own)
        rows.append(dict(zip(("organism", "antibiotic", "site"), pair, strict=True)) | limits)
        contradictions += [] if sound else keys[pair]
    table = pd.DataFrame(rows).assign(guideline=file.name, r_inclusive=True)
    table.attrs = {"source": file.name, "notes": [], "contradictions": contradictions}
    if contradictions:
        table.attrs["notes"].append(
            f"The rules of {len(contradictions):,} keys contradict each other, and give NI where "
            f"they do: {listed(contradictions)}. All are in attrs['contradictions']."
        )
    return table


def _range(rule: Any) -> tuple[float, float, str]:
    """Return a rule's first and last steps, and its call."""
    least, most, call = float(rule["min"]), float(rule["max"]), call_of(rule["category"])
    if call not in _RANK or not (least >= 0 and most > 0):
        raise ValueError(rule)
    low = math.ceil(exact_step(least)) if least else _SCALE[0]
    if least and not float(exact_step(least)).is_integer() and least != most:
        # 64.1 to 100 stands for "above 64", though no dilution lies within it.
        return low, max(low, math.floor(exact_step(min(most, 1e6)))), call
    if least > most:
        raise ValueError(rule)
    high = exact_step(min(most, 1e6))
    return low, max(low, math.ceil(high) if least == most else math.floor(high)), call


def _limits(ranges: list[tuple[float, float, str]]) -> tuple[dict[str, Any], bool]:
    """Return the limits that no rule contradicts, and whether all rules agree with them."""
    least, most = np.full(len(_SCALE), 9), np.full(len(_SCALE), -9)
    for low, high, call in ranges:
        within = slice(*np.clip([low, high], _SCALE[0], _SCALE[-1]) - _SCALE[0] + [0, 1])
        least[within] = np.minimum(least[within], _RANK[call])
        most[within] = np.maximum(most[within], _RANK[call])
    # A call stands if nothing at or below it is worse, and nothing at or above it is better.
    worst_below = np.maximum.accumulate(most)
    best_above = np.minimum.accumulate(least[::-1])[::-1]
    s, middle, r = (2.0 ** _SCALE[(worst_below == k) & (best_above == k)] for k in range(3))
    limits = {
        "s": s.max() if len(s) else math.nan,
        "r": r.min() if len(r) else math.nan,
        "middle": next(c for *_, c in ranges if _RANK[c] == 1) if len(middle) else "NI",
        "middle_from": middle.min() if len(middle) else math.nan,
        "middle_to": middle.max() if len(middle) else math.nan,
    }
    return limits, bool((worst_below <= best_above).all())
