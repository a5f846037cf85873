"""`read_worldbank`: the World Bank's downloads to one row per economy and year."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError, warn
from amrstats.parallel import in_threads
from amrstats.readers.files import each, naming
from amrstats.readers.keys import parse_countries, parse_years
from amrstats.readers.numbers import holds_no_numbers
from amrstats.readers.table import header_key, match_columns, parse_numbers, read_tables
from amrstats.reference.countries import is_aggregate
from amrstats.storage import PathLike

MAX_PANEL_CELLS = 250_000_000

_SPELLINGS = {
    "iso3": ["iso3", "country code", "iso3c", "countryiso3code", "iso code", "economy", "code"],
    "country": ["country name", "country", "entity"],
    "year": ["year", "time", "date"],
    "year code": ["time code"],
    "indicator": ["indicator code", "series code", "indicator id", "indicator", "series"],
    "title": ["indicator name", "series name"],
    "value": ["value"],
}
_PLACE_KEYS = {header_key(name) for name in _SPELLINGS["iso3"] + _SPELLINGS["country"]}
# As header keys: 1960, "1960 [YR1960]", YR1960, and R's X1960.
_YEAR_KEY = re.compile(r"(?:x|yr)?((?:19|20)\d\d)(?:yr\d{4})?")
_CODE_IN_TITLE = re.compile(r".*\[([\w.]+)\]", re.DOTALL)
_ROW_NUMBERS = re.compile(r"column\d+|unnamed\d+")


def read_worldbank(path: PathLike | Iterable[PathLike]) -> pd.DataFrame:
    """Read World Bank indicators into one row per economy and year.

    Takes the download of an indicator or a topic, a DataBank export, the bulk zip, a long table
    (country, year, indicator, value) or a wide one (country, year, a column per indicator).
    Aggregates such as World and High income are left out. Where files overlap, the first that
    has a value gives it.

    Parameters
    ----------
    path : str, Path, or a list of these
        The files, as downloaded.

    Returns
    -------
    pandas.DataFrame
        `iso3`, `year` and one column per indicator, named by its code. `attrs["notes"]` says
        what was read and left out.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "download.csv"
    >>> _ = file.write_text(
    ...     "Country Code,Indicator Code,2019,2020\\n"
    ...     "KEN,SP.POP.TOTL,51.2,52.2\\n"
    ...     "WLD,SP.POP.TOTL,7777,7855\\n"
    ... )
    >>> amr.read_worldbank(file)
      iso3  year  SP.POP.TOTL
    0  KEN  2019         51.2
    1  KEN  2020         52.2
    """
    panels, notes = [], []
    for file in each(path):
        for table in read_tables(file, header=_is_header, keep_types=True):
            source = table.attrs["source"]
            # The Bank's metadata and footers come with every download, and are no cause to warn.
            notes += table.attrs["notes"]
            with naming(source):
                panel, remarks = to_panel(table)
            panels.append(panel)
            notes += [f"{source}: {remark}" for remark in remarks]
    return join_panels(panels, notes)


def to_panel(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return any layout indexed by iso3 and year, with a column per indicator, and remarks."""
    found = match_columns(table, _SPELLINGS)
    years = {c: int(m[1]) for c in table if (m := _YEAR_KEY.fullmatch(header_key(c)))}
    places = [table[found[part]] for part in ["iso3", "country"] if part in found]
    if not places or not (years or "year" in found):
        raise InputError(
            "World Bank data needs a column of countries, and either a column of years or a "
            f"column for each year. The columns are {listed(table.columns, 20)}."
        )
    indicator = found.get("indicator", found.get("title"))
    # The Bank adds and drops aggregates, so in its own files any unknown code is taken for one.
    from_bank = "iso3" in found and bool(indicator or "year code" in found)
    iso3, is_group = parse_countries(*places, strict=not from_bank)
    if is_group.all():
        raise InputError("No row is for a country. Download the data for countries, not groups.")
    groups = places[-1][is_group].dropna().unique()
    unknown = is_group & ~is_aggregate(places[0]) & ~is_aggregate(places[-1])
    if unknown.any():
        strangers = listed(places[-1][unknown].unique())
        warn(f"Left out as neither a country nor a known aggregate: {strangers}.")
    table, iso3 = table[~is_group], iso3[~is_group]

    notes: list[str] = []
    if "year" not in found:
        if len(set(years.values())) < len(years) or years.keys() & table.attrs.get(
            "repeated_columns", ()
        ):
            raise InputError("A year has more than one column. Keep one for each year.")
        unnamed = pd.Series(Path(table.attrs["source"]).stem, iso3.index)
        names = table[indicator] if indicator else unnamed
        values = _numbers(table, list(years)).set_axis(list(years.values()), axis=1)
        panel = _arrange(values.rename_axis(columns="year"), iso3=iso3, indicator=names)
    elif indicator and "value" in found:
        year = parse_years(table[found["year"]])
        values = _numbers(table, [found["value"]])
        panel = _arrange(values, iso3=iso3, year=year, indicator=table[indicator])
    else:
        panel, notes = _from_wide(table, iso3, found)

    has_values = panel.notna().any(axis=1).groupby("year").transform("any")
    if not has_values.any():
        raise InputError("It holds no value for any country. Download it again.")
    panel = panel if has_values.all() else panel[has_values]
    span = panel.index.get_level_values("year")
    economies = panel.index.get_level_values("iso3").nunique()
    notes.insert(
        0,
        f"read {panel.shape[1]:,} indicator(s) for {economies} economies, {span.min()} to "
        f"{span.max()}.",
    )
    if len(groups):
        notes.append(f"left out {len(groups)} aggregates or other non-countries: {listed(groups)}.")
    return panel, notes


