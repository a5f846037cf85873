"""`contrast`, means by many groups, effect plots and `regression_table`."""

import docx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import amrstats as amr
from amrstats.models import margins

WARDS = pd.DataFrame({"ward": ["general", "icu"], "y": [40, 30], "n": [400, 100]})
ICU = {"ward": ("general", "icu")}


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_two_by_two_table_gets_the_textbook_intervals(link):
    fit, z = amr.logistic("y ~ ward", WARDS, trials="n", link=link), stats.norm.ppf(0.975)
    se = np.sqrt(0.1 * 0.9 / 400 + 0.3 * 0.7 / 100)
    expected = 0.2, 0.2 - z * se, 0.2 + z * se, 2 * stats.norm.sf(0.2 / se)
    assert_allclose(amr.contrast(fit, ICU).iloc[0], expected, rtol=1e-5)
    katz = 3 * np.exp(np.array([0, -z, z]) * np.sqrt(0.9 / 40 + 0.7 / 30))
    assert_allclose(amr.contrast(fit, ICU, scale="ratio").iloc[0, :3], katz, rtol=1e-6)


def test_each_group_is_averaged_over_its_own_rows(panel):
    fit = amr.bbglm("resistant ~ pc1 * antibiotic + (1 + pc1 | country)", panel, "tested")
    found = amr.contrast(fit, {"pc1": (-1, 1)}, ["antibiotic"], weights="tested")
    change = fit.predict(panel.assign(pc1=1)) - fit.predict(panel.assign(pc1=-1))
    sums = pd.DataFrame({"change": change * panel["tested"], "n": panel["tested"]})
    assert list(found) == ["antibiotic", "estimate", "lower", "upper", "p_value"]
    assert_allclose(found["estimate"], sums.groupby(panel["antibiotic"]).sum().eval("change / n"))
    reverse = amr.contrast(fit, {"pc1": (1, -1)}, "antibiotic", weights="tested")
    assert_allclose(reverse[["upper", "p_value"]] * [-1, 1], found[["lower", "p_value"]])


def test_limits_agree_with_draws_of_the_coefficients(patients):
    fit = amr.logistic("resistant ~ icu + age", patients)
    draws = np.random.default_rng(0).multivariate_normal(fit.params, fit.cov_params(), 4000)
    eta = draws[:, :1] + draws[:, 2:] * patients["age"].to_numpy()
    change = (special.expit(eta + draws[:, 1:2]) - special.expit(eta)).mean(axis=1)
    found = amr.contrast(fit, {"icu": (0, 1)}).loc[0, ["lower", "upper"]]
    assert_allclose(found, np.quantile(change, [0.025, 0.975]), atol=0.006)


def test_a_ward_with_no_resistance_gives_a_ratio_without_end():
    with pytest.warns(amr.DataWarning, match="Separation"):
        fit = amr.logistic("y ~ ward", WARDS.assign(y=[0, 30]), trials="n")
    ratio, difference = (amr.contrast(fit, ICU, scale=x).iloc[0] for x in ("ratio", "difference"))
    assert 1 < ratio["lower"] < ratio["estimate"] == np.inf
    assert 0.2 < difference["lower"] < difference["estimate"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"ward": "icu"},), "two of its values"),
        (({"ward": {"general", "icu"}},), "two of its values"),
        (({"n": (1, 2)},), "not in the model"),
        (({"ward": ("general", "renal")},), "does not know"),
        ((ICU, "ward"), "cannot also define"),
        ((ICU, None, "odds"), "not one of"),
    ],
)
def test_a_bad_contrast_is_refused(arguments, message):
    with pytest.raises(amr.InputError, match=message):
        amr.contrast(amr.logistic("y ~ ward", WARDS, trials="n"), *arguments)


@pytest.mark.parametrize("terms", ["country + pc1", "pc1 + (1 | country) + (1 | antibiotic)"])
def test_means_by_many_groups_equal_those_taken_one_by_one(terms, panel, monkeypatch):
    fit = amr.bbglm(f"resistant ~ {terms}", panel, "tested")
    expected = amr.marginal_means(fit, "country")
    monkeypatch.setattr(margins, "_MANY_SETTINGS", 1)
    monkeypatch.setattr(fit, "means", None)
    assert_frame_equal(amr.marginal_means(fit, "country"), expected, rtol=1e-7)


