"""What the commands that read a laboratory's file share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amrstats.cli.options import pairs

if TYPE_CHECKING:
    import pandas as pd

File = Annotated[
    str, typer.Argument(help="The laboratory's export: text, Excel, Parquet or WHONET's SQLite.")
]
Files = Annotated[
    list[str],
    typer.Argument(help="One or more exports: text, Excel, Parquet or WHONET's SQLite."),
]
Laboratories = Annotated[
    bool,
    typer.Option("--laboratories", help="Each file is a laboratory, with its own patient numbers."),
]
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
    files: str | list[str],
    column: list[str] | None,
    codes: dict[str, str],
    organism: str | None,
    dayfirst: bool | None,
    laboratories: bool = False,
    negatives: bool = False,
) -> "pd.DataFrame":
    """Read the files, and print how much was read and which columns were not."""
    from amrstats.checks import listed
    from amrstats.readers.isolates.read import read_isolates

    names = [files] if isinstance(files, str) else files
    stems = [Path(name).stem for name in names]
    labels = stems if len(set(stems)) == len(stems) else names
    isolates = read_isolates(
        dict(zip(labels, names, strict=True)) if laboratories else names,
        columns=pairs("--column", column),
        dayfirst=dayfirst,
        codes=codes,
        organism=organism,
        negatives=negatives,
    )
    named = isolates["isolate"][isolates["organism"].notna()]
    summary = (
        f"Read {isolates['antibiotic'].count():,} results of {named.nunique():,} isolates from "
        f"{isolates.attrs['source']}."
    )
    if unread := isolates.attrs["unread"]:
        summary += f" Columns not read: {listed(unread, 30)}. See amrstats inspect."
    typer.echo(summary, err=True)
    return isolates


def chosen_guideline(
    guideline: str | None, breakpoints: str | None, codes: dict[str, str]
) -> "pd.DataFrame":
    from amrstats.readers.breakpoints.read import read_breakpoints
    from amrstats.reference.breakpoints import DEFAULT_GUIDELINE, guideline_table, one_guideline

    if breakpoints is None:
        return guideline_table(guideline or DEFAULT_GUIDELINE)
    table = read_breakpoints(breakpoints, guideline=guideline, codes=codes)
    return one_guideline(table)
