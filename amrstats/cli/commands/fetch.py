"""`amrstats fetch`: download World Bank indicators or WHO GLASS counts."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli.options import output_of
from amrstats.errors import InputError


class Publisher(StrEnum):
    worldbank = "worldbank"
    glass = "glass"


def command(
    source: Annotated[Publisher, typer.Argument(case_sensitive=False, help="Whose data.")],
    indicators: Annotated[
        list[str] | None,
        typer.Argument(help="World Bank codes, such as SP.POP.TOTL. Default: all (280 MB)."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .csv or .parquet file. Default: SOURCE.csv.")
    ] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Do not use the cache.")] = False,
    cache: Annotated[Path | None, typer.Option(help="The cache's folder.")] = None,
    url: Annotated[str | None, typer.Option(help="A mirror of the service.")] = None,
) -> None:
    """Download World Bank indicators or WHO GLASS counts, for `amrstats estimate`."""
    from amrstats.readers.downloads.services import fetch_glass, fetch_worldbank
    from amrstats.reports.csv import write_csv

    out = out or Path(f"{source}.csv")
    if out.suffix.lower() not in {".csv", ".parquet"}:
        raise InputError(f"--out {out} must name a .csv or .parquet file.")
    output = output_of("fetch", out.parent, [out.name])
    if source is Publisher.worldbank:
        table = fetch_worldbank(indicators or None, refresh=refresh, cache=cache, url=url)
    elif indicators:
        raise InputError("GLASS comes whole, and takes no indicators: amrstats fetch glass")
    else:
        table = fetch_glass(refresh=refresh, cache=cache, url=url)

    with output.writing() as scratch:
        if out.suffix.lower() == ".csv":
            write_csv(table, scratch / out.name)
        else:
            table.to_parquet(scratch / out.name)
    typer.echo(f"Wrote {len(table):,} rows for {table['iso3'].nunique()} countries to {out}")
