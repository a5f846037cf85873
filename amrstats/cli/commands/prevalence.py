"""`amrstats prevalence`: resistance by group, from isolates or counts."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from amrstats.cli.options import Cluster, Intermediate, Level, Seed, output_of


def command(
    file: Annotated[str, typer.Argument(help="A table of isolates or of counts.")],
    out: Annotated[Path, typer.Option(help="Folder for the tables, figures and report.")],
    outcome: Annotated[
        str | None,
        typer.Option(help="Column of S/I/R, 0/1 or counts. By default, resistant or sir."),
    ] = None,
    trials: Annotated[
        str | None, typer.Option(help="Column of the number tested. By default, tested.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(help="Grouping column; may be repeated. The last one's groups are compared."),
    ] = None,
    pool: Annotated[
        bool, typer.Option("--pool", help="Pool organisms and antibiotics that --by leaves out.")
    ] = False,
    cluster: Cluster = None,
    weights: Annotated[str | None, typer.Option(help="Column of survey weights.")] = None,
    standardise: Annotated[
        str | None, typer.Option(help="Column of strata to adjust for, such as age group.")
    ] = None,
    method: Annotated[
        str, typer.Option(help="auto, exact, wilson, jeffreys, bootstrap or bca.")
    ] = "auto",
    reference: Annotated[str | None, typer.Option(help="The group to compare against.")] = None,
    correction: Annotated[
        str, typer.Option(help="bonferroni, holm, benjamini-hochberg or none.")
    ] = "bonferroni",
    intermediate: Intermediate = "susceptible",
    level: Level = 0.95,
    seed: Seed = 0,
) -> None:
    """Estimate resistance by group, and compare the groups."""
    from amrstats.checks import check_choice
    from amrstats.numerics.shares.multiplicity import CORRECTIONS
    from amrstats.proportions.estimates import prevalence
    from amrstats.proportions.files import NEVER_POOLED, UserTable
    from amrstats.proportions.report import comparisons, write_prevalence
    from amrstats.tables.printing import as_text

    check_choice("correction", correction, CORRECTIONS)
    output = output_of("prevalence", out, ["report.html", "prevalence.csv", "prevalence/"], file)
    text = [outcome or "resistant", "sir", trials or "tested", *(by or []), cluster, standardise]
    given = UserTable(file, text, [weights, *chain(*NEVER_POOLED)])
    outcome, trials = given.results(outcome, trials)
    groups = given.groups(by or [], pool=pool)
    strata = given.labels(standardise, "standardise") if standardise else None
    weights = given.column(weights, "weights") if weights else None
    options: dict[str, Any] = {"level": level, "intermediate": intermediate, "seed": seed}
    options |= {"trials": trials, "cluster": given.labels(cluster, "cluster") if cluster else None}

    data, notes = given.data, given.notes
    table = prevalence(
        data, outcome, by=groups, weights=weights, standardise=strata, method=method, **options
    )
    notes += table.attrs["notes"]
    compared = {}
    if by and weights:
        notes.add("Groups are not tested for differences, as the tests take no survey weights.")
    elif by:
        compared = comparisons(
            data, outcome, groups, reference, notes, strata=strata, correction=correction, **options
        )
    with output.writing() as folder:
        subtitle = f"Column {outcome} of {given.source}"
        write_prevalence(folder, table, compared, subtitle=subtitle, notes=notes)
    typer.echo(as_text({"Prevalence": table}, f"See {out / 'report.html'}"))
