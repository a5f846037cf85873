import contextlib

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import amrstats as amr
from amrstats.models.formula import Design, Evaluator, parse

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.integers(2, size=60),
        "x": RNG.normal(size=60),
        "z": RNG.uniform(1, 2, 60),
        "k": RNG.integers(3, size=60),
        "a": RNG.choice(["q", "p", "r"], 60).astype(object),
        "b": pd.Categorical(RNG.choice(["low", "high"], 60), ["low", "high"]),
        "flag": RNG.random(60) < 0.5,
        "bed days": RNG.normal(size=60),
        "drug.use": RNG.normal(size=60),
        "class": RNG.normal(size=60),
    }
)


def assert_as_patsy(terms):
    rows = Evaluator(DATA, np.ones(len(DATA), bool), {}, learn=True)
    design, matrix = Design.learn(parse(f"~ {terms}", DATA.columns).terms, rows)
    expected = patsy.dmatrix(terms, DATA)
    assert design.names == expected.design_info.column_names
    assert_allclose(matrix, expected, atol=1e-12)


@pytest.mark.parametrize(
    "terms",
    [
        "x + a + I(x**2) + flag",
        "-1 + a + b",
        "0 + a:b + x:a",
        "(x + a + b)**2 - x:b",
        "a / x + b * z - 1",
        "C(k) + C(a, Treatment('r')) + np.log(z):C(b, Sum)",
        'C(a, Treatment(reference="q")) + C(k, Poly) + C(b, levels=["high", "low"])',
        "Q('bed days') + Q(\"drug.use\") + I((x > 0) & (a == 'p'))",
        "center(x) + standardize(z) + I(np.maximum(x,0)*-2)",
        "bs(x, df=5):b + cr(z, df=4)",
    ],
)
def test_columns_and_names_are_patsys(terms):
    assert_as_patsy(terms)


ALGEBRA = st.recursive(
    st.sampled_from(["x", "z", "a", "b", "flag"]),
    lambda part: st.tuples(part, st.sampled_from("+*:/"), part).map(lambda p: f"({' '.join(p)})"),
    max_leaves=5,
)


@given(st.sampled_from(["", "0 + "]), ALGEBRA)
def test_random_formulas_are_coded_as_by_patsy(start, terms):
    assert_as_patsy(start + terms)


PIECES = [*"xzakyb012.~+-*/:^|(),[]'`=<! ", "**", "I(", "C(", "Q(", "poly(", "ns(", "bs(", "cbind("]
PIECES += ["offset(", "scale(", "log(", "Treatment", "np.", "factor(", "ifelse(", "'p'", "1e999"]
CALLS = ["I", "C", "c", "poly", "bs", "ns", "cr", "scale", "log", "round", "ifelse", "factor"]
CALLS += ["relevel", "mean", "np.clip", "np.isin"]
ARGUMENT = st.recursive(
    st.sampled_from(["x", "a", "b", "flag", "2", "-1", "0.5", "'p'", "[1, 2]", "None", "Sum()"]),
    lambda part: st.one_of(
        st.tuples(part, st.sampled_from(["+", "**", "==", "<", "&", "/"]), part).map(" ".join),
        st.builds(
            lambda name, arguments: f"{name}({', '.join(arguments)})",
            st.sampled_from(CALLS),
            st.lists(part, max_size=3),
        ),
    ),
    max_leaves=5,
)


@settings(max_examples=250)
@given(
    st.one_of(
        st.lists(st.sampled_from(PIECES), max_size=8).map(lambda p: f"y ~ {''.join(p)}"),
        ARGUMENT.map("y ~ {}".format),
        ARGUMENT.map("{} ~ x".format),
    )
)
@pytest.mark.filterwarnings("ignore:Separation|.*in every row")
def test_any_text_gives_a_fit_or_an_input_error(formula):
    with contextlib.suppress(amr.InputError):
        assert len(amr.logistic(formula, DATA).predict(DATA)) == len(DATA)


