"""`amrstats trends`: every series of a report, tested for a trend."""

from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli.options import input_paths, pairs


def command(
    counts: Annotated[list[str], typer.Argument(help="Files of yearly counts.")],
    out: Annotated[Path, typer.Option(help="Folder for trends.csv, trends/ and report.html.")],
    by: Annotated[
        list[str] | None,
        typer.Option(
            help="A column that tells the series apart; repeatable. By default, country, "
            "specimen, pathogen and antibiotic."
        ),
    ] = None,
    pool: Annotated[
        bool, typer.Option("--pool", help="Pool pathogens and antibiotics that --by leaves out.")
    ] = False,
    column: Annotated[
        list[str] | None, typer.Option(help="OURS=THEIRS, such as tested=N; repeatable.")
    ] = None,
    correction: Annotated[
        str, typer.Option(help="benjamini-hochberg, holm, bonferroni or none.")
    ] = "benjamini-hochberg",
    level: Annotated[float, typer.Option(help="Confidence level.")] = 0.95,
) -> None:
    """Find the series in which resistance is rising or falling."""
    from amrstats.proportions.yearly import trends
    from amrstats.proportions.yearly_files import read_series, write_trends
    from amrstats.storage import Output

    names = ["report.html", "trends.csv", "trends/"]
    output = Output(out, names, input_paths(*counts), command="trends")
    table, series = read_series(counts, by or [], pairs("--column", column), pool=pool)
    found = trends(table, series, correction=correction, level=level)
    with output.writing() as folder:
        write_trends(folder, found, ", ".join(Path(file).name for file in counts))
    typer.echo(f"{found}\nSee {out / 'report.html'}")
