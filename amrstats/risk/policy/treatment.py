"""`treatment_policy`: the narrowest drug likely to work, and what sparing the rest costs."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_level, check_whole, listed, suggestion
from amrstats.errors import InputError, quietly
from amrstats.proportions.inputs import as_names
from amrstats.reference.breakpoints import NOT_ALONE
from amrstats.risk.data.results import drug_named, organisms_of, specimens_of
from amrstats.risk.model import NOT_A_DEVICE, as_rows
from amrstats.risk.policy.held_out import cohort_for, crossed
from amrstats.risk.policy.inputs import (
    given_drugs,
    panel_for,
    specimen_codes,
    unfit,
    without_organism,
)
from amrstats.risk.policy.rule import Options, least_gain
from amrstats.risk.policy.scoring import Isolates, Score
from amrstats.risk.ranking import RiskModels
from amrstats.tables.notes import Notes, inherit, is_simulated
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TARGETS = (0, 0.01, 0.025, *(step / 20 for step in range(1, 21)))
CLINICIANS = "clinicians"
# Policies differ by a few points, so wider intervals than this cannot choose among them.
_WIDEST = 0.1
_FEWEST = 200


@dataclass(frozen=True, repr=False)
class TreatmentPolicy:
    """A rule for choosing among drugs, and how it did on held-out specimens. It is for research.

    Attributes
    ----------
    frontier : a row for each setting: the `target` share of reserve drugs and the `reserve_share`
        reached; `mismatch`, the share given a drug that would not work, with `lower` and `upper`;
        `untested`, the share whose drug had no result; and the `threshold` that `choose` uses
    baselines : the same for each fixed drug and the clinicians. `difference` is the policy's
        mismatch less theirs, at no more use of reserve drugs, with its limits and `p_value`
    risks : each scored specimen's held-out risks, by drug
    enough : whether the specimens are enough to choose a setting
    """

    frontier: pd.DataFrame
    baselines: pd.DataFrame
    risks: pd.DataFrame
    prefer: list[str]
    reserve: list[str]
    margin: float
    enough: bool
    notes: list[str]
    models: RiskModels
    _gains: list[np.ndarray]  # in order: without the organism, and with it
    _never: np.ndarray  # the drugs that suit none of the policy's specimens
    simulated: bool = False

    def choose(self, new: Any, reserve_share: float = 0.1) -> pd.Series:
        """Return the drug for each row, or for one patient as a dict.

        Of patients like those that the policy was made on, at most about `reserve_share` get a
        reserve drug. A patient's drug never depends on the other rows of `new`. A row's
        organism is used if it is named, even where the frontier was scored without it.
        """
        if (
            isinstance(reserve_share, bool)
            or not isinstance(reserve_share, Real)
            or not 0 <= reserve_share <= 1
        ):
            raise InputError(f"reserve_share={reserve_share!r} must be from 0 to 1: 10% is 0.1.")
        new, drugs = as_rows(new), [*self.prefer, *self.reserve]
        barred = unfit(self.models, new, drugs) | np.outer(specimens_of(new) == "", self._never)
        risks = self.models.predict(new)[drugs].to_numpy()
        options = Options.of(risks, barred, len(self.prefer), self.margin)
        # The organism spreads the risks out, so the same share needs another threshold.
        blind, told = (options.chosen(least_gain(g, float(reserve_share))) for g in self._gains)
        chosen = np.where(organisms_of(new, self.models.organism) == "", blind, told)
        return pd.Series(np.array(drugs, object)[chosen], new.index, name="antibiotic")

    def plot(self) -> "Figure":
        """Draw mismatch against the use of reserve drugs, beside the baselines."""
        from amrstats.plots.risk import frontier_plot
        from amrstats.plots.theme import marked

        caption = "For research only." + " The specimens are too few to choose a policy." * (
            not self.enough
        )
        return marked(frontier_plot(self.frontier, self.baselines, caption), self.simulated)

    def __repr__(self) -> str:
        title = f"Prefer {', '.join(self.prefer)}; reserve {', '.join(self.reserve)}"
        shares = ["reserve_share", "mismatch", "lower", "upper", "untested"]
        tables = {
            f"{title}. Held out: {len(self.risks):,} specimens": self.frontier[shares],
            "Baselines, and the policy's difference from each": self.baselines[
                ["strategy", *shares, "difference"]
            ],
        }
        shown = {name: table.map(_percent) for name, table in tables.items()}
        return as_text(dict(shown), *self.notes)


def _percent(value: object) -> object:
    return f"{value:.1%}" if isinstance(value, float) else value


def treatment_policy(
    models: RiskModels,
    prefer: str | list[str],
    reserve: str | list[str],
    given: Any = None,
    *,
    margin: float = 0.0,
    data: pd.DataFrame | None = None,
    folds: int = 5,
    level: float = 0.95,
    seed: int = 0,
    n_jobs: int | None = None,
) -> TreatmentPolicy:
    """Choose the narrowest drug likely to work, and weigh mismatch against reserve use.

    It is for research, and must not be used to choose a patient's treatment.

    Parameters
    ----------
    models : RiskModels
        From `risk_models`. The policy knows the organism only if their formula names it.
    prefer, reserve : str or list of str
        The first-line drugs and those to be spared, each with the narrowest first.
    given : str or pandas.Series, optional
        The column of the isolates that names the drug that the clinician gave, or its values.
    margin : float, default 0
        An earlier drug of a list is taken if its risk is within this of the list's lowest.
    data : pandas.DataFrame, optional
        Other isolates, such as those of later years, to set and score the thresholds on. Loaded
        models need them, since a file keeps no rows.
    folds, level, seed, n_jobs
        Of the validation, which keeps the models' groups and order in time.

    Returns
    -------
    TreatmentPolicy

    Examples
    --------
    >>> isolates = amr.datasets.example_isolates().query("organism == 'Escherichia coli'")
    >>> models = amr.risk_models("~ age + ward", isolates, drugs=["SXT", "CRO"], learner="logistic")
    >>> policy = amr.treatment_policy(models, prefer="SXT", reserve="CRO")
    >>> policy.choose({"age": 30, "ward": "Outpatient"}, reserve_share=0).item()
    'Trimethoprim/sulfamethoxazole'
    """
    if not isinstance(models, RiskModels):
        raise InputError("A policy needs a model for each drug. Give the result of risk_models.")
    check_level(level)
    check_whole("folds", folds, 2)
    check_whole("seed", seed, 0)
    if not isinstance(margin, Real) or not 0 <= margin < 1:
        raise InputError(f"margin={margin!r} must be a proportion: 2 points is 0.02.")
    prefer, reserve = _drugs(models, prefer, reserve)
    listed_drugs, notes = [*prefer, *reserve], Notes([NOT_A_DEVICE])
    panel = panel_for(models, data)
    if untested := [d for d in listed_drugs if d not in panel.tested or not panel.tested[d].any()]:
        raise InputError(
            f"No isolate was tested against {listed(untested)}. Leave it out of the policy."
        )
    theirs = None if given is None else given_drugs(given, models, panel, notes)
    drugs = list(dict.fromkeys([*listed_drugs, *([] if theirs is None else theirs.dropna())]))
    cohort = cohort_for(models, panel, notes)
    found = crossed(models, panel, cohort, drugs, folds, seed, n_jobs)
    views, told = [without_organism(models, panel.rows), (models, panel.rows)], models.told_organism
    barred = [unfit(*view, drugs) for view in views]

    def options(risks: np.ndarray, told: bool) -> Options:
        own = slice(len(listed_drugs))
        return Options.of(risks[:, own], barred[told][:, own], len(prefer), margin)

    has_result = panel.resistant[listed_drugs].notna().any(axis=1).to_numpy()
    # Once the organisms are known, the policy chooses for each of them.
    specimen = np.arange(len(has_result)) if told else specimen_codes(panel)
    cases = Isolates(has_result, specimen, cohort.groups, barred[True])
    held_out = [options(fold.before, told) for fold in found]
    score = Score(panel, found, held_out, drugs, reserve, cases, level)
    each = np.flatnonzero(has_result)
    with quietly():
        gains = [
            np.sort(options(own.predict(rows)[listed_drugs].to_numpy(), named).gain[among])
            for (own, rows), named, among in zip(
                views, (False, True), (each[cases.leading(each)], each), strict=True
            )
        ]
    rows = [
        {"target": t} | score.of(score.policy(t)) | {"threshold": least_gain(gains[told], t)}
        for t in TARGETS
    ]
    frontier = pd.DataFrame(rows).drop_duplicates(["reserve_share", "mismatch"], ignore_index=True)
    fixed = {drug: np.full(len(score.rows), j) for j, drug in enumerate(listed_drugs)}
    if theirs is not None:
        fixed = {CLINICIANS: pd.Index(drugs).get_indexer(pd.Index(theirs))[score.rows]} | fixed
    baselines = pd.DataFrame(
        [{"strategy": name} | score.against(each) for name, each in fixed.items()]
    )

    enough = _remark(frontier, baselines, score, len(panel.rows), notes)
    if score.cascade.any():
        notes.add(
            f"{listed(np.array(drugs, object)[score.cascade])} was tested more often where other "
            "drugs had failed, so its mismatch is probably too high. The intervals reach down to "
            "the case that no untested isolate is resistant."
        )
    if (useless := barred[True].any(axis=0)).any():
        notes.append(
            f"{listed(np.array(drugs, object)[useless])} cannot treat some of these infections, "
            "and is a mismatch there whatever its result."
        )
    bracketed = (models.caveats(panel.rows)[listed_drugs] == NOT_ALONE).mean() > 0.5
    if bracketed.any():
        notes.add(
            f"For most of these specimens, the limits of {listed(bracketed.index[bracketed])} "
            "are not for a drug used alone."
        )
    if simulated := is_simulated(panel.rows):
        notes.append("The data are simulated.")
    risks = pd.DataFrame(
        score.risks[:, : len(listed_drugs)], panel.rows.index[score.rows], listed_drugs
    )
    frontier, baselines, risks = (
        inherit(t, panel.rows, notes=notes) for t in (frontier, baselines, risks)
    )
    return TreatmentPolicy(
        frontier,
        baselines,
        risks,
        prefer,
        reserve,
        float(margin),
        enough,
        list(notes),
        models,
        gains,
        barred[False].all(axis=0)[: len(listed_drugs)],
        simulated,
    )


def _drugs(models: RiskModels, prefer: Any, reserve: Any) -> tuple[list[str], list[str]]:
    prefer, reserve = (
        [drug_named(name) for name in as_names(argument, names)]
        for argument, names in (("prefer=", prefer), ("reserve=", reserve))
    )
    both, known = [*prefer, *reserve], list(models.table.index)
    if not prefer or not reserve or len(set(both)) < len(both):
        raise InputError("Name one or more drugs to prefer and to reserve, and each drug once.")
    if lacking := [drug for drug in both if drug not in known]:
        raise InputError(
            f"The models have no results for {listed(lacking)}.{suggestion(lacking[0], known)} "
            f"Their drugs are {listed(known, 20)}."
        )
    return prefer, reserve


def _remark(
    frontier: pd.DataFrame, baselines: pd.DataFrame, score: Score, isolates: int, notes: Notes
) -> bool:
    """Note what limits the frontier, and tell whether the specimens are enough."""
    if (scored := len(score.rows)) < score.isolates:
        notes.append(
            f"{score.isolates:,} isolates are from {scored:,} specimens. A drug must cover all of "
            "a specimen's organisms."
        )
    if score.isolates < isolates:
        notes.append(
            f"{isolates - score.isolates:,} isolate(s) were not scored: they have no result for "
            "these drugs, or are the earliest and only train."
        )
    if untested := max(frontier["untested"].max(), baselines["untested"].max()):
        notes.add(
            f"For up to {untested:.0%} of specimens the chosen drug was not tested. Their risk "
            "stands in for the result, which assumes that they are like those that were tested."
        )
    width = (frontier["upper"] - frontier["lower"]).max()
    if not (enough := bool(scored >= _FEWEST and width <= _WIDEST)):
        notes.add(
            f"{scored:,} specimens are too few to choose a policy: its mismatch is known only to "
            f"within {50 * width:.0f} points either way. Thousands are usually needed."
        )
    return enough