NUMBER = st.recursive(
    st.sampled_from(["x", "z", "k", "`bed days`"]),
    lambda part: st.one_of(
        st.builds("({} {} {})".format, part, st.sampled_from("+-*"), part),
        st.builds("{}({})".format, st.sampled_from(["scale", "center", "abs", "sin"]), part),
        st.builds("ifelse(a == 'p', {}, {})".format, part, part),
    ),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore:Aliased|Separation")
@given(NUMBER, st.sampled_from(["", " + a", " * flag", ":b", " + (1 | a)"]))
def test_a_sound_formula_gives_a_fit(number, rest):
    fit = amr.logistic(f"y ~ I({number}){rest}", DATA)
    assert fit.converged
    assert_allclose(fit.predict(DATA[:5]), fit.fittedvalues[:5])


def test_a_dot_is_every_column_without_another_role():
    data = DATA[["y", "x", "bed days", "class", "k", "a", "z"]].assign(n=3, w=1)
    fit = amr.bbglm("y ~ . - Q('class') + (1 | a) + offset(z)", data, "n", weights="w")
    assert list(fit.params.index) == ["Intercept", "x", 'Q("bed days")', "k"]


def test_thousands_of_columns_are_parsed():
    columns = [f"u{i}" for i in range(20_000)]
    assert len(parse("u0 ~ . - u1", columns).terms) == 19_999


@pytest.mark.parametrize("name", ["bed days", "drug.use", "class"])
def test_an_awkward_name_is_shown_quoted(name):
    with pytest.raises(amr.InputError, match=rf'Q\("{name}"\)'):
        amr.logistic(f"y ~ x + {name}", DATA)
    assert amr.logistic(f"y ~ `{name}`", DATA).formula == f'y ~ Q("{name}")'


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ RNG", "not a column"),
        ("y ~ . - typo", "not a column"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ np.load('f')", "not a function"),
        ("y ~ I(x.__class__)", "not allowed"),
        ("y ~ np.exp(x, z)", "takes 1"),
        ("y ~ x - 2015", r"inside I\(\)"),
        ("y ~ (x - 2015)^2", r"I\(\(x - 2015\)\*\*2\)"),
        ("y ~ log(k)", "not a finite number in row"),
        ("y ~ I(x > 0 & z < 2)", "joined as"),
        ("y ~ x | a", "brackets of its own"),
        ("y ~ y + x", "among the predictors"),
        ("y ~ relevel(a, 'none')", "not among the levels"),
        ("y ~ (x", "do not match"),
        ("y ~ poly(k, 3)", "distinct values"),
        ("y ~ C(x):C(z)", "over the limit of 2,000"),
        ("y ~ " + "(" * 2000 + "x" + ")" * 2000, "too deeply"),
        ("y", "needs one ~"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_explained(formula, message):
    with pytest.raises(amr.InputError, match=message):
        amr.logistic(formula, DATA)


def test_numbers_stored_as_text_do_not_become_a_factor():
    data = DATA.assign(
        x=DATA["x"].astype(str).mask(DATA.index == 4, "n/a"), k=DATA["k"].astype(str)
    )
    with pytest.raises(amr.InputError, match="numbers stored as text, and also row 4: 'n/a'"):
        amr.logistic("y ~ x", data)
    assert amr.logistic("y ~ factor(k)", data).n_params == 3


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow", None])
@pytest.mark.filterwarnings("ignore:Left out 6 of 60 rows")
def test_nullable_columns_and_their_gaps(backend):
    data = DATA.drop(columns="b")
    data = data.convert_dtypes(dtype_backend=backend) if backend else data.astype(object)
    for row, column in enumerate(["x", "a", "flag", "k", "y"]):
        data.loc[row, column] = pd.NA
    data.loc[5, "a"] = " "
    formula = "y ~ center(x) + a + flag + C(k) + z:I(a == 'p')"
    fit, clean = amr.logistic(formula, data), amr.logistic(formula, DATA[6:])
    pd.testing.assert_series_equal(fit.params, clean.params)
    assert fit.predict(data).isna().sum() == 5


def test_a_level_without_rows_gets_no_column():
    data = DATA.assign(a=pd.Categorical(DATA["a"], ["none", "r", "q", "p"]))
    assert list(amr.logistic("y ~ a", data).params.index) == ["Intercept", "a[T.q]", "a[T.p]"]


def test_a_centred_regression_spline_is_patsys():
    assert_as_patsy("cr(x, df=3, constraints='center')")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("as.factor(k)", "C(k)"),
        ("splines::ns(x, 3)", "ns(x, 3)"),
        ("log(z, 10)", "log10(z)"),
        ("log(z, base = 2)", "log2(z)"),
        ("relevel(factor(k), ref = '1')", "C(k, Treatment(1))"),
    ],
)
def test_rs_own_spellings(typed, meant):
    assert_allclose(*(amr.logistic(f"y ~ {terms}", DATA).params for terms in (typed, meant)))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("I(log(x) > 0)", "no number"),
        ("I(a %in% c('p', 'q'))", "isin"),
        ("sqrt(z, base=2)", "computed: the function got"),
    ],
)
def test_what_cannot_be_computed_is_explained(terms, message):
    with pytest.raises(amr.InputError, match=message):
        amr.logistic(f"y ~ {terms}", DATA)


def test_a_misspelt_level_does_not_vanish_in_silence():
    with pytest.warns(amr.DataWarning, match="False in every row"):
        amr.logistic("y ~ x + I(a == 'pp')", DATA)
