import numpy as np
import pandas as pd
import pytest

from amrstats.errors import DataWarning
from amrstats.readers.ages import read_ages
from amrstats.readers.identifiers import without_placeholders
from amrstats.tables.notes import Notes

REAL = [f"{number:04}" for number in range(1, 200)]


@pytest.mark.parametrize("kind", [object, "category"])
@pytest.mark.parametrize(
    "stand_in",
    [
        *("999999", "0", "000-000", "-", "?", "-1", "Unknown", "N/A", "XXXX", "inconnu", "9999"),
        *("1111111", "123456789", "1.23457E+11", "1,23457E+11", "2E+15", "123457000000"),
    ],
)
def test_a_stand_in_is_no_identifier(stand_in, kind):
    with pytest.warns(DataWarning, match="^50 rows of 'mrn'"):
        kept = without_placeholders(
            pd.Series(REAL + [stand_in] * 50, dtype=kind, name="mrn"), Notes()
        )
    assert kept.dropna().tolist() == REAL


def test_real_numbers_that_look_like_stand_ins_stay():
    numbers = pd.Series([*range(12_400), *[4711] * 80])
    assert without_placeholders(numbers).notna().all()
    results = pd.Series([*range(99_000, 100_100), *np.repeat([555, 556, 99_999, 100_000], 20)])
    assert without_placeholders(results).notna().all()
    assert without_placeholders(pd.Series(["12E34", "1e10", "nancy"])).notna().all()


def test_a_number_shared_by_many_people_is_a_stand_in():
    numbers = pd.Series(REAL + ["ER"] * 40 + ["4711"] * 40)
    born = pd.DataFrame({"born": [*range(len(REAL) + 40), *[1950] * 40]})
    assert set(numbers[without_placeholders(numbers, people=born).isna()]) == {"ER"}


@pytest.mark.parametrize(
    ("text", "years"),
    [
        *[("6m", 0.5), ("18 months", 1.5), ("2y 6m", 2.5), ("45Y", 45), ("1,5", 1.5), ("６m", 0.5)],
        *[("3d", 3 / 365.25), ("2 wk", 14 / 365.25), ("3 años", 3), ("6 meses", 0.5), ("NB", 0)],
        *[("10j", 10 / 365.25), ("<1", 0.5), (">89", 90), ("90+", 90), ("40 years old", 40)],
        *[("999", np.nan), ("-1", np.nan), ("6 x", np.nan), ("20-30", np.nan), ("1 2", np.nan)],
    ],
)
def test_ages_are_years(text, years):
    np.testing.assert_allclose(
        read_ages(pd.Series([text, "4", "70", None])), [years, 4, 70, np.nan]
    )


def test_age_groups_are_not_ages():
    assert read_ages(pd.Series(["0 to 2 Years", "19 to 64 Years", "85 and Over"])) is None
    assert read_ages(pd.Series(["<65", "65+"])) is None
    assert read_ages(pd.Series(["40 J", "3 M"])).tolist() == [40, 0.25]
