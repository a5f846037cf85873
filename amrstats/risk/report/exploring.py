"""`describe_isolates`: a look at the data before any model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns
from amrstats.errors import InputError
from amrstats.numerics.shares.intervals import share
from amrstats.proportions.estimates import prevalence
from amrstats.readers.table import find_column
from amrstats.reference.mic import read_mic
from amrstats.reference.sir import INTERMEDIATE
from amrstats.risk.data.columns import day_numbers, kind_of
from amrstats.risk.data.names import read_name, words_of
from amrstats.risk.data.results import (
    Panel,
    coded,
    drug_names,
    is_long,
    organisms_of,
    panel_of,
)
from amrstats.tables.labels import by_label, group_codes, relabelled
from amrstats.tables.notes import inherit, is_simulated
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = ("missingness", "co_resistance", "mic", "over_time", "by_place", "flow", "correlations")
# These figures draw another's table.
_TABLE_OF = {"network": "co_resistance", "place_network": "by_place"}
_REGIONS = ("continent", "who region", "region")
_MOST_IN_FLOW, _MOST_CORRELATED, _FEWEST_PAIRS = 4, 40, 10
_PLACES = ("country", "region", "hospital", "site", "ward")


def _gaps(values: pd.Series) -> int:
    """Count the cells that are missing or blank."""
    if values.dtype.kind != "O":
        return int(values.isna().sum())
    return int(by_label(values, lambda cell: not str(cell).strip(), blank=True).sum())


@dataclass(frozen=True, repr=False)
class Exploration:
    """Tables, each made when it is asked for. `plot(name)` draws one."""

    data: pd.DataFrame
    time: Any
    place: Any
    drugs: Any
    intermediate: str | None

    @cached_property
    def missingness(self) -> pd.DataFrame:
        """Each column's `missing` cells and their `share`, the emptiest first."""
        check_columns(self.data, *self.data.columns)
        gaps = [_gaps(values) for _, values in self.data.items()]
        missing = pd.Series(gaps, self.data.columns, name="missing")
        table = missing.sort_values(ascending=False, kind="stable").rename_axis("column")
        return inherit(table.reset_index().assign(share=table.array / len(self.data)), self.data)

    @cached_property
    def co_resistance(self) -> pd.DataFrame:
        """For each `antibiotic` and `other`, on the isolates `tested` against both.

        `estimate` is the share resistant to the other, of those `resistant` to the first;
        `phi` is the correlation.
        """
        if is_long(self.data):
            check_columns(self.data, "isolate", what="For co-resistance, the data")
        results = self._panel.resistant.sort_index(axis=1)
        drugs, known, r = (
            results.columns,
            results.notna().to_numpy(float),
            results.eq(1).to_numpy(float),
        )
        tested, first, both = known.T @ known, r.T @ known, r.T @ r
        spread = np.sqrt(first * (tested - first) * first.T * (tested - first.T))
        table = {"tested": tested, "resistant": first, "both": both}
        table = {name: counts.astype(int) for name, counts in table.items()}
        table["estimate"] = share(both, first)
        table["phi"] = (tested * both - first * first.T) / np.where(spread > 0, spread, np.nan)
        drugs = drugs.astype(str)
        pairs = pd.MultiIndex.from_product([drugs, drugs], names=["antibiotic", "other"])
        found = pd.DataFrame({name: value.ravel() for name, value in table.items()}, pairs)
        return inherit(found[~np.eye(len(drugs), dtype=bool).ravel()].reset_index(), self.data)

    @cached_property
    def mic(self) -> pd.DataFrame:
        """The `isolates` at each `mic` as reported, by organism and drug; `step` is its log2."""
        rows = pd.DataFrame({"organism": organisms_of(self.data)}, self.data.index)
        if is_long(self.data) and "mic" in self.data:
            parts = [
                rows.assign(antibiotic=drug_names(self.data).array, mic=self.data["mic"].array)
            ]
        else:
            parts = [
                rows.assign(antibiotic=d, mic=self.data[c].array) for c, d in self._mic_columns
            ]
        if not parts:
            raise InputError("The data have no MICs: a column 'mic', or ones such as 'cip_mic'.")
        keys = ["organism", "antibiotic"]
        counts = pd.concat(
            part.groupby([*keys, "mic"], observed=True).size().reset_index(name="isolates")
            for part in parts
        )
        readings = [read_mic(value) for value in counts["mic"]]
        counts["organism"] = counts["organism"].astype(str)
        counts["mic"] = [reading.text for reading in readings]
        counts["step"] = [r.low if np.isfinite(r.low) else r.high for r in readings]
        counts = counts.groupby([*keys, "step", "mic"], observed=True)["isolates"].sum()
        return inherit(counts.reset_index(), self.data)

    @property
    def _mic_columns(self) -> list[tuple[Any, str]]:
        named = [(column, words_of(column)) for column in self.data]
        mics = [c for c, words in named if "mic" in words and not any("log" in w for w in words)]
        return [(column, read_name(column).drug or str(column)) for column in mics]

    @cached_property
    def over_time(self) -> pd.DataFrame:
        """The share resistant to each drug in each `year`, as from `prevalence`."""
        values = self._column("time", self.time, ("year", "date"))
        if kind_of(values) == "date":
            values = pd.Series(pd.to_datetime(day_numbers(values), unit="D").year, dtype="Int64")
        return self._shares("year", values).dropna(subset="year")

    @cached_property
    def by_place(self) -> pd.DataFrame:
        """The share resistant to each drug in each `place`, as from `prevalence`."""
        return self._shares("place", self._column("place", self.place, _PLACES))

    @cached_property
    def flow(self) -> pd.DataFrame:
        """The `isolates` of each `place` with each pattern of results: "R", "S" or "untested".

        The place is the continent or region, if there is one. The drugs are those named, or
        the four with the most resistant isolates.
        """
        results = self._panel.resistant
        if self.drugs is None:
            results = results[results.sum().nlargest(_MOST_IN_FLOW).index]
        codes, places = group_codes(self._column("place", self.place, (*_REGIONS, *_PLACES)))
        table = results.map({0: "S", 1: "R"}.get).fillna("untested").astype(str)
        table.insert(0, "place", places.astype(str)[codes])
        counts = table[results.notna().any(axis=1)].groupby(list(table)).size()
        return inherit(counts.reset_index(name="isolates"), self.data)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Pearson's and Spearman's correlation of each `column` of numbers with each `other`."""
        rows = self._panel.rows if is_long(self.data) else self.data
        numbers = rows.select_dtypes(["number", "bool"]).astype(float)
        numbers = numbers.loc[:, numbers.max() > numbers.min()].iloc[:, :_MOST_CORRELATED]
        pairs = pd.MultiIndex.from_product([numbers.columns] * 2, names=["column", "other"])
        methods = {
            name: numbers.corr(name, _FEWEST_PAIRS).to_numpy().ravel()
            for name in ("pearson", "spearman")
        }
        return inherit(pd.DataFrame(methods, pairs).reset_index(), self.data)

    def _column(self, argument: str, given: Any, usual: tuple[str, ...]) -> pd.Series:
        if (name := find_column(self.data, *usual) if given is None else given) is None:
            raise InputError(f"The data have no column {usual[0]!r}. Name one in {argument}=.")
        return self._panel.rows[name]

    def _shares(self, name: str, values: pd.Series) -> pd.DataFrame:
        rows, results = self._panel.rows, self._panel.resistant
        isolate, drug = np.nonzero(results.notna().to_numpy() & values.notna().to_numpy()[:, None])
        table = {
            "antibiotic": relabelled(drug, list(results)),
            name: values.array.take(isolate),
            "resistant": results.to_numpy()[isolate, drug],
        }
        if cluster := "patient" if "patient" in rows else None:
            table[cluster] = coded(rows).person[isolate]
        found = prevalence(
            pd.DataFrame(table), "resistant", by=["antibiotic", name], cluster=cluster
        )
        return inherit(pd.DataFrame(found), self.data)

    @cached_property
    def _panel(self) -> Panel:
        return panel_of(self.data, self.drugs, self.intermediate, rules=False)

    def plot(self, kind: str = "missingness") -> "Figure":
        """Draw one of the tables, by its name, or a network.

        "network" joins the drugs whose resistances go together, and "place_network" joins each
        place to the drugs that are resisted there.
        """
        from amrstats.lab.resistance.mics import draw_counts
        from amrstats.plots import exploring
        from amrstats.plots.theme import marked

        check_choice("kind", kind, (*KINDS, *_TABLE_OF))
        if (table := getattr(self, _TABLE_OF.get(kind, kind))).empty:
            raise InputError(f"The table {kind!r} is empty, so there is nothing to draw.")
        if kind == "mic":
            return draw_counts(table, simulated=is_simulated(self.data))
        return marked(getattr(exploring, f"{kind}_plot")(table), is_simulated(self.data))

    def __repr__(self) -> str:
        title = f"{len(self.data):,} rows; the emptiest columns"
        return as_text({title: self.missingness.head(10)}, f"Tables: {', '.join(KINDS)}.")


def describe_isolates(
    data: pd.DataFrame,
    *,
    time: str | None = None,
    place: str | None = None,
    drugs: str | list[str] | None = None,
    intermediate: str | None = None,
) -> Exploration:
    """Describe missingness, co-resistance, MICs, and resistance over time and place.

    Parameters
    ----------
    data : pandas.DataFrame
        As from `read_isolates`, or a row per isolate with columns such as `cip_sr` and `cip_mic`.
        Organisms are pooled except in the MICs, so select one first.
    time, place : str, optional
        Columns. By default the year or date, and the country, region, hospital, site or ward.
    drugs : str or list of str, optional
        The columns of results, if their names do not name drugs.
    intermediate : {"susceptible", "resistant", "drop"}, optional
        How I counts. By default as the table's guideline says, or else as susceptible.

    Returns
    -------
    Exploration

    Examples
    --------
    >>> found = amr.describe_isolates(pd.DataFrame({"CIP": list("RRSS"), "GEN": list("RSSS")}))
    >>> found.co_resistance["estimate"].tolist()
    [0.5, 1.0]
    """
    check_columns(data, *(name for name in (time, place) if name is not None))
    check_choice("intermediate", intermediate, (*INTERMEDIATE, None))
    if data.empty:
        raise InputError("The data have no rows.")
    return Exploration(data.copy(deep=False), time, place, drugs, intermediate)
