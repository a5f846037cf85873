"""`risk_models`: a model for each drug, and the drugs in order of their chance to work."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, listed, suggestion
from amrstats.errors import DataWarning, InputError
from amrstats.models.formula import columns_of, parse, quoted
from amrstats.proportions.inputs import as_names
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.expected import is_expected_resistant
from amrstats.reference.organisms import organism_name
from amrstats.reference.sir import INTERMEDIATE, as_resistant
from amrstats.risk.data.cohort import MIN_OF_EACH, TooFewError
from amrstats.risk.data.names import read_name
from amrstats.risk.data.results import drug_columns, drug_names, is_long, is_result, organisms_of
from amrstats.risk.fit.saving import under, within
from amrstats.risk.fit.study import Study
from amrstats.risk.fit.training import Recipe
from amrstats.risk.learners.tree_files import with_json_trees
from amrstats.risk.model import RiskModel, as_rows, build, pack, restore
from amrstats.storage import PathLike, Saved
from amrstats.tables.notes import Notes
from amrstats.tables.printing import as_text

MIN_TESTED = 30
_CELLS_AT_ONCE = 100_000_000
# What the laboratory reports with the result, which a dot must not take in.
_REPORTED = ("isolate", "antibiotic", "sir", "mic", "zone", "dose")
_OUTCOME = "resistant"


@dataclass(frozen=True, repr=False, eq=False)
class RiskModels(Mapping[str, RiskModel]):
    """The models by drug. `counts` has tested and resistant, by antibiotic and organism."""

    models: dict[str, RiskModel]
    counts: pd.DataFrame
    organism: str | None
    notes: list[str]

    def __getitem__(self, drug: str) -> RiskModel:
        return self.models[drug if drug in self.models else _drug(drug)]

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
        """Return the risk of resistance, with a column per drug. Expected resistance is 1."""
        return self._risks(as_rows(new))[0]

    def rank(self, new: Any) -> pd.DataFrame:
        """Order the drugs for each row of `new`, whose label is the index.

        `estimate` is the chance that the isolate is not resistant. `basis` is "model",
        "prevalence", "expected resistance" or "too few tested", which has no estimate.
        """
        risks, basis = self._risks(as_rows(new))
        last = np.select([basis == "expected resistance", np.isnan(risks)], [3, 2], risks)
        order = np.argsort(last, axis=1, kind="stable")
        risk = np.take_along_axis(risks.to_numpy(), order, 1).ravel()
        table = {
            "rank": np.tile(np.arange(1, risks.shape[1] + 1), len(risks)),
            "antibiotic": risks.columns.to_numpy()[order].ravel(),
            "estimate": 1 - risk,
            "risk": risk,
            "basis": np.take_along_axis(basis, order, 1).ravel(),
        }
        return pd.DataFrame(table, risks.index.repeat(risks.shape[1]))

    def _risks(self, new: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        organisms = _organisms(new, self.organism)
        codes, names = pd.factorize(organisms)
        risks, bases = {}, []
        for drug, counts in self._counts.items():
            own = np.array([_counts_for(counts, name) for name in names]).reshape(-1, 2)
            tested, resistant = own[codes].T
            risk, basis = (resistant + 0.5) / (tested + 1), "prevalence"
            expected, thin = _expected(organisms, drug), tested < MIN_TESTED
            if drug in self.models:
                basis, thin = "model", tested < MIN_OF_EACH
                if (asked := ~(expected | thin)).any():
                    risk[asked] = self.models[drug].predict(new if asked.all() else new[asked])
            risks[drug] = np.select([expected, thin], [1.0, np.nan], risk)
            bases.append(
                np.select([expected, thin], ["expected resistance", "too few tested"], basis)
            )
        return pd.DataFrame(risks, new.index).rename_axis(columns="antibiotic"), np.array(bases).T

    @cached_property
    def _counts(self) -> dict[str, dict[str, tuple[int, int]]]:
        counts: dict[str, dict[str, tuple[int, int]]] = {}
        for drug, organism, tested, resistant in self.counts.itertuples(index=False):
            counts.setdefault(drug, {})[organism] = tested, resistant
        return counts

    def save(self, path: PathLike) -> None:
        """Write the models for `amr.load`, without pickle, rows or identifiers."""
        settings: dict[str, Any] = {"models": [], "notes": self.notes, "organism": self.organism}
        saved = Saved("risk_models", settings, tables={"counts": self.counts})
        for number, (drug, model) in enumerate(self.models.items()):
            one = pack(model)
            settings["models"].append([drug, one.settings])
            saved.arrays.update(under(str(number), one.arrays))
            saved.tables.update(under(str(number), one.tables))
        saved.write(path)

    def __repr__(self) -> str:
        return as_text({"Risk models, with their held-out AUC": self.table}, *self.notes)


def restore_drugs(saved: Saved) -> RiskModels:
    arrays = with_json_trees(saved).arrays
    models = {
        drug: restore(Saved("risk", own, within(str(i), arrays), within(str(i), saved.tables)))
        for i, (drug, own) in enumerate(saved.settings["models"])
    }
    counts = saved.tables["counts"][["antibiotic", "organism", "tested", "resistant"]]
    return RiskModels(models, counts, saved.settings["organism"], list(saved.settings["notes"]))


def _drug(text: str) -> str:
    return antibiotic_name(str(text)) or read_name(text).drug or text


def _counts_for(counts: dict[str, tuple[int, int]], organism: str) -> tuple[int, ...]:
    """Return the organism's counts; those of all isolates if it, or theirs, is unknown."""
    if organism and set(counts) != {""}:
        return counts.get(organism, (0, 0))
    return tuple(map(sum, zip(*counts.values(), strict=True)))


