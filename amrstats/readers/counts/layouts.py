"""The layouts that counts come in: tidy, ResistanceMap, WHO GLASS's three and the ECDC Atlas."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from amrstats.checks import first_rows, listed
from amrstats.errors import InputError
from amrstats.readers.table import find_column, header_key, match_columns, parse_numbers
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.countries import match_countries
from amrstats.tables.labels import recoded


def _counted(*words: str) -> list[str]:
    forms = (
        "{}", "n {}", "{} n", "number {}", "no {}", "num {}", "{} isolates", "isolates {}",
        "{} count", "count {}", "number of {} isolates", "no of {} isolates", "total {}",
    )  # fmt: skip
    # Letters take few forms, since "n S" would be "NS".
    return [form.format(word) for word in words for form in forms[: None if len(word) > 2 else 1]]


def _shared(*words: str) -> list[str]:
    forms = ("% {}", "{} %", "percentage {}", "{} percentage", "pct {}", "{} pct")
    return [form.format(word) for word in words for form in forms]


# The first spelling that a table has is taken, so the surest come first.
SPELLINGS = {
    "iso3": ["iso3", "iso3c", "iso3 code", "iso code", "iso", "iso a3", "country code", "iso2"],
    "country": [
        "country", "country name", "CountryTerritoryArea", "country or area", "country/territory",
        "entity", "location", "nation",
    ],
    "dataset": ["dataset"],
    "year": ["year", "yr", "collection year", "report year", "time"],
    "specimen": ["specimen", "specimen type", "sample type", "infection type"],
    "pathogen": [
        "pathogen", "pathogen name", "organism", "organism name", "species", "bacteria",
        "bacterium", "microorganism", "bug",
    ],
    "antibiotic": [
        "antibiotic", "antibiotic name", "antimicrobial", "antimicrobial agent", "AbTargets",
        "drug", "agent", "antibiotic class", "antibiotic group", "drug class",
    ],
    "tested": [
        "tested", "InterpretableAST", "isolates tested", "n tested", "number tested", "no tested",
        "num tested", "total tested", "tested isolates", "total tested isolates", "denominator",
        *_counted("with AST"), "sample size", "total isolates", "n isolates", "number of isolates",
        "isolates", "total", "N",
    ],
    "resistant": [*_counted("resistant", "R"), "numerator"],
    "susceptible": _counted("susceptible", "sensitive", "S"),
    "intermediate": _counted("intermediate", "I"),
    "dose_dependent": _counted("SDD", "susceptible dose dependent"),
    "nonsusceptible": _counted("non-susceptible", "not susceptible", "NS"),
    "percent": [*_shared("resistant", "resistance", "R"), "percent", "percentage"],
    "proportion": ["proportion resistant", "proportion"],
    "percent_susceptible": _shared("susceptible", "susceptibility", "sensitive", "S"),
    "percent_intermediate": _shared("intermediate", "I"),
    "percent_nonsusceptible": _shared("non-susceptible", "not susceptible", "NS"),
}  # fmt: skip

_RESISTANCE_MAP = {"organism", "antimicrobial", "isolatestested", "value"}
_GLASS = {"pathogenname", "interpretableast"}
_RIS = {"agegroup", "resistant", "nonsusceptible", "susceptible", "unknownnoast"}
_ATLAS = {"population", "indicator", "time", "numvalue"}
_XMART = {"indcode", "dimtime", "dimgeocodeiso3", "valuenumeric"}
_ATLAS_INDICATORS = {
    "totaltestedisolates": "tested",
    "rresistantisolates": "resistant",
    "resistantrisolates": "resistant",
    "rresistantisolatespercentage": "percent",
    "resistantrisolatespercentage": "percent",
    "resistantrisolatesproportion": "percent",
}
_XMART_INDICATORS = {
    "resistanceantiboxinterpretableast": "tested",
    "resistanceantiboxresistant": "resistant",
}
# The codes of a GLASS submission that are not WHONET's.
RIS_PATHOGENS = {
    "ACISPP": "Acinetobacter spp.", "ESCCOL": "Escherichia coli",
    "HAEINF": "Haemophilus influenzae", "KLEPNE": "Klebsiella pneumoniae",
    "NEIGON": "Neisseria gonorrhoeae", "NEIMEN": "Neisseria meningitidis",
    "PSEAER": "Pseudomonas aeruginosa", "SALPAR": "Salmonella Paratyphi A",
    "SALSPP": "Salmonella spp.", "SALTYP": "Salmonella Typhi", "SHISPP": "Shigella spp.",
    "STAAUR": "Staphylococcus aureus", "STRPNE": "Streptococcus pneumoniae",
}  # fmt: skip
RIS_CLASSES = {
    "J01AA": "Tetracyclines", "J01BA": "Amphenicols", "J01CA": "Extended-spectrum penicillins",
    "J01CE": "Beta-lactamase-sensitive penicillins",
    "J01CF": "Beta-lactamase-resistant penicillins",
    "J01CR": "Penicillins with beta-lactamase inhibitors",
    "J01DC": "Second-generation cephalosporins", "J01DD": "Third-generation cephalosporins",
    "J01DE": "Fourth-generation cephalosporins", "J01DH": "Carbapenems",
    "J01EE": "Sulfonamides with trimethoprim", "J01FA": "Macrolides", "J01GB": "Aminoglycosides",
    "J01MA": "Fluoroquinolones", "J01XB": "Polymyxins", "J01XE": "Nitrofurans",
    "J01XX": "Other antibacterials", "J04AB": "Rifamycins",
}  # fmt: skip


@dataclass
class CountsLayout:
    """A table with a row per count, and which of its columns plays which part."""

    name: str
    table: pd.DataFrame
    columns: dict[str, str]
    remarks: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    #: Whether a column of percentages is known to run to 100, whatever its values.
    sure_of_percent: bool = True
    #: The parts whose columns the user named, which are taken as they are.
    named: Collection[str] = ()

    @property
    def publisher(self) -> str | None:
        return next(
            (name for name in ("GLASS", "ECDC", "ResistanceMap") if name in self.name), None
        )


def is_header(keys: list[str], columns: Mapping[str, str] | None) -> bool:
    """Tell a header of counts from titles, and from GLASS's block of quartiles."""
    given = columns if isinstance(columns, Mapping) else {}
    parts = {
        ours
        for ours, names in SPELLINGS.items()
        if not set(keys).isdisjoint(map(header_key, [given.get(ours, ours), *names]))
    }
    tidy = bool(parts & {"iso3", "country"}) and len(parts - {"iso3", "country", "dataset"}) >= 3
    return tidy or _ATLAS.issubset(keys) or _XMART.issubset(keys)


