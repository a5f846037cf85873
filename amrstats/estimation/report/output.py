"""The folder that `amrstats estimate` writes."""

import operator
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from amrstats.errors import DataWarning
from amrstats.estimation.checking.validation import scorable
from amrstats.estimation.results import Estimates
from amrstats.parallel import parallel_map
from amrstats.plots.maps import MapWriter
from amrstats.reports.csv import write_csv
from amrstats.reports.names import file_names

MAP_FORMATS = ("png", "svg", "pdf")
_MAPS_PER_TASK = 24


def write_estimates(
    estimates: Estimates,
    folder: Path,
    *,
    repeats: int | None,
    seed: int,
    map_format: str,
    map_options: dict[str, Any],
    briefs: list[str],
    n_jobs: int | None,
) -> None:
    """Write estimates.csv, validation.csv, maps/, report.html and briefs/."""
    survey, table = estimates.survey, estimates.table
    for iso3 in briefs:
        brief = estimates.brief(iso3, seed=seed)
        for suffix in "pdf", "html":
            brief.write(folder / "briefs" / f"{iso3}.{suffix}")
    validation = None
    if scorable(survey).any():
        validation = estimates.validate(repeats=repeats, seed=seed, n_jobs=n_jobs)
    # Written even if empty, or an earlier run's scores would stay beside these estimates.
    metrics = validation.metrics if validation else pd.DataFrame(columns=["pathogen"])
    write_csv(metrics, folder / "validation.csv")
    whole = dict.fromkeys(["tested", "resistant", "last_measured"], "Int64")
    write_csv(table.astype(whole), folder / "estimates.csv")

    jobs = []
    for pair, name in zip(survey.pairs, file_names(map(str, survey.pairs)), strict=True):
        rows, options = estimates.map_layer(pair)
        stem, options = folder / "maps" / name, options | map_options
        jobs.append((f"{stem}.{map_format}", rows, options))
        if survey.is_extended(pair):
            jobs.append((f"{stem}.width.{map_format}", rows, options | {"show": "width"}))
    tasks = [partial(estimates.report, folder / "report.html", validation=validation)]
    for start in range(0, len(jobs), _MAPS_PER_TASK):
        tasks.append(partial(_draw, jobs[start : start + _MAPS_PER_TASK]))
    parallel_map(operator.call, tasks, n_jobs=n_jobs, label="Drawing the maps and the report")


def _draw(jobs: list[tuple[str, pd.DataFrame, dict[str, Any]]]) -> None:
    writer = MapWriter()
    # The command has named the places without a shape once, and need not for every map.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        for path, rows, options in jobs:
            writer.write(path, rows, "estimate", **options)
