"""Which drug, or combination, is likeliest to be active."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from amrstats.checks import (
    check_choice,
    check_columns,
    check_level,
    check_whole,
    listed,
    suggestion,
)
from amrstats.errors import InputError
from amrstats.lab.antibiograms import COLUMNS, antibiogram
from amrstats.lab.coded import NI, By, Coded, R, S
from amrstats.lab.first import select
from amrstats.proportions.inputs import positions
from amrstats.reference.antibiotics import antibiotic_class, antibiotic_name
from amrstats.reference.names import as_organisms
from amrstats.reference.organisms import lineage, organism_name
from amrstats.reference.sir import INTERMEDIATE
from amrstats.tables.labels import tally

Regimen = str | Sequence[str]
_WISCA = (
    *("regimen", "estimate", "lower", "upper", "isolates", "known"),
    *("difference", "difference_lower", "difference_upper", "p_best"),
)
_MOST_DRAWS = 1_000_000


def wisca(
    isolates: pd.DataFrame,
    regimens: Regimen | Sequence[Regimen] | Mapping[str, Regimen],
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str = "susceptible",
    draws: int = 4000,
    level: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate the share of infections that each regimen covers, before the organism is known.

    This is the weighted-incidence syndromic combination antibiogram. Each pathogen counts by
    how often it occurs. A combination covers an isolate if any of its drugs is active. Expected
    resistance counts as R; otherwise only isolates with a call for every drug inform the share.
    Where a species is never tested against one drug of a combination, the others alone count.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`.
    regimens : list or dict
        Each a drug, drugs joined by "+", or a list of drugs. A dict gives them names.
    by : str or list of str, optional
        The syndrome, such as "specimen".
    rule : str or None, default "m39"
        As in `first_isolates`.
    intermediate : {"susceptible", "resistant", "drop"}
    draws : int, default 4000
    level : float, default 0.95
    seed : int, default 0

    Returns
    -------
    pandas.DataFrame
        by.., regimen, estimate, lower, upper (the posterior mean and interval), isolates, known
        (those with every call); the difference from the group's best regimen with its
        interval; and p_best, the chance of being the best.

    Examples
    --------
    >>> blood = amr.datasets.example_isolates().query("specimen == 'Blood'")
    >>> cover = amr.wisca(blood, ["gentamicin", "gentamicin + vancomycin"])
    >>> bool(cover["estimate"].is_monotonic_increasing)
    True
    """
    check_choice("intermediate", intermediate, INTERMEDIATE)
    check_whole("draws", draws, 100)
    if draws > _MOST_DRAWS:
        raise InputError(f"draws={draws:,} is over the limit of {_MOST_DRAWS:,}.")
    check_level(level)
    coded = Coded(isolates)
    named = _named(regimens, coded.calls.drugs)
    if (
        "isolate" not in isolates
        and "patient" not in isolates
        and any(len(d) > 1 for d in named.values())
    ):
        raise InputError("A combination needs a column 'isolate', to tell whose results are whose.")
    group, labels = coded.groups(by, _WISCA)
    kept = select(coded, rule, group)
    if not kept.any():
        raise InputError(" ".join(["No isolates are left to count.", *coded.notes]))
    outcomes = [_outcomes(coded, drugs, intermediate) for drugs in named.values()]
    hopeless = np.array([coded.expected(drugs).all(axis=1) for drugs in named.values()])
    rng = np.random.default_rng(seed)
    tails = [(1 - level) / 2, (1 + level) / 2]
    tables, guessed = [], set()
    for number, members in pd.Series(group[kept]).groupby(group[kept]).indices.items():
        members = np.flatnonzero(kept)[members]
        present, pathogen = np.unique(coded.organism.codes[members], return_inverse=True)
        incidence = np.bincount(pathogen)
        weights = rng.dirichlet(1 + incidence, draws)
        coverage, known = np.empty((len(named), draws)), []
        for i, (name, outcome) in enumerate(zip(named, outcomes, strict=True)):
            covered, failed = (np.bincount(pathogen, outcome[members] == k) for k in (1, 0))
            activity = rng.beta(0.5 + covered, 0.5 + failed, (draws, len(present)))
            coverage[i] = (weights * activity * ~hopeless[i, present]).sum(axis=1)
            known.append(int((covered + failed).sum()))
            if incidence[covered + failed == 0].sum() > 0.05 * len(members):
                guessed.add(name)
        gap = coverage - coverage[coverage.mean(axis=1).argmax()]
        values = [
            *(list(named), coverage.mean(axis=1), *np.quantile(coverage, tails, axis=1)),
            *(len(members), known, gap.mean(axis=1), *np.quantile(gap, tails, axis=1)),
            np.bincount(coverage.argmax(axis=0), minlength=len(named)) / draws,
        ]
        tables.append(pd.DataFrame(dict(zip(_WISCA, values, strict=True)), [number] * len(named)))
    if guessed:
        coded.note(
            f"For {listed(sorted(guessed))}, over 5% of isolates are of species never tested "
            "against its drugs. Their coverage is only the prior's.",
            loud=True,
        )
    table = labels.join(pd.concat(tables), how="inner").reset_index(drop=True)
    table.attrs = {"notes": coded.notes, "intermediate": intermediate}
    return table


