import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import amrstats as amr
from amrstats.readers.table import parse_numbers, read_table


@pytest.mark.parametrize(
    ("cells", "whole", "expected"),
    [
        (["1.5", "3E-04", "-2", "+1", ".5"], False, [1.5, 0.0003, -2, 1, 0.5]),
        (["1,5", "1,234", "−2"], False, [1.5, 1.234, -2]),
        (["0,125", "1,000"], False, [0.125, 1]),
        (["1.234,5", "2.000"], False, [1234.5, 2000]),
        (["1,234.5", "2,000"], False, [1234.5, 2000]),
        (["1 234", "1\u202f234", "1'234", "12,34,567"], False, [1234, 1234, 1234, 1234567]),
        (["1,234", "87"], True, [1234, 87]),
        (["4.100", "1.204.100"], True, [4100, 1204100]),
        (["5.000000000", "12.0"], True, [5, 12]),
        (["NA", "-", "..", None, "1"], False, [np.nan] * 4 + [1]),
        ([1, "2", None, 2.5], False, [1, 2, np.nan, 2.5]),
        ([], False, []),
    ],
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_numbers(cells, whole, expected, dtype):
    np.testing.assert_array_equal(
        parse_numbers(pd.Series(cells, dtype=dtype), whole=whole), expected
    )


@pytest.mark.parametrize(
    ("cells", "whole", "message"),
    [
        (["1,234", "87"], False, "thousands or for decimals: row 0: '1,234'"),
        (["431,000", "87,000"], True, "thousands or for decimals"),
        (["2.000", "87"], True, "thousands or for decimals"),
        (["4.100", "87"], True, "thousands or for decimals"),
        (["1.5", "2,5", "3.5"], False, "mixes .* row 1: '2,5'"),
        (["1", "<5"], False, "must hold numbers: row 1: '<5'"),
        (["1,2,3"], False, "must hold numbers"),
        (["1e999"], False, "finite"),
        (["1.5"], True, "whole numbers"),
    ],
)
def test_what_could_be_misread_is_refused(cells, whole, message):
    with pytest.raises(amr.InputError, match=message):
        parse_numbers(pd.Series(cells, name="n"), whole=whole)


@pytest.mark.parametrize(("other", "expected"), [("0,5", 1234), ("0.5", 1.234), ("5", None)])
def test_the_rest_of_the_file_shows_the_decimal_mark(tmp_path, other, expected):
    (tmp_path / "a.csv").write_text(f"a;b\n1.234;{other}\n")
    column = read_table(tmp_path / "a.csv")["a"]
    if expected is None:
        with pytest.raises(amr.InputError, match="thousands or for decimals"):
            parse_numbers(column)
    else:
        assert parse_numbers(column).tolist() == [expected]


@given(st.lists(st.integers(-(10**10), 10**10), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_number_in_any_convention(cents, marks):
    cells = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    assert parse_numbers(pd.Series(cells)).tolist() == [c / 100 for c in cents]
