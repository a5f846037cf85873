"""WISCA: the share of infections that a regimen covers, before the organism is known.

    cover = sum over species s of w_s c_s,      w ~ Dirichlet(1 + isolates of each species)

For one drug, c_s ~ Beta(1/2 + covered, 1/2 + not covered) (Bielicki 2016). For several,

    c_s = 1 - product over drugs k of (1 - p_k),

where p_k is the share that drug k covers of the isolates that all drugs before it failed. So
no two rates are multiplied as if independent, and a second drug that was tested only where the
first failed counts rightly. With complete results this is the same Beta.

Where a one-sided rule speaks for some isolates, as ceftriaxone S does for meropenem, they form a
stratum of their own, so that their calls say nothing of the others.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from amrstats.checks import check_level, check_whole, listed
from amrstats.errors import InputError
from amrstats.lab.calls.results import (
    NONE,
    NOT_ALONE,
    Results,
    susceptibility,
    too_many_open,
    unsettled,
)
from amrstats.lab.calls.rules import drug_names, judged
from amrstats.lab.coded import By
from amrstats.lab.selection.first import select
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import MIXED
from amrstats.tables.labels import combinations
from amrstats.tables.notes import inherit

Regimen = str | Sequence[str]
PRIOR = 0.5  # Jeffreys'
COLUMNS = (
    *("regimen", "estimate", "lower", "upper", "isolates", "known"),
    *("difference", "difference_lower", "difference_upper", "p_best", "bracketed"),
)
_MOST_DRAWS = 1_000_000
# Above this share of isolates, a caution is given.
_NOTABLE = 0.05


def wisca(
    isolates: pd.DataFrame,
    regimens: Regimen | Sequence[Regimen] | Mapping[str, Regimen],
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str | None = None,
    rules: bool = True,
    draws: int = 4000,
    level: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate the share of infections that each regimen covers, before the organism is known.

    This is the weighted-incidence syndromic combination antibiogram. Each pathogen counts by
    how often it occurs, tested or not. A combination covers an isolate if any of its drugs is
    active. Expected resistance counts as R. A call by one of EUCAST's limits in brackets is cover
    only beside another drug, and a urinary drug does not cover blood. Where a species is never
    tested against one drug of a combination, the others alone count.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`.
    regimens : list or dict
        Each a drug, drugs joined by "+", or a list of drugs. A dict gives them names.
    by : str or list of str, optional
        The syndrome, such as "specimen".
    rule, intermediate, rules
        As in `antibiogram`.
    draws : int, default 4000
    level : float, default 0.95
    seed : int, default 0

    Returns
    -------
    pandas.DataFrame
        by.., regimen, estimate, lower, upper (the posterior mean and interval), isolates, known
        (those whose results settle it); the difference from the group's best regimen with its
        interval; p_best, the chance of being the best; and bracketed, the isolates for which the
        only active drug has a limit in brackets.

    Examples
    --------
    >>> blood = amr.datasets.example_isolates().query("specimen == 'Blood'")
    >>> cover = amr.wisca(blood, ["ceftriaxone", "ceftriaxone + vancomycin"])
    >>> bool(cover["estimate"].is_monotonic_increasing)
    True
    """
    answers = susceptibility(intermediate)
    check_whole("draws", draws, 100)
    if draws > _MOST_DRAWS:
        raise InputError(f"draws={draws:,} is over the limit of {_MOST_DRAWS:,}.")
    check_level(level)
    named = _named(regimens)
    asked = tuple(drug for drugs in named.values() for drug in drugs)
    results = judged(isolates, rules=rules, more_drugs=asked, purpose="cover")
    coded = results.coded
    _check_drugs(results, named)
    group, labels = coded.groups(by, COLUMNS)
    kept = select(coded, rule, group, tested=results.has_results)
    kept &= coded.notes.leave_out(kept & (coded.organism == MIXED), "mixed cultures")
    if not kept.any():
        raise InputError(" ".join(["No isolates are left to count.", *coded.notes]))
    sites = {drug: results.unsuitable(drug).notna() for drug in asked}
    if misplaced := [drug for drug, marked in sites.items() if marked[kept].any()]:
        coded.notes.add(
            f"Some specimens are from sites that {listed(misplaced)} cannot treat, such as blood "
            "for a urinary drug. Their isolates count as not covered by it."
        )
    rng = np.random.default_rng(seed)
    tails = [(1 - level) / 2, (1 + level) / 2]
    tables, guessed, barred = [], set(), set()
    for number, members in pd.Series(np.flatnonzero(kept)).groupby(group[kept]):
        species = np.unique(coded.organism.codes[members], return_inverse=True)[1]
        weights = rng.dirichlet(1 + np.bincount(species), draws)
        chains = [
            _Chain(results, drugs, members.to_numpy(), answers, sites) for drugs in named.values()
        ]
        coverage = np.array([chain.draw(weights, species, rng) for chain in chains])
        for name, chain in zip(named, chains, strict=True):
            guessed |= {name} if chain.guessed > _NOTABLE * len(members) else set()
            barred |= {name} if chain.barred else set()
        gap = coverage - coverage[coverage.mean(axis=1).argmax()]
        values = [
            *(list(named), coverage.mean(axis=1), *np.quantile(coverage, tails, axis=1)),
            *(len(members), [chain.known for chain in chains]),
            *(gap.mean(axis=1), *np.quantile(gap, tails, axis=1)),
            np.bincount(coverage.argmax(axis=0), minlength=len(named)) / draws,
            [chain.bracketed for chain in chains],
        ]
        tables.append(pd.DataFrame(dict(zip(COLUMNS, values, strict=True)), [number] * len(named)))
    if guessed:
        coded.notes.add(
            f"For {listed(sorted(guessed))}, over {_NOTABLE:.0%} of isolates have no result, and "
            "nor has any like them. Their cover is only the prior's: anything from none to all."
        )
    if barred:
        coded.notes.add(
            f"For {listed(sorted(barred))}, some isolates are susceptible only by a limit in "
            "brackets, which is not for a drug used alone. They count as not covered."
        )
    counts = results.tally(kept, group)
    if intermediate is None and (caution := counts.unstated_caution(asked)):
        coded.notes.add(caution)
    table = labels.join(pd.concat(tables), how="inner").reset_index(drop=True)
    table.attrs["intermediate"] = counts.reading(intermediate)
    return inherit(table, coded.table, notes=coded.notes)


