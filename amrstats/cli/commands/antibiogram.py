"""`amrstats antibiogram`: a laboratory's file as a cumulative antibiogram."""

from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli import laboratory as lab
from amrstats.cli.options import input_paths, pairs
from amrstats.errors import InputError


def command(
    file: lab.File,
    out: Annotated[Path, typer.Option(help="Folder for the page, workbook, table and figure.")],
    by: Annotated[
        list[str] | None, typer.Option(help="Such as ward, specimen or year; repeatable.")
    ] = None,
    rule: Annotated[
        str, typer.Option(help="First isolates: m39, glass, episode, phenotype, or all.")
    ] = "m39",
    intermediate: Annotated[
        str | None,
        typer.Option(
            help="How I counts: resistant, susceptible or drop. By default susceptible if this "
            "command interprets by EUCAST since 2019, and otherwise resistant."
        ),
    ] = None,
    minimum: Annotated[int, typer.Option(help="Flag pairs with fewer results.")] = 30,
    mrsa: Annotated[bool, typer.Option("--mrsa", help="Add rows for MRSA.")] = False,
    guideline: lab.Guideline = None,
    breakpoints: lab.Breakpoints = None,
    site: lab.Site = None,
    column: lab.Columns = None,
    code: lab.Codes = None,
    organism: lab.Organism = None,
    dayfirst: lab.DayFirst = None,
) -> None:
    """Count first isolates into an antibiogram.

    The file's own calls are used. If it has none, or if you name a guideline, its MICs and zones
    are interpreted.
    """
    from amrstats.checks import check_choice
    from amrstats.lab.antibiograms import antibiogram
    from amrstats.lab.coded import has_measurements
    from amrstats.lab.first import RULES
    from amrstats.lab.guidelines import check_zone_limits, usual_intermediate
    from amrstats.lab.interpretation import interpret_isolates
    from amrstats.lab.privacy import shareable_group
    from amrstats.storage import Output

    check_choice("--rule", rule, [*RULES, "all"])
    names = ["report.html", "antibiogram.xlsx", "antibiogram.csv", "antibiogram.png"]
    output = Output(out, names, input_paths(file, breakpoints), command="antibiogram")
    codes = pairs("--code", code)
    table = lab.chosen_guideline(guideline, breakpoints, codes)
    isolates = lab.read_export(file, column, codes, organism, dayfirst)
    groups = [shareable_group(isolates, name) for name in by or []]
    measured = has_measurements(isolates)
    if measured and (guideline or breakpoints or isolates["sir"].isna().all()):
        isolates = interpret_isolates(isolates, table, site=site)
        name = isolates.attrs["guideline"]
        isolates.attrs["notes"].insert(0, f"Measurements were interpreted by {name}.")
        remedy = "Give a table that has them, such as WHONET's, with --breakpoints."
        check_zone_limits(isolates, table, remedy)
    elif guideline or breakpoints:
        raise InputError(f"{isolates.attrs['source']} has no MICs or zones to interpret.")
    result = antibiogram(
        isolates,
        groups,
        rule=None if rule == "all" else rule,
        intermediate=intermediate or usual_intermediate(isolates.attrs.get("guideline")),
        minimum=minimum,
        mrsa=mrsa,
    )
    with output.writing() as folder:
        for name in names:
            result.write(folder / name)
    typer.echo(f"{result}\nSee {out / 'report.html'}")