def recognise(table: pd.DataFrame, columns: Mapping[str, str] | None) -> CountsLayout:
    if table.empty:
        raise InputError("The table has no rows of data.")
    keys = set(map(header_key, table.columns))
    if keys >= _ATLAS:
        return _atlas(table)
    if keys >= _XMART:
        return _xmart(table)
    if keys >= _RESISTANCE_MAP:
        found = match_columns(table, SPELLINGS | {"percent": ["value"]}, columns)
        remark = "ResistanceMap counts intermediate isolates as resistant."
        return CountsLayout("ResistanceMap", table, found, [remark])
    found = match_columns(table, SPELLINGS, columns)
    if keys >= _GLASS:
        return _glass(table, found)
    if keys >= _RIS:
        return _ris(table, found)
    named = list(columns or {})
    return CountsLayout(
        "a tidy table", table, found, sure_of_percent="percent" in named, named=named
    )


def _ris(table: pd.DataFrame, found: dict[str, str]) -> CountsLayout:
    untested = [name for name in table if header_key(name).startswith("unknownno")]
    table = table.drop(columns=untested)
    names = {
        "pathogen": lambda code: RIS_PATHOGENS.get(str(code).upper(), code),
        "antibiotic": lambda x: RIS_CLASSES.get(str(x).upper()) or antibiotic_name(str(x)) or x,
    }
    for part in names.keys() & found.keys():
        table[found[part]] = recoded(table[found[part]], names[part])
    return CountsLayout("a GLASS RIS file", table, found)


def _glass(table: pd.DataFrame, found: dict[str, str]) -> CountsLayout:
    # All isolates of the specimen, of any pathogen: neither a denominator nor a stratum.
    table = table.drop(columns=find_column(table, "TotalSpecimenIsolates") or [])
    layout = CountsLayout("WHO GLASS", table, found)
    if "antibiotic" in found and "pathogen" in found:
        drug = table[found["antibiotic"]].astype(object)
        # The compiled file of 2022 has this name on the rows of the SDG indicator.
        wrong = (drug == "Tinidazole") & (table[found["pathogen"]] == "Escherichia coli")
        if wrong.any():
            table[found["antibiotic"]] = drug.mask(wrong, "Third-generation cephalosporins")
            layout.changes.append(
                f"renamed 'Tinidazole' to 'Third-generation cephalosporins' in {wrong.sum():,} "
                "row(s) of Escherichia coli. GLASS does not survey tinidazole, and its own "
                "export gives these counts under the second name."
            )
    return layout


