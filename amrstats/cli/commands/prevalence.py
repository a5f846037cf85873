"""`amrstats prevalence`: resistance by group, from isolates or counts."""

from pathlib import Path
from typing import Annotated, Any

import typer

# A share pooled over drugs or species means nothing, so these columns always form groups.
_NEVER_POOLED = (("organism", "pathogen", "species"), ("antibiotic", "drug", "antimicrobial"))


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
    cluster: Annotated[str | None, typer.Option(help="Column of patient or hospital.")] = None,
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
    intermediate: Annotated[
        str, typer.Option(help="How I counts: susceptible, resistant or drop.")
    ] = "susceptible",
    level: Annotated[float, typer.Option(help="Confidence level.")] = 0.95,
    seed: Annotated[int, typer.Option(help="For bootstraps and Monte Carlo tests.")] = 0,
) -> None:
    """Estimate resistance by group, and compare the groups."""
    from amrstats.checks import check_choice, check_columns, listed
    from amrstats.errors import InputError
    from amrstats.numerics.multiplicity import CORRECTIONS
    from amrstats.proportions.estimates import prevalence
    from amrstats.proportions.inputs import Notes, one_spelling
    from amrstats.proportions.printing import as_text
    from amrstats.proportions.report import MOST_COMPARED, comparisons, write_prevalence
    from amrstats.readers.cells import typed
    from amrstats.readers.files import split_path
    from amrstats.readers.table import find_column, parse_numbers, read_data
    from amrstats.storage import output_folder

    check_choice("correction", correction, CORRECTIONS)
    data = read_data(file, whole=[trials or "tested"], text=[outcome or "resistant", "sir"])
    notes, source = Notes(data.attrs["notes"]), data.attrs["source"]
    data.attrs = {}

    def column(name: str | None) -> str | None:
        return name and (find_column(data, name) or name)

    outcome = column(outcome) or find_column(data, "resistant", "sir")
    if outcome is None:
        raise InputError(f"Name the results with --outcome: one of {listed(data.columns, 20)}.")
    trials = column(trials) or find_column(data, "tested")
    check_columns(data, outcome)
    # Only now is it known whether the outcome is a count, in which 1,234 has one meaning.
    cells = data[outcome].astype("category")
    if cells.cat.categories.dtype.kind == "O":
        data[outcome] = parse_numbers(cells, whole=True) if trials else typed(cells)
    groups = [str(column(name)) for name in by or []]
    found = [] if pool else [find_column(data, *names) for names in _NEVER_POOLED]
    for name in dict.fromkeys([*found, *groups, column(standardise)]):
        if name in data:
            data[name] = one_spelling(data[name], notes)
    if kept_apart := [c for c in found if c and c not in groups and data[c].nunique() > 1]:
        notes.add(f"Results are given for each {' and '.join(kept_apart)}; --pool pools them.")
    groups = kept_apart + groups

    options: dict[str, Any] = {"level": level, "intermediate": intermediate, "seed": seed}
    options |= {"trials": trials, "cluster": column(cluster)}
    strata = column(standardise)
    table = prevalence(
        data,
        outcome,
        by=groups,
        weights=column(weights),
        standardise=strata,
        method=method,
        **options,
    )
    notes += table.attrs["notes"]
    compared = {}
    if by and weights:
        notes.add("Groups are not tested for differences, as the tests take no survey weights.")
    elif by:
        if reference is not None:
            check_choice("reference", reference, dict.fromkeys(map(str, table[groups[-1]])))
        if table[groups[-1]].nunique() > MOST_COMPARED:
            notes.add(f"More than {MOST_COMPARED} groups are not compared; see amr.compare_groups.")
        compared = comparisons(
            data, outcome, groups, reference, notes, strata=strata, correction=correction, **options
        )
    with output_folder(out, inputs=[split_path(file)[0]]) as folder:
        subtitle = f"Column {outcome} of {source}"
        write_prevalence(folder, table, compared, subtitle=subtitle, notes=notes)
    typer.echo(as_text({"Prevalence": table}, f"See {out / 'report.html'}"))
