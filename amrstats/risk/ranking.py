"""A model for each drug, and the drugs in order of their chance to work."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.errors import quietly, warn
from amrstats.numerics.shares.intervals import share
from amrstats.risk.data.results import (
    Panel,
    Reading,
    drug_named,
    organisms_of,
    specimens_of,
)
from amrstats.risk.drug_risk import EXPECTED, DrugRisk
from amrstats.risk.fit.mix import OrganismMix
from amrstats.risk.fit.saving import under, within
from amrstats.risk.fit.training import Recipe
from amrstats.risk.learners.tree_files import with_json_trees
from amrstats.risk.model import RiskModel, as_rows, pack, restore
from amrstats.storage import PathLike, Saved
from amrstats.tables.labels import combinations
from amrstats.tables.notes import inherit
from amrstats.tables.printing import as_text


class Training(NamedTuple):
    """What the models were made from. It is never saved."""

    panel: Panel
    recipe: Recipe


@dataclass(frozen=True, repr=False, eq=False)
class RiskModels(Mapping[str, RiskModel]):
    """The models by drug. `counts` has tested and resistant, by antibiotic and organism."""

    models: dict[str, RiskModel]
    counts: pd.DataFrame
    organism: str | None
    notes: list[str]
    mix: OrganismMix | None = None
    reading: Reading = field(default_factory=Reading)
    told_organism: bool = True
    training: Training | None = None

    def __getitem__(self, drug: str) -> RiskModel:
        return self.models[drug if drug in self.models else drug_named(drug)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per drug: its counts, learner and held-out AUC beside the plain logistic's.

        For three classes, also the weighted F1 beside that of the majority guess.
        """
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
        if self._separate:
            three = {drug: m.validation for drug, m in self.models.items() if m.trained.middle}
            f1 = [
                v.by_class.loc["weighted", ["f1", "majority_f1"]].tolist() for v in three.values()
            ]
            table = table.join(pd.DataFrame(f1, list(three), ["f1_weighted", "majority_f1"], float))
        return table.assign(learner=table["learner"].astype(object).fillna("prevalence"))

    def predict(self, new: Any) -> pd.DataFrame:
        """Return the risk of resistance, with a column per drug. Expected resistance is 1.

        Where a row names no organism, the risk is the mean over the organisms likely for it.
        """
        new = as_rows(new)
        risks = pd.DataFrame(self._risks(new)["risk"], new.index, list(self._drugs))
        return inherit(risks.rename_axis(columns="antibiotic"), new)

    def rank(self, new: Any) -> pd.DataFrame:
        """Order the drugs for each row of `new`, whose label is the index.

        `estimate` is the chance that the isolate is not resistant. `basis` is "model",
        "prevalence", "expected resistance" or "too few tested", which has no estimate. A drug
        that is no choice for this specimen, or not alone, has a `caveat`, and follows the others
        that have an estimate. For three classes, `S`, `I` and `R` are their chances.
        """
        new = as_rows(new)
        found, caveats = self._risks(new), self.caveats(new).to_numpy()
        risks, basis = found["risk"], found["basis"]
        last = np.select([basis == EXPECTED, np.isnan(risks)], [5, 4], risks + 2 * (caveats != ""))
        order = np.argsort(last, axis=1, kind="stable")
        columns = {"estimate": 1 - risks} | found | {"caveat": caveats}
        table = {
            "rank": np.tile(np.arange(1, risks.shape[1] + 1), len(risks)),
            "antibiotic": np.array(list(self._drugs), object)[order].ravel(),
        } | {name: np.take_along_axis(x, order, 1).ravel() for name, x in columns.items()}
        return inherit(pd.DataFrame(table, new.index.repeat(risks.shape[1])), new)

    @property
    def _separate(self) -> bool:
        return self.reading.intermediate == "separate"

    def _risks(self, new: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return, by row and drug, the risk, its basis and, if there are three, the classes."""
        if not self._separate:
            return dict(zip(("risk", "basis"), self._chances(new, "resistant"), strict=True))
        resistant, basis = self._chances(new, "R")
        with quietly():
            middle = self._chances(new, "I")[0]
        # The guideline decides whether I is cover, so this share is 0 or 1 unless it varies.
        totals = self.counts.groupby("antibiotic", sort=False)[["resistant", "I", "R"]].sum()
        failing = share(*np.array([totals["resistant"] - totals["R"], totals["I"]]))
        risk = resistant + np.nan_to_num(failing) * middle
        rest = np.maximum(1 - middle - resistant, 0)
        return {"risk": risk, "basis": basis, "S": rest, "I": middle, "R": resistant}

    def _chances(self, new: pd.DataFrame, event: str) -> tuple[np.ndarray, np.ndarray]:
        drugs = [replace(drug, event=event) for drug in self._drugs.values()]
        organisms = np.asarray(organisms_of(new, self.organism), object)
        shape, unnamed = (len(new), len(self._drugs)), organisms == ""
        risks, basis = np.empty(shape), np.empty(shape, object)
        if self.mix and unnamed.any():
            rows, likely = new[unnamed], np.array(self.mix.organisms, object)
            chances = self.mix.chances(self.mix.predictors.read(rows))
            for j, drug in enumerate(drugs):
                risks[unnamed, j], basis[unnamed, j] = drug.over_organisms(rows, likely, chances)
        elif unnamed.any() and len(set(self.counts["organism"]) - {""}) > 1:
            warn(
                "These older models know only the organisms tested for each drug. Name the "
                "organism, or train them again."
            )
        if (rest := ~unnamed | (self.mix is None)).any():
            rows = new[rest]
            for j, drug in enumerate(drugs):
                risks[rest, j], basis[rest, j] = drug.of_organisms(rows, organisms[rest])
        return risks, basis

    def caveats(self, new: Any) -> pd.DataFrame:
        """Say, for each row and drug, why the drug is no choice there; "" if it is one."""
        new = as_rows(new)
        organisms = np.asarray(organisms_of(new, self.organism), object)
        specimens = specimens_of(new)
        case, first = combinations([pd.factorize(organisms)[0], pd.factorize(specimens)[0]])
        cases = zip(organisms[first], specimens[first], strict=True)
        found = [
            [drug.caveat(*key, self.reading) for drug in self._drugs.values()] for key in cases
        ]
        table = np.array(found, object).reshape(-1, len(self._drugs))[case]
        return pd.DataFrame(table, new.index, list(self._drugs), dtype=object)

    @cached_property
    def _drugs(self) -> dict[str, DrugRisk]:
        parts = self.counts.set_index("organism").groupby("antibiotic", sort=False)
        return {
            str(name): DrugRisk(str(name), self.models.get(str(name)), part) for name, part in parts
        }

    def save(self, path: PathLike) -> None:
        """Write the models for `amr.load`, without pickle, rows or identifiers."""
        settings: dict[str, Any] = {"models": [], "notes": self.notes, "organism": self.organism}
        settings |= {"reading": asdict(self.reading), "told_organism": self.told_organism}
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
        settings.get("told_organism", True),
    )
