"""`amrstats audit`: a model's performance and fairness, from a file of its predictions."""

from pathlib import Path
from typing import Annotated, Any

import typer

from amrstats.cli.options import Cluster, Intermediate, Level, Seed, output_of


def command(
    file: Annotated[str, typer.Argument(help="A table of held-out predictions.")],
    out: Annotated[Path, typer.Option(help="Folder for the tables, figures and report.")],
    truth: Annotated[str, typer.Option(help="Column of results: S/I/R or 0/1.")] = "truth",
    score: Annotated[str, typer.Option(help="Column of the model's scores or calls.")] = "score",
    by: Annotated[str, typer.Option(help="Column of the groups, such as region.")] = "group",
    threshold: Annotated[
        list[float] | None,
        typer.Option(help="May be repeated. The first also serves the metrics and the remedy."),
    ] = None,
    tolerance: Annotated[float, typer.Option(help="The widest acceptable gap.")] = 0.10,
    cluster: Cluster = None,
    intermediate: Intermediate = "susceptible",
    level: Level = 0.95,
    seed: Seed = 0,
) -> None:
    """Judge a model, and test whether it misses more resistance in some groups."""
    from amrstats.errors import InputError
    from amrstats.evaluation.fairness import fairness_audit
    from amrstats.evaluation.report import write_audit
    from amrstats.evaluation.scores import evaluate
    from amrstats.proportions.files import UserTable
    from amrstats.tables.notes import is_simulated, mark

    names = ["report.html", "metrics.csv", "by_group.csv", "gaps.csv", "audit/"]
    output = output_of("audit", out, names, file)
    given = UserTable(file, [by, cluster], [truth, score])
    data, notes = given.data, given.notes
    results, scores = data[given.column(truth, "truth")], data[given.column(score, "score")]
    results = mark(results, is_simulated(data))
    groups = data[given.labels(by, "by")]
    options: dict[str, Any] = {"level": level, "intermediate": intermediate, "seed": seed}
    options["cluster"] = data[given.labels(cluster, "cluster")] if cluster else None
    audit = fairness_audit(
        results, scores, groups, thresholds=threshold or None, tolerance=tolerance, **options
    )
    main = threshold[0] if threshold else audit.middle_threshold
    evaluation = evaluate(results, scores, threshold=main, **options)
    notes += audit.notes + evaluation.notes
    try:
        remedy = audit.equalise(main)
        notes += remedy.notes
    except InputError as reason:
        remedy = None
        notes.append(f"No thresholds by group were set. {reason}")
    with output.writing() as folder:
        subtitle = f"{scores.name} against {results.name} by {groups.name}, {given.source}"
        write_audit(folder, evaluation, audit, remedy, subtitle=subtitle, notes=notes)
    typer.echo(f"{audit}\nSee {out / 'report.html'}")
