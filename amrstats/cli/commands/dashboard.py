"""`amrstats dashboard`: pages to click on, served to this computer only."""

from typing import Annotated

import typer

from amrstats.cli import laboratory as lab
from amrstats.cli.options import pairs
from amrstats.errors import InputError


def command(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            help="Surveillance counts, a laboratory's export, or both. Without any, a simulated "
            "example."
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    guideline: lab.Guideline = None,
    breakpoints: lab.Breakpoints = None,
    column: lab.Columns = None,
    code: lab.Codes = None,
    dayfirst: lab.DayFirst = None,
) -> None:
    """Explore, map, interpret and predict in the browser."""
    from importlib.util import find_spec

    if find_spec("shiny") is None:
        raise InputError(
            'The dashboard is an extra. In your clone of amrstats, run pip install ".[dashboard]"'
        )
    from amrstats.dashboard.app import serve
    from amrstats.dashboard.data import Data

    data = Data(columns=pairs("--column", column), codes=pairs("--code", code))
    if breakpoints:
        data = data.with_breakpoints(breakpoints)
    if guideline:
        data = data.under(data.under(guideline).limits["guideline"].iloc[0])
    data = data.with_files(files, dayfirst) if files else data.with_example()
    serve(data, port, lambda address: typer.echo(f"Open {address} in a browser. Ctrl-C stops it."))