def _atlas(table: pd.DataFrame) -> CountsLayout:
    names = ["Population", "Indicator", "Time", "NumValue", "RegionCode", "RegionName"]
    found = match_columns(table, {name: [name] for name in names})
    places = {"iso3": "RegionCode", "country": "RegionName"}
    columns = {ours: found[name] for ours, name in places.items() if name in found}
    columns["year"] = found["Time"]
    keys = [found["Population"], *columns.values()]
    wide, changes = _widen(table, keys, found["Indicator"], found["NumValue"], _ATLAS_INDICATORS)
    if "tested" not in wide or not {"resistant", "percent"} & set(wide):
        raise InputError(
            "Percentages with no denominator cannot be weighed. Export from the Atlas again, with "
            "the indicators 'Total tested isolates' and 'R - resistant isolates'. This file has "
            f"{listed(table[found['Indicator']].dropna().unique())}."
        )
    population = wide.pop(found["Population"]).astype(str)
    if not (joined := population.str.contains("|", regex=False)).all():
        raise InputError(
            "Column 'Population' must join a pathogen and a drug with '|'; found "
            f"{first_rows(population[~joined])}. Export the topic 'Antimicrobial resistance'."
        )
    parts = population.str.partition("|")
    wide["pathogen"], wide["antibiotic"] = parts[0], parts[2]
    remark = (
        "Only the numbers of tested and of R isolates were used, so I isolates count as tested "
        "and not as resistant."
    )
    if (parts[0].str.contains("pneumoniae") & (parts[2] == "Penicillins")).any():
        remark += " The ECDC's headline figure for pneumococci and penicillin is I and R together."
    columns |= {name: name for name in SPELLINGS if name in wide and name not in columns}
    return CountsLayout("the ECDC Atlas", wide, columns, [remark], changes)


def _xmart(table: pd.DataFrame) -> CountsLayout:
    fields = {
        "iso3": ["DIM_GEO_CODE_ISO3"],
        "year": ["DIM_TIME"],
        "specimen": ["DIM_MEMBER_1_CODE"],
        "pathogen": ["DIM_MEMBER_2_CODE"],
        "antibiotic": ["DIM_MEMBER_3_CODE"],
    }
    columns = match_columns(table, fields)
    found = match_columns(table, {name: [name] for name in ["IND_CODE", "VALUE_NUMERIC"]})
    value, label = found["VALUE_NUMERIC"], find_column(table, "VALUE_LABEL")
    if label is not None:
        # A label stands in the place of a number that is withheld.
        table = table.assign(**{value: table[value].where(_is_blank(table[label]))})
    keys = list(columns.values())
    # Nobody can mend a service's rows, so those that are incomplete or impossible are left out.
    named = ~_is_blank(table[[c for ours, c in columns.items() if ours != "specimen"]])
    whole = named.all(axis=1) & match_countries(table[columns["iso3"]]).notna()
    wide, changes = _widen(table[whole], keys, found["IND_CODE"], value, _XMART_INDICATORS)
    if not whole.all():
        changes.append(
            f"left out {(~whole).sum():,} row(s) with no known country, pathogen or drug."
        )
    if "tested" in wide and "resistant" in wide:
        if (over := wide["resistant"] > wide["tested"]).any():
            changes.append(f"left out {over.sum():,} count(s) with more resistant than tested.")
        wide = wide[~over].assign(resistant=lambda w: w["resistant"].where(w["tested"].notna()))
    columns |= {name: name for name in ["tested", "resistant"] if name in wide}
    return CountsLayout("WHO GLASS (data service)", wide, columns, [], changes)


def _is_blank(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return cells.isna() | cells.isin([""])


def _widen(
    table: pd.DataFrame, keys: list[str], indicator: str, value: str, parts: dict[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """Turn a row per number into a row per count, labelled as the first of its rows."""
    part = pd.Series(recoded(table[indicator], lambda x: parts.get(header_key(x))), table.index)
    long = table.loc[part.notna(), keys].assign(part=part.dropna().astype(object))
    long["value"] = np.nan
    for name, cells in table.loc[long.index, value].groupby(long["part"]):
        long.loc[cells.index, "value"] = parse_numbers(cells, whole=name != "percent")
    repeats = long.duplicated()
    long = long[~repeats]
    clash = long.duplicated([*keys, "part"], keep=False)
    if clash.any():
        rows = long[clash].sort_values([*keys, "part"], kind="stable")["value"]
        raise InputError(
            f"The same count has different values: {first_rows(rows, 2)}. Keep one of each, or "
            "export again without a breakdown by age or sex."
        )
    group = long.groupby(keys, sort=False, dropna=False, observed=True).ngroup()
    wide = long.loc[~group.duplicated(), keys]
    for name, values in long.groupby("part")["value"]:
        wide[name] = values.set_axis(group[values.index]).reindex(range(len(wide))).to_numpy()
    changes = [f"left out {repeats.sum():,} exact repeat(s) of a row."] if repeats.any() else []
    return wide, changes
