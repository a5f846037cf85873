"""`amrstats report`: a laboratory's files as one page and a workbook."""

from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli import laboratory as lab
from amrstats.cli.commands.antibiogram import called
from amrstats.cli.options import output_of, pairs
from amrstats.errors import InputError


def command(
    files: lab.Files,
    out: Annotated[Path, typer.Option(help="Folder for report.html and report.xlsx.")],
    admissions: Annotated[
        str | None,
        typer.Option(help="A row for each stay: patient, admitted, discharged, outcome."),
    ] = None,
    year: Annotated[int | None, typer.Option(help="Report only this calendar year.")] = None,
    title: Annotated[str | None, typer.Option(help="Such as the hospital's name.")] = None,
    suppress: Annotated[int, typer.Option(help="Leave out groups of fewer patients.")] = 5,
    glass: Annotated[
        str | None,
        typer.Option(help="A country: also write GLASS's files for --year. They are not public."),
    ] = None,
    stay_column: Annotated[
        list[str] | None, typer.Option(help="OURS=THEIRS for the admissions; repeatable.")
    ] = None,
    hospice: Annotated[bool, typer.Option(help="Count discharge to a hospice as death.")] = True,
    guideline: lab.Guideline = None,
    breakpoints: lab.Breakpoints = None,
    column: lab.Columns = None,
    code: lab.Codes = None,
    organism: lab.Organism = None,
    dayfirst: lab.DayFirst = None,
    laboratories: lab.Laboratories = False,
) -> None:
    """Report organisms, antibiograms, phenotypes, incidence, deaths, MICs and alerts.

    What the files cannot support is left out, with the reason. For incidence, export the negative
    cultures too.
    """
    from amrstats.lab.hospital.admissions import link_admissions
    from amrstats.lab.hospital.glass import to_glass
    from amrstats.lab.report.annual import laboratory_report
    from amrstats.readers.stays import read_stays

    if glass and year is None:
        raise InputError("GLASS's files are for one year. Give --year with --glass.")
    names = ["report.html", "report.xlsx"]
    output = output_of("report", out, [*names, "glass/"], *files, admissions, breakpoints)
    codes, stays = pairs("--code", code), None
    if admissions:
        headers = pairs("--stay-column", stay_column)
        stays = read_stays(admissions, columns=headers, dayfirst=dayfirst, hospice=hospice)
    cultures = lab.read_export(files, column, codes, organism, dayfirst, laboratories, True)
    cultures = called(cultures, guideline, breakpoints, None, codes)
    report = laboratory_report(cultures, stays, year=year, title=title, suppress=suppress)
    with output.writing() as folder:
        for name in names:
            report.write(folder / name)
        if glass and year:
            linked = cultures if stays is None else link_admissions(cultures, stays)
            to_glass(linked, country=glass, year=year).write(folder / "glass")
    typer.echo(f"{report}\nSee {out / 'report.html'}")
    if glass:
        typer.echo(f"GLASS's files are in {out / 'glass'}. WHO's validator has not checked them.")
