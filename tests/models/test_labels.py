"""Factors and groups in formulas follow the package's one rule for spelling."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import amrstats as amr


@pytest.fixture
def wards():
    rng = np.random.default_rng(0)
    ward = np.repeat(["ICU", "Medical", "St Mary", "Surgery"], 12)
    share = np.repeat([0.5, 0.2, 0.3, 0.1], 12)
    year = np.tile([2016, 2017, 2018], 16)
    return pd.DataFrame({"ward": ward, "year": year, "n": 40, "y": rng.binomial(40, share)})


def untidy(data):
    data = data.copy()
    data.loc[[0, 1, 2, 24], "ward"] = ["icu ", "ICU.", "I.C.U.", "st. mary"]
    return data


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("ward", {}),
        ("relevel(ward, 'medical')", {}),
        ("factor(ward, levels=['Surgery', 'ICU', 'Medical', 'St Mary'])", {}),
        ("year + (1 | ward)", {}),
        ("year", {"cluster": "ward"}),
        ("year", {"dispersion": "~ ward"}),
    ],
)
@pytest.mark.parametrize("kind", [str, object, "category"])
def test_spellings_of_a_label_are_one_group(wards, terms, options, kind):
    clean = amr.bbglm(f"y ~ {terms}", wards, "n", **options)
    with pytest.warns(amr.DataWarning, match="'ward'.*joined a group"):
        fit = amr.bbglm(f"y ~ {terms}", untidy(wards).astype({"ward": kind}), "n", **options)
    pd.testing.assert_frame_equal(fit.tidy(), clean.tidy())
    assert_allclose(clean.predict(untidy(wards)), clean.predict())
    assert any("joined a group" in note for note in fit.notes)


@pytest.mark.parametrize("term", ["I(ward == 'icu')", "I(ward != 'ICU')", "I(ward.isin(['Icu']))"])
def test_comparisons_ignore_spelling(wards, term):
    fitted = amr.logistic(f"y ~ {term}", untidy(wards), trials="n").predict()
    assert_allclose(fitted[:12], wards["y"][:12].mean() / 40)


@pytest.mark.parametrize("terms", ["factor(year)", "ward + (1 | year)"])
@pytest.mark.parametrize("fitted", [int, float, str])
@pytest.mark.parametrize("asked", [int, float, str, "category"])
def test_a_year_is_the_same_level_as_a_number_or_as_text(wards, terms, fitted, asked):
    wards["y"] += 4 * (wards["year"] - 2016)
    fit = amr.bbglm(f"y ~ {terms}", wards.astype({"year": fitted}), "n")
    assert_allclose(fit.predict(wards.astype({"year": asked})), fit.predict())


def test_a_dot_skips_the_mark_of_simulated_rows(wards):
    fit = amr.bbglm("y ~ .", wards.assign(simulated=True), "n")
    assert fit.formula == "y ~ ward + year"
