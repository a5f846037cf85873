"""From a call to a study: its rows, its guard against leaks, its recipe and its splits."""

from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, listed
from amrstats.errors import InputError
from amrstats.models.formula import Term, columns_of, parse
from amrstats.proportions.inputs import as_names
from amrstats.readers.identifiers import without_placeholders
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.sir import INTERMEDIATE
from amrstats.risk.data.cohort import (
    Cohort,
    Roles,
    TooFewError,
    check_enough,
    cohort_of,
    with_outcome,
)
from amrstats.risk.data.columns import has_vocabulary
from amrstats.risk.data.names import Name, is_identifier, is_personal, is_unit, read_name, words_of
from amrstats.risk.data.patients import values_of
from amrstats.risk.data.predictors import Predictors, Raw
from amrstats.risk.data.results import REPORTED, is_long
from amrstats.risk.fit.encoding import varies
from amrstats.risk.fit.training import Recipe
from amrstats.risk.fit.validation import Plan
from amrstats.risk.guard.leaks import PLACES, Guard, panel_columns
from amrstats.tables.labels import label_codes
from amrstats.tables.notes import SIMULATED, Notes, is_simulated

_LEAST_UNITS = 10
_ROLES = ("groups", "time", "allow", "intermediate")
OF_RECIPE = [field.name for field in fields(Recipe) if field.init and field.name != "start"]


class Study(NamedTuple):
    """All that is settled and checked before the first fit."""

    roles: Roles
    predictors: Predictors
    cohort: Cohort
    recipe: Recipe
    plan: Plan
    patients: dict[Any, set[str]]
    notes: Notes

    @classmethod
    def of(
        cls,
        formula: str,
        data: pd.DataFrame,
        *,
        folds: int | str = 5,
        repeats: int = 1,
        site: Any = None,
        **options: Any,
    ) -> "Study":
        """Take the options of `risk_model`. `site` names places that are to be compared."""
        parts = {name: options.pop(name) for name in _ROLES if name in options}
        for name in options:
            check_choice("option", name, [*_ROLES, "folds", "repeats", "n_jobs", *OF_RECIPE])
        recipe, notes = Recipe(**options), Notes()
        if folds == "each":
            site, *parts["groups"] = as_names("groups=", parts.get("groups")) or [""]
            if not site or is_personal(site) or parts.get("time") is not None or repeats != 1:
                raise InputError(
                    "Leaving out one site at a time needs a column of sites as the groups, and no "
                    "times or repeats.",
                    'Write folds="each", groups="hospital".',
                    code="folds",
                )
        roles, predictors, cohort, patients = prepare(formula, data, notes, site=site, **parts)
        if allow := parts.get("allow"):
            notes.append(f"The guard against leaks was lifted for {allow!r}.")
        if roles.simulated:
            notes.append("The data are simulated.")
        if folds == "each":
            assert cohort.site is not None
            plan, roles = Plan.by_site(cohort, site), replace(roles, groups=[site, *roles.groups])
            cohort = replace(cohort, groups=cohort.site.codes.astype(np.intp), site=None)
            check_enough(cohort, roles, notes)
        else:
            plan = Plan.of(cohort, roles, folds, repeats, recipe.seed)  # type: ignore[arg-type]
        return cls(roles, predictors, cohort, recipe, plan, patients, notes)


