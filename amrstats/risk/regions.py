"""`compare_regions`: one model for all, a threshold for each region, or a model for each.

Leaving the region out of a model does not make it serve the regions equally, so Farquhar (2026)
advises regional thresholds or models. Each is tried on the same held-out rows. Every threshold
aims at the same sensitivity, and is set on inner folds of the training rows.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, listed
from amrstats.errors import InputError, quietly, warn
from amrstats.evaluation.fairness import fairness_audit
from amrstats.parallel import parallel_map
from amrstats.reference.sir import INTERMEDIATE
from amrstats.risk.data.cohort import MIN_OF_EACH, Split
from amrstats.risk.fit.scoring import Scorer
from amrstats.risk.fit.study import Study
from amrstats.risk.fit.validation import Plan, held_out
from amrstats.risk.model import RiskModel, as_rows, build
from amrstats.tables.labels import find_labels
from amrstats.tables.notes import Notes, inherit
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STRATEGIES = GLOBAL, THRESHOLDS, MODELS, LEFT_OUT = (
    "global model",
    "regional thresholds",
    "regional models",
    "region left out",
)
_RATES = ["sensitivity", "lower", "upper", "specificity"]


@dataclass(frozen=True, repr=False)
class RegionComparison:
    """Ways to serve several regions, scored on the same held-out rows.

    Attributes
    ----------
    table : a row per `strategy`: `auc` among isolates of one region, its `difference` from the
        global model's with limits and `p_value`; `brier`, `sensitivity`, `specificity`; and the
        largest `gap` in sensitivity, with `lower`, `upper` and the `verdict` of `fairness_audit`
    by_region : the same for each strategy and `region`; there `lower` and `upper` are the
        sensitivity's, and `mean_risk` stands beside the `prevalence`
    predictions : each row's held-out `risk` and `call` under each strategy
    model, models : the global model, and that of each region with enough isolates
    thresholds : each region's threshold for the global model
    """

    table: pd.DataFrame
    by_region: pd.DataFrame
    predictions: pd.DataFrame
    model: RiskModel
    models: dict[Any, RiskModel]
    thresholds: pd.Series
    sensitivity: float
    notes: list[str]

    def predict(self, new: Any, strategy: str = MODELS) -> pd.DataFrame:
        """Return each row's `risk` and `call`. A new region gets the global model and threshold."""
        check_choice("strategy", strategy, STRATEGIES[:3])
        new, by = as_rows(new), self.thresholds.index.name
        check_columns(new, str(by), what="The new data")
        site = find_labels(new[by], self.thresholds.index)
        if strategy != GLOBAL and (site < 0).any():
            warn(
                f"The global model is used for {listed(new[by][site < 0].unique())}: these are new."
            )
        risk, cut = (
            self.model.predict(new).to_numpy(copy=True),
            np.full(len(new), self.model.threshold),
        )
        if strategy != GLOBAL:
            cut = np.append(self.thresholds, self.model.threshold)[site]
        for name, model in self.models.items() if strategy == MODELS else ():
            if (own := site == self.thresholds.index.get_loc(name)).any():
                risk[own], cut[own] = model.predict(new[own]), model.threshold
        return inherit(
            pd.DataFrame({"risk": risk, "call": np.where(risk >= cut, "R", "S")}, new.index), new
        )

    def plot(self) -> "Figure":
        """Draw each region's sensitivity, specificity and AUC under each strategy."""
        from amrstats.plots.risk import regions_plot
        from amrstats.plots.theme import marked

        return marked(regions_plot(self.by_region, self.sensitivity), self.model.roles.simulated)

    def __repr__(self) -> str:
        shown = [
            "strategy",
            "auc",
            "p_value",
            "sensitivity",
            "specificity",
            "gap",
            "lower",
            "upper",
            "verdict",
        ]
        title = f"Aiming at a sensitivity of {self.sensitivity:.0%}; {self.model.validation.scheme}"
        return as_text({title: self.table[shown]}, *self.notes)


