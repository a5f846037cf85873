"""`risk_models`: training a model for each drug."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns
from amrstats.errors import InputError, quietly
from amrstats.models.formula import columns_of, parse, quoted
from amrstats.proportions.inputs import as_names
from amrstats.reference.organisms import organism_name
from amrstats.reference.phenotypes import who_priority
from amrstats.reference.sir import INTERMEDIATE
from amrstats.risk.data.cohort import MIN_OF_EACH, TooFewError
from amrstats.risk.data.predictors import Predictors
from amrstats.risk.data.results import (
    Panel,
    organism_column,
    organisms_of,
    panel_of,
)
from amrstats.risk.drug_risk import MIN_TESTED
from amrstats.risk.fit.mix import OrganismMix
from amrstats.risk.fit.study import OF_RECIPE, Study
from amrstats.risk.fit.training import Recipe
from amrstats.risk.model import RiskModel, build
from amrstats.risk.ranking import RiskModels, Training
from amrstats.tables.notes import SIMULATED, Notes, inherit

_TIERS = ["critical", "high", "medium"]
_CELLS_AT_ONCE = 100_000_000


def risk_models(
    formula: str,
    isolates: pd.DataFrame,
    *,
    drugs: str | list[str] | None = None,
    organism: str | None = None,
    intermediate: str | None = None,
    rules: bool = True,
    priority: bool | str | list[str] = False,
    **options: Any,
) -> RiskModels:
    """Train and validate one risk model per drug.

    Parameters
    ----------
    formula : str
        The predictors alone, such as "~ organism + age + ward".
    isolates : pandas.DataFrame
        As from `read_isolates`, or with a column of results per drug.
    drugs : str or list of str, optional
        The drugs, or their columns. By default, all that are found.
    organism : str, optional
        The organism, for expected resistance, if no column names it.
    intermediate : {"susceptible", "resistant", "drop", "separate"}, optional
        How I counts. By default as a column `guideline` says, or else as susceptible.
        "separate" models three classes.
    rules : bool, default True
        Apply the expert rules of `apply_rules`.
    priority : bool, str or list of str, default False
        Keep only the species of WHO's 2024 list of priority pathogens, or of some of its tiers:
        "critical", "high" and "medium".
    **options
        As for `risk_model`.

    Returns
    -------
    RiskModels
        A drug with too few of either outcome for a model gets its prevalence.

    Examples
    --------
    >>> isolates = amr.datasets.example_isolates()
    >>> models = amr.risk_models("~ organism + age", isolates, drugs="AMP", learner="logistic")
    >>> models.rank({"organism": "K. pneumoniae", "age": 70})["basis"].tolist()
    ['expected resistance']
    """
    check_columns(isolates)
    check_choice("intermediate", intermediate, (*INTERMEDIATE, "separate", None))
    left, tilde, right = str(formula).partition("~")
    if not tilde or left.strip() not in ("", "sir", "resistant"):
        raise InputError(
            'Give the predictors alone, as in "~ age + ward"; each drug is an outcome.'
        )
    if organism is not None and not (organism := organism_name(organism)):
        raise InputError('organism= is not a known organism. Write it as in "Escherichia coli".')
    if priority:
        isolates = _of_priority(isolates, priority, organism)
    panel = panel_of(isolates, drugs, intermediate, organism, rules)
    if (counts := panel.counts()).empty:
        raise InputError("No result settles whether an isolate is resistant.")
    notes, terms = Notes(panel.notes), _without(right, panel.reported, panel.rows)
    told = organism_column(panel.rows) in _columns_in(terms, panel.rows)
    recipe = Recipe(**{name: options[name] for name in OF_RECIPE if name in options})
    recipe.say_if_unsavable(notes)
    models = _trained(panel, terms, told, options, notes)
    remarks: dict[str, list[str]] = {}
    for drug, model in models.items():
        for note in model.validation.notes:
            remarks.setdefault(note, []).append(drug)
    for note, among in remarks.items():
        notes.append(note if len(among) == len(models) else f"{', '.join(among)}: {note}")
    mix, species = None, set(panel.organisms)
    if len(species - {""}) > 1:
        predictors = _before_the_organism(terms, panel.rows, models)
        mix = OrganismMix.learn(predictors, predictors.read(panel.rows), panel.organisms)
    organism = organism or (None if mix else max(species) or None)
    training = Training(panel, recipe)
    return RiskModels(models, counts, organism, list(notes), mix, panel.reading, told, training)


def _of_priority(isolates: pd.DataFrame, priority: Any, organism: str | None) -> pd.DataFrame:
    tiers = _TIERS if priority is True else as_names("priority=", priority)
    for tier in tiers:
        check_choice("priority", tier, _TIERS)
    names = organisms_of(isolates, organism)
    others = [name for name in names.categories if who_priority(name) not in tiers]
    wanted = f"of a species of {' or '.join(tiers)} priority to WHO"
    if (left_out := names.isin(others)).all():
        raise InputError(f"No isolate is {wanted}.")
    note = f"Kept the {np.sum(~left_out):,} of {len(names):,} rows that are {wanted}."
    return inherit(isolates[~left_out], isolates, notes=[note])


def _study(
    panel: Panel, drug: str, known: np.ndarray, terms: str, options: dict[str, Any], notes: Notes
) -> Study:
    # The outcome is named for its drug, so that the guard knows that drug's MIC.
    outcome, results = (
        f"{drug} result",
        (panel.calls if panel.separate else panel.resistant)[drug][known],
    )
    intermediate = "susceptible"
    if panel.separate:
        if min(results.isin(calls).sum() for calls in (["S"], ["I", "SDD"])) >= MIN_OF_EACH:
            intermediate = "separate"
        else:
            notes.append(
                f"{drug} has too few of S or I to model, so I is a fixed share of the two."
            )
    data = panel.rows[known].assign(**{outcome: results.to_numpy()})
    with quietly():
        return Study.of(f"{quoted(outcome)} ~ {terms}", data, intermediate=intermediate, **options)


def _trained(
    panel: Panel, terms: str, told: bool, options: dict[str, Any], notes: Notes
) -> dict[str, RiskModel]:
    models: dict[str, RiskModel] = {}
    waiting: dict[str, Study] = {}
    options = dict(options)
    n_jobs = options.pop("n_jobs", None)
    for number, drug in enumerate(panel.resistant, 1):
        known = panel.learnt_from(drug, told)
        try:
            if known.any():
                waiting[drug] = _study(panel, drug, known, terms, options, notes)
        except TooFewError as reason:
            resistant = panel.resistant[drug][known].sum()
            alike = ", and no predictor varies" * (reason.code == "constant")
            notes.add(
                f"{drug} has no model: {resistant:,.0f} of {known.sum():,} are resistant{alike}. "
                f"Its risk is the prevalence, where at least {MIN_TESTED} were tested."
            )
        # The drugs share the workers, but each holds a copy of the predictors until it is done.
        cells = sum(study.cohort.raw.numbers.size for study in waiting.values())
        if cells > _CELLS_AT_ONCE or number == panel.resistant.shape[1]:
            with quietly():
                models |= zip(waiting, build(list(waiting.values()), n_jobs), strict=True)
            waiting = {}
    return models


def _before_the_organism(
    terms: str, rows: pd.DataFrame, models: Mapping[str, RiskModel]
) -> Predictors:
    """Return the terms that need no organism. A dot stands for what the drugs' models took."""
    taken = {name for model in models.values() for name in model.columns}
    found = parse(f"~ {terms}", rows.columns, [name for name in rows if name not in taken]).terms
    column = organism_column(rows)
    return Predictors.learn(
        [term for term in found if term and column not in columns_of(*term)], rows
    )


def _columns_in(terms: str, rows: pd.DataFrame, reserved: Any = (SIMULATED,)) -> list[Any]:
    found = parse(f"~ {terms}", rows.columns, reserved).terms
    return columns_of(*(factor for term in found for factor in term))


def _without(terms: str, reported: list[Any], rows: pd.DataFrame) -> str:
    """Keep the laboratory's results out of a dot; one that is named meets the guard."""
    named = _columns_in(terms, rows, reserved=rows.columns)
    return " - ".join([terms, *(quoted(name) for name in reported if name not in named)])
