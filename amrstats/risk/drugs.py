"""`risk_models`: a model for each drug, and the drugs in order of their chance to work."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns
from amrstats.errors import InputError, warn
from amrstats.models.formula import columns_of, parse, quoted
from amrstats.reference.organisms import organism_name
from amrstats.reference.sir import INTERMEDIATE
from amrstats.risk.data.cohort import TooFewError
from amrstats.risk.data.predictors import Predictors
from amrstats.risk.data.results import (
    Panel,
    Reading,
    drug_named,
    organism_column,
    organisms_of,
    panel_of,
    specimens_of,
)
from amrstats.risk.drug import EXPECTED, MIN_TESTED, DrugRisk, quietly
from amrstats.risk.fit.mix import OrganismMix
from amrstats.risk.fit.saving import under, within
from amrstats.risk.fit.study import Study
from amrstats.risk.fit.training import Recipe
from amrstats.risk.learners.tree_files import with_json_trees
from amrstats.risk.model import RiskModel, as_rows, build, pack, restore
from amrstats.storage import PathLike, Saved
from amrstats.tables.notes import SIMULATED, Notes, inherit
from amrstats.tables.printing import as_text

_CELLS_AT_ONCE = 100_000_000


@dataclass(frozen=True, repr=False, eq=False)
class RiskModels(Mapping[str, RiskModel]):
    """The models by drug. `counts` has tested and resistant, by antibiotic and organism."""

    models: dict[str, RiskModel]
    counts: pd.DataFrame
    organism: str | None
    notes: list[str]
    mix: OrganismMix | None = None
    reading: Reading = field(default_factory=Reading)

    def __getitem__(self, drug: str) -> RiskModel:
        return self.models[drug if drug in self.models else drug_named(drug)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per drug: its counts, learner and held-out AUC beside the plain logistic's."""
        table = self.counts.groupby("antibiotic")[["tested", "resistant"]].sum()
        columns = ["learner", "auc", "lower", "upper", "logistic_auc"]
        scores = [
            (
                model.learner,
                *model.validation.metrics.loc["auc"],
                model.validation.baselines.loc["logistic", "auc"],
            )
            for model in self.models.values()
        ]
        table = table.join(pd.DataFrame(scores, list(self.models), columns))
        return table.assign(learner=table["learner"].astype(object).fillna("prevalence"))

    def predict(self, new: Any) -> pd.DataFrame:
        """Return the risk of resistance, with a column per drug. Expected resistance is 1.

        Where a row names no organism, the risk is the mean over the organisms likely for it.
        """
        new = as_rows(new)
        risks = pd.DataFrame(self._risks(new)[0], new.index, list(self._drugs))
        return inherit(risks.rename_axis(columns="antibiotic"), new)

    def rank(self, new: Any) -> pd.DataFrame:
        """Order the drugs for each row of `new`, whose label is the index.

        `estimate` is the chance that the isolate is not resistant. `basis` is "model",
        "prevalence", "expected resistance" or "too few tested", which has no estimate. A drug
        that is no choice for this specimen, or not alone, has a `caveat`,
        and follows the others that have an estimate.
        """
        new = as_rows(new)
        (risks, basis), caveats = self._risks(new), self._caveats(new)
        last = np.select([basis == EXPECTED, np.isnan(risks)], [5, 4], risks + 2 * (caveats != ""))
        order = np.argsort(last, axis=1, kind="stable")
        risk, basis, caveat = (
            np.take_along_axis(x, order, 1).ravel() for x in (risks, basis, caveats)
        )
        table = {
            "rank": np.tile(np.arange(1, risks.shape[1] + 1), len(risks)),
            "antibiotic": np.array(list(self._drugs), object)[order].ravel(),
            "estimate": 1 - risk,
            "risk": risk,
            "basis": basis,
            "caveat": caveat,
        }
        return inherit(pd.DataFrame(table, new.index.repeat(risks.shape[1])), new)

    def _risks(self, new: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the risk and its basis, by row and drug."""
        organisms = np.asarray(organisms_of(new, self.organism), object)
        shape, unnamed = (len(new), len(self._drugs)), organisms == ""
        risks, basis = np.empty(shape), np.empty(shape, object)
        if self.mix and unnamed.any():
            rows, likely = new[unnamed], np.array(self.mix.organisms, object)
            chances = self.mix.chances(self.mix.predictors.read(rows))
            for j, drug in enumerate(self._drugs.values()):
                risks[unnamed, j], basis[unnamed, j] = drug.over_organisms(rows, likely, chances)
        elif unnamed.any() and len(set(self.counts["organism"]) - {""}) > 1:
            warn(
                "These older models know only the organisms tested for each drug. Name the "
                "organism, or train them again."
            )
        if (rest := ~unnamed | (self.mix is None)).any():
            rows = new[rest]
            for j, drug in enumerate(self._drugs.values()):
                risks[rest, j], basis[rest, j] = drug.of_organisms(rows, organisms[rest])
        return risks, basis

    def _caveats(self, new: pd.DataFrame) -> np.ndarray:
        organisms = np.asarray(organisms_of(new, self.organism), object)
        case, cases = pd.MultiIndex.from_arrays([organisms, specimens_of(new)]).factorize()
        found = [
            [drug.caveat(*key, self.reading) for drug in self._drugs.values()] for key in cases
        ]
        return np.array(found, object).reshape(-1, len(self._drugs))[case]

    @cached_property
    def _drugs(self) -> dict[str, DrugRisk]:
        parts = self.counts.set_index("organism").groupby("antibiotic", sort=False)
        return {
            str(name): DrugRisk(str(name), self.models.get(str(name)), part) for name, part in parts
        }

    def save(self, path: PathLike) -> None:
        """Write the models for `amr.load`, without pickle, rows or identifiers."""
        settings: dict[str, Any] = {"models": [], "notes": self.notes, "organism": self.organism}
        settings["reading"] = asdict(self.reading)
        saved = Saved("risk_models", settings, tables={"counts": self.counts})
        for number, (drug, model) in enumerate(self.models.items()):
            one = pack(model)
            settings["models"].append([drug, one.settings])
            saved.arrays.update(under(str(number), one.arrays))
            saved.tables.update(under(str(number), one.tables))
        if self.mix:
            self.mix.pack(saved)
        saved.write(path)

    def __repr__(self) -> str:
        return as_text({"Risk models, with their held-out AUC": self.table}, *self.notes)


def restore_drugs(saved: Saved) -> RiskModels:
    arrays = with_json_trees(saved).arrays
    models = {
        drug: restore(Saved("risk", own, within(str(i), arrays), within(str(i), saved.tables)))
        for i, (drug, own) in enumerate(saved.settings["models"])
    }
    counts, settings = saved.tables["counts"], saved.settings
    mix = OrganismMix.restore(saved) if "mix" in settings else None
    return RiskModels(
        models,
        counts,
        settings["organism"],
        list(settings["notes"]),
        mix,
        Reading(**settings.get("reading", {})),
    )


def risk_models(
    formula: str,
    isolates: pd.DataFrame,
    *,
    drugs: str | list[str] | None = None,
    organism: str | None = None,
    intermediate: str | None = None,
    rules: bool = True,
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
    intermediate : {"susceptible", "resistant", "drop"}, optional
        How I counts. By default as in `rank_antibiotics`: susceptible only under EUCAST since 2019.
    rules : bool, default True
        Apply the expert rules of `apply_rules`.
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
    check_choice("intermediate", intermediate, (*INTERMEDIATE, None))
    left, tilde, right = str(formula).partition("~")
    if not tilde or left.strip() not in ("", "sir", "resistant"):
        raise InputError(
            'Give the predictors alone, as in "~ age + ward"; each drug is an outcome.'
        )
    if organism is not None and not (organism := organism_name(organism)):
        raise InputError('organism= is not a known organism. Write it as in "Escherichia coli".')
    panel = panel_of(isolates, drugs, intermediate, organism, rules)
    notes, terms = Notes(panel.notes), _without(right, panel.reported, panel.rows)
    if "learner" in options:
        Recipe(options["learner"]).say_if_unsavable(notes)
    models = _trained(panel, terms, options, notes)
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
    return RiskModels(
        models,
        _counted(panel),
        organism or (None if mix else max(species) or None),
        list(notes),
        mix,
        panel.reading,
    )


def _trained(
    panel: Panel, terms: str, options: dict[str, Any], notes: Notes
) -> dict[str, RiskModel]:
    models: dict[str, RiskModel] = {}
    waiting: dict[str, Study] = {}
    options = dict(options)
    n_jobs = options.pop("n_jobs", None)
    named = _columns_in(terms, panel.rows)
    for number, drug in enumerate(panel.resistant, 1):
        # A model that is not told the organism would mix natural resistance into the others' risk.
        known = panel.tested[drug] & (
            ~panel.expected[drug] | (organism_column(panel.rows) in named)
        )
        # The outcome is named for its drug, so that the guard knows that drug's MIC.
        outcome, y = f"{drug} result", panel.resistant[drug][known].to_numpy()
        data = panel.rows[known.to_numpy()].assign(**{outcome: y})
        try:
            with quietly():
                waiting[drug] = Study.of(f"{quoted(outcome)} ~ {terms}", data, **options)
        except TooFewError as reason:
            alike = ", and no predictor varies" * (reason.code == "constant")
            if len(y):
                notes.add(
                    f"{drug} has no model: {y.sum():,.0f} of {len(y):,} are resistant{alike}. "
                    f"Its risk is the prevalence, where at least {MIN_TESTED} were tested."
                )
        # The drugs share the workers, but each holds a copy of the predictors until it is done.
        cells = sum(study.cohort.raw.numbers.size for study in waiting.values())
        if cells > _CELLS_AT_ONCE or number == panel.resistant.shape[1]:
            with quietly():
                models |= zip(waiting, build(list(waiting.values()), n_jobs), strict=True)
            waiting = {}
    return models


def _counted(panel: Panel) -> pd.DataFrame:
    marks = panel.tested, panel.tested & (panel.resistant == 1)
    counts = pd.concat([each.groupby(panel.organisms).sum().unstack() for each in marks], axis=1)
    counts = counts.reset_index().set_axis(
        ["antibiotic", "organism", "tested", "resistant"], axis=1
    )
    if not counts["tested"].any():
        raise InputError("No result settles whether an isolate is resistant.")
    return counts[counts["tested"] > 0].reset_index(drop=True)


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
