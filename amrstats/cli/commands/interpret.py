"""`amrstats interpret`: a laboratory's MICs and zones as S, I and R."""

from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli import laboratory as lab
from amrstats.cli.options import output_of, pairs


def command(
    files: lab.Files,
    out: Annotated[Path, typer.Option(help="Folder for interpreted.csv and summary.csv.")],
    guideline: lab.Guideline = None,
    breakpoints: lab.Breakpoints = None,
    site: lab.Site = None,
    column: lab.Columns = None,
    code: lab.Codes = None,
    organism: lab.Organism = None,
    dayfirst: lab.DayFirst = None,
    laboratories: lab.Laboratories = False,
) -> None:
    """Interpret MICs and zones, and show the breakpoint used for each."""
    from amrstats.errors import InputError
    from amrstats.lab.calls.guidelines import calls_by_breakpoint
    from amrstats.lab.calls.interpretation import interpret_isolates
    from amrstats.lab.coded import has_measurements
    from amrstats.reports.csv import write_csv

    output = output_of("interpret", out, ["interpreted.csv", "summary.csv"], *files, breakpoints)
    codes = pairs("--code", code)
    table = lab.chosen_guideline(guideline, breakpoints, codes)
    isolates = lab.read_export(files, column, codes, organism, dayfirst, laboratories)
    if not has_measurements(isolates):
        raise InputError(f"{isolates.attrs['source']} holds calls, but no MICs or zones.")
    rows = interpret_isolates(isolates, table, site=site)
    with output.writing() as folder:
        write_csv(rows, folder / "interpreted.csv")
        write_csv(calls_by_breakpoint(rows), folder / "summary.csv")
    rows = rows[rows["antibiotic"].notna()]
    calls = rows["sir"].value_counts(sort=False)
    counted = [f"{count:,} {call}" for call, count in calls.items() if count]
    typer.echo(
        f"{len(rows):,} results by {rows.attrs['guideline']}: "
        f"{', '.join([*counted, f'{len(rows) - calls.sum():,} with no call'])}.\n"
        f"See {out / 'interpreted.csv'}"
    )
