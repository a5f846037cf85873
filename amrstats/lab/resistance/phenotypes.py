"""Phenotypes of each isolate: MRSA and its like, multidrug resistance, and WHO's priorities.

For one isolate, only results that were measured count: a call that a rule added proves nothing.
A share counts those calls too, or a drug that is tested only after another fails would look worse
than it is.

After Magiorakos (2012), an isolate is MDR if it is not susceptible to some agent in three or more
categories, or is MRSA; XDR if that holds for all but two categories; and PDR if it holds for every
agent. Agents that the species resists by nature are taken off the list.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_level, listed
from amrstats.errors import Message
from amrstats.lab.calls.results import INFERRED, NI, STATES, Results, susceptibility
from amrstats.lab.calls.rules import judged
from amrstats.lab.coded import By
from amrstats.lab.selection.first import select
from amrstats.numerics.shares.intervals import exact_interval, share
from amrstats.reference.expected import expected_resistance
from amrstats.reference.phenotypes import (
    Definition,
    mdr_categories,
    named_phenotypes,
    priority_list,
)
from amrstats.tables.labels import relabelled
from amrstats.tables.notes import inherit

LEVELS = ("unknown", "no", "MDR", "XDR", "PDR")
MDR_CATEGORIES, XDR_SPARED = 3, 2
# The paper does not say how much testing shows that an isolate is not MDR. We ask for this many
# susceptible categories, and one more for each that is not.
SUSCEPTIBLE_CATEGORIES = 4
_NO_RESULT = -2
_PRIORITY_COLUMNS = ("priority", "pathogen", "resistance", "isolates", "tested", "resistant")


def phenotypes(
    isolates: pd.DataFrame,
    *,
    intermediate: str | None = None,
    rules: bool = True,
    inferred: bool = False,
) -> pd.DataFrame:
    """Give each isolate its phenotypes. Too few drugs tested is unknown, and never no.

    Every isolate gets a row. To take shares, pass the table through `first_isolates` and give
    ``inferred=True``.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`.
    intermediate, rules
        As in `antibiogram`. With no guideline stated, only R is resistant, but I is still not
        susceptible for `mdr`.
    inferred : bool, default False
        Let the calls that rules add decide too, as in an antibiogram; but never `mdr`.

    Returns
    -------
    pandas.DataFrame
        isolate, organism; mrsa, vre, third_generation and carbapenem (True, False, or missing
        where untested or of another organism); mdr ("no", "MDR", "XDR", "PDR" or "unknown", and
        missing where Magiorakos (2012) does not cover the organism), with categories_tested and
        categories_resistant; priority, on WHO's list of 2024; then patient, date and the like.

    Examples
    --------
    >>> rows = pd.DataFrame({"isolate": [1, 2], "organism": "sau", "antibiotic": ["FOX", "VAN"],
    ...                      "sir": ["R", "S"]})
    >>> amr.phenotypes(rows)[["mrsa", "mdr", "priority"]]
       mrsa      mdr priority
    0  True      MDR     high
    1  <NA>  unknown      NaN
    """
    results = judged(isolates, rules=rules)
    coded, answers = results.coded, susceptibility(intermediate, unstated="susceptible")
    answers = answers if inferred else _measured(answers)
    found = {name: _has(results, own, answers)[1] for name, own in named_phenotypes().items()}
    if not inferred and (biased := _in_cascades(results, found)):
        cause = (
            f"The drugs that decide {listed(biased)} were tested mostly where others had failed, "
            "so a share of the known isolates would mislead."
        )
        coded.notes.add(Message(cause, "For shares, give inferred=True.", code="inferred"))
    priorities = list(priority_list().items())
    place = np.full(coded.size, -1)
    for number, (_, definitions) in reversed(list(enumerate(priorities))):
        place[_has(results, definitions, answers)[1] == 1] = number
    if intermediate is None:
        everyone = results.tally(coded.organism.codes >= 0, np.zeros(coded.size, int))
        if caution := everyone.unstated_caution(results.drugs):
            coded.notes.add(caution)
    columns = (
        {name: pd.arrays.BooleanArray(own == 1, own < 0) for name, own in found.items()}
        | _multidrug(results, _measured(susceptibility(intermediate)), found["mrsa"])
        | {"priority": relabelled(place, [key[0] for key, _ in priorities])}
    )
    table = coded.described({name: own[coded.grew] for name, own in columns.items()})
    return inherit(table, coded.table, notes=coded.notes)


def priority_pathogens(
    isolates: pd.DataFrame,
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str | None = None,
    rules: bool = True,
    level: float = 0.95,
) -> pd.DataFrame:
    """Give the share resistant for each entry of WHO's 2024 list of priority bacteria.

    The arguments are `antibiogram`'s. Entries with no isolate are left out. As in an antibiogram,
    `tested` includes the isolates whose call follows from a rule.

    Returns
    -------
    pandas.DataFrame
        by.., priority, pathogen, resistance, isolates, tested, resistant, and the share with its
        exact interval: estimate, lower and upper. Small groups are not hidden.

    Examples
    --------
    >>> found = amr.priority_pathogens(amr.datasets.example_isolates())
    >>> found.iloc[0, :3].tolist()
    ['critical', 'Acinetobacter baumannii', 'carbapenems']
    """
    check_level(level)
    results = judged(isolates, rules=rules)
    coded, answers = results.coded, susceptibility(intermediate, unstated="susceptible")
    group, labels = coded.groups(by, (*_PRIORITY_COLUMNS, "estimate", "lower", "upper"))
    kept = select(coded, rule, group, tested=results.has_results)
    parts = []
    for key, definitions in priority_list().items():
        within, own = _has(results, definitions, answers)
        counts = [
            np.bincount(group[kept & x], minlength=len(labels))
            for x in (within, own >= 0, own == 1)
        ]
        parts.append(labels.assign(**dict(zip(_PRIORITY_COLUMNS, [*key, *counts], strict=True))))
    table = pd.concat(parts).query("isolates > 0").sort_index(kind="stable", ignore_index=True)
    resistant, tested = table["resistant"].to_numpy(), table["tested"].to_numpy()
    table["estimate"] = share(resistant, tested)
    table["lower"], table["upper"] = exact_interval(resistant, tested, level)
    return inherit(table, coded.table, notes=coded.notes)


def _measured(answers: np.ndarray) -> np.ndarray:
    return np.where(STATES & INFERRED > 0, _NO_RESULT, answers)


def _in_cascades(results: Results, found: dict[str, np.ndarray]) -> list[str]:
    """Name the phenotypes that are unknown for some isolates only because a first drug worked."""
    return [
        name
        for name, definitions in named_phenotypes().items()
        if any(
            change.untested == "cascade"
            and any(change.drug in own.antibiotics for own in definitions)
            and (found[name][change.isolates] < 0).any()
            for change in results.changes
        )
    ]


def _resists(
    results: Results, drugs: Collection[str], members: np.ndarray, answers: np.ndarray
) -> np.ndarray:
    """Return 1 for each member that resists any of the drugs, 0 if none, and -1 if unknown."""
    # An open result may be the resistant one, so it outweighs a susceptible one beside it.
    weights = np.select(
        [(STATES < NI) | (answers == _NO_RESULT), answers == 1, answers < 0], [0, 1, 2], 3
    )
    species, worst = results.coded.organism.codes[members], np.zeros(len(members), np.int8)
    for place, drug in enumerate(results.drugs):
        if drug in drugs:
            own = weights.astype(np.int8).take(results.grid[place].take(members))
            np.maximum(worst, own * ~results.expected[:, place].take(species), out=worst)
    return np.array([-1, 0, -1, 1], np.int8).take(worst)


def _has(
    results: Results, definitions: list[Definition], answers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the isolates that could have a phenotype, and give 1, 0 or -1 for whether each does."""
    coded = results.coded
    within, found = np.zeros(coded.size, bool), np.full(coded.size, -1, np.int8)
    for scope, drugs, test in definitions:
        members = coded.members(scope.holds)
        within[members], found[members] = True, _resists(results, drugs, members, answers)
        if test:
            found[members] = np.maximum(found[members], coded.mechanism(test)[members])
    return within, found


def _multidrug(results: Results, answers: np.ndarray, mrsa: np.ndarray) -> dict[str, Any]:
    coded = results.coded
    categories, tested, resistant, agents_left = np.zeros((4, coded.size), np.int8)
    for scope, agents in mdr_categories():
        members = coded.members(scope.holds)
        species = coded.organism.codes[members]
        natural = [expected_resistance(name) for name in coded.organism.categories]
        counted = np.array([[not agent <= own for own in natural] for agent in agents], bool)[
            :, species
        ]
        each = np.array([_resists(results, agent, members, answers) for agent in agents])
        categories[members] += counted.any(axis=0)
        tested[members] += each.max(axis=0) >= 0
        resistant[members] += each.max(axis=0) == 1
        agents_left[members] += (counted & (each < 1)).sum(axis=0, dtype=np.int8)
    enough = tested - resistant >= SUSCEPTIBLE_CATEGORIES + resistant
    enough |= resistant + categories - tested < MDR_CATEGORIES
    enough &= (mrsa >= 0) | np.asarray(coded.organism != "Staphylococcus aureus")
    conditions = {
        -1: categories == 0,
        LEVELS.index("PDR"): agents_left == 0,
        LEVELS.index("XDR"): categories - resistant <= XDR_SPARED,
        LEVELS.index("MDR"): (resistant >= MDR_CATEGORIES) | (mrsa == 1),
        LEVELS.index("no"): enough,
    }
    level = np.select(list(conditions.values()), list(conditions), LEVELS.index("unknown"))
    return {
        "mdr": pd.Categorical.from_codes(level, LEVELS),
        "categories_tested": tested.astype(int),
        "categories_resistant": resistant.astype(int),
    }
