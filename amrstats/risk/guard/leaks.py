"""The guard against predictors that are the outcome in another form, or identifiers.

Strength alone cannot tell a leak from a gyrA mutation. So the more a column looks like a
susceptibility test, by name or by its values, the less strength it takes to be refused.
"""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.models.formula import quoted
from amrstats.numerics.shares.roc import areas
from amrstats.reference.antibiotics import antibiotic_class
from amrstats.reference.mic import read_mic
from amrstats.reference.sir import CALLS, call_of
from amrstats.risk.data.columns import ORGANISM_COLUMNS, as_floats, as_labels, kind_of
from amrstats.risk.data.names import (
    Name,
    is_genetic,
    is_identifier,
    is_marker,
    is_personal,
    read_name,
    says_result,
    words_of,
)
from amrstats.risk.data.predictors import Predictor, Predictors, Raw
from amrstats.risk.data.results import is_result
from amrstats.tables.notes import Notes

# The AUC, alone, from which a column of each look is refused.
_LIMITS = {
    **{"named": 0.75, "MIC": 0.8, "call": 0.93, "copy": 0.97},
    **{"scale": 0.97, "number": 0.99, "other": 1.0},
}
_LOOKS = {
    "named": "is named like a susceptibility result and follows the outcome",
    "MIC": "holds doubling dilutions, like an MIC, and follows the outcome",
    "call": "holds S/I/R calls that follow the outcome",
    "copy": "all but repeats the outcome, and is not named as a gene, marker or rapid test",
    "scale": "looks like a zone or a log MIC, and splits the outcome at one value",
    "number": "splits the outcome at one value, as a breakpoint does",
    "other": "gives the outcome away without one error",
}
_REMARKABLE = 0.95
_LEAST_OF_EACH, _LEAST_ROWS = 5, 20
_MANY_FLAGS = 50
_AMOUNTS = {"length", "size", "count", "reads", "cost", "total", "bases", "time", "days", "date"}
PLACES = {"ward", "hospital", "site", "clinic", "centre", "center", "icd", "diagnosis", "zip"}


class Column(NamedTuple):
    """A predictor's values as numbers, and its labels if the numbers are codes."""

    term: Predictor
    values: np.ndarray
    labels: list[str] | None
    marker: bool = False  # a list of genes, or a flag among so many that they are a genotype


class Guard(NamedTuple):
    """The rows with their outcome, and the columns that the user has allowed."""

    data: pd.DataFrame
    y: np.ndarray
    outcome: Name
    allow: Collection[Any]

    def columns(self, names: Collection[Any], notes: Notes) -> None:
        """Judge these columns as if each were a term."""
        if names:
            plain = Predictors.learn([(quoted(name),) for name in names], self.data)
            self.terms(plain, plain.read(self.data), notes)

    def terms(self, predictors: Predictors, raw: Raw, notes: Notes) -> None:
        """Raise an InputError that names each leak; note the strong predictors that pass."""
        refused: dict[Any, str] = {}
        strong = []
        for column in _suspects(predictors, raw, self.y):
            term = column.term
            if any(name in self.allow or name in refused for name in term.columns):
                continue
            reason, auc = _judge(column, self.y, self.outcome)
            if reason := reason or (None if term.factors else _identifier(column, self.data)):
                refused[term.columns[0]] = reason
            elif auc >= _REMARKABLE and not is_genetic(term.name):
                strong.append(term.name)
        if refused:
            shown = list(refused)[:12]
            causes = "; ".join(f"{name!r} {refused[name]}" for name in shown)
            more = f"; so do {len(refused) - 12:,} more" if len(refused) > 12 else ""
            raise InputError(
                f"These predictors would leak the answer: {causes}{more}. Take them out of the "
                "formula (with a dot, write `~ . - name`), or give a patient's number as groups.",
                f"If they really are known before the laboratory reports, pass allow={shown!r}.",
                code="allow",
            )
        if strong:
            notes.add(
                f"{listed(dict.fromkeys(strong))} alone predict(s) the outcome with an AUC of "
                f"{_REMARKABLE} or more. Make sure that this is known before the laboratory "
                "reports."
            )