def _organisms(data: pd.DataFrame, default: str | None) -> np.ndarray:
    found = organisms_of(data)
    return np.array([name or default or "" for name in found.categories], object)[found.codes]


def _expected(organisms: np.ndarray, drug: str) -> np.ndarray:
    codes, names = pd.factorize(organisms)
    return np.array([is_expected_resistant(name, _drug(drug)) for name in names], bool)[codes]


def risk_models(
    formula: str,
    isolates: pd.DataFrame,
    *,
    drugs: str | list[str] | None = None,
    organism: str | None = None,
    intermediate: str = "susceptible",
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
    intermediate : {"susceptible", "resistant", "drop"}
        How I counts.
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
    check_choice("intermediate", intermediate, INTERMEDIATE)
    left, tilde, right = str(formula).partition("~")
    if not tilde or left.strip() not in ("", "sir", _OUTCOME):
        raise InputError(
            'Give the predictors alone, as in "~ age + ward"; each drug is an outcome.'
        )
    if organism is not None and not (organism := organism_name(organism)):
        raise InputError('organism= is not a known organism. Write it as in "Escherichia coli".')
    notes, counts, n_jobs = Notes(), [], options.pop("n_jobs", None)
    models: dict[str, RiskModel] = {}
    waiting: dict[str, Study] = {}
    parts = _by_drug(isolates, drugs, right)
    if "learner" in options:
        Recipe(options["learner"]).say_if_unsavable(notes)
    for number, (drug, (rows, results, terms)) in enumerate(parts.items(), 1):
        y, names = as_resistant(results, intermediate), _organisms(rows, organism)
        if corrected := np.count_nonzero(wrong := _expected(names, drug) & (y == 0)):
            notes.append(f"{drug}: {corrected:,} result(s) became R, by expected resistance.")
        y[wrong] = 1
        known = ~np.isnan(y)
        tally = pd.Series(y[known]).groupby(names[known]).agg(["size", "sum"]).astype(int)
        counts += [(drug, *row) for row in tally.itertuples()]
        # The outcome is named for its drug, so that the guard knows that drug's MIC.
        outcome = f"{drug} result"
        data = rows.assign(**{outcome: y})[known]
        try:
            with _quietly():
                waiting[drug] = Study.of(f"{quoted(outcome)} ~ {terms}", data, **options)
        except TooFewError:
            notes.add(
                f"{drug} has no model: {np.nansum(y):,.0f} of {known.sum():,} are resistant. "
                f"Its risk is the prevalence, where at least {MIN_TESTED} were tested."
            )
        # The drugs share the workers, but each holds a copy of the predictors until it is done.
        cells = sum(study.cohort.raw.numbers.size for study in waiting.values())
        if cells > _CELLS_AT_ONCE or number == len(parts):
            with _quietly():
                models |= zip(waiting, build(list(waiting.values()), n_jobs), strict=True)
            waiting = {}
    remarks: dict[str, list[str]] = {}
    for drug, model in models.items():
        for note in model.validation.notes:
            remarks.setdefault(note, []).append(drug)
    for note, among in remarks.items():
        notes.append(note if len(among) == len(models) else f"{', '.join(among)}: {note}")
    if not counts:
        raise InputError("No isolate has a result. For MICs alone, call interpret_mic first.")
    table = pd.DataFrame(counts, columns=["antibiotic", "organism", "tested", "resistant"])
    if len(species := set(table["organism"]) - {""}) == 1:
        organism = organism or species.pop()
    return RiskModels(models, table, organism, list(notes))


def _quietly() -> AbstractContextManager[Any]:
    """Hold back each model's warnings, which become notes that name their drugs."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)


def _by_drug(
    isolates: pd.DataFrame, drugs: Any, terms: str
) -> dict[str, tuple[pd.DataFrame, pd.Series, str]]:
    """Return each drug's rows, results and predictors."""
    if is_long(isolates):
        terms = _without(terms, [name for name in _REPORTED if name in isolates], isolates)
        parts = dict(iter(isolates.groupby(drug_names(isolates).array, observed=True)))
        chosen = [name if name in parts else _drug(name) for name in as_names("drugs=", drugs)]
        if lacking := [name for name in chosen if name not in parts]:
            raise InputError(f"No result is for {listed(lacking)}.{suggestion(lacking[0], parts)}")
        return {drug: (parts[drug], parts[drug]["sir"], terms) for drug in chosen or parts}
    columns = drug_columns(isolates, drugs)
    if not columns:
        raise InputError(
            "The isolates need the columns 'antibiotic' and 'sir', as from read_isolates, or a "
            "column of results per drug, named in drugs=."
        )
    tests = [c for c in isolates if len(str(c)) < 60 and is_result(c)]
    terms = _without(terms, list(dict.fromkeys([*columns, *tests])), isolates)
    return {drug: (isolates, isolates[column], terms) for column, drug in columns.items()}


def _without(terms: str, reported: list[Any], isolates: pd.DataFrame) -> str:
    """Keep the laboratory's results out of a dot; one that is named meets the guard."""
    bare = parse(f"~ {terms}", isolates.columns, reserved=isolates.columns).terms
    named = columns_of(*(factor for term in bare for factor in term))
    return " - ".join([terms, *(quoted(name) for name in reported if name not in named)])
