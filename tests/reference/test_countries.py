import json

import pandas as pd
import pycountry
import pytest

import amrstats as amr
from amrstats.reference.countries import (
    CLASSIFICATION_YEAR,
    country_table,
    is_aggregate,
    population,
)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("NAM", ["NA", "Namibia", " nam "]),
        ("XKX", ["Kosovo", "XK", "XKX", "KSV", "KOS"]),
        ("COD", ["Congo, Dem. Rep.", "D.R. Congo", "Democratic Republic of the Congo", "ZAR"]),
        ("COG", ["Congo, Rep.", "Congo", "Republic of the Congo", "Congo (Brazzaville)"]),
        ("TWN", ["Taiwan", "Taiwan, China", "China, Taiwan Province of China", "Chinese Taipei"]),
        ("KOR", ["Korea, Rep.", "Korea, South", "Republic of Korea"]),
        ("PRK", ["Korea, Dem. People's Rep.", "Korea, North"]),
        ("CIV", ["Côte d’Ivoire", "COTE D'IVOIRE", "Ivory Coast"]),
        ("GRC", ["EL", "GR", "Grèce", "Griechenland"]),
        ("GBR", ["UK", "GB", "United_Kingdom"]),
        ("TUR", ["Turkey", "Türkiye", "Turkiye"]),
        ("KNA", ["St. Kitts & Nevis"]),
        ("NER", ["Niger"]),
        ("DMA", ["Dominica"]),
    ],
)
def test_spellings(code, names):
    assert amr.country_codes(names).tolist() == [code] * len(names)


def test_every_iso_code_and_name_is_known_and_has_a_row():
    codes = [country.alpha_3 for country in pycountry.countries]
    for field in ["alpha_2", "alpha_3", "name"]:
        assert amr.country_codes(getattr(c, field) for c in pycountry.countries).tolist() == codes
    table = country_table()
    assert set(table.index) == {*codes, "XKX", "CHI"}
    assert amr.country_codes(table["country"]).tolist() == table.index.tolist()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Nigerr", "did you mean 'Niger'"),
        ("Korea", "'South Korea' or 'North Korea'"),
        ("Virgin Islands", "'British Virgin Islands' or"),
        ("WLD", "group of countries"),
        ("N/A", "Unknown country"),
        (-99, "Unknown country"),
        ("", "Unknown country"),
        (None, "keep_default_na=False"),
    ],
)
def test_a_similar_name_is_never_taken(name, message):
    with pytest.raises(amr.InputError, match=message):
        amr.country_codes(["Kenya", name])


def test_the_index_is_kept():
    names = pd.Series(["Peru", "Chad", "Peru"], [7, 7, 3], dtype="category")
    assert list(amr.country_codes(names).items()) == [(7, "PER"), (7, "TCD"), (3, "PER")]


def test_a_country_without_an_income_class_stays_unclassified():
    table = country_table()
    assert CLASSIFICATION_YEAR == 2026
    unclassified = table.index[table["economy"] & (table["income"] == "Unclassified")]
    assert unclassified.tolist() == ["ETH", "VEN"]
    assert table.drop(columns="counted_in").notna().all().all()
    assert (table["economy"].sum(), table["un_area"].sum()) == (217, 237)
    assert table.loc["GHA", "subregion"] == "Western Africa"


def test_nobody_is_counted_twice():
    people = population(2020)
    # The World Bank's own figure for the world is 7.85 billion.
    assert people.sum() == pytest.approx(7.855e9, rel=1e-3)
    assert people[["JEY", "GGY", "REU", "GLP"]].eq(0).all()
    assert people[["CHI", "XKX", "FRA", "ESH"]].gt(0).all()
    assert people["TWN"] == pytest.approx(23.66e6, rel=1e-3)
    assert population(1900).equals(population(1995))
    assert population(2100).equals(population(2025))


def test_agrees_with_the_banks_list(shared):
    listing = json.loads((shared / "data/country/worldbank/native/countries.json").read_text())[1]
    economies = pd.DataFrame(entry for entry in listing if entry["region"]["id"] != "NA")
    assert set(economies["id"]) == set(country_table().query("economy").index)
    for column in ["name", "iso2Code"]:
        assert amr.country_codes(economies[column]).tolist() == economies["id"].tolist()
        assert not is_aggregate(economies[column]).any()
