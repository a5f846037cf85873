"""`amrstats antibiogram`: a laboratory's file as a cumulative antibiogram."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amrstats.cli import laboratory as lab
from amrstats.cli.options import output_of, pairs
from amrstats.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def command(
    files: lab.Files,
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
            help="How I counts: resistant, susceptible or drop. By default susceptible under "
            "EUCAST since 2019, and otherwise resistant."
        ),
    ] = None,
    period: Annotated[
        str | None, typer.Option(help="Such as 2024, 2024Q1 or 2023-07/2024-06.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="A species, or a group such as Enterobacterales as one row; repeatable."),
    ] = None,
    antibiotic: Annotated[
        list[str] | None, typer.Option(help="A drug or class to show; repeatable.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The laboratory's name, for the title.")] = None,
    rules: Annotated[
        bool, typer.Option("--rules/--no-rules", help="Apply expert and surrogate rules.")
    ] = True,
    suppress: Annotated[
        int, typer.Option(help="Leave out groups of fewer patients; 0 shows all.")
    ] = 5,
    minimum: Annotated[int, typer.Option(help="Flag pairs with fewer results.")] = 30,
    mrsa: Annotated[bool, typer.Option("--mrsa", help="Add rows for MRSA.")] = False,
    guideline: lab.Guideline = None,
    breakpoints: lab.Breakpoints = None,
    site: lab.Site = None,
    column: lab.Columns = None,
    code: lab.Codes = None,
    organism: lab.Organism = None,
    dayfirst: lab.DayFirst = None,
    laboratories: lab.Laboratories = False,
) -> None:
    """Count first isolates into an antibiogram.

    The file's own calls are used, and MICs and zones that have none are interpreted. If you name
    a guideline, all are; in a file of calls alone, it says what I means.
    """
    from amrstats.checks import check_choice
    from amrstats.lab.antibiogram.cumulative import antibiogram
    from amrstats.lab.privacy import shareable_group
    from amrstats.lab.selection.first import RULES

    check_choice("--rule", rule, [*RULES, "all"])
    names = ["report.html", "antibiogram.xlsx", "antibiogram.csv", "antibiogram.png"]
    output = output_of("antibiogram", out, names, *files, breakpoints)
    codes = pairs("--code", code)
    isolates = lab.read_export(files, column, codes, organism, dayfirst, laboratories)
    groups = [shareable_group(isolates, name) for name in by or []]
    isolates = called(isolates, guideline, breakpoints, site, codes)
    result = antibiogram(
        isolates,
        groups,
        rule=None if rule == "all" else rule,
        intermediate=intermediate,
        rules=rules,
        suppress=suppress,
        period=period,
        organisms=only or None,
        antibiotics=antibiotic or None,
        laboratory=title,
        minimum=minimum,
        mrsa=mrsa,
    )
    with output.writing() as folder:
        for name in names:
            result.write(folder / name)
    typer.echo(f"{result}\nSee {out / 'report.html'}")


def called(
    isolates: "pd.DataFrame",
    guideline: str | None,
    breakpoints: str | None,
    site: str | None,
    codes: dict[str, str],
) -> "pd.DataFrame":
    """Return a file's results with the calls that the options ask for."""
    from amrstats.lab.calls.guidelines import check_zone_limits, is_increased_exposure
    from amrstats.lab.calls.interpretation import interpret_isolates, with_calls
    from amrstats.lab.coded import has_measurements

    if not has_measurements(isolates):
        if breakpoints or (guideline and is_increased_exposure(guideline) is None):
            raise InputError(f"{isolates.attrs['source']} has no MICs or zones to interpret.")
        return isolates.assign(guideline=guideline) if guideline else isolates
    table = lab.chosen_guideline(guideline, breakpoints, codes)
    if guideline or breakpoints:
        isolates = interpret_isolates(isolates, table, site=site)
        name = isolates.attrs["guideline"]
        isolates.attrs["notes"].insert(0, f"Measurements were interpreted by {name}.")
    else:
        isolates = with_calls(isolates, site=site)
    check_zone_limits(isolates, table)
    return isolates
