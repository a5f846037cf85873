"""`amrstats trends`: every series of a report, tested for a trend."""

from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli.options import CountColumns, Level, output_of, pairs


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
    column: CountColumns = None,
    correction: Annotated[
        str, typer.Option(help="benjamini-hochberg, holm, bonferroni or none.")
    ] = "benjamini-hochberg",
    level: Level = 0.95,
) -> None:
    """Find the series in which resistance is rising or falling."""
    from amrstats.proportions.yearly import trends
    from amrstats.proportions.yearly_files import read_series, write_trends

    output = output_of("trends", out, ["report.html", "trends.csv", "trends/"], *counts)
    table, series = read_series(counts, by or [], pairs("--column", column), pool=pool)
    found = trends(table, series, correction=correction, level=level)
    with output.writing() as folder:
        write_trends(folder, found, ", ".join(Path(file).name for file in counts))
    typer.echo(f"{found}\nSee {out / 'report.html'}")