def prepare(
    formula: str,
    data: pd.DataFrame,
    notes: Notes,
    *,
    groups: Any = None,
    time: Any = None,
    allow: Any = None,
    intermediate: str | None = None,
    site: Any = None,
) -> tuple[Roles, Predictors, Cohort, dict[Any, set[str]]]:
    """Read the formula and the data, and refuse leaks."""
    check_choice("intermediate", intermediate, (*INTERMEDIATE, "separate", None))
    groups, allow = as_names("groups=", groups), as_names("allow=", allow)
    check_columns(data, *groups, *allow, *(name for name in (time, site) if name is not None))
    if not data.columns.is_unique:
        check_columns(data, *data.columns[data.columns.duplicated()])
    stated = "guideline" in data or data.attrs.get("guideline")
    intermediate = intermediate or ("guideline" if stated else "susceptible")
    shared = [name for name in shared_units(data) if name not in groups + allow]
    if not groups and not shared:
        shared = [name for name in _other_identifier(data) if name not in allow]
    reserved = [*groups, time, site, SIMULATED, *({"patient"} & set(shared))]
    reserved += REPORTED * is_long(data)
    parsed = parse(formula, data.columns, reserved)
    if len(parsed.response) != 1 or parsed.random or parsed.offsets:
        raise InputError(
            'A risk model takes one row per isolate and a formula like "resistant ~ age + ward", '
            "without cbind(), offset() or (1 | group). To hold groups out, use groups=."
        )
    sources = columns_of(parsed.response[0])
    if not sources:
        raise InputError("The left side of the formula must name the column of results.")
    outcome = _outcome_name(sources[0], data)
    panel = [name for name in panel_columns(data, outcome) if name not in sources + allow]
    terms, aside = [term for term in parsed.terms if term], []
    if panel:
        offered = _columns(terms)
        terms = [term for term in parse(formula, data.columns, reserved + panel).terms if term]
        used = _columns(terms)
        if aside := [name for name in panel if name in offered - used]:
            notes.add(
                f"The dot leaves out {listed(aside)}: the laboratory reports these with the "
                "outcome. Name one in the formula if it is known earlier."
            )
        if named := [name for name in panel if name in used]:
            notes.add(f"The scores hold only once {listed(named)} has been reported.")
    if SIMULATED in _columns(terms):
        raise InputError(f"{SIMULATED!r} marks invented rows. Take it out of the formula.")
    if not terms:
        raise InputError("The formula has no predictors. Add some, or use prevalence().")
    roles = Roles(
        formula, parsed.response[0], intermediate, groups + shared, time, is_simulated(data)
    )
    data = with_outcome(roles, data, notes)
    predictors = Predictors.learn(terms, data)
    for term in predictors.terms:
        plain = not (term.factors or term.columns[0] in predictors.state.get("sets", ()))
        if term.kind == "label" and plain and not has_vocabulary(term.name):
            label_codes(data[term.columns[0]], notes, sort=False)  # notes the spellings merged
    cohort = cohort_of(roles, predictors.read(data, notes=notes), data, notes, site)
    check_enough(cohort, roles, notes)
    if not varies(cohort.raw):
        raise TooFewError(
            "No predictor varies among the rows with a result. Add other columns.", code="constant"
        )
    guard = Guard(data, cohort.y, outcome, allow)
    # Unless both drugs are known, one of these may be the outcome's own test.
    guard.columns([name for name in aside if not (outcome.drug and read_name(name).drug)], Notes())
    if own := [name for name in sources if name in predictors.columns and name not in allow]:
        raise InputError(f"The outcome is computed from {listed(own)}. Take it out of the terms.")
    # A spline or a product can blur a leak, so the columns inside it are judged too.
    guard.columns({c: None for t in predictors.terms if t.factors for c in t.columns}, notes)
    guard.terms(predictors, cohort.raw, notes)
    if cohort.groups is None and (copies := _copies(cohort.raw, predictors.term_of)) is not None:
        cohort = replace(cohort, groups=copies)
        notes.add(
            f"{len(copies) - copies.max() - 1:,} row(s) repeat another's measurements exactly. "
            "Such rows stay on one side of every split."
        )
    if shared:
        notes.add(f"Rows that share a value of {listed(shared)} stay on one side of every split.")
    return roles, predictors, cohort, roles.patients(data)


def shared_units(data: pd.DataFrame) -> list[Any]:
    """Find the columns, or index levels, that name patients or isolates with several rows."""
    names = [n for n in dict.fromkeys([*data.columns, *data.index.names]) if len(str(n)) < 30]
    found = {name: values_of(data, name).dropna() for name in names if is_unit(name)}
    return [name for name, ids in found.items() if _LEAST_UNITS <= ids.nunique() < len(ids)]


def _other_identifier(data: pd.DataFrame) -> list[Any]:
    """Find the column like `ID` or `strain` that has the fewest values, but as many as patients."""
    names = [n for n in dict.fromkeys([*data.columns, *data.index.names]) if len(str(n)) < 30]
    counts = {}
    for name in filter(is_identifier, names):
        ids = without_placeholders(values_of(data, name)).dropna()
        if max(20, len(ids) / 20) <= ids.nunique() < len(ids) and not PLACES & set(words_of(name)):
            counts[name] = ids.nunique()
    return sorted(counts, key=counts.__getitem__)[:1]


def _copies(raw: Raw, term_of: np.ndarray) -> np.ndarray | None:
    """Number the distinct rows, if many are repeated although finely measured.

    Repeats of one patient, or rows oversampled beforehand, would otherwise be learnt by heart.
    """
    ordered = np.sort(raw.numbers[:: len(raw.numbers) // 500 + 1], axis=0)
    if len(set(term_of[(ordered[1:] > ordered[:-1]).sum(axis=0) >= 20])) < 3:
        return None
    levels = [codes for codes, _ in raw.labels.values()]
    table = pd.DataFrame(np.column_stack([raw.numbers, *levels]))
    codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    return codes if codes.max() < 0.95 * len(codes) else None


def _columns(terms: list[Term]) -> set[Any]:
    return set(columns_of(*(factor for term in terms for factor in term)))


def _outcome_name(column: Any, data: pd.DataFrame) -> Name:
    name = read_name(column)
    if name.drug is None and "antibiotic" in data and data["antibiotic"].nunique() == 1:
        return Name(antibiotic_name(str(data["antibiotic"].dropna().iloc[0])), (), True, False)
    return name