class _Chain:
    """A regimen's drugs against some isolates, each drug tried on those that the others failed."""

    def __init__(
        self,
        results: Results,
        drugs: list[str],
        members: np.ndarray,
        answers: np.ndarray,
        sites: dict[str, np.ndarray],
    ) -> None:
        organism = results.coded.organism.codes[members]
        places = [results.drugs.index(drug) for drug in drugs]
        states = np.column_stack([results.grid[place, members] for place in places])
        misplaced = np.column_stack([sites[drug][members] for drug in drugs])
        useless = results.expected[:, places][organism] | misplaced
        answer = np.where(useless, 0, answers[states])
        in_brackets = (answer == 1) & (states & NOT_ALONE > 0)
        self.bracketed = int((in_brackets.any(1) & ~((answer == 1) & ~in_brackets).any(1)).sum())
        alone = (~useless).sum(axis=1, keepdims=True) == 1
        self.barred = bool((in_brackets & alone).any())
        answer[in_brackets & alone] = 0
        self.known = int(((answer == 1).any(axis=1) | (answer == 0).all(axis=1)).sum())

        screened = [results.screened[drug][members] for drug in drugs if drug in results.screened]
        stratum, self.first = combinations([organism, *screened, *misplaced.T])
        self.sizes = np.bincount(stratum)

        def count(marked: np.ndarray) -> np.ndarray:
            return np.bincount(stratum, marked, len(self.sizes))

        # In each stratum the drug tested most comes first, and those of no use come last.
        tested = np.column_stack([count(column) for column in (states > NONE).T])
        tested[useless[self.first]] = -1
        order = np.argsort(-tested, axis=1, kind="stable")[stratum]
        answer, states = (np.take_along_axis(x, order, 1) for x in (answer, states))
        self.usable = np.maximum((tested > 0).sum(axis=1), (tested == 0).any(axis=1))
        self.steps, failed = [], np.ones(len(members), bool)
        for k, (own, state) in enumerate(zip(answer.T, states.T, strict=True)):
            marks = (own == 1, own == 0, *(mark[state] for mark in unsettled(answers)))
            self.steps.append([count(failed & mark) * (k < self.usable) for mark in marks])
            failed &= own == 0
        covered, not_covered = self.steps[0][:2]
        self.blind = (covered + not_covered == 0) & (self.usable > 0)
        self.guessed = self.sizes[self.blind].sum()

    def draw(
        self, weights: np.ndarray, species: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return draws of the cover, given draws of the species' weights."""
        own, shape = species[self.first], (len(weights), len(self.sizes))
        within = rng.gamma(self.sizes, size=shape)
        within /= np.add.reduceat(within, np.flatnonzero(np.diff(own, prepend=-1)), axis=1)[:, own]
        # A species has one prior, which its strata share, and then its drugs.
        prior = PRIOR * np.where(self.blind, 1, self.sizes / np.bincount(species)[own])
        each, missed = prior / np.maximum(self.usable, 1), np.ones(shape)
        for k, (covered, failed, open_, leaning) in enumerate(self.steps):
            later = np.maximum(self.usable - 1 - k, 0)
            share = rng.beta(each + covered, prior + later * each + failed, shape)
            doubtful = too_many_open(covered + failed, open_, leaning)
            if doubtful.any():
                part = doubtful * open_ / np.maximum(covered + failed + open_, 1)
                share += part * (rng.beta(PRIOR, PRIOR, shape) - share)
            # A later drug that no failure was tested against adds nothing that we know of.
            untried = (k > 0) & (covered + failed + open_ == 0) & (self.steps[k - 1][1] > 0)
            missed *= 1 - share * ((k < self.usable) & ~untried)
        return (weights[:, own] * within * (1 - missed)).sum(axis=1)


def _named(regimens: object) -> dict[str, list[str]]:
    def drugs(regimen: object) -> list[str]:
        if isinstance(regimen, str):
            whole = antibiotic_name(regimen)
            regimen = [regimen] if whole else re.split(r"\s*\+\s*", regimen.strip())
        if not isinstance(regimen, Sequence | set) or not regimen:
            raise InputError(f"A regimen is a drug or a list of drugs, not {regimen!r}.")
        names = drug_names(regimen)
        return list(dict.fromkeys(sorted(names) if isinstance(regimen, set) else names))

    if isinstance(regimens, Mapping):
        named = {str(name): drugs(regimen) for name, regimen in regimens.items()}
    else:
        several = regimens if pd.api.types.is_list_like(regimens) else [regimens]
        named = {" + ".join(own): own for own in map(drugs, several)}  # type: ignore[call-overload]
    if not named:
        raise InputError("Give at least one regimen, such as ['ampicillin + gentamicin'].")
    return named


def _check_drugs(results: Results, named: dict[str, list[str]]) -> None:
    for drugs in named.values():
        results.require(drugs)
        if len(drugs) > 1 and not results.coded.is_named:
            raise InputError(
                "A combination needs a column 'isolate', to tell whose results are whose."
            )