def _suspects(predictors: Predictors, raw: Raw, y: np.ndarray) -> Iterator[Column]:
    """Yield every column but the weak flags, which are passed over thousands at a time."""
    x = raw.numbers
    flags, shares, filled = np.ones(x.shape[1], bool), [], []
    for outcome in (0, 1):
        rows = x[y == outcome]
        known, ones = (~np.isnan(rows)).sum(axis=0), (rows == 1).sum(axis=0)
        flags &= ones + (rows == 0).sum(axis=0) == known
        shares.append(ones / np.maximum(known, 1))
        filled.append(known / len(rows))
    apart = np.maximum(np.abs(shares[1] - shares[0]), np.abs(filled[1] - filled[0]))
    weak = flags & (apart < 2 * _LIMITS["named"] - 1)
    # A history of flags is no genotype: its columns are named for what came earlier.
    named = (predictors.terms[term].name for term in predictors.term_of[flags])
    others = (name for name in named if not read_name(name).earlier)
    genotype = len(list(islice(others, _MANY_FLAGS))) == _MANY_FLAGS
    for j in np.flatnonzero(~weak):
        term = predictors.terms[predictors.term_of[j]]
        yield Column(term, x[:, j].astype(float), None, flags[j] and genotype)
    for i, (codes, labels) in raw.labels.items():
        yield Column(predictors.terms[i], np.where(codes < 0, np.nan, codes), labels, i in raw.sets)


def _judge(column: Column, y: np.ndarray, outcome: Name) -> tuple[str | None, float]:
    name, known = read_name(column.term.name), ~np.isnan(column.values)
    values, look = _as_scale(column, y)
    auc = _strength(values, y)
    if look != "other":  # MICs and zones in one column run in opposite directions
        auc = max(auc, _strength(_by_value(values, y, 20), y))
    if _is_own_test(name, outcome):
        graded = len(set(values[known])) > 2
        plainly = name.test and graded and (name.drug or name.stem)
        if plainly or auc >= (0.62 if graded else _LIMITS["named"]):
            return "is this drug's own test result", auc
    if is_genetic(column.term.name) or _lists_genes(column):
        return None, auc
    if _strength(known.astype(float), y) >= 0.995:
        return "is filled in for one outcome only", auc
    other_drug = bool(name.drug and outcome.drug and name.drug != outcome.drug)
    local_code = outcome.drug and len(name.stem) == 1 and len(name.stem[0]) == 3  # as in cfx_mic
    like_test = look in ("call", "MIC", "scale") or says_result(column.term.name)
    own = name.outcome or (like_test and _names_the_drug(name, outcome))
    if other_drug or name.earlier:
        look = "other"
    elif own or (name.test and name.drug in (None, outcome.drug) and not local_code):
        look = "named"
    elif name.test or (name.drug and look == "MIC"):  # perhaps another drug's
        look = "call"
    elif look == "other" and len(np.unique(column.values[known])) <= len("SIR"):
        look = "other" if column.marker or is_marker(column.term.name) else "copy"
    if column.term.name.casefold() in (*ORGANISM_COLUMNS, "antibiotic"):
        return None, auc
    if auc < _LIMITS[look] - 1e-9:
        return None, auc
    return f"{_LOOKS['named' if name.test else look]} (AUC {auc:.3f})", auc


def _lists_genes(column: Column) -> bool:
    labels = (column.labels or [])[:200] if column.marker else []
    return 2 * sum(map(is_genetic, labels)) > len(labels)


def _names_the_drug(name: Name, outcome: Name) -> bool:
    """Is the outcome's drug, or its class, in this name, whatever else is?"""
    if not outcome.drug:
        return False
    group = (antibiotic_class(outcome.drug) or "").casefold()
    return name.drug == outcome.drug or any(len(word) > 6 and word in group for word in name.stem)


def panel_columns(data: pd.DataFrame, outcome: Name) -> list[Any]:
    """Find other drugs' results, which the laboratory reports together with the outcome."""
    named = [c for c in data if is_result(c) and not is_genetic(c)]
    others = [c for c in named if not _is_own_test(read_name(c), outcome)]
    return [c for c in others if says_result(c) or not read_name(c).drug or _are_tests(data[c])]


def _are_tests(values: pd.Series) -> bool:
    """Tell calls and MICs from a flag or a count of doses under the same drug's name."""
    if kind_of(values) == "number":
        return _look(as_floats(values.dropna())) == "MIC"
    labels = as_labels(values)[1][:2000]
    return 2 * sum(bool(call_of(text) or np.isfinite(_step(text))) for text in labels) > len(labels)


def _is_own_test(name: Name, outcome: Name) -> bool:
    if name.earlier or (name.stem and name.stem != outcome.stem):
        return False
    if name.drug or name.stem:
        return name.drug == outcome.drug
    return name.test


