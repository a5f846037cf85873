"""Expert and surrogate rules, applied to a table of results."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.lab.calls.interpretation import EXPECTED, with_calls
from amrstats.lab.calls.results import (
    CALL,
    CAVEAT,
    EXPOSURE,
    INFERRED,
    NAMES,
    NI,
    NONE,
    NOT_ALONE,
    S_OR_I,
    STATED,
    Change,
    R,
    Results,
    S,
    susceptibility,
)
from amrstats.lab.coded import Coded
from amrstats.reference import breakpoints, sir
from amrstats.reference.antibiotics import antibiotic_label, drug_and_use
from amrstats.reference.rules import Condition, Rule, expert_rules
from amrstats.tables.labels import relabelled
from amrstats.tables.notes import inherit

# A one-sided rule adds nothing unless this share of the other side was tested.
_OTHER_SIDE = 0.5
# Notes are shared, and so name no rule that touched fewer patients.
_FEWEST_NAMED = 5
_STEPS = range(0, 256, NI)
_OF_ONE_TEST = ("mic", "zone", "dose", "reported", "breakpoint", "unread", "caveat", "uncertain")


def apply_rules(isolates: pd.DataFrame, antibiotics: Iterable[str] = ()) -> pd.DataFrame:
    """Correct the calls that would mislead, and add those that follow from other drugs.

    MRSA is resistant to cefazolin, whatever the test said. `antibiogram`, `rank_antibiotics` and
    `wisca` apply these rules themselves; this shows what they do.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`.
    antibiotics : list of str, optional
        Calls are added only for the drugs in the table, and for these.

    Returns
    -------
    pandas.DataFrame
        The same rows, and after them one for each added call. `reason` says which rule changed
        or added a call, and `reported` keeps the laboratory's own.

    Examples
    --------
    >>> mrsa = pd.DataFrame({"isolate": 1, "organism": "sau", "antibiotic": ["FOX", "CZO"],
    ...                      "sir": ["R", "S"]})
    >>> amr.apply_rules(mrsa).loc[1, ["reported", "sir", "reason"]].tolist()
    ['S', 'R', 'methicillin-resistant staphylococci resist beta-lactams']
    """
    results = judged(isolates, more_drugs=drug_names(antibiotics))
    table, drug = results.coded.table, results.row_drug
    isolate, (why_of, reasons) = results.coded.isolate, _reasons(results)
    why = np.where(drug >= 0, why_of[drug, isolate], -1)
    states = results.grid[drug, isolate]
    added = states & INFERRED > 0
    # A row with no call is filled in place. Of two rows for one drug, only the wrong one changes.
    changed = (why >= 0) & (added | (results.row_state & CALL != states & CALL))
    own = _columns(np.where(changed, states, results.row_state), why, reasons)
    own["reason"] = own["reason"].where(changed)
    if "reason" in table:
        own["reason"] = own["reason"].astype(object).fillna(table["reason"].reset_index(drop=True))
    if "reported" not in table:
        own["reported"] = sir.as_calls(table["sir"]).reset_index(drop=True)
    rows = table.assign(**{name: values.array for name, values in own.items()})

    new = results.grid & INFERRED > 0
    new[drug[drug >= 0], isolate[drug >= 0]] = False
    if new.any():
        isolate, drug = np.nonzero(new.T)
        own = _columns(results.grid[drug, isolate], why_of[drug, isolate], reasons)
        own["antibiotic"] = relabelled(drug, results.drugs)
        about = table.drop(columns=[*_OF_ONE_TEST, *own], errors="ignore")
        more = about.iloc[results.coded.first[isolate]].reset_index(drop=True).join(own)
        if "guideline" in table:
            # The isolate's first row may be under another guideline than the call that was copied.
            marks = results.grid[drug, isolate] & (STATED | EXPOSURE)
            same = marks == results.row_state[results.coded.first[isolate]] & (STATED | EXPOSURE)
            bodies = np.array([None, "CLSI", None, "EUCAST"])[marks]
            more["guideline"] = more["guideline"].astype(object).where(same, bodies)
        text = rows.select_dtypes("category").columns
        rows = pd.concat([rows, more.dropna(axis=1, how="all")], ignore_index=True)
        rows = rows.astype({name: "category" for name in text if rows[name].dtype != "category"})
    if "between" not in table and rows["between"].isna().all():
        rows = rows.drop(columns="between")
    rows.attrs = dict(table.attrs)
    return inherit(rows, table, notes=results.coded.notes)


def judged(
    isolates: pd.DataFrame,
    *,
    rules: bool = True,
    more_drugs: tuple[str, ...] = (),
    purpose: Literal["table", "choice", "cover"] = "table",
) -> Results:
    """Return a table's results: measurements interpreted, rules applied and caveats marked.

    A "table" reports results, and a "choice" of drug also takes the rules that are only likely.
    For "cover", one-sided rules always add their calls, and the caller must weigh the isolates in
    `screened` apart from the others.
    """
    results = Results(Coded(with_calls(isolates)), more_drugs)
    if not results.has_results.any():
        why = " ".join(results.coded.table.attrs.get("unsettled", []))
        raise InputError(f"The table has no S, I or R. {why}")
    if rules:
        correct(results, purpose)
        _note(results)
    results.mark_caveats()
    return results


def drug_names(drugs: Iterable[str] | str) -> tuple[str, ...]:
    """Return drugs in our names, and unknown ones as they are."""
    given = [drugs] if isinstance(drugs, str) else drugs
    return tuple(antibiotic_label(str(drug)) or str(drug) for drug in given)


def correct(results: Results, purpose: str) -> None:
    """Apply expected resistance and then each rule, in place. `purpose` is as in `judged`."""
    coded = results.coded
    species = coded.organism.codes.astype(np.intp)
    for drug, expected in zip(results.drugs, results.expected.T, strict=True):
        if expected.any():
            _replace(results, drug, np.flatnonzero(expected.take(species)), EXPECTED)
    members_of, general = {}, {drug: drug_and_use(drug)[0] for drug in results.drugs}
    for rule in expert_rules():
        drugs = [drug for drug in results.drugs if general[drug] in rule.antibiotics]
        if rule.tested == "keep":
            drugs = [drug for drug in drugs if not results.of(drug).all()]
        # With nothing to tell whose results are whose, one drug says nothing of another.
        if not drugs or (rule.tests and not coded.is_named):
            continue
        if rule.untested == "likely" and purpose == "table":
            continue
        if rule.scope not in members_of:
            members_of[rule.scope] = coded.members(rule.scope.holds)
        members = members_of[rule.scope]
        holds, known = verdict(results, rule.tests, rule.every, members)
        if not holds.any():
            continue
        chosen, others = members[holds], members[known & ~holds]
        for drug in drugs:
            if rule.tested == "replace":
                _replace(results, drug, chosen, rule.reason)
            # What is inferred of a drug need not hold at the limits for one use.
            if rule.untested and general[drug] == drug:
                _add(results, rule, drug, chosen, others, purpose)


def is_methicillin_resistant(results: Results) -> np.ndarray:
    """Mark the isolates that meet the condition of the first rule, whatever their species."""
    rule = expert_rules()[0]
    return verdict(results, rule.tests, rule.every, np.arange(results.coded.size))[0]


def verdict(
    results: Results, tests: tuple[Condition, ...], every: bool, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the members for which some tests hold, and those that had any of the tests."""
    if not tests:
        return np.ones(len(members), bool), np.ones(len(members), bool)
    holds, known = zip(*(_test(results, test, members) for test in tests), strict=True)
    return (np.all if every else np.any)(holds, axis=0), np.any(known, axis=0)


def _test(results: Results, test: Condition, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if test.result in ("+", "-"):
        found = results.coded.mechanism(test.names[0])[members]
        return found == (test.result == "+"), found >= 0
    worst = np.zeros(len(members), np.uint8)
    for drug in set(test.names).intersection(results.drugs):
        np.maximum(worst, results.of(drug)[members], out=worst)
    known = worst >= S_OR_I
    if test.result == "NS":
        return susceptibility(None)[worst] == 0, known
    return (worst & CALL == {"S": S, "R": R}[test.result]) if test.result else known, known


def _replace(results: Results, drug: str, chosen: np.ndarray, reason: str) -> None:
    row = results.of(drug)
    states = row.take(chosen)
    wrong = chosen.compress((states >= NI) & (states < R))
    if len(wrong):
        row[wrong] |= R
        results.changes.append(Change(reason, drug, wrong))


def _add(
    results: Results, rule: Rule, drug: str, chosen: np.ndarray, others: np.ndarray, purpose: str
) -> None:
    row, species = results.of(drug), results.coded.organism.codes
    gaps = chosen[row[chosen] == NONE]
    if not len(gaps):
        return
    allowed = ~results.expected[:, results.drugs.index(drug)]
    if rule.untested != "fill" and purpose == "cover":
        results.screened.setdefault(drug, np.zeros(len(row), bool))[chosen] = True
    elif rule.untested != "fill":
        # If shares a and b of the two sides were tested, their weights are off by a / b, and by
        # 1 / b once the gaps on one side are filled. That is the smaller error where a <= b * b.
        a, b = (_tested(row[side], species[side], len(allowed)) for side in (chosen, others))
        allowed &= (b >= _OTHER_SIDE) & (a <= b * b)
        if purpose == "table" and drug not in results.asked:
            allowed &= np.bincount(species[(row > NONE) & (species >= 0)], minlength=len(a)) > 0
    gaps = gaps[allowed[species[gaps]]]
    if len(gaps):
        # The call stands under the guideline of the result that it follows from.
        names = rule.tests[0].names if rule.tests else ()
        sources = [results.of(name)[gaps] for name in names if name in results.drugs]
        source = np.max(sources, axis=0) if sources else np.uint8(0)
        call = source & CALL if rule.call == "same" else {"S": S, "R": R}[rule.call]
        row[gaps] = call | source & (STATED | EXPOSURE) | INFERRED
        results.changes.append(Change(rule.reason, drug, gaps, rule.untested))


def _tested(states: np.ndarray, species: np.ndarray, size: int) -> np.ndarray:
    """Return the share of each species that has a result; 1 where it has no isolate."""
    missing = np.bincount(species[states == NONE], minlength=size)
    return 1 - missing / np.maximum(np.bincount(species, minlength=size), 1)


def _note(results: Results) -> None:
    for verb, added in (("changed {:,} calls to R", False), ("added {:,} calls", True)):
        counts: Counter[str] = Counter()
        common = set()
        for change in results.changes:
            if bool(change.untested) == added:
                counts[change.reason] += len(change.isolates)
                if change.reason not in common and _is_common(results.coded, change.isolates):
                    common.add(change.reason)
        named = [f"{why} ({n:,})" for why, n in counts.most_common() if why in common]
        if counts:
            selective = any(change.untested in ("cascade", "likely") for change in results.changes)
            note = f"Expert rules {verb.format(counts.total())}"
            note += ", some where testing was selective" * (added and selective)
            note += f": {'; '.join(named)}." if named else "."
            loud = selective or not added
            (results.coded.notes.add if loud else results.coded.notes.append)(note)


def _is_common(coded: Coded, isolates: np.ndarray) -> bool:
    patients = coded.patient[isolates]
    nameless = patients < 0
    return bool(nameless.sum() + len(pd.unique(patients[~nameless])) >= _FEWEST_NAMED)


def _reasons(results: Results) -> tuple[np.ndarray, list[str]]:
    """Return, for each cell of the grid, the last rule's position among some reasons, or -1."""
    texts = list(dict.fromkeys(change.reason for change in results.changes))
    codes = np.full(results.grid.shape, -1, np.int8)
    for reason, drug, isolates, _ in results.changes:
        codes[results.drugs.index(drug), isolates] = texts.index(reason)
    return codes, texts


def _columns(states: np.ndarray, why: np.ndarray, reasons: list[str]) -> pd.DataFrame:
    """Write states out as the columns that they were read from."""
    names = [NAMES.get(call) for call in _STEPS]
    calls = [-1 if not n else sir.CALLS.index("NI" if n in sir.BETWEEN else n) for n in names]
    columns = {
        "sir": pd.Categorical.from_codes(np.array(calls, np.int8)[states // NI], sir.CALLS),
        "reason": relabelled(why, reasons),
        "between": relabelled(states // NI, [n if n in sir.BETWEEN else None for n in names]),
    }
    if (states & CAVEAT).any():
        caveats = [None, breakpoints.ACQUIRED_ONLY, None, breakpoints.NOT_ALONE]
        columns["caveat"] = relabelled((states & (CAVEAT | NOT_ALONE)) // CAVEAT, caveats)
    return pd.DataFrame(columns)