def compare_regions(
    formula: str,
    data: pd.DataFrame,
    by: str,
    *,
    sensitivity: float = 0.8,
    tolerance: float = 0.10,
    **options: Any,
) -> RegionComparison:
    """Compare one global model with regional thresholds, regional models, and a region left out.

    Parameters
    ----------
    formula, data
        As for `risk_model`. A dot leaves out the region.
    by : str
        The column of regions, hospitals or other sites.
    sensitivity : float, default 0.8
        The share of resistant isolates that each threshold aims to find.
    tolerance : float, default 0.10
        The widest acceptable gap in sensitivity between regions.
    **options
        As for `risk_model`, such as `learner=` or `groups=`.

    Returns
    -------
    RegionComparison

    Examples
    --------
    >>> patients = amr.datasets.example_patients().head(1500)
    >>> found = amr.compare_regions("resistant ~ .", patients, "sex", learner="logistic", folds=2)
    >>> found.table["strategy"].tolist()
    ['global model', 'regional thresholds', 'regional models', 'region left out']
    """
    check_columns(data, by)
    check_choice("intermediate", options.get("intermediate"), (*INTERMEDIATE, None))
    if "threshold" in options or options.get("repeats", 1) != 1 or options.get("folds") == "each":
        raise InputError(
            "This comparison sets its own thresholds and splits.",
            "Give only sensitivity= and a number of folds=.",
        )
    n_jobs = options.pop("n_jobs", None)
    study = Study.of(formula, data, site=by, sensitivity=sensitivity, **options)
    cohort, notes = study.cohort, Notes(study.notes)
    assert cohort.site is not None
    names, site = cohort.site.categories.rename(by), cohort.site.codes
    rows = study.plan.rows
    own = {code: found for code in range(len(names)) if (found := _regional(study, site == code))}
    with quietly():
        model, *regional = build([study, *own.values()], n_jobs)
    if lacking := [name for code, name in enumerate(names) if code not in own]:
        notes.add(f"{listed(lacking)} had too few isolates for a model, and keep the global one.")

    held = model.validation.predictions
    assert held is not None
    risks, calls = (
        np.tile(held[name].to_numpy(), (len(STRATEGIES), 1)) for name in ("risk", "call")
    )
    calls[1] = calls[2] = held["site_call"]
    for (code, each), fitted in zip(own.items(), regional, strict=True):
        place = rows.searchsorted(np.flatnonzero(site == code)[each.plan.rows])
        theirs = fitted.validation.predictions
        assert theirs is not None
        risks[2, place], calls[2, place] = theirs["risk"], theirs["call"]
    risks[3], calls[3] = _left_out(study, by, n_jobs).iloc[rows][["risk", "call"]].to_numpy().T

    scorer = study.plan.scorer(cohort)
    # Regions differ in prevalence, so pooled pairs would reward a model for knowing the region.
    strata = site[rows] + len(names) * (0 if scorer.period is None else scorer.period)
    scorer, regions = replace(scorer, period=strata), pd.Series(names[site[rows]], name=by)
    judged = [
        _judged(scorer, risk, call, risks[0], regions, tolerance, study.recipe.seed)
        for risk, call in zip(risks, calls, strict=True)
    ]
    table = pd.DataFrame(
        [{"strategy": name} | row for name, (row, _) in zip(STRATEGIES, judged, strict=True)]
    )
    by_region = _stacked([part for _, part in judged]).reset_index(drop=True)
    about = pd.DataFrame(
        {"region": regions.array, "resistant": held["resistant"].array}, held.index
    )
    predictions = _stacked(
        [about.assign(risk=r, call=c) for r, c in zip(risks, calls, strict=True)]
    )
    table, by_region, predictions = (
        inherit(t, data, notes=notes) for t in (table, by_region, predictions)
    )
    return RegionComparison(
        table,
        by_region,
        predictions,
        model,
        dict(zip(names[list(own)], regional, strict=True)),
        pd.Series(model.trained.main.by_site, names, name="threshold"),
        float(sensitivity),
        list(notes),
    )


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, keys=STRATEGIES, names=["strategy"]).reset_index(0)


def _regional(study: Study, own: np.ndarray) -> Study | None:
    """Return one region's share of a study and of its splits, if it has enough to learn from."""
    cohort, place = replace(study.cohort.rows(np.flatnonzero(own)), site=None), own.cumsum() - 1

    def enough(rows: np.ndarray) -> bool:
        return np.bincount(cohort.classes[rows], minlength=2).min() >= MIN_OF_EACH

    parts = [
        (r, k, Split(*(place[rows[own[rows]]] for rows in split)))
        for r, k, split in study.plan.splits
    ]
    plan = Plan(
        study.plan.scheme, [part for part in parts if len(part[2].test) and enough(part[2].train)]
    )
    if not plan.splits or not enough(plan.rows):
        return None
    return study._replace(cohort=cohort, plan=plan, notes=Notes())


def _left_out(study: Study, by: str, n_jobs: int | None) -> pd.DataFrame:
    """Return every row's predictions by a model that has seen nothing of its region."""
    plan = Plan.by_site(study.cohort, by)
    cohort = replace(study.cohort, site=None)
    tasks = [partial(held_out, cohort, study.recipe, *split) for split in plan.splits]
    return plan.gathered(
        parallel_map(operator.call, tasks, n_jobs=n_jobs, label="Leaving regions out")
    )[0]


def _judged(
    scorer: Scorer,
    risk: np.ndarray,
    call: np.ndarray,
    reference: np.ndarray,
    regions: pd.Series,
    tolerance: float,
    seed: int,
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return a strategy's row of the table, and its rows by region."""
    with quietly():
        audit = fairness_audit(
            scorer.y,
            call,
            regions,
            thresholds=0.5,
            tolerance=tolerance,
            cluster=scorer.cluster,
            seed=seed,
        )
    test = scorer.paired(risk, reference)
    row = {
        "auc": scorer.auc(risk),
        "difference": test["difference"],
        "difference_lower": test["lower"],
        "difference_upper": test["upper"],
        "p_value": np.nan if np.array_equal(risk, reference) else test["p_value"],
        "brier": np.mean((risk - scorer.y) ** 2),
    } | audit.gaps.iloc[0][
        ["sensitivity", "specificity", "gap", "lower", "upper", "verdict"]
    ].to_dict()
    table = audit.by_group.rename(
        columns={"group": "region", "n": "isolates", "positives": "resistant"}
    )
    scores = scorer.by_group(risk, regions)[["auc", "prevalence", "mean_risk"]]
    return row, table[["region", "isolates", "resistant", *_RATES]].join(scores, on="region")