def test_an_effect_plot_shows_the_observed_shares(panel):
    fit = amr.bbglm("resistant ~ year + pc1", panel, "tested")
    shares = panel.eval("resistant / tested").groupby(panel["year"]).mean()
    circles = fit.plot("effect", "year").axes[0].collections[-1].get_offsets()
    assert_allclose(circles.T, [shares.index, shares])
    assert len(fit.plot("effect", "pc1", data=panel[["year", "pc1"]]).axes[0].collections) == 1


@pytest.fixture
def table(panel):
    data = panel.replace({"gentamicin": "z&<b>_50%\\x"})
    fits = {
        "=Crude": amr.logistic("resistant ~ year", data, trials="tested"),
        "Adjusted": amr.bbglm("resistant ~ year + antibiotic + (1 | country)", data, "tested"),
    }
    return amr.regression_table(fits, labels={"year": "Each year"}), fits


def test_a_table_holds_its_fits_numbers(table):
    table, fits = table
    tidy = fits["Adjusted"].tidy(exponentiate=True).set_index("term")
    assert_allclose(table.estimates.query("model == 'Adjusted'")["upper"], tidy["upper"])
    shown = table.table.loc["Each year", "Adjusted"].iloc[0].replace("to", "").replace("(", "")
    expected = tidy.loc["year", ["estimate", "lower", "upper"]].tolist()
    assert [float(x) for x in shown.rstrip(")").split()] == pytest.approx(expected, abs=0.005)
    assert table.table.loc["antibiotic: ciprofloxacin vs ampicillin", "=Crude"].tolist() == ["", ""]


def test_every_format_keeps_the_text(table, tmp_path):
    table, label = table[0], "antibiotic: z&<b>_50%\\x vs ampicillin"
    for kind in ("docx", "tex", "html", "xlsx"):
        table.write(tmp_path / f"table.{kind}")
    rows = [
        [c.text for c in row.cells] for row in docx.Document(tmp_path / "table.docx").tables[0].rows
    ]
    assert rows[2:] == table.table.reset_index().to_numpy().tolist()
    sheet = pd.read_excel(tmp_path / "table.xlsx", engine="calamine")
    assert label in sheet.iloc[:, 0].tolist()
    assert sheet.columns[1].startswith("=Crude")
    assert "z&amp;&lt;b&gt;" in (tmp_path / "table.html").read_text(encoding="utf-8")
    latex = (tmp_path / "table.tex").read_text(encoding="ascii")
    assert r"z\&\textless{}b\textgreater{}\_50\%\textbackslash{}x" in latex
    assert {line.count(" & ") for line in latex.splitlines() if line.endswith("\\\\")} == {2, 4}
    with pytest.raises(amr.InputError, match="docx"):
        table.write(tmp_path / "table.doc")


@pytest.mark.parametrize("resistant", [[60, 52, 55, 47, 44, 41], [2, 5, 9, 20, 38, 61]])
def test_a_table_shows_no_odds_for_the_year_0(resistant):
    counts = pd.DataFrame({"year": range(2015, 2021), "resistant": resistant, "tested": 100})
    raw, centred = (
        amr.logistic(f"resistant ~ {year}", counts, trials="tested")
        for year in ("year", "I(year - 2018)")
    )
    found = amr.regression_table({"Raw": raw, "Centred": centred})
    shown = found.table.loc["Intercept"].tolist()
    assert shown[0] == "not shown"
    assert shown[2].startswith(f"{np.exp(centred.params['Intercept']):.2f}"[:3])
    assert sum("I(year - 2020)" in note for note in found.notes) == 1
    assert found.estimates["estimate"][0] == pytest.approx(np.exp(raw.params["Intercept"]))
    logs = amr.regression_table({"Raw": raw}, exponentiate=False)
    assert "not shown" not in str(logs)