def _as_scale(column: Column, y: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the values in an order that a test would have, and what they look like."""
    values, labels = column.values, column.labels
    known = ~np.isnan(values)
    if labels is None:
        return values, "other" if column.term.kind == "date" else _look(values[known])
    codes = values[known].astype(np.intp)
    calls = np.array([CALLS.index(c) if (c := call_of(text)) else np.nan for text in labels])
    steps = np.array([_step(text) for text in labels[:2000]] + [np.nan] * len(labels[2000:]))
    scale = np.full(len(values), np.nan)
    for reading in (calls, steps):
        scale[known] = reading[codes]
        if known.any() and np.mean(~np.isnan(scale[known])) >= 0.8:
            look = "call" if reading is calls else _look((2 ** scale[~np.isnan(scale)]).round(8))
            return scale, look
    # Each row gets the share resistant among the other rows with its label.
    others, resistant = np.bincount(codes)[codes] - 1, np.bincount(codes, y[known])[codes]
    shares = np.where(others > 0, (resistant - y[known]) / np.maximum(others, 1), np.nan)
    scale[known] = shares
    informed = ~np.isnan(scale)
    exact = informed.sum() >= known.sum() / 2 and np.array_equal(scale[informed], y[informed])
    if not exact:  # leaving a row out mirrors its outcome within a label, so keep it in
        scale = _by_value(values, y, 10)
    return scale, "other"


def _by_value(values: np.ndarray, y: np.ndarray, least: int) -> np.ndarray:
    """Return the share resistant at each row's value; overall, for a value that is rare."""
    known, shares = ~np.isnan(values), np.full(len(values), np.nan)
    _, codes, rows = np.unique(values[known], return_inverse=True, return_counts=True)
    shares[known] = np.where(rows >= least, np.bincount(codes, y[known]) / rows, y.mean())[codes]
    return shares


def _step(text: str) -> float:
    text = text.removesuffix("mm").strip()
    if text.isdecimal() and 0 < int(text[:9]) <= 80:  # may be a zone, and so is not rounded up
        return float(np.log2(int(text)))
    reading = read_mic(text)
    return reading.low if np.isfinite(reading.low) else reading.high


def _look(values: np.ndarray) -> str:
    distinct = np.unique(values)
    if len(distinct) < 4:
        return "other"
    whole = np.array_equal(distinct, distinct.round())
    if distinct[0] > 0 and distinct[-1] >= 8 * distinct[0]:
        steps = np.log2(values)
        counted = whole and {3, 5} <= set(distinct)
        if np.mean(np.abs(steps - steps.round()) < 0.1) >= 0.8 and not counted:
            return "MIC"
        zones = (values >= 6) & (values <= 50) & (values == values.round())
        if distinct[0] < 1 and np.mean(zones | (np.abs(steps - steps.round()) < 0.1)) >= 0.9:
            return "scale"
    if whole and distinct[0] >= 0 and distinct[-1] <= 6:
        return "other"  # a count, as of mutations
    stepped = np.abs(distinct - distinct.round()).max() < 0.1
    return "scale" if stepped and distinct[0] >= -14 and distinct[-1] <= 60 else "number"


def _strength(values: np.ndarray, y: np.ndarray) -> float:
    """Return the AUC, either way up, on the rows with a value; 0.5 if these are too few."""
    known = ~np.isnan(values)
    truth = y[known]
    if len(truth) < _LEAST_ROWS or min(truth.sum(), (1 - truth).sum()) < _LEAST_OF_EACH:
        return 0.5
    auc = areas(truth, values[known])[0]
    return float(max(auc, 1 - auc))


def _identifier(column: Column, data: pd.DataFrame) -> str | None:
    name, values = column.term.name, column.values[~np.isnan(column.values)]
    if np.abs(values).max(initial=0) >= 2**24:  # single precision has merged these numbers
        values = as_floats(data[column.term.columns[0]].dropna())
    distinct = np.unique(values)
    rows, count = len(values), len(distinct)
    if count < 10 or column.term.kind == "date":
        return None
    words = set(words_of(name))
    if is_personal(name) or (is_identifier(name) and count >= max(20, rows / 20)):
        return "is an identifier"
    if rows < 30 or is_genetic(name) or column.marker:
        return None
    if column.labels is not None:
        shapes = {re.sub(r"\d", "0", label) for label in column.labels}
        serial = len({shape.rstrip("0") for shape in shapes}) == 1 and "00" in max(shapes, key=len)
        repeated = serial and count >= max(50, rows / 20) and not words & PLACES
        found = count >= 0.7 * rows or repeated
    else:
        whole = np.array_equal(distinct, distinct.round()) and not words & _AMOUNTS
        dense = distinct[-1] - distinct[0] < 2 * count or bool((np.diff(values) > 0).all())
        long = distinct[0] >= 1e5 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
        found = whole and ((count == rows and dense) or (count >= 0.98 * rows and long))
    return f"looks like an identifier ({count:,} values in {rows:,} rows)" if found else None