def join_panels(panels: list[pd.DataFrame], notes: list[str]) -> pd.DataFrame:
    """Put panels side by side. Where they overlap, the first that has a value gives it."""
    panel = panels[0] if len(panels) == 1 else pd.concat(panels, axis=1)
    if (again := panel.columns.duplicated()).any():
        later, panel, differing = panel.loc[:, again], panel.loc[:, ~again].copy(), []
        for name, values in later.items():
            if (panel[name].notna() & values.notna() & (panel[name] != values)).any():
                differing.append(name)
            panel[name] = panel[name].fillna(values)
        if differing:
            warn(
                note := f"The files give different values for {listed(dict.fromkeys(differing))}. "
                "Each was taken from the first file that has it."
            )
            notes = [*notes, note]
    if taken := [name for name in panel.index.names if name in panel]:
        raise InputError(f"An indicator is named {taken[0]!r}, as the rows' key is. Rename it.")
    panel = panel.sort_index()
    # A copy joins the columns into one block; pandas is slow with a thousand.
    panel = (panel if len(panels) == 1 else panel.copy()).reset_index()
    panel.attrs = {"notes": notes}
    return panel


def _is_header(keys: list[str]) -> bool:
    timed = any(key in _SPELLINGS["year"] or _YEAR_KEY.fullmatch(key) for key in keys)
    # The bulk zip's footnotes have a country and a year too.
    return timed and not _PLACE_KEYS.isdisjoint(keys) and "description" not in keys


def _numbers(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    columns = in_threads(parse_numbers, [table[name] for name in names], len(table))
    values = np.reshape(columns, (len(names), len(table)))
    return pd.DataFrame(values.T, table.index, names, copy=False)


def _arrange(values: pd.DataFrame, **keys: pd.Series | np.ndarray) -> pd.DataFrame:
    """Turn rows of one country and indicator, for one year or all, into a column per indicator."""
    rows = pd.DataFrame(keys, values.index)
    if (nameless := rows["indicator"].isna()).any():
        raise InputError(f"Row {nameless.idxmax()} names no indicator. Fill it in.")
    if (size := rows.nunique().astype(float).prod() * values.shape[1]) > MAX_PANEL_CELLS:
        raise InputError(
            f"By country and year these are {size:,.0f} values; the limit is "
            f"{MAX_PANEL_CELLS:,}. Keep fewer indicators."
        )
    values = values.set_axis(pd.MultiIndex.from_frame(rows.astype({"indicator": str})))
    if values.index.has_duplicates:
        repeats = values.groupby(list(keys))
        if (clash := (repeats.max() > repeats.min()).any(axis=1)).any():
            where = rows[values.index.isin([clash.idxmax()])]
            raise InputError(
                f"Rows {', '.join(map(str, where.index[:4]))} give different values of "
                f"{where['indicator'].iloc[0]!r} for {where['iso3'].iloc[0]} in one year. Keep one."
            )
        values = repeats.first()
    by_year = values.iloc[:, 0].unstack("year") if "year" in keys else values
    panel = by_year.unstack("iso3").T.swaplevel()
    return panel[list(map(str, rows["indicator"].unique()))].rename_axis(columns=None)


def _from_wide(
    table: pd.DataFrame, iso3: pd.Series, found: dict[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    keys = [column for part, column in found.items() if part != "value"]
    others = [c for c in table if c not in keys and not _ROW_NUMBERS.fullmatch(header_key(c))]
    words = [name for name in others if holds_no_numbers(table[name])]
    names = [name for name in others if name not in words]
    index = pd.MultiIndex.from_arrays(
        [iso3, parse_years(table[found["year"]])], names=["iso3", "year"]
    )
    codes = [match[1] if (match := _CODE_IN_TITLE.fullmatch(name)) else name for name in names]
    panel = _numbers(table, names).set_axis(index).set_axis(codes, axis=1)
    notes = [f"left out the columns of text: {listed(words)}."] if words else []
    if (shared := index.duplicated(keep=False)).any():
        clash = (panel[shared].groupby(["iso3", "year"]).nunique(dropna=False) > 1).any(axis=1)
        if clash.any():
            country, year = clash.idxmax()
            where = iso3.index[index.isin([(country, year)])]
            raise InputError(
                f"Rows {', '.join(map(str, where[:4]))} give different values for {country} in "
                f"{year}. Keep one row for each country and year."
            )
        notes.append(f"left out {index.duplicated().sum():,} exact repeat(s) of a row.")
        panel = panel[~index.duplicated()]
    return panel, notes
