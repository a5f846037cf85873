"""`amrstats estimate`: from surveillance files to estimates, maps and a report."""

import re
from pathlib import Path
from typing import Annotated

import typer

from amrstats.cli.options import CountColumns, output_of, pairs
from amrstats.errors import InputError


def command(
    out: Annotated[Path, typer.Option(help="Folder for estimates.csv, maps/ and report.html.")],
    counts: Annotated[
        list[str] | None,
        typer.Argument(
            help="Surveillance files: a tidy table, ResistanceMap, GLASS or the ECDC Atlas. "
            "NAME=FILE names a file's dataset. Without any, a simulated example."
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(help="The dataset whose scale is used. By default, that of most countries."),
    ] = None,
    covariates: Annotated[
        str | None, typer.Option(help="A table of country, perhaps year, and a column for each.")
    ] = None,
    adjust: Annotated[
        str | None, typer.Option(help="testing: as if every country tested as much per head.")
    ] = None,
    prior: Annotated[
        bool, typer.Option(help="Use what other surveys showed of resistance and development.")
    ] = True,
    interval: Annotated[
        str, typer.Option(help="prevalence, or confidence to allow for a sample's yearly noise.")
    ] = "prevalence",
    worldbank: Annotated[
        list[str] | None,
        typer.Option(help="World Bank indicators, in place of the packaged ones; repeatable."),
    ] = None,
    method: Annotated[str, typer.Option(help="hierarchical or stepwise.")] = "hierarchical",
    years: Annotated[
        str | None, typer.Option(help="Such as 2020 or 2015-2022. By default, those of the counts.")
    ] = None,
    column: CountColumns = None,
    brief: Annotated[
        list[str] | None,
        typer.Option(help="A country, such as IND, for two pages in briefs/; repeatable."),
    ] = None,
    map_format: Annotated[str, typer.Option(help="png, svg or pdf.")] = "png",
    boundaries: Annotated[str | None, typer.Option(help="Your own polygons for maps/.")] = None,
    repeats: Annotated[
        int | None,
        typer.Option(min=1, help="Of the five-fold validation: 5, or fewer for over 5,000 rows."),
    ] = None,
    level: Annotated[float, typer.Option(help="Of the intervals.")] = 0.95,
    seed: Annotated[int, typer.Option(min=0, help="For the folds and draws.")] = 0,
    jobs: Annotated[int, typer.Option(min=1, help="Processes to use.")] = 2,
) -> None:
    """Estimate resistance in every country, with maps and a report."""
    import amrstats as amr
    from amrstats.checks import check_choice
    from amrstats.estimation.report.output import MAP_FORMATS, WRITTEN, write_estimates
    from amrstats.readers.table import read_data

    check_choice("--map-format", map_format, MAP_FORMATS)
    briefs = list(amr.country_codes(brief).unique()) if brief else []
    named = _datasets(counts or [])
    files = [file for some in named.values() for file in some] or counts or []
    span = _span(years)
    output = output_of("estimate", out, WRITTEN, *files, *worldbank or [], boundaries, covariates)
    if counts:
        table = amr.read_counts(named or counts, columns=pairs("--column", column))
    else:
        typer.echo("No file was given, so this is the simulated example.", err=True)
        table = amr.datasets.example_counts()
    components, notes = None, []
    if worldbank:
        panel = amr.read_worldbank(worldbank)
        components = amr.worldbank_components(panel)
        notes = [*panel.attrs["notes"], *components.notes, f"The profiles are {components}."]

    with output.writing() as folder:
        estimates = amr.estimate_prevalence(
            table,
            components,
            method,
            span,
            reference=reference,
            covariates=read_data(covariates) if covariates else None,
            adjust=adjust,
            prior=prior,
            interval=interval,
            level=level,
            seed=seed,
        )
        estimates.notes += notes
        typer.echo(f"{estimates}.")
        write_estimates(
            estimates,
            folder,
            repeats=repeats,
            seed=seed,
            map_format=map_format,
            boundaries=boundaries,
            briefs=briefs,
            n_jobs=jobs,
        )
    typer.echo(f"Wrote {out / 'report.html'}, with estimates.csv and maps/ beside it.")


def _datasets(counts: list[str]) -> dict[str, list[str]]:
    """Each dataset's files, if they are given as NAME=FILE. A file's own name may hold a =."""
    named = [text for text in counts if "=" in text and not Path(text.partition("::")[0]).exists()]
    if named and len(named) < len(counts):
        bare = next(text for text in counts if text not in named)
        raise InputError(f"Name every file's dataset or none, as in 'Ours={bare}'.")
    datasets: dict[str, list[str]] = {}
    for text in named:
        [(name, file)] = pairs("A dataset", [text]).items()
        datasets.setdefault(name, []).append(file)
    return datasets


def _span(text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{4})(?:\s*[-–:]\s*(\d{4}))?\s*", text)
    if not match or match[1] > (match[2] or match[1]):
        raise InputError(f"--years takes a year or a span, such as 2015-2022, not {text!r}.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)
