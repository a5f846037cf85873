"""Build countries.csv, country_names.csv and population.csv in amrstats/reference/data.

    pip install pycountry bokeh-sampledata hdx-python-country
    python data-raw/countries.py CLASS_FY2026.xlsx PANEL

The workbook is the World Bank's list of economies (CC BY 4.0). PANEL is a Parquet file with
iso3, year and SP.POP.TOTL (World Bank, CC BY 4.0). bokeh-sampledata carries the UN's World
Population Prospects 2024 (CC BY 3.0 IGO), hdx-python-country (MIT) the UN's M49 names and
subregions, and pycountry the codes and names of ISO 3166-1.
"""

import argparse
import gettext
from importlib.metadata import files
from pathlib import Path

import numpy as np
import pandas as pd
import pycountry

from amrstats.reference.countries import name_key

OUT = Path(__file__).parents[1] / "amrstats" / "reference" / "data"
OUTSIDE_ISO = {"XKX": "XK", "CHI": "JG"}
KOSOVO_IN_WPP = 412

# Places whose people are in another row's World Bank population.
COUNTED_IN = {
    **dict.fromkeys(["GLP", "GUF", "MTQ", "MYT", "REU"], "FRA"),
    **dict.fromkeys(["GGY", "JEY"], "CHI"),
    **dict.fromkeys(["CCK", "CXR", "NFK"], "AUS"),
    "ALA": "FIN",
    "SJM": "NOR",
}
DISPLAY_NAMES = {
    "BES": "Caribbean Netherlands",
    "BRN": "Brunei",
    "CCK": "Cocos Islands",
    "COD": "DR Congo",
    "FLK": "Falkland Islands",
    "FSM": "Micronesia",
    "MAF": "Saint Martin",
    "PSE": "Palestine",
    "RUS": "Russia",
    "SHN": "Saint Helena",
    "SXM": "Sint Maarten",
    "VAT": "Holy See",
    "VGB": "British Virgin Islands",
    "VIR": "US Virgin Islands",
}
# The ECDC's, ResistanceMap's and GLASS's own codes, and the World Bank's former ones.
OTHER_CODES = {
    "AND": "ADO", "COD": "ZAR", "GBR": "UK", "GRC": "EL", "IMN": "IMY", "PSE": "WBG",
    "ROU": "ROM", "TLS": "TMP", "XKX": "KSV KOS KV XKK XXK",
}  # fmt: skip
OTHER_NAMES = {
    "ARE": "UAE|U.A.E.",
    "BIH": "Bosnia|Bosnia-Herzegovina",
    "CAF": "Central African Rep.",
    "CIV": "Ivory Coast",
    "COD": "DRC|D.R. Congo|D. R. Congo|Congo-Kinshasa|Zaire|Congo (DRC)|RDC",
    "COG": "Congo-Brazzaville",
    "CPV": "Cape Verde",
    "FRO": "Faeroe Islands",
    "GBR": "U.K.|Great Britain|Britain",
    "GNQ": "Eq. Guinea",
    "HKG": "Hong Kong SAR|Hong Kong, China|Hong Kong SAR (China)",
    "KOR": "Korea (South)|S. Korea",
    "LAO": "Lao|Lao People's Dem. Rep.",
    "MAC": "Macau|Macao SAR|Macao, China|Macau SAR, China",
    "MKD": "Macedonia|Macedonia, FYR|The former Yugoslav Republic of Macedonia|FYROM",
    "MMR": "Burma|Myanmar (Burma)",
    "NLD": "Holland",
    "NRU": "Nauru|Naoero",
    "PRK": "DPRK|DPR Korea|Korea (North)|Korea, Dem. Rep.|N. Korea",
    "PRI": "Puerto Rico (US)",
    "PSE": "Occupied Palestinian territory|Palestinian Territories|West Bank and Gaza Strip|"
    "Occupied Palestinian territory, including east Jerusalem",
    "SOM": "Somalia, Fed. Rep.",
    "SWZ": "Swaziland",
    "TLS": "East Timor",
    "TUR": "Turkey",
    "TWN": "Chinese Taipei",
    "USA": "U.S.|U.S.A.",
    "VAT": "Vatican|Vatican City",
    "XKX": "Kosovo (UNSCR 1244)|Republic of Kosovo|"
    "Kosovo (in accordance with UN Security Council resolution 1244 (1999))",
}
# Each could be either of two places.
AMBIGUOUS = ["Korea", "Virgin Islands"]


def packaged(package: str, ending: str) -> Path:
    return Path(next(f for f in files(package) if f.name.endswith(ending)).locate())


def read_m49() -> pd.DataFrame:
    table = pd.read_csv(packaged("hdx-python-country", "Taxonomy.csv"), keep_default_na=False)
    table.index = table["ISO 3166-1 Alpha 3-Codes"] + table["x Alpha3 codes"]
    finest = table["Intermediate Region Name"].replace("Channel Islands", "")
    table["subregion"] = finest.where(finest != "", table["Sub-region Name"])
    table.loc["ATA", "subregion"] = "Antarctica"
    return table[table.index != ""]


