"""Countries and areas: codes, names, groups and populations.

Regions, income classes and populations are the World Bank's (CC BY 4.0). Subregions follow UN
M49, and the populations of areas that the Bank leaves out are from the UN's World Population
Prospects 2024 (CC BY 3.0 IGO).
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from amrstats.checks import first_rows
from amrstats.errors import InputError
from amrstats.reference.vocabulary import DATA, packaged_rows
from amrstats.tables.labels import by_label, unaccented

#: The World Bank's fiscal year of the regions and income classes, which rest on 2024's incomes.
CLASSIFICATION_YEAR = 2026
INCOME_ORDER = ["High income", "Upper middle income", "Lower middle income", "Low income"]
#: Codes that the World Bank uses and ISO 3166-1 does not have.
OUTSIDE_ISO = ("CHI", "XKX")

_SHORT_FORMS = {"st": "saint", "rep": "republic", "dem": "democratic", "is": "islands"}
_FILLERS = {"the", "of", "and"}
_TWO_PLACES = {
    "korea": "'South Korea' or 'North Korea'",
    "islands virgin": "'British Virgin Islands' or 'US Virgin Islands'",
}
# The WHO's and the ECDC's groups; the World Bank's are in the table of names.
_OTHER_AGGREGATES = (
    "EU", "EEA", "EU/EEA", "EU_EEA31", "EU27", "EU28", "EU_EEA30_21", "Global", "Total", "All",
    "All countries", "African Region", "Region of the Americas", "South-East Asia Region",
    "European Region", "Eastern Mediterranean Region", "Western Pacific Region", "INX",
    "Not classified",
)  # fmt: skip


def country_codes(names: Iterable[object] | str) -> pd.Series:
    """Turn country names or codes into ISO 3166-1 three-letter codes.

    Letter case, accents, punctuation and word order do not matter. A name that is merely
    similar to a country's is never taken for it: the error suggests it.

    Parameters
    ----------
    names : str, list or pandas.Series
        Names in English, French, Spanish, German or Portuguese, or two- or three-letter codes.
        "NA" is Namibia. Kosovo and the Channel Islands, which are outside ISO 3166-1, get the
        World Bank's XKX and CHI.

    Returns
    -------
    pandas.Series
        The codes, on the index of `names` if it has one.

    Examples
    --------
    >>> amr.country_codes(["Congo, Dem. Rep.", "viet nam", "NA", "Kosovo"]).tolist()
    ['COD', 'VNM', 'NAM', 'XKX']
    """
    if isinstance(names, pd.DataFrame) or not isinstance(names, Iterable):
        raise InputError(f"Give countries as a list or one column, not as {type(names).__name__}.")
    if not isinstance(names, pd.Series | str):
        names = list(names)
    given = names if isinstance(names, pd.Series) else pd.Series(names, dtype=object)
    codes = match_countries(given)
    if codes.isna().any():
        raise InputError(describe_unknown(given[codes.isna().to_numpy()]))
    return codes


def match_countries(names: pd.Series) -> pd.Series:
    """Return ISO3 codes on the same index, and missing for whatever is not a country."""
    positions, distinct = pd.factorize(names)
    found = pd.Series([*(_code(str(name)) for name in distinct), None])
    return found.take(positions).set_axis(names.index).rename("iso3")


def is_aggregate(names: pd.Series) -> np.ndarray:
    """Tell which names or codes stand for a group of countries, such as WLD or EU/EEA."""
    return by_label(names, lambda name: name_key(str(name)) in _aggregates())


def describe_unknown(names: pd.Series) -> str:
    """Say which names are not countries, where they are, and what was probably meant."""
    where = "" if names.name is None else f" in column {names.name!r}"
    given = names.dropna().astype(str).drop_duplicates()
    if given.empty:
        return (
            f"The country is missing{where}: {first_rows(names)}. Fill it in. If it is Namibia, "
            "whose code is NA, read the file with keep_default_na=False."
        )
    hints = "".join(_hint(name) for name in given.head(5))
    return (
        f"Unknown country{where}: {first_rows(given, 5)}.{hints} Correct the name, use the "
        "three-letter ISO code, or remove these rows."
    )


@cache
def country_table() -> pd.DataFrame:
    """Return every country and area, indexed by iso3. The frame is shared: do not change it.

    `region` and `income` are the World Bank's in `CLASSIFICATION_YEAR`, or "Unclassified".
    `economy` marks the Bank's 217 economies and `un_area` the UN's 237 countries and areas.
    `counted_in` names the economy whose population includes this place, where one does.
    """
    return pd.read_csv(DATA / "countries.csv", index_col="iso3")


def population(year: int) -> pd.Series:
    """Return the people of every country and area, for the nearest year from 1995 to 2025.

    Nobody is counted twice, so the sum is the world's: a place that is `counted_in` another,
    such as Réunion in France, has 0.
    """
    people = _populations()
    nearest = min(max(int(year), people.columns[0]), people.columns[-1])
    return people[nearest].astype(float).rename("population")


def name_key(name: str) -> str:
    """Reduce a name to its sorted words, so that "Korea, Rep." equals "Republic of Korea"."""
    plain = re.sub("['’`ʼ]", "", unaccented(name))
    words = (_SHORT_FORMS.get(word, word) for word in re.findall(r"[^\W_]+", plain))
    return " ".join(sorted(word for word in words if word not in _FILLERS))


@lru_cache(maxsize=4096)
def _code(name: str) -> str | None:
    # Codes must match letter for letter, or "N/A" would be Namibia.
    return _codes().get(name.strip().upper()) or _names().get(name_key(name))


def _hint(name: str) -> str:
    key = name_key(name[:100])
    if key in _aggregates():
        return f" {name!r} is a group of countries."
    if key in _TWO_PLACES:
        return f" For {name!r}, did you mean {_TWO_PLACES[key]}?"
    close = get_close_matches(key, _names(), n=1, cutoff=0.75)
    if not close:
        return ""
    return f" For {name!r}, did you mean {country_table().loc[_names()[close[0]], 'country']!r}?"


def _known(kind: str) -> dict[str, str]:
    return {r["name"]: r["iso3"] for r in packaged_rows("country_names.csv") if r["kind"] == kind}


@cache
def _codes() -> dict[str, str]:
    return {iso3: iso3 for iso3 in _known("code").values()} | _known("code")


@cache
def _names() -> dict[str, str]:
    return {name_key(name): iso3 for name, iso3 in _known("name").items()}


@cache
def _aggregates() -> set[str]:
    groups = _known("aggregate")
    return {name_key(name) for name in [*groups, *groups.values(), *_OTHER_AGGREGATES]}


@cache
def _populations() -> pd.DataFrame:
    return pd.read_csv(DATA / "population.csv", index_col="iso3").rename(columns=int)
