"""`amrstats estimate`: from surveillance files to estimates, maps and a report."""

import re
from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli.options import input_paths, pairs
from amrstats.errors import InputError


def command(
    out: Annotated[Path, typer.Option(help="Folder for estimates.csv, maps/ and report.html.")],
    counts: Annotated[
        list[str] | None,
        typer.Argument(
            help="Surveillance files: a tidy table, ResistanceMap, GLASS or the ECDC Atlas. "
            "Without any, a simulated example."
        ),
    ] = None,
    worldbank: Annotated[
        list[str] | None,
        typer.Option(help="World Bank indicators, in place of the packaged ones; repeatable."),
    ] = None,
    method: Annotated[str, typer.Option(help="hierarchical or stepwise.")] = "hierarchical",
    years: Annotated[
        str | None, typer.Option(help="Such as 2020 or 2015-2022. By default, those of the counts.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="OURS=THEIRS, such as tested=N; repeatable.")
    ] = None,
    map_format: Annotated[str, typer.Option(help="png, svg or pdf.")] = "png",
    boundaries: Annotated[str | None, typer.Option(help="Your own polygons for maps/.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Of the five-fold validation.")] = 5,
    level: Annotated[float, typer.Option(help="Of the intervals.")] = 0.95,
    seed: Annotated[int, typer.Option(min=0, help="For the folds and draws.")] = 0,
    jobs: Annotated[int, typer.Option(min=1, help="Processes to use.")] = 2,
) -> None:
    """Estimate resistance in every country, with maps and a report."""
    import amrstats as amr
    from amrstats.checks import check_choice
    from amrstats.estimation.output import MAP_FORMATS, write_estimates
    from amrstats.storage import Output

    check_choice("--map-format", map_format, MAP_FORMATS)
    span, inputs = _span(years), input_paths(*counts or [], *worldbank or [], boundaries)
    output = Output(
        out, ["report.html", "estimates.csv", "validation.csv", "maps/"], inputs, command="estimate"
    )
    if counts:
        table = amr.read_counts(counts, columns=pairs("--column", column))
    else:
        typer.echo("No file was given, so this is the simulated example.", err=True)
        table = amr.datasets.example_counts()
    components, notes = None, []
    if worldbank:
        panel = amr.read_worldbank(worldbank)
        components = amr.worldbank_components(panel)
        notes = [*panel.attrs["notes"], *components.notes, f"The profiles are {components}."]

    with output.writing() as folder:
        estimates = amr.estimate_prevalence(table, components, method, span, level=level, seed=seed)
        estimates.notes += notes
        typer.echo(f"{estimates}.")
        # A fault in the polygons, or a place without one, should show before the validation.
        amr.choropleth(estimates.table.drop_duplicates("iso3"), "estimate", boundaries=boundaries)
        write_estimates(
            estimates,
            folder,
            repeats=repeats,
            seed=seed,
            map_format=map_format,
            map_options={"boundaries": boundaries} if boundaries else {},
            n_jobs=jobs,
        )
    typer.echo(f"Wrote {out / 'report.html'}, with estimates.csv and maps/ beside it.")


def _span(text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{4})(?:\s*[-–:]\s*(\d{4}))?\s*", text)
    if not match or match[1] > (match[2] or match[1]):
        raise InputError(f"--years takes a year or a span, such as 2015-2022, not {text!r}.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)