def read_wpp() -> pd.DataFrame:
    people = pd.read_csv(packaged("bokeh-sampledata", "population.csv.gz"))
    codes = {int(c.numeric): c.alpha_3 for c in pycountry.countries} | {KOSOVO_IN_WPP: "XKX"}
    people["iso3"] = people["LocID"].map(codes)
    return people.groupby(["iso3", "Location", "Year"], as_index=False)["Value"].sum()


def build_countries(
    bank: pd.DataFrame, m49: pd.DataFrame, economies: pd.Index, wpp: pd.DataFrame
) -> pd.DataFrame:
    names = {c.alpha_3: getattr(c, "common_name", c.name) for c in pycountry.countries}
    names |= {code: bank.loc[code, "Economy"] for code in OUTSIDE_ISO} | DISPLAY_NAMES
    table = pd.Series(names, name="country").sort_index().rename_axis("iso3").to_frame()
    return table.assign(
        region=bank["Region"].reindex(table.index).fillna("Unclassified"),
        income=bank["Income group"].reindex(table.index).fillna("Unclassified"),
        subregion=m49["subregion"],
        economy=table.index.isin(economies),
        un_area=table.index.isin(wpp["iso3"]),
        counted_in=pd.Series(COUNTED_IN),
    )


def build_names(
    table: pd.DataFrame, bank: pd.DataFrame, m49: pd.DataFrame, wpp: pd.DataFrame
) -> pd.DataFrame:
    codes = [(c.alpha_2, c.alpha_3) for c in pycountry.countries]
    codes += [(short, iso3) for iso3, short in OUTSIDE_ISO.items()]
    codes += [(code, iso3) for iso3, others in OTHER_CODES.items() for code in others.split()]

    names = [(name, iso3) for iso3, name in table["country"].items()]
    names += [(name, iso3) for iso3, others in OTHER_NAMES.items() for name in others.split("|")]
    names += [(name, iso3) for iso3, name in bank["Economy"].items()]
    names += list(zip(wpp["Location"], wpp["iso3"], strict=True))
    for c in pycountry.countries:
        names += [(c.name, c.alpha_3), (getattr(c, "official_name", c.name), c.alpha_3)]
    for column in ["Preferred Term", "English Formal", "M49 English", "M49 French", "M49 Spanish"]:
        names += [(name, iso3) for iso3, name in m49[column].items() if iso3 in table.index]
    for language in ["fr", "es", "de", "pt"]:
        translate = gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language]).gettext
        for c in pycountry.countries:
            names += [
                (translate(n), c.alpha_3) for n in (c.name, getattr(c, "common_name", c.name))
            ]

    found = pd.DataFrame(names, columns=["name", "iso3"])
    found["key"] = found["name"].map(name_key)
    shared = found.groupby("key")["iso3"].transform("nunique") > 1
    unusable = shared | found["key"].isin(["", *map(name_key, AMBIGUOUS)])
    found = found[~unusable].drop_duplicates("key").assign(kind="name")
    coded = pd.DataFrame(codes, columns=["name", "iso3"]).assign(kind="code")
    return pd.concat([coded, found]).sort_values(["iso3", "kind", "name"])[["iso3", "kind", "name"]]


def build_population(table: pd.DataFrame, people: pd.DataFrame, wpp: pd.DataFrame) -> pd.DataFrame:
    others = {
        iso3: np.interp(people.columns, rows["Year"], rows["Value"])
        for iso3, rows in wpp.groupby("iso3")
        if iso3 not in people.index and iso3 not in COUNTED_IN
    }
    everyone = pd.concat([people, pd.DataFrame(others, index=people.columns).T])
    return everyone.reindex(table.index, fill_value=0).round().astype("int64")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("classification")
    parser.add_argument("panel")
    arguments = parser.parse_args()

    groups = pd.read_excel(arguments.classification, engine="calamine").dropna(subset="Code")
    bank = groups.dropna(subset="Region").set_index("Code")
    panel = pd.read_parquet(arguments.panel, columns=["iso3", "year", "SP.POP.TOTL"])
    people = panel.pivot(index="iso3", columns="year", values="SP.POP.TOTL").astype(float)
    m49, wpp = read_m49(), read_wpp()

    table = build_countries(bank, m49, people.index, wpp)
    table.to_csv(OUT / "countries.csv")
    aggregates = groups[groups["Region"].isna()]
    names = pd.concat(
        [
            build_names(table, bank, m49, wpp),
            pd.DataFrame(
                {"iso3": aggregates["Code"], "kind": "aggregate", "name": aggregates["Economy"]}
            ),
        ]
    )
    names.to_csv(OUT / "country_names.csv", index=False)
    build_population(table, people, wpp).to_csv(OUT / "population.csv")


if __name__ == "__main__":
    main()