def _named(regimens: object, tested: list[str]) -> dict[str, list[str]]:
    def drugs(regimen: object) -> list[str]:
        if isinstance(regimen, str):
            whole = antibiotic_name(regimen)
            regimen = [regimen] if whole else re.split(r"\s*\+\s*", regimen.strip())
        if not isinstance(regimen, Sequence | set) or not regimen:
            raise InputError(f"A regimen is a drug or a list of drugs, not {regimen!r}.")
        names = [antibiotic_name(str(drug)) or str(drug) for drug in regimen]
        for name in names:
            if name not in tested:
                raise InputError(
                    f"There are no results for {name!r}.{suggestion(name, tested)} The drugs "
                    f"are {listed(tested, 30)}."
                )
        return list(dict.fromkeys(sorted(names) if isinstance(regimen, set) else names))

    if isinstance(regimens, Mapping):
        named = {str(name): drugs(regimen) for name, regimen in regimens.items()}
    else:
        several = regimens if pd.api.types.is_list_like(regimens) else [regimens]
        named = {" + ".join(own): own for own in map(drugs, several)}  # type: ignore[call-overload]
    if not named:
        raise InputError("Give at least one regimen, such as ['ampicillin + gentamicin'].")
    return named


def _outcomes(coded: Coded, drugs: list[str], intermediate: str) -> np.ndarray:
    """Return 1 for each isolate that a regimen covers, 0 if it does not, and -1 if unknown."""
    calls = coded.calls
    activity = np.full(NI + 1, {"susceptible": 1, "resistant": 0, "drop": -1}[intermediate])
    activity[[S, R, NI]] = 1, 0, -1
    grid = np.full((coded.size, len(drugs)), -1, np.int8)
    for i, drug in enumerate(drugs):
        rows = calls.drug == calls.drugs.index(drug)
        grid[calls.isolate[rows], i] = activity[calls.call[rows]]
    species = coded.organism.codes
    expected = coded.expected(drugs)
    tested = np.column_stack([tally(species[column >= 0], len(expected)) > 0 for column in grid.T])
    # S. aureus is not tested against meropenem, but its vancomycin result still shows cover.
    passed_over = ~tested & (tested & ~expected).any(axis=1, keepdims=True)
    grid[(expected | passed_over)[species]] = 0
    return np.where(grid.min(axis=1) < 0, -1, grid.max(axis=1))


def rank_antibiotics(
    isolates: pd.DataFrame,
    organism: str,
    by: By = None,
    *,
    rule: str | None = "m39",
    intermediate: str = "susceptible",
    minimum: int = 30,
    level: float = 0.95,
) -> pd.DataFrame:
    """Rank the drugs for one organism by the share susceptible, best first.

    Drugs with fewer than `minimum` results follow the others, and those that the organism
    resists by nature come last, at 0. Neither gets a rank. The arguments are `antibiogram`'s,
    but I counts as susceptible by default.

    Returns
    -------
    pandas.DataFrame
        by.., rank, antibiotic, class, and the antibiogram's counts, shares and flags.

    Examples
    --------
    >>> best = amr.rank_antibiotics(amr.datasets.example_isolates(), "E. coli")
    >>> best["class"].iloc[0]
    'Carbapenems'
    """
    check_columns(isolates, "organism", what="isolates")
    codes, labels = positions(isolates["organism"])
    names = as_organisms(pd.Series(labels))[0]
    wanted = organism_name(str(organism)) or str(organism)
    rows = np.flatnonzero(np.append(names == wanted, False).take(codes))
    if not len(rows):
        others = names.categories.drop(wanted, errors="ignore")
        within = [name for name in others if wanted in lineage(name)]
        advice = f" Choose one of {listed(within)}." if within else suggestion(wanted, others)
        raise InputError(f"There are no isolates of {organism!r}.{advice}")
    result = antibiogram(
        isolates.iloc[rows],
        by,
        rule=rule,
        intermediate=intermediate,
        minimum=minimum,
        level=level,
    )
    table = result.table
    table.loc[table["expected"], ["estimate", "lower", "upper"]] = 0.0
    group = (~table[[*result.by, "organism"]].duplicated()).cumsum()
    order = table[["expected", "few"]].assign(group=group, a=-table["estimate"], b=-table["lower"])
    table = table.loc[order.sort_values(["group", "expected", "few", "a", "b"]).index]
    ranked = table["estimate"].mask(table["expected"] | table["few"]).groupby(group)
    table["rank"] = ranked.rank(method="min", ascending=False).astype("Int64")
    table["class"] = table["antibiotic"].map(antibiotic_class)
    table = table[[*result.by, "rank", "antibiotic", "class", *COLUMNS[2:]]].reset_index(drop=True)
    table.attrs = {"notes": result.notes, "intermediate": intermediate}
    return table
