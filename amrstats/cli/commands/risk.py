"""`amrstats risk`: train a risk model and write its card, or predict from a saved one."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from amrstats.cli.options import output_of

if TYPE_CHECKING:
    import pandas as pd

Names = list[str] | None


def command(
    file: Annotated[str, typer.Argument(help="A table with a row per isolate or patient.")],
    out: Annotated[Path, typer.Option(help="Folder for the model, predictions and card.")],
    formula: Annotated[
        str | None,
        typer.Option(help='To train: "resistant ~ ." by default; "~ age" for all drugs.'),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="To predict: a saved model.")] = None,
    unitigs: Annotated[
        str | None, typer.Option(help="An Rtab file to join, by the column of sample names.")
    ] = None,
    annotations: Annotated[
        Path | None, typer.Option(help="A table of unitigs and their names, for the card.")
    ] = None,
    learner: Annotated[str, typer.Option(help="auto, logistic, xgboost, mlp and so on.")] = "auto",
    groups: Annotated[Names, typer.Option(help="Column to hold out whole. Repeatable.")] = None,
    time: Annotated[
        str | None, typer.Option(help="Column of dates, to test on later rows.")
    ] = None,
    by: Annotated[Names, typer.Option(help="Column for results by group. Repeatable.")] = None,
    allow: Annotated[Names, typer.Option(help="A predictor that is no leak. Repeatable.")] = None,
    intermediate: Annotated[
        str | None,
        typer.Option(help="Overrule the guideline on I: susceptible, resistant, drop or separate."),
    ] = None,
    tune: Annotated[str | None, typer.Option(help="grid or bayes.")] = None,
    metric: Annotated[
        str, typer.Option(help="To tune for: log_loss, auc, auprc, f1_weighted and so on.")
    ] = "log_loss",
    priority: Annotated[
        bool, typer.Option(help="For all drugs, keep only WHO's priority pathogens.")
    ] = False,
    budget: Annotated[int, typer.Option(help="Trials per fold when tuning.")] = 20,
    threshold: Annotated[str, typer.Option(help="The risk that is called R, or balanced.")] = "0.5",
    oversample: Annotated[bool, typer.Option(help="Even out the outcomes in training.")] = False,
    folds: Annotated[
        str, typer.Option(help="Folds of the validation, or each: one group at a time.")
    ] = "5",
    seed: Annotated[int, typer.Option(help="For the folds and learners.")] = 0,
    jobs: Annotated[int | None, typer.Option(help="Folds to run side by side.")] = None,
) -> None:
    """Train a model of the risk of resistance and write its card, or predict with one."""
    from amrstats.checks import listed
    from amrstats.errors import InputError
    from amrstats.readers.table import read_data
    from amrstats.risk.learners import OWN
    from amrstats.risk.learners.wrapped import USUAL

    if formula and model:
        raise InputError("Give --formula to train or --model to predict, and not both.")
    if priority and not (formula or "").lstrip().startswith("~"):
        raise InputError('--priority is for a model of each drug, as with --formula "~ age".')
    if learner in USUAL:
        raise InputError(f"A model of {learner} cannot be saved. Use one of {listed(OWN, 10)}.")
    cut = float(threshold) if re.fullmatch(r"\d*\.?\d+", threshold) else threshold
    if model:
        names = ["predictions.csv", "ranking.csv"]
    else:
        names = ["model.amr", "metrics.csv", "held_out.csv", "model_card.html", "model_cards/"]
    output = output_of("risk", out, names, file, unitigs, model, annotations)
    data = read_data(file)
    if unitigs:
        data = _joined(data, unitigs)
    card = {"by": _columns(data, by), "source": data.attrs["source"], "annotations": annotations}
    with output.writing() as folder:
        if model:
            summary = _predict(folder, model, data, card)
        else:
            options = {
                **{"learner": learner, "intermediate": intermediate, "threshold": cut},
                **{"tune": tune, "budget": budget, "oversample": oversample, "metric": metric},
                "folds": int(folds) if folds.isdecimal() else folds,
                **{"groups": _columns(data, groups), "allow": _columns(data, allow)},
                **{"time": time and _columns(data, [time])[0], "seed": seed, "n_jobs": jobs},
            }
            summary = _train(folder, formula or "resistant ~ .", data, card, options, priority)
    typer.echo(f"{summary}\nSee {out}")


def _columns(data: "pd.DataFrame", names: Names) -> list[str]:
    from amrstats.checks import check_columns
    from amrstats.readers.table import find_column

    found = [name if name in data else find_column(data, name) or name for name in names or []]
    check_columns(data, *found, what=data.attrs["source"])
    return found


def _respelled(data: "pd.DataFrame", wanted: list[Any]) -> "pd.DataFrame":
    """Rename headers that differ from the wanted names only in case or spacing."""
    from amrstats.readers.table import find_column

    lacking = [name for name in wanted if name not in data][:100]
    found = {find_column(data, str(name)): name for name in lacking}
    return data.rename(columns={old: new for old, new in found.items() if old not in wanted})


def _joined(data: "pd.DataFrame", path: str) -> "pd.DataFrame":
    from amrstats.errors import InputError, warn
    from amrstats.readers.unitigs import read_unitigs

    unitigs = read_unitigs(path)
    matches = {name: data[name].astype(str).isin(unitigs.index) for name in data}
    key = max(matches, key=lambda name: data[name][matches[name]].nunique())
    if not matches[key].any():
        raise InputError(f"No column of {data.attrs['source']} names the samples of {path}.")
    if lacking := (~matches[key]).sum():
        warn(f"{lacking:,} row(s) have no unitigs, and were left out.")
    rows = data[matches[key]].astype({key: str}).set_index(key)
    joined = rows.join(unitigs, rsuffix="_unitig").rename_axis(key)
    joined.attrs = data.attrs
    return joined


def _distinct(data: "pd.DataFrame") -> "pd.DataFrame":
    """Label the rows by their number in the file, or by their sample if that is distinct."""
    from amrstats.errors import InputError

    if data.index.has_duplicates:
        raise InputError(f"A sample is in {data.index.name!r} twice. Keep one row for each.")
    return data.rename_axis(data.index.name or "row")


def _train(
    folder: Path, formula: str, data: "pd.DataFrame", card: Any, options: Any, priority: bool
) -> str:
    from amrstats.reports.csv import write_csv
    from amrstats.reports.names import file_names
    from amrstats.risk.drugs import risk_models
    from amrstats.risk.model import NOT_A_DEVICE, risk_model
    from amrstats.risk.report.card import write_card

    data = _distinct(_respelled(data, re.findall(r"\b[^\W\d]\w*\b(?!\()", formula)))
    if formula.lstrip().startswith("~"):
        models = risk_models(formula, data, priority=priority, **options)
        models.save(folder / "model.amr")
        write_csv(models.table, folder / "metrics.csv")
        for name, one in zip(file_names(list(models)), models.values(), strict=True):
            write_card(folder / "model_cards" / f"{name}.html", one, one.validation, data, **card)
        return f"{models}\n{NOT_A_DEVICE}"
    model = risk_model(formula, data, **options)
    model.save(folder / "model.amr")
    write_csv(model.validation.metrics, folder / "metrics.csv")
    assert model.validation.predictions is not None
    write_csv(model.validation.predictions, folder / "held_out.csv")
    write_card(folder / "model_card.html", model, model.validation, data, **card)
    return f"{model}\n{NOT_A_DEVICE}"


def _predict(folder: Path, path: Path, data: "pd.DataFrame", card: Any) -> str:
    import pandas as pd

    from amrstats.errors import InputError
    from amrstats.loading import load
    from amrstats.models.formula import columns_of, complete_rows
    from amrstats.reports.csv import write_csv
    from amrstats.risk.data.names import is_identifier
    from amrstats.risk.model import NOT_A_DEVICE, RiskModel
    from amrstats.risk.ranking import RiskModels

    model, data = load(path), _distinct(data)
    if not isinstance(model, RiskModel | RiskModels):
        raise InputError(f"{path} is not a risk model. Give one that `amrstats risk` saved.")
    ids = data[[name for name in data if len(str(name)) < 30 and is_identifier(name)]]
    summary = f"Predicted {len(data):,} row(s). {NOT_A_DEVICE}"
    if isinstance(model, RiskModels):
        data = _respelled(data, [name for one in model.values() for name in one.columns])
        write_csv(ids.join(model.predict(data)), folder / "predictions.csv")
        write_csv(ids.join(model.rank(data)), folder / "ranking.csv")
        return summary
    outcome = columns_of(model.roles.outcome)
    data = _respelled(data, [*model.columns, *outcome, *model.roles.groups])
    table = pd.concat([ids, model.predict(data), model.classify(data)], axis=1)
    write_csv(table, folder / "predictions.csv")
    if (
        not set(outcome) <= set(data)
        or data[complete_rows(data, outcome)[0]][outcome].nunique().max() < 2
    ):
        return summary
    from amrstats.risk.report.card import write_card

    validation = model.validate(data)
    write_csv(validation.metrics, folder / "outside_metrics.csv")
    write_card(folder / "outside_card.html", model, validation, data, **card)
    return f"{validation}\n{summary}"
