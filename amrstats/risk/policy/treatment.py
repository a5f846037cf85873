"""`treatment_policy`: the narrowest drug likely to work, and what sparing the rest costs."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, check_level, check_whole, listed, suggestion
from amrstats.errors import InputError
from amrstats.proportions.inputs import as_names
from amrstats.reference.breakpoints import NOT_ALONE
from amrstats.risk.data.records import antibiotic_in
from amrstats.risk.data.results import Panel, drug_named, panel_of
from amrstats.risk.model import NOT_A_DEVICE, as_rows
from amrstats.risk.policy.held_out import cohort_for, crossed, risks_of
from amrstats.risk.policy.rule import Options, least_gain
from amrstats.risk.policy.scoring import Score
from amrstats.risk.ranking import RiskModels
from amrstats.tables.labels import distinct, spelling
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
    _gains: np.ndarray
    simulated: bool = False

    def choose(self, new: Any, reserve_share: float = 0.1) -> pd.Series:
        """Return the drug for each row, or for one patient as a dict.

        Of patients like those that the policy was made on, at most about `reserve_share` get a
        reserve drug. A patient's drug never depends on the other rows of `new`.
        """
        if (
            isinstance(reserve_share, bool)
            or not isinstance(reserve_share, Real)
            or not 0 <= reserve_share <= 1
        ):
            raise InputError(f"reserve_share={reserve_share!r} must be from 0 to 1: 10% is 0.1.")
        new, drugs = as_rows(new), [*self.prefer, *self.reserve]
        risks, barred = self.models.predict(new)[drugs].to_numpy(), _barred(self.models, new, drugs)
        options = Options.of(risks, barred, len(self.prefer), self.margin)
        chosen = options.chosen(least_gain(self._gains, float(reserve_share)))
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


def _barred(models: RiskModels, rows: pd.DataFrame, drugs: list[str]) -> np.ndarray:
    """Mark the drugs that cannot treat a row's infection, as nitrofurantoin cannot in blood."""
    return ~models.caveats(rows)[drugs].isin(["", NOT_ALONE]).to_numpy()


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
    panel = _panel(models, data)
    if untested := [d for d in listed_drugs if d not in panel.tested or not panel.tested[d].any()]:
        raise InputError(
            f"No isolate was tested against {listed(untested)}. Leave it out of the policy."
        )
    theirs = None if given is None else _given(given, models, panel, notes)
    drugs = list(dict.fromkeys([*listed_drugs, *([] if theirs is None else theirs.dropna())]))
    cohort = cohort_for(models, panel, notes)
    found = crossed(models, panel, cohort, drugs, folds, seed, n_jobs)
    barred = _barred(models, panel.rows, listed_drugs)

    def options(risks: np.ndarray) -> Options:
        return Options.of(risks[:, : len(listed_drugs)], barred, len(prefer), margin)

    has_result = panel.resistant[listed_drugs].notna().any(axis=1).to_numpy()
    score = Score(
        panel,
        found,
        [options(fold.before) for fold in found],
        drugs,
        reserve,
        has_result,
        cohort.groups,
        level,
    )
    gains = np.sort(options(risks_of(models, panel, listed_drugs)[0]).gain[has_result])
    rows = [
        {"target": t} | score.of(score.policy(t)) | {"threshold": least_gain(gains, t)}
        for t in TARGETS
    ]
    frontier = pd.DataFrame(rows).drop_duplicates(["reserve_share", "mismatch"], ignore_index=True)
    fixed = {drug: np.full(len(score.rows), j) for j, drug in enumerate(listed_drugs)}
    if theirs is not None:
        fixed = {CLINICIANS: pd.Index(drugs).get_indexer(pd.Index(theirs))[score.rows]} | fixed
    baselines = pd.DataFrame(
        [{"strategy": name} | score.against(each) for name, each in fixed.items()]
    )

    enough = _remark(frontier, len(score.rows), len(panel.rows), notes)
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


def _panel(models: RiskModels, data: pd.DataFrame | None) -> Panel:
    if data is not None:
        check_columns(data)
        return panel_of(
            data, None, models.reading.intermediate, models.organism, models.reading.rules
        )
    if models.training is None:
        raise InputError(
            "Loaded models keep no rows to judge a policy on.",
            "Pass other isolates as data=.",
            code="data",
        )
    return models.training.panel


def _given(given: Any, models: RiskModels, panel: Panel, notes: Notes) -> pd.Series:
    """Return the drug that each specimen's clinician gave, where it is one with results."""
    if not isinstance(given, pd.Series):
        check_columns(panel.rows, given, what="The isolates")
        if any(given in model.columns for model in models.values()):
            notes.add(
                f"{given!r} is a predictor, so the policy sees the choice that it is compared with."
            )
        given = panel.rows[given]
    elif given.index.is_unique and panel.rows.index.isin(given.index).all():
        given = given.loc[panel.rows.index]
    else:
        raise InputError("given= must be a column's name, or a Series on the isolates' index.")
    codes, texts = distinct(given)
    scored = set(models.table.index).intersection(panel.tested.columns[panel.tested.any()])
    names = [
        drug_named(text) if drug_named(text) in scored else antibiotic_in(spelling(text))
        for text in texts
    ]
    drugs = pd.Series(
        np.array([*(name if name in scored else None for name in names), None], object)[codes]
    )
    if drugs.isna().all():
        raise InputError(
            f"None of the clinicians' drugs has results here. They are {listed(texts)}."
        )
    if lacking := drugs.isna().sum():
        other = [text for text, name in zip(texts, names, strict=True) if name not in scored]
        notes.add(
            f"The comparison with the clinicians leaves out {lacking:,} specimen(s) with no drug "
            f"given, or one that the models lack{f' ({listed(other, 4)})' * bool(other)}."
        )
    return drugs


def _remark(frontier: pd.DataFrame, scored: int, specimens: int, notes: Notes) -> bool:
    """Note what limits the frontier, and tell whether the specimens are enough."""
    if scored < specimens:
        notes.append(
            f"{specimens - scored:,} specimen(s) were not scored: they have no result for these "
            "drugs, or are the earliest and only train."
        )
    if untested := frontier["untested"].max():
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
