"""Every drug's held-out risk for the same specimens, on folds that the drugs share.

Each model's own validation has its own rows and folds, so those risks cannot be set side by side.
Here the models are fitted again, with the learner and settings that each came to.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from amrstats.errors import InputError, quietly
from amrstats.parallel import parallel_map
from amrstats.risk.data.cohort import Cohort, Split, moments
from amrstats.risk.data.patients import linked
from amrstats.risk.data.predictors import Raw
from amrstats.risk.data.results import Panel
from amrstats.risk.fit.mix import OrganismMix
from amrstats.risk.fit.study import shared_units
from amrstats.risk.fit.training import train_classes
from amrstats.risk.policy.inputs import without_organism
from amrstats.risk.ranking import RiskModels
from amrstats.tables.notes import Notes


class FoldRisks(NamedTuple):
    """One split's risks for all rows, by drug; NaN where too few were tested to give one.

    `before` uses only the predictors. `given` also knows the organism, and stands in for a
    result that is missing.
    """

    split: Split
    before: np.ndarray
    given: np.ndarray


def cohort_for(models: RiskModels, panel: Panel, notes: Notes) -> Cohort:
    """Return the rows with the models' groups and times, to be split."""
    roles = [model.roles for model in models.values()]
    names = [*(name for each in roles for name in each.groups), *shared_units(panel.rows)]
    names = [
        name
        for name in dict.fromkeys(names)
        if name in panel.rows or name in panel.rows.index.names
    ]
    time = roles[0].time if roles and models.training and panel is models.training.panel else None
    balance = panel.resistant.iloc[:, 0].fillna(0).to_numpy()
    nothing = Raw(np.zeros((len(balance), 0), np.float32), {})
    groups = linked(panel.rows, names, notes)
    return Cohort(nothing, balance, groups, None if time is None else moments(panel.rows[time]))


def crossed(
    models: RiskModels,
    panel: Panel,
    cohort: Cohort,
    drugs: list[str],
    folds: int,
    seed: int,
    n_jobs: int | None,
) -> list[FoldRisks]:
    """Return each fold's risks. Rows from outside are predicted by the models as they are."""
    if not (splits := cohort.splits(folds, seed)):
        raise InputError(
            "These specimens cannot be split: a policy needs several patients or dates."
        )
    if models.training is None or panel is not models.training.panel:
        risks = risks_of(models, panel, drugs)
        return [FoldRisks(split, *risks) for split in splits]
    raws = {
        drug: replace(models[drug].predictors, needed=None).read(panel.rows)
        for drug in drugs
        if drug in models.models
    }
    task = partial(_fold, models, cohort, raws, drugs)
    return parallel_map(task, splits, n_jobs=n_jobs, label="Validating the policy")


def risks_of(models: RiskModels, panel: Panel, drugs: list[str]) -> tuple[np.ndarray, np.ndarray]:
    with quietly():
        before = given = models.predict(panel.rows).reindex(columns=drugs)
        # Treatment starts before the culture grows, so only a formula may bring the organism in.
        if models.mix and not models.told_organism:
            blind, rows = without_organism(models, panel.rows)
            before = blind.predict(rows).reindex(columns=drugs)
    return before.to_numpy(), given.to_numpy()


def _fold(
    models: RiskModels, cohort: Cohort, raws: dict[str, Raw], drugs: list[str], split: Split
) -> FoldRisks:
    assert models.training is not None
    panel, recipe = models.training
    refitted = {}
    for drug, raw in raws.items():
        model, calls = models[drug], panel.calls[drug]
        rows = split.train[panel.learnt_from(drug, models.told_organism)[split.train]]
        if not len(rows):
            continue
        y = (calls == "R" if panel.separate else panel.resistant[drug]).to_numpy(float)
        middle = calls.isin(["I", "SDD"]).to_numpy(float) if model.trained.middle else None
        part = replace(cohort, raw=raw, y=y, middle=middle, index=panel.rows.index).rows(rows)
        main, of_middle = train_classes(part, recipe.settled(model.trained.main))
        trained = model.trained._replace(main=main, middle=of_middle)
        refitted[drug] = replace(
            model, predictors=replace(model.predictors, needed=None), trained=trained
        )
    train, mix = panel.take(split.train), models.mix
    if mix:
        mix = OrganismMix.learn(mix.predictors, mix.predictors.read(train.rows), train.organisms)
    counts = train.counts()
    own = replace(models, models=refitted, counts=counts[counts["antibiotic"].isin(drugs)], mix=mix)
    return FoldRisks(split, *risks_of(own, panel, drugs))
