"""`amrstats antibiogram`: a laboratory's file as a cumulative antibiogram."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amrstats.cli import laboratory as lab
from amrstats.cli.options import input_paths, pairs
from amrstats.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_PERSONAL = re.compile(r"name|birth|^dob$|address|phone|mail|passport|^ssn$")
_NAMES_OF_PLACES = re.compile(
    r"ward|hospital|lab|site|facility|depart|unit|clinic|region|test|spec"
)
_MOST_GROUPS = 500
_FIRST_YEAR_OF_NEW_I = 2019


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
    from amrstats.lab.interpretation import interpret_isolates
    from amrstats.readers.isolates import read_isolates
    from amrstats.storage import Output

    check_choice("--rule", rule, [*RULES, "all"])
    names = ["report.html", "antibiogram.xlsx", "antibiogram.csv", "antibiogram.png"]
    output = Output(out, names, input_paths(file, breakpoints))
    codes = pairs("--code", code)
    table = lab.chosen_guideline(guideline, breakpoints, codes)
    isolates = read_isolates(
        file,
        columns=pairs("--column", column),
        dayfirst=dayfirst,
        codes=codes,
        organism=organism,
    )
    groups = [_group(isolates, name) for name in by or []]
    usual = "resistant"
    measured = has_measurements(isolates)
    if measured and (guideline or breakpoints or isolates["sir"].isna().all()):
        isolates = interpret_isolates(isolates, table, site=site)
        name = isolates.attrs["guideline"]
        isolates.attrs["notes"].insert(0, f"Measurements were interpreted by {name}.")
        zones = "zone" in isolates and not (table["method"] == "disk").any()
        if zones and (isolates["zone"].notna() & isolates["sir"].isna()).mean() > 0.5:
            raise InputError(
                f"Most results are disk zones, for which {name} has no limits here. Give a table "
                "that has them, such as WHONET's, with --breakpoints."
            )
        year = re.search(r"(?i)EUCAST\D*(20\d\d)", name)
        usual = "susceptible" if year and int(year[1]) >= _FIRST_YEAR_OF_NEW_I else usual
    elif guideline or breakpoints:
        raise InputError(f"{isolates.attrs['source']} has no MICs or zones to interpret.")
    result = antibiogram(
        isolates,
        groups,
        rule=None if rule == "all" else rule,
        intermediate=intermediate or usual,
        minimum=minimum,
        mrsa=mrsa,
    )
    with output.writing() as folder:
        for name in names:
            result.write(folder / name)
    typer.echo(f"{result}\nSee {out / 'report.html'}")


def _group(isolates: "pd.DataFrame", asked: str) -> str:
    """Return the column for --by. The output is for sharing, so it must not tell people apart."""
    from amrstats.checks import check_columns
    from amrstats.readers.isolate_columns import DESCRIPTIVE, IDENTIFIERS
    from amrstats.readers.table import find_column, header_key

    key = header_key(asked)
    name = find_column(isolates, asked) or isolates.attrs["columns"].get(key, asked)
    if key == "year" and "date" in isolates:
        return key
    check_columns(isolates, name, what=isolates.attrs["source"])
    numbers = {*DESCRIPTIVE["patient"], *(n for names in IDENTIFIERS.values() for n in names)}
    personal = name == "patient" or key in numbers
    personal |= bool(_PERSONAL.search(key)) and not _NAMES_OF_PLACES.search(key)
    levels = isolates[name].nunique()
    people = isolates["patient" if "patient" in isolates else "isolate"].nunique()
    if personal or levels > _MOST_GROUPS or levels > max(people / 2, 12):
        raise InputError(
            f"--by {asked} could identify patients, so it is not written into a report. Choose a "
            f"column of at most {_MOST_GROUPS} groups, such as ward, specimen or year."
        )
    return name
