"""The Map page: the report's own map, and what goes with the pair that it shows."""

import numpy as np
import pandas as pd

import amrstats as amr
from amrstats.dashboard.data import Data, OpenTable
from amrstats.dashboard.explore import levels
from amrstats.dashboard.view import SHARES, View
from amrstats.errors import InputError
from amrstats.estimation.report.output import WHOLE_NUMBERS
from amrstats.estimation.report.page import add_maps
from amrstats.estimation.report.trust import describe_trust, what_not_to_use
from amrstats.estimation.survey import Pair
from amrstats.plots.atlas import VIEWS
from amrstats.plots.yearly import yearly_plot
from amrstats.readers.counts.datasets import reference_of
from amrstats.reference.countries import match_countries


def atlas(view: View, data: Data) -> None:
    """Every pair and year is sent at once, so that the browser recolours the map by itself."""
    estimates = _estimates(view, data)
    for advice in what_not_to_use(estimates):
        view.warning(advice)
    add_maps(view, estimates)


def mapped(view: View, data: Data) -> None:
    """Follow the map's own controls."""
    estimates, asked = _of_map(view, data), view.asked
    pairs = {" ".join(str(pair).split()): pair for pair in estimates.survey.pairs}
    years = {str(year): int(year) for year in estimates.years}
    pair, year = pairs.get(asked.get("layer", "")), years.get(asked.get("year", ""))
    if pair is None or year is None:
        raise InputError("Choose a pair and a year on the map.")
    show = "width" if asked.get("scale") == "width" else "value"
    zoom = asked["view"] if VIEWS.get(asked.get("view", "")) else False
    view.offer_figure(
        f"The map of {year}",
        "map",
        lambda: estimates.map(*pair[:2], year, specimen=pair.specimen, show=show, zoom=zoom),
    )
    shown = estimates.rows_of([pair], np.array([year]))
    view.offer_table("Its estimates", "map", shown.astype(WHOLE_NUMBERS), SHARES)
    view.offer_table("All estimates", "estimates", estimates.table.astype(WHOLE_NUMBERS), SHARES)
    _country(view, estimates, pair, asked.get("place", ""))

    if estimates.survey.is_extended(pair):
        # Drawn once: a change of year or country leaves it as it is.
        part = _source(data).keep((estimates.reference, pair), lambda: _trend(estimates, pair))
        view.blocks += part.blocks
        view.files |= part.files


def tested(view: View, data: Data) -> None:
    """The validation takes several times as long as the fit, so nothing else waits for it."""
    estimates = _of_map(view, data)
    validation = _source(data).keep(("tested", estimates.reference), lambda: estimates.validation)
    view.heading("How far to trust these estimates")
    describe_trust(view, estimates, validation)
    if validation is not None:
        view.offer_table("The validation", "validation", validation.metrics)
    view.notes("Notes on the estimates", estimates.notes)


def _trend(estimates: amr.Estimates, pair: Pair) -> View:
    view = View("", {}, estimates.simulated)
    trend = estimates.trend(*pair[:2], "income", specimen=pair.specimen)
    view.heading("Trend by income class")
    view.show_figure(
        "income-trend",
        trend.plot,
        "Each country counts by its population. Where few people live in measured countries, "
        "a trend is mostly the model's.",
    )
    view.about.update(estimates.survey.labels(pair))
    view.offer_table("Its figures", "income-trend", trend.table, SHARES)
    return view


def _country(view: View, estimates: amr.Estimates, pair: Pair, iso3: str) -> None:
    table = estimates.table[estimates.table["iso3"] == iso3].astype(WHOLE_NUMBERS)
    if table.empty:
        return
    name = table["country"].iloc[0]
    view.offer(
        f"{name}'s brief",
        f"{iso3}-brief",
        ["pdf", "html"],
        lambda path: estimates.brief(iso3).write(path),
    )
    view.offer_table(f"{name}'s estimates", iso3, table, SHARES)
    if (rows := estimates.survey.grouped(table).get(pair)) is not None:
        history = table.iloc[rows].assign(few=lambda rows: rows["source"] != "measured")
        last = history.iloc[-1]
        grade = f"Grade in {last['year']}: {last['trust']}."
        title = view.titled(f"{name}: {pair}. {grade} {estimates.caution(pair)}")
        view.offer_figure(
            f"{name}'s history",
            iso3,
            lambda: yearly_plot(history, title=title, hollow="no count in that year"),
        )


def _source(data: Data) -> OpenTable:
    return data.counts or data.called()


def _of_map(view: View, data: Data) -> amr.Estimates:
    """The estimates that the map shows, without its controls."""
    estimates = _estimates(View("", view.asked, view.simulated), data)
    if estimates.reference:
        view.about["on the scale of"] = estimates.reference
    return estimates


def _estimates(view: View, data: Data) -> amr.Estimates:
    source, reference = _source(data), None
    if data.counts and len(datasets := levels(source.table.get("dataset", pd.Series()))) > 1:
        usual = reference_of(source.table)
        reference = view.select("reference", "On the scale of", datasets, default=usual)

    def fit() -> amr.Estimates:
        counts = source.table if data.counts else _counted(source)
        return amr.estimate_prevalence(counts, reference=reference)

    return source.keep(("estimates", reference), fit)


def _counted(isolates: OpenTable) -> pd.DataFrame:
    places = isolates.table.filter(["iso3", "country"]).drop_duplicates()
    if any(match_countries(names.astype(object)).notna().any() for _, names in places.items()):
        counts = amr.to_counts(isolates.table)
        if "year" in counts:
            return counts
    raise InputError(
        f"A map needs each isolate's country and date, which {isolates.name} does not give. Add "
        "them, or upload surveillance counts."
    )
