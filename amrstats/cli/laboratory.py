"""What the two commands that read a laboratory's file share."""

from typing import TYPE_CHECKING, Annotated

import typer

from amrstats.cli.options import pairs

if TYPE_CHECKING:
    import pandas as pd

File = Annotated[str, typer.Argument(help="The laboratory's export: text, Excel or Parquet.")]
Guideline = Annotated[
    str | None,
    typer.Option(help="A packaged table such as 'EUCAST 2025', or one within --breakpoints."),
]
Breakpoints = Annotated[
    str | None, typer.Option(help="Your own breakpoints: a table of AMR or WHONET, or JSON.")
]
Site = Annotated[
    str | None,
    typer.Option(help="One site for all rows, such as uti or meningitis. By default, by specimen."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", help="OURS=THEIRS, such as patient=Fall; repeatable."),
]
Codes = Annotated[
    list[str] | None, typer.Option("--code", help="CODE=NAME, such as CFX=cefuroxime; repeatable.")
]
Organism = Annotated[str | None, typer.Option(help="The organism, if the file names none.")]
DayFirst = Annotated[
    bool | None, typer.Option("--dayfirst/--monthfirst", help="For dates such as 01/02/2024.")
]


def read_export(
    file: str,
    column: list[str] | None,
    codes: dict[str, str],
    organism: str | None,
    dayfirst: bool | None,
) -> "pd.DataFrame":
    from amrstats.readers.isolates.read import read_isolates

    columns = pairs("--column", column)
    return read_isolates(file, columns=columns, dayfirst=dayfirst, codes=codes, organism=organism)


def chosen_guideline(
    guideline: str | None, breakpoints: str | None, codes: dict[str, str]
) -> "pd.DataFrame":
    from amrstats.readers.breakpoints.read import read_breakpoints
    from amrstats.reference.breakpoints import DEFAULT_GUIDELINE, guideline_table, one_guideline

    if breakpoints is None:
        return guideline_table(guideline or DEFAULT_GUIDELINE)
    table = read_breakpoints(breakpoints, guideline=guideline, codes=codes)
    return one_guideline(table, None, "Choose one with --guideline.")
