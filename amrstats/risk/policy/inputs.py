"""What a policy is judged on: its isolates and specimens, and what the clinicians gave."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, listed
from amrstats.errors import InputError
from amrstats.reference.breakpoints import NOT_ALONE
from amrstats.risk.data.records import antibiotic_in, is_local
from amrstats.risk.data.results import Panel, coded, organism_column, panel_of
from amrstats.risk.ranking import RiskModels
from amrstats.tables.labels import combinations, distinct, spelling
from amrstats.tables.notes import Notes

# Plain rows can be alike by chance, but not nearly all of them.
_SAME_ROWS = 0.95
_AND = re.compile(r"[+,;&/|]|\b(?:and|plus|with)\b")


def panel_for(models: RiskModels, data: pd.DataFrame | None) -> Panel:
    """Return the isolates to score on. The models' own are known, so that they are held out."""
    own = models.training.panel if models.training else None
    if data is None:
        if own is None:
            raise InputError(
                "Loaded models keep no rows to judge a policy on.",
                "Pass other isolates as data=.",
                code="data",
            )
        return own
    check_columns(data)
    panel = panel_of(data, None, models.reading.intermediate, models.organism, models.reading.rules)
    if own is None or not len(columns := own.rows.columns.intersection(data.columns)):
        return panel
    theirs, ours = (
        pd.util.hash_pandas_object(rows[columns].astype(str), index="isolate" not in columns)
        for rows in (panel.rows, own.rows)
    )
    if max(theirs.isin(ours).mean(), ours.isin(theirs).mean()) < _SAME_ROWS:
        return panel
    if panel.rows.equals(own.rows):
        return own
    raise InputError(
        "The models were trained on these isolates, so they would flatter the policy.",
        "Leave out data=, and they are held out in turn; or pass only other isolates.",
        code="data",
    )


def without_organism(models: RiskModels, rows: pd.DataFrame) -> tuple[RiskModels, pd.DataFrame]:
    """Return the models and rows as they are before the culture grows."""
    if not models.mix:
        return models, rows
    column = organism_column(rows) or "organism"
    return replace(models, organism=None), rows.assign(**{column: None})


def unfit(models: RiskModels, rows: pd.DataFrame, drugs: list[str]) -> np.ndarray:
    """Mark the drugs that cannot treat a row's infection, as nitrofurantoin cannot in blood."""
    return ~models.caveats(rows)[drugs].isin(["", NOT_ALONE]).to_numpy()


def specimen_codes(panel: Panel) -> np.ndarray:
    """Number the specimens. Several organisms of one patient, date and type are one specimen."""
    rows = coded(panel.rows)
    patient, date, own = rows.patient, rows.labels("date")[0], np.arange(rows.size)
    same, first = combinations([patient, date, rows.labels("specimen")[0]], sort=False)
    mixed = np.bincount(same, panel.organisms != panel.organisms[first][same]) > 0
    return np.where(mixed[same] & (patient >= 0) & (date >= 0), first[same], own)


def _one_drug(order: object) -> str | None:
    """Return an order's drug, unless it is of several or is not systemic."""
    text = spelling(order)
    parts = {antibiotic_in(part.strip()) for part in _AND.split(str(order).casefold())} - {None}
    drug = antibiotic_in(text)
    # Trimethoprim/sulfamethoxazole is one drug, and none of its parts.
    return None if is_local(text) or (len(parts) > 1 and drug in parts) else drug


def given_drugs(given: Any, models: RiskModels, panel: Panel, notes: Notes) -> pd.Series:
    """Return the drug that each specimen's clinician gave, where it is one with results."""
    if not isinstance(given, pd.Series):
        check_columns(panel.rows, given, what="The isolates")
        if any(given in model.columns for model in models.values()):
            notes.add(
                f"{given!r} is a predictor, so the policy sees the choice that it is compared with."
            )
        given = panel.rows[given]
    elif given.index.equals(panel.rows.index):
        pass
    elif given.index.is_unique and panel.rows.index.isin(given.index).all():
        given = given.loc[panel.rows.index]
    else:
        raise InputError("given= must be a column's name, or a Series on the isolates' index.")
    codes, texts = distinct(given)
    scored = set(models.table.index).intersection(panel.tested.columns[panel.tested.any()])
    names = [text if text in scored else _one_drug(text) for text in texts]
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
            f"given, several, or one that the models lack{f' ({listed(other, 4)})' * bool(other)}."
        )
    return drugs
