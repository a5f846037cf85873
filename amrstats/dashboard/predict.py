"""The Predict page: the drugs in order for one patient."""

import pandas as pd

import amrstats as amr
from amrstats.dashboard.data import Data
from amrstats.dashboard.explore import choose, warn_of_gaps
from amrstats.dashboard.view import View
from amrstats.errors import InputError
from amrstats.lab.antibiogram.cumulative import ROUTINE

# The formula is made of these names alone, never of anything that the browser sends.
DETAILS = ("age", "sex", "specimen", "ward", "country")
_LABELS = {
    "rank": "Rank",
    "antibiotic": "Drug",
    "risk": "Risk of resistance",
    "caution": "Caution",
    "basis": "Basis",
    "tested": "Tested",
    "resistant": "Resistant",
    "auc": "Held-out AUC",
    "lower": "AUC, lower",
    "upper": "AUC, upper",
}


def predict(view: View, data: Data) -> None:
    source = data.called()
    isolates = source.table[source.table["sir"].notna()]
    organism = choose(view, "organism", "Organism", isolates["organism"])
    rows = isolates[isolates["organism"] == organism]
    details = [name for name in DETAILS if name in rows and rows[name].nunique() > 1]
    if not details:
        raise InputError(
            f"The isolates of {organism} differ in none of {', '.join(DETAILS)}, so there is "
            "nothing to predict from. The antibiogram on the Explore page gives their shares."
        )
    patient: dict[str, object] = {name: _ask(view, rows[name]) for name in details}
    if "age" in patient and pd.api.types.is_numeric_dtype(rows["age"]):
        patient["age"] = _age(view, str(patient["age"]), rows["age"])

    # One organism at a time: across organisms, telling them apart would earn most of the AUC.
    formula = f"~ {' + '.join(details)}"
    models = source.keep(
        ("models", organism), lambda: amr.risk_models(formula, rows, learner="logistic")
    )
    table = models.rank(patient | {"organism": organism}).join(models.table, on="antibiotic")
    scores = ["auc", "lower", "upper"]
    table[scores] = table[scores].astype(float).where(table["basis"] == "model")
    table["caution"] = _cautions(table, rows, patient)
    own = source.table[source.table["organism"] == organism]
    warn_of_gaps(view, own, "Repeat cultures may inflate both the risks and the AUCs.")
    if weak := (table["lower"] <= 0.5).sum():
        view.warning(
            f"Not shown to beat guessing: {weak} of {table['auc'].count()} models. For those "
            "drugs, a risk that changes with the patient's details may be chance."
        )
    described = ", ".join(f"{name} {view.values[name]}" for name in details)
    shown = table[list(_LABELS)].reset_index(drop=True)
    view.table(
        shown,
        f"{organism}; {described}",
        percent=["risk"],
        formats=dict.fromkeys(scores, ".2f"),
        labels=_LABELS,
    )
    view.offer_table("This table", "ranking", shown.assign(organism=organism, **patient), ["risk"])
    view.paragraph(
        f"Each drug has a logistic model, trained on {source.name} and scored on isolates held "
        "out from it, with a 95% interval. An AUC of 0.5 is guessing, and 1 is perfect. A drug "
        "with too few of either result for a model gets its prevalence, with half an isolate added "
        "to each side, so that no risk is 0. I counts as its guideline says. Repeat cultures are "
        "included, so risks can differ from the shares on the Explore page."
    )
    # The page shows risks, and makes no calls at a threshold.
    view.notes("Notes on the models", [note for note in models.notes if "threshold" not in note])


def _cautions(table: pd.DataFrame, rows: pd.DataFrame, patient: dict[str, object]) -> list[str]:
    """Say where a model is weak, or has not seen all kinds of isolate."""
    tested = {
        name: set(rows["antibiotic"][rows[name].astype(str) == value])
        for name, value in patient.items()
        if isinstance(value, str)
    }
    cautions, isolates = [], rows["isolate"].nunique()
    columns = ["antibiotic", "basis", "lower", "tested", "caveat"]
    for drug, basis, lower, count, caveat in table[columns].itertuples(index=False):
        found = ["not shown to beat guessing"] if lower <= 0.5 else []
        found += [caveat] if pd.notna(caveat) and caveat else []
        if basis in ("model", "prevalence"):
            found += [
                f"never tested for this {name}" for name in tested if drug not in tested[name]
            ]
            if count < ROUTINE * isolates:
                found.append(f"tested in only {100 * count // isolates}% of isolates")
        cautions.append("; ".join(found))
    return cautions


def _ask(view: View, values: pd.Series) -> str:
    name = str(values.name)
    if name == "age" and pd.api.types.is_numeric_dtype(values):
        return view.text(name, "Age (years)", f"{values.median():.0f}")
    return choose(view, name, name.title(), values)


def _age(view: View, text: str, ages: pd.Series) -> float:
    age = pd.to_numeric(text.replace(",", "."), errors="coerce")
    if not 0 <= age <= 120:
        raise InputError("Type the age in years, from 0 to 120.")
    if not ages.min() <= age <= ages.max():
        view.warning(
            f"The models learnt from ages {ages.min():g} to {ages.max():g}, and know nothing of "
            "this one."
        )
    return float(age)
