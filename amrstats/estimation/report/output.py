"""The folder that `amrstats estimate` writes."""

import operator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from amrstats.errors import quietly
from amrstats.estimation.checking.validation import scorable
from amrstats.estimation.results import Estimates
from amrstats.parallel import parallel_map
from amrstats.plots.maps import MapWriter, choropleth
from amrstats.reports.csv import write_csv
from amrstats.reports.names import file_names

MAP_FORMATS = ("png", "svg", "pdf")
_TABLES = ["effects", "outliers", "testing_bias"]
WRITTEN = ["report.html", "estimates.csv", "estimates.amr", "validation.csv", "maps/", "briefs/"]
WRITTEN += [f"{name}.csv" for name in _TABLES]
WHOLE_NUMBERS = dict.fromkeys(["tested", "resistant", "last_measured"], "Int64")
_MAPS_PER_TASK = 24


def write_estimates(
    estimates: Estimates,
    folder: Path,
    *,
    repeats: int | None,
    seed: int,
    map_format: str,
    boundaries: str | None,
    briefs: list[str],
    n_jobs: int | None,
) -> None:
    """Write all that `WRITTEN` names."""
    survey, table = estimates.survey, estimates.table
    # A fault in the polygons, or a place without one, should show before the validation.
    choropleth(table.drop_duplicates("iso3"), "estimate", boundaries=boundaries)
    estimates.save(folder / "estimates.amr")
    for name in _TABLES:
        write_csv(getattr(estimates, name), folder / f"{name}.csv")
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
    write_csv(table.astype(WHOLE_NUMBERS), folder / "estimates.csv")

    jobs, positions = [], survey.grouped(table)
    for pair, name in zip(survey.pairs, file_names(map(str, survey.pairs)), strict=True):
        rows, stem = table.iloc[positions[pair]], folder / "maps" / name
        rows = rows[rows["year"] == estimates.map_year(pair)]
        options = estimates.map_texts(pair, rows) | {"boundaries": boundaries}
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
    with quietly():
        for path, rows, options in jobs:
            writer.write(path, rows, "estimate", **options)
