import numpy as np
import pandas as pd
import pytest

from amrstats import InputError
from amrstats.plots.theme import themed
from amrstats.reports.explorer import add_explorer
from amrstats.reports.page import Report
from amrstats.reports.tables import table_context


def cells(values, percent=(), formats=None):
    context = table_context(pd.DataFrame({"x": values}), percent, formats or {}, {})
    return [row[0] for row in context["rows"]]


def test_cells_are_formatted_by_their_kind():
    assert cells([0.1234, 0, 0.0002, np.nan], ["x"]) == ["12.3%", "0.0%", "<0.1%", "–"]
    assert cells([1234567, -3]) == ["1,234,567", "−3"]
    assert cells([2019.0, np.nan]) == ["2019", "–"]
    assert cells([0.5, 1e-7]) == ["0.5", "1e-07"]
    assert cells([1.2345], formats={"x": ".1f"}) == ["1.2"]
    assert cells([True, None, False]) == ["yes", "–", "no"]
    assert cells([1, "a", None]) == ["1", "a", "–"]
    assert cells(pd.to_datetime(["2020-01-31", None])) == ["2020-01-31", "–"]
    assert cells([None, None]) == ["–", "–"]


def test_users_text_is_escaped_everywhere():
    text = '</script><img src="x">'
    with themed() as figure:
        figure.subplots().set_title(text)
    report = Report(text, text)
    report.section(text).heading(text).paragraph(text).warning(text).bullets([text])
    section = report.section(text).headlines({text: text}).figure(figure, text)
    section.table(pd.DataFrame({text: [text] * 50}), text)
    row = {"iso3": "KEN", "year": 2020, "estimate": 0.5, "lower": 0.4, "upper": 0.6}
    add_explorer(section, pd.DataFrame([row | {"layer": text}]), cautions={text: text})
    assert '<img src="x"' not in report.html()
    assert "</script><img" not in report.html()


def test_only_a_simulated_report_says_so():
    assert "<title>Wards (simulated data)</title>" in Report("Wards", simulated=True).html()
    assert "Simulated data." in Report("Wards", simulated=True).html()
    assert "Simulated data." not in Report("Wards").html()


def test_a_section_from_another_package(tmp_path, monkeypatch):
    (tmp_path / "other_package" / "templates").mkdir(parents=True)
    (tmp_path / "other_package" / "__init__.py").touch()
    (tmp_path / "other_package" / "templates" / "own.html").write_text("<b>{{ name }}</b>")
    monkeypatch.syspath_prepend(tmp_path)
    report = Report("Title")
    report.section("Own").template("other_package", "own.html", name="<i>")
    assert "<b>&lt;i&gt;</b>" in report.html()


@pytest.mark.parametrize(
    ("change", "cause"), [({"year": [2020, 2020]}, "one row for each"), ({"upper": 60}, "Divide")]
)
def test_the_explorer_refuses_repeats_and_percentages(change, cause):
    columns = {"layer": "a", "iso3": "KEN", "estimate": 0.5, "lower": 0.4, "upper": 0.6}
    frame = pd.DataFrame(columns | {"year": [2020, 2021]} | change)
    with pytest.raises(InputError, match=cause):
        add_explorer(Report("Title").section("Maps"), frame)
